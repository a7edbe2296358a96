"""TypeProto to the dialect's types, and back."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from xdsl.ir import Attribute

from ...dialects.npu.dims import Dim, Expr, python_text, symbol
from ...dialects.npu.dtypes import BY_CODE
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.tensors.containers import ContainerType, OptionalType, SequenceType
from ...dialects.npu.tensors.types import UNKNOWN_TYPE, OpaqueType, check_shape, spec_of, tensor_type
from .protos import pb
from .walking import nested

_CONTAINERS: Mapping[Any, type[ContainerType]] = {
    "sequence_type": SequenceType,
    "optional_type": OptionalType,
}

NAMELESS = frozenset({"", "?", "-1", "None"})
"""What exporters write for "unknown". Two such dimensions need not be equal."""


def read_dim(dim: pb.TensorShapeProto.Dimension, known: Mapping[str, Dim | None] | None = None) -> Dim | None:
    """The size that `dim` states, or None if that is unknown. See `read_type` for `known`."""
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    name = text_field(dim.dim_param)
    if known is not None:
        return known.get(name)
    return None if name in NAMELESS else symbol(name)


def text_field(value: str | bytes) -> str:
    """A string field as text. Raises NpuError if it isn't UTF-8, for which protobuf gives bytes."""
    if isinstance(value, str):
        return value
    raise NpuError(f"the name {value!r} is not UTF-8 text")


def normal_domain(domain: str) -> str:
    """`domain` as text, with "" for ONNX's own, which has two names."""
    return "" if domain == "ai.onnx" else text_field(domain)


def imported_versions(owner: pb.ModelProto | pb.FunctionProto) -> dict[str, int]:
    """The version of each domain. Of two imports the last counts, as in onnxruntime."""
    return {normal_domain(entry.domain): entry.version for entry in owner.opset_import}


def read_type(proto: pb.TypeProto, known: Mapping[str, Dim | None] | None = None) -> Attribute:
    """The dialect's type for `proto`. With `known`, a dimension's text is only looked up there."""
    if (dtype := BY_CODE.get(proto.tensor_type.elem_type)) is not None:
        tensor = proto.tensor_type
        shape = [read_dim(dim, known) for dim in tensor.shape.dim] if tensor.HasField("shape") else None
        check_shape(shape or ())
        return tensor_type(dtype, shape)
    for field, container in _CONTAINERS.items():
        if proto.HasField(field):
            held = spec_of(read_type(getattr(proto, field).elem_type)).dtype
            if container.can_hold(held):
                return container.of(held).attribute
    if proto.WhichOneof("value") in (None, "tensor_type") and not proto.tensor_type.elem_type:
        return UNKNOWN_TYPE
    return OpaqueType(import_module("google.protobuf.text_format").MessageToString(proto, as_one_line=True))


def tensor_in(proto: pb.TypeProto) -> pb.TypeProto:
    """The part of `proto` that describes the tensors in a container, or else `proto` itself."""
    field = proto.WhichOneof("value")
    return tensor_in(getattr(proto, field).elem_type) if field and field in _CONTAINERS else proto


def read_hint(proto: pb.TypeProto) -> Attribute:
    """The declared type as a hint holds it, which for one of our containers is that of the tensors inside."""
    declared = read_type(proto)
    return read_type(tensor_in(proto)) if isinstance(declared, ContainerType) else declared


def without_shapes(declared: Attribute) -> Attribute:
    """`declared` with no rank and no sizes, also for the elements of a sequence, a map or an optional."""
    if not isinstance(declared, OpaqueType):
        return tensor_type(spec_of(declared).dtype, None)
    proto = write_type(declared)
    for tensor in (*nested(pb.TypeProto.Tensor, [proto]), *nested(pb.TypeProto.SparseTensor, [proto])):
        tensor.ClearField("shape")
    return read_type(proto)


def write_type(declared: Attribute) -> pb.TypeProto:
    """ONNX's type for one of the dialect's. Raises NpuError if ONNX has none."""
    proto = pb.TypeProto()
    if isinstance(declared, OpaqueType):
        text_format = import_module("google.protobuf.text_format")
        try:
            return text_format.Parse(declared.data, proto)
        except text_format.ParseError as error:
            raise NpuError(f"{declared} is not an ONNX type: {error}") from None
    dtype, shape = spec_of(declared)
    for field, container in _CONTAINERS.items():
        if (held := container.held_by(dtype)) is not None:
            getattr(proto, field).elem_type.CopyFrom(write_type(tensor_type(held, None)))
            return proto
    if dtype.kind == "foreign":
        raise NpuError(f"ONNX has no type for {declared}")
    proto.tensor_type.elem_type = dtype.code
    if shape is not None:
        proto.tensor_type.shape.SetInParent()
    for size in shape or ():
        dim = proto.tensor_type.shape.dim.add()
        if isinstance(size, Expr):
            dim.dim_param = python_text(size)
        elif size is not None:
            dim.dim_value = size
    return proto
