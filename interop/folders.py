"""Writes a folder of files that a manifest lists, so that a fault leaves the old folder as it was."""

import json
import shutil
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from ..dialects.npu.support.errors import FileError
from ..dialects.npu.support.text import printable
from .protection import Protection

_TEMPORARY = ".npu-"


@dataclass(frozen=True)
class OutputFolder:
    """A folder that may be missing, empty, or hold only what an earlier run wrote there."""

    path: Path
    manifest: str
    """The name of the JSON file that lists the others."""
    listed_files: Callable[[Any], Iterable[str]]
    """Gives the names that a manifest lists, and raises for other JSON. A `NAME.data` goes with each."""

    def check(self, protection: Protection) -> list[Path]:
        """The files that writing would replace. Raises FileError if that would lose anything else."""
        try:
            held = sorted(self.path.iterdir()) if self.path.exists() else []
        except OSError as error:
            raise self._error(error.strerror or str(error)) from None
        if not self.path.absolute().parent.is_dir():
            raise self._error("the folder that it is in doesn't exist")
        protection.require_no_output_in(self.path)
        ours = self._earlier_names()
        replaced = [file for file in held if not file.name.startswith(_TEMPORARY)]
        for file in replaced:
            if file.name not in ours or not file.is_file():
                problem = f"it holds other files, such as '{printable(file.name)}'"
                raise self._error(f"{problem}; name a new or an empty folder")
            protection.require_unread(file)
        return replaced

    def _earlier_names(self) -> set[str]:
        try:
            names = list(self.listed_files(json.loads((self.path / self.manifest).read_bytes())))
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            return set()
        return {self.manifest, *(f"{name}{suffix}" for name in names for suffix in ("", ".data"))}

    def _error(self, problem: str) -> FileError:
        return FileError(f"can't write the folder '{self.path}': {problem}")

    @contextmanager
    def writing(self, protection: Protection) -> Generator[Path]:
        """A temporary folder to write the files to. They replace the old ones if the block ends well."""
        self.check(protection)
        is_new, staging = not self.path.exists(), None
        try:
            # Inside the folder, since that may be a mount point or the current one, which can't be renamed.
            self.path.mkdir(exist_ok=True)
            yield (staging := Path(mkdtemp(".tmp", _TEMPORARY, self.path)))
            # The manifest goes first and comes last, so it never lists a mixture of old and new files.
            for old in sorted(self.check(protection), key=lambda file: file.name != self.manifest):
                old.unlink()
            for new in sorted(staging.iterdir(), key=lambda file: file.name == self.manifest):
                new.replace(self.path / new.name)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise self._error(error.strerror or str(error)) from None
        finally:
            if staging is not None:
                shutil.rmtree(staging, ignore_errors=True)
            if is_new:
                with suppress(OSError):  # It isn't empty if all went well.
                    self.path.rmdir()
