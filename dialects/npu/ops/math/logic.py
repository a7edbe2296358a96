"""Comparisons, boolean ops and selection."""

from collections.abc import Sequence

import numpy as np

from ...core import intervals
from ...core.fields import Input, IntProperty
from ...core.numerics import Numerics
from ...dims import Dim
from ...dtypes import BOOLEAN, FLOAT, NUMERIC, Array, DType
from ...inference import Fact, Inference
from ..common.elementwise import ElementwiseOp, is_nonzero, is_positive

__all__ = [
    "AndOp",
    "EqualOp",
    "GreaterOp",
    "GreaterOrEqualOp",
    "IsInfOp",
    "IsNaNOp",
    "LessOp",
    "LessOrEqualOp",
    "NotOp",
    "OrOp",
    "WhereOp",
    "XorOp",
]


class EqualOp(ElementwiseOp):
    """`a == b`."""

    name = "npu.equal"
    a = Input()
    b = Input()
    gives_boolean = True
    numerics = Numerics(is_discrete=True)

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return 1 - is_nonzero(facts, a - b)

    def compute(self, a: Array, b: Array) -> Array:
        return np.equal(a, b)


class _OrderingOp(ElementwiseOp):
    a = Input(NUMERIC)
    b = Input(NUMERIC)
    gives_boolean = True


class GreaterOp(_OrderingOp):
    """`a > b`."""

    name = "npu.greater"

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return is_positive(facts, a - b)

    def compute(self, a: Array, b: Array) -> Array:
        return np.greater(a, b)


class GreaterOrEqualOp(_OrderingOp):
    """`a >= b`."""

    name = "npu.greater_or_equal"

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return is_positive(facts, a - b + 1)

    def compute(self, a: Array, b: Array) -> Array:
        return np.greater_equal(a, b)


class LessOp(_OrderingOp):
    """`a < b`."""

    name = "npu.less"

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return is_positive(facts, b - a)

    def compute(self, a: Array, b: Array) -> Array:
        return np.less(a, b)


class LessOrEqualOp(_OrderingOp):
    """`a <= b`."""

    name = "npu.less_or_equal"

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return is_positive(facts, b - a + 1)

    def compute(self, a: Array, b: Array) -> Array:
        return np.less_equal(a, b)


class _BooleanOp(ElementwiseOp):
    a = Input(BOOLEAN)
    b = Input(BOOLEAN)


class AndOp(_BooleanOp):
    """True where both are."""

    name = "npu.and"

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return facts.minimum(a, b)

    def compute(self, a: Array, b: Array) -> Array:
        return np.logical_and(a, b)


class OrOp(_BooleanOp):
    """True where either is."""

    name = "npu.or"

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return facts.maximum(a, b)

    def compute(self, a: Array, b: Array) -> Array:
        return np.logical_or(a, b)


class XorOp(_BooleanOp):
    """True where exactly one is."""

    name = "npu.xor"

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return is_nonzero(facts, a - b)

    def compute(self, a: Array, b: Array) -> Array:
        return np.logical_xor(a, b)


class NotOp(ElementwiseOp):
    """True where `x` is false."""

    name = "npu.not"
    x = Input(BOOLEAN)

    def on_sizes(self, facts: Inference, dtype: DType, x: Dim) -> Dim:
        return 1 - x

    def compute(self, x: Array) -> Array:
        return np.logical_not(x)


class IsNaNOp(ElementwiseOp):
    """True where `x` is NaN."""

    name = "npu.is_nan"
    x = Input(FLOAT)
    gives_boolean = True

    def compute(self, x: Array) -> Array:
        return np.isnan(x)


class IsInfOp(ElementwiseOp):
    """True where `x` is an infinity of a detected sign."""

    name = "npu.is_inf"
    x = Input(FLOAT)
    detect_negative = IntProperty(1)
    detect_positive = IntProperty(1)
    gives_boolean = True

    def compute(self, x: Array) -> Array:
        return np.isinf(x) & np.where(x > 0, bool(self.detect_positive), bool(self.detect_negative))


class WhereOp(ElementwiseOp):
    """`x` where `condition` is true, else `y`."""

    name = "npu.where"
    condition = Input(BOOLEAN, shared=False)
    x = Input()
    y = Input()
    widens = False
    numerics = Numerics(range_rule=intervals.hull, guards_zero=True, keeps_whole_numbers=True)

    def result_dtype(self, operands: Sequence[Fact]) -> DType:
        return operands[1].dtype

    def on_sizes(self, facts: Inference, dtype: DType, condition: Dim, x: Dim, y: Dim) -> Dim:
        if isinstance(condition, int):
            return x if condition else y
        return y + condition * (x - y)

    def compute(self, condition: Array, x: Array, y: Array) -> Array:
        return np.where(condition, x, y)
