"""Activation functions. No spelling overflows where its op doesn't."""

import math

from ....dialects.npu import ops
from ....dialects.npu.rewrite.editor import Editor
from .base import Spelled, Spelling, term, terms


class ReluAsMax(Spelling):
    """relu(x) -> max(x, 0)"""

    roots = (ops.ReluOp,)
    is_exact = True

    def spell(self, op: ops.ReluOp, edit: Editor) -> Spelled:
        return term(op.x, edit).apply(ops.MaxOp, 0)


class LeakyReluAsPRelu(Spelling):
    """leaky_relu(x, alpha) -> prelu(x, alpha)"""

    roots = (ops.LeakyReluOp,)

    def spell(self, op: ops.LeakyReluOp, edit: Editor) -> Spelled:
        return term(op.x, edit).apply(ops.PReluOp, op.alpha)


class PReluAsWhere(Spelling):
    """prelu(x, slope) -> where(x < 0, x * slope, x)"""

    roots = (ops.PReluOp,)
    is_exact = True

    def spell(self, op: ops.PReluOp, edit: Editor) -> Spelled:
        x, slope = terms(edit, op.x, op.slope)
        return (x * slope).where(x < 0, x)


class EluByExp(Spelling):
    """elu(x, alpha) -> relu(x) + alpha * (exp(min(x, 0)) - 1)"""

    roots = (ops.EluOp,)

    def spell(self, op: ops.EluOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        wide = x.widened()
        below = (wide.apply(ops.MinOp, 0).apply(ops.ExpOp) - 1).scaled(op.alpha)
        return (wide.apply(ops.ReluOp) + below).cast(x.dtype)


class SeluAsElu(Spelling):
    """selu(x, alpha, gamma) -> gamma * elu(x, alpha)"""

    roots = (ops.SeluOp,)

    def spell(self, op: ops.SeluOp, edit: Editor) -> Spelled:
        return term(op.x, edit).apply(ops.EluOp, alpha=op.alpha) * op.gamma


class GeluByItsCurve(Spelling):
    """gelu(x) -> x / 2 * (erf(x / sqrt(2)) + 1)
    gelu(x, "tanh") -> x / 2 * (tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)) + 1)

    In 16 bits the cube is taken of `x` clipped to [-10, 10], outside which the curve is flat.
    """

    roots = (ops.GeluOp,)

    def spell(self, op: ops.GeluOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        if op.approximate == "tanh":
            near = x.apply(ops.ClipOp, -10, 10) if x.dtype.is_narrow else x
            curve = ((near + near * near * near * 0.044715) * math.sqrt(2 / math.pi)).apply(ops.TanhOp)
        else:
            curve = (x / math.sqrt(2)).apply(ops.ErfOp)
        return x * 0.5 * (curve + 1)


class SigmoidByExp(Spelling):
    """sigmoid(x) -> exp(min(x, 0)) / (1 + exp(-abs(x)))"""

    roots = (ops.SigmoidOp,)

    def spell(self, op: ops.SigmoidOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        return x.apply(ops.MinOp, 0).apply(ops.ExpOp) / ((-abs(x)).apply(ops.ExpOp) + 1)


class SigmoidByTanh(Spelling):
    """sigmoid(x) -> tanh(x / 2) / 2 + 1 / 2"""

    roots = (ops.SigmoidOp,)

    def spell(self, op: ops.SigmoidOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        return ((x.widened() * 0.5).apply(ops.TanhOp) * 0.5 + 0.5).cast(x.dtype)


class HardSigmoidAsClip(Spelling):
    """hard_sigmoid(x, alpha, beta) -> clip(alpha * x + beta, 0, 1)"""

    roots = (ops.HardSigmoidOp,)

    def spell(self, op: ops.HardSigmoidOp, edit: Editor) -> Spelled:
        return (term(op.x, edit).scaled(op.alpha) + op.beta).apply(ops.ClipOp, 0, 1)


class HardSwishAsProduct(Spelling):
    """hard_swish(x) -> hard_sigmoid(x, 1 / 6, 1 / 2) * x"""

    roots = (ops.HardSwishOp,)

    def spell(self, op: ops.HardSwishOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        return x.apply(ops.HardSigmoidOp, alpha=1 / 6, beta=0.5) * x


class SoftplusByExp(Spelling):
    """softplus(x) -> relu(x) + log(u) - (u - 1 - e) / u, with e = exp(-abs(x)) and u = 1 + e

    The last term gives back what rounding `u` loses, so that a tiny result doesn't become 0.
    """

    roots = (ops.SoftplusOp,)

    def spell(self, op: ops.SoftplusOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        small = (-abs(x)).apply(ops.ExpOp)
        rounded = small + 1
        return x.apply(ops.ReluOp) + (rounded.apply(ops.LogOp) - (rounded - 1 - small) / rounded)


SPELLINGS = (
    ReluAsMax(),
    LeakyReluAsPRelu(),
    PReluAsWhere(),
    EluByExp(),
    SeluAsElu(),
    GeluByItsCurve(),
    SigmoidByExp(),
    SigmoidByTanh(),
    HardSigmoidAsClip(),
    HardSwishAsProduct(),
    SoftplusByExp(),
)
