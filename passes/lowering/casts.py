"""Casts, with their rounding modes and saturation."""

from math import inf

from xdsl.dialects import math

from ...dialects.npu import ops
from ...dialects.npu.dtypes import BOOL, F32, F64, FLOAT8, DType
from .builder import Builder, Lowerings, Tensor
from .elementwise import absolute
from .scalars import Scalar, Unsupported, bits_of, bounds, constant

_TO_WHOLE = {"rint": math.RoundEvenOp, "round": math.RoundOp, "floor": math.FloorOp, "ceil": math.CeilOp}


def _to_integer(x: Scalar, target: DType, mode: str, saturate: bool) -> Scalar:
    """`x`, rounded by `mode` and perhaps saturated, so that a plain conversion to `target` finishes it."""
    least, most = bounds(target)
    if not x.dtype.is_float:
        own_least, own_most = bounds(x.dtype)
        x = x.maximum(least) if saturate and own_least < least else x
        return x.minimum(most) if saturate and own_most > most else x
    whole = x.apply(_TO_WHOLE[mode]) if mode in _TO_WHOLE else x
    result = whole.to(target)
    if saturate:
        for applies, number in ((whole <= least, least), (whole >= most, most), (whole.is_nan(), 0)):
            result = applies.choose(result.like(number), result)
    return result


def _to_float(x: Scalar, target: DType, mode: str, saturate: bool) -> Scalar:
    """`x`, rounded by `mode` and perhaps saturated, so that a plain conversion to `target` finishes it."""
    if saturate:
        most = float(target.info.max)
        if x.dtype.is_float and most <= float(x.dtype.info.max):
            x = x.maximum(-most).minimum(most)
        elif x.dtype.is_float:
            return x.to(target).maximum(-most).minimum(most)
        else:
            x = x.maximum(-int(most)) if bounds(x.dtype)[0] < -most else x
            x = x.minimum(int(most)) if bounds(x.dtype)[1] > most else x
    if mode in ("none", "rint") or target.holds(x.dtype):
        return x
    exact = next((dtype for dtype in (F32, F64) if dtype.holds(x.dtype)), None)
    if exact is None or target in FLOAT8:
        raise Unsupported(f'mode "{mode}" has no lowering from {x.dtype} to {target}')
    return _round_directed(x.to(exact), target, mode)


def _round_directed(x: Scalar, target: DType, mode: str) -> Scalar:
    """The float of type `target` that `mode` picks from the two around `x`, whose bits differ by 1."""
    nearest = x.to(target)
    near, bits = nearest.to(x.dtype), nearest.bitcast(bits_of(target))
    inward = (absolute(near) > absolute(x)).choose(bits - 1, bits)
    outward = inward + 1
    if mode == "round":
        gap_in, gap_out = (absolute(x - side.bitcast(target)) for side in (inward, outward))
        goes_out = (gap_out <= gap_in) | absolute(near).equals(inf)
    elif mode == "odd":
        goes_out = (inward & 1).equals(0)
    elif mode in ("floor", "ceil"):
        goes_out = x < 0 if mode == "floor" else x > 0
    else:
        goes_out = constant(x.emit, 0, BOOL)
    return (((near < x) | (near > x)) & goes_out).choose(outward, inward).bitcast(target)


def _convert(b: Builder, source: Tensor, mode: str, saturate: bool) -> Tensor:
    """`source` in the element type of the op's result."""
    if b.dtype is BOOL or (mode == "none" and not saturate):
        return b.copy(source, b.shape, b.dtype)
    convert = _to_float if b.dtype.is_float else _to_integer
    return b.each(b.dtype, b.shape, source, lambda x: convert(x.widened(), b.dtype, mode, saturate))


def _cast(b: Builder, op: ops.CastOp, source: Tensor) -> Tensor:
    return _convert(b, source, op.mode, op.saturate)


def _cast_like(b: Builder, op: ops.CastLikeOp, source: Tensor, model: Tensor) -> Tensor:
    return _convert(b, source, "none", bool(op.saturate) and b.dtype in FLOAT8)


LOWERINGS: Lowerings = {ops.CastOp: _cast, ops.CastLikeOp: _cast_like}
