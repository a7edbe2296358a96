"""Keeps a fact for each value, and reconciles facts with the types that values declare."""

from collections.abc import Hashable, Iterator
from itertools import count

from xdsl.ir import Attribute, OpResult, SSAValue

from .. import dims
from ..dims import Dim, Expr
from ..dtypes import Array
from ..support.errors import OpError
from ..support.lazy_numpy import np
from ..tensors.types import OpaqueType, TokenType, check_shape, spec_of
from .facts import NO_CONTENTS, Fact, Ratio
from .solver import UNRANKED, Solver

UNINFERRED = OpaqueType("not inferred yet")
"""The type of a result while its op is being built."""


class FactStore(Solver):
    """`facts[value]` is the value's fact, spelled with every equality that the solver has learned."""

    def __init__(self) -> None:
        super().__init__()
        self.has_tokens = False
        """Whether a control edge has been seen. Without any, edits needn't keep an order."""
        self._facts: dict[SSAValue, Fact] = {}
        self._interned: dict[Hashable, Fact] = {}
        self._current: dict[Fact, Fact] = {}

    def __getitem__(self, value: SSAValue) -> Fact:
        if (fact := self._facts.get(value)) is None:
            fact = self._facts[value] = self._unvisited(value)
        return (self._current.get(fact) or self.current(fact)) if self._bound_symbols else fact

    def __setitem__(self, value: SSAValue, fact: Fact) -> None:
        self._facts[value] = self.intern(fact)

    def _unvisited(self, value: SSAValue) -> Fact:
        """The fact of a value that was never given one."""
        return self.declared(value.type, "its type doesn't name it")

    def known_values(self) -> Iterator[SSAValue]:
        """The values that have a fact so far."""
        return iter(list(self._facts))

    def respell(self, values: Iterator[SSAValue]) -> None:
        """Write the equalities into the facts of `values` for good, before a scope takes them back."""
        if self._bound_symbols:
            self._facts.update({value: self[value] for value in values if value in self._facts})

    def forget(self, values: Iterator[SSAValue]) -> None:
        """Drop the facts of `values`."""
        for value in values:
            self._facts.pop(value, None)

    def intern(self, fact: Fact) -> Fact:
        """The one object for all facts equal to `fact`, so that repeated layers hit the cache of rules."""
        value = fact.value
        elements: Hashable = None if fact.contents is NO_CONTENTS else fact.contents
        if value is not None and value.dtype.hasobject:
            elements = tuple(value.flat)
            if not any(isinstance(item, Expr | Ratio) for item in elements):
                return self.intern(Fact(fact.dtype, fact.shape, _numeric(value, fact)))
        elif value is not None:
            elements = value.tobytes()
        return self._interned.setdefault((fact.dtype, fact.shape, elements), fact)

    def current(self, fact: Fact) -> Fact:
        """`fact`, spelled with all that has been learned since it was made."""
        if (known := self._current.get(fact)) is None:
            shape = None if fact.shape is None else map(self.resolve, fact.shape)
            value = fact.value
            if value is not None and value.dtype.hasobject:
                items = list(map(self._resolve_item, value.flat))
                value = Fact.of_items(fact.dtype, value.shape, items).value
            contents = fact.contents.changed(self.resolve)
            known = self._current[fact] = self.intern(Fact(fact.dtype, shape, value, contents))
        return known

    def _resolve_item(self, item: Dim | Ratio) -> Dim | Ratio:
        if isinstance(item, Ratio):
            return Ratio(self.resolve(item.numerator), self.resolve(item.denominator))
        return self.resolve(item)

    def _forget_resolutions(self) -> None:
        super()._forget_resolutions()
        self._current.clear()

    def name_fresh_sizes(self) -> None:
        """Give a name, `n0` and so on, to each size that depends on data and has none."""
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

    # Facts and declared types

    def declared(self, declared: Attribute, reason: str) -> Fact:
        """The fact that a type states. `reason` explains each of its `?`, for `--report shapes`."""
        dtype, shape = spec_of(declared)
        self.has_tokens |= type(declared) is TokenType
        sizes = [self.unknown(reason) if dim is None else self.declare(dim) for dim in shape or ()]
        return self.intern(Fact(dtype, None if shape is None else sizes))

    def static_part(self, declared: Attribute, reason: str) -> Fact:
        """The fact that a type states with its numbers alone, for when its symbols aren't this graph's."""
        dtype, shape = spec_of(declared)
        sizes = [dim if isinstance(dim, int) else self.unknown(reason) for dim in shape or ()]
        return self.intern(Fact(dtype, None if shape is None else sizes))

    def as_result(self, fact: Fact) -> Fact:
        """What a rule gave, with a shape of sizes alone. Raises OpError on a shape that can't exist."""
        if fact.shape is None:
            self.has_tokens |= type(fact.dtype.attribute) is TokenType
            return fact
        shape = tuple(map(self.as_size, fact.shape))
        check_shape(shape)
        self.note_shape(shape)
        for dim in shape:
            self.assume_at_least(dim, 0)
        return fact if shape == fact.shape else Fact(fact.dtype, shape, fact.value)

    def merge(self, value: SSAValue, inferred: Fact) -> Fact:
        """`inferred`, joined with what the type of `value` says. Raises OpError if the two contradict."""
        if self._bound_symbols:
            inferred = self.current(inferred)
        if value.type is UNINFERRED or value.type is inferred.type:
            return inferred
        dtype, declared = spec_of(value.type)
        if dtype is inferred.dtype:
            if declared is None:
                return inferred
            if inferred.shape is None:
                return self.declared(value.type, UNRANKED)
            if len(declared) == len(inferred.shape):
                pairs = zip(inferred.shape, declared)
                merged = [dim if said is None else self.unify(dim, self.declare(said)) for dim, said in pairs]
                if None not in merged:
                    return self.intern(Fact(dtype, [d for d in merged if d is not None], inferred.value))
        raise OpError(
            f"{_role(value)} is declared as {value.type}, which contradicts the inferred {inferred.type}"
        )


def _role(value: SSAValue) -> str:
    if not isinstance(value, OpResult):
        return "a region argument"
    return f"result {value.index}" if len(value.op.results) > 1 else "the result"


def _numeric(value: Array, fact: Fact) -> Array | None:
    """Symbolic elements that all turned out to be numbers, in the fact's type.

    None past 64 bits, and for a float 0, since the algebra doesn't tell 0.0 from -0.0.
    """
    if fact.dtype.is_float and not value.all():
        return None
    try:
        return value.astype(np.int64).astype(fact.dtype.numpy)
    except OverflowError:
        return None
