"""A strided view of flat memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from .. import dims
from ..dims import Dim, Expr
from .bounds import holds


class Axis(NamedTuple):
    """One axis of a layout: how many elements it has, and how many elements of memory lie in a step."""

    size: Dim
    stride: Dim


@dataclass(frozen=True)
class Layout:
    """Element `(i, j, …)` of the view is element `offset + i * strides[0] + j * strides[1] + …` of memory.

    `axes` holds an id for each axis. `vectorized` lists, outermost first, the ids that one copy moves.
    """

    axes: tuple[int, ...]
    repeats: tuple[Dim, ...]
    strides: tuple[Dim, ...]
    vectorized: tuple[int, ...]
    offset: Dim = 0

    @staticmethod
    def strided(repeats: Iterable[Dim], strides: Iterable[Dim], offset: Dim = 0) -> Layout:
        """A layout with its axes numbered from 0, and all of them vectorized."""
        sizes = tuple(repeats)
        ids = tuple(range(len(sizes)))
        return Layout(ids, sizes, tuple(strides), ids, offset)

    @staticmethod
    def contiguous(shape: Sequence[Dim]) -> Layout:
        """The layout of a row-major tensor of `shape`."""
        return Layout.strided(shape, row_major_strides(shape))

    @property
    def extents(self) -> list[Axis]:
        """The size and the stride of each axis."""
        return [Axis(*pair) for pair in zip(self.repeats, self.strides)]

    @property
    def symbols(self) -> list[Expr]:
        """The symbols in the sizes, the strides and the offset, in alphabetical order."""
        found = {part for dim in (*self.repeats, *self.strides, self.offset) for part in dims.symbols_of(dim)}
        return sorted(found, key=str)

    def map(self, function: Callable[[Dim], Dim]) -> Layout:
        """The layout with `function` applied to each size, each stride and the offset."""
        return replace(
            self,
            repeats=tuple(map(function, self.repeats)),
            strides=tuple(map(function, self.strides)),
            offset=function(self.offset),
        )


def row_major_strides(shape: Sequence[Dim]) -> list[Dim]:
    """The strides of a contiguous tensor of `shape`, in elements."""
    return [dims.product(shape[axis + 1 :]) for axis in range(len(shape))]


def merged_runs(axes: Sequence[Axis]) -> list[tuple[Axis, list[int]]]:
    """Neighbours that step through memory as one axis would, with their positions. Size 1 is left out."""
    runs: list[tuple[Axis, list[int]]] = []
    for position, (size, stride) in enumerate(axes):
        if size == 1:
            continue
        if runs and runs[-1][0].stride == size * stride:
            outer, positions = runs.pop()
            runs.append((Axis(outer.size * size, stride), [*positions, position]))
        else:
            runs.append((Axis(size, stride), [position]))
    return runs


def merged(axes: Sequence[Axis]) -> list[Axis]:
    """The axes of `merged_runs`, without their positions."""
    return [axis for axis, _ in merged_runs(axes)]


def reach(axes: Iterable[Axis], positive: Sequence[Dim] = ()) -> tuple[Dim, Dim] | None:
    """How far the axes lead below and above their first element. None if a stride's sign is unknown."""
    below = above = 0
    for size, stride in axes:
        if holds(stride, positive):
            above += (size - 1) * stride
        elif holds(-stride, positive):
            below += (size - 1) * stride
        else:
            return None
    return below, above


def moves_unless_one(size: Dim) -> Dim:
    """A factor for the stride of an axis that is broadcast if, and only if, `size` turns out to be 1."""
    return dims.minimum(dims.maximum(size - 1, 0), 1)
