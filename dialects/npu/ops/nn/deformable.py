"""A convolution whose taps move."""

import math
from collections.abc import Sequence
from itertools import product

from ...core.fields import Input, IntProperty, OptionalInput
from ...core.numerics import Numerics
from ...dims import product as size_product
from ...dtypes import FLOAT, Array
from ...inference import Fact, Inference
from ...support.errors import OpError
from ...support.lazy_numpy import np
from ..common.checks import (
    along,
    check_arrays,
    leaves_remainder,
    require_positive,
    require_shape,
    shape_of_rank,
)
from .convolution import ForwardFilterOp
from .windows import Slide

__all__ = ["DeformConvOp"]


class DeformConvOp(ForwardFilterOp):
    """`npu.conv`, in which each tap reads `x` at its place plus an `offset`, and is scaled by a `mask`.

    `offset` is [batch, offset groups * taps * spatial axes, …] and `mask` [batch, offset groups * taps, …],
    with the result's spatial sizes. Between elements `x` is interpolated linearly, and outside it is 0.
    """

    name = "npu.deform_conv"
    x = Input(FLOAT)
    w = Input(FLOAT)
    offset = Input(FLOAT)
    bias = OptionalInput(FLOAT)
    mask = OptionalInput(FLOAT)
    offset_group = IntProperty(1)
    # The op lacks this property.
    auto_pad = "NOTSET"  # pyright: ignore[reportAssignmentType]
    precision = "sensitive"
    numerics = Numerics(accumulates=True)

    def infer(
        self, facts: Inference, x: Fact, w: Fact, offset: Fact, bias: Fact | None, mask: Fact | None
    ) -> Fact:
        require_positive(self.offset_group, "'offset_group'")
        if (shape := self.filtered_shape(facts, x, w, bias)) is None:
            return x.reshaped(None)
        batch, _, *lengths = shape
        _, read, *kernel = shape_of_rank(facts, w, len(shape), "'w'")
        if leaves_remainder(read * self.group, self.offset_group):
            raise OpError(
                f"the {read * self.group} channels don't divide into {self.offset_group} offset groups"
            )
        taps = self.offset_group * size_product(kernel)
        require_shape(facts, offset, (batch, taps * len(lengths), *lengths), "'offset'")
        require_shape(facts, mask, (batch, taps, *lengths), "'mask'")
        return x.reshaped(shape)

    def compute(self, x: Array, w: Array, offset: Array, bias: Array | None, mask: Array | None) -> Array:
        check_arrays(self, x, w, offset, bias, mask)
        kernel, counts, groups = w.shape[2:], offset.shape[2:], self.offset_group
        rank, places = len(kernel), math.prod(counts)
        result = np.zeros((len(x), self.group, len(w) // self.group, places), x.dtype)
        if result.size and x.size:
            images = x.reshape(len(x), groups, -1, *x.shape[2:])
            offsets = offset.reshape(len(x), groups, *kernel, rank, *counts)
            for tap in np.ndindex(*kernel):
                points = [
                    _places(slide, at, counts, axis).astype(x.dtype) + offsets[:, :, *tap, axis]
                    for axis, (at, slide) in enumerate(zip(tap, self.slides(rank)))
                ]
                read = _interpolated(images, [point.reshape(len(x), groups, 1, places) for point in points])
                if mask is not None:
                    read *= mask.reshape(len(x), groups, *kernel, 1, places)[:, :, *tap]
                filters = w[:, :, *tap].reshape(self.group, -1, w.shape[1])
                result += filters @ read.reshape(len(x), self.group, -1, places)
        result = result.reshape(len(x), len(w), *counts)
        return result if bias is None else result + along(bias, 1, x.ndim)


def _places(slide: Slide, tap: int, counts: Sequence[int], axis: int) -> Array:
    """Where `tap` reads along `axis` for each element of the result, before its offset."""
    steps: Array = np.arange(counts[axis])
    return along(steps * slide.stride + tap * slide.dilation - slide.before, axis, len(counts))


def _interpolated(images: Array, points: list[Array]) -> Array:
    """`images` [batch, groups, channels, …] at `points`, which holds [batch, groups, 1, n] for each axis."""
    lengths, flat = images.shape[3:], images.reshape(*images.shape[:3], -1)
    axes: list[list[tuple[Array, Array]]] = []
    for point, length in zip(points, lengths):
        point = np.nan_to_num(point, nan=-1).clip(-1, length)
        below = np.floor(point)
        neighbours = (below, 1 - (point - below)), (below + 1, point - below)
        axes.append([(at.astype(np.int64), share * ((at >= 0) & (at < length))) for at, share in neighbours])
    total = np.zeros((*images.shape[:3], points[0].shape[-1]), images.dtype)
    for corner in product(*axes):
        places, shares = zip(*corner)
        weights = np.prod(shares, 0)
        elements = np.take_along_axis(flat, np.asarray(np.ravel_multi_index(places, lengths, "clip")), -1)
        # An infinity that has no weight must not turn into NaN.
        np.add(total, elements * weights, out=total, where=weights != 0)
    return total
