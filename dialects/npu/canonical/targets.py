"""Constant operands for view ops, in place of computed ones."""

from collections.abc import Sequence
from typing import cast

from ..dims import Dim
from ..inference import Shape, Solver
from ..ops import ExpandOp, ReshapeOp, SliceOp
from ..ops.tensor.views import slice_window
from ..rewrite.editor import Editor
from ..rewrite.pattern import Pattern
from .slicing import END, bounds_of


def constant_target(solver: Solver, have: Shape | None, want: Shape) -> list[int] | None:
    """Numbers, 0 and -1 that reshape `have` to `want` at every size, empty ones too. None if none do."""
    copied = {axis: 0 for axis, (own, size) in enumerate(zip(have or (), want)) if own == size}
    target = [size if isinstance(size, int) and size else copied.get(i, -1) for i, size in enumerate(want)]
    others = [size for size, entry in zip(want, target) if entry != -1]
    if len(others) == len(want):
        return target
    # Beside a size of 0, a -1 has no one meaning.
    is_decided = len(others) == len(want) - 1 and all(solver.at_least(size, 1) for size in others)
    return target if is_decided else None


class ConstantReshapeTarget(Pattern):
    """reshape(x, computed) -> reshape(x, constant)

    Numbers, 0 and at most one -1 must give the same shape at every size, empty ones too.
    """

    roots = (ReshapeOp,)

    def rewrite(self, op: ReshapeOp, edit: Editor) -> None:
        facts = edit.facts
        given, want = facts[op.shape].ints, facts[op.result].shape
        is_ambiguous = given is not None and op.allowzero and {0, -1} <= set(given)
        if want is None or (given is not None and not is_ambiguous):
            return
        if (target := constant_target(facts, facts[op.data].shape, want)) is not None:
            op.properties.pop("allowzero", None)
            edit.set_inputs(op, [op.data, edit.constant(target)])
        elif op.allowzero and (static := facts[op.result].static_shape) is not None:
            edit.set_inputs(op, [op.data, edit.constant(static)])


class ConstantExpandTarget(Pattern):
    """expand(x, computed) -> expand(x, constant)

    Each size is a number, or is one that `x` has already and so can be given as 1.
    """

    roots = (ExpandOp,)

    def rewrite(self, op: ExpandOp, edit: Editor) -> None:
        have, want = edit.facts[op.data].shape, edit.facts[op.result].shape
        if edit.facts[op.shape].constant is not None or have is None or want is None:
            return
        padded = (1,) * (len(want) - len(have)) + have
        target = [1 if size == own else size for size, own in zip(want, padded)]
        if all(isinstance(size, int) for size in target):
            edit.set_inputs(op, [op.data, edit.constant(cast("list[int]", target))])


class ConstantSliceBounds(Pattern):
    """slice(x, size - a, size - b) -> slice(x, -a, -b)
    slice(x, a, size) -> slice(x, a, to the end)

    `size` is that of the sliced axis. The constant bounds must take the same elements however short the
    axis is.
    """

    roots = (SliceOp,)

    def rewrite(self, op: SliceOp, edit: Editor) -> None:
        facts = edit.facts
        shape = facts[op.data].shape
        if shape is None or (facts[op.starts].constant is not None and facts[op.ends].constant is not None):
            return
        bounds = bounds_of(op, facts)
        spelled = [_from_the_back(facts, shape[axis], *limits) for axis, limits in (bounds or {}).items()]
        if spelled and None not in spelled:
            dtype = facts[op.starts].dtype
            limits = zip(*cast("list[tuple[int, int]]", spelled))
            starts, ends = (edit.constant([min(n, dtype.info.max) for n in row], dtype) for row in limits)
            edit.set_inputs(op, [op.data, starts, ends, *op.inputs[3:]])


def _from_the_back(solver: Solver, size: Dim, start: Dim, end: Dim, step: Dim) -> Sequence[int] | None:
    """A constant start and end that take the same elements of an axis of `size`. None if none do."""

    def spelled(index: Dim) -> int | None:
        if isinstance(index, int):
            return index
        if solver.at_least(index, size):
            return END
        return gap if isinstance(gap := index - size, int) else None

    first, last = spelled(start), spelled(end)
    if first is None or last is None or not isinstance(step, int) or step < 0:
        return None
    # On a short axis a computed bound can turn negative, and so come to mean something else.
    window = slice_window(solver, size, first, last, step)
    return (first, last) if window and window == slice_window(solver, size, start, end, step) else None
