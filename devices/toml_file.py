"""A TOML file that knows where each of its values stands, which `tomllib` doesn't tell."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from ..dialects.npu.support.errors import FileError

KeyPath: TypeAlias = tuple[str | int, ...]

MAX_BYTES = 1 << 20
_SHOWN_COLUMNS = 100
_TOKEN = re.compile(
    r'''#[^\n]*|"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|[\w+:-]+|[^ \t]''', re.DOTALL
)


class TomlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = _read(path)
        try:
            self.data: dict[str, Any] = tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            problem, _, place = str(error).partition(" (at ")
            line, column = map(int, re.findall(r"\d+", place) or (self.text.rstrip().count("\n") + 1, 1))
            raise self._error_at(line, column, f"this is not valid TOML: {problem}") from None

    def error(self, path: KeyPath, message: str) -> FileError:
        """An error that points at `path`, or at the nearest table around it that the file has."""
        offsets = dict(reversed(list(_offsets(self.text))))
        while path and path not in offsets:
            path = path[:-1]
        before = self.text[: offsets.get(path, 0)]
        return self._error_at(before.count("\n") + 1, len(before) - before.rfind("\n"), message)

    def _error_at(self, line: int, column: int, message: str) -> FileError:
        start = max(0, column - _SHOWN_COLUMNS // 2) if column > _SHOWN_COLUMNS else 0
        source = self.text.split("\n")[line - 1][start : start + _SHOWN_COLUMNS]
        shown = "".join(character if character.isprintable() else " " for character in source)
        return FileError(f"{self.path}:{line}:{column}: {message}\n{shown}\n{'^':>{column - start}}")


def _read(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise FileError(f"the device file '{path}' is not a regular file")
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise FileError(f"can't read the device file '{path}': {reason}") from None
    if len(raw) > MAX_BYTES:
        raise FileError(f"the device file '{path}' is larger than the limit of {MAX_BYTES} bytes")
    try:
        return raw.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise FileError(f"{path}:{line}:1: this is not UTF-8 text; save the device file as UTF-8") from None


def _offsets(text: str) -> Iterator[tuple[KeyPath, int]]:
    """Each key and list item of valid TOML, with its offset in the text."""
    table: KeyPath = ()
    path: KeyPath = ()
    opened: list[tuple[str, KeyPath]] = []
    expects = "key"
    for match in _TOKEN.finditer(text):
        token = match.group()
        if token[0] == "#" or token == "." or (token == "\n" and opened):
            continue
        if token == "\n":
            table = path if expects == "header" else table
            path, expects = table, "key"
        elif expects in ("key", "header") and token not in ("=", "}"):
            if token in ("[", "]"):
                path, expects = path if expects == "header" else (), "header"
            else:
                path += (next(iter(tomllib.loads(f"{token} = 0"))),)
                yield path, match.start()
        elif token in ("]", "}"):
            path, expects = opened.pop()[1], "value"
        elif token == ",":
            bracket, around = opened[-1]
            path = (*around, int(path[len(around)]) + 1) if bracket == "[" else around
            expects = "value" if bracket == "[" else "key"
        else:
            yield path, match.start()
            expects = "key" if token == "{" else "value"
            if token in ("[", "{"):
                opened.append((token, path))
                path += (0,) if token == "[" else ()
