"""Reading and writing modules. A file's extension picks its format."""

import os

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ..dialects.npu.core.verify import verify
from ..dialects.npu.support.errors import NpuError
from ..interop.context import create_context
from ..interop.formats import Destination, Source, format_of, read_model
from ..interop.mlir import parse_mlir, print_mlir
from ..interop.style import Style


def load(path: str | os.PathLike[str], context: Context | None = None) -> ModuleOp:
    """Read and verify `.onnx`, `.onnxtxt` or MLIR text. Weights stay in their files until they are needed."""
    return read_model(Source(os.fspath(path), context))


def parse(text: str, context: Context | None = None) -> ModuleOp:
    """Parse and verify MLIR text."""
    module = parse_mlir(text, context or create_context())
    verify(module)
    return module


def save(module: ModuleOp, path: str | os.PathLike[str], *, opset: int | None = None) -> None:
    """Write `.onnx`, `.onnxtxt`, or MLIR text with its weights file. A failure leaves any old file as it was.

    ONNX keeps the module's own opset, unless `opset` raises it.
    """
    file_format = format_of(path)
    if opset is not None and not file_format.is_onnx:
        raise NpuError(f"an opset needs ONNX output, but '{path}' is MLIR text")
    file_format.write([module], Destination(os.fspath(path), opset))


def to_text(module: ModuleOp, *, generic: bool = False) -> str:
    """The module as `npu-opt` prints it, with ONNX's names as locations."""
    return print_mlir(module, Style(generic))
