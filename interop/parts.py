"""The folder of a partitioned model: an ONNX file for each part, and `parts.json`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from xdsl.dialects.builtin import ModuleOp

from ..dialects.npu.core.graphs import opset_of
from ..dialects.npu.support.errors import NpuError
from ..dialects.npu.support.progress import counted
from .files import writing
from .folders import OutputFolder
from .onnx.exporter import DEFAULT_OPSET, export_model
from .onnx.storage import write_export

MANIFEST = "parts.json"
FORMAT_VERSION = 1


class Part(NamedTuple):
    """One part of a model, and where it runs."""

    engine: Literal["device", "host"]
    module: ModuleOp


def parts_folder(path: Path) -> OutputFolder:
    """The folder at `path`, as the place for a model's parts."""
    return OutputFolder(path, MANIFEST, _listed_files)


def _listed_files(manifest: Any) -> Iterator[str]:
    if manifest["format_version"] != FORMAT_VERSION:
        raise ValueError("it has another format")
    return (part["file"] for part in manifest["parts"])


def write_parts(parts: Sequence[Part], folder: Path, device_opset: int | None) -> list[Path]:
    """Write the parts and their manifest into the empty `folder`, and return the parts' files in order.

    Raises NpuError if a part for the device needs a later opset than `device_opset`.
    """
    files = [folder / f"{number}-{part.engine}.onnx" for number, part in enumerate(parts)]
    for part, path in zip(counted(parts, "parts"), files):
        is_open = opset_of(part.module) is None and (device_opset or DEFAULT_OPSET) < DEFAULT_OPSET
        export = export_model(part.module, device_opset if is_open else None)
        if part.engine == "device" and export.opset > (device_opset or export.opset):
            needs = f"the device reads opsets up to {device_opset}, and its part is at {export.opset}"
            raise NpuError(f"{needs}; add --fit, or --opset {device_opset}")
        with writing(path) as (file, staging):
            write_export(export, file, False, staging)
    entries = [{"file": path.name, "engine": part.engine} for part, path in zip(parts, files)]
    with writing(folder / MANIFEST) as (file, _):
        file.write(
            json.dumps({"format_version": FORMAT_VERSION, "parts": entries}, indent=2).encode() + b"\n"
        )
    return files
