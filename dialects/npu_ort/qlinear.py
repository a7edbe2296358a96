"""Ops on 8-bit integers. Each is a unit of DQ, a float op and Q."""

from abc import ABC
from typing import Any, ClassVar

from ..npu import (
    BoolProperty,
    Fact,
    FloatProperty,
    Input,
    IntProperty,
    IntsProperty,
    NpuOp,
    OpError,
    OptionalInput,
    StringProperty,
    VariadicInput,
    ops,
)
from ..npu.dtypes import F32, I32, DType
from ..npu.ops.common.checks import require_one_element
from ..npu.ops.expansion import ExpandingOp
from ..npu.ops.quantized.bases import QuantizedOp
from ..npu.ops.quantized.linear import BYTES
from ..npu.ops.terms import Builder, Term
from ..npu.support.limits import MAX_RANK
from .common import MICROSOFT

__all__ = [
    "QGemmOp",
    "QLinearAddOp",
    "QLinearAveragePoolOp",
    "QLinearConcatOp",
    "QLinearGlobalAveragePoolOp",
    "QLinearLeakyReluOp",
    "QLinearMulOp",
    "QLinearSigmoidOp",
    "QLinearSoftmaxOp",
]

_SCALE = frozenset({F32})
_FIRST_SOFTMAX_OF_ONE_AXIS = 13
"""The value of QLinearSoftmax's attribute `opset` from which it doesn't flatten its operand."""


def _require_one_of_each(scale: Term, zero: Term | None) -> None:
    require_one_element(scale.build.facts, scale.fact, "a scale")
    require_one_element(scale.build.facts, zero and zero.fact, "a zero point")


def _dequantized(x: Term, scale: Term, zero: Term | None) -> Term:
    _require_one_of_each(scale, zero)
    return x.build.add(ops.DequantizeLinearOp, x, scale, zero)


def _quantized(x: Term, scale: Term, zero: Term | None, dtype: DType) -> Term:
    _require_one_of_each(scale, zero)
    return x.build.add(ops.QuantizeLinearOp, x, scale, zero or x.build.constant(0, dtype))


class _UnitOp(QuantizedOp, ExpandingOp, ABC):
    """The base of the ops whose expansion is DQ, a float op and Q."""


class _BinaryOp(_UnitOp, ABC):
    a = Input(BYTES)
    a_scale = Input(_SCALE, shared=False)
    a_zero_point = OptionalInput(BYTES)
    b = Input(BYTES)
    b_scale = Input(_SCALE, shared=False)
    b_zero_point = OptionalInput(BYTES)
    c_scale = Input(_SCALE, shared=False)
    c_zero_point = OptionalInput(BYTES)
    float_op: ClassVar[type[NpuOp]]

    def expand(self, build: Builder, *operands: Any) -> Term:
        a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = operands
        result = build.add(self.float_op, _dequantized(a, a_scale, a_zero), _dequantized(b, b_scale, b_zero))
        return _quantized(result, scale, zero, a.dtype)


class QLinearAddOp(_BinaryOp):
    """`Q(DQ(a) + DQ(b))`. onnxruntime combines the scales first, so near a tie it may be one step off."""

    name = "npu_ort.qlinear_add"
    onnx_type = (MICROSOFT, "QLinearAdd")
    float_op = ops.AddOp


class QLinearMulOp(_BinaryOp):
    """`Q(DQ(a) * DQ(b))`. onnxruntime combines the scales first, so near a tie it may be one step off."""

    name = "npu_ort.qlinear_mul"
    onnx_type = (MICROSOFT, "QLinearMul")
    float_op = ops.MulOp


class _UnaryOp(_UnitOp, ABC):
    x = Input(BYTES)
    x_scale = Input(_SCALE, shared=False)
    x_zero_point = OptionalInput(BYTES)
    y_scale = Input(_SCALE, shared=False)
    y_zero_point = OptionalInput(BYTES)
    float_op: ClassVar[type[NpuOp]]
    lists_absent_inputs = True

    def float_properties(self) -> dict[str, object]:
        """The properties of `float_op`: by default those that it shares with this op."""
        shared = self.float_op.property_fields
        return {name: value for name, value in self.properties.items() if name in shared}

    def expand(self, build: Builder, *operands: Any) -> Term:
        x, x_scale, x_zero, scale, zero = operands
        result = build.add(self.float_op, _dequantized(x, x_scale, x_zero), **self.float_properties())
        return _quantized(result, scale, zero, x.dtype)


class QLinearSigmoidOp(_UnaryOp):
    """`Q(sigmoid(DQ(x)))`. onnxruntime approximates the sigmoid, so near a tie it may be one step off."""

    name = "npu_ort.qlinear_sigmoid"
    onnx_type = (MICROSOFT, "QLinearSigmoid")
    float_op = ops.SigmoidOp


class QLinearLeakyReluOp(_UnaryOp):
    """`Q(leaky_relu(DQ(x)))`."""

    name = "npu_ort.qlinear_leaky_relu"
    onnx_type = (MICROSOFT, "QLinearLeakyRelu")
    alpha = FloatProperty(0.01)
    float_op = ops.LeakyReluOp


class QLinearSoftmaxOp(_UnaryOp):
    """`Q(softmax(DQ(x)))`, along `axis`, or with an `opset` below 13 over all the axes from `axis` on.

    onnxruntime rounds `1 / y_scale` down to a whole number, so any element may be one step off.
    """

    name = "npu_ort.qlinear_softmax"
    onnx_type = (MICROSOFT, "QLinearSoftmax")
    axis = IntProperty(-1)
    opset = IntProperty()
    float_op = ops.SoftmaxOp

    def float_properties(self) -> dict[str, object]:
        return {"axis": self.axis, "flattens": self.opset < _FIRST_SOFTMAX_OF_ONE_AXIS or None}


class _PoolOp(_UnaryOp, ABC):
    channels_last = BoolProperty(False)

    def expand(self, build: Builder, *operands: Any) -> Term:
        x, *parameters = operands
        if not self.channels_last:
            return super().expand(build, x, *parameters)
        x.fact.require_rank("'x'", 3, MAX_RANK)
        # The transposes move integers, which keeps the unit between them whole.
        last = x.rank - 1
        pooled = super().expand(build, x.transpose(0, last, *range(1, last)), *parameters)
        return pooled.transpose(0, *range(2, last + 1), 1)


class QLinearAveragePoolOp(_PoolOp):
    """`Q(average_pool(DQ(x)))`. With `channels_last`, the channels are the last axis of `x` and the result.

    onnxruntime sums in another order, so a mean near a tie may be one step off. `count_include_pad` isn't
    covered where a window may hang over the padding, as with `ceil_mode`: onnxruntime counts that part too.
    """

    name = "npu_ort.qlinear_average_pool"
    onnx_type = (MICROSOFT, "QLinearAveragePool")
    auto_pad = StringProperty("NOTSET", choices=ops.AveragePoolOp.auto_pad.choices)
    ceil_mode = BoolProperty(False)
    count_include_pad = BoolProperty(False)
    kernel_shape = IntsProperty()
    pads = IntsProperty(())
    strides = IntsProperty(())
    float_op = ops.AveragePoolOp

    def expand(self, build: Builder, *operands: Any) -> Term:
        result = super().expand(build, *operands)
        if self.count_include_pad and self._may_overhang(operands[0].fact):
            raise OpError("'count_include_pad' isn't covered where a window may hang over the padding")
        return result

    def _may_overhang(self, x: Fact) -> bool:
        """Whether the last window along some axis of `x` may reach past the padding."""
        if self.auto_pad.startswith("SAME"):
            return False
        rank, first = len(self.kernel_shape), 1 if self.channels_last else 2
        pads = self.pads if self.auto_pad == "NOTSET" else ()
        for axis, (taps, stride) in enumerate(zip(self.kernel_shape, self.strides or (1,) * rank)):
            length = x.shape and x.shape[first + axis]
            room = length + sum(pads[axis::rank]) - taps if isinstance(length, int) else None
            is_too_long = room is not None and room < 0
            may_round_up = self.ceil_mode and stride > 1 and (room is None or room % stride != 0)
            if is_too_long or may_round_up:
                return True
        return False


class QLinearGlobalAveragePoolOp(_PoolOp):
    """`Q(global_average_pool(DQ(x)))`. With `channels_last`, the channels are the last axis.

    onnxruntime sums integers, so a mean near a tie may be one step off.
    """

    name = "npu_ort.qlinear_global_average_pool"
    onnx_type = (MICROSOFT, "QLinearGlobalAveragePool")
    float_op = ops.GlobalAveragePoolOp


class QLinearConcatOp(_UnitOp):
    """`Q(concat(DQ(x), …))`. The `parts` come in threes: a tensor, its scale and its zero point."""

    name = "npu_ort.qlinear_concat"
    onnx_type = (MICROSOFT, "QLinearConcat")
    y_scale = Input(_SCALE, shared=False)
    y_zero_point = Input(BYTES, shared=False)
    parts = VariadicInput(BYTES | _SCALE, shared=False, least=3)
    axis = IntProperty()

    def expand(self, build: Builder, scale: Term, zero: Term, *parts: Term) -> Term:
        if len(parts) % 3:
            raise OpError(f"the parts must come in threes, but there are {len(parts)}")
        real = map(_dequantized, parts[::3], parts[1::3], parts[2::3])
        return _quantized(build.add(ops.ConcatOp, *real, axis=self.axis), scale, zero, zero.dtype)


class QGemmOp(_UnitOp):
    """`Q(gemm(DQ(a), DQ(b), DQ(c)))`, or without `y_scale` and `y_zero_point` the f32 that Q would be given.

    `b` has one scale, or one for each column of the product. The scale of `c` is `alpha * a_scale * b_scale`.
    onnxruntime sums integers, so a sum near a tie may be one step off. On some x86 processors its product of
    ui8 and i8 also saturates at 16 bits, and is then further off.
    """

    name = "npu_ort.qgemm"
    onnx_type = (MICROSOFT, "QGemm")
    a = Input(BYTES, shared=False)
    a_scale = Input(_SCALE, shared=False)
    a_zero_point = Input(BYTES, shared=False)
    b = Input(BYTES, shared=False)
    b_scale = Input(_SCALE, shared=False)
    b_zero_point = Input(BYTES, shared=False)
    c = OptionalInput(frozenset({I32}), shared=False)
    y_scale = OptionalInput(_SCALE, shared=False)
    y_zero_point = OptionalInput(BYTES, shared=False)
    alpha = FloatProperty(1.0)
    transA = BoolProperty(False)
    transB = BoolProperty(False)

    def expand(self, build: Builder, *operands: Any) -> Term:
        a, a_scale, a_zero, b, b_scale, b_zero, c, scale, zero = operands
        a.fact.require_rank("'a'", 2)
        if (scale is None) != (zero is None):
            raise OpError("'y_scale' and 'y_zero_point' must be given together")
        left = _dequantized(a, a_scale, a_zero)
        right = build.add(ops.DequantizeLinearOp, b, b_scale, b_zero, axis=0 if self.transB else 1)
        properties = {name: self.properties.get(name) for name in self.property_fields}
        result = build.add(ops.GemmOp, left, right, c and self._bias(c, a_scale * b_scale), **properties)
        return result if scale is None else _quantized(result, scale, zero, zero.dtype)

    def _bias(self, c: Term, scale: Term) -> Term:
        scale = scale if self.alpha == 1 else scale * self.alpha
        if scale.fact.size == 1:
            return c.build.add(ops.DequantizeLinearOp, c, scale)
        shape = c.fact.shape
        if shape and shape[-1] == scale.fact.size:
            return c.build.add(ops.DequantizeLinearOp, c, scale, axis=len(shape) - 1)
        # A DQ can't stretch its operand over the scales.
        return c.cast(F32) * scale
