"""The arithmetic of `npu.resize`, one axis at a time."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...dtypes import Array
from ...support.lazy_numpy import np
from ..common.checks import along

COORDINATE_MODES = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
)
NEAREST_MODES = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")


class Stretch(NamedTuple):
    """What becomes of one axis. `start` and `end` bound the region of interest, as shares of the axis."""

    axis: int
    old: int
    new: int
    scale: float
    start: float = 0
    end: float = 1


def source_coordinates(stretch: Stretch, mode: str, real: type[np.floating]) -> Array:
    """Where each new element lies among the old. The order of operations, onnxruntime's, decides ties."""
    _, old, new, scale, start, end = map(real, stretch)
    places: Array = np.arange(stretch.new).astype(real)
    if mode == "asymmetric":
        return places / scale
    if mode == "tf_half_pixel_for_nn":
        return (places + 0.5) / scale
    if mode == "tf_crop_and_resize":
        if new == 1:
            return places + 0.5 * (start + end) * (old - 1)
        return start * (old - 1) + places * (end - start) * (old - 1) / (new - 1)
    if new == 1 and mode in ("align_corners", "pytorch_half_pixel"):
        return places
    if mode == "align_corners":
        return places * (old - 1) / (new - 1)
    offset = old / 2 * (1 - new / (scale * old)) if mode == "half_pixel_symmetric" else 0
    return offset + (places + 0.5) / scale - 0.5


def nearest(x: Array, axis: int, coordinates: Array, mode: str) -> Array:
    """The elements of `x` at `coordinates` along `axis`, each rounded as `mode` says."""
    below = np.floor(coordinates)
    past = coordinates - below
    goes_up = {"round_prefer_floor": past > 0.5, "round_prefer_ceil": past >= 0.5, "ceil": past > 0}
    return x.take(below.astype(np.intp) + goes_up.get(mode, False), axis, mode="clip")


class Filter(NamedTuple):
    """An interpolation curve: a triangle, or a cubic with the coefficient `cubic`."""

    cubic: float | None
    antialias: bool = False
    exclude_outside: bool = False

    def weights(self, distance: Array) -> Array:
        """The weight of an element at each `distance` from the point that is sampled."""
        if (a := self.cubic) is None:
            return np.maximum(1 - distance, 0)
        inner = ((a + 2) * distance - (a + 3)) * distance * distance + 1
        outer = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
        return np.select([distance <= 1, distance < 2], [inner, outer])

    def taps(self, stretch: Stretch, coordinates: Array) -> tuple[Array, Array]:
        """The positions that are read, which may lie outside, and their weights: a column for each point."""
        squeeze = min(stretch.scale, 1) if self.antialias else 1
        reach = math.ceil((1 if self.cubic is None else 2) / squeeze)
        offsets: Array = np.arange(1 - reach, reach + 1)
        taps: Array = np.floor(coordinates).astype(np.intp) + offsets[:, None]
        weights = self.weights(np.abs(taps - coordinates) * squeeze)
        if self.exclude_outside:
            weights *= (taps >= 0) & (taps < stretch.old)
        if self.exclude_outside or self.antialias:
            weights /= weights.sum(0)
        return taps, weights

    def apply(self, x: Array, stretch: Stretch, coordinates: Array) -> Array:
        """`x` interpolated at `coordinates` along the axis of `stretch`."""
        (taps, weights), axis = self.taps(stretch, coordinates), stretch.axis
        terms = (
            x.take(tap, axis, mode="clip") * along(weight, axis, x.ndim)
            for tap, weight in zip(taps, weights.astype(x.dtype))
        )
        total = next(terms)
        for term in terms:
            total += term
        return total
