"""Splits nodes into a narrow and a wide side, at the least cost."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

NARROW, WIDE = 0, 1
"""The two nodes whose side is given. The free ones are numbered from 2."""

_CAPACITY_BITS = 29


class Net(NamedTuple):
    """Nodes that share a value. It costs `size` once, if they aren't all on one side."""

    nodes: frozenset[int]
    size: int


def narrow_nodes(count: int, nets: Iterable[Net], rather_narrow: Sequence[int]) -> set[int]:
    """The narrow side of the cheapest split of `count` nodes.

    Ties go to fewer split nets, then to the wishes in `rather_narrow`. What is still open stays wide.
    """
    open_nets = [net for net in nets if len(net.nodes) > 1 and not {NARROW, WIDE} <= net.nodes]
    if not open_nets or (len(rather_narrow) == count - 2 and all(WIDE not in net.nodes for net in open_nets)):
        return {NARROW, *rather_narrow}
    # One element outweighs the number of nets.
    unit = len(open_nets) + 1
    edges: list[tuple[int, int, int]] = []
    for nodes, size in open_nets:
        cost = min(size, 2**61 // unit**2) * unit + 1
        if len(nodes) == 2:
            first, second = nodes
            edges += (first, second, cost), (second, first, cost)
        else:
            # Every path between two members crosses one edge, so the net is paid for once.
            inlet, outlet, count = count, count + 1, count + 2
            edges.append((inlet, outlet, cost))
            edges += (edge for node in nodes for edge in ((node, inlet, cost), (outlet, node, cost)))
    residual = _residual(count, edges)
    # The cheapest splits are those in which no spare capacity leads from the narrow side to the wide.
    bound_to_wide = _reached(residual.T, [WIDE])
    return _reached(residual, [NARROW, *(node for node in rather_narrow if node not in bound_to_wide)])


def _residual(count: int, edges: Sequence[tuple[int, int, int]]) -> Any:
    """The capacities that the largest flow from NARROW to WIDE leaves."""
    from scipy import sparse
    from scipy.sparse import csgraph

    table = np.array(edges, np.int64)
    ends = table[:, 0].astype(np.int32), table[:, 1].astype(np.int32)
    residual: Any = sparse.csr_array((table[:, 2], ends), shape=(count, count))
    # SciPy's capacities have 32 bits, so the flow is found leading bits first, which is still exact.
    bound = sum(cost for source, _, cost in edges if source == NARROW)
    while bound:
        shift = max(0, bound.bit_length() - _CAPACITY_BITS)
        coarse = residual.copy()
        coarse.data = (np.minimum(coarse.data, bound) >> shift).astype(np.int32)
        flow: Any = csgraph.maximum_flow(coarse, NARROW, WIDE).flow
        residual = residual - flow.astype(np.int64) * (1 << shift)
        bound = coarse.nnz * ((1 << shift) - 1)
    residual.eliminate_zeros()
    return residual


def _reached(graph: Any, starts: Sequence[int]) -> set[int]:
    from scipy.sparse import csgraph

    distances: Any = csgraph.dijkstra(graph, indices=starts, unweighted=True, min_only=True)
    return set(np.flatnonzero(np.isfinite(distances)).tolist())
