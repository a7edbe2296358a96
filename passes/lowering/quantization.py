"""Linear quantization, and products of quantized operands."""

from collections.abc import Sequence

from xdsl.dialects import math

from ...dialects.npu import ops
from ...dialects.npu.dtypes import F32, I32, I64, UI8, DType
from ...dialects.npu.inference import normalize_axis
from .builder import Builder, Lowerings, Tensor, with_axis
from .matrix import mat_mul
from .reductions import largest, smallest
from .scalars import Scalar, Unsupported, bounds
from .windows import conv


def _along(b: Builder, parameter: Tensor, axis: int, rank: int) -> Tensor:
    """A scale or a zero point as an operand: one number, or a vector that lies along `axis`."""
    if parameter.fact.size == 1:
        return b.reshape(parameter, ())
    return parameter.along([normalize_axis(axis, rank)])


def _spread(
    b: Builder, op: ops.QuantizeLinearOp | ops.DequantizeLinearOp, *parameters: Tensor | None
) -> list[Tensor]:
    """The scale and any zero point, made to broadcast against the result."""

    def in_blocks(parameter: Tensor) -> Tensor:
        axis = normalize_axis(op.axis, len(b.shape))

        def element(place: list[Scalar]) -> Scalar:
            return b.read(parameter, with_axis(place, axis, place[axis] / op.block_size))

        return b.generate(parameter.dtype, b.shape, element)

    return [
        in_blocks(each) if op.block_size and each.fact.size != 1 else _along(b, each, op.axis, len(b.shape))
        for each in filter(None, parameters)
    ]


def _quantized(ratio: Scalar, dtype: DType, *zero_point: Scalar) -> Scalar:
    """`ratio` rounded, shifted by any zero point, and saturated to `dtype`. NaN becomes the least value."""
    least, most = bounds(dtype)
    shifted = sum(zero_point, ratio.apply(math.RoundEvenOp))
    return (shifted > least).choose(shifted.minimum(most), least).to(dtype)


def _quantize(b: Builder, op: ops.QuantizeLinearOp, x: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    if b.dtype.is_float:
        raise Unsupported("it has a lowering only to integers")
    real = op.division_dtype(scale.dtype)

    def body(item: Scalar, step: Scalar, *offset: Scalar) -> Scalar:
        return _quantized((item.to(real) / step.to(real)).to(real), b.dtype, *offset)

    return b.map(b.dtype, b.shape, [x, *_spread(b, op, scale, zero)], body)


def _dequantize(b: Builder, op: ops.DequantizeLinearOp, x: Tensor, *parameters: Tensor | None) -> Tensor:
    def body(item: Scalar, step: Scalar, offset: Scalar | int = 0) -> Scalar:
        return (item.to(I64 if x.dtype is I32 else F32) - offset).to(F32) * step

    return b.map(b.dtype, b.shape, [x, *_spread(b, op, *parameters)], body)


def _dynamic_quantize(b: Builder, op: ops.DynamicQuantizeLinearOp, x: Tensor) -> Sequence[Tensor]:
    def step_between(low: Scalar, high: Scalar) -> Scalar:
        width = high.maximum(0) - low.minimum(0)
        return width.equals(0).choose(width.like(1), width / 255)

    least, most = (extreme(b, x, range(x.rank)) for extreme in (smallest, largest))
    scale = b.map(F32, (), [least, most], step_between)
    zero = b.map(UI8, (), [least, scale], lambda low, step: _quantized(-low.minimum(0) / step, UI8))
    result = b.map(UI8, x.shape, [x, scale, zero], lambda item, step, at: _quantized(item / step, UI8, at))
    return result, scale, zero


def _centred(b: Builder, operand: Tensor, zero_point: Tensor | None, axis: int) -> Tensor:
    """`operand` as i32, less any zero point. A vector of zero points lies along `axis`."""
    if zero_point is None:
        return b.copy(operand, operand.shape, I32)
    if zero_point.rank < 2:
        zero_point = _along(b, zero_point, max(axis, -operand.rank), operand.rank)
    return b.map(I32, operand.shape, [operand, zero_point], lambda item, zero: item.to(I32) - zero)


def _mat_mul_integer(
    b: Builder, op: ops.MatMulIntegerOp, left: Tensor, right: Tensor, *zeros: Tensor | None
) -> Tensor:
    return mat_mul(b, op, _centred(b, left, zeros[0], -2), _centred(b, right, zeros[1], -1))


def _conv_integer(b: Builder, op: ops.ConvIntegerOp, x: Tensor, w: Tensor, *zeros: Tensor | None) -> Tensor:
    return conv(b, op, _centred(b, x, zeros[0], 0), _centred(b, w, zeros[1], 0), None)


LOWERINGS: Lowerings = {
    ops.ConvIntegerOp: _conv_integer,
    ops.DequantizeLinearOp: _dequantize,
    ops.DynamicQuantizeLinearOp: _dynamic_quantize,
    ops.MatMulIntegerOp: _mat_mul_integer,
    ops.QuantizeLinearOp: _quantize,
}
