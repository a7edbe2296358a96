"""Users' text in attributes and string literals."""

import re

from xdsl.dialects.builtin import BytesAttr, StringAttr
from xdsl.ir import Attribute
from xdsl.parser import AttrParser

_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff]|(?<=//) (?=-----)')


def _escape(match: re.Match[str]) -> str:
    return "\\\\" if match[0] == "\\" else "".join(f"\\{byte:02X}" for byte in match[0].encode())


def quote(text: str) -> str:
    """An MLIR string literal that leaves non-ASCII text readable and is never a chunk separator."""
    return f'"{_NEEDS_ESCAPE.sub(_escape, text)}"'


def text_of(attribute: Attribute | None) -> str | None:
    """The text in a string attribute. xDSL parses escaped non-ASCII text as bytes."""
    if isinstance(attribute, StringAttr):
        return attribute.data
    if isinstance(attribute, BytesAttr):
        return attribute.data.decode(errors="replace")
    return None


def parse_optional_text(parser: AttrParser) -> str | None:
    if (text := parser.parse_optional_str_literal()) is not None:
        return text
    raw = parser.parse_optional_bytes_literal()
    return None if raw is None else raw.decode(errors="replace")


def parse_text(parser: AttrParser, what: str) -> str:
    return parser.expect(lambda: parse_optional_text(parser), f"expected {what} in quotes")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """A user's name can't break a line or steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
