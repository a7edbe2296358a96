"""GELU and its approximations."""

from ..npu import FloatProperty, Input, OptionalInput, ops
from ..npu.ops.expansion import ExpandingOp
from ..npu.ops.terms import Builder, Term
from .common import MICROSOFT, UP_TO_F64, plus

__all__ = ["BiasGeluOp", "FastGeluOp", "GeluOp", "QuickGeluOp"]


class _ActivationOp(ExpandingOp):
    x = Input(UP_TO_F64)
    made_of = ops.GeluOp.made_of


class GeluOp(_ActivationOp):
    """`gelu(x)`."""

    name = "npu_ort.gelu"
    onnx_type = (MICROSOFT, "Gelu")

    def expand(self, build: Builder, x: Term) -> Term:
        return build.add(ops.GeluOp, x)


class BiasGeluOp(_ActivationOp):
    """`gelu(x + bias)`."""

    name = "npu_ort.bias_gelu"
    onnx_type = (MICROSOFT, "BiasGelu")
    bias = Input(UP_TO_F64)

    def expand(self, build: Builder, x: Term, bias: Term) -> Term:
        return build.add(ops.GeluOp, x + bias)


class FastGeluOp(_ActivationOp):
    """`gelu(x + bias)`, in its approximation by `tanh`."""

    name = "npu_ort.fast_gelu"
    onnx_type = (MICROSOFT, "FastGelu")
    bias = OptionalInput(UP_TO_F64)

    def expand(self, build: Builder, x: Term, bias: Term | None) -> Term:
        return build.add(ops.GeluOp, plus(x, bias), approximate="tanh")


class QuickGeluOp(_ActivationOp):
    """`x * sigmoid(alpha * x)`."""

    name = "npu_ort.quick_gelu"
    onnx_type = (MICROSOFT, "QuickGelu")
    alpha = FloatProperty(1.702)
    made_of = ("mul", *ops.SigmoidOp.made_of)

    def expand(self, build: Builder, x: Term) -> Term:
        return x * build.add(ops.SigmoidOp, x.scaled(self.alpha))
