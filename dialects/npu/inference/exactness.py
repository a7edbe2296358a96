"""Whether an element type holds a symbolic element exactly, so that it neither wraps nor rounds.

Sizes are algebra over unbounded integers. An element may stand for such an expression only if the
expression's bounds lie within its type, given the bounds on sizes in docs/limits.md.
"""

import math
from collections import Counter
from functools import lru_cache

from .. import dims
from ..dims import Dim, Expr
from ..dims.expr import Monomial, split_constant, terms_of
from ..dtypes import BOOL, F32, F64, I32, I64, DType
from ..support.limits import MAX_ELEMENTS
from .facts import Ratio, Shape
from .solver import Solver

_Bounds = tuple[float, float]

_LARGEST_SIZE = {F32: 2**24 - 1, I32: 2**31 - 1}
"""What a model that takes a size through one of these types is assumed to stay within."""
_WHOLE_NUMBERS: dict[DType, _Bounds] = {
    BOOL: (0, 1),
    I32: (-(2**31), 2**31 - 1),
    I64: (-(2**63), 2**63 - 1),
    F32: (-(2**24), 2**24),
    F64: (-(2**53), 2**53),
}

SYMBOLIC_DTYPES = frozenset(_WHOLE_NUMBERS)
"""The element types whose elements inference follows as expressions."""


def holds_exactly(solver: Solver, dtype: DType, item: Dim | Ratio) -> bool:
    """Whether `item` is proved to be a value of `dtype`. A Ratio need only keep its floor and ceiling."""
    if isinstance(item, Ratio):
        item, divisor = item.numerator, item.denominator
        only_moves_the_exponent = isinstance(divisor, int) and divisor.bit_count() == 1
    else:
        only_moves_the_exponent = dtype.is_float
    if only_moves_the_exponent and (common := math.gcd(*(factor for _, factor in terms_of(item)))):
        item //= common & -common
    low, high = _bounds(solver, item, _LARGEST_SIZE.get(dtype, MAX_ELEMENTS))
    least, most = _WHOLE_NUMBERS[dtype]
    return least <= low and high <= most


def _bounds(solver: Solver, dim: Dim, largest_size: int) -> _Bounds:
    """The least and the greatest value of `dim`, when no axis is longer than `largest_size`."""
    if not isinstance(dim, Expr):
        return dim, dim
    if dim.is_symbol:
        return _WHOLE_NUMBERS[I64] if dim.kind == "value" else (0, largest_size)
    if dim.kind == "sum":
        terms = [_scaled(_product_bounds(solver, atoms, largest_size), factor) for atoms, factor in dim.terms]
        low, high = map(sum, zip(*terms))
    else:
        low, high = _function_bounds(dim.kind, *(_bounds(solver, arg, largest_size) for arg in dim.args))
    varying, constant = split_constant(dim)
    if (offset := solver.axis_offsets.get(varying)) is not None:
        low, high = max(low, constant - offset), min(high, largest_size + constant - offset)
    return max(low, dim.low), min(high, dim.high)


def _function_bounds(kind: str, a: _Bounds, b: _Bounds) -> _Bounds:
    if kind in ("min", "max"):
        pick = min if kind == "min" else max
        return pick(a[0], b[0]), pick(a[1], b[1])
    if kind == "broadcast":
        return min(a[0], b[0]), max(a[1], b[1])
    if kind == "floordiv" and b[0] >= 0:
        divisor = max(b[0], 1)
        return min(a[0], 0) // divisor, max(a[1], 0) // divisor
    peak = max(map(abs, a if kind == "floordiv" else b))
    return -peak, peak


def _scaled(bounds: _Bounds, *factors: float) -> _Bounds:
    corners = [bound * factor for bound in bounds for factor in factors]
    return min(corners), max(corners)


def _product_bounds(solver: Solver, atoms: Monomial, largest_size: int) -> _Bounds:
    """The bounds of a product. Sizes of one tensor multiply to far less than their own bounds do."""
    product: _Bounds = (1, 1)
    sizes: list[tuple[Expr, float]] = []
    for atom in atoms:
        low, high = _bounds(solver, atom, largest_size)
        if low >= 0 and math.isinf(atom.high):
            sizes.append((atom, high))
        else:
            product = _scaled(product, low, high)
    if not sizes:
        return product
    most, wanted = math.prod(high for _, high in sizes), Counter(atom for atom, _ in sizes)
    if len(sizes) > 1 and most > MAX_ELEMENTS:
        has_them_all = any(wanted <= term for shape in solver.shapes for term in _terms_of_count(shape))
        most = MAX_ELEMENTS if has_them_all else most
    return _scaled(product, 0, most)


@lru_cache(maxsize=4096)
def _terms_of_count(shape: Shape) -> list[Counter[Expr]]:
    """The atoms of each term of a tensor's number of elements. No term is larger than that number."""
    growing = [dim for dim in shape if isinstance(dim, Expr) and all(map(_only_adds, dim.terms))]
    try:
        return [Counter(atoms) for atoms, _ in terms_of(dims.product(growing))]
    except dims.ExpressionTooLarge:
        return []


def _only_adds(term: tuple[Monomial, int]) -> bool:
    atoms, factor = term
    return factor > 0 and all(atom.low >= 0 for atom in atoms)
