"""Quantised products, and quantisation by a range that is measured at run time."""

import math
from abc import ABC, abstractmethod
from typing import TypeAlias

import numpy as np
from xdsl.ir import SSAValue

from ....dialects.npu import ops
from ....dialects.npu.dtypes import F32, I32, UI8
from ....dialects.npu.ops.terms import Term
from ....dialects.npu.rewrite.editor import Editor
from .base import Declined, Spelled, Spelling, term, terms
from .known import known_array
from .shaping import along, reshaped

_QLinearOp: TypeAlias = ops.QLinearConvOp | ops.QLinearMatMulOp
_IntegerOp: TypeAlias = ops.ConvIntegerOp | ops.MatMulIntegerOp
_EXACT_IN_F32 = 2**24


def _parameter(value: SSAValue, edit: Editor) -> Term:
    """A scale or a zero point, as a scalar if it has one element."""
    given = term(value, edit)
    return reshaped(given) if given.fact.size == 1 else given


def _axes(op: _QLinearOp | _IntegerOp, first: Term, second: Term) -> tuple[int, int]:
    """For each factor of `op`, the axis along which a vector of scales or zero points lies."""
    is_matrix = isinstance(op, ops.QLinearMatMulOp | ops.MatMulIntegerOp)
    return (max(first.rank - 2, 0), second.rank - 1) if is_matrix else (1, 0)


def _product(op: _QLinearOp | _IntegerOp, first: Term, second: Term, bias: Term | None = None) -> Term:
    """The matrix product or the convolution that `op` takes, of floats."""
    if isinstance(op, ops.QLinearMatMulOp | ops.MatMulIntegerOp):
        return first @ second
    window = {name: getattr(op, name) for name in ops.ConvOp.property_fields if name in op.properties}
    return first.apply(ops.ConvOp, second, bias, **window)


def _spread(parameter: Term, x: Term, axis: int) -> Term:
    return along(parameter, axis, x.rank) if parameter.rank == 1 else parameter


def _centred(x: Term, zero: Term | None, axis: int) -> Term:
    """`x - zero` in f32."""
    if zero is None or (zero.fact.constant is not None and not zero.fact.constant.any()):
        return x.cast(F32)
    return x.cast(F32) - _spread(zero.cast(F32), x, axis)


class _QLinearSpelling(Spelling, ABC):
    roots = (ops.QLinearConvOp, ops.QLinearMatMulOp)

    @abstractmethod
    def _dequantized(self, x: Term, scale: Term, zero: Term | None, axis: int) -> Term: ...

    def spell(self, op: _QLinearOp, edit: Editor) -> Spelled:
        x, w = terms(edit, op.operands[0], op.operands[3])
        x_scale, w_scale, y_scale = (_parameter(op.operands[i], edit).cast(F32) for i in (1, 4, 6))
        x_zero, w_zero, y_zero = (_parameter(op.operands[i], edit) for i in (2, 5, 7))
        if y_scale.rank or y_zero.rank:
            raise Declined("its result may have more than one scale or zero point")
        x_axis, w_axis = _axes(op, x, w)
        first = self._dequantized(x, x_scale, x_zero, x_axis)
        second, bias = self._dequantized(w, w_scale, w_zero, w_axis), None
        if isinstance(op, ops.QLinearConvOp) and op.bias is not None:
            bias = self._dequantized(term(op.bias, edit), x_scale * w_scale, None, 0)
        return _product(op, first, second, bias).apply(ops.QuantizeLinearOp, y_scale, y_zero)


class QLinearAsUnit(_QLinearSpelling):
    """qlinear_conv(x, w, bias) -> quantize(conv(dequantize(x), dequantize(w), dequantize(bias)))
    qlinear_mat_mul(a, b) -> quantize(matmul(dequantize(a), dequantize(b)))

    The bias has the product of both scales. Runtimes fuse such a unit into the integer op again; run in
    floats, a result that lies near the middle of two steps may fall on the other.
    """

    def _dequantized(self, x: Term, scale: Term, zero: Term | None, axis: int) -> Term:
        if scale.rank > 1 or (zero is not None and zero.rank > 1):
            raise Declined("a DequantizeLinear can't hold its scales, which vary along several axes")
        if zero is not None and zero.rank != scale.rank:
            length = x.build.vector(x.size(axis))
            scale, zero = (part if part.rank else part.apply(ops.ExpandOp, length) for part in (scale, zero))
        return x.apply(ops.DequantizeLinearOp, scale, zero, axis=axis if scale.rank else None)


class QLinearByArithmetic(_QLinearSpelling):
    """qlinear_conv(x, w, bias) -> quantize(conv((cast(x) - zero) * scale, (cast(w) - zero) * scale, …))

    And the same for `qlinear_mat_mul`. This is for scales that the target's DequantizeLinear can't hold.
    """

    def _dequantized(self, x: Term, scale: Term, zero: Term | None, axis: int) -> Term:
        return _centred(x, zero, axis) * _spread(scale, x, axis)


def _float_product(op: _IntegerOp, edit: Editor) -> Term:
    x, w = terms(edit, *op.operands[:2])
    x_zero, w_zero = (value and _parameter(value, edit) for value in (*op.inputs, None, None)[2:4])
    x_axis, w_axis = _axes(op, x, w)
    return _product(op, _centred(x, x_zero, x_axis), _centred(w, w_zero, w_axis)).cast(I32)


def _sums_are_exact(op: _IntegerOp, edit: Editor) -> bool:
    """Whether f32 holds every partial sum of `op`, whatever the elements of its factors."""
    w = term(op.operands[1], edit)
    summed = range(1, w.rank) if isinstance(op, ops.ConvIntegerOp) else [max(w.rank - 2, 0)]
    lengths = [size for size in map(w.size, summed) if isinstance(size, int)]
    reaches: list[int] = []
    for factor, zero in zip(op.operands[:2], (*op.inputs, None, None)[2:4]):
        limits = edit.facts[factor].dtype.info
        centres = np.zeros(1) if zero is None else known_array(zero, edit.facts)
        centres = np.array([limits.min, limits.max]) if centres is None else centres.astype(np.int64)
        reaches.append(int(np.maximum(limits.max - centres, centres - limits.min).max(initial=0)))
    return len(lengths) == len(summed) and math.prod([*lengths, *reaches]) <= _EXACT_IN_F32


class ShortIntegerProductInFloats(Spelling):
    """mat_mul_integer(a, b) -> cast(matmul(cast(a) - zero, cast(b) - zero), i32)

    And the same for `conv_integer`. No sum can pass 2^24, as with up to 258 terms, so f32 holds each.
    """

    roots = (ops.MatMulIntegerOp, ops.ConvIntegerOp)
    is_exact = True

    def spell(self, op: _IntegerOp, edit: Editor) -> Spelled:
        return _float_product(op, edit) if _sums_are_exact(op, edit) else None


class LongIntegerProductInFloats(Spelling):
    """mat_mul_integer(a, b) -> cast(matmul(cast(a) - zero, cast(b) - zero), i32)

    And the same for `conv_integer`. A sum that passes 2^24 on its way is rounded to the 24 bits of f32.
    Neither form suits a chip that computes f32 in f16, whose range the sums exceed.
    """

    roots = (ops.MatMulIntegerOp, ops.ConvIntegerOp)

    def spell(self, op: _IntegerOp, edit: Editor) -> Spelled:
        return None if _sums_are_exact(op, edit) else _float_product(op, edit)


class DynamicQuantizeByRange(Spelling):
    """dynamic_quantize_linear(x) -> cast(clip(round(x / scale) + zero, 0, 255), ui8), scale, zero

    Here `scale` is a 255th of the range of `x` and 0, or 1 if that is empty, and `zero` is where 0 falls.
    """

    roots = (ops.DynamicQuantizeLinearOp,)

    def spell(self, op: ops.DynamicQuantizeLinearOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        least = x.apply(ops.ReduceMinOp, keepdims=False).apply(ops.MinOp, 0)
        span = x.apply(ops.ReduceMaxOp, keepdims=False).apply(ops.MaxOp, 0) - least
        scale = (span / 255).where(span > 0, 1)
        zero = (-least / scale).apply(ops.RoundOp).apply(ops.ClipOp, 0, 255)
        steps = ((x / scale).apply(ops.RoundOp) + zero).apply(ops.ClipOp, 0, 255)
        return [steps.cast(UI8), scale, zero.cast(UI8)]


SPELLINGS = (
    QLinearAsUnit(),
    QLinearByArithmetic(),
    ShortIntegerProductInFloats(),
    LongIntegerProductInFloats(),
    DynamicQuantizeByRange(),
)
