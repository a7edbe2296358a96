"""Writes an `npu.load` with the ops that ONNX has."""

from xdsl.ir import SSAValue

from ....dialects.npu import dims, ops
from ....dialects.npu.canonical.slicing import END
from ....dialects.npu.dims import Expr, ExpressionTooLarge
from ....dialects.npu.dims.functions import members
from ....dialects.npu.dims.typical import typical
from ....dialects.npu.inference import Shape
from ....dialects.npu.loads.bounds import holds
from ....dialects.npu.loads.strided import Axis, Layout, moves_unless_one
from ....dialects.npu.ops.tensor.views import Window
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.support.errors import OpError
from .builder import Bounds, constant_bounds, reshape, slice_, vector
from .cuts import Cut, find_cuts, run_of
from .gather import as_gather

__all__ = ["decompose_load", "spell_load"]

_MAX_VIEWED_PARTS = 48
"""Parts of one size in a layout, past which the proofs for a view cost more than they are likely to gain."""


def decompose_load(op: ops.LoadOp, edit: Editor) -> None:
    """Replace `op` with the ops that `spell_load` inserts."""
    edit.replace(op, spell_load(op, edit))


def spell_load(op: ops.LoadOp, edit: Editor) -> SSAValue:
    """The result of `op` from view ops where its layout is such a view, and else from a gather."""
    try:
        value = _without_gather(op, edit)
    except (ExpressionTooLarge, OpError):
        value = None
    lacks_expand = not edit.has_opset(8) and any(isinstance(added, ops.ExpandOp) for added in edit.added)
    if value is None or lacks_expand:
        edit.erase_unused(edit.added)
        value = as_gather(op, edit)
    # The load is a copy, and its name needs a node to stay on.
    return edit.add(ops.IdentityOp, value) if value is op.source else value


def _without_gather(op: ops.LoadOp, edit: Editor) -> SSAValue | None:
    """The result of `op` from view ops, or None if they can't give it. Some ops may have been added."""
    layout, source = op.resolved_layout(edit.facts), edit.facts[op.source]
    if 0 in layout.repeats:
        return edit.add(ops.ExpandOp, edit.constant(0, source.dtype), vector(edit, layout.repeats))
    spelled = (*layout.repeats, *layout.strides, layout.offset, *(source.shape or ()))
    if source.shape is None or any(isinstance(dim, Expr) and dim.size > _MAX_VIEWED_PARTS for dim in spelled):
        return None
    return _as_views(edit, op.source, source.shape, layout)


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
    limits = [limit for bounds, _ in slices for limit in bounds.values()]
    are_fixed = all(
        isinstance(start, int) and isinstance(end, int) and step == 1 for start, end, step in limits
    )
    # Slice took neither steps nor computed bounds before opset 10.
    if not edit.has_opset(10) and (flipped or not are_fixed):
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
