"""onnxruntime's Q and DQ, which had 16-bit and 4-bit integers before ONNX's did."""

from ..npu import Input, OptionalInput, ops
from ..npu.dtypes import F16, F32, I4, I8, I16, I32, UI4, UI8, UI16
from ..npu.ops.expansion import ExpandingOp
from ..npu.ops.quantized.bases import DequantizeOp, QuantizeOp
from ..npu.ops.terms import Builder, Term
from .common import MICROSOFT

__all__ = ["DequantizeLinearOp", "QuantizeLinearOp"]

_REAL = frozenset({F16, F32})
_QUANTIZED = frozenset({I4, UI4, I8, UI8, I16, UI16})


class QuantizeLinearOp(QuantizeOp, ExpandingOp):
    """`quantize_linear(x, y_scale, y_zero_point)`, with one scale or one for each index of `axis`."""

    name = "npu_ort.quantize_linear"
    onnx_type = (MICROSOFT, "QuantizeLinear")
    x = Input(_REAL)
    y_scale = Input(_REAL)
    y_zero_point = OptionalInput(_QUANTIZED, shared=False)

    def expand(self, build: Builder, x: Term, scale: Term, zero: Term | None) -> Term:
        return build.add(ops.QuantizeLinearOp, x, scale, zero, axis=self.properties.get("axis"))


class DequantizeLinearOp(DequantizeOp, ExpandingOp):
    """`dequantize_linear(x, x_scale, x_zero_point)`, with one scale or one for each index of `axis`."""

    name = "npu_ort.dequantize_linear"
    onnx_type = (MICROSOFT, "DequantizeLinear")
    x = Input(_QUANTIZED | {I32})
    x_scale = Input(_REAL, shared=False)
    x_zero_point = OptionalInput(_QUANTIZED | {I32})

    def expand(self, build: Builder, x: Term, scale: Term, zero: Term | None) -> Term:
        return build.add(ops.DequantizeLinearOp, x, scale, zero, axis=self.properties.get("axis"))
