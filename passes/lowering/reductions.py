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
    """`item * item`."""
    return item * item


def exp_below(item: Scalar, peak: Scalar) -> Scalar:
    """`exp(item - peak)`, which can't overflow when `peak` is the largest item."""
    return (item - peak).apply(math.ExpOp)


def total(
    b: Builder, operands: Sequence[Tensor], axes: Axes, term: Formula = _itself, dtype: DType | None = None
) -> Tensor:
    """The sum of `term` along axes of the first operand, whose elements it is given as `dtype`."""
    dtype = dtype or accumulator(operands[0].dtype)

    def body(so_far: Scalar, first: Scalar, *rest: Scalar) -> Scalar:
        return so_far + term(first.to(dtype), *rest)

    return b.reduce(dtype, operands[0].shape, axes, operands, 0, body)


def then(b: Builder, totals: Tensor, finish: Callable[[Scalar], Scalar]) -> Tensor:
    """`finish` of each element of `totals`, the result of a reduction, along the same loops."""
    result = b.map(totals.dtype, totals.shape, [totals.along(range(totals.rank))], finish)
    return result.along(totals.loops or ())


def mean(
    b: Builder, operands: Sequence[Tensor], axes: Axes, term: Formula = _itself, dtype: DType | None = None
) -> Tensor:
    """As `total`, divided by the number of terms."""
    count = b.facts.maximum(product(operands[0].shape[axis] for axis in axes), 1)
    return then(b, total(b, operands, axes, term, dtype), lambda item: item / b.size(count))


def largest(b: Builder, data: Tensor, axes: Axes) -> Tensor:
    """The maximum of `data` along `axes`."""
    return b.reduce(accumulator(data.dtype), data.shape, axes, [data], bounds(data.dtype)[0], Scalar.maximum)


def smallest(b: Builder, data: Tensor, axes: Axes) -> Tensor:
    """The minimum of `data` along `axes`."""
    return b.reduce(accumulator(data.dtype), data.shape, axes, [data], bounds(data.dtype)[1], Scalar.minimum)


def _float_type(data: Tensor) -> DType:
    """The type for a reduction of `data` that needs floats."""
    return accumulator(data.dtype) if data.dtype.is_float else F64


def _widest_sum_type(data: Tensor) -> DType:
    """The type in which `data` is summed for a mean: 64 bits for integers, so that the sum seldom wraps."""
    return {"signed": I64, "unsigned": UI64}.get(data.dtype.kind) or accumulator(data.dtype)


def _log_sum_exp(b: Builder, data: Tensor, axes: Axes) -> Tensor:
    def finite(peak: Scalar) -> Scalar:
        return (absolute(peak) < inf).choose(peak, 0)

    shift = largest(b, data, axes)
    shift = then(b, shift, finite) if data.dtype.is_float else shift
    sums = total(b, [data, shift], axes, exp_below, _float_type(data))
    operands = [operand.along(range(sums.rank)) for operand in (sums, shift)]
    return b.map(sums.dtype, sums.shape, operands, lambda item, peak: item.apply(math.LogOp) + peak)


def scaled_power(item: Scalar, peak: Scalar, p: int) -> Scalar:
    """A term of a p-norm, divided by the largest magnitude `peak` so that it can't overflow."""
    ratio = absolute(item) / _unit(peak)
    if p == 1:
        return ratio
    return square(ratio) if p == 2 else ratio.apply(math.PowFOp, p)


def scaled_root(powers: Scalar, peak: Scalar, p: int) -> Scalar:
    """The p-norm, from the sum of the terms that `scaled_power` gave."""
    if p != 1:
        powers = powers.apply(math.SqrtOp) if p == 2 else powers.apply(math.PowFOp, 1 / p)
    return powers * _unit(peak)


def _unit(peak: Scalar) -> Scalar:
    """`peak` if it is safe to divide by, and otherwise 1."""
    return ((peak > 0) & (peak < inf)).choose(peak, 1)


def larger_magnitude(so_far: Scalar, item: Scalar) -> Scalar:
    """One step of finding the largest magnitude."""
    return so_far.maximum(absolute(item))


def norm(b: Builder, data: Tensor, axes: Axes, p: int) -> Tensor:
    """The p-norm of `data` along `axes`."""
    peaks = b.reduce(accumulator(data.dtype), data.shape, axes, [data], 0, larger_magnitude)
    powers = total(b, [data, peaks], axes, partial(scaled_power, p=p))
    operands = [operand.along(range(peaks.rank)) for operand in (powers, peaks)]
    return b.map(peaks.dtype, peaks.shape, operands, partial(scaled_root, p=p)).along(peaks.loops or ())


def _of_sum(function: Callable[..., Operation], term: Formula, b: Builder, x: Tensor, axes: Axes) -> Tensor:
    """`function` of the sum of `term` along `axes`, computed in floats."""
    return then(b, total(b, [x], axes, term, _float_type(x)), lambda item: item.apply(function))


_REDUCTIONS: Mapping[type[ReduceOp], Callable[[Builder, Tensor, Axes], Tensor]] = {
    ops.ReduceL1Op: lambda b, x, axes: total(b, [x], axes, absolute),
    ops.ReduceL2Op: partial(_of_sum, math.SqrtOp, square),
    ops.ReduceLogSumExpOp: _log_sum_exp,
    ops.ReduceLogSumOp: partial(_of_sum, math.LogOp, _itself),
    ops.ReduceMaxOp: largest,
    ops.ReduceMeanOp: lambda b, x, axes: mean(b, [x], axes, dtype=_widest_sum_type(x)),
    ops.ReduceMinOp: smallest,
    ops.ReduceProdOp: lambda b, x, axes: b.reduce(accumulator(x.dtype), x.shape, axes, [x], 1, multiply),
    ops.ReduceSumOp: lambda b, x, axes: total(b, [x], axes),
    ops.ReduceSumSquareOp: lambda b, x, axes: total(b, [x], axes, square),
}


def as_result(b: Builder, totals: Tensor) -> Tensor:
    """`totals`, the result of a reduction, rounded to the op's type and with any axes that the op keeps."""
    return b.reshape(b.copy(totals.along(range(totals.rank)), totals.shape, b.dtype), b.shape)


def _reduce(b: Builder, op: ReduceOp, data: Tensor, axes: Tensor | None) -> Tensor:
    reduced = op.reduced_axes([] if axes is None else axes.ints("axes"), data.rank)
    return as_result(b, _REDUCTIONS[type(op)](b, data, reduced))


def _place_of(b: Builder, data: Tensor, axis: int, extreme: Tensor, last: bool = False) -> Tensor:
    """The first or the last index along `axis` at which `data` is `extreme` or NaN.

    Finding the extreme first leaves two reductions that may run in any order.
    """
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
    axis, *merged = op.axes(data.rank)
    rows = b.reshape(data, [*data.shape[:axis], product(data.shape[axis:])]) if merged else data
    places = _place_of(b, rows, axis, largest(b, rows, [axis]))
    marks = b.each(b.dtype, rows.shape if merged else b.shape, places, lambda at: at.equals(b.counter(axis)))
    return b.reshape(marks, b.shape) if merged else marks


def _running(b: Builder, op: ops.CumSumOp | ops.CumProdOp, data: Tensor, axis: Tensor) -> Tensor:
    """The running sums or products. `linalg` has no scan, so each is taken alone."""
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
