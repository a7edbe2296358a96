"""The symbols of one function, and the equalities between them that its ops force."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple

from xdsl.ir import Operation

from .. import dims
from ..dims import Dim, Expr, is_nonnegative, symbols_of
from ..dims.expr import anonymous, split_constant, terms_of
from ..dims.functions import broadcast_all, members
from ..support.errors import OpError
from ..support.limits import MAX_BROADCAST_SIZES
from ..tensors.types import dim_text, shape_text
from .facts import Fact, Shape

UNRANKED = "an operand's rank is unknown"
"""The reason that the shapes report gives for a size that is unknown because a rank is."""

TOO_LARGE = "its expression grew past the limit"
"""The reason for a size that is unknown because of a limit on expressions."""

_MAX_RESOLVE_ROUNDS = 16
_MISSING = object()


class Loss(NamedTuple):
    """Where a size stopped being known, and why."""

    op: Operation | None
    reason: str
    depends_on_data: bool


class Equality(NamedTuple):
    """Two sizes that `op` forces to be equal."""

    left: Expr
    right: Dim
    op: Operation | None


class Solver:
    """Makes symbols, proves relations between sizes, and learns the equalities that ops force.

    Everything that the solver learns holds on any input that the function runs on.
    """

    def __init__(self) -> None:
        self.learns = False
        """When false, equalities are checked but not kept."""
        self.op: Operation | None = None
        """The op being inferred, which is blamed for what is lost and credited with what is learned."""
        self.losses: dict[Expr, Loss] = {}
        self.names: set[str] = set()
        """The names of all symbols so far."""
        self.input_symbols: frozenset[Expr] = frozenset()
        self.shapes: dict[Shape, None] = {}
        """The shapes of the tensors so far. That these exist bounds the sizes in them."""
        self.axis_offsets: dict[Dim, int] = {}
        """Holds `k` under `e` if `e + k` is the length of an axis of one of `shapes`."""
        self.changes = 0
        """Counts new symbols and equalities. A rule that caused none can be cached."""
        self._numbers = count()
        self._ages: dict[Expr, int] = {}
        self._input_count = 0
        self._bindings: dict[Expr, Dim] = {}
        self._forced_by: dict[Expr, Operation | None] = {}
        self._bound_symbols: set[Expr] = set()
        self._least: dict[Dim, int] = {}
        self._stand_ins: dict[Expr, Expr] = {}
        self._resolved: dict[Expr, Dim] = {}
        self._undo: list[tuple[dict[Any, Any], Any, Any]] = []

    # Making symbols

    def unknown(self, reason: str) -> Expr:
        """A size that can't be told. Text shows it as `?`."""
        return self._new_size(Loss(self.op, reason, False))

    def unknowns(self, rank: int, reason: str) -> list[Dim]:
        """A shape of `rank` sizes that can't be told."""
        return [self.unknown(reason) for _ in range(rank)]

    def fresh(self, reason: str) -> Expr:
        """A size that depends on data. `npu-infer-shapes` gives it a name."""
        return self._new_size(Loss(self.op, reason, True))

    def _new_size(self, loss: Loss) -> Expr:
        size = self._introduce(anonymous(next(self._numbers)))
        self.losses[size] = loss
        return size

    def unknown_value(self) -> Expr:
        """A symbol for one integer read from a tensor. Unlike a size, it may be negative."""
        return self._introduce(anonymous(next(self._numbers), signed=True))

    def _introduce(self, part: Expr) -> Expr:
        """Note a new symbol's age, by which the older of two equal symbols is the one that stays."""
        self.changes += 1
        self._set(self._ages, part, len(self._ages))
        return part

    def declare(self, dim: Dim) -> Dim:
        """`dim`, as a type or an attribute spells it, in the solver's terms. New names become symbols."""
        if isinstance(dim, Expr):
            for part in sorted(dim.symbols.difference(self._ages), key=str):
                self.names.add(self._introduce(part).name)
        return self.resolve(dim)

    def close_inputs(self) -> None:
        """Mark the symbols so far as those of the function's arguments."""
        self._input_count = len(self._ages)
        self.input_symbols = frozenset(self._ages)

    def entries(self, vector: Fact) -> list[Dim] | None:
        """The elements of an integer tensor, unknown ones as symbols. None when their number is unknown."""
        if (items := vector.items) is not None:
            return items
        size = vector.size
        return [self.unknown_value() for _ in range(size)] if isinstance(size, int) and size <= 64 else None

    def as_size(self, dim: Dim) -> Dim:
        """`dim` as a size. An expression over tensors' elements becomes a fresh size, the same each time."""
        if not isinstance(dim, Expr) or not reads_data(dim):
            return dim
        if dim not in self._stand_ins:
            self._set(self._stand_ins, dim, self.fresh("the size is read from a tensor's elements"))
        return self.resolve(self._stand_ins[dim])

    # Using what is known

    def resolve(self, dim: Dim) -> Dim:
        """The preferred spelling of `dim` under the learned equalities."""
        if not isinstance(dim, Expr) or dim.symbols.isdisjoint(self._bound_symbols):
            return dim
        if (known := self._resolved.get(dim)) is None:
            known = dim
            for _ in range(_MAX_RESOLVE_ROUNDS):
                try:
                    before, known = known, dims.substitute(known, self._bindings, strict=False)
                except dims.ExpressionTooLarge:
                    break
                if known == before:
                    break
            self._resolved[dim] = known
        return known

    def at_least(self, a: Dim, b: Dim) -> bool:
        """Whether `a >= b` is proved."""
        if not isinstance(gap := _difference(a, b), Expr):
            return gap is not None and gap >= 0
        varying, constant = split_constant(gap)
        return (varying in self._least and self._least[varying] + constant >= 0) or is_nonnegative(gap)

    def differ(self, a: Dim, b: Dim) -> bool:
        """Whether `a != b` is proved."""
        if a == b or (gap := _difference(a, b)) is None:
            return False
        if self.at_least(gap, 1) or self.at_least(-1, gap):
            return True
        varying, constant = split_constant(gap)
        factors = {abs(factor) for _, factor in terms_of(varying)}
        return any(constant % factor and all(other % factor == 0 for other in factors) for factor in factors)

    def minimum(self, a: Dim, b: Dim) -> Dim:
        """`min(a, b)`, which is just one of the two where their order is proved."""
        return b if self.at_least(a, b) else a if self.at_least(b, a) else self.resolve(dims.minimum(a, b))

    def maximum(self, a: Dim, b: Dim) -> Dim:
        """`max(a, b)`, which is just one of the two where their order is proved."""
        return a if self.at_least(a, b) else b if self.at_least(b, a) else self.resolve(dims.maximum(a, b))

    @property
    def has_learned(self) -> bool:
        """Whether any equality has been learned."""
        return bool(self._bound_symbols)

    @property
    def equalities(self) -> list[Equality]:
        """The learned equalities that text can spell."""
        found = [Equality(left, self.resolve(left), op) for left, op in self._forced_by.items()]
        return [e for e in found if e.left.is_named and (isinstance(e.right, int) or e.right.is_named)]

    # Learning

    def note_shape(self, shape: Shape) -> None:
        """Keep that a tensor of this shape exists."""
        if shape not in self.shapes:
            self._set(self.shapes, shape, None)
            for dim in shape:
                if isinstance(dim, Expr) and not dim.is_symbol:
                    varying, constant = split_constant(dim)
                    self._set(
                        self.axis_offsets, varying, max(constant, self.axis_offsets.get(varying, constant))
                    )

    def assume_at_least(self, dim: Dim, least: int) -> None:
        """Keep that `dim >= least`, because the current op fails otherwise."""
        if self.learns and isinstance(dim, Expr) and dim.low < least:
            varying, constant = split_constant(dim)
            if self._least.get(varying, least - constant - 1) < least - constant:
                self._set(self._least, varying, least - constant)

    def unify(self, a: Dim, b: Dim) -> Dim | None:
        """Learn that `a == b` and return the better spelling, or None when they can't be equal."""
        if a == b:
            return a
        a, b = self.resolve(a), self.resolve(b)
        if a == b:
            return a
        if self.differ(a, b):
            return None
        if self.learns and (gap := _difference(a, b)) is not None:
            with suppress(dims.ExpressionTooLarge):
                self._learn(gap)
        return min(self.resolve(a), self.resolve(b), key=self._vagueness)

    def equal(self, a: Dim, b: Dim, what: str) -> Dim:
        """Require that `a == b`, and return the better spelling. `what` names the two in the OpError."""
        if (merged := self.unify(a, b)) is None:
            raise OpError(f"{what} must be equal, but are {dim_text(a)} and {dim_text(b)}")
        return merged

    def unify_shapes(self, a: Shape | None, b: Shape | None, what: str) -> Shape | None:
        """`equal` for whole shapes. An unknown rank, None, gives way to the other shape."""
        if a is None or b is None or a == b:
            return b if a is None else a
        merged = [dim for x, y in zip(a, b) if (dim := self.unify(x, y)) is not None]
        if not len(a) == len(b) == len(merged):
            raise OpError(f"{what} must have the same shape, but have {shape_text(a)} and {shape_text(b)}")
        return tuple(merged)

    def broadcast_shapes(self, *shapes: Sequence[Dim] | None) -> Shape | None:
        """The shape that NumPy would broadcast these to, or None if any rank is unknown."""
        ranked = [tuple(shape) for shape in shapes if shape is not None]
        result: Shape = ()
        for shape in ranked:
            rank = max(len(result), len(shape))
            pairs = zip((1,) * (rank - len(result)) + result, (1,) * (rank - len(shape)) + shape)
            result = tuple(dim for a, b in pairs if (dim := self._broadcast(a, b)) is not None)
            if len(result) != rank:
                raise OpError(f"the shapes {' and '.join(map(shape_text, ranked))} don't broadcast")
        return result if len(ranked) == len(shapes) else None

    def _broadcast(self, a: Dim, b: Dim) -> Dim | None:
        """One size of a broadcast, or None if the two can't be broadcast."""
        if a == b or b == 1:
            return a
        if a == 1:
            return b
        a_is_never_one, b_is_never_one = self.differ(a, 1), self.differ(b, 1)
        if (a_is_never_one and b_is_never_one) or _is_capped(a, b) or _is_capped(b, a):
            return self.unify(a, b)
        if a_is_never_one or b_is_never_one:
            return a if a_is_never_one else b
        of_a, of_b = set(members("broadcast", a)), set(members("broadcast", b))
        if len(parts := of_a | of_b) > MAX_BROADCAST_SIZES and (of_a >= of_b or of_b >= of_a):
            return a if of_a >= of_b else b
        # Where the op runs at all, its result doesn't depend on the order of the operands.
        try:
            size = self.resolve(broadcast_all(tuple(sorted(parts, key=self._vagueness))))
        except dims.ExpressionTooLarge:
            return self.unknown(TOO_LARGE)
        if len(members("broadcast", size)) <= MAX_BROADCAST_SIZES:
            return size
        assert isinstance(size, Expr)
        if size not in self._stand_ins:
            self._set(self._stand_ins, size, self.unknown(TOO_LARGE))
        return self.resolve(self._stand_ins[size])

    def _vagueness(self, dim: Dim) -> tuple[tuple[bool, int], int, str]:
        """A key that sorts equal spellings of a size, the best first."""
        newest = max(map(self._rank, symbols_of(dim)), default=(False, -1))
        return newest, dim.size if isinstance(dim, Expr) else 0, str(dim)

    def _rank(self, part: Expr) -> tuple[bool, int]:
        """Of two equal symbols, the one of higher rank is spelled as the other."""
        return part.kind != "name", self._ages.get(part, len(self._ages))

    def _learn(self, zero: Dim) -> None:
        """Keep that `zero == 0`, by solving it for one symbol or function where that is possible."""
        if not isinstance(zero, Expr):
            return
        common = min(abs(factor) for _, factor in zero.terms)
        zero = dims.exact_quotient(zero, common) or zero
        newest = max(map(self._rank, symbols_of(zero)))
        among_inputs = newest < (False, self._input_count)
        solutions: list[tuple[Expr, Dim]] = []
        for atoms, factor in terms_of(zero):
            if len(atoms) == 1 and abs(factor) == 1:
                atom, value = atoms[0], atoms[0] - factor * zero
                is_newest = max(map(self._rank, atom.symbols)) == newest
                if (is_newest or among_inputs) and not _contains(value, atom):
                    solutions.append((atom, value))
        if solutions:
            atom, value = max(solutions, key=lambda s: (is_nonnegative(s[1]), self._vagueness(s[0])))
            self.bind(atom, value)
            if atom.low >= 0:
                self.assume_at_least(value, 0)

    def bind(self, atom: Expr, value: Dim) -> None:
        """Spell `atom` as `value` from now on."""
        self.changes += 1
        self._set(self._bindings, atom, value)
        self._set(self._forced_by, atom, self.op)
        self._bound_symbols |= atom.symbols
        self._forget_resolutions()

    def _forget_resolutions(self) -> None:
        self._resolved.clear()

    # Regions

    def _set(self, table: dict[Any, Any], key: Any, value: Any) -> None:
        """Write to one of the solver's tables so that the end of a scope can undo it."""
        self._undo.append((table, key, table.get(key, _MISSING)))
        table[key] = value

    @contextmanager
    def scope(self) -> Generator[None]:
        """A context for inferring a region. The region may not run, so what is learned in it ends with it."""
        start, op = len(self._undo), self.op
        try:
            yield
        finally:
            self.op = op
            if len(self._undo) > start:
                self._leave_scope(start)

    def _leave_scope(self, start: int) -> None:
        while len(self._undo) > start:
            table, key, old = self._undo.pop()
            if old is _MISSING:
                del table[key]
            else:
                table[key] = old
        self._forget_resolutions()

    def is_in_scope(self, dim: Dim) -> bool:
        """Whether `dim` has no symbol of a scope that has ended."""
        return all(part in self._ages for part in symbols_of(dim))


def _difference(a: Dim, b: Dim) -> Dim | None:
    """`a - b`, or None when that is past the limit on expressions."""
    try:
        return a - b
    except dims.ExpressionTooLarge:
        return None


def reads_data(dim: Dim) -> bool:
    """Whether `dim` depends on a tensor's elements, rather than on sizes alone."""
    return any(part.kind == "value" for part in symbols_of(dim))


def _is_capped(a: Dim, b: Dim) -> bool:
    """Whether `a` is min(b, c) with c > 1. Both are 1 or neither is, so neither stretches."""
    if not isinstance(a, Expr) or a.kind != "min":
        return False
    caps = set(members("min", a)).difference(members("min", b))
    return set(members("min", b)) < set(members("min", a)) and all(dims.low(cap) > 1 for cap in caps)


def _contains(dim: Dim, atom: Expr) -> bool:
    return isinstance(dim, Expr) and (dim is atom or any(_contains(arg, atom) for arg in dim.args))
