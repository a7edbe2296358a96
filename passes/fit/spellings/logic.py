"""Comparisons and boolean ops. Each spelling treats NaN as its op does."""

import math

from ....dialects.npu import ops
from ....dialects.npu.dtypes import (
    BOOL,
    F32,
    FLOAT8,
    I32,
)
from ....dialects.npu.rewrite.editor import Editor
from .base import Declined, Spelled, Spelling, term, terms


class OrEqualByStrictOrder(Spelling):
    """greater_or_equal(a, b) -> a > b or a == b
    less_or_equal(a, b) -> a < b or a == b

    Integers have no NaN, so for them it is the negation of the opposite comparison.
    """

    roots = (ops.GreaterOrEqualOp, ops.LessOrEqualOp)
    is_exact = True

    def spell(self, op: ops.GreaterOrEqualOp | ops.LessOrEqualOp, edit: Editor) -> Spelled:
        a, b = terms(edit, op.a, op.b)
        low, high = (a, b) if isinstance(op, ops.LessOrEqualOp) else (b, a)
        return (low < high) | a.equals(b) if a.dtype.is_float else ~(high < low)


class SwapComparison(Spelling):
    """a < b -> b > a
    a > b -> b < a
    """

    roots = (ops.LessOp, ops.GreaterOp)
    is_exact = True

    def spell(self, op: ops.LessOp | ops.GreaterOp, edit: Editor) -> Spelled:
        a, b = terms(edit, op.a, op.b)
        return b > a if isinstance(op, ops.LessOp) else b < a


class EqualByOrder(Spelling):
    """a == b -> not (a < b or a > b or is_nan(a) or is_nan(b))

    For booleans it is `not xor(a, b)`.
    """

    roots = (ops.EqualOp,)
    is_exact = True

    def spell(self, op: ops.EqualOp, edit: Editor) -> Spelled:
        a, b = terms(edit, op.a, op.b)
        if a.dtype is BOOL:
            return ~a.apply(ops.XorOp, b)
        differs = (a < b) | (a > b)
        return ~(differs | a.apply(ops.IsNaNOp) | b.apply(ops.IsNaNOp) if a.dtype.is_float else differs)


class IsNaNAsUnequal(Spelling):
    """is_nan(x) -> not (x == x)"""

    roots = (ops.IsNaNOp,)
    is_exact = True

    def spell(self, op: ops.IsNaNOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        return ~x.equals(x)


class IsInfAsEqual(Spelling):
    """is_inf(x) -> abs(x) == inf

    Where one sign is detected, `x` is compared with that infinity.
    """

    roots = (ops.IsInfOp,)
    is_exact = True

    def spell(self, op: ops.IsInfOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        x = x.cast(F32) if x.dtype in FLOAT8 else x
        if op.detect_negative and op.detect_positive:
            return abs(x).equals(math.inf)
        if op.detect_negative or op.detect_positive:
            return x.equals(math.inf if op.detect_positive else -math.inf)
        return x > math.inf


class DeMorgan(Spelling):
    """a and b -> not (not a or not b)
    a or b -> not (not a and not b)
    """

    roots = (ops.AndOp, ops.OrOp)
    is_exact = True

    def spell(self, op: ops.AndOp | ops.OrOp, edit: Editor) -> Spelled:
        a, b = terms(edit, op.a, op.b)
        return ~(~a | ~b if isinstance(op, ops.AndOp) else ~a & ~b)


class XorByAndOr(Spelling):
    """xor(a, b) -> (a or b) and not (a and b)"""

    roots = (ops.XorOp,)
    is_exact = True

    def spell(self, op: ops.XorOp, edit: Editor) -> Spelled:
        a, b = terms(edit, op.a, op.b)
        return (a | b) & ~(a & b)


class LogicByCounting(Spelling):
    """a and b -> cast(a) + cast(b) > 1
    a or b -> cast(a) + cast(b) > 0
    not a -> cast(a) < 1
    """

    roots = (ops.AndOp, ops.OrOp, ops.NotOp)
    is_exact = True

    def spell(self, op: ops.AndOp | ops.OrOp | ops.NotOp, edit: Editor) -> Spelled:
        if isinstance(op, ops.NotOp):
            return term(op.x, edit).cast(I32) < 1
        count = term(op.a, edit).cast(I32) + term(op.b, edit).cast(I32)
        return count > (1 if isinstance(op, ops.AndOp) else 0)


class WhereByArithmetic(Spelling):
    """where(c, x, y) -> c and x or not c and y
    where(c, x, y) -> y + cast(c) * (x - y)

    The first is for booleans and the second for integers, which wrap back if the difference wraps.
    """

    roots = (ops.WhereOp,)
    is_exact = True

    def spell(self, op: ops.WhereOp, edit: Editor) -> Spelled:
        condition, x, y = terms(edit, op.condition, op.x, op.y)
        if x.dtype is BOOL:
            return (condition & x) | (~condition & y)
        if not x.dtype.is_integer:
            raise Declined("arithmetic in its place would let an infinity or a NaN that it drops through")
        return y + condition.cast(x.dtype) * (x - y)


SPELLINGS = (
    OrEqualByStrictOrder(),
    SwapComparison(),
    EqualByOrder(),
    IsNaNAsUnequal(),
    IsInfAsEqual(),
    DeMorgan(),
    XorByAndOr(),
    LogicByCounting(),
    WhereByArithmetic(),
)
