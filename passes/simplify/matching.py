"""What the patterns ask about an op's operands."""

import math
from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.dtypes import widen
from ...dialects.npu.editing import Editor
from ...dialects.npu.graphs import producer
from ...dialects.npu.op import NpuOp
from ...dialects.npu.ops.reductions import ReduceOp
from ...dialects.npu.types import spec_of

_Op = TypeVar("_Op", bound=NpuOp)


def sole_source(value: SSAValue | None, op_class: type[_Op], reader: Operation) -> _Op | None:
    """The op that gives `value`, if it is of this class and would go once `reader` stopped reading it."""
    source = producer(value)
    if not isinstance(source, op_class) or source.parent is not reader.parent:
        return None
    return (
        source if all(use.operation is reader for result in source.results for use in result.uses) else None
    )


def either_order(op: NpuOp) -> Iterator[tuple[SSAValue, SSAValue]]:
    a, b = op.operands[:2]
    yield a, b
    yield b, a


def number_in(value: SSAValue | None) -> float | None:
    """The finite number that a constant of one element holds."""
    source = producer(value)
    if not isinstance(source, ops.ConstantOp) or source.data.size != 1 or source.data.dtype.kind == "stored":
        return None
    number = float(widen(source.data.array()).item())
    return number if math.isfinite(number) else None


def is_close(number: float | None, wanted: float, like: SSAValue) -> bool:
    """Up to the rounding of a constant that has the element type of `like`."""
    resolution = max(float(spec_of(like.type).dtype.info.eps), float(np.finfo(np.float32).eps))
    return number is not None and math.isclose(number, wanted, rel_tol=2 * resolution)


def reduced_axes(op: ReduceOp, edit: Editor) -> tuple[int, ...] | None:
    rank = edit.facts[op.data].rank
    written = [] if op.axes is None else edit.facts[op.axes].ints
    return None if rank is None or written is None else tuple(sorted(op.reduced_axes(written, rank)))
