"""`--report summary`: op counts, bytes and multiply-accumulates, before and after."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp

from ..analysis.work import multiply_accumulates
from ..dialects.npu import ops
from ..dialects.npu.core.graphs import input_defaults, ops_in
from ..dialects.npu.dtypes import I64
from ..dialects.npu.ops.expansion import ExpandingOp
from ..dialects.npu.ops.opaque import CarriedOp
from ..dialects.npu.rewrite.editor import Editor
from ..dialects.npu.rewrite.expansion import expand_op
from ..dialects.npu.rewrite.kernels import inline_kernels
from ..dialects.npu.rewrite.refinement import refine_types
from ..dialects.npu.support.errors import NpuError
from . import Report, all_ops, table

_STRUCTURE = (FuncOp, ReturnOp, ModuleOp, ops.YieldOp)


class Census(NamedTuple):
    """How many ops of each name a module has, and apart from those, its constants."""

    ops: Counter[str]
    constants: int
    constant_bytes: int
    weight_bytes: int
    """Those of the constants and of the inputs' defaults, without the sizes, axes and indices of i64."""
    multiply_accumulates: int

    @staticmethod
    def of(module: ModuleOp) -> "Census":
        """The census of `module`. Functions, modules and terminators don't count."""
        everything = [op for op in all_ops(module) if not isinstance(op, _STRUCTURE)]
        constants = [op.data for op in everything if isinstance(op, ops.ConstantOp)]
        functions = [op for op in module.ops if isinstance(op, FuncOp)]
        defaults = [data for function in functions for data in input_defaults(function) if data is not None]
        weight_bytes = sum(data.nbytes for data in (*constants, *defaults) if data.dtype is not I64)
        names = Counter(
            f"{op.name} ({op.full_type})" if isinstance(op, CarriedOp) else op.name
            for op in everything
            if not isinstance(op, ops.ConstantOp)
        )
        return Census(names, len(constants), sum(d.nbytes for d in constants), weight_bytes, _work(module))

    def data(self) -> dict[str, object]:
        """The census as JSON data."""
        return {
            "ops": dict(sorted(self.ops.items())),
            "total": self.ops.total(),
            "constants": self.constants,
            "bytes": self.constant_bytes,
            "weight_bytes": self.weight_bytes,
            "multiply_accumulates": self.multiply_accumulates,
        }


def _work(module: ModuleOp) -> int:
    """The multiply-accumulates of each function once, counted on a copy with its shapes inferred."""
    total = 0
    for function in (op for op in module.clone().ops if isinstance(op, FuncOp)):
        inline_kernels(function)
        facts = refine_types(function)
        for op in ops_in(function):
            if isinstance(op, ExpandingOp):
                # What can't be expanded at these shapes counts as nothing.
                with suppress(NpuError):
                    expand_op(op, Editor(op, facts))
        total += sum(map(multiply_accumulates, function.body.blocks))
    return total


def summary_report(before: Census, after: Census) -> Report:
    """The two censuses side by side, with the commonest ops first."""
    names = sorted(before.ops | after.ops, key=lambda name: (-before.ops[name], -after.ops[name], name))
    rows = [
        *((name, before.ops[name], after.ops[name]) for name in names),
        ("all ops but constants", before.ops.total(), after.ops.total()),
        ("constants", before.constants, after.constants),
        ("bytes in constants", before.constant_bytes, after.constant_bytes),
        ("bytes in weights", before.weight_bytes, after.weight_bytes),
        ("multiply-accumulates", before.multiply_accumulates, after.multiply_accumulates),
    ]
    return Report(table(("", "before", "after"), rows), {"before": before.data(), "after": after.data()})
