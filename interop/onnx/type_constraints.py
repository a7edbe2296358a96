"""What an op's signature says about the types of its operands and results, whatever their values are."""

from collections.abc import Collection, Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

from ...dialects.npu.core.fields import VariadicInput
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.ops.expansion import ExpandingOp
from .protos import pb

Form: TypeAlias = tuple[str, ...]
"""The containers around a tensor, outermost first, as ONNX's schemas spell them: ("optional", "seq")."""

TENSOR: Form = ()

# The type variables of these ops are containers of one another, so they have one element type.
_ONE_ELEMENT_TYPE = frozenset(
    {"ConcatFromSequence", "Optional", "OptionalGetElement", "SplitToSequence"}
    | {"SequenceAt", "SequenceConstruct", "SequenceErase", "SequenceInsert"}
)
_POSITION = "I"


class Constraint(NamedTuple):
    """What holds of one operand or result. None stands for nothing."""

    form: Form | None = None
    element: int | None = None
    """ONNX's number for the element type."""
    form_group: str | None = None
    """The values of one node that name the same group have the same form."""
    element_group: str | None = None


class Signature(NamedTuple):
    """A constraint for each operand and each result. The last of either goes for any that follow."""

    inputs: Sequence[Constraint] = ()
    outputs: Sequence[Constraint] = ()


@cache
def schema_signature(domain: str, op_type: str, version: int) -> Signature | None:
    """The signature that ONNX's schema gives an op, or None if it has no such schema."""
    defs: Any = import_module("onnx.defs")
    if not defs.has(op_type, version, domain):
        return None
    schema = defs.get_schema(op_type, version, domain)
    inputs, outputs = ([_constraint(op_type, p) for p in side] for side in (schema.inputs, schema.outputs))
    return Signature(inputs, outputs)


def _constraint(op_type: str, parameter: Any) -> Constraint:
    allowed = [text.rstrip(")").split("(") for text in parameter.types]
    form = element = None
    if all(parts[-2] == "tensor" and set(parts[:-2]) <= {"seq", "optional"} for parts in allowed):
        form = _only({tuple(parts[:-2]) for parts in allowed})
        name = _only({parts[-1] for parts in allowed})
        element = name and pb.TensorProto.DataType.Value(name.upper())
    group = parameter.type_str if parameter.is_homogeneous else None
    is_linked = op_type in _ONE_ELEMENT_TYPE and group != _POSITION
    return Constraint(form, element, group, "held" if is_linked else group)


def _only(choices: Collection[Any]) -> Any:
    return next(iter(choices)) if len(choices) == 1 else None


@cache
def declared_signature(op_class: type[NpuOp]) -> Signature:
    """The signature that the fields of `op_class` declare, for an op that ONNX has no schema of."""
    group = None if issubclass(op_class, ExpandingOp) and op_class.owner_mixes_types else "T"
    inputs = [
        Constraint()
        if field.dtypes is None or field.or_non_tensor
        else Constraint(TENSOR, _only([d.code for d in field.dtypes]), None, group if field.shared else None)
        for field in op_class.input_fields
    ]
    is_variadic = any(isinstance(field, VariadicInput) for field in op_class.input_fields)
    return Signature(inputs if is_variadic else [*inputs, Constraint()])
