"""Reads what upstream MLIR prints and xDSL's parser refuses or misreads."""

import re
from functools import cached_property

from xdsl.dialects.builtin import AnyFloat, LocationAttr
from xdsl.ir import Attribute
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ...dialects.npu.support.xdsl_private import HookedParser, current_token, resume_at

_LOCATION_ALIAS = re.compile(r"^[ \t]*(#[\w$.-]+)[ \t]*=[ \t]*loc\(", re.MULTILINE)


class UpstreamParser(HookedParser):
    """A parser that also reads floats written in hex, and location aliases that are defined late."""

    def dense_element(self, value: object, span: Span, element_type: Attribute) -> float | None:
        """The float whose bits a hex literal gives. xDSL would take the bits for an integer."""
        is_hex = "x" in span.text.lower()
        if not is_hex or not isinstance(value, int) or not isinstance(element_type, AnyFloat):
            return None
        bits = element_type.bitwidth
        if span.text.startswith("-") or value >> bits:
            self.raise_error(f"a hexadecimal {element_type} is its {bits} bits, with no sign", span)
        return next(element_type.iter_unpack(value.to_bytes(element_type.compile_time_size, "little")))

    @cached_property
    def _location_aliases(self) -> dict[str, int | LocationAttr]:
        """For each alias, its location, or where its definition starts if that hasn't been read yet."""
        return {match[1]: match.end() for match in _LOCATION_ALIAS.finditer(self.lexer.input.content)}

    def parse_optional_location_body(self) -> LocationAttr | None:
        """Parse an alias of a location, whose definition may come later in the text."""
        token = current_token(self)
        if token.kind is not MLIRTokenKind.HASH_IDENT or token.text not in self._location_aliases:
            return None
        if isinstance(known := self._location_aliases[token.text], int):
            resume_at(self, known)
            known = self._location_aliases[token.text] = self.parse_location_body()
        resume_at(self, token.span.end)
        return known
