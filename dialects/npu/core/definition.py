"""An op's IRDL definition, which PDL, equality saturation and the generic parser read.

It is derived from the fields that the op's class declares, so an op stays one class.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, cast

from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    AnyAttr,
    AtLeast,
    AtMost,
    AttrConstraint,
    OpDef,
    OperandDef,
    OptPropertyDef,
    PropertyDef,
    RangeOf,
    ResultDef,
    SingleBlockRegionDef,
    VarOperandDef,
    VarResultDef,
    VarSingleBlockRegionDef,
    VerificationContext,
)
from xdsl.utils.exceptions import VerifyException

from ..support.errors import NpuError
from ..tensors.types import TokenType, spec_of
from .declaration import DeclaredOp
from .fields import REQUIRED, Input, InputField, Property
from .signature import SKIPPED, describe_dtypes


@dataclass(frozen=True, repr=False)
class _Satisfies(AttrConstraint):
    """An attribute for which `test` holds. `description` says so in words."""

    description: str
    test: Callable[[Attribute], bool]

    def verify(self, attr: Attribute, constraint_context: VerificationContext) -> None:
        try:
            holds = self.test(attr)
        except NpuError as error:
            raise VerifyException(str(error)) from None
        if not holds:
            raise VerifyException(f"expected {self.description}, not {attr}")

    def mapping_type_vars(self, type_var_mapping: Mapping[Any, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<{self.description}>"


def leading_inputs(op_class: type[DeclaredOp]) -> list[InputField[Any]]:
    """The operands that are always there, and so have a fixed position."""
    fields = op_class.input_fields
    count = next((field.index for field in fields if type(field) is not Input), len(fields))
    return list(fields[:count])


@cache
def irdl_definition(op_class: type[DeclaredOp]) -> OpDef:
    """The definition of `op_class`.

    IRDL tells several variadic groups apart only by segment sizes, which our generic form doesn't have.
    So the optional and variadic operands and the control edges are one group, `trailing_operands`.
    """
    definition = OpDef(op_class.name, traits=cast("type[Operation]", op_class).traits)
    leading = leading_inputs(op_class)
    trailing = op_class.input_fields[len(leading) :]
    definition.operands += [(field.name, OperandDef(_type_among(field))) for field in leading]
    definition.operands.append(("trailing_operands", VarOperandDef(_type_among(*trailing, or_token=True))))

    least, most = op_class.result_range
    if least == most == 1:
        definition.results.append(("result", ResultDef(AnyAttr())))
    elif most:
        types = RangeOf(AnyAttr()).of_length(AtLeast(least)).of_length(AtMost(most))
        definition.results.append(("results", VarResultDef(types)))

    if op_class.region_names is None:
        definition.regions.append(("regions", VarSingleBlockRegionDef()))
    definition.regions += [(name, SingleBlockRegionDef()) for name in op_class.region_names or ()]

    for name, field in op_class.property_fields.items():
        definition.properties[name] = _property_definition(field)
        definition.accessor_names[name] = (name, "property")
    if any(field.skippable for field in trailing):
        definition.properties[SKIPPED.name] = _property_definition(SKIPPED)
    return definition


def _type_among(*fields: InputField[Any], or_token: bool = False) -> AttrConstraint:
    """A type that one of `fields` admits."""
    allowed = [field.dtypes for field in fields if field.dtypes is not None]
    if len(allowed) < len(fields):
        return AnyAttr()

    def is_admitted(given: Attribute) -> bool:
        if isinstance(given, TokenType):
            return or_token
        return any(field.admits(spec_of(given).dtype) for field in fields)

    words = [*dict.fromkeys(map(describe_dtypes, allowed)), *["a token"] * or_token]
    return _Satisfies(", or ".join(words), is_admitted)


def _property_definition(field: Property[Any]) -> PropertyDef:
    constraint = _Satisfies(field.description, lambda attribute: field.read(attribute) is not None)
    if field.default is REQUIRED:
        return PropertyDef(constraint)
    return OptPropertyDef(constraint, None if field.default is None else field.encode(field.default))
