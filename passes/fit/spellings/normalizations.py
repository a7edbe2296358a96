"""Softmax and the normalization layers. Narrow floats are computed in f32, as the kernels do."""

from collections.abc import Sequence
from functools import reduce

from xdsl.ir import SSAValue

from ....dialects.npu import ops
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import (
    F64,
)
from ....dialects.npu.ops.nn.normalization import ScoresOp
from ....dialects.npu.ops.terms import Term
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.support.limits import MAX_SPELLED_PARTS
from .base import Declined, Spelled, Spelling, term
from .common import peak_scale


def _along(x: Term, op_class: type[NpuOp], axes: Sequence[int]) -> Term:
    """The reduction along `axes`, which stay with size 1. Without any axes, `x` itself."""
    return x.apply(op_class, list(axes)) if axes else x


def _axes_from(first: int, x: Term) -> range:
    """The axes from `first` on. Counted from the end, they need no rank."""
    return range(first, 0 if first < 0 else x.rank)


def _stashed(x: Term, stash_type: int) -> Term:
    return x.cast(F64) if stash_type == F64.code else x.widened()


def _centred(x: Term, axes: Sequence[int]) -> tuple[Term, Term, Term]:
    """`x` less its mean, the mean, and the variance."""
    mean = _along(x, ops.ReduceMeanOp, axes)
    centred = x - mean
    return centred, mean, _along(centred * centred, ops.ReduceMeanOp, axes)


def _deviation(variance: Term, epsilon: float) -> Term:
    return (variance + epsilon).apply(ops.SqrtOp)


def _per_channel(vector: SSAValue, x: Term, edit: Editor) -> Term:
    """`vector` in the element type of `x`, and made to broadcast along axis 1 of `x`."""
    column = term(vector, edit).cast(x.dtype)
    return column.unsqueeze(*range(-(x.rank - 2), 0)) if x.rank > 2 else column


class SoftmaxByExp(Spelling):
    """softmax(x) -> exp(s) / reduce_sum(exp(s)), with s = x - reduce_max(x)
    log_softmax(x) -> s - log(reduce_sum(exp(s)))
    """

    roots = (ops.SoftmaxOp, ops.LogSoftmaxOp)

    def spell(self, op: ScoresOp, edit: Editor) -> Spelled:
        x = term(op.input, edit)
        wide, axes = x.widened(), _axes_from(op.axis, x) if op.flattens else [op.axis]
        shifted = wide - _along(wide, ops.ReduceMaxOp, axes)
        powers = shifted.apply(ops.ExpOp)
        total = _along(powers, ops.ReduceSumOp, axes)
        result = powers / total if isinstance(op, ops.SoftmaxOp) else shifted - total.apply(ops.LogOp)
        return result.cast(x.dtype)


class LayerNormalizationByMeans(Spelling):
    """layer_normalization(x, scale, bias) -> d / sqrt(mean(d * d) + epsilon) * scale + bias

    `d` is `x - mean(x)`.
    """

    roots = (ops.LayerNormalizationOp,)

    def spell(self, op: ops.LayerNormalizationOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        centred, mean, variance = _centred(_stashed(x, op.stash_type), _axes_from(op.axis, x))
        deviation = _deviation(variance, op.epsilon)
        result = centred / deviation * term(op.scale, edit).cast(centred.dtype)
        if op.bias is not None:
            result += term(op.bias, edit).cast(centred.dtype)
        computed = zip(op.results, (result, mean, 1 / deviation))
        return [value.cast(edit.facts[old].dtype) for old, value in computed]


class RMSNormalizationByMean(Spelling):
    """rms_normalization(x, scale) -> x / sqrt(mean(x * x) + epsilon) * scale"""

    roots = (ops.RMSNormalizationOp,)

    def spell(self, op: ops.RMSNormalizationOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        wide = _stashed(x, op.stash_type)
        deviation = _deviation(_along(wide * wide, ops.ReduceMeanOp, _axes_from(op.axis, x)), op.epsilon)
        return (wide / deviation * term(op.scale, edit).cast(wide.dtype)).cast(x.dtype)


class InstanceNormalizationByMeans(Spelling):
    """instance_normalization(x, scale, bias) -> d / sqrt(mean(d * d) + epsilon) * scale + bias

    `d` is `x - mean(x)`, and the means are over the axes after the channels.
    """

    roots = (ops.InstanceNormalizationOp,)

    def spell(self, op: ops.InstanceNormalizationOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        centred, _, variance = _centred(x.widened(), range(2, x.rank))
        scale, bias = (_per_channel(vector, centred, edit) for vector in (op.scale, op.bias))
        return (centred / _deviation(variance, op.epsilon) * scale + bias).cast(x.dtype)


class GroupNormalizationAsInstances(Spelling):
    """group_normalization(x, scale, bias) -> instance_normalization(x as [n, groups, -1]) * scale + bias

    In f64, which runtimes lack that op for, the means are taken directly.
    """

    roots = (ops.GroupNormalizationOp,)

    def spell(self, op: ops.GroupNormalizationOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        wide = _stashed(x, op.stash_type)
        groups = wide.reshape(0, op.num_groups, -1)
        if wide.dtype is F64:
            centred, _, variance = _centred(groups, [2])
            normal = centred / _deviation(variance, op.epsilon)
        else:
            ones, zeros = (x.build.constant([fill] * op.num_groups, wide.dtype) for fill in (1, 0))
            normal = groups.apply(ops.InstanceNormalizationOp, ones, zeros, epsilon=op.epsilon)
        scale, bias = (_per_channel(vector, wide, edit) for vector in (op.scale, op.bias))
        return (normal.apply(ops.ReshapeOp, x.apply(ops.ShapeOp)) * scale + bias).cast(x.dtype)


class BatchNormalizationAsScaling(Spelling):
    """batch_normalization(x, scale, bias, m, v) -> (x - m) * (scale / sqrt(v + epsilon)) + bias

    In training, `m` and `v` are those of the batch.
    """

    roots = (ops.BatchNormalizationOp,)

    def spell(self, op: ops.BatchNormalizationOp, edit: Editor) -> Spelled:
        x, vectors = term(op.x, edit), (op.scale, op.bias, op.input_mean, op.input_var)
        wide = x.cast(F64) if any(edit.facts[vector].dtype is F64 for vector in vectors) else x.widened()
        scale, bias, mean, variance = (_per_channel(vector, wide, edit) for vector in vectors)
        centred, running = wide - mean, list[Term]()
        if op.training_mode:
            centred, *own = _centred(wide, [0, *range(2, x.rank)])
            for old, new in zip((mean, variance), own):
                running.append((old * op.momentum + new * (1 - op.momentum)).reshape(-1))
            variance = own[1]
        computed = zip(op.results, (centred * (scale / _deviation(variance, op.epsilon)) + bias, *running))
        return [value.cast(edit.facts[old].dtype) for old, value in computed]


class LpNormalizationByPeak(Spelling):
    """lp_normalization(x, p) -> u / norm(u, p), with u = x / reduce_max(abs(x))

    A norm of 0 counts as 1.
    """

    roots = (ops.LpNormalizationOp,)

    def spell(self, op: ops.LpNormalizationOp, edit: Editor) -> Spelled:
        x = term(op.input, edit)
        wide = x.widened()
        unit = wide / peak_scale(_along(abs(wide), ops.ReduceMaxOp, [op.axis]))
        total = _along(abs(unit) if op.p == 1 else unit * unit, ops.ReduceSumOp, [op.axis])
        norm = total if op.p == 1 else total.apply(ops.SqrtOp)
        return (unit / (norm + norm.equals(0).cast(norm.dtype))).cast(x.dtype)


class LRNByShifting(Spelling):
    """lrn(x) -> x / pow(bias + alpha / size * (the sum of shifted slices of pad(x * x)), beta)"""

    roots = (ops.LRNOp,)

    def spell(self, op: ops.LRNOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        if op.size > MAX_SPELLED_PARTS:
            raise Declined(f"its window is longer than the limit of {MAX_SPELLED_PARTS}")
        wide, pads = x.widened(), [0] * (2 * x.rank)
        pads[1], pads[x.rank + 1] = (op.size - 1) // 2, op.size // 2
        padded = (wide * wide).apply(ops.PadOp, pads)
        shifted = (padded.slice(1, start, start + 1 - op.size or None) for start in range(op.size))
        total = reduce(Term.__add__, shifted)
        return (wide / (total * (op.alpha / op.size) + op.bias).apply(ops.PowOp, op.beta)).cast(x.dtype)


SPELLINGS = (
    SoftmaxByExp(),
    LayerNormalizationByMeans(),
    RMSNormalizationByMean(),
    InstanceNormalizationByMeans(),
    GroupNormalizationAsInstances(),
    BatchNormalizationAsScaling(),
    LpNormalizationByPeak(),
    LRNByShifting(),
)
