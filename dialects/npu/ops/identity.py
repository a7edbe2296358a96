"""The copy."""

from ..dtypes import Array
from ..facts import Fact
from ..fields import Input
from ..inference import Inference
from ..op import NpuOp

__all__ = ["IdentityOp"]


class IdentityOp(NpuOp):
    """A copy of its operand."""

    name = "npu.identity"
    input = Input()
    moves_data = True

    def infer(self, sizes: Inference, input: Fact) -> Fact:
        return input

    def compute(self, input: Array) -> Array:
        return input
