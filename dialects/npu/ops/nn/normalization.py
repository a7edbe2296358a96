"""Softmax and the normalization layers."""

import math
from collections.abc import Sequence

from ...core import intervals
from ...core.fields import BoolProperty, FloatProperty, Input, IntProperty, OptionalInput
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dtypes import F64, FLOAT, Array, widen
from ...inference import Fact, Inference, Shape, normalize_axis
from ...support.errors import OpError
from ...support.lazy_numpy import np
from ...support.limits import MAX_RANK
from ..common.checks import (
    along,
    check_arrays,
    dtype_of_code,
    require_channels,
    require_positive,
    require_shape,
    stretch_to,
)

__all__ = [
    "BatchNormalizationOp",
    "GroupNormalizationOp",
    "InstanceNormalizationOp",
    "LRNOp",
    "LayerNormalizationOp",
    "LogSoftmaxOp",
    "LpNormalizationOp",
    "RMSNormalizationOp",
    "SoftmaxOp",
]


class AlongAxisOp(NpuOp):
    """Keeps the shape of `input`, and compares each element with the others along `axis`."""

    input = Input(FLOAT)
    axis = IntProperty(-1)
    precision = "sensitive"

    def infer(self, facts: Inference, input: Fact) -> Fact:
        if input.rank is not None:
            normalize_axis(self.axis, input.rank)
        return input.reshaped(input.shape)


class ScoresOp(AlongAxisOp):
    """Softmax and its kin. With `flattens`, all the axes from `axis` on count as one."""

    flattens = BoolProperty(False)

    def axes(self, rank: int) -> tuple[int, ...]:
        """The axes along which elements are compared, counted from the front."""
        first = normalize_axis(self.axis, rank)
        return tuple(range(first, rank)) if self.flattens else (first,)


class _SoftmaxOp(ScoresOp):
    def _below_peak(self, input: Array) -> Array:
        return input - input.max(self.axes(input.ndim), keepdims=True, initial=-np.inf)


class SoftmaxOp(_SoftmaxOp):
    """`exp(input)` divided by its sum along `axis`, or with `flattens` over all the axes from `axis` on."""

    name = "npu.softmax"
    made_of = ("reduce_max", "sub", "exp", "reduce_sum", "div")
    numerics = Numerics(range_rule=intervals.ZERO_TO_ONE, normalizes_scores=True)

    def compute(self, input: Array) -> Array:
        result = self._below_peak(input)
        np.exp(result, out=result)
        result /= result.sum(self.axes(input.ndim), keepdims=True)
        return result


class LogSoftmaxOp(_SoftmaxOp):
    """The logarithm of `npu.softmax`, computed without underflow."""

    name = "npu.log_softmax"
    made_of = ("reduce_max", "sub", "exp", "reduce_sum", "log")
    numerics = Numerics(range_rule=intervals.log_softmax, normalizes_scores=True)

    def compute(self, input: Array) -> Array:
        axes, result = self.axes(input.ndim), self._below_peak(input)
        # Leaving the peak's 1 out of the sum keeps a log-probability near 0 accurate.
        is_peak = result == 0
        others = (np.exp(result) - is_peak).sum(axes, keepdims=True)
        result -= np.log1p(others + (is_peak.sum(axes, result.dtype, keepdims=True) - 1))
        return result


def _mean(x: Array, axes: tuple[int, ...]) -> Array:
    """The mean along `axes`, which stay. Unlike NumPy's, this doesn't warn about an empty axis."""
    return x.sum(axes, keepdims=True) / math.prod(x.shape[axis] for axis in axes)


def _axes_from(first: int, x: Array) -> tuple[int, ...]:
    return tuple(range(first % x.ndim, x.ndim))


def _stashed(x: Array, stash_type: int) -> Array:
    """`x` in the type in which its statistics are taken, which is never less than f32."""
    return x.astype(np.float64, copy=False) if stash_type == F64.code else x


def _scale_and_shift(owned: Array, scale: Array, bias: Array | None) -> Array:
    """`owned * scale + bias`, computed in place."""
    owned *= scale
    if bias is not None:
        owned += bias
    return owned


class _NormalizationOp(NpuOp):
    x = Input(FLOAT)
    epsilon = FloatProperty(1e-5)
    precision = "sensitive"
    made_of = ("reduce_sum", "sub", "mul", "add", "sqrt", "div")
    numerics = Numerics(range_rule=intervals.normalized)

    def _centre(self, x: Array, axes: tuple[int, ...]) -> tuple[Array, Array, Array]:
        """`x` less its mean, the mean, and the variance."""
        mean = _mean(x, axes)
        centred = x - mean
        return centred, mean, _mean(np.square(centred), axes)

    def _inverse_deviation(self, variance: Array) -> Array:
        return 1 / np.sqrt(variance + self.epsilon)

    def _by_groups(self, x: Array, groups: int, scale: Array, bias: Array) -> Array:
        """Standardizes each sample's groups of channels, then scales and shifts each channel."""
        if not x.size:
            return x
        centred, _, variance = self._centre(x.reshape(len(x), groups, -1), (2,))
        centred *= self._inverse_deviation(variance)
        return _scale_and_shift(centred.reshape(x.shape), along(scale, 1, x.ndim), along(bias, 1, x.ndim))


class _TrailingAxesOp(_NormalizationOp):
    scale = Input(FLOAT)
    axis = IntProperty(-1)
    stash_type = IntProperty(1)

    def _statistics_shape(self, facts: Inference, x: Fact, scale: Fact) -> Shape | None:
        if x.shape is None:
            return None
        axis = normalize_axis(self.axis, len(x.shape))
        stretch_to(facts, x.shape, scale, "'scale'")
        return x.shape[:axis] + (1,) * (len(x.shape) - axis)


class LayerNormalizationOp(_TrailingAxesOp):
    """Standardizes over the axes from `axis` on, then multiplies by `scale` and adds `bias`.

    The optional results are the mean and the inverse standard deviation, in the element type that
    `stash_type` names by its ONNX number.
    """

    name = "npu.layer_normalization"
    bias = OptionalInput(FLOAT)
    result_range = (1, 3)

    def infer(self, facts: Inference, x: Fact, scale: Fact, bias: Fact | None) -> Sequence[Fact]:
        shape = self._statistics_shape(facts, x, scale)
        stretch_to(facts, x.shape, bias, "'bias'")
        if len(self.results) == 1:
            return (x.reshaped(x.shape),)
        statistic = Fact(dtype_of_code(self.stash_type, FLOAT, "stash_type"), shape)
        return x.reshaped(x.shape), statistic, statistic

    def compute(self, x: Array, scale: Array, bias: Array | None) -> tuple[Array, ...]:
        check_arrays(self, x, scale, bias)
        centred, mean, variance = self._centre(_stashed(x, self.stash_type), _axes_from(self.axis, x))
        inverse = self._inverse_deviation(variance)
        centred *= inverse
        return _scale_and_shift(centred, scale, bias), mean, inverse


class RMSNormalizationOp(_TrailingAxesOp):
    """Divides by the root mean square over the axes from `axis` on, then multiplies by `scale`."""

    name = "npu.rms_normalization"
    made_of = ("mul", "reduce_sum", "add", "sqrt", "div")

    def infer(self, facts: Inference, x: Fact, scale: Fact) -> Fact:
        self._statistics_shape(facts, x, scale)
        return x.reshaped(x.shape)

    def compute(self, x: Array, scale: Array) -> Array:
        check_arrays(self, x, scale)
        x = _stashed(x, self.stash_type)
        inverse = self._inverse_deviation(_mean(np.square(x), _axes_from(self.axis, x)))
        return _scale_and_shift(x * inverse, scale, None)


class BatchNormalizationOp(_NormalizationOp):
    """Standardizes each channel (axis 1) by the given mean and variance, then scales and shifts it.

    With `training_mode` it uses the batch's own statistics, and also gives the running mean and variance:
    `momentum` parts of the given ones and the rest of the batch's.
    """

    name = "npu.batch_normalization"
    scale = Input(FLOAT, shared=False)
    bias = Input(FLOAT, shared=False)
    input_mean = Input(FLOAT, shared=False)
    input_var = Input(FLOAT, shared=False)
    momentum = FloatProperty(0.9)
    training_mode = BoolProperty(False)
    result_range = (1, 3)
    numerics = Numerics(range_rule=intervals.normalized, floats_agree=True)

    def infer(self, facts: Inference, x: Fact, *vectors: Fact) -> Sequence[Fact]:
        if len(self.results) > 1 and not self.training_mode:
            raise OpError("gives running statistics only with training_mode = true")
        x.require_rank("'x'", 1, MAX_RANK)
        channels = None if x.shape is None else x.shape[1:2] or (1,)
        for field, vector in zip(self.input_fields[1:], vectors):
            vector.require_rank(f"'{field.name}'", 1)
            channels = facts.unify_shapes(vector.shape, channels, f"'{field.name}' and the channels")
        return x.reshaped(x.shape), vectors[2].reshaped(channels), vectors[3].reshaped(channels)

    def compute(self, x: Array, scale: Array, bias: Array, mean: Array, variance: Array) -> list[Array]:
        check_arrays(self, x, scale, bias, mean, variance)
        running: list[Array] = []
        if self.training_mode:
            centred, *own = self._centre(x, (0, *range(2, x.ndim)))
            for old, new in zip((mean, variance), own):
                running.append(old * self.momentum + new.ravel() * (1 - self.momentum))
            variance = own[1].ravel()
        else:
            centred = x - along(mean, 1, x.ndim)
        factor = scale * self._inverse_deviation(variance)
        return [_scale_and_shift(centred, along(factor, 1, x.ndim), along(bias, 1, x.ndim)), *running]


class InstanceNormalizationOp(_NormalizationOp):
    """Standardizes each channel of each sample, then scales and shifts it."""

    name = "npu.instance_normalization"
    scale = Input(FLOAT)
    bias = Input(FLOAT)

    def infer(self, facts: Inference, x: Fact, scale: Fact, bias: Fact) -> Fact:
        require_channels(x, "'x'")
        if x.shape is not None:
            require_shape(facts, scale, x.shape[1:2], "'scale'")
            require_shape(facts, bias, x.shape[1:2], "'bias'")
        return x.reshaped(x.shape)

    def compute(self, x: Array, scale: Array, bias: Array) -> Array:
        check_arrays(self, x, scale, bias)
        return self._by_groups(x, x.shape[1], scale, bias)


class GroupNormalizationOp(_NormalizationOp):
    """Standardizes a sample's channels in `num_groups` groups, then scales and shifts each channel."""

    name = "npu.group_normalization"
    scale = Input(FLOAT)
    bias = Input(FLOAT)
    num_groups = IntProperty()
    stash_type = IntProperty(1)

    def infer(self, facts: Inference, x: Fact, scale: Fact, bias: Fact) -> Fact:
        require_positive(self.num_groups, "'num_groups'")
        x.require_rank("'x'", 2, MAX_RANK)
        if x.shape is not None:
            channels = x.shape[1]
            if isinstance(channels, int) and channels % self.num_groups:
                raise OpError(f"{channels} channels don't divide into {self.num_groups} groups")
            stretch_to(facts, (channels,), scale, "'scale'")
            stretch_to(facts, (channels,), bias, "'bias'")
        return x.reshaped(x.shape)

    def compute(self, x: Array, scale: Array, bias: Array) -> Array:
        check_arrays(self, x, scale, bias)
        return self._by_groups(_stashed(x, self.stash_type), self.num_groups, scale, bias)


class LpNormalizationOp(AlongAxisOp):
    """Divides by the `p`-norm along `axis`. Where that is 0, so is the result."""

    name = "npu.lp_normalization"
    p = IntProperty(2, choices=(1, 2))
    made_of = ("abs", "mul", "reduce_sum", "sqrt", "div")

    def runtimes_agree(self, input: Array) -> bool:
        # Others don't rescale, so their sum may overflow, or be flushed to 0.
        norm = (np.abs(widen(input)) ** self.p).sum(self.axis)
        is_flushed = (norm < np.finfo(norm.dtype).smallest_normal) & (input != 0).any(self.axis)
        return bool(np.isfinite(norm).all() and not is_flushed.any())

    def compute(self, input: Array) -> Array:
        axis = normalize_axis(self.axis, input.ndim)
        # A power of two brings the peak near 1 exactly, so that no square overflows.
        scaled = np.ldexp(input, -np.frexp(np.abs(input).max(axis, keepdims=True, initial=0))[1])
        norm = (np.abs(scaled) ** self.p).sum(axis, keepdims=True) ** (1 / self.p)
        return scaled / np.where(norm == 0, 1, norm)


class LRNOp(NpuOp):
    """Local response normalization: `x / (bias + alpha * m) ** beta`.

    `m` is the sum of squares over the `size` nearest channels, divided by `size`.
    """

    name = "npu.lrn"
    x = Input(FLOAT)
    alpha = FloatProperty(1e-4)
    beta = FloatProperty(0.75)
    bias = FloatProperty(1.0)
    size = IntProperty()
    precision = "sensitive"
    made_of = ("mul", "reduce_sum", "add", "pow", "div")
    numerics = Numerics(range_rule=intervals.at_most)

    def infer(self, facts: Inference, x: Fact) -> Fact:
        require_positive(self.size, "'size'")
        x.require_rank("'x'", 2, MAX_RANK)
        return x.reshaped(x.shape)

    def compute(self, x: Array) -> Array:
        squares = np.square(x)
        total = squares.copy()
        for offset in range(1, min(self.size // 2 + 1, x.shape[1])):
            total[:, :-offset] += squares[:, offset:]
            # An even window reaches one channel further up than down.
            if 2 * offset < self.size:
                total[:, offset:] += squares[:, :-offset]
        return x / (self.bias + self.alpha / self.size * total) ** self.beta
