"""Linear quantization."""

from abc import ABC
from collections.abc import Sequence

from ... import dims
from ...core.fields import BoolProperty, Input, IntProperty, OptionalInput
from ...dtypes import (
    BF16,
    COMPACT,
    F8E8M0FNU,
    F16,
    F32,
    F64,
    FLOAT8,
    I8,
    I16,
    I32,
    UI8,
    UI16,
    Array,
    DType,
    round_to,
    widen,
)
from ...inference import Fact, Inference, normalize_axis
from ...support.errors import OpError
from ...support.lazy_numpy import np
from ..cast import convert
from ..common.checks import along, check_arrays, dtype_of_array, dtype_of_code, holds_several, require_shape
from .bases import DequantizeOp, QuantizedOp, QuantizeOp, ScalingOp

__all__ = ["DequantizeLinearOp", "DynamicQuantizeLinearOp", "QuantizeLinearOp"]

BYTES = frozenset({I8, UI8})
_QUANTIZED = BYTES | {I16, UI16} | FLOAT8 | (COMPACT - {F8E8M0FNU})
REAL = frozenset({F16, BF16, F32})


class _LinearOp(ScalingOp, ABC):
    block_size = IntProperty(0)
    output_dtype = IntProperty(0)

    @property
    def is_blocked(self) -> bool:
        return self.block_size != 0

    def _check_granularity(self, facts: Inference, x: Fact, scale: Fact, zero_point: Fact | None) -> None:
        """Require one scale and zero point for the whole of `x`, for each index, or for each block."""
        if self.block_size < 0:
            raise OpError(f"'block_size' can't be negative, but is {self.block_size}")
        if not self.block_size:
            scale.require_rank("without 'block_size', the scale", 0, 1)
        if zero_point is not None and any(holds_several(facts, fact) for fact in (scale, zero_point)):
            facts.unify_shapes(scale.shape, zero_point.shape, "the scale and the zero point")
        if x.shape is not None and holds_several(facts, scale):
            axis = normalize_axis(self.axis, len(x.shape))
            shape = list(x.shape)
            if self.block_size:
                shape[axis] = dims.ceildiv(shape[axis], self.block_size)
            require_shape(facts, scale, shape if self.block_size else (shape[axis],), "the scale")

    def _spread(self, parameter: Array, x: Array) -> Array:
        """A scale or a zero point, made to broadcast against `x`."""
        parameter = widen(parameter)
        if parameter.size == 1:
            return parameter.reshape(())
        axis = self.axis % x.ndim
        if not self.block_size:
            return along(parameter, axis, x.ndim)
        return parameter.take(np.arange(x.shape[axis], dtype=np.intp) // self.block_size, axis)


def quantize(ratio: Array, zero_point: Array | int, dtype: DType) -> Array:
    """`ratio` rounded, shifted and clamped to an integer type. As in onnxruntime, NaN becomes the least."""
    shifted = np.rint(ratio) + zero_point
    return np.fmin(np.fmax(shifted, dtype.info.min), dtype.info.max).astype(dtype.numpy)


class QuantizeLinearOp(_LinearOp, QuantizeOp):
    """`x / y_scale`, rounded to nearest even, plus `y_zero_point`, clamped to the result's range.

    There is one scale, one for each index of `axis`, or one for each `block_size` indices. The result has
    the zero point's element type, or the one that `output_dtype` names by its ONNX number, or else ui8. The
    division is in the scale's type, or f32 for f8E8M0FNU, unless `precision` names another. Without
    `saturate`, an 8-bit float overflows to infinity or NaN.
    """

    name = "npu.quantize_linear"
    x = Input(REAL | {I32}, shared=False)
    y_scale = Input(REAL | {I32, F8E8M0FNU}, shared=False)
    y_zero_point = OptionalInput(_QUANTIZED, shared=False)
    saturate = BoolProperty(True)

    def infer(self, facts: Inference, x: Fact, scale: Fact, zero_point: Fact | None) -> Fact:
        self._check_granularity(facts, x, scale, zero_point)
        self.division_dtype(scale.dtype)
        return x.retyped(self._result_dtype(zero_point and zero_point.dtype))

    def _result_dtype(self, zero_point: DType | None) -> DType:
        if not self.output_dtype:
            return zero_point or UI8
        asked = dtype_of_code(self.output_dtype, _QUANTIZED, "output_dtype")
        if zero_point not in (None, asked):
            raise OpError(f"'output_dtype' names {asked}, but the zero point has element type {zero_point}")
        return asked

    def division_dtype(self, scale: DType) -> DType:
        """The type in which `x` is divided by a scale of the type `scale`."""
        if code := _PRECISION.__get__(self, type(self)):
            return dtype_of_code(code, REAL | {F64}, "precision")
        return scale.carrier if scale.carrier.is_float else F64

    def compute(self, x: Array, scale: Array, zero_point: Array | None) -> Array:
        check_arrays(self, x, scale, zero_point)
        dtype = self._result_dtype(None if zero_point is None else dtype_of_array(zero_point))
        real = self.division_dtype(dtype_of_array(scale))
        ratio = widen(round_to(widen(round_to(x, real)) / self._spread(round_to(scale, real), x), real))
        offset = 0 if zero_point is None else self._spread(zero_point, x)
        if dtype.carrier.is_float:
            return convert(ratio if zero_point is None else ratio + offset, dtype, saturate=self.saturate)
        return quantize(ratio, offset, dtype)


# ONNX's attribute has the name of the class variable that guides mixed precision, so it is added by hand.
_PRECISION = IntProperty(0)
_PRECISION.name = "precision"
QuantizeLinearOp.property_fields = {**QuantizeLinearOp.property_fields, "precision": _PRECISION}


class DequantizeLinearOp(_LinearOp, DequantizeOp):
    """`(x - x_zero_point) * x_scale`, with scales laid out as for `npu.quantize_linear`.

    The result has the scale's element type, or the one that `output_dtype` names by its ONNX number.
    """

    name = "npu.dequantize_linear"
    x = Input(_QUANTIZED | {I32})
    x_scale = Input(REAL | {F8E8M0FNU}, shared=False)
    x_zero_point = OptionalInput(_QUANTIZED | {I32})

    def infer(self, facts: Inference, x: Fact, scale: Fact, zero_point: Fact | None) -> Fact:
        self._check_granularity(facts, x, scale, zero_point)
        code = self.output_dtype
        if not code and scale.dtype not in REAL:
            raise OpError(f"with a scale of {scale.dtype}, 'output_dtype' must name the result's type")
        return x.retyped(dtype_of_code(code, REAL, "output_dtype") if code else scale.dtype)

    def compute(self, x: Array, scale: Array, zero_point: Array | None) -> Array:
        check_arrays(self, x, scale, zero_point)
        # f32 holds every difference of two narrower operands exactly.
        result = x.astype(np.int64 if x.dtype == np.int32 else np.float32)
        if zero_point is not None:
            result -= self._spread(zero_point, x)
        result = result.astype(np.float32, copy=False)
        result *= self._spread(scale, x)
        return result


class DynamicQuantizeLinearOp(QuantizedOp):
    """Quantizes to ui8 over the range of `x` and 0. Also gives the scale and the zero point."""

    name = "npu.dynamic_quantize_linear"
    x = Input(frozenset({F32}), shared=False)
    result_range = (3, 3)

    def infer(self, facts: Inference, x: Fact) -> Sequence[Fact]:
        return x.retyped(UI8), Fact(F32, ()), Fact(UI8, ())

    def compute(self, x: Array) -> tuple[Array, ...]:
        least, most = x.min(initial=0), x.max(initial=0)
        scale = np.float32(1) if least == most else (most - least) / 255
        zero_point = quantize(-least / scale, 0, UI8)
        return quantize(x / scale, zero_point, UI8), np.asarray(scale), zero_point
