"""Finds the Concats and Packs whose result is just their operands, one after another."""

import math

from xdsl.ir import Operation, SSAValue

from ....dialects.npu.core.graphs import producer
from ....dialects.npu.ops import ConcatOp, IdentityOp, KernelOp, PackOp
from ....dialects.npu.ops.tensor.views import ReshapingOp
from ..steps import static_shape, stored_bytes


def joined_operands(step: Operation) -> list[SSAValue] | None:
    """The operands whose bytes, end to end, are the one result of `step`. None for any other step.

    A kernel counts if it holds only a Concat or a Pack, and reshapes. Empty operands are left out.
    """
    if len(step.results) != 1:
        return None
    if not isinstance(step, KernelOp):
        return _runs_of(step)
    runs = _runs_of(producer(_unshaped(step.yielded[0])))
    if runs is None:
        return None
    outside: dict[SSAValue, SSAValue] = dict(zip(step.body.args, step.values))
    arguments = list(map(_unshaped, runs))
    return [outside[value] for value in arguments] if outside.keys() >= set(arguments) else None


def _unshaped(value: SSAValue) -> SSAValue:
    while isinstance(op := producer(value), ReshapingOp | IdentityOp):
        value = op.operands[0]
    return value


def _runs_of(op: Operation | None) -> list[SSAValue] | None:
    if not isinstance(op, ConcatOp | PackOp) or (shape := static_shape(op.result)) is None:
        return None
    axis = op.position(len(shape) - 1) if isinstance(op, PackOp) else op.axis
    if math.prod(shape[:axis]) != 1:
        return None
    return [value for value in op.values if stored_bytes(value) != 0]
