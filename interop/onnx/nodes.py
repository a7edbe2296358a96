"""An ONNX node as plain Python, and its attributes as protobuf or as an opaque op's parameters."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, cast

from xdsl.dialects import builtin
from xdsl.ir import Attribute

from ...dialects.npu.core.fields import (
    FloatProperty,
    FloatsProperty,
    IntProperty,
    IntsProperty,
    StringsProperty,
)
from ...dialects.npu.dtypes import Array
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.locations import SourceNode
from ...dialects.npu.support.text import text_of
from ...dialects.npu.tensors.attributes import TensorAttr
from ...dialects.npu.tensors.data import TensorData
from ...dialects.npu.tensors.types import TensorSpec
from .notes import from_hex
from .protos import pb
from .tensors import TensorReader, fill_tensor
from .value_types import normal_domain, text_field

_Kind = pb.AttributeProto
_SERIALISED = "proto"


class Floats(tuple[float, ...]):
    """A list of floats. The class tells an empty one from an empty list of integers."""


@dataclass(slots=True)
class Node:
    """One ONNX node. Its inputs and outputs are names, with "" for one that is skipped.

    An attribute's value is a number, a string, a tuple of those, TensorData or a GraphProto. Any other
    kind stays an AttributeProto.
    """

    op_type: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any] = field(default_factory=dict[str, Any])
    name: str = ""
    domain: str = ""
    proto: pb.NodeProto | None = None

    def input(self, index: int) -> str:
        """The name of the input at `index`, or "" if the node has none there."""
        return self.inputs[index] if index < len(self.inputs) else ""

    def set_input(self, index: int, name: str) -> None:
        """Make `name` the input at `index`. Any inputs that are missing before it are skipped."""
        self.inputs += [""] * (index + 1 - len(self.inputs))
        self.inputs[index] = name

    @property
    def graphs(self) -> dict[str, pb.GraphProto]:
        """The subgraphs by attribute. Those of a list are called `NAME[0]` and so on."""
        found: dict[str, pb.GraphProto] = {}
        for name, value in self.attributes.items():
            if type(value) is pb.GraphProto:
                found[name] = value
            elif _is_graph_list(value):
                found |= {f"{name}[{index}]": graph for index, graph in enumerate(value.graphs)}
        return found

    def source(self) -> SourceNode:
        """The node as an error names it."""
        return SourceNode(self.op_type, self.name, next(iter(self.outputs), ""))


def _is_graph_list(value: Any) -> bool:
    return type(value) is pb.AttributeProto and value.type == _Kind.GRAPHS and len(value.graphs) > 0


def list_name(graph_name: str) -> str | None:
    """The attribute that lists the graph which `Node.graphs` calls so, or None for a graph on its own."""
    match = re.fullmatch(r"(.*)\[\d+\]", graph_name, re.DOTALL)
    return match and match[1]


class NodeBuilder(Protocol):
    """What the opset table may do to the graph around a node, in either direction."""

    def constant(self, array: Array) -> str:
        """Add a constant, and return its name."""
        ...

    def value_of(self, name: str) -> Array | None:
        """The elements of the value called `name`, or None if that is no constant."""
        ...

    def spec(self, name: str) -> TensorSpec:
        """The element type and shape of the value called `name`."""
        ...

    def emit(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Add a node, in the newest opset's terms, before the current one. Returns its one output."""
        ...


class Inexpressible(NpuError):
    """The dialect, or an opset, has no form for a node. `opset` is the first that may have one."""

    def __init__(self, message: str, opset: int | None = None) -> None:
        super().__init__(message)
        self.opset = opset


def read_node(proto: pb.NodeProto, tensors: TensorReader, arguments: Mapping[str, Any]) -> Node:
    """The node in `proto`. In a function's body, `arguments` are the attributes of the call."""
    attributes: dict[str, Any] = {}
    for attribute in proto.attribute:
        if not (reference := attribute.ref_attr_name):
            attributes[text_field(attribute.name)] = read_attribute(attribute, tensors)
        elif reference in arguments:
            attributes[attribute.name] = arguments[reference]
    inputs, outputs = list(proto.input), list(map(text_field, proto.output))
    for names in (inputs, outputs):
        while names and not names[-1]:
            names.pop()
    domain = proto.domain and normal_domain(proto.domain)
    return Node(text_field(proto.op_type), inputs, outputs, attributes, text_field(proto.name), domain, proto)


def read_attribute(proto: pb.AttributeProto, tensors: TensorReader) -> Any:
    """The value of an attribute, as `Node` holds it."""
    kind = proto.type
    if kind == _Kind.INT:
        return proto.i
    if kind == _Kind.INTS:
        return tuple(proto.ints)
    if kind == _Kind.TENSOR:
        return tensors.read(proto.t) or tensors.embedded(proto)
    if kind == _Kind.FLOAT:
        return proto.f
    if kind == _Kind.FLOATS:
        return Floats(proto.floats)
    if kind == _Kind.GRAPH:
        return proto.g
    try:
        if kind == _Kind.STRING:
            return proto.s.decode()
        if kind == _Kind.STRINGS and proto.strings:
            return tuple(text.decode() for text in proto.strings)
    except UnicodeDecodeError:
        pass
    return proto if kind == _Kind.GRAPHS else tensors.embedded(proto)


def write_attribute(proto: pb.AttributeProto, name: str, value: Any) -> None:
    """Fill in `proto` with a name, and a value as `Node` holds it."""
    if isinstance(value, int):
        proto.type, proto.i = _Kind.INT, int(value)
    elif isinstance(value, float):
        proto.type, proto.f = _Kind.FLOAT, value
    elif isinstance(value, str):
        proto.type, proto.s = _Kind.STRING, value.encode()
    elif isinstance(value, Floats):
        proto.type = _Kind.FLOATS
        proto.floats.extend(value)
    elif isinstance(value, tuple):
        _write_list(proto, cast("tuple[Any, ...]", value))
    elif isinstance(value, TensorData):
        proto.type = _Kind.TENSOR
        fill_tensor(proto.t, value)
    elif isinstance(value, pb.GraphProto):
        proto.type = _Kind.GRAPH
        proto.g.CopyFrom(value)
    else:
        proto.CopyFrom(value)
    proto.name = name


def _write_list(proto: pb.AttributeProto, items: Sequence[Any]) -> None:
    if items and isinstance(items[0], str):
        proto.type = _Kind.STRINGS
        proto.strings.extend(text.encode() for text in items)
    else:
        proto.type = _Kind.INTS
        proto.ints.extend(items)


def to_parameters(attributes: Mapping[str, Any]) -> builtin.DictionaryAttr | None:
    """The attributes, graphs aside, for an op that the dialect only carries."""
    entries = {
        name: _to_parameter(value)
        for name, value in attributes.items()
        if type(value) is not pb.GraphProto and not _is_graph_list(value)
    }
    return builtin.DictionaryAttr(entries) if entries else None


def _to_parameter(value: Any) -> Attribute:
    if isinstance(value, int):
        return IntProperty().encode(value)
    if isinstance(value, float):
        return FloatProperty().encode(value)
    if isinstance(value, str):
        return builtin.StringAttr(value)
    if isinstance(value, TensorData):
        return TensorAttr.of(value)
    if isinstance(value, Floats) and value:
        return FloatsProperty().encode(value)
    if isinstance(value, Floats):
        value = pb.AttributeProto(type=_Kind.FLOATS)
    if isinstance(value, tuple):
        items = cast("tuple[Any, ...]", value)
        return (StringsProperty() if items and isinstance(items[0], str) else IntsProperty()).encode(items)
    return builtin.DictionaryAttr({_SERIALISED: builtin.StringAttr(value.SerializeToString().hex())})


def from_parameter(name: str, parameter: Attribute) -> Any:
    """The value of a node's attribute for a carried op's parameter. The inverse of `to_parameters`."""
    if isinstance(parameter, TensorAttr):
        return parameter.data
    for kind in (IntProperty(), FloatProperty(), IntsProperty(), StringsProperty()):
        if (value := kind.decode(parameter)) is not None:
            return value
    if (floats := FloatsProperty().decode(parameter)) is not None:
        return Floats(floats)
    if (text := text_of(parameter)) is not None:
        return text
    if isinstance(parameter, builtin.DictionaryAttr) and (text := text_of(parameter.data.get(_SERIALISED))):
        return from_hex(pb.AttributeProto, text)
    raise NpuError(f"the parameter '{name}' is no ONNX attribute: {parameter}")
