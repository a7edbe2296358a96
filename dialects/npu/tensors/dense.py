"""MLIR's `dense<…>` spelling, bit for bit. xDSL's own reads hex floats as integers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.parser import AttrParser
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ..dtypes import BOOL, COMPACT, F64, Array, DType, round_to, widen
from ..support.errors import NpuError
from ..support.lazy_numpy import np
from ..support.limits import MAX_RANK
from ..support.xdsl_private import current_token, next_token
from .data import INLINE_BYTES, InlineData, TensorData
from .types import shape_text


class _Element(NamedTuple):
    negative: bool
    span: Span[str]


class DenseLiteral(NamedTuple):
    """Elements as written. Their meaning waits for the type, which follows them."""

    position: int
    elements: Sequence[_Element] = ()
    shape: tuple[int, ...] | None = None
    raw: bytes | None = None


def parse_literal(parser: AttrParser) -> DenseLiteral:
    """Parse what stands between the angle brackets of `dense<…>`."""
    token, position = current_token(parser), parser.pos
    if token.kind is MLIRTokenKind.GREATER or token.kind is MLIRTokenKind.COLON:
        return DenseLiteral(position)
    if token.kind is MLIRTokenKind.STRING_LIT:
        try:
            raw = bytes.fromhex(token.text[3:-1] if token.text.startswith('"0x') else "?")
        except ValueError:
            parser.raise_error('expected bytes in hexadecimal, as in "0x0000803F"')
        next_token(parser)
        return DenseLiteral(position, raw=raw)
    elements: list[_Element] = []
    shape = _parse_nest(parser, elements, 0)
    return DenseLiteral(position, elements, shape or None)


def _parse_nest(parser: AttrParser, elements: list[_Element], depth: int) -> tuple[int, ...]:
    """Parse an element or a nested list into `elements`, and return its shape."""
    start = parser.pos
    if current_token(parser).kind is not MLIRTokenKind.L_SQUARE:
        negative = parser.parse_optional_punctuation("-") is not None
        token = current_token(parser)
        is_number = token.kind in (MLIRTokenKind.INTEGER_LIT, MLIRTokenKind.FLOAT_LIT)
        is_boolean = not negative and token.text in ("true", "false")
        if not (is_number and token.text.isascii()) and not is_boolean:
            parser.raise_error("expected a number, true or false; NaN and infinities are written as hex bits")
        elements.append(_Element(negative, next_token(parser).span))
        return ()
    if depth >= MAX_RANK:
        parser.raise_error(f"this constant nests deeper than the rank limit of {MAX_RANK}")
    rows = parser.parse_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: _parse_nest(parser, elements, depth + 1)
    )
    if len(set(rows)) > 1:
        parser.raise_error("the rows of this constant differ in length", start)
    return (len(rows), *(rows[0] if rows else ()))


def resolve_literal(
    parser: AttrParser, literal: DenseLiteral, dtype: DType, shape: tuple[int, ...]
) -> InlineData:
    """The data that `literal` spells in this type and shape. A mismatch is a parse error."""
    try:
        if literal.raw is not None:
            return InlineData(dtype, shape, literal.raw)
        if not literal.elements and 0 in shape:
            return InlineData(dtype, shape, b"")
        return InlineData.holding(dtype, shape, _read_elements(parser, literal, dtype, shape))
    except NpuError as error:
        parser.raise_error(error.message, literal.position)


def _read_elements(parser: AttrParser, literal: DenseLiteral, dtype: DType, shape: tuple[int, ...]) -> Array:
    if not literal.elements or literal.shape not in (None, shape):
        written = shape_text(literal.shape or (0,))
        raise NpuError(f"the elements have shape {written}, but the type has {shape_text(shape)}")
    if dtype.kind == "stored":
        raise NpuError(f'write {dtype} elements as bytes in hexadecimal, as in "0x10"')
    read = _read_floats if dtype.carrier.is_float else _read_integers
    return read(parser, literal.elements, dtype)


def _read_integers(parser: AttrParser, elements: Sequence[_Element], dtype: DType) -> Array:
    least, most = (0, 1) if dtype is BOOL else (dtype.info.min, dtype.info.max)
    values: list[int] = []
    for negative, span in elements:
        text = {"true": "1", "false": "0"}.get(span.text, span.text) if dtype is BOOL else span.text
        if not text[0].isdigit() or "." in text:
            parser.raise_error(f"expected an integer for {dtype}, not {text}", span)
        # Python refuses to read a very long number, so one that fits with neither sign stands in.
        value = int(text, 16 if "x" in text else 10) if len(text) < 100 else most + 2 - least
        if not least <= (value := -value if negative else value) <= most:
            parser.raise_error(f"this number doesn't fit {dtype}, which holds {least} to {most}", span)
        values.append(value)
    return np.array(values, dtype.numpy)


def _read_floats(parser: AttrParser, elements: Sequence[_Element], dtype: DType) -> Array:
    values: list[float] = []
    bits: dict[int, int] = {}
    for negative, span in elements:
        text = span.text
        if not text[0].isdigit():
            parser.raise_error(f"expected a number for {dtype}, not {text}", span)
        if "x" in text:
            if negative or int(text, 16) >> dtype.bits:
                parser.raise_error(f"a hexadecimal {dtype} is its {dtype.bits} bits, with no sign", span)
            bits[len(values)], text = int(text, 16), "0"
        values.append(-float(text) if negative else float(text))
    array = round_to(np.array(values), dtype)
    if dtype in COMPACT:
        # These types have so few values that rounding would hide a mistake.
        for index in sorted({*np.flatnonzero(widen(array) != np.array(values, np.float32))} - bits.keys()):
            parser.raise_error(f"{dtype} has no such value", elements[int(index)].span)
        array.view(np.uint8)[list(bits)] = 0
    for index in np.flatnonzero(~np.isfinite(widen(array))):
        parser.raise_error(f"this number is too large for {dtype}", elements[int(index)].span)
    array.view(f"u{array.itemsize}")[list(bits)] = list(bits.values())
    return array


def float_text(value: float | np.floating) -> str:
    """The shortest decimal that reads back as this NumPy scalar. MLIR needs the point."""
    text = str(value)
    return text if "." in text else text.replace("e", ".0e")


def _element_texts(array: Array, dtype: DType) -> list[str]:
    if dtype is BOOL:
        return ["true" if value else "false" for value in array]
    if dtype.carrier.is_integer:
        return list(map(str, widen(array).tolist()))
    wide, bits = widen(array), array.view(f"u{array.itemsize}")
    printable = array if dtype.is_native else wide
    texts = [
        float_text(value) if finite else f"0x{pattern:0{dtype.bits // 4}X}"
        for value, finite, pattern in zip(printable, np.isfinite(wide), bits.tolist())
    ]
    if dtype is not F64:
        # A decimal is read as f64 and then rounded, which can miss the narrower float by one step.
        read = round_to(np.array([0.0 if "x" in text else float(text) for text in texts]), dtype)
        for index in np.flatnonzero((read != array) & np.isfinite(wide)):
            texts[index] = float_text(np.float64(wide[index]))
    return texts


def literal_text(data: TensorData) -> str:
    """The text between the brackets of `dense<…>`: nested lists, a splat's one element, or hex bytes."""
    if not data.size:
        return ""
    if not isinstance(data, InlineData) or data.dtype.kind == "stored" or len(data.raw) > 4 * INLINE_BYTES:
        return f'"0x{"".join(chunk.hex() for chunk in data.chunks()).upper()}"'
    texts = _element_texts(data.stored(), data.dtype)
    for size in () if data.is_splat else reversed(data.shape):
        texts = [f"[{', '.join(texts[start : start + size])}]" for start in range(0, len(texts), size)]
    return texts[0]
