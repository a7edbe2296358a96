"""Offers each op to one pattern."""

from xdsl.ir import Operation

from ....dialects.npu.core.graphs import ops_in
from ....dialects.npu.inference.sweep import Inference
from ....dialects.npu.rewrite.driver import Pattern
from ....dialects.npu.rewrite.editor import Editor


def sweep(graph: Operation, pattern: Pattern) -> bool:
    """One pass forwards. Returns whether anything changed.

    Unlike `apply_patterns` it enters branches that can't run, whose element types must still agree.
    """
    if not (ops := [op for op in ops_in(graph) if isinstance(op, pattern.roots)]):
        return False
    edit = Editor(ops[0], Inference())
    for op in ops:
        if op.parent is not None:
            edit.move_to(op)
            pattern.rewrite(op, edit)
    return edit.rewriter.has_done_action
