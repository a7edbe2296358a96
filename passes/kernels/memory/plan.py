"""A memory plan: how it is recorded in the IR, and how it is read back and checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.builtin import DictionaryAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from ....analysis.liveness import Lifetime, first_clash, live_bytes
from ....dialects.npu.core.fields import IntProperty, IntsProperty, int_attr, ints_attr
from ....dialects.npu.core.graphs import MEMORY_PLAN, producer
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.support.locations import source_name
from .placing import arena_size
from .sharing import Limits, Sharing
from .tensors import Tensors

OFFSETS = "npu.offsets"
"""On a step: the offset of each result in the arena, or -1 for a result outside it."""
_OUTSIDE = -1
_FIELDS = ("arena_bytes", "alignment", "row_elements")


class Buffer(NamedTuple):
    """A run of the arena, which is taken from `first_step` to `last_step`, both included."""

    offset: int
    bytes: int
    """With the padding up to the alignment."""
    first_step: int
    last_step: int
    values: tuple[SSAValue, ...]
    """The tensors that share the buffer: in place, as views, or as the parts of a Concat or a Pack."""


@dataclass(frozen=True)
class MemoryPlan:
    """Where the tensors between a function's steps are. `memory_plan` gives one."""

    arena_bytes: int
    alignment: int
    steps: Sequence[Operation]
    """The kernels and host steps to run, in order. A buffer's steps are indices into these."""
    buffers: Sequence[Buffer]
    offsets: Mapping[SSAValue, int]
    """The offset of each tensor in the arena, views included. Inputs, constants and outputs have none."""
    in_place: Mapping[SSAValue, SSAValue]
    """For each result that is written over an operand, that operand."""
    joins: Sequence[Operation]
    """The Concats and Packs, or kernels of one, that aren't run: their operands are in their result."""

    @property
    def live_bytes(self) -> list[int]:
        """The bytes of the buffers that are live at each step. No arena is smaller than the largest."""
        live = live_bytes([Lifetime(b.bytes, b.first_step, b.last_step) for b in self.buffers])
        return live + [0] * (len(self.steps) - len(live))


def memory_plan(function: FuncOp) -> MemoryPlan | None:
    """The plan that `npu-plan-memory` recorded in `function`, or None if it has none.

    The plan is checked against the graph as it is now. Raises NpuError if it no longer holds.
    """
    if MEMORY_PLAN not in function.attributes:
        return None
    try:
        return _checked_plan(function)
    except NpuError as error:
        message = f"the memory plan doesn't hold: {error.message}; run npu-plan-memory again"
        raise NpuError(message, error.op or function) from None


def holds_plan(function: FuncOp, limits: Limits | None = None) -> bool:
    """Whether `function` has a plan that is true of its graph, and made for `limits` if those are given."""
    try:
        return memory_plan(function) is not None and limits in (None, _header(function)[1])
    except NpuError:
        return False


def drop_plan(function: FuncOp) -> None:
    """Remove any plan from `function`."""
    function.attributes.pop(MEMORY_PLAN, None)
    for op in function.walk():
        op.attributes.pop(OFFSETS, None)


def record_plan(function: FuncOp, sharing: Sharing, offsets: Sequence[int], limits: Limits) -> None:
    """Write the plan that has the buffers of `sharing` at `offsets` into `function`."""
    drop_plan(function)
    numbers = (arena_size(sharing.lifetimes, offsets), *limits)
    function.attributes[MEMORY_PLAN] = DictionaryAttr(dict(zip(_FIELDS, map(int_attr, numbers))))
    starts = {root: offsets[index] + offset for root, (index, offset) in sharing.homes.items()}
    for op in (*sharing.steps, *sharing.joins):
        if any(result in starts for result in op.results):
            op.attributes[OFFSETS] = ints_attr(tuple(starts.get(value, _OUTSIDE) for value in op.results))


def _number(attribute: Attribute | None) -> int | None:
    return None if attribute is None else IntProperty().decode(attribute)


def _header(function: FuncOp) -> tuple[int, Limits]:
    """The size of the arena, and the limits that the plan was made for."""
    header = function.attributes[MEMORY_PLAN]
    entries = header.data if isinstance(header, DictionaryAttr) else dict[str, Attribute]()
    arena_bytes, alignment, row_elements = (_number(entries.get(name)) for name in _FIELDS)
    if arena_bytes is None or alignment is None or row_elements is None or alignment < 1:
        raise NpuError(
            f"'{MEMORY_PLAN}' must give the numbers {', '.join(_FIELDS)}, with an alignment from 1"
        )
    return arena_bytes, Limits(alignment, row_elements)


def _recorded_offsets(tensors: Tensors) -> dict[SSAValue, int]:
    recorded: dict[SSAValue, int] = {}
    for op, roots in tensors.writes.items():
        listed = op.attributes.get(OFFSETS)
        numbers = None if listed is None else IntsProperty().decode(listed)
        offsets: dict[SSAValue, int] = dict(zip(op.results, numbers or ()))
        for root in roots:
            offset = offsets.get(root)
            if offset is None or offset < 0:
                raise NpuError("a result has no offset", op)
            recorded[root] = offset
    return recorded


def _checked_plan(function: FuncOp) -> MemoryPlan:
    arena_bytes, limits = _header(function)
    tensors = Tensors(function)
    recorded = _recorded_offsets(tensors)
    sharing = Sharing(tensors, list(tensors.writes), limits, recorded)
    members: list[list[SSAValue]] = [[] for _ in sharing.lifetimes]
    for value, (root, _) in tensors.places.items():
        members[sharing.homes[root][0]].append(value)
    buffers = [
        Buffer(recorded[values[0]] - sharing.homes[values[0]][1], *life, tuple(values))
        for life, values in zip(sharing.lifetimes, members)
    ]
    for buffer in buffers:
        if buffer.offset % limits.alignment:
            raise NpuError(f"the offset {buffer.offset} isn't aligned", producer(buffer.values[0]))
        if buffer.offset + buffer.bytes > arena_bytes:
            raise NpuError("a result ends past the arena", producer(buffer.values[0]))
    if clash := first_clash(sharing.lifetimes, [buffer.offset for buffer in buffers]):
        earlier, later = (sharing.steps[buffers[index].first_step] for index in clash)
        raise NpuError(f"a result overlaps one of '{source_name(earlier)}' that is still live", later)
    offsets = {value: recorded[root] + offset for value, (root, offset) in tensors.places.items()}
    return MemoryPlan(
        arena_bytes, limits.alignment, sharing.steps, buffers, offsets, sharing.in_place, sharing.joins
    )
