"""The one stand-in for a size that isn't known."""

from .expr import Dim, symbols_of
from .functions import substitute

TYPICAL_SIZE = 128
"""Stands in for every symbol where a choice, a ranking or a report needs a number. No proof rests on it."""


def typical(dim: Dim) -> int:
    """The value of `dim` when each symbol is TYPICAL_SIZE, or TYPICAL_SIZE if it has none."""
    value = substitute(dim, dict.fromkeys(symbols_of(dim), TYPICAL_SIZE), strict=False)
    return value if isinstance(value, int) else TYPICAL_SIZE
