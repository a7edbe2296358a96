"""`--report summary`: op counts and bytes, before and after."""

from collections import Counter
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

from ..dialects.npu import ops
from ..dialects.npu.core.graphs import graphs_in, ops_in
from ..dialects.npu.ops.opaque import CarriedOp
from . import Report, table

_STRUCTURE = ("func.func", "func.return", "builtin.module", "npu.yield")


class Census(NamedTuple):
    ops: Counter[str]
    constants: int
    constant_bytes: int

    @staticmethod
    def of(module: ModuleOp) -> "Census":
        everything = [op for graph in graphs_in(module) for op in ops_in(graph) if op.name not in _STRUCTURE]
        sizes = [op.data.nbytes for op in everything if isinstance(op, ops.ConstantOp)]
        names = Counter(
            f"{op.name} ({op.full_type})" if isinstance(op, CarriedOp) else op.name
            for op in everything
            if not isinstance(op, ops.ConstantOp)
        )
        return Census(names, len(sizes), sum(sizes))

    def data(self) -> dict[str, object]:
        counts = dict(sorted(self.ops.items()))
        return {
            "ops": counts,
            "total": self.ops.total(),
            "constants": self.constants,
            "bytes": self.constant_bytes,
        }


def summary_report(before: Census, after: Census) -> Report:
    names = sorted(before.ops | after.ops, key=lambda name: (-before.ops[name], -after.ops[name], name))
    rows = [
        *((name, before.ops[name], after.ops[name]) for name in names),
        ("all ops but constants", before.ops.total(), after.ops.total()),
        ("constants", before.constants, after.constants),
        ("bytes in constants", before.constant_bytes, after.constant_bytes),
    ]
    return Report(table(("", "before", "after"), rows), {"before": before.data(), "after": after.data()})
