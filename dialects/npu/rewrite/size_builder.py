"""Builds the ops that compute symbolic sizes at run time, from the shapes and values at hand."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from .. import dims, ops
from ..core.graphs import producer
from ..core.op import NpuOp
from ..dims import Dim, Expr
from ..dims.expr import polynomial
from ..dtypes import I64, DType
from ..inference import Fact, Shape, reads_data
from ..ops.common.shape_reader import ShapeReaderOp
from ..tensors.types import TokenType
from .block_table import BlockTable
from .editor import Editor
from .features import Feature, Features

# Reading an argument's shape is worth a little. Keeping a tensor alive for its shape costs more than an op.
OP_COST, _COMPUTED_TENSOR_COST, _UNNEEDED_TENSOR_COST = 4, 1, 16
_MAX_COST = 10_000
_MAX_SOURCES = 6


@dataclass(frozen=True)
class Step:
    """An op still to be built."""

    op_class: type[NpuOp]
    operands: tuple[Recipe, ...]
    properties: tuple[tuple[str, int], ...] = ()


Recipe: TypeAlias = SSAValue | int | tuple[int, ...] | Step
"""How to get a value: one that exists, a constant, or an op on other recipes."""


def parts_of(recipe: Recipe) -> Iterator[Recipe]:
    """`recipe` and every recipe nested in it."""
    yield recipe
    for operand in recipe.operands if isinstance(recipe, Step) else ():
        yield from parts_of(operand)


class _Source(NamedTuple):
    """`items` are the elements of `value`, or with `is_shape` its sizes."""

    value: SSAValue
    items: Shape
    is_shape: bool


def _key(shape: Sequence[int], items: Iterable[Dim], dtype: DType = I64) -> tuple[object, ...]:
    return dtype, tuple(shape), *items


def _exists(value: SSAValue) -> bool:
    op = producer(value)
    return op is None or op.parent is not None


class SizeBuilder:
    """Finds the cheapest ops that compute a size at run time.

    Tell the builder of values in program order, ask it for a recipe, and `build` that.
    """

    def __init__(self, edit: Editor, features: Features) -> None:
        self._edit = edit
        self._features = features
        self._values = BlockTable[SSAValue]()
        self._sources = BlockTable[list[_Source]]()
        self._costs: dict[SSAValue, int] = {}
        self._offered: set[tuple[Fact, Block | None]] = set()

    # What is at hand

    def add_tensor(self, tensor: SSAValue, block: Block | None) -> None:
        """Offer the shape of `tensor`. The tensor is computed anyway, so reading its shape is cheap."""
        self._costs[tensor] = 0 if isinstance(tensor, BlockArgument) else _COMPUTED_TENSOR_COST
        fact = self._edit.facts[tensor]
        if fact.shape and (fact, block) not in self._offered:
            self._offered.add((fact, block))
            self._add_source(_Source(tensor, fact.shape, True), block)

    def add_value(self, value: SSAValue, block: Block | None) -> None:
        """Offer the symbolic elements of `value`."""
        fact = self._edit.facts[value]
        items, shape = fact.items or (), fact.static_shape or ()
        self._values.of(block)[_key(shape, items, fact.dtype)] = value
        self._costs[value] = self.own_cost(value)
        if fact.dtype is I64 and len(shape) == 1:
            self._add_source(_Source(value, tuple(items), False), block)

    def _add_source(self, source: _Source, block: Block | None) -> None:
        table = self._sources.of(block)
        for item in source.items:
            if isinstance(item, Expr):
                known = table.setdefault(item, [])
                rivals = [other for other in known if other.is_shape == source.is_shape]
                if len(rivals) < _MAX_SOURCES and all(other.items != source.items for other in rivals):
                    known.append(source)

    def equal_to(self, fact: Fact) -> SSAValue | None:
        """A value at hand that has the symbolic elements of `fact`, if there is one."""
        return self._existing(fact.static_shape or (), fact.items or (), fact.dtype)

    def _existing(self, shape: Sequence[int], items: Iterable[Dim], dtype: DType = I64) -> SSAValue | None:
        found = self._values.find(self._edit.anchor.parent, _key(shape, items, dtype))
        return next(filter(_exists, found), None)

    def _sources_of(self, item: Dim) -> list[_Source]:
        found = self._sources.find(self._edit.anchor.parent, item)
        return [source for known in found for source in known if _exists(source.value)]

    # Costs

    def own_cost(self, value: SSAValue) -> int:
        """The cost of the ops that compute `value` now, counting a shared op each time that it is read."""
        op = producer(value)
        if isinstance(op, ShapeReaderOp):
            return OP_COST + self._costs.get(op.input, _UNNEEDED_TENSOR_COST)
        if op is None:
            return 0
        inputs = [operand for operand in op.operands if type(operand.type) is not TokenType]
        return min(OP_COST * node_count(op) + sum(map(self.cost, inputs)), _MAX_COST)

    def cost(self, recipe: Recipe) -> int:
        """The cost of the ops that `recipe` builds or keeps alive."""
        if isinstance(recipe, Step):
            return OP_COST + sum(map(self.cost, recipe.operands))
        return self._costs.get(recipe, 0) if isinstance(recipe, SSAValue) else 0

    def _cheapest(self, recipes: Iterable[Recipe | None]) -> Recipe | None:
        def rank(recipe: Recipe) -> tuple[int, int]:
            return self.cost(recipe), sum(isinstance(part, Step) for part in parts_of(recipe))

        return min((recipe for recipe in recipes if recipe is not None), key=rank, default=None)

    # Planning

    def vector(self, items: Sequence[Dim]) -> Recipe | None:
        """The cheapest recipe for `items` as an i64 vector. None when nothing at hand has a symbol."""
        items = tuple(items)
        first = next((item for item in items if isinstance(item, Expr)), None)
        if first is None:
            return cast("tuple[int, ...]", items)
        if (known := self._existing([len(items)], items)) is not None:
            return known
        recipes = [self._picked(source, items) for source in self._sources_of(first)]
        if len(items) > 1:
            return self._cheapest([*recipes, self._joined(items)])
        if (scalar := self._existing((), items)) is not None:
            recipes.append(Step(ops.UnsqueezeOp, (scalar, (0,))))
        return self._cheapest([*recipes, self._computed(first, is_scalar=False)])

    def scalar(self, item: Dim) -> Recipe | None:
        """The cheapest recipe for `item` as an i64 scalar. None when nothing at hand has a symbol."""
        if isinstance(item, int):
            return item
        if (known := self._existing((), [item])) is not None:
            return known
        picked = [Step(ops.GatherOp, (self._whole(s), s.items.index(item))) for s in self._sources_of(item)]
        return self._cheapest([*picked, self._computed(item, is_scalar=True)])

    def _whole(self, source: _Source) -> Recipe:
        if not source.is_shape:
            return source.value
        return self._existing([len(source.items)], source.items) or Step(ops.ShapeOp, (source.value,))

    def _picked(self, source: _Source, items: Shape) -> Recipe | None:
        """A recipe that takes all of `items` out of `source`, if `source` has them."""
        if not all(item in source.items for item in items):
            return None
        if items == source.items:
            return self._whole(source)
        if source.is_shape and Feature.SHAPE_START_END in self._features:
            for start in range(len(source.items)):
                if source.items[start : (end := start + len(items))] == items:
                    return Step(ops.ShapeOp, (source.value,), (("start", start), ("end", end)))
        return Step(ops.GatherOp, (self._whole(source), tuple(map(source.items.index, items))))

    def _joined(self, items: Shape) -> Recipe | None:
        """A concat of the longest runs that are constant, or that one source holds."""
        pieces: list[Recipe] = []
        start = 0
        while start < len(items):
            rest = items[start : len(items) - (start == 0)]
            if isinstance(rest[0], int):
                length = next((i for i, item in enumerate(rest) if isinstance(item, Expr)), len(rest))
            else:
                length = max((_run_length(rest, s.items) for s in self._sources_of(rest[0])), default=1)
            if (piece := self.vector(rest[:length])) is None:
                return None
            pieces.append(piece)
            start += length
        return Step(ops.ConcatOp, tuple(pieces), (("axis", 0),))

    def _computed(self, expr: Expr, is_scalar: bool) -> Recipe | None:
        """A recipe that does the arithmetic of `expr`."""
        # Data, unlike a size, may overflow on the way.
        if expr.is_symbol or reads_data(expr):
            return None
        op_class, *arguments = self._last_operation(expr)
        operands = [self.scalar(dim) if is_scalar else self.vector([dim]) for dim in arguments]
        if op_class is None or None in operands:
            return None
        a, b = cast("list[Recipe]", operands)
        if op_class in (ops.WhereOp, ops.MinOp, ops.MaxOp) and Feature.WHERE not in self._features:
            return None
        if op_class is ops.WhereOp:
            return Step(op_class, (Step(ops.EqualOp, (a, 1)), b, a))
        if op_class in (ops.MinOp, ops.MaxOp) and Feature.INTEGER_MIN_MAX not in self._features:
            a_wins = Step(ops.LessOp, (a, b) if op_class is ops.MinOp else (b, a))
            return Step(ops.WhereOp, (a_wins, a, b))
        if op_class is ops.DivOp and not self._edit.facts.at_least(arguments[0], 0):
            # Div rounds toward zero, so it is given a multiple.
            if Feature.MOD not in self._features:
                return None
            a = Step(ops.SubOp, (a, Step(ops.ModOp, (a, b))))
        return Step(op_class, (a, b))

    def _last_operation(self, expr: Expr) -> tuple[type[NpuOp] | None, Dim, Dim]:
        """The op that gives `expr`, and its two operands. `WhereOp` stands for a broadcast."""
        facts = self._edit.facts
        if expr.kind == "sum":
            atoms, factor = expr.terms[-1]
            if len(expr.terms) > 1:
                last = polynomial({atoms: abs(factor)})
                return (ops.AddOp, expr - last, last) if factor > 0 else (ops.SubOp, expr + last, last)
            if factor != 1:
                return ops.MulOp, dims.product(atoms), factor
            return ops.MulOp, dims.product(atoms[:-1]), atoms[-1]
        a, b = expr.args
        if expr.kind not in ("floordiv", "mod"):
            return {"min": ops.MinOp, "max": ops.MaxOp}.get(expr.kind, ops.WhereOp), a, b
        # Where the divisor is 0 the size means nothing, but computing it must not fail.
        divisor = b if facts.at_least(b, 1) else dims.maximum(b, 1)
        if not facts.at_least(b, 0) or (expr.kind == "mod" and Feature.MOD not in self._features):
            return None, a, b
        return ops.DivOp if expr.kind == "floordiv" else ops.ModOp, a, divisor

    # Building

    def build(self, recipe: Recipe, built: dict[Recipe, SSAValue] | None = None) -> SSAValue:
        """Insert the ops of `recipe` before the editor's anchor, and return its value."""
        edit, built = self._edit, {} if built is None else built
        if isinstance(recipe, SSAValue):
            return recipe
        if not isinstance(recipe, Step):
            return edit.constant(recipe)
        if recipe not in built:
            operands = [self.build(operand, built) for operand in recipe.operands]
            built[recipe] = edit.add(recipe.op_class, *operands, **dict(recipe.properties))
            if is_symbolic(edit.facts[built[recipe]]):
                self.add_value(built[recipe], edit.anchor.parent)
        return built[recipe]


def _run_length(items: Shape, source: Shape) -> int:
    """How many of the first `items` stand together in `source`. Trailing numbers count only to finish it."""
    start, length = source.index(items[0]), 0
    while length < len(items) and source[start + length : start + length + 1] == (items[length],):
        length += 1
    while length < len(source) and isinstance(items[length - 1], int):
        length -= 1
    return length


def node_count(op: Operation) -> int:
    """The ONNX nodes that `op` takes: none for a constant, and for a pack an Unsqueeze for each operand."""
    return 1 + len(op.values) if isinstance(op, ops.PackOp) else int(not isinstance(op, ops.ConstantOp))


def is_symbolic(fact: Fact) -> bool:
    """Whether the elements are integer or boolean expressions, not all of them numbers."""
    return fact.value is not None and fact.value.dtype.hasobject and not fact.dtype.is_float


def size_vector(edit: Editor, sizes: Sequence[Dim], features: Features) -> SSAValue | None:
    """`sizes` as an i64 vector, from the shapes of the function's arguments and the anchor's operands."""
    builder, block, function = SizeBuilder(edit, features), edit.anchor.parent, edit.anchor.parent_op()
    while function is not None and not isinstance(function, FuncOp):
        function = function.parent_op()
    for tensor in (*(function.args if function else ()), *edit.anchor.operands):
        builder.add_tensor(tensor, block)
    for op in edit.added:
        if op.parent is block and op.results and is_symbolic(edit.facts[op.results[0]]):
            builder.add_value(op.results[0], block)
    recipe = builder.vector([edit.facts.resolve(size) for size in sizes])
    return None if recipe is None else builder.build(recipe)
