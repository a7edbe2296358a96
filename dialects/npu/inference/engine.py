"""Applies the ops' shape rules, and what an op must offer for that."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

from xdsl.dialects.func import CallOp
from xdsl.ir import Block, Operation, OpResult, OpTraits, SSAValue
from xdsl.traits import IsolatedFromAbove

from ..dims import ExpressionTooLarge
from ..dtypes import INDEX, Array
from ..support.errors import NpuError, OpError
from ..support.nominal import NominalMeta
from ..support.text import count
from ..tensors.types import is_tensor_cast
from .facts import MAX_TRACKED_ELEMENTS, Fact
from .foreign import foreign_constant_fact, foreign_results
from .solver import TOO_LARGE
from .store import UNINFERRED, FactStore
from .sweep import OneOp, Sweep, visit_each
from .trait import InfersShapes

_ONE_OP, _SWEEP = OneOp(), Sweep()


class ShapeInferenceInterface(Operation, metaclass=NominalMeta):
    """An op whose result types follow from its operands, and are refined along with theirs.

    Every `NpuOp` is one. An `@irdl_op_definition` op of any dialect derives from it and writes `apply_rule`.
    """

    traits = OpTraits(lambda: (InfersShapes(),))

    @property
    def is_constant(self) -> bool:
        """The rule needs no operand, so the op's elements are known even to a local inference."""
        return False

    @property
    def inputs(self) -> Sequence[SSAValue | None]:
        """The data operands. A skipped optional one is None."""
        return self.operands

    def rule_key(self) -> Hashable | None:
        """A key that is equal for ops whose rules agree on equal operands. None turns caching off."""

    @abstractmethod
    def apply_rule(self, facts: Inference, operands: Sequence[Fact | None]) -> Sequence[Fact]:
        """The facts of the results, given those of `inputs`. Raises OpError on what can't be right."""

    def known_elements(
        self, operands: Sequence[Fact | None], results: Sequence[Fact]
    ) -> Sequence[Array] | None:
        """The results' elements, where the operands' known elements decide them. Else None."""


class Inference(FactStore):
    """The facts about a graph's values, and the solver that shape rules reason with.

    `Inference.of(function)` sweeps a whole function, following elements and learning equalities:

        facts = Inference.of(function)
        facts[value].shape

    `Inference()` is local: it knows a value by its type alone, or as a constant. With `evaluates` false,
    no kernel is run to learn the elements of a small result.
    """

    def __init__(self, *, evaluates: bool = True) -> None:
        super().__init__()
        self.loop_depth = 0
        """How many loops are being inferred around the current op."""
        self.unreachable: dict[Block, OpError] = {}
        """The branches that would fail if they ran, each with its failure."""
        self._reach = _ONE_OP
        self._evaluates = evaluates
        self._rules: dict[Hashable, tuple[Sequence[Fact], object]] = {}

    @property
    def is_local(self) -> bool:
        """Whether no graph has been swept."""
        return self._reach is _ONE_OP

    @staticmethod
    def of(graph: Operation) -> Inference:
        """The facts about a function, or about any other op that is isolated from above."""
        (facts := Inference()).sweep(graph)
        return facts

    def sweep(self, graph: Operation) -> None:
        """Visit every op of `graph`, then stop learning: an op that a rewrite adds proves nothing new."""
        for region in graph.regions:
            for block in region.blocks:
                if block is region.first_block:
                    self.begin(block)
                    visit_each(block, self.visit)
                else:
                    self.region_facts(block)
        self.learns = False

    def begin(self, entry: Block) -> None:
        """Start a sweep at the arguments of `entry`. The caller continues it with `visit`."""
        self._reach, self.learns, self.op = _SWEEP, True, None
        for argument in entry.args:
            declared = self.declared(argument.type, "the input doesn't name it")
            self.note_shape(declared.shape or ())
            self[argument] = _SWEEP.with_items(self, declared)
        self.close_inputs()

    def visit(self, op: Operation) -> Sequence[Fact]:
        """Infer the results of `op`, check them against its declared types, and keep and return them."""
        self.op = op
        try:
            if isinstance(op, ShapeInferenceInterface):
                results: list[Fact] = []
                for result, fact in zip(op.results, self._apply(op)):
                    if self._bound_symbols:
                        fact = self._current.get(fact) or self.current(fact)
                    if (declared := result.type) is not UNINFERRED and declared is not fact.type:
                        fact = self.merge(result, fact)
                    if fact.value is None and fact.dtype in INDEX:
                        fact = self._reach.with_items(self, fact)
                    results.append(fact)
            else:
                self._enter_foreign_regions(op)
                results = foreign_results(self, op)
        except NpuError as error:
            raise error.at(op) from None
        self._facts.update(zip(op.results, results))
        return results

    def check(self, op: ShapeInferenceInterface) -> None:
        """Raise OpError if the rule refuses `op` or contradicts its declared types. Keeps nothing."""
        try:
            for result, fact in zip(op.results, self._apply(op, is_check=True)):
                self.merge(result, fact)
        except NpuError as error:
            raise error.at(op) from None

    def apply(self, op: ShapeInferenceInterface, operands: Sequence[Fact | None]) -> Sequence[Fact]:
        """The facts of what `op`, which is in no graph, would give for `operands`, elements included."""
        return list(map(self.intern, self._run_rule(op, operands, evaluates=True)))

    def region_facts(self, block: Block, arguments: Sequence[Fact] | None = None) -> list[Fact]:
        """The facts of what `block` yields when given `arguments`, in terms that hold outside it."""
        last = block.last_op
        yielded = last.inputs if isinstance(last, ShapeInferenceInterface) else ()
        return self._reach.region_facts(self, self.visit, block, arguments, list(filter(None, yielded)))

    def _enter_foreign_regions(self, op: Operation) -> None:
        if op.regions and not op.has_trait(IsolatedFromAbove, value_if_unregistered=False):
            for block in (block for region in op.regions for block in region.blocks):
                self.region_facts(block)

    def _unvisited(self, value: SSAValue) -> Fact:
        owner = value.op if isinstance(value, OpResult) else None
        if isinstance(owner, ShapeInferenceInterface) and owner.is_constant:
            return self.intern(owner.apply_rule(self, ())[0])
        if owner is not None and (isinstance(owner, CallOp) or is_tensor_cast(owner)):
            return self.static_part(value.type, "its type may spell it with a callee's symbols")
        return foreign_constant_fact(self, owner) or super()._unvisited(value)

    def _apply(self, op: ShapeInferenceInterface, *, is_check: bool = False) -> Sequence[Fact]:
        """The rule's results for `op`. A rule that taught nothing is run once for all equal layers.

        A local check keeps and learns nothing, so there equal layers may share their new symbols too.
        """
        inputs: Sequence[Any] = op.inputs
        operands: list[Any] = list(map(self._facts.get, inputs))
        if None in operands:
            operands = [value and self[value] for value in inputs]
        elif self._bound_symbols:
            operands = [self._current.get(fact) or self.current(fact) for fact in operands]
        rule, shares_symbols = op.rule_key(), is_check and not self.learns
        key = None if rule is None else (rule, shares_symbols, *operands)
        if (cached := self._rules.get(key)) is not None:
            return cached[0]
        changes = self.changes
        results = list(map(self.intern, self._run_rule(op, operands, self._evaluates)))
        if key is not None and (shares_symbols or changes == self.changes):
            # The key holds the ids of the properties, which must therefore stay alive.
            self._rules[key] = results, tuple(op.properties.values())
        return results

    def _run_rule(
        self, op: ShapeInferenceInterface, operands: Sequence[Fact | None], evaluates: bool
    ) -> Sequence[Fact]:
        try:
            results = op.apply_rule(self, operands)
        except ExpressionTooLarge:
            operands = [fact and self._without_expressions(fact) for fact in operands]
            results = op.apply_rule(self, operands)
        except ZeroDivisionError:
            raise OpError("a size is divided by zero") from None
        if len(results) < len(op.results):
            raise OpError(f"gives {count(len(results), 'result')} here, not {len(op.results)}")
        results = list(map(self.as_result, results[: len(op.results)]))
        if evaluates and results and all(map(_awaits_elements, results)):
            elements = op.known_elements(operands, results)
            if elements is not None and all(f.shape == e.shape for f, e in zip(results, elements)):
                return [Fact(fact.dtype, fact.shape, value) for fact, value in zip(results, elements)]
        return results

    def _without_expressions(self, fact: Fact) -> Fact:
        shape = fact.shape and [
            dim if isinstance(dim, int) else self.unknown(TOO_LARGE) for dim in fact.shape
        ]
        return Fact(fact.dtype, shape, fact.constant)

    def _leave_scope(self, start: int) -> None:
        super()._leave_scope(start)
        self._rules.clear()


def _awaits_elements(fact: Fact) -> bool:
    """Whether the result is small enough for its elements to be followed, and has none yet."""
    if fact.value is not None or not fact.dtype.is_native or (shape := fact.static_shape) is None:
        return False
    return math.prod(shape) <= MAX_TRACKED_ELEMENTS
