"""How far other inputs may reach, judged by the peak of each sample."""

import numpy as np

from ..dialects.npu.dtypes import Array

_DEVIATIONS = 3


class Peaks:
    """The highest, the mean and the spread of the samples' peaks, for each of `size` channels."""

    def __init__(self, size: int) -> None:
        self._highest = np.full(size, -np.inf)
        self._sums, self._squares = np.zeros(size), np.zeros(size)
        self._count = 0

    def include(self, peaks: Array) -> None:
        """Add the peaks of one sample."""
        self._highest = np.maximum(self._highest, peaks)
        self._sums += peaks
        self._squares += np.square(peaks, dtype=np.float64)
        self._count += 1

    @property
    def expected(self) -> Array:
        """The peak to allow for. It lies past the samples' own where those are few, or of few kinds."""
        mean = self._sums / self._count
        deviation = np.sqrt(np.maximum(self._squares / self._count - mean**2, 0))
        return np.maximum(self._highest, mean + _DEVIATIONS * deviation)
