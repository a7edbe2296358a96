"""The number of axes, as a tensor."""

from ..dtypes import I32, Array
from ..inference import Fact, Inference
from .common.shape_reader import ShapeReaderOp

__all__ = ["RankOp"]


class RankOp(ShapeReaderOp):
    """The number of axes of its operand."""

    name = "npu.rank"

    def infer(self, facts: Inference, input: Fact) -> Fact:
        return Fact(I32, ()) if input.rank is None else Fact.of_items(I32, (), [input.rank])

    def compute(self, input: Array) -> int:
        return input.ndim
