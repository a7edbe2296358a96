"""Fusions into convolutions, and into other ops that scale and shift each channel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ...analysis.ranges import Range
from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import F32, Array, DType, round_to, widen
from ...dialects.npu.inference import Shape
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.quantized.bases import DequantizeOp
from ...dialects.npu.rewrite import units
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.features import Features
from ...dialects.npu.rewrite.matching import either_order, is_filled_with, sole_source
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.tensors.data import INLINE_BYTES, TensorData
from ..deferred import derived
from .activations import starts_hard_sigmoid
from .quantized_filters import fold_into_quantized

# Any more, and a scaled weight could overflow where the scaled result did not.
_LARGEST_SCALE = 1e12
_HARMLESS_SHRINKING = 2.0**-8
"""A scale down to this leaves 16 bits of the smallest normal f32."""


class _Affine(NamedTuple):
    """`value * scale + shift`, with one of each for each channel."""

    value: SSAValue
    scale: Array
    shift: Array


def _exact(data: TensorData) -> Array:
    """The elements as f64."""
    return widen(data.array()).astype(np.float64)


def _per_channel(value: SSAValue, shape: Shape, axis: int) -> Array | None:
    """The elements of `value`, if it is a constant that varies along `axis` of `shape` at most."""
    if (data := constant_data(value)) is None or len(data.shape) > len(shape):
        return None
    padded = (1,) * (len(shape) - len(data.shape)) + data.shape
    fits = data.size == padded[axis] and data.size in (1, shape[axis])
    return _exact(data).ravel() if fits else None


def _only_infers(op: ops.BatchNormalizationOp) -> bool:
    return not op.training_mode and len(op.results) == 1


def _affine_of(op: NpuOp, shape: Shape, axis: int) -> _Affine | None:
    """`op` as a constant scale and shift along `axis` of a value of `shape`. None if it is none."""
    one, zero = np.ones(1), np.zeros(1)
    if isinstance(op, ops.BatchNormalizationOp):
        parts = [_exact(data) for data in map(constant_data, op.inputs[1:]) if data is not None]
        if not _only_infers(op) or len(parts) < 4:
            return None
        gain, bias, mean, variance = parts
        scale = gain / np.sqrt(variance + op.epsilon)
        return _Affine(op.x, scale, bias - mean * scale)
    for value, other in either_order(op):
        if constant_data(value) is not None or (given := _per_channel(other, shape, axis)) is None:
            continue
        if isinstance(op, ops.AddOp):
            return _Affine(value, one, given)
        if isinstance(op, ops.MulOp):
            return _Affine(value, given, zero)
        if value is op.operands[0]:
            subtracts = isinstance(op, ops.SubOp)
            return _Affine(value, one, -given) if subtracts else _Affine(value, 1 / given, zero)
    return None


@dataclass
class FoldIntoChannels(Pattern):
    """f(x, w, b) * scale + shift -> f(x, w * scale, b * scale + shift)
    batch_normalization(mat_mul(x, w)) -> gemm(x, w * scale, shift)

    `f` is a convolution, a transposed one, a gemm or a batch normalisation, with no other reader. The scale
    and shift are constant for each channel, and come from an add, sub, mul, div or batch normalisation. The
    ops stay if a shared weight would be copied, or if the new constants wouldn't fit their type.

    A transpose may stand between the two ops, and then comes last. If a DQ gives the weights of a
    convolution, they stay integers: the factors go into a scale for each channel, and the bias becomes a
    float, which a runtime quantises itself. A product of dequantised values stays, being a Q/DQ unit already.
    """

    roots = (ops.BatchNormalizationOp, ops.AddOp, ops.SubOp, ops.MulOp, ops.DivOp)
    producers = (
        ops.ConvOp,
        ops.ConvTransposeOp,
        ops.GemmOp,
        ops.MatMulOp,
        ops.BatchNormalizationOp,
        ops.TransposeOp,
    )

    features: Features

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        for value in op.operands[:2]:
            transpose = sole_source(value, ops.TransposeOp, op)
            if transpose is not None and not isinstance(op, ops.BatchNormalizationOp):
                source = self._weighted(transpose.data, transpose, edit)
            else:
                source = self._weighted(value, op, edit)
            if source is not None and not starts_hard_sigmoid(op):
                self._fold(op, source, transpose, edit)
                return

    def _fold(self, op: NpuOp, source: NpuOp, transpose: ops.TransposeOp | None, edit: Editor) -> None:
        """Take `op` into `source`, whose result it reads directly or through `transpose`."""
        result = edit.facts[source.result]
        shape = result.shape or ()
        if len(shape) < 2 or not isinstance(channels := shape[1], int) or not result.dtype.is_float:
            return
        # A gemm's weights belong to its last axis, which is axis 1 only in a matrix.
        if isinstance(source, ops.GemmOp) and len(shape) != 2:
            return
        read, axis = (
            (transpose.result, transpose.order(len(shape)).index(1)) if transpose else (source.result, 1)
        )
        if (shape := edit.facts[read].shape) is None:
            return
        with np.errstate(all="ignore"):
            affine = _affine_of(op, shape, axis)
        if affine is None or affine.value is not read or edit.facts[op.result].shape != shape:
            return
        scale, shift = (np.broadcast_to(part, channels) for part in affine[1:])
        if (np.abs(scale) <= _LARGEST_SCALE).all() and (fused := self._fused(source, scale, shift, edit)):
            edit.replace(op, edit.add_like(transpose, fused).result if transpose else fused)

    def _weighted(self, value: SSAValue, reader: NpuOp, edit: Editor) -> NpuOp | None:
        """The op that gives `value`, if it has weights that can take in what `reader` does."""
        source = sole_source(value, NpuOp, reader)
        if isinstance(source, ops.BatchNormalizationOp):
            return source if _only_infers(source) else None
        if isinstance(source, ops.MatMulOp | ops.GemmOp) and units.reads_dequantized(source):
            return None
        if isinstance(source, ops.MatMulOp):
            is_matrix = edit.facts[source.a].rank == edit.facts[source.b].rank == 2
            return source if is_matrix and isinstance(reader, ops.BatchNormalizationOp) else None
        return source if isinstance(source, ops.ConvOp | ops.ConvTransposeOp | ops.GemmOp) else None

    def _fused(self, source: NpuOp, scale: Array, shift: Array, edit: Editor) -> SSAValue | None:
        """Insert and return `source` with its channels scaled and shifted. None if that can't be done."""
        x, weight, bias, *rest = source.inputs if len(source.inputs) > 2 else (*source.inputs, None)
        assert weight is not None
        dequantize = producer(weight)
        if isinstance(source, ops.ConvOp | ops.ConvTransposeOp) and isinstance(dequantize, DequantizeOp):
            return fold_into_quantized(source, dequantize, scale, shift, self.features, edit)
        new_bias = _shifted_bias(source, bias, scale, shift, edit.facts[bias or weight].dtype)
        if new_bias is None:
            return None
        if (scale != 1).any():
            data = constant_data(weight)
            if data is None or (weight.has_more_than_one_use() and data.nbytes > INLINE_BYTES):
                return None
            if (scaled := _scaled(source, data, scale)) is None:
                return None
            weight = edit.constant(scaled)
        operands = x, weight, edit.constant(new_bias) if bias or new_bias.any() else None, *rest
        if isinstance(source, ops.MatMulOp):
            return edit.add(ops.GemmOp, *operands)
        has_beta = isinstance(source, ops.GemmOp) and source.beta != 1
        return edit.add_like(source, *operands, **({"beta": 1.0} if has_beta else {})).result


@np.errstate(all="ignore")
def _shifted_bias(op: NpuOp, bias: SSAValue | None, scale: Array, shift: Array, dtype: DType) -> Array | None:
    """`bias * scale + shift`. None if that overflows, or if `bias` is no constant along the channels."""
    if bias is not None:
        if (data := constant_data(bias)) is None or data.size not in (1, scale.size):
            return None
        is_row = data.shape[-1:] in ((), (data.size,))
        if isinstance(op, ops.GemmOp) and not is_row:
            return None
        beta = op.beta if isinstance(op, ops.GemmOp) else 1
        shift = _exact(data).ravel() * beta * scale + shift
    rounded = round_to(shift, dtype)
    return rounded if np.isfinite(widen(rounded)).all() else None


def _scaled(source: NpuOp, weight: TensorData, scale: Array) -> TensorData | None:
    """The `weight` of `source` with each output channel scaled. None if its type can't hold that."""
    if isinstance(source, ops.ConvTransposeOp):
        groups = source.group
        view = groups, weight.shape[0] // groups, weight.shape[1], -1
        factors = scale.reshape(groups, 1, -1, 1)
    elif isinstance(source, ops.MatMulOp) or (isinstance(source, ops.GemmOp) and not source.transB):
        view, factors = weight.shape, scale.reshape(1, -1)
    else:
        view, factors = (scale.size, -1), scale.reshape(-1, 1)
    if not weight.size or not _survives_scaling(weight, view, factors):
        return None

    def compute() -> Array:
        wide = widen(weight.array()).reshape(view)
        return round_to(wide * factors.astype(wide.dtype), weight.dtype)

    return derived(weight.dtype, weight.shape, [weight], compute)


@np.errstate(all="ignore")
def _survives_scaling(weight: TensorData, view: tuple[int, ...], factors: Array) -> bool:
    """Whether `weight`, in the shape `view`, can be multiplied by `factors` without overflow or underflow."""
    dtype, sizes = weight.dtype, np.abs(factors)
    least, most = float(sizes.min(where=sizes != 0, initial=1)), float(sizes.max())
    # The factors are rounded too, before they are applied.
    if least < float((F32 if dtype.is_narrow else dtype).info.smallest_normal):
        return False
    # Most weights are decided here: unread, or read once a piece at a time.
    may_underflow = dtype.is_narrow or least < _HARMLESS_SHRINKING
    if not may_underflow and (most <= 1 or Range.of(weight).peak * most < float(dtype.info.max) / 2):
        return True
    before = np.abs(widen(weight.array()).reshape(view))
    before = np.where(np.isfinite(before), before, 0)
    sizes = sizes.astype(before.dtype)
    after = widen(round_to(before * sizes, dtype))
    if not np.isfinite(after).all():
        return False
    normal = float(dtype.info.smallest_normal)
    if not dtype.is_narrow:
        return not ((before >= normal) & (sizes != 0) & (after < normal * _HARMLESS_SHRINKING)).any()
    # Narrow weights are often subnormal, which matters only beside the channel's other weights.
    within_channel = tuple(axis for axis, size in enumerate(sizes.shape) if size == 1)
    peaks = before.max(within_channel, keepdims=True)
    error = np.abs(after - before * sizes.astype(np.float64))
    return bool((error <= float(dtype.info.eps) * peaks.astype(np.float64) * sizes).all())


class PadInWindow(Pattern):
    """conv(pad(x, a), w, pads = b) -> conv(x, w, pads = a + b)
    average_pool(pad(x, a), pads = b) -> average_pool(x, pads = a + b, count_include_pad)

    The pad adds zeros to spatial axes only, and has no other reader. A pool must count any padding of its
    own, have no `ceil_mode`, and be larger than the padding; its image must be known not to be empty.
    """

    roots = (ops.ConvOp, ops.AveragePoolOp)
    producers = (ops.PadOp,)

    def rewrite(self, op: ops.ConvOp | ops.AveragePoolOp, edit: Editor) -> None:
        pad = sole_source(op.x, ops.PadOp, op)
        if pad is None or op.keeps_size or (added := _spatial_zeros(pad, edit)) is None:
            return
        # Under `auto_pad`, runtimes ignore `pads`.
        own = (op.auto_pad == "NOTSET" and op.pads) or (0,) * len(added)
        total = [a + b for a, b in zip(own, added)]
        changes: dict[str, object] = {"pads": total, "auto_pad": "NOTSET"}
        if isinstance(op, ops.AveragePoolOp):
            # onnxruntime wants a pool's padding to be smaller than its kernel.
            is_small = all(amount < size for amount, size in zip(total, op.kernel_shape * 2))
            skips_own_padding = any(own) and not op.count_include_pad
            # A runtime may refuse an empty image that it would have taken once it was padded.
            has_pixels = all(edit.facts.at_least(size, 1) for size in (edit.facts[pad.data].shape or ())[2:])
            if op.ceil_mode or skips_own_padding or not is_small or not has_pixels:
                return
            changes["count_include_pad"] = True
        edit.replace(op, edit.add_like(op, pad.data, *op.inputs[1:], **changes).result)


def _spatial_zeros(pad: ops.PadOp, edit: Editor) -> list[int] | None:
    """How many zeros `pad` puts before each spatial axis, then after each. None if it does anything else."""
    rank = edit.facts[pad.data].rank
    fills_zeros = pad.constant_value is None or is_filled_with(pad.constant_value, 0.0)
    if pad.mode != "constant" or rank is None or not fills_zeros:
        return None
    pads, axes = edit.facts[pad.pads].ints, range(rank) if pad.axes is None else edit.facts[pad.axes].ints
    if pads is None or axes is None or min(pads, default=0) < 0:
        return None
    given = {axis % rank: (pads[i], pads[i + len(axes)]) for i, axis in enumerate(axes)}
    if any(given.get(axis, (0, 0)) != (0, 0) for axis in (0, 1)):
        return None
    return [given.get(axis, (0, 0))[side] for side in (0, 1) for axis in range(2, rank)]
