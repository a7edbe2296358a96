"""Turns the nodes of a graph into ops, inferring their types on the way."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Block, Region, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.fields import IntsProperty
from ...dialects.npu.core.graphs import CONSTANT_NODE
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.core.signature import check_structure
from ...dialects.npu.dtypes import ANY, BOOL, I64, Array
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.common import hints
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.opaque import PROVEN_SHAPES
from ...dialects.npu.support.errors import LimitError, NpuError, OpError
from ...dialects.npu.support.limits import MAX_ONNX_NESTING
from ...dialects.npu.support.locations import Origin
from ...dialects.npu.support.xdsl_private import set_type_in_place
from ...dialects.npu.tensors.data import TensorData
from ...dialects.npu.tensors.types import TensorSpec, spec_of, tensor_type
from . import definitions, notes, opsets
from .carried_types import CarriedTypes, result_types
from .catalog import Catalog
from .expansion import check_expansion
from .graph_names import subgraphs
from .nodes import Floats, Inexpressible, Node, NodeBuilder, read_attribute, read_node, to_parameters
from .ordering import in_order, names_read
from .properties import cast_parts, check_dtype_attributes, to_properties
from .protos import pb
from .schemas import schema_at
from .scope import Scope
from .tensors import TensorReader
from .value_notes import keep_value_notes, read_value_notes
from .value_types import UNKNOWN_TYPE, imported_versions, normal_domain, read_type, text_field

_UNIT = UnitAttr()
_MADE_UP = "\0"
"""Starts the name of a value that an upgrade adds, which no output shows."""


class GraphImporter(NodeBuilder):
    """Imports the graphs of one model into `scope`, which follows the graph that is being read."""

    def __init__(self, model: pb.ModelProto, tensors: TensorReader, catalog: Catalog, scope: Scope) -> None:
        self.facts = Inference()
        self.scope = scope
        self.has_regions = False
        self.dropped_notes = False
        """Whether an inlined function, or a call of one, had a doc string, metadata or sharding."""
        self._tensors = tensors
        self._carried = CarriedTypes(scope.block.args)
        self._catalog = catalog
        self._functions = {(normal_domain(f.domain), f.name, f.overload): f for f in model.functions}
        self._called: set[tuple[str, str, str]] = set()
        self._numbers = count()
        self._node_name = ""
        if self._functions:
            check_expansion(self._calls(model.graph.node), lambda key: self._calls(self._functions[key].node))

    def _calls(self, nodes: Iterable[pb.NodeProto]) -> Iterator[tuple[str, str, str] | None]:
        """For each node, subgraphs included, the key of the local function that it calls, or None."""
        for node in nodes:
            key = normal_domain(node.domain), node.op_type, node.overload
            yield key if key in self._functions else None
            for graph in subgraphs(node):
                yield from self._calls(graph.node)

    def uncalled_functions(self) -> list[str]:
        """The names of the model's functions that no imported node has called."""
        return [function.name for key, function in self._functions.items() if key not in self._called]

    # Graphs

    def import_graph(self, graph: pb.GraphProto) -> list[SSAValue]:
        """Import `graph`, whose inputs must be in the scope already, and return its outputs."""
        scope = self.scope
        scope.declared = {value.name: value for value in (*graph.value_info, *graph.output)}
        for tensor in (*graph.initializer, *graph.sparse_initializer):
            name = text_field(tensor.name if isinstance(tensor, pb.TensorProto) else tensor.values.name)
            if name and name not in scope.values:
                scope.pending[name] = partial(self._import_initializer, scope, name, tensor)
        outputs = self._import_body(graph.node, [value.name for value in graph.output])
        while scope.pending:
            scope.lookup(next(iter(scope.pending)))
        return outputs

    def _import_body(self, protos: Iterable[pb.NodeProto], output_names: Sequence[str]) -> list[SSAValue]:
        scope = self.scope
        if scope.depth > MAX_ONNX_NESTING:
            raise LimitError(f"subgraphs and functions nest deeper than the limit of {MAX_ONNX_NESTING}")
        nodes = in_order([read_node(proto, self._tensors, scope.arguments) for proto in protos])
        if any(node.op_type == "Dropout" for node in nodes):
            scope.read = {*output_names, *(name for node in nodes for name in names_read(node))}
        for node in nodes:
            try:
                self._import_node(node)
            except NpuError as error:
                error.at_node(node.source())
                raise
        return [self._required(name, "is an output") for name in output_names]

    def _required(self, name: str, role: str) -> SSAValue:
        if (value := self._value(name, role)) is None:
            raise NpuError(f"'{name}' {role}, but nothing gives it")
        return value

    def _value(self, name: str, role: str = "is read") -> SSAValue | None:
        """The value called `name`, or None for a skipped operand. `role` words the error for no value."""
        try:
            return self.scope.lookup(name)
        except KeyError:
            raise NpuError(f"'{name}' {role}, but no input, initializer or node gives it") from None

    def _import_initializer(
        self, scope: Scope, name: str, tensor: pb.TensorProto | pb.SparseTensorProto
    ) -> None:
        outer, self.scope = self.scope, scope
        node = Node("Constant", [], [name])
        kinds, reader = pb.AttributeProto, self._tensors
        if isinstance(tensor, pb.SparseTensorProto):
            node.attributes["sparse_value"] = kinds(
                type=kinds.SPARSE_TENSOR, sparse_tensor=reader.embedded(tensor)
            )
            tensor = tensor.values
        else:
            node.attributes["value"] = reader.read(tensor) or kinds(
                type=kinds.TENSOR, t=reader.embedded(tensor)
            )
        self._import_constant(node).attributes.update(notes.read_notes(tensor, notes.COMMON))
        self.scope = outer

    # Nodes

    def _import_node(self, node: Node) -> None:
        scope = self.scope
        if not node.domain and node.op_type == "Constant":
            self._import_constant(node).attributes[CONSTANT_NODE] = _UNIT
            return
        overload = node.proto.overload if self._functions and node.proto is not None else ""
        if (function := self._functions.get((node.domain, node.op_type, overload))) is not None:
            self._called.add((node.domain, node.op_type, overload))
            self._inline(node, function)
            return
        if node.domain not in scope.opsets:
            raise NpuError(f"the model imports no opset for the domain '{node.domain}'")
        has_mask = node.op_type == "Dropout" and len(node.outputs) > 1
        if has_mask and node.outputs[1] not in scope.read:
            node.outputs.pop()
        self._node_name = node.name
        try:
            self._import_defined(node)
        except (Inexpressible, OpError) as error:
            # A branch may hold a node that fails on every input on which the branch isn't taken.
            if isinstance(error, OpError) and not scope.may_not_run:
                raise
            self._import_carried(node)

    def _import_constant(self, node: Node) -> NpuOp:
        if len(node.attributes) != 1 or len(node.outputs) != 1:
            raise NpuError("a Constant needs exactly one attribute and one output")
        ((kind, value),) = node.attributes.items()
        if kind == "sparse_value" and isinstance(value, pb.AttributeProto):
            value = self._tensors.read_sparse(value.sparse_tensor) or value
        elif kind in ("value_float", "value_floats") and isinstance(value, float | Floats):
            value = TensorData.of(np.array(value, np.float32))
        elif kind in ("value_int", "value_ints") and (isinstance(value, int) or IntsProperty().admits(value)):
            value = TensorData.of(np.array(node.attributes[kind], np.int64))
        if isinstance(value, TensorData):
            return self._add(ops.ConstantOp.of(value), node)
        return self._import_carried(node)

    def _import_defined(self, node: Node) -> NpuOp:
        """Add the dialect's own op for `node`. Raises Inexpressible if the dialect has none."""
        opset = self.scope.opsets[node.domain]
        if node.domain:
            return self._build(node)
        if (schema := schema_at(node.op_type, opset)) is None:
            raise Inexpressible("its opset doesn't define it")
        has_changed = node.op_type in opsets.DIFFERENCES
        if unknown := node.attributes.keys() - schema.attributes:
            # The name may be one that another opset has, or a private one, and runtimes read neither.
            if has_changed or all(opsets.is_unchecked_attribute(node.op_type, name) for name in unknown):
                raise Inexpressible("its opset doesn't define one of its attributes")
            raise OpError(f"opset {opset} gives it no attribute '{min(unknown)}'")
        if has_changed:
            return self._build(self._upgraded(node, opset))
        return self._build(node)

    def _upgraded(self, node: Node, opset: int) -> Node:
        """A copy of `node` in the newest opset's terms."""
        _check_operand_types(map(self._value, node.inputs))
        copy = Node(
            node.op_type, [*node.inputs], node.outputs, {**node.attributes}, node.name, "", node.proto
        )
        try:
            opsets.upgrade(copy, opset, self)
        except (TypeError, ValueError, IndexError):
            raise NpuError(f"its attributes {node.attributes} or its inputs are malformed") from None
        return copy

    def _build(self, node: Node) -> NpuOp:
        """Add the op for a node that is in the newest opset's terms."""
        if (op_class := self._catalog.find(node.domain, node.op_type)) is None:
            raise Inexpressible("the dialect doesn't define it")
        inputs = [self._value(name) for name in node.inputs]
        attributes, graphs = node.attributes, op_class.region_names
        if not graphs:
            _check_operand_types(inputs)
        elif any(value is not None and value.type == UNKNOWN_TYPE for value in inputs):
            raise Inexpressible("an operand's type is unknown")
        types = op_class.placeholders(len(node.outputs))
        regions: list[Region] = []
        if attributes:
            check_dtype_attributes(attributes)
            if op_class is ops.CastOp:
                types, attributes = cast_parts(attributes)
            elif graphs:
                regions = [self._import_region(node, name, inputs) for name in graphs]
                attributes = {name: value for name, value in attributes.items() if name not in graphs}
        op = op_class.assemble(inputs, to_properties(op_class, attributes), types, regions=regions)
        return self._add(op, node)

    def _add(self, op: NpuOp, node: Node) -> NpuOp:
        """Give `op` the names and notes of `node`, infer its types, and append it to the current block."""
        scope = self.scope
        prefix, names = scope.prefix, node.outputs
        shown = [name and prefix + name for name in names] if prefix else names
        named = node.proto is not None or not names[0].startswith(_MADE_UP)
        op.location = Origin(node.name and prefix + node.name, shown if named else ()).location()
        if not op.is_constant:
            check_structure(op)
        for name, result, fact in zip(names, op.results, self.facts.visit(op)):
            set_type_in_place(result, fact.type)
            scope.values[name] = result
        scope.values.pop("", None)
        if node.proto is not None:
            op.attributes.update(notes.read_notes(node.proto, notes.NODE))
        if not scope.declared.keys().isdisjoint(names):
            # The other ops' shapes follow from their operands, so what the model declares adds nothing.
            proven = [result.type if isinstance(op, ops.OpaqueOp) else None for result in op.results]
            described = list(map(read_value_notes, map(scope.declared.get, names), proven))
            keep_value_notes(op, hints.VALUE_NOTES, described)
        scope.block.add_op(op)
        return op

    # Subgraphs and functions

    def _import_region(
        self, node: Node, attribute: str, operands: Sequence[SSAValue | None] | None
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
        types = [read_type(value.type) for value in inputs]
        for index, declared in enumerate(types):
            operand = operands[index] if operands is not None and index < len(operands) else None
            if operands is not None and node.op_type == "Loop" and index < 2:
                types[index] = tensor_type((I64, BOOL)[index], (1,) if spec_of(declared).shape else ())
            else:
                types[index] = tensor_type(spec_of(declared if operand is None else operand.type).dtype, None)
        names = [text_field(value.name) for value in inputs]
        scope = self.scope.nested(Block(arg_types=types))
        end = self._fill_region(scope, dict(zip(names, scope.block.args)), lambda: self.import_graph(graph))
        end.attributes.update(notes.read_notes(graph, notes.GRAPH))
        if names:
            end.attributes[notes.SUBGRAPH_INPUTS] = notes.strings_attr(names)
        if operands is None:
            end.attributes[notes.SUBGRAPH_OUTPUTS] = notes.strings_attr(value.name for value in graph.output)
            if held := [self._tensors.embedded(tensor).SerializeToString().hex() for tensor in defaults]:
                end.attributes[notes.SUBGRAPH_DEFAULTS] = notes.strings_attr(held)
        keep_value_notes(end, hints.INPUT_NOTES, list(map(read_value_notes, inputs, types)))
        yielded = [value.type for value in end.operands]
        keep_value_notes(end, hints.OUTPUT_NOTES, list(map(read_value_notes, graph.output, yielded)))
        return Region(scope.block)

    def _fill_region(
        self, scope: Scope, values: Mapping[str, SSAValue | None], fill: Callable[[], list[SSAValue]]
    ) -> NpuOp:
        """Run `fill` in `scope`, and return the `npu.yield` of its values that then ends the block."""
        self.has_regions = True
        outer, self.scope = self.scope, scope
        scope.values.update(values)
        try:
            with self.facts.scope():
                end = ops.YieldOp.assemble(fill(), {}, ())
        except NpuError:
            scope.block.drop_all_references()
            raise
        finally:
            self.scope = outer
        scope.block.add_op(end)
        return end

    def _function_scope(self, node: Node, function: pb.FunctionProto, block: Block, prefix: str) -> Scope:
        outer = self.scope
        defaults = {proto.name: read_attribute(proto, self._tensors) for proto in function.attribute_proto}
        versions, arguments = {**outer.opsets, **imported_versions(function)}, defaults | node.attributes
        return Scope(block, versions, None, prefix, arguments, outer.depth + 1, outer.may_not_run)

    def _inline(self, node: Node, function: pb.FunctionProto) -> None:
        """Import the body of a local function in place of the node that calls it."""
        outer = self.scope
        if len(node.outputs) > len(function.output):
            raise NpuError(f"has {len(node.outputs)} outputs, but its function gives {len(function.output)}")
        prefix = f"{outer.prefix}{node.name or next(iter(node.outputs), function.name)}/"
        scope = self._function_scope(node, function, outer.block, prefix)
        outputs = zip(function.output, node.outputs)
        scope.declared = {value.name: value for value in function.value_info}
        scope.declared |= {inner: outer.declared[name] for inner, name in outputs if name in outer.declared}
        if notes.read_notes(function, notes.COMMON) or (
            node.proto and notes.read_notes(node.proto, notes.NODE)
        ):
            self.dropped_notes = True
        for index, name in enumerate(function.input):
            scope.values[name] = self._value(node.input(index))
        given, self.scope = set(scope.values.values()), scope
        try:
            results = self._import_body(function.node, function.output[: len(node.outputs)])
        finally:
            self.scope = outer
        for name, value in zip(node.outputs, results):
            outer.values[name] = value
            if name and value not in given and isinstance(value.owner, NpuOp):
                origin = Origin.of(value.owner.location)
                named = zip(value.owner.results, origin.values)
                renamed = [outer.prefix + name if result is value else old for result, old in named]
                value.owner.location = origin._replace(values=renamed).location()
        outer.values.pop("", None)

    def _import_carried(self, node: Node) -> NpuOp:
        """Add an op that keeps `node` as it is: a composite if ONNX gives a body, else an opaque op."""
        inputs = [self._value(name) for name in node.inputs]
        read = {name: value for name in names_read(node) if (value := self._value(name)) is not None}
        known = {name: self._carried.proven_type(value) for name, value in read.items()}
        overload = text_field(node.proto.overload) if node.proto is not None else ""
        properties: dict[str, Any] = {"op_type": node.op_type, "domain": node.domain or None}
        properties |= {"overload": overload or None, "parameters": to_parameters(node.attributes)}
        if (composite := self._import_composite(node, inputs, known, properties)) is not None:
            return composite
        results, proven = result_types(node, self.scope, known)
        regions = [self._import_region(node, name, None) for name in node.graphs]
        encoded = ops.OpaqueOp.encode(properties | {"graphs": tuple(node.graphs) or None})
        op = ops.OpaqueOp.assemble(inputs, encoded, results, regions=regions)
        if any(spec_of(result).shape is not None for result in results):
            op.attributes[PROVEN_SHAPES] = _UNIT
        self._carried.note_proven(op.results, proven)
        return self._add(op, node)

    def _import_composite(
        self,
        node: Node,
        inputs: Sequence[SSAValue | None],
        known: Mapping[str, Attribute],
        properties: dict[str, Any],
    ) -> NpuOp | None:
        """Add a composite whose region is ONNX's own definition of `node`. None if there is no such body."""
        opset = self.scope.opsets[""]
        schema = None if node.domain or node.graphs else schema_at(node.op_type, opset)
        present = [value for value in inputs if value is not None]
        has_known_types = all(spec_of(value.type).dtype in ANY for value in present)
        if schema is None or not schema.has_body or not has_known_types:
            return None
        if (function := definitions.function_body(node, opset, known)) is None:
            return None
        block = Block(arg_types=[value.type for value in present])
        for argument, value in zip(block.args, present):
            self.facts[argument] = self.facts[value]
        scope, arguments = self._function_scope(node, function, block, ""), iter(block.args)
        values = {
            name: next(arguments) if node.input(index) else None for index, name in enumerate(function.input)
        }
        scope.may_not_run = False
        # A body need not compute an output that the call skips, so any other stands in for it.
        stand_in = next((name for name, used in zip(function.output, node.outputs) if used), "")
        outputs = [name if used else stand_in for name, used in zip(function.output, node.outputs)]
        try:
            self._fill_region(scope, values, lambda: self._import_body(function.node, outputs))
            types = ops.CompositeOp.placeholders(len(node.outputs))
            encoded = ops.CompositeOp.encode(properties)
            op = ops.CompositeOp.assemble(inputs, encoded, types, regions=[Region(block)])
        except NpuError:
            return None
        return self._add(op, node)

    # NodeBuilder

    def constant(self, array: Array) -> str:
        name = f"{_MADE_UP}{next(self._numbers)}"
        self._add(ops.ConstantOp.of(TensorData.of(array)), Node("Constant", [], [name], name=self._node_name))
        return name

    def value_of(self, name: str) -> Array | None:
        data = constant_data(self._value(name))
        return data and data.array()

    def spec(self, name: str) -> TensorSpec:
        return spec_of(self._required(name, "is read").type)

    def emit(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{_MADE_UP}{next(self._numbers)}"
        self._build(Node(op_type, list(inputs), [name], attributes, self._node_name))
        return name


def _given_inputs(node: Node, operands: int) -> int:
    """How many values an If, a Loop or a Scan with so many `operands` gives its subgraph."""
    return {"If": 0, "Loop": max(operands, 2)}.get(node.op_type, operands)


def _check_operand_types(values: Iterable[SSAValue | None]) -> None:
    if any(value is not None and spec_of(value.type).dtype not in ANY for value in values):
        raise Inexpressible("the dialect lacks an operand's type")
