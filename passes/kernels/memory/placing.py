"""Gives buffers offsets, so that no two that are live together overlap and the arena is small."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator, Sequence

from ....analysis.liveness import Lifetime, births_and_deaths, live_peak

_MAX_MEAN_NEIGHBOURS = 64
"""Fitting in a chosen order visits each pair of buffers that are live together. This keeps that linear."""
_RETRIES = 8

_PRIORITIES: tuple[Callable[[Lifetime], tuple[int, ...]], ...] = (
    lambda life: (-life.bytes, life.first),
    lambda life: (life.first - life.last, -life.bytes),
    lambda life: (life.bytes * (life.first - life.last - 1),),
    lambda life: (-life.bytes, -life.last),
)


def arena_size(lifetimes: Sequence[Lifetime], offsets: Sequence[int]) -> int:
    """The end of the highest buffer."""
    return max((offset + life.bytes for life, offset in zip(lifetimes, offsets)), default=0)


def place(lifetimes: Sequence[Lifetime]) -> list[int]:
    """An offset for each buffer: the best of a bounded number of tries, which stop at the live peak."""
    bound = live_peak(lifetimes)
    best = _best_fit_in_time(lifetimes)
    tries = _tries(lifetimes, bound)
    while arena_size(lifetimes, best) > bound and (offsets := next(tries, None)) is not None:
        best = min(best, offsets, key=lambda tried: arena_size(lifetimes, tried))
    return best


def _tries(lifetimes: Sequence[Lifetime], bound: int) -> Iterator[list[int]]:
    yield _best_fit_in_time([Lifetime(life.bytes, -life.last, -life.first) for life in lifetimes])
    if (neighbours := _neighbours(lifetimes)) is None:
        return
    orders = [sorted(range(len(lifetimes)), key=lambda index: key(lifetimes[index])) for key in _PRIORITIES]
    for _ in range(_RETRIES):
        for order in orders:
            offsets = _lowest_fit(lifetimes, order, neighbours)
            yield offsets
            # The buffers that ended above the bound go first next time.
            order.sort(key=lambda index: offsets[index] + lifetimes[index].bytes <= bound)


def _neighbours(lifetimes: Sequence[Lifetime]) -> list[list[int]] | None:
    """For each buffer, those that are live together with it. None if there are too many such pairs."""
    neighbours: list[list[int]] = [[] for _ in lifetimes]
    live: set[int] = set()
    allowance = _MAX_MEAN_NEIGHBOURS * len(lifetimes)
    for index, begins in births_and_deaths(lifetimes):
        if not begins:
            live.remove(index)
            continue
        allowance -= 2 * len(live)
        if allowance < 0:
            return None
        neighbours[index] += live
        for other in live:
            neighbours[other].append(index)
        live.add(index)
    return neighbours


def _lowest_fit(
    lifetimes: Sequence[Lifetime], order: Sequence[int], neighbours: Sequence[Sequence[int]]
) -> list[int]:
    """The offsets when each buffer, in `order`, takes the lowest gap among its placed neighbours."""
    placed: dict[int, tuple[int, int]] = {}
    for index in order:
        size, offset = lifetimes[index].bytes, 0
        for start, end in sorted([placed[other] for other in neighbours[index] if other in placed]):
            if offset + size <= start:
                break
            if end > offset:
                offset = end
        placed[index] = offset, offset + size
    return [placed[index][0] for index in range(len(lifetimes))]


def _best_fit_in_time(lifetimes: Sequence[Lifetime]) -> list[int]:
    """The offsets when each buffer, as it begins, takes the smallest gap that holds it."""
    offsets, heap = [0] * len(lifetimes), _Heap()
    for index, begins in births_and_deaths(lifetimes):
        if begins:
            offsets[index] = heap.take(lifetimes[index].bytes)
        else:
            heap.give_back(offsets[index], offsets[index] + lifetimes[index].bytes)
    return offsets


class _Heap:
    """The gaps below the highest byte that is taken."""

    def __init__(self) -> None:
        self._top = 0
        self._by_size: list[tuple[int, int]] = []
        self._ends: dict[int, int] = {}
        self._starts: dict[int, int] = {}

    def take(self, size: int) -> int:
        """The offset of `size` bytes, which are now taken."""
        found = bisect_left(self._by_size, (size, 0))
        if found == len(self._by_size):
            self._top += size
            return self._top - size
        start = self._by_size[found][1]
        if (end := self._remove_gap(start)) > start + size:
            self._add_gap(start + size, end)
        return start

    def give_back(self, start: int, end: int) -> None:
        """Free the bytes from `start` to `end`, and merge them with the gaps beside them."""
        if end in self._ends:
            end = self._remove_gap(end)
        if start in self._starts:
            start = self._starts[start]
            self._remove_gap(start)
        if end == self._top:
            self._top = start
        else:
            self._add_gap(start, end)

    def _add_gap(self, start: int, end: int) -> None:
        self._ends[start], self._starts[end] = end, start
        insort(self._by_size, (end - start, start))

    def _remove_gap(self, start: int) -> int:
        """Forget the gap at `start`, and return its end."""
        end = self._ends.pop(start)
        del self._starts[end], self._by_size[bisect_left(self._by_size, (end - start, start))]
        return end
