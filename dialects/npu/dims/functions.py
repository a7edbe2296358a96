"""The functions of the dimension language. Each simplifies by identities that always hold."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from .expr import (
    UNBOUNDED,
    Dim,
    Expr,
    Monomial,
    exact_quotient,
    floordiv,
    function_atom,
    high,
    low,
    polynomial,
    terms_of,
)
from .proofs import is_nonnegative


def product(dims: Iterable[Dim]) -> Dim:
    """The product of `dims`, which is 1 if there are none."""
    total: Dim = 1
    for dim in dims:
        total = total * dim
    return total


def sum_of(dims: Iterable[Dim]) -> Dim:
    """The sum of `dims`, without building each partial sum."""
    coefficients: dict[Monomial, int] = {}
    for dim in dims:
        for atoms, coefficient in terms_of(dim):
            coefficients[atoms] = coefficients.get(atoms, 0) + coefficient
    return polynomial(coefficients)


def ceildiv(a: Dim, b: Dim) -> Dim:
    """`a / b`, rounded up."""
    return floordiv(a + (b - 1), b) if low(b) >= 0 else -floordiv(-a, b)


@lru_cache(maxsize=4096)
def mod(a: Dim, b: Dim) -> Dim:
    """The remainder of `floordiv`, which has the sign of `b`."""
    if isinstance(b, Expr):
        if exact_quotient(a, b) is not None:
            return 0
        return function_atom("mod", a, b, (0, b.high) if b.low >= 0 else UNBOUNDED)
    if b < 0:
        return -mod(-a, -b)
    rest = polynomial({atoms: factor % b for atoms, factor in terms_of(a)}) if a != 0 else 0 % b
    if low(rest) >= 0 and high(rest) < b:
        return rest
    return function_atom("mod", rest, b, (0, b - 1))


def members(kind: str, dim: Dim) -> list[Dim]:
    """The operands of a nest of one function: a, b and c for min(a, min(b, c))."""
    if isinstance(dim, Expr) and dim.kind == kind:
        return [member for arg in dim.args for member in members(kind, arg)]
    return [dim]


def in_order(dims: Iterable[Dim]) -> list[Dim]:
    """`dims` in the order that the normal form uses: by their text, with numbers last."""
    return sorted(dims, key=lambda dim: (isinstance(dim, int), str(dim)))


@lru_cache(maxsize=4096)
def _extreme(a: Dim, b: Dim, sign: int) -> Dim:
    """The maximum of `a` and `b` if `sign` is 1, or the minimum if -1, without members that can't win."""
    kind, pick = ("max", max) if sign > 0 else ("min", min)
    if is_nonnegative(sign * (a - b)):
        return a
    if is_nonnegative(sign * (b - a)):
        return b
    kept: list[Dim] = []
    for dim in in_order({*members(kind, a), *members(kind, b)}):
        if not any(is_nonnegative(sign * (other - dim)) for other in kept):
            kept = [other for other in kept if not is_nonnegative(sign * (dim - other))] + [dim]
    result = kept[0]
    for dim in kept[1:]:
        bounds = pick(low(result), low(dim)), pick(high(result), high(dim))
        result = function_atom(kind, result, dim, bounds)
    return result


def minimum(a: Dim, b: Dim) -> Dim:
    """The lesser of `a` and `b`."""
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else _extreme(a, b, -1)


def maximum(a: Dim, b: Dim) -> Dim:
    """The greater of `a` and `b`."""
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else _extreme(a, b, 1)


def broadcast(a: Dim, b: Dim) -> Dim:
    """`b` if `a` is 1, else `a`."""
    return broadcast_all((a, b))


@lru_cache(maxsize=4096)
def broadcast_all(dims: tuple[Dim, ...]) -> Dim:
    """The first of `dims` that isn't 1, or else 1."""
    chain: list[Dim] = []
    ones: dict[Expr, Dim] = {}
    for dim in dict.fromkeys(member for nest in dims for member in members("broadcast", nest)):
        # A member is reached only where all before it are 1, which may make it 1 too.
        if substitute(dim, ones, strict=False) != 1:
            chain.append(dim)
            if isinstance(dim, Expr):
                ones[dim] = 1
            if low(dim) > 1 or high(dim) < 1:
                break
    result: Dim = chain.pop() if chain else 1
    for dim in reversed(chain):
        bounds = min(low(dim), low(result)), max(high(dim), high(result))
        result = function_atom("broadcast", dim, result, bounds)
    return result


FUNCTIONS: Mapping[str, Callable[[Dim, Dim], Dim]] = {
    "floordiv": floordiv,
    "ceildiv": ceildiv,
    "mod": mod,
    "min": minimum,
    "max": maximum,
    "broadcast": broadcast,
}


def substitute(dim: Dim, bindings: Mapping[Expr, Dim], *, strict: bool = True) -> Dim:
    """`dim` with the symbols, or whole atoms, in `bindings` replaced all at once.

    A division by zero raises ZeroDivisionError if `strict`, and otherwise stays as it was.
    """
    if not isinstance(dim, Expr) or not bindings:
        return dim
    if (bound := bindings.get(dim)) is not None:
        return bound
    if dim.kind == "sum":
        total: Dim = 0
        for atoms, factor in dim.terms:
            total = total + factor * product(substitute(atom, bindings, strict=strict) for atom in atoms)
        return total
    args = tuple(substitute(arg, bindings, strict=strict) for arg in dim.args)
    if args == dim.args or (not strict and args[1] == 0 and dim.kind in ("floordiv", "mod")):
        return dim
    return FUNCTIONS[dim.kind](*args)


def evaluate(dim: Dim, sizes: Mapping[str, int]) -> int | None:
    """The value of `dim`, or None when it depends on a symbol that `sizes` lacks."""
    if isinstance(dim, Expr):
        known = {part: sizes[part.name] for part in dim.symbols if part.kind == "name" and part.name in sizes}
        dim = substitute(dim, known, strict=False)
    return dim if isinstance(dim, int) else None
