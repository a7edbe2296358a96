"""Tensor types with symbolic dimensions, and the dialect's own types."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, NoneAttr, TensorType, UnrankedTensorType
from xdsl.ir import Attribute, Data, Operation, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..dims import Dim, Expr, parse_dim
from ..dtypes import DType, dtype_of_element, foreign
from ..support.errors import OpError
from ..support.limits import MAX_RANK, MAX_SIZE
from ..support.text import count, parse_text, quote

DeclaredShape: TypeAlias = tuple[Dim | None, ...]


@irdl_attr_definition
class TokenType(ParametrizedAttribute, TypeAttribute):
    """A control edge: it orders ops and carries no data."""

    name = "npu.token"


TOKEN = TokenType()


@irdl_attr_definition
class OpaqueType(Data[str], TypeAttribute):
    """An ONNX type that the dialect doesn't define, such as a map. Empty when unknown."""

    name = "npu.opaque"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parse_text(parser, "a type")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{quote(self.data)}>")


UNKNOWN_TYPE = OpaqueType("")
"""The type of a value that may be anything, tensor or not."""


@irdl_attr_definition
class DimsAttr(Data[DeclaredShape]):
    """A tensor's encoding: one expression, or `?`, for each of its `?` in order."""

    name = "npu.dims"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> DeclaredShape:
        def entry() -> Dim | None:
            return None if parser.parse_optional_punctuation("?") else parse_dim(parser)

        return tuple(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, entry))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{', '.join(map(dim_text, self.data))}>")


def dim_text(dim: Dim | None) -> str:
    """A size as text shows it, which is `?` for one that text can't spell."""
    return "?" if dim is None or (isinstance(dim, Expr) and not dim.is_named) else str(dim)


def shape_text(shape: Sequence[Dim | None] | None) -> str:
    """A shape for a message, such as `[n, 3, ?]` or `unranked`."""
    return "unranked" if shape is None else f"[{', '.join(map(dim_text, shape))}]"


class TensorSpec(NamedTuple):
    """What a type declares. None is an unknown rank or size."""

    dtype: DType
    shape: DeclaredShape | None


def tensor_type(dtype: DType, shape: Sequence[Dim | None] | None) -> Attribute:
    """The interned type. A size that text can't spell becomes `?`."""
    if shape is None:
        return _tensor_type(dtype, None)
    return _tensor_type(dtype, tuple(None if isinstance(d, Expr) and not d.is_named else d for d in shape))


@lru_cache(maxsize=16384)
def _tensor_type(dtype: DType, shape: DeclaredShape | None) -> Attribute:
    if dtype.kind == "foreign":
        return dtype.attribute
    if shape is None:
        return UnrankedTensorType(dtype.attribute)
    dynamic = tuple(dim for dim in shape if not isinstance(dim, int))
    encoding = DimsAttr(dynamic) if any(dim is not None for dim in dynamic) else NoneAttr()
    return TensorType(dtype.attribute, [d if isinstance(d, int) else DYNAMIC_INDEX for d in shape], encoding)


def spec_of(attribute: Attribute) -> TensorSpec:
    """The element type and the shape of a type. Raises OpError when its encoding doesn't fit its shape."""
    # Hashing a type costs more than most shape rules, so the answer is kept on the instance.
    memo = vars(attribute)
    if (spec := memo.get("_npu_spec")) is None:
        spec = memo["_npu_spec"] = _read_spec(attribute)
    return spec


def _read_spec(attribute: Attribute) -> TensorSpec:
    if type(attribute) not in (TensorType, UnrankedTensorType):
        return TensorSpec(foreign(attribute), None)
    tensor = cast("TensorType[Attribute] | UnrankedTensorType[Attribute]", attribute)
    if (dtype := dtype_of_element(tensor.element_type)) is None:
        return TensorSpec(foreign(attribute), None)
    if isinstance(tensor, UnrankedTensorType):
        return TensorSpec(dtype, None)
    sizes = tensor.get_shape()
    dynamic = sizes.count(DYNAMIC_INDEX)
    entries = tensor.encoding.data if isinstance(tensor.encoding, DimsAttr) else (None,) * dynamic
    if len(entries) != dynamic:
        raise OpError(f"{attribute} has {count(dynamic, 'dynamic size')}, but #npu.dims lists {len(entries)}")
    remaining = iter(entries)
    shape = tuple(next(remaining) if size == DYNAMIC_INDEX else size for size in sizes)
    check_shape(shape)
    return TensorSpec(dtype, shape)


def check_shape(shape: Sequence[Dim | None]) -> None:
    """Raise OpError if the rank is past the limit, or a size is negative or past 64 bits."""
    if len(shape) > MAX_RANK:
        raise OpError(f"rank {len(shape)} is past the limit of {MAX_RANK}")
    for dim in shape:
        if isinstance(dim, int) and not 0 <= dim <= MAX_SIZE:
            fault = "negative" if dim < 0 else "past 64 bits"
            raise OpError(f"the shape {shape_text(shape)} has a size that is {fault}")


def fits_shape(sizes: Sequence[Dim | None], declared: Sequence[Dim | None] | None) -> bool:
    """Whether `sizes` has the rank of `declared`, and each size that `declared` gives as a number."""
    if declared is None:
        return True
    numbers_agree = all(size == dim for size, dim in zip(sizes, declared) if isinstance(dim, int))
    return len(sizes) == len(declared) and numbers_agree


def has_foreign_encoding(attribute: Attribute) -> bool:
    """Whether a type has another dialect's encoding. We can't keep that true, so we never change the type."""
    if type(attribute) is not TensorType:
        return False
    return type(attribute.encoding) not in (NoneAttr, DimsAttr)


def dtype_of(value: SSAValue) -> DType:
    """The element type of `value`."""
    return spec_of(value.type).dtype


def retyped(declared: Attribute, dtype: DType) -> Attribute:
    """The type with the shape of `declared` and elements of `dtype`."""
    return tensor_type(dtype, spec_of(declared).shape)


def is_tensor_cast(op: Operation) -> bool:
    """Whether `op` is xDSL's `tensor.cast`. It goes by its name, since that dialect is slow to import."""
    return op.name == "tensor.cast"
