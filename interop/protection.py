"""Keeps a run's outputs apart from its inputs and from each other, however their paths are spelled."""

import os
import stat
from collections.abc import Hashable, Iterable
from itertools import combinations
from pathlib import Path
from typing import TypeAlias

from ..dialects.npu.support.errors import FileError

Place: TypeAlias = Path | int
"""A file's path, or the descriptor of a standard stream, which the shell may have connected to a file."""

STDIN, STDOUT = 0, 1


def place_of(path: str | os.PathLike[str] | None, stream: int) -> Place:
    """`path`, or the standard `stream` if there is no path."""
    return stream if path is None else Path(path)


def is_stream(place: Place) -> bool:
    """Whether `place` is a device, a pipe or an open descriptor, which is written to rather than replaced."""
    if isinstance(place, int):
        return True
    # /dev/stdout may lead to a regular file, which the shell holds open and so must not be replaced.
    is_descriptor = place.parent in (Path("/dev"), Path("/dev/fd"))
    return os.path.exists(place) and (is_descriptor or not os.path.isfile(place))


def _identity(place: Place) -> Hashable | None:
    """What all the spellings of a file share, even before it exists. None for a device or a pipe."""
    try:
        status = os.stat(place)
    except OSError:
        return None if isinstance(place, int) else os.path.normcase(os.path.realpath(place))
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def same_file(first: Place, second: Place) -> bool:
    """Whether the two lead to one regular file, or would once it is created."""
    identity = _identity(first)
    return identity is not None and identity == _identity(second)


def _refusal(output: Place, reason: str) -> FileError:
    name = "to standard output" if isinstance(output, int) else f"'{output}'"
    return FileError(f"can't write {name}: {reason}; give another name")


class Protection:
    """The files that one run reads and writes. Pass `reads` to `recording_reads` to keep it up to date."""

    def __init__(self, outputs: Iterable[Place] = (), inputs: Iterable[Place] = ()) -> None:
        self.reads: set[Path] = set()
        self._inputs = list(inputs)
        self._outputs = list(outputs)

    def is_read(self, place: Place) -> bool:
        """Whether the run reads the file at `place`."""
        if not os.path.isfile(place):
            return False
        return any(same_file(place, source) for source in (*self._inputs, *self.reads))

    def check(self) -> None:
        """Raise FileError if an output is a file that has been read, or is another output."""
        for output in self._outputs:
            self.require_unread(output)
        for first, second in combinations(self._outputs, 2):
            # Streams are appended to, so neither loses what the other wrote.
            if same_file(first, second) and not (is_stream(first) and is_stream(second)):
                raise _refusal(second, "another output of this run goes to the same file")

    def require_unread(self, output: Place) -> None:
        """Raise FileError if the run reads the file at `output`."""
        if self.is_read(output):
            raise _refusal(output, "it holds the input or its weights, which this run reads")

    def require_no_output(self, companion: Path) -> None:
        """Raise FileError if an output goes to `companion`, which is to hold the new model's weights."""
        for output in self._outputs:
            if same_file(output, companion):
                raise _refusal(output, "the new model's weights go to the same file")

    def require_no_output_in(self, folder: Path) -> None:
        """Raise FileError if an output is `folder` or lies in it, as the run writes that whole folder."""
        for output in self._outputs:
            if isinstance(output, Path) and output.resolve().is_relative_to(folder.resolve()):
                raise _refusal(output, f"the folder '{folder}' is another output of this run")
