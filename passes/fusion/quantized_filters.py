"""Scales and shifts the channels of a convolution whose weights a DQ gives, and keeps those as integers."""

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.dtypes import Array, DType, round_to, widen
from ...dialects.npu.ops.common.checks import along
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.quantized.bases import DequantizeOp
from ...dialects.npu.rewrite import units
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.features import Feature, Features
from ...dialects.npu.rewrite.matching import number_in
from ...dialects.npu.tensors.data import INLINE_BYTES, TensorData
from ..deferred import derived

_LARGEST_BIAS = 2**30
"""In steps of the i32 sum. The other half of its range is left for the products."""


@np.errstate(all="ignore")
def fold_into_quantized(
    convolution: ops.ConvOp | ops.ConvTransposeOp,
    weights: DequantizeOp,
    factors: Array,
    shift: Array,
    features: Features,
    edit: Editor,
) -> SSAValue | None:
    """Insert and return `convolution * factors + shift`, with one of each for each channel. None if unsafe.

    `weights` is the op that gives the convolution's weights.
    """
    axis = 1 if isinstance(convolution, ops.ConvTransposeOp) else 0
    x, _, bias = (*convolution.inputs, None)[:3]
    data, scales, zeros = (constant_data(value) for value in (*weights.inputs, None)[:3])
    old_bias = np.zeros(1) if bias is None else _real_elements(bias)
    if data is None or scales is None or old_bias is None or (zeros is None and weights.zero_point):
        return None
    if not _has_scales_along(weights, data, axis, factors.size) or not scales.dtype.is_float:
        return None
    old_scales = np.broadcast_to(widen(scales.array()).ravel(), factors.shape)
    zero_points = np.broadcast_to(
        0 if zeros is None else zeros.array().astype(np.int64).ravel(), factors.shape
    )
    is_shared = not weights.result.has_one_use() or not weights.operands[0].has_one_use()
    may_change = not is_shared or data.nbytes <= INLINE_BYTES
    signs = (
        _signs_for_integers(data, zero_points, factors, axis) if may_change else np.ones(factors.size, int)
    )
    # A channel of zeros keeps its scale, since runtimes divide by that.
    new_scales = round_to(old_scales * np.where(signs == 0, 1, factors * signs), scales.dtype)
    new_bias = round_to(old_bias * factors + shift, edit.facts[weights.result].dtype)
    is_per_tensor = units.is_per_tensor(weights) and bool((new_scales == new_scales[0]).all())
    if not is_per_tensor and Feature.PER_AXIS_SCALES not in features:
        return None
    if not _is_in_range(x, widen(new_scales), widen(new_bias), scales.dtype):
        return None
    integers = weights.operands[0]
    if (signs != 1).any():
        integers = edit.constant(_times_signs(data, zero_points, signs, axis))
    if is_per_tensor:
        parameters = edit.constant(new_scales[:1].reshape(scales.shape)), weights.zero_point
    else:
        parameters = edit.constant(new_scales), zeros and edit.constant(round_to(zero_points, data.dtype))
    scaled = edit.add_like(weights, integers, *parameters, **({} if is_per_tensor else {"axis": axis})).result
    return edit.add_like(convolution, x, scaled, edit.constant(new_bias) if new_bias.any() else None).result


def _has_scales_along(op: DequantizeOp, data: TensorData, axis: int, channels: int) -> bool:
    """Whether `data` holds integers with all `channels` along `axis`, and no other axis varies in scale."""
    if not data.dtype.carrier.is_integer or not data.size or data.shape[axis] != channels:
        return False
    return units.is_per_tensor(op) or (not op.is_blocked and op.axis % len(data.shape) == axis)


def _real_elements(value: SSAValue) -> Array | None:
    """The elements of a constant, or of a DQ of constants, as flat f64. None for any other value."""
    if (data := constant_data(value)) is not None:
        return widen(data.array()).astype(np.float64).ravel()
    if not isinstance(source := producer(value), DequantizeOp):
        return None
    operands = [constant_data(operand) for operand in source.inputs]
    if any(data is None or data.dtype.kind == "stored" for data in operands):
        return None
    return widen(source.evaluate([data and data.array() for data in operands])[0]).astype(np.float64).ravel()


def _signs_for_integers(data: TensorData, zero_points: Array, factors: Array, axis: int) -> Array:
    """The sign of each factor, or 1 where the integers can't be negated and so the scale must take it."""
    signs = np.sign(factors).astype(np.int64)
    if (signs < 0).any():
        integers = np.moveaxis(data.array(), axis, 0).reshape(factors.size, -1).astype(np.int32)
        least, most = 2 * zero_points - integers.max(1), 2 * zero_points - integers.min(1)
        signs[(signs < 0) & ((least < data.dtype.info.min) | (most > data.dtype.info.max))] = 1
    return signs


def _times_signs(data: TensorData, zero_points: Array, signs: Array, axis: int) -> TensorData:
    """`data` with the distance of each integer from its zero point multiplied by its channel's sign."""
    zero, sign = (along(part.astype(np.int32), axis, len(data.shape)) for part in (zero_points, signs))

    def compute() -> Array:
        return round_to((data.array().astype(np.int32) - zero) * sign + zero, data.dtype)

    return derived(data.dtype, data.shape, [data], compute)


def _is_in_range(x: SSAValue | None, scales: Array, bias: Array, dtype: DType) -> bool:
    """Whether the new `scales` of the weights are normal numbers, and `bias` fits the i32 sum over `x`."""
    sizes = np.abs(scales).astype(np.float64)
    if not (
        np.isfinite(bias).all() and np.isfinite(sizes).all() and sizes.min() >= dtype.info.smallest_normal
    ):
        return False
    source = None if x is None else units.dequantize_before(x)
    step = source and number_in(source.scale)
    return step is None or bool((np.abs(bias) <= _LARGEST_BIAS * abs(step) * sizes).all())
