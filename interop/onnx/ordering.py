"""Puts the nodes of a graph in an order in which each value is computed before it is read."""

import heapq
from collections.abc import Sequence

from ...dialects.npu.support.errors import NpuError
from .graph_names import outer_names
from .nodes import Node


def names_read(node: Node) -> Sequence[str]:
    """The inputs of `node`, and the names that its subgraphs read from outside."""
    if not node.attributes or not (graphs := node.graphs):
        return node.inputs
    return [*node.inputs, *(name for graph in graphs.values() for name in outer_names(graph))]


def without_shadowed_constants(nodes: list[Node]) -> tuple[list[Node], list[str]]:
    """The nodes without each Constant whose name a later Constant gives again, and those names.

    ONNX forbids that, but some tools write it, and onnxruntime then uses the last one everywhere.
    """
    constants = [node for node in nodes if node.op_type == "Constant" and not node.domain and node.outputs]
    last = {node.outputs[0]: node for node in constants}
    shadowed = {id(node): node.outputs[0] for node in constants if last[node.outputs[0]] is not node}
    return [node for node in nodes if id(node) not in shadowed], list(shadowed.values())


def in_order(nodes: list[Node]) -> list[Node]:
    """The nodes with each after those that it reads, and otherwise in the given order. Raises NpuError."""
    producers: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in node.outputs:
            if name and producers.setdefault(name, index) != index:
                first = nodes[producers[name]].source()
                raise NpuError(f"'{name}' is already given by {first}").at_node(node.source())
    needs = [{producers[name] for name in names_read(node) if name in producers} for node in nodes]
    if all(not sources or max(sources) < index for index, sources in enumerate(needs)):
        return nodes
    readers: list[list[int]] = [[] for _ in nodes]
    for index, sources in enumerate(needs):
        for source in sources:
            readers[source].append(index)
    ready = [index for index, sources in enumerate(needs) if not sources]
    ordered: list[Node] = []
    while ready:
        ordered.append(nodes[done := heapq.heappop(ready)])
        for reader in readers[done]:
            needs[reader].discard(done)
            if not needs[reader]:
                heapq.heappush(ready, reader)
    if len(ordered) < len(nodes):
        index, seen = next(index for index, sources in enumerate(needs) if sources), set[int]()
        while index not in seen:
            seen.add(index)
            index = min(needs[index])
        error = NpuError("the graph has a cycle, so this node needs its own output")
        raise error.at_node(nodes[index].source())
    return ordered
