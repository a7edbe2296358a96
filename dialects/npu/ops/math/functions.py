"""Elementwise functions of one float."""

from functools import partial
from importlib import import_module

from ...core import intervals
from ...core.fields import Input
from ...core.numerics import Numerics
from ...dtypes import FLOAT, NUMERIC, Array
from ...support.lazy_numpy import Ufunc, np
from ..common.elementwise import ElementwiseOp, UfuncOp

__all__ = [
    "AcosOp",
    "AcoshOp",
    "AsinOp",
    "AsinhOp",
    "AtanOp",
    "AtanhOp",
    "CosOp",
    "CoshOp",
    "ErfOp",
    "ExpOp",
    "Expm1Op",
    "Log1pOp",
    "LogOp",
    "ReciprocalOp",
    "SinOp",
    "SinhOp",
    "SqrtOp",
    "TanOp",
    "TanhOp",
]


class _FunctionOp(UfuncOp):
    x = Input(FLOAT)


class SqrtOp(_FunctionOp):
    """The square root."""

    name = "npu.sqrt"
    function = Ufunc("sqrt")
    numerics = Numerics(range_rule=partial(intervals.power, exponent=0.5), steep_at_zero=0, guards_zero=True)


class ReciprocalOp(_FunctionOp):
    """`1 / x`."""

    name = "npu.reciprocal"
    function = Ufunc("reciprocal")
    precision = "sensitive"
    numerics = Numerics(range_rule=intervals.reciprocal, steep_at_zero=0)


class ExpOp(_FunctionOp):
    """e to the power `x`."""

    name = "npu.exp"
    function = Ufunc("exp")
    precision = "sensitive"
    numerics = Numerics(range_rule=intervals.exp)


class LogOp(_FunctionOp):
    """The natural logarithm."""

    name = "npu.log"
    function = Ufunc("log")
    precision = "sensitive"
    numerics = Numerics(range_rule=intervals.always(intervals.UNKNOWN), steep_at_zero=0)


class Expm1Op(_FunctionOp):
    """`exp(x) - 1`, accurate for small `x`."""

    name = "npu.expm1"
    function = Ufunc("expm1")
    precision = "sensitive"
    made_of = ("exp", "sub")
    numerics = Numerics(range_rule=intervals.expm1)


class Log1pOp(_FunctionOp):
    """`log(1 + x)`, accurate for small `x`."""

    name = "npu.log1p"
    function = Ufunc("log1p")
    precision = "sensitive"
    made_of = ("add", "log")
    numerics = Numerics(range_rule=intervals.always(intervals.UNKNOWN))


class SinOp(_FunctionOp):
    """The sine."""

    name = "npu.sin"
    function = Ufunc("sin")
    numerics = Numerics(range_rule=intervals.WITHIN_ONE, is_periodic=True)


class CosOp(_FunctionOp):
    """The cosine."""

    name = "npu.cos"
    function = Ufunc("cos")
    numerics = SinOp.numerics


class TanOp(_FunctionOp):
    """The tangent."""

    name = "npu.tan"
    function = Ufunc("tan")
    precision = "sensitive"
    numerics = Numerics(range_rule=intervals.FAST_GROWING, is_periodic=True)


class AsinOp(_FunctionOp):
    """The inverse sine."""

    name = "npu.asin"
    function = Ufunc("arcsin")


class AcosOp(_FunctionOp):
    """The inverse cosine."""

    name = "npu.acos"
    function = Ufunc("arccos")


class AtanOp(_FunctionOp):
    """The inverse tangent."""

    name = "npu.atan"
    function = Ufunc("arctan")


class SinhOp(_FunctionOp):
    """The hyperbolic sine."""

    name = "npu.sinh"
    function = Ufunc("sinh")
    precision = "sensitive"
    numerics = Numerics(range_rule=intervals.FAST_GROWING)


class CoshOp(_FunctionOp):
    """The hyperbolic cosine."""

    name = "npu.cosh"
    function = Ufunc("cosh")
    precision = "sensitive"
    numerics = Numerics(range_rule=intervals.FAST_GROWING)


class TanhOp(_FunctionOp):
    """The hyperbolic tangent."""

    name = "npu.tanh"
    function = Ufunc("tanh")
    numerics = Numerics(range_rule=intervals.WITHIN_ONE, saturates=True)


class AsinhOp(_FunctionOp):
    """The inverse hyperbolic sine."""

    name = "npu.asinh"
    function = Ufunc("arcsinh")


class AcoshOp(_FunctionOp):
    """The inverse hyperbolic cosine."""

    name = "npu.acosh"
    function = Ufunc("arccosh")


class AtanhOp(_FunctionOp):
    """The inverse hyperbolic tangent."""

    name = "npu.atanh"
    function = Ufunc("arctanh")
    precision = "sensitive"


_ERF_COEFFICIENTS = (
    5.4215836e-09,
    2.7576599e-08,
    -4.79461e-06,
    8.4596606e-05,
    -0.00061483827,
    -0.00019528811,
    0.10276987,
    1.1283792,
)
"""Of the p, highest power first, for which `tanh(x * p(x * x))` is nearest to `erf(x)` in relative error."""

_ERF_BLOCK = 2**15


def erf(x: Array) -> Array:
    """The error function. In f32 it is within 5 ulp, and several times faster than SciPy's."""
    if x.dtype != np.float32:
        return import_module("scipy.special").erf(x)
    flat = x.ravel()
    result: Array = np.empty(x.size, np.float32)
    # A block stays in the cache through all the steps.
    for start in range(0, len(flat), _ERF_BLOCK):
        block, total = flat[start : start + _ERF_BLOCK], result[start : start + _ERF_BLOCK]
        squares = block * block
        total.fill(_ERF_COEFFICIENTS[0])
        for coefficient in _ERF_COEFFICIENTS[1:]:
            total *= squares
            total += coefficient
        total *= block
        np.tanh(total, out=total)
    return np.reshape(result, x.shape)


class ErfOp(ElementwiseOp):
    """The error function."""

    name = "npu.erf"
    x = Input(NUMERIC)
    numerics = TanhOp.numerics

    def compute(self, x: Array) -> Array:
        return erf(x)
