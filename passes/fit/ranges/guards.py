"""Keeps the guard of a divisor, a root or a logarithm working where the narrow type flushes it to zero."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....analysis.ranges import Range
from ....dialects.npu import ops
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.rewrite.matching import number_in
from .edits import Edits
from .findings import Findings, Unsafe
from .laws import exponent_of, keeps_elements, shared_positions
from .magnitudes import Magnitudes, data_of, is_narrowed

_MAX_STEPS = 8
_KEEPING_SIGN = (ops.AddOp, ops.SumOp, ops.MulOp, ops.ReduceMeanOp, ops.ReduceSumOp, ops.ReduceMaxOp)
_NEVER_NEGATIVE = (
    *(ops.AbsOp, ops.ReluOp, ops.SqrtOp, ops.ExpOp, ops.SigmoidOp, ops.SoftmaxOp),
    *(ops.ReduceL1Op, ops.ReduceL2Op, ops.ReduceSumSquareOp),
)
_FEWEST_STEPS = 32
"""A subnormal number of fewer steps than this is off by over 1.5%."""


class Guard(NamedTuple):
    """`op` keeps its result from 0 with the constant at `position`, for the sake of `reader`."""

    op: NpuOp
    position: int
    reader: NpuOp


def steep_operands(graph_ops: Sequence[Operation]) -> dict[NpuOp, SSAValue]:
    """Each op that divides by a computed value, or takes its root or logarithm, with that value."""
    found = ((op, op.steep_operand) for op in graph_ops if isinstance(op, NpuOp))
    return {op: value for op, value in found if value and is_narrowed(value) and data_of(value) is None}


def _guards(graph_ops: Sequence[Operation], scaled: Collection[SSAValue]) -> Iterator[Guard]:
    for reader, value in steep_operands(graph_ops).items():
        op = producer(value)
        for _ in range(_MAX_STEPS):
            if isinstance(op, NpuOp) and keeps_elements(op) and shared_positions(op) == (0,):
                op = producer(op.operands[0])
        if isinstance(op, ops.AddOp | ops.MaxOp | ops.ClipOp):
            positions = (1,) if isinstance(op, ops.ClipOp) else range(len(op.inputs))
            for position, operand in enumerate(op.inputs):
                number = number_in(operand)
                # In a 16-bit model, the scale may have flushed the constant already.
                is_flushed = number == 0 and isinstance(op, ops.AddOp) and op.result in scaled
                if position in positions and (is_flushed or (number or 0) > 0):
                    yield Guard(op, position, reader)


def _is_never_negative(value: SSAValue, steps: int = _MAX_STEPS) -> bool:
    """Whether the last few ops before `value` prove that it has no negative element."""
    op = producer(value)
    if not isinstance(op, NpuOp) or not steps:
        return False
    power, number = exponent_of(op), number_in(value)
    if isinstance(op, _NEVER_NEGATIVE) or (power is not None and power % 2 == 0):
        return True
    if number is not None:
        return number >= 0
    sources = [op.inputs[position] for position in shared_positions(op)]
    keeps_sign = isinstance(op, _KEEPING_SIGN) or keeps_elements(op)
    return (
        keeps_sign and 0 < len(sources) <= 2 and all(v and _is_never_negative(v, steps - 1) for v in sources)
    )


def _least_step(magnitudes: Magnitudes) -> float:
    """The smallest subnormal number of the narrow type."""
    return magnitudes.narrow.smallest_normal * 2 / magnitudes.narrow.largest_whole


def _floor_for(reader: NpuOp, magnitudes: Magnitudes) -> float:
    """The least power of two that the narrow type holds, and of which `reader` gives a result in range."""
    power = exponent_of(reader) or 0
    top = math.floor(math.log2(magnitudes.limit))
    return max(_least_step(magnitudes), 2.0 ** math.ceil(top / power) if power < 0 else 0)


def _matters(guard: Guard, floor: float, is_scaled: bool, magnitudes: Magnitudes) -> bool:
    """Whether the narrow type would flush `guard`, and the samples give no reason to leave it so."""
    op, position, reader = guard
    if (number_in(op.inputs[position]) or 0) >= floor:
        return False
    if is_scaled or not magnitudes.is_measured(op.result):
        return True
    if magnitudes[op.result].low >= magnitudes.narrow.smallest_normal:
        return False
    # Where the model really divides data by its guard, a floor would change the quotient.
    is_inverse = (exponent_of(reader) or 0) < 0
    quotients = [use.operation for use in reader.result.uses] if is_inverse else [reader]
    return not any(magnitudes.is_lost(v) for q in quotients for v in q.results if is_narrowed(v))


def _raise_range(value: SSAValue, floor: float, magnitudes: Magnitudes) -> None:
    """Note that `value` is now at least `floor`, which also bounds its inverse and that of its root."""
    for use in value.uses:
        if (power := exponent_of(use.operation)) is None or not is_narrowed(use.operation.results[0]):
            continue
        result = use.operation.results[0]
        if 0 < power < 1:
            _raise_range(result, floor ** float(power), magnitudes)
        elif power < 0 and magnitudes[result].high > (bound := floor ** float(power)):
            magnitudes[result] = Range(min(magnitudes[result].low, bound), bound, is_whole=False)


def keep_guards(
    graph_ops: Sequence[Operation],
    scaled: Collection[SSAValue],
    magnitudes: Magnitudes,
    edits: Edits,
    findings: Findings,
) -> None:
    """x + epsilon -> max(x + epsilon, floor)
    max(x, epsilon) -> max(x, floor)

    This changes only the elements that the narrow type would lose. A sum that may be negative has its
    epsilon raised instead. A logarithm shows the floor in its result, so it is named in `findings`.
    """
    floors: dict[tuple[NpuOp, int], float] = {}
    for guard in _guards(graph_ops, scaled):
        op, position, reader = guard
        floor = _floor_for(reader, magnitudes)
        if not _matters(guard, floor, op.result in scaled, magnitudes):
            continue
        floors[op, position] = max(floor, floors.get((op, position), 0))
        if isinstance(reader, ops.LogOp):
            epsilon, dtype = number_in(op.inputs[position]) or 0, magnitudes.narrow.dtype
            problem = f"has a guard that {dtype} flushes to zero, and now stops at {floor:.2g} instead"
            remedy = "if smaller values matter, run that part on the host"
            findings.unsafe.append(Unsafe(reader, epsilon, magnitudes[op.result].peak, problem, remedy))
    for (op, position), floor in floors.items():
        _raise_range(op.result, floor, magnitudes)
        if isinstance(op, ops.AddOp) and _is_never_negative(op.result):
            uses = [(use.operation, use.index) for use in op.result.uses]
            raised = edits.combined(ops.MaxOp, op.result, floor)
            magnitudes.stand_in(raised, op.result)
            for reader, index in uses:
                reader.operands[index] = raised
        elif (epsilon := op.inputs[position]) is not None:
            raised = edits.mapped(epsilon, lambda elements, floor=floor: np.maximum(elements, floor))
            edits.set_operands(op, {position: raised})


def report_crushed(
    steep: dict[NpuOp, SSAValue], scaled: Collection[SSAValue], magnitudes: Magnitudes, findings: Findings
) -> None:
    """Name each op whose `steep` operand has, on the samples, lost its small elements to its scale."""
    for op, value in steep.items():
        found, source = magnitudes[value], producer(value)
        # A row of zeros has just the guard, and gives zeros whatever becomes of that.
        guards = [abs(number_in(v) or 0) for v in source.operands if is_narrowed(v)] if source else []
        is_crushed = 2 * max(guards, default=0) < found.smallest < _FEWEST_STEPS * _least_step(magnitudes)
        if value in scaled and is_crushed:
            problem = f"reads a value that spans more than {magnitudes.narrow.dtype} holds, even scaled"
            remedy = "if this is a norm, --opset 23 fuses it, and otherwise run that part on the host"
            findings.unsafe.append(Unsafe(op, found.smallest, found.peak, problem, remedy))
