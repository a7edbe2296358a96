"""Linear quantization."""

from abc import ABC
from collections.abc import Sequence
from functools import reduce

import numpy as np

from .. import dims
from ..dtypes import BF16, F16, F32, F64, FLOAT8, I8, I16, I32, UI8, UI16, Array, DType, round_to, widen
from ..errors import OpError
from ..facts import Fact, normalize_axis
from ..fields import BoolProperty, Input, IntProperty, OptionalInput
from ..inference import Inference
from ..op import NpuOp
from ..types import spec_of
from .cast import convert
from .layers import along, check_arrays, dtype_of_array, dtype_of_code, require_shape, stretch_to
from .matrix import matmul, matmul_shape

__all__ = ["DequantizeLinearOp", "DynamicQuantizeLinearOp", "MatMulIntegerOp", "QuantizeLinearOp"]

_BYTES = frozenset({I8, UI8})
_QUANTIZED = _BYTES | {I16, UI16} | FLOAT8
_REAL = frozenset({F16, BF16, F32})
_EXACT_TERMS = 2**24 // 255**2


class _QuantizedOp(NpuOp, ABC):
    quantized = True
    widens = False
    precision = "sensitive"


class _LinearOp(_QuantizedOp, ABC):
    axis = IntProperty(1)
    block_size = IntProperty(0)
    output_dtype = IntProperty(0)

    def _check_granularity(self, sizes: Inference, x: Fact, scale: Fact, zero_point: Fact | None) -> None:
        if self.block_size < 0:
            raise OpError(f"'block_size' can't be negative, but is {self.block_size}")
        if not self.block_size:
            scale.require_rank("without 'block_size', the scale", 0, 1)
        if zero_point is not None and any(_holds_several(sizes, fact) for fact in (scale, zero_point)):
            sizes.unify_shapes(scale.shape, zero_point.shape, "the scale and the zero point")
        if x.shape is not None and _holds_several(sizes, scale):
            axis = normalize_axis(self.axis, len(x.shape))
            shape = list(x.shape)
            if self.block_size:
                shape[axis] = dims.ceildiv(shape[axis], self.block_size)
            require_shape(sizes, scale, shape if self.block_size else (shape[axis],), "the scale")

    def _spread(self, parameter: Array, x: Array) -> Array:
        """A scale or a zero point, made to broadcast against `x`."""
        parameter = widen(parameter)
        if parameter.size == 1:
            return parameter.reshape(())
        axis = self.axis % x.ndim
        if not self.block_size:
            return along(parameter, axis, x.ndim)
        return parameter.take(np.arange(x.shape[axis], dtype=np.intp) // self.block_size, axis)


def _holds_several(sizes: Inference, fact: Fact) -> bool:
    return fact.size is not None and sizes.differ(fact.size, 1)


def _quantize(ratio: Array, zero_point: Array | int, dtype: DType) -> Array:
    """To an integer type. NaN becomes its least value, as in onnxruntime."""
    shifted = np.rint(ratio) + zero_point
    return np.fmin(np.fmax(shifted, dtype.info.min), dtype.info.max).astype(dtype.numpy)


class QuantizeLinearOp(_LinearOp):
    """`x / y_scale`, rounded to nearest even, plus `y_zero_point`, clamped to the result's range.

    There is one scale, one for each index of `axis`, or one for each `block_size` indices. The result has
    the zero point's element type, or the one that `output_dtype` names by its ONNX number, or else ui8. The
    division is in the scale's type unless `precision` names another. Without `saturate`, an 8-bit float
    overflows to infinity or NaN.
    """

    name = "npu.quantize_linear"
    x = Input(_REAL | {I32}, shared=False)
    y_scale = Input(_REAL | {I32}, shared=False)
    y_zero_point = OptionalInput(_QUANTIZED, shared=False)
    saturate = BoolProperty(True)

    def infer(self, sizes: Inference, x: Fact, scale: Fact, zero_point: Fact | None) -> Fact:
        self._check_granularity(sizes, x, scale, zero_point)
        self._division_dtype(scale.dtype)
        dtype = UI8 if zero_point is None else zero_point.dtype
        if self.output_dtype:
            asked = dtype_of_code(self.output_dtype, _QUANTIZED, "output_dtype")
            if zero_point is not None and asked is not dtype:
                raise OpError(f"'output_dtype' names {asked}, but the zero point has element type {dtype}")
            dtype = asked
        return x.retyped(dtype)

    def _division_dtype(self, scale: DType) -> DType:
        if code := _PRECISION.__get__(self, type(self)):
            return dtype_of_code(code, _REAL | {F64}, "precision")
        return scale if scale.is_float else F64

    def compute(self, x: Array, scale: Array, zero_point: Array | None) -> Array:
        check_arrays(self, x, scale, zero_point)
        dtype, real = spec_of(self.result.type).dtype, self._division_dtype(dtype_of_array(scale))
        ratio = widen(round_to(widen(round_to(x, real)) / self._spread(round_to(scale, real), x), real))
        offset = 0 if zero_point is None else self._spread(zero_point, x)
        if dtype.is_float:
            return convert(ratio if zero_point is None else ratio + offset, dtype, saturate=self.saturate)
        return _quantize(ratio, offset, dtype)


# ONNX's attribute has the name of the class variable that guides mixed precision, so it is added by hand.
_PRECISION = IntProperty(0)
_PRECISION.name = "precision"
QuantizeLinearOp.property_fields = {**QuantizeLinearOp.property_fields, "precision": _PRECISION}


class DequantizeLinearOp(_LinearOp):
    """`(x - x_zero_point) * x_scale`, with scales laid out as for `npu.quantize_linear`.

    The result has the scale's element type, or the one that `output_dtype` names by its ONNX number.
    """

    name = "npu.dequantize_linear"
    x = Input(_QUANTIZED | {I32})
    x_scale = Input(_REAL, shared=False)
    x_zero_point = OptionalInput(_QUANTIZED | {I32})

    def infer(self, sizes: Inference, x: Fact, scale: Fact, zero_point: Fact | None) -> Fact:
        self._check_granularity(sizes, x, scale, zero_point)
        code = self.output_dtype
        return x.retyped(dtype_of_code(code, _REAL, "output_dtype") if code else scale.dtype)

    def compute(self, x: Array, scale: Array, zero_point: Array | None) -> Array:
        check_arrays(self, x, scale, zero_point)
        # f32 holds every difference of two narrower operands exactly.
        result = x.astype(np.int64 if x.dtype == np.int32 else np.float32)
        if zero_point is not None:
            result -= self._spread(zero_point, x)
        result = result.astype(np.float32, copy=False)
        result *= self._spread(scale, x)
        return result


class DynamicQuantizeLinearOp(_QuantizedOp):
    """Quantizes to ui8 over the range of `x` and 0. Also gives the scale and the zero point."""

    name = "npu.dynamic_quantize_linear"
    x = Input(frozenset({F32}), shared=False)
    result_range = (3, 3)

    def infer(self, sizes: Inference, x: Fact) -> Sequence[Fact]:
        return x.retyped(UI8), Fact(F32, ()), Fact(UI8, ())

    def compute(self, x: Array) -> tuple[Array, ...]:
        least, most = x.min(initial=0), x.max(initial=0)
        scale = np.float32(1) if least == most else (most - least) / 255
        zero_point = _quantize(-least / scale, 0, UI8)
        return _quantize(x / scale, zero_point, UI8), np.asarray(scale), zero_point


class MatMulIntegerOp(_QuantizedOp):
    """`npu.mat_mul` of 8-bit integers less their zero points, summed in i32.

    A zero point is one number, or one for each row of `a` or each column of `b`.
    """

    name = "npu.mat_mul_integer"
    a = Input(_BYTES, shared=False)
    b = Input(_BYTES, shared=False)
    a_zero_point = OptionalInput(_BYTES, shared=False)
    b_zero_point = OptionalInput(_BYTES, shared=False)

    def infer(self, sizes: Inference, a: Fact, b: Fact, a_zero: Fact | None, b_zero: Fact | None) -> Fact:
        shape = matmul_shape(sizes, a.shape, b.shape)
        for name, matrix, zero, summed in (("a", a, a_zero, -1), ("b", b, b_zero, -2)):
            if zero is None:
                continue
            if zero.dtype is not matrix.dtype:
                raise OpError(
                    f"'{name}' has element type {matrix.dtype}, but its zero point has {zero.dtype}"
                )
            if matrix.shape is not None and _holds_several(sizes, zero):
                lines = [1, *matrix.shape] if matrix.rank == 1 else list(matrix.shape)
                kept = 1 if matrix.rank == 1 else lines[-3 - summed]
                lines[summed] = 1
                stretch_to(sizes, (kept,) if zero.rank == 1 else tuple(lines), zero, f"'{name}_zero_point'")
        return Fact(I32, shape)

    def compute(self, a: Array, b: Array, a_zero: Array | None, b_zero: Array | None) -> Array:
        check_arrays(self, a, b, a_zero, b_zero)
        if a_zero is not None and a_zero.ndim == 1:
            a_zero = a_zero[:, None]
        # Only floats reach BLAS, so the sum is taken in pieces short enough to be exact in f32.
        pieces = (slice(start, start + _EXACT_TERMS) for start in range(0, a.shape[-1] or 1, _EXACT_TERMS))
        products = (
            matmul(_less(a[..., piece], a_zero), _less(b[..., piece, :] if b.ndim > 1 else b[piece], b_zero))
            for piece in pieces
        )
        return reduce(np.add, (product.astype(np.int32) for product in products))


def _less(matrix: Array, zero_point: Array | None) -> Array:
    result = matrix.astype(np.float32)
    if zero_point is not None and zero_point.any():
        result -= zero_point.item() if zero_point.size == 1 else zero_point.astype(np.float32)
    return result
