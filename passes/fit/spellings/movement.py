"""Ops that move data, as other ops that move data."""

from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from ....dialects.npu import ops
from ....dialects.npu.dtypes import BOOL
from ....dialects.npu.inference import normalize_axes, normalize_axis
from ....dialects.npu.ops.tensor.views import slice_window
from ....dialects.npu.ops.terms import Size, Term
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.support.limits import MAX_SPELLED_PARTS
from ....dialects.npu.tensors.attributes import TensorAttr
from ....dialects.npu.tensors.data import TensorData
from .base import Declined, Spelled, Spelling, term, terms
from .known import required_array
from .shaping import filled, gathered, joined, product, require_room, reshaped, sizes_of, stacked


def _ints(value: SSAValue, edit: Editor, what: str) -> list[int]:
    return required_array(value, edit.facts, what).ravel().tolist()


class FlattenAsReshape(Spelling):
    """flatten(x, axis) -> reshape(x, [the sizes before the axis as one, the others as one])"""

    roots = (ops.FlattenOp,)
    is_exact = True

    def spell(self, op: ops.FlattenOp, edit: Editor) -> Spelled:
        sizes = sizes_of(x := term(op.data, edit))
        return reshaped(x, product(sizes[: op.axis]), product(sizes[op.axis :]))


class SqueezeAsReshape(Spelling):
    """squeeze(x, axes) -> reshape(x, the other sizes)"""

    roots = (ops.SqueezeOp,)
    is_exact = True

    def spell(self, op: ops.SqueezeOp, edit: Editor) -> Spelled:
        x = term(op.data, edit)
        if listed := [] if op.axes is None else _ints(op.axes, edit, "axes"):
            axes = {normalize_axis(axis, x.rank) for axis in listed}
        else:
            axes = {axis for axis in range(x.rank) if x.static_size(axis) == 1}
        return reshaped(x, *(size for axis, size in enumerate(sizes_of(x)) if axis not in axes))


class UnsqueezeAsReshape(Spelling):
    """unsqueeze(x, axes) -> reshape(x, its sizes with a 1 at each of the axes)"""

    roots = (ops.UnsqueezeOp,)
    is_exact = True

    def spell(self, op: ops.UnsqueezeOp, edit: Editor) -> Spelled:
        sizes, axes = sizes_of(x := term(op.data, edit)), _ints(op.axes, edit, "axes")
        for axis in sorted(normalize_axes(axes, len(sizes) + len(axes))):
            sizes.insert(axis, 1)
        return reshaped(x, *sizes)


class PackAsConcat(Spelling):
    """pack(a, b, …) -> concat(unsqueeze(a), unsqueeze(b), …)"""

    roots = (ops.PackOp,)
    is_exact = True

    def spell(self, op: ops.PackOp, edit: Editor) -> Spelled:
        rows = terms(edit, *op.values)
        return stacked(op.position(rows[0].rank), rows)


class UnpackAsSlices(Spelling):
    """unpack(x, axis) -> squeeze(x[0:1]), squeeze(x[1:2]), …"""

    roots = (ops.UnpackOp,)
    is_exact = True

    def spell(self, op: ops.UnpackOp, edit: Editor) -> Spelled:
        x = term(op.input, edit)
        axis = normalize_axis(op.axis, x.rank)
        return [x.slice(axis, i, i + 1).apply(ops.SqueezeOp, [axis]) for i in range(len(op.results))]


class SplitAsSlices(Spelling):
    """split(x, [a, b, …]) -> x[0:a], x[a:a + b], …"""

    roots = (ops.SplitOp,)
    is_exact = True

    def spell(self, op: ops.SplitOp, edit: Editor) -> Spelled:
        x, count = term(op.data, edit), len(op.results)
        axis = normalize_axis(op.axis, x.rank)
        if op.split is None or edit.facts[op.split].size == 0:
            lengths: list[Size] = [(sizes_of(x)[axis] + (count - 1)) // count] * count
        elif (known := (listed := term(op.split, edit)).fact.ints) is None:
            lengths = [listed.slice(0, index, index + 1) for index in range(count)]
        else:
            lengths = list(known)
        parts: list[Term] = []
        start: Size = 0
        for length in lengths:
            end = length if start == 0 else start + length
            parts.append(x.slice(axis, start, end))
            start = end
        return parts


class SliceAsGather(Spelling):
    """slice(x, start, end, step) -> gather(x, [start, start + step, …]), along each sliced axis"""

    roots = (ops.SliceOp,)
    is_exact = True

    def spell(self, op: ops.SliceOp, edit: Editor) -> Spelled:
        x = term(op.data, edit)
        for value in filter(None, op.inputs[1:]):
            required_array(value, edit.facts, "bounds")
        given: list[Any] = [value and edit.facts[value] for value in op.inputs[1:]]
        for axis, bounds in (op.bounds(edit.facts, x.rank, *given) or {}).items():
            size = x.static_size(axis)
            first, length, step = slice_window(edit.facts, size, *bounds) or (None, None, None)
            if not (isinstance(first, int) and isinstance(length, int) and isinstance(step, int)):
                raise Declined("only a run gives its bounds")
            require_room(length)
            if length != size or (step != 1 and size > 1):
                x = gathered(x, axis, first + step * np.arange(length))
        return x


class TileAsConcat(Spelling):
    """tile(x, known repeats) -> concat(x, x, …), along each repeated axis"""

    roots = (ops.TileOp,)
    is_exact = True

    def spell(self, op: ops.TileOp, edit: Editor) -> Spelled:
        x = term(op.input, edit)
        for axis, count in enumerate(_ints(op.repeats, edit, "repeats")):
            if count > MAX_SPELLED_PARTS:
                raise Declined(f"it makes {count:,} copies, past the limit of {MAX_SPELLED_PARTS}")
            x = x.build.concat(axis, *[x] * count) if count else x.slice(axis, 0, 0)
        return x


class TileAsExpand(Spelling):
    """tile(x, repeats) -> reshape(expand(reshape(x, [before, 1, rest]), [1, repeat, 1])), for each axis"""

    roots = (ops.TileOp,)
    is_exact = True

    def spell(self, op: ops.TileOp, edit: Editor) -> Spelled:
        x, repeats = terms(edit, op.input, op.repeats)
        sizes, known = sizes_of(x), repeats.fact.items
        for axis in range(len(sizes)):
            count = known[axis] if known else None
            count = count if isinstance(count, int) else repeats.slice(0, axis, axis + 1)
            if count != 1:
                rows = reshaped(x, product(sizes[:axis]), 1, product(sizes[axis:]))
                x = rows.apply(ops.ExpandOp, x.build.vector(1, count, 1))
                sizes[axis] = product([sizes[axis], count])
        return reshaped(x, *sizes)


def _expansion(op: ops.ExpandOp, edit: Editor) -> tuple[Term, list[int]]:
    """The operand of `op` at the result's rank, and how often each axis is repeated."""
    x, target = term(op.data, edit), _ints(op.shape, edit, "shape")
    if (missing := len(target) - x.rank) > 0:
        x = reshaped(x, *[1] * missing, *sizes_of(x))
    target = [1] * -missing + target
    return x, [size if size != 1 and x.static_size(axis) == 1 else 1 for axis, size in enumerate(target)]


class ExpandAsTile(Spelling):
    """expand(x, known shape) -> tile(x, the new size of each axis of size 1)"""

    roots = (ops.ExpandOp,)
    is_exact = True

    def spell(self, op: ops.ExpandOp, edit: Editor) -> Spelled:
        x, repeats = _expansion(op, edit)
        return x.apply(ops.TileOp, repeats) if set(repeats) - {1} else x


class ExpandAsGather(Spelling):
    """expand(x, known shape) -> gather(x, [0, 0, …]), along each axis that grows"""

    roots = (ops.ExpandOp,)
    is_exact = True

    def spell(self, op: ops.ExpandOp, edit: Editor) -> Spelled:
        x, repeats = _expansion(op, edit)
        for axis, count in enumerate(repeats):
            require_room(count)
            x = x if count == 1 else gathered(x, axis, np.zeros(count, np.int64))
        return x


class ExpandByBroadcasting(Spelling):
    """expand(x, shape) -> x * constant_of_shape(shape, 1)

    Booleans take `and` for the product.
    """

    roots = (ops.ExpandOp,)
    is_exact = True

    def spell(self, op: ops.ExpandOp, edit: Editor) -> Spelled:
        x, shape = terms(edit, op.data, op.shape)
        vector = shape if shape.rank else reshaped(shape, 1)
        ones = vector.apply(
            ops.ConstantOfShapeOp, value=TensorAttr.of(TensorData.of(np.ones(1, x.dtype.numpy)))
        )
        return x & ones if x.dtype is BOOL else x * ones


class PadByConcatOrGather(Spelling):
    """pad(x, known pads, value) -> concat(expand(value), x, expand(value)), along each padded axis
    pad(x, known pads, mode) -> gather(x, the positions padded in that mode), along each padded axis

    A negative amount is a slice.
    """

    roots = (ops.PadOp,)
    is_exact = True

    def spell(self, op: ops.PadOp, edit: Editor) -> Spelled:
        x, pads = term(op.data, edit), _ints(op.pads, edit, "pads")
        axes = normalize_axes(range(x.rank) if op.axes is None else _ints(op.axes, edit, "axes"), x.rank)
        value = x.like(0) if op.constant_value is None else reshaped(term(op.constant_value, edit))
        for axis, before, after in zip(axes, pads, pads[len(axes) :]):
            added = max(before, 0), max(after, 0)
            if op.mode == "constant":
                sizes = sizes_of(x)
                first, last = (
                    [filled(x, value, *sizes[:axis], n, *sizes[axis + 1 :])] if n else [] for n in added
                )
                x = _cropped(joined(axis, [*first, x, *last]), axis, before, after)
                continue
            x = _cropped(x, axis, before, after)
            if any(added):
                if not (size := x.static_size(axis)):
                    raise Declined(f"it would fail, as the mode '{op.mode}' can't pad an empty axis")
                require_room(size + sum(added))
                mode: Any = op.mode
                x = gathered(x, axis, np.pad(np.arange(size), added, mode))
        return x


def _cropped(x: Term, axis: int, before: int, after: int) -> Term:
    """`x` less what the negative ones of two amounts of padding cut from the ends of `axis`."""
    return x.slice(axis, max(-before, 0), after if after < 0 else None) if min(before, after) < 0 else x


class DepthToSpaceAsTransposes(Spelling):
    """depth_to_space(x) -> reshape(transpose(reshape(transpose(reshape(x)))))

    The columns are interleaved first and then the rows, so that no tensor has more than four axes.
    """

    roots = (ops.DepthToSpaceOp,)
    is_exact = True

    def spell(self, op: ops.DepthToSpaceOp, edit: Editor) -> Spelled:
        x, block = term(op.input, edit), op.blocksize
        n, channels, h, w = sizes_of(x)
        depth = channels // block**2
        outer, rows = (n, product([depth, h])) if op.mode == "DCR" else (product([n, depth]), h)
        x = reshaped(x, outer, block, block, product([rows, w])).transpose(0, 1, 3, 2)
        x = reshaped(x, outer, block, rows, w * block).transpose(0, 2, 1, 3)
        return reshaped(x, n, depth, h * block, w * block)


class SpaceToDepthAsTransposes(Spelling):
    """space_to_depth(x) -> reshape(transpose(reshape(transpose(reshape(x)))))

    No tensor has more than four axes.
    """

    roots = (ops.SpaceToDepthOp,)
    is_exact = True

    def spell(self, op: ops.SpaceToDepthOp, edit: Editor) -> Spelled:
        x, block = term(op.input, edit), op.blocksize
        n, depth, height, width = sizes_of(x)
        h, w = height // block, width // block
        outer, rows = (n, product([depth, h])) if op.mode == "DCR" else (product([n, depth]), h)
        x = reshaped(x, outer, rows, block, width).transpose(0, 2, 1, 3)
        x = reshaped(x, outer, block, product([rows, w]), block).transpose(0, 1, 3, 2)
        return reshaped(x, n, depth * block**2, h, w)


class RunningTotalByShifts(Spelling):
    """cum_sum(x) -> x + shift(x, 1), then that + shift(that, 2), then by 4, …

    The axis has a static size. Unlike a product with a triangular matrix, this keeps an infinity from
    reaching the elements before it. The same goes for `cum_prod`.
    """

    roots = (ops.CumSumOp, ops.CumProdOp)

    def spell(self, op: ops.CumSumOp | ops.CumProdOp, edit: Editor) -> Spelled:
        x = term(op.x, edit)
        axis = normalize_axis(_ints(op.axis, edit, "axis")[0], x.rank)
        combiner, neutral = (ops.AddOp, 0) if isinstance(op, ops.CumSumOp) else (ops.MulOp, 1)
        length, total = x.static_size(axis), x.widened()

        def shifted(y: Term, steps: int) -> Term:
            pads = [0] * (2 * x.rank)
            pads[axis + x.rank * op.reverse] = steps
            kept = y.slice(axis, steps) if op.reverse else y.slice(axis, 0, length - steps)
            return kept.apply(ops.PadOp, pads, neutral)

        if op.exclusive and length:
            total = shifted(total, 1)
        for level in range(max(length - 1, 0).bit_length()):
            total = total.apply(combiner, shifted(total, 2**level))
        return total.cast(x.dtype)


SPELLINGS = (
    FlattenAsReshape(),
    SqueezeAsReshape(),
    UnsqueezeAsReshape(),
    PackAsConcat(),
    UnpackAsSlices(),
    SplitAsSlices(),
    SliceAsGather(),
    TileAsConcat(),
    TileAsExpand(),
    ExpandAsTile(),
    ExpandAsGather(),
    ExpandByBroadcasting(),
    PadByConcatOrGather(),
    DepthToSpaceAsTransposes(),
    SpaceToDepthAsTransposes(),
    RunningTotalByShifts(),
)
