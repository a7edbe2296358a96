"""Finds a device's file and checks every line of it."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, cast

from ..dialects.npu import NPU
from ..dialects.npu.core.fields import BoolProperty, IntProperty, Property, StringProperty
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import ANY, BF16, BY_NAME, F16, DType
from ..dialects.npu.support.errors import FileError, NpuError
from .device import CastPairs, Condition, Device, Promotion, full_name
from .toml_file import KeyPath, TomlFile

FORMAT_VERSION = 1
ENTRY_POINT_GROUP = "xdsl_npu.devices"

_T = TypeVar("_T")
_FOLDER = Path(__file__).parent
_LEAST_MEMORY = {
    "vector_buffer_bytes": 1,
    "alignment_bytes": 1,
    "copy_dimensions": 1,
    "nddma_dimensions": 0,
    "max_block_count": 1,
    "max_block_bytes": 1,
}
_KINDS: dict[type, str] = {
    bool: "true or false",
    int: "an integer",
    float: "a float",
    str: "a string",
    list: "a list",
    dict: "a table",
}
_ELEMENT_TYPES = [name for name, dtype in BY_NAME.items() if dtype in ANY]


def device_names() -> list[str]:
    """The built-in devices, then those that installed packages add."""
    return list(dict.fromkeys((*_built_in_names(), *sorted(_entry_points()))))


def load_device(name_or_path: str | Path) -> Device:
    """The device of that name, or the one in that TOML file. Raises NpuError, with the line at fault."""
    return _Reader(_find(name_or_path)).device()


def _built_in_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def _entry_points() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}


def _find(name: str | Path) -> Path:
    if isinstance(name, Path) or name.lower().endswith(".toml") or os.sep in name or "/" in name:
        return Path(name)
    if name in _built_in_names():
        return _FOLDER / f"{name}.toml"
    if (point := _entry_points().get(name)) is None:
        problem = f"there is no device {name!r}" if name else "no device is given"
        raise NpuError(f"{problem}; name one of {', '.join(device_names())}, or a .toml file")
    try:
        return Path(point.load())
    except Exception as error:
        raise FileError(
            f"the entry point '{point.value}' of device {name!r} must be the path of a TOML file: {error}"
        ) from None


class _Reader(TomlFile):
    def device(self) -> Device:
        if (version := self._get(("format_version",), int)) != FORMAT_VERSION:
            raise self.error(
                ("format_version",),
                f"format_version is {version}, but this release of xdsl-npu reads only {FORMAT_VERSION}",
            )
        self._keys((), ("format_version", "name", "description", "memory", "promote", "casts"))
        name = self._get(("name",), str)
        if not name or not name.isprintable():
            raise self.error(("name",), "'name' must be one line of text")
        memory, promotions = self._memory(), tuple(self._promotions())
        self._keys(("casts",), ("native", "shorten"))
        native = self._pairs(("casts", "native"), None)
        shorten = self._pairs(("casts", "shorten"), native) if "shorten" in self.data["casts"] else native
        return Device(
            name=name,
            description=self._get(("description",), str) if "description" in self.data else "",
            promotions=promotions,
            native_casts=native,
            shortening_casts=shorten,
            **memory,
        )

    def _memory(self) -> dict[str, int]:
        self._keys(("memory",), _LEAST_MEMORY)
        memory = {key: self._get(("memory", key), int) for key in _LEAST_MEMORY}
        for key, least in _LEAST_MEMORY.items():
            if not least <= memory[key] < 2**63:
                bound = f"at least {least}" if memory[key] < least else "below 2**63"
                raise self.error(("memory", key), f"'{key}' must be {bound}, not {memory[key]}")
        if (alignment := memory["alignment_bytes"]).bit_count() != 1:
            message = f"'alignment_bytes' must be a power of two, not {alignment}"
            raise self.error(("memory", "alignment_bytes"), message)
        return memory

    def _promotions(self) -> Iterator[Promotion]:
        classes = {op.name: cast(type[NpuOp], op) for op in NPU.operations}
        for key in self._keys(("promote",), (BF16.name, F16.name)) if "promote" in self.data else ():
            for path in self._items(("promote", key)):
                is_table = isinstance(self._get(path, object), dict)
                given = self._keys(path, ("op", "when")) if is_table else ()
                name_path = (*path, "op") if is_table else path
                name = full_name(self._get(name_path, str))
                if name.startswith("npu.") and name not in classes:
                    hint = _hint(name[4:], [known[4:] for known in classes])
                    advice = hint or "; an op of another package goes by its full name, such as 'acme.gelu'"
                    raise self.error(name_path, f"there is no op {name!r}{advice}")
                when = self._conditions((*path, "when"), classes.get(name)) if "when" in given else ()
                yield Promotion(BY_NAME[key], name, tuple(when))

    def _conditions(self, path: KeyPath, op: type[NpuOp] | None) -> Iterator[Condition]:
        for name in self._keys(path, op and op.property_fields):
            value = self._get((*path, name), object)
            if not isinstance(value, int | str) or (op and not _can_be(op.property_fields[name], value)):
                raise self.error((*path, name), f"the property {name!r} is never {value!r}")
            yield name, value

    def _pairs(self, table: KeyPath, native: CastPairs | None) -> CastPairs:
        pairs: dict[tuple[DType, DType], None] = {}
        for source in self._keys(table, _ELEMENT_TYPES):
            for path in self._items((*table, source)):
                if (target := self._get(path, str)) not in _ELEMENT_TYPES:
                    raise self.error(path, f"{target!r} is none of {', '.join(_ELEMENT_TYPES)}")
                pair = BY_NAME[source], BY_NAME[target]
                if native is not None and pair not in native:
                    raise self.error(path, f"{source} to {target} is not in [casts.native]; add it there too")
                pairs[pair] = None
        return tuple(pairs)

    def _get(self, path: KeyPath, kind: type[_T]) -> _T:
        value: Any = self.data
        for key in path:
            if isinstance(key, str) and key not in value:
                raise self.error(path, f"{_spelled(path)!r} is missing")
            value = value[key]
        if kind is not object and type(value) is not kind:
            found = _KINDS.get(type(cast(object, value)), "a date or time")
            raise self.error(path, f"{_spelled(path)!r} must be {_KINDS[kind]}, not {found}")
        return cast(_T, value)

    def _keys(self, path: KeyPath, allowed: Collection[str] | None) -> list[str]:
        keys = list(cast(dict[str, Any], self._get(path, dict)))
        for key in keys:
            if allowed is not None and key not in allowed:
                advice = _hint(key, allowed) or f"; the keys here are: {', '.join(allowed) or 'none'}"
                raise self.error((*path, key), f"unknown key {key!r}{advice}")
        return keys

    def _items(self, path: KeyPath) -> list[KeyPath]:
        return [(*path, index) for index in range(len(cast(list[Any], self._get(path, list))))]


def _can_be(field: Property[Any], value: int | str) -> bool:
    if isinstance(field, BoolProperty):
        return value in (False, True)
    fits = isinstance(field, StringProperty if isinstance(value, str) else IntProperty)
    return fits and (not field.choices or value in field.choices)


def _spelled(path: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)[1:]


def _hint(word: str, known: Collection[str]) -> str:
    return "".join(f"; did you mean '{close}'?" for close in get_close_matches(word, known, 1, 0.7))
