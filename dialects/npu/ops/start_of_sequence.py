"""Ops that make control edges."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import SSAValue

from ..core.fields import IntProperty, VariadicInput, int_attr
from ..core.op import NpuOp, Runtime
from ..dtypes import foreign
from ..inference import Fact, Inference
from ..support.errors import OpError
from ..tensors.types import TOKEN, TokenType

__all__ = ["AfterAllOp", "StartOfSequenceOp"]


class _TokenOp(NpuOp):
    needs_runtime = True

    def infer(self, facts: Inference, *operands: Fact) -> Fact:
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
        """The last `after_count` operands. This never raises, so a malformed op can still be printed."""
        attribute = self.properties.get("after_count")
        number = 0 if attribute is None else AfterAllOp.after_count.decode(attribute) or 0
        last = tuple(self.operands)[-number:] if number > 0 else ()
        return last if all(isinstance(value.type, TokenType) for value in last) else ()

    @property
    def inputs(self) -> tuple[SSAValue | None, ...]:
        return tuple(self.operands)[: len(self.operands) - len(self.tokens)]

    def infer(self, facts: Inference, *operands: Fact) -> Fact:
        if len(self.tokens) != self.after_count:
            raise OpError(f"'after_count' is {self.after_count}, but that many tokens don't end the operands")
        return super().infer(facts, *operands)
