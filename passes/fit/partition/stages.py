"""Puts the nodes of a graph into the fewest stages that alternate between two engines."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Net(NamedTuple):
    """The nodes that write or read one value. It costs `size` for each border between the first and last."""

    nodes: frozenset[int]
    size: float


def assign_stages(
    on_host: Sequence[bool], sources: Sequence[Sequence[int]], nets: Sequence[Net]
) -> list[int]:
    """The stage of each node, counted from 0: as few stages as can be, and then the cheapest `nets`.

    Nodes are in program order, and `sources` lists for each the nodes that it reads. All the nodes of a
    stage have the same `on_host`.
    """
    starts = [[int(is_host != host_first) for is_host in on_host] for host_first in (False, True)]
    schedules = [_earliest(parity, sources) for parity in starts]
    last = min(max(stages, default=0) for stages in schedules)
    shortest = [stages for stages in schedules if max(stages, default=0) == last]
    choices = [_cheapest(stages, _latest(stages, sources, last), sources, nets) for stages in shortest]
    return min(choices, key=lambda stages: cost(stages, nets))


def cost(stages: Sequence[int], nets: Sequence[Net]) -> float:
    """What the `nets` cost when each node is in its stage."""
    spans = ([stages[node] for node in net.nodes] for net in nets)
    return sum(net.size * (max(span) - min(span)) for net, span in zip(nets, spans))


def _earliest(parity: Sequence[int], sources: Sequence[Sequence[int]]) -> list[int]:
    """For each node, the first stage of its parity that none of its sources comes after."""
    stages: list[int] = []
    for wanted, read in zip(parity, sources):
        ready = max((stages[source] for source in read), default=0)
        stages.append(ready + (ready + wanted) % 2)
    return stages


def _latest(earliest: Sequence[int], sources: Sequence[Sequence[int]], last: int) -> list[int]:
    """For each node, the last stage of its parity that none of its readers comes before."""
    stages = [last] * len(earliest)
    for node in reversed(range(len(earliest))):
        stages[node] -= (stages[node] - earliest[node]) % 2
        for source in sources[node]:
            stages[source] = min(stages[source], stages[node])
    return stages


def _cheapest(
    earliest: list[int], latest: list[int], sources: Sequence[Sequence[int]], nets: Sequence[Net]
) -> list[int]:
    """The stages within these bounds at which the nets cost least.

    A node's stage is `2 * half + parity`. Each constraint on the halves bounds a difference of two
    variables by an integer, so the linear programme has a solution in integers.
    """
    if earliest == latest:
        return earliest
    parity, program = [stage % 2 for stage in earliest], _Program()
    for low, high in zip(earliest, latest):
        program.variable(0, low // 2, high // 2)
    for node, read in enumerate(sources):
        for source in read:
            program.require_gap(source, node, int(parity[source] > parity[node]))
    for net in nets:
        if any(earliest[node] != latest[node] for node in net.nodes):
            # A stage is the sum of its half rounded down and its half rounded up.
            for rounds_up in (0, 1):
                first, last = program.variable(-net.size), program.variable(net.size)
                for node in net.nodes:
                    program.require_gap(first, node, -rounds_up * parity[node])
                    program.require_gap(node, last, rounds_up * parity[node])
    return [2 * half + odd for half, odd in zip(program.solve(), parity)]


class _Program:
    """A linear programme whose constraints are all of the form `high - low >= gap`."""

    def __init__(self) -> None:
        self._costs: list[float] = []
        self._bounds: list[tuple[int, int | None]] = []
        self._pairs: list[tuple[int, int]] = []
        self._gaps: list[int] = []

    def variable(self, cost: float, least: int = 0, most: int | None = None) -> int:
        self._costs.append(cost)
        self._bounds.append((least, most))
        return len(self._costs) - 1

    def require_gap(self, low: int, high: int, gap: int) -> None:
        self._pairs.append((low, high))
        self._gaps.append(gap)

    def solve(self) -> list[int]:
        from scipy.optimize import linprog
        from scipy.sparse import coo_array

        rows = len(self._pairs)
        places = np.repeat(np.arange(rows), 2), np.array(self._pairs, np.int64).ravel()
        matrix: Any = coo_array((np.tile([1.0, -1.0], rows), places), (rows, len(self._costs)))
        # The simplex method ends in a corner, and the corners are whole numbers.
        solution = linprog(
            self._costs, matrix, np.negative(self._gaps), bounds=self._bounds, method="highs-ds"
        )
        assert solution.x is not None, solution.message
        return [round(value) for value in solution.x.tolist()]
