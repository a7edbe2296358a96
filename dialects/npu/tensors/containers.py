"""The types that hold tensors: sequences and optionals. They give an element type, and no shape."""

from __future__ import annotations

from xdsl.ir import Attribute, Data, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..dtypes import ANY, UNKNOWN, DType, dtype_of_element, foreign
from .types import UNKNOWN_TYPE

HELD_ELEMENTS = ANY | {UNKNOWN}
"""The element types of the tensors in a container."""


class ContainerType(Data[Attribute], TypeAttribute):
    """The base of the container types. `data` is an element type, or for an optional also a sequence."""

    @classmethod
    def can_hold(cls, held: DType) -> bool:
        """Whether there is a container of this kind for values whose `DType` is `held`."""
        return held in HELD_ELEMENTS

    @classmethod
    def of(cls, held: DType) -> DType:
        """The `DType` that stands for a container of values whose `DType` is `held`."""
        return foreign(cls(held.attribute))

    @classmethod
    def held_by(cls, container: DType) -> DType | None:
        """The `DType` of the values in `container`, or None if that is no container of this kind."""
        return _dtype_for(container.attribute.data) if isinstance(container.attribute, cls) else None

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Attribute:
        with parser.in_angle_brackets():
            start, held = parser.pos, parser.parse_type()
            if not cls.can_hold(_dtype_for(held)):
                parser.raise_error(f"!{cls.name} takes an element type such as f32, not {held}", start)
        return held

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_attribute(self.data)


@irdl_attr_definition
class SequenceType(ContainerType):
    """A list of tensors of one element type and any shapes: `!npu.sequence<f32>`."""

    name = "npu.sequence"


@irdl_attr_definition
class OptionalType(ContainerType):
    """A tensor or a sequence that may be absent: `!npu.optional<!npu.sequence<f32>>`."""

    name = "npu.optional"

    @classmethod
    def can_hold(cls, held: DType) -> bool:
        return held in HELD_ELEMENTS or isinstance(held.attribute, SequenceType)


def _dtype_for(held: Attribute) -> DType:
    return dtype_of_element(held) or foreign(held)


def is_container(dtype: DType) -> bool:
    """Whether `dtype` stands for a sequence or an optional."""
    return dtype.kind == "foreign" and isinstance(dtype.attribute, ContainerType)


def innermost(dtype: DType) -> DType:
    """The element type of the tensors in a container. For any other type, `dtype` itself."""
    held = ContainerType.held_by(dtype) if dtype.kind == "foreign" else None
    return dtype if held is None else innermost(held)


def is_open(dtype: DType) -> bool:
    """Whether the element type is unknown, also inside a container, or the whole type is."""
    if dtype.kind != "foreign":
        return dtype is UNKNOWN
    return innermost(dtype) is UNKNOWN or dtype.attribute == UNKNOWN_TYPE
