"""Rewrites that follow from what inference knows."""

from ..core.graphs import CONSTANT_NODE, INNER_NAMES
from ..core.op import NpuOp
from ..dtypes import UNKNOWN
from ..ops import CastLikeOp, CastOp
from ..rewrite.editor import Editor, is_dead
from ..rewrite.pattern import Pattern
from ..tensors.data import TensorData

FREE_BYTES = 256
"""A constant this small takes no more room than the op that it replaces."""


class EraseUnused(Pattern):
    """op(…) -> nothing

    The op is pure, and nothing reads its results.
    """

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        if is_dead(op):
            edit.erase(op)


class ForgetSpelling(Pattern):
    """op(…) {notes on its ONNX nodes} -> op(…)

    Once a model is being optimised, export may spell an op in fewer nodes than the op was read from.
    """

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        if op.attributes:
            op.attributes.pop(CONSTANT_NODE, None)
            op.attributes.pop(INNER_NAMES, None)


class FoldKnownElements(Pattern):
    """op(…) -> constant

    Inference knows the elements of the result, as with a rank or a static shape. They take at most 256
    bytes.
    """

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        if op.is_constant or op.regions:
            return
        for result in op.results:
            value = edit.facts[result].constant
            if value is None or value.nbytes > FREE_BYTES or result.first_use is None or not op.is_pure:
                continue
            edit.replace_value(result, edit.constant(TensorData.of(value)))
            edit.erase_unused([op])


class ResolveCastLike(Pattern):
    """cast_like(x, y) -> cast(x, type of y)
    cast_like(x, y) -> x

    The second holds where `x` has that element type already. The type of `y` must be known.
    """

    roots = (CastLikeOp,)

    def rewrite(self, op: CastLikeOp, edit: Editor) -> None:
        target = edit.facts[op.target_type].dtype
        if target is UNKNOWN:
            return
        if edit.facts[op.input].dtype is target:
            edit.replace(op, op.input)
        else:
            properties = CastOp.encode(CastOp.onnx_properties(target, bool(op.saturate), op.round_mode))
            edit.replace(op, edit.insert(CastOp.of(op.input, target, properties)).result)
