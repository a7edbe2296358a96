"""What is known about one value before it is computed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, cast, final

from xdsl.ir import Attribute

from ..dims import Dim, Expr, ExpressionTooLarge, product
from ..dtypes import Array, DType
from ..support.errors import OpError
from ..support.lazy_numpy import np
from ..tensors.data import TensorData
from ..tensors.types import DeclaredShape, shape_text, tensor_type

Shape: TypeAlias = tuple[Dim, ...]

MAX_TRACKED_ELEMENTS = 128
"""Inference follows the elements of tensors up to this size."""


@dataclass(frozen=True)
class Ratio:
    """A float element that is one size divided by another. Floor or ceil of a ratio is a size again."""

    numerator: Dim
    denominator: Dim


class Contents(NamedTuple):
    """What is known of the tensors in a sequence or an optional. None is unknown."""

    length: Dim | None = None
    """How many there are. An optional has 0 or 1."""
    shape: DeclaredShape | None = None
    """What their shapes have in common."""

    def either(self, other: Contents) -> Contents:
        """What holds of a container that is this one or `other`."""
        length = self.length if self.length == other.length else None
        if self.length == 0 or other.length == 0:
            return Contents(length, other.shape if self.length == 0 else self.shape)
        if self.shape is None or other.shape is None or len(self.shape) != len(other.shape):
            return NO_CONTENTS if length is None else Contents(length)
        return Contents(length, tuple(a if a == b else None for a, b in zip(self.shape, other.shape)))

    def plus(self, shape: Shape | None) -> Contents:
        """The contents with one more tensor, of `shape`."""
        return Contents(
            None if self.length is None else self.length + 1, self.either(Contents(1, shape)).shape
        )

    def changed(self, change: Callable[[Dim], Dim | None]) -> Contents:
        """The contents with what `change` returns for each known size."""
        if self is NO_CONTENTS:
            return self
        length, *sizes = (None if dim is None else change(dim) for dim in (self.length, *(self.shape or ())))
        return Contents(length, None if self.shape is None else tuple(sizes))

    def within(self, is_kept: Callable[[Dim], bool]) -> Contents:
        """The contents with only the sizes that `is_kept` accepts."""
        return self.changed(lambda dim: dim if is_kept(dim) else None)


NO_CONTENTS = Contents()


@final
class Fact:
    """Element type, shape and, for a small tensor, its elements.

    `shape` is None when the rank is unknown. An unknown size is a symbol of its own, never None.
    `value` is a numeric array for a constant, or an object array of `Dim` for a symbolic value, where
    booleans are 0 and 1. A sequence or an optional has neither, and has `contents`.
    """

    __slots__ = ("_type", "contents", "dtype", "shape", "value")

    def __init__(
        self,
        dtype: DType,
        shape: Iterable[Dim] | None,
        value: Array | None = None,
        contents: Contents = NO_CONTENTS,
    ) -> None:
        self.dtype = dtype
        self.shape: Shape | None = None if shape is None else tuple(shape)
        self.value = value
        self.contents = contents
        self._type: Attribute | None = None

    @staticmethod
    def of_items(dtype: DType, shape: Sequence[int], items: Sequence[Dim | Ratio]) -> Fact:
        """The fact of a tensor whose elements, flat, are the symbolic `items`."""
        value = np.empty(len(items), object)
        value[:] = items
        return Fact(dtype, shape, value.reshape(shape))

    def reshaped(self, shape: Iterable[Dim] | None) -> Fact:
        """The same element type in another shape, with unknown elements."""
        return Fact(self.dtype, shape)

    def retyped(self, dtype: DType) -> Fact:
        """The same shape with another element type, and unknown elements."""
        return Fact(dtype, self.shape)

    @property
    def type(self) -> Attribute:
        """The tensor type that says as much of this fact as text can."""
        if self._type is None:
            self._type = tensor_type(self.dtype, self.shape)
        return self._type

    @property
    def rank(self) -> int | None:
        """The number of axes, or None if that is unknown."""
        return None if self.shape is None else len(self.shape)

    @property
    def size(self) -> Dim | None:
        """The number of elements. None when the rank is unknown, or the expression is past the limit."""
        try:
            return None if self.shape is None else product(self.shape)
        except ExpressionTooLarge:
            return None

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        """The shape if every size is a number, else None."""
        if self.shape is None or Expr in map(type, self.shape):
            return None
        return cast("tuple[int, ...]", self.shape)

    @property
    def constant(self) -> Array | None:
        """The elements if all are known numbers, else None."""
        return None if self.value is None or self.value.dtype.hasobject else self.value

    @property
    def ints(self) -> list[int] | None:
        """The elements of an integer or boolean constant, flat."""
        value = self.constant
        return None if value is None or self.dtype.is_float else list(map(int, value.ravel().tolist()))

    @property
    def items(self) -> list[Dim] | None:
        """The elements of an integer or boolean value, constant or symbolic, flat."""
        if self.value is None or self.dtype.is_float:
            return None
        return self.value.ravel().tolist() if self.value.dtype.hasobject else cast("list[Dim]", self.ints)

    @property
    def scalar(self) -> Any:
        """The one element of a constant as a Python number, or None."""
        value = self.constant
        return None if value is None or value.size != 1 else value.item()

    def require_rank(self, what: str, least: int, most: int | None = None) -> None:
        """Raise OpError, naming `what`, if the rank is known and outside [`least`, `most`].

        `most` defaults to `least`.
        """
        most = least if most is None else most
        if self.shape is not None and not least <= len(self.shape) <= most:
            bound = f"at least {least}" if len(self.shape) < least else f"at most {most}"
            wanted = least if least == most else bound
            raise OpError(f"{what} must have rank {wanted}, but has shape {shape_text(self.shape)}")

    def __repr__(self) -> str:
        return f"Fact({self.dtype}, {self.shape}{'' if self.value is None else f', {self.value.tolist()}'})"


def constant_fact(data: TensorData) -> Fact:
    """The fact of a constant. Its elements are read only if inference follows that many."""
    is_tracked = data.size <= MAX_TRACKED_ELEMENTS and data.dtype.is_native
    return Fact(data.dtype, data.shape, data.array() if is_tracked else None)


def normalize_axis(axis: int, rank: int, what: str = "axis") -> int:
    """`axis` counted from the front. Raises OpError, naming `what`, if it is out of range."""
    if not -rank <= axis < rank:
        valid = f"the valid range is [{-rank}, {rank - 1}]" if rank else "a scalar has no axes"
        raise OpError(f"{what} {axis} is out of range: {valid}")
    return axis % rank


def normalize_axes(axes: Iterable[int], rank: int) -> list[int]:
    """Each of `axes` counted from the front. Raises OpError if one is out of range or repeated."""
    written = [int(axis) for axis in axes]
    normal = [normalize_axis(axis, rank) for axis in written]
    if len(set(normal)) != len(normal):
        raise OpError(f"axes {written} name an axis twice")
    return normal
