"""What each view op does to a strided layout."""

from collections.abc import Sequence

from ...dialects.npu import dims
from ...dialects.npu.canonical.slicing import bounds_of
from ...dialects.npu.dims import Dim
from ...dialects.npu.inference import Inference, Shape, normalize_axis
from ...dialects.npu.loads.placement import compose
from ...dialects.npu.loads.strided import Layout, moves_unless_one
from ...dialects.npu.ops import ExpandOp, SliceOp, SplitOp, TransposeOp
from ...dialects.npu.ops.tensor.views import ReshapingOp, ViewOp, slice_window


def view_of(op: ViewOp, index: int, data: Layout, facts: Inference) -> Layout | None:
    """The layout of result `index`, given that of the operand. None if it isn't known to be a view."""
    shapes = [shape for result in op.results[: index + 1] if (shape := facts[result].shape) is not None]
    if len(shapes) <= index:
        return None
    shape = shapes[index]
    match op:
        case ReshapingOp():
            return compose(Layout.contiguous(shape), data)
        case TransposeOp():
            return Layout.strided(shape, [data.strides[axis] for axis in op.order(len(shape))], data.offset)
        case ExpandOp():
            return _expanded(data, shape, facts)
        case SliceOp():
            return _sliced(op, data, shape, facts)
        case SplitOp():
            axis = normalize_axis(op.axis, len(shape))
            before = sum(part[axis] for part in shapes[:index])
            return Layout.strided(shape, data.strides, data.offset + before * data.strides[axis])
        case _:
            return None


def _expanded(data: Layout, shape: Shape, facts: Inference) -> Layout:
    """The layout of `data` broadcast to `shape`."""
    strides: list[Dim] = [0] * (len(shape) - len(data.repeats))
    for (size, stride), wanted in zip(data.extents, shape[len(strides) :]):
        stays = size == wanted or facts.differ(size, 1)
        strides.append(stride if stays else stride * moves_unless_one(size))
    return Layout.strided(shape, strides, data.offset)


def _sliced(op: SliceOp, data: Layout, shape: Sequence[Dim], facts: Inference) -> Layout | None:
    """The layout of what `op` takes from `data`. None if its bounds are unknown."""
    if (bounds := bounds_of(op, facts)) is None:
        return None
    strides, offset = list(data.strides), data.offset
    for axis, limits in bounds.items():
        if (window := slice_window(facts, data.repeats[axis], *limits)) is None:
            return None
        # A start or a step that is never taken may be too large to multiply.
        if shape[axis] != 0:
            offset += window.first * strides[axis]
        if dims.high(shape[axis]) > 1:
            strides[axis] *= window.step
    return Layout.strided(shape, strides, offset)
