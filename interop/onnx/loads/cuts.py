"""Finds the reshapes and slices that pick a layout's elements out of its source."""

from collections.abc import Sequence
from math import gcd
from typing import NamedTuple

from ....dialects.npu import dims
from ....dialects.npu.dims import Dim
from ....dialects.npu.dims.expr import terms_of
from ....dialects.npu.inference import Shape
from ....dialects.npu.loads.bounds import holds
from ....dialects.npu.loads.placement import Cell, place
from ....dialects.npu.loads.strided import Axis


class Cut(NamedTuple):
    """One step: a reshape to the sizes of the cells, then a slice of the one run in each."""

    cells: Sequence[Cell]

    @property
    def shape(self) -> Shape:
        """The shape that is sliced."""
        return tuple(cell.size for cell in self.cells)


def run_of(cell: Cell) -> Axis:
    """The length and step of the slice that `cell` takes."""
    return cell.runs[0] if cell.axes else Axis(1, 1)


def find_cuts(axes: dict[int, Axis], offset: Dim, shape: Shape) -> list[Cut] | None:
    """The cuts that leave just the elements of `axes`, in the order of memory, or None if none do.

    Each of `axes` must step forwards.
    """
    positive = (*(axis.size for axis in axes.values()), *shape)
    for grid in (shape or (1,), (dims.product(shape),)):
        cells = place(axes, offset, grid, positive)
        if cells is not None and (cuts := _separate_runs(cells, positive)) is not None:
            return cuts
    return None


def _separate_runs(cells: list[Cell], positive: Sequence[Dim]) -> list[Cut] | None:
    """The cuts for `cells`, or None. A slice takes one run from an axis, so one with more is split."""
    cuts: list[Cut] = []
    while crowded := [index for index, cell in enumerate(cells) if len(cell.runs) > 1]:
        index = crowded[0]
        cell = cells[index]
        unit = _common_factor(cell.runs[0].stride, cell.size)
        rows = dims.exact_quotient(cell.size, unit)
        if rows is None or (parts := _divided(cell, rows, unit, positive)) is None:
            if (trimmed := _trimmed_to_whole_rows(cell, positive)) is None:
                return None
            window, parts = trimmed
            cuts.append(
                Cut([window if at == index else _whole(other.size) for at, other in enumerate(cells)])
            )
        cells[index : index + 1] = parts
    return [*cuts, Cut(cells)] if all(holds(run_of(cell).stride - 1) for cell in cells) else None


def _whole(size: Dim) -> Cell:
    return _window(size, 0, size)


def _window(size: Dim, start: Dim, length: Dim) -> Cell:
    return Cell(size, start, {} if length == 1 else {0: Axis(length, 1)})


def _divided(cell: Cell, rows: Dim, unit: Dim, positive: Sequence[Dim]) -> list[Cell] | None:
    """`cell` as `rows` rows of `unit` elements, or None unless both parts then hold fewer runs."""
    parts = place(cell.axes, cell.start, (rows, unit), positive)
    return parts if parts and all(len(part.runs) < len(cell.runs) for part in parts) else None


def _trimmed_to_whole_rows(cell: Cell, positive: Sequence[Dim]) -> tuple[Cell, list[Cell]] | None:
    """A slice of `cell` that can be divided into rows, with the divided cells. None if there is none."""
    rows, unit = cell.runs[0]
    for start in (cell.start, cell.size - rows * unit):
        if holds(start) and holds(cell.size - start - rows * unit):
            parts = _divided(cell._replace(start=cell.start - start), rows, unit, positive)
            if parts and parts[0].start == 0:
                return _window(cell.size, start, rows * unit), parts
    return None


def _common_factor(a: Dim, b: Dim) -> Dim:
    number, other = (gcd(*(factor for _, factor in terms_of(dim))) for dim in (a, b))
    symbolic = a // number
    return gcd(number, other) * (1 if dims.exact_quotient(b, symbolic) is None else symbolic)
