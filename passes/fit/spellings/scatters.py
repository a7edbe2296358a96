"""Ops that write elements by their positions."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ....dialects.npu import ops
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import BOOL, I32, Array
from ....dialects.npu.inference import normalize_axis
from ....dialects.npu.ops.terms import Term
from ....dialects.npu.rewrite.editor import Editor
from .base import Declined, Spelled, Spelling, term, terms
from .known import known_array
from .places import Places
from .shaping import (
    WHERE_TYPES,
    along,
    count_to,
    from_front,
    gathered,
    joined,
    product,
    require_room,
    reshaped,
    sizes_of,
    sliced,
    static_sizes,
)

_Scatter: TypeAlias = ops.ScatterNDOp | ops.ScatterElementsOp
_SCATTERS = (ops.ScatterNDOp, ops.ScatterElementsOp)
_COMBINERS: dict[str, type[NpuOp]] = {"add": ops.AddOp, "mul": ops.MulOp, "max": ops.MaxOp, "min": ops.MinOp}


def _combiner(op: _Scatter, data: Term) -> type[NpuOp]:
    """The op that combines two elements as the reduction of `op` does."""
    if op.reduction not in _COMBINERS or data.dtype is BOOL:
        raise Declined(f"other ops don't spell its reduction '{op.reduction}' of {data.dtype}")
    return _COMBINERS[op.reduction]


def _with_block(x: Term, block: Sequence[tuple[int, range]], new: Term) -> Term:
    """`x` with `new` in the place of `block`, which lists axes, each with a range of consecutive indices."""
    if not block:
        return new
    (axis, part), *rest = block
    middle = _with_block(sliced(x, {axis: part}), rest, new)
    before, after = sliced(x, {axis: range(part.start)}), x.slice(axis, part.stop)
    return joined(axis, [middle, after] if part.start == 0 else [before, middle, after])


class ScatterBlockAsConcat(Spelling):
    """scatter_nd(x, known indices, u) -> concat(slice(x), u, slice(x))

    The indices cover one block, in order. With a reduction, `u` is first combined with that block. The same
    goes for `scatter_elements`.
    """

    roots = _SCATTERS
    is_exact = True

    def spell(self, op: _Scatter, edit: Editor) -> Spelled:
        places = Places(op, edit)
        if places.count == 0:
            return op.data
        if (block := places.block()) is None or any(part.step != 1 for part in block):
            return None
        new = reshaped(term(op.updates, edit), *map(len, block), *places.row_sizes)
        if op.reduction != "none":
            new = sliced(places.data, dict(enumerate(block))).apply(_combiner(op, new), new)
        return _with_block(places.data, list(enumerate(block)), new)


def _combined(x: Term, axis: int, combiner: type[NpuOp]) -> Term:
    """`x` reduced to size 1 along `axis`, by halves. Unlike a reduction, this takes NaN and every type."""
    while (size := x.static_size(axis)) > 1:
        half = size // 2
        pairs = x.slice(axis, 0, half).apply(combiner, x.slice(axis, half, 2 * half))
        x = joined(axis, [pairs, x.slice(axis, 2 * half)])
    return x


def _hits(places: Places) -> tuple[Term, Array, Array]:
    """For computed indices: whether each update goes to each row, the updates' numbers, and the rows'.

    They broadcast to [outer, updates, rows, inner]. An update meets only the rows that it could go to.
    """
    sizes, layout = static_sizes(places.data, range(places.leading)), static_sizes(places.indices)
    rows, count = math.prod(sizes), math.prod(layout if places.axis is not None else layout[:-1])
    outer = inner = 1
    if (axis := places.axis) is not None and [*layout[:axis], sizes[axis], *layout[axis + 1 :]] == sizes:
        outer, inner = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
    require_room(rows * count // (outer * inner))
    updates = np.arange(count, dtype=np.int32).reshape(outer, -1, 1, inner)
    targets = np.arange(rows, dtype=np.int32).reshape(outer, 1, -1, inner)
    numbers = reshaped(places.computed(), *updates.shape)
    return numbers.equals(numbers.build.constant(targets)), updates, targets


class ScatterAsGather(Spelling):
    """scatter_nd(x, indices, u) -> gather(concat(x, u), for each place its last update, or else itself)

    Indices that aren't known are compared with every place, which needs static sizes. The same goes for
    `scatter_elements`.
    """

    roots = _SCATTERS
    is_exact = True

    def spell(self, op: _Scatter, edit: Editor) -> Spelled:
        if op.reduction != "none":
            return None
        places = Places(op, edit)
        require_room(rows := math.prod(static_sizes(places.data, range(places.leading))))
        if (numbers := places.known()) is not None:
            sources = np.arange(rows)
            np.maximum.at(sources, numbers, rows + np.arange(len(numbers)))
        else:
            hits, updates, targets = _hits(places)
            offers = hits.build.constant(rows + updates).where(hits, hits.build.constant(targets))
            sources = reshaped(offers.apply(ops.ReduceMaxOp, [1]), rows)
        new = reshaped(term(op.updates, edit), places.count, *places.row_sizes)
        written = gathered(joined(0, [places.rows(), new]), 0, sources)
        return reshaped(written, *sizes_of(places.data))


class ScatterReductionByGather(Spelling):
    """scatter_nd(x, indices, u, reduction) -> x combined with gather(u, the updates of each place)

    A place with fewer updates than another is filled up with the reduction's neutral element. The updates
    are combined in pairs, rather than in order. The same goes for `scatter_elements`.
    """

    roots = _SCATTERS

    def spell(self, op: _Scatter, edit: Editor) -> Spelled:
        if op.reduction == "none":
            return None
        places = Places(op, edit)
        x, combiner, sizes = places.data, _combiner(op, places.data), static_sizes(places.data)
        rows, width = math.prod(sizes[: places.leading]), math.prod(sizes[places.leading :])
        if (numbers := places.known()) is not None:
            table = x.build.constant(_updates_by_row(numbers, rows)[None])
        else:
            hits, updates, targets = _hits(places)
            table = x.build.constant(updates).where(hits, updates.size)
            table = reshaped(table, *updates.shape[:2], targets[0].size)
        require_room(math.prod(static_sizes(table)) * width)
        neutral = x.build.constant(np.full((1, width), _neutral(op.reduction, x), x.dtype.numpy))
        new = joined(0, [reshaped(term(op.updates, edit), places.count, width), neutral])
        return x.apply(combiner, reshaped(_combined(gathered(new, 0, table), 1, combiner), *sizes))


def _neutral(reduction: str, x: Term) -> float:
    """The element that leaves any element of the type of `x` as it is."""
    least, most = (-math.inf, math.inf) if x.dtype.is_float else (x.dtype.info.min, x.dtype.info.max)
    return {"add": 0, "mul": 1, "max": least, "min": most}[reduction]


def _updates_by_row(numbers: Array, rows: int) -> Array:
    """A column for each row, with the updates that go to it, and then the number of updates as a filler."""
    order = np.argsort(numbers, kind="stable")
    turns = np.arange(len(numbers)) - np.searchsorted(numbers[order], numbers[order])
    require_room((depth := int(turns.max(initial=0)) + 1) * rows)
    table = np.full((depth, rows), len(numbers), np.int32)
    table[turns, numbers[order]] = order
    return table


class TensorScatterAsConcat(Spelling):
    """tensor_scatter(cache, u, known start) -> concat(slice(cache), u, slice(cache))

    Every sample has the same start, and the update doesn't wrap around.
    """

    roots = (ops.TensorScatterOp,)
    is_exact = True

    def spell(self, op: ops.TensorScatterOp, edit: Editor) -> Spelled:
        cache, update = terms(edit, op.past_cache, op.update)
        axis = normalize_axis(op.axis, cache.rank)
        if op.write_indices is None:
            return joined(axis, [update, cache.slice(axis, update.size(axis))])
        starts, room, length = known_array(op.write_indices, edit.facts), cache.size(axis), update.size(axis)
        if (
            starts is None
            or len(np.unique(starts)) != 1
            or isinstance(room, Term)
            or isinstance(length, Term)
        ):
            return None
        if not 0 <= (start := int(starts[0])) <= room - length:
            return None
        return _with_block(cache, [(axis, range(start, start + length))], update)


class TensorScatterByPositions(Spelling):
    """tensor_scatter(cache, u, starts) -> where([0, … n - 1] == starts, u, cache)
    tensor_scatter(cache, u, starts) -> gather(concat(cache, u), the source of each position)

    The first is for an update of one position.
    """

    roots = (ops.TensorScatterOp,)
    is_exact = True

    def spell(self, op: ops.TensorScatterOp, edit: Editor) -> Spelled:
        if op.write_indices is None:
            return None
        cache, update, starts = terms(edit, op.past_cache, op.update, op.write_indices)
        axis = normalize_axis(op.axis, cache.rank)
        batch, room, length = cache.size(0), cache.size(axis), update.size(axis)
        positions = count_to(room, cache)
        if op.mode == "circular":
            offsets = from_front(positions - along(starts.apply(ops.ModOp, room), 0, 2), room)
        else:
            offsets = positions - along(starts, 0, 2)
        if length == 1 and cache.dtype in WHERE_TYPES:
            is_new = reshaped(
                offsets.equals(0), batch, *[1] * (axis - 1), room, *[1] * (cache.rank - axis - 1)
            )
            return update.where(is_new, cache)
        sources = positions.where(offsets < 0, (offsets + room).where(offsets < length, positions))
        if batch == 1:
            return gathered(joined(axis, [cache, update]), axis, reshaped(sources, room).cast(I32))
        both = joined(axis, [cache, update]).swapped(1, axis)
        _, span, *rest = sizes_of(both)
        rows = reshaped(both, product([batch, span]), *rest)
        return gathered(rows, 0, sources + along(count_to(batch, cache) * span, 0, 2)).swapped(1, axis)


SPELLINGS = (
    ScatterBlockAsConcat(),
    ScatterAsGather(),
    ScatterReductionByGather(),
    TensorScatterAsConcat(),
    TensorScatterByPositions(),
)
