"""Gathers and masks."""

from ...dialects.npu import ops
from ...dialects.npu.dims import Dim
from ...dialects.npu.inference import normalize_axis
from .builder import Builder, Lowerings, Tensor, with_axis
from .scalars import POSITION, Scalar, Unsupported


def _from_start(b: Builder, index: Scalar, size: Dim) -> Scalar:
    """`index` counted from the front of an axis of `size`."""
    index = index.to(POSITION)
    return (index < 0).choose(index + b.size(size), index)


def _position(b: Builder, index: Scalar, size: Dim) -> Scalar:
    """`index` counted from the front, and clamped to the axis.

    A loop nest can't raise an error, and a bad index must not read other memory.
    """
    return _from_start(b, index, size).minimum(b.size(size - 1)).maximum(0)


def _counters(b: Builder, start: int, stop: int) -> list[Scalar]:
    return [b.counter(loop) for loop in range(start, stop)]


def _gather(b: Builder, op: ops.GatherOp, data: Tensor, indices: Tensor) -> Tensor:
    axis = normalize_axis(op.axis, data.rank)
    end = axis + indices.rank

    def element(index: Scalar) -> Scalar:
        found = _position(b, index, data.shape[axis])
        return b.read(data, [*_counters(b, 0, axis), found, *_counters(b, end, len(b.shape))])

    return b.map(b.dtype, b.shape, [indices.along(range(axis, end))], element)


def _gather_elements(b: Builder, op: ops.GatherElementsOp, data: Tensor, indices: Tensor) -> Tensor:
    axis = normalize_axis(op.axis, data.rank)

    def element(index: Scalar) -> Scalar:
        place = _counters(b, 0, data.rank)
        return b.read(data, with_axis(place, axis, _position(b, index, data.shape[axis])))

    return b.map(b.dtype, b.shape, [indices], element)


def _gather_nd(b: Builder, op: ops.GatherNDOp, data: Tensor, indices: Tensor) -> Tensor:
    batch, leading = op.batch_dims, indices.rank - 1
    if data.shape[:batch] != indices.shape[:batch]:
        raise Unsupported("the batch sizes of its data and indices must be known to be equal")
    depth = data.rank - batch - (len(b.shape) - leading)

    def element(place: list[Scalar]) -> Scalar:
        found = [
            _position(b, b.read(indices, [*place[:leading], b.size(column)]), data.shape[batch + column])
            for column in range(depth)
        ]
        return b.read(data, [*place[:batch], *found, *place[leading:]])

    return b.generate(b.dtype, b.shape, element)


def _one_hot(b: Builder, op: ops.OneHotOp, indices: Tensor, depth: Tensor, values: Tensor) -> Tensor:
    axis = normalize_axis(op.axis, len(b.shape))
    if not b.sizes.has(b.shape[axis]):
        b.sizes.define(b.shape[axis], b.read(depth).to(POSITION))

    def element(index: Scalar) -> Scalar:
        return b.read(values, [_from_start(b, index, b.shape[axis]).equals(b.counter(axis)).to(POSITION)])

    return b.map(b.dtype, b.shape, [indices.along(with_axis(range(len(b.shape)), axis))], element)


def _trilu(b: Builder, op: ops.TriluOp, data: Tensor, k: Tensor | None) -> Tensor:
    def element(item: Scalar, first: Scalar | int = 0) -> Scalar:
        diagonal = b.counter(data.rank - 1) - b.counter(data.rank - 2)
        return (diagonal >= first if op.upper else diagonal <= first).choose(item, 0)

    return b.map(b.dtype, b.shape, [data] if k is None else [data, b.reshape(k, ())], element)


def _eye_like(b: Builder, op: ops.EyeLikeOp, data: Tensor) -> Tensor:
    return b.generate(b.dtype, b.shape, lambda place: (place[1] - place[0]).equals(op.k))


LOWERINGS: Lowerings = {
    ops.EyeLikeOp: _eye_like,
    ops.GatherElementsOp: _gather_elements,
    ops.GatherNDOp: _gather_nd,
    ops.GatherOp: _gather,
    ops.OneHotOp: _one_hot,
    ops.TriluOp: _trilu,
}
