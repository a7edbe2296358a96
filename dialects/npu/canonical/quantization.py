"""Q and DQ ops that undo one another, and the ops around them that change nothing."""

from xdsl.ir import SSAValue

from .. import dims, ops
from ..core.graphs import producer
from ..core.op import NpuOp
from ..dtypes import F32, I8, DType, widen
from ..inference import Shape
from ..ops.common.shape_reader import ShapeReaderOp
from ..ops.constant import constant_data
from ..ops.quantized.bases import DequantizeOp, QuantizeOp, ScalingOp
from ..ops.tensor.views import ReshapingOp, ViewOp
from ..rewrite import units
from ..rewrite.editor import Editor
from ..rewrite.matching import number_in, sole_source
from ..rewrite.pattern import Pattern
from ..support.lazy_numpy import np
from ..tensors.types import spec_of
from .reshaping import keeps_order, reshape_with_constants

_MAX_CROSSED_OPS = 4
_MARGIN = 1 / 4
"""How far from a whole step a quotient may lie, for every way of rounding it to give that step."""


def is_round_trip(dequantize: DequantizeOp, quantize: QuantizeOp) -> bool:
    """Whether `quantize` gives back every integer that `dequantize` can be given."""
    integer, scale = units.integer_type(quantize), constant_data(quantize.scale)
    if integer is None or units.integer_type(dequantize) is not integer:
        return False
    if scale is None or not scale.dtype.is_float or not units.same_parameters(dequantize, quantize):
        return False
    floats = {scale.dtype, spec_of(dequantize.result.type).dtype}
    if isinstance(quantize, ops.QuantizeLinearOp):
        floats.add(quantize.division_dtype(scale.dtype))
    sizes = np.abs(widen(scale.array()))
    least, most = float(sizes.min(initial=1)), float(sizes.max(initial=1))
    return all(_tells_steps_apart(dtype, 2**integer.bits - 1, least, most) for dtype in floats)


def divides_in_f32(op: QuantizeOp) -> bool:
    """Whether `op` has an f32 scale, and names no other type for the division."""
    is_f32 = spec_of(op.scale.type).dtype is F32
    return is_f32 and (not isinstance(op, ops.QuantizeLinearOp) or op.division_dtype(F32) is F32)


def _tells_steps_apart(dtype: DType, steps: int, least: float, most: float) -> bool:
    """Whether `dtype` holds up to `steps` times a scale between `least` and `most`, to well within a step."""
    info = dtype.info
    is_in_range = least >= float(info.smallest_normal) and most * steps < float(info.max)
    return is_in_range and steps * float(info.eps) < _MARGIN


class DropRequantization(Pattern):
    """quantize(dequantize(q, scale, zero), scale, zero) -> q

    `q` is an integer, and the scale a constant whose multiples the float type tells apart: no 0, and no
    16-bit integers through f16. The pair stays where an i8 unit needs a Q of its own.
    """

    roots = (QuantizeOp,)

    def rewrite(self, op: QuantizeOp, edit: Editor) -> None:
        source = producer(op.operands[0])
        if not isinstance(source, DequantizeOp) or not is_round_trip(source, op):
            return
        integers = source.operands[0]
        if edit.facts[integers].dtype is I8 and constant_data(integers) is None:
            is_chain = all(value.has_one_use() for value in (integers, source.result, op.result))
            if not is_chain or not units.is_signed_activation(integers):
                return
        edit.replace(op, integers)


class DropClampBeforeQuantize(Pattern):
    """quantize(clip(x, a, b)) -> quantize(x)
    quantize(relu(x)) -> quantize(x)

    The Q has one positive f32 scale, and clamps to integers at least as tightly as the op before it, which
    has no other reader.
    """

    roots = (QuantizeOp,)

    def rewrite(self, op: QuantizeOp, edit: Editor) -> None:
        clamp = sole_source(op.operands[0], NpuOp, op)
        if not isinstance(clamp, ops.ReluOp | ops.ClipOp):
            return
        integer, scale = units.integer_type(op), number_in(op.scale)
        zero = 0 if op.zero_point is None else number_in(op.zero_point)
        if integer is None or not divides_in_f32(op) or scale is None or scale <= 0 or zero is None:
            return
        least, most = (0.0, np.inf) if isinstance(clamp, ops.ReluOp) else _clip_bounds(clamp)
        if least is None or most is None:
            return
        ends = least / scale + zero, most / scale + zero
        if ends[0] < integer.info.min + _MARGIN and ends[1] > integer.info.max - _MARGIN:
            edit.set_inputs(op, [clamp.operands[0], *op.inputs[1:]])


def _clip_bounds(op: ops.ClipOp) -> tuple[float | None, float | None]:
    """The least and the greatest result of `op`. None stands for a bound that isn't constant."""
    return -np.inf if op.min is None else number_in(op.min), np.inf if op.max is None else number_in(op.max)


class ShapeOfIntegers(Pattern):
    """shape(dequantize(q)) -> shape(q)

    A size or a rank counts too. Otherwise a runtime would dequantise a whole tensor only to measure it.
    """

    roots = (ShapeReaderOp,)

    def rewrite(self, op: ShapeReaderOp, edit: Editor) -> None:
        source = units.skippable_source(op.input)
        # Most opsets can't read the shape of a narrower or a float type.
        if isinstance(source, DequantizeOp) and edit.facts[source.operands[0]].dtype.is_integer:
            edit.set_inputs(op, [source.operands[0]])


def axis_after_reshape(op: ScalingOp, have: Shape, want: Shape) -> dict[str, int] | None:
    """The properties of `op` that change if its operand has the shape `want` rather than `have`.

    None if the scales can't follow: they are blocked, or the reshape splits or merges their axis.
    """
    if units.is_per_tensor(op):
        return {}
    if op.is_blocked or not -len(have) <= op.axis < len(have):
        return None
    size, before = have[op.axis], dims.product(have[: op.axis])
    places = (axis for axis, own in enumerate(want) if own == size and dims.product(want[:axis]) == before)
    return None if (axis := next(places, None)) is None else {"axis": axis}


class MergeReshapesAcrossQuantization(Pattern):
    """reshape(dequantize(quantize(reshape(x, a))), b) -> dequantize(quantize(reshape(x, b)))

    Any short chain of Q and DQ ops counts, if nothing else reads it. A scale for each index of an axis
    follows that axis, which the reshape must keep whole. Blocked scales stay.
    """

    roots = (ReshapingOp, ops.TransposeOp)

    def rewrite(self, op: ViewOp, edit: Editor) -> None:
        chain: list[ScalingOp] = []
        reader: NpuOp = op
        while len(chain) < _MAX_CROSSED_OPS and (link := sole_source(reader.operands[0], ScalingOp, reader)):
            chain.append(link)
            reader = link
        if not chain or (first := sole_source(reader.operands[0], ViewOp, reader)) is None:
            return
        have, want = edit.facts[op.data].shape, edit.facts[op.result].shape
        if have is None or want is None or not (keeps_order(first, edit) and keeps_order(op, edit)):
            return
        changes = [axis_after_reshape(link, have, want) for link in chain]
        if None in changes or not units.may_hand_over(op.result, op.data):
            return
        if want == edit.facts[first.data].shape and not units.may_hand_over(first.result, first.data):
            return
        value: SSAValue | None = reshape_with_constants(edit, first.data, want)
        if value is not None:
            for link, changed in zip(reversed(chain), reversed(changes)):
                value = edit.add_like(link, value, *link.inputs[1:], **(changed or {})).result
            edit.replace(op, value)
