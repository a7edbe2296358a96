"""Inequalities between sizes that need only hold while certain sizes aren't 0."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import combinations
from math import gcd

from ..dims import Dim, Expr, ExpressionTooLarge, exact_quotient, is_nonnegative, substitute, symbols_of
from ..dims.expr import high, low, polynomial, split_constant
from ..support.errors import NpuError
from ..support.limits import MAX_PROOF_PARTS

_MAX_CASE_DEPTH = 5
_SAMPLES = (0, 1, 2, 3, 6, 13, 1021)


def for_positive_symbols(dim: Dim) -> Dim:
    """`dim` with each size `n` replaced by `n + 1`, so that a proof about it holds for sizes from 1 up."""
    try:
        return substitute(dim, {part: part + 1 for part in symbols_of(dim) if part.low == 0}, strict=False)
    except ExpressionTooLarge:
        return dim


def holds(goal: Dim, positive: Iterable[Dim] = ()) -> bool:
    """True only if `goal >= 0` is proved for when each of `positive` is at least 1."""
    if is_nonnegative(goal):
        return True
    sizes = tuple(dict.fromkeys(size for size in positive if isinstance(size, Expr)))
    try:
        for size in sizes:
            while goal != 0 and (quotient := exact_quotient(goal, size)) is not None:
                goal = quotient
        given = [factor - 1 for size in sizes for factor in _factors(size)]
        return _is_proved(goal, _relevant(goal, given))
    except ExpressionTooLarge:
        return False


def _factors(size: Expr) -> tuple[Dim, ...]:
    """Expressions that are each at least 1 if `size` is."""
    atoms = size.terms[0][0]
    return atoms if len(size.terms) == 1 and size.low >= 0 and all(a.low >= 0 for a in atoms) else (size,)


def _relevant(goal: Dim, given: Iterable[Dim]) -> tuple[Dim, ...]:
    """Those of `given` that share a symbol with `goal`."""
    return tuple(dict.fromkeys(fact for fact in given if not symbols_of(fact).isdisjoint(symbols_of(goal))))


def _tightened(fact: Dim) -> Dim:
    """The same inequality without a common factor: 2 * n - 1 >= 0 becomes n - 1 >= 0."""
    if not isinstance(fact, Expr):
        return fact
    common = gcd(*(factor for atoms, factor in fact.terms if atoms))
    return polynomial({atoms: factor // common for atoms, factor in fact.terms})


def _without_division(fact: Dim) -> Dim:
    """The same inequality without a division: `a floordiv c + rest >= 0` becomes `a + c * rest >= 0`."""
    for atoms, factor in fact.terms if isinstance(fact, Expr) else ():
        if factor == 1 and len(atoms) == 1 and atoms[0].kind == "floordiv":
            dividend, divisor = atoms[0].args
            if isinstance(divisor, int):
                return dividend + divisor * (fact - atoms[0])
    return fact


def _choices(dim: Dim) -> Iterator[Expr]:
    """The functions in `dim` that pick one of their arguments, innermost first."""
    if isinstance(dim, Expr):
        for argument in dim.args:
            yield from _choices(argument)
        if dim.kind in ("min", "max", "broadcast"):
            yield dim


@lru_cache(maxsize=8192)
def _is_proved(goal: Dim, given: tuple[Dim, ...]) -> bool:
    return not _is_refuted(goal, given) and _follows(goal, given, _MAX_CASE_DEPTH, _Allowance())


def _is_refuted(goal: Dim, given: tuple[Dim, ...]) -> bool:
    """Whether a few sizes show that `goal >= 0` doesn't follow. A proof would fail far more slowly."""
    parts = {part for dim in (goal, *given) for part in symbols_of(dim)}
    for sample in _SAMPLES:
        if all(part.low <= sample <= part.high for part in parts):
            sizes = dict.fromkeys(parts, sample)
            with suppress(NpuError, ZeroDivisionError):
                if high(substitute(goal, sizes)) < 0 and all(low(substitute(f, sizes)) >= 0 for f in given):
                    return True
    return False


class _Allowance:
    """The work that one proof may still do."""

    def __init__(self) -> None:
        self.parts = MAX_PROOF_PARTS

    def shows_nonnegative(self, dim: Dim) -> bool:
        """`is_nonnegative`, which gives up once the allowance is spent."""
        self.parts -= dim.size if isinstance(dim, Expr) else 0
        return self.parts >= 0 and is_nonnegative(dim)


def _follows(goal: Dim, given: tuple[Dim, ...], depth: int, allowance: _Allowance) -> bool:
    """Whether `goal >= 0` follows from each of `given` being at least 0."""
    shows = allowance.shows_nonnegative
    goal = _tightened(goal)
    facts = [_tightened(_without_division(fact)) for fact in given]
    sums = [0, *given, *facts, *(a + b for a, b in combinations(facts, 2))]
    if any(shows(goal - known) or shows(-1 - known) for known in sums):
        return True
    floors = {
        varying: varying - constant
        for varying, constant in map(split_constant, facts)
        if isinstance(varying, Expr) and varying.is_symbol and constant < 0
    }
    if floors and shows(substitute(goal, floors, strict=False)):
        return True
    choice = next((atom for dim in (goal, *given) for atom in _choices(dim)), None)
    if choice is None or not depth or allowance.parts < 0:
        return False
    a, b = choice.args
    conditions: tuple[tuple[Dim, ...], ...] = {
        "min": ((b - a,), (a - b - 1,)),
        "max": ((a - b,), (b - a - 1,)),
        "broadcast": ((), (a - 1, 1 - a)),
    }[choice.kind]
    for picked, condition in zip((a, b), conditions):
        narrowed, *rest = (substitute(dim, {choice: picked}, strict=False) for dim in (goal, *given))
        if not _follows(narrowed, (*rest, *condition), depth - 1, allowance):
            return False
    return True
