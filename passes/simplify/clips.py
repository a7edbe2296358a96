"""Clips that follow one another."""

import math

from ...dialects.npu import ops
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.matching import number_in, sole_source
from ...dialects.npu.rewrite.pattern import Pattern


class MergeClips(Pattern):
    """clip(clip(x, a, b), c, d) -> clip(x, max(a, c), min(b, d))

    The bounds are constant floats, and the two ranges overlap. A relu counts as a clip from 0 up. The inner
    op has no other reader.
    """

    roots = (ops.ClipOp, ops.ReluOp)

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        first = sole_source(op.operands[0], NpuOp, op)
        dtype = edit.facts[op.result].dtype
        if first is None or not dtype.is_float:
            return
        inner, outer = _bounds(first), _bounds(op)
        if inner is None or outer is None:
            return
        least, most = max(inner[0], outer[0]), min(inner[1], outer[1])
        if least <= most < math.inf:
            bounds = (edit.constant(bound, dtype) for bound in (least, most))
            edit.replace(op, edit.add(ops.ClipOp, first.operands[0], *bounds))


def _bounds(op: NpuOp) -> tuple[float, float] | None:
    """The least and the greatest result of a relu, or of a clip with constant bounds. Otherwise None."""
    if isinstance(op, ops.ReluOp):
        return 0.0, math.inf
    if not isinstance(op, ops.ClipOp):
        return None
    # Runtimes take a missing bound as the largest finite number, so only a clip with both is merged.
    least, most = number_in(op.min), number_in(op.max)
    return None if least is None or most is None else (least, most)
