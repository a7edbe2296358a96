"""The exceptions that library code raises."""

import unicodedata
from typing import Self

from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException, VerifyException

from .locations import SourceNode, describe_op
from .text import printable

_CONTEXT = 80
_MAX_LINES, _MAX_LINE = 12, 600


class NpuError(DiagnosticException):
    """Bad input. `op`, or during import `node`, is what is at fault, where that is known."""

    def __init__(self, message: str, op: Operation | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.op = op
        self.node: SourceNode | None = None
        self.file: str | None = None

    def at(self, op: Operation) -> Self:
        """Blame `op`, unless an inner op is blamed already. Returns the error."""
        if self.op is None:
            self.op = op
        return self

    def at_node(self, node: SourceNode) -> Self:
        """Blame an ONNX node that has no op yet, unless an op or a node is blamed already."""
        if self.op is None and self.node is None:
            self.node, self.message = node, f"{node}: {self.message}"
        return self

    @property
    def problem(self) -> str:
        """The op and the message, without the file."""
        where = "" if self.op is None else f"{_shortened(describe_op(self.op))}: "
        return where + one_screen(self.message)

    def __str__(self) -> str:
        return self.problem if self.file is None else f"{self.file}: {self.problem}"


class OpError(NpuError, VerifyException):
    """An op breaks its own rules."""


class RunError(NpuError):
    """A function can't run on the arrays it was given."""


class UnrunnableError(RunError):
    """The interpreter can't run an op, whatever the inputs are."""


class FileError(NpuError):
    """A file can't be read or written, or doesn't hold what it should."""


class UnreadableError(FileError):
    """A file that was named can't be opened or read at all, so the error says nothing about a model."""


class LimitError(NpuError):
    """Input is past one of the stated limits."""


class SourceError(FileError):
    """Text that can't be parsed. The error prints its file, line and column, and marks the place."""

    def __init__(self, message: str, file: str, text: str, position: int, first_line: int = 1) -> None:
        super().__init__(message)
        position = min(position, len(text))
        start, end = text.rfind("\n", 0, position) + 1, text.find("\n", position)
        self.file = file
        self.line = text.count("\n", 0, position) + first_line
        self.column = position - start + 1
        self.line_text = text[start : len(text) if end < 0 else end]

    def labelled(self, label: str) -> str:
        """The error's text, with `label` between the place and the message."""
        place = f"{self.file}:{self.line}:{self.column}"
        return f"{place}: {label}: {self.problem}\n{caret(self.line_text, self.column)}"

    def __str__(self) -> str:
        return self.labelled("error")


def _shortened(line: str) -> str:
    line, half = printable(line), _MAX_LINE // 2
    return line if len(line) <= _MAX_LINE else f"{line[:half]} ... {line[-half:]}"


def one_screen(message: str) -> str:
    """`message` cut to a few printable lines, since the input that it quotes may hold anything."""
    lines = message.split("\n")
    return "\n".join(map(_shortened, lines if len(lines) <= _MAX_LINES else [*lines[:_MAX_LINES], "..."]))


def caret(line: str, column: int) -> str:
    """The line, or the part of a long one around `column`, and a mark under that column."""
    start = max(column - 1 - _CONTEXT, 0) if len(line) > 2 * _CONTEXT else 0
    shown = "".join(c if c.isprintable() else " " for c in line[start : start + 2 * _CONTEXT])
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in shown[: column - 1 - start])
    return f"{shown}\n{' ' * (column - 1 - start + wide)}^"
