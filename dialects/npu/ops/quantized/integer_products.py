"""Matrix products and convolutions of quantized operands."""

from __future__ import annotations

from functools import reduce
from typing import Any

from ...core.fields import Input, OptionalInput
from ...dtypes import F32, FLOAT8, I32, Array, widen
from ...inference import Fact, Inference, Shape
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ..common.checks import (
    along,
    check_arrays,
    dtype_of_array,
    holds_several,
    require_one_element,
    stretch_to,
)
from ..math.matrix import matmul, matmul_shape
from ..nn.convolution import ForwardFilterOp
from .bases import QuantizedOp
from .linear import BYTES, REAL, quantize

__all__ = ["ConvIntegerOp", "MatMulIntegerOp", "QLinearConvOp", "QLinearMatMulOp"]

_EXACT_TERMS = 2**24 // 255**2


def _require_same_type(name: str, operand: Fact, zero_point: Fact | None) -> None:
    if zero_point is not None and zero_point.dtype is not operand.dtype:
        raise OpError(f"'{name}' has element type {operand.dtype}, but its zero point has {zero_point.dtype}")


def _check_matrix(facts: Inference, name: str, matrix: Fact, zero: Fact | None, scale: Fact | None) -> None:
    """Require each parameter to be one number, or one for each row of `a` or each column of `b`."""
    _require_same_type(name, matrix, zero)
    summed = -1 if name == "a" else -2
    for role, parameter in (("zero_point", zero), ("scale", scale)):
        if parameter is not None and matrix.shape is not None and holds_several(facts, parameter):
            lines = [1, *matrix.shape] if matrix.rank == 1 else list(matrix.shape)
            kept = 1 if matrix.rank == 1 else lines[-3 - summed]
            lines[summed] = 1
            stretch_to(facts, (kept,) if parameter.rank == 1 else tuple(lines), parameter, f"'{name}_{role}'")


def _by_rows(parameter: Array) -> Array:
    """`parameter`, shaped so that a vector has one entry for each row of a matrix."""
    return parameter[:, None] if parameter.ndim == 1 else parameter


def _less(operand: Array, zero_point: Array | None, real: str = "float32") -> Array:
    """`operand - zero_point` as floats, since only those reach BLAS."""
    result = operand.astype(real)
    if zero_point is not None and zero_point.any():
        result -= zero_point.item() if zero_point.size == 1 else zero_point.astype(real)
    return result


def _exact_product(a: Array, b: Array, a_zero: Array | None, b_zero: Array | None) -> Array:
    """`(a - a_zero) @ (b - b_zero)` in i32."""
    a_zero = None if a_zero is None else _by_rows(a_zero)
    # The sum is taken in pieces short enough to be exact in f32.
    pieces = (slice(start, start + _EXACT_TERMS) for start in range(0, a.shape[-1] or 1, _EXACT_TERMS))
    products = (
        matmul(_less(a[..., piece], a_zero), _less(b[..., piece, :] if b.ndim > 1 else b[piece], b_zero))
        for piece in pieces
    )
    return reduce(np.add, (product.astype(np.int32) for product in products))


def _requantize(sums: Array, first: Array, second: Array, scale: Array, zero_point: Array) -> Array:
    """`sums` quantized by `scale`, in onnxruntime's order. `first` and `second` are the operands' scales."""
    first, second, scale = (widen(s.reshape(()) if s.size == 1 else s) for s in (first, second, scale))
    ratio = sums.astype(np.float32) * (first * second / scale)
    return quantize(ratio, zero_point.item(), dtype_of_array(zero_point))


class MatMulIntegerOp(QuantizedOp):
    """`npu.mat_mul` of 8-bit integers less their zero points, summed in i32.

    A zero point is one number, or one for each row of `a` or each column of `b`.
    """

    name = "npu.mat_mul_integer"
    a = Input(BYTES, shared=False)
    b = Input(BYTES, shared=False)
    a_zero_point = OptionalInput(BYTES, shared=False)
    b_zero_point = OptionalInput(BYTES, shared=False)

    def infer(self, facts: Inference, a: Fact, b: Fact, a_zero: Fact | None, b_zero: Fact | None) -> Fact:
        shape = matmul_shape(facts, a.shape, b.shape)
        _check_matrix(facts, "a", a, a_zero, None)
        _check_matrix(facts, "b", b, b_zero, None)
        return Fact(I32, shape)

    def compute(self, a: Array, b: Array, a_zero: Array | None, b_zero: Array | None) -> Array:
        check_arrays(self, a, b, a_zero, b_zero)
        return _exact_product(a, b, a_zero, b_zero)


class QLinearMatMulOp(QuantizedOp):
    """`npu.mat_mul_integer` times both operands' scales, quantized by `y_scale` and `y_zero_point`.

    8-bit floats are inferred and exported, but not run.
    """

    name = "npu.qlinear_mat_mul"
    a = Input(BYTES | FLOAT8, shared=False)
    a_scale = Input(REAL, shared=False)
    a_zero_point = Input(BYTES | FLOAT8, shared=False)
    b = Input(BYTES | FLOAT8, shared=False)
    b_scale = Input(REAL, shared=False)
    b_zero_point = Input(BYTES | FLOAT8, shared=False)
    y_scale = Input(REAL, shared=False)
    y_zero_point = Input(BYTES | FLOAT8, shared=False)

    def infer(self, facts: Inference, *operands: Fact) -> Fact:
        a, a_scale, a_zero, b, b_scale, b_zero, _, y_zero = operands
        shape = matmul_shape(facts, a.shape, b.shape)
        _check_matrix(facts, "a", a, a_zero, a_scale)
        _check_matrix(facts, "b", b, b_zero, b_scale)
        return y_zero.reshaped(shape)

    def compute(self, *operands: Array) -> Array:
        check_arrays(self, *operands)
        a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = operands
        if any(dtype_of_array(array).is_float for array in (a, b, y_zero)):
            raise RunError("can't run QLinearMatMul on 8-bit floats; dequantize them and use MatMul")
        if y_scale.size != 1 or y_zero.size != 1:
            raise RunError("can't run QLinearMatMul with more than one 'y_scale' or 'y_zero_point'")
        sums = _exact_product(a, b if b.ndim > 1 else b[:, None], a_zero, b_zero)
        result = _requantize(sums, _by_rows(a_scale), b_scale, y_scale, y_zero)
        return result if b.ndim > 1 else result[..., 0]


class _IntegerFilterOp(ForwardFilterOp, QuantizedOp):
    def _checked_shape(
        self, facts: Inference, x: Fact, w: Fact, x_zero: Fact | None, w_zero: Fact | None, bias: Fact | None
    ) -> Shape | None:
        shape = self.filtered_shape(facts, x, w, bias)
        _require_same_type("x", x, x_zero)
        _require_same_type("w", w, w_zero)
        require_one_element(facts, x_zero, "'x_zero_point'")
        stretch_to(facts, shape and shape[1:2], w_zero, "'w_zero_point'")
        return shape

    def _sums(self, x: Array, w: Array, x_zero: Array | None, w_zero: Array | None) -> Array:
        real = "float32" if w[:1].size <= _EXACT_TERMS else "float64"
        w_zero = None if w_zero is None else along(w_zero, 0, w.ndim)
        return self.convolve(_less(x, x_zero, real), _less(w, w_zero, real)).astype(np.int64).astype(np.int32)


class ConvIntegerOp(_IntegerFilterOp):
    """`npu.conv` of 8-bit integers less their zero points, summed in i32. Each filter may have its own."""

    name = "npu.conv_integer"
    x = Input(BYTES, shared=False)
    w = Input(BYTES, shared=False)
    x_zero_point = OptionalInput(BYTES, shared=False)
    w_zero_point = OptionalInput(BYTES, shared=False)

    def infer(self, facts: Inference, x: Fact, w: Fact, x_zero: Fact | None, w_zero: Fact | None) -> Fact:
        return Fact(I32, self._checked_shape(facts, x, w, x_zero, w_zero, None))

    def compute(self, x: Array, w: Array, x_zero: Array | None, w_zero: Array | None) -> Array:
        check_arrays(self, x, w, x_zero, w_zero)
        return self._sums(x, w, x_zero, w_zero)


class QLinearConvOp(_IntegerFilterOp):
    """`npu.conv_integer` plus `bias`, times both scales, quantized by `y_scale` and `y_zero_point`."""

    name = "npu.qlinear_conv"
    x = Input(BYTES, shared=False)
    x_scale = Input(frozenset({F32}), shared=False)
    x_zero_point = Input(BYTES, shared=False)
    w = Input(BYTES, shared=False)
    w_scale = Input(frozenset({F32}), shared=False)
    w_zero_point = Input(BYTES, shared=False)
    y_scale = Input(frozenset({F32}), shared=False)
    y_zero_point = Input(BYTES, shared=False)
    bias = OptionalInput(frozenset({I32}), shared=False)

    def infer(self, facts: Inference, *operands: Any) -> Fact:
        x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias = operands
        shape = self._checked_shape(facts, x, w, x_zero, w_zero, bias)
        stretch_to(facts, shape and shape[1:2], w_scale, "'w_scale'")
        for name, parameter in (("x_scale", x_scale), ("y_scale", y_scale), ("y_zero_point", y_zero)):
            require_one_element(facts, parameter, f"'{name}'")
        return Fact(y_zero.dtype, shape)

    def compute(self, *operands: Any) -> Array:
        check_arrays(self, *operands)
        x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias = operands
        sums = self._sums(x, w, x_zero, w_zero)
        if bias is not None:
            sums += along(bias, 1, x.ndim)
        return _requantize(sums, x_scale, along(w_scale, 1, x.ndim), y_scale, y_zero)
