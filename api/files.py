"""Reading and writing modules. A file's extension picks its format."""

import os
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ..dialects.npu.core.verify import verify
from ..dialects.npu.support.errors import NpuError
from ..interop.mlir import load_mlir, parse_mlir, print_mlir, save_mlir
from ..interop.mlir.writing import Style
from ..interop.onnx.storage import load_onnx, save_onnx
from .context import create_context


def _is_onnx(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in (".onnx", ".onnxtxt")


def load(path: str | os.PathLike[str], context: Context | None = None) -> ModuleOp:
    """Read and verify `.onnx`, `.onnxtxt` or MLIR text. Weights stay in their files until they are needed."""
    if _is_onnx(path):
        return load_onnx(path, context=context)
    module = load_mlir(path, context or create_context())
    verify(module)
    return module


def parse(text: str, context: Context | None = None) -> ModuleOp:
    """Parse and verify MLIR text."""
    module = parse_mlir(text, context or create_context())
    verify(module)
    return module


def save(module: ModuleOp, path: str | os.PathLike[str], *, opset: int | None = None) -> None:
    """Write `.onnx`, `.onnxtxt`, or MLIR text with its weights file. A failure leaves any old file as it was.

    ONNX keeps the module's own opset, unless `opset` raises it.
    """
    if _is_onnx(path):
        save_onnx(module, path, opset=opset)
    elif opset is not None:
        raise NpuError(f"an opset needs ONNX output, but '{path}' is MLIR text")
    else:
        save_mlir(module, path)


def to_text(module: ModuleOp, *, generic: bool = False) -> str:
    """The module as `npu-opt` prints it, with ONNX's names as locations."""
    return print_mlir(module, Style(generic))
