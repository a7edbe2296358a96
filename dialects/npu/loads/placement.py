"""Finds a strided view of flat memory again as a view of a tensor with several axes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .. import dims
from ..dims import Dim, Expr
from ..dims.expr import polynomial, terms_of
from ..dims.typical import typical
from .bounds import holds
from .strided import Axis, Layout, merged, reach, row_major_strides


class Cell(NamedTuple):
    """One axis of the tensor, and the axes of the view that step along it."""

    size: Dim
    start: Dim
    axes: dict[int, Axis]
    """By position in the view, widest stride first. Strides count steps along this axis."""

    @property
    def runs(self) -> list[Axis]:
        """The view's axes in this cell, with those merged that step as one axis would."""
        return merged(list(self.axes.values()))

    def stays_inside(self, positive: Sequence[Dim]) -> bool:
        """Whether every step is proved to stay within the axis, given that `positive` aren't 0."""
        span = reach(self.runs, positive)
        return (
            span is not None
            and holds(self.start + span[0], positive)
            and holds(self.size - 1 - self.start - span[1], positive)
        )


def place(
    axes: dict[int, Axis], offset: Dim, shape: Sequence[Dim], positive: Sequence[Dim]
) -> list[Cell] | None:
    """A cell for each axis of `shape`, or None if the view may run from one row into the next.

    The view must be in bounds, so the outermost axis needs no proof. `positive` may be taken as not 0.
    """
    real = [index for index, size in enumerate(shape) if size != 1] or [0]
    units = row_major_strides(shape)
    cells = [Cell(size, 0, {}) for size in shape]
    for position, (size, stride) in sorted(axes.items(), key=lambda item: -abs(typical(item[1].stride))):
        if size == 1 or stride == 0:
            continue
        for index in real:
            if (step := dims.exact_quotient(stride, units[index])) is not None:
                cells[index].axes[position] = Axis(size, step)
                break
        else:
            return None
    for index in reversed(real[1:]):
        cell = cells[index]
        quotient = _quotient(offset, cell.size)
        for rows in (quotient, quotient - 1, quotient + 1):
            cells[index] = cell._replace(start=offset - rows * cell.size)
            if cells[index].stays_inside(positive):
                offset = rows
                break
        else:
            return None
    cells[real[0]] = cells[real[0]]._replace(start=offset)
    return cells


def _quotient(dividend: Dim, divisor: Dim) -> Dim:
    """A guess at how often `divisor` goes into `dividend`, term by term."""
    if divisor == 0:
        return 0
    if (exact := dims.exact_quotient(dividend, divisor)) is not None:
        return exact
    leading = polynomial(dict(terms_of(divisor)[:1]))
    total: Dim = 0
    for atoms, factor in terms_of(dividend):
        if not atoms and not isinstance(divisor, Expr):
            total += factor // divisor
        else:
            total += dims.exact_quotient(polynomial({atoms: factor}), leading) or 0
    return total


def compose(outer: Layout, inner: Layout) -> Layout | None:
    """One layout that reads what `outer` would read from the result of `inner`, if one is found."""
    if 0 in outer.repeats:
        return outer
    runs = merged(inner.extents) or [Axis(1, 1)]
    shape = [run.size for run in runs]
    cells = place(dict(enumerate(outer.extents)), outer.offset, shape, (*outer.repeats, *inner.repeats))
    if cells is None:
        return None
    offset, moved = inner.offset, dict[int, Dim]()
    for cell, run in zip(cells, runs):
        offset += cell.start * run.stride
        moved.update({position: axis.stride * run.stride for position, axis in cell.axes.items()})
    # An axis of size 1 may have any stride. It gets one that neither makes nor hides a gap.
    strides: list[Dim] = []
    seamless = moved[max(moved)] if moved else 1
    for position, (size, stride) in reversed(list(enumerate(outer.extents))):
        strides.append(moved.get(position, seamless if stride != 0 else 0))
        seamless = size * moved[position] if position in moved else seamless
    return replace(outer, strides=tuple(reversed(strides)), offset=offset)
