"""Reductions along axes, and running sums and products."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import inf
from typing import TypeAlias

from xdsl.dialects import math
from xdsl.ir import Operation

from ...dialects.npu import ops
from ...dialects.npu.dims import product
from ...dialects.npu.dtypes import F64, I64, UI64, DType
from ...dialects.npu.inference import normalize_axis
from ...dialects.npu.ops.math.reductions import ArgExtremeOp, ReduceOp
from .builder import Builder, Lowerings, Tensor, with_axis
from .elementwise import absolute
from .scalars import Formula, Scalar, accumulator, add, bounds, multiply

Axes: TypeAlias = Sequence[int]


def _itself(item: Scalar) -> Scalar:
    return item


def square(item: Scalar) -> Scalar:
    return item * item


def total(
    b: Builder,
    operands: Sequence[Tensor],
    axes: Axes,
    term: Formula = _itself,
    dtype: DType | None = None,
) -> Tensor:
    """The sum of `term` along axes of the first operand, whose elements it is given as `dtype`."""
    dtype = dtype or accumulator(operands[0].dtype)

    def body(so_far: Scalar, first: Scalar, *rest: Scalar) -> Scalar:
        return so_far + term(first.to(dtype), *rest)

    return b.reduce(dtype, operands[0].shape, axes, operands, 0, body)


def then(b: Builder, totals: Tensor, finish: Callable[[Scalar], Scalar]) -> Tensor:
    """Maps the result of a reduction, which still lies along the same loops."""
    result = b.map(totals.dtype, totals.shape, [totals.along(range(totals.rank))], finish)
    return result.along(totals.loops or ())


def mean(
    b: Builder,
    operands: Sequence[Tensor],
    axes: Axes,
    term: Formula = _itself,
    dtype: DType | None = None,
) -> Tensor:
    count = b.facts.maximum(product(operands[0].shape[axis] for axis in axes), 1)
    return then(b, total(b, operands, axes, term, dtype), lambda item: item / b.size(count))


def largest(b: Builder, data: Tensor, axes: Axes) -> Tensor:
    return b.reduce(accumulator(data.dtype), data.shape, axes, [data], bounds(data.dtype)[0], Scalar.maximum)


def smallest(b: Builder, data: Tensor, axes: Axes) -> Tensor:
    return b.reduce(accumulator(data.dtype), data.shape, axes, [data], bounds(data.dtype)[1], Scalar.minimum)


def _real(data: Tensor) -> DType:
    return accumulator(data.dtype) if data.dtype.is_float else F64


def _roomy(data: Tensor) -> DType:
    return {"signed": I64, "unsigned": UI64}.get(data.dtype.kind) or accumulator(data.dtype)


def _log_sum_exp(b: Builder, data: Tensor, axes: Axes) -> Tensor:
    def finite(peak: Scalar) -> Scalar:
        return (absolute(peak) < inf).choose(peak, 0)

    shift = largest(b, data, axes)
    shift = then(b, shift, finite) if data.dtype.is_float else shift
    sums = total(b, [data, shift], axes, lambda item, peak: (item - peak).apply(math.ExpOp), _real(data))
    operands = [operand.along(range(sums.rank)) for operand in (sums, shift)]
    return b.map(sums.dtype, sums.shape, operands, lambda item, peak: item.apply(math.LogOp) + peak)


def scaled_power(item: Scalar, peak: Scalar, p: int) -> Scalar:
    """A term of a p-norm. Dividing by the largest magnitude keeps it from overflowing."""
    ratio = absolute(item) / _unit(peak)
    return ratio if p == 1 else square(ratio) if p == 2 else ratio.apply(math.PowFOp, p)


def scaled_root(powers: Scalar, peak: Scalar, p: int) -> Scalar:
    root = powers if p == 1 else powers.apply(math.SqrtOp) if p == 2 else powers.apply(math.PowFOp, 1 / p)
    return root * _unit(peak)


def _unit(peak: Scalar) -> Scalar:
    return ((peak > 0) & (peak < inf)).choose(peak, 1)


def larger_magnitude(so_far: Scalar, item: Scalar) -> Scalar:
    return so_far.maximum(absolute(item))


def norm(b: Builder, data: Tensor, axes: Axes, p: int) -> Tensor:
    peaks = b.reduce(accumulator(data.dtype), data.shape, axes, [data], 0, larger_magnitude)
    powers = total(b, [data, peaks], axes, partial(scaled_power, p=p))
    operands = [operand.along(range(peaks.rank)) for operand in (powers, peaks)]
    return b.map(peaks.dtype, peaks.shape, operands, partial(scaled_root, p=p)).along(peaks.loops or ())


def _applying(function: Callable[..., Operation]) -> Callable[[Scalar], Scalar]:
    return lambda item: item.apply(function)


_REDUCTIONS: Mapping[type[ReduceOp], Callable[[Builder, Tensor, Axes], Tensor]] = {
    ops.ReduceL1Op: lambda b, x, axes: total(b, [x], axes, absolute),
    ops.ReduceL2Op: lambda b, x, axes: then(b, total(b, [x], axes, square, _real(x)), _applying(math.SqrtOp)),
    ops.ReduceLogSumExpOp: _log_sum_exp,
    ops.ReduceLogSumOp: lambda b, x, axes: then(
        b, total(b, [x], axes, dtype=_real(x)), _applying(math.LogOp)
    ),
    ops.ReduceMaxOp: largest,
    ops.ReduceMeanOp: lambda b, x, axes: mean(b, [x], axes, dtype=_roomy(x)),
    ops.ReduceMinOp: smallest,
    ops.ReduceProdOp: lambda b, x, axes: b.reduce(accumulator(x.dtype), x.shape, axes, [x], 1, multiply),
    ops.ReduceSumOp: lambda b, x, axes: total(b, [x], axes),
    ops.ReduceSumSquareOp: lambda b, x, axes: total(b, [x], axes, square),
}


def as_result(b: Builder, totals: Tensor) -> Tensor:
    """Rounds the result of a reduction to the op's type, and restores any axes that the op keeps."""
    return b.reshape(b.copy(totals.along(range(totals.rank)), totals.shape, b.dtype), b.shape)


def _reduce(b: Builder, op: ReduceOp, data: Tensor, axes: Tensor | None) -> Tensor:
    reduced = op.reduced_axes([] if axes is None else axes.ints("axes"), data.rank)
    return as_result(b, _REDUCTIONS[type(op)](b, data, reduced))


def _place_of(b: Builder, data: Tensor, axis: int, extreme: Tensor, last: bool = False) -> Tensor:
    """Finding the extreme first leaves two reductions that may run in any order."""
    nowhere = 0 if last else bounds(I64)[1]

    def body(found: Scalar, item: Scalar, wanted: Scalar) -> Scalar:
        matches = item.equals(wanted) | item.is_nan() if data.dtype.is_float else item.equals(wanted)
        place = matches.choose(b.counter(axis).to(I64), nowhere)
        return found.maximum(place) if last else found.minimum(place)

    return b.reduce(I64, data.shape, [axis], [data, extreme], nowhere, body)


def _arg_extreme(b: Builder, op: ArgExtremeOp, data: Tensor) -> Tensor:
    if not data.rank:
        return b.fill(I64, (), 0)
    axis = normalize_axis(op.axis, data.rank)
    extreme = (largest if isinstance(op, ops.ArgMaxOp) else smallest)(b, data, [axis])
    return as_result(b, _place_of(b, data, axis, extreme, bool(op.select_last_index)))


def _hardmax(b: Builder, op: ops.HardmaxOp, data: Tensor) -> Tensor:
    axis = normalize_axis(op.axis, data.rank)
    places = _place_of(b, data, axis, largest(b, data, [axis]))
    return b.each(b.dtype, b.shape, places, lambda place: place.equals(b.counter(axis)))


def _running(b: Builder, op: ops.CumSumOp | ops.CumProdOp, data: Tensor, axis: Tensor) -> Tensor:
    """`linalg` has no scan, so each sum or product is taken alone."""
    along, inner = normalize_axis(axis.ints("axis")[0], data.rank), data.rank
    combine, start = (add, 0) if isinstance(op, ops.CumSumOp) else (multiply, 1)

    def body(so_far: Scalar, item: Scalar) -> Scalar:
        early, late = (b.counter(along), b.counter(inner))[:: 1 if op.reverse else -1]
        return combine(so_far, (early < late if op.exclusive else early <= late).choose(item, start))

    terms = data.along(with_axis(range(inner), along, inner))
    extents = (*data.shape, data.shape[along])
    return as_result(b, b.reduce(accumulator(b.dtype), extents, [inner], [terms], start, body))


LOWERINGS: Lowerings = {
    **dict.fromkeys(_REDUCTIONS, _reduce),
    ops.ArgMaxOp: _arg_extreme,
    ops.ArgMinOp: _arg_extreme,
    ops.CumProdOp: _running,
    ops.CumSumOp: _running,
    ops.HardmaxOp: _hardmax,
}
