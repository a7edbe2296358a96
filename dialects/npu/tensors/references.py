"""How text names a weights file, and how that name is found again."""

import os
from pathlib import Path, PurePosixPath

from .data import WeightsFile

_NAMELESS_TEXT = ("stdin", "<text>", "<unknown>")
"""What parsers call standard input, and text that is given as a string."""
_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
_LONGEST_PATH = 4096
_PIPE_ADVICE = (
    "text that is not read from a file finds weights only in the current folder or below it, so start in a "
    "folder that holds the model, or save the text with -o NAME.mlir and name that file"
)


def printed_name(file: WeightsFile) -> str:
    """The name of `file` in text that has no weights file of its own, such as text on its way into a pipe.

    That is its path from the current folder. A file outside that folder keeps the name that its model gave.
    """
    try:
        if os.path.realpath(file.name) == str(file.path):
            return file.name
        name = file.path.relative_to(Path.cwd()).as_posix()
        name.encode()
    except (OSError, ValueError):  # The file is outside, its path is not UTF-8, or the folder was deleted.
        return file.name
    return name


def find_weights(text_name: str, name: str, *, has_checksum: bool) -> WeightsFile:
    """The weights file that the text called `text_name` means by `name`. Raises FileError."""
    text_file = Path(text_name)
    is_descriptor = text_file.parent in _DESCRIPTOR_FOLDERS
    is_piped = is_descriptor or text_name in _NAMELESS_TEXT
    folder = Path() if is_piped else text_file.parent
    has_real_folder = not is_piped or (is_descriptor and text_file.is_file())
    real_folder = text_file.resolve().parent if has_real_folder else None
    # Only a checksum can show that a file found under a shorter name is the right one.
    if has_checksum:
        name = _name_in(name, [folder, real_folder or folder])
    return WeightsFile(folder, name, real_folder, advice=_PIPE_ADVICE if is_piped else None)


def _name_in(name: str, folders: list[Path]) -> str:
    """`name`, or if none of `folders` has it, the longest end of that path that one has.

    Text that was printed with `models/m.onnx` may since have been saved in `models`.
    """
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or len(name) > _LONGEST_PATH:
        return name
    ends = [name, *("/".join(path.parts[start:]) for start in range(1, len(path.parts)))]
    return next((end for end in ends for folder in folders if os.path.lexists(folder / end)), name)
