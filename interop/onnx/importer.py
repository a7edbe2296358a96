"""A ModelProto to a module with one function, `main`."""

from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Region, SSAValue

from ...dialects.npu.core.fields import int_attr
from ...dialects.npu.core.graphs import DECLARED_TYPE, DEFAULT, NAME, OPSET
from ...dialects.npu.core.verify import verify_defaults
from ...dialects.npu.rewrite.driver import sweep
from ...dialects.npu.rewrite.refinement import write_types
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.text import count
from ...dialects.npu.tensors.attributes import TensorAttr
from ...dialects.npu.tensors.containers import innermost, is_container
from ...dialects.npu.tensors.types import UNKNOWN_TYPE, spec_of, tensor_type
from . import notes
from .catalog import Catalog
from .domains import implied_version, unimported_notes
from .graph_import import GraphImporter
from .graph_names import graphs_under, subgraphs
from .output_types import renames_a_size
from .protos import pb
from .raising import RAISING_PATTERNS
from .references import read_references
from .schemas import OLDEST_OPSET, newest_opset
from .scope import Scope
from .stale_hints import note_digest
from .tensors import TensorReader
from .type_deduction import TypeDeduction
from .value_notes import drop_needless_hints, read_value_notes
from .value_types import imported_versions, normal_domain, read_hint, read_type, text_field, write_type

OTHER_OPSETS = "onnx.opsets"
"""On the module: the version of each domain other than ONNX's own."""
SERIALISED_TYPE = "onnx.type"
"""On an argument whose type the dialect can't spell in full, such as a dimension named "?"."""
SERIALISED_DEFAULT = "onnx.default"
"""On an argument whose default has an element type that the dialect lacks."""
SPARSE_DEFAULT = "onnx.sparse_default"
"""On an argument whose default is sparse and can't be made dense."""
DEFAULT_NOTES = "onnx.default_notes"
"""On an argument: the doc string and metadata of its default."""

_MAX_DEDUCING_ROUNDS = 4

_Default: TypeAlias = pb.TensorProto | pb.SparseTensorProto


def from_proto(
    model: pb.ModelProto, *, folder: Path | None = None, context: Context | None = None
) -> ModuleOp:
    """The module for an ONNX model that is in memory.

    `folder` holds any external data. `context` may hold ops that stand for custom ONNX ops.
    """
    return import_model(model, TensorReader(folder), context)


def import_model(model: pb.ModelProto, tensors: TensorReader, context: Context | None) -> ModuleOp:
    """The module for `model`, whose tensors `tensors` reads."""
    if not model.HasField("graph"):
        raise NpuError("it is not an ONNX model: it holds no graph")
    graph, opsets = model.graph, _opsets(model)
    importer, outputs = _import_with_types(model, tensors, Catalog(context), opsets)
    block, facts = importer.scope.block, importer.facts
    opsets |= importer.unimported
    facts.learns = False
    block.add_op(ReturnOp(*outputs))

    defaults: dict[str, _Default] = {sparse.values.name: sparse for sparse in graph.sparse_initializer}
    defaults |= {tensor.name: tensor for tensor in graph.initializer}
    inputs = [_input_attributes(value, defaults.get(value.name), tensors) for value in graph.input]
    function = FuncOp("main", (block.arg_types, [value.type for value in outputs]), Region(block))
    function.attributes.update(notes.read_notes(graph, notes.GRAPH))
    function.arg_attrs = ArrayAttr(inputs) if inputs else None
    function.res_attrs = ArrayAttr(map(_output_attributes, graph.output, outputs))
    attributes = {OPSET: int_attr(importer.scope.opsets[""]), **notes.read_notes(model, notes.MODEL)}
    if others := [ArrayAttr((StringAttr(domain), int_attr(v))) for domain, v in opsets.items() if domain]:
        attributes[OTHER_OPSETS] = ArrayAttr(others)
    attributes |= read_references(model, tensors)
    notes.note_dropped(attributes, _dropped_parts(model, importer, tensors))
    module = ModuleOp([function], attributes)
    verify_defaults(function)

    # Each op was given its type as it was built, which misses what was learned after it.
    if facts.has_learned or facts.losses or importer.has_regions:
        write_types(function, facts)
    if importer.has_regions:
        drop_needless_hints(function)
    note_digest(function, graph)
    sweep(function, RAISING_PATTERNS, facts)
    return module


def _import_with_types(
    model: pb.ModelProto, tensors: TensorReader, catalog: Catalog, opsets: Mapping[str, int]
) -> tuple[GraphImporter, list[SSAValue]]:
    """The importer of the main graph, and its outputs. It starts over if it has deduced an earlier type."""
    known: dict[Hashable, Attribute] = {}
    rounds_left = _MAX_DEDUCING_ROUNDS
    while True:
        block = Block(arg_types=[read_type(value.type) for value in model.graph.input])
        scope, deduction = Scope(block, dict(opsets)), TypeDeduction(known, learns=rounds_left > 0)
        for value, argument in zip(model.graph.input, block.args):
            if scope.values.setdefault(text_field(value.name), argument) is not argument:
                raise NpuError(f"two inputs are called '{value.name}'")
        importer = GraphImporter(model, tensors, catalog, scope, deduction)
        importer.facts.begin(block)
        outputs = importer.import_graph(model.graph)
        findings = deduction.findings()
        if not findings and not deduction.has_stand_ins:
            return importer, outputs
        known |= findings
        rounds_left = rounds_left - 1 if findings else 0


def _dropped_parts(model: pb.ModelProto, importer: GraphImporter, tensors: TensorReader) -> Iterator[str]:
    """A note for each part of `model` that the module has no place for."""
    used = imported_versions(model)
    for entry in model.opset_import:
        if entry.version != (version := used[normal_domain(entry.domain)]):
            yield (
                f"the domain '{entry.domain}' was imported twice; version {entry.version} was dropped for "
                f"{version}, the last, which is the one that onnxruntime uses"
            )
    is_implied = "" not in used and _lacks_standard_import(model)
    yield from unimported_notes(({"": implied_version("")} if is_implied else {}) | importer.unimported)
    if importer.shadowed:
        yield (
            f"several Constant nodes give '{importer.shadowed[0]}'; of each such name the last was kept, "
            "which is the one that onnxruntime uses"
        )
    if (legacy := importer.scope.legacy_opset) is not None:
        yield f"the model was at opset {legacy}, and no opset below {OLDEST_OPSET} is written"
    if importer.functions.dropped_notes:
        yield "the doc strings, metadata and sharding of functions and their calls were dropped in inlining"
    if not model.training_info and (unused := importer.functions.uncalled()):
        yield f"{count(len(unused), 'function')} that nothing calls, such as '{unused[0]}', had to be dropped"
    if tensors.met_segment:
        yield "the segment of a tensor was dropped, which is now a whole tensor"


def _opsets(model: pb.ModelProto) -> dict[str, int]:
    """The version of each domain that the model still needs once its local functions are inlined."""
    opsets: dict[str, int] = {}
    for owner in (model, *model.functions):
        for domain, version in imported_versions(owner).items():
            opsets.setdefault(domain, version)
    # The calls into a domain of local functions are all inlined.
    local = {normal_domain(function.domain) for function in model.functions if not model.training_info}
    bodies = [model.graph.node, *(function.node for function in model.functions)] if local else []
    defined = {(function.domain, function.name) for function in model.functions}
    for body in bodies:
        for node in body:
            if next(subgraphs(node), None) is not None:
                local.clear()
            elif (node.domain, node.op_type) not in defined:
                local.discard(node.domain)
    opsets = {domain: version for domain, version in opsets.items() if not domain or domain not in local}
    if "" not in opsets and _lacks_standard_import(model):
        opsets[""] = implied_version("")
    standard = opsets.setdefault("", OLDEST_OPSET)
    if not 1 <= standard <= newest_opset():
        raise NpuError(
            f"the model is at opset {standard}, outside the supported 1 to {newest_opset()}; "
            "onnx.version_converter can move it"
        )
    return opsets


def _lacks_standard_import(model: pb.ModelProto) -> bool:
    """Whether `model` has a standard node, and imports only other domains."""
    imported = {domain for owner in (model, *model.functions) for domain in imported_versions(owner)}
    nodes = (node for graph in graphs_under(model.graph) for node in graph.node)
    return bool(imported) and "" not in imported and any(not normal_domain(node.domain) for node in nodes)


def _input_attributes(
    value: pb.ValueInfoProto, default: _Default | None, tensors: TensorReader
) -> DictionaryAttr:
    attributes: dict[str, Attribute] = {NAME: StringAttr(value.name), **notes.read_notes(value, notes.COMMON)}
    if write_type(read_type(value.type)) != value.type:
        attributes[SERIALISED_TYPE] = StringAttr(value.type.SerializeToString().hex())
    if (
        is_container(spec_of(read_type(value.type)).dtype)
        and spec_of(hint := read_hint(value.type)).shape is not None
    ):
        attributes[DECLARED_TYPE] = hint
    if default is not None:
        attributes |= _default_attributes(value, default, tensors)
    return DictionaryAttr(attributes)


def _default_attributes(
    value: pb.ValueInfoProto, default: _Default, tensors: TensorReader
) -> dict[str, Attribute]:
    if isinstance(default, pb.TensorProto):
        data, described, fallback = tensors.read(default), default, SERIALISED_DEFAULT
    else:
        data = tensors.read_sparse(default) if value.type.HasField("tensor_type") else None
        described, fallback = default.values, SPARSE_DEFAULT
    if data is None:
        return {fallback: StringAttr(tensors.embedded(default).SerializeToString().hex())}
    attributes: dict[str, Attribute] = {DEFAULT: TensorAttr.of(data)}
    if texts := notes.read_notes(described, notes.COMMON):
        attributes[DEFAULT_NOTES] = DictionaryAttr(texts)
    return attributes


def _output_attributes(value: pb.ValueInfoProto, result: SSAValue) -> DictionaryAttr:
    attributes: dict[str, Attribute] = {NAME: StringAttr(value.name), **read_value_notes(value)}
    declared, (dtype, shape) = read_hint(value.type), spec_of(result.type)
    said, dtype = spec_of(declared).dtype, innermost(dtype)
    if said is not dtype and {said.kind, dtype.kind}.isdisjoint(("foreign", "unknown")):
        raise NpuError(f"output '{value.name}' is declared with {said} elements, but its node gives {dtype}")
    adds = shape is None or None in shape or renames_a_size(declared, result.type)
    if adds and declared not in (
        UNKNOWN_TYPE,
        result.type,
        tensor_type(dtype, None),
    ):
        attributes[DECLARED_TYPE] = declared
    return DictionaryAttr(attributes)
