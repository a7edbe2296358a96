"""The distinct elements of a tensor."""

import math

from ...core import intervals
from ...core.fields import BoolProperty, Input, IntProperty
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dtypes import I64, Array
from ...inference import UNRANKED, Fact, Inference, normalize_axis
from ...support.lazy_numpy import np
from ..common.portable import has_nan

__all__ = ["UniqueOp"]


class UniqueOp(NpuOp):
    """The distinct slices of `x` along `axis`, or else its distinct elements: ascending if `sorted`.

    Otherwise they keep the order in which they first occur. Further results give the first position of each,
    which of them is at each position of `x`, and how often each occurs. Every NaN is distinct.
    """

    name = "npu.unique"
    x = Input()
    axis = IntProperty().optional()
    sorted = BoolProperty(True)
    result_range = (1, 4)
    numerics = Numerics(range_rule=intervals.first, is_discrete=True)

    def infer(self, facts: Inference, x: Fact) -> tuple[Fact, ...]:
        count = facts.fresh("it counts the distinct elements")
        if self.axis is None:
            shape, length = (count,), x.size
        elif x.shape is None:
            shape, length = None, None
        else:
            axis = normalize_axis(self.axis, len(x.shape))
            shape, length = (*x.shape[:axis], count, *x.shape[axis + 1 :]), x.shape[axis]
        each, positions = (
            Fact(I64, (count,)),
            Fact(I64, (facts.unknown(UNRANKED) if length is None else length,)),
        )
        return x.reshaped(shape), each, positions, each

    def runtimes_agree(self, x: Array) -> bool:
        return not has_nan(x) and (self.axis is None or x.size > 0)

    def compute(self, x: Array) -> tuple[Array, ...]:
        x, axis = (x.ravel(), 0) if self.axis is None else (x, normalize_axis(self.axis, x.ndim))
        slices = np.moveaxis(x, axis, 0)
        rows = slices.reshape(len(slices), math.prod(slices.shape[1:]))
        # The sort is stable, so each run of equal rows starts with the one that occurs first.
        order: Array = np.lexsort(rows.T[::-1]) if rows.size else np.arange(len(rows))
        starts = np.ones(len(rows), bool)
        starts[1:] = (rows[order[1:]] != rows[order[:-1]]).any(1)
        firsts, inverse = order[starts], np.empty(len(rows), np.int64)
        inverse[order] = np.cumsum(starts) - 1
        if not self.sorted:
            inverse = np.argsort(np.argsort(firsts))[inverse]
            firsts = np.sort(firsts)
        return x.take(firsts, axis), firsts, inverse, np.bincount(inverse)
