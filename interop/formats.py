"""The table of model file formats. A format's own code is imported only when a file needs it."""

import os
import shutil
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Dialect

from ..dialects.npu.core.verify import verify
from ..dialects.npu.support.decoding import decode_text
from ..dialects.npu.support.progress import stage
from .context import create_context
from .files import Approval, Staging, reading, writing
from .protection import Protection
from .style import Style

SEPARATOR = "// -----"
"""Stands between the chunks of a text that holds several modules."""

Reader: TypeAlias = Callable[[], ModuleOp]
"""Reads one module. Each chunk has its own, so that a fault in one needn't stop the others."""

Chunk: TypeAlias = ModuleOp | str
"""A module to write, or a diagnostic that stands in its place."""


@dataclass
class Source:
    """A file to read a model from, and how to read it."""

    path: str | None
    """None for standard input."""
    context: Context | None = None
    """By default, MLIR text is read with every installed dialect."""
    verifies: bool = True
    implicit_module: bool = True
    splits: bool = False
    """Whether MLIR text is split into chunks at each SEPARATOR."""
    text: str = field(default="", init=False)
    """The MLIR text once it is read, for showing the line at fault."""
    copy: Path | None = field(default=None, init=False)
    """The temporary file that is read in place of a pipe, within `readable_twice`."""

    @property
    def name(self) -> str:
        """What messages call the file."""
        return "stdin" if self.path is None else self.path

    def open(self) -> AbstractContextManager[BinaryIO]:
        """The file or standard input, as bytes."""
        path = self.copy or self.path
        return nullcontext(sys.stdin.buffer) if path is None else reading(Path(path))

    @contextmanager
    def readable_twice(self) -> Generator[None]:
        """Keep a copy of standard input or a pipe while the block runs. A regular file needs none."""
        if self.path is not None and os.path.isfile(self.path):
            yield
            return
        from tempfile import TemporaryDirectory

        with TemporaryDirectory(prefix="npu-") as folder:
            with self.open() as stream, Path(folder, "input").open("wb") as file:
                shutil.copyfileobj(stream, file)
            self.copy = Path(folder, "input")
            yield

    def chunks(self) -> Iterator[tuple[str, int]]:
        """Each chunk of the text that was read, with the number of its first line."""
        line = 1
        for text in self.text.split(SEPARATOR) if self.splits else [self.text]:
            yield text, line
            line += text.count("\n")

    def verified(self, module: ModuleOp) -> ModuleOp:
        """`module`, after verifying it unless `verifies` is off."""
        if self.verifies:
            verify(module)
        return module


@dataclass(frozen=True)
class Destination:
    """A file to write a model to, and how to write it."""

    path: str | None
    """None for standard output."""
    opset: int | None = None
    style: Style | None = None
    dialects: Sequence[Dialect] = ()
    """The dialects whose resources are printed after MLIR text."""
    ending: str = ""
    """What follows each module of MLIR text."""
    protection: Protection | None = None
    """The files that the model and its weights must not replace."""
    approve: Approval | None = None
    opset_advice: str = ""
    """Ends the note which says that the opset rose."""

    @contextmanager
    def open(self) -> Generator[tuple[BinaryIO, Staging | None]]:
        """The stream to write to, and the staging for weights files if it is a regular file."""
        if self.path is None:
            sys.stdout.flush()
            yield sys.stdout.buffer, None
        else:
            with writing(Path(self.path), self.protection, self.approve) as (file, staging):
                yield file, staging if staging.is_file else None


class FileFormat(NamedTuple):
    """One row of the table."""

    readers: Callable[[Source], list[Reader]]
    """Returns a reader for each chunk of a source."""
    write: Callable[[Sequence[Chunk], Destination], Sequence[str] | None]
    """Writes the chunks, and returns any notes for the user."""
    is_onnx: bool = False
    """Whether a file has an opset, and holds exactly one model."""
    is_binary: bool = False


def join_chunks(chunks: Sequence[Chunk], text_of: Callable[[ModuleOp], str]) -> str:
    """The chunks as one text, with each module as `text_of` prints it."""
    return f"{SEPARATOR}\n".join(chunk if isinstance(chunk, str) else text_of(chunk) for chunk in chunks)


def _mlir_readers(source: Source) -> list[Reader]:
    from .mlir import parse_mlir

    with source.open() as file:
        source.text = decode_text(file.read(), source.name)
    context = source.context or create_context()

    def read(text: str, line: int) -> ModuleOp:
        with stage("reading"):
            module = parse_mlir(
                text, context, source.name, first_line=line, implicit_module=source.implicit_module
            )
            return source.verified(module)

    return [partial(read, text, line) for text, line in source.chunks()]


def _write_mlir(chunks: Sequence[Chunk], to: Destination) -> None:
    from .mlir.writing import print_mlir, write_weights

    modules = [chunk for chunk in chunks if isinstance(chunk, ModuleOp)]
    with to.open() as (file, staging):
        places = write_weights(modules, staging) if staging else None
        text = join_chunks(
            chunks, lambda module: print_mlir(module, to.style, to.dialects, places) + to.ending
        )
        file.write(text.encode())


def _onnx_format(*, is_text: bool) -> FileFormat:
    def read(source: Source) -> ModuleOp:
        from .onnx.storage import read_onnx

        # Import checks each op as it builds it, so there is nothing left to verify.
        # Waiting for a pipe is no work, and the command that fills it may be showing its own.
        with source.open() as file, stage("reading") if file.seekable() else nullcontext():
            return read_onnx(file, Path(source.name), is_text, source.context)

    def readers(source: Source) -> list[Reader]:
        return [partial(read, source)]

    def write(chunks: Sequence[Chunk], to: Destination) -> Sequence[str]:
        from .onnx.exporter import export_model
        from .onnx.storage import write_export

        (module,) = (chunk for chunk in chunks if isinstance(chunk, ModuleOp))
        export = export_model(module, to.opset)
        with to.open() as (file, staging):
            write_export(export, file, is_text, staging)
        if export.raised_by is None:
            return export.dropped
        rise = f"the opset rose to {export.opset}, because {export.raised_by.message}"
        return [rise + to.opset_advice, *export.dropped]

    return FileFormat(readers, write, is_onnx=True, is_binary=not is_text)


MLIR = FileFormat(_mlir_readers, _write_mlir)
FORMATS = {"mlir": MLIR, "onnx": _onnx_format(is_text=False), "onnxtxt": _onnx_format(is_text=True)}
"""Each format by its name, which is also its extension."""


def extension(path: str | os.PathLike[str] | None) -> str:
    """The extension in lower case and without its dot, or "" if there is none."""
    return Path(path or "").suffix.removeprefix(".").lower()


def format_of(path: str | os.PathLike[str] | None) -> FileFormat:
    """The format that the extension of `path` names, or else MLIR text."""
    return FORMATS.get(extension(path), MLIR)


def read_model(source: Source) -> ModuleOp:
    """The one module in `source`, read in the format of its extension."""
    (read,) = format_of(source.path).readers(source)
    return read()
