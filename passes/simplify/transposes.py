"""Cancels the transposes around a group of ops that work in any order of axes."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from xdsl.ir import Block, Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import ops_in, producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import FLOAT8
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.common.elementwise import ElementwiseOp
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.math.reductions import ReduceOp
from ...dialects.npu.rewrite.driver import sweep
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.tensors.data import INLINE_BYTES
from ..deferred import derived

Order = tuple[int, ...]
_MAX_TRIED_ORDERS = 3
_MOVABLE = (ElementwiseOp, ops.ConcatOp, ops.SplitOp, ops.PadOp, ReduceOp)


def cancel_transposes(graph: Operation, facts: Inference, *, may_reorder_sums: bool) -> bool:
    """Apply `MoveBeforeTranspose` to each group of ops that gains by it. Returns whether any did."""
    body = ops_in(graph)
    grouped: set[Operation] = set()
    taken: set[Operation] = set()
    chosen: dict[Operation, Order] = {}
    analysis = _Analysis(facts, may_reorder_sums)
    for op in body:
        for use in op.result.uses if isinstance(op, ops.TransposeOp) else ():
            if use.operation not in grouped and analysis.can_move(use.operation):
                group = analysis.group_of(use.operation)
                grouped.update(group)
                # The savings of two groups don't add up if they count the same transpose.
                order, border = analysis.best_order(group), _border(group)
                if order and taken.isdisjoint(border):
                    taken |= border
                    chosen.update(dict.fromkeys(group, order))
    return bool(chosen) and sweep(graph, (MoveBeforeTranspose(chosen),), facts)


def _inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def _moves_all(op: Operation) -> bool:
    return isinstance(op, (ElementwiseOp, ops.ConcatOp))


def _moving_operands(op: Operation) -> Sequence[SSAValue]:
    """The operands of `op` whose axes are reordered with the op's, unlike a pad's amounts."""
    assert isinstance(op, NpuOp)
    return [value for value in (op.inputs if _moves_all(op) else op.inputs[:1]) if value is not None]


def _readers(op: Operation) -> list[Operation]:
    return [use.operation for result in op.results for use in result.uses]


def _border(group: dict[Operation, None]) -> set[Operation]:
    """The transposes that the ops of `group` read or are read by."""
    near = (other for op in group for other in (*map(producer, op.operands), *_readers(op)))
    return {op for op in near if isinstance(op, ops.TransposeOp)}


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
        return all(
            own == rank or constant_data(value) or facts[value].size == 1
            for value, own in zip(_moving_operands(op), ranks)
        )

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
            return 0 if is_free else float("inf")
        if not isinstance(source, ops.TransposeOp):
            return 1
        return (source.order(len(order)) != order) - goes

    def _exit_cost(self, op: Operation, order: Order, group: dict[Operation, None]) -> int:
        """The transposes added, less those saved, by giving the results of `op` to readers outside."""
        own, cost = _result_order(op, order, self._facts), 0
        for result in op.results:
            outside = [u.operation for u in result.uses if not self._joins(op, u.operation, result)]
            transposes = [reader for reader in outside if isinstance(reader, ops.TransposeOp)]
            if own != tuple(range(len(own))) and self._facts[result].size != 1:
                cost += len(outside) > len(transposes)
                cost -= sum(reader.order(len(own)) == _inverse(own) for reader in transposes)
        return cost


class MoveBeforeTranspose(Pattern):
    """f(transpose(x, p), transpose(y, p)) -> transpose(f(x, y), p)

    `f` is elementwise, a concat, a split or a pad, or with `fuse` a reduction; its axes are renumbered. A
    connected group of such ops moves as one, and only if that leaves fewer transposes.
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
        elif isinstance(op, ReduceOp):
            inputs[1] = edit.constant(sorted(order[axis] for axis in _reduced(op, facts)))
        elif isinstance(op, ops.PadOp):
            pads, back = facts[op.pads].ints or [], _inverse(order)
            inputs[1] = edit.constant([pads[half + axis] for half in (0, len(order)) for axis in back])
        own = _result_order(op, order, facts)
        results: list[SSAValue] = list(edit.add_like(op, *inputs, **changes).results)
        if own != tuple(range(len(own))):
            results = [r if facts[r].size == 1 else edit.add(ops.TransposeOp, r, perm=own) for r in results]
        edit.replace(op, results)

    def _untransposed(self, value: SSAValue, order: Order, edit: Editor) -> SSAValue:
        """A value whose transpose by `order` is `value`."""
        source, back = producer(value), _inverse(order)
        if edit.facts[value].size == 1:
            return value
        if isinstance(source, ops.TransposeOp) and source.order(len(order)) == order:
            return source.data
        key = value, edit.anchor.parent, order
        if key not in self._restored:
            if (data := constant_data(value)) is None:
                self._restored[key] = edit.add(ops.TransposeOp, value, perm=back)
            else:
                shape = (1,) * (len(order) - len(data.shape)) + data.shape
                moved = [shape[axis] for axis in back]
                self._restored[key] = edit.constant(
                    derived(data.dtype, moved, [data], lambda: data.array().reshape(shape).transpose(back))
                )
        return self._restored[key]
