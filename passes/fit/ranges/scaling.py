"""Rewrites a graph so that its values have the scales of a plan."""

import math
from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....analysis.ranges import Range
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.ops import MulOp
from ....dialects.npu.support.locations import Origin
from .edits import Edits
from .laws import Normalization, inputs_of
from .magnitudes import Magnitudes, data_of
from .planning import Plan

_SMALLEST_EPSILON = float(np.finfo(np.float32).smallest_normal)


def _scaled(found: Range, scale: int) -> Range:
    low, high, smallest = (math.ldexp(n, -scale) for n in (found.low, found.high, found.smallest))
    return Range(low, high, smallest, is_whole=False)


class Scaler:
    """Applies a plan, and keeps `magnitudes` true of what the graph then holds."""

    def __init__(self, plan: Plan, magnitudes: Magnitudes, edits: Edits) -> None:
        self._plan = plan
        self._magnitudes = magnitudes
        self._edits = edits
        self._copies: dict[tuple[SSAValue, int], SSAValue] = {}

    def apply(self, graph_ops: Sequence[Operation]) -> None:
        """Make each of `graph_ops` read its operands at the planned scales."""
        for value, scale in self._plan.results.items():
            self._magnitudes[value] = _scaled(self._magnitudes[value], scale)
        for op in graph_ops:
            scales = self._plan.operands.get(op, {})
            changes: dict[int, SSAValue] = {}
            for position, value in enumerate(inputs_of(op)):
                scale = scales.get(position, 0)
                if value is not None and scale != self._plan.results.get(value, 0):
                    changes[position] = self._at(value, scale)
            if changes:
                self._edits.set_operands(op, changes)
            if isinstance(op, Normalization) and scales.get(0):
                epsilon = max(math.ldexp(op.epsilon, -2 * scales[0]), min(op.epsilon, _SMALLEST_EPSILON))
                op.properties.update(op.encode({"epsilon": epsilon}))
        for value in self._plan.results:
            self._pass_on_name(value)

    def _at(self, value: SSAValue, scale: int) -> SSAValue:
        """`value` at another scale than it has: a new constant, or else a product."""
        if (value, scale) not in self._copies:
            change = scale - self._plan.results.get(value, 0)
            if data_of(value) is None:
                self._copies[value, scale] = self._multiplied(value, change)
            else:
                found = _scaled(self._magnitudes[value], change)
                copy = self._edits.mapped(value, lambda elements: np.ldexp(elements, -change))
                self._copies[value, scale], self._magnitudes[copy] = copy, found
        return self._copies[value, scale]

    def _multiplied(self, value: SSAValue, change: int) -> SSAValue:
        """`value / 2**change`, in as many steps as it takes for each factor to be a normal number."""
        longest = round(-math.log2(self._magnitudes.narrow.smallest_normal))
        while change:
            step = max(-longest, min(change, longest))
            found = _scaled(self._magnitudes[value], step)
            value = self._edits.combined(MulOp, value, 2.0**-step)
            self._magnitudes[value] = found
            change -= step
        return value

    def _pass_on_name(self, value: SSAValue) -> None:
        """Give the name of a scaled value to its unscaled copy, as a name must keep its meaning."""
        op = producer(value)
        assert op is not None
        origin, index = Origin.of(op.location), op.results.index(value)
        if index >= len(origin.values) or not (name := origin.values[index]):
            return
        names = [*origin.values[:index], f"{name}_scaled", *origin.values[index + 1 :]]
        op.location = origin._replace(values=names).location()
        if (copy := producer(self._copies.get((value, 0)))) is not None:
            copy.location = Origin.of(copy.location)._replace(values=[name]).location()
