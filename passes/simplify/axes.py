"""An axis of size 1 that one op drops and the next puts back, or the other way round."""

from ...dialects.npu import ops
from ...dialects.npu.ops.math.reductions import ReduceOp
from ...dialects.npu.ops.tensor.views import ReshapingOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.matching import reduced_axes, sole_source
from ...dialects.npu.rewrite.pattern import Pattern


class KeepReducedAxes(Pattern):
    roots = (ReshapingOp,)

    def rewrite(self, op: ReshapingOp, edit: Editor) -> None:
        source = sole_source(op.data, ReduceOp, op)
        if source is None or (axes := reduced_axes(source, edit)) is None:
            return
        sizes = list(enumerate(edit.facts[source.data].shape or ()))
        other = [
            1 if axis in axes else size for axis, size in sizes if not (source.keepdims and axis in axes)
        ]
        if edit.facts[op.result].shape == tuple(other):
            edit.replace(op, edit.add_like(source, *source.inputs, keepdims=not source.keepdims).result)


class GatherWithItsAxis(Pattern):
    """A constant index gives the axis of size 1, or leaves it out, by its own shape."""

    roots = (ReshapingOp,)

    def rewrite(self, op: ReshapingOp, edit: Editor) -> None:
        if (source := sole_source(op.data, ops.GatherOp, op)) is None:
            return
        have, want = edit.facts[source.data].shape, edit.facts[op.result].shape
        if have is None or want is None or (index := edit.facts[source.indices].scalar) is None:
            return
        axis, ones = source.axis % len(have), len(want) - len(have) + 1
        if ones in (0, 1) and want == (*have[:axis], *(1,) * ones, *have[axis + 1 :]):
            edit.replace(
                op, edit.add_like(source, source.data, edit.constant([index] if ones else index)).result
            )
