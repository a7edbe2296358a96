"""Probes: a few made-up rows of ordinary data, which show what the weights of a graph do to a value.

A probe has a row for each made-up position and a column for each channel. It has no other axes, so it costs
the same at any input size. Intervals alone can't do this job: they either miss weights that line up with
those of the next layer, or assume that all do, which no deep network survives.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..dialects.npu.core.intervals import Estimate
from ..dialects.npu.dtypes import Array, widen
from ..dialects.npu.tensors.data import TensorData

ROWS = 8
FLAT_ROWS = 2
"""The first rows stand for data that is the same everywhere. The others are noise."""
MAX_WIDTH = 1 << 14

_LARGEST = float(np.finfo(np.float32).max)
_MAX_HEADS = 64


@lru_cache(maxsize=32)
def _pattern(width: int) -> Array:
    """Rows of 1 and of -1, and then of noise between the two, which is the same on each run."""
    noise = np.sin(np.arange(1, (ROWS - FLAT_ROWS) * width + 1, dtype=np.float64) ** 2)
    return np.concatenate([np.ones(width), -np.ones(width), noise]).reshape(ROWS, width)


def bounded(array: Array) -> Array:
    """`array` as finite f32. What overflowed, and so may be NaN by now, becomes the largest number."""
    array = array.astype(np.float32, copy=False)
    return array if np.isfinite(array).all() else np.nan_to_num(array, nan=_LARGEST)


def drawn(estimate: Estimate, width: int) -> Array:
    """A probe for a value of which only the range is known."""
    low, high = estimate.low, estimate.high
    return bounded((low + high) / 2 + (high - low) / 2 * _pattern(width))


def of_constant(data: TensorData) -> Array | None:
    """A probe with the elements of `data` in each row, or some from its start. None if it has none."""
    elements = widen(next(iter(data.stored_chunks()), np.zeros(0)))
    if not elements.size:
        return None
    row = fitted(elements[None], min(elements.size, MAX_WIDTH))
    # An infinity is a mask, which narrowing leaves as it is.
    return np.broadcast_to(bounded(np.where(np.isfinite(row), row, 0)), (ROWS, row.size))


def fitted(probe: Array, width: int) -> Array:
    """`probe` with `width` channels. Its own are repeated or skipped evenly."""
    own = probe.shape[1]
    if own in (1, width):
        return np.broadcast_to(probe, (len(probe), width))
    return probe.take(np.arange(width) * own // width, 1)


def joined(probes: Sequence[Array]) -> Array:
    """A probe with the channels of all `probes`."""
    whole = np.concatenate(probes, 1)
    return fitted(whole, min(whole.shape[1], MAX_WIDTH))


def neighbours(taps: int) -> Array:
    """For each row, the row that each tap of a filter reads: a flat row itself, and otherwise other noise."""
    rows = np.arange(ROWS)[:, None]
    return np.where(rows < FLAT_ROWS, rows, FLAT_ROWS + (rows + np.arange(taps)) % (ROWS - FLAT_ROWS))


def dot(a: Array, b: Array, length: int) -> Array:
    """A probe for the sums of `length` products of two values, as between queries and keys."""
    taken = min(length, MAX_WIDTH)
    counts = [max(probe.shape[1] // taken, 1) for probe in (a, b)]
    heads = range(min(max(counts), _MAX_HEADS))
    left, right = (
        fitted(probe, count * taken)
        .reshape(ROWS, count, taken)
        .swapaxes(0, 1)[[head % count for head in heads]]
        for probe, count in zip((a, b), counts)
    )
    return bounded((left @ right.mT).swapaxes(0, 1).reshape(ROWS, -1) * (length / taken))


def peak_of(probe: Array) -> float:
    """The largest magnitude in `probe`."""
    peak = float(np.abs(probe).max(initial=0))
    return peak if math.isfinite(peak) else _LARGEST
