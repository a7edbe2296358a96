"""Records which files are read, so that no output replaces one of them."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_recorded: ContextVar[set[Path] | None] = ContextVar("recorded", default=None)


def note_read(path: str | os.PathLike[str]) -> None:
    """Add `path` to the files that are being recorded, if any are. Code that opens an input calls this."""
    if (recorded := _recorded.get()) is not None:
        recorded.add(Path(path).absolute())


@contextmanager
def recording_reads(paths: set[Path]) -> Generator[None]:
    """Add to `paths` each weights file, data file, `.npz` and device file that is opened in the block."""
    token = _recorded.set(paths)
    try:
        yield
    finally:
        _recorded.reset(token)
