"""Chooses the factor for each channel that gives a product the least rounding noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....analysis.channels import ChannelRanges
from ....dialects.npu.dtypes import Array
from .weights import WEIGHT_LIMIT

_STRENGTHS = (0.25, 0.375, 0.5, 0.625, 0.75, 0.875)
"""Full strength would leave no channel any room past the range that it has on the samples."""
_WEIGHT_NOISE_LEFT = 0.3
"""About the share of the weights' noise that is left when they are rounded against the layer's error."""

_SPARSE_CREST = 6
"""A normal distribution's peak stays below this many times its root mean square."""


class Balance(NamedTuple):
    """`x -> (x - shifts) * factors` for each channel, and by how many times that should cut the noise."""

    factors: Array
    shifts: Array
    gain: float


def _floored(sizes: Array, quantile: float = 0.5) -> Array:
    """`sizes` as multiples of their `quantile`, and at least 1."""
    usual = np.quantile(sizes[sizes > 0], quantile) if sizes.any() else 1
    return np.maximum(sizes / usual, 1)


def _reach(ranges: ChannelRanges, shifts: Array, is_spatial: bool = False) -> Array:
    """How many times further each channel reaches than one that is no outlier.

    Quiet channels aren't told apart, since they may yet wake on other inputs. Where channels fire rarely,
    as after a rectifier, or are a convolution's and so `is_spatial`, any may come to reach as far as all but
    the loudest tenth have.
    """
    reach = np.maximum(ranges.high - shifts, shifts - ranges.low)
    is_sparse = np.mean(reach > _SPARSE_CREST * np.sqrt(ranges.power(shifts))) > 0.5
    return _floored(reach, 0.9 if is_sparse or is_spatial else 0.5)


def _step(ranges: ChannelRanges, factors: Array, shifts: Array, steps: int) -> float:
    """The step of the one grid that holds all channels."""
    low, high = (ranges.low - shifts) * factors, (ranges.high - shifts) * factors
    return float(high.max(initial=0) - low.min(initial=0)) / steps


def against_weights(
    ranges: ChannelRanges, weights: Sequence[Array], steps: int, *, may_shift: bool, is_spatial: bool
) -> Balance:
    """The best balance between an activation and the `weights` that multiply it.

    Each weight is given by its magnitudes, as [outputs, channels, taps]. The activation's grid has `steps`.
    """
    peaks = [weight.max(2) for weight in weights]
    energies = [np.square(weight, dtype=np.float64).sum((0, 2)) for weight in weights]
    none = np.zeros_like(ranges.low)
    signals = [float(energy @ ranges.power(none)) or 1 for energy in energies]

    def noise(factors: Array, shifts: Array) -> float:
        step, power = _step(ranges, factors, shifts, steps), float(ranges.power(shifts) @ factors**2)
        total = 0.0
        for weight, peak, energy, signal in zip(weights, peaks, energies, signals):
            weight_steps = (peak / factors.astype(np.float32)).max(1).astype(np.float64) / WEIGHT_LIMIT
            of_weight = _WEIGHT_NOISE_LEFT * np.square(weight_steps).sum() * weight.shape[2] * power
            total += (step**2 * float(energy @ factors**-2) + of_weight) / signal
        return total

    heights = _floored(np.max([peak.max(0) for peak in peaks], 0).astype(np.float64))
    choices = [(none + 1, none)]
    for shifts in (none, ranges.middle) if may_shift else (none,):
        reach = _reach(ranges, shifts, is_spatial)
        choices += [
            (heights**part / reach**strength, shifts) for strength in _STRENGTHS for part in (0, 1 - strength)
        ]
    noises = [noise(*choice) for choice in choices]
    best = int(np.argmin(noises))
    return Balance(*choices[best], noises[0] / noises[best] if noises[best] else 1)


def between_activations(left: ChannelRanges, right: ChannelRanges, may_shift: bool) -> Balance:
    """The best balance for the `right` operand of a product, whose `left` one is divided by the factors."""
    none = np.zeros_like(left.low)

    def noise(factors: Array, shifts: Array) -> float:
        of_left = _step(left, 1 / factors, none, 1) ** 2 * float(right.power(shifts) @ factors**2)
        return of_left + _step(right, factors, shifts, 1) ** 2 * float(left.power(none) @ factors**-2)

    shifts = right.middle if may_shift else none
    reaches = _reach(left, none), _reach(right, shifts)
    strengths = (0, 0.25, 0.5, 0.75)
    choices = [
        (none + 1, none),
        *((reaches[0] ** a / reaches[1] ** b, shifts) for a in strengths for b in strengths),
    ]
    noises = [noise(*choice) for choice in choices]
    best = int(np.argmin(noises))
    return Balance(*choices[best], noises[0] / noises[best] if noises[best] else 1)
