"""Taking apart what was just joined, and joining what was just taken apart."""

from collections.abc import Sequence
from contextlib import suppress

from xdsl.ir import SSAValue

from ..core.graphs import producer
from ..dims import Dim, Expr, ExpressionTooLarge
from ..ops import ConcatOp, GatherOp, PackOp, SliceOp, SplitOp, UnpackOp
from ..rewrite.editor import Editor
from ..rewrite.matching import bypass
from ..rewrite.memos import remembered
from ..rewrite.pattern import Pattern
from ..rewrite.units import may_hand_over, may_skip_to
from ..tensors.types import TokenType
from .slicing import windows_of


def same_axis(a: int, b: int, rank: int | None) -> bool:
    """Whether `a` and `b`, which may count from the back, are known to be one axis."""
    return a == b or bool(rank and (a - b) % rank == 0)


def _width(op: ConcatOp | PackOp) -> int:
    """`len(op.values)`, without the copy of all of them that each of the op's readers would make."""
    number = len(op.operands)
    while type(op.operands[number - 1].type) is TokenType:
        number -= 1
    return number


def _is_stacked_along(pack: PackOp, axis: int, edit: Editor) -> bool:
    """Whether `axis` of the result is the one that `pack` adds."""
    rank = edit.facts[pack.result].rank
    # Scalars pack along their one axis whatever `axis` says, so without a rank only the ends are certain.
    return same_axis(pack.position(rank - 1), axis, rank) if rank else axis == pack.axis and axis in (0, -1)


class PackOfUnpack(Pattern):
    """pack(unpack(x, axis), axis) -> x

    The pack takes all the parts, in order.
    """

    roots = (PackOp,)

    def rewrite(self, op: PackOp, edit: Editor) -> None:
        source = producer(op.values[0])
        if not isinstance(source, UnpackOp) or len(op.values) != len(source.results):
            return
        if op.values != tuple(source.results):
            return
        if source.axis == op.axis or _is_stacked_along(op, source.axis, edit):
            edit.replace(op, source.input)


class UnpackOfPack(Pattern):
    """unpack(pack(a, b, …, axis), axis) -> a, b, …"""

    roots = (UnpackOp,)

    def rewrite(self, op: UnpackOp, edit: Editor) -> None:
        source = producer(op.input)
        if not isinstance(source, PackOp) or _width(source) != len(op.results):
            return
        if source.axis == op.axis or _is_stacked_along(source, op.axis, edit):
            edit.replace(op, source.values)


class GatherOfPack(Pattern):
    """gather(pack(x0, x1, …, axis), i, axis) -> xi

    `i` is a known scalar.
    """

    roots = (GatherOp,)

    def rewrite(self, op: GatherOp, edit: Editor) -> None:
        source, indices = producer(op.data), edit.facts[op.indices]
        if not isinstance(source, PackOp) or indices.shape != () or indices.ints is None:
            return
        (index,), number = indices.ints, _width(source)
        if _is_stacked_along(source, op.axis, edit) and -number <= index < number:
            edit.replace(op, source.operands[index % number])


class ShortenConcat(Pattern):
    """concat(a, empty, b) -> concat(a, b)
    concat(a, split(x), b) -> concat(a, x, b)
    concat(a, concat(b, c)) -> concat(a, b, c)
    concat(x) -> x

    All are along one axis. The split gives all its parts, in order, and the inner concat has no other
    reader.
    """

    roots = (ConcatOp,)

    def rewrite(self, op: ConcatOp, edit: Editor) -> None:
        rank, given = edit.facts[op.result].rank, op.values
        values: list[SSAValue] = []
        index = 0
        while index < len(given):
            value, source, taken = given[index], producer(given[index]), 1
            shape = edit.facts[value].shape
            along = isinstance(source, SplitOp | ConcatOp) and same_axis(source.axis, op.axis, rank)
            if along and isinstance(source, SplitOp) and _starts_with(given, index, source.results):
                values.append(source.data)
                taken = len(source.results)
            elif along and isinstance(source, ConcatOp) and _is_last_link(value, op):
                values += _leaves(source, rank)
            elif shape is None or shape[op.axis] != 0:
                values.append(value)
            index += taken
        if len(values) <= 1:
            bypass(op, (values or given)[0], edit)
        elif tuple(values) != given:
            edit.set_inputs(op, values)


def _starts_with(values: Sequence[SSAValue], index: int, parts: Sequence[SSAValue]) -> bool:
    """Whether `parts` stand in `values` from `index` on."""
    may_fit = index + len(parts) <= len(values) and values[index] is parts[0]
    return may_fit and tuple(values[index : index + len(parts)]) == tuple(parts)


def _is_last_link(value: SSAValue, reader: ConcatOp) -> bool:
    """Whether `reader` should absorb the concat that gives `value`.

    A chain of concats is absorbed once, from its end, which keeps the work linear.
    """
    following = reader.result.get_user_of_unique_use()
    is_absorbed = isinstance(following, ConcatOp) and following.axis == reader.axis
    return value.has_one_use() and not is_absorbed


def _leaves(concat: ConcatOp, rank: int | None) -> list[SSAValue]:
    """The operands of `concat`, with each unshared concat along the same axis replaced by its own."""
    leaves: list[SSAValue] = []
    pending = list(reversed(concat.values))
    while pending:
        source = producer(value := pending.pop())
        if isinstance(source, ConcatOp) and value.has_one_use() and same_axis(source.axis, concat.axis, rank):
            pending += reversed(source.values)
        else:
            leaves.append(value)
    return leaves


def _lengths(values: Sequence[SSAValue], axis: int, edit: Editor) -> list[Dim] | None:
    """The size of each value along `axis`. None if a shape is unknown."""
    shapes = [edit.facts[value].shape for value in values]
    return None if None in shapes else [shape[axis] for shape in shapes if shape]


class SplitOfConcat(Pattern):
    """split(concat(a, b, …, axis), axis) -> a, b, …

    The parts have the lengths of the operands.
    """

    roots = (SplitOp,)

    def rewrite(self, op: SplitOp, edit: Editor) -> None:
        source = producer(op.data)
        if not isinstance(source, ConcatOp) or _width(source) != len(op.results):
            return
        if not all(may_skip_to(op.data, value) for value in source.values):
            return
        if same_axis(source.axis, op.axis, edit.facts[op.data].rank):
            parts = _lengths(op.results, op.axis, edit)
            fits = parts is not None and parts == _lengths(source.values, op.axis, edit)
            if fits and all(map(may_hand_over, op.results, source.values)):
                edit.replace(op, source.values)


class SliceOfConcat(Pattern):
    """slice(concat(…, x, …)) -> x

    The slice takes just the elements that came from `x`, in order.
    """

    roots = (SliceOp,)

    def rewrite(self, op: SliceOp, edit: Editor) -> None:
        source = producer(op.data)
        if not isinstance(source, ConcatOp) or len(windows := windows_of(op, edit.facts) or {}) != 1:
            return
        ((axis, window),) = windows.items()
        if window.step != 1 or not same_axis(source.axis, axis, edit.facts[op.data].rank):
            return
        places = remembered(edit.rewriter, source, "places", lambda: _places(source, edit))
        index = places.get((window.first, window.length))
        if index is not None and may_skip_to(op.data, value := source.operands[index]):
            bypass(op, value, edit)


def _places(concat: ConcatOp, edit: Editor) -> dict[tuple[Dim, Dim], int]:
    """The index of each operand of `concat`, by where it starts in the result and its length."""
    places: dict[tuple[Dim, Dim], int] = {}
    first: Dim = 0
    with suppress(ExpressionTooLarge):
        for index, length in enumerate(_lengths(concat.values, concat.axis, edit) or ()):
            # The next reader has another local inference, to which an unnamed size means something else.
            if edit.facts.is_local and isinstance(length, Expr) and not length.is_named:
                break
            places.setdefault((first, length), index)
            first = first + length
    return places
