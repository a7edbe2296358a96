"""Ops that read or mark elements by their positions."""

from typing import TypeAlias

import numpy as np
from xdsl.ir import SSAValue

from ....dialects.npu import ops
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import KERNEL_ERRORS
from ....dialects.npu.dtypes import I32, I64, Array
from ....dialects.npu.inference import Inference, normalize_axis
from ....dialects.npu.ops.common.elementwise import ElementwiseOp
from ....dialects.npu.ops.tensor.views import ViewOp
from ....dialects.npu.ops.terms import Size, Term
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.support.limits import MAX_SPELLED_PARTS
from .base import Declined, Spelled, Spelling, term, terms
from .known import known_array, required_array
from .places import Places
from .shaping import (
    WHERE_TYPES,
    along,
    count_to,
    from_front,
    gathered,
    joined,
    product,
    reshaped,
    sizes_of,
    sliced,
)

_IndexedRead: TypeAlias = ops.GatherNDOp | ops.GatherElementsOp
_MAX_FILL_DEPTH = 6


class GatherBlockAsSlice(Spelling):
    """gather_nd(x, known indices) -> reshape(x)
    gather_nd(x, known indices) -> reshape(slice(x))

    The indices pick every element in order, or a block. The same goes for `gather_elements`.
    """

    roots = (ops.GatherNDOp, ops.GatherElementsOp)
    is_exact = True

    def spell(self, op: _IndexedRead, edit: Editor) -> Spelled:
        places = Places(op, edit)
        if (block := places.block()) is None:
            return None
        return reshaped(sliced(places.data, dict(enumerate(block))), *places.layout, *places.row_sizes)


class GatherElementsAsGather(Spelling):
    """gather_elements(x, indices, axis) -> gather(x, one line of indices, axis)

    The indices are known, and the same along every other axis.
    """

    roots = (ops.GatherElementsOp,)
    is_exact = True

    def spell(self, op: ops.GatherElementsOp, edit: Editor) -> Spelled:
        x, indices = term(op.data, edit), known_array(op.indices, edit.facts)
        if indices is None or not indices.size:
            return None
        axis = normalize_axis(op.axis, x.rank)
        lines = np.moveaxis(indices, axis, -1).reshape(-1, indices.shape[axis])
        if (lines != lines[0]).any():
            return None
        reached = {other: range(size) for other, size in enumerate(indices.shape) if other != axis}
        return gathered(sliced(x, reached), axis, lines[0])


class GatherByFlatIndices(Spelling):
    """gather_nd(x, indices) -> reshape(gather(x with the indexed axes as one, flat indices))

    Unless they are known, the flat indices are the sum of each coordinate times its stride. The same goes
    for `gather_elements`.
    """

    roots = (ops.GatherNDOp, ops.GatherElementsOp)
    is_exact = True

    def spell(self, op: _IndexedRead, edit: Editor) -> Spelled:
        places = Places(op, edit)
        numbers = places.known()
        picked = gathered(places.rows(), 0, places.computed() if numbers is None else numbers)
        return reshaped(picked, *places.layout, *places.row_sizes)


class GatherFromTheFront(Spelling):
    """gather(x, known indices) -> gather(x, where(indices < 0, indices + n, indices))"""

    roots = (ops.GatherOp,)
    is_exact = True

    def spell(self, op: ops.GatherOp, edit: Editor) -> Spelled:
        x, indices = term(op.data, edit), known_array(op.indices, edit.facts)
        if indices is None or indices.min(initial=0) >= 0:
            return None
        if isinstance(size := x.size(op.axis), int):
            return gathered(x, op.axis, np.where(indices < 0, indices.astype(np.int64) + size, indices))
        return gathered(x, op.axis, from_front(term(op.indices, edit).cast(I64), reshaped(size)))


class GatherAsSlices(Spelling):
    """gather(x, known indices) -> reshape(concat(slice(x), …))

    There is a slice for each run of consecutive indices.
    """

    roots = (ops.GatherOp,)
    is_exact = True

    def spell(self, op: ops.GatherOp, edit: Editor) -> Spelled:
        x, indices = term(op.data, edit), required_array(op.indices, edit.facts, "indices")
        axis, sizes = normalize_axis(op.axis, x.rank), sizes_of(x)
        flat = indices.ravel().astype(np.int64)
        if isinstance(size := sizes[axis], int):
            flat = np.where(flat < 0, flat + size, flat)
            if (wrong := indices.ravel()[(flat < 0) | (flat >= size)]).size:
                raise Declined(f"its index {wrong[0]} is out of range for an axis of size {size}")
        starts_run = (np.diff(flat) != 1) | (flat[1:] == 0)
        if (count := np.count_nonzero(starts_run) + 1) > MAX_SPELLED_PARTS:
            raise Declined(f"its indices make {count:,} slices, past the limit of {MAX_SPELLED_PARTS}")
        runs = [run for run in np.split(flat, np.flatnonzero(starts_run) + 1) if run.size]
        parts = [x.slice(axis, int(run[0]), None if run[-1] == -1 else int(run[-1]) + 1) for run in runs]
        picked = joined(axis, parts or [x.slice(axis, 0, 0)])
        if indices.ndim < 2:
            return picked if indices.ndim else picked.apply(ops.SqueezeOp, [axis])
        return reshaped(picked, *sizes[:axis], *indices.shape, *sizes[axis + 1 :])


class CompressAsGather(Spelling):
    """compress(x, known condition, axis) -> gather(x, where the condition is true, axis)"""

    roots = (ops.CompressOp,)
    is_exact = True

    def spell(self, op: ops.CompressOp, edit: Editor) -> Spelled:
        x, condition = term(op.input, edit), required_array(op.condition, edit.facts, "condition")
        if op.axis is None:
            x = reshaped(x, product(sizes_of(x)))
        axis = op.axis or 0
        return gathered(x, axis, np.flatnonzero(condition[: x.static_size(axis)]))


def _is_marked(positions: Term, depth: Size, axis: int) -> Term:
    """True where the index along `axis`, of size `depth`, equals `positions`, which has size 1 there."""
    return positions.equals(along(count_to(depth, positions, positions.dtype), axis, positions.rank))


class OneHotByComparing(Spelling):
    """one_hot(indices, depth, [off, on]) -> where(indices == [0, … depth - 1], on, off)"""

    roots = (ops.OneHotOp,)
    is_exact = True

    def spell(self, op: ops.OneHotOp, edit: Editor) -> Spelled:
        indices, given, values = terms(edit, op.indices, op.depth, op.values)
        depth: Size = reshaped(given.cast(I64), 1) if given.fact.scalar is None else int(given.fact.scalar)
        axis = normalize_axis(op.axis, indices.rank + 1)
        whole = indices if indices.dtype is I32 else indices.cast(I64)
        is_on = _is_marked(from_front(whole.unsqueeze(axis), depth), depth, axis)
        if values.dtype not in WHERE_TYPES:
            return gathered(values, 0, is_on.cast(I32))
        return values.slice(0, 1, 2).where(is_on, values.slice(0, 0, 1))


class HardmaxByArgMax(Spelling):
    """hardmax(x, axis) -> cast(arg_max(x, axis) == [0, … n - 1])"""

    roots = (ops.HardmaxOp,)
    is_exact = True

    def spell(self, op: ops.HardmaxOp, edit: Editor) -> Spelled:
        x = term(op.input, edit)
        sizes, axis = sizes_of(x), normalize_axis(op.axis, x.rank)
        scores = reshaped(x, *sizes[:axis], product(sizes[axis:])) if op.flattens else x
        first = scores.apply(ops.ArgMaxOp, axis=axis, keepdims=True)
        marks = _is_marked(first, scores.size(axis), axis).cast(x.dtype)
        return reshaped(marks, *sizes) if op.flattens else marks


class NonZeroOfKnown(Spelling):
    """non_zero(known x) -> constant
    non_zero(x filled with 0) -> no coordinates
    non_zero(x filled with another number) -> concat(flatten(expand(range(n))) for each size n of x)

    The last two hold at a symbolic size too.
    """

    roots = (ops.NonZeroOp,)
    is_exact = True

    def spell(self, op: ops.NonZeroOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        if not x.rank:
            raise Declined("runtimes disagree on its shape for a scalar")
        if (elements := known_array(op.x, edit.facts)) is not None:
            return x.build.constant(op.compute(elements).astype(np.int64))
        if (fill := _only_element(op.x, edit.facts, _MAX_FILL_DEPTH)) is None:
            raise Declined("which elements are 0, and so the size of its result, depends on the run")
        if not fill:
            return x.build.constant(np.zeros((x.rank, 0), np.int64))
        sizes = sizes_of(x)
        rows = [along(count_to(size, x), axis, x.rank) for axis, size in enumerate(sizes)]
        if x.rank > 1:
            rows = [row.apply(ops.ExpandOp, x.build.vector(*sizes)) for row in rows]
        return x.build.concat(0, *(reshaped(row, 1, product(sizes)) for row in rows))


def _only_element(value: SSAValue, facts: Inference, depth: int) -> Array | None:
    """The scalar that every element of `value` equals, if at most `depth` ops show that there is one."""
    op = producer(value)
    if isinstance(op, ops.ConstantOfShapeOp):
        return op.fill.array().reshape(())
    if (elements := known_array(value, facts)) is not None:
        flat = elements.ravel()
        return flat[:1].reshape(()) if flat.size and (flat == flat[0]).all() else None
    if depth and isinstance(op, ViewOp | ops.TileOp | ops.GatherOp | ops.IdentityOp):
        return _only_element(op.operands[0], facts, depth - 1)
    if not depth or not isinstance(op, ElementwiseOp) or len(op.inputs) > 3:
        return None
    operands = [operand and _only_element(operand, facts, depth - 1) for operand in op.inputs]
    if any(element is None and operand is not None for element, operand in zip(operands, op.inputs)):
        return None
    try:
        with np.errstate(all="ignore"):
            return op.evaluate_portably(operands, [facts[value].dtype])[0]
    except KERNEL_ERRORS:
        return None


SPELLINGS = (
    GatherBlockAsSlice(),
    GatherElementsAsGather(),
    GatherByFlatIndices(),
    GatherFromTheFront(),
    GatherAsSlices(),
    CompressAsGather(),
    OneHotByComparing(),
    HardmaxByArgMax(),
    NonZeroOfKnown(),
)
