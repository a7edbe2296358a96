"""Splits a kernel into launches: one for each batch of a product, or for each row."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation, OpResult, SSAValue

from ....dialects.npu import ops
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.inference import normalize_axis
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.ops.math.reductions import ReduceOp
from ....dialects.npu.ops.tensor.views import ReshapingOp, ViewOp
from ....dialects.npu.support.errors import NpuError
from ..forming.kinds import first_mixed_axis
from ..steps import static_shape

Split: TypeAlias = tuple[int, ...]
"""How a tensor is cut into equal runs of its elements: for each batch axis its size, or 1 if broadcast."""


class Piece(NamedTuple):
    """What one launch sees of a value."""

    value: SSAValue
    split: Split
    shape: tuple[int, ...]
    """At the rank of `value`."""


class Batches(NamedTuple):
    """The launches of a kernel, and how its values are cut for them."""

    sizes: tuple[int, ...]
    """The axes that the launches run along, without those of size 1. Empty for a single launch."""
    splits: dict[SSAValue | tuple[SSAValue, Operation | None], Split]
    """An argument or a constant is listed with each op that reads it. What isn't listed stays whole."""

    def piece(self, value: SSAValue, reader: Operation | None = None) -> Piece:
        """What one launch sees of `value`, when `reader` reads it."""
        split = self.splits.get(_key(value, reader), (1,) * len(self.sizes))
        return Piece(value, split, _piece(_shape(value), math.prod(split)) or ())

    def numbers(self, piece: Piece) -> Iterator[int]:
        """For each launch, which of the runs of a value is `piece`."""
        strides = [0 if size == 1 else math.prod(piece.split[i + 1 :]) for i, size in enumerate(piece.split)]
        for place in product(*map(range, self.sizes)):
            yield sum(index * stride for index, stride in zip(place, strides))


def _key(value: SSAValue, reader: Operation | None) -> SSAValue | tuple[SSAValue, Operation | None]:
    """A computed value is cut in one way, and any other in a way for each reader."""
    is_computed = isinstance(value, OpResult) and constant_data(value) is None
    return value if is_computed else (value, reader)


def _shape(value: SSAValue) -> tuple[int, ...]:
    return static_shape(value) or ()


def _piece(shape: tuple[int, ...], pieces: int) -> tuple[int, ...] | None:
    """The shape of one of so many equal runs of the elements, or None if such a run is no box."""
    sizes: list[int] = []
    for size in shape:
        if pieces % size and size % pieces:
            return None
        sizes.append(max(size // pieces, 1))
        pieces = max(pieces // size, 1)
    return tuple(sizes) if pieces == 1 else None


def _is_batched(op: NpuOp) -> bool:
    return isinstance(op, ops.MatMulOp) and math.prod(_shape(op.operands[1])[:-2]) > 1


def product_batches(kernel: ops.KernelOp) -> Batches:
    """A launch for each batch of the kernel's product. Raises NpuError at an op that mixes the batches."""
    first = next(filter(_is_batched, kernel.nodes), None)
    if first is None:
        return Batches((), {})
    matrix_axes = 1 + (len(_shape(first.operands[0])) > 1)
    sizes = tuple(size for size in _shape(first.results[0])[:-matrix_axes] if size != 1)
    batched: set[SSAValue] = set()
    for op in kernel.nodes:
        if _is_batched(op) or not batched.isdisjoint(op.operands):
            batched.update(op.results)
    return _cut(kernel, sizes, batched)


def row_batches(kernel: ops.KernelOp) -> Batches | None:
    """A launch for each row of the kernel's results. None if it has a product, or mixes the rows."""
    if any(isinstance(op, ops.MatMulOp | ops.GemmOp) for op in kernel.nodes):
        return None
    largest = max(map(_shape, kernel.yielded), key=math.prod)
    try:
        return _cut(kernel, tuple(size for size in largest if size != 1)[:-1], kernel.yielded)
    except NpuError:
        return None


def _cut(kernel: ops.KernelOp, sizes: Split, cut_values: Iterable[SSAValue]) -> Batches:
    """The launches that cut `cut_values` by `sizes`, and what those values depend on as far as needed."""
    batches = Batches(sizes, {_key(value, None): sizes for value in cut_values})
    splits, whole = batches.splits, (1,) * len(sizes)
    for op in reversed(kernel.nodes):
        split = next((splits[result] for result in op.results if result in splits), whole)
        for value, own in (*((result, split) for result in op.results), *_operand_splits(op, split)):
            can_be_cut = _piece(_shape(value), math.prod(own)) is not None
            _require(can_be_cut and splits.setdefault(_key(value, op), own) == own, op)
    return batches


def _data_operands(op: NpuOp) -> Sequence[SSAValue]:
    """The operands of `op` without its settings, such as shapes and axes."""
    if isinstance(op, ops.ConstantOfShapeOp):
        return ()
    return op.operands[:1] if isinstance(op, ViewOp | ReduceOp) else op.operands


def _require(holds: bool, op: NpuOp) -> None:
    if not holds:
        problem = "its kernel is launched once for each batch of a product, but it mixes the batches"
        raise NpuError(f"{problem}; have it in a kernel of its own", op)


def _operand_splits(op: NpuOp, split: Split) -> Iterator[tuple[SSAValue, Split]]:
    """How each operand must be cut for the results of `op` to be cut by `split`."""
    shape, pieces = _shape(op.results[0]), math.prod(split)
    operands = _data_operands(op)
    piece = _piece(shape, pieces)
    _require(piece is not None, op)
    if pieces == 1 or isinstance(op, ReshapingOp | ops.IdentityOp):
        yield from ((operand, split) for operand in operands)
        return
    cut = [axis for axis, sizes in enumerate(zip(shape, piece or ())) if sizes[0] != sizes[1]]
    _require(cut[-1] < _separate_axes(op), op)
    for operand in operands:
        own = _shape(operand)
        if isinstance(op, ops.MatMulOp):
            own = own[:-2] + (1,) * (2 if min(map(len, map(_shape, op.operands))) > 1 else 1)
        if not isinstance(op, ReduceOp | ops.PackOp | ops.UnpackOp):
            own = (1,) * (len(shape) - len(own)) + own
        varies = [own[axis] != 1 for axis in cut]
        if all(varies) or not any(varies):
            yield operand, split if all(varies) else (1,) * len(split)
        else:
            _require([shape[axis] for axis in cut] == [size for size in split if size != 1], op)
            kept = iter(varies)
            yield operand, tuple(size if size != 1 and next(kept) else 1 for size in split)


def _separate_axes(op: NpuOp) -> int:
    """The number of leading axes along which `op` neither moves nor combines elements."""
    given, shape = _shape(op.operands[0]), _shape(op.results[0])
    match op:
        case ops.ConstantOfShapeOp():
            return len(shape)
        case ops.MatMulOp():
            return max(len(_shape(operand)) for operand in op.operands) - 2
        case ops.PackOp() | ops.UnpackOp():
            return normalize_axis(op.axis, max(len(given), len(shape)))
        case ops.SliceOp():
            return next((i for i, size in enumerate(given) if size != shape[i]), len(shape))
        case _:
            return first_mixed_axis(op)
