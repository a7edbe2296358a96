"""The elements of a value that no input affects, even where folding has left its ops in place."""

import math

import numpy as np
from xdsl.ir import SSAValue

from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import KERNEL_ERRORS, NpuOp
from ....dialects.npu.dtypes import Array
from ....dialects.npu.inference import Inference
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.support.errors import FileError
from ....dialects.npu.support.limits import MAX_SPELLED_ELEMENTS
from .base import Declined

_MAX_OPS = 64
"""How many ops are run to learn one value. The bound keeps a pass linear."""


def known_array(value: SSAValue, facts: Inference) -> Array | None:
    """The elements of `value` if they follow from constants and static sizes alone, else None."""
    steps: dict[NpuOp, None] = {}
    if not _plan(value, facts, steps, set()):
        return None
    arrays: dict[SSAValue, Array] = {}

    def read(operand: SSAValue) -> Array:
        if operand in arrays:
            return arrays[operand]
        data, elements = constant_data(operand), facts[operand].constant
        return np.asarray(elements) if data is None else data.array()

    try:
        for op in steps:
            operands = [None if operand is None else read(operand) for operand in op.inputs]
            with np.errstate(all="ignore"):
                results = op.evaluate_portably(operands, [facts[result].dtype for result in op.results])
            arrays.update(zip(op.results, results))
        return read(value)
    except FileError:
        raise
    except KERNEL_ERRORS:
        return None


def _plan(value: SSAValue, facts: Inference, steps: dict[NpuOp, None], seen: set[NpuOp]) -> bool:
    """Whether `value` can be computed now. The ops that do so join `steps`, in order."""
    fact, op = facts[value], producer(value)
    if fact.constant is not None or op in steps:
        return True
    if fact.static_shape is None or math.prod(fact.static_shape) > MAX_SPELLED_ELEMENTS:
        return False
    if constant_data(value) is not None:
        return True
    if not isinstance(op, NpuOp) or op.needs_runtime or not op.is_pure or len(seen) >= _MAX_OPS:
        return False
    seen.add(op)
    if not all(_plan(operand, facts, steps, seen) for operand in filter(None, op.inputs)):
        return False
    steps[op] = None
    return True


def required_array(value: SSAValue, facts: Inference, what: str) -> Array:
    """The elements of `value`. Raises Declined, naming `what`, if they aren't known."""
    if (array := known_array(value, facts)) is None:
        raise Declined(f"only a run gives its {what}; fixing the sizes or inputs behind that may help")
    return array
