"""Reading and writing modules. A file's extension picks its format."""

import os
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ..devices import Device
from ..dialects.npu.core.graphs import opset_of
from ..dialects.npu.core.verify import verify
from ..dialects.npu.support.errors import NpuError
from ..dialects.npu.support.reads import recording_reads
from ..interop.context import create_context
from ..interop.formats import Destination, FileFormat, Source, format_of, read_model
from ..interop.mlir import parse_mlir, print_mlir
from ..interop.onnx import exporter
from ..interop.onnx.protos import pb
from ..interop.protection import Protection
from ..interop.style import Style


class _Loaded(NamedTuple):
    """Where a module came from: the model's file and format, and the files that hold its weights."""

    model: Path
    file_format: FileFormat
    weights: set[Path]


_loaded: WeakKeyDictionary[ModuleOp, _Loaded] = WeakKeyDictionary()


def load(path: str | os.PathLike[str], context: Context | None = None) -> ModuleOp:
    """Read and verify `.onnx`, `.onnxtxt` or MLIR text. Weights stay in their files until they are needed."""
    loaded = _Loaded(Path(path).absolute(), format_of(path), set())
    with recording_reads(loaded.weights):
        module = read_model(Source(os.fspath(path), context))
    _loaded[module] = loaded
    return module


def parse(text: str, context: Context | None = None) -> ModuleOp:
    """Parse and verify MLIR text."""
    module = parse_mlir(text, context or create_context())
    verify(module)
    return module


def save(module: ModuleOp, path: str | os.PathLike[str], *, opset: int | None = None) -> None:
    """Write `.onnx`, `.onnxtxt`, or MLIR text with its weights file. A failure leaves any old file as it was.

    ONNX keeps the module's own opset, unless `opset` gives another; `module` stays as it is. `path` may be
    the model that was loaded, but a file that holds that model's weights is refused with a FileError.
    """
    file_format = format_of(path)
    if opset is not None and not file_format.is_onnx:
        raise NpuError(f"an opset needs ONNX output, but '{path}' is MLIR text")
    protection = Protection([Path(path)])
    if (loaded := _loaded.get(module)) is not None:
        protection.reads.update(loaded.weights, [] if loaded.file_format is file_format else [loaded.model])
    protection.check()
    # A module that was cloned or parsed shows where its weights lie as they are read.
    with recording_reads(protection.reads):
        file_format.write(
            [_lowered(module, opset)], Destination(os.fspath(path), opset, protection=protection)
        )


def to_proto(module: ModuleOp, *, opset: int | None = None) -> pb.ModelProto:
    """The entry function as an ONNX model, with every weight in memory. `opset` is as for `save`."""
    return exporter.to_proto(_lowered(module, opset), opset=opset)


def _lowered(module: ModuleOp, opset: int | None) -> ModuleOp:
    """A copy of `module` without what `opset` lacks, if that is below the module's own. Else `module`."""
    if opset is None or opset >= (opset_of(module) or 0):
        return module
    from ..passes.fit.opset import SetOpsetPass

    SetOpsetPass(opset).apply_to_graph(copy := module.clone())
    return copy


def save_parts(module: ModuleOp, device: Device, folder: str | os.PathLike[str]) -> None:
    """Write the parts that `device` and the host run, and `parts.json`, as `npu-opt --partition` does.

    `folder` must be new, empty, or hold only earlier parts. A failure leaves it as it was.
    """
    from ..interop.parts import parts_folder, write_parts
    from ..passes.fit.partition.parts import split_module

    protection = _protecting_sources(module)
    with recording_reads(protection.reads), parts_folder(Path(folder)).writing(protection) as staging:
        write_parts(split_module(module, device), staging, device.abilities.opset)


def save_ascend(module: ModuleOp, device: Device, folder: str | os.PathLike[str]) -> None:
    """Write kernels for Huawei's compiler, and `program.json`, as `npu-opt --emit-ascend` does.

    Kernels and a memory plan that `module` lacks are made on a copy. `folder` is as for `save_parts`.
    """
    from ..interop.ascend import program_folder, write_program
    from ..passes.kernels.ascend.program import build_program

    protection = _protecting_sources(module)
    with recording_reads(protection.reads), program_folder(Path(folder)).writing(protection) as staging:
        write_program(build_program(module, device), staging)


def _protecting_sources(module: ModuleOp) -> Protection:
    """A protection for the files that `module` was loaded from."""
    return Protection(inputs=source_files(module))


def source_files(module: ModuleOp) -> list[Path]:
    """The model that `module` was loaded from, and the files of its weights. Empty if it wasn't loaded."""
    loaded = _loaded.get(module)
    return [] if loaded is None else [loaded.model, *loaded.weights]


def to_text(module: ModuleOp, *, generic: bool = False) -> str:
    """The module as `npu-opt` prints it, with ONNX's names as locations."""
    return print_mlir(module, Style(generic))
