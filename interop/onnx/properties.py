"""An op's properties from a node's attributes, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.ir import Attribute, TypeAttribute

from ...dialects.npu.core.fields import FloatsProperty
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import ANY, BY_CODE, RUNNABLE
from ...dialects.npu.ops import BitCastOp, CastOp, QuantizeLinearOp
from ...dialects.npu.support.errors import OpError
from ...dialects.npu.tensors.attributes import TensorAttr
from ...dialects.npu.tensors.containers import OptionalType
from ...dialects.npu.tensors.data import TensorData
from ...dialects.npu.tensors.types import spec_of, tensor_type
from .nodes import Floats, Inexpressible
from .protos import pb
from .value_types import read_type, without_shapes, write_type

_DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")


def check_dtype_attributes(op_class: type[NpuOp], attributes: Mapping[str, Any]) -> None:
    """Raise unless each attribute that chooses an element type names one that `op_class` can give."""
    codes = {name: attributes[name] for name in _DTYPE_ATTRIBUTES if name in attributes}
    for name, code in codes.items():
        if not isinstance(code, int):
            raise OpError(f"'{name}' must be an integer that names an element type")
    known = RUNNABLE if op_class in (BitCastOp, CastOp, QuantizeLinearOp) else ANY
    if any(code and BY_CODE.get(code) not in known for code in codes.values()):
        raise Inexpressible("the dialect lacks the result's type")


def cast_parts(attributes: Mapping[str, Any]) -> tuple[Sequence[Attribute], dict[str, Any]]:
    """The result types and the attributes of the `npu.cast` for a Cast node."""
    if (target := BY_CODE.get(attributes.get("to", 0))) is None:
        raise OpError("needs the attribute 'to'")
    saturates, round_mode = bool(attributes.get("saturate", 1)), str(attributes.get("round_mode", "up"))
    return (tensor_type(target, None),), CastOp.onnx_properties(target, saturates, round_mode)


def to_properties(op_class: type[NpuOp], attributes: Mapping[str, Any]) -> dict[str, Attribute]:
    """The properties for a node's attributes. Raises Inexpressible if `op_class` lacks one."""
    properties: dict[str, Attribute] = {}
    for name, value in attributes.items():
        if isinstance(value, TensorData):
            value = TensorAttr.of(value) if value.dtype in RUNNABLE else None
        elif isinstance(value, pb.AttributeProto) and value.type == pb.AttributeProto.TYPE_PROTO:
            declared = without_shapes(read_type(value.tp))
            value = declared if OptionalType.can_hold(spec_of(declared).dtype) else None
        field = op_class.property_fields.get(name)
        if field is None or value is None or isinstance(value, pb.AttributeProto):
            raise Inexpressible(f"the dialect lacks its attribute '{name}'")
        if not field.admits(value):
            raise OpError(f"'{name}' must be {field.description}, not {value!r}")
        properties[name] = field.encode(value)
    return properties


def from_property(op: NpuOp, name: str) -> Any:
    """The value of a node's attribute for the property `name` of `op`."""
    value = op.property_fields[name].read(op.properties[name])
    if isinstance(op.property_fields[name], FloatsProperty):
        return Floats(value)
    if isinstance(value, TypeAttribute):
        return pb.AttributeProto(type=pb.AttributeProto.TYPE_PROTO, tp=write_type(value))
    return value.data if isinstance(value, TensorAttr) else value
