"""The largest or smallest elements along an axis."""

from ...core import intervals
from ...core.fields import BoolProperty, Input, IntProperty
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dtypes import I64, INDEX, NUMERIC, Array
from ...inference import Fact, Inference, normalize_axis
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ...tensors.types import dim_text
from ..common.checks import only_item
from ..common.portable import has_nan

__all__ = ["TopKOp"]


class TopKOp(NpuOp):
    """The `k` largest elements along `axis`, or the smallest, and their positions.

    Of equal elements the earlier comes first, and NaN counts as the largest. With `sorted = false` any order
    would do; the kernel sorts anyway.
    """

    name = "npu.top_k"
    x = Input(NUMERIC)
    k = Input(INDEX, shared=False)
    axis = IntProperty(-1)
    largest = BoolProperty(True)
    sorted = BoolProperty(True)
    result_range = (2, 2)
    numerics = Numerics(range_rule=intervals.first)

    def infer(self, facts: Inference, x: Fact, k: Fact) -> tuple[Fact, Fact]:
        kept = only_item(facts, k, "k")
        shape = None
        if x.shape is not None:
            axis = normalize_axis(self.axis, len(x.shape))
            if facts.at_least(-1, kept) or facts.at_least(kept, x.shape[axis] + 1):
                raise OpError(f"k is {dim_text(kept)}, but must lie in [0, {dim_text(x.shape[axis])}]")
            shape = (*x.shape[:axis], kept, *x.shape[axis + 1 :])
        return x.reshaped(shape), Fact(I64, shape)

    def runtimes_agree(self, x: Array, k: Array) -> bool:
        return not has_nan(x)

    def compute(self, x: Array, k: Array) -> tuple[Array, Array]:
        axis, kept = normalize_axis(self.axis, x.ndim), int(k.item())
        size = x.shape[axis]
        if not 0 <= kept <= size:
            raise RunError(f"k is {kept}, but must lie in [0, {size}]")
        if self.largest:
            # Negating would overflow, and would leave NaN last.
            order = size - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)
        else:
            order = np.argsort(x, axis, kind="stable")
        positions = order.take(np.arange(kept), axis)
        return np.take_along_axis(x, positions, axis), positions
