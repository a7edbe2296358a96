"""Loops and branches, as straight runs of ops."""

import numpy as np
from xdsl.ir import Operation

from ....dialects.npu import ops
from ....dialects.npu.core.graphs import ops_in
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import I32
from ....dialects.npu.inference import Inference
from ....dialects.npu.ops.common.elementwise import ElementwiseOp
from ....dialects.npu.ops.common.shape_reader import ShapeReaderOp
from ....dialects.npu.ops.math.reductions import ArgExtremeOp, ReduceOp
from ....dialects.npu.ops.nn.normalization import AlongAxisOp
from ....dialects.npu.ops.quantized.bases import ScalingOp
from ....dialects.npu.ops.tensor.views import ViewOp
from ....dialects.npu.ops.terms import NeedsShape, Term
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.tensors.types import shape_text
from .base import Declined, Spelled, Spelling, term, terms
from .known import known_array
from .shaping import WHERE_TYPES, gathered, reshaped, stacked
from .unrolling import Unroller

_TAKE_ANY_ELEMENTS = (
    ArgExtremeOp,
    AlongAxisOp,
    ElementwiseOp,
    ScalingOp,
    ShapeReaderOp,
    ops.BatchNormalizationOp,
    ops.ConcatOp,
    ops.ConstantOp,
    ops.ConvOp,
    ops.ConvTransposeOp,
    ops.DepthToSpaceOp,
    ops.EinsumOp,
    ops.GemmOp,
    ops.GlobalAveragePoolOp,
    ops.GlobalMaxPoolOp,
    ops.GroupNormalizationOp,
    ops.IdentityOp,
    ops.IfOp,
    ops.InstanceNormalizationOp,
    ops.LayerNormalizationOp,
    ops.MatMulOp,
    ops.MaxPoolOp,
    ops.AveragePoolOp,
    ops.PackOp,
    ops.RMSNormalizationOp,
    ops.SpaceToDepthOp,
    ops.UnpackOp,
    ops.YieldOp,
)
"""At static shapes that inference accepts, these run on any elements. Integer division is the exception."""
_TAKE_ANY_DATA = (ReduceOp, ViewOp, ops.ConstantOfShapeOp, ops.ResizeOp, ops.TileOp, ops.TriluOp)
"""The same holds of these, if all operands but the first are known."""


class UnrollLoop(Spelling):
    """loop(n, x) {body} -> body(n - 1, … body(1, body(0, x)))
    scan(state, x) {body} -> body(… body(body(state, x[0]), x[1]), x[n - 1])

    The trip count is known, and so is the condition before each trip. The rows of the trips are joined by
    `concat`. Loops and decided branches in the body go too, within the [limits](limits.md).
    """

    roots = (ops.LoopOp, ops.ScanOp)
    is_exact = True

    def spell(self, op: ops.LoopOp | ops.ScanOp, edit: Editor) -> Spelled:
        return Unroller(edit).results(op)


class IfAsWhere(Spelling):
    """if(known c) {a} else {b} -> a or b
    if(c) {a} else {b} -> where(c, a, b)

    For the second, both branches have static shapes and the same shapes of results, and hold only ops that
    are pure and can't fail.
    """

    roots = (ops.IfOp,)
    is_exact = True

    def spell(self, op: ops.IfOp, edit: Editor) -> Spelled:
        unroller = Unroller(edit)
        if known_array(op.cond, edit.facts) is not None:
            return unroller.results(op)
        for inner in ops_in(op):
            _require_harmless(inner, edit.facts)
        first, second = (terms(edit, *unroller.run(region.block, ())) for region in op.regions)
        condition = reshaped(term(op.cond, edit))
        return [
            None if result.first_use is None else _chosen(condition, a, b)
            for result, a, b in zip(op.results, first, second)
        ]


def _chosen(condition: Term, a: Term, b: Term) -> Term:
    """`a` if the scalar `condition` is true, else `b`."""
    if a.fact.shape != b.fact.shape:
        raise Declined(
            f"its branches give the shapes {shape_text(a.fact.shape)} and {shape_text(b.fact.shape)}"
        )
    if a.dtype in WHERE_TYPES:
        return a.where(condition, b)
    return gathered(stacked(0, [b, a]), 0, condition.cast(I32))


def _require_harmless(op: Operation, facts: Inference) -> None:
    """Raise Declined or NeedsShape unless `op` may run even where its branch isn't taken."""
    if op.parent in facts.unreachable:
        raise Declined("one of its branches fails whenever it runs")
    if any(facts[value].static_shape is None for value in (*op.operands, *op.results)):
        raise NeedsShape("both branches can run only at static shapes")
    if not isinstance(op, NpuOp) or not op.is_pure or _may_fail(op, facts):
        raise Declined(f"both branches would have to run, and {op.name} in one may fail or have an effect")


def _may_fail(op: NpuOp, facts: Inference) -> bool:
    """Whether some elements of its operands, whose shapes are static, could make `op` fail."""
    if isinstance(op, ops.DivOp | ops.ModOp | ops.PowOp) and facts[op.result].dtype.is_integer:
        second = known_array(op.operands[1], facts)
        return second is None or bool((second <= 0).any())
    if isinstance(op, ops.GatherOp):
        indices, size = known_array(op.indices, facts), (facts[op.data].static_shape or ())[op.axis]
        return indices is None or bool(np.any((indices < -size) | (indices >= size)))
    if isinstance(op, _TAKE_ANY_DATA):
        parameters = op.inputs if isinstance(op, ops.ConstantOfShapeOp) else op.inputs[1:]
        return any(facts[value].constant is None for value in filter(None, parameters))
    if isinstance(op, ops.PadOp):
        return op.mode != "constant" or facts[op.pads].constant is None
    return not isinstance(op, _TAKE_ANY_ELEMENTS)


SPELLINGS = (UnrollLoop(), IfAsWhere())
