"""Cancels the transposes around a group of ops that work in any order of axes."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from xdsl.ir import Block, Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.canonical.quantization import is_round_trip
from ...dialects.npu.core.graphs import ops_in, producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import FLOAT8
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.common.elementwise import ElementwiseOp
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.math.reductions import ReduceOp
from ...dialects.npu.ops.quantized.bases import DequantizeOp, QuantizeOp, ScalingOp
from ...dialects.npu.rewrite import units
from ...dialects.npu.rewrite.driver import sweep
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.rewrite.retyping import set_operand
from ...dialects.npu.tensors.data import INLINE_BYTES
from . import quantized_layouts as layouts

Order = tuple[int, ...]
_MAX_TRIED_ORDERS = 3
_MOVABLE = (ElementwiseOp, ops.ConcatOp, ops.SplitOp, ops.PadOp, ops.SliceOp, ReduceOp, ScalingOp)
_NEVER = float("inf")


def cancel_transposes(graph: Operation, facts: Inference, *, may_reorder_sums: bool) -> bool:
    """Apply `MoveBeforeTranspose` to each group of ops that gains by it. Returns whether any did."""
    body = ops_in(graph)
    grouped: set[Operation] = set()
    entries: set[Operation] = set()
    exits: set[Operation] = set()
    chosen: dict[Operation, Order] = {}
    analysis = _Analysis(facts, may_reorder_sums)
    for op in body:
        for use in op.result.uses if isinstance(op, ops.TransposeOp) else ():
            if use.operation not in grouped and analysis.can_move(use.operation):
                group = analysis.group_of(use.operation)
                grouped.update(group)
                # The savings of two groups don't add up if one reads a transpose that the other removes.
                order, (before, after) = analysis.best_order(group), _border(group)
                if order and exits.isdisjoint(before) and entries.isdisjoint(after):
                    entries |= before
                    exits |= after
                    chosen.update(dict.fromkeys(group, order))
    return bool(chosen) and sweep(graph, (MoveBeforeTranspose(chosen),), facts)


def _inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def _moves_all(op: Operation) -> bool:
    return isinstance(op, (ElementwiseOp, ops.ConcatOp)) or (isinstance(op, ScalingOp) and op.is_blocked)


def _moving_operands(op: Operation) -> Sequence[SSAValue]:
    """The operands of `op` whose axes are reordered with the op's, unlike a pad's amounts."""
    assert isinstance(op, NpuOp)
    return [value for value in (op.inputs if _moves_all(op) else op.inputs[:1]) if value is not None]


def _readers(op: Operation) -> list[Operation]:
    return [use.operation for result in op.results for use in result.uses]


def _border(group: dict[Operation, None]) -> tuple[set[Operation], set[Operation]]:
    """The transposes that the ops of `group` read, and those that they are read by."""
    sources = (source for op in group for source in map(producer, op.operands))
    readers = (reader for op in group for reader in _readers(op))
    return (
        {op for op in sources if isinstance(op, ops.TransposeOp)},
        {op for op in readers if isinstance(op, ops.TransposeOp)},
    )


def _reduced(op: ReduceOp, facts: Inference) -> list[int]:
    """The axes that `op` names, counted from the front. Empty if it names none, or they are unknown."""
    written = facts[op.axes].ints if op.axes is not None else None
    return sorted({axis % (facts[op.data].rank or 1) for axis in written or ()})


def _result_order(op: Operation, order: Order, facts: Inference) -> Order:
    """What is left of `order` in the result of `op`, which may drop reduced axes."""
    if not isinstance(op, ReduceOp) or op.keepdims:
        return order
    gone = _reduced(op, facts)
    left = [source for axis, source in enumerate(order) if axis not in gone]
    return _inverse(_inverse(left))


def _sliced(op: ops.SliceOp, facts: Inference) -> Sequence[int] | None:
    """The axes that the bounds of `op` belong to. None if they are unknown."""
    if op.axes is not None:
        return facts[op.axes].ints
    return range(number) if isinstance(number := facts[op.starts].size, int) else None


def _can_transpose_after(op: DequantizeOp, facts: Inference) -> bool:
    """Whether `_add_transpose` can transpose the result of `op` and keep the units around it whole."""
    integers = facts[op.operands[0]]
    is_plain = integers.dtype.is_integer and not op.is_blocked
    if not is_plain or not layouts.has_known_axis(op, integers.rank or 0):
        return False
    source = producer(op.operands[0])
    return not units.is_signed_activation(op.result) or (
        isinstance(source, QuantizeOp) and is_round_trip(op, source)
    )


def _add_transpose(value: SSAValue, order: Order, edit: Editor) -> SSAValue:
    """Insert a transpose of `value`. What a DQ gave is again given by a DQ, so its reader stays a unit."""

    def transposed(operand: SSAValue) -> SSAValue:
        return edit.add(ops.TransposeOp, operand, perm=order)

    dequantize = producer(value)
    if not isinstance(dequantize, DequantizeOp) or not _can_transpose_after(dequantize, edit.facts):
        return transposed(value)
    if not units.is_signed_activation(value):
        return layouts.add_transposed(dequantize, order, transposed, edit)
    # Nothing may come between this Q and its DQ, so the transpose becomes a unit of its own.
    quantize = producer(dequantize.operands[0])
    assert isinstance(quantize, QuantizeOp)
    integers = layouts.add_transposed(quantize, order, lambda _: transposed(value), edit)
    return layouts.add_transposed(dequantize, order, lambda _: integers, edit)


class _Analysis:
    """Finds the groups of ops that can change their order of axes together, and the best order for each."""

    def __init__(self, facts: Inference, may_reorder_sums: bool) -> None:
        self._facts = facts
        self._may_reorder_sums = may_reorder_sums
        self.can_move = cache(self._can_move)
        self._rank = cache(self._highest_rank)

    def _can_move(self, op: Operation) -> bool:
        """Whether `op` can work on its operands in another order of axes."""
        facts = self._facts
        if not isinstance(op, _MOVABLE) or not op.pure:
            return False
        # Some opsets can cast to 8-bit floats and back, but can't transpose them.
        if any(facts[value].dtype in FLOAT8 for value in (*op.operands, *op.results)):
            return False
        ranks = [facts[value].rank for value in _moving_operands(op)]
        if None in ranks or (rank := max(rank or 0 for rank in ranks)) < 2:
            return False
        if isinstance(op, ReduceOp):
            # Along the last axis a reduction is at its fastest already.
            return self._may_reorder_sums and _reduced(op, facts) not in ([], [rank - 1])
        if isinstance(op, ops.PadOp):
            return op.axes is None and facts[op.pads].ints is not None
        if isinstance(op, ops.SliceOp):
            return _sliced(op, facts) is not None
        if isinstance(op, ScalingOp):
            return self._can_move_scaling(op, rank)
        return all(
            own == rank
            or constant_data(value)
            or layouts.dequantized_constant(value)
            or facts[value].size == 1
            for value, own in zip(_moving_operands(op), ranks)
        )

    def _can_move_scaling(self, op: ScalingOp, rank: int) -> bool:
        """A Q stays with the op of its unit, and a DQ with its Q. A DQ of a constant counts as a constant."""
        x = op.operands[0]
        integer = self._facts[op.result if isinstance(op, QuantizeOp) else x].dtype
        if not integer.is_integer or not layouts.has_known_axis(op, rank):
            return False
        source = producer(x)
        if isinstance(op, DequantizeOp):
            return constant_data(x) is None and (not isinstance(source, QuantizeOp) or self.can_move(source))
        if isinstance(source, ScalingOp | ops.TransposeOp) or not units.is_unit_result(x):
            return True
        return source is not None and self.can_move(source) and self._rank(source) == rank

    def _highest_rank(self, op: Operation) -> int:
        return max(self._facts[value].rank or 0 for value in _moving_operands(op))

    def _joins(self, source: Operation | None, reader: Operation, value: SSAValue) -> bool:
        """Whether `value`, which `source` gives and `reader` reads, puts the two in one group."""
        if source is None or source.parent is not reader.parent or not self.can_move(source):
            return False
        if not self.can_move(reader) or not (_moves_all(reader) or value is reader.operands[0]):
            return False
        return self._rank(source) == self._facts[value].rank == self._rank(reader)

    def group_of(self, seed: Operation) -> dict[Operation, None]:
        group, pending = {seed: None}, [seed]
        while pending:
            op = pending.pop()
            read = _moving_operands(op)
            near = [producer(value) for value in read if self._joins(producer(value), op, value)]
            near += [u.operation for r in op.results for u in r.uses if self._joins(op, u.operation, r)]
            for other in near:
                if other is not None and other not in group:
                    group[other] = None
                    pending.append(other)
        return group

    def best_order(self, group: dict[Operation, None]) -> Order | None:
        """The order that the group's values are transposes of, if working in it leaves fewer transposes."""
        rank = self._rank(next(iter(group)))
        read = [value for op in group for value in _moving_operands(op) if producer(value) not in group]
        entering = [s for s in map(producer, read) if isinstance(s, ops.TransposeOp)]
        # A transpose from the group back into it stays whatever the order, though it would count as saved.
        if any(producer(op.data) in group for op in entering):
            return None
        orders = Counter(op.order(rank) for op in entering if self._facts[op.result].rank == rank)
        for order, _ in orders.most_common(_MAX_TRIED_ORDERS):
            entries = sum(self._entry_cost(value, order, group) for value in set(read))
            if entries + sum(self._exit_cost(op, order, group) for op in group) < 0:
                return order
        return None

    def _entry_cost(self, value: SSAValue, order: Order, group: dict[Operation, None]) -> float:
        """The transposes added, less those saved, by giving `value` to the group in the new order."""
        source, fact = producer(value), self._facts[value]
        if fact.size == 1:
            return 0
        goes = all(use.operation in group for use in value.uses)
        if (data := constant_data(value)) is not None:
            is_free = (goes or data.nbytes <= INLINE_BYTES) and data.dtype.kind != "stored"
            return 0 if is_free else _NEVER
        if (dequantize := layouts.dequantized_constant(value)) is not None:
            has_axis = layouts.has_known_axis(dequantize, fact.rank or 0)
            return 0 if has_axis and layouts.can_rearrange_constants(dequantize, op_goes=goes) else _NEVER
        if not isinstance(source, ops.TransposeOp):
            return self._transpose_cost(value) if goes or not units.is_signed_activation(value) else _NEVER
        if not units.may_hand_over(value, source.data):
            return _NEVER
        return (source.order(len(order)) != order) - goes

    def _transpose_cost(self, value: SSAValue) -> float:
        """1 for a new transpose of `value`, unless that would break a Q/DQ unit."""
        if isinstance(source := producer(value), DequantizeOp):
            return 1 if _can_transpose_after(source, self._facts) else _NEVER
        return _NEVER if units.must_not_gain_readers(value) else 1

    def _exit_cost(self, op: Operation, order: Order, group: dict[Operation, None]) -> float:
        """The transposes added, less those saved, by giving the results of `op` to readers outside."""
        own, cost = _result_order(op, order, self._facts), 0.0
        for result in op.results:
            outside = [u.operation for u in result.uses if not self._joins(op, u.operation, result)]
            transposes = [reader for reader in outside if isinstance(reader, ops.TransposeOp)]
            if own != tuple(range(len(own))) and self._facts[result].size != 1:
                cost += self._transpose_cost(result) if len(outside) > len(transposes) else 0
                cost -= sum(reader.order(len(own)) == _inverse(own) for reader in transposes)
        return cost


class MoveBeforeTranspose(Pattern):
    """f(transpose(x, p), transpose(y, p)) -> transpose(f(x, y), p)

    `f` is elementwise, a concat, a split, a slice, a pad, a Q or a DQ, or with `fuse` a reduction; its axes
    are renumbered. A connected group of such ops moves as one, and only if that leaves fewer transposes. No
    new transpose comes between the op of a Q/DQ unit and its Q or DQ.
    """

    def __init__(self, chosen: dict[Operation, Order]) -> None:
        self._chosen = chosen
        self._restored: dict[tuple[SSAValue, Block | None, Order], SSAValue] = {}

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        if (order := self._chosen.get(op)) is None:
            return
        facts, moving, inputs = edit.facts, _moving_operands(op), list(op.inputs)
        for index, value in enumerate(inputs[: len(inputs) if len(moving) > 1 else 1]):
            inputs[index] = value and self._untransposed(value, order, edit)
        changes: dict[str, int] = {}
        if isinstance(op, ops.ConcatOp | ops.SplitOp):
            changes["axis"] = order[op.axis]
        elif isinstance(op, ScalingOp):
            changes = {} if units.is_per_tensor(op) else {"axis": order[op.axis]}
        elif isinstance(op, ops.SliceOp):
            axes = [order[axis] for axis in _sliced(op, facts) or ()]
            inputs[3:4] = [edit.constant(axes, facts[op.starts].dtype)]
        elif isinstance(op, ReduceOp):
            inputs[1] = edit.constant(sorted(order[axis] for axis in _reduced(op, facts)))
        elif isinstance(op, ops.PadOp):
            pads, back = facts[op.pads].ints or [], _inverse(order)
            inputs[1] = edit.constant([pads[half + axis] for half in (0, len(order)) for axis in back])
        own = _result_order(op, order, facts)
        results: list[SSAValue] = list(edit.add_like(op, *inputs, **changes).results)
        if isinstance(op, DequantizeOp) and own != tuple(range(len(own))) and facts[op.result].size != 1:
            self._replace_dequantize(op, results[0], own, edit)
            return
        if own != tuple(range(len(own))):
            results = [r if facts[r].size == 1 else edit.add(ops.TransposeOp, r, perm=own) for r in results]
        edit.replace(op, results)

    def _replace_dequantize(self, op: DequantizeOp, moved: SSAValue, order: Order, edit: Editor) -> None:
        """Replace `op` with `moved` transposed by `order`, in a way that keeps the readers' units whole."""
        plain = edit.add(ops.TransposeOp, moved, perm=order)
        for use in list(op.result.uses):
            if use.operation in self._chosen:
                set_operand(use, plain, edit.rewriter)
            elif isinstance(reader := use.operation, ops.TransposeOp):
                merged = tuple(order[axis] for axis in reader.order(len(order)))
                is_undone = merged == tuple(sorted(merged))
                value = moved if is_undone else edit.add(ops.TransposeOp, moved, perm=merged)
                if edit.replace_value(reader.result, value):
                    edit.rewriter.erase(reader)
        edit.replace(op, [_add_transpose(moved, order, edit) if op.result.first_use else None])
        edit.erase_unused([producer(plain)])

    def _untransposed(self, value: SSAValue, order: Order, edit: Editor) -> SSAValue:
        """A value whose transpose by `order` is `value`."""
        source, back = producer(value), _inverse(order)
        if edit.facts[value].size == 1:
            return value
        if isinstance(source, ops.TransposeOp) and source.order(len(order)) == order:
            return source.data
        key = value, edit.anchor.parent, order
        if key not in self._restored:
            self._restored[key] = self._transposed(value, back, edit)
        return self._restored[key]

    def _transposed(self, value: SSAValue, order: Order, edit: Editor) -> SSAValue:
        """Insert `value` transposed by `order`. A constant, or a DQ of one, takes no op for that."""
        if (data := constant_data(value)) is not None:
            return edit.constant(layouts.transposed_data(data, order))
        if (dequantize := layouts.dequantized_constant(value)) is not None:
            return layouts.add_transposed(dequantize, order, lambda v: self._transposed(v, order, edit), edit)
        return _add_transpose(value, order, edit)
