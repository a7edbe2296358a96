"""`--report shapes`: the inputs' symbols, the learned equalities, and where each unknown size was lost."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ..dialects.npu.core.graphs import graphs_in, input_names, ops_in
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dims import Expr, symbols_of
from ..dialects.npu.inference import Equality, Fact, Inference
from ..dialects.npu.support.locations import source_name
from ..dialects.npu.support.text import printable
from ..dialects.npu.tensors.types import dim_text, shape_text, spec_of
from . import Report, table


@dataclass(frozen=True)
class LostSize:
    """A size, or with `size` None a rank, that doesn't follow from the inputs' sizes."""

    size: Expr | None
    op: Operation | None
    """The op at which the size was lost. None for an input."""
    reason: str
    values: int
    """How many values' shapes hold the size."""


@dataclass(frozen=True)
class ShapeAnalysis:
    """What is known about the shapes of one function."""

    symbols: tuple[Expr, ...]
    """The names of the inputs' dimensions."""
    facts: Mapping[SSAValue, Fact]
    """The fact of each argument, and of each result that is no constant."""
    equalities: tuple[Equality, ...]
    """Each has `left`, `right` and the `op` that forces them to be equal."""
    lost: tuple[LostSize, ...]

    def is_resolved(self, value: SSAValue) -> bool:
        """Whether each size of `value` is known in terms of `symbols`."""
        shape = self.facts[value].shape
        return shape is not None and all(symbols_of(size).issubset(self.symbols) for size in shape)


def analyze_shapes(function: FuncOp) -> ShapeAnalysis:
    """Infer the shapes of a function, without changing it."""
    facts = Inference.of(function)
    given = {part for a in function.args for size in spec_of(a.type).shape or () for part in symbols_of(size)}
    found: dict[SSAValue, Fact] = {argument: facts[argument] for argument in function.args}
    values_holding: Counter[Expr] = Counter()
    first_seen: dict[Expr, Operation] = {}
    lost: list[LostSize] = []
    for op in ops_in(function):
        for result in () if isinstance(op, NpuOp) and op.is_constant else op.results:
            if (fact := facts[result]).dtype.kind == "foreign":
                continue
            found[result] = fact
            missing = sorted({part for dim in fact.shape or () for part in symbols_of(dim)} - given, key=str)
            values_holding.update(missing)
            first_seen.update({part: op for part in missing if part not in first_seen})
            if fact.shape is None and all(facts[value].shape is not None for value in op.operands):
                lost.append(LostSize(None, op, "the rank depends on elements, or isn't declared", 1))
    # A named size took the place of the symbol that its op made.
    losses = {facts.resolve(size): loss for size, loss in reversed(facts.losses.items())} | facts.losses
    for part, number in values_holding.items():
        op, reason, _ = losses.get(part) or (first_seen[part], "only its declared type names it", False)
        lost.append(LostSize(part, op, reason, number))
    return ShapeAnalysis(tuple(sorted(given, key=str)), found, tuple(facts.equalities), tuple(lost))


def _place(op: Operation | None) -> dict[str, str | None]:
    return {"op": op and op.name, "node": op and source_name(op)}


def _as_data(function: FuncOp) -> dict[str, Any]:
    analysis = analyze_shapes(function)
    results = analysis.facts.keys() - set(function.args)
    shapes = (shape_text(spec_of(argument.type).shape) for argument in function.args)
    return {
        "function": function.sym_name.data,
        "inputs": dict(zip(input_names(function), shapes)),
        "symbols": [part.name for part in analysis.symbols],
        "equalities": [
            {"left": str(left), "right": str(right), **_place(op)} for left, right, op in analysis.equalities
        ],
        "values": len(results),
        "resolved": sum(map(analysis.is_resolved, results)),
        "unknown": [
            {
                "size": "rank" if lost.size is None else dim_text(lost.size),
                **_place(lost.op),
                "reason": lost.reason,
                "values": lost.values,
            }
            for lost in analysis.lost
        ],
    }


def _text(found: dict[str, Any]) -> str:
    parts = [
        f"@{found['function']}: {found['resolved']:,} of {found['values']:,} shapes follow from the inputs'",
        table(("input", "shape"), list(found["inputs"].items())),
        printable(f"symbols: {', '.join(found['symbols']) or 'none'}"),
    ]
    if rows := [(f"{e['left']} = {e['right']}", e["op"], e["node"]) for e in found["equalities"]]:
        parts.append(table(("learned equality", "forced by", "node"), rows))
    if unknown := found["unknown"]:
        rows = [
            (u["size"], u["values"], u["op"] or "an input", u["node"] or "", u["reason"]) for u in unknown
        ]
        parts.append(table(("unknown size", "values", "lost at", "node", "because"), rows))
    return "\n\n".join(parts)


def shapes_report(module: ModuleOp) -> Report:
    """The report on each function of `module` that has a body."""
    functions = [_as_data(op) for op in graphs_in(module) if isinstance(op, FuncOp) and not op.is_declaration]
    return Report("\n\n".join(map(_text, functions)), {"functions": functions})
