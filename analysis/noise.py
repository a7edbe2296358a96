"""The signal-to-quantisation-noise ratio (SQNR)."""

import math
from dataclasses import dataclass

import numpy as np

from ..dialects.npu.dtypes import Array, widen

_PIECE = 1 << 18


@dataclass
class Noise:
    """The summed squares of expected elements, and of their differences from those that were found."""

    signal: float = 0.0
    error: float = 0.0

    def include(self, expected: Array, found: Array) -> None:
        """Add a pair of arrays. Where NaN or an infinity is expected, any other element is infinitely off."""
        if expected.shape != found.shape:
            self.error = math.inf
            return
        arrays = widen(expected).ravel(), widen(found).ravel()
        for start in range(0, expected.size, _PIECE):
            want, got = (array[start : start + _PIECE].astype(np.float64) for array in arrays)
            is_finite = np.isfinite(want) & np.isfinite(got)
            if not is_finite.all():
                if not np.array_equal(want[~is_finite], got[~is_finite], equal_nan=True):
                    self.error = math.inf
                want, got = want[is_finite], got[is_finite]
            self.signal += float(want @ want)
            self.error += float((want - got) @ (want - got))

    @property
    def decibels(self) -> float:
        """The SQNR. It is infinite without an error, and minus that for an error without a signal."""
        if not self.error:
            return math.inf
        ratio = self.signal / self.error
        return 10 * math.log10(ratio) if ratio > 0 else -math.inf


def decibels_text(decibels: float) -> str:
    """An SQNR for a message."""
    return f"{decibels:.1f} dB" if math.isfinite(decibels) else "exact" if decibels > 0 else "unbounded"
