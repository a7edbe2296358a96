"""Proven bounds on integer values, given that the integer inputs are within a limit.

Floats are followed too, since integers pass through them. What is no number is left out of their bounds.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from ..dialects.npu import ops
from ..dialects.npu.core.graphs import is_root, producer
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import BOOL, DType, widen
from ..dialects.npu.ops.constant import constant_data
from ..dialects.npu.tensors.data import TensorData
from ..dialects.npu.tensors.types import dtype_of, spec_of

LEAST_BITS, MOST_BITS = 16, 31
"""The inputs are assumed to be below 2 to a power between these, in magnitude."""

Premise: TypeAlias = BlockArgument | None
"""An input that is assumed to be within the limit, or None for all sizes that aren't known numbers."""


class Bounds(NamedTuple):
    """No element is below `low` or above `high`, if the `premises` are within the limit."""

    low: float
    high: float
    premises: frozenset[Premise] = frozenset()

    @property
    def peak(self) -> float:
        """The largest magnitude."""
        return max(-self.low, self.high)

    def fits(self, dtype: DType) -> bool:
        """Whether the bounds are within those of `dtype`."""
        limits = bounds_of_type(dtype)
        return limits.low <= self.low and self.high <= limits.high


_ANYTHING = Bounds(-math.inf, math.inf)
_ZERO = Bounds(0, 0)


def bounds_of_type(dtype: DType) -> Bounds:
    """The least and the greatest value of `dtype`, which for a float are infinite."""
    if dtype is BOOL:
        return Bounds(0, 1)
    return Bounds(int(dtype.info.min), int(dtype.info.max)) if dtype.carrier.is_integer else _ANYTHING


def bounds_of_data(data: TensorData) -> Bounds:
    """The least and the greatest element of a constant, which is read a piece at a time."""
    chunks = (widen(chunk).ravel() for chunk in data.stored_chunks() if chunk.size)
    ends = [end.reduce(chunk).item() for chunk in chunks for end in (np.fmin, np.fmax)]
    return _spanning([end for end in ends if not math.isnan(end)] or [0])


def shared_operands(op: NpuOp) -> list[SSAValue]:
    """The operands that `op` computes with, unlike its indices and its settings."""
    return [value for i, value in enumerate(op.inputs) if value is not None and op.input_field(i).shared]


class IntegerRanges:
    """Gives the bounds of any value, and works out only those that it is asked for.

    Each integer input of a public function, and each size that isn't a number, is taken to be below
    `2**bits` in magnitude. `float_limit` stands in for a bound that a float lacks when it is cast to an
    integer.
    """

    def __init__(self, bits: int = LEAST_BITS, float_limit: float = math.inf) -> None:
        self._limit = 2**bits - 1
        self._float_limit = float_limit
        self._known: dict[SSAValue, Bounds] = {}

    def __getitem__(self, value: SSAValue) -> Bounds:
        pending = [value]
        while pending:
            top = pending[-1]
            if top in self._known:
                pending.pop()
            elif dtype_of(top) is BOOL:
                self._known[top] = bounds_of_type(BOOL)
            elif missing := [source for source in _sources(top) if source not in self._known]:
                pending += missing
            else:
                self._known[top] = self._work_out(top)
        return self._known[value]

    def unwrapped(self, op: NpuOp, index: int = 0) -> Bounds | None:
        """The bounds that a result of `op` would have if its type had no end. None without a rule."""
        if (rule := _rule_of(op, index)) is None:
            return None
        return rule(self, op, *(self[value] for value in _sources(op.results[index])))

    def size(self, value: SSAValue, axes: Iterable[int] | None = None) -> Bounds:
        """The bounds on the number of elements along `axes` of `value`, by default along all."""
        unknown, total = Bounds(0, self._limit, frozenset([None])), Bounds(1, 1)
        if (shape := spec_of(value.type).shape) is None:
            return unknown
        for size in shape if axes is None else (shape[axis] for axis in axes):
            total = _product(total, Bounds(size, size) if isinstance(size, int) else unknown)
        return total

    def cast(self, op: ops.CastOp, x: Bounds) -> Bounds:
        """The bounds of `x` after `op`, if nothing wraps."""
        if op.target is BOOL:
            return Bounds(0, 1)
        if not (op.source.is_float and op.target.is_integer):
            return x
        # An infinity has no integer at any width, so the model can't be using that element.
        limit = min(self._float_limit, float(op.source.info.max))
        ends = (math.copysign(limit, end) if math.isinf(end) else end for end in (x.low, x.high))
        return _whole(_spanning(ends, x))

    def _work_out(self, value: SSAValue) -> Bounds:
        dtype, op = dtype_of(value), producer(value)
        whole = bounds_of_type(dtype)
        if not (dtype.is_integer or dtype.is_float):
            return whole
        if (data := constant_data(value)) is not None:
            return bounds_of_data(data)
        if isinstance(value, BlockArgument) and dtype.is_integer and whole.high > self._limit:
            function = value.block.parent_op()
            if isinstance(function, FuncOp) and is_root(function):
                return Bounds(max(whole.low, -self._limit), self._limit, frozenset([value]))
        found = self.unwrapped(op, op.results.index(value)) if isinstance(op, NpuOp) else None
        if found is None or not found.fits(dtype):
            return whole
        return _rounded(found, dtype) if dtype.is_float else found


def _sources(value: SSAValue) -> list[SSAValue]:
    """The values whose bounds those of `value` follow from."""
    op = producer(value)
    if not isinstance(op, NpuOp) or type(op) in _BY_SHAPES:
        return []
    return [] if _rule_of(op, op.results.index(value)) is None else shared_operands(op)


def _spanning(ends: Iterable[float], *sources: Bounds) -> Bounds:
    """The bounds of the numbers `ends`, which follow from `sources`."""
    listed = list(ends)
    if any(end != end for end in listed):
        return _ANYTHING
    return Bounds(min(listed), max(listed), frozenset[Premise]().union(*(x.premises for x in sources)))


def _hull(*parts: Bounds) -> Bounds:
    return _spanning((end for part in parts for end in (part.low, part.high)), *parts)


def _sum(a: Bounds, b: Bounds) -> Bounds:
    return _spanning((a.low + b.low, a.high + b.high), a, b)


def _negative(x: Bounds) -> Bounds:
    return Bounds(-x.high, -x.low, x.premises)


def _magnitude(x: Bounds) -> Bounds:
    return Bounds(max(x.low, -x.high, 0), x.peak, x.premises)


def _product(a: Bounds, b: Bounds) -> Bounds:
    return _spanning((x * y if x and y else 0 for x in (a.low, a.high) for y in (b.low, b.high)), a, b)


def _each_end(choose: Callable[[Iterable[float]], float], *parts: Bounds) -> Bounds:
    return _spanning((choose(part.low for part in parts), choose(part.high for part in parts)), *parts)


def _whole(x: Bounds) -> Bounds:
    """The bounds after rounding to whole numbers, in any direction."""
    low = x.low if math.isinf(x.low) else math.floor(x.low)
    return Bounds(low, x.high if math.isinf(x.high) else math.ceil(x.high), x.premises)


def _rounded(x: Bounds, dtype: DType) -> Bounds:
    """The bounds after rounding to the float `dtype`."""
    largest, slack = float(dtype.info.max), 4 * float(dtype.info.eps)
    low, high = x.low - abs(x.low) * slack, x.high + abs(x.high) * slack
    return _spanning((-math.inf if low < -largest else low, math.inf if high > largest else high), x)


def _quotient(ranges: IntegerRanges, op: ops.DivOp, a: Bounds, b: Bounds) -> Bounds:
    is_integer = dtype_of(op.result).is_integer
    if b.low <= 0 <= b.high:
        return _hull(a, _negative(a)) if is_integer else _ANYTHING
    pairs = [(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    ends = (abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) if is_integer else x / y for x, y in pairs)
    return _spanning(ends, a, b)


def _remainder(a: Bounds, b: Bounds, has_sign_of_a: bool, is_integer: bool = True) -> Bounds:
    signed, most = a if has_sign_of_a else b, max(b.peak - is_integer, 0)
    return _spanning((-most if signed.low < 0 else 0, most if signed.high > 0 else 0), signed, b)


def _dividend_of_multiple(op: Operation | None) -> SSAValue | None:
    """The integer `a`, if `op` is `a / b * b`."""
    if not isinstance(op, ops.MulOp) or not isinstance(quotient := producer(op.a), ops.DivOp):
        return None
    return quotient.a if quotient.b is op.b and dtype_of(op.b).is_integer else None


def _times(ranges: IntegerRanges, op: ops.MulOp, a: Bounds, b: Bounds) -> Bounds:
    dividend = _dividend_of_multiple(op)
    return _product(a, b) if dividend is None else _hull(ranges[dividend], _ZERO)


def _difference(ranges: IntegerRanges, op: ops.SubOp, a: Bounds, b: Bounds) -> Bounds:
    multiple = producer(op.b)
    if isinstance(multiple, ops.MulOp) and _dividend_of_multiple(multiple) is op.a:
        return _remainder(a, ranges[multiple.b], has_sign_of_a=True)
    return _sum(a, _negative(b))


def _clip(ranges: IntegerRanges, op: ops.ClipOp, x: Bounds, *limits: Bounds) -> Bounds:
    raised = x if op.min is None else _each_end(max, x, limits[0])
    return raised if op.max is None else _each_end(min, raised, limits[-1])


def _bitwise(ranges: IntegerRanges, op: NpuOp, a: Bounds, b: Bounds) -> Bounds:
    masks = [x for x in (a, b) if x.low >= 0]
    if masks and isinstance(op, ops.BitwiseAndOp):
        return _hull(min(masks, key=lambda mask: mask.high), _ZERO)
    step = 2 ** int(max(a.high, b.high, -a.low - 1, -b.low - 1)).bit_length()
    return _spanning((0 if len(masks) == 2 else -step, step - 1), a, b)


def _inverted(ranges: IntegerRanges, op: NpuOp, x: Bounds) -> Bounds:
    return _sum(_negative(x), Bounds(-1, -1))


def _constant_axes(value: SSAValue | None) -> list[int] | None:
    """The axes that `value` lists, or None for all, which is also the most that unknown ones can be."""
    data = constant_data(value)
    return None if data is None else data.array().ravel().tolist() or None


def _total(ranges: IntegerRanges, op: NpuOp, x: Bounds) -> Bounds:
    """The bounds of a sum along axes, and of each partial sum."""
    if dtype_of(op.result).is_float:
        return _ANYTHING
    data, axes = op.operands[0], _constant_axes((*op.inputs, None)[1])
    terms = ranges.size(data, axes if spec_of(data.type).shape else None)
    return _hull(_product(x, terms), _ZERO)


def _extreme(ranges: IntegerRanges, op: NpuOp, x: Bounds) -> Bounds:
    # Over no elements, the result is an end of the type.
    shape, axes = spec_of(op.operands[0].type).shape, _constant_axes((*op.inputs, None)[1])
    may_be_empty = ranges.size(op.operands[0], axes if shape else None).low == 0
    return _ANYTHING if may_be_empty else x


def _matrix_product(ranges: IntegerRanges, op: ops.MatMulOp, a: Bounds, b: Bounds) -> Bounds:
    return _hull(_product(_product(a, b), ranges.size(op.a, [-1])), _ZERO)


def _scattered(ranges: IntegerRanges, op: ops.ScatterNDOp, data: Bounds, updates: Bounds) -> Bounds:
    if op.reduction == "add" and dtype_of(op.data).is_integer:
        return _sum(data, _hull(_product(updates, ranges.size(op.updates)), _ZERO))
    return _hull(data, updates) if op.reduction in ("none", "min", "max") else _ANYTHING


def _position(ranges: IntegerRanges, op: ops.ArgMaxOp | ops.TopKOp, *unused: Bounds) -> Bounds:
    size = ranges.size(op.operands[0], [op.axis] if spec_of(op.operands[0].type).shape else None)
    return _spanning((0, max(size.high - 1, 0)), size)


def _any_size(ranges: IntegerRanges, op: NpuOp) -> Bounds:
    shape = spec_of(op.operands[0].type).shape
    sizes = (ranges.size(op.operands[0], [axis]) for axis in range(1 if shape is None else len(shape)))
    return _hull(_ZERO, *sizes)


def _selected_boxes(ranges: IntegerRanges, op: ops.NonMaxSuppressionOp) -> Bounds:
    return _hull(_any_size(ranges, op), ranges.size(op.scores, [1]))


def _filling(ranges: IntegerRanges, op: ops.ConstantOfShapeOp) -> Bounds:
    element = op.evaluate([np.ones(1, np.int64)])[0]
    return bounds_of_data(TensorData.of(element))


_Rule: TypeAlias = Callable[..., Bounds]


def _plain(rule: _Rule) -> _Rule:
    """The rule that needs nothing but the bounds of the operands."""

    def apply(ranges: IntegerRanges, op: NpuOp, *operands: Bounds) -> Bounds:
        return rule(*operands)

    return apply


def _within(low: float, high: float) -> _Rule:
    def apply(*unused: Any) -> Bounds:
        return Bounds(low, high)

    return apply


def _greatest(*parts: Bounds) -> Bounds:
    return _each_end(max, *parts)


def _least(*parts: Bounds) -> Bounds:
    return _each_end(min, *parts)


def _with_zero(*parts: Bounds) -> Bounds:
    return _hull(_ZERO, *parts)


def _rectified(x: Bounds) -> Bounds:
    return _greatest(x, _ZERO)


def _counted(start: Bounds, limit: Bounds, step: Bounds) -> Bounds:
    return _hull(start, limit)


def _modulo(ranges: IntegerRanges, op: ops.ModOp, a: Bounds, b: Bounds) -> Bounds:
    return _remainder(a, b, bool(op.fmod), dtype_of(op.result).is_integer)


def _element_count(ranges: IntegerRanges, op: NpuOp) -> Bounds:
    return ranges.size(op.operands[0])


_BY_SHAPES: dict[type[Operation], _Rule] = {
    ops.ArgMaxOp: _position,
    ops.ArgMinOp: _position,
    ops.ConstantOfShapeOp: _filling,
    ops.ShapeOp: _any_size,
    ops.SizeOp: _element_count,
    ops.NonZeroOp: _any_size,
    ops.NonMaxSuppressionOp: _selected_boxes,
    **dict.fromkeys((ops.SigmoidOp, ops.HardSigmoidOp, ops.SoftmaxOp), _within(0, 1)),
    **dict.fromkeys((ops.SignOp, ops.TanhOp, ops.SinOp, ops.CosOp), _within(-1, 1)),
}
"""The rules that read the elements of no operand."""
_RULES: dict[type[Operation], _Rule] = {
    **_BY_SHAPES,
    ops.AddOp: _plain(_sum),
    ops.SubOp: _difference,
    ops.MulOp: _times,
    ops.DivOp: _quotient,
    ops.ModOp: _modulo,
    ops.NegOp: _plain(_negative),
    ops.AbsOp: _plain(_magnitude),
    ops.MaxOp: _plain(_greatest),
    ops.MinOp: _plain(_least),
    ops.ReluOp: _plain(_rectified),
    ops.ClipOp: _clip,
    ops.CastOp: IntegerRanges.cast,
    ops.RangeOp: _plain(_counted),
    ops.BitwiseNotOp: _inverted,
    ops.MatMulOp: _matrix_product,
    **dict.fromkeys((ops.BitwiseAndOp, ops.BitwiseOrOp, ops.BitwiseXorOp), _bitwise),
    **dict.fromkeys((ops.FloorOp, ops.CeilOp, ops.RoundOp), _plain(_whole)),
    **dict.fromkeys((ops.ReduceSumOp, ops.CumSumOp), _total),
    **dict.fromkeys((ops.ReduceMaxOp, ops.ReduceMinOp), _extreme),
    **dict.fromkeys((ops.ScatterNDOp, ops.ScatterElementsOp), _scattered),
    **dict.fromkeys((ops.WhereOp, ops.TopKOp), _plain(_hull)),
    **dict.fromkeys((ops.PadOp, ops.TriluOp), _plain(_with_zero)),
}


def _rule_of(op: NpuOp, index: int) -> _Rule | None:
    if isinstance(op, ops.TopKOp) and index == 1:
        return _position
    if isinstance(op, ops.MatMulOp) and dtype_of(op.result).is_float:
        # Its bounds would be too wide to be worth reading the weights for.
        return None
    return _RULES.get(type(op)) or (_plain(_hull) if op.moves_data else None)
