"""Transcendental functions. Each spelling keeps its digits near 0, where a difference would cancel."""

import math
from collections.abc import Sequence
from functools import reduce

from ....dialects.npu import ops
from ....dialects.npu.dtypes import (
    F64,
)
from ....dialects.npu.ops.terms import Term
from ....dialects.npu.rewrite.editor import Editor
from .base import Declined, Spelled, Spelling, term

_ERF_SCALE = 0.3275911
_ERF_COEFFICIENTS = (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)
"""Formula 7.1.26 of Abramowitz and Stegun's handbook, which is within 1.5e-7."""


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    """The polynomial with these coefficients, from the constant one up."""
    *lower, highest = coefficients
    return reduce(lambda total, coefficient: total * x + coefficient, reversed(lower), x.like(highest))


def _odd_series_near_zero(x: Term, limit: float, coefficients: Sequence[float], elsewhere: Term) -> Term:
    """The series in x, x^3, … where `abs(x) < limit`. Clipping keeps the unused side from overflowing."""
    near = x.apply(ops.ClipOp, -limit, limit)
    return (near * _polynomial(near * near, coefficients)).where(abs(x) < limit, elsewhere)


class Log1pByLog(Spelling):
    """log1p(x) -> log(u) - (u - 1 - x) / u, with u = 1 + x

    The last term gives back what rounding `u` loses, and is left out unless `abs(x) < 1`.
    """

    roots = (ops.Log1pOp,)

    def spell(self, op: ops.Log1pOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        rounded = x + 1
        return rounded.apply(ops.LogOp) - ((rounded - 1 - x) / rounded).where(abs(x) < 1, 0)


class Expm1ByTanh(Spelling):
    """expm1(x) -> tanh(x / 2) * (exp(x) + 1)"""

    roots = (ops.Expm1Op,)

    def spell(self, op: ops.Expm1Op, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        return (x * 0.5).apply(ops.TanhOp) * (x.apply(ops.ExpOp) + 1)


class TanhBySigmoid(Spelling):
    """tanh(x) -> 2 * sigmoid(2 * x) - 1

    Near 0 the first four terms of the series are taken instead.
    """

    roots = (ops.TanhOp,)

    def spell(self, op: ops.TanhOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        wide = x.widened()
        # Up to here the first term that is left out, 62 x^9 / 2835, is below the rounding of x.
        limit = (float(wide.dtype.info.eps) * 2835 / 62) ** (1 / 8)
        elsewhere = (wide * 2).apply(ops.SigmoidOp) * 2 - 1
        return _odd_series_near_zero(wide, limit, (1, -1 / 3, 2 / 15, -17 / 315), elsewhere).cast(x.dtype)


class ErfByExp(Spelling):
    """erf(x) -> sign(x) * (1 - t * p(t) * exp(-x * x)), with t = 1 / (1 + 0.3275911 * abs(x))

    `p` is a polynomial of degree 4, and near 0 the series is taken instead. That is within 1e-6, so not
    for f64.
    """

    roots = (ops.ErfOp,)

    def spell(self, op: ops.ErfOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        if x.dtype is F64 or not x.dtype.is_float:
            raise Declined(f"its approximation is too coarse for {x.dtype}")
        wide = x.widened()
        size = abs(wide).apply(ops.MinOp, 6)
        t = 1 / (size * _ERF_SCALE + 1)
        curve = 1 - t * _polynomial(t, _ERF_COEFFICIENTS) * (-size * size).apply(ops.ExpOp)
        series = [2 / math.sqrt(math.pi) * (-1) ** n / math.factorial(n) / (2 * n + 1) for n in range(6)]
        return _odd_series_near_zero(wide, 0.5, series, (-curve).where(wide < 0, curve)).cast(x.dtype)


class TanAsRatio(Spelling):
    """tan(x) -> sin(x) / cos(x)"""

    roots = (ops.TanOp,)

    def spell(self, op: ops.TanOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        return x.apply(ops.SinOp) / x.apply(ops.CosOp)


SPELLINGS = (
    Log1pByLog(),
    Expm1ByTanh(),
    TanhBySigmoid(),
    ErfByExp(),
    TanAsRatio(),
)
