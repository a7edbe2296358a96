"""Parses text so that every op knows its line, and every failure has a place."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr, ModuleOp, StringAttr, UnknownLoc
from xdsl.ir import Operation, Region
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ...dialects.npu.support.errors import NpuError, SourceError
from ...dialects.npu.support.limits import MAX_NESTING
from ...dialects.npu.support.locations import Origin, line_location
from ...dialects.npu.support.xdsl_private import current_token
from .lexer import Lexer
from .upstream import UpstreamParser


class _LocatingParser(UpstreamParser):
    """Adds each op's line to its location, and limits how deep regions nest."""

    def __init__(self, context: Context, text: str, name: str, first_line: int) -> None:
        super().__init__(context, Lexer(Input(text, name)))
        self._file = StringAttr(name)
        self._line, self._counted_to = first_line, 0
        self._depth = 0

    def parse_operation(self) -> Operation:
        start, text = self.pos, self.lexer.input.content
        self._line += text.count("\n", self._counted_to, start)
        self._counted_to = start
        # Looking back only so far keeps a file without line breaks linear.
        line_start = text.rfind("\n", max(start - 4096, 0), start)
        line = line_location(self._file, self._line, start - line_start)
        op = super().parse_operation()
        if type(op.location) is UnknownLoc:
            op.location = line
        elif (origin := Origin.of(op.location)).line is None:
            op.location = origin._replace(line=line).location()
        return op

    def parse_optional_location(self) -> LocationAttr | None:
        may_be_keyword = current_token(self).kind is MLIRTokenKind.BARE_IDENT
        return super().parse_optional_location() if may_be_keyword else None

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        if self._depth >= MAX_NESTING:
            self.raise_error(f"regions nest deeper than the limit of {MAX_NESTING}")
        self._depth += 1
        region = super().parse_optional_region(arguments)
        self._depth -= 1
        return region

    def parse_whole(self, implicit_module: bool) -> ModuleOp:
        """The module that the whole text holds. Empty text and trailing text are errors."""
        if current_token(self).kind is MLIRTokenKind.EOF:
            self.raise_error("there is no op to read")
        module = self.parse_module(implicit_module)
        if current_token(self).kind is not MLIRTokenKind.EOF:
            self.raise_error("expected the end of the input")
        return module


def parse_mlir(
    text: str, context: Context, name: str = "<text>", *, first_line: int = 1, implicit_module: bool = True
) -> ModuleOp:
    """The module in `text`, not yet verified. Weights are looked up beside `name`. Raises SourceError."""
    parser = None
    try:
        parser = _LocatingParser(context, text, name, first_line)
        return parser.parse_whole(implicit_module)
    except ParseError as error:
        raise SourceError(error.msg, name, text, error.span.start, first_line) from None
    except RecursionError:
        problem = "types or attributes nest too deeply"
    except NpuError as error:
        problem = error.message
    except Exception as error:  # xDSL reports a bad builtin type or attribute with any exception at all.
        problem = next(iter(str(error).splitlines()), "") or f"this can't be parsed ({type(error).__name__})"
    raise SourceError(problem, name, text, parser.pos if parser else 0, first_line)
