"""Finds a device's file and checks every value in it."""

import os
import re
from collections.abc import Iterator
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from ..dialects.npu.core.fields import BoolProperty, IntProperty, Property, StringProperty
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import ANY, BF16, BY_NAME, F16, DType
from ..dialects.npu.support.errors import FileError, NpuError
from .abilities import Abilities
from .abilities_reader import AbilitiesReader, listed_op
from .device import CastPairs, Condition, Device, KernelCompiler, Promotion, full_name
from .kernel_rules import KernelRules
from .kernel_rules_reader import read_kernel_rules
from .toml_file import KeyPath, TomlFile

FORMAT_VERSION = 2
ENTRY_POINT_GROUP = "xdsl_npu.devices"

_FOLDER = Path(__file__).parent
_TABLES_OF_VERSION_2 = ("runs", "kernels", "compiler")
_TOP_KEYS = ("format_version", "name", "description", "memory", "promote", "casts", *_TABLES_OF_VERSION_2)
_LEAST_MEMORY = {
    "vector_buffer_bytes": 1,
    "alignment_bytes": 1,
    "copy_dimensions": 1,
    "nddma_dimensions": 0,
    "max_block_count": 1,
    "max_block_bytes": 1,
}
_ELEMENT_TYPES = [name for name, dtype in BY_NAME.items() if dtype in ANY]


def device_names() -> list[str]:
    """The names of the built-in devices, then of those that installed packages add."""
    return list(dict.fromkeys((*_built_in_names(), *sorted(entry_points(group=ENTRY_POINT_GROUP).names))))


def load_device(name_or_path: str | Path) -> Device:
    """The device of that name, or the one in that TOML file. Raises NpuError, naming what is at fault."""
    return _Reader(device_path(name_or_path)).device()


def _built_in_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def device_path(name: str | Path) -> Path:
    """The path of the file for a device's name, or `name` itself if that is a path."""
    if isinstance(name, Path) or name.lower().endswith(".toml") or os.sep in name or "/" in name:
        return Path(name)
    if name in _built_in_names():
        return _FOLDER / f"{name}.toml"
    point = {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}.get(name)
    if point is None:
        problem = f"there is no device {name!r}" if name else "no device is given"
        raise NpuError(f"{problem}; name one of {', '.join(device_names())}, or a .toml file")
    try:
        return Path(point.load())
    except Exception as error:
        raise FileError(
            f"the entry point '{point.value}' of device {name!r} must be the path of a TOML file: {error}"
        ) from None


class _Reader(TomlFile):
    """Builds a Device from its file, one table at a time."""

    def device(self) -> Device:
        if not 1 <= (version := self.get(("format_version",), int)) <= FORMAT_VERSION:
            problem = f"is {version}, but this release of xdsl-npu reads only 1 to {FORMAT_VERSION}"
            raise self.error(("format_version",), problem)
        given = self.keys((), _TOP_KEYS)
        for table in _TABLES_OF_VERSION_2:
            if table in given and version < 2:
                raise self.error((table,), "needs format_version = 2")
        name = self.get(("name",), str)
        if not name or not name.isprintable():
            raise self.error(("name",), "must be one line of text")
        memory = self._memory() if "memory" in given or version < 2 else dict.fromkeys(_LEAST_MEMORY, 0)
        promotions = tuple(self._promotions())
        self.keys(("casts",), ("native", "shorten"))
        native = self._pairs(("casts", "native"), None)
        shorten = self._pairs(("casts", "shorten"), native) if "shorten" in self.data["casts"] else native
        abilities = AbilitiesReader(self).abilities() if "runs" in given else Abilities()
        for dtype in (dtype for pair in native for dtype in pair):
            if abilities.types is not None and dtype not in abilities.types:
                raise self.error(("casts", "native"), f"{dtype} is not in runs.types; add it there too")
        return Device(
            name=name,
            description=self.get(("description",), str) if "description" in self.data else "",
            promotions=promotions,
            native_casts=native,
            shortening_casts=shorten,
            abilities=abilities,
            transposes_on_chip=self._transposes_on_chip(),
            kernels=read_kernel_rules(self) if "kernels" in given else KernelRules(),
            compiler=self._compiler() if "compiler" in given else None,
            **memory,
        )

    def _compiler(self) -> KernelCompiler:
        self.keys(("compiler",), ("target", "blocks"))
        target, blocks = self.get(("compiler", "target"), str), self.get(("compiler", "blocks"), int)
        if not re.fullmatch(r"[\w-]+", target, re.ASCII):
            raise self.error(("compiler", "target"), "must be one word, such as 'Ascend910B1'")
        if not 1 <= blocks < 2**32:
            raise self.error(("compiler", "blocks"), f"must be at least 1 and below 2**32, not {blocks}")
        return KernelCompiler(target, blocks)

    def _memory(self) -> dict[str, int]:
        self.keys(("memory",), (*_LEAST_MEMORY, "transposes_on_chip"))
        memory = {key: self.get(("memory", key), int) for key in _LEAST_MEMORY}
        for key, least in _LEAST_MEMORY.items():
            if not least <= memory[key] < 2**63:
                bound = f"at least {least}" if memory[key] < least else "below 2**63"
                raise self.error(("memory", key), f"must be {bound}, not {memory[key]}")
        if (alignment := memory["alignment_bytes"]).bit_count() != 1:
            raise self.error(("memory", "alignment_bytes"), f"must be a power of two, not {alignment}")
        return memory

    def _transposes_on_chip(self) -> bool:
        is_given = "transposes_on_chip" in self.data.get("memory", ())
        return is_given and self.get(("memory", "transposes_on_chip"), bool)

    def _promotions(self) -> Iterator[Promotion]:
        if "promote" not in self.data:
            return
        for key in self.keys(("promote",), (BF16.name, F16.name)):
            for path in self.items(("promote", key)):
                is_table = isinstance(self.get(path, object), dict)
                given = self.keys(path, ("op", "when")) if is_table else ()
                name_path = (*path, "op") if is_table else path
                name = full_name(self.get(name_path, str))
                op = listed_op(self, name_path, name)
                when = self._conditions((*path, "when"), op) if "when" in given else ()
                yield Promotion(BY_NAME[key], name, tuple(when))

    def _conditions(self, path: KeyPath, op: type[NpuOp] | None) -> Iterator[Condition]:
        """The pairs in a `when` table. `op` is None for another package's op, which can't be checked."""
        for name in self.keys(path, op and op.property_fields):
            value = self.get((*path, name), object)
            if not isinstance(value, int | str) or (op and not _can_be(op.property_fields[name], value)):
                raise self.error((*path, name), f"the property {name!r} is never {value!r}")
            yield name, value

    def _pairs(self, table: KeyPath, native: CastPairs | None) -> CastPairs:
        """The casts that `table` lists. Each must be one of `native`, unless that is None."""
        pairs: dict[tuple[DType, DType], None] = {}
        for source in self.keys(table, _ELEMENT_TYPES):
            for path in self.items((*table, source)):
                if (target := self.get(path, str)) not in _ELEMENT_TYPES:
                    raise self.error(path, f"{target!r} is none of {', '.join(_ELEMENT_TYPES)}")
                pair = BY_NAME[source], BY_NAME[target]
                if native is not None and pair not in native:
                    raise self.error(path, f"{source} to {target} is not in [casts.native]; add it there too")
                pairs[pair] = None
        return tuple(pairs)


def _can_be(field: Property[Any], value: int | str) -> bool:
    """Whether the property `field` can ever hold `value`."""
    if isinstance(field, BoolProperty):
        return value in (False, True)
    fits = isinstance(field, StringProperty if isinstance(value, str) else IntProperty)
    return fits and (not field.choices or value in field.choices)
