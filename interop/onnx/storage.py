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
from ...dialects.npu.support.progress import counted
from ...dialects.npu.support.reads import note_read
from ...dialects.npu.tensors.data import WeightsFile
from ..files import Staging, portable_name
from . import wire
from .exporter import Export
from .importer import import_model
from .notes import note_unknown_fields
from .protos import pb
from .tensors import TensorReader
from .text_form import parse_text_form, text_form
from .walking import nested

MAX_MODEL_BYTES = 2**31 - 1
"""Protobuf's limit. Past it, weights become external data."""
_PAGE = 4096


def read_onnx(file: BinaryIO, path: Path, is_text: bool, context: Context | None) -> ModuleOp:
    """The module for the model in `file`. Weights stay in their files until they are needed.

    `path` names `file` in errors, and its folder holds any external data. `context` may hold ops of other
    packages that stand for custom ONNX ops.
    """
    weights = listings = None
    try:
        if is_text:
            model = parse_text_form(decode_text(file.read(), str(path)), str(path))
        elif _is_file_at(file, path):
            # A model may be a link into a cache, so its own bytes needn't be in its folder.
            real = Path(os.path.realpath(path))
            weights = WeightsFile(real.parent, real.name, is_model=True)
            weights.hold()
            serialised, listings = wire.without_weights(file, weights.size)
            model = _parse(serialised)
        else:
            model = _parse(file.read())
        _note_unused_data(model, path.parent)
        module = import_model(model, TensorReader(path.parent, weights, listings), context)
        note_unknown_fields(model, module.attributes)
        return module
    except NpuError as error:
        error.file = str(path)
        raise


def _note_unused_data(model: pb.ModelProto, folder: Path) -> None:
    """Count as read the data files of the parts that import may skip. The original still needs them."""
    for tensor in nested(pb.TensorProto, (*model.functions, *model.training_info)):
        for entry in tensor.external_data:
            if entry.key == "location" and "\0" not in (name := os.fsdecode(entry.value)):
                note_read(folder / name)


def _is_file_at(file: BinaryIO, path: Path) -> bool:
    """Whether `file` is the regular file at `path`, from which weights can be read later."""
    return file.seekable() and path.is_file() and os.path.samestat(os.fstat(file.fileno()), path.stat())


def _parse(serialised: bytes) -> pb.ModelProto:
    try:
        return pb.ModelProto.FromString(serialised)
    except import_module("google.protobuf.message").DecodeError as error:
        raise FileError(f"it is not an ONNX model, or is damaged: {error}") from None


def write_export(export: Export, file: BinaryIO, is_text: bool, staging: Staging | None) -> None:
    """Write a model to `file`, streaming its weights. Past 2 GB they go to a data file in `staging`."""
    if is_text:
        file.write(text_form(export.whole(), export.dropped).encode())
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
    for head, (_, data) in zip(heads, counted(export.weights, "weights")):
        file.write(head)
        data.write_to(file)


def _data_names(model_name: str) -> Iterator[str]:
    """The names to try for external data: NAME.data, NAME.1.data and so on."""
    return (f"{portable_name(model_name)}{f'.{number}' if number else ''}.data" for number in count())


def _write_external_data(export: Export, staging: Staging) -> None:
    """Write the weights to one data file, and add initializers that point into it to the model."""
    file, temporary = staging.create()
    offsets: list[int] = []
    position = 0
    with file:
        for _, data in counted(export.weights, "weights"):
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
