"""Pooling, over sliding windows or over whole channels."""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Sequence
from functools import reduce
from typing import Any

from ... import dims
from ...core import intervals
from ...core.fields import BoolProperty, Input, IntProperty, IntsProperty
from ...core.intervals import Estimate
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dims import Dim
from ...dims.functions import members
from ...dtypes import FLOAT, I64, NUMERIC, Array, widen
from ...inference import Fact, Inference
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ...support.limits import MAX_RANK
from ..common.checks import (
    along,
    check_arrays,
    known_count,
    require_channels,
    require_positive,
    shape_of_rank,
)
from .windows import Slide, WindowOp, each_tap, slack, too_short, windows

__all__ = [
    "AveragePoolOp",
    "GlobalAveragePoolOp",
    "GlobalLpPoolOp",
    "GlobalMaxPoolOp",
    "LpPoolOp",
    "MaxPoolOp",
]


def _count_rounding_up(length: Dim, taps: int, slide: Slide) -> Dim:
    """The number of windows if the last may hang over the end. It must start before the padding there."""
    overhang = min(slide.after - slide.span(taps) + slide.stride, 0)
    return dims.ceildiv(length + slide.before + overhang, slide.stride)


def _one_unless_empty(length: Dim) -> Dim:
    """`min(length, 1)`, without nesting if an earlier pool left that in `length`."""
    for part in members("max", length):
        size, *others = members("min", part)
        is_flag = others == [1] and dims.low(size) >= 0
        if is_flag and isinstance(size, dims.Expr) and dims.substitute(length, {size: 0}, strict=False) == 0:
            return part
    return dims.minimum(length, 1)


def _count_rounding_down(facts: Inference, length: Dim, taps: int, slide: Slide, shortest: int = 1) -> Dim:
    """The number of windows. As in onnxruntime, one that is a little longer than the axis counts once.

    `shortest` is the least that `length` can be when the op runs: 0 or 1.
    """
    stride, least = slide.stride, slack(shortest, taps, slide)
    room = slack(length, taps, slide)
    if isinstance(room, int):
        return 1 + (room // stride if room >= 0 else -(-room // stride))
    if stride == 1 or least >= 0 or facts.at_least(room, 0):
        return room // stride + 1
    # Taking the shortest lengths apart keeps the expression for a chain of pools flat.
    fewest, of_one = (_count_rounding_down(facts, size, taps, slide) for size in (shortest, 1))
    counts = [fewest if fewest == of_one else fewest + _one_unless_empty(length)]
    for part in members("max", length):
        if dims.high(part) > 1:
            room = slack(part, taps, slide)
            counts.append(room // stride + 1)
            if slack(1, taps, slide) <= -stride:
                counts.append(dims.minimum(dims.ceildiv(room, stride) + 1, 1))
    return reduce(dims.maximum, counts)


def _require_elements(x: Array) -> None:
    if len(x) and 0 in x.shape[2:]:
        raise RunError(f"can't pool over an empty axis, and 'x' has shape {list(x.shape)}")


def _lowest(x: Array) -> float:
    return -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min


def _has_clear_maxima(x: Array) -> bool:
    """Whether `x` has neither NaN nor -inf. onnxruntime starts a search from the least finite number."""
    return bool((widen(x) > -np.inf).all())


def _fold_taps(combine: np.ufunc, view: Array, kernel: Sequence[int]) -> Array:
    """The elements of each window in `view`, reduced by `combine`."""
    if math.prod(kernel) > math.prod(view.shape[-len(kernel) :]):
        return combine.reduce(view, tuple(range(2, 2 + len(kernel))))
    # NumPy reduces short axes slowly, so few taps are better taken one at a time.
    taps = each_tap(view, kernel)
    result = next(taps).copy()
    for tap in taps:
        combine(result, tap, out=result)
    return result


class _PoolOp(WindowOp, ABC):
    kernel_shape = IntsProperty()
    ceil_mode = BoolProperty(False)

    def infer(self, facts: Inference, x: Fact) -> Sequence[Fact]:
        kernel = self.kernel_shape
        if not kernel:
            raise OpError("'kernel_shape' is empty; it needs an entry for each spatial axis")
        batch, channels, *lengths = shape_of_rank(facts, x, len(kernel) + 2, "'x'")
        shape = [batch, channels]
        for length, taps, slide in zip(lengths, kernel, self.slides(len(kernel))):
            if not self.keeps_size:
                # A pooled axis may be empty only if the batch is.
                shortest = int(facts.at_least(batch, 1) or facts.at_least(length, 1))
                count = self._count(facts, length, taps, slide, shortest)
            elif slide.span(taps) == taps:
                count = dims.ceildiv(length, slide.stride)
            else:
                count = facts.unknown("runtimes disagree on SAME padding with dilations")
            if dims.high(count) < 0:
                raise too_short(len(shape), length, taps, slide)
            shape.append(count)
        return x.reshaped(shape), Fact(I64, shape)

    def runtimes_agree(self, x: Array) -> bool:
        return self.starts_alike(x.shape[2:], self.kernel_shape)

    def _count(self, facts: Inference, length: Dim, taps: int, slide: Slide, shortest: int = 1) -> Dim:
        if self.ceil_mode:
            return _count_rounding_up(length, taps, slide)
        return _count_rounding_down(facts, length, taps, slide, shortest)

    def _geometry(self, x: Array) -> tuple[list[Slide], list[Any]]:
        """The slide and the number of windows along each spatial axis."""
        check_arrays(self, x)
        _require_elements(x)
        slides, facts = self.padded_slides(x.shape[2:], self.kernel_shape), Inference()
        return slides, [self._count(facts, *axis) for axis in zip(x.shape[2:], self.kernel_shape, slides)]


class MaxPoolOp(_PoolOp):
    """The largest element of each window. Padding is as for `npu.conv`, and never the largest.

    With `ceil_mode` a last window that hangs over the end counts, unless it starts in the padding. The
    optional second result is where in the flattened `x` each maximum first stands; `storage_order = 1`
    flattens the spatial axes in column-major order.
    """

    name = "npu.max_pool"
    x = Input(NUMERIC)
    storage_order = IntProperty(0, choices=(0, 1))
    result_range = (1, 2)
    made_of = ("reduce_max",)
    numerics = Numerics(range_rule=intervals.first)

    def runtimes_agree(self, x: Array) -> bool:
        return super().runtimes_agree(x) and _has_clear_maxima(x)

    def compute(self, x: Array) -> tuple[Array, ...]:
        kernel, (slides, counts) = self.kernel_shape, self._geometry(x)
        view = windows(x, kernel, slides, counts, _lowest(x))
        peaks = _fold_taps(np.maximum, view, kernel)
        if len(self.results) == 1:
            return (peaks,)
        places: Array = np.reshape(np.arange(x.size, dtype=np.int64), x.shape)
        if self.storage_order:
            flipped = places.reshape(*x.shape[:2], *x.shape[:1:-1])
            places = flipped.transpose(0, 1, *range(x.ndim - 1, 1, -1))
        indices = np.full(peaks.shape, -1)
        place_view = windows(places, kernel, slides, counts, -1)
        for tap, place in zip(each_tap(view, kernel), each_tap(place_view, kernel)):
            np.copyto(indices, place, where=(indices < 0) & ((tap == peaks) | np.isnan(tap)))
        return peaks, indices


class AveragePoolOp(_PoolOp):
    """The mean of each window, with the windows of `npu.max_pool`.

    Padding counts as zeros with `count_include_pad`, and otherwise not at all. As in onnxruntime, what
    `ceil_mode` adds past the padding never counts.
    """

    name = "npu.average_pool"
    x = Input(FLOAT)
    count_include_pad = BoolProperty(False)
    made_of = ("reduce_sum", "div")
    numerics = Numerics(range_rule=intervals.at_most)

    def runtimes_agree(self, x: Array) -> bool:
        # onnxruntime counts all of a window that is longer than the padded axis, but only at some opsets.
        rooms = map(slack, x.shape[2:], self.kernel_shape, self.slides(len(self.kernel_shape)))
        counts_alike = not self.count_include_pad or self.keeps_size or min(rooms) >= 0
        return counts_alike and super().runtimes_agree(x)

    def compute(self, x: Array) -> Array:
        kernel, (slides, counts) = self.kernel_shape, self._geometry(x)
        divisor = np.ones((), x.dtype)
        for axis, (taps, slide, count) in enumerate(zip(kernel, slides, counts), 2):
            starts: Array = np.arange(count, dtype=np.int64) * slide.stride
            places = starts[:, None] + np.arange(taps, dtype=np.int64) * slide.dilation
            start, end = slide.before, slide.before + x.shape[axis]
            if self.count_include_pad:
                start, end = 0, end + slide.after
                if slide.dilation > 1 and (places >= end).any():
                    raise RunError(
                        f"a dilated window hangs over the end of axis {axis}, and ONNX and onnxruntime "
                        "disagree on whether 'count_include_pad' counts that part; cover it with 'pads'"
                    )
            divisor = divisor * along(((places >= start) & (places < end)).sum(1, x.dtype), axis, x.ndim)
        return _fold_taps(np.add, windows(x, kernel, slides, counts), kernel) / np.maximum(divisor, 1)


def _powers(x: Array, p: int) -> Array:
    """`abs(x) ** p` in f64, where it doesn't overflow before the root is taken."""
    return np.abs(x, dtype=np.float64) ** p


class LpPoolOp(_PoolOp):
    """The `p`-norm of each window, with the windows of `npu.max_pool`."""

    name = "npu.lp_pool"
    x = Input(FLOAT)
    p = IntProperty(2)
    precision = "sensitive"
    made_of = ("abs", "pow", "reduce_sum")

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return intervals.norm(operands[0], math.prod(self.kernel_shape), self.p)

    def infer(self, facts: Inference, x: Fact) -> Sequence[Fact]:
        require_positive(self.p, "'p'")
        return super().infer(facts, x)

    def compute(self, x: Array) -> Array:
        kernel, (slides, counts) = self.kernel_shape, self._geometry(x)
        return _fold_taps(np.add, windows(_powers(x, self.p), kernel, slides, counts), kernel) ** (1 / self.p)


class _GlobalPoolOp(NpuOp, ABC):
    x = Input(FLOAT)

    def infer(self, facts: Inference, x: Fact) -> Fact:
        require_channels(x, "'x'")
        return x.reshaped(x.shape and x.shape[:2] + (1,) * (len(x.shape) - 2))

    def _spatial_axes(self, x: Array) -> tuple[int, ...]:
        check_arrays(self, x)
        _require_elements(x)
        return tuple(range(2, x.ndim))


class GlobalAveragePoolOp(_GlobalPoolOp):
    """The mean of each channel of each sample. The spatial axes stay, with size 1."""

    name = "npu.global_average_pool"
    made_of = AveragePoolOp.made_of
    numerics = Numerics(range_rule=intervals.first)

    def compute(self, x: Array) -> Array:
        return x.sum(self._spatial_axes(x), keepdims=True) / math.prod(x.shape[2:])


class GlobalMaxPoolOp(_GlobalPoolOp):
    """The largest element of each channel of each sample. The spatial axes stay, with size 1."""

    name = "npu.global_max_pool"
    made_of = MaxPoolOp.made_of
    numerics = Numerics(range_rule=intervals.first)

    def runtimes_agree(self, x: Array) -> bool:
        return _has_clear_maxima(x)

    def compute(self, x: Array) -> Array:
        return x.max(self._spatial_axes(x), keepdims=True, initial=-np.inf)


class GlobalLpPoolOp(_GlobalPoolOp):
    """The `p`-norm of each channel of each sample. The spatial axes stay, with size 1."""

    name = "npu.global_lp_pool"
    p = IntProperty(2)
    precision = "sensitive"
    made_of = LpPoolOp.made_of

    def estimate_range(self, *operands: Estimate) -> Estimate:
        return intervals.norm(operands[0], known_count(self.x, range(2, MAX_RANK)), self.p)

    def infer(self, facts: Inference, x: Fact) -> Fact:
        require_positive(self.p, "'p'")
        return super().infer(facts, x)

    def compute(self, x: Array) -> Array:
        return _powers(x, self.p).sum(self._spatial_axes(x), keepdims=True) ** (1 / self.p)
