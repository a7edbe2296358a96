"""Reads the table `kernels` of a device file."""

from dataclasses import fields
from typing import Any

from ..dialects.npu.dtypes import BY_NAME, NUMERIC, DType
from .abilities_reader import listed_op
from .kernel_rules import KernelRules, Kind
from .toml_file import KeyPath, TomlFile, suggestion

MOST_OPS = 1024
"""Each merge looks at a whole kernel, so forming is linear only while kernels are bounded."""


def read_kernel_rules(file: TomlFile) -> KernelRules:
    """The rules in the table `kernels` of `file`. Raises FileError, naming the key at fault."""
    defaults = {field.name: field.default for field in fields(KernelRules)}
    given: dict[str, Any] = {}
    for key in file.keys(("kernels",), defaults):
        path = ("kernels", key)
        if key == "alone":
            given[key] = frozenset(_op_name(file, item) for item in file.items(path))
        elif key in ("transposed_right", "transposed_types", "stored_after_product"):
            given[key] = _element_types(file, path)
        elif key == "apart":
            given[key] = frozenset(_pair(file, item) for item in file.items(path))
        elif isinstance(defaults[key], frozenset):
            given[key] = frozenset(_kind(file, item) for item in file.items(path))
        elif isinstance(defaults[key], bool):
            given[key] = file.get(path, bool)
        else:
            given[key] = _limit(file, path)
    rules = KernelRules(**given)
    for key in ("after_product", "before_product", "beside_product"):
        for item in file.items(("kernels", key)) if key in given else ():
            if (kind := _kind(file, item)) not in rules.fuses:
                raise file.error(item, f"'{kind.value}' is not in kernels.fuses; add it there too")
    return rules


def _limit(file: TomlFile, path: KeyPath) -> int:
    number = file.get(path, int)
    if number < 1:
        raise file.error(path, f"must be at least 1, not {number}")
    if path[-1] == "max_ops" and number > MOST_OPS:
        raise file.error(path, f"must be at most {MOST_OPS}, not {number}")
    return number


def _element_types(file: TomlFile, path: KeyPath) -> frozenset[DType]:
    """The types that the list at `path` names. `true` stands for all, and `false` for none."""
    if isinstance(given := file.get(path, object), bool):
        return frozenset(NUMERIC if given else ())
    if not isinstance(given, list):
        raise file.error(path, "must be true, false or a list of element types")
    names = [name for name, dtype in BY_NAME.items() if dtype in NUMERIC]
    for item in file.items(path):
        if (name := file.get(item, str)) not in names:
            raise file.error(item, f"{name!r} is none of {', '.join(names)}")
    return frozenset(BY_NAME[file.get(item, str)] for item in file.items(path))


def _kind(file: TomlFile, path: KeyPath) -> Kind:
    name, names = file.get(path, str), [kind.value for kind in Kind]
    if name not in names:
        advice = suggestion(name, names) or f"; the kinds are: {', '.join(names)}"
        raise file.error(path, f"there is no kind of op {name!r}{advice}")
    return Kind(name)


def _pair(file: TomlFile, path: KeyPath) -> frozenset[Kind]:
    kinds = [_kind(file, item) for item in file.items(path)]
    if len(kinds) != 2 or kinds[0] is kinds[1]:
        raise file.error(path, 'must be two different kinds, such as ["transpose", "norm"]')
    return frozenset(kinds)


def _op_name(file: TomlFile, path: KeyPath) -> str:
    name = file.get(path, str)
    op = listed_op(file, path, name)
    return name if op is None else op.name
