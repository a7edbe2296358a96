"""Opens composite ops, so that what they are made of is lowered."""

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.npu.core.graphs import ops_in
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.ops import CompositeOp, IdentityOp
from ...dialects.npu.rewrite.refinement import forget_symbols


def inline_composites(graph: Operation) -> None:
    """Replace each composite op in `graph` with its body, and so on for those in the body."""
    while composites := [op for op in ops_in(graph) if isinstance(op, CompositeOp)]:
        for op in composites:
            _inline(op)


def _inline(op: CompositeOp) -> None:
    body = op.regions[0].block
    # The body's symbols ended with it, so they may clash with those around it.
    declared = op.result_types
    forget_symbols(op.walk())

    def bridge(value: SSAValue, expected: Attribute) -> NpuOp:
        """An identity that gives `value` the type that its readers expect, and carries the control edges."""
        return IdentityOp.assemble([value], {}, [expected], op.tokens)

    end = body.last_op
    assert end is not None
    exits = list(map(bridge, end.operands, declared))
    Rewriter.replace_op(end, exits, [])
    entries = list(map(bridge, filter(None, op.inputs), body.arg_types))
    Rewriter.insert_op(entries, InsertPoint.at_start(body))
    for inner in body.walk():
        inner.location = op.location
    Rewriter.inline_block(body, InsertPoint.before(op), [entry.result for entry in entries])
    Rewriter.replace_op(op, [], [each.result for each in exits])
