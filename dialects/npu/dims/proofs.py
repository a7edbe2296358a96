"""Proving inequalities between sizes, for every value of their symbols."""

from functools import lru_cache

from .expr import Dim, Expr, ExpressionTooLarge, polynomial

_CASE_DEPTH = 4


def is_nonnegative(dim: Dim) -> bool:
    """True only when `dim >= 0` is proved."""
    try:
        return _proves(dim, _CASE_DEPTH)
    except ExpressionTooLarge:
        return False


def _proves(dim: Dim, depth: int) -> bool:
    """Whether `dim >= 0` is proved, by its bounds or by at most `depth` nested splits into cases."""
    if not isinstance(dim, Expr):
        return dim >= 0
    return dim.low >= 0 or (dim.high >= 0 and depth > 0 and _proves_by_cases(dim, depth - 1))


@lru_cache(maxsize=8192)
def _proves_by_cases(expr: Expr, depth: int) -> bool:
    # Opening only the largest functions keeps the search small; their arguments hold the smaller ones.
    linear = [(atoms[0], factor) for atoms, factor in expr.terms if len(atoms) == 1 and atoms[0].args]
    for atom, factor in sorted(linear, key=lambda term: -term[0].size)[:2]:
        rest = expr - factor * atom
        a, b = atom.args
        if atom.kind == "floordiv" and isinstance(b, int):
            multiple = a - (b - 1) if factor > 0 else a
            if _proves(b * rest + factor * multiple + (b - 1), depth):
                return True
        elif atom.kind in ("min", "max", "broadcast"):
            one_suffices = atom.kind == ("max" if factor > 0 else "min")
            if (any if one_suffices else all)(_proves(rest + factor * arg, depth) for arg in (a, b)):
                return True
    # A square is at least its root.
    for atoms, factor in expr.terms:
        if len(atoms) > 1 and atoms[0] is atoms[1] and factor > 0 and all(atom.low >= 0 for atom in atoms):
            return _proves(expr - polynomial({atoms: factor}) + polynomial({atoms[1:]: factor}), depth)
    return False
