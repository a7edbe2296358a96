"""The forms of tensor ops that newer opsets brought, and the ops on shapes."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ....dialects.npu import dims, ops
from ....dialects.npu.dtypes import (
    BOOL,
    F32,
    I64,
)
from ....dialects.npu.inference.facts import normalize_axes
from ....dialects.npu.ops.terms import Term
from ....dialects.npu.rewrite.editor import Editor
from .base import Declined, Spelled, Spelling, term, terms
from .common import scalar_size, selectable
from .known import required_array
from .shaping import count_to, reshaped


def _known(value: SSAValue, what: str, edit: Editor) -> list[int]:
    return required_array(value, edit.facts, what).ravel().tolist()


def _picked(vector: Term, rest: Term, positions: Sequence[int]) -> Term:
    """The elements at `positions` of `vector` followed by `rest`."""
    return vector.build.concat(0, vector, rest).apply(ops.GatherOp, list(positions))


class ShapeBySlicing(Spelling):
    """shape(x, start, end) -> slice(shape(x), start, end)"""

    roots = (ops.ShapeOp,)
    is_exact = True

    def spell(self, op: ops.ShapeOp, edit: Editor) -> Spelled:
        if not op.start and op.end is None:
            return None
        return term(op.input, edit).apply(ops.ShapeOp).slice(0, op.start, op.end)


class SizeAsProduct(Spelling):
    """size(x) -> reduce_prod(shape(x))"""

    roots = (ops.SizeOp,)
    is_exact = True

    def spell(self, op: ops.SizeOp, edit: Editor) -> Spelled:
        return term(op.input, edit).apply(ops.ShapeOp).apply(ops.ReduceProdOp, keepdims=False)


class ConstantOfShapeAsExpand(Spelling):
    """constant_of_shape(shape, value) -> expand(value, shape)"""

    roots = (ops.ConstantOfShapeOp,)
    is_exact = True

    def spell(self, op: ops.ConstantOfShapeOp, edit: Editor) -> Spelled:
        return edit.add(ops.ExpandOp, edit.constant(op.fill.reshaped(())), op.shape)


class ReshapeWithoutZeros(Spelling):
    """reshape(x, shape, allowzero) -> reshape(x, shape)

    No entry of `shape` can be a 0 where `x` has another size. If one entry can, and the others are
    positive, that one becomes -1.
    """

    roots = (ops.ReshapeOp,)
    is_exact = True

    def spell(self, op: ops.ReshapeOp, edit: Editor) -> Spelled:
        facts = edit.facts
        if not op.allowzero or (entries := facts.entries(facts[op.shape])) is None:
            return None
        x, shape = terms(edit, op.data, op.shape)
        sizes = x.fact.shape or ()

        def copies_a_zero(axis: int) -> bool:
            entry = entries[axis]
            is_factor = (
                axis < len(sizes) and entry != 0 and dims.exact_quotient(sizes[axis], entry) is not None
            )
            return is_factor or sizes[axis : axis + 1] == (0,)

        may_be_zero = [axis for axis, entry in enumerate(entries) if not facts.at_least(entry, 1)]
        # ONNX allows no 0 beside a -1.
        if (-1 in entries and 0 not in entries) or all(map(copies_a_zero, may_be_zero)):
            return x.apply(ops.ReshapeOp, shape)
        if len(may_be_zero) > 1:
            return None
        rest = [
            entry if isinstance(entry, int) else shape.slice(0, axis, axis + 1)
            for axis, entry in enumerate(entries)
        ]
        rest[may_be_zero[0]] = -1
        return x.reshape(*rest)


class ReshapeThroughExpand(Spelling):
    """reshape(x, shape, allowzero) -> reshape(expand(reshape(x, [shape with 1 for 0, rest]), zeros), shape)

    Without `allowzero` a 0 copies a size. So a last axis takes up the emptiness, until `expand` has put a 0
    wherever `shape` has one.
    """

    roots = (ops.ReshapeOp,)
    is_exact = True

    def spell(self, op: ops.ReshapeOp, edit: Editor) -> Spelled:
        if not op.allowzero:
            return None
        x, shape = terms(edit, op.data, op.shape)
        build, is_zero = x.build, shape.equals(0).cast(shape.dtype)
        rest = 1 - (is_zero.apply(ops.ReduceSumOp) > 0).cast(shape.dtype) * 2
        spread = x.apply(ops.ReshapeOp, build.concat(0, shape + is_zero, rest))
        emptied = spread.apply(ops.ExpandOp, build.concat(0, 1 - is_zero, build.constant([1], shape.dtype)))
        return emptied.apply(ops.ReshapeOp, shape)


class SplitBySizes(Spelling):
    """split(x, num_outputs) -> split(x, sizes)"""

    roots = (ops.SplitOp,)
    is_exact = True

    def spell(self, op: ops.SplitOp, edit: Editor) -> Spelled:
        if op.split is not None:
            return None
        x, others = term(op.data, edit), len(op.results) - 1
        size = x.size(op.axis)
        part = (size + others) // (others + 1)
        return x.split(op.axis, *[part] * others, size - part * others)


class PadAllAxes(Spelling):
    """pad(x, pads, axes) -> pad(x, pads with 0 for the other axes)"""

    roots = (ops.PadOp,)
    is_exact = True

    def spell(self, op: ops.PadOp, edit: Editor) -> Spelled:
        if op.axes is None:
            return None
        x, pads = terms(edit, op.data, op.pads)
        axes = normalize_axes(_known(op.axes, "axes", edit), x.rank)
        positions = [
            side * len(axes) + axes.index(axis) if axis in axes else 2 * len(axes)
            for side in (0, 1)
            for axis in range(x.rank)
        ]
        whole = _picked(pads, x.build.constant([0], pads.dtype), positions)
        return edit.add(ops.PadOp, op.data, whole.held, op.constant_value, mode=op.mode)


class PadByGathering(Spelling):
    """pad(x, pads, "wrap") -> gather(x, mod(positions, n)), along each padded axis
    pad(x, pads, "edge") -> gather(x, clip(positions, 0, n - 1))
    pad(x, pads, "reflect") -> gather(x, positions folded back into the axis)

    The pads are known, and none is negative. This is for sizes that only a run gives.
    """

    roots = (ops.PadOp,)
    is_exact = True

    def spell(self, op: ops.PadOp, edit: Editor) -> Spelled:
        if op.mode == "constant" or op.axes is not None or edit.facts[op.data].static_shape is not None:
            return None
        x, pads = term(op.data, edit), _known(op.pads, "pads", edit)
        if min(pads, default=0) < 0:
            raise Declined("it crops as well as pads")
        for axis, (before, after) in enumerate(zip(pads, pads[len(pads) // 2 :], strict=False)):
            if before or after:
                size = scalar_size(x, axis)
                positions = size.like(-before).apply(ops.RangeOp, size + after, 1)
                x = x.apply(ops.GatherOp, self._inside(positions, size, op.mode), axis=axis)
        return x

    def _inside(self, positions: Term, size: Term, mode: str) -> Term:
        if mode == "wrap":
            return positions.apply(ops.ModOp, size)
        last = size - 1
        if mode == "edge":
            return positions.apply(ops.ClipOp, 0, last)
        return last - abs(positions.apply(ops.ModOp, (last * 2).apply(ops.MaxOp, 1)) - last)


class ResizeAllAxes(Spelling):
    """resize(x, scales, axes) -> resize(x, scales with 1 for the other axes)
    resize(x, sizes, axes) -> resize(x, sizes with those of x for the other axes)
    """

    roots = (ops.ResizeOp,)
    is_exact = True

    def spell(self, op: ops.ResizeOp, edit: Editor) -> Spelled:
        if not op.axes or op.keep_aspect_ratio_policy != "stretch":
            return None
        x = term(op.x, edit)
        axes = normalize_axes(op.axes, x.rank)
        count, build = len(axes), x.build
        roi, scales, sizes = (
            None if value is None or edit.facts[value].size == 0 else term(value, edit)
            for value in (op.roi, op.scales, op.sizes)
        )
        positions = [axes.index(axis) if axis in axes else count + axis for axis in range(x.rank)]
        scales = scales and _picked(scales, build.constant([1] * x.rank, F32), positions)
        sizes = sizes and _picked(sizes, x.apply(ops.ShapeOp), positions)
        bounds = [
            side * count + at if at < count else 2 * count + side for side in (0, 1) for at in positions
        ]
        roi = roi and _picked(roi, build.constant([0, 1], roi.dtype), bounds)
        kept = {name: op.properties[name] for name in op.property_fields if name in op.properties}
        return x.apply(ops.ResizeOp, roi, scales, sizes, **kept | {"axes": None})


class TriluByPositions(Spelling):
    """trilu(x, k) -> where(column - row < k, 0, x)
    trilu(x, k, upper = false) -> where(column - row > k, 0, x)
    """

    roots = (ops.TriluOp,)
    is_exact = True

    def spell(self, op: ops.TriluOp, edit: Editor) -> Spelled:
        x = term(op.input, edit)
        rows, columns = (count_to(x.size(axis), x) for axis in (-2, -1))
        diagonals = columns - rows.unsqueeze(1)
        first = 0 if op.k is None else reshaped(term(op.k, edit)).cast(I64)
        is_dropped = diagonals < first if op.upper else diagonals > first
        if x.dtype is BOOL:
            return x & ~is_dropped
        wide = selectable(x)
        return wide.like(0).where(is_dropped, wide).cast(x.dtype)


SPELLINGS = (
    ShapeBySlicing(),
    SizeAsProduct(),
    ConstantOfShapeAsExpand(),
    ReshapeWithoutZeros(),
    ReshapeThroughExpand(),
    SplitBySizes(),
    PadAllAxes(),
    PadByGathering(),
    ResizeAllAxes(),
    TriluByPositions(),
)
