"""Dimension expressions as text: MLIR's spelling in, Python's spelling out for ONNX."""

from xdsl.parser import AttrParser

from ..support.limits import MAX_EXPRESSION_NESTING, MAX_SIZE
from ..support.text import parse_optional_text
from .expr import KEYWORDS, Dim, Expr, ExpressionTooLarge, call_text, sum_text, symbol
from .functions import FUNCTIONS


def parse_dim(parser: AttrParser) -> Dim:
    """Parse one size, such as `2 * n + 1`. A bad one is a parse error at its place."""
    start = parser.pos
    try:
        return _parse_sum(parser, 0)
    except ZeroDivisionError:
        parser.raise_error("this dimension divides by zero", start)
    except ExpressionTooLarge as error:
        parser.raise_error(error.message, start)


def _in_range(dim: Dim) -> Dim:
    """`dim` itself. Raises ExpressionTooLarge for a number past 64 bits."""
    # The least 64-bit number is written as a sign and 2**63.
    if isinstance(dim, int) and abs(dim) > MAX_SIZE + 1:
        raise ExpressionTooLarge
    return dim


def _parse_sum(parser: AttrParser, depth: int) -> Dim:
    total = _parse_product(parser, depth)
    while sign := parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-"):
        term = _parse_product(parser, depth)
        total = _in_range(total + term if sign == "+" else total - term)
    return total


def _parse_product(parser: AttrParser, depth: int) -> Dim:
    total = _parse_factor(parser, depth)
    while True:
        if parser.parse_optional_punctuation("*"):
            total = _in_range(total * _parse_factor(parser, depth))
        elif name := next(filter(parser.parse_optional_keyword, ("floordiv", "ceildiv", "mod")), None):
            total = FUNCTIONS[name](total, _parse_factor(parser, depth))
        else:
            return total


def _parse_factor(parser: AttrParser, depth: int) -> Dim:
    if depth > MAX_EXPRESSION_NESTING:
        parser.raise_error(f"this dimension nests deeper than the limit of {MAX_EXPRESSION_NESTING}")
    if parser.parse_optional_punctuation("-"):
        return -_parse_factor(parser, depth + 1)
    if parser.parse_optional_punctuation("("):
        inner = _parse_sum(parser, depth + 1)
        parser.parse_punctuation(")")
        return inner
    if (number := parser.parse_optional_integer(allow_boolean=False, allow_negative=False)) is not None:
        return _in_range(number)
    if (quoted := parse_optional_text(parser)) is not None:
        return symbol(quoted)
    name = parser.expect(parser.parse_optional_identifier, "expected a dimension: a name, a number or '('")
    if name not in KEYWORDS:
        return symbol(name)
    parser.parse_punctuation("(", f" after '{name}'; write \"{name}\" for a dimension of that name")
    a = _parse_sum(parser, depth + 1)
    parser.parse_punctuation(",")
    b = _parse_sum(parser, depth + 1)
    parser.parse_punctuation(")")
    return FUNCTIONS[name](a, b)


def python_text(dim: Dim) -> str:
    """`dim` as ONNX's `dim_param` holds it: a lone symbol's name, or else a Python expression."""
    return dim.name if isinstance(dim, Expr) and dim.kind == "name" else _python(dim)


def _python(dim: Dim) -> str:
    if not isinstance(dim, Expr):
        return str(dim)
    if dim.kind == "sum":
        return sum_text(dim.terms, _python)
    if dim.args:
        a, b = dim.args
        return call_text(dim.kind, a, b, _python, {"floordiv": "//", "mod": "%"}.get(dim.kind))
    return dim.name if dim.name.isidentifier() else f"({dim.name})"
