"""The copy."""

from ...core.fields import Input
from ...core.op import NpuOp
from ...dtypes import RUNNABLE, Array
from ...inference import Fact, Inference

__all__ = ["IdentityOp"]


class IdentityOp(NpuOp):
    """A copy of its operand."""

    name = "npu.identity"
    input = Input(RUNNABLE)
    moves_data = True

    def infer(self, facts: Inference, input: Fact) -> Fact:
        return input

    def compute(self, input: Array) -> Array:
        return input
