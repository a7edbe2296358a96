"""Chains of reshapes and of transposes."""

from dataclasses import dataclass

from xdsl.ir import SSAValue

from .. import dims
from ..core.graphs import producer
from ..dims import Dim
from ..dtypes import COMPACT, FLOAT8
from ..inference import Shape, Solver
from ..ops import ExpandOp, ReshapeOp, SqueezeOp, TransposeOp, UnsqueezeOp
from ..ops.tensor.views import ReshapingOp, ViewOp
from ..rewrite.editor import Editor
from ..rewrite.features import Feature, Features
from ..rewrite.matching import bypass, sole_source
from ..rewrite.pattern import Pattern
from ..rewrite.units import may_hand_over, skippable_source
from .targets import constant_target


def keeps_order(op: ViewOp, edit: Editor) -> bool:
    """Whether `op` is a reshape, or a transpose or an expand that only moves or adds axes of size 1."""
    if isinstance(op, ReshapingOp):
        return True
    # onnxruntime can transpose 4-bit elements, but can't reshape them.
    if not isinstance(op, TransposeOp | ExpandOp) or edit.facts[op.data].dtype in COMPACT:
        return False
    have, want = edit.facts[op.data].shape, edit.facts[op.result].shape
    if have is None or want is None:
        return False
    if isinstance(op, ExpandOp):
        return (1,) * (len(want) - len(have)) + have == want
    moved = [axis for axis in op.order(len(have)) if have[axis] != 1]
    return moved == sorted(moved)


def reshape_with_constants(edit: Editor, value: SSAValue, want: Shape) -> SSAValue | None:
    """`value` in the shape `want`, through at most one op with constant operands. None if none does it."""
    have = edit.facts[value].shape
    if have == want:
        return value
    # Some opsets can reshape 8-bit floats, but can't squeeze them.
    if have is not None and edit.facts[value].dtype not in FLOAT8:
        for op_class, longer, shorter in ((UnsqueezeOp, want, have), (SqueezeOp, have, want)):
            if axes := _extra_ones(longer, shorter):
                return edit.add(op_class, value, edit.constant(axes))
    target = constant_target(edit.facts, have, want)
    return None if target is None else edit.add(ReshapeOp, value, edit.constant(target))


def _extra_ones(longer: Shape, shorter: Shape) -> list[int] | None:
    """The axes of size 1 without which `longer` is `shorter`."""
    axes: list[int] = []
    for axis, size in enumerate(longer):
        if shorter[axis - len(axes) :][:1] != (size,):
            if size != 1:
                return None
            axes.append(axis)
    return axes if len(longer) - len(axes) == len(shorter) else None


def copies_rightly(solver: Solver, size: Dim, index: int, have: Shape) -> bool:
    """Whether a computed entry of a target is right even when it is 0, and so means "copy"."""
    if solver.at_least(size, 1):
        return True
    if index >= len(have):
        return False
    divides_copied = dims.exact_quotient(have[index], size) is not None
    factor = dims.exact_quotient(size, have[index])
    return divides_copied or (factor is not None and solver.at_least(factor, 1))


@dataclass
class MergeReshapes(Pattern):
    """reshape(x, shape of x) -> x
    reshape(reshape(x, a), b) -> reshape(x, b)

    Flatten, squeeze and unsqueeze count as reshapes, and so does a transpose or an expand that only moves
    or adds axes of size 1. The new op is a squeeze or an unsqueeze where one will do. A pair stays if a
    size of 0 could change the meaning of the target.
    """

    roots = (ReshapingOp, TransposeOp, ExpandOp)

    features: Features

    def rewrite(self, op: ViewOp, edit: Editor) -> None:
        want, source = edit.facts[op.result].shape, skippable_source(op.data)
        if want is None or not keeps_order(op, edit):
            return
        if want == edit.facts[op.data].shape:
            bypass(op, op.data, edit)
        elif isinstance(source, ViewOp) and keeps_order(source, edit):
            if want == edit.facts[source.data].shape and not may_hand_over(op.result, source.data):
                return
            if (merged := reshape_with_constants(edit, source.data, want)) is not None:
                edit.replace(op, merged)
            elif isinstance(op, ReshapeOp):
                self._keep_target(op, source.data, want, edit)

    def _keep_target(self, op: ReshapeOp, value: SSAValue, want: Shape, edit: Editor) -> None:
        """Make `op` reshape `value` with its computed target, where a 0 in that can't copy a wrong size."""
        facts = edit.facts
        target, have = facts[op.shape].items, facts[value].shape or ()
        if op.allowzero:
            edit.set_inputs(op, [value, op.shape])
        elif target is not None and all(entry in (-1, size) for entry, size in zip(target, want)):
            if all(e == -1 or copies_rightly(facts, e, i, have) for i, e in enumerate(target)):
                edit.set_inputs(op, [value, op.shape])
            elif Feature.RESHAPE_ALLOWZERO in self.features and op.data.has_one_use():
                edit.replace(op, edit.add(ReshapeOp, value, op.shape, allowzero=1))


class MergeTransposes(Pattern):
    """transpose(transpose(x, p), q) -> transpose(x, p[q])
    transpose(transpose(x, p), inverse of p) -> x
    """

    roots = (TransposeOp,)

    def rewrite(self, op: TransposeOp, edit: Editor) -> None:
        source, rank = skippable_source(op.data), edit.facts[op.result].rank
        if isinstance(source, TransposeOp) and rank is not None:
            inner = source.order(rank)
            order = [inner[axis] for axis in op.order(rank)]
            if order == sorted(order):
                bypass(op, source.data, edit)
            else:
                edit.replace(op, edit.add(TransposeOp, source.data, perm=order))


class TransposeBetweenReshapes(Pattern):
    """reshape(transpose(reshape(x))) -> transpose(x)

    The first reshape only merges neighbouring axes, and the second splits them again. The transpose has no
    other reader.
    """

    roots = (ReshapeOp,)

    def rewrite(self, op: ReshapeOp, edit: Editor) -> None:
        transpose = producer(op.data)
        if not isinstance(transpose, TransposeOp) or not op.data.has_one_use():
            return
        if not isinstance(merge := skippable_source(transpose.data), ReshapingOp):
            return
        have, merged = edit.facts[merge.data].shape, edit.facts[merge.result].shape
        if have is None or merged is None or (groups := _merged_axes(have, merged)) is None:
            return
        order = [axis for group in transpose.order(len(merged)) for axis in groups[group]]
        if edit.facts[op.result].shape == tuple(have[axis] for axis in order):
            edit.replace(op, edit.add(TransposeOp, merge.data, perm=order))


class ReshapeBetweenTransposes(Pattern):
    """transpose(reshape(transpose(x))) -> reshape(x)

    The reshape only merges neighbouring axes or only splits axes, and the second transpose puts the elements
    back in their first order. The reshape has no other reader.
    """

    roots = (TransposeOp,)

    def rewrite(self, op: TransposeOp, edit: Editor) -> None:
        reshape = sole_source(op.data, ReshapingOp, op)
        if reshape is None or not isinstance(first := skippable_source(reshape.data), TransposeOp):
            return
        have, middle, want = (edit.facts[value].shape for value in (first.result, op.data, op.result))
        if have is None or middle is None or want is None or not may_hand_over(op.result, first.data):
            return
        before, after = first.order(len(have)), op.order(len(middle))
        if (groups := _merged_axes(have, middle)) is not None:
            order = [before[axis] for group in after for axis in groups[group]]
            is_undone = order == sorted(order)
        elif (groups := _merged_axes(middle, have)) is not None:
            original = sorted(range(len(have)), key=before.__getitem__)
            is_undone = [axis for group in original for axis in groups[group]] == list(after)
        else:
            return
        if is_undone and (reshaped := reshape_with_constants(edit, first.data, want)) is not None:
            edit.replace(op, reshaped)


def _merged_axes(have: Shape, merged: Shape) -> list[range] | None:
    """For each size of `merged`, the neighbouring axes of `have` that it is the product of."""
    groups: list[range] = []
    start = 0
    for size in merged:
        ends = (end for end in range(start + 1, len(have) + 1) if dims.product(have[start:end]) == size)
        if (end := next(ends, None)) is None:
            return None
        groups.append(range(start, end))
        start = end
    return groups if start == len(have) else None
