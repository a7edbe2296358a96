"""Users' text in attributes, string literals and messages."""

import re

from xdsl.dialects.builtin import BytesAttr, StringAttr
from xdsl.ir import Attribute
from xdsl.parser import AttrParser

_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff]|(?<=//) (?=-----)')


def _escape(match: re.Match[str]) -> str:
    return "\\\\" if match[0] == "\\" else "".join(f"\\{byte:02X}" for byte in match[0].encode())


def quote(text: str) -> str:
    """`text` as an MLIR string literal. Non-ASCII text stays readable, and `// -----` is escaped."""
    return f'"{_NEEDS_ESCAPE.sub(_escape, text)}"'


def text_of(attribute: Attribute | None) -> str | None:
    """The text in a string attribute, or None. Bytes count, as xDSL parses escaped non-ASCII text so."""
    if isinstance(attribute, StringAttr):
        return attribute.data
    if isinstance(attribute, BytesAttr):
        return attribute.data.decode(errors="replace")
    return None


def parse_optional_text(parser: AttrParser) -> str | None:
    """The text of the string literal that comes next, or None if there is none."""
    if (text := parser.parse_optional_str_literal()) is not None:
        return text
    raw = parser.parse_optional_bytes_literal()
    return None if raw is None else raw.decode(errors="replace")


def parse_text(parser: AttrParser, what: str) -> str:
    """The text of the string literal that must come next. `what` names the literal in the error."""
    return parser.expect(lambda: parse_optional_text(parser), f"expected {what} in quotes")


def count(number: int, noun: str) -> str:
    """The number with its noun, such as "1 op" or "2 ops"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """`text` with control characters as escapes, so that it can't break a line or steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
