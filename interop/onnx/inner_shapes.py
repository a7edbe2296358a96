"""The shape inside a type that the dialect only carries, such as that of a tensor of strings."""

from collections.abc import Callable, Sequence

from xdsl.ir import Attribute

from ...dialects.npu.dims import Dim
from ...dialects.npu.dtypes import F32
from ...dialects.npu.tensors.types import DeclaredShape, OpaqueType, tensor_type
from .protos import pb
from .value_types import read_dim, read_type, write_type
from .walking import nested


def _shape(tensor: pb.TypeProto.Tensor) -> DeclaredShape | None:
    return tuple(map(read_dim, tensor.shape.dim)) if tensor.HasField("shape") else None


def inner_shapes(declared: OpaqueType) -> list[DeclaredShape | None]:
    """The shape of the tensor that `declared` describes, or of the tensors in a sequence or an optional."""
    return list(map(_shape, nested(pb.TypeProto.Tensor, [write_type(declared)])))


def with_inner_shapes(
    declared: OpaqueType, change: Callable[[DeclaredShape | None], Sequence[Dim | None] | None]
) -> Attribute:
    """`declared`, with what `change` returns for each of its `inner_shapes`."""
    proto = write_type(declared)
    for tensor in list(nested(pb.TypeProto.Tensor, [proto])):
        old = _shape(tensor)
        if (new := change(old)) is not None and tuple(new) != old:
            tensor.shape.CopyFrom(write_type(tensor_type(F32, new)).tensor_type.shape)
            tensor.shape.SetInParent()
    return declared if proto == write_type(declared) else read_type(proto)
