"""An axis of size 1 that one op drops and the next puts back, or the other way round."""

from ...dialects.npu import ops
from ...dialects.npu.ops.math.reductions import ReduceOp
from ...dialects.npu.ops.tensor.views import ReshapingOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.matching import reduced_axes, sole_source
from ...dialects.npu.rewrite.pattern import Pattern


class KeepReducedAxes(Pattern):
    """unsqueeze(reduce(x, axes), axes) -> reduce(x, axes, keepdims)
    squeeze(reduce(x, axes, keepdims), axes) -> reduce(x, axes)

    Any reshape to the same shape counts. The reduction has no other reader.
    """

    roots = (ReshapingOp,)

    def rewrite(self, op: ReshapingOp, edit: Editor) -> None:
        source = sole_source(op.data, ReduceOp, op)
        if source is None or (axes := reduced_axes(source, edit)) is None:
            return
        sizes = list(enumerate(edit.facts[source.data].shape or ()))
        dropped = tuple(size for axis, size in sizes if axis not in axes)
        kept = tuple(1 if axis in axes else size for axis, size in sizes)
        if edit.facts[op.result].shape == (dropped if source.keepdims else kept):
            edit.replace(op, edit.add_like(source, *source.inputs, keepdims=not source.keepdims).result)


class GatherWithItsAxis(Pattern):
    """unsqueeze(gather(x, i, axis), axis) -> gather(x, [i], axis)
    squeeze(gather(x, [i], axis), axis) -> gather(x, i, axis)

    `i` is known, and any reshape to the same shape counts. The gather has no other reader.
    """

    roots = (ReshapingOp,)

    def rewrite(self, op: ReshapingOp, edit: Editor) -> None:
        if (source := sole_source(op.data, ops.GatherOp, op)) is None:
            return
        have, want = edit.facts[source.data].shape, edit.facts[op.result].shape
        if have is None or want is None or (index := edit.facts[source.indices].scalar) is None:
            return
        axis, ones = source.axis % len(have), len(want) - len(have) + 1
        if ones in (0, 1) and want == (*have[:axis], *(1,) * ones, *have[axis + 1 :]):
            indices = edit.constant([index] if ones else index)
            edit.replace(op, edit.add_like(source, source.data, indices).result)


class SignalWithItsLastAxis(Pattern):
    """stft(reshape(x, [batch, length])) -> stft(reshape(x, [batch, length, 1]))

    The target is constant, and the reshape has no other reader. Export would add the axis with a node.
    """

    roots = (ops.STFTOp,)

    def rewrite(self, op: ops.STFTOp, edit: Editor) -> None:
        source = sole_source(op.signal, ops.ReshapeOp, op)
        if source is not None and len(target := edit.facts[source.shape].ints or ()) == 2:
            signal = edit.add_like(source, source.data, edit.constant([*target, 1])).result
            edit.replace(op, edit.add_like(op, signal, *op.inputs[1:]).result)
