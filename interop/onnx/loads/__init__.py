"""Writes an `npu.load` with the ops that ONNX has."""

import numpy as np
from xdsl.ir import SSAValue

from ....dialects.npu import dims, ops
from ....dialects.npu.canonical.slicing import END
from ....dialects.npu.dims import Dim
from ....dialects.npu.dims.functions import members
from ....dialects.npu.dims.typical import typical
from ....dialects.npu.inference import Shape
from ....dialects.npu.loads.bounds import holds
from ....dialects.npu.loads.strided import Axis, Layout, moves_unless_one
from ....dialects.npu.ops.tensor.views import Window
from ....dialects.npu.rewrite.editor import Editor
from .builder import Bounds, constant_bounds, reshape, slice_, vector
from .cuts import Cut, find_cuts, run_of

__all__ = ["decompose_load"]

_MAX_LISTED_INDICES = 4096


def decompose_load(op: ops.LoadOp, edit: Editor) -> None:
    """Replace `op` with view ops where its layout is such a view, and else with a gather."""
    layout, source = op.resolved_layout(edit.facts), edit.facts[op.source]
    if 0 in layout.repeats:
        zero = edit.constant(0, source.dtype)
        value = edit.add(ops.ExpandOp, zero, vector(edit, layout.repeats))
    else:
        view = None if source.shape is None else _as_views(edit, op.source, source.shape, layout)
        value = _as_gather(edit, op.source, layout) if view is None else view
    # The load is a copy, and its name needs a node to stay on.
    edit.replace(op, edit.add(ops.IdentityOp, value) if value is op.source else value)


def _as_views(edit: Editor, value: SSAValue, shape: Shape, layout: Layout) -> SSAValue | None:
    """`value` viewed as `layout`, or None if view ops can't do that.

    The ops are slices, a reshape, a reversal, a transpose and an expand, each only if it is needed.
    """
    read = [_before_broadcast(axis, shape) for axis in layout.extents]
    moving = {position: axis for position, axis in enumerate(read) if axis.size != 1}
    flipped = {position for position, axis in moving.items() if typical(axis.stride) < 0}
    offset = layout.offset + sum((read[at].size - 1) * read[at].stride for at in flipped)
    forward = {at: Axis(size, -stride if at in flipped else stride) for at, (size, stride) in moving.items()}
    if 0 in shape or (cuts := find_cuts(forward, offset, shape)) is None:
        return None
    slices = [_slice_bounds(cut, flipped if cut is cuts[-1] else set()) for cut in cuts]
    is_exact = slices[-1][1]
    # An empty broadcast reads nothing, so only a proof shows that the slices will find their elements.
    broadcast = [size for size, axis in zip(layout.repeats, read) if size != axis.size]
    if not is_exact and not all(holds(size - 1) for size in broadcast):
        return None

    for cut, (bounds, _) in zip(cuts, slices):
        if bounds:
            value = slice_(edit, reshape(edit, value, shape, cut.shape), bounds)
            shape = tuple(run_of(cell).size for cell in cut.cells)
    order = _memory_order([at for cell in cuts[-1].cells for at in cell.axes], read, shape)
    value = reshape(edit, value, shape if is_exact else None, tuple(read[at].size for at in order))
    value = slice_(edit, value, {order.index(at): (-1, -END, -1) for at in sorted(flipped)})
    if order != sorted(order):
        value = edit.add(ops.TransposeOp, value, perm=[order.index(at) for at in range(len(order))])
    target = [1 if size == axis.size else size for size, axis in zip(layout.repeats, read)]
    if any(size != 1 for size in target):
        value = edit.add(ops.ExpandOp, value, vector(edit, target))
    return value


def _before_broadcast(axis: Axis, shape: Shape) -> Axis:
    """The axis that is really read from a source of `shape`, before a broadcast repeats it."""
    if axis.stride == 0:
        return Axis(1, 0)
    candidates = members("broadcast", axis.size)
    for size in (*candidates, *shape):
        factor = moves_unless_one(size)
        if not isinstance(factor, int) and (stride := dims.exact_quotient(axis.stride, factor)) is not None:
            is_whole = size != axis.size and size in candidates
            return Axis(size if is_whole else dims.minimum(size, axis.size), stride)
    return axis


def _slice_bounds(cut: Cut, flipped: set[int]) -> tuple[dict[int, Bounds], bool]:
    """The bounds for each axis that `cut` slices, and whether each has its full length if another is empty.

    An axis that a slice can reverse on the way is taken out of `flipped`.
    """
    bounds: dict[int, Bounds] = {}
    is_exact = True
    for index, cell in enumerate(cut.cells):
        length, step = run_of(cell)
        last = cell.start + (length - 1) * step
        is_flipped = bool(cell.axes) and flipped.issuperset(cell.axes)
        if is_flipped and (found := constant_bounds(cell.size, Window(last, length, -step))):
            flipped.difference_update(cell.axes)
        elif (cell.start, length, step) == (0, cell.size, 1):
            continue
        elif (found := constant_bounds(cell.size, Window(cell.start, length, step))) is None:
            found = cell.start, cell.start + length * step, step
            is_exact = is_exact and cell.stays_inside((length,))
        bounds[index] = found
    return bounds, is_exact


def _memory_order(moving: list[int], read: list[Axis], shape: Shape) -> list[int]:
    """The result's axes as they lie in memory. Those of size 1 go where they spare a reshape or a move."""
    ones = [at for at, axis in enumerate(read) if axis.size == 1]
    is_in_place = len(shape) == len(read) and [read[at].size for at in moving] == [s for s in shape if s != 1]
    is_one = [size == 1 for size in shape] if is_in_place else [axis.size == 1 for axis in read]
    groups = iter(moving), iter(ones)
    return [next(groups[one]) for one in is_one]


def _as_gather(edit: Editor, source: SSAValue, layout: Layout) -> SSAValue:
    """The elements of `layout`, gathered from the flattened `source` by their indices."""
    indices = _scalar(edit, layout.offset)
    for position, (size, stride) in enumerate(layout.extents):
        if isinstance(size, int) and (size <= _MAX_LISTED_INDICES or not edit.has_opset(11)):
            steps = edit.constant(np.arange(size, dtype=np.int64))
        else:
            steps = edit.add(ops.RangeOp, edit.constant(0), _scalar(edit, size), edit.constant(1))
        if stride != 1:
            steps = edit.add(ops.MulOp, steps, _scalar(edit, stride))
        if inner := list(range(1, len(layout.repeats) - position)):
            steps = edit.add(ops.UnsqueezeOp, steps, edit.constant(inner))
        indices = edit.add(ops.AddOp, indices, steps)
    return edit.add(ops.GatherOp, edit.add(ops.ReshapeOp, source, edit.constant([-1])), indices)


def _scalar(edit: Editor, dim: Dim) -> SSAValue:
    if isinstance(dim, int):
        return edit.constant(dim)
    return edit.add(ops.SqueezeOp, vector(edit, [dim]), edit.constant([0]))
