"""Turns the ops of a function into nodes at one opset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import CONSTANT_NODE
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import ANY, BOOL, BY_CODE, F32, I64, UNKNOWN, Array, DType
from ...dialects.npu.ops.common.hints import VALUE_NOTES, notes_in
from ...dialects.npu.ops.control import yielded
from ...dialects.npu.ops.expansion import ExpandingOp
from ...dialects.npu.ops.opaque import CarriedOp
from ...dialects.npu.support.errors import LimitError, NpuError
from ...dialects.npu.support.limits import MAX_ONNX_NESTING
from ...dialects.npu.support.locations import Origin
from ...dialects.npu.tensors.containers import is_open
from ...dialects.npu.tensors.data import INLINE_BYTES, TensorData
from ...dialects.npu.tensors.types import (
    TensorSpec,
    TokenType,
    is_tensor_cast,
    spec_of,
    tensor_type,
)
from . import notes, opsets
from .carried_graphs import Surroundings, graph_attributes
from .catalog import onnx_type_of
from .fitting import check_identity, fit_schema, needs_f32
from .names import Names
from .nodes import Inexpressible, Node, from_parameter, write_attribute
from .properties import from_property
from .protos import pb
from .retired import SUCCESSORS
from .schemas import history, schema_at
from .spelling import SPELLINGS, Speller, is_raised_size
from .tensors import describe_tensor, fill_tensor
from .value_notes import write_interface_notes, write_value_notes
from .value_types import write_type

_BOOLEAN_RESULTS = ("Less", "Greater", "IsNaN")
_RESHAPING = ("Concat", "Expand", "Flatten", "ReduceMean", "Reshape")


@dataclass
class _Graph:
    """A graph that is being written. `shared` names the helper values that its nodes can reuse."""

    proto: pb.GraphProto
    depth: int
    """0 for the main graph."""
    outputs: set[str] = field(default_factory=set[str])
    shared: dict[tuple[object, ...], str] = field(default_factory=dict[tuple[object, ...], str])


@dataclass
class _Constant:
    """A constant, written only when a node reads it: an old opset may make it an attribute instead."""

    data: TensorData
    graph: _Graph
    op: Operation | None = None
    written_as: str = ""


class GraphExporter(Speller):
    """Exports the graphs of one model at one opset.

    `weights` collects the main graph's large initializers, without their bytes, for the caller to stream.
    """

    def __init__(
        self, graph: pb.GraphProto, opset: int, source_opset: int | None, has_initializers: bool
    ) -> None:
        self.weights: list[tuple[pb.TensorProto, TensorData]] = []
        self.domains: dict[str, None] = {}
        self.has_constant_initializers = False
        """Whether an initializer that is no input was written, which the oldest IR version forbids."""
        self.opset = opset
        self._source_opset = source_opset or opset
        self._has_initializers = has_initializers
        self._graph = _Graph(graph, 0)
        self._value_names, self._node_names = Names(), Names()
        self._names: dict[SSAValue, str] = {}
        self._node_name_of: dict[Operation, str] = {}
        self._types: dict[str, Attribute] = {}
        self._constants: dict[str, _Constant] = {}
        self._hoisted: list[str] = []
        self._stored_makers: dict[str, pb.NodeProto] = {}
        """The pure nodes that give values for which there may be no Identity."""
        self._type_protos: dict[int, tuple[Attribute, pb.TypeProto]] = {}
        self._accepted: set[tuple[object, ...]] = set()
        self._base_name = ""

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
        for op in body:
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

    @property
    def described_dtypes(self) -> set[DType]:
        """The element types that the written values declare."""
        return {spec_of(declared).dtype for declared, _ in self._type_protos.values()}

    def _describe(self, info: pb.ValueInfoProto, name: str, declared: Attribute) -> None:
        info.name = name
        if (known := self._type_protos.get(id(declared))) is None:
            known = self._type_protos[id(declared)] = declared, write_type(declared)
        if not is_open(spec_of(declared).dtype) and known[1].ByteSize():
            info.type.CopyFrom(known[1])

    def _export_region(self, block: Block) -> pb.GraphProto:
        assert block.last_op is not None
        attributes, outer = block.last_op.attributes, self._graph
        if outer.depth >= MAX_ONNX_NESTING:
            raise LimitError(f"can't be exported: subgraphs nest deeper than the limit of {MAX_ONNX_NESTING}")
        self._graph = _Graph(pb.GraphProto(name="body"), outer.depth + 1)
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

    # Constants

    def _add_as_initializer(self, node: Node) -> bool:
        """Write a carried Constant as an initializer if the opset's Constant lacks its type, and say so."""
        value = node.attributes.get("value")
        if self.opset >= 9 or not isinstance(value, pb.AttributeProto) or not value.HasField("t"):
            return False
        (tensor := self._graph.proto.initializer.add()).CopyFrom(value.t)
        tensor.name, self.has_constant_initializers = node.outputs[0], True
        return True

    def _hold_constant(self, name: str, data: TensorData, op: Operation | None = None) -> None:
        self._constants[name] = _Constant(data, self._graph, op)

    def _use(self, name: str) -> str:
        """The name by which a node reads `name`. A constant of that name is written first, if need be."""
        constant = self._constants.get(name)
        if constant is None or constant.written_as:
            return name if constant is None else constant.written_as
        constant.written_as = name
        data, graph, op = constant.data, constant.graph, constant.op
        attributes = op.attributes if op is not None else {}
        if VALUE_NOTES in attributes and name not in graph.outputs:
            self._describe(info := graph.proto.value_info.add(), name, self._types[name])
            write_value_notes(info, notes_in(attributes[VALUE_NOTES], 1)[0])
        was_node = CONSTANT_NODE in attributes and data.nbytes <= INLINE_BYTES
        # Before opset 9 a Constant gives only floats.
        if (was_node or not self._has_initializers) and (self.opset >= 9 or data.dtype.is_float):
            node = graph.proto.node.add(op_type="Constant", output=[name])
            write_attribute(node.attribute.add(), "value", data)
            if op is not None and (node_name := self._node_name_of.get(op)):
                node.name = node_name
            notes.write_notes(node, notes.NODE, attributes)
            return name
        if data.nbytes > INLINE_BYTES and graph.depth:
            # Only the main graph's weights are streamed, and a subgraph can read those.
            constant.written_as = (
                self._value_names.unique(name) if self._value_names.is_reused(name) else name
            )
            self._hoisted.append(constant.written_as)
        self.has_constant_initializers = True
        self.add_initializer(graph.proto, constant.written_as, data, attributes)
        return constant.written_as

    def add_initializer(
        self, graph: pb.GraphProto, name: str, data: TensorData, attributes: Mapping[str, Attribute]
    ) -> None:
        """Add a small initializer to `graph`, or list a large one in `weights`."""
        if data.nbytes <= INLINE_BYTES:
            fill_tensor(tensor := graph.initializer.add(name=name), data)
        else:
            describe_tensor(tensor := pb.TensorProto(name=name), data)
            self.weights.append((tensor, data))
        notes.write_notes(tensor, notes.COMMON, attributes)

    # Nodes

    def _finish(self, node: Node, op: Operation | None = None) -> None:
        """Write a node that is in the newest opset's terms, in those of the opset being exported."""
        if not node.domain:
            opsets.downgrade(node, self.opset, self)
            while node.inputs and not node.inputs[-1]:
                node.inputs.pop()
            inputs, outputs = self._dtypes(node.inputs), self._dtypes(node.outputs)
            key = node.op_type, inputs, outputs, *node.attributes
            if key not in self._accepted:
                if needs_f32(node, inputs, outputs):
                    self._finish_in_f32(node, op)
                    return
                if fit_schema(node, self.opset, inputs, outputs):
                    self._accepted.add(key)
        self._write(node, op)

    def _dtypes(self, names: Sequence[str]) -> tuple[DType | None, ...]:
        return tuple(spec_of(self._types[name]).dtype if name else None for name in names)

    def _finish_in_f32(self, node: Node, op: Operation | None) -> None:
        """Write `node` between casts. Computing in f32 and rounding once is what our kernel does too."""
        for index, dtype in enumerate(self._dtypes(node.inputs)):
            if dtype is not None and dtype.is_narrow:
                node.inputs[index] = self.emit("Cast", node.inputs[index], to=F32.code)
        casts: list[Node] = []
        for index, dtype in enumerate(self._dtypes(node.outputs)):
            if dtype is not None and dtype.is_narrow:
                name = node.outputs[index]
                node.outputs[index] = self._new_value(tensor_type(F32, self.spec(name).shape))
                casts.append(Node("Cast", [node.outputs[index]], [name], {"to": dtype.code}))
        fit_schema(node, self.opset, self._dtypes(node.inputs), self._dtypes(node.outputs))
        self._write(node, op)
        for narrowing in casts:
            self._finish(narrowing)

    def _write(self, node: Node, op: Operation | None) -> pb.NodeProto:
        """Append `node` as it is, with the notes of `op` and the types of its outputs."""
        graph = self._graph
        inputs = [self._use(name) for name in node.inputs]
        if node.op_type == "Loop" and not node.domain:
            # The checker wants the trip count and the condition listed even where they are skipped.
            inputs += [""] * (2 - len(inputs))
        proto = graph.proto.node.add(op_type=node.op_type, input=inputs, output=node.outputs)
        if node.name:
            proto.name = node.name
        if node.domain:
            proto.domain = node.domain
            self.domains[node.domain] = None
        for name, value in node.attributes.items():
            write_attribute(proto.attribute.add(), name, value)
        attributes = op.attributes if op is not None else {}
        notes.write_notes(proto, notes.NODE, attributes)
        described = notes_in(attributes.get(VALUE_NOTES)) if attributes else ()
        for index, name in enumerate(node.outputs):
            if (
                name
                and self.spec(name).dtype is not UNKNOWN
                and self.spec(name).dtype not in ANY
                and isinstance(op, NpuOp)
                and op.is_pure
            ):
                self._stored_makers[name] = proto
            if name and name not in graph.outputs and not is_open(self.spec(name).dtype):
                self._describe(info := graph.proto.value_info.add(), name, self._types[name])
                if index < len(described):
                    write_value_notes(info, described[index])
        return proto

    # Speller

    def _new_value(self, declared: Attribute, wanted: str = "") -> str:
        is_free = self._value_names.take(wanted)
        name = wanted if is_free else self._value_names.unique(f"{self._base_name}_part")
        self._types[name] = declared
        self._constants.pop(name, None)
        return name

    def constant(self, array: Array) -> str:
        data = TensorData.of(np.asarray(array))
        if (name := self._graph.shared.get((data,))) is None:
            name = self._graph.shared[data,] = self._new_value(tensor_type(data.dtype, data.shape))
            self._hold_constant(name, data)
        return name

    def value_of(self, name: str) -> Array | None:
        constant = self._constants.get(name)
        return constant and constant.data.array()

    def spec(self, name: str) -> TensorSpec:
        return spec_of(self._types[name])

    def emit(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        dtype, shape = self.spec(inputs[-1] if op_type == "Where" else inputs[0])
        if op_type == "Transpose" and shape is not None:
            order: Sequence[int] = attributes["perm"]
            shape = [shape[axis] for axis in order]
        elif op_type == "Size":
            dtype, shape = I64, ()
        elif op_type in _RESHAPING:
            shape = None
        dtype = BOOL if op_type in _BOOLEAN_RESULTS else BY_CODE.get(attributes.get("to", 0), dtype)
        name = self._new_value(tensor_type(dtype, shape))
        self._finish(Node(op_type, list(inputs), [name], attributes))
        return name

    def shared(self, op_type: str, source: str, axes: Sequence[int] | None, names: Sequence[str] = ()) -> str:
        node_name, value_name = (*names, "", "")[:2]
        # Nodes that the model had apart stay apart, under their own names.
        key = op_type, source, value_name, *(axes or ())
        if (name := self._graph.shared.get(key)) is None:
            dtype, shape = self.spec(source)
            if axes is None:
                dtype, shape = I64, [None if shape is None else len(shape)]
            elif shape is not None:
                shape = [*shape[: axes[0]], 1, *shape[axes[0] :]] if axes[0] >= 0 else None
            name = self._graph.shared[key] = self._new_value(tensor_type(dtype, shape), value_name)
            inputs = [source] if axes is None else [source, self.constant(np.array(axes))]
            node_name = node_name if self._node_names.take(node_name) else ""
            self._finish(Node(op_type, inputs, [name], name=node_name))
        return name

    def emit_split(self, source: str, axis: int, parts: int) -> list[str]:
        dtype, shape = self.spec(source)
        part = tensor_type(dtype, shape and [*shape[:axis], 1, *shape[axis + 1 :]])
        names = [self._new_value(part) for _ in range(parts)]
        self._finish(Node("Split", [source], names, {"axis": axis}))
        return names
