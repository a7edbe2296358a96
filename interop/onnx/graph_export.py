"""Turns the ops of a function into nodes at one opset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xdsl.dialects.builtin import DictionaryAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.fields import FloatsProperty
from ...dialects.npu.core.graphs import CONSTANT_NODE
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import BOOL, BY_CODE, F32, I64, Array, DType
from ...dialects.npu.ops.control import yielded
from ...dialects.npu.ops.opaque import CarriedOp
from ...dialects.npu.support.errors import LimitError, NpuError
from ...dialects.npu.support.limits import MAX_ONNX_NESTING
from ...dialects.npu.support.locations import Origin
from ...dialects.npu.tensors.attributes import TensorAttr
from ...dialects.npu.tensors.data import INLINE_BYTES, TensorData
from ...dialects.npu.tensors.types import TensorSpec, TokenType, is_tensor_cast, spec_of, tensor_type
from . import notes, opsets
from .catalog import onnx_type_of
from .graph_import import SUBGRAPH_INPUTS, VALUE_NOTES
from .names import Names
from .nodes import Floats, Inexpressible, Node, from_parameter, write_attribute
from .protos import pb
from .schemas import history, schema_at
from .spelling import SPELLINGS, is_raised_size
from .tensors import describe_tensor, fill_tensor
from .value_types import UNKNOWN_TYPE, write_type

_BOOLEAN_RESULTS = ("Less", "Greater", "IsNaN")


@dataclass
class _Graph:
    proto: pb.GraphProto
    parent: _Graph | None
    outputs: set[str] = field(default_factory=set[str])
    shared: dict[tuple[object, ...], str] = field(default_factory=dict[tuple[object, ...], str])


@dataclass
class _Constant:
    """Written when a node first reads it, since an old opset may turn it into an attribute instead."""

    data: TensorData
    graph: _Graph
    op: Operation | None = None
    is_written: bool = False


class GraphExporter:
    """Exports the graphs of one model. It is the `NodeBuilder` that downgrades nodes.

    `weights` collects the main graph's large initializers, without their bytes, for the caller to stream.
    """

    def __init__(
        self, graph: pb.GraphProto, opset: int, source_opset: int | None, has_initializers: bool
    ) -> None:
        self.weights: list[tuple[pb.TensorProto, TensorData]] = []
        self.domains: dict[str, None] = {}
        self._opset = opset
        self._source_opset = source_opset or opset
        self._has_initializers = has_initializers
        self._graph = _Graph(graph, None)
        self._depth = 0
        self._value_names, self._node_names = Names(), Names()
        self._names: dict[SSAValue, str] = {}
        self._node_name_of: dict[Operation, str] = {}
        self._types: dict[str, Attribute] = {}
        self._constants: dict[str, _Constant] = {}
        self._hoisted: list[str] = []
        self._type_protos: dict[int, tuple[Attribute, pb.TypeProto]] = {}
        self._accepted: set[tuple[object, ...]] = set()
        self._base_name = ""

    # Graphs

    def export_block(
        self, block: Block, inputs: Sequence[str], results: Sequence[SSAValue], outputs: Sequence[str]
    ) -> None:
        """Fills in the current graph's nodes, and lists its inputs and outputs with their types."""
        graph = self._graph
        is_main = graph.parent is None
        for argument, wanted in zip(block.args, inputs, strict=True):
            if not self._value_names.take(wanted) and is_main:
                raise NpuError(f"two inputs are called '{wanted}'")
            name = (
                wanted
                if is_main or wanted not in self._types
                else self._value_names.unique(wanted or "input")
            )
            self._describe(
                graph.proto.input.add(),
                self._bind(argument, name or self._value_names.unique("input")),
                argument.type,
            )
        given: dict[str, SSAValue] = {self._names[argument]: argument for argument in block.args}
        for value, name in zip(results, outputs):
            if given.setdefault(name, value) is not value:
                raise NpuError(f"two different values are called '{name}'")
            if self._value_names.take(name) and value not in self._names and isinstance(value.owner, NpuOp):
                self._bind(value, name)
        body = list(block.ops)[:-1]
        self._claim_names(body)
        own = (
            {result for op in body if not is_tensor_cast(op) for result in op.results}
            if not is_main
            else set[SSAValue]()
        )
        graph.outputs.update(outputs or (self._names[value] for value in results if value in self._names))
        for op in body:
            try:
                self._export_op(op)
            except NpuError as error:
                raise error.at(op) from None
        for index, value in enumerate(results):
            name = self._names[value]
            # A subgraph's output must be given by a node of its own.
            wanted = (
                outputs[index] if is_main else name if value in own and name not in self._constants else ""
            )
            own.discard(value)
            self._use(name)
            if wanted != name and (not wanted or wanted not in self._types):
                wanted = wanted or self._value_names.unique(name)
                self._types[wanted] = value.type
                graph.outputs.add(wanted)
                self._finish(Node("Identity", [name], [wanted]))
            self._describe(graph.proto.output.add(), wanted, value.type)

    def _bind(self, value: SSAValue, name: str) -> str:
        self._names[value] = name
        self._types[name] = value.type
        return name

    def _claim_names(self, body: Sequence[Operation]) -> None:
        """Names that the source gave go first, so that no made-up name displaces one."""
        for op in body:
            node, values, _ = Origin.of(op.location)
            if node and values and (not isinstance(op, ops.ConstantOp) or CONSTANT_NODE in op.attributes):
                self._node_name_of[op] = node if self._node_names.take(node) else ""
            for inner in op.walk() if op.regions else ():
                if (origin := Origin.of(inner.location)).node and origin.values:
                    self._node_names.reserve(origin.node)
            for result, name in zip(op.results, values):
                if result in self._names:
                    continue
                if (
                    not name
                    and result.first_use is None
                    and len(values) > 1
                    and not isinstance(op, ops.SplitOp)
                ):
                    self._names[result] = ""
                elif self._value_names.take(name):
                    self._bind(result, name)

    def _describe(self, info: pb.ValueInfoProto, name: str, declared: Attribute) -> None:
        info.name = name
        if (known := self._type_protos.get(id(declared))) is None:
            known = self._type_protos[id(declared)] = declared, write_type(declared)
        if declared is not UNKNOWN_TYPE and known[1].ByteSize():
            info.type.CopyFrom(known[1])

    def _export_region(self, block: Block) -> pb.GraphProto:
        assert block.last_op is not None
        attributes, outer = block.last_op.attributes, self._graph
        if self._depth >= MAX_ONNX_NESTING:
            raise LimitError(f"can't be exported: subgraphs nest deeper than the limit of {MAX_ONNX_NESTING}")
        self._graph = _Graph(pb.GraphProto(name="body"), outer)
        self._depth += 1
        notes.write_notes(self._graph.proto, notes.GRAPH, attributes)
        names = notes.strings_of(attributes.get(SUBGRAPH_INPUTS)) + [""] * len(block.args)
        with self._value_names.scope(self._hoisted), self._node_names.scope([]):
            self.export_block(block, names[: len(block.args)], yielded(block), ())
        proto, self._graph = self._graph.proto, outer
        self._depth -= 1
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
                self._bind(
                    result,
                    self._value_names.unique(wanted or result.name_hint or f"{self._base_name}_output"),
                )
        outputs = [names[result] for result in op.results]
        if isinstance(op, ops.ConstantOp):
            self._export_constant(op, outputs[0])
            return
        inputs = ["" if value is None else names[value] for value in op.inputs]
        node = Node(
            "",
            inputs,
            outputs,
            name=self._node_name_of.get(op) or (self._node_names.unique(source) if source else ""),
        )
        if isinstance(op, CarriedOp):
            self._export_carried(op, node)
        elif (spell := SPELLINGS.get(type(op))) is not None:
            for index, part in enumerate(spell(op, node, self)):
                part.name = self._node_names.unique(part.name) if index and part.name else part.name
                self._finish(part, None if index else op)
        elif (onnx_type := onnx_type_of(type(op))) is not None:
            node.domain, node.op_type = onnx_type
            node.attributes = {
                name: _attribute_value(op, name) for name in op.properties if name in op.property_fields
            }
            if op.regions:
                node.attributes |= {
                    n: self._export_region(r.block) for n, r in zip(op.region_names or (), op.regions)
                }
            self._remember_shared(op, node)
            self._finish(node, op)
        else:
            raise NpuError("has no ONNX form; give its class an `onnx_type`")

    def _remember_shared(self, op: NpuOp, node: Node) -> None:
        axes = self.value_of(node.input(1)) if isinstance(op, ops.UnsqueezeOp) else None
        if axes is not None or (isinstance(op, ops.ShapeOp) and not node.attributes):
            for wanted in ("", node.outputs[0]):
                key = node.op_type, node.input(0), wanted, *(() if axes is None else axes.ravel().tolist())
                self._graph.shared.setdefault(key, node.outputs[0])

    def _export_carried(self, op: CarriedOp, node: Node) -> None:
        node.op_type, node.domain = op.op_type, op.domain
        if not op.domain and not opsets.means_the_same(op.op_type, self._source_opset, self._opset):
            raise NpuError(
                f"{op.op_type} changed between opsets {self._source_opset} and {self._opset}, and the "
                "dialect only carries it, so it can't be moved"
            )
        parameters: Mapping[str, Attribute] = op.parameters.data if op.parameters else {}
        node.attributes = {name: from_parameter(name, value) for name, value in parameters.items()}
        if isinstance(op, ops.OpaqueOp):
            node.attributes |= {name: self._export_region(r.block) for name, r in zip(op.graphs, op.regions)}
        proto = self._write(node, op)
        if op.overload:
            proto.overload = op.overload

    # Constants

    def _export_constant(self, op: ops.ConstantOp, name: str) -> None:
        self._constants[name] = _Constant(op.data, self._graph, op)
        if op.result.first_use is None:
            self._use(name)

    def _use(self, name: str) -> str:
        """Write the constant of this name, if it is one, and give the name to read it by."""
        constant = self._constants.get(name)
        if constant is None or constant.is_written:
            return name
        constant.is_written = True
        data, graph, op = constant.data, constant.graph, constant.op
        attributes = op.attributes if op is not None else {}
        if not self._has_initializers or (CONSTANT_NODE in attributes and data.nbytes <= INLINE_BYTES):
            node = graph.proto.node.add(op_type="Constant", output=[name])
            write_attribute(node.attribute.add(), "value", data)
            if op is not None and (node_name := self._node_name_of.get(op)):
                node.name = node_name
            notes.write_notes(node, notes.NODE, attributes)
        elif data.nbytes <= INLINE_BYTES or graph.parent is None:
            self.add_initializer(graph.proto, name, data, attributes)
        else:
            # Only the main graph's weights are streamed, and a subgraph can read those.
            self._hoisted.append(outer := self._value_names.unique(name))
            self.add_initializer(graph.proto, outer, data, attributes)
            graph.proto.node.add(op_type="Identity", input=[outer], output=[name])
        return name

    def add_initializer(
        self, graph: pb.GraphProto, name: str, data: TensorData, attributes: Mapping[str, Attribute]
    ) -> None:
        if data.nbytes <= INLINE_BYTES:
            fill_tensor(tensor := graph.initializer.add(name=name), data)
        else:
            describe_tensor(tensor := pb.TensorProto(name=name), data)
            self.weights.append((tensor, data))
        notes.write_notes(tensor, notes.COMMON, attributes)

    # Nodes

    def _finish(self, node: Node, op: Operation | None = None) -> None:
        """Write a node that is in the newest opset's terms."""
        if not node.domain:
            opsets.downgrade(node, self._opset, self)
            while node.inputs and not node.inputs[-1]:
                node.inputs.pop()
            inputs, outputs = self._dtypes(node.inputs), self._dtypes(node.outputs)
            key = node.op_type, inputs, outputs, *node.attributes
            if key not in self._accepted:
                if self._needs_f32(node, inputs, outputs):
                    self._finish_in_f32(node, op)
                    return
                if self._fit_schema(node, inputs, outputs):
                    self._accepted.add(key)
        self._write(node, op)

    def _dtypes(self, names: Sequence[str]) -> tuple[DType | None, ...]:
        return tuple(spec_of(self._types[name]).dtype if name else None for name in names)

    def _fit_schema(
        self, node: Node, inputs: Sequence[DType | None], outputs: Sequence[DType | None]
    ) -> bool:
        """Drops attributes that the opset lacks and that say nothing. Returns whether there were none."""
        newest, schema = history(node.op_type)[-1], schema_at(node.op_type, self._opset)
        telling = {name for name, value in node.attributes.items() if value != newest.attributes.get(name)}

        def fits(candidate: Any) -> bool:
            has_outputs = len(outputs) <= len(candidate.outputs) or len(newest.outputs) == 1
            return candidate.takes(inputs, outputs) and telling <= candidate.attributes.keys() and has_outputs

        if schema is None or not fits(schema):
            later = next((s.since for s in history(node.op_type) if s.since > self._opset and fits(s)), None)
            form = ", ".join([*(str(dtype) for dtype in inputs if dtype), *sorted(telling)])
            when = f"came in opset {later}" if later else "is in no opset"
            raise Inexpressible(
                f"{node.op_type} with {form} {when}", later or self._next_change(node.op_type)
            )
        before = len(node.attributes)
        node.attributes = {
            name: value for name, value in node.attributes.items() if name in schema.attributes
        }
        return len(node.attributes) == before

    def _next_change(self, op_type: str) -> int | None:
        """A downgraded node may fit no later schema although the op that it came from does."""
        return next((schema.since for schema in history(op_type) if schema.since > self._opset), None)

    def _needs_f32(self, node: Node, inputs: Sequence[DType | None], outputs: Sequence[DType | None]) -> bool:
        if node.op_type == "Cast" or not any(dtype and dtype.is_narrow for dtype in (*inputs, *outputs)):
            return False
        return not any(schema.takes(inputs, outputs) for schema in history(node.op_type)) and not node.graphs

    def _finish_in_f32(self, node: Node, op: Operation | None) -> None:
        """ONNX has no narrow form of the op. Computing in f32 and rounding once is what our kernel does."""
        for index, dtype in enumerate(self._dtypes(node.inputs)):
            if dtype is not None and dtype.is_narrow:
                node.inputs[index] = self.emit("Cast", node.inputs[index], to=F32.code)
        casts: list[Node] = []
        for index, dtype in enumerate(self._dtypes(node.outputs)):
            if dtype is not None and dtype.is_narrow:
                name = node.outputs[index]
                node.outputs[index] = self._new_value(tensor_type(F32, self.spec(name).shape))
                casts.append(Node("Cast", [node.outputs[index]], [name], {"to": dtype.code}))
        self._fit_schema(node, self._dtypes(node.inputs), self._dtypes(node.outputs))
        self._write(node, op)
        for narrowing in casts:
            self._finish(narrowing)

    def _write(self, node: Node, op: Operation | None) -> pb.NodeProto:
        graph = self._graph
        inputs = [self._use(name) for name in node.inputs]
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
        described = notes.items_of(attributes.get(VALUE_NOTES)) if attributes else ()
        for index, name in enumerate(node.outputs):
            if name and name not in graph.outputs and (declared := self._types[name]) != UNKNOWN_TYPE:
                self._describe(info := graph.proto.value_info.add(), name, declared)
                if index < len(described) and isinstance(entry := described[index], DictionaryAttr):
                    notes.write_notes(info, notes.COMMON, entry.data)
        return proto

    # NodeBuilder and Speller

    def _new_value(self, declared: Attribute, wanted: str = "") -> str:
        name = (
            wanted if self._value_names.take(wanted) else self._value_names.unique(f"{self._base_name}_part")
        )
        self._types[name] = declared
        self._constants.pop(name, None)
        return name

    def constant(self, array: Array) -> str:
        data = TensorData.of(np.asarray(array))
        if (name := self._graph.shared.get((data,))) is None:
            name = self._graph.shared[data,] = self._new_value(tensor_type(data.dtype, data.shape))
            self._constants[name] = _Constant(data, self._graph)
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
            self._finish(
                Node(op_type, inputs, [name], name=node_name if self._node_names.take(node_name) else "")
            )
        return name

    def emit_split(self, source: str, axis: int, parts: int) -> list[str]:
        dtype, shape = self.spec(source)
        part = tensor_type(dtype, shape and [*shape[:axis], 1, *shape[axis + 1 :]])
        names = [self._new_value(part) for _ in range(parts)]
        self._finish(Node("Split", [source], names, {"axis": axis}))
        return names


def _attribute_value(op: NpuOp, name: str) -> Any:
    value = op.property_fields[name].read(op.properties[name])
    if isinstance(op.property_fields[name], FloatsProperty):
        return Floats(value)
    return value.data if isinstance(value, TensorAttr) else value
