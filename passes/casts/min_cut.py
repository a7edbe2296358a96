"""Splits nodes into a narrow and a wide side, at the least cost."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

NARROW, WIDE = 0, 1
"""The two nodes whose side is given. The free ones are numbered from 2."""

_CAPACITY_BITS = 29
_CAST_PENALTY = 8


class Net(NamedTuple):
    """Nodes that share a value. It costs `size` once, if they aren't all on one side."""

    nodes: frozenset[int]
    size: int


def narrow_nodes(count: int, nets: Iterable[Net], rather_narrow: Sequence[int]) -> set[int]:
    """The narrow side of the cheapest split of `count` nodes.

    Ties go to fewer split nets and to the wishes in `rather_narrow`. What is still open stays wide.
    """
    open_nets = [net for net in nets if len(net.nodes) > 1 and not {NARROW, WIDE} <= net.nodes]
    if not any(WIDE in net.nodes for net in open_nets) and len(rather_narrow) == count - 2:
        return {NARROW, *rather_narrow}
    # One element outweighs all the tie-breaks together.
    unit = _CAST_PENALTY * len(open_nets) + len(rather_narrow) + 1
    largest = 2**61 // unit // (len(open_nets) + 1)
    edges = [(NARROW, node, 1) for node in rather_narrow]
    for nodes, size in open_nets:
        cost = min(size, largest) * unit + _CAST_PENALTY
        if len(nodes) == 2:
            first, second = nodes
            edges += (first, second, cost), (second, first, cost)
        else:
            # Every path between two members crosses one edge, so the net is paid for once.
            inlet, outlet, count = count, count + 1, count + 2
            edges.append((inlet, outlet, cost))
            edges += (edge for node in nodes for edge in ((node, inlet, cost), (outlet, node, cost)))
    bound = sum(cost for source, _, cost in edges if source == NARROW)
    return _source_side(count, edges, bound) if bound else {NARROW}


def _source_side(count: int, edges: Sequence[tuple[int, int, int]], bound: int) -> set[int]:
    """`bound` is at least the largest flow."""
    from scipy import sparse
    from scipy.sparse import csgraph

    table = np.array(edges, np.int64)
    ends = table[:, 0].astype(np.int32), table[:, 1].astype(np.int32)
    residual: Any = sparse.csr_array((table[:, 2], ends), shape=(count, count))
    # SciPy's capacities have 32 bits, so the flow is found leading bits first, which is still exact.
    shift = 1
    while shift:
        shift = max(0, bound.bit_length() - _CAPACITY_BITS)
        coarse = residual.copy()
        coarse.data = (np.minimum(coarse.data, bound) >> shift).astype(np.int32)
        flow: Any = csgraph.maximum_flow(coarse, NARROW, WIDE).flow
        residual = residual - flow.astype(np.int64) * (1 << shift)
        bound = coarse.nnz << shift
    residual.eliminate_zeros()
    reached: Any = csgraph.breadth_first_order(residual, NARROW, return_predecessors=False)
    return set(reached.tolist())
