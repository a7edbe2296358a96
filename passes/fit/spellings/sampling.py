"""Ops that read an image between its pixels."""

import itertools
from functools import reduce
from operator import add, mul
from typing import NamedTuple

import numpy as np

from ....dialects.npu import ops
from ....dialects.npu.dtypes import F64, I32, I64, Array
from ....dialects.npu.ops.nn.grid_sample import CUBIC_COEFFICIENT
from ....dialects.npu.ops.nn.resampling import Filter, Stretch, nearest, source_coordinates
from ....dialects.npu.ops.terms import Size, Term
from ....dialects.npu.rewrite.editor import Editor
from .base import Declined, Spelled, Spelling, term, terms
from .known import required_array
from .shaping import (
    along,
    count_to,
    gathered,
    product,
    require_room,
    reshaped,
    size_as,
    sizes_of,
    sliced,
    static_sizes,
)

_REACH = 3
"""So far outside an image, no tap of any mode lies in it."""
_FAR = 2**23
"""Up to here f32 holds every whole coordinate, and finds its remainder exactly."""


class _Tap(NamedTuple):
    """The position that each point reads along one axis, and its weight unless that is 1."""

    position: Term
    weight: Term | None


def _clamped(x: Term, least: Term | float, most: Term | float) -> Term:
    if isinstance(least, Term) or isinstance(most, Term):
        return x.apply(ops.MaxOp, least).apply(ops.MinOp, most)
    return x.apply(ops.ClipOp, least, most)


def _cubic_weights(past: Term) -> list[Term]:
    """The weights of the four taps around a point that lies `past` the second."""
    a, before = CUBIC_COEFFICIENT, 1 - past

    def near(distance: Term) -> Term:
        return (distance * (a + 2) - (a + 3)) * distance * distance + 1

    return [past * before * before * a, near(past), near(before), before * past * past * a]


def _taps(op: ops.GridSampleOp, points: Term, size: Size) -> list[_Tap]:
    """What `points` read along an axis of this size. With "zeros", positions count from the frame."""
    length = size_as(size, points.dtype)
    centres = (points + 1) / 2 * (length - 1) if op.align_corners else ((points + 1) * length - 1) / 2
    least, most = (-_FAR, _FAR) if op.padding_mode == "reflection" else (-_REACH, length + _REACH)
    # The comparison also sends NaN outside, where it can't become a wild index.
    centres = centres.where(centres > least, least).apply(ops.MinOp, most)
    if op.mode == "nearest":
        return [_Tap(_inside(op, centres.apply(ops.RoundOp), length), None)]
    past = centres - (below := centres.apply(ops.FloorOp))
    weights = enumerate(_cubic_weights(past), -1) if op.mode == "cubic" else enumerate([1 - past, past])
    return [_Tap(_inside(op, below + step if step else below, length), weight) for step, weight in weights]


def _inside(op: ops.GridSampleOp, places: Term, length: Size) -> Term:
    """The whole numbers `places`, moved into an axis of this length as the padding mode says."""
    if op.padding_mode == "zeros":
        return _clamped(places + 1, 0, length + 1)
    if op.padding_mode == "reflection":
        last = length * 2 - (1 + op.align_corners)
        period = places.like(last if op.align_corners else last + 1).apply(ops.MaxOp, 1)
        places = places - (places / period).apply(ops.FloorOp) * period
        places = places.apply(ops.MinOp, last - places)
    return _clamped(places, 0, length - 1)


class GridSampleByGather(Spelling):
    """grid_sample(x, grid) -> the sum of gather(x, corner) * weight, over the corners around each point

    With the padding mode "zeros", `x` gets a frame of zeros for the corners outside it to read.
    """

    roots = (ops.GridSampleOp,)

    def spell(self, op: ops.GridSampleOp, edit: Editor) -> Spelled:
        x, grid = terms(edit, op.x, op.grid)
        if not x.dtype.is_float and op.mode != "nearest":
            raise Declined(f"other ops don't interpolate {x.dtype}; cast the image to a float type")
        (batch, channels, *lengths), layout = sizes_of(x), sizes_of(grid)[1:-1]
        image, count = x if op.mode == "nearest" else x.widened(), product(layout)
        if op.padding_mode == "zeros":
            image = image.apply(ops.PadOp, [0, 0, *[1] * len(lengths)] * 2)
        framed = sizes_of(image)[2:]
        area, total = product(framed), product([batch, *framed])
        pixels = reshaped(reshaped(image, batch, channels, area).transpose(0, 2, 1), total, channels)
        index_type = I32 if isinstance(total, int) and total <= I32.info.max else I64
        points = reshaped(grid.widened(), product([batch, count]), len(lengths))
        axes: list[list[_Tap]] = []
        for axis, length in enumerate(lengths):
            column, stride = len(lengths) - 1 - axis, size_as(product(framed[axis + 1 :]), index_type)
            taps: list[_Tap] = []
            for position, weight in _taps(op, sliced(points, {1: range(column, column + 1)}), length):
                offset = reshaped(position.cast(index_type), batch, count)
                offset = offset if stride == 1 else offset * stride
                if axis == 0 and batch != 1:
                    offset = offset + along(count_to(batch, x, index_type) * size_as(area, index_type), 0, 2)
                taps.append(_Tap(offset, weight and reshaped(weight.cast(image.dtype), batch, count, 1)))
            axes.append(taps)
        sampled = reduce(add, (_corner(pixels, corner) for corner in itertools.product(*axes)))
        return reshaped(sampled.transpose(0, 2, 1), batch, channels, *layout).cast(x.dtype)


def _corner(pixels: Term, taps: tuple[_Tap, ...]) -> Term:
    """The weighted pixel that each point reads with these taps, one for each axis."""
    picked = gathered(pixels, 0, reduce(add, (tap.position for tap in taps)))
    weights = [tap.weight for tap in taps if tap.weight is not None]
    return picked * reduce(mul, weights) if weights else picked


def _coordinates(op: ops.ResizeOp, x: Term, edit: Editor) -> list[tuple[Stretch, Array]]:
    """Each axis that `op` resamples, with the place of each new element among the old."""
    if op.coordinate_transformation_mode == "tf_crop_and_resize":
        raise Declined("other ops don't spell its mode 'tf_crop_and_resize'")
    scales, target = (
        None if value is None else required_array(value, edit.facts, "new size")
        for value in (op.scales, op.sizes)
    )
    # An axis of unknown size that is scaled by 1 stays as it is, whichever size stands in for it.
    shape = [size if isinstance(size, int) else 1 for size in sizes_of(x)]
    stretches = op.stretches(shape, None, scales, target)
    has_target = target is not None and target.size > 0
    static_sizes(x, (s.axis for s in stretches if has_target or s.scale != 1))
    if all(s.old == s.new for s in stretches):
        return []
    if any(s.old == 0 and s.new for s in stretches):
        raise Declined("it would fail, as it resizes an empty tensor")
    real = np.float64 if op.mode != "nearest" and x.dtype is F64 else np.float32
    changed = sorted((s for s in stretches if s.scale != 1 or s.old != s.new), key=lambda s: s.scale)
    require_room(sum(s.new for s in changed))
    return [(s, source_coordinates(s, op.coordinate_transformation_mode, real)) for s in changed]


class NearestResizeByGather(Spelling):
    """resize(x, "nearest") -> gather(x, the nearest positions), along each resized axis"""

    roots = (ops.ResizeOp,)
    is_exact = True

    def spell(self, op: ops.ResizeOp, edit: Editor) -> Spelled:
        if op.mode != "nearest":
            return None
        x = term(op.x, edit)
        for stretch, places in _coordinates(op, x, edit):
            x = gathered(x, stretch.axis, nearest(np.arange(stretch.old), 0, places, op.nearest_mode))
        return x


class SmoothResizeByGather(Spelling):
    """resize(x, "linear" or "cubic") -> the sum of gather(x, tap) * weight, along each resized axis"""

    roots = (ops.ResizeOp,)

    def spell(self, op: ops.ResizeOp, edit: Editor) -> Spelled:
        if op.mode == "nearest":
            return None
        if not (x := term(op.x, edit)).dtype.is_float:
            raise Declined(f"other ops don't interpolate {x.dtype}; cast the image to a float type")
        curve = Filter(op.cubic_coeff_a if op.mode == "cubic" else None, op.antialias, op.exclude_outside)
        y = x.widened()
        for stretch, places in _coordinates(op, x, edit):
            parts = (
                gathered(y, stretch.axis, tap.clip(0, stretch.old - 1))
                * along(x.build.constant(weight, y.dtype), stretch.axis, x.rank)
                for tap, weight in zip(*curve.taps(stretch, places))
            )
            y = reduce(add, parts)
        return y.cast(x.dtype)


SPELLINGS = (GridSampleByGather(), NearestResizeByGather(), SmoothResizeByGather())
