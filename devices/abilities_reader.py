"""Reads the table `runs` of a device file, and checks that it doesn't contradict itself."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from ..dialects.npu import NPU
from ..dialects.npu.core.fields import Property
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import BY_NAME, DType, DTypes
from ..dialects.npu.support.errors import NpuError
from ..dialects.npu.support.limits import MAX_RANK
from .abilities import Abilities, Form, OperandRule, Setting
from .device import full_name
from .terms import Equation, Term, parse_term
from .toml_file import KeyPath, TomlFile, suggestion
from .traits import TRAITS

_SWITCHES = (
    "static_shapes",
    "empty_tensors",
    "constant_ops",
    "merges_casts",
    "float_products",
    "moves_quantised",
)
_KEYS = (*_SWITCHES, "opset", "max_rank", "types", "arithmetic", "miscomputes", "ops", "units")


def op_classes() -> Mapping[str, type[NpuOp]]:
    """The dialect's ops, by their names without `npu.`."""
    return {op.name.removeprefix("npu."): cast("type[NpuOp]", op) for op in NPU.operations}


def listed_op(file: TomlFile, path: KeyPath, name: str) -> type[NpuOp] | None:
    """The class of the op that `file` names at `path`. None for another package's, which can't be checked."""
    classes, bare = op_classes(), name.removeprefix("npu.")
    if "." not in bare and bare not in classes:
        advice = "; an op of another package goes by its full name, such as 'acme.gelu'"
        raise file.error(path, f"there is no op {full_name(name)!r}{suggestion(bare, classes) or advice}")
    return classes.get(bare)


class AbilitiesReader:
    """Builds the Abilities of a device file."""

    def __init__(self, file: TomlFile) -> None:
        self._file = file
        self._types: DTypes | None = None
        self._max_rank = MAX_RANK

    def abilities(self) -> Abilities:
        """What the table `runs` says. Raises FileError, naming the key at fault."""
        file = self._file
        given = file.keys(("runs",), _KEYS)
        self._types = self._types_at(("runs", "types"))
        if "max_rank" in given:
            self._max_rank = self._bounded(("runs", "max_rank"), 1, MAX_RANK)
        return Abilities(
            ops=self._ops("ops") if "ops" in given else None,
            units=self._ops("units") if "units" in given else None,
            types=self._types,
            max_rank=self._max_rank,
            opset=self._bounded(("runs", "opset"), 11, 2**31) if "opset" in given else None,
            arithmetic=self._arithmetic() if "arithmetic" in given else {},
            miscomputes=self._equations() if "miscomputes" in given else (),
            **{key: file.get(("runs", key), bool) for key in _SWITCHES if key in given},
        )

    def _has(self, path: KeyPath) -> bool:
        return path[-1] in self._file.keys(path[:-1], None)

    def _bounded(self, path: KeyPath, least: int, most: int) -> int:
        if not least <= (number := self._file.get(path, int)) <= most:
            bound = f"at least {least}" if number < least else f"at most {most}"
            raise self._file.error(path, f"must be {bound}, not {number}")
        return number

    def _dtype(self, path: KeyPath, name: str) -> DType:
        if name not in BY_NAME:
            raise self._file.error(path, f"{name!r} is none of {', '.join(BY_NAME)}")
        if self._types is not None and BY_NAME[name] not in self._types:
            raise self._file.error(path, f"{name} is not in runs.types; add it there too")
        return BY_NAME[name]

    def _types_at(self, path: KeyPath) -> DTypes | None:
        if not self._has(path):
            return None
        if not (items := self._file.items(path)):
            raise self._file.error(path, "must name a type; leave the key out to allow all")
        return frozenset(self._dtype(item, self._file.get(item, str)) for item in items)

    def _arithmetic(self) -> dict[DType, DType]:
        pairs: dict[DType, DType] = {}
        for key in self._file.keys(("runs", "arithmetic"), BY_NAME):
            path = ("runs", "arithmetic", key)
            wide, narrow = self._dtype(path, key), self._dtype(path, self._file.get(path, str))
            if wide.kind != narrow.kind or not 16 <= narrow.bits < wide.bits:
                raise self._file.error(path, f"must be a narrower type of the same kind, not {narrow}")
            pairs[wide] = narrow
        return pairs

    def _equations(self) -> tuple[Equation, ...]:
        equations: list[Equation] = []
        for path in self._file.items(("runs", "miscomputes")):
            self._file.keys(path, ("pattern", "use"))
            left, right = self._term((*path, "pattern")), self._term((*path, "use"))
            if free := set(right.variables()) - set(left.variables()):
                raise self._file.error((*path, "use"), f"{min(free)!r} doesn't occur in the pattern")
            if left == right:
                raise self._file.error((*path, "use"), "is the very pattern that is computed wrongly")
            equations.append(Equation(left, right))
        return tuple(equations)

    def _term(self, path: KeyPath) -> Term:
        text = self._file.get(path, str)
        try:
            return parse_term(text, op_classes())
        except NpuError as error:
            raise self._file.error(path, error.message) from None

    def _ops(self, part: str) -> dict[str, tuple[Form, ...]]:
        table: dict[str, tuple[Form, ...]] = {}
        for name in self._file.keys(("runs", part), None):
            path = ("runs", part, name)
            is_carried = name.rpartition(".")[2][:1].isupper()
            if is_carried and (ours := _class_of_onnx_type(name)):
                raise self._file.error(path, f"the dialect defines this op; list it as '{ours}'")
            op = None if is_carried else listed_op(self._file, path, name)
            if (key := name if is_carried else full_name(name)) in table:
                raise self._file.error(path, "this op is listed twice")
            table[key] = tuple(self._form(form, op) for form in self._one_or_many(path))
            if part == "units":
                self._check_unit_types(path, table[key])
        return table

    def _check_unit_types(self, path: KeyPath, forms: tuple[Form, ...]) -> None:
        for form_path, form in zip(self._one_or_many(path), forms):
            if others := sorted(dtype.name for dtype in form.types or () if not dtype.is_integer):
                message = f"must be the integer types of the unit's activations, not {others[0]}"
                raise self._file.error((*form_path, "types"), message)

    def _one_or_many(self, path: KeyPath) -> list[KeyPath]:
        if not isinstance(self._file.get(path, object), list):
            return [path]
        if not (items := self._file.items(path)):
            raise self._file.error(path, "is empty, so nothing could meet it")
        return items

    def _form(self, path: KeyPath, op: type[NpuOp] | None) -> Form:
        file = self._file
        given = file.keys(path, ("types", "ranks", "when", "operands", "unless"))
        properties = file.keys((*path, "when"), op and op.property_fields) if "when" in given else ()
        fields = op and [field.name for field in op.input_fields]
        operands = file.keys((*path, "operands"), fields) if "operands" in given else ()
        return Form(
            self._types_at((*path, "types")),
            self._ranks((*path, "ranks")) if "ranks" in given else range(self._max_rank + 1),
            {
                name: self._settings((*path, "when", name), op and op.property_fields[name])
                for name in properties
            },
            {name: self._operand_rule((*path, "operands", name)) for name in operands},
            tuple(self._trait(item, op) for item in self._one_or_many((*path, "unless")))
            if "unless" in given
            else (),
        )

    def _trait(self, path: KeyPath, op: type[NpuOp] | None) -> str:
        known = [name for name, trait in TRAITS.items() if op and issubclass(op, trait.classes)]
        if (name := self._file.get(path, str)) not in known:
            raise self._file.error(
                path, f"this op has no trait {name!r}; it has {', '.join(known) or 'none'}"
            )
        return name

    def _ranks(self, path: KeyPath) -> range:
        if len(items := self._file.items(path)) != 2:
            raise self._file.error(path, "must be the least and the highest rank, such as [1, 4]")
        least = self._bounded(items[0], 0, self._max_rank)
        return range(least, self._bounded(items[1], least, self._max_rank) + 1)

    def _settings(self, path: KeyPath, field: Property[Any] | None) -> tuple[Setting, ...]:
        settings: list[Setting] = []
        for item in self._one_or_many(path):
            value = self._file.get(item, object)
            if not isinstance(value, int | float | str) or (field and not _can_hold(field, value)):
                raise self._file.error(item, f"the property {path[-1]!r} is never {value!r}")
            settings.append(float(np.float32(value)) if isinstance(value, float) else value)
        return tuple(settings)

    def _operand_rule(self, path: KeyPath) -> OperandRule:
        given = self._file.keys(path, ("types", "constant", "single", "least"))
        return OperandRule(
            self._types_at((*path, "types")),
            "constant" in given and self._file.get((*path, "constant"), bool),
            "single" in given and self._file.get((*path, "single"), bool),
            self._file.get((*path, "least"), int) if "least" in given else None,
        )


def _class_of_onnx_type(op_type: str) -> str | None:
    return next((name for name, op in op_classes().items() if op.__name__ == f"{op_type}Op"), None)


def _can_hold(field: Property[Any], value: Setting) -> bool:
    """Whether `value` can be the property `field`, or one of its elements."""
    fits = (
        field.admits(value)
        or field.admits((value,))
        or (isinstance(value, int) and field.admits(float(value)))
    )
    return fits and (not field.choices or value in field.choices)
