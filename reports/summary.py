"""`--report summary`: op counts and bytes, before and after."""

from collections import Counter
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp

from ..dialects.npu import ops
from ..dialects.npu.ops.opaque import CarriedOp
from . import Report, all_ops, table

_STRUCTURE = (FuncOp, ReturnOp, ModuleOp, ops.YieldOp)


class Census(NamedTuple):
    """How many ops of each name a module has, and apart from those, its constants."""

    ops: Counter[str]
    constants: int
    constant_bytes: int

    @staticmethod
    def of(module: ModuleOp) -> "Census":
        """The census of `module`. Functions, modules and terminators don't count."""
        everything = [op for op in all_ops(module) if not isinstance(op, _STRUCTURE)]
        sizes = [op.data.nbytes for op in everything if isinstance(op, ops.ConstantOp)]
        names = Counter(
            f"{op.name} ({op.full_type})" if isinstance(op, CarriedOp) else op.name
            for op in everything
            if not isinstance(op, ops.ConstantOp)
        )
        return Census(names, len(sizes), sum(sizes))

    def data(self) -> dict[str, object]:
        """The census as JSON data."""
        return {
            "ops": dict(sorted(self.ops.items())),
            "total": self.ops.total(),
            "constants": self.constants,
            "bytes": self.constant_bytes,
        }


def summary_report(before: Census, after: Census) -> Report:
    """The two censuses side by side, with the commonest ops first."""
    names = sorted(before.ops | after.ops, key=lambda name: (-before.ops[name], -after.ops[name], name))
    rows = [
        *((name, before.ops[name], after.ops[name]) for name in names),
        ("all ops but constants", before.ops.total(), after.ops.total()),
        ("constants", before.constants, after.constants),
        ("bytes in constants", before.constant_bytes, after.constant_bytes),
    ]
    return Report(table(("", "before", "after"), rows), {"before": before.data(), "after": after.data()})
