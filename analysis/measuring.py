"""Runs a narrow model to see how far off it is, and where it first goes wrong."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from xdsl.ir import Operation

from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import F32, Array, widen
from ..dialects.npu.ops.cast import CastOp
from ..dialects.npu.ops.common.container_op import ContainerOp
from ..dialects.npu.tensors.types import dtype_of
from ..interpreter import Observer


class Fault(NamedTuple):
    """An op whose narrow result isn't finite."""

    op: Operation
    kind: Literal["overflow", "not finite"]
    dtype: str
    peak: float | None
    """What an overflowing result would have been in f32."""


class FaultFinder(Observer):
    """Keeps the first narrow result that overflows, and the first that is otherwise not finite."""

    def __init__(self) -> None:
        self.faults: dict[str, Fault] = {}

    def finished(self, op: Operation, operands: Sequence[Any], results: Sequence[Any]) -> None:
        if "overflow" in self.faults or not isinstance(op, NpuOp):
            return
        if op.needs_runtime or op.moves_data or op.is_constant or isinstance(op, ContainerOp):
            return
        for result, array in zip(op.results, results):
            dtype = dtype_of(result)
            if not dtype.is_narrow or (finite := np.isfinite(widen(array))).all():
                continue
            # An infinity that f32 would have too, such as a mask, is no overflow.
            if isinstance(op, CastOp):
                wide = widen(operands[0]).astype(np.float64)
            else:
                wide = op.evaluate(operands, [F32] * len(results))[result.index]
            if (lost := np.isfinite(wide) & ~finite).any():
                self.faults["overflow"] = Fault(op, "overflow", dtype.name, float(np.abs(wide[lost]).max()))
            elif all(np.isfinite(widen(operand)).all() for operand in operands if operand is not None):
                self.faults.setdefault("not finite", Fault(op, "not finite", dtype.name, None))


def share_of_peak(expected: Array, actual: Array) -> float:
    """The largest difference over the largest finite expected magnitude, or inf if that has no value."""
    if expected.shape != actual.shape:
        return float("inf")
    want, got = (widen(array).astype(np.float64) for array in (expected, actual))
    differs = (want != got) & ~(np.isnan(want) & np.isnan(got))
    if not differs.any():
        return 0.0
    peak = np.abs(want[np.isfinite(want)]).max(initial=0)
    error = np.abs(want[differs] - got[differs]).max()
    return float(error / peak) if peak and np.isfinite(error) else float("inf")
