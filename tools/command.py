"""What both commands share: how they fail, and how they find a file's format."""

import sys
from collections.abc import Mapping
from pathlib import Path

from xdsl.utils.exceptions import DiagnosticException

from ..dialects.npu.errors import NpuError, SourceError, caret
from ..dialects.npu.locations import Origin

ONNX_FORMATS = ("onnx", "onnxtxt")


def extension(path: str | None) -> str:
    return Path(path or "").suffix.removeprefix(".").lower()


def describe_error(error: DiagnosticException, input_name: str, sources: Mapping[str, str]) -> str:
    """`sources` holds the text of the files that were read, for showing the line at fault."""
    if isinstance(error, SourceError):
        return str(error)
    if not isinstance(error, NpuError):
        return f"{input_name}: error: {error}"
    line = Origin.of(error.op.location).line if error.op is not None else None
    if line is None:
        place = error.file or (input_name if error.op is not None else None)
        return f"{f'{place}: ' if place else ''}error: {error.problem}"
    file, row, column = line.filename.data, line.line.data, line.column.data
    shown = sources.get(file, "").split("\n")[row - 1 : row]
    return "\n".join(
        [f"{file}:{row}:{column}: error: {error.problem}", *(caret(text, column) for text in shown if text)]
    )


def say(message: str) -> None:
    print(message, file=sys.stderr)
