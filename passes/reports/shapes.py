"""`--report shapes`: the inputs' symbols, the learned equalities, and where each unknown size was lost."""

from collections import Counter
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects.npu.dims import Expr, symbols_of
from ...dialects.npu.graphs import graphs_in, input_names, ops_in
from ...dialects.npu.inference import Inference
from ...dialects.npu.locations import source_name
from ...dialects.npu.op import NpuOp
from ...dialects.npu.types import dim_text, shape_text, spec_of
from . import Report, printable, table


def _place(op: Operation | None) -> dict[str, str | None]:
    return {"op": op and op.name, "node": op and source_name(op)}


def _analyse(function: FuncOp) -> dict[str, Any]:
    facts = Inference.of(function)
    shapes = {name: spec_of(a.type).shape for name, a in zip(input_names(function), function.args)}
    given = {part for shape in shapes.values() for dim in shape or () for part in symbols_of(dim)}
    body = [op for op in ops_in(function) if not (isinstance(op, NpuOp) and op.is_constant)]
    values = [(op, fact) for op in body for r in op.results if (fact := facts[r]).dtype.kind != "foreign"]
    reach: Counter[Expr] = Counter()
    first_seen: dict[Expr, Operation] = {}
    lost: list[dict[str, Any]] = []
    known = 0
    for op, fact in values:
        missing = sorted({part for dim in fact.shape or () for part in symbols_of(dim)} - given, key=str)
        reach.update(missing)
        first_seen.update({part: op for part in missing if part not in first_seen})
        known += fact.shape is not None and not missing
        if fact.shape is None and all(facts[value].shape is not None for value in op.operands):
            reason = "the rank depends on elements, or isn't declared"
            lost.append({"size": "rank", **_place(op), "reason": reason, "values": 1})
    for part, number in reach.items():
        # A named size took the place of the symbol that its op made.
        loss = facts.losses.get(part) or next(
            (v for k, v in facts.losses.items() if facts.resolve(k) is part), None
        )
        op, reason = (loss.op, loss.reason) if loss else (first_seen[part], "only its declared type names it")
        lost.append({"size": dim_text(part), **_place(op), "reason": reason, "values": number})
    return {
        "function": function.sym_name.data,
        "inputs": {name: shape_text(shape) for name, shape in shapes.items()},
        "symbols": sorted(part.name for part in given),
        "equalities": [
            {"left": str(left), "right": str(right), **_place(op)} for left, right, op in facts.equalities
        ],
        "values": len(values),
        "resolved": known,
        "unknown": lost,
    }


def _text(found: dict[str, Any]) -> str:
    parts = [
        f"@{found['function']}: {found['resolved']:,} of {found['values']:,} shapes are known from the inputs'",
        table(("input", "shape"), list(found["inputs"].items())),
        printable(f"symbols: {', '.join(found['symbols']) or 'none'}"),
    ]
    if rows := [(f"{e['left']} = {e['right']}", e["op"], e["node"]) for e in found["equalities"]]:
        parts.append(table(("learned equality", "forced by", "node"), rows))
    if rows := [
        (u["size"], u["values"], u["op"] or "an input", u["node"] or "", u["reason"])
        for u in found["unknown"]
    ]:
        parts.append(table(("unknown size", "values", "lost at", "node", "because"), rows))
    return "\n\n".join(parts)


def shapes_report(module: ModuleOp) -> Report:
    functions = [_analyse(op) for op in graphs_in(module) if isinstance(op, FuncOp) and not op.is_declaration]
    return Report("\n\n".join(map(_text, functions)), {"functions": functions})
