"""Spells a callee's symbols with the sizes that one call gives them."""

from collections.abc import Iterator, Sequence, Set
from itertools import count

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from .. import dims
from ..core.graphs import blocks_of
from ..dims import Dim, Expr, ExpressionTooLarge
from ..loads.attributes import LayoutAttr, SymbolsAttr, SymbolSource
from ..ops.common.hints import hints_on
from ..ops.load import LoadOp
from ..support.limits import MAX_SIZE
from ..tensors.types import DeclaredShape, has_foreign_encoding, spec_of, tensor_type


class Names:
    """Gives out symbols that a graph doesn't have yet."""

    def __init__(self, graph: Operation) -> None:
        self._taken = {part.name for op in graph.walk() for part in _symbols_on(op)}
        self._numbers: dict[str, Iterator[int]] = {}

    def new(self, like: Expr) -> Expr:
        """A new symbol, whose name is that of `like` with a number."""
        numbers = self._numbers.setdefault(like.name, count(1))
        name = next(name for number in numbers if (name := f"{like.name}_{number}") not in self._taken)
        self._taken.add(name)
        return dims.symbol(name)


def _symbols_on(op: Operation) -> Iterator[Expr]:
    arguments = (argument.type for block in blocks_of(op) for argument in block.args)
    for declared in (*op.result_types, *arguments, *hints_on(op)):
        for size in spec_of(declared).shape or ():
            yield from dims.symbols_of(size)
    if isinstance(op, LoadOp):
        yield from op.layout.data.symbols


def argument_symbols(graph: Operation) -> dict[Expr, tuple[int, int]]:
    """Each symbol that is a whole size of an argument of `graph`, with the first such argument and axis."""
    found: dict[Expr, tuple[int, int]] = {}
    for index, declared in enumerate(graph.function_type.inputs if isinstance(graph, FuncOp) else ()):
        for axis, size in enumerate(spec_of(declared).shape or ()):
            if isinstance(size, Expr) and size.is_symbol:
                found.setdefault(size, (index, axis))
    return found


class CallSymbols:
    """What each symbol of `callee` means at one call, whose operands have `shapes` in the caller's terms.

    A symbol of the arguments is the caller's size, or `?` if the caller has no name for that. Any other
    symbol gets a new name, so that it captures none of the caller's, nor one of another call.
    """

    def __init__(self, callee: FuncOp, shapes: Sequence[DeclaredShape | None], names: Names) -> None:
        self._names = names
        self._places = argument_symbols(callee)
        self._renamed: dict[Expr, Expr] = {}
        self._given: dict[Expr, Dim] = {}
        pairs = [
            (said, size)
            for declared, shape in zip(callee.function_type.inputs, shapes)
            for said, size in zip(spec_of(declared).shape or (), shape or ())
            if isinstance(said, Expr) and size is not None
        ]
        for said, size in sorted(pairs, key=lambda pair: (not pair[0].is_symbol, isinstance(pair[1], Expr))):
            self._solve(said, size)

    def _solve(self, said: Expr, size: Dim) -> None:
        """Learn the one open symbol in `said` from `said == size`, if it is linear and divides exactly."""
        if len(unknowns := list(said.symbols.difference(self._given))) != 1:
            return
        part = unknowns[0]
        try:
            start = dims.substitute(said, {part: 0})
            step = dims.exact_quotient(said - start, part)
            if isinstance(step, int):
                solution = dims.exact_quotient(size - dims.substitute(start, self._given), step)
                if solution is not None:
                    self._given[part] = solution
        except (ExpressionTooLarge, ZeroDivisionError):
            return

    def _rename(self, part: Expr) -> Expr:
        if part not in self._renamed:
            self._renamed[part] = self._names.new(part)
        return self._renamed[part]

    def _size(self, said: Dim | None) -> Dim | None:
        if not isinstance(said, Expr):
            return said
        others = sorted(said.symbols.difference(self._given), key=str)
        if any(part in self._places for part in others):
            return None
        try:
            size = dims.substitute(said, self._given | {part: self._rename(part) for part in others})
        except (ExpressionTooLarge, ZeroDivisionError):
            return None
        # A branch that this call doesn't take may have sizes that can't be.
        return size if isinstance(size, Expr) or 0 <= size <= MAX_SIZE else None

    def type(self, declared: Attribute, *, stays_dynamic: bool = False) -> Attribute:
        """`declared` in the caller's terms. With `stays_dynamic`, a symbol never becomes a number.

        Another dialect's op needs that, as `tensor.empty` does, which has an operand for each `?`.
        """
        dtype, shape = spec_of(declared)
        if shape is None or Expr not in map(type, shape) or has_foreign_encoding(declared):
            return declared
        sizes = list(map(self._size, shape))
        if stays_dynamic:
            sizes = [new if type(new) is type(old) else None for old, new in zip(shape, sizes)]
        return tensor_type(dtype, sizes)

    def respell_load(self, op: LoadOp, arguments: Sequence[SSAValue], known: Set[Expr]) -> None:
        """Put the layout of `op` in the caller's terms, which has the `known` symbols when it runs.

        Any other size is read from an operand, for which one of the call's `arguments` may be added.
        """
        layout = op.layout.data
        given = {part: size for part, size in self._given.items() if dims.symbols_of(size) <= known}
        given = {part: given[part] for part in layout.symbols if part in given and part in self._places}
        others = {part: self._rename(part) for part in layout.symbols if part not in given}
        try:
            respelled = layout.map(lambda size: dims.substitute(size, given | others))
        except (ExpressionTooLarge, ZeroDivisionError):
            others = {part: self._rename(part) for part in layout.symbols}
            respelled = layout.map(lambda size: dims.substitute(size, others))
        inputs = list(op.inputs)
        noted = {source.symbol: source for source in (op.symbols.data if op.symbols else ())}
        sources: list[SymbolSource] = []
        for part, name in others.items():
            if part in self._places:
                index, axis = self._places[part]
                if arguments[index] not in inputs:
                    inputs.append(arguments[index])
                sources.append(SymbolSource(name, inputs.index(arguments[index]), axis))
            elif part in noted:
                sources.append(noted[part]._replace(symbol=name))
        if respelled != layout:
            op.properties.pop("access", None)
            op.properties.pop("plan", None)
        op.properties.update(layout=LayoutAttr(respelled), symbols=SymbolsAttr(tuple(sources)))
        op.set_operands(inputs, op.tokens)
