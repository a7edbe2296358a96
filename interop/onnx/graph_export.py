"""Turns the ops of a function into nodes at one opset."""

from collections.abc import Mapping, Sequence
from functools import partial

from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import CONSTANT_NODE
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import ANY
from ...dialects.npu.ops.control import yielded
from ...dialects.npu.ops.expansion import ExpandingOp
from ...dialects.npu.ops.opaque import CarriedOp
from ...dialects.npu.support.errors import LimitError, NpuError
from ...dialects.npu.support.limits import MAX_ONNX_NESTING
from ...dialects.npu.support.locations import Origin
from ...dialects.npu.support.progress import counted
from ...dialects.npu.tensors.types import (
    TokenType,
    is_tensor_cast,
    spec_of,
)
from . import notes, opsets
from .carried_graphs import Surroundings, graph_attributes
from .catalog import onnx_type_of
from .fitting import check_identity, fit_schema
from .node_writer import NodeWriter, OpenGraph
from .nodes import Inexpressible, Node, from_parameter, write_attribute
from .properties import from_property
from .protos import pb
from .retired import SUCCESSORS
from .schemas import history, schema_at
from .spelling import SPELLINGS, is_raised_size
from .value_notes import write_interface_notes


class GraphExporter(NodeWriter):
    """Exports the graphs of one model at one opset."""

    def __init__(
        self, graph: pb.GraphProto, opset: int, source_opset: int | None, has_initializers: bool
    ) -> None:
        super().__init__(graph, opset, has_initializers)
        self._source_opset = source_opset or opset
        self._names: dict[SSAValue, str] = {}

    # Graphs

    def export_block(
        self, block: Block, inputs: Sequence[str], results: Sequence[SSAValue], outputs: Sequence[str]
    ) -> None:
        """Fill in the current graph: its inputs, nodes and outputs. A subgraph has no `outputs` names."""
        self._export_inputs(block.args, inputs)
        given: dict[str, SSAValue] = {self._names[argument]: argument for argument in block.args}
        for value, name in zip(results, outputs):
            if given.setdefault(name, value) is not value:
                raise NpuError(f"two different values are called '{name}'")
            if self._value_names.take(name) and value not in self._names and isinstance(value.owner, NpuOp):
                self._bind(value, name)
        body = list(block.ops)[:-1]
        self._claim_names(body)
        self._graph.outputs.update(
            outputs or (self._names[value] for value in results if value in self._names)
        )
        for op in counted(body, "ops"):
            try:
                self._export_op(op)
            except NpuError as error:
                raise error.at(op) from None
        if self._graph.depth == 0:
            for value, name in zip(results, outputs):
                self._export_output(value, name)
            return
        # Each output of a subgraph must be given by a node of its own, inside that subgraph.
        own: set[SSAValue] = {result for op in body if not is_tensor_cast(op) for result in op.results}
        for value in results:
            name = self._names[value]
            is_own = value in own and name not in self._constants
            # An input can be listed as it is, which matters for the types that Identity lacks.
            is_passed_on = value.owner is block and spec_of(value.type).dtype not in ANY
            self._export_output(value, name if is_own or is_passed_on else "")
            own.discard(value)

    def _export_inputs(self, arguments: Sequence[SSAValue], names: Sequence[str]) -> None:
        is_main = self._graph.depth == 0
        for argument, name in zip(arguments, names, strict=True):
            if not self._value_names.take(name) and is_main:
                raise NpuError(f"two inputs are called '{name}'")
            if not name or (not is_main and name in self._types):
                name = self._value_names.unique(name or "input")
            self._describe(self._graph.proto.input.add(), self._bind(argument, name), argument.type)

    def _export_output(self, value: SSAValue, wanted: str) -> None:
        """List `value` as the output `wanted`, through a copy if need be. "" asks for a new name."""
        name = self._names[value]
        if wanted != name and (not wanted or wanted not in self._types):
            wanted = wanted or self._value_names.unique(name)
            self._types[wanted] = value.type
            self._graph.outputs.add(wanted)
            self._copy(name, wanted)
        self._describe(self._graph.proto.output.add(), self._use(wanted), value.type)

    def _copy(self, name: str, copy: str) -> None:
        """Give the value `name` a second name. Where Identity may lack its type, it is made again."""
        if name in self._constants and self.spec(name).dtype not in ANY:
            node = self._graph.proto.node.add(op_type="Constant", output=[copy])
            write_attribute(node.attribute.add(), "value", self._constants[name].data)
        elif (maker := self._stored_makers.get(name)) is not None:
            (node := self._graph.proto.node.add()).CopyFrom(maker)
            node.ClearField("name")
            node.output[:] = [
                copy if old == name else old and self._value_names.unique(old) for old in maker.output
            ]
        else:
            check_identity(self._types[name], self.opset)
            self._finish(Node("Identity", [name], [copy]))

    def _bind(self, value: SSAValue, name: str) -> str:
        self._names[value] = name
        self._types[name] = value.type
        # A sibling subgraph may have had a value of this name.
        self._constants.pop(name, None)
        self._stored_makers.pop(name, None)
        return name

    def _claim_names(self, body: Sequence[Operation]) -> None:
        """Claim the names that the source gave, before any made-up name can displace one."""
        for op in body:
            node, values, _ = Origin.of(op.location)
            is_initializer = isinstance(op, ops.ConstantOp) and CONSTANT_NODE not in op.attributes
            if node and values and not is_initializer:
                self._node_name_of[op] = node if self._node_names.take(node) else ""
            for inner in op.walk() if op.regions else ():
                if (origin := Origin.of(inner.location)).node and origin.values:
                    self._node_names.reserve(origin.node)
            for result, name in zip(op.results, values):
                if result in self._names:
                    continue
                is_unwanted = not name and result.first_use is None
                if is_unwanted and len(values) > 1 and not isinstance(op, ops.SplitOp):
                    self._names[result] = ""
                elif self._value_names.take(name):
                    self._bind(result, name)

    def _export_region(self, block: Block) -> pb.GraphProto:
        assert block.last_op is not None
        attributes, outer = block.last_op.attributes, self._graph
        if outer.depth >= MAX_ONNX_NESTING:
            raise LimitError(f"can't be exported: subgraphs nest deeper than the limit of {MAX_ONNX_NESTING}")
        self._graph = OpenGraph(pb.GraphProto(name="body"), outer.depth + 1)
        notes.write_notes(self._graph.proto, notes.GRAPH, attributes)
        names = notes.strings_of(attributes.get(notes.SUBGRAPH_INPUTS)) + [""] * len(block.args)
        with self._value_names.scope(self._hoisted), self._node_names.scope([]):
            self.export_block(block, names[: len(block.args)], yielded(block), ())
        proto, self._graph = self._graph.proto, outer
        write_interface_notes(proto, block.last_op)
        return proto

    # Ops

    def _export_op(self, op: Operation) -> None:
        if is_tensor_cast(op):
            self._names[op.results[0]] = self._names[op.operands[0]]
            return
        if not isinstance(op, NpuOp):
            raise NpuError("has no ONNX form; only npu ops can be exported")
        if op.results and type(op.result.type) is TokenType:
            return
        names = self._names
        if is_raised_size(op):
            names[op.result] = names[op.operands[0]]
            return
        source, values, _ = Origin.of(op.location)
        self._base_name = source or next(iter(values), "") or op.bare_name
        for result in op.results:
            if result not in names:
                wanted = values[result.index] if result.index < len(values) else ""
                wanted = wanted or result.name_hint or f"{self._base_name}_output"
                self._bind(result, self._value_names.unique(wanted))
        outputs = [names[result] for result in op.results]
        if isinstance(op, ops.ConstantOp):
            self._hold_constant(outputs[0], op.data, op)
            if op.result.first_use is None:
                self._use(outputs[0])
            return
        inputs = ["" if value is None else names[value] for value in op.inputs]
        node_name = self._node_name_of.get(op) or (self._node_names.unique(source) if source else "")
        node = Node("", inputs, outputs, name=node_name)
        if isinstance(op, CarriedOp):
            self._export_carried(op, node)
        elif (spell := SPELLINGS.get(type(op))) is not None:
            for index, part in enumerate(spell(op, node, self)):
                part.name = self._node_names.unique(part.name) if index and part.name else part.name
                self._finish(part, None if index else op)
        elif (onnx_type := onnx_type_of(type(op))) is not None:
            node.domain, node.op_type = onnx_type
            node.attributes = {
                key: from_property(op, key) for key in op.properties if key in op.property_fields
            }
            for name, region in zip(op.region_names or (), op.regions):
                node.attributes[name] = self._export_region(region.block)
            self._remember_shared(op, node)
            if isinstance(op, ExpandingOp) and op.lists_absent_inputs:
                node.inputs += [""] * (len(op.input_fields) - len(node.inputs))
            # A runtime may have an op in ONNX's own domain at an opset that doesn't define it.
            is_unofficial = op.onnx_type is not None and schema_at(node.op_type, self.opset) is None
            (self._write if is_unofficial else self._finish)(node, op)
        else:
            raise NpuError("has no ONNX form; give its class an `onnx_type`")

    def _remember_shared(self, op: NpuOp, node: Node) -> None:
        """Let a later Pack or Rank reuse `node`, if that is an Unsqueeze or a plain Shape."""
        axes = self.value_of(node.input(1)) if isinstance(op, ops.UnsqueezeOp) else None
        if axes is not None or (isinstance(op, ops.ShapeOp) and not node.attributes):
            for wanted in ("", node.outputs[0]):
                key = node.op_type, node.input(0), wanted, *(() if axes is None else axes.ravel().tolist())
                self._graph.shared.setdefault(key, node.outputs[0])

    def _export_carried(self, op: CarriedOp, node: Node) -> None:
        node.op_type, node.domain = op.op_type, op.domain
        parameters: Mapping[str, Attribute] = op.parameters.data if op.parameters else {}
        node.attributes = {name: from_parameter(name, value) for name, value in parameters.items()}
        if not op.domain and not opsets.means_the_same(op.op_type, self._source_opset, self.opset):
            self._export_successor(op, node)
            return
        if not op.domain:
            node.attributes = (
                opsets.needed_defaults(op.op_type, self._source_opset, self.opset) | node.attributes
            )
        if not op.domain and op.op_type == "Constant" and self._add_as_initializer(node):
            return
        if not op.domain and self.opset < self._source_opset and schema_at(op.op_type, self.opset):
            fit_schema(node, self.opset, self._dtypes(node.inputs), self._dtypes(node.outputs))
        if isinstance(op, ops.OpaqueOp):
            copy = partial(self.emit, "Identity")
            around = Surroundings(self._export_region, self._names, self._value_names.unique, copy)
            node.attributes |= graph_attributes(op, around)
        proto = self._write(node, op)
        if op.overload:
            proto.overload = op.overload

    def _export_successor(self, op: CarriedOp, node: Node) -> None:
        """Write what replaces a carried node that the opset lacks. Raises Inexpressible if nothing does."""
        is_unofficial = schema_at(op.op_type, self._source_opset) is None
        if not is_unofficial and opsets.only_moved_attributes(
            op.op_type, min(self._source_opset, self.opset)
        ):
            rewrite = partial(opsets.upgrade, node, self._source_opset, self)
        elif is_unofficial and op.op_type in SUCCESSORS:
            rewrite = partial(SUCCESSORS[op.op_type], node, self)
        elif not is_unofficial and schema_at(op.op_type, self.opset) is None:
            raise Inexpressible(f"{op.op_type} came in opset {history(op.op_type)[0].since}")
        else:
            raise Inexpressible(
                f"{op.op_type} changed between opsets {self._source_opset} and {self.opset}, and the "
                "dialect only carries it, so it can't be moved"
            )
        try:
            rewrite()
        except (KeyError, TypeError, ValueError):
            raise Inexpressible(
                f"{op.op_type} has no form at opset {self.opset} for these attributes and operands"
            ) from None
        self._finish(node, op)
