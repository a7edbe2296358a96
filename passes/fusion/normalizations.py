"""Normalisations that are spelled out in primitives."""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import F32, FLOAT8, DType, round_to
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.features import Feature, Features
from ...dialects.npu.rewrite.matching import (
    either_order,
    is_filled_with,
    number_in,
    reduced_axes,
    sole_source,
)
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.tensors.data import InlineData

_MAX_NORMALISED_ELEMENTS = 1 << 14
"""A scale of ones this large is added for a normalisation that had none."""
_Normalization = ops.LayerNormalizationOp | ops.RMSNormalizationOp


def _filled(edit: Editor, number: float, dtype: DType, shape: tuple[int, ...]) -> SSAValue:
    """Insert a constant that `number` fills."""
    return edit.constant(InlineData(dtype, shape, round_to(number, dtype).tobytes()))


def _mean(value: SSAValue, reader: NpuOp, edit: Editor) -> tuple[ops.ReduceMeanOp, tuple[int, ...]] | None:
    """The mean that gives `value`, and its axes, if it keeps those axes and only `reader` reads it."""
    mean = sole_source(value, ops.ReduceMeanOp, reader)
    if mean is None or not mean.keepdims or not (axes := reduced_axes(mean, edit)):
        return None
    return mean, axes


def _is_square(op: NpuOp) -> bool:
    if isinstance(op, ops.PowOp):
        return number_in(op.y) == 2
    return isinstance(op, ops.MulOp) and op.a is op.b


class DivideAtOnce(Pattern):
    """x * (1 / y) -> x / y
    x * reciprocal(y) -> x / y

    `x` is a float, and the inverse has no other reader. `y` is a square root or a sum with a constant, so
    that it can't be so near 0 that only its inverse overflows.
    """

    roots = (ops.MulOp,)
    producers = (
        ops.DivOp,
        ops.ReciprocalOp,
    )

    def rewrite(self, op: ops.MulOp, edit: Editor) -> None:
        for x, other in either_order(op):
            inverse = sole_source(other, NpuOp, op)
            is_quotient = isinstance(inverse, ops.DivOp) and number_in(inverse.a) == 1
            if inverse is None or x is other or not (is_quotient or isinstance(inverse, ops.ReciprocalOp)):
                continue
            divisor = inverse.inputs[-1]
            assert divisor is not None
            rank = edit.facts[divisor].rank
            keeps_rank = rank is not None and rank == edit.facts[other].rank
            if keeps_rank and _is_never_tiny(divisor, edit.facts[x].dtype):
                edit.replace(op, edit.add(ops.DivOp, x, divisor))
                return


def _is_never_tiny(value: SSAValue, dtype: DType) -> bool:
    """Whether `value` holds floats that are 0, or else large enough to have a finite inverse."""
    source = producer(value)
    if not dtype.is_float or dtype in FLOAT8:
        return False
    if isinstance(source, ops.AddOp):
        # A sum that isn't 0 is at least half a step of either term.
        term = max(abs(number_in(operand) or 0) for operand in source.operands[:2])
        return term * float(dtype.info.eps) / 4 * float(dtype.info.max) > 1
    return isinstance(source, ops.SqrtOp)


@dataclass
class FuseNormalization(Pattern):
    """x / sqrt(reduce_mean(x * x) + epsilon) -> rms_normalization(x)
    d / sqrt(reduce_mean(d * d) + epsilon) -> layer_normalization(x)
    d / sqrt(reduce_mean(d * d) + epsilon) -> instance_normalization(x)

    `d` is `x - reduce_mean(x)`, `x` is f32, and the means are over the last axes. The first two need those
    axes to have fixed sizes. Where the second can't be used, the third is tried on means over all the
    spatial axes.
    """

    roots = (ops.DivOp,)
    producers = (ops.SqrtOp,)

    features: Features

    def rewrite(self, op: ops.DivOp, edit: Editor) -> None:
        root = sole_source(op.b, ops.SqrtOp, op)
        guarded = root and sole_source(root.operands[0], ops.AddOp, root)
        # The fused ops compute in f32, which would lose an f64's precision and mend an f16's overflow.
        if guarded is None or edit.facts[op.a].dtype is not F32:
            return
        for variance, guard in either_order(guarded):
            epsilon, found = number_in(guard), _mean(variance, guarded, edit)
            if epsilon is None or epsilon <= 0 or found is None:
                continue
            mean, axes = found
            square = sole_source(mean.data, NpuOp, mean)
            if square is not None and _is_square(square) and square.operands[0] is op.a:
                self._fuse(op, square, axes, epsilon, edit)

    def _fuse(
        self, op: ops.DivOp, square: NpuOp, axes: tuple[int, ...], epsilon: float, edit: Editor
    ) -> None:
        """Replace `op`, which divides by a root mean `square` over `axes`, with the op that fits, if any."""
        shape = edit.facts[op.a].shape
        if shape is None or edit.facts[op.result].shape != shape or axes != tuple(range(axes[0], len(shape))):
            return
        is_unshared = all(use.operation in (op, square) for use in op.a.uses)
        x = _before_centring(op.a, axes, edit) if is_unshared else op.a
        is_centred = x is not op.a
        sizes = tuple(size for size in shape[axes[0] :] if isinstance(size, int) and size)
        is_fixed = len(sizes) == len(axes) and np.prod(sizes) <= _MAX_NORMALISED_ELEMENTS
        op_class = ops.LayerNormalizationOp if is_centred else ops.RMSNormalizationOp
        feature = Feature.LAYER_NORMALIZATION if is_centred else Feature.RMS_NORMALIZATION
        if is_fixed and feature in self.features:
            scale = _filled(edit, 1, F32, sizes)
            edit.replace(op, edit.add(op_class, x, scale, axis=-len(axes), epsilon=epsilon))
        elif is_centred and axes[0] == 2 and isinstance(channels := shape[1], int):
            # A layer norm is left for runtimes to recognise. onnxruntime can't normalise an empty image.
            is_layer_norm = is_fixed and len(axes) == 1
            if is_layer_norm or not all(edit.facts.at_least(size, 1) for size in shape[1:]):
                return
            scale, bias = (_filled(edit, number, F32, (channels,)) for number in (1, 0))
            edit.replace(op, edit.add(ops.InstanceNormalizationOp, x, scale, bias, epsilon=epsilon))


def _before_centring(value: SSAValue, axes: tuple[int, ...], edit: Editor) -> SSAValue:
    """`x` if `value` is `x - reduce_mean(x, axes)`, and otherwise `value`."""
    centring = producer(value)
    if not isinstance(centring, ops.SubOp) or (found := _mean(centring.b, centring, edit)) is None:
        return value
    mean, mean_axes = found
    return centring.a if mean.data is centring.a and mean_axes == axes else value


class AbsorbScaleAndBias(Pattern):
    """layer_normalization(x, ones) * scale -> layer_normalization(x, scale)
    rms_normalization(x, ones) * scale -> rms_normalization(x, scale)
    layer_normalization(x, scale) + bias -> layer_normalization(x, scale, bias)

    The new operand has the shape of the normalised axes, and the normalisation has no other reader.
    """

    roots = (ops.MulOp, ops.AddOp)
    producers = (
        ops.LayerNormalizationOp,
        ops.RMSNormalizationOp,
    )

    def rewrite(self, op: ops.MulOp | ops.AddOp, edit: Editor) -> None:
        scales = isinstance(op, ops.MulOp)
        for normalised, operand in either_order(op):
            norm = sole_source(normalised, NpuOp, op)
            if not isinstance(norm, _Normalization) or operand is normalised:
                continue
            is_plain = len(norm.inputs) == 2 and len(norm.results) == 1
            has_room = is_filled_with(norm.scale, 1) if scales else isinstance(norm, ops.LayerNormalizationOp)
            if is_plain and has_room and (fitted := _shaped_like_scale(operand, norm, edit)) is not None:
                operands = (fitted,) if scales else (norm.scale, fitted)
                edit.replace(op, edit.add_like(norm, norm.x, *operands).result)
                return


def _shaped_like_scale(value: SSAValue, norm: _Normalization, edit: Editor) -> SSAValue | None:
    """`value` with just the axes that `norm` normalises. A constant may have more in front, of size 1."""
    shape, given = edit.facts[norm.x].shape, edit.facts[value].shape
    if shape is None or given is None or len(given) > len(shape):
        return None
    sizes = shape[norm.axis :]
    if edit.facts[norm.scale].shape != sizes:
        return None
    if given == sizes:
        return value
    data, extra = constant_data(value), len(given) - len(sizes)
    if data is None or given != (1,) * extra + sizes:
        return None
    return edit.constant(data.reshaped(data.shape[extra:]))
