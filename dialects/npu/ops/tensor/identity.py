"""The copy."""

from collections.abc import Sequence
from typing import Any

from ...core.fields import Input
from ...core.op import NpuOp
from ...dtypes import RUNNABLE, Array, DType
from ...inference import Fact, Inference

__all__ = ["IdentityOp"]


class IdentityOp(NpuOp):
    """A copy of its operand, which may also be a sequence or an optional."""

    name = "npu.identity"
    input = Input(RUNNABLE, or_non_tensor=True)
    moves_data = True

    def infer(self, facts: Inference, input: Fact) -> Fact:
        return input

    def compute(self, input: Array) -> Array:
        return input

    def evaluate(self, operands: Sequence[Any], dtypes: Sequence[DType] | None = None) -> list[Any]:
        return list(operands)
