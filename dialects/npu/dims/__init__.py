"""Symbolic dimensions: interned integer expressions with one normal form."""

from .expr import Dim, Expr, floordiv, symbol
from .expr import ExpressionTooLarge as ExpressionTooLarge
from .expr import exact_quotient as exact_quotient
from .expr import high as high
from .expr import low as low
from .expr import symbols_of as symbols_of
from .functions import broadcast, ceildiv, evaluate, maximum, minimum, mod, product, substitute
from .proofs import is_nonnegative as is_nonnegative
from .sympy_bridge import from_sympy, to_sympy
from .sympy_bridge import provably_equal as provably_equal
from .syntax import parse_dim as parse_dim
from .syntax import python_text as python_text

# The public names. The others are for the rest of the package.
__all__ = [
    "Dim",
    "Expr",
    "broadcast",
    "ceildiv",
    "evaluate",
    "floordiv",
    "from_sympy",
    "maximum",
    "minimum",
    "mod",
    "product",
    "substitute",
    "symbol",
    "to_sympy",
]
