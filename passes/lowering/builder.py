"""Builds `linalg` loop nests and `tensor` ops from symbolic shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar, cast

from xdsl.dialects import builtin, tensor
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ...dialects.npu.dims import Dim, product
from ...dialects.npu.dtypes import BY_NAME, Array, DType
from ...dialects.npu.inference import Fact, Shape
from ...dialects.npu.tensors.types import tensor_type
from . import named
from .scalars import POSITION, Element, Formula, Scalar, Unsupported, constant, element_type
from .sizes import Facts, SizeValues

_Item = TypeVar("_Item")
Place: TypeAlias = tuple[AffineExpr, ...]
"""Where a nest reads an operand: an index for each axis."""
_Groups: TypeAlias = "builtin.ArrayAttr[builtin.ArrayAttr[builtin.IntegerAttr]]"


def plain_type(dtype: DType, shape: Sequence[Dim]) -> builtin.TensorType[Element]:
    """The tensor type that `linalg` takes: with no names of sizes, and no sign."""
    signless = BY_NAME[dtype.name.removeprefix("u")]
    sizes = [dim if isinstance(dim, int) else None for dim in shape]
    return cast("builtin.TensorType[Element]", tensor_type(signless, sizes))


@dataclass(frozen=True)
class Tensor:
    """A value of `plain_type`, with what its type leaves out."""

    value: SSAValue
    dtype: DType
    shape: Shape
    elements: Array | None = None
    """As in `Fact.value`."""
    loops: Sequence[int | AffineExpr] | None = None
    """The loop that runs along each axis when it is an operand of a nest. By default, the last ones."""

    @property
    def rank(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def fact(self) -> Fact:
        """What inference knows of the tensor."""
        return Fact(self.dtype, self.shape, self.elements)

    def along(self, loops: Iterable[int | AffineExpr]) -> Tensor:
        """The same tensor, as an operand whose axes run along `loops`."""
        return replace(self, loops=tuple(loops))

    def ints(self, what: str) -> list[int]:
        """The elements as numbers. Raises Unsupported, naming the operand as `what`, if they are unknown."""
        if (ints := [] if 0 in self.shape else self.fact.ints) is None:
            raise Unsupported(f"its {what} must be constant")
        return ints

    def items(self, what: str) -> list[Dim]:
        """The elements as sizes. Raises Unsupported, naming the operand as `what`, if they are unknown."""
        if (items := [] if 0 in self.shape else self.fact.items) is None:
            raise Unsupported(f"its {what} must be a short vector of known length")
        return items


Lowerings: TypeAlias = Mapping[type[Operation], Callable[..., Tensor | Sequence[Tensor]]]
"""Each function takes the builder (`b` everywhere), the op, and a Tensor or None for each operand."""


class Builder:
    """Inserts ops before the one being lowered. `dtype` and `shape` are those of its first result."""

    dtype: DType
    shape: Shape

    def __init__(self, facts: Facts, has_batch_matmul: bool) -> None:
        self.facts = facts
        self.has_batch_matmul = has_batch_matmul
        self.sizes = SizeValues(facts, self.emit)
        self.created: list[Operation] = []
        self._body: Block | None = None

    def move_to(self, anchor: Operation, rewriter: PatternRewriter) -> None:
        """Insert before `anchor` from now on."""
        self._anchor, self._rewriter = anchor, rewriter

    def emit(self, op: Operation) -> SSAValue:
        """Insert `op`, into the loop body if one is being built, and return its result."""
        if self._body is None:
            return self._insert(op)
        self._body.add_op(op)
        return op.results[0]

    def _insert(self, op: Operation) -> SSAValue:
        """Insert `op` outside any loop nest, and return its result."""
        op.location = self._anchor.location
        self._rewriter.insert(op, InsertPoint.before(self._anchor))
        self.created.append(op)
        return op.results[0]

    # Scalars

    def size(self, dim: Dim) -> Scalar:
        """`dim` as an `index` value. It is computed outside any loop nest, so that it can be shared."""
        body, self._body = self._body, None
        try:
            return self.sizes[dim]
        finally:
            self._body = body

    def counter(self, loop: int) -> Scalar:
        """The current index of loop number `loop`, in the nest that is being built."""
        return Scalar(self.emit, self.emit(linalg.IndexOp(loop)), POSITION)

    def read(self, source: Tensor, place: Sequence[Scalar] | None = None) -> Scalar:
        """The element of `source` at `place`, or by default the first."""
        indices = [index.value for index in place or [self.size(0)] * source.rank]
        value = self.emit(tensor.ExtractOp(source.value, indices, element_type(source.dtype)))
        return Scalar(self.emit, value, source.dtype)

    # Loop nests

    def _mixed(self, dims: Iterable[Dim]) -> list[SSAValue | int]:
        """Each size as a number where it is one, and otherwise as an `index` value."""
        return [dim if isinstance(dim, int) else self.size(dim).value for dim in dims]

    def _dynamic(self, dims: Iterable[Dim]) -> list[SSAValue]:
        """The `index` values of the sizes that aren't numbers."""
        return [size for size in self._mixed(dims) if not isinstance(size, int)]

    def _tensor(self, op: Operation, dtype: DType, shape: Iterable[Dim]) -> Tensor:
        """Insert `op`, and return its result as a Tensor."""
        return Tensor(self.emit(op), dtype, tuple(shape))

    def empty(self, dtype: DType, shape: Sequence[Dim]) -> Tensor:
        """A tensor whose elements aren't set."""
        return self._tensor(tensor.EmptyOp(self._dynamic(shape), plain_type(dtype, shape)), dtype, shape)

    def fill(self, dtype: DType, shape: Sequence[Dim], item: Scalar | Array | float) -> Tensor:
        """A tensor that has `item` everywhere."""
        scalar = item if isinstance(item, Scalar) else constant(self.emit, item, dtype)
        return self._tensor(linalg.FillOp([scalar.value], [self.empty(dtype, shape).value]), dtype, shape)

    def map(self, dtype: DType, shape: Sequence[Dim], operands: Sequence[Tensor], body: Formula) -> Tensor:
        """A tensor in which each element is `body` of the operands' elements, which broadcast."""

        def element(unset: Scalar, *items: Scalar) -> Scalar:
            return body(*items)

        return self._nest(shape, operands, self.empty(dtype, shape), (), element)

    def each(
        self, dtype: DType, shape: Sequence[Dim], source: Tensor, body: Callable[[Scalar], Scalar]
    ) -> Tensor:
        """A tensor in which each element is `body` of the element of `source`."""
        return self.map(dtype, shape, [source], body)

    def generate(self, dtype: DType, shape: Sequence[Dim], body: Callable[[list[Scalar]], Scalar]) -> Tensor:
        """A tensor in which each element is `body` of its position."""
        return self.map(dtype, shape, (), lambda: body([self.counter(loop) for loop in range(len(shape))]))

    def reduce(
        self,
        dtype: DType,
        extents: Sequence[Dim],
        reduced: Sequence[int],
        operands: Sequence[Tensor],
        start: float,
        body: Formula,
    ) -> Tensor:
        """`body(total, *elements)` folded from `start` over the `reduced` loops, along the other loops."""
        kept = [loop for loop in range(len(extents)) if loop not in reduced]
        totals = self.fill(dtype, [extents[loop] for loop in kept], start)
        return self._nest(extents, operands, totals, reduced, body).along(kept)

    def _nest(
        self,
        extents: Sequence[Dim],
        operands: Sequence[Tensor],
        output: Tensor,
        reduced: Sequence[int],
        body: Callable[..., Scalar],
    ) -> Tensor:
        """`output`, updated by `body(output's element, *operands' elements)` in loops of `extents`."""
        if 0 in extents:
            return output
        places = [_affine_place(operand, extents) for operand in operands]
        inputs = [operand for operand, place in zip(operands, places) if place is not None]
        sources = (*inputs, output)
        block = Block(arg_types=[element_type(source.dtype) for source in sources])
        arguments = (Scalar(self.emit, arg, source.dtype) for arg, source in zip(block.args, sources))
        self._body = block
        try:
            items = [
                self._read_stretched(operand, extents) if place is None else next(arguments)
                for operand, place in zip(operands, places)
            ]
            block.add_op(linalg.YieldOp(body(next(arguments), *items).to(output.dtype).value))
        except BaseException:
            block.drop_all_references()
            raise
        finally:
            self._body = None
        return self._loop_over(extents, inputs, places, output, reduced, block)

    def _loop_over(
        self,
        extents: Sequence[Dim],
        inputs: Sequence[Tensor],
        places: Sequence[Place | None],
        output: Tensor,
        reduced: Sequence[int],
        block: Block,
    ) -> Tensor:
        """The nest whose body is `block`. `places` has None for an operand that the body reads by itself."""
        loops = range(len(extents))
        if len(places) == 1 and places[0] is not None:
            reduces = [loop in reduced for loop in loops]
            if found := named.named_nest(inputs[0].value, places[0], output.value, reduces, block):
                return self._tensor(found, output.dtype, output.shape)
        places = [*places, tuple(AffineExpr.dimension(loop) for loop in loops if loop not in reduced)]
        op = linalg.GenericOp(
            [source.value for source in inputs],
            [output.value],
            Region(block),
            [builtin.AffineMapAttr(AffineMap(len(loops), 0, place)) for place in places if place is not None],
            [IteratorTypeAttr.reduction() if i in reduced else IteratorTypeAttr.parallel() for i in loops],
            [output.value.type],
        )
        return self._tensor(op, output.dtype, output.shape)

    def _read_stretched(self, source: Tensor, extents: Sequence[Dim]) -> Scalar:
        """The current element of `source`, which has a size that may turn out to be 1 and so broadcast.

        An indexing map can't say that, so the element is read by its position.
        """
        place: list[Scalar] = []
        for dim, loop in zip(source.shape, _loops(source, extents)):
            assert isinstance(loop, int)
            counter = self.size(0) if dim == 1 else self.counter(loop)
            place.append(counter if dim in (1, extents[loop]) else counter.minimum(self.size(dim - 1)))
        return self.read(source, place)

    def copy(self, source: Tensor, shape: Sequence[Dim], dtype: DType | None = None) -> Tensor:
        """`source`, broadcast to `shape` and converted to `dtype`."""
        dtype = dtype or source.dtype
        in_order = tuple(_loops(source, shape)) == tuple(range(len(shape)))
        if in_order and dtype is source.dtype and source.shape == tuple(shape):
            return source
        if dtype is source.dtype and _affine_place(source, shape) is not None:
            source = self._without_stretched_axes(source, shape)
        return self.each(dtype, shape, source, lambda item: item)

    def _without_stretched_axes(self, source: Tensor, shape: Sequence[Dim]) -> Tensor:
        """`source` without the axes of size 1 that `shape` stretches: `linalg.broadcast` only adds axes."""
        loops = _loops(source, shape)
        kept = [
            axis
            for axis, at in enumerate(loops)
            if not isinstance(at, int) or source.shape[axis] == shape[at]
        ]
        if len(kept) == source.rank:
            return source
        groups = map(range, [0, *kept[1:]], [*kept[1:], source.rank]) if kept else ()
        squeezed = self._collapse(source, [source.shape[axis] for axis in kept], reassociation(groups))
        return squeezed.along(loops[axis] for axis in kept)

    def matrix_product(self, left: Tensor, right: Tensor, dtype: DType) -> Tensor:
        """The product of two matrices, or of two batches of them, summed in `dtype`."""
        first, second = [self.copy(factor, factor.shape, dtype).value for factor in (left, right)]
        totals = self.fill(dtype, (*left.shape[:-1], right.shape[-1]), 0)
        op = (named.matmul if left.rank == 2 else named.batch_matmul)(first, second, totals.value)
        return self._tensor(op, dtype, totals.shape)

    # Views

    def _collapse(self, source: Tensor, shape: Sequence[Dim], groups: _Groups) -> Tensor:
        """`source` with each of the `groups` of axes merged into one, which gives `shape`."""
        op = tensor.CollapseShapeOp.build(
            operands=[source.value],
            result_types=[plain_type(source.dtype, shape)],
            properties={"reassociation": groups},
        )
        return self._tensor(op, source.dtype, shape)

    def cast(self, source: Tensor, shape: Sequence[Dim]) -> Tensor:
        """The same tensor, with its sizes spelled in another way."""
        wanted = plain_type(source.dtype, shape)
        if wanted == source.value.type:
            return Tensor(source.value, source.dtype, tuple(shape))
        return self._tensor(tensor.CastOp(source.value, wanted), source.dtype, shape)

    def reshape(self, source: Tensor, target: Sequence[Dim]) -> Tensor:
        """`source` in the shape `target`. The axes that change are collapsed into one, then expanded."""
        old, new, dtype = source.shape, tuple(target), source.dtype
        if old == new:
            return self.cast(source, new)
        if 0 in old or 0 in new:
            return self.empty(dtype, new)
        if not old or not new:
            return self.map(dtype, new, (), lambda: self.read(source))
        shared, front, back = min(len(old), len(new)) - 1, 0, 0
        while front < shared and old[front] == new[front]:
            front += 1
        while front + back < shared and old[-1 - back] == new[-1 - back]:
            back += 1
        if product(old[front : len(old) - back]) != product(new[front : len(new) - back]):
            front = back = 0
        shape, groups = _merged(old, front, back)
        if len(shape) < len(old):
            source = self._collapse(source, shape, groups)
        shape, groups = _merged(new, front, back)
        source = self.cast(source, shape)
        if len(shape) == len(new):
            return source
        result = plain_type(dtype, new)
        expand = tensor.ExpandShapeOp(source.value, self._dynamic(new), groups, result.get_shape(), result)
        return self._tensor(expand, dtype, new)

    def extract(self, source: Tensor, starts: Sequence[Dim], shape: Sequence[Dim]) -> Tensor:
        """The box of `shape` that begins at `starts` in `source`."""
        if 0 in shape:
            return self.empty(source.dtype, shape)
        box = self._mixed(starts), self._mixed(shape), [1] * len(shape)
        op = tensor.ExtractSliceOp(source.value, *box, plain_type(source.dtype, shape))
        return self._tensor(op, source.dtype, shape)

    def extract_strided(
        self, source: Tensor, starts: Sequence[Dim], shape: Sequence[Dim], strides: Sequence[Dim]
    ) -> Tensor:
        """As `extract`, taking steps of `strides`. IREE fails on some uses of such an `extract_slice`."""

        def element(place: list[Scalar]) -> Scalar:
            moves = zip(place, strides, starts)
            return self.read(source, [i * self.size(stride) + self.size(first) for i, stride, first in moves])

        return self.generate(source.dtype, shape, element)

    def concat(self, parts: Sequence[Tensor], axis: int, shape: Sequence[Dim]) -> Tensor:
        """Two or more `parts`, joined along `axis` into `shape`."""
        dtype = parts[0].dtype
        op = tensor.ConcatOp([part.value for part in parts], axis, plain_type(dtype, shape))
        return self._tensor(op, dtype, shape)

    def insert(self, part: Tensor, whole: Tensor, starts: Sequence[Dim]) -> Tensor:
        """`whole`, with `part` in place of the box that begins at `starts`."""
        if 0 in part.shape:
            return whole
        op = tensor.InsertSliceOp.get(
            part.value,
            whole.value,
            plain_type(part.dtype, part.shape).get_shape(),
            [dim if isinstance(dim, int) else builtin.DYNAMIC_INDEX for dim in starts],
            [1] * part.rank,
            self._dynamic(starts),
            self._dynamic(part.shape),
        )
        return self._tensor(op, whole.dtype, whole.shape)


def _loops(source: Tensor, extents: Sequence[Dim]) -> Sequence[int | AffineExpr]:
    """The loop that runs along each axis of `source`, in a nest of `extents`."""
    return range(len(extents) - source.rank, len(extents)) if source.loops is None else source.loops


def _affine_place(source: Tensor, extents: Sequence[Dim]) -> Place | None:
    """The indexing map's results for `source`. None if only run time shows whether an axis broadcasts."""
    place: list[AffineExpr] = []
    for dim, loop in zip(source.shape, _loops(source, extents), strict=True):
        if not isinstance(loop, int):
            place.append(loop)
        elif dim in (extents[loop], 1):
            place.append(AffineExpr.dimension(loop) if dim == extents[loop] else AffineExpr.constant(0))
        else:
            return None
    return tuple(place)


def _merged(shape: Shape, front: int, back: int) -> tuple[Shape, _Groups]:
    """The shape with all but so many outer and inner axes merged, and the groups as an attribute."""
    end = len(shape) - back
    groups = [*([i] for i in range(front)), range(front, end), *([i] for i in range(end, len(shape)))]
    return (*shape[:front], product(shape[front:end]), *shape[end:]), reassociation(groups)


def reassociation(groups: Iterable[Iterable[int]]) -> _Groups:
    """Groups of axes, as the `reassociation` of a collapse or an expand."""
    return builtin.ArrayAttr(
        builtin.ArrayAttr(builtin.IntegerAttr(axis, 64) for axis in group) for group in groups
    )


def with_axis(items: Sequence[_Item], axis: int, *new: _Item) -> list[_Item]:
    """`items`, with `new` in place of the one at `axis`."""
    return [*items[:axis], *new, *items[axis + 1 :]]
