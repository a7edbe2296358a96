"""Rewrite patterns, and a driver whose work is linear in the size of the graph."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..core.graphs import ops_in, producer
from ..core.op import NpuOp, is_unreachable
from ..dims import ExpressionTooLarge
from ..inference.sweep import Inference
from .editor import Editor
from .retyping import BatchRewriter

_REACH = 10
"""How many producers up from its root a pattern may look."""
_FEW_USES = 4
"""No pattern asks whether a value has more uses than this."""


class Pattern(RewritePattern, ABC):
    """An xDSL rewrite pattern for the op classes in `roots`, written against an `Editor`."""

    roots: ClassVar[tuple[type[Operation], ...]] = (NpuOp,)
    sees_every_op: ClassVar[bool] = False
    """It remembers the ops of a sweep, so it is offered even those near which nothing has changed."""

    @abstractmethod
    def rewrite(self, op: Any, edit: Editor, /) -> object:
        """Rewrite `op` or leave it. The return value is ignored."""

    def start_sweep(self) -> None:
        """A pattern that remembers the ops it has seen forgets them here."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, self.roots) and not is_unreachable(op):
            self.rewrite(op, Editor(op, Inference(), rewriter))


class Changes:
    """The ops near which something changed after they were last offered to the patterns."""

    def __init__(self) -> None:
        self.everything = True
        self.ops: set[Operation] = set()

    def listen_to(self, rewriter: PatternRewriter) -> None:
        rewriter.operation_insertion_handler.append(self.ops.add)
        rewriter.operation_modification_handler.append(self.ops.add)
        rewriter.operation_removal_handler.append(self._note_removal)

    def _note_removal(self, op: Operation) -> None:
        for value in op.operands:
            users = [use.operation for use, _ in zip(value.uses, range(_FEW_USES + 2))]
            if len(users) <= _FEW_USES + 1:
                self.ops.update(users)
        self.ops.discard(op)


def apply_patterns(
    graph: Operation,
    patterns: Sequence[Pattern],
    facts: Inference,
    *,
    once: bool = False,
    backwards: bool = False,
    changes: Changes | None = None,
) -> bool:
    """Sweep a graph, offering each op to the patterns for its class, until nothing changes.

    Returns whether anything changed. With `once` there is one sweep, and new ops aren't offered.
    Calls that share `changes` spare each other the ops that stayed as they were.
    """
    if once:
        return _sweep(graph, patterns, facts, changes, once=True, backwards=backwards)
    changes, changed = changes or Changes(), False
    while changes.everything or changes.ops:
        changed |= _sweep(graph, patterns, facts, changes, once=False, backwards=backwards)
        changes.everything = False
        changes.ops -= {op for op in changes.ops if op.parent is None or not graph.is_ancestor(op)}
    return changed


def _sweep(
    graph: Operation,
    patterns: Sequence[Pattern],
    facts: Inference,
    changes: Changes | None,
    *,
    once: bool,
    backwards: bool,
) -> bool:
    if not (pending := ops_in(graph)[:: 1 if backwards else -1]):
        return False
    for pattern in patterns:
        pattern.start_sweep()
    rewriter = BatchRewriter(pending[-1])
    edit, body, changed = Editor(pending[-1], facts, rewriter), graph.regions[0], False
    if changes is not None:
        changes.listen_to(rewriter)
    by_class: dict[tuple[type[Operation], bool], list[Pattern]] = {}
    reach: dict[Operation | None, int] = {}
    try:
        while pending:
            op = pending.pop()
            if (block := op.parent) is None:
                continue
            is_near = once or changes is None or _is_near_a_change(op, changes, reach)
            if (offered := by_class.get(key := (type(op), is_near))) is None:
                offered = by_class[key] = [
                    p for p in patterns if isinstance(op, p.roots) and (is_near or p.sees_every_op)
                ]
            if not offered or (
                block.parent is not body and (not graph.is_ancestor(op) or is_unreachable(op))
            ):
                continue
            edit.move_to(op)
            rewriter.has_done_action = False
            for pattern in offered:
                try:  # noqa: SIM105, as suppress() costs more than most patterns do
                    pattern.rewrite(op, edit)
                except ExpressionTooLarge:
                    # A pattern that can't work out whether it applies doesn't.
                    pass
                if rewriter.has_done_action:
                    changed = True
                    if not once and changes is not None:
                        changes.ops.add(op)
                        pending += (op, *reversed(edit.added))
                    break
    finally:
        rewriter.finish()
    return changed


def _is_near_a_change(op: Operation, changes: Changes, reach: dict[Operation | None, int]) -> bool:
    """`reach` holds, for the ops so far, how many steps further the last change before them matters."""
    if op in changes.ops:
        changes.ops.remove(op)
        reach[op] = _REACH
        return True
    if changes.everything:
        return True
    if steps := max((reach.get(producer(value), 0) for value in op.operands), default=0):
        reach[op] = steps - 1
    return bool(steps)
