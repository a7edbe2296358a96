"""Token-level access to xDSL's parser, which keeps it private."""

# pyright: reportPrivateUsage=false

from typing import Any

from xdsl.parser import AttrParser
from xdsl.utils.mlir_lexer import MLIRToken


def current_token(parser: AttrParser) -> MLIRToken:
    return parser._parser_state.current_token


def next_token(parser: AttrParser) -> MLIRToken:
    """Consume the current token and return it."""
    return parser._consume_token()


def resume_at(parser: AttrParser, position: int) -> None:
    parser._resume_from(position)


def parser_memo(parser: AttrParser, topic: str) -> dict[str, Any]:
    """A cache that lasts as long as this parser, whoever made it."""
    return vars(parser).setdefault(f"_npu_{topic}", {})
