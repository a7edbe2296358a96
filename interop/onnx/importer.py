"""A ModelProto to a module with one function, `main`."""

from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Region, SSAValue

from ...dialects.npu.core.fields import int_attr
from ...dialects.npu.core.graphs import DECLARED_TYPE, DEFAULT, NAME, OPSET
from ...dialects.npu.rewrite.driver import sweep
from ...dialects.npu.rewrite.refinement import write_types
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.tensors.attributes import TensorAttr
from ...dialects.npu.tensors.types import spec_of
from . import notes
from .catalog import Catalog
from .graph_import import GraphImporter
from .protos import pb
from .raising import RAISING_PATTERNS
from .schemas import OLDEST_OPSET, newest_opset
from .scope import Scope
from .tensors import TensorReader
from .value_types import UNKNOWN_TYPE, normal_domain, read_type, text_field, write_type

OTHER_OPSETS = "onnx.opsets"
"""On the module: the version of each domain other than ONNX's own."""
SERIALISED_TYPE = "onnx.type"
"""On an argument whose type the dialect can't spell in full, such as a dimension named "?"."""
SERIALISED_DEFAULT = "onnx.default"
"""On an argument whose default has an element type that the dialect lacks."""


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
    block = Block(arg_types=[read_type(value.type) for value in graph.input])
    scope = Scope(block, opsets)
    for value, argument in zip(graph.input, block.args):
        if scope.values.setdefault(text_field(value.name), argument) is not argument:
            raise NpuError(f"two inputs are called '{value.name}'")
    importer = GraphImporter(model, tensors, Catalog(context), scope)
    facts = importer.facts
    facts.begin(block)
    outputs = importer.import_graph(graph)
    facts.learns = False
    block.add_op(ReturnOp(*outputs))

    defaults = {tensor.name: tensor for tensor in graph.initializer}
    inputs = [_input_attributes(value, defaults.get(value.name), tensors) for value in graph.input]
    function = FuncOp("main", (block.arg_types, [value.type for value in outputs]), Region(block))
    function.attributes.update(notes.read_notes(graph, notes.GRAPH))
    function.arg_attrs = ArrayAttr(inputs) if inputs else None
    function.res_attrs = ArrayAttr(map(_output_attributes, graph.output, outputs))
    attributes = {OPSET: int_attr(opsets[""]), **notes.read_notes(model, notes.MODEL)}
    if others := [ArrayAttr((StringAttr(domain), int_attr(v))) for domain, v in opsets.items() if domain]:
        attributes[OTHER_OPSETS] = ArrayAttr(others)
    module = ModuleOp([function], attributes)

    # Each op was given its type as it was built, which misses what was learned after it.
    if facts.has_learned or facts.losses or importer.has_regions:
        write_types(function, facts)
    sweep(function, RAISING_PATTERNS, facts)
    return module


def _opsets(model: pb.ModelProto) -> dict[str, int]:
    """The version of each domain that the model still needs once its local functions are inlined."""
    opsets: dict[str, int] = {}
    for owner in (model, *model.functions):
        for entry in owner.opset_import:
            opsets.setdefault(normal_domain(entry.domain), entry.version)
    # The calls into a domain of local functions are all inlined.
    local = {normal_domain(function.domain) for function in model.functions}
    bodies = [model.graph.node, *(function.node for function in model.functions)] if local else []
    defined = {(function.domain, function.name) for function in model.functions}
    for body in bodies:
        for node in body:
            if any(attribute.HasField("g") for attribute in node.attribute):
                local.clear()
            elif (node.domain, node.op_type) not in defined:
                local.discard(node.domain)
    opsets = {domain: version for domain, version in opsets.items() if not domain or domain not in local}
    standard = opsets.setdefault("", OLDEST_OPSET)
    if not OLDEST_OPSET <= standard <= newest_opset():
        raise NpuError(
            f"the model is at opset {standard}, outside the supported {OLDEST_OPSET} to {newest_opset()}; "
            "onnx.version_converter can move it"
        )
    return opsets


def _input_attributes(
    value: pb.ValueInfoProto, default: pb.TensorProto | None, tensors: TensorReader
) -> DictionaryAttr:
    attributes: dict[str, Attribute] = {NAME: StringAttr(value.name), **notes.read_notes(value, notes.COMMON)}
    if write_type(read_type(value.type)) != value.type:
        attributes[SERIALISED_TYPE] = StringAttr(value.type.SerializeToString().hex())
    if default is not None and (data := tensors.read(default)) is not None:
        attributes[DEFAULT] = TensorAttr.of(data)
    elif default is not None:
        attributes[SERIALISED_DEFAULT] = StringAttr(default.SerializeToString().hex())
    return DictionaryAttr(attributes)


def _output_attributes(value: pb.ValueInfoProto, result: SSAValue) -> DictionaryAttr:
    attributes: dict[str, Attribute] = {NAME: StringAttr(value.name), **notes.read_notes(value, notes.COMMON)}
    declared, (dtype, shape) = read_type(value.type), spec_of(result.type)
    said = spec_of(declared).dtype
    if said is not dtype and "foreign" not in (said.kind, dtype.kind):
        raise NpuError(f"output '{value.name}' is declared with {said} elements, but its node gives {dtype}")
    if (shape is None or None in shape) and declared not in (UNKNOWN_TYPE, result.type):
        attributes[DECLARED_TYPE] = declared
    return DictionaryAttr(attributes)
