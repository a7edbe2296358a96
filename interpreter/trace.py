"""Records runs as a Chrome trace, which Perfetto opens."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from time import perf_counter_ns
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.func import CallOp
from xdsl.ir import Block, Operation, SSAValue

from ..dialects.npu.core.graphs import producer
from ..dialects.npu.dtypes import dtype_of_numpy
from ..dialects.npu.ops.start_of_sequence import StartOfSequenceOp
from ..dialects.npu.support.locations import source_name
from ..dialects.npu.support.text import count as counted
from ..dialects.npu.support.text import quote
from ..dialects.npu.tensors.types import shape_text
from .machine import Observer
from .on_demand import is_constant

_STEPS, _OPS = 1, 2


class _Tensor(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    bytes: int

    def __str__(self) -> str:
        return f"{dtype_of_numpy(self.dtype) or self.dtype}{shape_text(self.shape)}"


@dataclass(slots=True)
class _Slice:
    """One run of one op. Times are in nanoseconds."""

    op: Operation
    step: int
    operands: list[_Tensor]
    results: list[_Tensor]
    start: int = 0
    end: int | None = None
    nested: int = 0
    """The time spent in the ops of its regions or its callee."""


@dataclass(slots=True)
class _Step:
    start: int
    end: int
    run: int


class _LiveMemory:
    """The bytes of the tensors that may still be read. A tensor with several names counts once."""

    def __init__(self) -> None:
        self.bytes = 0
        self.constant_bytes = 0
        self._constants: set[int] = set()
        self._scopes: list[dict[SSAValue, Any]] = []
        self._names: dict[int, int] = {}

    def enter(self, depth: int) -> None:
        self.leave(depth)
        self._scopes.append({})

    def leave(self, depth: int) -> None:
        """Release every tensor that the blocks at `depth` and deeper still hold."""
        while len(self._scopes) > depth:
            for value in list(self._scopes[-1]):
                self.release(value)
            self._scopes.pop()

    def hold(self, values: Iterable[SSAValue], arrays: Iterable[Any]) -> None:
        for value, array in zip(values, arrays):
            if _is_tensor(array):
                self._scopes[-1][value] = array
                self._names[id(array)] = names = self._names.get(id(array), 0) + 1
                self.bytes += array.nbytes if names == 1 else 0
                if names == 1 and is_constant(producer(value)):
                    self._constants.add(id(array))
                    self.constant_bytes += array.nbytes

    def release(self, value: SSAValue) -> None:
        if (array := self._scopes[-1].pop(value, None)) is not None:
            self._names[id(array)] -= 1
            if not self._names[id(array)]:
                del self._names[id(array)]
                self.bytes -= array.nbytes
                if id(array) in self._constants:
                    self._constants.remove(id(array))
                    self.constant_bytes -= array.nbytes


class Trace(Observer):
    """Records the time and memory of each op. One instance can observe any number of runs of a function.

    Each `npu.start_of_sequence` begins a step. A function that has none gets one step per run.
    `clock` gives nanoseconds.
    """

    def __init__(self, clock: Callable[[], int] = perf_counter_ns) -> None:
        self._clock = clock
        self._entry: Block | None = None
        self._runs = 0
        self._slices: list[_Slice] = []
        self._open: list[_Slice] = []
        self._steps: list[_Step] = []
        self._memory = _LiveMemory()
        self._samples: list[tuple[int, int]] = []
        self._without_constants: list[tuple[int, int]] = []

    def entered(self, block: Block, arguments: Sequence[Any]) -> None:
        # After a run that failed, its ops are still open.
        is_new_run = not self._open or (block is self._entry and not isinstance(self._open[-1].op, CallOp))
        if is_new_run:
            self._entry, self._open = block, []
            self._runs += 1
            if not any(isinstance(op, StartOfSequenceOp) for op in block.ops):
                self._begin_step(self._clock())
        self._memory.enter(len(self._open))
        self._memory.hold(block.args, arguments)
        self._sample(self._clock())

    def starting(self, op: Operation, operands: Sequence[Any]) -> None:
        if isinstance(op, StartOfSequenceOp):
            self._begin_step(self._clock())
        step = len(self._steps) if self._steps and self._steps[-1].run == self._runs else 0
        self._open.append(current := _Slice(op, step, _tensors(operands), []))
        self._slices.append(current)
        current.start = self._clock()

    def finished(self, op: Operation, operands: Sequence[Any], results: Sequence[Any]) -> None:
        now, current = self._clock(), self._open.pop()
        current.end, current.results = now, _tensors(results)
        if self._open:
            self._open[-1].nested += now - current.start
        if self._steps and self._steps[-1].run == self._runs:
            self._steps[-1].end = now
        self._memory.leave(len(self._open) + 1)
        self._memory.hold(op.results, results)
        self._sample(now)

    def freed(self, value: SSAValue, array: Any) -> None:
        self._memory.release(value)
        self._sample(self._clock())

    def _begin_step(self, now: int) -> None:
        self._steps.append(_Step(now, now, self._runs))

    def _sample(self, now: int) -> None:
        """Record the live memory, if that has changed."""
        live, constant = self._memory.bytes, self._memory.constant_bytes
        for samples, value in ((self._samples, live), (self._without_constants, live - constant)):
            if not samples or samples[-1][1] != value:
                samples.append((now, value))

    def to_json(self) -> str:
        """The text of the trace file: a track of steps, a track of ops and the counters of live memory."""
        firsts = [step.start for step in self._steps[:1]] + [at for at, _ in self._samples[:1]]
        origin = min(firsts, default=0)

        def event(phase: str, name: str, track: int, at: int, **rest: Any) -> dict[str, Any]:
            return {"ph": phase, "name": name, "pid": 1, "tid": track, "ts": (at - origin) / 1000, **rest}

        events = [
            event("M", "process_name", _STEPS, origin, args={"name": "npu-run"}),
            event("M", "thread_name", _STEPS, origin, args={"name": "steps"}),
            event("M", "thread_name", _OPS, origin, args={"name": "ops"}),
        ]
        for number, step in enumerate(self._steps, 1):
            duration = (step.end - step.start) / 1000
            events.append(event("X", f"step {number}", _STEPS, step.start, dur=duration, cat="step"))
        for done in self._slices:
            if done.end is not None:
                details = {
                    "op": done.op.name,
                    "step": done.step,
                    "operands": list(map(str, done.operands)),
                    "results": list(map(str, done.results)),
                    "bytes_read": sum(tensor.bytes for tensor in done.operands),
                    "bytes_written": sum(tensor.bytes for tensor in done.results),
                }
                duration, name = (done.end - done.start) / 1000, source_name(done.op)
                events.append(event("X", name, _OPS, done.start, dur=duration, cat="op", args=details))
        events += [event("C", "live memory", _OPS, at, args={"bytes": live}) for at, live in self._samples]
        # Beside one large weight, a viewer draws all the computed tensors as a flat line.
        for at, live in self._without_constants if self._without_constants != self._samples else ():
            events.append(event("C", "without constants", _OPS, at, args={"bytes": live}))
        lines = ",\n".join(map(json.dumps, events))
        return f'{{"displayTimeUnit": "ms", "traceEvents": [\n{lines}\n]}}\n'

    def costliest(self, count: int = 10) -> str:
        """A table of the ops that took longest over all runs, not counting the ops nested in them."""
        times: dict[Operation, list[int]] = {}
        latest: dict[Operation, _Slice] = {}
        for done in self._slices:
            if done.end is not None:
                times.setdefault(done.op, []).append(done.end - done.start - done.nested)
                latest[done.op] = done
        total = sum(map(sum, times.values()))
        peak = max((live for _, live in self._samples), default=0)
        lines = [
            f"{counted(len(self._steps), 'step')}, {total / 1e6:,.1f} ms in ops, at most {peak:,} bytes live",
            f"{'ms':>10}  {'share':>6}  {'calls':>6}  op",
        ]
        for op, spent in sorted(times.items(), key=lambda item: -sum(item[1]))[:count]:
            figures = f"{sum(spent) / 1e6:10,.3f}  {sum(spent) / max(total, 1):6.1%}  {len(spent):6}"
            results = ", ".join(map(str, latest[op].results))
            lines.append(f"{figures}  {op.name} {quote(source_name(op))} {results}".rstrip())
        return "\n".join(lines)


def _is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def _tensors(values: Sequence[Any]) -> list[_Tensor]:
    return [_Tensor(value.dtype, value.shape, value.nbytes) for value in values if _is_tensor(value)]
