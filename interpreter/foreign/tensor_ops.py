"""The kernels of `tensor`. A position outside a tensor is undefined in MLIR, and an error here."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX

from ...dialects.npu.dtypes import Array
from ...dialects.npu.support.errors import RunError
from ...dialects.npu.tensors.types import shape_text
from .kernels import Call, Kernels


def _filled_in(static: Iterable[object], dynamic: Iterator[Array]) -> list[int]:
    """The numbers in `static`, with the next of the `dynamic` operands for each that it leaves open."""
    numbers: list[int] = []
    for entry in static:
        if isinstance(entry, int) and entry != DYNAMIC_INDEX:
            numbers.append(entry)
        elif (operand := next(dynamic, None)) is not None:
            numbers.append(int(operand))
        else:
            raise RunError("has fewer operands than dynamic sizes")
    return numbers


def _as_shape(sizes: Sequence[int]) -> Sequence[int]:
    if min(sizes, default=0) < 0:
        raise RunError(f"the sizes {list(sizes)} can't be negative")
    return sizes


def _result_shape(call: Call, sizes: Iterable[Array]) -> Sequence[int]:
    return _as_shape(_filled_in(call.result.shape or (), iter(sizes)))


def _position(array: Array, indices: Sequence[Array]) -> tuple[int, ...]:
    position = tuple(map(int, indices))
    if len(position) != array.ndim or not all(0 <= i < size for i, size in zip(position, array.shape)):
        raise RunError(f"the position {list(position)} is outside the shape {shape_text(array.shape)}")
    return position


def _window(call: Call, array: Array, dynamic: Iterable[Array]) -> tuple[Any, Sequence[int]]:
    """The index into `array` that a slice op's offsets, sizes and strides give, and those sizes."""
    op, operands = call.op, iter(dynamic)
    offsets, sizes, strides = (
        _filled_in(static.get_values(), operands)
        for static in (op.static_offsets, op.static_sizes, op.static_strides)
    )
    if not len(offsets) == len(sizes) == len(strides) == array.ndim:
        raise RunError(f"needs an offset, a size and a stride for each axis of {shape_text(array.shape)}")
    axes: list[Array] = []
    for offset, size, stride, length in zip(offsets, _as_shape(sizes), strides, array.shape):
        last = offset + (size - 1) * stride
        if size and not (0 <= offset < length and 0 <= last < length):
            raise RunError(f"elements {offset} to {last} are outside an axis of size {length}")
        axes.append(offset + stride * np.arange(size))
    return np.ix_(*axes), sizes


def _extract_slice(call: Call, source: Array, *dynamic: Array) -> Array:
    index, sizes = _window(call, source, dynamic)
    wanted = call.result.shape or ()
    if len(wanted) == len(sizes):
        return source[index]
    # Only a size that is written as 1 can be dropped, so the dynamic ones match the type's `?` in order.
    static: Sequence[int] = call.op.static_sizes.get_values()
    open_sizes = (np.asarray(size) for size, entry in zip(sizes, static) if entry == DYNAMIC_INDEX)
    shape = _filled_in(wanted, open_sizes)
    _require_reduction(sizes, shape)
    return source[index].reshape(shape)


def _require_reduction(sizes: Sequence[int], shape: Sequence[int]) -> None:
    """Raise RunError unless `shape` is a slice's `sizes`, or those without some of their 1s."""
    same_but_for_ones = [size for size in sizes if size != 1] == [size for size in shape if size != 1]
    if len(shape) > len(sizes) or not same_but_for_ones:
        raise RunError(f"a slice of sizes {list(sizes)} can't have shape {shape_text(shape)}")


def _insert_slice(call: Call, source: Array, destination: Array, *dynamic: Array) -> Array:
    index, sizes = _window(call, destination, dynamic)
    _require_reduction(sizes, source.shape)
    result = destination.copy()
    result[index] = source.reshape(sizes)
    return result


def _groups(call: Call) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in call.op.reassociation]


def _collapsed(call: Call, shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis] for axis in group) for group in _groups(call))


def _collapse_shape(call: Call, source: Array) -> Array:
    return source.reshape(_collapsed(call, source.shape))


def _expand_shape(call: Call, source: Array, *dynamic: Array) -> Array:
    shape = _as_shape(_filled_in(call.op.static_output_shape.get_values(), iter(dynamic)))
    if _collapsed(call, shape) != source.shape:
        raise RunError(f"the shape {shape_text(source.shape)} doesn't expand to {shape_text(shape)}")
    return source.reshape(shape)


def _reshape(call: Call, source: Array, shape: Array) -> Array:
    return source.reshape(_as_shape(shape.tolist()))


def _cast(call: Call, source: Array) -> Array:
    return source


def _concat(call: Call, *parts: Array) -> Array:
    axis: int = call.op.dim.value.data
    return np.concatenate(parts, axis)


def _dim(call: Call, source: Array, axis: Array) -> int:
    if not 0 <= int(axis) < source.ndim:
        raise RunError(f"the shape {shape_text(source.shape)} has no axis {axis}")
    return source.shape[int(axis)]


def _empty(call: Call, *sizes: Array) -> Array:
    return np.zeros(_result_shape(call, sizes), call.result.dtype.numpy)


def _splat(call: Call, element: Array, *sizes: Array) -> Array:
    return np.full(_result_shape(call, sizes), element)


def _from_elements(call: Call, *elements: Array) -> Array:
    return np.array(elements, call.result.dtype.numpy).reshape(_result_shape(call, ()))


def _extract(call: Call, source: Array, *indices: Array) -> Array:
    return source[_position(source, indices)]


def _insert(call: Call, element: Array, destination: Array, *indices: Array) -> Array:
    result = destination.copy()
    result[_position(result, indices)] = element
    return result


def _pad(call: Call, source: Array, *dynamic: Array) -> Array:
    """`source` inside a border, whose elements the op's region computes from their positions."""
    op, operands = call.op, iter(dynamic)
    low, high = (
        _as_shape(_filled_in(side.get_values(), operands)) for side in (op.static_low, op.static_high)
    )
    result = np.empty([sum(parts) for parts in zip(low, source.shape, high, strict=True)], source.dtype)
    inside = tuple(slice(start, start + size) for start, size in zip(low, source.shape))
    is_border = np.ones(result.shape, bool)
    is_border[inside] = False
    block = op.region.block
    is_uniform = all(argument.first_use is None for argument in block.args)
    for position in np.argwhere(is_border)[: 1 if is_uniform else None]:
        (element,) = call.runtime.run_block(block, list(map(np.asarray, position)))
        result[... if is_uniform else tuple(position)] = element
    result[inside] = source
    return result


KERNELS: Kernels = {
    tensor.CastOp: _cast,
    tensor.CollapseShapeOp: _collapse_shape,
    tensor.ConcatOp: _concat,
    tensor.DimOp: _dim,
    tensor.EmptyOp: _empty,
    tensor.ExpandShapeOp: _expand_shape,
    tensor.ExtractOp: _extract,
    tensor.ExtractSliceOp: _extract_slice,
    tensor.FromElementsOp: _from_elements,
    tensor.InsertOp: _insert,
    tensor.InsertSliceOp: _insert_slice,
    tensor.PadOp: _pad,
    tensor.ReshapeOp: _reshape,
    tensor.SplatOp: _splat,
}
