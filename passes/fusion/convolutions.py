"""Fusions into convolutions, and into other ops that scale and shift each channel."""

from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import Array, round_to, widen
from ...dialects.npu.inference import Shape
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.matching import either_order, is_filled_with, sole_source
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.tensors.data import INLINE_BYTES, TensorData
from ..deferred import derived

# Any more, and a scaled weight could overflow where the scaled result did not.
_LARGEST_SCALE = 1e12


class _Affine(NamedTuple):
    """`value * scale + shift`, with one of each for each channel."""

    value: SSAValue
    scale: Array
    shift: Array


def _exact(data: TensorData) -> Array:
    return widen(data.array()).astype(np.float64)


def _per_channel(value: SSAValue, shape: Shape) -> Array | None:
    """The elements of a constant that varies along axis 1 of `shape` at most."""
    if (data := constant_data(value)) is None or len(data.shape) > len(shape):
        return None
    padded = (1,) * (len(shape) - len(data.shape)) + data.shape
    fits = data.size == padded[1] and data.size in (1, shape[1])
    return _exact(data).ravel() if fits else None


def _affine_of(op: NpuOp, shape: Shape) -> _Affine | None:
    one, zero = np.ones(1), np.zeros(1)
    if isinstance(op, ops.BatchNormalizationOp):
        parts = [_exact(data) for data in map(constant_data, op.inputs[1:]) if data is not None]
        if op.training_mode or len(op.results) > 1 or len(parts) < 4:
            return None
        scale = parts[0] / np.sqrt(parts[3] + op.epsilon)
        return _Affine(op.x, scale, parts[1] - parts[2] * scale)
    for value, other in either_order(op):
        is_first = value is op.operands[0]
        if constant_data(value) is None and (given := _per_channel(other, shape)) is not None:
            if isinstance(op, ops.AddOp):
                return _Affine(value, one, given)
            if isinstance(op, ops.MulOp):
                return _Affine(value, given, zero)
            if is_first:
                return (
                    _Affine(value, one, -given)
                    if isinstance(op, ops.SubOp)
                    else _Affine(value, 1 / given, zero)
                )
    return None


class FoldIntoChannels(Pattern):
    """A scale and a shift of each channel go into the weights and the bias of the op before."""

    roots = (ops.BatchNormalizationOp, ops.AddOp, ops.SubOp, ops.MulOp, ops.DivOp)

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        source = next((s for value in op.operands[:2] if (s := self._weighted(value, op, edit))), None)
        if source is None:
            return
        result = edit.facts[source.result]
        shape = result.shape or ()
        if len(shape) < 2 or not isinstance(channels := shape[1], int) or not result.dtype.is_float:
            return
        with np.errstate(all="ignore"):
            affine = _affine_of(op, shape)
        if affine is None or affine.value is not source.result or edit.facts[op.result].shape != shape:
            return
        scale, shift = (np.broadcast_to(part, channels) for part in affine[1:])
        if (np.abs(scale) <= _LARGEST_SCALE).all() and (fused := self._fused(source, scale, shift, edit)):
            edit.replace(op, fused)

    def _weighted(self, value: SSAValue, reader: NpuOp, edit: Editor) -> NpuOp | None:
        source = sole_source(value, NpuOp, reader)
        if isinstance(source, ops.BatchNormalizationOp):
            return None if source.training_mode or len(source.results) > 1 else source
        if isinstance(source, ops.MatMulOp):
            is_matrix = edit.facts[source.a].rank == edit.facts[source.b].rank == 2
            return source if is_matrix and isinstance(reader, ops.BatchNormalizationOp) else None
        return source if isinstance(source, ops.ConvOp | ops.ConvTransposeOp | ops.GemmOp) else None

    def _fused(self, source: NpuOp, scale: Array, shift: Array, edit: Editor) -> SSAValue | None:
        x, weight, bias, *rest = (*source.inputs, *(None,) * (len(source.inputs) < 3))
        assert weight is not None
        data, old_bias, scales = constant_data(weight), constant_data(bias), bool((scale != 1).any())
        if (bias is not None and (old_bias is None or old_bias.size not in (1, scale.size))) or (
            scales and not data
        ):
            return None
        if (
            isinstance(source, ops.GemmOp)
            and old_bias is not None
            and old_bias.shape[-1:] not in ((), (old_bias.size,))
        ):
            return None
        beta = source.beta if isinstance(source, ops.GemmOp) else 1
        dtype = edit.facts[bias or weight].dtype
        with np.errstate(all="ignore"):
            new_bias = round_to(
                shift if old_bias is None else _exact(old_bias).ravel() * beta * scale + shift, dtype
            )
        if not np.isfinite(widen(new_bias)).all():
            return None
        if scales and data is not None:
            is_shared = weight.has_more_than_one_use() and data.nbytes > INLINE_BYTES
            if is_shared or (scaled := _scaled(source, data, scale)) is None:
                return None
            weight = edit.constant(scaled)
        operands = x, weight, edit.constant(new_bias) if bias or new_bias.any() else None, *rest
        if isinstance(source, ops.MatMulOp):
            return edit.add(ops.GemmOp, *operands)
        return edit.add_like(source, *operands, **({} if beta == 1 else {"beta": 1.0})).result


def _scaled(source: NpuOp, weight: TensorData, scale: Array) -> TensorData | None:
    """None if a narrow type can't hold the result."""
    if isinstance(source, ops.ConvTransposeOp):
        groups = source.group
        view, factors = (
            (groups, weight.shape[0] // groups, weight.shape[1], -1),
            scale.reshape(groups, 1, -1, 1),
        )
    elif isinstance(source, ops.MatMulOp) or (isinstance(source, ops.GemmOp) and not source.transB):
        view, factors = weight.shape, scale
    else:
        view, factors = (scale.size, -1), scale.reshape(-1, 1)
    if not weight.size:
        return None

    def compute() -> Array:
        wide = widen(weight.array()).reshape(view)
        return round_to(wide * factors.astype(wide.dtype), weight.dtype)

    if weight.dtype.is_narrow:
        before, after = (np.abs(widen(array).reshape(view)) for array in (weight.array(), compute()))
        exact = before * np.abs(factors)
        # Overflow, or an underflow that matters beside the channel's other weights.
        if not (np.abs(after - exact) <= float(weight.dtype.info.eps) * before.max() * np.abs(factors)).all():
            return None
    return derived(weight.dtype, weight.shape, [weight], compute)


class PadInWindow(Pattern):
    """A convolution or an average pads with zeros by itself."""

    roots = (ops.ConvOp, ops.AveragePoolOp)

    def rewrite(self, op: ops.ConvOp | ops.AveragePoolOp, edit: Editor) -> None:
        pad = sole_source(op.x, ops.PadOp, op)
        if (
            pad is None
            or pad.mode != "constant"
            or op.keeps_size
            or (rank := edit.facts[pad.data].rank) is None
        ):
            return
        if pad.constant_value is not None and not is_filled_with(pad.constant_value, 0.0):
            return
        pads, axes = edit.facts[pad.pads].ints, range(rank) if pad.axes is None else edit.facts[pad.axes].ints
        if pads is None or axes is None or min(pads, default=0) < 0:
            return
        given = {axis % rank: (pads[i], pads[i + len(axes)]) for i, axis in enumerate(axes)}
        if any(given.get(axis, (0, 0)) != (0, 0) for axis in (0, 1)):
            return
        own = op.pads or (0,) * (2 * rank - 4)
        added = [given.get(axis, (0, 0))[side] for side in (0, 1) for axis in range(2, rank)]
        total = [a + b for a, b in zip(own, added)]
        changes: dict[str, object] = {"pads": total, "auto_pad": "NOTSET"}
        if isinstance(op, ops.AveragePoolOp):
            # onnxruntime wants a pool's padding to be smaller than its kernel.
            is_small = all(amount < size for amount, size in zip(total, op.kernel_shape * 2))
            if op.ceil_mode or (any(own) and not op.count_include_pad) or not is_small:
                return
            changes["count_include_pad"] = True
        # A runtime may refuse an empty image that it would have taken once it was padded.
        if all(edit.facts.at_least(size, 1) for size in (edit.facts[pad.data].shape or ())[2:]) or isinstance(
            op, ops.ConvOp
        ):
            edit.replace(op, edit.add_like(op, pad.data, *op.inputs[1:], **changes).result)
