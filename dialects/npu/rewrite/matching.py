"""What patterns ask about an op's operands."""

import math
from collections.abc import Iterator
from typing import TypeVar

from xdsl.ir import Operation, SSAValue

from .. import ops
from ..core.graphs import producer
from ..core.op import NpuOp
from ..dtypes import Array, widen
from ..ops.constant import constant_data
from ..ops.math.reductions import ReduceOp
from ..ops.tensor.views import ViewOp
from ..support.lazy_numpy import np
from ..support.xdsl_private import is_only_reader, operands_of
from ..tensors.data import InlineData
from ..tensors.types import spec_of
from .editor import Editor
from .units import may_hand_over

_MAX_VIEWS = 6


def behind_views(value: SSAValue | None) -> tuple[SSAValue | None, list[ViewOp]]:
    """The value that `value` is a view of, and the views on the way, from `value` upwards."""
    views: list[ViewOp] = []
    while isinstance(source := producer(value), ViewOp) and len(views) < _MAX_VIEWS:
        views.append(source)
        value = source.data
    return value, views


def _filling(value: SSAValue | None) -> InlineData | None:
    """The data whose one number fills `value`, if the graph says so without a weight."""
    if isinstance(source := producer(value), ViewOp):
        source = producer(value := behind_views(value)[0])
    data = source.fill if isinstance(source, ops.ConstantOfShapeOp) else constant_data(value)
    return data if isinstance(data, InlineData) and data.number is not None else None


def uniform_element(value: SSAValue | None) -> Array | None:
    """The one element that fills `value`, as an array of rank 0, if the graph says so without a weight."""
    return None if (data := _filling(value)) is None else data.stored().reshape(())


def is_filled_with(value: SSAValue | None, number: float) -> bool:
    """Whether every element of `value` is `number`. 0.0 and -0.0 are different numbers here."""
    if (data := _filling(value)) is None or (found := data.number) != number:
        return False
    return not isinstance(found, float) or math.copysign(1, found) == math.copysign(1, number)


def bypass(op: NpuOp, value: SSAValue, edit: Editor) -> bool:
    """Replace `op` with the earlier `value`, unless that would break a Q/DQ unit. Returns whether it did."""
    return may_hand_over(op.result, value) and edit.replace(op, value)


def forward(op: NpuOp, value: SSAValue, edit: Editor) -> bool:
    """Replace `op` with its operand `value`, unless `op` broadcasts it. Returns whether it did."""
    shape = edit.facts[value].shape
    others = [edit.facts[other].shape for other in op.inputs if other is not None and other is not value]
    fits = all(other == () for other in others) if shape is None else shape == edit.facts[op.result].shape
    return fits and bypass(op, value, edit)


_Op = TypeVar("_Op", bound=NpuOp)


def sole_source(value: SSAValue | None, op_class: type[_Op], reader: Operation) -> _Op | None:
    """The op that gives `value`, if it is of this class and would go once `reader` stopped reading it."""
    source = producer(value)
    if not isinstance(source, op_class) or source.parent is not reader.parent:
        return None
    for result in source.results:
        if not is_only_reader(reader, result):
            return None
    return source


def either_order(op: NpuOp) -> Iterator[tuple[SSAValue, SSAValue]]:
    """The first two operands of `op`, as they stand and swapped."""
    a, b = operands_of(op)[:2]
    yield a, b
    yield b, a


def number_in(value: SSAValue | None) -> float | None:
    """The finite number that a constant of one element holds. None for any other value."""
    data = constant_data(value)
    if data is None or data.size != 1 or data.dtype.kind == "stored":
        return None
    number = float(widen(data.array()).item())
    return number if math.isfinite(number) else None


def is_close(number: float | None, wanted: float, like: SSAValue) -> bool:
    """Whether `number` is `wanted`, up to the rounding of a constant of the element type of `like`."""
    if not (dtype := spec_of(like.type).dtype).is_float:
        return number == wanted
    resolution = max(float(dtype.info.eps), float(np.finfo(np.float32).eps))
    return number is not None and math.isclose(number, wanted, rel_tol=2 * resolution)


def reduced_axes(op: ReduceOp, edit: Editor) -> tuple[int, ...] | None:
    """The axes that `op` reduces, sorted and counted from the front. None if they aren't known."""
    rank = edit.facts[op.data].rank
    written = [] if op.axes is None else edit.facts[op.axes].ints
    return None if rank is None or written is None else tuple(sorted(op.reduced_axes(written, rank)))
