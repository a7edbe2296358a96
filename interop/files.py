"""Opens files for reading, and writes them so that a fault loses nothing."""

import filecmp
import os
import stat
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path
from threading import Event, Thread
from typing import BinaryIO, TypeAlias

from ..dialects.npu.support.errors import FileError, UnreadableError
from ..dialects.npu.support.progress import hidden
from .protection import Protection, is_stream

Approval: TypeAlias = Callable[[Path], None]
"""Is shown a whole new file before that takes its name, and raises an error to keep the old one."""

_SYNC_SECONDS = 0.02


@contextmanager
def reading(path: Path) -> Generator[BinaryIO]:
    """The file at `path`, open for reading. An OSError becomes a FileError."""
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise UnreadableError(f"can't read '{path}': {error.strerror or error}") from None


class _Syncer:
    """Sends a file to the disk while it is being written, so that less is left to wait for at the end."""

    def __init__(self, file: BinaryIO) -> None:
        self._descriptor = os.dup(file.fileno())
        self._is_written, self._is_closed = Event(), False
        self._error: OSError | None = None
        self._thread = Thread(target=self._keep_syncing, daemon=True)
        self._thread.start()

    def _keep_syncing(self) -> None:
        try:
            while not self._is_written.wait(_SYNC_SECONDS):
                os.fsync(self._descriptor)
        except OSError as error:
            # The system reports a failed write only once, so the last sync would miss it.
            self._error = error

    def finish(self) -> None:
        """Wait until the whole file is on the disk, and let go of it. Raises OSError."""
        self._is_written.set()
        os.fsync(self._descriptor)
        self.close()
        if self._error is not None:
            raise self._error

    def close(self) -> None:
        """Let go of the file, which Windows needs before it renames or deletes one."""
        self._is_written.set()
        self._thread.join()
        if not self._is_closed:
            self._is_closed = True
            os.close(self._descriptor)


class Staging:
    """Files that are written under temporary names beside `path`, and renamed only once all are whole."""

    def __init__(self, path: Path, protection: Protection) -> None:
        self.is_file = not is_stream(path)
        self.path = Path(os.path.realpath(path)) if self.is_file and os.path.islink(path) else path
        self._protection = protection
        self._temporary: list[Path] = []
        self._syncers: dict[Path, _Syncer] = {}
        self._companions: list[tuple[Path, Path]] = []

    def create(self) -> tuple[BinaryIO, Path]:
        """A new temporary file, open for writing, and its path."""
        for attempt in count():
            path = self.path.with_name(f".npu-{os.getpid()}-{attempt}.tmp")
            with suppress(FileExistsError):
                file = path.open("xb")
                self._temporary.append(path)
                self._syncers[path] = _Syncer(file)
                return file, path
        raise AssertionError

    def name_companion(self, temporary: Path, names: Iterable[str], *, overwrite: bool = False) -> str:
        """The name that `temporary` will get beside the main file.

        That is the first of `names` that is free or holds the same bytes, so no other model loses its
        weights. With `overwrite` it is simply the first. Raises FileError if that would replace a file
        that the run reads, or another of its outputs.
        """
        for name in names:
            target = self.path.with_name(name)
            may_write = not os.path.lexists(target) or (overwrite and not self._protection.is_read(target))
            if may_write:
                self._companions.append((temporary, target))
            elif not (target.is_file() and filecmp.cmp(temporary, target, shallow=False)):
                if overwrite:
                    self._protection.require_unread(target)
                continue
            self._protection.require_no_output(target)
            return name
        raise AssertionError

    def commit(self, temporary: Path, approve: Approval | None) -> None:
        """Sync and rename each companion, and then `temporary` as the main file, whose mode is kept."""
        # Writing may have read files that were not known to be inputs before.
        self._protection.check()
        for path in (*(source for source, _ in self._companions), temporary):
            self._syncers[path].finish()
        added = [target for _, target in self._companions if not os.path.lexists(target)]
        # The main file goes last, so it never points at weights that aren't there.
        try:
            for source, target in self._companions:
                source.replace(target)
                _sync_folder(target.parent)
            if approve is not None:
                approve(temporary)
        except BaseException:
            for target in added:
                target.unlink(missing_ok=True)
            raise
        with suppress(FileNotFoundError):
            temporary.chmod(stat.S_IMODE(self.path.stat().st_mode))
        temporary.replace(self.path)
        _sync_folder(self.path.parent)

    def discard(self) -> None:
        """Delete the temporary files that weren't renamed."""
        for syncer in self._syncers.values():
            syncer.close()
        for temporary in self._temporary:
            temporary.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """Put a rename in `folder` on the disk, where the system can: Windows can't open a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def portable_name(name: str) -> str:
    """`name` as valid UTF-8, cut short enough to take a suffix, for a file that a model refers to."""
    return name.encode(errors="replace")[:200].decode(errors="ignore")


@contextmanager
def writing(
    path: Path, protection: Protection | None = None, approve: Approval | None = None
) -> Generator[tuple[BinaryIO, Staging]]:
    """A file to write the new contents of `path` to, and the staging for any files that go with it.

    Either the old file remains or the whole new one does. A device or a pipe is written directly, and
    is not shown to `approve`.
    """
    staging = Staging(path, protection or Protection())
    try:
        if path.is_dir():
            raise FileError(f"can't write '{path}': it is a folder")
        if path.exists() and not os.access(path, os.W_OK):
            raise FileError(f"can't write '{path}': it is read-only")
        file, temporary = staging.create() if staging.is_file else (path.open("ab"), None)
        with nullcontext() if staging.is_file else hidden(), file:
            yield file, staging
        if temporary is not None:
            staging.commit(temporary, approve)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"can't write '{path}': {error.strerror or error}; it is left as it was") from None
    finally:
        staging.discard()
