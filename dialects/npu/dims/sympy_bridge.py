"""SymPy, for algebra beyond the normal form. It is imported on first use."""

from functools import cache, lru_cache, reduce
from importlib import import_module
from typing import Any

from ..support.errors import NpuError
from .expr import Dim, Expr, floordiv, symbol
from .functions import FUNCTIONS, ceildiv, product, substitute

_SAMPLES = (0, 1, 2, 7, 12, 61, 1021)


@cache
def _sympy() -> Any:
    return import_module("sympy")


@cache
def _broadcast() -> Any:
    """The SymPy function that stands for `broadcast`."""

    def evaluate(cls: Any, a: Any, b: Any) -> Any:
        return (b if a == 1 else a) if a.is_Integer else None

    return type("broadcast", (_sympy().Function,), {"eval": classmethod(evaluate), "is_integer": True})


def to_sympy(dim: Dim) -> Any:
    """The SymPy expression for `dim`, over non-negative integer symbols."""
    sympy = _sympy()
    if not isinstance(dim, Expr):
        return sympy.Integer(dim)
    if dim.is_symbol:
        sign = {} if dim.kind == "value" else {"nonnegative": True}
        return sympy.Symbol(dim.name if dim.kind == "name" else dim.text, integer=True, **sign)
    if dim.kind == "sum":
        return sympy.Add(*(sympy.Mul(factor, *map(to_sympy, atoms)) for atoms, factor in dim.terms))
    a, b = map(to_sympy, dim.args)
    if dim.kind == "floordiv":
        return sympy.floor(a / b)
    if dim.kind == "broadcast":
        return _broadcast()(a, b)
    return {"mod": sympy.Mod, "min": sympy.Min, "max": sympy.Max}[dim.kind](a, b)


def from_sympy(expression: Any) -> Dim:
    """The inverse of `to_sympy`. Raises NpuError for what the dimension language can't say."""
    sympy = _sympy()
    if isinstance(expression, int) or expression.is_Integer:
        return int(expression)
    if expression.is_Symbol:
        return symbol(expression.name)
    name: str = type(expression).__name__.lower()
    if name in ("floor", "ceiling"):
        a, b = map(from_sympy, sympy.fraction(sympy.together(expression.args[0])))
        return floordiv(a, b) if name == "floor" else ceildiv(a, b)
    if name == "pow" and expression.exp.is_Integer and expression.exp > 0:
        return product(from_sympy(expression.base) for _ in range(int(expression.exp)))
    if name == "add":
        return sum(map(from_sympy, expression.args))
    if name == "mul":
        return product(map(from_sympy, expression.args))
    if name in FUNCTIONS:
        return reduce(FUNCTIONS[name], map(from_sympy, expression.args))
    raise NpuError(f"'{expression}' is not an integer expression of sizes")


@lru_cache(maxsize=1024)
def provably_equal(a: Dim, b: Dim) -> bool:
    """Whether the two are equal for all sizes. SymPy is asked only when nothing cheaper can tell."""
    difference = a - b
    if not isinstance(difference, Expr):
        return difference == 0
    if all(atom.is_symbol for atoms, _ in difference.terms for atom in atoms):
        return False
    parts = sorted(difference.symbols, key=str)
    for start in range(len(_SAMPLES)):
        sample = {part: _SAMPLES[(start + 3 * index) % len(_SAMPLES)] for index, part in enumerate(parts)}
        if isinstance(value := substitute(difference, sample, strict=False), int) and value:
            return False
    sympy = _sympy()
    return bool(sympy.simplify(to_sympy(difference).rewrite(sympy.floor)) == 0)
