"""A convolution or a matrix product, fused with its neighbours."""

from collections.abc import Mapping

from ..npu import (
    BoolProperty,
    FloatProperty,
    FloatsProperty,
    Input,
    IntProperty,
    NpuOp,
    OpError,
    OptionalInput,
    StringProperty,
    ops,
)
from ..npu.dtypes import BF16
from ..npu.ops.expansion import ExpandingOp
from ..npu.ops.nn.windows import WindowOp
from ..npu.ops.terms import Builder, Term
from ..npu.support.text import count
from .common import MICROSOFT, UP_TO_F64, plus

__all__ = ["FusedConvOp", "FusedMatMulOp"]

_NOT_BF16 = UP_TO_F64 - {BF16}
_ACTIVATIONS: Mapping[str, tuple[type[NpuOp], tuple[str, ...]]] = {
    "Clip": (ops.ClipOp, ("min", "max")),
    "HardSigmoid": (ops.HardSigmoidOp, ("alpha", "beta")),
    "HardSwish": (ops.HardSwishOp, ()),
    "LeakyRelu": (ops.LeakyReluOp, ("alpha",)),
    "Relu": (ops.ReluOp, ()),
    "Sigmoid": (ops.SigmoidOp, ()),
    "Tanh": (ops.TanhOp, ()),
}
"""For each of onnxruntime's names: the op, and what `activation_params` lists."""


class FusedConvOp(ExpandingOp, WindowOp):
    """`activation(conv(x, w, bias) + z)`.

    `activation_params` holds the activation's `alpha` and `beta`, or the bounds of a Clip.
    """

    name = "npu_ort.fused_conv"
    onnx_type = (MICROSOFT, "FusedConv")
    x = Input(_NOT_BF16)
    w = Input(_NOT_BF16)
    bias = OptionalInput(_NOT_BF16)
    z = OptionalInput(_NOT_BF16)
    group = IntProperty(1)
    activation = StringProperty(choices=tuple(_ACTIVATIONS)).optional()
    activation_params = FloatsProperty(())
    precision = "matrix"

    def expand(self, build: Builder, x: Term, w: Term, bias: Term | None, z: Term | None) -> Term:
        geometry = {name: self.properties.get(name) for name in ops.ConvOp.property_fields}
        filtered = build.add(ops.ConvOp, x, w, bias, **geometry)
        return self._activated(build, plus(filtered, z and z.having(filtered.fact.shape)))

    def _activated(self, build: Builder, x: Term) -> Term:
        if self.activation is None:
            return x
        (op_class, names), given = _ACTIVATIONS[self.activation], self.activation_params
        if names and len(given) != len(names):
            raise OpError(f"{self.activation} takes {count(len(names), 'activation parameter')}")
        if op_class is ops.ClipOp:
            return build.add(op_class, x, *map(x.like, given))
        return build.add(op_class, x, **dict(zip(names, given)))


class FusedMatMulOp(ExpandingOp):
    """`alpha * mat_mul(a, b)`, with either operand transposed first.

    `transBatchA` moves the first axis of `a` to just before its last, and `transA` then swaps the last two.
    """

    name = "npu_ort.fused_mat_mul"
    onnx_type = (MICROSOFT, "FusedMatMul")
    a = Input(UP_TO_F64)
    b = Input(UP_TO_F64)
    alpha = FloatProperty(1.0)
    transA = BoolProperty(False)
    transB = BoolProperty(False)
    transBatchA = BoolProperty(False)
    transBatchB = BoolProperty(False)
    precision = "matrix"

    def expand(self, build: Builder, a: Term, b: Term) -> Term:
        if (self.transBatchA or self.transBatchB) and not a.rank == b.rank >= 3:
            raise OpError("transposing a batch needs operands of one rank, which is at least 3")
        product = _arranged(a, self.transBatchA, self.transA) @ _arranged(b, self.transBatchB, self.transB)
        return product.scaled(self.alpha)


def _arranged(x: Term, moves_first: bool, swaps_last: bool) -> Term:
    if not (moves_first or swaps_last) or x.rank < 2:
        return x
    *leading, last = range(x.rank)
    *batch, rows = [*leading[1:], 0] if moves_first else leading
    return x.transpose(*batch, *((last, rows) if swaps_last else (rows, last)))
