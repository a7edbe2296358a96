"""What both commands share: how they fail, and how they find a file's format."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import DiagnosticException

from ..dialects.npu.support.errors import FileError, NpuError, SourceError, caret, one_screen
from ..dialects.npu.support.locations import Origin
from ..dialects.npu.tensors.data import FileData

ONNX_FORMATS = ("onnx", "onnxtxt")


def extension(path: str | None) -> str:
    return Path(path or "").suffix.removeprefix(".").lower()


def protect_inputs(module: ModuleOp, inputs: Iterable[str | None], outputs: Iterable[str | None]) -> None:
    """Refuse an output that names one of `inputs`, or a file that holds weights of `module`."""
    if existing := [path for path in outputs if path and os.path.isfile(path)]:
        from ..interop.mlir.writing import weights_of

        read = {*inputs, *(data.file.path for data in weights_of(module) if isinstance(data, FileData))}
        for path in existing:
            if any(source and os.path.isfile(source) and os.path.samefile(source, path) for source in read):
                raise FileError(f"can't write '{path}': it holds the input or its weights; give another name")


def describe_error(error: DiagnosticException, input_name: str, sources: Mapping[str, str]) -> str:
    """`sources` holds the text of the files that were read, for showing the line at fault."""
    if isinstance(error, SourceError):
        return str(error)
    if not isinstance(error, NpuError):
        return f"{input_name}: error: {one_screen(str(error))}"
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
