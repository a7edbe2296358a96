"""The range, the mean and the mean square of each channel of a tensor."""

from collections.abc import Sequence

import numpy as np

from ..dialects.npu.dtypes import Array
from .peaks import Peaks

_ENOUGH_ELEMENTS = 256


class ChannelRanges:
    """Statistics of the arrays that `shape` broadcasts to, flat, with an entry for each place in it."""

    def __init__(self, shape: Sequence[int]) -> None:
        self._shape = tuple(shape)
        size = int(np.prod(shape))
        self._down, self._up = Peaks(size), Peaks(size)
        self._sums, self._squares = np.zeros(size), np.zeros(size)
        self._count = 0

    def include(self, array: Array) -> None:
        """Add the elements of `array`."""
        if not array.size:
            return
        shape = (1,) * (array.ndim - len(self._shape)) + self._shape
        axes = tuple(axis for axis, size in enumerate(shape) if size == 1)
        self._down.include(-array.min(axes).ravel())
        self._up.include(array.max(axes).ravel())
        self._sums += array.sum(axes).ravel()
        self._squares += np.square(array).sum(axes).ravel()
        self._count += array.size // len(self._sums)

    @property
    def is_usable(self) -> bool:
        """Whether each channel had enough elements to be told from the others, all with finite squares."""
        has_enough = self._count >= min(len(self._sums), _ENOUGH_ELEMENTS)
        return has_enough and bool(np.isfinite(self._squares).all())

    @property
    def low(self) -> Array:
        """The least element to expect in each channel."""
        return -self._down.expected

    @property
    def high(self) -> Array:
        """The greatest element to expect in each channel."""
        return self._up.expected

    @property
    def middle(self) -> Array:
        """The middle of each channel's range."""
        return (self.low + self.high) / 2

    def power(self, shift: Array) -> Array:
        """The mean square of each channel once `shift` is taken from it."""
        return np.maximum((self._squares - 2 * shift * self._sums) / self._count + shift**2, 0)
