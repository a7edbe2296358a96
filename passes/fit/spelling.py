"""Replaces the ops that a target refuses with spellings that it takes."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from xdsl.ir import Block, Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import blocks_of, inner_blocks, ops_in
from ...dialects.npu.dims import ExpressionTooLarge
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.opaque import CarriedOp
from ...dialects.npu.ops.terms import NeedsShape, Term
from ...dialects.npu.rewrite.editor import Editor, is_dead
from ...dialects.npu.rewrite.retyping import BatchRewriter
from ...dialects.npu.support.errors import NpuError, OpError
from ...dialects.npu.support.limits import MAX_SPELLING_DEPTH
from .spelling_folds import fold_new_ops, fold_refused
from .spellings import SPELLINGS
from .spellings.base import Declined, Spelled, Spelling

Refusal: TypeAlias = Callable[[Operation], str | None]
"""Says why the target doesn't take an op, or gives None if it does. It is asked about terminators too."""


class Refused(NamedTuple):
    """An op that stays although the target doesn't take it."""

    op: Operation
    reason: str
    """Why the target doesn't take the op."""
    obstacles: tuple[str, ...]
    """For each spelling that was tried, why it didn't serve."""

    @property
    def explanation(self) -> str:
        """The reason and the obstacles, as one sentence."""
        return f"{self.reason}, and {'; '.join(self.obstacles) or 'no other ops spell it'}"

    def error(self) -> NpuError:
        """The error that names the op's node and gives the explanation."""
        return NpuError(self.explanation, self.op)


@dataclass
class Outcome:
    """What `spell_refused` did to a graph."""

    refused: list[Refused] = field(default_factory=list[Refused])
    """The ops that are still refused, in program order."""
    spelled: int = 0
    """How many of the graph's ops were replaced."""
    is_exact: bool = True
    """False if a spelling that was used may round differently."""


def spell_refused(
    graph: Operation, facts: Inference, refusal: Refusal, extra: Sequence[Spelling] = ()
) -> Outcome:
    """Replace each op of `graph` that `refusal` names, in regions too. `facts` stays true.

    A refused op is folded if it can be. Otherwise it gets the first of its spellings, the `extra` ones
    before the others, whose ops are all taken, folded or spelled in turn. If none serves, it is left as it
    was.
    """
    outcome = Outcome()
    if found := ops_in(graph):
        speller = _Speller(found[0], facts, refusal, (*extra, *SPELLINGS))
        for block in blocks_of(graph):
            speller.fit_block(block, outcome)
        speller.rewriter.finish()
    outcome.refused = [refused for refused in outcome.refused if refused.op.parent is not None]
    return outcome


class _Needs(Declined):
    """A spelling has an op that is refused, and can't be spelled either."""

    def __init__(self, refused: Refused) -> None:
        name = refused.op.full_type if isinstance(refused.op, CarriedOp) else refused.op.name
        super().__init__(f"its spelling needs {name}, but {refused.reason}")
        self.reason = refused.reason


class _Speller:
    """Tries spellings. The ops of each try stand before the op that is spelled, and go if the try fails."""

    def __init__(
        self, first_op: Operation, facts: Inference, refusal: Refusal, spellings: Sequence[Spelling]
    ) -> None:
        self.rewriter = BatchRewriter(first_op)
        self._edit = Editor(first_op, facts, self.rewriter)
        self._refusal = refusal
        self._spellings = spellings
        self._by_class: dict[type[Operation], list[Spelling]] = {}
        self._inserted: list[Operation] = []
        """The ops inserted for the graph's current op, among them some that have been erased again."""
        self._under_way: list[Hashable] = []
        self._rounds = False
        self.rewriter.operation_insertion_handler.append(self._inserted.append)

    def fit_block(self, block: Block, outcome: Outcome) -> None:
        """Spell the refused ops of `block`, and note in `outcome` those that stay."""
        for op in list(block.ops):
            if op.parent is not None and (reason := self._refusal(op)) is not None:
                self._inserted.clear()
                if (refused := self._replace(op, reason)) is None:
                    outcome.spelled += 1
                    outcome.is_exact = not self._rounds
                else:
                    outcome.refused.append(refused)
            for inner in inner_blocks(op) if op.parent is not None else ():
                self.fit_block(inner, outcome)

    def _replace(self, op: Operation, reason: str) -> Refused | None:
        """Fold or spell `op`, which is refused for `reason`. Returns None, or why that can't be done."""
        if is_dead(op):
            self._edit.erase(op)
            return None
        if fold_refused(op, self._edit):
            return None
        obstacles: list[str] = []
        for spelling in self._spellings_of(op):
            # An op with regions is spelled by ops with fewer, so it can't lead back to itself.
            kind = op if op.regions else op.full_type if isinstance(op, CarriedOp) else type(op)
            if (spelling, kind) in self._under_way:
                continue
            start, rounded = len(self._inserted), self._rounds
            self._under_way.append((spelling, kind))
            try:
                if self._try(spelling, op, start):
                    self._rounds |= not spelling.is_exact
                    return None
            except Declined as declined:
                # A spelling that brings the op back in another form is no news if that is refused alike.
                if not (isinstance(declined, _Needs) and declined.reason == reason):
                    obstacles.append(str(declined))
            except NeedsShape as error:
                obstacles.append(f"{error.message}; --input-shape or --dim may fix that")
            except OpError as error:
                obstacles.append(f"its spelling would fail: {error.message}")
            except ExpressionTooLarge:
                obstacles.append("the sizes in its spelling grow past the limit")
            finally:
                self._under_way.pop()
            self._rounds = rounded
            for new in reversed(self._new_since(start, op)):
                self.rewriter.erase(new, safe_erase=False)
        return Refused(op, reason, tuple(dict.fromkeys(obstacles)))

    def _spellings_of(self, op: Operation) -> Sequence[Spelling]:
        if (found := self._by_class.get(type(op))) is None:
            found = self._by_class[type(op)] = [s for s in self._spellings if isinstance(op, s.roots)]
        return found

    def _new_since(self, start: int, op: Operation) -> list[Operation]:
        """The ops that have been inserted beside `op` since `start`, and still stand."""
        return [new for new in dict.fromkeys(self._inserted[start:]) if new.parent is op.parent]

    def _try(self, spelling: Spelling, op: Operation, start: int) -> bool:
        """Replace `op` by `spelling`, and return whether that applies. Raises Declined if it can't serve."""
        edit = self._edit
        edit.move_to(op)
        if (spelled := spelling.spell(op, edit)) is None:
            return False
        if len(self._under_way) > MAX_SPELLING_DEPTH:
            raise Declined(f"its spellings nest deeper than the limit of {MAX_SPELLING_DEPTH}")
        # A reader outside the graph keeps the values alive, and follows them when they are spelled in turn.
        holder = ops.YieldOp.assemble(_values_for(op, spelled), {}, ())
        try:
            edit.erase_unused(self._new_since(start, op))
            fold_new_ops(self._new_since(start, op), edit)
            self._fit_new([new for new in self._new_since(start, op) if not isinstance(new, ops.ConstantOp)])
            self._fit_new([new for new in self._new_since(start, op) if isinstance(new, ops.ConstantOp)])
            values = [*holder.inputs, *[None] * len(op.results)][: len(op.results)]
        finally:
            self.rewriter.wide_ops.discard(holder)
            holder.drop_all_references()
        edit.move_to(op)
        edit.added = dict.fromkeys(self._new_since(start, op))
        if not edit.replace(op, values):
            raise Declined("no other op can carry its control edges")
        return True

    def _fit_new(self, new_ops: Sequence[Operation]) -> None:
        """Spell those of a spelling's ops that are refused. Raises Declined at the first that stays."""
        for new in new_ops:
            reason = None if new.parent is None else self._refusal(new)
            if reason is not None and (refused := self._replace(new, reason)) is not None:
                raise _Needs(refused)
            for inner in inner_blocks(new) if new.parent is not None else ():
                self._fit_new(list(inner.ops))


def _values_for(op: Operation, spelled: Spelled) -> list[SSAValue | None]:
    """What a spelling gave for the results of `op`, with None for each result that nothing reads."""
    given = spelled if isinstance(spelled, Sequence) else [spelled]
    return [
        None if result.first_use is None else value.held if isinstance(value, Term) else value
        for result, value in zip(op.results, given[: len(op.results)], strict=True)
    ]
