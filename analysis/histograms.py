"""A histogram of fixed size, which tells ordinary elements from sentinels."""

import numpy as np

from ..dialects.npu.dtypes import Array

_BINS = 1 << 16
_PIECE = 1 << 18
_LEAST_MASK = 9e3
"""Masks are -1e4 or lower, give or take the scores that they are added to."""
_MASK_GAP = 32
_LEAST_SENTINEL = 1e30


class Histogram:
    """Counts f32 elements by their upper 16 bits.

    The bins are under 1% wide at every magnitude, so no range has to be known in advance, and the order of
    the samples doesn't matter.
    """

    def __init__(self) -> None:
        self._counts = np.zeros(_BINS, np.float32)

    def include(self, array: Array) -> None:
        """Count the elements of an f32 array."""
        bits = array.ravel("K").view(np.uint32)
        for start in range(0, bits.size, _PIECE):
            self._counts += np.bincount(bits[start : start + _PIECE] >> 16, minlength=_BINS)

    @property
    def is_empty(self) -> bool:
        """Whether no element was counted."""
        return not self._counts.any()

    @property
    def has_sentinels(self) -> bool:
        """Whether an element is NaN, infinite or a mask's stand-in for infinity."""
        return len(self._ordinary()) < int(np.count_nonzero(self._counts))

    def _ordinary(self) -> Array:
        """The outer edge of each bin that holds elements other than sentinels."""
        bins = np.flatnonzero(self._counts).astype(np.uint32)
        edges = (bins << 16 | 0xFFFF).view(np.float32)
        edges = edges[np.abs(edges) < _LEAST_SENTINEL].astype(np.float64)
        edges[np.abs(edges) < np.finfo(np.float32).tiny] = 0
        is_low = edges < -_LEAST_MASK
        low, rest = edges[is_low], edges[~is_low]
        is_masked = low.size and rest.size and -low.max() > _MASK_GAP * np.abs(rest).max()
        return rest if is_masked else edges

    def range(self) -> tuple[float, float]:
        """The range that holds 0 and every element but the sentinels."""
        edges = self._ordinary()
        return float(edges.min(initial=0)), float(edges.max(initial=0))
