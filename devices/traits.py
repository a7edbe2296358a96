"""Traits of an op that lie in no single property or operand, and that a device's form may rule out."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from xdsl.ir import SSAValue

from ..dialects.npu import ops
from ..dialects.npu.core.graphs import producer
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import widen
from ..dialects.npu.ops.constant import constant_data
from ..dialects.npu.ops.nn.resampling import Stretch
from ..dialects.npu.ops.nn.windows import Slide, slack
from ..dialects.npu.ops.tensor.views import ReshapingOp
from ..dialects.npu.tensors.types import dtype_of, spec_of

EXP_FLOOR = -80
"""Its exponential is 2e-35, and that of -88 is the least normal f32."""

_MAX_ARITHMETIC_STEPS = 32
"""How many values before a norm are looked at."""

_Pool: TypeAlias = ops.AveragePoolOp | ops.LpPoolOp | ops.MaxPoolOp
_Filter: TypeAlias = ops.ConvOp | ops.ConvTransposeOp


class Trait(NamedTuple):
    """Something that the ops of some classes may have."""

    classes: tuple[type[NpuOp], ...]
    test: Callable[[Any], bool]
    text: str
    """Ends the clause "the device doesn't run it"."""

    def holds(self, op: NpuOp) -> bool:
        """Whether `op` has the trait, or may have it at sizes that aren't known."""
        try:
            return isinstance(op, self.classes) and self.test(op)
        except _Unknown:
            return True


class _Unknown(Exception):
    """Only a run gives what a test needs."""


def _sizes(op: NpuOp, operand: int, start: int = 0) -> list[int]:
    shape = spec_of(op.operands[operand].type).shape
    sizes = [size for size in (shape or ())[start:] if isinstance(size, int)]
    if shape is None or len(sizes) < len(shape[start:]):
        raise _Unknown
    return sizes


def _rank(op: NpuOp) -> int:
    if (shape := spec_of(op.operands[0].type).shape) is None:
        raise _Unknown
    return len(shape)


def _rounded_up(op: _Pool) -> list[tuple[int, int, Slide]]:
    """For each axis on which `ceil_mode` asks for one more window: its start, the length and the slide."""
    if not op.ceil_mode or op.keeps_size:
        return []
    axes = zip(_sizes(op, 0, 2), op.kernel_shape, op.slides(len(op.kernel_shape)))
    return [
        (room + -room % slide.stride, length, slide)
        for length, taps, slide in axes
        if (room := slack(length, taps, slide)) % slide.stride
    ]


def _overhangs(op: _Pool) -> bool:
    return bool(_rounded_up(op))


def _drops_window(op: _Pool) -> bool:
    return any(start >= slide.before + length for start, length, slide in _rounded_up(op))


def _has_shifted_tiles(op: _Pool) -> bool:
    if not (any(op.pads) or op.keeps_size):
        return False
    slides = op.padded_slides(_sizes(op, 0, 2), op.kernel_shape)
    return any(slide.before and slide.stride == taps for slide, taps in zip(slides, op.kernel_shape))


def _has_wide_pads(op: ops.ConvOp) -> bool:
    if not any(op.pads):
        return False
    kernel = _sizes(op, 1, 2)
    return any(max(s.before, s.after) >= s.span(taps) for taps, s in zip(kernel, op.slides(len(kernel))))


def _is_dilated(op: _Filter) -> bool:
    return max(op.dilations, default=1) > 1


def _is_strided_and_dilated(op: _Filter) -> bool:
    return _is_dilated(op) and max(op.strides, default=1) > 1


def _is_dilated_volume(op: _Filter) -> bool:
    return _is_dilated(op) and len(op.dilations) > 2


def _has_groups(op: _Filter) -> bool:
    return op.group > 1


def _stretches(op: ops.ResizeOp) -> list[Stretch]:
    """The axes that `op` resamples."""
    given = [constant_data(value) for value in (op.scales, op.sizes)]
    if any(value is not None and data is None for value, data in zip((op.scales, op.sizes), given)):
        raise _Unknown
    scales, sizes = (data and data.array() for data in given)
    return [s for s in op.stretches(_sizes(op, 0), None, scales, sizes) if s.scale != 1 or s.old != s.new]


def _resizes_channels(op: ops.ResizeOp) -> bool:
    return any(s.axis < 2 for s in _stretches(op))


def _rounds_length(op: ops.ResizeOp) -> bool:
    return any(abs(s.old * s.scale - s.new) > 1e-6 * s.new for s in _stretches(op))


def _resizes_to_one(op: ops.ResizeOp) -> bool:
    return any(s.new == 1 for s in _stretches(op))


def _has_fractional_scale(op: ops.ResizeOp) -> bool:
    return any(not s.old or s.new % s.old for s in _stretches(op))


def _mirrors_and_crops(op: ops.PadOp) -> bool:
    if op.mode == "constant":
        return False
    data = constant_data(op.operands[1])
    return data is None or bool((data.array() < 0).any())


def _mirrors_volume(op: ops.PadOp) -> bool:
    return op.mode != "constant" and _rank(op) > 4


def _lists_axes(op: ops.PadOp) -> bool:
    return op.axes is not None


def _has_two_types(op: ops.PowOp) -> bool:
    return len(set(map(dtype_of, op.operands))) > 1


def _reduces_nothing(op: ops.ReduceSumOp) -> bool:
    return op.noop_with_empty_axes and (op.axes is None or 0 in _sizes(op, 1))


def _gives_statistics(op: ops.LayerNormalizationOp) -> bool:
    return len(op.results) > 1


def _follows_batch_broadcast(op: ops.LayerNormalizationOp) -> bool:
    pending = [op.operands[0]]
    for value in islice(pending, _MAX_ARITHMETIC_STEPS):
        source = producer(value)
        if isinstance(source, ops.AddOp | ops.SubOp | ops.MulOp | ops.DivOp):
            operands = source.operands[:2]
        else:
            operands = source.operands[:1] if isinstance(source, ReshapingOp | ops.ExpandOp) else ()
        if not isinstance(source, ReshapingOp) and any(_repeats_rows(part, value) for part in operands):
            return True
        pending += operands
    return False


def _repeats_rows(operand: SSAValue, result: SSAValue) -> bool:
    """Whether broadcasting `operand` to the shape of `result` repeats a block of several rows."""
    own, whole = spec_of(operand.type).shape, spec_of(result.type).shape
    if own is None or whole is None:
        raise _Unknown
    rows = (*(1,) * (len(whole) - len(own)), *own)[:-1]
    last_own = next((axis for axis in reversed(range(len(rows))) if rows[axis] != 1), 0)
    return any(size == 1 and full != 1 for size, full in zip(rows[:last_own], whole))


def _has_unit_axis(op: ops.SoftmaxOp | ops.LogSoftmaxOp) -> bool:
    shape = spec_of(op.operands[0].type).shape
    return shape is None or shape[op.axis] == 1


def _may_count_from_end(op: NpuOp) -> bool:
    return _may_be_negative(op.operands[0 if isinstance(op, ops.OneHotOp) else 1])


def _may_be_negative(indices: SSAValue) -> bool:
    """False if `indices` are positions that an op found, or a constant or a `max` with none below 0."""
    while (data := constant_data(indices)) is None:
        op = producer(indices)
        if isinstance(op, ops.MaxOp):
            floors = filter(None, map(constant_data, op.operands))
            return all((floor.array() < 0).any() for floor in floors)
        if not isinstance(op, ReshapingOp | ops.CastOp | ops.ExpandOp | ops.TileOp | ops.TransposeOp):
            is_top_position = isinstance(op, ops.TopKOp) and indices is not op.results[0]
            return not (is_top_position or isinstance(op, ops.ArgMaxOp | ops.ArgMinOp))
        indices = op.operands[0]
    return bool((data.array() < 0).any())


def _may_be_far_below_zero(op: ops.ExpOp) -> bool:
    source = producer(op.operands[0])
    while isinstance(source, ReshapingOp):
        source = producer(source.operands[0])
    floor = constant_data(source.min) if isinstance(source, ops.ClipOp) else None
    return floor is None or bool((widen(floor.array()) < EXP_FLOOR).any())


def _has_crossed_limits(op: ops.ClipOp) -> bool:
    least, most = constant_data(op.min), constant_data(op.max)
    return least is not None and most is not None and bool((widen(least.array()) > widen(most.array())).any())


_INDEXED = (ops.GatherElementsOp, ops.GatherNDOp, ops.ScatterElementsOp, ops.ScatterNDOp, ops.OneHotOp)
_POOLS = (ops.AveragePoolOp, ops.LpPoolOp, ops.MaxPoolOp)
_FILTERS = (ops.ConvOp, ops.ConvTransposeOp)
_REDUCTIONS = (
    *(ops.ReduceSumOp, ops.ReduceMeanOp, ops.ReduceMaxOp, ops.ReduceMinOp, ops.ReduceProdOp, ops.ReduceL1Op),
    *(ops.ReduceL2Op, ops.ReduceSumSquareOp, ops.ReduceLogSumOp, ops.ReduceLogSumExpOp),
)
TRAITS: Mapping[str, Trait] = {
    "overhang": Trait(_POOLS, _overhangs, "with a window that hangs over the end"),
    "dropped_window": Trait(_POOLS, _drops_window, "where `ceil_mode` drops a window in the padding"),
    "shifted_tiles": Trait(_POOLS, _has_shifted_tiles, "with a leading pad and a stride of a whole window"),
    "wide_pads": Trait((ops.ConvOp,), _has_wide_pads, "with padding as wide as the kernel"),
    "strided_dilation": Trait(_FILTERS, _is_strided_and_dilated, "with both strides and dilations"),
    "dilated_volume": Trait(_FILTERS, _is_dilated_volume, "with dilations in 3-D"),
    "groups": Trait((ops.ConvTransposeOp,), _has_groups, "with groups"),
    "resized_channels": Trait((ops.ResizeOp,), _resizes_channels, "along the first two axes"),
    "rounded_length": Trait((ops.ResizeOp,), _rounds_length, "with a scale that gives no whole length"),
    "resized_to_one": Trait((ops.ResizeOp,), _resizes_to_one, "down to a length of 1"),
    "fractional_scale": Trait((ops.ResizeOp,), _has_fractional_scale, "with a scale that is no whole number"),
    "mirrored_crop": Trait((ops.PadOp,), _mirrors_and_crops, "with negative pads, but in constant mode"),
    "mirrored_volume": Trait((ops.PadOp,), _mirrors_volume, "above rank 4, but in constant mode"),
    "listed_axes": Trait((ops.PadOp,), _lists_axes, "with the operand `axes`"),
    "two_types": Trait((ops.PowOp,), _has_two_types, "with an exponent of another type"),
    "no_axes": Trait(_REDUCTIONS, _reduces_nothing, "over no axis"),
    "statistics": Trait((ops.LayerNormalizationOp,), _gives_statistics, "with more than one result"),
    "batch_broadcast": Trait(
        (ops.LayerNormalizationOp,), _follows_batch_broadcast, "after arithmetic that broadcasts over a batch"
    ),
    "unit_axis": Trait((ops.SoftmaxOp, ops.LogSoftmaxOp), _has_unit_axis, "along an axis of length 1"),
    "far_below_zero": Trait((ops.ExpOp,), _may_be_far_below_zero, f"on what may be below {EXP_FLOOR}"),
    "crossed_limits": Trait((ops.ClipOp,), _has_crossed_limits, "with a `min` above its `max`"),
    "negative_indices": Trait(_INDEXED, _may_count_from_end, "with indices that may be negative"),
}
