"""Elementwise arithmetic."""

from functools import reduce

from xdsl.ir import SSAValue
from xdsl.traits import Commutative

from ... import dims
from ...core import intervals
from ...core.fields import Input, IntProperty, OptionalInput, VariadicInput
from ...core.intervals import Estimate
from ...core.numerics import Numerics
from ...dims import Dim
from ...dtypes import FLOAT, NUMERIC, Array, DType, dtype_of_numpy, widen
from ...inference import Fact, Inference, Ratio
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import Ufunc, np
from ..common.elementwise import ElementwiseOp, UfuncOp, is_positive, truncated_quotient
from ..common.portable import has_nan, is_exact_as_double
from ..constant import constant_data

__all__ = [
    "AbsOp",
    "AddOp",
    "CeilOp",
    "ClipOp",
    "DivOp",
    "FloorOp",
    "MaxOp",
    "MeanOp",
    "MinOp",
    "ModOp",
    "MulOp",
    "NegOp",
    "PowOp",
    "RoundOp",
    "SignOp",
    "SubOp",
    "SumOp",
]


class _BinaryOp(ElementwiseOp):
    a = Input(NUMERIC)
    b = Input(NUMERIC)


class AddOp(_BinaryOp, UfuncOp):
    """`a + b`."""

    name = "npu.add"
    extra_traits = (Commutative(),)
    numerics = Numerics(range_rule=intervals.add, adds=True, guards_zero=True, keeps_whole_numbers=True)
    function = Ufunc("add")

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return a + b


class SubOp(_BinaryOp, UfuncOp):
    """`a - b`."""

    name = "npu.sub"
    numerics = Numerics(range_rule=intervals.sub, adds=True, keeps_whole_numbers=True)
    function = Ufunc("subtract")

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return a - b


class MulOp(_BinaryOp, UfuncOp):
    """`a * b`."""

    name = "npu.mul"
    extra_traits = (Commutative(),)
    numerics = Numerics(range_rule=intervals.mul, scales=True, keeps_whole_numbers=True)
    function = Ufunc("multiply")

    def estimate_range(self, *operands: Estimate) -> Estimate | None:
        return intervals.power(operands[0], 2) if self.a is self.b else super().estimate_range(*operands)

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim:
        return a * b

    def on_ratios(self, a: Dim | Ratio, b: Dim | Ratio) -> Ratio | None:
        ratio, whole = (a, b) if isinstance(a, Ratio) else (b, a)
        assert isinstance(ratio, Ratio)
        # Any other ratio was rounded when it was computed, and multiplying would show the error.
        divisor = ratio.denominator
        if isinstance(whole, Ratio) or not isinstance(divisor, int) or divisor.bit_count() != 1:
            return None
        return Ratio(ratio.numerator * whole, divisor)


def _require_divisor(b: Array) -> None:
    if not b.all():
        raise RunError("an integer is divided by zero")


class DivOp(_BinaryOp):
    """`a / b`. Integers round toward zero."""

    name = "npu.div"
    numerics = Numerics(range_rule=intervals.div, steep_at_zero=1, keeps_whole_numbers=True)

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim | Ratio | None:
        if dtype.is_float:
            return Ratio(a, b) if facts.at_least(b, 1) else None
        return truncated_quotient(facts, a, b)

    def compute(self, a: Array, b: Array) -> Array:
        if a.dtype.kind == "f":
            return np.divide(a, b)
        _require_divisor(b)
        return (a - np.fmod(a, b)) // b


class ModOp(_BinaryOp):
    """The remainder of `a / b`. It has the sign of `b`, or with `fmod = 1` that of `a`."""

    name = "npu.mod"
    may_overflow = False
    fmod = IntProperty(0, choices=(0, 1))
    numerics = Numerics(is_discrete=True)

    def on_sizes(self, facts: Inference, dtype: DType, a: Dim, b: Dim) -> Dim | None:
        if b == 0 or dtype.is_float or (self.fmod and not (facts.at_least(a, 0) and facts.at_least(b, 0))):
            return None
        return dims.mod(a, b)

    def compute(self, a: Array, b: Array) -> Array:
        if a.dtype.kind != "f":
            _require_divisor(b)
        return np.fmod(a, b) if self.fmod else np.mod(a, b)


class PowOp(ElementwiseOp):
    """`x` to the power `y`, in the element type of `x`."""

    name = "npu.pow"
    x = Input(NUMERIC)
    y = Input(NUMERIC, shared=False)
    precision = "sensitive"
    numerics = Numerics(steep_at_zero=0, floats_agree=True)

    def estimate_range(self, *operands: Estimate) -> Estimate:
        x, *y = operands
        # An integer exponent has no estimate.
        exponent = y[0].number if y else None
        return intervals.FAST_GROWING() if exponent is None else intervals.power(x, exponent)

    @property
    def steep_operand(self) -> SSAValue | None:
        """`x`, unless `y` is a constant with no finite element below 1."""
        if (exponents := constant_data(self.y)) is None:
            return self.x
        has_root = any((np.isfinite(y) & (y < 1)).any() for y in map(widen, exponents.stored_chunks()))
        return self.x if has_root else None

    def runtimes_agree(self, x: Array, y: Array) -> bool:
        return x.dtype.kind not in "iu" or is_exact_as_double(np.power(x.astype(np.float64), widen(y)), x)

    def compute(self, x: Array, y: Array) -> Array:
        if x.dtype.kind != "f":
            exact = y.dtype.kind != "f" and not (y < 0).any()
            return np.power(x, y.astype(x.dtype)) if exact else np.power(x.astype(np.float64), y)
        # NumPy's general power is many times slower than multiplying.
        if y.size == 1 and y.ndim <= x.ndim and (exponent := y.item()) in (2, 3):
            return x * x if exponent == 2 else x * x * x
        return np.power(x, y)


class _VariadicOp(UfuncOp):
    data = VariadicInput(NUMERIC)

    def compute(self, *operands: Array) -> Array:
        return reduce(self.function, operands)


class MaxOp(_VariadicOp):
    """The largest of the operands. NaN wins."""

    name = "npu.max"
    extra_traits = (Commutative(),)
    may_overflow = False
    function = Ufunc("maximum")
    numerics = Numerics(range_rule=intervals.maximum, guards_zero=True, keeps_whole_numbers=True)

    def on_sizes(self, facts: Inference, dtype: DType, *items: Dim) -> Dim:
        return reduce(facts.maximum, items)


class MinOp(_VariadicOp):
    """The smallest of the operands. NaN wins."""

    name = "npu.min"
    extra_traits = (Commutative(),)
    may_overflow = False
    function = Ufunc("minimum")
    numerics = Numerics(range_rule=intervals.minimum, keeps_whole_numbers=True)

    def on_sizes(self, facts: Inference, dtype: DType, *items: Dim) -> Dim:
        return reduce(facts.minimum, items)


class SumOp(_VariadicOp):
    """The sum of the operands."""

    name = "npu.sum"
    function = Ufunc("add")
    made_of = ("add",)
    numerics = Numerics(range_rule=intervals.add)


class MeanOp(ElementwiseOp):
    """The mean of the operands."""

    name = "npu.mean"
    data = VariadicInput(FLOAT)
    made_of = ("add", "div")
    numerics = Numerics(range_rule=intervals.hull)

    def compute(self, *data: Array) -> Array:
        return reduce(np.add, data) / len(data)


class ClipOp(ElementwiseOp):
    """Limits each element to [`min`, `max`]. Where `min` exceeds `max`, `max` wins.

    A missing bound is the type's least or greatest finite number, so it stops an infinity.
    """

    name = "npu.clip"
    may_overflow = False
    input = Input(NUMERIC)
    min = OptionalInput(NUMERIC)
    max = OptionalInput(NUMERIC)
    made_of = ("max", "min")
    widens = False
    numerics = Numerics(guards_zero=True, keeps_whole_numbers=True)

    def infer(self, facts: Inference, *operands: Fact | None) -> Fact:
        input, *bounds = operands
        assert input is not None
        if any(bound is not None and isinstance(bound.size, int) and bound.size != 1 for bound in bounds):
            raise OpError("min and max must each hold one element")
        is_scalar = all(bound is None or bound.shape == () for bound in bounds)
        return super().infer(facts, *operands) if is_scalar else input.reshaped(input.shape)

    def estimate_range(self, *operands: Estimate) -> Estimate:
        x, *bounds = operands
        if len(bounds) == 2 and not x.is_proven and not any(bound.overflows for bound in bounds):
            return intervals.hull(*bounds)
        if self.min is not None:
            x = intervals.maximum(x, bounds[0])
        return x if self.max is None else intervals.minimum(x, bounds[-1])

    def on_sizes(self, facts: Inference, dtype: DType, item: Dim, *bounds: Dim) -> Dim:
        if self.min is not None:
            item = facts.maximum(item, bounds[0])
        return item if self.max is None else facts.minimum(item, bounds[-1])

    def runtimes_agree(self, input: Array, least: Array | None, most: Array | None) -> bool:
        return not has_nan(least, most)

    def compute(self, input: Array, least: Array | None, most: Array | None) -> Array:
        dtype = dtype_of_numpy(input.dtype)
        assert dtype is not None
        low, high = (
            widen(np.asarray(limit if bound is None else bound, input.dtype)).reshape(())
            for bound, limit in ((least, dtype.info.min), (most, dtype.info.max))
        )
        return np.minimum(np.maximum(widen(input), low), high)


class _UnaryOp(UfuncOp):
    x = Input(NUMERIC)


class NegOp(_UnaryOp):
    """`-x`."""

    name = "npu.neg"
    numerics = Numerics(range_rule=intervals.neg, keeps_whole_numbers=True)
    function = Ufunc("negative")

    def on_sizes(self, facts: Inference, dtype: DType, x: Dim) -> Dim:
        return -x


class AbsOp(_UnaryOp):
    """The absolute value."""

    name = "npu.abs"
    numerics = Numerics(range_rule=intervals.absolute, guards_zero=True, keeps_whole_numbers=True)
    function = Ufunc("abs")

    def on_sizes(self, facts: Inference, dtype: DType, x: Dim) -> Dim:
        return facts.maximum(x, -x)


class SignOp(_UnaryOp):
    """-1, 0 or 1."""

    name = "npu.sign"
    may_overflow = False
    numerics = Numerics(range_rule=intervals.WITHIN_ONE)
    function = Ufunc("sign")

    def runtimes_agree(self, x: Array) -> bool:
        return not has_nan(x)

    def on_sizes(self, facts: Inference, dtype: DType, x: Dim) -> Dim:
        return is_positive(facts, x) - is_positive(facts, -x)


class _RoundingOp(UfuncOp):
    x = Input(FLOAT)
    numerics = Numerics(range_rule=intervals.rounded, is_discrete=True)

    def on_sizes(self, facts: Inference, dtype: DType, x: Dim) -> Dim:
        return x


class FloorOp(_RoundingOp):
    """Rounds down to a whole number."""

    name = "npu.floor"
    may_overflow = False
    function = Ufunc("floor")

    def on_ratios(self, x: Ratio) -> Dim:
        return x.numerator // x.denominator


class CeilOp(_RoundingOp):
    """Rounds up to a whole number."""

    name = "npu.ceil"
    may_overflow = False
    function = Ufunc("ceil")

    def on_ratios(self, x: Ratio) -> Dim:
        return dims.ceildiv(x.numerator, x.denominator)


class RoundOp(_RoundingOp):
    """Rounds to the nearest whole number, ties to even."""

    name = "npu.round"
    may_overflow = False
    function = Ufunc("rint")
