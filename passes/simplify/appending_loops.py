"""A loop that collects tensors in a sequence, only to join them, stacks them itself."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.inference import Fact, Inference
from ...dialects.npu.ops.common import hints
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.tensors.containers import SequenceType
from ...interop.onnx.notes import SUBGRAPH_INPUTS, items_of

_COUNTERS = 2
"""A loop's body takes the trip's number and the condition before the carried values."""


class _Collected(NamedTuple):
    """A carried sequence, by the op that appends to it and those that join it after the loop."""

    append: ops.SequenceInsertOp
    joins: Sequence[ops.ConcatFromSequenceOp]


class StackInLoop(Pattern):
    """concat_from_sequence(loop([]) {s -> sequence_insert(s, t)}) -> reshape(transpose(loop {t}))

    The body appends one tensor on each trip and does nothing else with the sequence, which is only joined,
    in the loop's own block. Without a new axis, the tensors have a fixed size along the axis, and unless
    that is 1 also along the later ones.
    """

    roots = (ops.LoopOp,)

    def __init__(self) -> None:
        self.revealed = False
        """Whether a loop has been changed, so that inference may now know the shapes of its results."""

    def rewrite(self, op: ops.LoopOp, edit: Editor) -> None:
        found = ((index, _collected(op, index, edit.facts)) for index in range(len(op.initial)))
        collected = {index: sequence for index, sequence in found if sequence is not None}
        if not collected or edit.facts.has_tokens:
            return
        rows = [edit.facts[sequence.append.tensor] for sequence in collected.values()]
        _yield_rows(op, collected, edit)
        kept = [result for result in op.results if result.index not in collected]
        initial = [value for index, value in enumerate(op.initial) if index not in collected]
        body = op.detach_region(0)
        loop = edit.add_op(ops.LoopOp, [op.trips, op.cond, *initial], {}, len(op.results), [body])
        loop.attributes = {key: value for key, value in op.attributes.items() if key != hints.VALUE_NOTES}
        for old, new in zip(kept, loop.results):
            edit.replace_value(old, new)
        for sequence, row, stack in zip(collected.values(), rows, loop.results[len(kept) :]):
            for join in sequence.joins:
                edit.move_to(join)
                edit.replace(join, _joined(join, stack, row, edit))
        self.revealed = True


def _collected(loop: ops.LoopOp, index: int, facts: Inference) -> _Collected | None:
    """The carried value at `index`, if it is a sequence that the loop could stack instead."""
    initial, end = facts[loop.initial[index]], loop.body.last_op
    if SequenceType.held_by(initial.dtype) is None or initial.contents.length != 0:
        return None
    append = loop.body.args[_COUNTERS + index].get_user_of_unique_use()
    if not isinstance(append, ops.SequenceInsertOp) or append.position is not None:
        return None
    use = append.result.get_unique_use()
    if use is None or use.operation is not end or use.index != 1 + index:
        return None
    readers = [use.operation for use in loop.results[index].uses]
    joins = [reader for reader in readers if isinstance(reader, ops.ConcatFromSequenceOp)]
    # A join that runs whenever the loop does fails unless there are tensors, and their shapes can be stacked.
    can_stack = all(join.parent is loop.parent and _can_stack(join, facts[append.tensor]) for join in joins)
    return _Collected(append, joins) if joins and len(joins) == len(readers) and can_stack else None


def _can_stack(join: ops.ConcatFromSequenceOp, row: Fact) -> bool:
    """Whether `_joined` can give the result of `join` from a stack of tensors like `row`."""
    if row.shape is None:
        return bool(join.new_axis) and join.axis == 0
    rank = len(row.shape) + join.new_axis
    if not -rank <= join.axis < rank:
        return False
    sizes = row.shape[join.axis :]
    return bool(join.new_axis) or sizes[0] == 1 or all(isinstance(size, int) and size for size in sizes)


def _yield_rows(loop: ops.LoopOp, collected: dict[int, _Collected], edit: Editor) -> None:
    """Make the body yield each appended tensor as a last row, and no longer take or yield its sequence."""
    body, end = loop.body, loop.body.last_op
    assert isinstance(end, ops.YieldOp)
    kept = [value for index, value in enumerate(end.values, -1) if index not in collected]
    _drop_notes(end, collected)
    edit.set_inputs(end, [*kept, *(sequence.append.tensor for sequence in collected.values())])
    for index in sorted(collected, reverse=True):
        body.erase_arg(body.args[_COUNTERS + index])


def _drop_notes(end: Operation, collected: dict[int, _Collected]) -> None:
    """Keep the names and notes of the body's inputs and outputs in step with `_yield_rows`."""
    for key, first in ((SUBGRAPH_INPUTS, _COUNTERS), (hints.INPUT_NOTES, _COUNTERS), (hints.OUTPUT_NOTES, 1)):
        if key in end.attributes:
            entries = enumerate(items_of(end.attributes[key]), -first)
            end.attributes[key] = ArrayAttr(entry for index, entry in entries if index not in collected)
    if (listed := end.attributes.get(hints.OUTPUT_NOTES)) is not None:
        end.attributes[hints.OUTPUT_NOTES] = hints.notes_attr(hints.notes_in(listed, len(end.operands)))


def _joined(join: ops.ConcatFromSequenceOp, stack: SSAValue, row: Fact, edit: Editor) -> SSAValue:
    """What `join` gives for the tensors along the first axis of `stack`."""
    if row.shape is None:
        return stack
    rank = len(row.shape)
    axis = join.axis % (rank + join.new_axis)
    order = [*range(1, axis + 1), 0, *range(axis + 1, rank + 1)]
    moved = edit.add(ops.TransposeOp, stack, perm=order) if axis else stack
    if join.new_axis:
        return moved
    size, *later = row.shape[axis:]
    if size == 1:
        return edit.add(ops.SqueezeOp, moved, edit.constant([axis + 1]))
    # Not -1, which says nothing of a tensor whose earlier sizes include 0.
    trips = edit.add(ops.GatherOp, edit.add(ops.ShapeOp, stack), edit.constant([0]))
    factors = [0] * axis + [size] + [0] * len(later)
    scaled = edit.add(ops.MulOp, trips, edit.constant(cast("list[int]", factors)))
    target = edit.add(ops.AddOp, scaled, edit.constant(cast("list[int]", [0] * (axis + 1) + later)))
    return edit.add(ops.ReshapeOp, moved, target)
