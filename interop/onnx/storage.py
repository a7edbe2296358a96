"""ONNX files: `.onnx`, its external data, and `.onnxtxt`."""

import os
from collections.abc import Iterator
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import BinaryIO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ...dialects.npu.support.decoding import decode_text
from ...dialects.npu.support.errors import FileError, NpuError
from ...dialects.npu.tensors.data import WeightsFile
from ..files import Staging, portable_name, reading, writing
from . import wire
from .exporter import Export, export_model
from .importer import import_model
from .protos import pb
from .tensors import TensorReader
from .text_form import parse_text_form, text_form

MAX_MODEL_BYTES = 2**31 - 1
"""Protobuf's limit. Past it, weights become external data."""
_PAGE = 4096


def is_text_form(path: Path) -> bool:
    return path.suffix.lower() == ".onnxtxt"


def load_onnx(path: str | os.PathLike[str], *, context: Context | None = None) -> ModuleOp:
    """Read `.onnx` or `.onnxtxt`. Weights stay in their files until they are needed.

    `context` may hold ops of other packages that stand for custom ONNX ops.
    """
    path = Path(path)
    with reading(path) as file:
        return read_onnx(file, path, is_text_form(path), context)


def read_onnx(file: BinaryIO, path: Path, is_text: bool, context: Context | None) -> ModuleOp:
    """`path` names `file` in errors, and its folder holds any external data."""
    weights = None
    try:
        if is_text:
            model = parse_text_form(decode_text(file.read(), str(path)), str(path))
        elif file.seekable() and path.is_file() and os.path.samestat(os.fstat(file.fileno()), path.stat()):
            # A model may be a link into a cache, so its own bytes needn't be in its folder.
            real = Path(os.path.realpath(path))
            (weights := WeightsFile(real.parent, real.name)).hold()
            model = _parse(wire.without_weights(file, weights.size))
        else:
            model = _parse(file.read())
        return import_model(model, TensorReader(path.parent, weights), context)
    except NpuError as error:
        error.file = str(path)
        raise


def _parse(serialised: bytes) -> pb.ModelProto:
    try:
        return pb.ModelProto.FromString(serialised)
    except import_module("google.protobuf.message").DecodeError as error:
        raise FileError(f"it is not an ONNX model, or is damaged: {error}") from None


def save_onnx(module: ModuleOp, path: str | os.PathLike[str], *, opset: int | None = None) -> None:
    """Write the entry function as `.onnx` or `.onnxtxt`, streaming its weights.

    By default the model keeps its opset, which rises only if an op or a type needs that. Past 2 GB the
    weights go to `NAME.data` beside it.
    """
    path = Path(path)
    save_export(export_model(module, opset), path, is_text_form(path))


def save_export(export: Export, path: Path, is_text: bool) -> None:
    with writing(path) as (file, staging):
        write_export(export, file, is_text, staging)


def write_export(export: Export, file: BinaryIO, is_text: bool, staging: Staging | None = None) -> None:
    if is_text:
        file.write(text_form(export.whole()).encode())
        return
    model = export.model
    heads: list[bytes] = []
    for tensor, data in export.weights:
        head = tensor.SerializeToString() + wire.field_header(wire.RAW_DATA, data.nbytes)
        heads.append(wire.field_header(wire.INITIALIZER, len(head) + data.nbytes) + head)
    streamed = sum(map(len, heads)) + sum(data.nbytes for _, data in export.weights)
    graph = model.graph.SerializeToString()
    if len(graph) + streamed + 2**20 > MAX_MODEL_BYTES:
        if staging is None:
            raise FileError("a model past 2 GB needs external data, so it can only be written to a file")
        _write_external_data(export, staging)
        file.write(model.SerializeToString())
        return
    # A message is its fields in any order, so the weights can follow the rest of the graph.
    model.ClearField("graph")
    file.write(model.SerializeToString() + wire.field_header(wire.GRAPH, len(graph) + streamed) + graph)
    for head, (_, data) in zip(heads, export.weights):
        file.write(head)
        data.write_to(file)


def _data_names(model_name: str) -> Iterator[str]:
    return (f"{portable_name(model_name)}{f'.{number}' if number else ''}.data" for number in count())


def _write_external_data(export: Export, staging: Staging) -> None:
    file, temporary = staging.create()
    offsets: list[int] = []
    position = 0
    with file:
        for _, data in export.weights:
            # Runtimes can map a weight into memory only if it starts on a page.
            padding = -position % _PAGE if data.nbytes >= _PAGE else 0
            file.write(bytes(padding))
            offsets.append(position + padding)
            data.write_to(file)
            position += padding + data.nbytes
    location = staging.name_companion(temporary, _data_names(staging.path.name))
    for offset, (tensor, data) in zip(offsets, export.weights):
        tensor.data_location = pb.TensorProto.EXTERNAL
        for key, value in (("location", location), ("offset", offset), ("length", data.nbytes)):
            tensor.external_data.add(key=key, value=str(value))
        export.model.graph.initializer.append(tensor)
