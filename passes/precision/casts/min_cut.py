"""Splits nodes into a narrow and a wide side, at the least cost.

SciPy's maximum flow has 32-bit capacities, and importing it takes longer than converting a small model.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

NARROW, WIDE = 0, 1
"""The two nodes whose side is given. The free ones are numbered from 2."""


class Net(NamedTuple):
    """Nodes that share a value. The net costs `size` once, if they aren't all on one side."""

    nodes: frozenset[int]
    size: int


def narrow_nodes(count: int, nets: Iterable[Net], rather_narrow: Sequence[int]) -> set[int]:
    """The narrow side of the cheapest split of `count` nodes.

    Ties go to fewer split nets, then to the wishes in `rather_narrow`. What is still open stays wide.
    """
    open_nets = [net for net in nets if len(net.nodes) > 1 and not {NARROW, WIDE} <= net.nodes]
    network = _Network(count)
    for nodes, size in open_nets:
        # One element outweighs the number of nets.
        network.join(nodes, size * (len(open_nets) + 1) + 1)
    stranded = network.flood()
    # The cheapest splits are those in which no spare capacity leads from the narrow side to the wide.
    bound_to_wide = network.distances([WIDE], backwards=True)
    wishes = (node for node in rather_narrow if node not in bound_to_wide)
    return set(network.distances([NARROW, *stranded, *wishes]))


class _Network:
    """A flow network. Edges are numbered in pairs, so that `edge ^ 1` is the way back."""

    def __init__(self, count: int) -> None:
        self._leaving: list[list[int]] = [[] for _ in range(count)]
        self._head: list[int] = []
        self._spare: list[int] = []

    def join(self, nodes: frozenset[int], cost: int) -> None:
        """Add the edges that make any split of `nodes` cost `cost`."""
        if len(nodes) == 2:
            first, second = nodes
            self._connect(first, second, cost, cost)
            return
        # Every path between two members crosses one edge, so the net is paid for once.
        inlet, outlet = len(self._leaving), len(self._leaving) + 1
        self._leaving += [], []
        self._connect(inlet, outlet, cost, 0)
        for node in nodes:
            self._connect(node, inlet, cost, 0)
            self._connect(outlet, node, cost, 0)

    def _connect(self, tail: int, head: int, forwards: int, backwards: int) -> None:
        self._leaving[tail].append(len(self._head))
        self._leaving[head].append(len(self._head) + 1)
        self._head += head, tail
        self._spare += forwards, backwards

    def distances(self, starts: Iterable[int], *, backwards: bool = False) -> dict[int, int]:
        """The distance of each node that spare capacity leads to, or comes from, nearest first."""
        found = dict.fromkeys(starts, 0)
        order = list(found)
        for node in order:
            for edge in self._leaving[node]:
                if self._spare[edge ^ backwards] and (head := self._head[edge]) not in found:
                    found[head] = found[node] + 1
                    order.append(head)
        return found

    def flood(self) -> list[int]:
        """Push-relabel, from NARROW to WIDE. Returns the nodes left with flow that can't get there."""
        excess = [0] * len(self._leaving)
        for edge in self._leaving[NARROW]:
            self._push(edge, self._spare[edge], excess)
        while True:
            heights = self.distances([WIDE], backwards=True)
            # Farthest first, so that the flow along a chain gathers as it goes.
            if not (active := deque(node for node in reversed(heights) if node != WIDE and excess[node])):
                return [node for node, amount in enumerate(excess) if node != WIDE and amount > 0]
            self._drain(active, heights, excess)

    def _drain(self, active: deque[int], heights: dict[int, int], excess: list[int]) -> None:
        """Push the excess of `active` nodes downhill, for about as long as measuring the heights takes."""
        budget = len(self._head)
        while active and budget > 0:
            edges = self._leaving[node := active.popleft()]
            budget -= len(edges)
            exits = [edge for edge in edges if self._spare[edge] and self._head[edge] in heights]
            for edge in sorted(exits, key=lambda edge: heights[self._head[edge]]):
                head = self._head[edge]
                heights[node] = heights[head] + 1
                if head != WIDE and not excess[head]:
                    active.append(head)
                self._push(edge, min(excess[node], self._spare[edge]), excess)
                if not excess[node]:
                    break
            else:
                del heights[node]

    def _push(self, edge: int, amount: int, excess: list[int]) -> None:
        self._spare[edge] -= amount
        self._spare[edge ^ 1] += amount
        excess[self._head[edge]] += amount
        excess[self._head[edge ^ 1]] -= amount
