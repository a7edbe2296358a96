"""Finds the weight behind a matrix op's operand, and multiplies probes by it as it is read."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from ..dialects.npu import ops
from ..dialects.npu.core.graphs import producer
from ..dialects.npu.dtypes import Array, widen
from ..dialects.npu.ops.constant import constant_data
from ..dialects.npu.ops.tensor.views import ReshapingOp
from ..dialects.npu.tensors.data import InlineData, TensorData
from ..dialects.npu.tensors.types import dtype_of, spec_of
from .probes import ROWS
from .ranges import Range

_MAX_STEPS = 8
_MAX_SPLAT_ELEMENTS = 1 << 26


@dataclass
class Weight:
    """A constant that an operand is a view of."""

    source: SSAValue
    data: TensorData
    axes: tuple[int, ...]
    """For each axis of the operand, that of `data`."""
    measured: Range | None = None
    """The range of the elements, once they have been read."""

    @staticmethod
    def behind(value: SSAValue, defaults: Mapping[SSAValue, TensorData]) -> Weight | None:
        """The constant or default that `value` is, but for casts, reshapes and transposes, or None."""
        views: list[ops.TransposeOp | ReshapingOp] = []
        for _ in range(_MAX_STEPS):
            op = producer(value)
            if not isinstance(op, ops.CastOp | ops.IdentityOp | ops.TransposeOp | ReshapingOp):
                break
            views += [op] if isinstance(op, ops.TransposeOp | ReshapingOp) else []
            value = op.operands[0]
        data = constant_data(value) or defaults.get(value)
        if data is None or not data.size or not dtype_of(value).is_float:
            return None
        if isinstance(data, InlineData) and data.size > _MAX_SPLAT_ELEMENTS:
            return None
        axes = tuple(range(len(data.shape)))
        for view in reversed(views):
            if isinstance(view, ops.TransposeOp):
                axes = tuple(axes[axis] for axis in view.order(len(axes)))
                continue
            shape = [size for size in spec_of(view.result.type).shape or () if isinstance(size, int)]
            if math.prod(shape) != data.size or list(axes) != sorted(axes):
                return None
            data, axes = data.reshaped(shape), tuple(range(len(shape)))
        return Weight(value, data, axes)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the operand."""
        return tuple(self.data.shape[axis] for axis in self.axes)

    def whole(self) -> Array:
        """All the elements of the operand, as f32."""
        self.measured = Range()
        self.measured.include(array := self.data.array())
        return widen(array).astype(np.float32, copy=False).transpose(self.axes)

    def times(self, probe: Array, summed: Collection[int]) -> Array:
        """The sums of `probe` times the weight over the axes `summed`, a channel for each sum."""
        stored, shape = [self.axes[axis] for axis in sorted(summed)], self.data.shape
        first, length = min(stored, default=len(shape)), probe.shape[1]
        if stored != list(range(first, first + len(stored))):
            moved = np.moveaxis(self.whole(), sorted(summed), range(len(summed)))
            return probe @ moved.reshape(length, -1)
        probe = np.ascontiguousarray(probe)
        before, after = math.prod(shape[:first]), math.prod(shape[first + len(stored) :])
        if after == 1:
            return np.concatenate([block @ probe.T for block in self._rows(length)]).T
        if before > 1:
            parts = [probe @ block.reshape(-1, length, after) for block in self._rows(length * after)]
            return np.concatenate(parts).swapaxes(0, 1).reshape(ROWS, -1)
        # BLAS is faster with the thin matrix on the right.
        total, done = np.zeros((after, ROWS), np.float32), 0
        for block in self._rows(after):
            total += block.T @ probe[:, done : done + len(block)].T
            done += len(block)
        return total.T

    def _rows(self, length: int) -> Iterator[Array]:
        """The stored elements as f32, in matrices with rows of this length. Reading them measures them."""
        found, pending, count = Range(), list[Array](), 0
        for chunk in self.data.flat_chunks():
            found.include(chunk)
            pending.append(widen(chunk).astype(np.float32, copy=False))
            if (count := count + len(chunk)) >= length:
                elements = np.concatenate(pending) if len(pending) > 1 else pending[0]
                count %= length
                pending = [elements[-count:]] if count else []
                yield elements[: len(elements) - count].reshape(-1, length)
        self.measured = found
