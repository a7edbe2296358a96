"""Normalisations that are spelled out in primitives."""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import F32, DType, round_to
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


def _filled(edit: Editor, number: float, dtype: DType, shape: tuple[int, ...]) -> SSAValue:
    return edit.constant(InlineData(dtype, shape, round_to(number, dtype).tobytes()))


def _mean(value: SSAValue, reader: NpuOp, edit: Editor) -> tuple[ops.ReduceMeanOp, tuple[int, ...]] | None:
    mean = sole_source(value, ops.ReduceMeanOp, reader)
    axes = mean and mean.keepdims and reduced_axes(mean, edit)
    return (mean, axes) if mean and axes else None


class DivideAtOnce(Pattern):
    """`x * (1 / y)` is `x / y`."""

    roots = (ops.MulOp,)

    def rewrite(self, op: ops.MulOp, edit: Editor) -> None:
        for x, other in either_order(op):
            inverse = sole_source(other, NpuOp, op)
            is_quotient = isinstance(inverse, ops.DivOp) and number_in(inverse.a) == 1
            if inverse is None or x is other or not (is_quotient or isinstance(inverse, ops.ReciprocalOp)):
                continue
            divisor = inverse.inputs[-1]
            assert divisor is not None
            if (
                edit.facts[x].dtype.is_float
                and edit.facts[divisor].rank == edit.facts[other].rank is not None
            ):
                edit.replace(op, edit.add(ops.DivOp, x, divisor))
                return


@dataclass
class FuseNormalization(Pattern):
    """`d / sqrt(mean(d * d) + epsilon)`, where `d` is `x - mean(x)` or, for the RMS, `x` itself."""

    roots = (ops.DivOp,)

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
            is_square = (isinstance(square, ops.PowOp) and number_in(square.y) == 2) or (
                isinstance(square, ops.MulOp) and square.a is square.b
            )
            if square and is_square and square.operands[0] is op.a:
                self._fuse(op, square, axes, epsilon, edit)

    def _fuse(
        self, op: ops.DivOp, square: NpuOp, axes: tuple[int, ...], epsilon: float, edit: Editor
    ) -> None:
        x, shape, centring = op.a, edit.facts[op.a].shape, producer(op.a)
        if shape is None or edit.facts[op.result].shape != shape or axes != tuple(range(axes[0], len(shape))):
            return
        if isinstance(centring, ops.SubOp) and all(use.operation in (op, square) for use in x.uses):
            found = _mean(centring.b, centring, edit)
            x = centring.a if found and found[0].data is centring.a and found[1] == axes else x
        sizes = tuple(size for size in shape[axes[0] :] if isinstance(size, int) and size)
        is_fixed = len(sizes) == len(axes) and np.prod(sizes) <= _MAX_NORMALISED_ELEMENTS
        op_class = ops.RMSNormalizationOp if x is op.a else ops.LayerNormalizationOp
        feature = Feature.RMS_NORMALIZATION if x is op.a else Feature.LAYER_NORMALIZATION
        if is_fixed and feature in self.features:
            scale = _filled(edit, 1, F32, sizes)
            edit.replace(op, edit.add(op_class, x, scale, axis=-len(axes), epsilon=epsilon))
        elif x is not op.a and axes[0] == 2 and isinstance(channels := shape[1], int):
            # A layer norm is left for runtimes to recognise. onnxruntime can't normalise an empty image.
            if (is_fixed and len(axes) == 1) or not all(edit.facts.at_least(size, 1) for size in shape[1:]):
                return
            scale, bias = (_filled(edit, number, F32, (channels,)) for number in (1, 0))
            edit.replace(op, edit.add(ops.InstanceNormalizationOp, x, scale, bias, epsilon=epsilon))


class AbsorbScaleAndBias(Pattern):
    """A normalisation without a scale, or without a bias, takes the one that follows it."""

    roots = (ops.MulOp, ops.AddOp)

    def rewrite(self, op: ops.MulOp | ops.AddOp, edit: Editor) -> None:
        for normalised, factor in either_order(op):
            source = sole_source(normalised, NpuOp, op)
            if (
                not isinstance(source, ops.LayerNormalizationOp | ops.RMSNormalizationOp)
                or len(source.inputs) != 2
            ):
                continue
            sizes, data = edit.facts[source.scale].shape, constant_data(factor)
            shape, given = edit.facts[source.x].shape, edit.facts[factor].shape
            if len(source.results) > 1 or shape is None or given is None or sizes != shape[source.axis :]:
                continue
            extra = len(given) - len(sizes or ())
            fits = given[extra:] == sizes and (extra == 0 or (data is not None and set(given[:extra]) == {1}))
            takes = (
                is_filled_with(source.scale, 1) if isinstance(op, ops.MulOp) else source.result_range[1] > 1
            )
            if fits and takes and extra >= 0 and len(given) <= len(shape) and factor is not normalised:
                if extra and data is not None:
                    factor = edit.constant(data.reshaped(data.shape[extra:]))
                operands = (factor,) if isinstance(op, ops.MulOp) else (source.scale, factor)
                edit.replace(op, edit.add_like(source, source.x, *operands).result)
                return
