"""The view ops, and the strided load."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate

from ...dialects.npu import ops
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dims import Dim, product
from ...dialects.npu.dtypes import BOOL
from ...dialects.npu.inference import normalize_axis, reads_data
from ...dialects.npu.ops.tensor.views import TO_THE_END, slice_window
from .builder import Builder, Lowerings, Tensor, with_axis
from .scalars import POSITION, Scalar, Unsupported, add, bounds, multiply


def _same_order(b: Builder, op: NpuOp, data: Tensor, *rest: Tensor | None) -> Tensor:
    """The lowering of an op that keeps the elements and their order."""
    return b.reshape(data, b.shape)


def _dropout(b: Builder, op: ops.DropoutOp, data: Tensor, *rest: Tensor | None) -> list[Tensor]:
    """`data`, and a mask of ones if one is wanted. A dropout that trains isn't pure, and never gets here."""
    return [data, *(b.fill(BOOL, b.shape, 1) for _ in op.results[1:])]


def _reshape(b: Builder, op: ops.ReshapeOp, data: Tensor, shape: Tensor) -> Tensor:
    if unknown := [axis for axis, dim in enumerate(b.shape) if not b.sizes.has(dim)]:
        entries = [b.read(shape, [b.size(axis)]).to(POSITION) for axis in range(len(b.shape))]
        if not op.allowzero:
            for axis, dim in enumerate(data.shape[: len(entries)]):
                entries[axis] = entries[axis].equals(0).choose(b.size(dim), entries[axis])
        rest = b.size(product(data.shape)) / reduce(multiply, [entry.maximum(1) for entry in entries])
        for axis in unknown:
            b.sizes.define(b.shape[axis], (entries[axis] < 0).choose(rest, entries[axis]))
    return b.reshape(data, b.shape)


def transpose(b: Builder, data: Tensor, order: Sequence[int]) -> Tensor:
    """A copy of `data` whose axis `i` is axis `order[i]` of `data`."""
    return b.copy(data.along(map(order.index, range(data.rank))), [data.shape[axis] for axis in order])


def _transpose(b: Builder, op: ops.TransposeOp, data: Tensor) -> Tensor:
    return transpose(b, data, op.order(data.rank))


def _expand(b: Builder, op: ops.ExpandOp, data: Tensor, shape: Tensor) -> Tensor:
    return b.copy(data, b.shape)


def _measured_window(size: Scalar, start: Scalar, end: Scalar, step: Scalar) -> tuple[Scalar, Scalar]:
    """The first index and the length, for bounds that may be any 64-bit integers."""

    def from_front(index: Scalar) -> Scalar:
        return (index < 0).choose(index + size, index)

    forwards, first, stop = step > 0, from_front(start).maximum(0), from_front(end)
    first = first.minimum(forwards.choose(size, size - 1))
    is_open = end.equals(TO_THE_END) | end.equals(bounds(POSITION)[1])
    ahead = stop.maximum(0).minimum(size) - first
    behind = first - is_open.choose(size.like(-1), stop).maximum(-1)
    span = forwards.choose(ahead, behind)
    stride = forwards.choose(step, -step.maximum(-size)).maximum(1)
    return first, (span > 0).choose((span - 1) / stride + 1, 0)


def _slice(b: Builder, op: ops.SliceOp, data: Tensor, *operands: Tensor | None) -> Tensor:
    starts, ends, axes, steps = (operand and operand.fact for operand in operands)
    assert starts and ends
    if (limits := op.bounds(b.facts, data.rank, starts, ends, axes, steps)) is None:
        raise Unsupported("its axes must be constant")
    firsts: list[Dim] = [0] * data.rank
    strides: list[Dim] = [1] * data.rank
    for axis, limit in limits.items():
        size, strides[axis] = data.shape[axis], limit[2]
        if not any(map(reads_data, limit)) and (window := slice_window(b.facts, size, *limit)):
            firsts[axis] = b.facts.minimum(window.first, size)
        else:
            first, length = _measured_window(*map(b.size, (size, *limit)))
            firsts[axis] = b.facts.fresh("it is read from a tensor's elements")
            b.sizes.define(firsts[axis], first)
            b.sizes.define(b.shape[axis], length)
    if all(1 in pair for pair in zip(strides, b.shape)):
        return b.extract(data, firsts, b.shape)
    return b.extract_strided(data, firsts, b.shape, strides)


def _parts(b: Builder, data: Tensor, axis: int, lengths: Sequence[Dim]) -> list[Tensor]:
    """`data` cut along `axis` into pieces of `lengths`."""
    return [
        b.extract(data, with_axis([0] * data.rank, axis, start), with_axis(data.shape, axis, length))
        for start, length in zip(accumulate(lengths, initial=0), lengths)
    ]


def _split(b: Builder, op: ops.SplitOp, data: Tensor, split: Tensor | None) -> list[Tensor]:
    axis = normalize_axis(op.axis, data.rank)
    return _parts(b, data, axis, [(b.facts[result].shape or ())[axis] for result in op.results])


def _unpack(b: Builder, op: ops.UnpackOp, data: Tensor) -> list[Tensor]:
    parts = _parts(b, data, normalize_axis(op.axis, data.rank), [1] * len(op.results))
    return [b.reshape(part, b.shape) for part in parts]


def _load(b: Builder, op: ops.LoadOp, source: Tensor, *size_sources: Tensor) -> Tensor:
    layout, memory = op.resolved_layout(b.facts), b.reshape(source, [product(source.shape)])

    def element(place: list[Scalar]) -> Scalar:
        moves = [index * b.size(stride) for index, stride in zip(place, layout.strides) if stride != 0]
        return b.read(memory, [reduce(add, moves, b.size(layout.offset))])

    return b.generate(b.dtype, b.shape, element)


LOWERINGS: Lowerings = {
    **dict.fromkeys((ops.FlattenOp, ops.IdentityOp, ops.SqueezeOp, ops.UnsqueezeOp), _same_order),
    ops.DropoutOp: _dropout,
    ops.ExpandOp: _expand,
    ops.LoadOp: _load,
    ops.ReshapeOp: _reshape,
    ops.SliceOp: _slice,
    ops.SplitOp: _split,
    ops.TransposeOp: _transpose,
    ops.UnpackOp: _unpack,
}
