"""Elementwise arithmetic."""

import math
from functools import reduce

import numpy as np

from ....dialects.npu import ops
from ....dialects.npu.dtypes import (
    F64,
)
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.ops.terms import Term
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.matching import number_in
from .base import Declined, Spelled, Spelling, term, terms
from .common import mirrored, selectable
from .shaping import reshaped


class VariadicInPairs(Spelling):
    """max(a, b, c, …) -> max(max(a, b), c, …)
    max(a) -> a

    And the same for `min`.
    """

    roots = (ops.MaxOp, ops.MinOp)
    is_exact = True

    def spell(self, op: ops.MaxOp | ops.MinOp, edit: Editor) -> Spelled:
        if len(op.data) == 2:
            return None
        return reduce(lambda a, b: a.apply(type(op), b), terms(edit, *op.data))


class SumAsAdds(Spelling):
    """sum(a, b, …) -> a + b + …
    mean(a, b, …) -> a / n + b / n + …
    """

    roots = (ops.SumOp, ops.MeanOp)

    def spell(self, op: ops.SumOp | ops.MeanOp, edit: Editor) -> Spelled:
        parts = [part.widened() for part in terms(edit, *op.data)]
        if isinstance(op, ops.MeanOp):
            parts = [part / len(parts) for part in parts]
        return reduce(Term.__add__, parts).cast(edit.facts[op.result].dtype)


class ExtremeAsWhere(Spelling):
    """max(a, b) -> where(a > b or is_nan(a), a, b)
    min(a, b) -> where(a < b or is_nan(a), a, b)
    """

    roots = (ops.MaxOp, ops.MinOp)
    is_exact = True

    def spell(self, op: ops.MaxOp | ops.MinOp, edit: Editor) -> Spelled:
        if len(op.data) != 2:
            return None
        dtype = edit.facts[op.result].dtype
        a, b = (selectable(operand) for operand in terms(edit, *op.data))
        wins = a > b if isinstance(op, ops.MaxOp) else a < b
        return a.where(wins | a.apply(ops.IsNaNOp) if dtype.is_float else wins, b).cast(dtype)


class ExtremeByItsOpposite(Spelling):
    """max(a, b) -> -min(-a, -b)
    min(a, b) -> -max(-a, -b)
    """

    roots = (ops.MaxOp, ops.MinOp)
    is_exact = True

    def spell(self, op: ops.MaxOp | ops.MinOp, edit: Editor) -> Spelled:
        first, *others = map(mirrored, terms(edit, *op.data))
        return mirrored(first.apply(ops.MinOp if isinstance(op, ops.MaxOp) else ops.MaxOp, *others))


class ClipAsExtremes(Spelling):
    """clip(x, low, high) -> min(max(x, low), high)

    For floats a missing bound is the least or the greatest finite number.
    """

    roots = (ops.ClipOp,)
    is_exact = True

    def spell(self, op: ops.ClipOp, edit: Editor) -> Spelled:
        x = term(op.input, edit)
        for op_class, bound, limit in (
            (ops.MaxOp, op.min, x.dtype.info.min),
            (ops.MinOp, op.max, x.dtype.info.max),
        ):
            if bound is not None:
                x = x.apply(op_class, reshaped(term(bound, edit)))
            elif x.dtype.is_float:
                x = x.apply(op_class, float(limit))
        return x


class SubAsAdd(Spelling):
    """sub(a, b) -> a + -b"""

    roots = (ops.SubOp,)
    is_exact = True

    def spell(self, op: ops.SubOp, edit: Editor) -> Spelled:
        return term(op.a, edit) + -term(op.b, edit)


class NegAsMul(Spelling):
    """neg(x) -> x * -1"""

    roots = (ops.NegOp,)
    is_exact = True

    def spell(self, op: ops.NegOp, edit: Editor) -> Spelled:
        return term(op.x, edit) * -1


class AbsAsMax(Spelling):
    """abs(x) -> max(x, -x)"""

    roots = (ops.AbsOp,)
    is_exact = True

    def spell(self, op: ops.AbsOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        return x if x.dtype.kind == "unsigned" else x.apply(ops.MaxOp, -x)


class SignByComparing(Spelling):
    """sign(x) -> where(x > 0, 1, where(x < 0, -1, x))"""

    roots = (ops.SignOp,)
    is_exact = True

    def spell(self, op: ops.SignOp, edit: Editor) -> Spelled:
        x = selectable(term(op.x, edit))
        return x.like(1).where(x > 0, x.like(-1).where(x < 0, x)).cast(edit.facts[op.x].dtype)


class ReciprocalAsDiv(Spelling):
    """reciprocal(x) -> 1 / x"""

    roots = (ops.ReciprocalOp,)
    is_exact = True

    def spell(self, op: ops.ReciprocalOp, edit: Editor) -> Spelled:
        return 1 / term(op.x, edit)


class DivByConstant(Spelling):
    """x / c -> x * (1 / c)

    `c` is a float constant whose reciprocals neither overflow nor lose digits.
    """

    roots = (ops.DivOp,)

    def spell(self, op: ops.DivOp, edit: Editor) -> Spelled:
        x = term(op.a, edit)
        if not x.dtype.is_float:
            return None
        if (divisor := constant_data(op.b)) is None:
            raise Declined("its divisor isn't a constant, so the reciprocal may overflow")
        least = float(x.dtype.info.smallest_normal)
        magnitudes = np.abs(divisor.array().astype(np.float64))
        if not ((least <= magnitudes) & (magnitudes <= 1 / least)).all():
            raise Declined(f"{x.dtype} can't hold the reciprocal of its divisor")
        return x * (1 / term(op.b, edit))


class PowByMultiplying(Spelling):
    """pow(x, n) -> x * x * …
    pow(x, -n) -> 1 / x * 1 / x * …
    pow(x, 0.5) -> sqrt(x)
    pow(x, -0.5) -> 1 / sqrt(x)

    `n` is a constant whole number from 1 to 16. The last three are for floats.
    """

    roots = (ops.PowOp,)

    def spell(self, op: ops.PowOp, edit: Editor) -> Spelled:
        x, exponent = term(op.x, edit), number_in(op.y)
        is_whole = exponent is not None and exponent.is_integer() and 1 <= abs(exponent) <= 16
        if exponent is None or not (is_whole or abs(exponent) == 0.5):
            raise Declined("its exponent isn't a constant half or small whole number")
        if not x.dtype.is_float and not (is_whole and exponent > 0):
            return None
        base = x.widened() if is_whole else x.widened().apply(ops.SqrtOp)
        base = base if exponent > 0 else 1 / base
        power = base
        for bit in f"{math.ceil(abs(exponent)):b}"[1:]:
            power = power * power * base if bit == "1" else power * power
        # The exponent's axes, all of size 1, take part in broadcasting.
        if (rank := term(op.y, edit).rank) > (x.fact.rank or 0):
            power = power.apply(ops.ExpandOp, [1] * rank)
        return power.cast(x.dtype)


class PowInOneType(Spelling):
    """pow(x, y) -> cast(pow(cast(x), cast(y)))

    An operand is an integer. The power is taken in the float type of `x`, or else in f64.
    """

    roots = (ops.PowOp,)

    def spell(self, op: ops.PowOp, edit: Editor) -> Spelled:
        x, y = terms(edit, op.x, op.y)
        if x.dtype.is_float and y.dtype.is_float:
            return None
        wide = x.widened() if x.dtype.is_float else x.cast(F64)
        return wide.apply(ops.PowOp, y.cast(wide.dtype)).cast(x.dtype)


class FloorByItsOpposite(Spelling):
    """floor(x) -> -ceil(-x)
    ceil(x) -> -floor(-x)
    """

    roots = (ops.FloorOp, ops.CeilOp)
    is_exact = True

    def spell(self, op: ops.FloorOp | ops.CeilOp, edit: Editor) -> Spelled:
        return -(-term(op.x, edit)).apply(ops.CeilOp if isinstance(op, ops.FloorOp) else ops.FloorOp)


class RoundByFloor(Spelling):
    """round(x) -> f + (x - f > 0.5 or x - f = 0.5 and f is odd), with f = floor(x)"""

    roots = (ops.RoundOp,)
    is_exact = True

    def spell(self, op: ops.RoundOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        below = x.apply(ops.FloorOp)
        rest, half = x - below, below * 0.5
        is_odd = half.apply(ops.FloorOp) < half
        return below + ((rest > 0.5) | (~(rest < 0.5) & is_odd)).cast(x.dtype)


class ModBySignOfDividend(Spelling):
    """mod(a, b) -> where(r has the sign opposite to b, r + b, r), with r = mod(a, b, fmod)"""

    roots = (ops.ModOp,)
    is_exact = True

    def spell(self, op: ops.ModOp, edit: Editor) -> Spelled:
        if op.fmod:
            return None
        a, b = map(selectable, terms(edit, op.a, op.b))
        rest = a.apply(ops.ModOp, b, fmod=1) if a.dtype.is_float else a - a / b * b
        if a.dtype.kind != "unsigned":
            rest = (rest + b).where(((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0)), rest)
        return rest.cast(edit.facts[op.a].dtype)


class ModByDividing(Spelling):
    """mod(a, b, fmod) -> a - a / b * b

    The operands are integers.
    """

    roots = (ops.ModOp,)
    is_exact = True

    def spell(self, op: ops.ModOp, edit: Editor) -> Spelled:
        a, b = terms(edit, op.a, op.b)
        return a - a / b * b if op.fmod and a.dtype.is_integer else None


class BitwiseNotAsSub(Spelling):
    """bitwise_not(x) -> -1 - x"""

    roots = (ops.BitwiseNotOp,)
    is_exact = True

    def spell(self, op: ops.BitwiseNotOp, edit: Editor) -> Spelled:
        return mirrored(term(op.x, edit))


SPELLINGS = (
    VariadicInPairs(),
    SumAsAdds(),
    ExtremeAsWhere(),
    ExtremeByItsOpposite(),
    ClipAsExtremes(),
    SubAsAdd(),
    NegAsMul(),
    AbsAsMax(),
    SignByComparing(),
    ReciprocalAsDiv(),
    DivByConstant(),
    PowByMultiplying(),
    PowInOneType(),
    FloorByItsOpposite(),
    RoundByFloor(),
    ModBySignOfDividend(),
    ModByDividing(),
    BitwiseNotAsSub(),
)
