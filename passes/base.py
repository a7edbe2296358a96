"""What every pass declares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..dialects.npu.core.graphs import callees_first
from ..dialects.npu.inference import Inference
from ..dialects.npu.rewrite.demotion import demote_declared_shapes
from ..dialects.npu.rewrite.retyping import remembering_calls

_T = TypeVar("_T")


def map_graphs(module: ModuleOp, action: Callable[[Operation], _T]) -> dict[Operation, _T]:
    """What `action` returns for each graph of `module`. A function is visited before its callers."""
    demote_declared_shapes(module)
    with remembering_calls(module):
        return {graph: action(graph) for graph in callees_first(module)}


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
    def least_tolerance(self) -> float:
        """The share of an output's peak that `--check` allows by default, from this pass on, at least."""
        return 0.0

    @property
    def keeps_results(self) -> bool:
        """False if what the pass leaves can't be run by the interpreter, so `--check` skips it."""
        return True

    def notes(self, module: ModuleOp) -> Sequence[str]:
        """What the user should hear of `module` once the pass has run, such as work that it left undone."""
        return ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        map_graphs(op, self.apply_to_graph)

    @abstractmethod
    def apply_to_graph(self, graph: Operation) -> None:
        """Rewrite `graph` in place: a function, or the module for the ops that stand outside any function."""


@dataclass(frozen=True)
class InferringPass(NpuPass, ABC):
    """A pass that keeps the facts about a graph true as it rewrites, so the next such pass can reuse them."""

    starts_afresh: ClassVar[bool] = False
    """Whether the pass needs newly inferred facts, rather than those that an earlier pass left."""

    def apply_to_graph(self, graph: Operation) -> None:
        self.rewrite(graph, Inference.of(graph))

    @abstractmethod
    def rewrite(self, graph: Operation, facts: Inference) -> Inference:
        """Rewrite `graph` in place, and return the facts about the rewritten graph."""


@dataclass(frozen=True)
class CalibratingPass(NpuPass, ABC):
    """A pass that may run samples through the model, and so takes the whole module at once."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.apply_to_graph(op)

    @abstractmethod
    def apply_to_graph(self, graph: Operation) -> None:
        """Rewrite `graph` and the functions in it."""
