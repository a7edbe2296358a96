"""Ops that join, pad or repeat tensors."""

from collections.abc import Sequence

from ...dialects.npu import ops
from ...dialects.npu.dims import Dim
from ...dialects.npu.inference import normalize_axes, normalize_axis
from .builder import Builder, Lowerings, Tensor, with_axis
from .scalars import Scalar
from .views import transpose


def _join(b: Builder, parts: Sequence[Tensor], axis: int) -> Tensor:
    """`parts` concatenated along `axis`, in the shape of the op's result."""
    filled = [part for part in parts if part.shape[axis] != 0]
    parts = [b.cast(part, with_axis(b.shape, axis, part.shape[axis])) for part in filled]
    return parts[0] if len(parts) == 1 else b.concat(parts, axis, b.shape)


def _concat(b: Builder, op: ops.ConcatOp, *values: Tensor) -> Tensor:
    return _join(b, values, normalize_axis(op.axis, len(b.shape)))


def _pack(b: Builder, op: ops.PackOp, *values: Tensor) -> Tensor:
    axis = op.position(values[0].rank)
    return _join(b, [b.reshape(value, with_axis(b.shape, axis, 1)) for value in values], axis)


def _tile(b: Builder, op: ops.TileOp, data: Tensor, repeats: Tensor) -> Tensor:
    def element(place: list[Scalar]) -> Scalar:
        return b.read(data, [index.remainder(b.size(dim)) for index, dim in zip(place, data.shape)])

    return b.generate(b.dtype, b.shape, element)


def _cropped(b: Builder, data: Tensor, before: Sequence[Dim], after: Sequence[Dim]) -> Tensor:
    """What is left of `data` once the negative amounts of padding are cut off."""
    most = b.facts.maximum
    starts = [b.facts.minimum(most(-amount, 0), dim) for amount, dim in zip(before, data.shape)]
    shape = tuple(most(dim - start - most(-end, 0), 0) for dim, start, end in zip(data.shape, starts, after))
    return data if shape == data.shape else b.extract(data, starts, shape)


def pad(
    b: Builder, data: Tensor, before: Sequence[Dim], after: Sequence[Dim], item: Scalar | float
) -> Tensor:
    """`data`, with so many copies of `item` before and after each axis. A negative amount crops."""
    shape = [dim + start + end for dim, start, end in zip(data.shape, before, after)]
    kept = _cropped(b, data, before, after)
    if all(b.facts.at_least(0, amount) for amount in (*before, *after)):
        return b.cast(kept, shape)
    starts = [b.facts.minimum(b.facts.maximum(amount, 0), dim) for amount, dim in zip(before, shape)]
    return b.insert(kept, b.fill(data.dtype, shape, item), starts)


def _folded(index: Scalar, size: Scalar, mode: str) -> Scalar:
    """The position within an axis that padding in `mode` copies to `index`, which may lie outside."""
    if mode == "edge":
        return index.maximum(0).minimum(size - 1)
    period = size if mode == "wrap" else (size * 2 - 2).maximum(1)
    phase = (index.remainder(period) + period).remainder(period)
    return phase if mode == "wrap" else phase.minimum(period - phase)


def _pad(
    b: Builder, op: ops.PadOp, data: Tensor, pads: Tensor, value: Tensor | None, axes: Tensor | None
) -> Tensor:
    chosen = range(data.rank) if axes is None else normalize_axes(axes.ints("axes"), data.rank)
    amounts = pads.items("pads")
    sides = dict(zip(chosen, amounts)), dict(zip(chosen, amounts[len(chosen) :]))
    before, after = ([side.get(axis, 0) for axis in range(data.rank)] for side in sides)
    if op.mode == "constant":
        return pad(b, data, before, after, 0 if value is None else b.read(value))
    kept = _cropped(b, data, before, after)

    def element(place: list[Scalar]) -> Scalar:
        for axis in chosen:
            start = b.size(b.facts.maximum(before[axis], 0))
            place[axis] = _folded(place[axis] - start, b.size(kept.shape[axis]), op.mode)
        return b.read(kept, place)

    return b.generate(b.dtype, b.shape, element)


def _depth_to_space(b: Builder, op: ops.DepthToSpaceOp, data: Tensor) -> Tensor:
    (n, _, h, w), depth, block = data.shape, b.shape[1], op.blocksize
    if op.mode == "DCR":
        blocks = transpose(b, b.reshape(data, (n, block, block, depth, h, w)), (0, 3, 4, 1, 5, 2))
    else:
        blocks = transpose(b, b.reshape(data, (n, depth, block, block, h, w)), (0, 1, 4, 2, 5, 3))
    return b.reshape(blocks, b.shape)


def _space_to_depth(b: Builder, op: ops.SpaceToDepthOp, data: Tensor) -> Tensor:
    (n, _, h, w), block = b.shape, op.blocksize
    order = (0, 3, 5, 1, 2, 4) if op.mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return b.reshape(transpose(b, b.reshape(data, (n, data.shape[1], h, block, w, block)), order), b.shape)


LOWERINGS: Lowerings = {
    ops.ConcatOp: _concat,
    ops.DepthToSpaceOp: _depth_to_space,
    ops.PackOp: _pack,
    ops.PadOp: _pad,
    ops.SpaceToDepthOp: _space_to_depth,
    ops.TileOp: _tile,
}
