"""Comparisons, boolean ops and selection."""

from collections.abc import Sequence

from xdsl.traits import Commutative

from ...core import intervals
from ...core.fields import Input, IntProperty
from ...core.numerics import Numerics
from ...dims import Dim
from ...dtypes import BOOLEAN, FLOAT, NUMERIC, Array, DType
from ...inference import Fact, Inference
from ...support.lazy_numpy import Ufunc, np
from ..common.elementwise import ElementwiseOp, UfuncOp, is_nonzero, is_positive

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


class EqualOp(UfuncOp):
    """`a == b`."""

    name = "npu.equal"
    extra_traits = (Commutative(),)
    a = Input()
    b = Input()
    gives_boolean = True
    numerics = Numerics(is_discrete=True)
    function = Ufunc("equal")

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return 1 - is_nonzero(facts, a - b)


class _OrderingOp(UfuncOp):
    a = Input(NUMERIC)
    b = Input(NUMERIC)
    gives_boolean = True


class GreaterOp(_OrderingOp):
    """`a > b`."""

    name = "npu.greater"
    function = Ufunc("greater")

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return is_positive(facts, a - b)


class GreaterOrEqualOp(_OrderingOp):
    """`a >= b`."""

    name = "npu.greater_or_equal"
    function = Ufunc("greater_equal")

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return is_positive(facts, a - b + 1)


class LessOp(_OrderingOp):
    """`a < b`."""

    name = "npu.less"
    function = Ufunc("less")

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return is_positive(facts, b - a)


class LessOrEqualOp(_OrderingOp):
    """`a <= b`."""

    name = "npu.less_or_equal"
    function = Ufunc("less_equal")

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return is_positive(facts, b - a + 1)


class _BooleanOp(UfuncOp):
    a = Input(BOOLEAN)
    b = Input(BOOLEAN)


class AndOp(_BooleanOp):
    """True where both are."""

    name = "npu.and"
    extra_traits = (Commutative(),)
    function = Ufunc("logical_and")

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return facts.minimum(a, b)


class OrOp(_BooleanOp):
    """True where either is."""

    name = "npu.or"
    extra_traits = (Commutative(),)
    function = Ufunc("logical_or")

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return facts.maximum(a, b)


class XorOp(_BooleanOp):
    """True where exactly one is."""

    name = "npu.xor"
    extra_traits = (Commutative(),)
    function = Ufunc("logical_xor")

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return is_nonzero(facts, a - b)


class NotOp(UfuncOp):
    """True where `x` is false."""

    name = "npu.not"
    x = Input(BOOLEAN)
    function = Ufunc("logical_not")

    def on_sizes(self, facts: Inference, dtype: DType, x: Dim) -> Dim:
        return 1 - x


class IsNaNOp(UfuncOp):
    """True where `x` is NaN."""

    name = "npu.is_nan"
    x = Input(FLOAT)
    gives_boolean = True
    function = Ufunc("isnan")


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
    may_overflow = False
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
