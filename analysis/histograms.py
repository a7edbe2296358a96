"""A histogram of fixed size, which tells ordinary elements from sentinels."""

import numpy as np

from ..dialects.npu.dtypes import Array
from .peaks import Peaks

_BINS = 1 << 16
_PIECE = 1 << 18
_LEAST_MASK = 9e3
"""Masks are -1e4 or lower, give or take the scores that they are added to."""
_MASK_GAP = 32
_LEAST_SENTINEL = 1e30


class Histogram:
    """Sorts f32 elements into bins by their upper 16 bits, and keeps which bins are used.

    The bins are under 1% wide at every magnitude, so no range has to be known in advance, and the order of
    the samples doesn't matter.
    """

    def __init__(self) -> None:
        self._is_used = np.zeros(_BINS, bool)
        self._peaks = Peaks(2)

    def include(self, array: Array) -> None:
        """Mark the bins of the elements of an f32 array."""
        if not array.size:
            return
        ends = np.array([array.min(), array.max()])
        self._peaks.include(np.maximum(ends * [-1, 1], 0))
        if (np.abs(ends) < _LEAST_MASK).all():
            # Without sentinels, what lies between the ends decides nothing.
            array = ends
        bits = array.ravel("K").view(np.uint32)
        for start in range(0, bits.size, _PIECE):
            self._is_used[bits[start : start + _PIECE] >> 16] = True

    @property
    def is_empty(self) -> bool:
        """Whether no element was included."""
        return not self._is_used.any()

    @property
    def has_sentinels(self) -> bool:
        """Whether an element is NaN, infinite or a mask's stand-in for infinity."""
        return len(self._ordinary()) < int(np.count_nonzero(self._is_used))

    def _ordinary(self) -> Array:
        """The outer edge of each bin that holds elements other than sentinels."""
        bins = np.flatnonzero(self._is_used).astype(np.uint32)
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

    def expected_range(self) -> tuple[float, float]:
        """`range`, with room for other inputs where the samples' peaks differ much. Not with sentinels."""
        (low, high), (down, up) = self.range(), self._peaks.expected
        return min(low, -float(down)), max(high, float(up))
