"""The kernels of `math`."""

from fractions import Fraction

import numpy as np
from xdsl.dialects import math

from ...dialects.npu.dtypes import Array
from ...dialects.npu.ops.math.functions import erf
from ...dialects.npu.support.errors import RunError
from .kernels import Call, Kernels, elementwise, signed, unsigned


def _count_ones(x: Array) -> Array:
    octets = np.ascontiguousarray(x).view(np.uint8).reshape(*x.shape, x.itemsize)
    return np.unpackbits(octets, axis=-1).sum(-1, dtype=np.int64)


def _count_leading_zeros(call: Call, x: Array) -> Array:
    # Each step copies the highest set bit further down, until all below it are set.
    for step in (1, 2, 4, 8, 16, 32):
        x = x | x >> step
    return call.bits - _count_ones(np.asarray(x))


def _count_trailing_zeros(call: Call, x: Array) -> Array:
    return np.minimum(_count_ones(np.asarray(~x & (x - 1))), call.bits)


def _round_away_from_zero(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _inverse_root(x: Array) -> Array:
    return 1 / np.sqrt(x)


def _integer_power(base: Array, exponent: Array) -> Array:
    """`base ** exponent`, where a negative power is a division that rounds towards zero."""
    is_negative = exponent < 0
    if np.any(is_negative & (base == 0)):
        raise RunError("divides by zero: 0 has no negative power")
    power = np.power(base, np.where(is_negative, exponent & 1, exponent))
    return np.where(is_negative & (np.abs(base) != 1), 0, power)


def _float_to_integer_power(base: Array, exponent: Array) -> Array:
    # As a float, a large exponent may lose the last bit, which decides the sign.
    magnitude = np.power(np.abs(base).astype(np.float64), signed(exponent))
    return np.where(np.signbit(base) & (unsigned(exponent) & 1 == 1), -magnitude, magnitude)


def _fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    """`a * b + c`, in such a form that converting it to the result's type is the only rounding."""
    if a.dtype == np.float64:
        exact = [_fused_in_f64(*numbers) for numbers in zip(a.flat, b.flat, c.flat)]
        return np.array(exact, np.float64).reshape(a.shape)
    # The product is exact in f64. An inexact sum is given an odd last bit, so it never looks like a tie.
    product = a.astype(np.float64) * b
    total: Array = np.asarray(product + c)
    part = total - product
    lost = (product - (total - part)) + (c - part)
    needs_mark = np.isfinite(total) & (lost != 0) & (total.view(np.uint64) & 1 == 0)
    return np.where(needs_mark, np.nextafter(total, np.copysign(np.inf, lost)), total)


def _fused_in_f64(a: float, b: float, c: float) -> float:
    if not (np.isfinite(a) and np.isfinite(b)):
        return a * b + c
    if not np.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        # A fraction has no -0.0.
        return float(exact) if exact else a * b + c
    except OverflowError:
        return np.inf if exact > 0 else -np.inf


KERNELS: Kernels = {
    math.AbsFOp: elementwise(np.abs),
    math.AbsIOp: elementwise(np.abs, signed),
    math.AcosOp: elementwise(np.arccos),
    math.AcoshOp: elementwise(np.arccosh),
    math.AsinOp: elementwise(np.arcsin),
    math.AsinhOp: elementwise(np.arcsinh),
    math.Atan2Op: elementwise(np.arctan2),
    math.AtanOp: elementwise(np.arctan),
    math.AtanhOp: elementwise(np.arctanh),
    math.CbrtOp: elementwise(np.cbrt),
    math.CeilOp: elementwise(np.ceil),
    math.CopySignOp: elementwise(np.copysign),
    math.CosOp: elementwise(np.cos),
    math.CoshOp: elementwise(np.cosh),
    math.CountLeadingZerosOp: elementwise(_count_leading_zeros, unsigned, takes_call=True),
    math.CountTrailingZerosOp: elementwise(_count_trailing_zeros, unsigned, takes_call=True),
    math.CtPopOp: elementwise(_count_ones, unsigned),
    math.ErfOp: elementwise(erf),
    math.Exp2Op: elementwise(np.exp2),
    math.ExpM1Op: elementwise(np.expm1),
    math.ExpOp: elementwise(np.exp),
    math.FPowIOp: elementwise(_float_to_integer_power),
    math.FloorOp: elementwise(np.floor),
    math.FmaOp: elementwise(_fused_multiply_add),
    math.IPowIOp: elementwise(_integer_power, signed),
    math.Log10Op: elementwise(np.log10),
    math.Log1pOp: elementwise(np.log1p),
    math.Log2Op: elementwise(np.log2),
    math.LogOp: elementwise(np.log),
    math.PowFOp: elementwise(np.power),
    math.RoundEvenOp: elementwise(np.rint),
    math.RoundOp: elementwise(_round_away_from_zero),
    math.RsqrtOp: elementwise(_inverse_root),
    math.SinOp: elementwise(np.sin),
    math.SinhOp: elementwise(np.sinh),
    math.SqrtOp: elementwise(np.sqrt),
    math.TanOp: elementwise(np.tan),
    math.TanhOp: elementwise(np.tanh),
    math.TruncOp: elementwise(np.trunc),
}
