"""Cuts a ModelProto by names alone, as an oracle that shares no code with `npu-cut`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from xdsl.ir import Attribute

from .graph_names import outer_names, subgraphs
from .protos import pb
from .value_types import without_shapes, write_type


class Extract(NamedTuple):
    """The values that become inputs, and those that become the outputs, each with its type."""

    inputs: Mapping[str, Attribute]
    outputs: Mapping[str, Attribute]

    def apply(self, model: pb.ModelProto) -> None:
        """Leave in `model` only what leads from its own inputs and the new ones to the outputs."""
        graph = model.graph
        old_inputs = {value.name for value in graph.input}
        added = {name: declared for name, declared in self.inputs.items() if name not in old_inputs}
        makers = {name: node for node in graph.node for name in node.output if name and name not in added}
        needed, pending = set(self.inputs), list(self.outputs)
        while pending:
            if (name := pending.pop()) not in needed:
                needed.add(name)
                if (node := makers.get(name)) is not None:
                    pending += (
                        *node.input,
                        *(read for inner in subgraphs(node) for read in outer_names(inner)),
                    )
        kept = needed - added.keys() - {""}
        _keep(graph.node, [not kept.isdisjoint(node.output) for node in graph.node])
        for values in (graph.input, graph.initializer, graph.value_info):
            _keep(values, [value.name in kept for value in values])
        _keep(graph.sparse_initializer, [sparse.values.name in kept for sparse in graph.sparse_initializer])
        for node in graph.node:
            # The node's other results are still read.
            node.output[:] = [f"{name}\1unread" if name in added else name for name in node.output]
        for name, declared in added.items():
            graph.input.add(name=name, type=write_type(declared))
        del graph.output[:]
        for name, declared in self.outputs.items():
            graph.output.add(name=name, type=write_type(without_shapes(declared)))


def _keep(messages: Any, is_kept: list[bool]) -> None:
    for index in reversed(range(len(is_kept))):
        if not is_kept[index]:
            del messages[index]
