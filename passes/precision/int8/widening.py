"""Finds few layers to keep wider, so that the outputs reach a given SQNR."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

_T = TypeVar("_T")
_MAX_PRUNED = 8
"""Up to this many chosen layers are tried one by one, at a run of the samples each."""


def fewest_to_widen(
    ranked: Sequence[_T], reached: Callable[[Sequence[_T]], float], goal: float
) -> tuple[list[_T], float]:
    """Those of `ranked` to widen, worst first, and the figure that is `reached` with them.

    If widening them all misses `goal`, that is returned, unless it gains nothing.
    """

    @cache
    def measure(indices: tuple[int, ...]) -> float:
        return reached([ranked[index] for index in indices])

    def first(number: int) -> tuple[int, ...]:
        return tuple(range(number))

    everything = first(len(ranked))
    if measure(()) >= goal or measure(everything) <= measure(()):
        return [], measure(())
    if measure(everything) < goal:
        return list(ranked), measure(everything)
    chosen = first(bisect_left(everything, True, 1, key=lambda number: measure(first(number)) >= goal))
    # The ranking is rough, so an earlier layer may be spared. The last one is known to be needed.
    for index in chosen[-2::-1] if len(chosen) <= _MAX_PRUNED else ():
        fewer = tuple(other for other in chosen if other != index)
        if measure(fewer) >= goal:
            chosen = fewer
    return [ranked[index] for index in chosen], measure(chosen)
