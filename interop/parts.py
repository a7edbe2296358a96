"""The folder of a partitioned model: an ONNX file for each part, and `parts.json`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from xdsl.dialects.builtin import ModuleOp

from .files import writing
from .folders import OutputFolder
from .formats import FORMATS, Destination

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
    return (part["file"] for part in manifest["parts"])


def write_parts(parts: Sequence[Part], folder: Path) -> list[Path]:
    """Write the parts and their manifest into the empty `folder`, and return the parts' files in order."""
    files = [folder / f"{number}-{part.engine}.onnx" for number, part in enumerate(parts)]
    for part, path in zip(parts, files):
        FORMATS["onnx"].write([part.module], Destination(str(path)))
    entries = [{"file": path.name, "engine": part.engine} for part, path in zip(parts, files)]
    with writing(folder / MANIFEST) as (file, _):
        file.write(
            json.dumps({"format_version": FORMAT_VERSION, "parts": entries}, indent=2).encode() + b"\n"
        )
    return files
