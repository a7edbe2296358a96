"""Reshaping and picking, as the spellings of several families need them. None adds an op in vain."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np

from ....dialects.npu import ops
from ....dialects.npu.dtypes import F16, F32, F64, I32, I64, UI8, Array, DType
from ....dialects.npu.ops.terms import Size, Term
from ....dialects.npu.support.limits import MAX_SPELLED_ELEMENTS
from .base import Declined

WHERE_TYPES = frozenset({F16, F32, F64, I32, I64, UI8})
"""The element types for which runtimes have a Where."""


def sizes_of(x: Term) -> list[Size]:
    """The length of each axis of `x`."""
    dims = x.fact.shape if x.rank and x.fact.shape else ()
    if x.fact.static_shape is not None:
        return list(x.fact.static_shape)
    shape = x.apply(ops.ShapeOp)
    return [dim if isinstance(dim, int) else shape.slice(0, axis, axis + 1) for axis, dim in enumerate(dims)]


def static_sizes(x: Term, axes: Iterable[int] | None = None) -> list[int]:
    """The lengths of `axes`, by default all. Raises NeedsShape unless each is a known number."""
    return [x.static_size(axis) for axis in (range(x.rank) if axes is None else axes)]


def product(sizes: Iterable[Size]) -> Size:
    """The product of `sizes`."""
    listed = list(sizes)
    number = math.prod(size for size in listed if isinstance(size, int))
    factors = [size for size in listed if isinstance(size, Term)]
    if not factors or number == 0:
        return number
    total = reduce(Term.__mul__, factors)
    return total if number == 1 else total * number


def require_room(elements: int) -> None:
    """Raise Declined if a table that a spelling builds would have too many elements."""
    if elements > MAX_SPELLED_ELEMENTS:
        raise Declined(
            f"its spelling needs a table of {elements:,} elements, past the limit of {MAX_SPELLED_ELEMENTS:,}"
        )


def reshaped(x: Term, *sizes: Size) -> Term:
    """`x` in the shape `sizes`, in which a 0 is a size like any other."""
    if x.fact.shape == sizes:
        return x
    numbers = [size for size in sizes if isinstance(size, int)]
    if len(numbers) == len(sizes) and 0 in numbers:
        return x.build.constant(np.zeros(numbers, x.dtype.numpy))
    target = x.build.vector(*sizes)
    if x.fact.shape == tuple(target.fact.items or ()) and sizes:
        return x
    return x.apply(ops.ReshapeOp, target, allowzero=1 if len(numbers) < len(sizes) else None)


def transposed(x: Term, *order: int) -> Term:
    """`x` with its axes in this order."""
    return x if list(order) == sorted(order) else x.transpose(*order)


def along(vector: Term, axis: int, rank: int) -> Term:
    """`vector`, shaped to broadcast along `axis` of a tensor of this rank."""
    return reshaped(vector, vector.size(0), *[1] * (rank - 1 - axis))


def count_to(size: Size, x: Term, dtype: DType = I64) -> Term:
    """The vector 0, 1, … `size - 1`, in the graph of `x`."""
    if isinstance(size, int):
        require_room(size)
        return x.build.constant(np.arange(size).astype(dtype.numpy))
    return x.build.constant(0).apply(ops.RangeOp, reshaped(size), 1).cast(dtype)


def size_as(size: Size, dtype: DType) -> Term | int:
    """`size`, ready for arithmetic with terms of the type `dtype`."""
    return size if isinstance(size, int) else size.cast(dtype)


def from_front(indices: Term, size: Size) -> Term:
    """`indices` into an axis of this size, with each negative one counted from the start instead."""
    return (indices + size_as(size, indices.dtype)).where(indices < 0, indices)


def gathered(x: Term, axis: int, positions: Term | Array) -> Term:
    """The entries of `x` at `positions` along `axis`."""
    if not isinstance(positions, Term):
        is_small = np.abs(positions).max(initial=0) <= I32.info.max
        positions = x.build.constant(positions.astype(np.int32 if is_small else np.int64))
    return x.apply(ops.GatherOp, positions, axis=axis)


def sliced(x: Term, ranges: Mapping[int, range]) -> Term:
    """The part of `x` in `ranges`, which are rising and keyed by their axes."""
    shape = x.fact.shape
    cuts = {axis: part for axis, part in ranges.items() if shape is None or shape[axis] != len(part)}
    if not cuts:
        return x
    starts, ends, steps = ([getattr(r, name) for r in cuts.values()] for name in ("start", "stop", "step"))
    return x.apply(ops.SliceOp, starts, ends, list(cuts), steps if max(steps) > 1 else None)


def joined(axis: int, parts: Sequence[Term]) -> Term:
    """`parts` joined along `axis`, without those that are known to be empty there."""
    filled = [part for part in parts if part.fact.shape is None or part.fact.shape[axis] != 0]
    return parts[0].build.concat(axis, *(filled or parts[:1]))


def stacked(axis: int, rows: Sequence[Term]) -> Term:
    """`rows` joined along a new `axis`."""
    return rows[0].build.concat(axis, *(row.unsqueeze(axis) for row in rows))


def filled(x: Term, value: Term | float, *sizes: Size) -> Term:
    """A tensor of the element type of `x` and the shape `sizes` that holds `value` throughout."""
    return x.like(value).apply(ops.ExpandOp, x.build.vector(*sizes))
