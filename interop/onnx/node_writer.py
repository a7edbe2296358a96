"""Writes nodes and constants into a graph, in the forms of one opset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xdsl.ir import Attribute, Operation

from ...dialects.npu.core.graphs import CONSTANT_NODE
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import ANY, BOOL, BY_CODE, F32, I64, UNKNOWN, Array, DType
from ...dialects.npu.ops.common.hints import VALUE_NOTES, notes_in
from ...dialects.npu.tensors.containers import is_open
from ...dialects.npu.tensors.data import INLINE_BYTES, TensorData
from ...dialects.npu.tensors.types import (
    TensorSpec,
    spec_of,
    tensor_type,
)
from . import notes, opsets
from .fitting import fit_schema, needs_f32
from .names import Names
from .nodes import Node, write_attribute
from .protos import pb
from .spelling import Speller
from .tensors import describe_tensor, fill_tensor
from .value_notes import write_value_notes
from .value_types import write_type

_BOOLEAN_RESULTS = ("Less", "Greater", "IsNaN")
_RESHAPING = ("Concat", "Expand", "Flatten", "ReduceMean", "Reshape")


@dataclass
class OpenGraph:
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
    graph: OpenGraph
    op: Operation | None = None
    written_as: str = ""


class NodeWriter(Speller):
    """The part of export that knows values by their names in the graph.

    `weights` collects the main graph's large initializers, without their bytes, for the caller to stream.
    """

    def __init__(self, graph: pb.GraphProto, opset: int, has_initializers: bool) -> None:
        self.weights: list[tuple[pb.TensorProto, TensorData]] = []
        self.domains: dict[str, None] = {}
        self.has_constant_initializers = False
        """Whether an initializer that is no input was written, which the oldest IR version forbids."""
        self.opset = opset
        self._has_initializers = has_initializers
        self._graph: OpenGraph = OpenGraph(graph, 0)
        self._value_names, self._node_names = Names(), Names()
        self._node_name_of: dict[Operation, str] = {}
        self._types: dict[str, Attribute] = {}
        self._constants: dict[str, _Constant] = {}
        self._hoisted: list[str] = []
        self._stored_makers: dict[str, pb.NodeProto] = {}
        """The pure nodes that give values for which there may be no Identity."""
        self._type_protos: dict[int, tuple[Attribute, pb.TypeProto]] = {}
        self._accepted: set[tuple[object, ...]] = set()
        self._base_name = ""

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
