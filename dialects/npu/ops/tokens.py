"""Ops that make control edges."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import SSAValue

from ..dtypes import foreign
from ..errors import OpError
from ..facts import Fact
from ..fields import IntProperty, VariadicInput, int_attr
from ..inference import Inference
from ..op import NpuOp, Runtime
from ..types import TOKEN, TokenType

__all__ = ["AfterAllOp", "StartOfSequenceOp"]


class _TokenOp(NpuOp):
    needs_runtime = True

    def infer(self, sizes: Inference, *operands: Fact) -> Fact:
        return Fact(foreign(TOKEN), None)

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        return (None,)


class StartOfSequenceOp(_TokenOp):
    """Marks, for a profiler, the point at which a step begins. It counts as a side effect."""

    name = "npu.start_of_sequence"
    pure = False


class AfterAllOp(_TokenOp):
    """A token that is ready once all its operands are, be they values or tokens."""

    name = "npu.after_all"
    values = VariadicInput(None, least=0)
    # Its operands can be tokens too, so their types can't tell where `after(…)` begins.
    after_count = IntProperty(0)
    hidden_properties = ("after_count",)

    def set_operands(self, inputs: Sequence[SSAValue | None], tokens: Sequence[SSAValue]) -> None:
        super().set_operands(inputs, tokens)
        self.properties.pop("after_count", None)
        if tokens:
            self.properties["after_count"] = int_attr(len(tokens))

    @property
    def tokens(self) -> tuple[SSAValue, ...]:
        operands = tuple(self.operands)
        tokens = operands[len(operands) - self.after_count :]
        if len(tokens) != self.after_count or not all(isinstance(token.type, TokenType) for token in tokens):
            raise OpError(f"'after_count' is {self.after_count}, but that many tokens don't end the operands")
        return tokens
