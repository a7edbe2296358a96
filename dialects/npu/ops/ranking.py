"""Ops that depend on the order of elements along one axis."""

import numpy as np

from ..dtypes import I64, INDEX, NUMERIC, Array
from ..errors import OpError, RunError
from ..facts import Fact, normalize_axis
from ..fields import BoolProperty, Input, IntProperty
from ..inference import Inference
from ..limits import MAX_RANK
from ..op import NpuOp
from ..types import dim_text
from .indexing import only_item

__all__ = ["CumProdOp", "CumSumOp", "TopKOp"]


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

    def infer(self, sizes: Inference, x: Fact, k: Fact) -> tuple[Fact, Fact]:
        kept = only_item(sizes, k, "k")
        shape = None
        if x.shape is not None:
            axis = normalize_axis(self.axis, len(x.shape))
            if sizes.at_least(-1, kept) or sizes.at_least(kept, x.shape[axis] + 1):
                raise OpError(f"k is {dim_text(kept)}, but must lie in [0, {dim_text(x.shape[axis])}]")
            shape = (*x.shape[:axis], kept, *x.shape[axis + 1 :])
        return x.reshaped(shape), Fact(I64, shape)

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


class _RunningOp(NpuOp):
    x = Input(NUMERIC)
    axis = Input(INDEX, shared=False)
    exclusive = BoolProperty(False)
    reverse = BoolProperty(False)
    precision = "sensitive"
    combine: np.ufunc

    def infer(self, sizes: Inference, x: Fact, axis: Fact) -> Fact:
        x.require_rank("x", 1, MAX_RANK)
        if isinstance(written := only_item(sizes, axis, "axis"), int) and x.shape is not None:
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
    combine = np.add
    made_of = ("add",)


class CumProdOp(_RunningOp):
    """The running product along `axis`, with the options of `npu.cum_sum`."""

    name = "npu.cum_prod"
    combine = np.multiply
    made_of = ("mul",)
