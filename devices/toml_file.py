"""Reads a TOML file, and gives its values by the path of their keys, checking the kind of each."""

import re
import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from ..dialects.npu.support.decoding import decode_text
from ..dialects.npu.support.errors import FileError, SourceError, UnreadableError, caret
from ..dialects.npu.support.reads import note_read
from ..dialects.npu.support.text import printable

KeyPath: TypeAlias = tuple[str | int, ...]
"""The keys and list indices that lead to a value: ("promote", "f16", 0) is `promote.f16[0]`."""

MAX_BYTES = 1 << 20

_T = TypeVar("_T")
_KINDS: dict[type, str] = {
    bool: "true or false",
    int: "an integer",
    float: "a float",
    str: "a string",
    list: "a list",
    dict: "a table",
}


class TomlFile:
    """A parsed TOML file. Each method raises a FileError that names the file and the key at fault."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.data = _parse(path)

    def error(self, path: KeyPath, message: str) -> FileError:
        """An error about the value at `path`, such as `chip.toml: promote.f16[0]: message`."""
        steps = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
        return FileError(f"{self.path}: {printable(steps.removeprefix('.'))}: {message}")

    def get(self, path: KeyPath, kind: type[_T]) -> _T:
        """The value at `path`, which must be of `kind`. A `kind` of `object` allows any."""
        value: Any = self.data
        for key in path:
            if isinstance(key, str) and key not in value:
                raise self.error(path, "this key is missing")
            value = value[key]
        if kind is not object and type(value) is not kind:
            found = _KINDS.get(type(cast("object", value)), "a date or time")
            raise self.error(path, f"must be {_KINDS[kind]}, not {found}")
        return cast("_T", value)

    def keys(self, path: KeyPath, allowed: Collection[str] | None) -> list[str]:
        """The keys of the table at `path`. Each must be one of `allowed`, unless that is None."""
        keys = list(cast("dict[str, object]", self.get(path, dict)))
        for key in keys:
            if allowed is not None and key not in allowed:
                advice = suggestion(key, allowed) or f"; the keys here are: {', '.join(allowed) or 'none'}"
                raise self.error((*path, key), f"unknown key {key!r}{advice}")
        return keys

    def items(self, path: KeyPath) -> list[KeyPath]:
        """The path of each item of the list at `path`."""
        return [(*path, index) for index in range(len(cast("list[object]", self.get(path, list))))]


def suggestion(word: str, known: Collection[str]) -> str:
    """A "did you mean" for the end of a message, or "" if no known word is close to `word`."""
    return "".join(f"; did you mean '{close}'?" for close in get_close_matches(word, known, 1, 0.7))


def _parse(path: Path) -> dict[str, Any]:
    try:
        text = decode_text(_read(path), str(path))
    except SourceError as error:
        raise _error_at(path, error.line, error.column, error.line_text, error.message) from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # tomllib ends its message with "(at line 2, column 8)" or "(at end of document)".
        problem, _, place = str(error).partition(" (at ")
        last_line = text.rstrip().count("\n") + 1
        line, column = map(int, re.findall(r"\d+", place) or (last_line, 1))
        shown = text.split("\n")[line - 1]
        raise _error_at(path, line, column, shown, f"this is not valid TOML: {problem}") from None


def _error_at(path: Path, line: int, column: int, line_text: str, message: str) -> FileError:
    """Not a SourceError, which npu-opt takes for a fault in the model."""
    return FileError(f"{path}:{line}:{column}: {message}\n{caret(line_text, column)}")


def _read(path: Path) -> bytes:
    note_read(path)
    try:
        if path.exists() and not path.is_file():
            raise FileError(f"the device file '{path}' is not a regular file")
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise UnreadableError(f"can't read the device file '{path}': {reason}") from None
    if len(raw) > MAX_BYTES:
        raise FileError(f"the device file '{path}' is larger than the limit of {MAX_BYTES} bytes")
    return raw
