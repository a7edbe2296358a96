"""Q and DQ: by their plainer forms where possible, since runtimes recognise those, or else by arithmetic."""

from ....dialects.npu import ops
from ....dialects.npu.dtypes import (
    F32,
    I32,
    I64,
)
from ....dialects.npu.inference.facts import normalize_axis
from ....dialects.npu.ops.quantized.linear import DequantizeLinearOp, QuantizeLinearOp
from ....dialects.npu.ops.terms import Term
from ....dialects.npu.rewrite.editor import Editor
from .base import Spelled, Spelling, term, terms
from .shaping import count_to, reshaped


def _spread(op: QuantizeLinearOp | DequantizeLinearOp, parameter: Term, x: Term) -> Term:
    """A scale or a zero point, made to broadcast against `x`."""
    if parameter.fact.size == 1:
        return reshaped(parameter)
    axis = normalize_axis(op.axis, x.rank)
    if op.block_size:
        return parameter.apply(ops.GatherOp, count_to(x.size(axis), x) / op.block_size, axis=axis)
    return parameter.unsqueeze(*range(1, x.rank - axis)) if axis < x.rank - 1 else parameter


class PlainQuantize(Spelling):
    """quantize_linear(x, scale, output_dtype, …) -> quantize_linear(x, scale, zero_point)

    The properties that make no difference go: `axis` with one scale, `saturate` for integers, and a
    `precision` that is the scale's.
    """

    roots = (ops.QuantizeLinearOp,)
    is_exact = True

    def spell(self, op: ops.QuantizeLinearOp, edit: Editor) -> Spelled:
        scale, dtype = term(op.y_scale, edit), edit.facts[op.result].dtype
        is_plain = op.division_dtype(scale.dtype) is scale.dtype and dtype.is_integer and not op.block_size
        if not is_plain or not op.properties:
            return None
        if op.y_zero_point is None:
            zero_point = scale.build.constant(0, dtype).apply(ops.ExpandOp, scale.apply(ops.ShapeOp))
        else:
            zero_point = term(op.y_zero_point, edit)
        axis = None if scale.fact.size == 1 else op.axis
        return term(op.x, edit).apply(ops.QuantizeLinearOp, scale, zero_point, axis=axis)


class PlainDequantize(Spelling):
    """dequantize_linear(x, scale, …) -> cast(dequantize_linear(x, cast(scale, f32)))

    Where there is one scale, `axis` goes.
    """

    roots = (ops.DequantizeLinearOp,)
    is_exact = True

    def spell(self, op: ops.DequantizeLinearOp, edit: Editor) -> Spelled:
        x, zero_point = term(op.x, edit), op.x_zero_point and term(op.x_zero_point, edit)
        scale = term(op.x_scale, edit).cast(F32)
        layout = {} if scale.fact.size == 1 else {"axis": op.axis, "block_size": op.block_size or None}
        if not layout:
            scale, zero_point = reshaped(scale), zero_point and reshaped(zero_point)
        return x.apply(ops.DequantizeLinearOp, scale, zero_point, **layout).cast(edit.facts[op.result].dtype)


class DequantizeByArithmetic(Spelling):
    """dequantize_linear(x, scale, zero_point) -> (cast(x) - cast(zero_point)) * scale"""

    roots = (ops.DequantizeLinearOp,)
    is_exact = True

    def spell(self, op: ops.DequantizeLinearOp, edit: Editor) -> Spelled:
        x, scale = terms(edit, op.x, op.x_scale)
        # f32 holds every difference of two narrower operands exactly.
        codes = x.cast(I64 if x.dtype is I32 and op.x_zero_point is not None else F32)
        if op.x_zero_point is not None:
            codes -= _spread(op, term(op.x_zero_point, edit).cast(codes.dtype), x)
        return (codes.cast(F32) * _spread(op, scale.cast(F32), x)).cast(edit.facts[op.result].dtype)


class QuantizeByArithmetic(Spelling):
    """quantize_linear(x, scale, zero_point) -> cast(clip(round(x / scale) + zero_point))

    The result is of integers. As in onnxruntime, NaN becomes the least.
    """

    roots = (ops.QuantizeLinearOp,)
    is_exact = True

    def spell(self, op: ops.QuantizeLinearOp, edit: Editor) -> Spelled:
        x, scale = terms(edit, op.x, op.y_scale)
        dtype, real = edit.facts[op.result].dtype, op.division_dtype(scale.dtype)
        if not dtype.carrier.is_integer:
            return None
        codes = (x.cast(real) / _spread(op, scale.cast(real), x)).widened().apply(ops.RoundOp)
        if op.y_zero_point is not None:
            codes += _spread(op, term(op.y_zero_point, edit).cast(codes.dtype), x)
        least, most = int(dtype.info.min), int(dtype.info.max)
        return codes.apply(ops.MinOp, most).where(codes > least, least).cast(dtype)


SPELLINGS = (
    PlainQuantize(),
    PlainDequantize(),
    DequantizeByArithmetic(),
    QuantizeByArithmetic(),
)
