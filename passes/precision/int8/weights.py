"""Turns weights, biases and embedding tables into integers."""

import math
from typing import NamedTuple

import numpy as np

from ....analysis.moments import Moments
from ....dialects.npu.dtypes import I8, UI8, Array
from ....dialects.npu.tensors.data import ComputedData, TensorData
from ...deferred import derived
from .scheme import LEAST_SCALE, Grid

WEIGHT_LIMIT = 127
BIAS_LIMIT = 1 << 30
"""Half of what an int32 holds. The other half is for the sum of products that the bias is added to."""
_DAMPING = 0.1
_RUN = 64
_CHANNELS_AT_ONCE = 4096


class Rounded(NamedTuple):
    """A weight as 8-bit integers."""

    integers: TensorData
    grid: Grid
    drift: Array | None
    """What rounding takes from each output channel on average, if the layer's rows are known."""


def round_weight(
    data: TensorData,
    axis: int | None,
    least_scale: Array | float = 0,
    moments: Moments | None = None,
    has_bias: bool = False,
) -> Rounded:
    """`data` on a symmetric grid, with a scale for each index of `axis`, or one in all.

    With the `moments` of the rows that the weight multiplies, the rounding minimises the product's error
    rather than the weight's. If the layer `has_bias`, the mean error is left for that to take out.
    """
    array = data.array()
    moved = array[None] if axis is None else np.moveaxis(array, axis, 0)
    matrix = moved.reshape(len(moved), -1)
    peaks = np.maximum(matrix.max(1, initial=0), -matrix.min(1, initial=0))
    scale = np.maximum(np.where(peaks > 0, peaks, peaks.max() or 1) / WEIGHT_LIMIT, least_scale)
    scale = np.maximum(scale, LEAST_SCALE).astype(np.float32)
    integers, drift = np.empty(matrix.shape, np.int8), np.zeros(len(matrix))
    feedbacks = (
        [_feedback(moments, index, has_bias) for index in range(len(moments.blocks))] if moments else []
    )
    for start in range(0, len(matrix), _CHANNELS_AT_ONCE):
        part = slice(start, start + _CHANNELS_AT_ONCE)
        ratios = matrix[part] / scale[part, None]
        if moments is None:
            integers[part] = np.rint(ratios)
            continue
        for features, feedback in feedbacks:
            integers[part, features] = _round_in_turn(ratios.T[features], feedback).T
        drift[part] = (ratios - integers[part]) @ moments.mean.astype(np.float32) * scale[part]
    result = integers.reshape(moved.shape)
    result = result[0, ...] if axis is None else np.moveaxis(result, 0, axis)
    scale = scale.reshape(()) if axis is None else scale
    grid = Grid(scale, np.zeros(scale.shape, np.int8))
    held = ComputedData(I8, data.shape, lambda: result)
    return Rounded(derived(I8, data.shape, [], held.array), grid, drift if moments else None)


def _feedback(moments: Moments, index: int, is_centred: bool) -> tuple[Array, Array]:
    """The features of one block, weakest first, and how much of each one's error the weaker ones make up for.

    With the mean products factored as `L @ L.T`, the layer's squared error is `|L.T @ errors|²`, whose k-th
    term holds only the errors of feature k and of those after it.
    """
    products = moments.mean_products(index)
    # The sums are in f32, so centring can leave a feature that is constant a negative variance.
    slack = 1e-4 * products.diagonal()
    if is_centred:
        mean = moments.mean[moments.blocks[index]]
        products -= np.outer(mean, mean)
    powers = np.abs(products.diagonal())
    order = np.argsort(powers, kind="stable")
    # Damping keeps the rounding from fitting what is chance in the samples.
    damping = _DAMPING * (powers + (np.median(powers) or powers.mean() or 1))
    products[np.diag_indices(len(order))] += damping + slack * math.sqrt(len(order))
    lower = np.linalg.cholesky(products.take(order, 0).take(order, 1))
    return order + moments.blocks[index].start, (lower / lower.diagonal()).T.astype(np.float32, order="C")


def _round_in_turn(ratios: Array, feedback: Array) -> Array:
    """`ratios`, with a row for each feature, rounded from the last row up. Each offsets earlier errors."""
    rounded, errors = np.empty(ratios.shape, np.float32), np.empty(ratios.shape, np.float32)
    for stop in range(len(ratios), 0, -_RUN):
        start = max(stop - _RUN, 0)
        targets = ratios[start:stop] + feedback[start:stop, stop:] @ errors[stop:]
        for row in range(stop - 1, start - 1, -1):
            target = targets[row - start] + feedback[row, row + 1 : stop] @ errors[row + 1 : stop]
            np.maximum(np.minimum(np.rint(target), WEIGHT_LIMIT), -WEIGHT_LIMIT, out=rounded[row])
            np.subtract(ratios[row], rounded[row], out=errors[row])
    return rounded


def round_bias(bias: Array, scale: Array) -> Array:
    """`bias` as int32 multiples of `scale`."""
    return np.clip(np.rint(bias.astype(np.float64) / scale), -BIAS_LIMIT, BIAS_LIMIT).astype(np.int32)


def round_table(data: TensorData) -> Rounded:
    """An embedding table on a grid for each column, so that rows can be gathered while they are integers."""
    table = data.array()
    grid = Grid.over(table.min(0, initial=0), table.max(0, initial=0), UI8)

    def compute() -> Array:
        rows, integers = data.array(), np.empty(data.shape, np.uint8)
        for start in range(0, len(rows), _CHANNELS_AT_ONCE):
            part = slice(start, start + _CHANNELS_AT_ONCE)
            integers[part] = np.clip(np.rint(rows[part] / grid.scale) + grid.zero_point, 0, 255)
        return integers

    return Rounded(derived(UI8, data.shape, [data], compute), grid, None)
