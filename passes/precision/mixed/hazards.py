"""Tells which values a narrow type would spoil."""

from collections.abc import Mapping

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....analysis.estimates import Estimates
from ....analysis.ranges import Format, Range
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.dtypes import round_to, widen
from ....dialects.npu.ops.cast import CastOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.ops.opaque import CompositeOp
from ....dialects.npu.tensors.data import TensorData
from .bodies import narrowed_values
from .decisions import Reason
from .roles import Roles, masks_of, numerics_of

_GROWTH = {"power": "a power", "sum": "a sum", "inverse": "an inverse"}
_STEPS_OF_A_SCORE = 32
"""A masked score must still be told to this fraction of 1."""


class Hazards:
    """Says why a value can't be narrow. A reason's detail completes "its result…" or "an operand…"."""

    def __init__(
        self,
        narrow: Format,
        margin: float,
        estimates: Estimates,
        roles: Roles,
        observed: Mapping[SSAValue, Range],
    ) -> None:
        self._narrow = narrow
        self._margin = margin
        self._estimates = estimates
        self._roles = roles
        self._observed = observed
        self._known: dict[SSAValue, Reason | None] = {}

    def of(self, value: SSAValue) -> Reason | None:
        """Why the narrow type would spoil `value`, or None if it wouldn't."""
        if value not in self._known:
            data = constant_data(value)
            self._known[value] = self._of_computed(value) if data is None else self._of_constant(value, data)
        return self._known[value]

    def inside(self, op: Operation) -> Reason | None:
        """Why the narrow type would spoil a sum that `op` computes on the way to its results, or None."""
        seen = self._observed.get(op.results[0])
        if seen is not None and seen.inner_peak:
            return self.of_range(Range(-seen.inner_peak, seen.inner_peak), "a sum inside it reaches")
        if isinstance(op, CompositeOp):
            return self._in_body(op)
        peak = self._estimates.inner_peak(op)
        return None if peak is None else self.of_range(Range(-peak, peak), "a sum inside it may reach")

    def _in_body(self, op: CompositeOp) -> Reason | None:
        for value in narrowed_values(op, self._narrow.dtype):
            if reason := self.of(value):
                return reason._replace(detail=f"a value inside it {reason.detail}")
        return None

    def of_masks(self, op: CompositeOp) -> Reason | None:
        """Why a mask that `op` adds to the scores of a softmax needs f32, or None.

        In a row that is all masked, a finite mask leaves the scores to decide, and a large one rounds them
        away. An infinite one is the same in any type.
        """
        for mask in masks_of(op):
            seen = self._observed.get(mask)
            if seen is None and self._roles.is_from_inputs(mask):
                return Reason("sensitive", "adds a mask to its scores that no sample bounds")
            peak = max(self._estimates[mask].peak, seen.peak if seen else 0)
            if peak > self._narrow.largest_whole / _STEPS_OF_A_SCORE:
                return Reason("sensitive", f"adds a mask to its scores that may reach {peak:.3g}")
        return None

    def of_range(self, found: Range, verb: str, margin: float | None = None) -> Reason | None:
        """Why the narrow type can't hold the range `found`, or None. `verb` starts the reason's detail."""
        narrow, peak = self._narrow, found.peak
        if peak * (margin or self._margin) > narrow.largest:
            relation = "past" if peak > narrow.largest else "too near"
            return Reason("overflow", f"{verb} {peak:.3g}, {relation} {narrow.largest:.5g}")
        if 0 < peak < narrow.smallest_normal:
            return Reason("underflow", f"{verb} only {peak:.3g}, below {narrow.smallest_normal:.3g}")
        if found.smallest < narrow.smallest_normal:
            return Reason("underflow", f"has an element of {found.smallest:.3g} that must not be lost")
        return None

    def _of_constant(self, value: SSAValue, data: TensorData) -> Reason | None:
        # Each element of a factor may be all that there is of one channel.
        is_factor = any(numerics_of(use.operation).scales for use in value.uses)
        is_watched = is_factor or value in self._roles.near_zero
        found = Range.of(data, smallest=True) if is_watched else self._estimates.constant_range(value)
        if reason := self.of_range(found, "is a constant that reaches"):
            return reason
        if self._has_large_integers(found) and not self._survives(data):
            return Reason("integers", f"is a constant with integers up to {found.peak:.0f}")
        return None

    def _survives(self, data: TensorData) -> bool:
        """Whether rounding to the narrow type changes no element of `data`."""
        chunks = data.flat_chunks()
        return all(np.array_equal(widen(round_to(c, self._narrow.dtype)), c, equal_nan=True) for c in chunks)

    def _has_large_integers(self, found: Range) -> bool:
        return found.is_whole and found.peak > self._narrow.largest_whole

    def _of_computed(self, value: SSAValue) -> Reason | None:
        if type(op := producer(value)) is CastOp and op.source is self._narrow.dtype:
            return None
        estimate, seen = self._estimates[value], self._observed.get(value)
        if seen is not None:
            # A square moves twice as far, in bits, as the data that it is made of.
            margin = self._margin**2 if estimate.growth == "power" else self._margin
            if reason := self.of_range(seen, "reaches", margin):
                return reason
            if self._has_large_integers(seen):
                return Reason("integers", f"holds integers up to {seen.peak:.0f}")
        is_guessed = seen is None or estimate.is_extreme
        if is_guessed and (reason := self.of_range(Range(estimate.low, estimate.high), "may reach")):
            return reason
        if value in self._roles.counts:
            return Reason("integers", f"is made of integers, which may pass {self._narrow.largest_whole}")
        # bf16 has the range of f32, so growth alone is a hazard only in fp16.
        has_small_range = self._estimates.overflows(self._narrow.largest_whole**2)
        if seen is None and estimate.growth and has_small_range:
            return Reason("overflow", f"comes of {_GROWTH[estimate.growth]} that no sample bounds")
        return None
