"""Opens files for reading, and writes them so that a fault loses nothing."""

import filecmp
import os
import stat
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from ..dialects.npu.support.errors import FileError


@contextmanager
def reading(path: Path) -> Generator[BinaryIO]:
    """The file at `path`, open for reading. An OSError becomes a FileError."""
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise FileError(f"can't read '{path}': {error.strerror or error}") from None


class Staging:
    """Files that are written under temporary names beside `path`, and renamed only once all are whole."""

    def __init__(self, path: Path) -> None:
        self.is_file = not _is_stream(path)
        self.path = Path(os.path.realpath(path)) if self.is_file and os.path.islink(path) else path
        self._temporary: list[Path] = []
        self._companions: list[tuple[Path, Path]] = []

    def create(self) -> tuple[BinaryIO, Path]:
        """A new temporary file, open for writing, and its path."""
        for attempt in count():
            temporary = self.path.with_name(f".npu-{os.getpid()}-{attempt}.tmp")
            with suppress(FileExistsError):
                file = temporary.open("xb")
                self._temporary.append(temporary)
                return file, temporary
        raise AssertionError

    def name_companion(self, temporary: Path, names: Iterable[str], *, overwrite: bool = False) -> str:
        """The name that `temporary` will get beside the main file.

        That is the first of `names` that is free or holds the same bytes, so no other model loses its
        weights. With `overwrite` it is simply the first.
        """
        for name in names:
            target = self.path.with_name(name)
            if overwrite or not os.path.lexists(target):
                self._companions.append((temporary, target))
            elif not (target.is_file() and filecmp.cmp(temporary, target, shallow=False)):
                continue
            return name
        raise AssertionError

    def commit(self, temporary: Path) -> None:
        """Rename each companion, and then `temporary` to the main file, whose permissions are kept."""
        with suppress(FileNotFoundError):
            temporary.chmod(stat.S_IMODE(self.path.stat().st_mode))
        # The main file goes last, so it never points at weights that aren't there.
        for source, target in (*self._companions, (temporary, self.path)):
            source.replace(target)

    def discard(self) -> None:
        """Delete the temporary files that weren't renamed."""
        for temporary in self._temporary:
            temporary.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """Whether `path` is a device or a pipe, which is written to rather than replaced."""
    # /dev/stdout may lead to a regular file, which the shell holds open and so must not be replaced.
    is_descriptor = path.parent in (Path("/dev"), Path("/dev/fd"))
    return os.path.exists(path) and (is_descriptor or not os.path.isfile(path))


def portable_name(name: str) -> str:
    """`name` as valid UTF-8, cut short enough to take a suffix, for a file that a model refers to."""
    return name.encode(errors="replace")[:200].decode(errors="ignore")


@contextmanager
def writing(path: Path) -> Generator[tuple[BinaryIO, Staging]]:
    """A file to write the new contents of `path` to, and the staging for any files that go with it.

    Either the old file remains or the whole new one does. A device or a pipe is written directly.
    """
    staging = Staging(path)
    try:
        if path.is_dir():
            raise FileError(f"can't write '{path}': it is a folder")
        if path.exists() and not os.access(path, os.W_OK):
            raise FileError(f"can't write '{path}': it is read-only")
        file, temporary = staging.create() if staging.is_file else (path.open("ab"), None)
        with file:
            yield file, staging
        if temporary is not None:
            staging.commit(temporary)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"can't write '{path}': {error.strerror or error}; it is left as it was") from None
    finally:
        staging.discard()
