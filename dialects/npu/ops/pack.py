"""Stacking tensors, and taking a stack apart."""

from ..core.fields import MANY, Input, IntProperty, VariadicInput
from ..core.op import NpuOp
from ..dtypes import Array
from ..inference import Fact, Inference, Shape, normalize_axis
from ..support.errors import OpError
from ..support.lazy_numpy import np
from ..tensors.types import shape_text

__all__ = ["PackOp", "UnpackOp"]


class PackOp(NpuOp):
    """Stacks tensors of one shape along a new axis, like `numpy.stack`.

    `N` must be the operand count or 1. Scalars pack to `[count]` whatever the axis.
    """

    name = "npu.pack"
    values = VariadicInput()
    axis = IntProperty(0)
    N = IntProperty().optional()
    moves_data = True

    def position(self, operand_rank: int) -> int:
        """The new axis, counted from the front."""
        return normalize_axis(self.axis, operand_rank + 1) if operand_rank else 0

    def infer(self, facts: Inference, *values: Fact) -> Fact:
        if self.N not in (None, 1, len(values)):
            raise OpError(f"N is {self.N}, but must be 1 or the operand count, {len(values)}")
        shape: Shape | None = None
        for index, value in enumerate(values):
            try:
                shape = facts.unify_shapes(shape, value.shape, "operands")
            except OpError:
                given, wanted = shape_text(value.shape), shape_text(shape)
                raise OpError(
                    f"operand {index} has shape {given}, but those before it have {wanted}"
                ) from None
        if shape is None:
            return values[0].reshaped(None)
        axis = self.position(len(shape))
        return values[0].reshaped((*shape[:axis], len(values), *shape[axis:]))

    def compute(self, *values: Array) -> Array:
        return np.stack(values, self.position(values[0].ndim))


class UnpackOp(NpuOp):
    """The inverse of `npu.pack`: one result for each index along `axis`, which is removed."""

    name = "npu.unpack"
    input = Input()
    axis = IntProperty(0)
    result_range = (1, MANY)
    moves_data = True

    def infer(self, facts: Inference, input: Fact) -> list[Fact]:
        shape = input.shape
        if shape is not None:
            axis = normalize_axis(self.axis, len(shape))
            facts.equal(shape[axis], len(self.results), f"the size of axis {axis} and the number of results")
            shape = shape[:axis] + shape[axis + 1 :]
        return [input.reshaped(shape)] * len(self.results)

    def compute(self, input: Array) -> list[Array]:
        stack = np.moveaxis(input, self.axis, 0)
        if len(stack) != len(self.results):
            raise OpError(
                f"axis {self.axis} has size {len(stack)}, but there are {len(self.results)} results"
            )
        return [stack[index, ...] for index in range(len(stack))]
