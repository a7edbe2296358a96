"""Reads what upstream MLIR prints and xDSL's parser refuses or misreads."""

import re
from functools import cached_property
from typing import Any

from xdsl.dialects.builtin import AnyFloat, LocationAttr
from xdsl.parser import AttrParser, Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind

_LOCATION_ALIAS = re.compile(r"^[ \t]*(#[\w$.-]+)[ \t]*=[ \t]*loc\(", re.MULTILINE)


class UpstreamParser(Parser):
    class _TensorLiteralElement(Parser._TensorLiteralElement):  # pyright: ignore
        def to_type(self, parser: AttrParser, type: Any) -> Any:
            """In `dense<…>` of floats, hex gives the bits. xDSL would take them for an integer."""
            text = self.span.text
            if not isinstance(type, AnyFloat) or not isinstance(self.value, int) or "x" not in text.lower():
                return super().to_type(parser, type)
            if text.startswith("-") or self.value >> type.bitwidth:
                parser.raise_error(
                    f"a hexadecimal {type} is its {type.bitwidth} bits, with no sign", self.span
                )
            return next(type.iter_unpack(self.value.to_bytes(type.compile_time_size, "little")))

    @cached_property
    def _location_aliases(self) -> dict[str, int | LocationAttr]:
        """Where each one's definition starts, until it has been read."""
        return {match[1]: match.end() for match in _LOCATION_ALIAS.finditer(self.lexer.input.content)}

    def _parse_location(self) -> LocationAttr:
        """An alias of a location may be defined after its uses."""
        token = self._current_token
        if token.kind is not MLIRTokenKind.HASH_IDENT or token.text not in self._location_aliases:
            return super()._parse_location()
        if isinstance(known := self._location_aliases[token.text], int):
            self._resume_from(known)
            known = self._location_aliases[token.text] = self._parse_location()
        self._resume_from(token.span.end)
        return known
