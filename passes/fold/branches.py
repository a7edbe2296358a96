"""Inlines the branch that is always taken."""

from xdsl.rewriter import InsertPoint

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.ops.control import yielded
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.rewrite.refinement import forget_symbols


class InlineDecidedIf(Pattern):
    """if(true) {a} else {b} -> a
    if(false) {a} else {b} -> b

    The op stays if the branch's ops can't take over its control edges.
    """

    roots = (ops.IfOp,)

    def __init__(self) -> None:
        self.inlined = False

    def rewrite(self, op: ops.IfOp, edit: Editor) -> None:
        if (condition := edit.facts[op.cond].scalar) is None:
            return
        block = op.regions[0 if condition else 1].block
        *body, end = block.ops
        assert isinstance(end, ops.YieldOp)
        tokens = (*op.tokens, *edit.tokens_before(producer(op.cond)))
        inside = set(body)
        starters = [inner for inner in body if inside.isdisjoint(map(producer, inner.operands))]
        # Another dialect's op can't take over a control edge, and nothing can stand for a yield's own.
        if end.tokens or (tokens and not all(isinstance(inner, NpuOp) for inner in starters)):
            return
        for inner in starters:
            if isinstance(inner, NpuOp):
                inner.add_tokens(tokens)
        forget_symbols((nested for inner in body for nested in inner.walk()), edit.facts.input_symbols)
        for inner in body:
            inner.detach()
            edit.rewriter.insert(inner, InsertPoint.before(op))
        for result, value in zip(op.results, yielded(block)):
            edit.replace_value(result, value)
        # What the other branch does no longer matters, side effects included.
        edit.erase(op)
        self.inlined = True
