"""Imports a node that the dialect doesn't define, as an op that export writes back as it was."""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Block, Region, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import ANY
from ...dialects.npu.ops.opaque import PROVEN_SHAPES
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.tensors.types import UNKNOWN_TYPE, spec_of
from . import definitions
from .carried_types import result_types
from .importing import Importing
from .local_functions import function_scope
from .nodes import Node, to_parameters
from .ordering import names_read
from .region_import import fill_region, import_region
from .schemas import schema_at
from .value_types import text_field


def import_carried(importer: Importing, node: Node) -> NpuOp:
    """Add an op that keeps `node` as it is: a composite if ONNX gives a body, else an opaque op."""
    inputs = [importer.value(name) for name in node.inputs]
    read = {name: value for name in names_read(node) if (value := importer.value(name)) is not None}
    known = {name: importer.carried.proven_type(value) for name, value in read.items()}
    overload = text_field(node.proto.overload) if node.proto is not None else ""
    properties: dict[str, Any] = {"op_type": node.op_type, "domain": node.domain or None}
    properties |= {"overload": overload or None, "parameters": to_parameters(node.attributes)}
    if (composite := _import_composite(importer, node, inputs, known, properties)) is not None:
        return composite
    results, proven = result_types(node, importer.scope, known)
    keys = [(importer.scope.path, name) for name in node.outputs]
    for index, result in enumerate(results):
        if result == UNKNOWN_TYPE and node.outputs[index]:
            results[index] = importer.deduction.known.get(keys[index], result)
    regions = [import_region(importer, node, name, None) for name in node.graphs]
    encoded = ops.OpaqueOp.encode(properties | {"graphs": tuple(node.graphs) or None})
    op = ops.OpaqueOp.assemble(inputs, encoded, results, regions=regions)
    if any(spec_of(result).shape is not None for result in results):
        op.attributes[PROVEN_SHAPES] = UnitAttr()
    importer.carried.note_proven(op.results, proven)
    for key, result in zip(keys, op.results):
        if key[1]:
            importer.deduction.note_source(key, result)
    return importer.add(op, node)


def _import_composite(
    importer: Importing,
    node: Node,
    inputs: Sequence[SSAValue | None],
    known: Mapping[str, Attribute],
    properties: dict[str, Any],
) -> NpuOp | None:
    """Add a composite whose region is ONNX's own definition of `node`. None if there is no such body."""
    opset = importer.scope.opsets[""]
    schema = None if node.domain or node.graphs else schema_at(node.op_type, opset)
    present = [value for value in inputs if value is not None]
    has_known_types = all(spec_of(value.type).dtype in ANY for value in present)
    if schema is None or not schema.has_body or not has_known_types:
        return None
    if (function := definitions.function_body(node, opset, known)) is None:
        return None
    block = Block(arg_types=[value.type for value in present])
    for argument, value in zip(block.args, present):
        importer.facts[argument] = importer.facts[value]
    scope, arguments = function_scope(importer, node, function, block, ""), iter(block.args)
    values = {
        name: next(arguments) if node.input(index) else None for index, name in enumerate(function.input)
    }
    scope.may_not_run = False
    # A body need not compute an output that the call skips, so any other stands in for it.
    stand_in = next((name for name, used in zip(function.output, node.outputs) if used), "")
    outputs = [name if used else stand_in for name, used in zip(function.output, node.outputs)]
    try:
        fill_region(importer, scope, values, lambda: importer.import_body(function.node, outputs))
        types = ops.CompositeOp.placeholders(len(node.outputs))
        encoded = ops.CompositeOp.encode(properties)
        op = ops.CompositeOp.assemble(inputs, encoded, types, regions=[Region(block)])
    except NpuError:
        return None
    return importer.add(op, node)
