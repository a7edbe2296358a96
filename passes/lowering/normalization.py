"""Softmax and the normalization layers."""

from collections.abc import Sequence

from xdsl.dialects import math
from xdsl.ir.affine import AffineExpr

from ...dialects.npu import ops
from ...dialects.npu.dtypes import F64, DType
from ...dialects.npu.inference import normalize_axis
from .assembly import pad
from .builder import Builder, Lowerings, Tensor, with_axis
from .reductions import Axes, exp_below, largest, mean, norm, square, then, total
from .scalars import Scalar, accumulator
from .windows import fold_windows


def _softmax(b: Builder, op: ops.SoftmaxOp, x: Tensor) -> Tensor:
    axes = op.axes(x.rank)
    peaks = largest(b, x, axes)
    operands = [x, peaks, total(b, [x, peaks], axes, exp_below)]
    return b.map(b.dtype, b.shape, operands, lambda item, peak, whole: exp_below(item, peak) / whole)


def _log_softmax(b: Builder, op: ops.LogSoftmaxOp, x: Tensor) -> Tensor:
    """The log of the softmax. The peaks' terms, each 1, are summed apart, so as not to absorb small ones."""
    axes = op.axes(x.rank)
    peaks = largest(b, x, axes)

    def is_peak(item: Scalar, peak: Scalar) -> Scalar:
        return (item - peak).equals(0)

    def small_term(item: Scalar, peak: Scalar) -> Scalar:
        return (~is_peak(item, peak)).choose(exp_below(item, peak), 0)

    def body(item: Scalar, peak: Scalar, ones: Scalar, rest: Scalar) -> Scalar:
        return item - peak - (ones - 1 + rest).apply(math.Log1pOp)

    sums = (total(b, [x, peaks], axes, term) for term in (is_peak, small_term))
    return b.map(b.dtype, b.shape, [x, peaks, *sums], body)


def _stash(x: Tensor, stash_type: int) -> DType:
    """The type in which the statistics of `x` are computed."""
    return F64 if stash_type == F64.code else accumulator(x.dtype)


def _moments(b: Builder, x: Tensor, axes: Axes, dtype: DType | None = None) -> tuple[Tensor, Tensor]:
    """The mean and the variance of `x` along `axes`."""
    centre = mean(b, [x], axes, dtype=dtype)
    return centre, mean(b, [x, centre], axes, lambda item, middle: square(item - middle), dtype)


def _inverse_deviation(b: Builder, variance: Tensor, epsilon: float) -> Tensor:
    """`1 / sqrt(variance + epsilon)`, along the same loops as `variance`."""
    wide = b.copy(variance.along(range(variance.rank)), variance.shape, accumulator(variance.dtype))
    return then(b, wide.along(variance.loops or ()), lambda item: 1 / (item + epsilon).apply(math.SqrtOp))


def _standardized(b: Builder, x: Tensor, centre: Tensor, inverse: Tensor, *affine: Tensor | None) -> Tensor:
    """`(x - centre) * inverse * scale + bias`, where `affine` is the scale and perhaps the bias."""

    def body(item: Scalar, middle: Scalar, factor: Scalar, scale: Scalar, *bias: Scalar) -> Scalar:
        return sum(bias, (item.to(factor.dtype) - middle) * factor * scale)

    return b.map(b.dtype, x.shape, [x, centre, inverse, *filter(None, affine)], body)


def _layer_normalization(
    b: Builder, op: ops.LayerNormalizationOp, x: Tensor, scale: Tensor, bias: Tensor | None
) -> Sequence[Tensor]:
    axes = range(normalize_axis(op.axis, x.rank), x.rank)
    centre, variance = _moments(b, x, axes, _stash(x, op.stash_type))
    inverse = _inverse_deviation(b, variance, op.epsilon)
    results = [_standardized(b, x, centre, inverse, scale, bias)]
    for statistic, result in zip((centre, inverse), op.results[1:]):
        results.append(b.copy(statistic, b.facts[result].shape or (), b.facts[result].dtype))
    return results


def _rms_normalization(b: Builder, op: ops.RMSNormalizationOp, x: Tensor, scale: Tensor) -> Tensor:
    axes = range(normalize_axis(op.axis, x.rank), x.rank)
    inverse = _inverse_deviation(b, mean(b, [x], axes, square, _stash(x, op.stash_type)), op.epsilon)
    return b.map(b.dtype, b.shape, [inverse, x, scale], lambda factor, item, weight: factor * item * weight)


def _batch_normalization(
    b: Builder, op: ops.BatchNormalizationOp, x: Tensor, *vectors: Tensor
) -> Sequence[Tensor]:
    x = b.reshape(x, (*x.shape, 1)) if x.rank == 1 else x
    scale, bias, *given = (vector.along([1]) for vector in vectors)
    centre, variance = _moments(b, x, with_axis(range(x.rank), 1)) if op.training_mode else given
    result = _standardized(b, x, centre, _inverse_deviation(b, variance, op.epsilon), scale, bias)

    def blend(old: Scalar, new: Scalar) -> Scalar:
        return old * op.momentum + new * (1 - op.momentum)

    running = [
        b.map(old.dtype, old.shape, [old, new.along([0])], blend)
        for old, new, _ in zip(vectors[2:], (centre, variance), op.results[1:])
    ]
    return [b.reshape(result, b.shape), *running]


def _instance_normalization(
    b: Builder, op: ops.InstanceNormalizationOp, x: Tensor, scale: Tensor, bias: Tensor
) -> Tensor:
    centre, variance = _moments(b, x, range(2, x.rank))
    inverse = _inverse_deviation(b, variance, op.epsilon)
    return _standardized(b, x, centre, inverse, scale.along([1]), bias.along([1]))


def _group_normalization(b: Builder, op: ops.GroupNormalizationOp, x: Tensor, *affine: Tensor) -> Tensor:
    groups = op.num_groups, x.shape[1] // op.num_groups
    grouped = b.reshape(x, with_axis(x.shape, 1, *groups))
    centre, variance = _moments(b, grouped, range(2, grouped.rank), _stash(x, op.stash_type))
    scale, bias = (b.reshape(b.copy(vector, x.shape[1:2]), groups).along([1, 2]) for vector in affine)
    inverse = _inverse_deviation(b, variance, op.epsilon)
    return b.reshape(_standardized(b, grouped, centre, inverse, scale, bias), b.shape)


def _lp_normalization(b: Builder, op: ops.LpNormalizationOp, x: Tensor) -> Tensor:
    norms = norm(b, x, [normalize_axis(op.axis, x.rank)], op.p)
    return b.map(b.dtype, b.shape, [x, norms], lambda item, size: item / size.differs(0).choose(size, 1))


def _lrn(b: Builder, op: ops.LRNOp, x: Tensor) -> Tensor:
    before, after = (with_axis([0] * x.rank, 1, amount) for amount in ((op.size - 1) // 2, op.size // 2))
    loops = with_axis(range(x.rank), 1, AffineExpr.dimension(1) + AffineExpr.dimension(x.rank))
    sums = fold_windows(b, pad(b, x, before, after, 0), loops, [op.size], 0, lambda s, item: s + square(item))

    def body(item: Scalar, squares: Scalar) -> Scalar:
        return item / (squares * (op.alpha / op.size) + op.bias).apply(math.PowFOp, op.beta)

    return b.map(b.dtype, b.shape, [x, sums], body)


LOWERINGS: Lowerings = {
    ops.BatchNormalizationOp: _batch_normalization,
    ops.GroupNormalizationOp: _group_normalization,
    ops.InstanceNormalizationOp: _instance_normalization,
    ops.LRNOp: _lrn,
    ops.LayerNormalizationOp: _layer_normalization,
    ops.LogSoftmaxOp: _log_softmax,
    ops.LpNormalizationOp: _lp_normalization,
    ops.RMSNormalizationOp: _rms_normalization,
    ops.SoftmaxOp: _softmax,
}
