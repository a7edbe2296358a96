"""Chains of a device's casts that give the same value as a cast that it lacks."""

from __future__ import annotations

from collections import deque
from functools import lru_cache
from typing import Literal, NamedTuple

from xdsl.rewriter import InsertPoint

from ....devices import Device
from ....devices.device import CastPairs
from ....dialects.npu.dtypes import UI64, DType
from ....dialects.npu.ops.cast import CastOp
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.pattern import Pattern
from ....dialects.npu.tensors.types import retyped
from .values import new_cast


class Stop(NamedTuple):
    """A type on the way. If the stop `rounds`, the cast to it takes the original's mode and saturation."""

    dtype: DType
    rounds: bool


@lru_cache(maxsize=1024)
def find_route(native: CastPairs, source: DType, target: DType, saturate: bool) -> tuple[Stop, ...] | None:
    """The fewest stops between `source` and `target` that change no result, or None if there is no route."""
    # A state is a type, and the smallest type known to hold the values that reach it.
    pending: deque[tuple[DType, DType, tuple[Stop, ...]]] = deque([(source, source, ())])
    seen = {(source, source)}
    while pending:
        current, values, stops = pending.popleft()
        if (current, target) in native:
            return stops
        for stop in (end for start, end in native if start is current):
            effect = _effect(values, stop, target, saturate)
            state = stop, values if effect == "exact" else stop
            if effect is not None and state not in seen:
                seen.add(state)
                pending.append((*state, (*stops, Stop(stop, effect == "early"))))
    return None


def _effect(
    values: DType, stop: DType, target: DType, saturate: bool
) -> Literal["exact", "early", "out of sight"] | None:
    """Why a stop on the way to `target` does no harm, or None if it may."""
    if stop.holds(values):
        return "exact"
    if stop.is_integer and target.is_integer:
        # Clamping or wrapping to a larger integer first is a part of doing so to the smaller.
        wraps_alike = stop.bits >= target.bits and not (target is UI64 and values.is_float)
        return "early" if (stop.holds(target) if saturate else wraps_alike) else None
    if values.is_integer and stop.is_float and stop.bits > 8 and (target.is_float or target.is_integer):
        # The stop rounds only integers so large that the target overflows or clamps anyway.
        is_lost_anyway = 2 * float(target.info.max) <= 2.0 ** (stop.info.nmant + 1)
        overflows_first = float(values.info.max) > float(stop.info.max)
        if is_lost_anyway and (saturate or (target.is_float and not overflows_first)):
            return "out of sight"
    return None


def is_native(op: CastOp, device: Device) -> bool:
    """Whether `device` has the cast `op`."""
    return (op.source, op.target) in device.native_casts


class RouteCast(Pattern):
    """cast(x, b) -> cast(cast(x, a), b)

    This applies where the device lacks the cast to `b`, and has a chain that gives the same values.
    """

    roots = (CastOp,)

    def __init__(self, device: Device) -> None:
        self._device = device

    def rewrite(self, op: CastOp, edit: Editor, /) -> None:
        if op.source is op.target or op.mode == "odd":
            return
        for stop in find_route(self._device.native_casts, op.source, op.target, op.saturate) or ():
            to = retyped(op.result.type, stop.dtype)
            step = new_cast(op.input, to, op, op.properties if stop.rounds else None)
            edit.rewriter.insert(step, InsertPoint.before(op))
            op.operands[0] = step.result
