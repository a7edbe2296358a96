"""The arithmetic of ranges, in which an op writes its range rule.

Inputs have no useful bounds. They are taken to be of the order of 1, so that an estimate shows what the
constants and the ops after them would make of ordinary data.
"""

import math
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, TypeAlias

# The public names. The others are for the rest of the package.
__all__ = ["Estimate", "add", "between", "div", "exp", "hull", "maximum", "minimum", "mul", "power", "summed"]

_HUGE = 1e150
"""Bounds stop here, so that their products stay finite."""

_Growth: TypeAlias = Literal["", "inverse", "sum", "power"]
_FASTEST_FIRST: tuple[_Growth, ...] = ("power", "sum", "inverse")


class Estimate(NamedTuple):
    """The range of a float value's elements. The default is data of which nothing is known."""

    low: float = -1.0
    high: float = 1.0
    is_proven: bool = False
    """The bounds hold for any input, not only for ordinary data."""
    growth: _Growth = ""
    """The value is, or is computed from, a power, a sum or an inverse of data that has no known bound."""
    is_extreme: bool = False
    """A constant too large for the narrow type shows in the value, whether or not a sample selects it."""
    overflows: bool = False
    """The range is too large for the narrow type. The analysis sets this on the operands of a rule."""

    @property
    def peak(self) -> float:
        """The largest magnitude in the range."""
        return max(-self.low, self.high)

    @property
    def number(self) -> float | None:
        """The one number that every element is proven to be, or None."""
        return self.low if self.is_proven and self.low == self.high else None


RangeRule: TypeAlias = Callable[..., Estimate]

UNKNOWN = Estimate()


def between(low: float, high: float) -> Estimate:
    """A range that holds for any input."""
    return Estimate(low, high, is_proven=True)


ZERO = between(0, 0)


def spanning(bounds: Iterable[float], *sources: Estimate) -> Estimate:
    """The range from the least of `bounds` to the greatest, for a value computed from `sources`."""
    clamped = [max(-_HUGE, min(bound, _HUGE)) for bound in bounds]
    growths: list[_Growth] = [kind for kind in _FASTEST_FIRST if any(s.growth == kind for s in sources)]
    return Estimate(
        min(clamped),
        max(clamped),
        all(source.is_proven for source in sources),
        growths[0] if growths else "",
        any(source.is_extreme for source in sources),
    )


def always(estimate: Estimate) -> RangeRule:
    """The rule that gives `estimate`, whatever the operands are."""
    return lambda *operands: estimate


ZERO_TO_ONE = always(between(0, 1))
WITHIN_ONE = always(between(-1, 1))
FAST_GROWING = always(Estimate(growth="power"))


def first(x: Estimate, *rest: Estimate) -> Estimate:
    """The range of the first operand, for an op whose results lie among or between its elements."""
    return x


def at_most(x: Estimate, *rest: Estimate) -> Estimate:
    """The range of a result that is about as large as the first operand, or anywhere nearer to 0."""
    return hull(x, ZERO)._replace(is_proven=False)


def hull(*items: Estimate) -> Estimate:
    """The range of a value whose elements may come from any of `items`."""
    return spanning((bound for item in items for bound in (item.low, item.high)), *items)


def add(*items: Estimate) -> Estimate:
    """The range of the elementwise sum."""
    return spanning((sum(item.low for item in items), sum(item.high for item in items)), *items)


def neg(x: Estimate) -> Estimate:
    """The range of `-x`."""
    return spanning((-x.low, -x.high), x)


def sub(a: Estimate, b: Estimate) -> Estimate:
    """The range of `a - b`."""
    return add(a, neg(b))


def absolute(x: Estimate) -> Estimate:
    """The range of `abs(x)`."""
    return spanning((max(x.low, -x.high, 0), x.peak), x)


def maximum(*items: Estimate) -> Estimate:
    """The range of the elementwise maximum."""
    return spanning((max(item.low for item in items), max(item.high for item in items)), *items)


def minimum(*items: Estimate) -> Estimate:
    """The range of the elementwise minimum."""
    return neg(maximum(*map(neg, items)))


def mul(a: Estimate, b: Estimate) -> Estimate:
    """The range of `a * b`. Data times an inverse of data counts as normalised, so as ordinary data."""
    for inverse, other in ((a, b), (b, a)):
        if inverse.growth == "inverse" and other.number is None and not other.is_extreme:
            return UNKNOWN
    return spanning((x * y for x in (a.low, a.high) for y in (b.low, b.high)), a, b)


def reciprocal(x: Estimate) -> Estimate:
    """The range of `1 / x`."""
    if x.is_proven and (x.low > 0 or x.high < 0):
        return spanning((1 / x.low, 1 / x.high), x)
    return Estimate(growth="inverse")


def div(a: Estimate, b: Estimate) -> Estimate:
    """The range of `a / b`."""
    return mul(a, reciprocal(b))


def _grown(x: Estimate, bounds: Iterable[float]) -> Estimate:
    """The range of a power of `x`, whose `bounds` are only as sure as those of `x`."""
    return spanning(bounds, x)._replace(growth="" if x.is_proven else "power")


def _capped_exp(exponent: float) -> float:
    return math.exp(min(exponent, math.log(_HUGE)))


def exp(x: Estimate) -> Estimate:
    """The range of e to the power `x`."""
    is_negated_power = not x.is_proven and x.growth == "power" and x.high <= 0
    return between(0, 1) if is_negated_power else _grown(x, map(_capped_exp, (x.low, x.high)))


def power(x: Estimate, exponent: float) -> Estimate:
    """The range of `x` to the power `exponent`."""
    if exponent < 0:
        return reciprocal(power(x, -exponent))
    top = _capped_exp(exponent * math.log(x.peak)) if x.peak else 0
    may_be_negative = x.low < 0 and exponent % 2 == 1
    bounds = -top if may_be_negative else 0, top
    if exponent < 1:
        return spanning(bounds, x)._replace(growth="inverse" if x.growth == "inverse" else "")
    return x if exponent == 1 else _grown(x, bounds)


def summed(x: Estimate) -> Estimate:
    """The range of a sum of any number of the elements of `x`."""
    return x._replace(is_proven=False, growth=x.growth or "sum")


def times(x: Estimate, count: float) -> Estimate:
    """The range of a value that is from 1 to `count` times an element of `x`."""
    return spanning((x.low, x.high, x.low * count, x.high * count), x)


def norm(x: Estimate, count: int, p: float) -> Estimate:
    """The range of the `p`-norm of about `count` elements of `x`."""
    return times(absolute(x), count ** (1 / p))._replace(is_proven=False)


def rounded(x: Estimate) -> Estimate:
    """The range of `x` rounded to a whole number, in either direction."""
    return spanning((float(math.floor(x.low)), float(math.ceil(x.high))), x)


def softplus(x: Estimate) -> Estimate:
    """The range of `log(1 + exp(x))`."""
    return spanning((max(end, 0) + math.log1p(math.exp(-abs(end))) for end in (x.low, x.high)), x)


def log_softmax(x: Estimate) -> Estimate:
    """The range of a log-softmax of `x`: its spread, and a little more for the length of the axis."""
    return spanning((x.low - x.high - 1, 0), x)._replace(is_proven=False)


def expm1(x: Estimate) -> Estimate:
    """The range of `exp(x) - 1`."""
    return sub(exp(x), between(1, 1))


def normalized(x: Estimate, scale: Estimate, bias: Estimate = ZERO, *statistics: Estimate) -> Estimate:
    """The range after a normalisation, which makes any `x` ordinary data before it scales and shifts."""
    return add(mul(UNKNOWN, scale), bias)
