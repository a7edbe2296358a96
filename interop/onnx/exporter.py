"""A module to a ModelProto."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ...dialects.npu.core import graphs
from ...dialects.npu.core.fields import IntProperty
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.locations import SourceNode
from ...dialects.npu.support.text import text_of
from ...dialects.npu.tensors.data import TensorData
from . import notes
from .doubts import is_doubtful
from .graph_export import GraphExporter
from .importer import DEFAULT_NOTES, OTHER_OPSETS, SERIALISED_DEFAULT, SERIALISED_TYPE, SPARSE_DEFAULT
from .inner_notes import write_inner_notes
from .moving import check_opset, read_opset_of
from .nodes import Inexpressible
from .opsets import runtime_gaps
from .output_types import output_types
from .preparation import exportable_function
from .protos import pb
from .reconciling import hide_vendor_shapes_from_branches, reconcile_shapes
from .references import settle_references
from .schemas import (
    FIRST_IR_WITH_CONSTANT_INITIALIZERS,
    ir_version_for,
    least_ir_version,
)
from .stale_hints import export_with_hints
from .value_notes import write_value_notes
from .value_types import read_dim, tensor_in, write_type
from .walking import nested

DEFAULT_OPSET = 18
"""For text that names none."""


class Export(NamedTuple):
    """A model without its weights, which are listed so that they can be streamed."""

    model: pb.ModelProto
    weights: Sequence[tuple[pb.TensorProto, TensorData]]
    opset: int
    raised_by: NpuError | None
    """Why the opset is above the module's own, if it had to rise."""
    dropped: list[str]
    """A note for each part of the original that the model lacks, or that no longer runs."""

    def whole(self) -> pb.ModelProto:
        """The model with its weights in it. Call this once: it adds them to `model`."""
        for tensor, data in self.weights:
            tensor.raw_data = b"".join(data.chunks())
            self.model.graph.initializer.append(tensor)
            tensor.ClearField("raw_data")
        return self.model


def to_proto(module: ModuleOp, *, opset: int | None = None) -> pb.ModelProto:
    """The entry function as a model, with every weight in memory. See `save_onnx` for `opset`."""
    return export_model(module, opset).whole()


def export_model(module: ModuleOp, opset: int | None) -> Export:
    """The entry function at `opset`, or by default at the lowest that works from the module's own up."""
    own = graphs.opset_of(module)
    read, version = read_opset_of(module), (own or DEFAULT_OPSET) if opset is None else opset
    check_opset(version)
    if version < (own or 0):
        raise NpuError(
            f"can't export at opset {version}: npu-set-opset must first lower the model from {own}"
        )
    function = exportable_function(module)
    raised_by: Inexpressible | None = None
    while True:
        try:
            dropped = notes.strings_of(module.attributes.get(notes.DROPPED))
            model, weights = export_with_hints(function, partial(_export_at, module, version, own), dropped)
            dropped += settle_references(model, [tensor for tensor, _ in weights], module)
            if read and version != read:
                nodes = nested(pb.NodeProto, model.graph.node)
                dropped += runtime_gaps((node.op_type for node in nodes if not node.domain), read, version)
            if any(map(is_doubtful, graphs.ops_in(function))):
                reconcile_shapes(model, [tensor for tensor, _ in weights])
            if graphs.FIXED_DIMS in module.attributes:
                hide_vendor_shapes_from_branches(model, [tensor for tensor, _ in weights])
            return Export(model, weights, version, raised_by if own else None, dropped)
        except Inexpressible as error:
            if opset is not None or error.opset is None:
                error.message = f"can't be exported at opset {version}: {error.message}"
                raise
            raised_by, version = error, error.opset


def exported_nodes(module: ModuleOp) -> list[SourceNode]:
    """The nodes of the model that `module` is exported as, in subgraphs too."""
    nodes = nested(pb.NodeProto, export_model(module, None).model.graph.node)
    return [SourceNode(node.op_type, node.name, next(iter(node.output), "")) for node in nodes]


def _export_at(
    module: ModuleOp, opset: int, own: int | None, function: FuncOp
) -> tuple[pb.ModelProto, Sequence[tuple[pb.TensorProto, TensorData]]]:
    model = pb.ModelProto()
    notes.write_notes(model, (*notes.MODEL, *notes.TRAINING), module.attributes)
    if not model.ir_version and not model.producer_name:
        model.producer_name = "xdsl-npu"
    if opset != own or not model.ir_version:
        model.ir_version = max(model.ir_version, least_ir_version(opset))
    graph = model.graph
    graph.name = function.sym_name.data
    notes.write_notes(graph, notes.GRAPH, function.attributes)
    exporter = GraphExporter(
        graph, opset, read_opset_of(module), model.ir_version >= FIRST_IR_WITH_CONSTANT_INITIALIZERS
    )
    block, names = function.body.block, graphs.input_names(function)
    assert block.last_op is not None
    exporter.export_block(block, names, list(block.last_op.operands), graphs.output_names(function))
    write_inner_notes(graph, function)

    entries, defaults = graphs.argument_attributes(function), graphs.input_defaults(function)
    for info, entry, default in zip(graph.input, entries, defaults):
        notes.write_notes(info, notes.COMMON, entry.data)
        if (serialised := text_of(entry.data.get(SERIALISED_TYPE))) is not None:
            _restore_spelling(info.type, notes.from_hex(pb.TypeProto, serialised))
        if default is not None:
            exporter.add_initializer(
                graph, info.name, default, notes.entries_of(entry.data.get(DEFAULT_NOTES))
            )
        elif (serialised := text_of(entry.data.get(SERIALISED_DEFAULT))) is not None:
            graph.initializer.append(notes.from_hex(pb.TensorProto, serialised))
        elif (serialised := text_of(entry.data.get(SPARSE_DEFAULT))) is not None:
            graph.sparse_initializer.append(notes.from_hex(pb.SparseTensorProto, serialised))
    for info, entry, declared in zip(
        graph.output, graphs.result_attributes(function), output_types(function)
    ):
        if declared is not None:
            info.type.CopyFrom(write_type(declared))
        write_value_notes(info, entry.data)
    # We declare inner values too, and ONNX's checker holds their types against the IR version.
    model.ir_version = max(model.ir_version, 0, *map(ir_version_for, exporter.described_dtypes))
    if exporter.has_constant_initializers:
        model.ir_version = max(model.ir_version, FIRST_IR_WITH_CONSTANT_INITIALIZERS)

    versions = {"": opset}
    for entry in notes.items_of(module.attributes.get(OTHER_OPSETS)):
        domain, version = (*notes.items_of(entry), None, None)[:2]
        versions.setdefault(text_of(domain) or "", (version and IntProperty().decode(version)) or 1)
    for domain, version in (dict.fromkeys(exporter.domains, 1) | versions).items():
        model.opset_import.add(domain=domain, version=version)
    model.opset_import.sort(key=lambda entry: entry.domain != "")
    return model, exporter.weights


def _restore_spelling(written: pb.TypeProto, original: pb.TypeProto) -> None:
    """Put back denotations, and the ways of writing "unknown", on the dimensions that are still as read."""
    if tensor_in(written) is not written:
        # The type of a container has no shape of its own.
        written.CopyFrom(original)
    if original.denotation:
        written.denotation = original.denotation
    for dim, before in zip(written.tensor_type.shape.dim, original.tensor_type.shape.dim):
        if read_dim(dim) == read_dim(before):
            dim.CopyFrom(before)
