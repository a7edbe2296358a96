"""What an expansion is written with: terms, which stand for tensors, and the builder that combines them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, TypeAlias

from xdsl.ir import Attribute

from ..core.op import NpuOp
from ..dims import Dim
from ..dtypes import F32, I64, Array, DType, round_to
from ..inference import UNRANKED, Fact, Inference, Shape, normalize_axis
from ..support.errors import NpuError
from ..support.lazy_numpy import np
from ..tensors.data import TensorData
from ..tensors.types import tensor_type
from .cast import CastOp
from .common.checks import shape_of_rank
from .math.arithmetic import AbsOp, AddOp, DivOp, MulOp, NegOp, SubOp
from .math.logic import AndOp, EqualOp, GreaterOp, LessOp, NotOp, OrOp, WhereOp
from .math.matrix import MatMulOp
from .tensor.assembly import ConcatOp, GatherOp
from .tensor.shapes import RangeOp, ShapeOp
from .tensor.views import ReshapeOp, SliceOp, SplitOp, TransposeOp, UnsqueezeOp

Size: TypeAlias = "int | Term"
"""A number, or else an i64 term of shape [1] that holds the size at run time. Both take `+ - * //`."""


class NeedsShape(NpuError):
    """Which ops make up an expansion depends on a rank or a size that isn't known."""


class Term:
    """A tensor in an expansion. Its operators add ops, and a Python number takes the term's element type."""

    def __init__(self, build: Builder, fact: Fact, held: Any = None) -> None:
        self.build = build
        self.fact = fact
        self.held = held
        """The builder's own: an array in a kernel, and a value in a graph."""

    @property
    def dtype(self) -> DType:
        """The element type."""
        return self.fact.dtype

    @property
    def shape(self) -> Shape:
        """The sizes, to compare and not to compute with. Raises NeedsShape where `fact.shape` is None."""
        if self.fact.shape is None:
            raise NeedsShape(UNRANKED)
        return tuple(map(self.build.facts.resolve, self.fact.shape))

    @property
    def rank(self) -> int:
        """The number of axes. Raises NeedsShape if that is unknown."""
        return len(self.shape)

    def having(self, shape: Sequence[Dim] | None) -> Term:
        """The same term, required to have `shape`, which inference then learns. None requires nothing."""
        if shape is None:
            return self
        own = None if self.fact.shape is None else self.shape
        merged = self.build.facts.unify_shapes(own, tuple(shape), "a tensor and what the operands call for")
        return Term(self.build, Fact(self.dtype, merged, self.fact.value), self.held)

    def ranked(self, rank: int, what: str) -> Term:
        """The same term, required to have this rank. `what` names it in the OpError."""
        return self.having(shape_of_rank(self.build.facts, self.fact, rank, what))

    def size(self, axis: int) -> Size:
        """The length of `axis`, which is read at run time unless it is a known number."""
        dim = None if self.fact.shape is None else self.shape[normalize_axis(axis, self.rank)]
        if isinstance(dim, int):
            return dim
        return self.build.add(ShapeOp, self).gather(0, self.build.constant([axis]))

    def static_size(self, axis: int) -> int:
        """The length of `axis`. Raises NeedsShape unless it is a known number."""
        if isinstance(size := self.size(axis), int):
            return size
        raise NeedsShape(f"the size of axis {axis} of an operand is not a known number")

    def cast(self, dtype: DType) -> Term:
        """The term converted to `dtype`, or the term itself if it has that type."""
        if dtype is self.dtype:
            return self
        return self.build.add_op(CastOp, [self], {}, [tensor_type(dtype, None)])[0]

    def gather(self, axis: int, indices: Term) -> Term:
        """The entries at `indices` along `axis`."""
        return self.build.add(GatherOp, self, indices, axis=axis)

    def reshape(self, *sizes: Size) -> Term:
        """As in ONNX: a 0 copies the size at its position, and a -1 is whatever is left."""
        return self.build.add(ReshapeOp, self, self.build.vector(*sizes))

    def transpose(self, *order: int) -> Term:
        """The term with its axes in this order."""
        return self.build.add(TransposeOp, self, perm=order)

    def unsqueeze(self, *axes: int) -> Term:
        """The term with axes of size 1 at these positions of the result."""
        return self.build.add(UnsqueezeOp, self, self.build.constant(axes))

    def slice(self, axis: int, start: Size, end: Size | None = None) -> Term:
        """`start:end` along `axis`."""
        bounds = start, I64.info.max if end is None else end, axis
        return self.build.add(SliceOp, self, *map(self.build.vector, bounds))

    def split(self, axis: int, *sizes: Size) -> list[Term]:
        """The parts of these sizes along `axis`."""
        return self.build.add_op(SplitOp, [self, self.build.vector(*sizes)], {"axis": axis}, len(sizes))

    def like(self, other: Term | float) -> Term:
        """`other`, as a constant of this term's element type if it is a number."""
        return other if isinstance(other, Term) else self.build.constant(other, self.dtype)

    def apply(
        self, op_class: type[NpuOp], *others: Term | float | list[int] | None, **properties: object
    ) -> Term:
        """The result of an op on this term and the `others`, of which a list is a vector of i64."""
        rest = [
            None
            if other is None
            else self.build.constant(other)
            if isinstance(other, list)
            else self.like(other)
            for other in others
        ]
        return self.build.add(op_class, self, *rest, **properties)

    def widened(self) -> Term:
        """The term in f32 if it is a narrow float, which is how kernels compute."""
        return self.cast(F32) if self.dtype.is_narrow else self

    def scaled(self, factor: float) -> Term:
        """The term times `factor`, without an op if that is 1."""
        return self if factor == 1 else self * factor

    def where(self, condition: Term, otherwise: Term | float) -> Term:
        """The term where `condition` is true, and `otherwise` elsewhere."""
        return condition.apply(WhereOp, self, self.like(otherwise))

    def equals(self, other: Term | float) -> Term:
        """True where the term and `other` are equal."""
        return self.apply(EqualOp, other)

    def swapped(self, first: int, second: int) -> Term:
        """The term with two axes exchanged, without an op if they are the same."""
        order = list(range(self.rank))
        order[first], order[second] = order[second], order[first]
        return self if order == sorted(order) else self.transpose(*order)

    def __neg__(self) -> Term:
        return self.apply(NegOp)

    def __abs__(self) -> Term:
        return self.apply(AbsOp)

    def __lt__(self, other: Term | float) -> Term:
        return self.apply(LessOp, other)

    def __gt__(self, other: Term | float) -> Term:
        return self.apply(GreaterOp, other)

    def __and__(self, other: Term) -> Term:
        return self.apply(AndOp, other)

    def __or__(self, other: Term) -> Term:
        return self.apply(OrOp, other)

    def __invert__(self) -> Term:
        return self.apply(NotOp)

    def __add__(self, other: Term | float) -> Term:
        if other == 0 and self.dtype.is_integer:
            return self
        return self.build.add(AddOp, self, self.like(other))

    def __sub__(self, other: Term | float) -> Term:
        return self.build.add(SubOp, self, self.like(other))

    def __rsub__(self, other: float) -> Term:
        return self.like(other) - self

    def __mul__(self, other: Term | float) -> Term:
        return self.build.add(MulOp, self, self.like(other))

    def __truediv__(self, other: Term | float) -> Term:
        return self.build.add(DivOp, self, self.like(other))

    def __rtruediv__(self, other: float) -> Term:
        return self.like(other) / self

    def __matmul__(self, other: Term) -> Term:
        return self.build.add(MatMulOp, self, other)

    __radd__ = __add__
    __rmul__ = __mul__
    # On integers npu.div truncates, which for sizes is the floor.
    __floordiv__ = __truediv__
    __rfloordiv__ = __rtruediv__


class Builder(ABC):
    """Takes the ops of an expansion. One builder infers them, one runs them, and one puts them in a graph."""

    def __init__(self, facts: Inference, wanted: Sequence[bool]) -> None:
        self.facts = facts
        self._wanted = wanted

    def wants(self, index: int) -> bool:
        """Whether result `index` is needed. An expansion may give None for one that isn't."""
        return index < len(self._wanted) and self._wanted[index]

    @abstractmethod
    def add_op(
        self,
        op_class: type[NpuOp],
        operands: Sequence[Term | None],
        properties: Mapping[str, object],
        results: int | Sequence[Attribute] | None = None,
    ) -> list[Term]:
        """The results of an op without regions. `results` is their number or their types."""

    @abstractmethod
    def add_constant(self, data: TensorData) -> Term:
        """The term for a constant that holds `data`."""

    def data_of(self, term: Term) -> TensorData | None:
        """The data of `term` if that is a constant in a graph, which an expansion may then rework itself."""
        return None

    def add(self, op_class: type[NpuOp], *operands: Term | None, **properties: object) -> Term:
        """The one result of an op. An operand or a property that is None is left out."""
        return self.add_op(op_class, operands, properties)[0]

    def constant(self, value: Array | Sequence[float] | float, dtype: DType | None = None) -> Term:
        """A constant. Python numbers become i64 unless there is a `dtype`."""
        keeps_type = dtype is None and isinstance(value, np.ndarray)
        return self.add_constant(
            TensorData.of(np.asarray(value) if keeps_type else round_to(value, dtype or I64))
        )

    def concat(self, axis: int, *parts: Term) -> Term:
        """`parts` joined along `axis`."""
        return parts[0] if len(parts) == 1 else self.add(ConcatOp, *parts, axis=axis)

    def dim(self, size: Size) -> Dim:
        """What inference knows of `size`, to compare with the entries of a shape."""
        if isinstance(size, int):
            return size
        items = size.fact.items
        return self.facts.resolve(items[0]) if items else self.facts.unknown_value()

    def count_to(self, size: Size) -> Term:
        """The i64 vector 0, 1, … up to but not including `size`."""
        limit = size.reshape() if isinstance(size, Term) else self.constant(size)
        return self.add(RangeOp, self.constant(0), limit, self.constant(1))

    def vector(self, *sizes: Size) -> Term:
        """The i64 vector that lists `sizes`."""
        parts: list[Term] = []
        for are_terms, run in groupby(sizes, lambda size: isinstance(size, Term)):
            members: list[Any] = list(run)
            parts += members if are_terms else [self.constant(members)]
        return self.concat(0, *parts) if parts else self.constant([])
