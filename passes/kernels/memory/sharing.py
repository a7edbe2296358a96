"""Gathers the tensors that share bytes on purpose into buffers, for one order of the steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ....analysis.liveness import Lifetime
from .in_place import overwriting_result
from .joins import joined_operands
from .tensors import Tensors


class Limits(NamedTuple):
    """What a plan takes from the device."""

    alignment: int
    """Each buffer's offset and size are multiples of this."""
    row_elements: int
    """The longest row that a step may overwrite in place."""


@dataclass(eq=False, slots=True)
class _Group:
    """A run of bytes. One that has become a part of another has a `parent`, in which it is at `offset`."""

    bytes: int
    last_read: int
    parent: "_Group | None" = None
    offset: int = 0

    def outermost(self) -> tuple["_Group", int]:
        """The group that holds this one and has no parent, and this one's offset in it."""
        path, top = list[_Group](), self
        while top.parent is not None:
            path.append(top)
            top = top.parent
        offset = 0
        for group in reversed(path):
            offset += group.offset
            group.parent, group.offset = top, offset
        return top, offset


class Sharing:
    """The buffers of `tensors` when the steps run in `order`.

    Tensors share bytes wherever that is safe. Given the `recorded` offset of each root, they do so only
    where those offsets also say so, which is how a plan is read back.
    """

    def __init__(
        self,
        tensors: Tensors,
        order: Sequence[Operation],
        limits: Limits,
        recorded: Mapping[SSAValue, int] | None = None,
    ) -> None:
        self.steps: list[Operation] = []
        """The steps that are left to run."""
        self.joins: list[Operation] = []
        """The Concats and Packs whose operands are written straight into their result."""
        self.in_place: dict[SSAValue, SSAValue] = {}
        """For each result that overwrites an operand, that operand."""
        self.lifetimes: list[Lifetime] = []
        """The padded size of each buffer, and its first and last index in `steps`."""
        self.homes: dict[SSAValue, tuple[int, int]] = {}
        """For each root, the index of its buffer and its offset in that buffer."""
        self._tensors, self._limits, self._recorded = tensors, limits, recorded
        self._groups: dict[SSAValue, _Group] = {}
        for position, step in enumerate(order):
            for value in tensors.reads[step]:
                self._groups[tensors.places[value][0]].last_read = position
            for root in tensors.writes[step]:
                self._groups[root] = _Group(tensors.bytes[root], position)
        for root in tensors.kept:
            self._groups[root].last_read = len(order)
        for position, step in enumerate(order):
            if self._join(step):
                self.joins.append(step)
            else:
                self.steps.append(step)
                self._overwrite(step, position)
        self._find_lifetimes()

    def _locate(self, value: SSAValue) -> tuple[_Group, int]:
        root, offset = self._tensors.places[value]
        group, start = self._groups[root].outermost()
        return group, start + offset

    def _is_recorded_at(self, value: SSAValue, result: SSAValue, offset: int) -> bool:
        """Whether a plan that is being read has `value` at `offset` into `result`. True while planning."""
        root, start = self._tensors.places[value]
        return self._recorded is None or self._recorded[root] + start == self._recorded[result] + offset

    def _join(self, step: Operation) -> bool:
        """Place the operands of a Concat or a Pack inside its result. Returns whether that was possible."""
        sizes = self._tensors.bytes
        operands = joined_operands(step) if self._tensors.writes[step] else None
        if not operands or not all(value in sizes for value in operands):
            return False
        result, position = step.results[0], 0
        starts: dict[_Group, int] = {}
        covered: dict[_Group, int] = {}
        for value in operands:
            group, offset = self._locate(value)
            start = starts.setdefault(group, position - offset)
            fits = start == position - offset and start % self._limits.alignment == 0
            if not (fits and self._is_recorded_at(value, result, position)):
                return False
            covered[group] = covered.get(group, 0) + sizes[value]
            position += sizes[value]
        # Bytes of a buffer that are no operand would lie over a neighbour's.
        if any(group.bytes != size for group, size in covered.items()):
            return False
        whole = self._groups[result]
        for group, start in starts.items():
            group.parent, group.offset = whole, start
            whole.last_read = max(whole.last_read, group.last_read)
        return True

    def _overwrite(self, step: Operation, position: int) -> None:
        """Let results of `step` take over buffers that the step is the last to read."""
        sizes = self._tensors.bytes
        wanted = {sizes[root] for root in self._tensors.writes[step]}
        dying: dict[_Group, list[SSAValue]] = {}
        for value in self._tensors.reads[step]:
            group = self._locate(value)[0]
            if group.last_read == position and group.bytes in wanted:
                dying.setdefault(group, []).append(value)
        for group, operands in dying.items():
            if len(self._tensors.writes[step]) == 1 and self._tensors.writes[step][0] in self.in_place:
                return
            if any(sizes[value] != group.bytes for value in operands):
                continue
            result = overwriting_result(step, operands, self._limits.row_elements)
            if result is None or result in self.in_place or sizes.get(result) != group.bytes:
                continue
            if self._is_recorded_at(operands[0], result, 0):
                group.parent, self.in_place[result] = self._groups[result], operands[0]

    def _find_lifetimes(self) -> None:
        spans: dict[_Group, list[int]] = {}
        for index, step in enumerate(self.steps):
            for value in (*self._tensors.reads[step], *self._tensors.writes[step]):
                spans.setdefault(self._locate(value)[0], [index, index])[1] = index
        for root in self._tensors.kept:
            spans[self._locate(root)[0]][1] = len(self.steps) - 1
        unit = self._limits.alignment
        self.lifetimes = [Lifetime(-(-group.bytes // unit) * unit, *span) for group, span in spans.items()]
        indices = {group: index for index, group in enumerate(spans)}
        for root in self._groups:
            group, offset = self._locate(root)
            self.homes[root] = indices[group], offset
