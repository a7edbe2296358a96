"""Running sums and products."""

from typing import ClassVar

from ...core import intervals
from ...core.fields import BoolProperty, Input
from ...core.intervals import Estimate
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dtypes import INDEX, NUMERIC, Array
from ...inference import Fact, Inference, normalize_axis
from ...support.lazy_numpy import Ufunc, np
from ...support.limits import MAX_RANK
from ..common.checks import known_count, only_item

__all__ = [
    "CumProdOp",
    "CumSumOp",
]


class _RunningOp(NpuOp):
    x = Input(NUMERIC)
    axis = Input(INDEX, shared=False)
    exclusive = BoolProperty(False)
    reverse = BoolProperty(False)
    precision = "sensitive"
    combine: ClassVar[Ufunc]

    def infer(self, facts: Inference, x: Fact, axis: Fact) -> Fact:
        x.require_rank("x", 1, MAX_RANK)
        if isinstance(written := only_item(facts, axis, "axis"), int) and x.shape is not None:
            normalize_axis(written, len(x.shape))
        return x.reshaped(x.shape)

    def compute(self, x: Array, axis: Array) -> Array:
        along = normalize_axis(int(axis.item()), x.ndim)
        result = np.full(x.shape, self.combine.identity, x.dtype)
        source, target = (np.moveaxis(array, along, 0)[:: -1 if self.reverse else 1] for array in (x, result))
        if self.exclusive:
            source, target = source[:-1], target[1:]
        self.combine.accumulate(source, 0, x.dtype, target)
        return result


class CumSumOp(_RunningOp):
    """The running sum along `axis`. `exclusive` omits each element itself; `reverse` starts at the end."""

    name = "npu.cum_sum"
    combine = Ufunc("add")
    made_of = ("add",)
    numerics = Numerics(accumulates=True, keeps_whole_numbers=True)

    def estimate_range(self, *operands: Estimate) -> Estimate:
        terms = known_count(self.x, Inference()[self.axis].ints)
        return intervals.summed(intervals.times(operands[0], terms))


class CumProdOp(_RunningOp):
    """The running product along `axis`, with the options of `npu.cum_sum`."""

    name = "npu.cum_prod"
    combine = Ufunc("multiply")
    made_of = ("mul",)
    numerics = Numerics(range_rule=intervals.FAST_GROWING)
