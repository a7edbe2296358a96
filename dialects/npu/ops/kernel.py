"""A group of ops that a device runs as one step."""

from collections.abc import Sequence
from typing import Any, ClassVar

from xdsl.ir import Block, SSAValue
from xdsl.traits import IsolatedFromAbove, OpTrait

from ..core.fields import VariadicInput
from ..core.op import NpuOp, Runtime
from ..inference import Fact, Inference
from ..support.errors import OpError
from ..tensors.types import TokenType
from .control import RegionOp, yielded

__all__ = ["KernelOp"]


class KernelOp(RegionOp):
    """Ops that a device runs as one step, so that only the operands and the results are stored in memory.

    The region takes the operands as its arguments, and reads nothing else from outside. Passes leave the
    region alone, and export writes the ops in it. A control edge on the kernel holds for all of them.
    """

    name = "npu.kernel"
    values = VariadicInput(None, least=0)
    region_names = ("body",)
    sealed = True
    extra_traits: ClassVar[tuple[OpTrait, ...]] = (IsolatedFromAbove(),)

    @property
    def body(self) -> Block:
        """The block that takes the operands and yields the results."""
        return self.regions[0].block

    @property
    def nodes(self) -> list[NpuOp]:
        """The ops that the kernel computes, in order: its body without the constants and the yield."""
        return [op for op in self.body.ops if isinstance(op, NpuOp) and op.results and not op.is_constant]

    @property
    def yielded(self) -> Sequence[SSAValue]:
        """For each result, the value in the body that gives it."""
        return yielded(self.body)

    def infer(self, facts: Inference, *values: Fact) -> Sequence[Fact]:
        self.check_block(self.body, "the body", len(values), len(self.results))
        for op in self.body.ops:
            if not isinstance(op, NpuOp) or isinstance(op, KernelOp):
                raise OpError(f"the body holds {op.name}, but may hold only npu ops other than kernels")
            if any(isinstance(value.type, TokenType) for value in (*op.operands, *op.results)):
                raise OpError(f"{op.name} in the body has a control edge, which belongs on the kernel")
        return facts.region_facts(self.body, values)

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        return runtime.run_block(self.body, operands)
