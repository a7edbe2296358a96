"""Slices that do nothing, and slices of slices."""

from typing import cast

from ..dims import Dim
from ..inference import Inference
from ..ops import SliceOp
from ..ops.tensor.views import TO_THE_END, Window, slice_window
from ..rewrite.editor import Editor
from ..rewrite.matching import bypass
from ..rewrite.pattern import Pattern
from ..rewrite.units import skippable_source

END = 2**63 - 1
Bounds = tuple[int, int, int]


def bounds_of(op: SliceOp, facts: Inference) -> dict[int, tuple[Dim, Dim, Dim]] | None:
    """The start, end and step of `op` on each axis that it names. None when they are unknown."""
    rank, optional = facts[op.data].rank, (value and facts[value] for value in (op.axes, op.steps))
    return None if rank is None else SliceOp.bounds(facts, rank, facts[op.starts], facts[op.ends], *optional)


def windows_of(op: SliceOp, facts: Inference) -> dict[int, Window] | None:
    """What the slice takes from each axis that it doesn't take whole. None when that is unknown."""
    shape = facts[op.data].shape or ()
    if (bounds := bounds_of(op, facts)) is None:
        return None
    windows: dict[int, Window] = {}
    for axis, limits in bounds.items():
        if (window := slice_window(facts, shape[axis], *limits)) is None:
            return None
        takes_all = facts.resolve(window.length) == shape[axis]
        is_whole = takes_all and (shape[axis] == 1 or facts.at_least(window.step, 0))
        if not is_whole:
            windows[axis] = window
    return windows


def _constant_bounds(op: SliceOp, facts: Inference) -> dict[int, Bounds] | None:
    """As `bounds_of`, but None unless all the bounds are constants."""
    if any(value is not None and facts[value].constant is None for value in op.inputs[1:]):
        return None
    return cast("dict[int, Bounds] | None", bounds_of(op, facts))


class WholeSlice(Pattern):
    """slice(x) -> x

    The slice takes every element, in order.
    """

    roots = (SliceOp,)

    def rewrite(self, op: SliceOp, edit: Editor) -> None:
        if edit.facts[op.data].shape == edit.facts[op.result].shape and windows_of(op, edit.facts) == {}:
            bypass(op, op.data, edit)


class MergeSlices(Pattern):
    """slice(slice(x, a), b) -> slice(x, c)

    The bounds are constants. On an axis of unknown size that both cut, they must start from the front and
    go forwards, and the inner step must be 1.
    """

    roots = (SliceOp,)

    def rewrite(self, op: SliceOp, edit: Editor) -> None:
        source, facts = skippable_source(op.data), edit.facts
        if not isinstance(source, SliceOp):
            return
        merged, outer = _constant_bounds(source, facts), _constant_bounds(op, facts)
        if merged is None or outer is None:
            return
        shape = facts[source.data].shape or ()
        for axis, limits in outer.items():
            both = _compose(facts, shape[axis], merged[axis], limits) if axis in merged else limits
            if both is None:
                return
            merged[axis] = both
        starts, ends, steps = zip(*merged.values()) if merged else ((), (), ())
        operands = [starts, ends, tuple(merged), *([steps] if any(step != 1 for step in steps) else [])]
        edit.replace(op, edit.add(SliceOp, source.data, *map(edit.constant, operands)))


def _compose(facts: Inference, size: Dim, inner: Bounds, outer: Bounds) -> Bounds | None:
    """The bounds of one slice of an axis that takes what two in a row take. None if none are found."""
    if isinstance(size, int):
        taken = range(size)
        for limits in (inner, outer):
            window = slice_window(facts, len(taken), *limits)
            assert window is not None
            first, length, step = cast("Bounds", window)
            taken = taken[first::step][:length]
        if len(taken) <= 1:
            return (taken[0], taken[0] + 1, 1) if taken else (0, 0, 1)
        stop = taken[-1] + (1 if taken.step > 0 else -1)
        return taken[0], stop if stop >= 0 else -END, taken.step
    (start, end, step), (skip, stop, stride) = inner, outer
    if min(start, skip) < 0 or step != 1 or stride < 0 or max(start, skip) >= TO_THE_END // 2:
        return None
    if stop >= TO_THE_END:
        return start + skip, end, stride
    if stop >= 0 and end >= 0 and start + stop < TO_THE_END:
        return start + skip, min(end, start + stop), stride
    if stop < 0 and (end < 0 or end >= TO_THE_END):
        return start + skip, max(stop + min(end, 0), -END), stride
    return None
