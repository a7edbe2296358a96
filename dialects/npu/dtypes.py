"""Element types, and how NumPy holds and rounds them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from xdsl.dialects import builtin
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition

from .support.errors import OpError
from .support.lazy_numpy import np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
else:
    Array = Any


@dataclass(frozen=True, eq=False)
class DType:
    """An element type. There is one object for each, so compare with `is`.

    "compact" types hold quantized values and their scales. They can be converted, quantized and rearranged,
    but have no arithmetic. "stored" types can only be carried through a model. "foreign" stands for a whole
    type that is no tensor of ours, such as a token or a sequence.
    """

    name: str
    attribute: Attribute
    kind: Literal["bool", "signed", "unsigned", "float", "compact", "stored", "foreign", "unknown"]
    bits: int = 0
    code: int = 0
    """ONNX's number for the type, which some of its attributes hold."""
    numpy_name: str = ""

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """NumPy's type for the elements. Raises OpError if the element type is unknown."""
        if self is UNKNOWN:
            raise OpError("needs an element type that the model leaves unknown; declare it in value_info")
        return np.dtype(self.numpy_name if self.is_native else getattr(_ml_dtypes(), self.numpy_name))

    @cached_property
    def is_native(self) -> bool:
        """Whether NumPy has the type without ml_dtypes, which is slow to import."""
        is_extension = self.kind == "compact" or self.numpy_name.startswith(("bfloat", "float8"))
        return self.numpy_name != "" and not is_extension

    @property
    def is_packed(self) -> bool:
        """Whether several elements share a byte in a file. In an array each has its own."""
        return 0 < self.bits < 8

    @property
    def carrier(self) -> DType:
        """The type with arithmetic that holds a compact type's values. For any other type, that type."""
        return _CARRIERS.get(self, self)

    @property
    def is_float(self) -> bool:
        """Whether this is a float type that has arithmetic."""
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        """Whether this is a signed or an unsigned integer type that has arithmetic. `i1` isn't."""
        return self.kind in ("signed", "unsigned")

    @property
    def is_narrow(self) -> bool:
        """Whether this is a float of fewer than 32 bits."""
        return self.kind == "float" and self.bits < 32

    @cached_property
    def info(self) -> Any:
        """NumPy's `finfo` or `iinfo`."""
        if self.carrier.is_integer:
            return np.iinfo(self.numpy) if self.is_native else _ml_dtypes().iinfo(self.numpy)
        return np.finfo(self.numpy) if self.is_native else _ml_dtypes().finfo(self.numpy)

    def holds(self, other: DType) -> bool:
        """Whether every value of `other` is also a value of this type."""
        if other is self or (other is BOOL and self in NUMERIC):
            return True
        if other.carrier.is_integer and self.carrier.is_integer:
            return self.info.min <= other.info.min and other.info.max <= self.info.max
        if other is F8E8M0FNU:
            return self in (BF16, F32, F64)
        if other.kind == "compact":
            return self.is_float and self.bits > 8
        if other.is_integer and self.is_float:
            return self.bits > 8 and other.bits - (other.kind == "signed") <= _SIGNIFICANT_BITS[self.name]
        return other.is_float and self.is_float and other.bits < self.bits

    def __repr__(self) -> str:
        return self.name


@irdl_attr_definition
class UnknownType(ParametrizedAttribute, TypeAttribute):
    """The element type of a tensor that comes from an opaque op, where nothing in the model reveals it."""

    name = "npu.unknown"


UNKNOWN = DType("!npu.unknown", UnknownType(), "unknown")
"""Some element type. Two tensors that have it need not agree, unless they are shared operands of one op."""


def _ml_dtypes() -> Any:
    return import_module("ml_dtypes")


def _unsigned(bits: int) -> Attribute:
    return builtin.IntegerType(bits, builtin.Signedness.UNSIGNED)


BOOL = DType("i1", builtin.i1, "bool", 8, 9, "bool")
I8 = DType("i8", builtin.i8, "signed", 8, 3, "int8")
I16 = DType("i16", builtin.i16, "signed", 16, 5, "int16")
I32 = DType("i32", builtin.i32, "signed", 32, 6, "int32")
I64 = DType("i64", builtin.i64, "signed", 64, 7, "int64")
UI8 = DType("ui8", _unsigned(8), "unsigned", 8, 2, "uint8")
UI16 = DType("ui16", _unsigned(16), "unsigned", 16, 4, "uint16")
UI32 = DType("ui32", _unsigned(32), "unsigned", 32, 12, "uint32")
UI64 = DType("ui64", _unsigned(64), "unsigned", 64, 13, "uint64")
F16 = DType("f16", builtin.f16, "float", 16, 10, "float16")
BF16 = DType("bf16", builtin.bf16, "float", 16, 16, "bfloat16")
F32 = DType("f32", builtin.f32, "float", 32, 1, "float32")
F64 = DType("f64", builtin.f64, "float", 64, 11, "float64")
F8E4M3FN = DType("f8E4M3FN", builtin.Float8E4M3FNType(), "float", 8, 17, "float8_e4m3fn")
F8E4M3FNUZ = DType("f8E4M3FNUZ", builtin.Float8E4M3FNUZType(), "float", 8, 18, "float8_e4m3fnuz")
F8E5M2 = DType("f8E5M2", builtin.Float8E5M2Type(), "float", 8, 19, "float8_e5m2")
F8E5M2FNUZ = DType("f8E5M2FNUZ", builtin.Float8E5M2FNUZType(), "float", 8, 20, "float8_e5m2fnuz")
UI4 = DType("ui4", _unsigned(4), "compact", 4, 21, "uint4")
I4 = DType("i4", builtin.IntegerType(4), "compact", 4, 22, "int4")
F4E2M1FN = DType("f4E2M1FN", builtin.Float4E2M1FNType(), "compact", 4, 23, "float4_e2m1fn")
F8E8M0FNU = DType("f8E8M0FNU", builtin.Float8E8M0FNUType(), "compact", 8, 24, "float8_e8m0fnu")
UI2 = DType("ui2", _unsigned(2), "compact", 2, 25, "uint2")
I2 = DType("i2", builtin.IntegerType(2), "compact", 2, 26, "int2")

_CARRIERS = {UI4: UI8, I4: I8, F4E2M1FN: F32, F8E8M0FNU: F32, UI2: UI8, I2: I8}
_SIGNIFICANT_BITS = {"bf16": 8, "f16": 11, "f32": 24, "f64": 53}
_STORED = (
    DType("complex<f32>", builtin.ComplexType(builtin.f32), "stored", 64, 14),
    DType("complex<f64>", builtin.ComplexType(builtin.f64), "stored", 128, 15),
)

DTypes: TypeAlias = frozenset[DType]
BOOLEAN = frozenset({BOOL})
INDEX = frozenset({I32, I64})
INTEGER = frozenset({I8, I16, I32, I64, UI8, UI16, UI32, UI64})
FLOAT8 = frozenset({F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ})
FLOAT = frozenset({F16, BF16, F32, F64}) | FLOAT8
NUMERIC = INTEGER | FLOAT
ANY = NUMERIC | BOOLEAN
COMPACT = frozenset(_CARRIERS)
RUNNABLE = ANY | COMPACT
"""Every type that an array can hold. Most ops take only `ANY`."""

BY_NAME: Mapping[str, DType] = {d.name: d for d in sorted([*RUNNABLE, *_STORED], key=lambda d: d.code)}
BY_CODE: Mapping[int, DType] = {dtype.code: dtype for dtype in BY_NAME.values()}
_BY_ATTRIBUTE = {dtype.attribute: dtype for dtype in (*BY_NAME.values(), UNKNOWN)}
_BY_NUMPY_NAME = {dtype.numpy_name: dtype for dtype in RUNNABLE}
_foreign: dict[Attribute, DType] = {}


def dtype_of_element(element: Attribute) -> DType | None:
    """The element type that the MLIR type `element` stands for, or None if the dialect lacks it."""
    return _BY_ATTRIBUTE.get(element)


def foreign(whole_type: Attribute) -> DType:
    """The one DType that stands for `whole_type`, which is no tensor of ours."""
    known = _foreign.get(whole_type)
    return known or _foreign.setdefault(whole_type, DType(str(whole_type), whole_type, "foreign"))


@lru_cache(maxsize=64)
def dtype_of_numpy(dtype: np.dtype[Any]) -> DType | None:
    """The element type for NumPy's `dtype`, or None if the dialect can't compute with it."""
    return _BY_NUMPY_NAME.get(dtype.name)


def widen(array: Array) -> Array:
    """Narrow floats as f32, and compact types in their carriers, both exactly. Anything else is unchanged."""
    dtype = dtype_of_numpy(array.dtype)
    if dtype in COMPACT:
        return array.astype(_CARRIERS[dtype].numpy)
    return array.astype(np.float32) if dtype is not None and dtype.is_narrow else array


def round_to(array: ArrayLike, dtype: DType) -> Array:
    """`array` converted to `dtype`, with floats rounded once, to nearest even."""
    source: Array = np.asarray(array)
    if source.dtype == dtype.numpy:
        return source
    with np.errstate(all="ignore"):
        is_below_f32 = dtype.carrier.is_float and dtype.bits < 32
        if is_below_f32 and source.dtype.itemsize >= 4 and source.dtype != np.float32:
            source = _to_f32_rounding_to_odd(source)
        return widen(source).astype(dtype.numpy, copy=False)


def _to_f32_rounding_to_odd(array: Array) -> Array:
    """`array` as f32, with an odd last bit where something was dropped, so that rounding again is right."""
    exact: Array = array.astype(np.float64 if array.dtype.itemsize < 8 else np.longdouble)
    near: Array = exact.astype(np.float32)
    toward = np.where(exact > near, np.float32(np.inf), np.float32(-np.inf))
    wrong = np.isfinite(near) & (near != exact) & (near.view(np.uint32) & 1 == 0)
    return np.where(wrong, np.nextafter(near, toward), near)
