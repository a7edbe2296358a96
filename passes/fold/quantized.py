"""Folding that ends in a Q, and so leaves integers. A DQ alone is never folded: that would widen a weight."""

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.canonical.quantization import divides_in_f32
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import KERNEL_ERRORS, NpuOp
from ...dialects.npu.dtypes import F32, Array
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.quantized.bases import DequantizeOp, QuantizeOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.rewrite.units import integer_type
from ...dialects.npu.support.errors import FileError
from ...dialects.npu.tensors.data import TensorData
from .budget import Budget

_LARGEST_QUOTIENT = 2.0**30
_MAX_OPS = 8
_MAX_ELEMENTS = 1 << 18
_ROUND_ALIKE = (DequantizeOp, ops.AddOp, ops.SubOp, ops.MulOp, ops.DivOp, ops.ReluOp, ops.ClipOp)
"""The ops that give the same bits in every runtime. With any other, a last bit could flip an integer."""


def quantizes_portably(op: QuantizeOp, x: TensorData) -> bool:
    """Whether all runtimes' `op` makes the same integers of `x`, which is read a piece at a time.

    They differ on NaN, on quotients past 32 bits, on 8-bit floats, and on the type in which f16 is divided.
    """
    scale = constant_data(op.scale)
    if scale is None or x.dtype is not F32 or not divides_in_f32(op) or integer_type(op) is None:
        return False
    limit = float(np.abs(scale.array()).min(initial=np.inf)) * _LARGEST_QUOTIENT
    return all(float(np.abs(chunk).max(initial=0)) < limit for chunk in x.stored_chunks())


class FoldConstantUnit(Pattern):
    """quantize(f(dequantize(constant), …)) -> constant

    `f` is a few ops on small f32 tensors that move data, clamp, add, subtract, multiply or divide. The result
    is within the budget.
    """

    roots = (QuantizeOp,)

    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def rewrite(self, op: QuantizeOp, edit: Editor) -> None:
        steps: dict[NpuOp, None] = {}
        has_constant_parameters = all(value is None or constant_data(value) for value in op.inputs[1:])
        if not has_constant_parameters or not _collect(op.operands[0], steps, edit):
            return
        if not any(isinstance(step, DequantizeOp) for step in steps):
            return
        if (data := _evaluate(op, list(steps))) is None:
            return
        added = data.nbytes - _bytes_freed(op.operands[0])
        if (growth := self._budget.growth(op, (), added, edit.facts)) is not None:
            self._budget.spend(growth)
            edit.replace(op, edit.constant(data))


def _collect(value: SSAValue, steps: dict[NpuOp, None], edit: Editor, depth: int = 0) -> bool:
    """Add the ops that compute `value` from constants to `steps`, in order. Returns whether they can fold."""
    fact, source = edit.facts[value], producer(value)
    if not isinstance(fact.size, int) or fact.size > _MAX_ELEMENTS:
        return False
    if constant_data(value) is not None:
        return fact.dtype.kind != "stored"
    if not isinstance(source, NpuOp) or fact.dtype is not F32 or max(depth, len(steps)) >= _MAX_OPS:
        return False
    if source in steps:
        return True
    is_foldable = isinstance(source, _ROUND_ALIKE) or (source.moves_data and not source.needs_runtime)
    if not is_foldable or not all(v is None or _collect(v, steps, edit, depth + 1) for v in source.inputs):
        return False
    steps[source] = None
    return True


def _evaluate(op: QuantizeOp, steps: list[NpuOp]) -> TensorData | None:
    """The result of `op`, whose operand the `steps` compute. None if one fails, or if runtimes disagree."""
    arrays: dict[SSAValue | None, Array] = {}

    def operands_of(step: NpuOp) -> list[Array | None]:
        return [
            data.array() if (data := constant_data(value)) else arrays.get(value) for value in step.inputs
        ]

    try:
        with np.errstate(all="ignore"):
            for step in steps:
                arrays.update(zip(step.results, step.evaluate_portably(operands_of(step))))
            if not quantizes_portably(op, TensorData.of(arrays[op.operands[0]])):
                return None
            return TensorData.of(op.evaluate_portably(operands_of(op))[0])
    except FileError:
        raise
    except KERNEL_ERRORS:
        return None


def _bytes_freed(value: SSAValue) -> int:
    """The bytes of the constants that go when `value` loses a reader."""
    source = producer(value)
    if not isinstance(source, NpuOp) or not value.has_one_use() or len(source.results) > 1:
        return 0
    data = constant_data(value)
    return sum(map(_bytes_freed, filter(None, source.inputs))) if data is None else data.nbytes
