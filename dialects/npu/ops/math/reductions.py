"""Reductions along axes."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, TypeAlias

from ...core import intervals
from ...core.fields import BoolProperty, Input, IntProperty, OptionalInput
from ...core.intervals import Estimate
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dims import Dim, product
from ...dtypes import ANY, I64, INDEX, NUMERIC, Array
from ...inference import Fact, Inference, Shape, holds_exactly, normalize_axis
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ..common.checks import known_count
from ..common.portable import has_nan, is_exact_as_double

__all__ = [
    "ArgMaxOp",
    "ArgMinOp",
    "ReduceL1Op",
    "ReduceL2Op",
    "ReduceLogSumExpOp",
    "ReduceLogSumOp",
    "ReduceMaxOp",
    "ReduceMeanOp",
    "ReduceMinOp",
    "ReduceProdOp",
    "ReduceSumOp",
    "ReduceSumSquareOp",
]

Axes: TypeAlias = tuple[int, ...]


def _distinct_axes(written: Sequence[int], rank: int) -> Axes:
    """The axes, sorted and from the front. As in onnxruntime, one may repeat, and a scalar has 0 and -1."""
    if not rank and set(written) <= {0, -1}:
        return ()
    return tuple(sorted({normalize_axis(axis, rank) for axis in written}))


def _reduced_shape(shape: Shape, axes: Axes, keepdims: bool) -> Shape:
    return tuple(1 if axis in axes else dim for axis, dim in enumerate(shape) if keepdims or axis not in axes)


class ReduceOp(NpuOp, ABC):
    """Reduces along `axes`. Without any it reduces along all, or with `noop_with_empty_axes` along none."""

    data = Input(NUMERIC)
    axes = OptionalInput(INDEX, shared=False)
    keepdims = BoolProperty(True)
    noop_with_empty_axes = BoolProperty(False)

    @abstractmethod
    def reduce(self, data: Array, axes: Axes) -> Array:
        """The kernel, which keeps the reduced axes."""

    def on_sizes(self, facts: Inference, items: Sequence[Dim]) -> Dim | None:
        """One result element from symbolic elements, of which there is at least one."""
        return None

    @property
    def terms(self) -> int:
        """How many elements each result is made of, as far as the types tell."""
        return max(known_count(self.data) // known_count(self.result), 1)

    def reduced_axes(self, written: Sequence[int], rank: int) -> Axes:
        """The axes that go, in order, given the elements of the `axes` operand."""
        if written or self.noop_with_empty_axes:
            return _distinct_axes(written, rank)
        return tuple(range(rank))

    def infer(self, facts: Inference, data: Fact, axes: Fact | None) -> Fact:
        if axes is not None:
            axes.require_rank("axes", 0, 1)
        written: list[int] | None = [] if axes is None or axes.size == 0 else axes.ints
        if data.shape is None:
            is_total = written == [] and not self.noop_with_empty_axes and not self.keepdims
            return data.reshaped(() if is_total else None)
        if written is None:
            assert axes is not None
            return data.reshaped(self._shape_for_any_axes(facts, data.shape, axes.size))
        reduced = self.reduced_axes(written, len(data.shape))
        result = data.reshaped(_reduced_shape(data.shape, reduced, self.keepdims))
        return self._follow_elements(facts, data, reduced, result) or result

    def _shape_for_any_axes(self, facts: Inference, shape: Shape, count: Dim | None) -> Sequence[Dim] | None:
        """The result's shape when the axes are computed, and only their `count` may be known."""
        reason = "the axes are computed at run time"
        if len(shape) == 1 and isinstance(count, int):
            return _reduced_shape(shape, (0,), self.keepdims)
        if self.keepdims or not shape:
            return [1 if dim == 1 else facts.fresh(reason) for dim in shape]
        if count != 1:
            return None
        return [a if a == b else facts.fresh(reason) for a, b in pairwise(shape)]

    def _follow_elements(self, facts: Inference, data: Fact, axes: Axes, result: Fact) -> Fact | None:
        """`result` with its symbolic elements worked out, or None if they can't be."""
        value, shape = data.value, result.static_shape
        holds_symbols = value is not None and value.dtype.hasobject and value.size and data.dtype in INDEX
        if value is None or shape is None or not holds_symbols:
            return None
        rows = np.moveaxis(value, axes, range(-len(axes), 0)).reshape(math.prod(shape), -1).tolist()
        found = (self.on_sizes(facts, row) for row in rows)
        items = [item for item in found if item is not None and holds_exactly(facts, data.dtype, item)]
        return Fact.of_items(data.dtype, shape, items) if len(items) == len(rows) else None

    def runtimes_agree(self, data: Array, axes: Array | None) -> bool:
        if data.dtype.kind not in "iu":
            return True
        doubles = data.astype(np.float64)
        return is_exact_as_double(doubles, data) and is_exact_as_double(self.compute(doubles, axes), data)

    def compute(self, data: Array, axes: Array | None) -> Array:
        reduced = self.reduced_axes([] if axes is None else axes.ravel().tolist(), data.ndim)
        result = np.asarray(self.reduce(data, reduced))
        return result if self.keepdims else result.squeeze(reduced)


def _sum(data: Array, axes: Axes) -> Array:
    return np.add.reduce(data, axes, data.dtype, keepdims=True)


def _as_float(data: Array) -> Array:
    return data if data.dtype.kind == "f" else data.astype(np.float64)


def _bounds(dtype: np.dtype[Any]) -> tuple[float, float]:
    """The least and the greatest value of `dtype`."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype.kind == "b" else (-np.inf, np.inf)


class ReduceSumOp(ReduceOp):
    """The sum along `axes`. That of no elements is 0."""

    name = "npu.reduce_sum"
    precision = "sensitive"
    numerics = Numerics(accumulates=True)

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return intervals.summed(intervals.times(operands[0], self.terms))

    def on_sizes(self, facts: Inference, items: Sequence[Dim]) -> Dim:
        return sum(items)

    def reduce(self, data: Array, axes: Axes) -> Array:
        return _sum(data, axes)


class ReduceProdOp(ReduceOp):
    """The product along `axes`. That of no elements is 1."""

    name = "npu.reduce_prod"
    precision = "sensitive"
    numerics = Numerics(range_rule=intervals.FAST_GROWING)

    def on_sizes(self, facts: Inference, items: Sequence[Dim]) -> Dim:
        return product(items)

    def reduce(self, data: Array, axes: Axes) -> Array:
        return np.multiply.reduce(data, axes, data.dtype, keepdims=True)


class _ReduceExtremeOp(ReduceOp, ABC):
    data = Input(ANY)
    numerics = Numerics(range_rule=intervals.first)

    def runtimes_agree(self, data: Array, axes: Array | None) -> bool:
        return not has_nan(data)


class ReduceMaxOp(_ReduceExtremeOp):
    """The largest element along `axes`. NaN wins. That of no elements is the type's least value."""

    name = "npu.reduce_max"

    def on_sizes(self, facts: Inference, items: Sequence[Dim]) -> Dim:
        return reduce(facts.maximum, items)

    def reduce(self, data: Array, axes: Axes) -> Array:
        return np.max(data, axes, keepdims=True, initial=_bounds(data.dtype)[0])


class ReduceMinOp(_ReduceExtremeOp):
    """The smallest element along `axes`. NaN wins. That of no elements is the type's greatest value."""

    name = "npu.reduce_min"

    def on_sizes(self, facts: Inference, items: Sequence[Dim]) -> Dim:
        return reduce(facts.minimum, items)

    def reduce(self, data: Array, axes: Axes) -> Array:
        return np.min(data, axes, keepdims=True, initial=_bounds(data.dtype)[1])


class ReduceMeanOp(ReduceOp):
    """The mean along `axes`. Integers round toward zero. That of no elements is 0, as in onnxruntime."""

    name = "npu.reduce_mean"
    precision = "sensitive"
    made_of = ("reduce_sum", "div")
    numerics = Numerics(range_rule=intervals.first)

    def reduce(self, data: Array, axes: Axes) -> Array:
        count = max(math.prod(data.shape[axis] for axis in axes), 1)
        if data.dtype.kind == "f":
            return _sum(data, axes) / count
        total = _sum(data.astype(f"{data.dtype.kind}8"), axes)
        return (total - np.fmod(total, count)) // count


class ReduceL1Op(ReduceOp):
    """The sum of absolute values along `axes`."""

    name = "npu.reduce_l1"
    precision = "sensitive"
    made_of = ("abs", "reduce_sum")

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return intervals.summed(intervals.norm(operands[0], self.terms, 1))

    def reduce(self, data: Array, axes: Axes) -> Array:
        return _sum(np.abs(data), axes)


class ReduceSumSquareOp(ReduceOp):
    """The sum of squares along `axes`."""

    name = "npu.reduce_sum_square"
    precision = "sensitive"
    made_of = ("mul", "reduce_sum")

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return intervals.summed(intervals.times(intervals.power(operands[0], 2), self.terms))

    def reduce(self, data: Array, axes: Axes) -> Array:
        return _sum(np.square(data), axes)


class ReduceL2Op(ReduceOp):
    """The square root of the sum of squares along `axes`."""

    name = "npu.reduce_l2"
    precision = "sensitive"
    made_of = ("mul", "reduce_sum", "sqrt")

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return intervals.norm(operands[0], self.terms, 2)

    def reduce(self, data: Array, axes: Axes) -> Array:
        return np.sqrt(_sum(np.square(_as_float(data)), axes))


class ReduceLogSumOp(ReduceOp):
    """The logarithm of the sum along `axes`."""

    name = "npu.reduce_log_sum"
    precision = "sensitive"
    made_of = ("reduce_sum", "log")

    def reduce(self, data: Array, axes: Axes) -> Array:
        return np.log(_sum(_as_float(data), axes))


class ReduceLogSumExpOp(ReduceOp):
    """The logarithm of the sum of exponentials along `axes`, computed so that it doesn't overflow."""

    name = "npu.reduce_log_sum_exp"
    precision = "sensitive"
    made_of = ("reduce_max", "sub", "exp", "reduce_sum", "log", "add")

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return intervals.add(operands[0], Estimate(0, math.log(self.terms) + 1))

    def runtimes_agree(self, data: Array, axes: Array | None) -> bool:
        return data.dtype.kind not in "iu"

    def reduce(self, data: Array, axes: Axes) -> Array:
        data = _as_float(data)
        peak = np.max(data, axes, keepdims=True, initial=-np.inf)
        shift = np.where(np.isfinite(peak), peak, 0)
        return np.log(_sum(np.exp(data - shift), axes)) + shift


class ArgExtremeOp(NpuOp, ABC):
    """The position of an extreme along one axis."""

    data = Input(NUMERIC)
    axis = IntProperty(0)
    keepdims = BoolProperty(True)
    select_last_index = BoolProperty(False)

    @abstractmethod
    def find_first(self, data: Array, axis: int) -> Array:
        """The position of the first extreme along `axis`."""

    def infer(self, facts: Inference, data: Fact) -> Fact:
        if data.shape is None:
            return Fact(I64, None)
        axes = _distinct_axes([self.axis], len(data.shape))
        result = Fact(I64, _reduced_shape(data.shape, axes, self.keepdims))
        if data.size == 0 and isinstance(result.size, int) and result.size:
            raise OpError(f"axis {self.axis} is empty, so it has no extreme")
        return result

    def runtimes_agree(self, data: Array) -> bool:
        return not has_nan(data)

    def compute(self, data: Array) -> Array:
        axes = _distinct_axes([self.axis], data.ndim)
        if not data.size or not axes:
            result = np.zeros(np.array(_reduced_shape(data.shape, axes, self.keepdims), np.intp), np.int64)
            if result.size > data.size:
                raise RunError(f"axis {self.axis} is empty, so it has no extreme")
            return result
        if self.select_last_index:
            found = data.shape[self.axis] - 1 - self.find_first(np.flip(data, self.axis), self.axis)
        else:
            found = self.find_first(data, self.axis)
        return np.expand_dims(found, axes) if self.keepdims else found


class ArgMaxOp(ArgExtremeOp):
    """The position of the largest element along `axis`: the first, or with `select_last_index` the last.

    NaN wins.
    """

    name = "npu.arg_max"

    def find_first(self, data: Array, axis: int) -> Array:
        return np.argmax(data, axis)


class ArgMinOp(ArgExtremeOp):
    """The position of the smallest element along `axis`: the first, or with `select_last_index` the last.

    NaN wins.
    """

    name = "npu.arg_min"

    def find_first(self, data: Array, axis: int) -> Array:
        return np.argmin(data, axis)
