"""Which names a GraphProto defines and reads, and changing them."""

from collections.abc import Iterator, Mapping

from .protos import pb


def subgraphs(node: pb.NodeProto) -> Iterator[pb.GraphProto]:
    """The graphs in the attributes of `node`, whether alone or in a list."""
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def graphs_under(graph: pb.GraphProto) -> list[pb.GraphProto]:
    """`graph` and its subgraphs at any depth."""
    found = [graph]
    for outer in found:
        found += (inner for node in outer.node for inner in subgraphs(node))
    return found


def own_names(graph: pb.GraphProto) -> set[str]:
    """The names of the values that `graph` itself defines."""
    names = {value.name for value in (*graph.input, *graph.initializer)}
    names.update(sparse.values.name for sparse in graph.sparse_initializer)
    names.update(name for node in graph.node for name in node.output)
    return names - {""}


def outer_names(graph: pb.GraphProto) -> Iterator[str]:
    """The names that a subgraph reads from the graphs around it."""
    own, read = own_names(graph), [value.name for value in graph.output]
    for node in graph.node:
        read += node.input
        read += (name for inner in subgraphs(node) for name in outer_names(inner))
    return (name for name in read if name and name not in own)


def rename_values(graph: pb.GraphProto, renamed: Mapping[str, str]) -> None:
    """Rename values in `graph`, all at once. A subgraph's own input hides an outer value of its name."""
    for value in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
        value.name = renamed.get(value.name, value.name)
    for node in graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
        for inner in subgraphs(node):
            hidden = {value.name for value in inner.input}
            rename_values(inner, {old: new for old, new in renamed.items() if old not in hidden})
