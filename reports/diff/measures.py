"""How far one array is from another."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...dialects.npu.dtypes import Array, dtype_of_numpy

_PIECE = 1 << 14
"""Arrays are measured in f64, so only this many elements at a time."""
_LARGEST = float(np.finfo(np.float64).max)
_HIGHEST_MASK = -1e9
_CLAMPED_MASKS = (-65504, -1e4)


class Side(NamedTuple):
    """One model's version of a value. `peak` is the largest finite magnitude."""

    dtype: str
    shape: tuple[int, ...]
    peak: float
    nan: int
    inf: int
    smallest: float
    """The least finite magnitude other than 0, or 0 if there is none."""

    @staticmethod
    def of(array: Array) -> "Side":
        """The description of `array`."""
        peak, smallest, nan, inf = 0.0, _LARGEST, 0, 0
        for piece in _pieces(array):
            sizes = np.abs(piece.astype(np.float64))
            peak = max(peak, float(sizes.max(initial=0, where=np.isfinite(sizes))))
            smallest = float(sizes.min(initial=smallest, where=sizes > 0))
            nan, inf = nan + int(np.isnan(sizes).sum()), inf + int(np.isinf(sizes).sum())
        return Side(str(dtype_of_numpy(array.dtype)), array.shape, peak, nan, inf, min(smallest, peak))


class Gap(NamedTuple):
    """The difference between two arrays of one shape, over the elements that are finite in both."""

    error: float
    """The largest difference, as a share of the first array's peak, or the second's if that is 0."""
    sqnr_db: float | None
    """The first array's power over the difference's. None if either is 0."""
    nonfinite_mismatches: int
    """The elements that are NaN or infinite in one array, and not the same in the other."""
    masked: int
    """The elements left out because both arrays hold a mask's stand-in for minus infinity."""

    @staticmethod
    def between(first: Array, second: Array) -> "Gap":
        """The gap between the arrays, with `first` as the reference."""
        worst = signal = noise = first_peak = second_peak = 0.0
        mismatches = masked = 0
        for old, new in zip(_pieces(first), _pieces(second)):
            a, b = old.astype(np.float64), new.astype(np.float64)
            is_masked = _is_masked(a, b) if old.dtype.kind not in "biu" else np.zeros(a.shape, bool)
            is_same = (a == b) | (np.isnan(a) & np.isnan(b))
            is_finite = np.isfinite(a) & np.isfinite(b)
            mismatches += int((~is_finite & ~is_same & ~is_masked).sum())
            masked += int(is_masked.sum())
            counts = is_finite & ~is_masked
            gaps, a, b = _distances(old[counts], new[counts]), np.abs(a[counts]), np.abs(b[counts])
            worst = max(worst, float(gaps.max(initial=0)))
            first_peak, second_peak = max(first_peak, a.max(initial=0)), max(second_peak, b.max(initial=0))
            signal, noise = _add_norm(signal, a), _add_norm(noise, gaps)
        error = min(worst / float(first_peak or second_peak), _LARGEST) if worst else 0.0
        sqnr = 20 * (math.log10(signal) - math.log10(noise)) if signal and noise else None
        return Gap(error, sqnr, mismatches, masked)

    @property
    def severity(self) -> float:
        """`error`, or infinity if a NaN or an infinity has come or gone."""
        return math.inf if self.nonfinite_mismatches else self.error


def _is_masked(first: Array, second: Array) -> Array:
    """Where `first` holds a mask's stand-in for minus infinity, and `second` the same or a clamped one.

    Such elements would make up the whole peak, and hide any error in the others.
    """
    is_clamped = (second >= _CLAMPED_MASKS[0]) & (second <= _CLAMPED_MASKS[1])
    return (first <= _HIGHEST_MASK) & ((first == second) | is_clamped)


def _pieces(array: Array) -> Iterator[Array]:
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    return (flat[start : start + _PIECE] for start in range(0, array.size, _PIECE))


def _distances(first: Array, second: Array) -> Array:
    """The absolute differences, in f64."""
    if first.dtype.kind in "iu" and first.dtype.kind == second.dtype.kind:
        # f64 can't tell large integers apart.
        high, low = np.maximum(first, second), np.minimum(first, second)
        return (high.astype(np.uint64) - low.astype(np.uint64)).astype(np.float64)
    with np.errstate(over="ignore"):
        return np.minimum(np.abs(first.astype(np.float64) - second.astype(np.float64)), _LARGEST)


def _add_norm(norm: float, sizes: Array) -> float:
    """The length of `sizes` and of a vector of length `norm` together. No square overflows."""
    if not (scale := float(sizes.max(initial=0))):
        return norm
    return min(math.hypot(norm, scale * math.sqrt(np.square(sizes / scale).sum())), _LARGEST)
