"""Ops that draw random numbers. All draw from the interpreter's generator; `seed` is kept for export."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ...core import intervals
from ...core.fields import FloatProperty, Input, IntProperty, IntsProperty, OptionalInput
from ...core.numerics import Numerics
from ...core.op import NpuOp, Runtime
from ...dtypes import BOOL, BOOLEAN, F32, FLOAT, I32, INDEX, Array, round_to, widen
from ...inference import Fact, Inference
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ...tensors.types import spec_of
from ..common.checks import check_arrays, dtype_of_code, require_one_element, require_positive, shape_of_rank

__all__ = [
    "DropoutOp",
    "MultinomialOp",
    "RandomNormalLikeOp",
    "RandomNormalOp",
    "RandomUniformLikeOp",
    "RandomUniformOp",
]


class _RandomOp(NpuOp, ABC):
    dtype = IntProperty().optional()
    seed = FloatProperty().optional()
    pure = False
    needs_runtime = True

    @abstractmethod
    def _draw(self, random: np.random.Generator, shape: Sequence[int]) -> Array: ...

    @abstractmethod
    def _shape(self, operands: Sequence[Array]) -> Sequence[int]: ...

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        return (round_to(self._draw(runtime.random, self._shape(operands)), spec_of(self.result.type).dtype),)


class _GivenShapeOp(_RandomOp, ABC):
    shape = IntsProperty()

    def infer(self, facts: Inference) -> Fact:
        if min(self.shape, default=0) < 0:
            raise OpError(f"'shape' can't hold a negative size, but is {list(self.shape)}")
        return Fact(F32 if self.dtype is None else dtype_of_code(self.dtype, FLOAT, "dtype"), self.shape)

    def _shape(self, operands: Sequence[Array]) -> Sequence[int]:
        return self.shape


class _LikeOp(_RandomOp, ABC):
    input = Input(shared=False)

    def infer(self, facts: Inference, input: Fact) -> Fact:
        if self.dtype is None and not input.dtype.is_float:
            raise OpError(f"needs 'dtype', since it can't draw numbers of its operand's type, {input.dtype}")
        return input.retyped(input.dtype if self.dtype is None else dtype_of_code(self.dtype, FLOAT, "dtype"))

    def _shape(self, operands: Sequence[Array]) -> Sequence[int]:
        return operands[0].shape


class _NormalOp(_RandomOp, ABC):
    mean = FloatProperty(0.0)
    scale = FloatProperty(1.0)

    def _draw(self, random: np.random.Generator, shape: Sequence[int]) -> Array:
        return random.standard_normal(shape) * self.scale + self.mean


class _UniformOp(_RandomOp, ABC):
    high = FloatProperty(1.0)
    low = FloatProperty(0.0)

    def _draw(self, random: np.random.Generator, shape: Sequence[int]) -> Array:
        return random.random(shape) * (self.high - self.low) + self.low


class RandomNormalOp(_NormalOp, _GivenShapeOp):
    """A tensor of `shape` from a normal distribution whose standard deviation is `scale`.

    `dtype` is ONNX's number for the element type, which is f32 by default. The interpreter draws from its
    own seeded generator, whatever `seed` is.
    """

    name = "npu.random_normal"


class RandomNormalLikeOp(_NormalOp, _LikeOp):
    """`npu.random_normal` in the shape of `input`, and by default its element type."""

    name = "npu.random_normal_like"


class RandomUniformOp(_UniformOp, _GivenShapeOp):
    """Like `npu.random_normal`, but uniform between `low` and `high`."""

    name = "npu.random_uniform"


class RandomUniformLikeOp(_UniformOp, _LikeOp):
    """`npu.random_uniform` in the shape of `input`, and by default its element type."""

    name = "npu.random_uniform_like"


class DropoutOp(NpuOp):
    """A copy of `data`, unless `training_mode` is true.

    Then each element is dropped with the probability `ratio`, by default 0.5, and the rest are divided by
    `1 - ratio`. The optional second result is true where an element was kept.
    """

    name = "npu.dropout"
    data = Input(FLOAT)
    ratio = OptionalInput(FLOAT, shared=False)
    training_mode = OptionalInput(BOOLEAN, shared=False)
    seed = IntProperty().optional()
    result_range = (1, 2)
    pure = False
    needs_runtime = True
    numerics = Numerics(range_rule=intervals.first)

    @property
    def is_pure(self) -> bool:
        return self.training_mode is None or Inference()[self.training_mode].scalar is False

    def infer(
        self, facts: Inference, data: Fact, ratio: Fact | None, training: Fact | None
    ) -> Sequence[Fact]:
        require_one_element(facts, ratio, "'ratio'")
        require_one_element(facts, training, "'training_mode'")
        return data.reshaped(data.shape), data.retyped(BOOL)

    def _share_dropped(self, data: Array, ratio: Array | None = None, training: Array | None = None) -> float:
        check_arrays(self, data, ratio, training)
        if training is None or not training.item():
            return 0
        share = 0.5 if ratio is None else widen(ratio).item()
        if not 0 <= share < 1:
            raise RunError(f"'ratio' must lie in [0, 1), but is {share}")
        return share

    def compute(self, data: Array, ratio: Array | None, training: Array | None) -> tuple[Array, Array]:
        if self._share_dropped(data, ratio, training):
            raise RunError("draws random numbers while training, so only the interpreter can run it")
        return data, np.broadcast_to(True, data.shape)

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        if not (share := self._share_dropped(*operands)):
            return self.evaluate(operands)
        data: Array = operands[0]
        draws: Array = np.asarray(runtime.random.random(size=list(data.shape)))
        kept: Array = np.asarray(draws >= share)
        result = round_to(widen(data) * kept / (1 - share), spec_of(self.result.type).dtype)
        return (result, kept)[: len(self.results)]


class MultinomialOp(NpuOp):
    """`sample_size` classes drawn for each row of `input` [batch, classes], which holds log-probabilities.

    Those needn't be normalised. `dtype` is ONNX's number for the result's type, i32 or i64.
    """

    name = "npu.multinomial"
    input = Input(FLOAT)
    dtype = IntProperty(I32.code)
    sample_size = IntProperty(1)
    seed = FloatProperty().optional()
    pure = False
    needs_runtime = True
    precision = "sensitive"

    def infer(self, facts: Inference, input: Fact) -> Fact:
        require_positive(self.sample_size, "'sample_size'")
        batch = shape_of_rank(facts, input, 2, "'input'")[0]
        return Fact(dtype_of_code(self.dtype, INDEX, "dtype"), (batch, self.sample_size))

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        check_arrays(self, scores := operands[0])
        if len(scores) and not scores.size:
            raise RunError("there is no class to draw")
        drawn = np.zeros((len(scores), self.sample_size), spec_of(self.result.type).dtype.numpy)
        for row, logits in zip(drawn, scores.astype(np.float64)):
            totals = np.exp(logits - logits.max()).cumsum()
            if not np.isfinite(totals[-1]):
                raise RunError("a row of 'input' gives no class a finite probability")
            row[:] = np.searchsorted(totals[:-1], runtime.random.random(len(row)) * totals[-1], "right")
        return (drawn,)
