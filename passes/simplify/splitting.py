"""Slices that together cover an axis become one split."""

from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.canonical.slicing import windows_of
from ...dialects.npu.core.graphs import ops_in
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.quantized.bases import QuantizeOp
from ...dialects.npu.rewrite import units
from ...dialects.npu.rewrite.driver import sweep
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern

_Part = tuple[ops.SliceOp, int]
"""A slice, and its length."""


def join_slices(graph: Operation, facts: Inference) -> bool:
    """Find the slices that together cover an axis, and apply `JoinSlices`. Returns whether any were found."""
    slices = [op for op in ops_in(graph) if isinstance(op, ops.SliceOp) and not op.tokens]
    siblings: dict[tuple[SSAValue, Block | None, int], dict[int, _Part]] = {}
    for op in slices:
        if (
            op.data.has_more_than_one_use()
            and _may_join(op)
            and len(windows := windows_of(op, facts) or {}) == 1
        ):
            ((axis, (first, length, step)),) = windows.items()
            if isinstance(first, int) and isinstance(length, int) and length and step == 1:
                siblings.setdefault((op.data, op.parent, axis), {}).setdefault(first, (op, length))
    positions = {op: position for position, op in enumerate(slices)}
    plans: dict[ops.SliceOp, tuple[int, Sequence[_Part]]] = {}
    for (data, _, axis), by_start in siblings.items():
        parts, covered = list[_Part](), 0
        while covered in by_start:
            parts.append(by_start[covered])
            covered += parts[-1][1]
        if len(parts) > 1 and covered == (facts[data].shape or ())[axis]:
            plans[min((op for op, _ in parts), key=positions.__getitem__)] = axis, parts
    return bool(plans) and sweep(graph, (JoinSlices(plans),), facts)


def _may_join(op: ops.SliceOp) -> bool:
    """Whether a split may stand for `op`. Runtimes carry a DQ across a slice, but not across a split."""
    if (dequantize := units.dequantize_before(op.data)) is None:
        return True
    reader = op.result.get_user_of_unique_use()
    return isinstance(reader, QuantizeOp) and units.same_parameters(dequantize, reader)


class JoinSlices(Pattern):
    """slice(x, 0, a), slice(x, a, b), …, slice(x, z, size) -> split(x)

    The slices are in one block, and cover one axis of fixed size with a step of 1. Slices of what a DQ
    gives must each be quantised again in the same way.
    """

    roots = (ops.SliceOp,)

    def __init__(self, plans: dict[ops.SliceOp, tuple[int, Sequence[_Part]]]) -> None:
        self._plans = plans

    def rewrite(self, op: ops.SliceOp, edit: Editor) -> None:
        if op in self._plans:
            axis, parts = self._plans[op]
            lengths = edit.constant([length for _, length in parts])
            split = edit.add_op(ops.SplitOp, [op.data, lengths], {"axis": axis}, len(parts))
            edit.replace_each((old, [new]) for (old, _), new in zip(parts, split.results))
