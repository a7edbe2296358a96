"""Elementwise ops: each is one loop nest around a scalar formula."""

import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce
from math import inf, isfinite, nan, pi, sqrt
from typing import Any

from xdsl.dialects import arith, math
from xdsl.ir import Operation

from ...dialects.npu import ops
from ...dialects.npu.core.op import NpuOp
from .builder import Builder, Lowerings, Tensor
from .scalars import Scalar, add


def absolute(x: Scalar) -> Scalar:
    """The magnitude of `x`."""
    if x.dtype.is_float:
        return x.apply(math.AbsFOp)
    return x.maximum(-x) if x.is_signed else x


def _sign(x: Scalar) -> Scalar:
    return (x > 0).choose(x.like(1), (x < 0).choose(-x.like(1), x))


def _float_remainder(a: Scalar, b: Scalar) -> Scalar:
    """C's fmod, for which xDSL has no op: long division, with digits short enough to be exact."""
    rest, divisors = absolute(a), [absolute(b)]
    digit, own = rest.dtype.info.nmant - 2, a.dtype.info
    for _ in range((own.maxexp - own.minexp + own.nmant) // digit):
        divisors.append(divisors[-1] * 2.0**digit)
    for divisor in reversed(divisors):
        less = (-(rest / divisor).apply(math.FloorOp)).apply(math.FmaOp, divisor, rest)
        rest = (rest < divisor).choose(rest, (less < 0).choose(less + divisor, less))
    return rest.apply(math.CopySignOp, a)


def _mod(op: ops.ModOp, a: Scalar, b: Scalar) -> Scalar:
    rest = _float_remainder(a, b) if a.dtype.is_float else a.remainder(b)
    return rest if op.fmod else (rest.differs(0) & ((rest < 0) ^ (b < 0))).choose(rest + b, rest)


def _shift(op: ops.BitShiftOp, x: Scalar, y: Scalar) -> Scalar:
    """`x` shifted by `y`, also by the width or more, which `arith` leaves undefined."""
    last = x.dtype.bits - 1
    fits = (y >= 0) & (y <= last)
    amount = fits.choose(y, last)
    if op.direction == "RIGHT" and x.is_signed:
        return x.apply(arith.ShRSIOp, amount)
    return fits.choose(x.apply(arith.ShLIOp if op.direction == "LEFT" else arith.ShRUIOp, amount), 0)


def _integer_power(x: Scalar, y: Scalar) -> Scalar:
    """`x ** y`, by squaring. A negative power is truncated, so it is 0 unless `x` is 1 or -1."""
    result, square = x.like(1), x
    for bit in range(y.dtype.bits - y.is_signed):
        result = (y & 2**bit).differs(0).choose(result * square, result)
        square = square * square
    return ((y < 0) & absolute(x).differs(1)).choose(x.like(0), result)


def _power(x: Scalar, y: Scalar) -> Scalar:
    if x.dtype.is_integer and y.dtype.is_integer:
        return _integer_power(x, y)
    return _float_power(base := x.as_float(), base.like(y))


def _float_power(x: Scalar, y: Scalar) -> Scalar:
    """C's pow. Back ends expand `math.powf` to exp(y * log(x)), so it is only trusted with magnitudes."""

    def is_whole(number: Scalar) -> Scalar:
        return number.apply(math.FloorOp).equals(number)

    size = absolute(x)
    result = (y.equals(0) | size.equals(1)).choose(x.like(1), size.apply(math.PowFOp, y))
    result = (is_whole(y) & ~is_whole(y * 0.5)).choose(result.apply(math.CopySignOp, x), result)
    return ((x < 0) & (x > -inf) & ~is_whole(y)).choose(x.like(nan), result)


def _constant_power(x: Scalar, y: float) -> Scalar:
    """`_float_power` for a finite `y` other than 0, with the cases decided beforehand."""
    result = absolute(x).apply(math.PowFOp, y)
    if y % 1:
        return ((x < 0) & (x > -inf)).choose(result.like(nan), result)
    return result.apply(math.CopySignOp, x) if y % 2 else result


def _pow(b: Builder, op: ops.PowOp, x: Tensor, y: Tensor) -> Tensor:
    if (exponent := y.fact.scalar) in (2, 3) and (x.dtype.is_float or y.dtype.is_integer):
        return b.each(b.dtype, b.shape, x, lambda item: item * item if exponent == 2 else item * item * item)
    if exponent and isfinite(exponent) and x.dtype is y.dtype and x.dtype.is_float:
        return b.each(b.dtype, b.shape, x, partial(_constant_power, y=exponent))
    return b.map(b.dtype, b.shape, [x, y], _power)


def _clip(b: Builder, op: ops.ClipOp, x: Tensor, least: Tensor | None, most: Tensor | None) -> Tensor:
    def body(item: Scalar, *limits: Scalar) -> Scalar:
        if least is not None or b.dtype.is_float:
            item = item.maximum(float(b.dtype.info.min) if least is None else limits[0])
        if most is not None or b.dtype.is_float:
            item = item.minimum(float(b.dtype.info.max) if most is None else limits[-1])
        return item

    return b.map(b.dtype, b.shape, [x, *(b.reshape(limit, ()) for limit in (least, most) if limit)], body)


def _elu(x: Scalar, alpha: float) -> Scalar:
    return (x < 0).choose(x.apply(math.ExpM1Op) * alpha, x)


def _leaky_relu(x: Scalar, alpha: float) -> Scalar:
    """A maximum is cheaper than a mask, and is the same for the usual slopes."""
    return x.maximum(x * alpha) if 0 < alpha <= 1 else (x < 0).choose(x * alpha, x)


def _gelu(op: ops.GeluOp, x: Scalar) -> Scalar:
    if op.approximate == "tanh":
        curve = ((x + x * 0.044715 * x * x) * sqrt(2 / pi)).apply(math.TanhOp)
    else:
        curve = (x * sqrt(0.5)).apply(math.ErfOp)
    return x * 0.5 * (curve + 1)


def _hard_sigmoid(x: Scalar, alpha: float, beta: float) -> Scalar:
    return (x * alpha + beta).maximum(0).minimum(1)


def _is_inf(op: ops.IsInfOp, x: Scalar) -> Scalar:
    return (x.equals(inf) & bool(op.detect_positive)) | (x.equals(-inf) & bool(op.detect_negative))


_FUNCTIONS: Mapping[type[NpuOp], Callable[..., Operation]] = {
    ops.AcosOp: math.AcosOp,
    ops.AcoshOp: math.AcoshOp,
    ops.AsinOp: math.AsinOp,
    ops.AtanOp: math.AtanOp,
    ops.AtanhOp: math.AtanhOp,
    ops.CeilOp: math.CeilOp,
    ops.CosOp: math.CosOp,
    ops.CoshOp: math.CoshOp,
    ops.ErfOp: math.ErfOp,
    ops.ExpOp: math.ExpOp,
    ops.Expm1Op: math.ExpM1Op,
    ops.FloorOp: math.FloorOp,
    ops.Log1pOp: math.Log1pOp,
    ops.LogOp: math.LogOp,
    ops.RoundOp: math.RoundEvenOp,
    ops.SinOp: math.SinOp,
    ops.SinhOp: math.SinhOp,
    ops.SqrtOp: math.SqrtOp,
    ops.TanOp: math.TanOp,
    ops.TanhOp: math.TanhOp,
}

_OPERATORS: Mapping[type[NpuOp], Callable[..., Scalar]] = {
    ops.AbsOp: absolute,
    ops.AddOp: operator.add,
    ops.AndOp: Scalar.__and__,
    ops.BitwiseAndOp: Scalar.__and__,
    ops.BitwiseNotOp: Scalar.__invert__,
    ops.BitwiseOrOp: Scalar.__or__,
    ops.BitwiseXorOp: Scalar.__xor__,
    ops.DivOp: Scalar.__truediv__,
    ops.EqualOp: Scalar.equals,
    ops.GreaterOp: operator.gt,
    ops.GreaterOrEqualOp: operator.ge,
    ops.IsNaNOp: Scalar.is_nan,
    ops.LessOp: operator.lt,
    ops.LessOrEqualOp: operator.le,
    ops.MulOp: operator.mul,
    ops.NegOp: Scalar.__neg__,
    ops.NotOp: Scalar.__invert__,
    ops.OrOp: Scalar.__or__,
    ops.SignOp: _sign,
    ops.SubOp: operator.sub,
    ops.WhereOp: Scalar.choose,
    ops.XorOp: Scalar.__xor__,
}

_OF_ONE: Mapping[type[NpuOp], Callable[[Any, Scalar], Scalar]] = {
    # Back ends expand it to log(x + sqrt(x * x + 1)), which cancels below zero.
    ops.AsinhOp: lambda op, x: absolute(x).apply(math.AsinhOp).apply(math.CopySignOp, x),
    ops.EluOp: lambda op, x: _elu(x, op.alpha),
    ops.GeluOp: _gelu,
    ops.HardSigmoidOp: lambda op, x: _hard_sigmoid(x, op.alpha, op.beta),
    ops.HardSwishOp: lambda op, x: x * _hard_sigmoid(x, 1 / 6, 0.5),
    ops.IsInfOp: _is_inf,
    ops.LeakyReluOp: lambda op, x: _leaky_relu(x, op.alpha),
    ops.ReciprocalOp: lambda op, x: 1 / x,
    ops.ReluOp: lambda op, x: x.maximum(0),
    ops.SeluOp: lambda op, x: _elu(x, op.alpha) * op.gamma,
    ops.SigmoidOp: lambda op, x: 1 / ((-x).apply(math.ExpOp) + 1),
    ops.SoftplusOp: lambda op, x: x.maximum(0) + (-absolute(x)).apply(math.ExpOp).apply(math.Log1pOp),
}

_OF_SEVERAL: Mapping[type[NpuOp], Callable[[Any, tuple[Scalar, ...]], Scalar]] = {
    ops.BitShiftOp: lambda op, items: _shift(op, *items),
    ops.MaxOp: lambda op, items: reduce(Scalar.maximum, items),
    ops.MeanOp: lambda op, items: reduce(add, items) / len(items),
    ops.MinOp: lambda op, items: reduce(Scalar.minimum, items),
    ops.ModOp: lambda op, items: _mod(op, *items),
    ops.PReluOp: lambda op, items: (items[0] < 0).choose(items[0] * items[1], items[0]),
    ops.SumOp: lambda op, items: reduce(add, items),
}


def _formula(op: NpuOp, *items: Scalar) -> Scalar:
    """One element of the result of `op`, from one element of each operand."""
    kind = type(op)
    if kind in _FUNCTIONS:
        return items[0].as_float().apply(_FUNCTIONS[kind])
    if kind in _OPERATORS:
        return _OPERATORS[kind](*items)
    return _OF_ONE[kind](op, items[0].widened()) if kind in _OF_ONE else _OF_SEVERAL[kind](op, items)


def _elementwise(b: Builder, op: NpuOp, *operands: Tensor) -> Tensor:
    return b.map(b.dtype, b.shape, operands, partial(_formula, op))


LOWERINGS: Lowerings = {
    **dict.fromkeys((*_FUNCTIONS, *_OPERATORS, *_OF_ONE, *_OF_SEVERAL), _elementwise),
    ops.ClipOp: _clip,
    ops.PowOp: _pow,
}
