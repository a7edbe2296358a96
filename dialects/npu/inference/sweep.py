"""The two ways to infer: one op at a time, or in a forward sweep over a whole graph."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from xdsl.ir import Block, Operation, SSAValue

from ..dtypes import INDEX
from ..support.errors import OpError
from .facts import Fact
from .store import FactStore

Visit: TypeAlias = Callable[[Operation], object]

_MAX_UNKNOWN_ITEMS = 16
_IN_REGION = "it is computed in a region"


class OneOp:
    """Knows a value by its type alone, or as a constant. Verifying an op needs no more."""

    def with_items(self, facts: FactStore, fact: Fact) -> Fact:
        """`fact`, with as many of its elements named as this way of inferring follows."""
        return fact

    def region_facts(
        self,
        facts: FactStore,
        visit: Visit,
        block: Block,
        arguments: Sequence[Fact] | None,
        yielded: Sequence[SSAValue],
    ) -> list[Fact]:
        """The facts of the values that `block` has `yielded`, in terms that hold outside it."""
        for argument, fact in zip(block.args, arguments or ()):
            facts.merge(argument, facts.static_part(fact.type, "it may vary"))
        return [facts.static_part(value.type, _IN_REGION) for value in yielded]


class Sweep(OneOp):
    """Visits every op in order, and enters regions. A region's symbols and equalities end with it."""

    def with_items(self, facts: FactStore, fact: Fact) -> Fact:
        """Each unknown element of a small integer vector gets a symbol, so that its readers agree on it."""
        if fact.value is not None or fact.dtype not in INDEX or (shape := fact.static_shape) is None:
            return fact
        size = shape[0] if shape else 1
        if len(shape) > 1 or size > _MAX_UNKNOWN_ITEMS:
            return fact
        return facts.intern(Fact.of_items(fact.dtype, shape, [facts.unknown_value() for _ in range(size)]))

    def region_facts(
        self,
        facts: FactStore,
        visit: Visit,
        block: Block,
        arguments: Sequence[Fact] | None,
        yielded: Sequence[SSAValue],
    ) -> list[Fact]:
        with facts.scope():
            for index, argument in enumerate(block.args):
                if arguments is None:
                    fact = facts.declared(argument.type, "the region's argument doesn't name it")
                else:
                    fact = facts.merge(argument, facts.intern(arguments[index]))
                facts[argument] = self.with_items(facts, fact)
            try:
                visit_each(block, visit)
            except OpError:
                facts.forget(_values_in(block))
                raise
            facts.respell(_values_in(block))
            results = [facts[value] for value in yielded]
        return [_seen_from_outside(facts, fact) for fact in results]


def visit_each(block: Block, visit: Visit) -> None:
    """Call `visit` on each op of `block`. Following the links is faster than xDSL's iterator."""
    op = block.first_op
    while op is not None:
        visit(op)
        op = op.next_op


def _seen_from_outside(facts: FactStore, fact: Fact) -> Fact:
    """`fact` without the symbols of the region that has just ended."""
    if fact.shape is None:
        return facts.intern(Fact(fact.dtype, None, contents=fact.contents.within(facts.is_in_scope)))
    shape = [dim if facts.is_in_scope(dim) else facts.fresh(_IN_REGION) for dim in fact.shape]
    items = fact.items
    keeps_elements = fact.constant is not None or (items is not None and all(map(facts.is_in_scope, items)))
    return facts.intern(Fact(fact.dtype, shape, fact.value if keeps_elements else None))


def _values_in(block: Block) -> Iterator[SSAValue]:
    yield from block.args
    for op in block.walk():
        yield from op.results
        yield from (argument for region in op.regions for inner in region.blocks for argument in inner.args)
