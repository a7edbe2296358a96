"""What both commands share: how they describe an error, and how they keep their inputs safe."""

import os
import sys
from collections.abc import Iterable

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import DiagnosticException

from ..dialects.npu.support.errors import FileError, NpuError, SourceError, caret, one_screen
from ..dialects.npu.support.locations import Origin
from ..dialects.npu.tensors.data import FileData
from ..interop.formats import Source


def protect_inputs(module: ModuleOp, inputs: Iterable[str | None], outputs: Iterable[str | None]) -> None:
    """Refuse an output that names one of `inputs`, or a file that holds weights of `module`."""
    if existing := [path for path in outputs if path and os.path.isfile(path)]:
        from ..interop.mlir.writing import weights_of

        weights_files = {data.file.path for data in weights_of(module) if isinstance(data, FileData)}
        read = [path for path in (*inputs, *weights_files) if path and os.path.isfile(path)]
        for path in existing:
            if any(os.path.samefile(source, path) for source in read):
                raise FileError(f"can't write '{path}': it holds the input or its weights; give another name")


def describe_error(error: DiagnosticException, source: Source) -> str:
    """The message for `error`, with its place in `source` and the line at fault where those are known."""
    if isinstance(error, SourceError):
        return str(error)
    if not isinstance(error, NpuError):
        return f"{source.name}: error: {one_screen(str(error))}"
    message = f"error: {error.problem}"
    if error.op is None:
        return f"{error.file}: {message}" if error.file else message
    line = Origin.of(error.op.location).line
    if line is None:
        return f"{error.file or source.name}: {message}"
    file, row, column = line.filename.data, line.line.data, line.column.data
    shown = source.text.split("\n")[row - 1 : row] if file == source.name else []
    return "\n".join([f"{file}:{row}:{column}: {message}", *(caret(text, column) for text in shown if text)])


def say(message: str) -> None:
    """Print a line on standard error."""
    print(message, file=sys.stderr)
