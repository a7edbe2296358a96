"""Q/DQ units: the groups `dequantize -> op -> quantize` that a runtime computes on integers.

A runtime finds a unit by its shape alone, so a rewrite that gives the same numbers can still send the op
back to floats. Every pattern that could do that asks here first.
"""

from itertools import islice

from xdsl.ir import Operation, SSAValue

from ..core.graphs import producer
from ..core.op import NpuOp
from ..dtypes import I8, DType
from ..ops import ClipOp, IdentityOp, MaxPoolOp, ReluOp, SliceOp, TransposeOp
from ..ops.constant import constant_data
from ..ops.quantized.bases import DequantizeOp, QuantizeOp, ScalingOp
from ..ops.tensor.views import ReshapingOp
from ..support.xdsl_private import operands_of
from ..tensors.types import spec_of

_PASSING = (ReshapingOp, TransposeOp, SliceOp, MaxPoolOp, IdentityOp)
"""The ops across which a runtime carries a Q or a DQ, to bring it next to the op of a unit."""
_BEFORE_QUANTIZE = (*_PASSING, ReluOp, ClipOp)
"""A Q clamps, so it may stand for a relu or a clip too."""
_TOWARDS_QUANTIZE = (*_BEFORE_QUANTIZE, QuantizeOp)
_MAX_STEPS = 8
_MAX_READERS = 8
_MAX_OPERANDS = 8


def dequantize_before(value: SSAValue) -> DequantizeOp | None:
    """The DQ whose elements `value` holds, directly or rearranged. None if there is none."""
    for _ in range(_MAX_STEPS):
        if not isinstance(source := producer(value), _PASSING):
            return source if isinstance(source, DequantizeOp) else None
        value = operands_of(source)[0]
    return None


def quantize_after(value: SSAValue) -> QuantizeOp | None:
    """The Q that alone reads the elements of `value`, directly, rearranged or clamped. Otherwise None."""
    for _ in range(_MAX_STEPS):
        reader = value.get_user_of_unique_use()
        if not isinstance(reader, _TOWARDS_QUANTIZE) or operands_of(reader)[0] is not value:
            return None
        if isinstance(reader, QuantizeOp):
            return reader
        value = reader.result
    return None


def reads_dequantized(op: Operation) -> bool:
    """Whether a DQ gives an operand of `op`."""
    return any(map(dequantize_before, op.operands))


def is_unit_result(value: SSAValue) -> bool:
    """Whether `value` lies between the op of a unit and its Q."""
    if quantize_after(value) is None:
        return False
    for _ in range(_MAX_STEPS):
        if not isinstance(source := producer(value), _BEFORE_QUANTIZE):
            return source is not None and (isinstance(source, DequantizeOp) or reads_dequantized(source))
        value = operands_of(source)[0]
    return False


def _feeds_unit(value: SSAValue, steps: int = _MAX_STEPS) -> bool:
    """Whether the dequantised `value` may be an operand of a unit. A matrix product is one without a Q."""
    readers = [use.operation for use in islice(value.uses, _MAX_READERS)]
    if len(readers) == _MAX_READERS or not steps:
        return True
    for reader in readers:
        if isinstance(reader, NpuOp) and reader.precision == "matrix":
            return True
        if any(map(quantize_after, reader.results)):
            return True
        if isinstance(reader, _PASSING) and _feeds_unit(reader.result, steps - 1):
            return True
    return False


def is_signed_activation(value: SSAValue) -> bool:
    """Whether `value` is what a Q to i8 makes of a computed tensor, or what a DQ makes of that.

    On x86 onnxruntime turns such a Q and its DQ into ui8, but only if each has one reader. Without that, it
    runs the units on both sides in floats.
    """
    dequantize = dequantize_before(value)
    quantize = producer(value if dequantize is None else dequantize.operands[0])
    if not isinstance(quantize, QuantizeOp) or constant_data(quantize.operands[0]) is not None:
        return False
    return spec_of(quantize.result.type).dtype is I8


def must_not_gain_readers(value: SSAValue) -> bool:
    """Whether a further reader of `value` would break a unit."""
    return is_unit_result(value) or is_signed_activation(value)


def may_be_shared(op: Operation) -> bool:
    """Whether `op` may be merged with an equal op. The units of both must allow it."""
    if isinstance(op, DequantizeOp) and _feeds_unit(op.result):
        return False
    return not any(map(must_not_gain_readers, op.results))


def tells_quantizers_apart(constant: SSAValue) -> bool:
    """Whether `constant` is the zero point of one of several Q ops that make i8 of one tensor.

    If they shared their constants, onnxruntime would merge them, and the one Q would have several readers.
    """
    for use in islice(constant.uses, _MAX_READERS):
        quantize = use.operation
        if isinstance(quantize, QuantizeOp) and quantize.zero_point is constant:
            readers = [other.operation for other in islice(quantize.operands[0].uses, _MAX_READERS)]
            has_twin = sum(isinstance(reader, QuantizeOp) for reader in readers) > 1
            if has_twin and is_signed_activation(quantize.result):
                return True
    return False


def may_hand_over(old: SSAValue, new: SSAValue) -> bool:
    """Whether the readers of `old` may read `new`, from which `old` is computed, in its place."""
    if not is_signed_activation(new):
        return True
    # onnxruntime drops a DQ and a Q that meet, which joins the readers of the two pairs.
    dequantize = dequantize_before(new)
    pair = (new,) if dequantize is None else (new, dequantize.result, dequantize.operands[0])
    joins_readers = quantize_after(old) is not None and not all(value.has_one_use() for value in pair)
    return not old.has_more_than_one_use() and not joins_readers


def skippable_source(value: SSAValue) -> Operation | None:
    """The op that gives `value`, if one reader of `value` may read the operands of that op instead.

    A shared op with many operands counts as no such op. Ask `may_skip_to` about the operands that matter.
    """
    source = producer(value)
    if source is None or not value.has_more_than_one_use():
        return source
    is_wide = len(source.operands) > _MAX_OPERANDS
    return None if is_wide or any(map(is_signed_activation, source.operands)) else source


def may_skip_to(value: SSAValue, operand: SSAValue) -> bool:
    """Whether one reader of `value` may read this `operand` of the op that gives `value` instead."""
    return not value.has_more_than_one_use() or not is_signed_activation(operand)


def same_parameters(a: ScalingOp, b: ScalingOp) -> bool:
    """Whether two Q or DQ ops have equal scales and zero points, laid out alike. Weights aren't read."""

    def is_same(x: SSAValue | None, y: SSAValue | None) -> bool:
        return x is y or ((data := constant_data(x)) is not None and data == constant_data(y))

    def is_zero(op: ScalingOp) -> bool:
        data = constant_data(op.zero_point)
        return op.zero_point is None or (data is not None and data.size == 1 and not any(next(data.chunks())))

    if not is_same(a.scale, b.scale):
        return False
    if not is_same(a.zero_point, b.zero_point) and not (is_zero(a) and is_zero(b)):
        return False
    has_same_blocks = a.properties.get("block_size") == b.properties.get("block_size")
    return is_per_tensor(a) or (a.axis == b.axis and (has_same_blocks or not (a.is_blocked or b.is_blocked)))


def integer_type(op: ScalingOp) -> DType | None:
    """The type that a Q gives or a DQ reads, if that is an integer of any width. None for a float."""
    dtype = spec_of((op.result if isinstance(op, QuantizeOp) else op.operands[0]).type).dtype
    return dtype if dtype.carrier.is_integer else None


def is_per_tensor(op: ScalingOp) -> bool:
    """Whether `op` is known to have one scale for all its elements."""
    return not op.is_blocked and spec_of(op.scale.type).shape in ((), (1,))
