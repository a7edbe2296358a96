"""What every step of importing a graph works on: the current scope, the facts, and adding an op."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.core.signature import check_structure
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.common import hints
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.locations import Origin
from ...dialects.npu.support.xdsl_private import append_new, set_type_in_place
from ...dialects.npu.tensors.containers import is_open
from ...dialects.npu.tensors.types import dtype_of
from . import notes
from .carried_types import CarriedTypes
from .nodes import Node
from .protos import pb
from .scope import Scope
from .tensors import TensorReader
from .type_deduction import TypeDeduction
from .value_notes import keep_value_notes, read_value_notes
from .value_types import read_type

MADE_UP = "\0"
"""Starts the name of a value that an upgrade adds, which no output shows."""


class Importing(ABC):
    """The state of one model's import. `scope` follows the graph that is being read."""

    def __init__(self, tensors: TensorReader, scope: Scope, deduction: TypeDeduction) -> None:
        self.facts = Inference()
        self.scope = scope
        self.tensors = tensors
        self.carried = CarriedTypes(scope.block.args)
        self.deduction = deduction
        self.has_regions = False

    @abstractmethod
    def import_graph(self, graph: pb.GraphProto) -> list[SSAValue]:
        """Import `graph`, whose inputs must be in the scope already, and return its outputs."""

    @abstractmethod
    def import_body(self, protos: Iterable[pb.NodeProto], output_names: Sequence[str]) -> list[SSAValue]:
        """Import nodes into the current scope, and return the values called `output_names`."""

    def required(self, name: str, role: str) -> SSAValue:
        """The value called `name`, which can't be a skipped operand. `role` words the error for no value."""
        if (value := self.value(name, role)) is None:
            raise NpuError(f"'{name}' {role}, but nothing gives it")
        return value

    def value(self, name: str, role: str = "is read") -> SSAValue | None:
        """The value called `name`, or None for a skipped operand. `role` words the error for no value."""
        try:
            return self.scope.lookup(name)
        except KeyError:
            raise NpuError(f"'{name}' {role}, but no input, initializer or node gives it") from None

    def note_declared(self, values: Iterable[SSAValue], infos: Iterable[pb.ValueInfoProto | None]) -> None:
        """Let the deduction know what the model declares of those `values` whose types are open."""
        for value, info in zip(values, infos) if self.deduction.is_active else ():
            if info is not None and is_open(dtype_of(value)):
                self.deduction.declare(value, read_type(info.type))

    def add(self, op: NpuOp, node: Node) -> NpuOp:
        """Give `op` the names and notes of `node`, infer its types, and append it to the current block."""
        scope = self.scope
        prefix, names = scope.prefix, node.outputs
        shown = [name and prefix + name for name in names] if prefix else names
        named = node.proto is not None or not names[0].startswith(MADE_UP)
        op.location = Origin(node.name and prefix + node.name, shown if named else ()).location()
        try:
            if not op.is_constant:
                check_structure(op)
            inferred = self.facts.visit(op)
        except NpuError:
            # The node may be carried instead, and this op must then not count as a reader.
            op.drop_all_references()
            raise
        for name, result, fact in zip(names, op.results, inferred):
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
        append_new(scope.block, op)
        return op
