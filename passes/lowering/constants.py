"""Constants, and tensors made from sizes."""

import numpy as np
from xdsl.dialects import arith, builtin, math, tensor

from ...dialects.npu import ops
from ...dialects.npu.dims import Dim
from ...dialects.npu.dtypes import BOOL, F64, FLOAT8, I64, Array, DType, widen
from ...dialects.npu.inference import Shape
from ...dialects.npu.support.xdsl_private import print_in_hex
from ...dialects.npu.tensors.data import CHUNK_BYTES, TensorData
from .builder import Builder, Lowerings, Tensor, plain_type
from .scalars import POSITION, Scalar, bits_of

_MOST_LISTED = 100
"""xDSL prints a longer tensor as a hex string, which is exact, unless its elements compare equal."""
_LEAST_IN_HEX = 1e6
"""From here on xDSL may list a float in hex, which it then reads back as an integer."""


def _survives_text(array: Array, dtype: DType) -> bool:
    """Whether xDSL would print the elements and read them back bit for bit."""
    if not dtype.is_float or dtype in FLOAT8:
        return dtype.is_integer
    if array.size <= _MOST_LISTED and not (np.abs(widen(array)) < _LEAST_IN_HEX).all():
        return False
    return bool(array.any())


def lower_data(b: Builder, data: TensorData) -> Tensor:
    """A constant that holds `data`. What xDSL's text would change is given as integers, and bitcast."""
    dtype, shape = data.dtype, data.shape
    if (element := data.splat()) is not None:
        return b.fill(dtype, shape, element)
    raw = b"".join(data.chunks())
    array = np.frombuffer(raw, dtype.numpy)
    bits = array.view(bits_of(dtype).numpy)
    is_exact = _survives_text(array, dtype)
    if bits.min() == bits.max() and (data.size > 1 or not is_exact):
        return b.fill(dtype, shape, array[:1].reshape(()))
    stored = dtype if is_exact else bits_of(dtype)
    dense = builtin.DenseIntOrFPElementsAttr(plain_type(stored, shape), builtin.BytesAttr(raw))
    if data.size > _MOST_LISTED:
        print_in_hex(dense, CHUNK_BYTES)
    result = Tensor(b.emit(arith.ConstantOp(dense)), stored, shape)
    if is_exact:
        return result
    return b.each(dtype, shape, result, lambda item: item if dtype is BOOL else item.bitcast(dtype))


def lower_items(b: Builder, dtype: DType, shape: Shape, items: list[Dim]) -> Tensor:
    """A tensor whose elements are the sizes `items`."""
    elements = [b.size(item).to(dtype).value for item in items]
    op = tensor.FromElementsOp(*elements, result_type=plain_type(dtype, shape))
    return Tensor(b.emit(op), dtype, shape)


def _constant(b: Builder, op: ops.ConstantOp) -> Tensor:
    return lower_data(b, op.data)


def _constant_of_shape(b: Builder, op: ops.ConstantOfShapeOp, shape: Tensor) -> Tensor:
    return b.fill(b.dtype, b.shape, op.fill.array().reshape(()))


def _range_length(start: Scalar, limit: Scalar, delta: Scalar) -> Scalar:
    if start.dtype.is_float:
        return ((limit.to(F64) - start) / delta).apply(math.CeilOp).maximum(0)
    return (limit.to(I64) - start).apply(arith.CeilDivSIOp, delta).maximum(0)


def _range(b: Builder, op: ops.RangeOp, *operands: Tensor) -> Tensor:
    start, limit, delta = (b.reshape(operand, ()) for operand in operands)
    if not b.sizes.has(b.shape[0]):
        b.sizes.define(b.shape[0], b.read(b.map(I64, (), [start, limit, delta], _range_length)).to(POSITION))
    return b.map(b.dtype, b.shape, [start, delta], lambda first, step: first + step * b.counter(0))


LOWERINGS: Lowerings = {
    ops.ConstantOp: _constant,
    ops.ConstantOfShapeOp: _constant_of_shape,
    ops.RangeOp: _range,
}
