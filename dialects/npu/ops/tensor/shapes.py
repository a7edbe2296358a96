"""Ops that read shapes or make tensors from sizes."""

import math

from ... import dims
from ...core.fields import Input, IntProperty, TensorProperty
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dims import Dim
from ...dtypes import F32, I64, INDEX, NUMERIC, RUNNABLE, Array
from ...inference import MAX_TRACKED_ELEMENTS, UNRANKED, Fact, Inference
from ...support.errors import OpError
from ...support.lazy_numpy import np
from ...tensors.data import TensorData
from ..common.elementwise import exact_item
from ..common.shape_reader import ShapeReaderOp

__all__ = ["ConstantOfShapeOp", "RangeOp", "ShapeOp", "SizeOp"]

_RANGE_ULPS = 2
"""How many rounding steps of its span a float range may drift and still be folded."""


class ShapeOp(ShapeReaderOp):
    """The sizes of the axes from `start` up to `end`. Both count from the back when negative."""

    name = "npu.shape"
    start = IntProperty(0)
    end = IntProperty().optional()

    def infer(self, facts: Inference, input: Fact) -> Fact:
        if input.shape is None:
            return Fact(I64, [facts.unknown(UNRANKED)])
        part = input.shape[self.start : self.end]
        return Fact.of_items(I64, [len(part)], part)

    def compute(self, input: Array) -> Array:
        return np.array(input.shape[self.start : self.end], np.int64)


class SizeOp(ShapeReaderOp):
    """The number of elements of its operand."""

    name = "npu.size"

    def infer(self, facts: Inference, input: Fact) -> Fact:
        return Fact(I64, ()) if (size := input.size) is None else Fact.of_items(I64, (), [size])

    def compute(self, input: Array) -> int:
        return input.size


class ConstantOfShapeOp(NpuOp):
    """A tensor of the given shape, filled with the one element of `value`: by default an f32 zero."""

    name = "npu.constant_of_shape"
    shape = Input(INDEX, shared=False)
    value = TensorProperty("a #npu.dense<…> of one element").optional()

    @property
    def fill(self) -> TensorData:
        """The one element that fills the result."""
        return TensorData.of(np.zeros(1, F32.numpy)) if self.value is None else self.value.data

    def infer(self, facts: Inference, shape: Fact) -> Fact:
        fill = self.fill
        if fill.size != 1 or fill.dtype not in RUNNABLE:
            raise OpError(f"'value' must be one number or boolean, not {fill.size} of {fill.dtype}")
        shape.require_rank("the shape", 1)
        return Fact(fill.dtype, facts.entries(shape))

    def compute(self, shape: Array) -> Array:
        return np.broadcast_to(self.fill.array().reshape(()), shape.tolist())


class RangeOp(NpuOp):
    """`start`, `start + delta`, … up to but not including `limit`."""

    name = "npu.range"
    start = Input(NUMERIC)
    limit = Input(NUMERIC)
    delta = Input(NUMERIC)
    stash_type = IntProperty(1)
    precision = "sensitive"
    numerics = Numerics(is_discrete=True, makes_positions=True)

    def infer(self, facts: Inference, start: Fact, limit: Fact, delta: Fact) -> Fact:
        operands = start, limit, delta
        if any(isinstance(fact.size, int) and fact.size != 1 for fact in operands):
            raise OpError("start, limit and delta must each hold one element")
        if delta.scalar == 0:
            raise OpError("delta can't be 0")
        constants = [fact.constant for fact in operands if fact.constant is not None]
        if len(constants) == len(operands):
            return start.reshaped([_range_length(*constants)])
        items = [None if fact.value is None else exact_item(fact.value.item()) for fact in operands]
        whole = [item for item in items if isinstance(item, Dim)]
        if len(whole) < len(operands) or not (facts.at_least(whole[2], 0) or facts.at_least(0, whole[2])):
            return start.reshaped([facts.fresh("the length depends on the operands' elements")])
        first, last, step = whole
        sign = 1 if facts.at_least(step, 0) else -1
        length = facts.maximum(dims.ceildiv(sign * (last - first), sign * step), 0)
        if isinstance(length, int) and length <= MAX_TRACKED_ELEMENTS and start.dtype in INDEX:
            return Fact.of_items(start.dtype, [length], [first + index * step for index in range(length)])
        return start.reshaped([length])

    def compute(self, start: Array, limit: Array, delta: Array) -> Array:
        steps = np.arange(_range_length(start, limit, delta)).astype(start.dtype)
        return start.reshape(()) + steps * delta.reshape(())

    def runtimes_agree(self, start: Array, limit: Array, delta: Array) -> bool:
        """onnxruntime adds `delta` again and again, so its rounding errors pile up."""
        if start.dtype.kind != "f" or not (products := self.compute(start, limit, delta)).size:
            return True
        steps = np.full_like(products, delta.item())
        steps[0] = start.item()
        drift = np.abs(np.cumsum(steps) - products).max()
        return bool(drift <= _RANGE_ULPS * np.finfo(start.dtype).eps * np.ptp(products))


def _range_length(start: Array, limit: Array, delta: Array) -> int:
    if start.dtype.kind in "iu":
        return max(-((start.item() - limit.item()) // delta.item()), 0)
    # Runtimes work this out in double, whatever the type.
    steps = (limit.item() - start.item()) / delta.item()
    if not math.isfinite(steps):
        raise OpError(f"a range from {start.item()} to {limit.item()} by {delta.item()} has no length")
    return max(math.ceil(steps), 0)
