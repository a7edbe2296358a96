"""What each op reads, and how many bytes are live at each step."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ..dialects.npu.core.graphs import captured_values, producer
from ..dialects.npu.tensors.types import TokenType, is_tensor_cast


def data_read_by(op: Operation) -> list[SSAValue]:
    """The values that `op` or its regions read, without control edges and behind any `tensor.cast`."""
    values = (*op.operands, *captured_values(op))
    return [uncast(value) for value in values if type(value.type) is not TokenType]


def uncast(value: SSAValue) -> SSAValue:
    """`value`, or the value that it is a `tensor.cast` of."""
    while (op := producer(value)) is not None and is_tensor_cast(op):
        value = op.operands[0]
    return value


class Lifetime(NamedTuple):
    """Bytes that are needed from step `first` to step `last`, both included."""

    bytes: int
    first: int
    last: int


def live_bytes(lifetimes: Sequence[Lifetime]) -> list[int]:
    """The bytes that are live at each step, up to the last step that has any lifetime."""
    changes = [0] * (max((life.last for life in lifetimes), default=-1) + 2)
    for life in lifetimes:
        changes[life.first] += life.bytes
        changes[life.last + 1] -= life.bytes
    return list(accumulate(changes[:-1]))


def live_peak(lifetimes: Sequence[Lifetime]) -> int:
    """The most bytes that are live at one step. No arena for these lifetimes is smaller."""
    return max(live_bytes(lifetimes), default=0)


def births_and_deaths(lifetimes: Sequence[Lifetime]) -> Iterator[tuple[int, bool]]:
    """In order of time, the index of each lifetime that has bytes, with whether it begins or ends."""
    filled = [(index, life) for index, life in enumerate(lifetimes) if life.bytes]
    events = [(life.first, False, -life.bytes, index) for index, life in filled]
    events += [(life.last, True, 0, index) for index, life in filled]
    return ((index, not ends) for _, ends, _, index in sorted(events))


def first_clash(lifetimes: Sequence[Lifetime], offsets: Sequence[int]) -> tuple[int, int] | None:
    """The indices of two lifetimes that hold the same byte at the same step, or None if no two do."""
    live: list[tuple[int, int]] = []
    for index, begins in births_and_deaths(lifetimes):
        start = offsets[index]
        place = bisect_left(live, (start, index))
        if not begins:
            del live[place]
            continue
        for other_start, other in live[max(place - 1, 0) : place + 1]:
            if start < other_start + lifetimes[other].bytes and other_start < start + lifetimes[index].bytes:
                return other, index
        live.insert(place, (start, index))
    return None
