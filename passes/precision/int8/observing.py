"""Gathers, in one run of the samples, all that the units' scales and weights depend on."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from ....analysis.histograms import Histogram
from ....analysis.moments import Moments
from ....interpreter import Observer
from .layers import Layer


class Statistics(Observer):
    """A histogram of each of `values`, and the moments of the rows that each of `layers` reads."""

    def __init__(self, values: Iterable[SSAValue], layers: Iterable[Layer]) -> None:
        self.histograms = {value: Histogram() for value in values}
        self.moments: dict[Operation, Moments] = {}
        self._measured: dict[Operation, Layer] = {}
        self._random = np.random.default_rng(0)
        shared: dict[object, Moments] = {}
        for layer in layers:
            if layer.has_rows and (weight := layer.weight) is not None:
                op = layer.op
                # Products of one operand, such as attention's three projections, read the same rows.
                key = op if layer.is_convolution else (op.operands[0], *op.properties.items())
                if key not in shared:
                    shared[key], self._measured[op] = Moments(weight.size // layer.channels), layer
                self.moments[op] = shared[key]

    def for_copy(self, twins: Mapping[Any, Any]) -> "Statistics":
        """The same figures for a copy of the module. `twins` has the copy's op or value for each of ours."""
        copied = copy(self)
        copied.histograms = {twins[value]: found for value, found in self.histograms.items()}
        copied.moments = {twins[op]: found for op, found in self.moments.items()}
        return copied

    def entered(self, block: Block, arguments: Sequence[Any]) -> None:
        self._count(block.args, arguments)

    def finished(self, op: Operation, operands: Sequence[Any], results: Sequence[Any]) -> None:
        self._count(op.results, results)
        if op in self._measured and results[0].size:
            self.moments[op].include(self._measured[op].rows(operands[0], operands[1].shape, self._random))

    def _count(self, values: Sequence[SSAValue], arrays: Sequence[Any]) -> None:
        for value, array in zip(values, arrays):
            if value in self.histograms:
                self.histograms[value].include(np.asarray(array))

    def obstacle(self, value: SSAValue) -> str | None:
        """Why no grid can hold `value`, or None if one can."""
        histogram = self.histograms[value]
        if histogram.is_empty:
            return "no sample reaches it"
        return "it meets a mask, an infinity or NaN" if histogram.has_sentinels else None
