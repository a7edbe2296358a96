"""Offers the ops of a graph to patterns. docs/architecture.md says why this isn't xDSL's walker."""

from collections.abc import Sequence
from itertools import islice
from operator import attrgetter

from xdsl.ir import Block, Operation

from ..core.graphs import belongs_to_graph, ops_in, producer
from ..core.op import is_unreachable
from ..dims import ExpressionTooLarge
from ..inference import Inference
from ..support.xdsl_private import operands_of
from .editor import Editor
from .pattern import Pattern
from .retyping import BatchRewriter


def sweep(
    graph: Operation,
    patterns: Sequence[Pattern],
    facts: Inference,
    *,
    backwards: bool = False,
    enters_unreachable: bool = False,
) -> bool:
    """Offer each op of `graph` to the patterns once, in order. Returns whether anything changed.

    New ops aren't offered. Nor are those of a branch that can't run, unless `enters_unreachable`.
    """
    if not (ops := ops_in(graph)):
        return False
    with _Session(graph, ops[0], patterns, facts, enters_unreachable) as session:
        for op in reversed(ops) if backwards else ops:
            session.offer(op, session.in_order)
    return session.changed


def apply_patterns(graph: Operation, patterns: Sequence[Pattern], facts: Inference) -> bool:
    """Apply the patterns until a whole sweep finds no match. Returns whether anything changed.

    Between sweeps the ops around each change are revisited, so a chain of rewrites that runs against
    program order costs no sweep for each link.
    """
    changed = False
    while ops := ops_in(graph):
        with _Session(graph, ops[0], patterns, facts) as session:
            nearby = _NearChanges(session.rewriter)
            pending = ops[::-1]
            while pending:
                nearby.ops.pop(op := pending.pop(), None)
                if session.offer(op, session.in_order):
                    pending += (op, *reversed(session.edit.added))
            while nearby.ops:
                if session.offer(op := nearby.ops.popitem()[0], session.in_any_order):
                    nearby.note_change(op)
        if not session.changed:
            break
        changed = True
    return changed


class _ByClass(dict[type[Operation], "list[Pattern] | _ByProducers"]):
    """For each op class, the patterns that start from it."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self._patterns = patterns

    def __missing__(self, op_class: type[Operation]) -> "list[Pattern] | _ByProducers":
        found = [pattern for pattern in self._patterns if issubclass(op_class, pattern.roots)]
        return self.setdefault(op_class, _ByProducers(found) if any(p.producers for p in found) else found)


class _ByProducers(dict[frozenset[type], list[Pattern]]):
    """Of the patterns for one op class, those that can match where ops of these classes give the operands."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self._patterns = patterns

    def __missing__(self, classes: frozenset[type]) -> list[Pattern]:
        def can_match(pattern: Pattern) -> bool:
            return not pattern.producers or any(issubclass(kind, pattern.producers) for kind in classes)

        return self.setdefault(classes, list(filter(can_match, self._patterns)))


_OWNER = attrgetter("owner")


class _Session:
    """One sweep's editor and patterns. Leaving the `with` finishes the edits that were put off."""

    def __init__(
        self,
        graph: Operation,
        first_op: Operation,
        patterns: Sequence[Pattern],
        facts: Inference,
        enters_unreachable: bool = False,
    ) -> None:
        self.rewriter = BatchRewriter(first_op)
        self.edit = Editor(first_op, facts, self.rewriter)
        self.in_order = _ByClass(patterns)
        self.in_any_order = _ByClass([pattern for pattern in patterns if not pattern.sees_every_op])
        self.changed = False
        self._graph, self._body = graph, graph.regions[0]
        self._entered: Block | None = None
        """A nested block that was found to be offered, with no change to the graph since."""
        self._enters_unreachable = enters_unreachable
        for pattern in patterns:
            pattern.start_sweep()

    def __enter__(self) -> "_Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.rewriter.finish()

    def offer(self, op: Operation, patterns: _ByClass) -> bool:
        """Try the patterns on `op` until one acts. Returns whether one did."""
        if (block := op.parent) is None:
            return False
        if isinstance(offered := patterns[type(op)], _ByProducers):
            offered = offered[frozenset(map(type, map(_OWNER, operands_of(op))))]
        if not offered:
            return False
        if block.parent is not self._body and block is not self._entered:
            if not self._enters(op):
                return False
            self._entered = block
        edit, rewriter = self.edit, self.rewriter
        edit.anchor = op
        if edit.added:
            edit.move_to(op)
        rewriter.has_done_action = False
        for pattern in offered:
            try:  # noqa: SIM105, as suppress() costs more than most patterns do
                pattern.rewrite(op, edit)
            except ExpressionTooLarge:
                # A pattern that can't work out whether it applies doesn't.
                pass
            if rewriter.has_done_action:
                self.changed, self._entered = True, None
                return True
        return False

    def _enters(self, nested: Operation) -> bool:
        """Whether an op in a region is offered. The op around it may have been erased since."""
        parent = nested.parent_op()
        while parent is not None and parent is not self._graph and belongs_to_graph(parent):
            parent = parent.parent_op()
        return parent is self._graph and (self._enters_unreachable or not is_unreachable(nested))


class _NearChanges:
    """Collects the ops that a change may have made match. The next sweep finds any that this misses."""

    def __init__(self, rewriter: BatchRewriter) -> None:
        self.ops: dict[Operation, None] = {}
        rewriter.operation_insertion_handler.append(self.ops.setdefault)
        rewriter.operation_modification_handler.append(self.note_change)
        rewriter.operation_removal_handler.append(self._note_removal)

    def note_change(self, op: Operation) -> None:
        """`op` may match now, and so may the ops that read it."""
        if op not in self.ops:
            self.ops.update((use.operation, None) for result in op.results for use in result.uses)
            self.ops[op] = None

    def _note_removal(self, op: Operation) -> None:
        """Each operand loses a reader, which matters to its producer and to a reader that is left alone."""
        for value in operands_of(op):
            if len(readers := [use.operation for use in islice(value.uses, 3)]) < 3:
                self.ops.update(dict.fromkeys(readers))
            if (source := producer(value)) is not None:
                self.ops[source] = None
