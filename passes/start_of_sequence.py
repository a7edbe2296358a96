"""npu-start-of-sequence."""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from ..dialects.npu.core.graphs import blocks_of, captured_values, is_root, producer
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.ops.start_of_sequence import StartOfSequenceOp
from .base import NpuPass


class MarkStartOfSequence(RewritePattern):
    """func { op(…) } -> func { start = start_of_sequence(); op(…) after start }

    The function is public. Every top-level op is ordered after the marker with the fewest control edges:
    one to each op that has no predecessor.
    """

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, FuncOp) or not is_root(op):
            return
        marker = _marker_put_first(op.body.blocks[0], rewriter)
        start = marker.result
        ordered: set[Operation | None] = {marker}
        for member in (member for block in blocks_of(op) for member in block.ops if member is not marker):
            if not isinstance(member, NpuOp):
                if not ordered.isdisjoint(map(producer, (*member.operands, *captured_values(member)))):
                    ordered.add(member)
                continue
            others = [token for token in member.tokens if token is not start]
            is_source = ordered.isdisjoint(map(producer, (*member.inputs, *others, *captured_values(member))))
            if is_source != (start in member.tokens):
                member.set_operands(member.inputs, [*others, start] if is_source else others)
                rewriter.notify_op_modified(member)
            ordered.add(member)


def _marker_put_first(entry: Block, rewriter: PatternRewriter) -> StartOfSequenceOp:
    """The block's marker, which is made if there is none, and moved to the front.

    A marker that itself waits for something begins a later step, and stays where it is.
    """
    found = (op for op in entry.ops if isinstance(op, StartOfSequenceOp) and not op.operands)
    if (marker := next(found, None)) is None:
        marker = StartOfSequenceOp()
        marker.result.name_hint = "start"
    if marker is not entry.first_op:
        if marker.parent is not None:
            marker.detach()
        rewriter.insert(marker, InsertPoint.at_start(entry))
    return marker


@dataclass(frozen=True)
class StartOfSequencePass(NpuPass):
    """Gives a profiler one point at which a step begins.

    - `profiling` (default true): mark steps for profiling.
    - `training-trace` (default false): mark steps for a training trace. With both false, nothing is done.
    """

    name = "npu-start-of-sequence"

    profiling: bool = True
    training_trace: bool = False

    def apply_to_graph(self, graph: Operation) -> None:
        if (self.profiling or self.training_trace) and graph.parent is not None:
            MarkStartOfSequence().match_and_rewrite(graph, PatternRewriter(graph))
