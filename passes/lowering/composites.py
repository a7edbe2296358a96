"""Opens composite and expanding ops, so that what they are made of is lowered."""

from contextlib import suppress

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.npu.core.graphs import ops_in
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops import CompositeOp, IdentityOp
from ...dialects.npu.ops.expansion import ExpandingOp
from ...dialects.npu.ops.terms import NeedsShape
from ...dialects.npu.rewrite.driver import apply_patterns
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.expansion import expand_op
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.rewrite.refinement import forget_symbols


class _Expand(Pattern):
    """op(x, …) -> its expansion

    An op whose expansion needs a rank that isn't known stays.
    """

    roots = (ExpandingOp,)

    def rewrite(self, op: ExpandingOp, edit: Editor) -> None:
        with suppress(NeedsShape):
            edit.replace(op, expand_op(op, edit))


def inline_expansions(graph: Operation) -> None:
    """Replace each op in `graph` that is defined by an expansion with that."""
    if any(isinstance(op, ExpandingOp) for op in ops_in(graph)):
        apply_patterns(graph, [_Expand()], Inference.of(graph))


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
