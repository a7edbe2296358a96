"""Activation functions."""

import math
from functools import partial

from ...core import intervals
from ...core.fields import FloatProperty, Input, StringProperty
from ...core.intervals import Estimate
from ...core.numerics import Numerics
from ...dims import Dim
from ...dtypes import FLOAT, NUMERIC, Array, DType
from ...inference import Inference
from ...support.lazy_numpy import np
from ..common.elementwise import ElementwiseOp
from ..math.functions import erf

__all__ = [
    "EluOp",
    "GeluOp",
    "HardSigmoidOp",
    "HardSwishOp",
    "LeakyReluOp",
    "PReluOp",
    "ReluOp",
    "SeluOp",
    "SigmoidOp",
    "SoftplusOp",
]


def relu(x: Array) -> Array:
    """`max(x, 0)`."""
    return np.maximum(x, 0)


def leaky_relu(x: Array, alpha: float) -> Array:
    """`alpha * x` where `x` is negative, else `x`."""
    # Choosing by a mask is several times slower than taking a maximum.
    return np.maximum(x, x * alpha) if 0 < alpha <= 1 else np.where(x < 0, x * alpha, x)


def elu(x: Array, alpha: float) -> Array:
    """`alpha * (exp(x) - 1)` where `x` is negative, else `x`."""
    return np.where(x < 0, alpha * np.expm1(x), x)


def sigmoid(x: Array) -> Array:
    """`1 / (1 + exp(-x))`."""
    return 1 / (1 + np.exp(-x))


def hard_sigmoid(x: Array, alpha: float, beta: float) -> Array:
    """`alpha * x + beta`, clamped to [0, 1]."""
    return np.clip(x * alpha + beta, 0, 1)


def softplus(x: Array) -> Array:
    """`log(1 + exp(x))`, computed without overflow."""
    return relu(x) + np.log1p(np.exp(-np.abs(x)))


def _with_slope(x: Estimate, slope: Estimate) -> Estimate:
    """The range of `slope * x` where `x` is negative, else `x`."""
    below = intervals.minimum(x, intervals.ZERO)
    return intervals.hull(intervals.maximum(x, intervals.ZERO), intervals.mul(below, slope))


def _elu_range(x: Estimate, alpha: float) -> Estimate:
    return _with_slope(intervals.maximum(x, intervals.between(-1, -1)), intervals.between(alpha, alpha))


class _RectifierOp(ElementwiseOp):
    """An activation whose result is about as large as `x`."""

    x = Input(FLOAT)
    numerics = Numerics(range_rule=intervals.at_most)


class ReluOp(ElementwiseOp):
    """`max(x, 0)`."""

    name = "npu.relu"
    x = Input(NUMERIC)
    numerics = Numerics(range_rule=partial(intervals.maximum, intervals.ZERO))

    def on_sizes(self, facts: Inference, dtype: DType, x: Dim) -> Dim:
        return facts.maximum(x, 0)

    def compute(self, x: Array) -> Array:
        return relu(x)


class LeakyReluOp(_RectifierOp):
    """`alpha * x` where `x` is negative, else `x`."""

    name = "npu.leaky_relu"
    alpha = FloatProperty(0.01)

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return _with_slope(operands[0], intervals.between(self.alpha, self.alpha))

    def compute(self, x: Array) -> Array:
        return leaky_relu(x, self.alpha)


class PReluOp(_RectifierOp):
    """`slope * x` where `x` is negative, else `x`."""

    name = "npu.prelu"
    x = Input(NUMERIC)
    slope = Input(NUMERIC)

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return _with_slope(*operands)

    def compute(self, x: Array, slope: Array) -> Array:
        return np.where(x < 0, x * slope, x)


class EluOp(_RectifierOp):
    """`alpha * (exp(x) - 1)` where `x` is negative, else `x`."""

    name = "npu.elu"
    alpha = FloatProperty(1.0)
    made_of = ("exp", "sub", "mul", "where")

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return _elu_range(operands[0], self.alpha)

    def compute(self, x: Array) -> Array:
        return elu(x, self.alpha)


class SeluOp(_RectifierOp):
    """`gamma` times `npu.elu`."""

    name = "npu.selu"
    alpha = FloatProperty(1.6732631921768188)
    gamma = FloatProperty(1.0507010221481323)
    made_of = EluOp.made_of

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return intervals.mul(_elu_range(operands[0], self.alpha), intervals.between(self.gamma, self.gamma))

    def compute(self, x: Array) -> Array:
        return self.gamma * elu(x, self.alpha)


class GeluOp(_RectifierOp):
    """`x` times the standard normal distribution function of `x`, or its approximation by `tanh`."""

    name = "npu.gelu"
    approximate = StringProperty("none", choices=("none", "tanh"))
    made_of = ("erf", "tanh", "add", "mul")

    def compute(self, x: Array) -> Array:
        if self.approximate == "tanh":
            curve = np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))
        else:
            curve = erf(x * math.sqrt(0.5))
        return 0.5 * x * (1 + curve)


class SigmoidOp(ElementwiseOp):
    """`1 / (1 + exp(-x))`."""

    name = "npu.sigmoid"
    x = Input(FLOAT)
    made_of = ("neg", "exp", "add", "div")
    numerics = Numerics(range_rule=intervals.ZERO_TO_ONE)

    def compute(self, x: Array) -> Array:
        return sigmoid(x)


class HardSigmoidOp(ElementwiseOp):
    """`alpha * x + beta`, clamped to [0, 1]."""

    name = "npu.hard_sigmoid"
    x = Input(FLOAT)
    alpha = FloatProperty(0.2)
    beta = FloatProperty(0.5)
    made_of = ("mul", "add", "min", "max")
    numerics = Numerics(range_rule=intervals.ZERO_TO_ONE)

    def compute(self, x: Array) -> Array:
        return hard_sigmoid(x, self.alpha, self.beta)


class HardSwishOp(_RectifierOp):
    """`x` times `x / 6 + 0.5` clamped to [0, 1]."""

    name = "npu.hard_swish"
    made_of = HardSigmoidOp.made_of

    def compute(self, x: Array) -> Array:
        return x * hard_sigmoid(x, 1 / 6, 0.5)


class SoftplusOp(_RectifierOp):
    """`log(1 + exp(x))`, computed without overflow."""

    name = "npu.softplus"
    precision = "sensitive"
    made_of = ("exp", "add", "log")
    numerics = Numerics(range_rule=intervals.softplus)

    def compute(self, x: Array) -> Array:
        return softplus(x)
