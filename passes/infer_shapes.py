"""npu-infer-shapes."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..dialects.npu.graphs import callees_first
from ..dialects.npu.refinement import refine_types
from .base import NpuPass


@dataclass(frozen=True)
class InferShapesPass(NpuPass):
    """Writes into each result type all that the shape rules can tell, and updates signatures to match.

    A size that depends on data gets a fresh name. An op of another dialect keeps its operand types,
    through a `tensor.cast`.
    """

    name = "npu-infer-shapes"
    level = 1

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for graph in callees_first(op):
            self.apply_to_graph(graph)

    def apply_to_graph(self, graph: Operation) -> None:
        refine_types(graph)
