"""npu-to-linalg."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects.npu.core.graphs import callees_first, ops_in
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.ops import YieldOp
from ...dialects.npu.rewrite.demotion import demote_declared_shapes
from ...dialects.npu.rewrite.driver import sweep
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.kernels import inline_kernels
from ...dialects.npu.rewrite.refinement import refine_types
from ...dialects.npu.support.errors import NpuError
from ..base import NpuPass
from .cleanup import TOKEN_OPS, erase_unused, remove_dialect
from .composites import inline_composites, inline_expansions
from .pattern import LowerToLinalg
from .sizes import Facts

__all__ = ["ToLinalgPass"]


@dataclass(frozen=True)
class ToLinalgPass(NpuPass):
    """Lowers to the `linalg`, `tensor`, `arith` and `math` dialects, with dynamic sizes.

    No type or attribute of the dialect remains. An op that can't be lowered is an error.

    - `partial`: leave such ops in place instead. If one stays, so do the dialect's types and attributes.
    - `batch_matmul`: write batched products as `linalg.batch_matmul` rather than `linalg.generic`. xDSL
      lacks that op, and reads it back only with `--allow-unregistered-dialect`.
    """

    name = "npu-to-linalg"
    partial: bool = False
    batch_matmul: bool = False

    @property
    def is_exact(self) -> bool:
        return False

    @property
    def keeps_results(self) -> bool:
        return False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        demote_declared_shapes(op)
        graphs = callees_first(op)
        for graph in graphs:
            inline_kernels(graph)
            inline_composites(graph)
            inline_expansions(graph)
            refine_types(graph)
        for graph in graphs:
            self.apply_to_graph(graph)
        if not any(isinstance(inner, NpuOp) and not isinstance(inner, TOKEN_OPS) for inner in op.walk()):
            remove_dialect(op)

    def apply_to_graph(self, graph: Operation) -> None:
        pattern = LowerToLinalg(graph, facts := Facts(graph), self.batch_matmul)
        orderings = _tokens_before(graph, facts)
        sweep(graph, [pattern], facts)
        erase_unused(pattern.builder.created)
        for op, reason in pattern.refusals.items():
            if not self.partial and not isinstance(op, TOKEN_OPS):
                raise NpuError(
                    f"can't be lowered to linalg: {reason}; with partial=true it is left in place", op
                )
        # A lowered op can't hold a control edge, so the ops that stay take those that they had through it.
        for op, kept in _tokens_before(graph, facts).items():
            if lost := [token for token in orderings[op] if token not in kept]:
                op.add_tokens(lost)


def _tokens_before(graph: Operation, facts: Facts) -> dict[NpuOp, tuple[SSAValue, ...]]:
    """The tokens that each of our ops in `graph` comes after. Empty if the graph has none."""
    carriers = [op for op in ops_in(graph) if isinstance(op, NpuOp) and not isinstance(op, YieldOp)]
    if not (carriers and facts.has_tokens):
        return {}
    edit = Editor(carriers[0], facts)
    return {op: edit.tokens_before(op) for op in carriers}
