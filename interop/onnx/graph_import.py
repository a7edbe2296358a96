"""Turns the nodes of a graph into ops, inferring their types on the way."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Region, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.fields import IntsProperty
from ...dialects.npu.core.graphs import CONSTANT_NODE
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import COMPACT, RUNNABLE, UNKNOWN, Array
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.common.container_op import ContainerOp
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.control import yielded
from ...dialects.npu.ops.expansion import ExpandingOp
from ...dialects.npu.ops.opaque import STANDARD_DOMAINS
from ...dialects.npu.support.errors import LimitError, NpuError, OpError
from ...dialects.npu.support.limits import MAX_ONNX_NESTING
from ...dialects.npu.support.progress import counted
from ...dialects.npu.tensors.containers import HELD_ELEMENTS, innermost, is_open
from ...dialects.npu.tensors.data import TensorData
from ...dialects.npu.tensors.types import TensorSpec, dtype_of, spec_of
from . import notes, opsets
from .carried_import import import_carried
from .catalog import Catalog
from .domains import implied_version
from .importing import MADE_UP, Importing
from .legacy import upgrade_legacy
from .local_functions import LocalFunctions
from .nodes import Floats, Inexpressible, Node, NodeBuilder, read_node
from .ordering import in_order, names_read, without_shadowed_constants
from .properties import cast_parts, check_dtype_attributes, to_properties
from .protos import pb
from .region_import import import_region
from .schemas import schema_at
from .scope import Scope
from .tensors import TensorReader
from .type_constraints import Signature, declared_signature, schema_signature
from .type_deduction import TypeDeduction
from .value_types import text_field

_UNIT = UnitAttr()


class GraphImporter(Importing, NodeBuilder):
    """Imports the graphs of one model into `scope`, which follows the graph that is being read."""

    def __init__(
        self,
        model: pb.ModelProto,
        tensors: TensorReader,
        catalog: Catalog,
        scope: Scope,
        deduction: TypeDeduction,
    ) -> None:
        super().__init__(tensors, scope, deduction)
        self.unimported: dict[str, int] = {}
        """The version that was given to each domain that the model uses but doesn't import."""
        self.shadowed: list[str] = []
        """The name of each Constant that was left out, since a later one has that name too."""
        self.functions = LocalFunctions(model)
        self._catalog = catalog
        self._trial_facts = Inference(evaluates=False)
        self._numbers = count()
        self._node_name = ""

    # Graphs

    def import_graph(self, graph: pb.GraphProto) -> list[SSAValue]:
        scope = self.scope
        scope.declared = {value.name: value for value in (*graph.value_info, *graph.output)}
        for tensor in (*graph.initializer, *graph.sparse_initializer):
            name = text_field(tensor.name if isinstance(tensor, pb.TensorProto) else tensor.values.name)
            if name and name not in scope.values:
                scope.pending[name] = partial(self._import_initializer, scope, name, tensor)
        outputs = self.import_body(graph.node, [value.name for value in graph.output])
        self.note_declared(outputs, graph.output)
        while scope.pending:
            scope.lookup(next(iter(scope.pending)))
        return outputs

    def import_body(self, protos: Iterable[pb.NodeProto], output_names: Sequence[str]) -> list[SSAValue]:
        scope = self.scope
        if scope.depth > MAX_ONNX_NESTING:
            raise LimitError(f"subgraphs and functions nest deeper than the limit of {MAX_ONNX_NESTING}")
        read = [read_node(proto, self.tensors, scope.arguments) for proto in protos]
        kept, shadowed = without_shadowed_constants(read)
        self.shadowed += shadowed
        nodes = in_order(kept)
        if any(node.op_type == "Dropout" for node in nodes):
            scope.read = {*output_names, *(name for node in nodes for name in names_read(node))}
        for node in counted(nodes, "nodes"):
            try:
                self._import_node(node)
            except NpuError as error:
                error.at_node(node.source())
                raise
        return [self.required(name, "is an output") for name in output_names]

    def _import_initializer(
        self, scope: Scope, name: str, tensor: pb.TensorProto | pb.SparseTensorProto
    ) -> None:
        outer, self.scope = self.scope, scope
        node = Node("Constant", [], [name])
        kinds, reader = pb.AttributeProto, self.tensors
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
        if (function := self.functions.called_by(node)) is not None:
            self.functions.inline(self, node, function)
            return
        if node.domain not in scope.opsets:
            scope.opsets[node.domain] = self.unimported[node.domain] = implied_version(node.domain)
        has_mask = node.op_type == "Dropout" and len(node.outputs) > 1
        if has_mask and node.outputs[1] not in scope.read:
            node.outputs.pop()
        self._node_name = node.name
        if self.deduction.is_active:
            self._deduce_operands(node)
        if scope.legacy_opset is not None and not node.domain:
            upgrade_legacy(node, scope.legacy_opset, self)
        try:
            op = self._import_defined(node)
        except (Inexpressible, OpError) as error:
            # A branch may hold a node that fails on every input on which the branch isn't taken.
            if isinstance(error, OpError) and not scope.may_not_run and not self._reads_open_type(node):
                raise
            op = import_carried(self, node)
        if self.deduction.is_active:
            self._deduce_results(node, op)

    # Open types

    def _reads_open_type(self, node: Node) -> bool:
        """Whether the type of an operand is open, which may be all that keeps a rule from taking it."""
        return any(value is not None and is_open(dtype_of(value)) for value in map(self.value, node.inputs))

    def _signature(self, node: Node) -> Signature:
        if node.domain in STANDARD_DOMAINS:
            signature = schema_signature(node.domain, node.op_type, self.scope.opsets[node.domain])
            if signature is not None:
                return signature
        catalog = self._catalog
        op_class = (
            catalog.find(node.domain, node.op_type) if node.domain else catalog.find_unofficial(node.op_type)
        )
        return Signature() if op_class is None else declared_signature(op_class)

    def _deduce_operands(self, node: Node) -> None:
        """Have `node` read a stand-in for each operand whose type has come out, so that its rule can go on.

        A graph with a stand-in is never kept: the next import gives the operand itself that type.
        """
        if not self._reads_open_type(node):
            return
        inputs = [self.value(name) for name in node.inputs]
        self.deduction.constrain(self._signature(node), inputs, ())
        for name, value in zip(node.inputs, inputs):
            if value is not None and (deduced := self.deduction.type_of(value)) != value.type:
                self.scope.values[name] = self.deduction.stand_in(value, deduced)

    def _deduce_results(self, node: Node, op: NpuOp) -> None:
        has_open_result = any(is_open(dtype_of(result)) for result in op.results)
        if has_open_result or self._reads_open_type(node):
            self.deduction.constrain(self._signature(node), list(map(self.value, node.inputs)), op.results)
            self.note_declared(op.results, map(self.scope.declared.get, node.outputs))
        self.deduction.follow(op)

    # Kinds of node

    def _import_constant(self, node: Node) -> NpuOp:
        if len(node.attributes) != 1 or len(node.outputs) != 1:
            raise NpuError("a Constant needs exactly one attribute and one output")
        ((kind, value),) = node.attributes.items()
        if kind == "sparse_value" and isinstance(value, pb.AttributeProto):
            value = self.tensors.read_sparse(value.sparse_tensor) or value
        elif kind in ("value_float", "value_floats") and isinstance(value, float | Floats):
            value = TensorData.of(np.array(value, np.float32))
        elif kind in ("value_int", "value_ints") and (isinstance(value, int) or IntsProperty().admits(value)):
            value = TensorData.of(np.array(node.attributes[kind], np.int64))
        if isinstance(value, TensorData):
            return self.add(ops.ConstantOp.of(value), node)
        return import_carried(self, node)

    def _import_defined(self, node: Node) -> NpuOp:
        """Add the dialect's own op for `node`. Raises Inexpressible if the dialect has none."""
        opset = self.scope.opsets[node.domain]
        if node.domain:
            return self._build(node)
        if (schema := schema_at(node.op_type, opset)) is None:
            return self._build_as(self._catalog.find_unofficial(node.op_type), node)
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
        _check_operand_types(map(self.value, node.inputs))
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
        return self._build_as(self._catalog.find(node.domain, node.op_type), node)

    def _build_as(self, op_class: type[NpuOp] | None, node: Node) -> NpuOp:
        if op_class is None:
            raise Inexpressible("the dialect doesn't define it")
        inputs = [self.value(name) for name in node.inputs]
        if op_class.onnx_type is not None and self._reads_open_type(node):
            raise Inexpressible("only the rules of standard ops work without element types")
        if issubclass(op_class, ExpandingOp):
            return self._add_expanding(op_class, inputs, node)
        attributes, graphs = node.attributes, op_class.region_names
        if not graphs and op_class is not ops.IdentityOp:
            _check_operand_types(inputs)
            _check_compact_operands(op_class, inputs)
        types = op_class.placeholders(len(node.outputs))
        regions: list[Region] = []
        if attributes:
            check_dtype_attributes(op_class, attributes)
            if op_class is ops.CastOp:
                types, attributes = cast_parts(attributes)
            elif graphs:
                regions = [import_region(self, node, name, inputs) for name in graphs]
                attributes = {name: value for name, value in attributes.items() if name not in graphs}
        if issubclass(op_class, ContainerOp | ops.SequenceMapOp):
            _check_held_types(inputs, regions)
        op = op_class.assemble(inputs, to_properties(op_class, attributes), types, regions=regions)
        return self.add(op, node)

    def _add_expanding(
        self, op_class: type[ExpandingOp], inputs: Sequence[SSAValue | None], node: Node
    ) -> NpuOp:
        """Add an op whose owner may have forms that its expansion lacks. Raises Inexpressible for those."""
        op = op_class.assemble(inputs, {}, op_class.placeholders(len(node.outputs)))
        try:
            op.properties |= to_properties(op_class, node.attributes)
            # A refused form must teach `facts` nothing, so it is tried on its operands' types first.
            op.verify_with(self._trial_facts)
            return self.add(op, node)
        except (Inexpressible, OpError) as error:
            op.drop_all_references()
            raise Inexpressible(error.message) from None

    # NodeBuilder

    def constant(self, array: Array) -> str:
        name = f"{MADE_UP}{next(self._numbers)}"
        self.add(ops.ConstantOp.of(TensorData.of(array)), Node("Constant", [], [name], name=self._node_name))
        return name

    def value_of(self, name: str) -> Array | None:
        data = constant_data(self.value(name))
        return data and data.array()

    def spec(self, name: str) -> TensorSpec:
        return spec_of(self.required(name, "is read").type)

    def emit(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{MADE_UP}{next(self._numbers)}"
        self._build(Node(op_type, list(inputs), [name], attributes, self._node_name))
        return name


def _check_operand_types(values: Iterable[SSAValue | None]) -> None:
    for value in filter(None, values):
        dtype = spec_of(value.type).dtype
        if dtype not in RUNNABLE and (held := innermost(dtype)) not in RUNNABLE and held is not UNKNOWN:
            raise Inexpressible("the dialect lacks an operand's type")


def _check_held_types(inputs: Sequence[SSAValue | None], regions: Sequence[Region]) -> None:
    """Raise Inexpressible, and let go of `regions`, unless our containers can hold the values of a node."""
    values = (*inputs, *(value for region in regions for value in yielded(region.block)))
    if any(value is not None and innermost(dtype_of(value)) not in HELD_ELEMENTS for value in values):
        for region in regions:
            region.drop_all_references()
        raise Inexpressible("the dialect has no container for an element type")


def _check_compact_operands(op_class: type[NpuOp], values: Sequence[SSAValue | None]) -> None:
    for field, value in zip(op_class.input_fields, values):
        dtype = value and spec_of(value.type).dtype
        if dtype in COMPACT and field.dtypes is not None and dtype not in field.dtypes:
            raise Inexpressible("the op doesn't take an operand's type")
