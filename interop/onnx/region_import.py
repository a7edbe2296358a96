"""Turns the subgraphs of a node into regions."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.ir import Block, Region, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import BOOL, I64, DType
from ...dialects.npu.ops.common import hints
from ...dialects.npu.support.errors import NpuError, OpError
from ...dialects.npu.tensors.containers import SequenceType
from ...dialects.npu.tensors.types import UNKNOWN_TYPE, dtype_of, spec_of, tensor_type
from . import notes
from .importing import Importing
from .nodes import Node
from .scope import Scope
from .value_notes import keep_value_notes, read_value_notes
from .value_types import read_type, text_field


def import_region(
    importer: Importing, node: Node, attribute: str, operands: Sequence[SSAValue | None] | None
) -> Region:
    """The region for the subgraph in `attribute`.

    `operands` are those of a loop or a scan, which give its body's types. An opaque op has None.
    """
    if (graph := node.graphs.get(attribute)) is None:
        raise OpError(f"needs the graph '{attribute}'")
    inputs = list(graph.input)
    defaults = [tensor for tensor in graph.initializer if any(v.name == tensor.name for v in inputs)]
    if operands is not None and len(inputs) > _given_inputs(node, len(operands)):
        # Before IR version 4 each initializer had to be listed as an input, though nothing feeds it.
        inputs = [value for value in inputs if all(value.name != tensor.name for tensor in defaults)]
    types, step = [read_type(value.type) for value in inputs], (*node.outputs, attribute)
    for index, declared in enumerate(types):
        operand = operands[index] if operands is not None and index < len(operands) else None
        if operands is not None and node.op_type == "Loop" and index < 2:
            types[index] = tensor_type((I64, BOOL)[index], (1,) if spec_of(declared).shape else ())
        elif operand is not None:
            types[index] = tensor_type(_argument_dtype(node, dtype_of(operand)), None)
        elif declared == UNKNOWN_TYPE:
            types[index] = importer.deduction.known.get((importer.scope.path, step, index), declared)
        else:
            types[index] = tensor_type(spec_of(declared).dtype, None)
    names = [text_field(value.name) for value in inputs]
    scope = importer.scope.nested(Block(arg_types=types), step)
    for argument in scope.block.args if operands is None else ():
        importer.deduction.note_source((importer.scope.path, step, argument.index), argument)
    importer.note_declared(scope.block.args, inputs)
    end = fill_region(
        importer, scope, dict(zip(names, scope.block.args)), lambda: importer.import_graph(graph)
    )
    end.attributes.update(notes.read_notes(graph, notes.GRAPH))
    if names:
        end.attributes[notes.SUBGRAPH_INPUTS] = notes.strings_attr(names)
    if operands is None:
        end.attributes[notes.SUBGRAPH_OUTPUTS] = notes.strings_attr(value.name for value in graph.output)
        if held := [importer.tensors.embedded(tensor).SerializeToString().hex() for tensor in defaults]:
            end.attributes[notes.SUBGRAPH_DEFAULTS] = notes.strings_attr(held)
    keep_value_notes(end, hints.INPUT_NOTES, list(map(read_value_notes, inputs, types)))
    yielded = [value.type for value in end.operands]
    keep_value_notes(end, hints.OUTPUT_NOTES, list(map(read_value_notes, graph.output, yielded)))
    return Region(scope.block)


def fill_region(
    importer: Importing,
    scope: Scope,
    values: Mapping[str, SSAValue | None],
    fill: Callable[[], list[SSAValue]],
) -> NpuOp:
    """Run `fill` in `scope`, and return the `npu.yield` of its values that then ends the block."""
    importer.has_regions = True
    outer, importer.scope = importer.scope, scope
    scope.values.update(values)
    try:
        with importer.facts.scope():
            end = ops.YieldOp.assemble(fill(), {}, ())
    except NpuError:
        scope.block.drop_all_references()
        raise
    finally:
        importer.scope = outer
    scope.block.add_op(end)
    return end


def _argument_dtype(node: Node, operand: DType) -> DType:
    """The `DType` of the body's argument for an operand. SequenceMap gives it one tensor of a sequence."""
    return (SequenceType.held_by(operand) if node.op_type == "SequenceMap" else None) or operand


def _given_inputs(node: Node, operands: int) -> int:
    """How many values an If, a Loop or a Scan with so many `operands` gives its subgraph."""
    return {"If": 0, "Loop": max(operands, 2)}.get(node.op_type, operands)
