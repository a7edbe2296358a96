"""Views of a tensor at another rank: axes of size 1 come and go, and neighbouring axes merge."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from ...dialects.npu import dims, ops
from ...dialects.npu.canonical.targets import constant_target
from ...dialects.npu.dims import Dim
from ...dialects.npu.inference import Shape
from ...dialects.npu.ops.tensor.views import ReshapingOp
from ...dialects.npu.ops.terms import NeedsShape, Term
from ...dialects.npu.rewrite.units import skippable_source
from .spellings.base import Declined

_MAX_RESHAPES = 8
"""How many reshapes in a row are looked through. The bound keeps a pass linear."""


def behind_reshapes(x: Term) -> Term:
    """The term that `x` is a reshape of, or else `x`."""
    value: SSAValue = x.held
    for _ in range(_MAX_RESHAPES):
        if not isinstance(source := skippable_source(value), ReshapingOp):
            break
        value = source.data
    return term_beside(x, value)


def term_beside(x: Term, value: SSAValue) -> Term:
    """The term for `value`, which is in the graph of `x`."""
    return Term(x.build, x.build.facts[value], value)


def viewed(x: Term, shape: Sequence[Dim]) -> Term:
    """`x` in `shape`, by one reshape to a constant target, which skips any earlier reshapes if it can."""
    want = tuple(map(x.build.facts.resolve, shape))
    if x.fact.shape is not None and x.shape == want:
        return x
    for source in (behind_reshapes(x), x):
        have = None if source.fact.shape is None else source.shape
        if have == want:
            return source
        if (target := constant_target(x.build.facts, have, want)) is not None:
            return source.apply(ops.ReshapeOp, target)
    if _without_ones(x.shape) != _without_ones(want):
        raise NeedsShape("at another rank, too many of its sizes wouldn't be known numbers")
    for op_class, sizes in ((ops.SqueezeOp, x.shape), (ops.UnsqueezeOp, want)):
        if ones := [axis for axis, size in enumerate(sizes) if size == 1]:
            x = x.apply(op_class, ones)
    return x


def _without_ones(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


class Grouping(NamedTuple):
    """For each axis of a view, the axes of the tensor that it stands for. A new axis stands for none."""

    groups: Sequence[Sequence[int]]

    def shape(self, shape: Sequence[Dim]) -> Shape:
        """The shape of the view of a tensor of this `shape`."""
        return tuple(dims.product(shape[axis] for axis in group) for group in self.groups)

    def view(self, x: Term) -> Term:
        """The view of `x`."""
        return viewed(x, self.shape(x.shape))

    def position(self, axis: int) -> int:
        """The axis of the view that holds `axis`."""
        return next(position for position, group in enumerate(self.groups) if axis in group)


def grouping(kinds: Sequence[Hashable | None], ranks: Collection[int]) -> Grouping | None:
    """The view at one of `ranks` that merges the fewest axes, or None if there is none.

    Neighbouring axes of the same kind may merge. An axis of the kind None has size 1, and goes.
    """
    groups: list[list[int]] = []
    kept = [axis for axis, kind in enumerate(kinds) if kind is not None]
    surplus = len(kept) - max(ranks)
    for axis in kept:
        if surplus > 0 and groups and kinds[groups[-1][-1]] == kinds[axis]:
            groups[-1].append(axis)
            surplus -= 1
        else:
            groups.append([axis])
    if surplus > 0:
        return None
    rank = min(rank for rank in ranks if rank >= len(groups))
    return Grouping([*[()] * (rank - len(groups)), *groups])


def around(
    shape: Shape, axes: Collection[int], ranks: Collection[int], *, merges: bool = False
) -> Grouping | None:
    """The view that keeps `axes` apart from the others, and unless it `merges`, from one another too."""

    def kind(axis: int) -> Hashable | None:
        if axis in axes:
            return "chosen" if merges else axis
        return None if shape[axis] == 1 else "other"

    return grouping([kind(axis) for axis in range(len(shape))], ranks)


def too_few_axes(ranks: Collection[int]) -> Declined:
    """The obstacle that no view has one of `ranks`."""
    return Declined(f"its axes can't be merged into {max(ranks)}")


def in_steps(
    x: Term,
    sizes: Mapping[int, Dim],
    ranks: Collection[int],
    step: Callable[[Term, Grouping, list[int]], Term],
    *,
    merges: bool = False,
) -> Term:
    """`x` once each axis in `sizes` has got that size, as many at a time as one of `ranks` allows.

    `step` is given a view, its grouping and the axes of `x` to work on, and keeps the rank of the view.
    """
    shape, left = x.shape, sorted(sizes)
    while left:
        batches = (left[:count] for count in range(len(left), 0, -1))
        views = ((axes, around(shape, axes, ranks, merges=merges)) for axes in batches)
        axes, groups = next(((axes, groups) for axes, groups in views if groups is not None), (left, None))
        if groups is None:
            raise too_few_axes(ranks)
        x = step(viewed(x, groups.shape(shape)), groups, axes)
        shape = tuple(sizes[axis] if axis in axes else size for axis, size in enumerate(shape))
        left = left[len(axes) :]
    return viewed(x, shape)
