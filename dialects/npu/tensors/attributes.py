"""The attributes that hold a constant: `dense<…>` inline, or `weights<…>` by reference."""

import zlib
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias, cast

from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..support.errors import NpuError
from ..support.text import parse_text, quote
from ..support.xdsl_private import parser_memo
from .data import FileData, TensorData, WeightsFile
from .dense import literal_text, parse_literal, resolve_literal
from .references import find_weights, printed_name
from .types import spec_of, tensor_type

MAX_HELD_FILES = 64
"""A model can have a file for each weight, which is more than a process may keep open."""

_AwaitingType: TypeAlias = Callable[[Attribute], TensorData]


class WeightsPlace(NamedTuple):
    """Where a weight's bytes lie: the file's name, the offset in it, and their checksum."""

    file: str
    offset: int
    crc32: int


class RelocatingPrinter(Printer):
    """Prints weights as references to the places where they were just written."""

    places: Mapping[TensorData, WeightsPlace] = {}

    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, TensorAttr):
            # Data that was in memory is a reference now, so the attribute's own name would be wrong.
            self.print_string("#npu." + "".join(attribute.spelling(self)))
        else:
            super().print_attribute(attribute)


def parse_contents(parser: AttrParser, keyword: str) -> _AwaitingType:
    """Parse what follows `dense<` or `weights<`. Returns a function that makes the data from its type."""
    start = parser.pos
    literal = parse_literal(parser) if keyword == "dense" else None
    reference = _parse_reference(parser) if literal is None else None

    def resolve(declared: Attribute) -> TensorData:
        try:
            dtype, dims = spec_of(declared)
            if dims is None or not all(isinstance(dim, int) for dim in dims):
                raise NpuError(f"a constant needs a tensor type with every size given, not {declared}")
            shape = cast("tuple[int, ...]", dims)
            if literal is not None:
                return resolve_literal(parser, literal, dtype, shape)
            assert reference is not None
            name, offset, crc32 = reference
            return FileData(dtype, shape, _weights_file(parser, name, crc32 is not None), offset, crc32)
        except NpuError as error:
            parser.raise_error(error.message, start)

    return resolve


def _parse_reference(parser: AttrParser) -> tuple[str, int, int | None]:
    def field(name: str) -> int:
        parser.parse_keyword(name)
        parser.parse_punctuation("=")
        return parser.parse_integer(allow_boolean=False, allow_negative=False)

    name = parse_text(parser, "the name of a weights file")
    parser.parse_punctuation(",")
    offset = field("offset")
    return name, offset, field("crc32") if parser.parse_optional_punctuation(",") else None


def _weights_file(parser: AttrParser, name: str, has_checksum: bool) -> WeightsFile:
    """The weights file `name` beside the text, which is opened once for each parser."""
    files: dict[tuple[str, bool], WeightsFile] = parser_memo(parser, "files")
    if (key := (name, has_checksum)) not in files:
        files[key] = find_weights(parser.lexer.input.name, name, has_checksum=has_checksum)
        if len(files) <= MAX_HELD_FILES:
            files[key].hold()
    return files[key]


def contents_text(printer: Printer, data: TensorData) -> tuple[str, str]:
    """The keyword for `data`, `dense` or `weights`, and the text that follows it in angle brackets."""
    place = printer.places.get(data) if isinstance(printer, RelocatingPrinter) else None
    if place is None and isinstance(data, FileData):
        crc32 = data.crc32
        if crc32 is None:
            crc32 = 0
            for chunk in data.chunks():
                crc32 = zlib.crc32(chunk, crc32)
        place = WeightsPlace(printed_name(data.file), data.offset, crc32)
    if place is None:
        return "dense", literal_text(data)
    return "weights", f"{quote(place.file)}, offset = {place.offset}, crc32 = 0x{place.crc32:08X}"


class TensorAttr(Data[TensorData]):
    """A constant with its type, as the generic form holds it."""

    @staticmethod
    def of(data: TensorData) -> "TensorAttr":
        """The attribute for `data`: a reference if the data is in a file, and otherwise inline."""
        return WeightsAttr(data) if isinstance(data, FileData) else DenseAttr(data)

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> TensorData:
        with parser.in_angle_brackets():
            resolve = parse_contents(parser, cls.name.removeprefix("npu."))
            parser.parse_punctuation(":")
            return resolve(parser.parse_type())

    def spelling(self, printer: Printer) -> tuple[str, str]:
        """The keyword, `dense` or `weights`, and the rest of the attribute's text."""
        keyword, contents = contents_text(printer, self.data)
        declared = tensor_type(self.data.dtype, self.data.shape)
        return keyword, f"<{contents} : {declared}>" if contents else f"<: {declared}>"

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.spelling(printer)[1])


@irdl_attr_definition
class DenseAttr(TensorAttr):
    """A constant whose elements are in the text."""

    name = "npu.dense"


@irdl_attr_definition
class WeightsAttr(TensorAttr):
    """A constant whose elements are in a file beside the text."""

    name = "npu.weights"


def data_of(attribute: Attribute | None) -> TensorData | None:
    """The elements that `attribute` holds, or None if it is no constant of ours."""
    return attribute.data if isinstance(attribute, TensorAttr) else None
