"""A histogram of fixed size, and the range to which its elements are best clipped."""

import numpy as np

from ..dialects.npu.dtypes import Array

_BINS = 1 << 16
_PIECE = 1 << 18
_CLIP_SHARES = np.geomspace(1, 1 / 16, 97)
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
        return len(self._ordinary()[0]) < np.count_nonzero(self._counts)

    def _ordinary(self) -> tuple[Array, Array]:
        """The outer edge and the count of each bin that holds elements other than sentinels."""
        bins = np.flatnonzero(self._counts).astype(np.uint32)
        edges = (bins << 16 | 0xFFFF).view(np.float32)
        is_ordinary = np.abs(edges) < _LEAST_SENTINEL
        edges, counts = edges[is_ordinary].astype(np.float64), self._counts[bins[is_ordinary]]
        edges[np.abs(edges) < np.finfo(np.float32).tiny] = 0
        is_low = edges < -_LEAST_MASK
        if (
            is_low.any()
            and not is_low.all()
            and -edges[is_low].max() > _MASK_GAP * np.abs(edges[~is_low]).max()
        ):
            return edges[~is_low], counts[~is_low]
        return edges, counts

    def clipped_range(self, steps: int) -> tuple[float, float]:
        """The range around 0 that gives the least squared error when it is cut into `steps` even steps."""
        edges, counts = self._ordinary()
        lows, highs = edges.min(initial=0) * _CLIP_SHARES, edges.max(initial=0) * _CLIP_SHARES
        below = np.square(np.maximum(lows[:, None] - edges, 0)) @ counts
        above = np.square(np.maximum(edges - highs[:, None], 0)) @ counts
        # Zero is exact on every grid.
        rounding = counts[edges != 0].sum() * np.square((highs - lows[:, None]) / steps) / 12
        low, high = divmod(int((below[:, None] + above + rounding).argmin()), len(highs))
        return float(lows[low]), float(highs[high])
