"""A builder for the linalg lowering that writes each loop nest as ops on whole tensors.

The compiler refuses `linalg.generic`, and most reshapes after a product. So a `Tensor` here holds a value
with the right elements in any shape, or a scalar that stands for all of them, and a reshape is only
written once an op needs it.
"""

import math
from collections.abc import Hashable, Sequence, Set
from dataclasses import replace
from itertools import accumulate, pairwise
from operator import mul
from typing import NamedTuple, cast

from xdsl.dialects import arith, builtin, tensor
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.math import CopySignOp
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr

from ....dialects.npu.core.graphs import producer
from ....dialects.npu.dims import Dim
from ....dialects.npu.dtypes import I64, Array, DType, dtype_of_element
from ...lowering.builder import Builder, Place, Tensor, reassociation
from ...lowering.named import numbers
from ...lowering.scalars import Scalar, Unsupported, bits_of, constant, element_type
from ...lowering.sizes import Facts
from .subset import Matmul, MatmulTransposeB, Sizes, element_of, sizes_of

_ROW = -1
"""Stands for a loop of one step, before the others."""


class Broadcast(NamedTuple):
    """The shape that a broadcast gives, and the axes that it adds."""

    shape: Sizes
    added: Sizes


def confusable(block: Block) -> set[Broadcast]:
    """The broadcasts in `block` whose source the compiler would take for the result of a reduction.

    That happens for a square matrix: a bias has as many elements as the sums of the rows, the compiler
    concludes that both lie along one axis, finds none to tile, and overflows its buffer.
    """
    reductions = [op for op in block.ops if isinstance(op, linalg.ReduceOp)]
    return {
        Broadcast(sizes_of(op.results[0]) or (), op.dimensions.get_values())
        for op in block.ops
        if isinstance(op, linalg.BroadcastOp)
        for reduction in reductions
        if _count(op.operands[0]) == _count(reduction.results[0]) > 1
        and (0 in op.dimensions.get_values()) != (0 in reduction.dimensions.get_values())
    }


def _takes_row(value: SSAValue) -> bool:
    """Whether `value` has a leading axis of size 1, or is an argument, which can be read with one."""
    return isinstance(value, BlockArgument) or (sizes_of(value) or ())[:1] == (1,)


def _count(value: SSAValue) -> int:
    return math.prod(sizes_of(value) or ())


class _Spread(NamedTuple):
    """A value in a nest, and the nest's axes that it varies along. With none, the value may be a scalar."""

    value: SSAValue
    axes: Sizes


def _static(shape: Sequence[Dim]) -> Sizes:
    return cast("Sizes", tuple(shape))


def squeezed(shape: Sequence[Dim]) -> Sizes:
    """`shape` without its axes of size 1."""
    return tuple(size for size in _static(shape) if size != 1)


def _boundaries(shape: Sequence[int]) -> list[int]:
    """After each axis, the product of the sizes so far."""
    return list(accumulate(shape, mul))


class WholeTensorBuilder(Builder):
    """Appends the ops of one kernel to `block`. Every size must be a number."""

    def __init__(self, facts: Facts, early: Set[Broadcast] = frozenset()) -> None:
        """The broadcasts in `early` are done on the arguments, before any arithmetic: see `confusable`."""
        super().__init__(facts, has_batch_matmul=False)
        self._early = early
        self.block = Block()
        self.sources: dict[SSAValue, int] = {}
        """For each argument of `block`, the number of the operand that it reads."""
        self._has_single_row = False
        self._elementwise: set[Operation | None] = set()
        self._built: dict[Hashable, SSAValue] = {}

    def emit(self, op: Operation) -> SSAValue:
        if not isinstance(op, CopySignOp):
            return super().emit(op)
        # The compiler has no such op.
        dtype = dtype_of_element(op.result.type)
        assert dtype is not None
        size, sign = (Scalar(self.emit, value, dtype).bitcast(bits_of(dtype)) for value in op.operands)
        op.drop_all_references()
        sign_bit = -(2 ** (dtype.bits - 1))
        return ((size & ~sign_bit) | (sign & sign_bit)).bitcast(dtype).value

    def _insert(self, op: Operation) -> SSAValue:
        """Append `op`, unless an equal op is there already."""
        # 0.0 and -0.0 may compare equal, but their texts don't.
        settings = tuple((name, str(setting)) for name, setting in op.properties.items())
        inner = tuple(type(each) for each in op.walk())
        key = inner, tuple(op.operands), settings, op.results[0].type
        if key in self._built:
            op.drop_all_references()
        else:
            self.block.add_op(op)
            self._built[key] = op.results[0]
        return self._built[key]

    def argument(self, source: int, element: Attribute, shape: Sizes) -> SSAValue:
        """The argument that reads operand number `source` in `shape`."""
        if (key := (source, element, shape)) not in self._built:
            self._built[key] = self._new_argument(source, builtin.TensorType(element, shape))
        return self._built[key]

    def _new_argument(self, source: int, argument_type: Attribute) -> SSAValue:
        argument = self.block.insert_arg(argument_type, len(self.block.args))
        self.sources[argument] = source
        return argument

    def shaped(self, value: SSAValue, shape: Sizes) -> SSAValue:
        """`value`, which is a scalar or has as many elements as `shape`, as a tensor of `shape`."""
        old, wanted = sizes_of(value), builtin.TensorType(element_of(value), shape)
        if old is None:
            return self._insert(linalg.FillOp([value], [self._unset(element_of(value), shape)]))
        if old == shape:
            return value
        if isinstance(value, BlockArgument):
            return self.argument(self.sources[value], element_of(value), shape)
        if isinstance(op := producer(value), tensor.CollapseShapeOp | tensor.ExpandShapeOp):
            return self.shaped(op.operands[0], shape)
        return self._regroup(value, old, wanted)

    def _regroup(self, value: SSAValue, old: Sizes, wanted: builtin.TensorType[Attribute]) -> SSAValue:
        """`value`, collapsed to the axes that both shapes have, and expanded from there."""
        new = wanted.get_shape()
        # A single element has a shape without axes, or with nothing but ones.
        shared = sorted(set(_boundaries(old)) & set(_boundaries(new)) - {1})
        between = [end // start for start, end in pairwise([1, *shared])]

        def groups(shape: Sizes) -> list[range]:
            ends = [sum(boundary <= end for boundary in _boundaries(shape)) for end in shared]
            return [range(*pair) for pair in pairwise([0, *ends])]

        if len(between) < len(old):
            collapse = tensor.CollapseShapeOp.build(
                operands=[value],
                result_types=[builtin.TensorType(element_of(value), between)],
                properties={"reassociation": reassociation(groups(old))},
            )
            value = self._insert(collapse)
        if len(between) < len(new):
            value = self._insert(tensor.ExpandShapeOp(value, [], reassociation(groups(new)), new, wanted))
        return value

    def stored(self, result: Tensor) -> SSAValue:
        """A value with the elements of `result`, for the kernel to return."""
        is_computed = sizes_of(result.value) is not None and not isinstance(result.value, BlockArgument)
        return result.value if is_computed else self.shaped(result.value, (math.prod(_static(result.shape)),))

    def _unset(self, element: Attribute, shape: Sizes) -> SSAValue:
        return self._insert(tensor.EmptyOp([], builtin.TensorType(element, shape)))

    # Scalars

    def size(self, dim: Dim) -> Scalar:
        return constant(self.emit, cast("int", dim), I64)

    def counter(self, loop: int) -> Scalar:
        raise Unsupported("it needs the position of each element")

    def read(self, source: Tensor, place: Sequence[Scalar] | None = None) -> Scalar:
        if sizes_of(source.value) is not None:
            raise Unsupported("it reads single elements of a tensor")
        return Scalar(self.emit, source.value, source.dtype)

    # Loop nests

    def empty(self, dtype: DType, shape: Sequence[Dim]) -> Tensor:
        return self.fill(dtype, shape, 0)

    def fill(self, dtype: DType, shape: Sequence[Dim], item: Scalar | Array | float) -> Tensor:
        scalar = item if isinstance(item, Scalar) else constant(self.emit, item, dtype)
        return Tensor(scalar.value, dtype, tuple(shape))

    def _without_stretched_axes(self, source: Tensor, shape: Sequence[Dim]) -> Tensor:
        return source

    def _loop_over(
        self,
        extents: Sequence[Dim],
        inputs: Sequence[Tensor],
        places: Sequence[Place | None],
        output: Tensor,
        reduced: Sequence[int],
        block: Block,
    ) -> Tensor:
        sizes, values = _static(extents), [source.value for source in inputs]
        try:
            loops = [_long_loops(place, sizes) for place in places]
            runs = _runs(sizes, values, loops, reduced)
            if self._has_single_row:
                # The compiler refuses to reduce a product's only row once its axis is dropped.
                runs = [[_ROW], *runs]
                loops = [[_ROW, *own] if _takes_row(value) else own for value, own in zip(values, loops)]
            shape = tuple(math.prod(sizes[loop] for loop in run if loop != _ROW) for run in runs)
            axis_of = {run[0]: axis for axis, run in enumerate(runs)}
            known: dict[SSAValue, _Spread] = {
                argument: self._in_order(value, [axis_of[loop] for loop in own if loop in axis_of], shape)
                for argument, value, own in zip(block.args, values, loops)
            }
            summed = tuple(axis_of[loop] for loop in sorted(reduced) if loop in axis_of)
            return Tensor(self._translate(block, known, output, summed, shape), output.dtype, output.shape)
        finally:
            block.drop_all_references()

    def _in_order(self, value: SSAValue, axes: Sequence[int], shape: Sizes) -> _Spread:
        """`value`, whose axes are `axes` of `shape`, transposed so that they ascend."""
        if sizes_of(value) is None:
            return _Spread(value, ())
        ascending = tuple(sorted(axes))
        if tuple(axes) == ascending:
            return _Spread(value, ascending)
        source = self.shaped(value, _picked(shape, axes))
        unset = self._unset(element_of(value), _picked(shape, ascending))
        order = numbers([axes.index(axis) for axis in ascending])
        return _Spread(self._insert(linalg.TransposeOp(source, unset, order)), ascending)

    def _along(self, item: _Spread, axes: Sizes, shape: Sizes) -> SSAValue:
        """`item` as a tensor with the `axes` of `shape`, which include its own."""
        wanted = _picked(shape, axes)
        if sizes_of(item.value) is None or item.axes == axes:
            return self.shaped(item.value, wanted)
        source = self.shaped(item.value, _picked(shape, item.axes))
        added = tuple(index for index, axis in enumerate(axes) if axis not in item.axes)
        broadcast = Broadcast(wanted, added)
        return (self._broadcast_early if broadcast in self._early else self._broadcast)(source, broadcast)

    def _broadcast(self, source: SSAValue, to: Broadcast) -> SSAValue:
        unset = self._unset(element_of(source), to.shape)
        return self._insert(linalg.BroadcastOp(source, unset, numbers(to.added)))

    def _broadcast_early(self, source: SSAValue, to: Broadcast) -> SSAValue:
        """`source`, computed from broadcast arguments, so that no float is held in the shape of `source`."""
        element, op = element_of(source), producer(source)
        wanted = builtin.TensorType(element, to.shape)
        if isinstance(source, BlockArgument) and isinstance(element, builtin.AnyFloat):
            bits = builtin.IntegerType(element.bitwidth)
            spread = self._broadcast(self.argument(self.sources[source], bits, sizes_of(source) or ()), to)
            return self._insert(arith.BitcastOp.create(operands=[spread], result_types=[wanted]))
        if isinstance(op, linalg.FillOp):
            return self.shaped(op.operands[0], to.shape)
        if op is None or op not in self._elementwise:
            return self._broadcast(source, to)
        return self._insert(_retyped(op, [self._broadcast_early(value, to) for value in op.operands], wanted))

    def _translate(
        self, block: Block, known: dict[SSAValue, _Spread], output: Tensor, summed: Sizes, shape: Sizes
    ) -> SSAValue:
        """The result of a nest of `shape` whose body is `block`. `known` has the operands' elements."""
        *formula, end = block.ops
        total, everywhere = block.args[-1], tuple(range(len(shape)))
        if summed:
            *formula, combine = formula
            if total.get_user_of_unique_use() is not combine or combine.operands[0] is not total:
                raise Unsupported("it is no plain sum, product, maximum or minimum")
            end = combine
        else:
            known[total] = _Spread(output.value, ())
        for op in formula:
            operands = [known.get(value, _Spread(value, ())) for value in op.operands]
            known[op.results[0]] = self._on_tensors(op, operands, shape)
        last = known.get(end.operands[-1], _Spread(end.operands[-1], ()))
        if not summed:
            return last.value if sizes_of(last.value) is None else self._along(last, everywhere, shape)
        kept = tuple(shape[axis] for axis in everywhere if axis not in summed)
        body = Block(arg_types=[total.type] * 2)
        body.add_op(step := _retyped(end, body.args, total.type))
        body.add_op(linalg.YieldOp(step.results[0]))
        terms, start = self._along(last, everywhere, shape), self.shaped(output.value, kept)
        return self._insert(linalg.ReduceOp(terms, start, numbers(summed), Region(body)))

    def _on_tensors(self, op: Operation, operands: Sequence[_Spread], shape: Sizes) -> _Spread:
        """The scalar `op`, applied to each element of `operands`."""
        element, values = op.results[0].type, [operand.value for operand in operands]
        if all(sizes_of(value) is None for value in values):
            return _Spread(self._insert(_folded(op, values) or _retyped(op, values, element)), ())
        axes = tuple(sorted({axis for operand in operands for axis in operand.axes}))
        values = [self._along(operand, axes, shape) for operand in operands]
        result = self._insert(_retyped(op, values, builtin.TensorType(element, _picked(shape, axes))))
        self._elementwise.add(producer(result))
        return _Spread(result, axes)

    def matrix_product(self, left: Tensor, right: Tensor, dtype: DType) -> Tensor:
        (rows, inner), (_, columns) = _static(left.shape), _static(right.shape)
        self._has_single_row |= rows == 1
        turned = producer(right.value)
        if isinstance(turned, linalg.TransposeOp) and sizes_of(turned.operands[0]) == (columns, inner):
            kind, second = MatmulTransposeB, turned.operands[0]
        else:
            kind, second = Matmul, self.shaped(right.value, (inner, columns))
        totals = self.shaped(self.fill(dtype, (), 0).value, (rows, columns))
        first = self.shaped(left.value, (rows, inner))
        if first is second and first in self.sources:
            # The compiler refuses a product of an argument with itself.
            second = self._new_argument(self.sources[first], first.type)
        product = kind.create(operands=(first, second, totals), result_types=[totals.type])
        return self._tensor(product, dtype, (rows, columns))

    # Views

    def cast(self, source: Tensor, shape: Sequence[Dim]) -> Tensor:
        return self.reshape(source, shape)

    def reshape(self, source: Tensor, target: Sequence[Dim]) -> Tensor:
        return replace(source, shape=tuple(target), elements=None, loops=None)

    def extract(self, source: Tensor, starts: Sequence[Dim], shape: Sequence[Dim]) -> Tensor:
        return self.extract_strided(source, starts, shape, [1] * len(shape))

    def extract_strided(
        self, source: Tensor, starts: Sequence[Dim], shape: Sequence[Dim], strides: Sequence[Dim]
    ) -> Tensor:
        if 0 in shape:
            return self.empty(source.dtype, shape)
        if sizes_of(source.value) is None:
            return self.reshape(source, shape)
        axes = [axis for axis, size in enumerate(source.shape) if size != 1]
        steps = [1 if shape[axis] == 1 else cast("int", strides[axis]) for axis in axes]
        if any(step < 0 for step in steps):
            raise Unsupported("it steps backwards")
        if source.shape == tuple(shape):
            return source
        sizes, whole = _picked(_static(shape), axes), self.shaped(source.value, squeezed(source.shape))
        box = _picked(_static(starts), axes), sizes, steps
        op = tensor.ExtractSliceOp(whole, *box, builtin.TensorType(element_of(whole), sizes))
        return self._tensor(op, source.dtype, shape)

    def concat(self, parts: Sequence[Tensor], axis: int, shape: Sequence[Dim]) -> Tensor:
        axes = [each for each, size in enumerate(shape) if size != 1]
        values = [self.shaped(part.value, _picked(_static(part.shape), axes)) for part in parts]
        joined = builtin.TensorType(element_type(parts[0].dtype), squeezed(shape))
        return self._tensor(tensor.ConcatOp(values, axes.index(axis), joined), parts[0].dtype, shape)

    def insert(self, part: Tensor, whole: Tensor, starts: Sequence[Dim]) -> Tensor:
        raise Unsupported("it writes into a part of a tensor")


def _picked(shape: Sizes, axes: Sequence[int]) -> Sizes:
    return tuple(shape[axis] for axis in axes)


def _retyped(op: Operation, operands: Sequence[SSAValue], result: Attribute) -> Operation:
    """An op like `op`, with other operands and another type of result."""
    return type(op).create(operands=operands, result_types=[result], properties=dict(op.properties))


def _folded(op: Operation, operands: Sequence[SSAValue]) -> Operation | None:
    """The constant that `op` gives, if `op` converts a constant to a float that holds it. Else None."""
    source, target = producer(operands[0]) if operands else None, op.results[0].type
    if not (isinstance(op, arith.ExtFOp | arith.SIToFPOp) and isinstance(source, arith.ConstantOp)):
        return None
    number = cast("builtin.FloatAttr | builtin.IntegerAttr", source.value).value.data
    is_exact = isinstance(target, builtin.Float32Type) and (isinstance(number, float) or abs(number) <= 2**24)
    return arith.ConstantOp(builtin.FloatAttr(float(number), builtin.f32)) if is_exact else None


def _long_loops(place: Place | None, sizes: Sizes) -> list[int]:
    """The loops of more than one step that run along an operand's axes, in the order of those axes."""
    assert place is not None
    loops = [index.position for index in place if isinstance(index, AffineDimExpr)]
    is_plain = all(isinstance(index, AffineDimExpr | AffineConstantExpr) for index in place)
    if not is_plain or len(set(loops)) < len(loops):
        raise Unsupported("it reads a window or a diagonal")
    return [loop for loop in loops if sizes[loop] != 1]


def _runs(
    sizes: Sizes, values: Sequence[SSAValue], loops: Sequence[Sequence[int]], reduced: Sequence[int]
) -> list[list[int]]:
    """The loops of more than one step, in runs that each become one axis.

    Loops stay merged where the largest computed operand has them merged, and nothing tells them apart.
    """
    long = [loop for loop, size in enumerate(sizes) if size != 1]
    tensors = [(value, own) for value, own in zip(values, loops) if sizes_of(value) is not None]
    computed = [(value, own) for value, own in tensors if not isinstance(value, BlockArgument)]
    merged: set[tuple[int, int]] = set()
    if computed:
        lead, own = max(computed, key=lambda pair: len(pair[1]))
        held, ends = set(_boundaries(sizes_of(lead) or ())), _boundaries([sizes[loop] for loop in own])
        merged = {pair for pair, end in zip(pairwise(own), ends) if end not in held}

    def can_merge(pair: tuple[int, int]) -> bool:
        are_alike = all(pair in pairwise(own) or set(pair).isdisjoint(own) for _, own in tensors)
        return pair in merged and are_alike and (pair[0] in reduced) == (pair[1] in reduced)

    runs = [long[:1]] if long else []
    for pair in pairwise(long):
        if can_merge(pair):
            runs[-1].append(pair[1])
        else:
            runs.append([pair[1]])
    return runs
