"""What the commands share: how they describe an error, and where they show progress."""

import sys
from contextlib import AbstractContextManager, nullcontext

from xdsl.utils.exceptions import DiagnosticException

from ..dialects.npu.support.errors import NpuError, SourceError, caret, one_screen
from ..dialects.npu.support.locations import Origin
from ..interop.formats import Source


def describe_error(error: DiagnosticException, source: Source, label: str = "error") -> str:
    """The message for `error`, with its place in `source` and the line at fault where those are known."""
    if isinstance(error, SourceError):
        return error.labelled(label)
    if not isinstance(error, NpuError):
        return f"{source.name}: {label}: {one_screen(str(error))}"
    message = f"{label}: {error.problem}"
    if error.op is None:
        return f"{error.file}: {message}" if error.file else message
    line = Origin.of(error.op.location).line
    if line is None:
        return f"{error.file or source.name}: {message}"
    file, row, column = line.filename.data, line.line.data, line.column.data
    shown = source.text.split("\n")[row - 1 : row] if file == source.name else []
    return "\n".join([f"{file}:{row}:{column}: {message}", *(caret(text, column) for text in shown if text)])


def showing_progress() -> AbstractContextManager[None]:
    """A context whose work, if it takes long, gets a progress bar on a terminal."""
    if not sys.stderr.isatty():
        return nullcontext()
    from .progress_bar import progress_bar

    return progress_bar()


def say(message: str) -> None:
    """Print a line on standard error."""
    print(message, file=sys.stderr)
