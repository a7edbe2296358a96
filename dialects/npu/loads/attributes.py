"""The attributes of `npu.load`. Each is a list of `name = value`, in any order."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar, NamedTuple, TypeVar

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..dims import Expr, parse_dim, symbol
from ..support.text import parse_text, quote
from .discontinuity import Access
from .plan import Plan
from .strided import Layout

_Record = TypeVar("_Record", Layout, Access, Plan)


@dataclass(frozen=True)
class _Syntax:
    """How one field's value is parsed and printed."""

    parse: Callable[[AttrParser], Any]
    text: Callable[[Any], str] = str


def _list_of(item: _Syntax) -> _Syntax:
    return _Syntax(
        lambda parser: tuple(
            parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: item.parse(parser))
        ),
        lambda values: f"[{', '.join(map(item.text, values))}]",
    )


def _one_of(*words: str) -> _Syntax:
    def parse(parser: AttrParser) -> str:
        word = next(filter(parser.parse_optional_keyword, words), None)
        return word or parser.raise_error(f"expected one of {', '.join(words)}")

    return _Syntax(parse)


def _parse_name(parser: AttrParser) -> Expr:
    start = parser.pos
    dim = parse_dim(parser)
    return dim if isinstance(dim, Expr) and dim.is_symbol else parser.raise_error("expected a name", start)


_INT = _Syntax(lambda parser: parser.parse_integer(allow_boolean=False))
_BOOL = _Syntax(lambda parser: parser.parse_boolean(), lambda value: "true" if value else "false")
_DIM = _Syntax(parse_dim)
_INTS, _DIMS = _list_of(_INT), _list_of(_DIM)

_LAYOUT = {"axes": _INTS, "repeats": _DIMS, "strides": _DIMS, "vectorized": _INTS, "offset": _DIM}
_ACCESS = {
    "breaks": _INT,
    "tail_discontinuous": _BOOL,
    "multiple_discontinuities": _BOOL,
    "proven": _BOOL,
    "copy": _one_of("compact", "aligned", "nddma"),
}
_PLAN = {
    "device": _Syntax(lambda parser: parse_text(parser, "a device's name"), quote),
    "copy": _one_of("compact", "aligned", "nddma", "loops", "transposed"),
    "vectorized": _INTS,
    "broadcast": _INTS,
    "sizes": _DIMS,
    "tile": _INTS,
    "source_strides": _DIMS,
    "buffer_strides": _INTS,
    "loops": _DIMS,
    "source_offset": _DIM,
    "dimensions": _INTS,
    "block_count": _INT,
    "block_bytes": _INT,
    "element_bytes": _INT,
    "transfers": _DIM,
    "padding_bytes": _DIM,
    "depends_on": _list_of(_Syntax(lambda parser: _parse_name(parser).name, lambda name: str(symbol(name)))),
}


class _RecordAttr(Data[_Record]):
    """An attribute that holds a dataclass of type `record`, with each field spelled as `syntax` says."""

    record: ClassVar[Any]
    syntax: ClassVar[Mapping[str, _Syntax]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> _Record:
        values: dict[str, object] = {}

        def entry() -> None:
            start = parser.pos
            name = parser.parse_optional_identifier()
            if name is None or name not in cls.syntax:
                parser.raise_error(f"expected one of {', '.join(cls.syntax)}", start)
            if name in values:
                parser.raise_error(f"'{name}' is given twice", start)
            parser.parse_punctuation("=")
            values[name] = cls.syntax[name].parse(parser)

        opening = parser.pos
        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, entry)
        for field in fields(cls.record):
            if field.name not in values and field.default is MISSING:
                parser.raise_error(f"the {cls.record.__name__.lower()} needs '{field.name}'", opening)
        return cls.record(**values)

    def print_parameter(self, printer: Printer) -> None:
        entries = [
            f"{field.name} = {self.syntax[field.name].text(value)}"
            for field in fields(self.record)
            if (value := getattr(self.data, field.name)) != field.default
        ]
        printer.print_string(f"<{', '.join(entries)}>")


@irdl_attr_definition
class LayoutAttr(_RecordAttr[Layout]):
    """What a load reads: `axes`, `repeats`, `strides`, `vectorized` and, optionally, `offset`."""

    name = "npu.layout"
    record = Layout
    syntax = _LAYOUT


@irdl_attr_definition
class AccessAttr(_RecordAttr[Access]):
    """How contiguous a load is, as `npu-analyze-loads` found."""

    name = "npu.access"
    record = Access
    syntax = _ACCESS


@irdl_attr_definition
class PlanAttr(_RecordAttr[Plan]):
    """How a device would copy a load, as `npu-analyze-loads{device=…}` planned it."""

    name = "npu.plan"
    record = Plan
    syntax = _PLAN


class SymbolSource(NamedTuple):
    """Says that `symbol` is the size of `axis` of a load's operand number `operand`."""

    symbol: Expr
    operand: int
    axis: int


@irdl_attr_definition
class SymbolsAttr(Data[tuple[SymbolSource, ...]]):
    """Which size of which operand a layout's symbol stands for: `n = operand 1 axis 0`."""

    name = "npu.symbols"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[SymbolSource, ...]:
        def number_after(keyword: str) -> int:
            parser.parse_keyword(keyword)
            return parser.parse_integer(allow_boolean=False, allow_negative=False)

        def entry() -> SymbolSource:
            name = _parse_name(parser)
            parser.parse_punctuation("=")
            return SymbolSource(name, number_after("operand"), number_after("axis"))

        return tuple(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, entry))

    def print_parameter(self, printer: Printer) -> None:
        entries = (f"{name} = operand {operand} axis {axis}" for name, operand, axis in self.data)
        printer.print_string(f"<{', '.join(entries)}>")
