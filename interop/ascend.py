"""The folder of an Ascend program: its kernels, its host steps, its weights, and `program.json`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from xdsl.dialects.builtin import ModuleOp

from ..dialects.npu.support.progress import counted
from ..dialects.npu.tensors.data import TensorData
from .files import writing
from .folders import OutputFolder
from .formats import Destination, format_of

MANIFEST = "program.json"
WEIGHTS_FILE = "weights.bin"
HOST_FILE = "host.mlir"
FORMAT_VERSION = 1


class Program(NamedTuple):
    """All that the folder holds."""

    manifest: Mapping[str, object]
    """The contents of `program.json`, without the list of files."""
    kernels: Mapping[str, str]
    """The text of each kernel, by the name of its file."""
    host: ModuleOp | None
    weights: Mapping[TensorData, int]
    """Each constant's offset in the weights file, in ascending order."""
    weights_bytes: int


def program_folder(path: Path) -> OutputFolder:
    """The folder at `path`, as the place for a program."""
    return OutputFolder(path, MANIFEST, _listed_files)


def _listed_files(manifest: Any) -> Iterator[str]:
    if manifest["format_version"] != FORMAT_VERSION:
        raise ValueError("it has another format")
    return iter(manifest["files"])


def write_program(program: Program, folder: Path) -> None:
    """Write the files of `program` into the empty `folder`. Weights are copied a piece at a time."""
    for name, text in program.kernels.items():
        (folder / name).write_bytes(text.encode())
    with writing(folder / WEIGHTS_FILE) as (file, _):
        for data, offset in counted(program.weights.items(), "weights"):
            _pad(file, offset)
            if data.dtype.is_packed:
                file.writelines(chunk.tobytes() for chunk in data.flat_chunks())
            else:
                data.write_to(file)
        _pad(file, program.weights_bytes)
    if program.host is not None:
        format_of(HOST_FILE).write([program.host], Destination(str(folder / HOST_FILE)))
    manifest = {**program.manifest, "files": sorted(path.name for path in folder.iterdir())}
    with writing(folder / MANIFEST) as (file, _):
        file.write(_json_text(manifest).encode())


def _pad(file: BinaryIO, size: int) -> None:
    file.write(bytes(size - file.tell()))


def _json_text(manifest: Mapping[str, object]) -> str:
    """`manifest` as JSON, with a line for each key, and for each step, buffer, input and output."""

    def text(value: object) -> str:
        items = cast("list[object]", value) if isinstance(value, list) else []
        if not items or not isinstance(items[0], dict):
            return json.dumps(value)
        return "[\n" + ",\n".join(f"    {json.dumps(item)}" for item in items) + "\n  ]"

    return "{\n" + ",\n".join(f'  "{key}": {text(value)}' for key, value in manifest.items()) + "\n}\n"
