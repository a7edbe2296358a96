"""Finds the user's overrides without which mixed precision would have decided just the same."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation

from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32, DType
from ....dialects.npu.support.locations import source_name
from ...shapes.names import listed
from .decisions import Reason
from .requests import type_names


class Override(NamedTuple):
    """One request of the user's: its flag, the name as given, and the name as `Requests` holds it."""

    flag: str
    given: str
    key: str


Solver: TypeAlias = Callable[[Collection[Override]], Mapping[Operation, DType]]
"""Returns the type that each op gets under some of the overrides."""


def idle_notes(
    overrides: Sequence[Override],
    solve: Solver,
    dtypes: Mapping[Operation, DType],
    reasons: Mapping[Operation, Reason],
) -> list[str]:
    """A note for the `overrides` that have no part in `dtypes`, which is what they all lead to."""
    by_node: dict[str, list[Operation]] = {}
    by_type: dict[str, list[Operation]] = {}
    for op in reasons:
        assert isinstance(op, NpuOp)
        by_node.setdefault(source_name(op), []).append(op)
        for name in type_names(op):
            by_type.setdefault(name, []).append(op)
    named = {
        each: (by_node if each.flag.endswith("node") else by_type).get(each.key, []) for each in overrides
    }
    plain = solve(())
    idle = {each for each, ops in named.items() if all(plain.get(op) is dtypes.get(op) for op in ops)}
    # One override may only undo what another does.
    if idle and solve([each for each in overrides if each not in idle]) != dtypes:
        idle = {each for each in idle if not any(op in dtypes for op in named[each])}
    grouped: dict[tuple[str, str], list[str]] = {}
    for each in filter(idle.__contains__, named):
        grouped.setdefault((each.flag, _why(each, named[each], dtypes, reasons)), []).append(each.given)
    return [f"{flag} {listed(names)} changed nothing: {why}" for (flag, why), names in grouped.items()]


def _why(
    override: Override,
    ops: Sequence[Operation],
    dtypes: Mapping[Operation, DType],
    reasons: Mapping[Operation, Reason],
) -> str:
    if not ops:
        return "no such op computes in f32"
    if override.flag.startswith("--wide"):
        return "it stays in f32 anyway"
    if (wide := next((op for op in ops if dtypes.get(op, F32) is F32), None)) is None:
        return "it goes narrow anyway"
    cause, detail = reasons[wide]
    advice = "; --narrow-node overrules that" if cause in ("overflow", "underflow", "integers") else ""
    return f"'{source_name(wide)}' stays in f32 ({cause}: {detail}){advice}"
