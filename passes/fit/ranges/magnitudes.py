"""How large each value is: measured where a sample reaches the value, and estimated elsewhere."""

import math
from collections.abc import Collection, Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ....analysis.calibration import calibrate
from ....analysis.estimates import Estimates
from ....analysis.ranges import Format, Range
from ....dialects.npu.core.graphs import entry_function, producer
from ....dialects.npu.dtypes import BF16, F16, F32, I64
from ....dialects.npu.ops import ConstantOfShapeOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.support.xdsl_private import set_type_in_place
from ....dialects.npu.tensors.data import TensorData
from ....dialects.npu.tensors.types import dtype_of, spec_of, tensor_type

_NARROWED = (F32, F16, BF16)
NO_LIMIT = 200
"""An exponent beyond any that an f32 has."""


def is_narrowed(value: SSAValue | None) -> bool:
    """Whether `value` holds floats that the device keeps in its narrow type."""
    return value is not None and dtype_of(value) in _NARROWED


def data_of(value: SSAValue | None) -> TensorData | None:
    """The elements of a constant, or the one that fills a `constant_of_shape`. None for any other value."""
    op = producer(value)
    return op.fill if isinstance(op, ConstantOfShapeOp) else constant_data(value)


def exponent_to_fit(peak: float, limit: float) -> int:
    """The least `n`, which may be negative, for which `peak / 2**n` is at most `limit`."""
    return math.ceil(math.log2(peak / limit)) if peak else -NO_LIMIT


def measure(root: Operation, samples: Sequence[str], watched: Collection[SSAValue]) -> dict[SSAValue, Range]:
    """The range of each float and i64 value that the `samples` reach from the entry function of `root`.

    A 16-bit value is computed in f32, or one overflow would hide all the ranges that follow.
    """
    function = entry_function(root) if isinstance(root, ModuleOp) else root
    assert isinstance(function, FuncOp)
    results = (result for op in root.walk() for result in op.results)
    types = {value: value.type for value in results if dtype_of(value) in (F16, BF16)}
    try:
        for value, type in types.items():
            set_type_in_place(value, tensor_type(F32, spec_of(type).shape))
        return calibrate(function, samples, watched, (*_NARROWED, I64))
    finally:
        for value, type in types.items():
            set_type_in_place(value, type)


class Magnitudes:
    """The range of each float value of one graph: `magnitudes[value]`. Rewrites keep the ranges true."""

    def __init__(
        self, graph: Operation, narrow: Format, margin: float, observed: Mapping[SSAValue, Range]
    ) -> None:
        self.narrow = narrow
        self.margin = margin
        self.limit = narrow.largest / margin
        """The largest magnitude that a computed value should have."""
        self.estimates = Estimates(graph, narrow, margin, observed)
        self._graph = graph
        self._observed = dict(observed)
        self._changed: dict[SSAValue, Range] = {}

    def __getitem__(self, value: SSAValue) -> Range:
        if value in self._changed:
            return self._changed[value]
        if data_of(value) is not None:
            return self.estimates.constant_range(value)
        if value in self._observed:
            return self._observed[value]
        estimate = self.estimates[value]
        return Range(estimate.low, estimate.high, is_whole=False)

    def __setitem__(self, value: SSAValue, found: Range) -> None:
        self._changed[value] = found

    def stand_in(self, new: SSAValue, old: SSAValue) -> None:
        """Give `new` the range of `old`, and let it count as measured if `old` does."""
        self._changed[new] = self[old]
        if old in self._observed:
            self._observed[new] = self[old]

    def estimate_again(self) -> None:
        """Estimate the graph as it is now, after an edit whose effect reaches further than its ranges."""
        self.estimates = Estimates(self._graph, self.narrow, self.margin, self._observed)

    def is_measured(self, value: SSAValue) -> bool:
        """Whether a sample has reached `value`."""
        return value in self._observed

    def is_guessed(self, value: SSAValue) -> bool:
        """Whether the range of `value` rests on the assumption that the inputs are ordinary data."""
        is_known = value in self._observed or value in self._changed or data_of(value) is not None
        return not (is_known or self.estimates[value].is_proven)

    def is_lost(self, value: SSAValue) -> bool:
        """Whether `value` passes the narrow type's largest number, and not only the margin."""
        return self[value].peak > self.narrow.largest

    def need(self, value: SSAValue) -> int:
        """The least scale at which `value` fits. A constant can't grow, so it needs no margin."""
        return exponent_to_fit(
            self[value].peak, self.limit if data_of(value) is None else self.narrow.largest
        )

    def room(self, value: SSAValue) -> int:
        """The greatest scale that costs `value` no accuracy. Negative if `value` is too small already.

        The peak must leave room for the smaller elements below it: more so in an activation, whose
        outliers may be thousands of times its other elements, than in a weight.
        """
        data = data_of(value)
        below_peak = 2**14 if data is None else 1 if data.size == 1 else 2**7
        peak = self[value].peak
        return -exponent_to_fit(self.narrow.smallest_normal * below_peak, peak) if peak else NO_LIMIT
