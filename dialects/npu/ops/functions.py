"""Elementwise functions of one float."""

from importlib import import_module

import numpy as np

from ..dtypes import FLOAT, NUMERIC, Array
from ..fields import Input
from .elementwise import ElementwiseOp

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


class _FunctionOp(ElementwiseOp):
    x = Input(FLOAT)
    function: np.ufunc

    def compute(self, x: Array) -> Array:
        return self.function(x)


class SqrtOp(_FunctionOp):
    """The square root."""

    name = "npu.sqrt"
    function = np.sqrt


class ReciprocalOp(_FunctionOp):
    """`1 / x`."""

    name = "npu.reciprocal"
    function = np.reciprocal
    precision = "sensitive"


class ExpOp(_FunctionOp):
    """e to the power `x`."""

    name = "npu.exp"
    function = np.exp
    precision = "sensitive"


class LogOp(_FunctionOp):
    """The natural logarithm."""

    name = "npu.log"
    function = np.log
    precision = "sensitive"


class Expm1Op(_FunctionOp):
    """`exp(x) - 1`, accurate for small `x`."""

    name = "npu.expm1"
    function = np.expm1
    precision = "sensitive"
    made_of = ("exp", "sub")


class Log1pOp(_FunctionOp):
    """`log(1 + x)`, accurate for small `x`."""

    name = "npu.log1p"
    function = np.log1p
    precision = "sensitive"
    made_of = ("add", "log")


class SinOp(_FunctionOp):
    """The sine."""

    name = "npu.sin"
    function = np.sin


class CosOp(_FunctionOp):
    """The cosine."""

    name = "npu.cos"
    function = np.cos


class TanOp(_FunctionOp):
    """The tangent."""

    name = "npu.tan"
    function = np.tan
    precision = "sensitive"


class AsinOp(_FunctionOp):
    """The inverse sine."""

    name = "npu.asin"
    function = np.arcsin


class AcosOp(_FunctionOp):
    """The inverse cosine."""

    name = "npu.acos"
    function = np.arccos


class AtanOp(_FunctionOp):
    """The inverse tangent."""

    name = "npu.atan"
    function = np.arctan


class SinhOp(_FunctionOp):
    """The hyperbolic sine."""

    name = "npu.sinh"
    function = np.sinh
    precision = "sensitive"


class CoshOp(_FunctionOp):
    """The hyperbolic cosine."""

    name = "npu.cosh"
    function = np.cosh
    precision = "sensitive"


class TanhOp(_FunctionOp):
    """The hyperbolic tangent."""

    name = "npu.tanh"
    function = np.tanh


class AsinhOp(_FunctionOp):
    """The inverse hyperbolic sine."""

    name = "npu.asinh"
    function = np.arcsinh


class AcoshOp(_FunctionOp):
    """The inverse hyperbolic cosine."""

    name = "npu.acosh"
    function = np.arccosh


class AtanhOp(_FunctionOp):
    """The inverse hyperbolic tangent."""

    name = "npu.atanh"
    function = np.arctanh
    precision = "sensitive"


def erf(x: Array) -> Array:
    return import_module("scipy.special").erf(x)


class ErfOp(ElementwiseOp):
    """The error function."""

    name = "npu.erf"
    x = Input(NUMERIC)

    def compute(self, x: Array) -> Array:
        return erf(x)
