"""A faster front for xDSL's lexer, which also keeps non-ASCII strings as strings."""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import MLIRToken, MLIRTokenKind, StringLiteral

from ...dialects.npu.support.xdsl_private import HookedLexer, unchecked

_COMMON_TOKEN = re.compile(
    r"""(?:\s++|//[^\n]*+)*+(?:
        (?P<PERCENT_IDENT>%(?:[0-9]+|[a-zA-Z$._-][a-zA-Z0-9$._-]*))
      | (?P<BARE_IDENT>[a-zA-Z_][a-zA-Z0-9_$.]*)
      | (?P<COLON>:) | (?P<COMMA>,) | (?P<EQUAL>=) | (?P<L_PAREN>\() | (?P<R_PAREN>\))
      | (?P<LESS><) | (?P<GREATER>>) | (?P<L_SQUARE>\[) | (?P<R_SQUARE>\]) | (?P<R_BRACE>\})
    )?""",
    re.ASCII | re.VERBOSE,
)
_KINDS = {number: MLIRTokenKind[name] for name, number in _COMMON_TOKEN.groupindex.items()}
_TOKEN: type[MLIRToken] = Token
# Possessive, because xDSL's own pattern takes exponential time on a string that is never closed.
_STRING = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+(")?')


class Lexer(HookedLexer):
    """Reads the commonest tokens with one regular expression, and leaves the others to xDSL."""

    def lex(self) -> MLIRToken:
        match = _COMMON_TOKEN.match(self.input.content, self.pos)
        assert match is not None
        self.pos = end = match.end()
        if (group := match.lastindex) is None:
            return super().lex()
        span = unchecked(Span, start=match.start(group), end=end, input=self.input, line_offset=0)
        return unchecked(_TOKEN, kind=_KINDS[group], span=span)

    def lex_string(self, start: int) -> MLIRToken:
        match = _STRING.match(self.input.content, start)
        assert match is not None
        self.pos = match.end()
        if not match[1] and self.input.at(self.pos) == "\\":
            problem = r"unknown escape; write \\, \", \n, \t or two hex digits"
            raise ParseError(Span(self.pos, self.pos + 1, self.input), problem)
        if not match[1]:
            raise ParseError(Span(start, self.pos + 1, self.input), "this string is never closed")
        literal = StringLiteral(start, self.pos, self.input)
        try:
            if "\\" in match[0]:
                literal.bytes_contents.decode()
        except UnicodeDecodeError:
            return Token(MLIRTokenKind.BYTES_LIT, literal)
        return Token(MLIRTokenKind.STRING_LIT, literal)
