"""Symbolic dimensions: interned integer expressions with one normal form."""

from .expr import Dim, Expr, ExpressionTooLarge, high, low, symbol, symbols_of
from .functions import (
    broadcast,
    ceildiv,
    evaluate,
    exact_quotient,
    floordiv,
    maximum,
    minimum,
    mod,
    product,
    substitute,
)
from .proofs import is_nonnegative
from .sympy_bridge import from_sympy, provably_equal, to_sympy
from .syntax import parse_dim, python_text

__all__ = [
    "Dim",
    "Expr",
    "ExpressionTooLarge",
    "broadcast",
    "ceildiv",
    "evaluate",
    "exact_quotient",
    "floordiv",
    "from_sympy",
    "high",
    "is_nonnegative",
    "low",
    "maximum",
    "minimum",
    "mod",
    "parse_dim",
    "product",
    "provably_equal",
    "python_text",
    "substitute",
    "symbol",
    "symbols_of",
    "to_sympy",
]
