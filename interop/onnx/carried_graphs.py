"""Exports the subgraphs of an opaque op. Such an op may find their inputs and outputs by name."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from xdsl.ir import Block, Operation, OpResult, SSAValue

from ...dialects.npu import ops
from . import notes
from .graph_names import graphs_under, outer_names, own_names, rename_values
from .nodes import list_name
from .protos import pb


class Surroundings(NamedTuple):
    """What exporting a subgraph needs from the exporter of the graph around it."""

    export_region: Callable[[Block], pb.GraphProto]
    names: Mapping[SSAValue, str]
    new_name: Callable[[str], str]
    """Returns an unused name like the given one."""
    copy: Callable[[str], str]
    """Adds a node that copies the named value in the graph around the op, and returns the copy's name."""


def graph_attributes(op: ops.OpaqueOp, around: Surroundings) -> dict[str, Any]:
    """The attributes that the regions of `op` stand for, as `Node` holds them."""
    attributes: dict[str, Any] = {}
    for name, region in zip(op.graphs, op.regions):
        graph = around.export_region(region.block)
        _restore_names(graph, op, region.block, around)
        assert region.block.last_op is not None
        for text in notes.strings_of(region.block.last_op.attributes.get(notes.SUBGRAPH_DEFAULTS)):
            notes.from_hex(graph.initializer.add, text)
        if (listed := list_name(name)) is None:
            attributes[name] = graph
        else:
            attributes.setdefault(listed, pb.AttributeProto(type=pb.AttributeProto.GRAPHS)).graphs.append(
                graph
            )
    return attributes


def _restore_names(graph: pb.GraphProto, op: Operation, block: Block, around: Surroundings) -> None:
    """Give the inputs and outputs of `graph` their original names, which outer values may share."""
    assert block.last_op is not None
    inputs = notes.strings_of(block.last_op.attributes.get(notes.SUBGRAPH_INPUTS))
    outputs = notes.strings_of(block.last_op.attributes.get(notes.SUBGRAPH_OUTPUTS))
    wanted = {value.name: name for value, name in zip(graph.input, inputs) if name}
    for value, name in zip(graph.output, outputs):
        # An input may hide an outer value, but ONNX's checker refuses a node's output that does.
        if name and name not in wanted.values() and (name == value.name or not _is_visible(name, op, around)):
            wanted.setdefault(value.name, name)
    if not (renamed := {old: new for old, new in wanted.items() if old != new}):
        return
    captured = set(outer_names(graph))
    inner = {name for nested in graphs_under(graph) for name in own_names(nested)}
    for name in [name for name in renamed.values() if name not in renamed]:
        if name in captured:
            renamed[name] = around.copy(name)
        elif name in inner:
            renamed[name] = around.new_name(name)
    rename_values(graph, renamed)


def _is_visible(name: str, op: Operation, around: Surroundings) -> bool:
    """Whether a value called `name` is defined before `op`. A constant is, as it may be an initializer."""
    for value in (value for value, taken in around.names.items() if taken == name):
        source = value.op if isinstance(value, OpResult) else None
        block = value.owner if isinstance(value.owner, Block) else value.owner.parent
        holder = block and block.find_ancestor_op_in_block(op)
        if holder and (
            source is None or isinstance(source, ops.ConstantOp) or source.is_before_in_block(holder)
        ):
            return True
    return False
