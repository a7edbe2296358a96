"""What every pass declares."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..dialects.npu.core.graphs import callees_first
from ..dialects.npu.inference import Inference
from ..dialects.npu.rewrite.retyping import remembering_calls


@dataclass(frozen=True)
class NpuPass(ModulePass, ABC):
    """A pass that works on one function at a time, and changes nothing when run twice."""

    level: ClassVar[int | None] = None
    """Has no effect, and is kept for plugins that set or read it. `pipelines` says what each level runs."""

    @property
    def is_exact(self) -> bool:
        """False if the pass, with its options, may change how results are rounded."""
        return True

    @property
    def keeps_results(self) -> bool:
        """False if what the pass leaves can't be run by the interpreter, so `--check` skips it."""
        return True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        with remembering_calls(op):
            for graph in callees_first(op):
                self.apply_to_graph(graph)

    @abstractmethod
    def apply_to_graph(self, graph: Operation) -> None:
        """`graph` is a function, or the module for the ops that stand outside one."""


@dataclass(frozen=True)
class InferringPass(NpuPass, ABC):
    """Works from the facts about a graph and keeps them true, so that the next such pass can have them."""

    starts_afresh: ClassVar[bool] = False
    """It needs all that can be inferred, not just what an earlier pass knew."""

    def apply_to_graph(self, graph: Operation) -> None:
        self.rewrite(graph, Inference.of(graph))

    @abstractmethod
    def rewrite(self, graph: Operation, facts: Inference) -> Inference:
        """Returns the facts about the graph as it is afterwards."""
