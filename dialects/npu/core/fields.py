"""How an op class declares its operands and properties."""

from __future__ import annotations

from abc import abstractmethod
from array import array
from collections.abc import Sequence
from copy import copy
from functools import cache, cached_property, lru_cache
from typing import Any, Generic, Never, Protocol, Self, TypeVar, cast, overload

from xdsl.dialects import builtin
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

from ..dtypes import ANY, UNKNOWN, DType, DTypes
from ..support.errors import OpError
from ..support.lazy_numpy import np
from ..support.nominal import NominalMeta
from ..support.text import quote, text_of
from ..tensors.attributes import TensorAttr
from ..tensors.containers import ContainerType
from ..tensors.dense import float_text
from ..tensors.foreign import builtin_data
from ..tensors.types import OpaqueType

MANY = 2**31
"""As the largest number of operands or results: no limit."""

_T = TypeVar("_T")
_A = TypeVar("_A", bound=Attribute)


class _HasFields(Protocol):
    properties: dict[str, Attribute]

    @property
    def inputs(self) -> tuple[SSAValue | None, ...]: ...


class InputField(Generic[_T], metaclass=NominalMeta):
    """A data operand. All `shared` operands of an op have one element type, which is the op's own.

    `dtypes` of None admits any type at all, tensor or not. `or_non_tensor` adds sequences, optionals and
    opaque types to `dtypes`.
    """

    name: str
    index: int
    skippable = False

    def __init__(
        self, dtypes: DTypes | None = ANY, *, shared: bool = True, or_non_tensor: bool = False
    ) -> None:
        self.dtypes = dtypes
        self.shared = shared and dtypes is not None
        self.or_non_tensor = or_non_tensor

    def at(self, index: int) -> Self:
        """This field as the operand at `index`. A derived op may have an inherited one in another place."""
        if getattr(self, "index", index) != index:
            self = copy(self)
        self.index = index
        return self

    def admits(self, dtype: DType) -> bool:
        """Whether the operand may have `dtype`. A tensor whose element type is unknown is taken to fit."""
        if self.dtypes is None or dtype in self.dtypes or dtype is UNKNOWN:
            return True
        return self.or_non_tensor and isinstance(dtype.attribute, ContainerType | OpaqueType)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, op: None, owner: type) -> Self: ...
    @overload
    def __get__(self, op: _HasFields, owner: type) -> _T: ...
    def __get__(self, op: _HasFields | None, owner: type) -> Self | _T:
        return self if op is None else self.read(op.inputs)

    def __set__(self, op: _HasFields, value: Never) -> None:
        raise AttributeError(f"'{self.name}' is an operand; change it with set_operands, or with an Editor")

    @abstractmethod
    def read(self, inputs: tuple[SSAValue | None, ...]) -> _T:
        """This field's part of an op's `inputs`."""


class Input(InputField[SSAValue]):
    """An operand that must be given: `x = Input(FLOAT)`. Reading `op.x` gives its value."""

    def read(self, inputs: tuple[Any, ...]) -> SSAValue:
        return inputs[self.index]


class OptionalInput(InputField[SSAValue | None]):
    """An operand that may be left out, and then reads as None."""

    skippable = True

    def read(self, inputs: tuple[SSAValue | None, ...]) -> SSAValue | None:
        return inputs[self.index] if self.index < len(inputs) else None


class VariadicInput(InputField[tuple[SSAValue, ...]]):
    """The remaining operands: at least `least` of them."""

    def __init__(
        self, dtypes: DTypes | None = ANY, *, shared: bool = True, least: int = 1, skippable: bool = False
    ) -> None:
        super().__init__(dtypes, shared=shared)
        self.least = least
        self.skippable = skippable

    def read(self, inputs: tuple[SSAValue | None, ...]) -> tuple[SSAValue, ...]:
        return cast("tuple[SSAValue, ...]", inputs[self.index :])


REQUIRED: Any = object()
"""As a default: the property must be given."""


class Property(Generic[_T], metaclass=NominalMeta):
    """A property, read as a plain Python value. One without a default is required."""

    name: str
    description: str
    kind: type[Any]

    def __init__(self, default: _T = REQUIRED, *, choices: Sequence[_T] = ()) -> None:
        self.default = default
        self.choices = tuple(choices)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def optional(self) -> Property[_T | None]:
        """Let the property be absent, and then read as None. Returns the property itself."""
        optional = cast("Property[_T | None]", self)
        optional.default = None
        return optional

    @overload
    def __get__(self, op: None, owner: type) -> Self: ...
    @overload
    def __get__(self, op: _HasFields, owner: type) -> _T: ...
    def __get__(self, op: _HasFields | None, owner: type) -> Self | _T:
        if op is None:
            return self
        if (attribute := op.properties.get(self.name)) is None:
            return self.default
        decoded = None if self.choices else vars(attribute).get(self.description)
        return self.read(attribute) if decoded is None else decoded

    def __set__(self, op: _HasFields, value: _T | Attribute) -> None:
        """Set the property, or with None remove it. The result types stay, so verify the op afterwards."""
        if value is not None:
            op.properties[self.name] = self.encode(self.read(self.attribute_for(value)))
        elif self.default is REQUIRED:
            raise OpError(f"'{self.name}' is required, so it can't be None")
        else:
            op.properties.pop(self.name, None)

    def attribute_for(self, value: Any) -> Attribute:
        """The attribute for a Python value or an xDSL attribute. Raises OpError if it doesn't fit."""
        if Attribute in type(cast("object", value)).__mro__:
            return self.encode(self.read(value))
        try:
            return self.encode(value)
        except (TypeError, ValueError, OverflowError, VerifyException):
            raise OpError(f"'{self.name}' must be {self.description}, not {value!r}") from None

    def admits(self, value: object) -> bool:
        """Whether `encode` can take this Python value."""
        return isinstance(value, self.kind)

    def read(self, attribute: Attribute) -> _T:
        """The Python value of `attribute`. Raises OpError if this property can't have that value."""
        # Decoding costs more than most of what is done with the value, so it is kept on the attribute.
        memo = vars(attribute)
        value: Any = memo.get(self.description)
        if value is None:
            if (value := self.decode(attribute)) is None:
                raise OpError(f"'{self.name}' must be {self.description}, not {attribute}")
            if value is not attribute:
                memo[self.description] = value
        if self.choices and value not in self.choices:
            choices = ", ".join(map(self.text, self.choices))
            raise OpError(f"'{self.name}' must be one of {choices}, not {self.text(value)}")
        return value

    @abstractmethod
    def decode(self, attribute: Attribute) -> _T | None:
        """The Python value of `attribute`, or None if the attribute is of another kind."""

    @abstractmethod
    def encode(self, value: _T) -> Attribute:
        """The attribute for `value`. Equal values should give one object, which lets rules be cached."""

    def text(self, value: _T) -> str:
        """`value` as the custom syntax spells it."""
        return str(value)


@cache
def field_names(owner: type) -> list[str]:
    """The names of the operands and properties that `owner` itself declares. Each base is searched once."""
    kinds = {InputField, Property}
    return [
        name
        for name, member in vars(owner).items()
        if not kinds.isdisjoint(type(cast("object", member)).__mro__)
    ]


def _int_of(attribute: Attribute) -> int | None:
    if type(attribute) is not builtin.IntegerAttr:
        return None
    value = attribute.value.data
    if value == -1 and attribute.type == builtin.i1:
        return 1
    return value if -(2**63) <= value < 2**63 else None


def _float_of(attribute: Attribute) -> float | None:
    if type(attribute) is builtin.FloatAttr:
        with np.errstate(over="ignore"):
            return float(np.float32(attribute.value.data))
    return None if (whole := _int_of(attribute)) is None else float(np.float32(whole))


def _elements(attribute: Attribute) -> Sequence[Attribute] | None:
    if isinstance(attribute, builtin.DenseArrayBase):
        return cast("builtin.DenseArrayBase", attribute).get_attrs()
    return cast("builtin.ArrayAttr", attribute).data if isinstance(attribute, builtin.ArrayAttr) else None


@lru_cache(maxsize=4096)
def int_attr(value: int) -> Attribute:
    """The i64 attribute for `value`: one object for equal values."""
    if value != int(value):
        raise ValueError(f"{value!r} is no whole number")
    return builtin.IntegerAttr(int(value), builtin.i64)


@lru_cache(maxsize=1024)
def _float_attr(bits: bytes) -> Attribute:
    return builtin.FloatAttr(float(np.frombuffer(bits, np.float32)[0]), builtin.f32)


@lru_cache(maxsize=1024)
def _string_attr(value: object) -> Attribute:
    if not isinstance(value, str):
        raise TypeError(f"{value!r} is no string")
    return builtin.StringAttr(value)


class IntProperty(Property[int]):
    """A 64-bit integer: `axis = IntProperty(-1)`."""

    description = "a 64-bit integer"
    kind = int

    def decode(self, attribute: Attribute) -> int | None:
        return _int_of(attribute)

    def encode(self, value: int) -> Attribute:
        return int_attr(value)


class BoolProperty(Property[bool]):
    """True or false. ONNX's 0 and 1 are taken too."""

    description = "true or false"
    kind = int
    _ATTRIBUTES = tuple(builtin.IntegerAttr.from_bool(value) for value in (False, True))

    def decode(self, attribute: Attribute) -> bool | None:
        return bool(value) if (value := _int_of(attribute)) in (0, 1) else None

    def encode(self, value: bool) -> Attribute:
        return self._ATTRIBUTES[bool(value)]

    def text(self, value: bool) -> str:
        return "true" if value else "false"


class FloatProperty(Property[float]):
    """An f32, as in ONNX."""

    description = "a number"
    kind = float

    def __init__(self, default: float = REQUIRED) -> None:
        super().__init__(array("f", [default])[0] if isinstance(default, float) else default)

    def decode(self, attribute: Attribute) -> float | None:
        return _float_of(attribute)

    def encode(self, value: float) -> Attribute:
        return _float_attr(np.float32(value).tobytes())

    def text(self, value: float) -> str:
        single = np.float32(value)
        if np.isfinite(single) and np.float32(float(text := float_text(single))) == single:
            return text
        return f"0x{int.from_bytes(single.tobytes(), 'little'):08X} : f32"


class StringProperty(Property[str]):
    """A string: `mode = StringProperty("edge", choices=("edge", "wrap"))`."""

    description = "a string"
    kind = str

    def decode(self, attribute: Attribute) -> str | None:
        return text_of(attribute)

    def encode(self, value: str) -> Attribute:
        return _string_attr(value)

    def text(self, value: str) -> str:
        return quote(value)


class _ListProperty(Property[tuple[_T, ...]]):
    element_kind: type[Property[_T]]

    @cached_property
    def _element(self) -> Property[_T]:
        return self.element_kind()

    def admits(self, value: object) -> bool:
        return isinstance(value, tuple) and all(map(self._element.admits, cast("tuple[object, ...]", value)))

    def decode(self, attribute: Attribute) -> tuple[_T, ...] | None:
        if (elements := _elements(attribute)) is None:
            return None
        values = tuple(value for value in map(self._element.decode, elements) if value is not None)
        return values if len(values) == len(elements) else None

    def encode(self, value: Sequence[_T]) -> Attribute:
        return builtin.ArrayAttr(map(self._element.encode, value))

    def text(self, value: tuple[_T, ...]) -> str:
        return f"[{', '.join(map(self._element.text, value))}]"


@lru_cache(maxsize=4096)
def ints_attr(values: tuple[int, ...]) -> Attribute:
    """The array attribute for `values`: one object for equal lists."""
    return builtin.ArrayAttr(map(int_attr, values))


class IntsProperty(_ListProperty[int]):
    """A list of 64-bit integers, read as a tuple."""

    description = "a list of integers"
    element_kind = IntProperty

    def encode(self, value: Sequence[int]) -> Attribute:
        return ints_attr(tuple(value))


class FloatsProperty(_ListProperty[float]):
    """A list of f32, read as a tuple."""

    description = "a list of numbers"
    element_kind = FloatProperty


class StringsProperty(_ListProperty[str]):
    """A list of strings, read as a tuple."""

    description = "a list of strings"
    element_kind = StringProperty


class AttributeProperty(Property[_A]):
    """An attribute of a given class, read as itself."""

    def __init__(self, kind: type[_A], description: str) -> None:
        super().__init__()
        self.kind = kind
        self.description = description

    def decode(self, attribute: Attribute) -> _A | None:
        return cast("_A", attribute) if self.admits(attribute) else None

    def encode(self, value: _A) -> Attribute:
        if not self.admits(value):
            raise OpError(f"'{self.name}' must be {self.description}, not {value}")
        return value


class TensorProperty(AttributeProperty[TensorAttr]):
    """A constant tensor. A builtin `dense<…>` is taken too, and becomes our own attribute."""

    def __init__(self, description: str) -> None:
        super().__init__(TensorAttr, description)

    def decode(self, attribute: Attribute) -> TensorAttr | None:
        data = builtin_data(attribute)
        return super().decode(attribute) if data is None else TensorAttr.of(data)
