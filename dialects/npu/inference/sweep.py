"""Runs the ops' shape rules over a function, in one forward sweep."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from typing import Any, ClassVar

import numpy as np
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue
from xdsl.traits import IsolatedFromAbove

from .. import dims
from ..dims import Dim, Expr
from ..dtypes import INDEX, Array
from ..support.errors import NpuError, OpError
from ..support.text import count as counted
from ..tensors.types import OpaqueType, TokenType, check_shape, is_tensor_cast, spec_of
from .facts import MAX_TRACKED_ELEMENTS, Fact, Ratio
from .solver import Solver

UNINFERRED = OpaqueType("not inferred yet")
"""The type of a result while its op is being built."""

_MAX_UNKNOWN_ITEMS = 16


class _NominalMeta(ABCMeta):
    """Patterns test the classes of ops all the time, and ABCMeta's own test is several times slower."""

    __instancecheck__ = type.__instancecheck__


class ShapeInferenceInterface(Operation, metaclass=_NominalMeta):
    """An op whose result types follow from its operands. `NpuOp` is the implementation to derive from."""

    is_constant: ClassVar[bool] = False

    @property
    @abstractmethod
    def inputs(self) -> Sequence[SSAValue | None]:
        """The data operands. A skipped optional one is None."""

    @abstractmethod
    def rule_key(self) -> Hashable | None:
        """Equal for ops whose rules agree on equal operands. None when the rule can't be cached."""

    @abstractmethod
    def apply_rule(self, facts: Inference, operands: Sequence[Fact | None]) -> Sequence[Fact]: ...

    @abstractmethod
    def known_elements(
        self, operands: Sequence[Fact | None], results: Sequence[Fact]
    ) -> Sequence[Array] | None:
        """The results' elements, where the operands' known elements decide them."""


class Inference(Solver):
    """Facts about values.

    `Inference()` is local: it knows a value by its type alone, or as a constant. `Inference.of(graph)`
    sweeps a whole function, following elements and learning equalities.
    """

    def __init__(self, *, evaluates: bool = True) -> None:
        super().__init__()
        self.is_local = True
        self.has_tokens = False
        self.loop_depth = 0
        self.unreachable: dict[Block, OpError] = {}
        """Branches that would fail if they ran."""
        self._evaluates = evaluates
        self._facts: dict[SSAValue, Fact] = {}
        self._interned: dict[Hashable, Fact] = {}
        self._current: dict[Fact, Fact] = {}
        self._rules: dict[Hashable, tuple[Sequence[Fact], object]] = {}

    @staticmethod
    def of(graph: Operation) -> Inference:
        """Sweep a function, or any other op that is isolated from above."""
        self = Inference()
        for region in graph.regions:
            for block in region.blocks:
                if block is region.first_block:
                    self.begin(block)
                    self._sweep(block)
                else:
                    self.region_facts(block)
        self.learns = False
        return self

    def begin(self, entry: Block) -> None:
        """Start a sweep that the caller continues with `visit`."""
        self.is_local, self.learns, self.op = False, True, None
        for argument in entry.args:
            self._facts[argument] = self._with_items(
                self.declared(argument.type, "the input doesn't name it")
            )
        self.close_inputs()

    def _sweep(self, block: Block) -> None:
        op = block.first_op
        while op is not None:
            self.visit(op)
            op = op.next_op

    # Reading facts

    def __getitem__(self, value: SSAValue) -> Fact:
        if (fact := self._facts.get(value)) is None:
            fact = self._facts[value] = self._local_fact(value)
        return (self._current.get(fact) or self.current(fact)) if self._bound_symbols else fact

    def __setitem__(self, value: SSAValue, fact: Fact) -> None:
        self._facts[value] = self._intern(fact)

    def known_values(self) -> Iterator[SSAValue]:
        return iter(list(self._facts))

    def _local_fact(self, value: SSAValue) -> Fact:
        owner = value.op if isinstance(value, OpResult) else None
        if isinstance(owner, ShapeInferenceInterface) and owner.is_constant:
            return self._intern(owner.apply_rule(self, ())[0])
        if owner is not None and owner.name in ("func.call", "tensor.cast"):
            return self._static_part(value.type, "its type may spell it with a callee's symbols")
        return self.declared(value.type, "its type doesn't name it")

    def declared(self, declared: Attribute, reason: str) -> Fact:
        """What a type says. `reason` explains each of its `?`."""
        dtype, shape = spec_of(declared)
        if type(declared) is TokenType:
            self.has_tokens = True
        sizes = (
            None if shape is None else [self.unknown(reason) if d is None else self.declare(d) for d in shape]
        )
        return self._intern(Fact(dtype, sizes))

    def _static_part(self, declared: Attribute, reason: str) -> Fact:
        dtype, shape = spec_of(declared)
        sizes = None if shape is None else [d if isinstance(d, int) else self.unknown(reason) for d in shape]
        return self._intern(Fact(dtype, sizes))

    def current(self, fact: Fact) -> Fact:
        """`fact`, spelled with all that has been learned since."""
        if (known := self._current.get(fact)) is None:
            shape = None if fact.shape is None else map(self.resolve, fact.shape)
            value = fact.value
            if value is not None and value.dtype.hasobject:
                value = Fact.of_items(
                    fact.dtype, value.shape, list(map(self._resolve_item, value.flat))
                ).value
            known = self._current[fact] = self._intern(Fact(fact.dtype, shape, value))
        return known

    def _resolve_item(self, item: Dim | Ratio) -> Dim | Ratio:
        if isinstance(item, Ratio):
            return Ratio(self.resolve(item.numerator), self.resolve(item.denominator))
        return self.resolve(item)

    def _forget_resolutions(self) -> None:
        super()._forget_resolutions()
        self._current.clear()

    def _leave_scope(self, start: int) -> None:
        super()._leave_scope(start)
        self._rules.clear()

    def _intern(self, fact: Fact) -> Fact:
        """Equal facts become one object, so that repeated layers hit the rule cache."""
        value = fact.value
        elements: Hashable = None
        if value is not None:
            if value.dtype.hasobject:
                elements = tuple(value.flat)
                if not any(isinstance(item, Expr | Ratio) for item in elements):
                    return self._intern(Fact(fact.dtype, fact.shape, _numeric(value, fact)))
            else:
                elements = value.tobytes()
        return self._interned.setdefault((fact.dtype, fact.shape, elements), fact)

    def _with_items(self, fact: Fact) -> Fact:
        """Give each unknown element of a small integer vector a symbol, so that its uses agree."""
        shape = fact.static_shape
        if (
            fact.value is not None
            or fact.dtype not in INDEX
            or shape is None
            or len(shape) > 1
            or self.is_local
        ):
            return fact
        size = shape[0] if shape else 1
        if size > _MAX_UNKNOWN_ITEMS:
            return fact
        return self._intern(Fact.of_items(fact.dtype, shape, [self.unknown_value() for _ in range(size)]))

    # Visiting ops

    def visit(self, op: Operation) -> Sequence[Fact]:
        """Infer the results of `op`, check them against its declared types, and keep them."""
        self.op = op
        try:
            if not isinstance(op, ShapeInferenceInterface):
                results = self._visit_foreign(op)
            else:
                results = list(self._apply(op))
                for index, result in enumerate(op.results):
                    fact = results[index]
                    if result.type is not fact.type or self._bound_symbols:
                        fact = self._merge(result, fact)
                    results[index] = (
                        self._with_items(fact) if fact.value is None and fact.dtype in INDEX else fact
                    )
        except NpuError as error:
            raise error.at(op) from None
        self._facts.update(zip(op.results, results))
        return results

    def check(self, op: ShapeInferenceInterface) -> None:
        """Raise OpError if the rule refuses `op` or contradicts its declared types. Keeps nothing."""
        try:
            for result, fact in zip(op.results, self._apply(op)):
                self._merge(result, fact)
        except NpuError as error:
            raise error.at(op) from None

    def _apply(self, op: ShapeInferenceInterface) -> Sequence[Fact]:
        operands = [None if value is None else self[value] for value in op.inputs]
        key = op.rule_key()
        if key is not None and (cached := self._rules.get(key := (key, *operands))) is not None:
            return cached[0]
        changes = self.changes
        try:
            results = op.apply_rule(self, operands)
        except dims.ExpressionTooLarge:
            operands = [fact and self._blurred(fact) for fact in operands]
            results = op.apply_rule(self, operands)
        except ZeroDivisionError:
            raise OpError("a size is divided by zero") from None
        if len(results) < len(op.results):
            raise OpError(f"gives {counted(len(results), 'result')} here, not {len(op.results)}")
        results = [self._checked(fact) for fact in results[: len(op.results)]]
        if self._evaluates and results and all(map(_awaits_elements, results)):
            elements = op.known_elements(operands, results)
            if elements is not None and all(f.shape == e.shape for f, e in zip(results, elements)):
                results = [Fact(fact.dtype, fact.shape, value) for fact, value in zip(results, elements)]
        results = list(map(self._intern, results))
        if key is not None and changes == self.changes:
            # The key holds the ids of the properties, which must therefore stay alive.
            self._rules[key] = results, tuple(op.properties.values())
        return results

    def _blurred(self, fact: Fact) -> Fact:
        reason = "its expression grew past the limit"
        shape = (
            None
            if fact.shape is None
            else [d if isinstance(d, int) else self.unknown(reason) for d in fact.shape]
        )
        return Fact(fact.dtype, shape, fact.constant)

    def _checked(self, fact: Fact) -> Fact:
        if fact.shape is None:
            self.has_tokens |= type(fact.dtype.attribute) is TokenType
            return fact
        shape = tuple(map(self.as_size, fact.shape))
        check_shape(shape)
        for dim in shape:
            self.assume_at_least(dim, 0)
        return fact if shape == fact.shape else Fact(fact.dtype, shape, fact.value)

    def _merge(self, value: SSAValue, inferred: Fact) -> Fact:
        """A declared type may say less or more than the rule, but never something else."""
        if self._bound_symbols:
            inferred = self.current(inferred)
        if value.type is UNINFERRED or value.type is inferred.type:
            return inferred
        dtype, declared = spec_of(value.type)
        if dtype is inferred.dtype:
            if declared is None:
                return inferred
            if inferred.shape is None:
                return self.declared(value.type, "an operand's rank is unknown")
            if len(declared) == len(inferred.shape):
                pairs = zip(inferred.shape, declared)
                merged = [dim if said is None else self.unify(dim, self.declare(said)) for dim, said in pairs]
                if None not in merged:
                    return self._intern(
                        Fact(dtype, [dim for dim in merged if dim is not None], inferred.value)
                    )
        which = (
            f"result {value.index}"
            if isinstance(value, OpResult) and len(value.op.results) > 1
            else "the result"
        )
        what = which if isinstance(value, OpResult) else "a region argument"
        raise OpError(f"{what} is declared as {value.type}, which contradicts the inferred {inferred.type}")

    def _visit_foreign(self, op: Operation) -> list[Fact]:
        if (
            op.regions
            and not self.is_local
            and not op.has_trait(IsolatedFromAbove, value_if_unregistered=False)
        ):
            for region in op.regions:
                for block in region.blocks:
                    self.region_facts(block)
        if op.name == "func.call":
            return self._call_results(op)
        if is_tensor_cast(op):
            source, target = (
                self[op.operands[0]],
                self._static_part(op.results[0].type, "tensor.cast hides it"),
            )
            shape = self.unify_shapes(source.shape, target.shape, "a cast's operand and result")
            return [self._intern(Fact(target.dtype, shape))]
        return [self.declared(result.type, f"{op.name} doesn't name it") for result in op.results]

    def _call_results(self, call: Operation) -> list[Fact]:
        """A call's types are spelled with the callee's symbols; map those to the caller's sizes."""
        mapping: dict[Expr, Dim] = {}
        for operand in call.operands:
            for said, size in zip(spec_of(operand.type).shape or (), self[operand].shape or ()):
                if isinstance(said, Expr) and said.is_symbol:
                    mapping.setdefault(said, size)
        results: list[Fact] = []
        for result in call.results:
            dtype, shape = spec_of(result.type)
            sizes: list[Dim] = []
            for said in shape or ():
                for part in sorted(dims.symbols_of(said).difference(mapping), key=str):
                    mapping[part] = self.fresh("the callee computes it from data")
                reason = "the callee doesn't name it"
                sizes.append(
                    self.unknown(reason) if said is None else dims.substitute(said, mapping, strict=False)
                )
            results.append(self._intern(Fact(dtype, None if shape is None else sizes)))
        return results

    # Regions

    def region_facts(self, block: Block, arguments: Sequence[Fact] | None = None) -> list[Fact]:
        """What `block` yields when given `arguments`, in terms that hold outside it."""
        last = block.last_op
        yielded = (
            [value for value in last.inputs if value] if isinstance(last, ShapeInferenceInterface) else []
        )
        if self.is_local:
            for argument, fact in zip(block.args, arguments or ()):
                self._merge(argument, self._static_part(fact.type, "it may vary"))
            return [self._static_part(value.type, "it is computed in a region") for value in yielded]
        with self.scope():
            for index, argument in enumerate(block.args):
                if arguments is None:
                    fact = self.declared(argument.type, "the region's argument doesn't name it")
                else:
                    fact = self._merge(argument, self._intern(arguments[index]))
                self._facts[argument] = self._with_items(fact)
            try:
                self._sweep(block)
            except OpError:
                for value in _values_in(block):
                    self._facts.pop(value, None)
                raise
            if self._bound_symbols:
                self._facts.update(
                    {value: self[value] for value in _values_in(block) if value in self._facts}
                )
            results = [self[value] for value in yielded]
        return list(map(self._seen_from_outside, results))

    def _seen_from_outside(self, fact: Fact) -> Fact:
        if fact.shape is None:
            return fact
        reason = "it is computed in a region"
        shape = [dim if self.is_in_scope(dim) else self.fresh(reason) for dim in fact.shape]
        items = fact.items
        stays = fact.constant is not None or (items is not None and all(map(self.is_in_scope, items)))
        return self._intern(Fact(fact.dtype, shape, fact.value if stays else None))

    def name_fresh_sizes(self) -> None:
        """Give a name to each size that depends on data and has none."""
        if not any(loss.depends_on_data for loss in self.losses.values()):
            return
        shown: set[Expr] = set()
        for fact in set(self._facts.values()):
            shown.update(*map(dims.symbols_of, self.current(fact).shape or ()))
        names = (name for number in count() if (name := f"n{number}") not in self.names)
        for size, loss in list(self.losses.items()):
            if loss.depends_on_data and size in shown and size.kind != "name":
                named = dims.symbol(next(names))
                self.losses[named] = loss
                self.bind(size, named)


def _awaits_elements(fact: Fact) -> bool:
    if fact.value is not None or not fact.dtype.is_native or fact.static_shape is None:
        return False
    size: Any = fact.size
    return size <= MAX_TRACKED_ELEMENTS


def _numeric(value: Array, fact: Fact) -> Array | None:
    try:
        return value.astype(np.int64).astype(fact.dtype.numpy)
    except OverflowError:
        return None


def _values_in(block: Block) -> Iterator[SSAValue]:
    yield from block.args
    for op in block.ops:
        yield from op.results
        for region in op.regions:
            for inner in region.blocks:
                yield from _values_in(inner)
