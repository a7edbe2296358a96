"""How far the vectorized axes of a layout are from being contiguous."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from .. import dims
from ..dims import Dim
from ..inference import Solver
from .bounds import for_positive_symbols
from .strided import Axis, Layout

CopyKind: TypeAlias = Literal["compact", "aligned", "nddma"]


@dataclass(frozen=True)
class Access:
    """How contiguous the vectorized axes of a layout are, and which kind of copy they need."""

    breaks: int
    """The places at which a stride isn't the one that contiguous memory would have."""
    tail_discontinuous: bool
    """The innermost stride that isn't 0 isn't 1 either."""
    multiple_discontinuities: bool
    proven: bool
    """False if, at some positive sizes, there may be fewer breaks or a contiguous tail."""
    copy: CopyKind


class _Walk(NamedTuple):
    breaks: int
    strided_tail: bool
    proven: bool


def access_of(layout: Layout) -> Access:
    """The breaks in the vectorized axes of `layout`, and the copy that they call for."""
    by_id = dict(zip(layout.axes, layout.extents))
    axes = [by_id[axis] for axis in layout.vectorized]
    breaks, strided_tail, proven = _walk(axes)
    return Access(breaks, strided_tail, breaks > 1, proven, copy_kind(axes))


def copy_kind(axes: Sequence[Axis]) -> CopyKind:
    """The kind of copy that `axes` need. Those of size 1 are left out: they could fake or hide a stride."""
    breaks, strided_tail, _ = _walk([axis for axis in axes if not _equal(axis.size, 1)])
    if breaks <= 1:
        return "compact"
    return "nddma" if strided_tail else "aligned"


def _walk(axes: Sequence[Axis]) -> _Walk:
    """Count the breaks in `axes`, from the innermost outward. An axis of stride 0 makes none."""
    moving = [axis for axis in reversed(axes) if not _equal(axis.stride, 0)]
    strided_tail = bool(moving) and not _equal(moving[0].stride, 1)
    proven = not strided_tail or _is_gap(moving[0].stride, 1)
    breaks, expected = 0, 1
    for size, stride in moving:
        if _equal(size, 1):
            continue
        if not _equal(stride, expected):
            breaks += 1
            proven = proven and _is_gap(stride, expected)
        expected = stride * size
    return _Walk(breaks, strided_tail, proven)


def _is_gap(stride: Dim, expected: Dim) -> bool:
    """Whether the stride is proved to be neither the expected one nor 0."""
    return all(Solver().differ(_gap(stride, other), 0) for other in (expected, 0))


def _equal(a: Dim, b: Dim) -> bool:
    """Whether `a` and `b` are proved equal for all positive sizes."""
    return a == b or dims.provably_equal(_gap(a, b), 0)


def _gap(a: Dim, b: Dim) -> Dim:
    """An expression that is 0 for some sizes exactly if `a == b` for some positive ones."""
    gap = a - b
    for part in sorted(dims.symbols_of(gap), key=str):
        while (quotient := dims.exact_quotient(gap, part)) is not None:
            gap = quotient
    return for_positive_symbols(gap)
