"""The normal form: an integer polynomial over atoms, which are symbols or functions of expressions."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from threading import Lock
from typing import Literal, TypeAlias, final
from weakref import WeakValueDictionary

from ..support.errors import LimitError
from ..support.limits import MAX_EXPRESSION_SIZE, MAX_SIZE
from ..support.text import quote

Kind: TypeAlias = Literal["name", "unknown", "value", "sum", "floordiv", "mod", "min", "max", "broadcast"]
Monomial: TypeAlias = "tuple[Expr, ...]"
Terms: TypeAlias = "tuple[tuple[Monomial, int], ...]"

KEYWORDS = frozenset({"floordiv", "ceildiv", "mod", "min", "max", "broadcast"})
_BARE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class ExpressionTooLarge(LimitError):
    """An expression has too many parts, or a number past 64 bits."""

    def __init__(self) -> None:
        super().__init__(
            f"a dimension expression is past the limit of {MAX_EXPRESSION_SIZE} parts or 64-bit numbers"
        )


@final
class Expr:
    """A size that isn't a plain `int`. Equal normal forms are one object, so `==` is a proof.

    There are three kinds of symbol. A "name" is a size that text can spell. An "unknown" is a size
    that text shows as `?`. A "value" is an integer read from a tensor, which may be negative.
    """

    __slots__ = ("__weakref__", "args", "high", "kind", "low", "name", "size", "symbols", "terms", "text")

    kind: Kind
    name: str
    args: tuple[Dim, ...]
    terms: Terms
    text: str
    low: float
    high: float
    size: int
    symbols: frozenset[Expr]

    @property
    def is_symbol(self) -> bool:
        """Whether the expression is one symbol, rather than a sum or a function."""
        return self.kind in ("name", "unknown", "value")

    @property
    def is_named(self) -> bool:
        """Whether text can spell the expression."""
        return all(part.kind == "name" for part in self.symbols)

    def __add__(self, other: Dim) -> Dim:
        return _add(self, other, 1)

    def __radd__(self, other: int) -> Dim:
        return _add(self, other, 1)

    def __sub__(self, other: Dim) -> Dim:
        return _add(self, other, -1)

    def __rsub__(self, other: int) -> Dim:
        return _add(other, self, -1)

    def __neg__(self) -> Dim:
        return _add(0, self, -1)

    def __mul__(self, other: Dim) -> Dim:
        return _multiply(self, other)

    def __rmul__(self, other: int) -> Dim:
        return _multiply(self, other)

    def __floordiv__(self, other: Dim) -> Dim:
        return floordiv(self, other)

    def __rfloordiv__(self, other: int) -> Dim:
        return floordiv(other, self)

    def __repr__(self) -> str:
        return self.text

    def __deepcopy__(self, memo: object) -> Expr:
        return self


Dim: TypeAlias = int | Expr

_interned = WeakValueDictionary[str, Expr]()
_interning = Lock()


def low(dim: Dim) -> float:
    """A lower bound of `dim`, which may be minus infinity."""
    return dim.low if isinstance(dim, Expr) else dim


def high(dim: Dim) -> float:
    """An upper bound of `dim`, which may be infinity."""
    return dim.high if isinstance(dim, Expr) else dim


def symbols_of(dim: Dim | None) -> frozenset[Expr]:
    """The symbols in `dim`. A number or None has none."""
    return dim.symbols if isinstance(dim, Expr) else frozenset()


def terms_of(dim: Dim) -> Terms:
    """`dim` as a sum: each term's atoms and its coefficient, with any constant term last."""
    if isinstance(dim, Expr):
        return dim.terms
    return (((), int(dim)),) if dim else ()


def split_constant(dim: Dim) -> tuple[Dim, int]:
    """The expression without its constant term, and that term."""
    terms = terms_of(dim)
    constant = terms[-1][1] if terms and not terms[-1][0] else 0
    return dim - constant, constant


def _intern(
    kind: Kind,
    text: str,
    bounds: tuple[float, float],
    args: tuple[Dim, ...],
    terms: Terms = (),
    name: str = "",
) -> Expr:
    """The one expression that has this `text`, which is made if it is new."""
    if (known := _interned.get(text)) is not None:
        return known
    expr = Expr()
    expr.kind, expr.text, expr.args, expr.name = kind, text, args, name
    expr.low, expr.high = bounds
    expr.terms = terms or (((expr,), 1),)
    expr.size = max(len(terms), 1) + sum(arg.size if isinstance(arg, Expr) else 1 for arg in args)
    expr.symbols = frozenset[Expr]().union(*map(symbols_of, args)) if args else frozenset((expr,))
    if expr.size > MAX_EXPRESSION_SIZE or any(isinstance(a, int) and abs(a) > MAX_SIZE + 1 for a in args):
        raise ExpressionTooLarge
    with _interning:
        return _interned.setdefault(text, expr)


def symbol(name: str) -> Expr:
    """The size called `name`. It can be 0 or 1."""
    bare = _BARE_NAME.fullmatch(name) and name not in KEYWORDS
    return _intern("name", name if bare else quote(name), (0, math.inf), (), name=name)


def anonymous(number: int, *, signed: bool = False) -> Expr:
    """The symbol without a name that has this number: a size, or if `signed` a tensor's element."""
    if signed:
        return _intern("value", f"?v{number}", (-math.inf, math.inf), ())
    return _intern("unknown", f"?{number}", (0, math.inf), ())


def _text(dim: Dim) -> str:
    return dim.text if isinstance(dim, Expr) else str(dim)


def call_text(kind: str, a: Dim, b: Dim, spell: Callable[[Dim], str], infix: str | None) -> str:
    """The text of a function of `a` and `b`: `kind(a, b)`, or with the operator `infix` between them."""
    if infix is None:
        return f"{kind}({spell(a)}, {spell(b)})"
    left, right = (f"({spell(dim)})" if _is_compound(dim) else spell(dim) for dim in (a, b))
    return f"{left} {infix} {right}"


def _is_compound(dim: Dim) -> bool:
    """Whether `dim` needs brackets as an operand."""
    return dim.kind in ("sum", "floordiv", "mod") if isinstance(dim, Expr) else dim < 0


def sum_text(terms: Terms, spell: Callable[[Dim], str]) -> str:
    """The text of a sum of `terms`, with each atom as `spell` gives it."""
    text = ""
    for atoms, coefficient in terms:
        alone = len(atoms) == 1 and abs(coefficient) == 1 and (coefficient > 0 or text != "")
        factors = [f"({spell(atom)})" if _is_compound(atom) and not alone else spell(atom) for atom in atoms]
        if abs(coefficient) != 1 or not atoms:
            factors.insert(0, str(abs(coefficient)))
        plus, minus = (" + ", " - ") if text else ("", "-")
        text += (minus if coefficient < 0 else plus) + " * ".join(factors)
    return text


def function_atom(kind: Kind, a: Dim, b: Dim, bounds: tuple[float, float]) -> Dim:
    """The atom `kind(a, b)`, for a call that can't be simplified. A number if `bounds` allow only one."""
    if bounds[0] == bounds[1]:
        return int(bounds[0])
    infix = kind if kind in ("floordiv", "mod") else None
    return _intern(kind, call_text(kind, a, b, _text, infix), bounds, (a, b))


def _times(a: float, b: float) -> float:
    """The product of two bounds, where 0 times infinity is 0."""
    return a * b if a and b else 0


def _sum_bounds(terms: Terms) -> tuple[float, float]:
    total_low = total_high = 0
    for atoms, coefficient in terms:
        least = most = coefficient
        for atom in atoms:
            corners = [_times(x, y) for x in (least, most) for y in (atom.low, atom.high)]
            least, most = min(corners), max(corners)
        total_low += least
        total_high += most
    return total_low, total_high


def _term_order(term: tuple[Monomial, int]) -> tuple[bool, bool, int, list[str]]:
    atoms, coefficient = term
    return not atoms, coefficient < 0, -len(atoms), [atom.text for atom in atoms]


def polynomial(coefficients: Mapping[Monomial, int]) -> Dim:
    """The sum of each product of atoms times its coefficient, in normal form."""
    terms = tuple(sorted((term for term in coefficients.items() if term[1]), key=_term_order))
    if not terms:
        return 0
    atoms, coefficient = terms[0]
    if len(terms) == 1 and (not atoms or (len(atoms) == 1 and coefficient == 1)):
        return atoms[0] if atoms else coefficient
    if len(terms) > MAX_EXPRESSION_SIZE or any(abs(term[1]) > MAX_SIZE + 1 for term in terms):
        raise ExpressionTooLarge
    args = tuple(atom for atoms, _ in terms for atom in atoms)
    return _intern("sum", sum_text(terms, _text), _sum_bounds(terms), args, terms)


@lru_cache(maxsize=8192)
def _add(a: Dim, b: Dim, sign: int) -> Dim:
    total = dict(terms_of(a))
    for atoms, coefficient in terms_of(b):
        total[atoms] = total.get(atoms, 0) + sign * coefficient
    return polynomial(total)


@lru_cache(maxsize=8192)
def _multiply(a: Dim, b: Dim) -> Dim:
    total: dict[Monomial, int] = {}
    for left, x in terms_of(a):
        for right, y in terms_of(b):
            atoms = tuple(sorted(left + right, key=_text))
            total[atoms] = total.get(atoms, 0) + x * y
    return polynomial(total)


UNBOUNDED = (-math.inf, math.inf)


def _leading(dim: Dim) -> tuple[Monomial, int]:
    """The term of `dim` that long division takes first."""
    return max(terms_of(dim), key=lambda term: (len(term[0]), [atom.text for atom in reversed(term[0])]))


@lru_cache(maxsize=4096)
def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """The polynomial `q` with `q * b == a`, if there is one."""
    if b == 0:
        return None
    divisor_atoms, divisor_factor = _leading(b)
    quotient: Dim = 0
    while a != 0:
        atoms, factor = _leading(a)
        rest = list(atoms)
        for atom in divisor_atoms:
            if atom not in rest:
                return None
            rest.remove(atom)
        if factor % divisor_factor:
            return None
        term = polynomial({tuple(rest): factor // divisor_factor})
        quotient, a = quotient + term, a - term * b
    return quotient


def _floor(bound: float, divisor: int) -> float:
    return bound if math.isinf(bound) else bound // divisor


def _divide_by_number(a: Expr, b: int) -> Dim:
    """`a floordiv b` for a positive `b`, with the multiples of `b` taken out of the division."""
    whole = polynomial({atoms: factor // b for atoms, factor in a.terms})
    rest = a - whole * b
    if not isinstance(rest, Expr):
        return whole
    common = math.gcd(b, *(factor for atoms, factor in rest.terms if atoms))
    if common > 1:
        return whole + floordiv(polynomial({atoms: f // common for atoms, f in rest.terms}), b // common)
    for atoms, factor in rest.terms:
        if factor == 1 and len(atoms) == 1 and atoms[0].kind == "floordiv":
            inner, divisor = atoms[0].args
            if isinstance(divisor, int) and divisor * b <= MAX_SIZE:
                return whole + floordiv(inner + (rest - atoms[0]) * divisor, divisor * b)
    return whole + function_atom("floordiv", rest, b, (_floor(rest.low, b), _floor(rest.high, b)))


@lru_cache(maxsize=4096)
def floordiv(a: Dim, b: Dim) -> Dim:
    """`a / b`, rounded down. Raises ZeroDivisionError when `b` is the number 0."""
    if isinstance(b, int):
        if b == 0:
            raise ZeroDivisionError("integer division or modulo by zero")
        if isinstance(a, int):
            return a // b
        return _divide_by_number(a, b) if b > 0 else floordiv(-a, -b)
    if (quotient := exact_quotient(a, b)) is not None:
        return quotient
    for atom in dict.fromkeys(b.terms[0][0]):
        left, right = exact_quotient(a, atom), exact_quotient(b, atom)
        if left is not None and right is not None:
            return floordiv(left, right)
    return function_atom("floordiv", a, b, (0, high(a)) if low(a) >= 0 and b.low >= 0 else UNBOUNDED)
