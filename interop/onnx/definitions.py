"""What ONNX itself knows about an op that the dialect lacks. Only this needs the whole onnx package."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from xdsl.ir import Attribute

from ...dialects.npu.dims import Dim, Expr, python_text
from ...dialects.npu.dtypes import ANY
from ...dialects.npu.tensors.types import UNKNOWN_TYPE, spec_of, tensor_type
from .graph_names import subgraphs
from .nodes import Node, write_attribute
from .protos import pb
from .retired import SUCCESSORS
from .schemas import schema_at
from .value_types import read_type, write_type


def _as_proto(node: Node) -> pb.NodeProto:
    proto = pb.NodeProto(op_type=node.op_type, domain=node.domain, input=node.inputs, output=node.outputs)
    for name, value in node.attributes.items():
        write_attribute(proto.attribute.add(), name, value)
    return proto


def function_body(node: Node, opset: int, types: Mapping[str, Attribute]) -> pb.FunctionProto | None:
    """The function that defines a standard op, with its attributes' defaults, for these input types."""
    schema = import_module("onnx.defs").get_schema(node.op_type, opset)
    fixed = schema.function_opset_versions
    versions: list[int] = fixed or schema.context_dependent_function_opset_versions
    version = max((version for version in versions if version <= opset), default=min(versions))
    try:
        if fixed:
            serialised = schema.get_function_with_opset_version(version)
        else:
            inputs = [write_type(types.get(name, UNKNOWN_TYPE)).SerializeToString() for name in node.inputs]
            call = _as_proto(node).SerializeToString()
            serialised = schema.get_context_dependent_function_with_opset_version(version, call, inputs)
    except Exception:  # ONNX's C++ side raises whatever it likes when it has no body for these inputs.
        return None
    function = pb.FunctionProto.FromString(serialised)
    defaults = (attribute.default_value for attribute in schema.attributes.values())
    function.attribute_proto.extend(default for default in defaults if default.type)
    return function if function.node else None


def inferred_types(
    node: Node, opsets: Mapping[str, int], types: Mapping[str, Attribute]
) -> dict[str, Attribute]:
    """The output types that ONNX's own inference finds from the operands' `types`. It may find none.

    For a node with subgraphs the shapes rest on what those declare, so they prove nothing.
    """
    if node.op_type in (*SUCCESSORS, "ThresholdedRelu") and node.input(0) in types:
        # ONNX has forgotten these ops. Each keeps its element type, which its successor needs to know.
        dtype, shape = spec_of(types[node.input(0)])
        if dtype in ANY and schema_at(node.op_type, opsets[""]) is None:
            return dict.fromkeys(node.outputs, tensor_type(dtype, shape and [None] * len(shape)))
    onnx: Any = import_module("onnx")
    sizes: dict[str, Dim | None] = {
        python_text(dim): dim
        for given in types.values()
        for dim in spec_of(given).shape or ()
        if isinstance(dim, Expr)
    }
    try:
        found = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain),
            _as_proto(node),
            {name: write_type(given) for name, given in types.items()},
            opset_imports=[onnx.helper.make_opsetid(*entry) for entry in opsets.items()],
        )
    except Exception:  # As above: no schema, or no rule for these inputs.
        return {}
    for proto in found.values():
        # ONNX's inference and the runtimes disagree on these sizes.
        for dim in proto.tensor_type.shape.dim if node.attributes.get("ceil_mode") else ():
            dim.Clear()
    return {name: read_type(proto, sizes) for name, proto in found.items()}


def remove_unknown_nodes(graph: pb.GraphProto, untyped: set[str]) -> None:
    """Remove the nodes that ONNX can't infer. After one, it reports no error, although a runtime does.

    `untyped` gathers the names that are left without a type, whose readers go too.
    """
    is_defined = import_module("onnx.defs").has
    typed = {info.name for info in (*graph.value_info, *graph.output) if info.HasField("type")}
    unknown: list[int] = []
    for index, node in enumerate(graph.node):
        if is_defined(node.op_type, node.domain) and untyped.isdisjoint(node.input):
            for inner in subgraphs(node):
                remove_unknown_nodes(inner, untyped)
        else:
            unknown.append(index)
            untyped.update(name for name in node.output if name and name not in typed)
    for index in reversed(unknown):
        del graph.node[index]
