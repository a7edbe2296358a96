"""What the syntax, the signature checks and the traits need of an op. `NpuOp` provides it."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol

from xdsl.ir import Attribute, OpResult, Region, SSAValue

from .fields import InputField, Property


class DeclaredOp(Protocol):
    """An op that declares its operands, properties and results. `NpuOp` documents each member."""

    name: ClassVar[str]
    input_fields: ClassVar[tuple[InputField[Any], ...]]
    property_fields: ClassVar[Mapping[str, Property[Any]]]
    hidden_properties: ClassVar[tuple[str, ...]]
    result_range: ClassVar[tuple[int, int]]
    region_names: ClassVar[tuple[str, ...] | None]
    properties: dict[str, Attribute]
    attributes: dict[str, Attribute]

    @property
    def results(self) -> Sequence[OpResult]: ...
    @property
    def regions(self) -> Sequence[Region]: ...
    @property
    def inputs(self) -> tuple[SSAValue | None, ...]: ...
    @property
    def tokens(self) -> tuple[SSAValue, ...]: ...
    @property
    def is_pure(self) -> bool: ...
    def input_field(self, index: int) -> InputField[Any]: ...
