"""Sums of fixed size over the rows that a layer reads."""

from itertools import pairwise

import numpy as np

from ..dialects.npu.dtypes import Array

_MAX_BLOCK = 800
_STRIP = 128


class Moments:
    """The mean of each feature, and the products of features within blocks, which bounds the memory."""

    def __init__(self, features: int) -> None:
        blocks = -(-features // _MAX_BLOCK)
        bounds = [features * index // blocks for index in range(blocks + 1)]
        self.blocks = [slice(start, stop) for start, stop in pairwise(bounds)]
        self.rows = 0
        self._sums = np.zeros(features)
        self._products = [np.zeros((block.stop - block.start,) * 2, np.float32) for block in self.blocks]

    def include(self, rows: Array) -> None:
        """Add a matrix with one column for each feature."""
        self.rows += len(rows)
        self._sums += rows.sum(0, np.float64)
        for block, products in zip(self.blocks, self._products):
            part = rows[:, block]
            # Only the lower triangle is kept. Mirroring it each time would take longer than the products.
            for start in range(0, len(products), _STRIP):
                stop = start + _STRIP
                products[start:stop, :stop] += part[:, start:stop].T @ part[:, :stop]

    @property
    def is_usable(self) -> bool:
        """Whether there were rows, and no sum overflowed."""
        return self.rows > 0 and all(np.isfinite(products).all() for products in self._products)

    @property
    def mean(self) -> Array:
        """The mean of each feature."""
        return self._sums / self.rows

    def mean_products(self, index: int) -> Array:
        """The mean product of each pair of features in the block at `index`."""
        lower = self._products[index]
        return np.where(np.tri(len(lower), dtype=bool), lower, lower.T).astype(np.float64) / self.rows
