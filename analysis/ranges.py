"""The range of a value, gathered a piece at a time, and what a narrow type can hold."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..dialects.npu.dtypes import BF16, F16, Array, DType, widen
from ..dialects.npu.tensors.data import TensorData

_FIRST_LOOK = 64
"""So many elements are tested for fractions first, which spares most tensors a full scan."""


class Format(NamedTuple):
    """The limits of a 16-bit float type."""

    dtype: DType
    largest: float
    smallest_normal: float
    largest_whole: int
    """Every integer up to this one is exact."""


FORMATS = {
    "fp16": Format(F16, 65504.0, 2.0**-14, 2**11),
    "bf16": Format(BF16, 2.0**128 - 2.0**120, 2.0**-126, 2**8),
}


@dataclass
class Range:
    """The range of the finite elements seen so far. Infinities and NaN survive narrowing as they are."""

    low: float = math.inf
    high: float = -math.inf
    smallest: float = math.inf
    """The least magnitude other than zero, if that was asked for."""
    is_whole: bool = True
    inner_peak: float = 0.0
    """The peak of the matrix products that an op computes on its way to the value, such as attention's."""

    @staticmethod
    def of(data: TensorData, *, smallest: bool = False) -> Range:
        """The range of a constant, read a piece at a time."""
        found = Range()
        for chunk in data.stored_chunks():
            found.include(chunk, smallest=smallest)
        return found

    @property
    def is_empty(self) -> bool:
        """Whether no finite element has been seen."""
        return self.low > self.high

    @property
    def peak(self) -> float:
        """The largest magnitude, or 0 for an empty range."""
        return max(-self.low, self.high, 0.0)

    def include(self, array: Array, *, smallest: bool = False) -> None:
        """Extend the range to the elements of `array`. The field `smallest` is measured only on request."""
        if not (array := widen(array)).size:
            return
        low, high = float(array.min()), float(array.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            self.include(array[np.isfinite(array)], smallest=smallest)
            return
        self.low, self.high = min(self.low, low), max(self.high, high)
        if self.is_whole:
            self.is_whole = all((part == np.rint(part)).all() for part in (array.flat[:_FIRST_LOOK], array))
        if smallest:
            self.smallest = float(np.abs(array).min(where=array != 0, initial=np.float32(self.smallest)))
