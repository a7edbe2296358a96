"""Sequences and optionals whose contents are known become plain tensors."""

from itertools import pairwise
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import I64
from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.features import Feature, Features
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.tensors.containers import is_container
from ...dialects.npu.tensors.types import DeclaredShape

_MAX_LISTED_PARTS = 256
"""A split into more parts is only read directly, since each part that is joined again takes an op."""


class _Member(NamedTuple):
    """Part `position` of a split, or else the operand at `position` of `op`, whatever that is by then."""

    op: NpuOp
    position: int


class _Members(NamedTuple):
    """The first `length` of `shared`. A chain of appends shares one list, and so takes linear time."""

    shared: list[_Member]
    length: int

    def inserted(self, index: int, member: _Member) -> "_Members":
        if index == self.length == len(self.shared):
            self.shared.append(member)
            return _Members(self.shared, self.length + 1)
        return _Members([*self.shared[:index], member, *self.shared[index : self.length]], self.length + 1)

    def erased(self, index: int) -> "_Members":
        if index == self.length - 1:
            return _Members(self.shared, index)
        return _Members([*self.shared[:index], *self.shared[index + 1 : self.length]], self.length - 1)


def _index(position: SSAValue | None, default: int, length: int, facts: Inference) -> int | None:
    """A constant `position`, or else `default`, counted from the front. None if unknown or before it."""
    index = default if position is None else facts[position].scalar
    return None if index is None or index < -length else index + length if index < 0 else index


class KnownSequences:
    """Tells which tensors a sequence holds, where it is built at constant places."""

    def __init__(self, features: Features) -> None:
        self.revealed = False
        """Whether a read has been replaced, by a tensor of which inference may know more."""
        self._features = features
        self._known: dict[SSAValue, _Members | None] = {}
        self._splits: dict[ops.SplitToSequenceOp, ops.SplitOp] = {}

    def members(self, sequence: SSAValue, facts: Inference) -> _Members | None:
        """The members of `sequence`, or None if they aren't known."""
        chain: list[SSAValue] = []
        value: SSAValue | None = sequence
        while value is not None and value not in self._known:
            chain.append(value)
            value = _made_from(producer(value))
        found = None if value is None else self._known[value]
        for link in reversed(chain):
            found = self._known[link] = self._after(producer(link), found, facts)
        return found

    def _after(self, op: Operation | None, before: _Members | None, facts: Inference) -> _Members | None:
        """The members of the result of `op`, given those of what `_made_from` returns for it."""
        if isinstance(op, ops.SequenceEmptyOp | ops.SequenceConstructOp):
            return _Members([_Member(op, index) for index in range(len(op.inputs))], len(op.inputs))
        if isinstance(op, ops.SplitToSequenceOp) and self.can_cut(op, facts):
            length = facts[op.result].contents.length
            if isinstance(length, int) and length <= _MAX_LISTED_PARTS:
                return _Members([_Member(op, index) for index in range(length)], length)
        if before is not None and isinstance(op, ops.SequenceInsertOp):
            index = _index(op.position, before.length, before.length, facts)
            return None if index is None or index > before.length else before.inserted(index, _Member(op, 1))
        if before is not None and isinstance(op, ops.SequenceEraseOp):
            index = _index(op.position, -1, before.length, facts)
            return None if index is None or index >= before.length else before.erased(index)
        return before

    def can_cut(self, op: ops.SplitToSequenceOp, facts: Inference) -> bool:
        """Whether ops on tensors can give the parts of `op`."""
        if op.split is None:
            return True
        split = facts[op.split]
        if split.rank == 1:
            can_be_written = split.ints is not None or Feature.COMPUTED_SPLIT in self._features
            return isinstance(split.size, int) and can_be_written
        return split.rank == 0 and not op.is_disputed(split)

    def tensor(self, member: _Member, edit: Editor) -> SSAValue:
        """The value of `member`. For a part of a split, ops are added that compute it."""
        op, position = member
        if not isinstance(op, ops.SplitToSequenceOp):
            return op.operands[position]
        if op.split is None:
            index = edit.constant([position] if op.keepdims else position)
            return edit.add(ops.GatherOp, op.data, index, axis=op.axis)
        split = edit.facts[op.split]
        if split.rank == 1:
            return self._split_for(op, op.split, edit).results[position]
        if split.scalar is not None:
            bounds = [edit.constant([edge * split.scalar]) for edge in (position, position + 1)]
        else:
            step = _as_i64(op.split, edit)
            bounds = [edit.add(ops.MulOp, step, edit.constant([edge])) for edge in (position, position + 1)]
        return edit.add(ops.SliceOp, op.data, *bounds, edit.constant([op.axis]))

    def _split_for(self, op: ops.SplitToSequenceOp, sizes: SSAValue, edit: Editor) -> ops.SplitOp:
        """One split with a result for each of the `sizes`. It stands beside `op`, where all reads see it."""
        if op not in self._splits or self._splits[op].parent is None:
            beside, known = Editor(op, edit.facts, edit.rewriter), edit.facts[sizes]
            listed = _as_i64(sizes, beside) if known.ints is None else beside.constant(known.ints)
            assert isinstance(known.size, int)
            self._splits[op] = beside.add_op(ops.SplitOp, [op.data, listed], {"axis": op.axis}, known.size)
        return self._splits[op]

    def replace(self, op: NpuOp, value: SSAValue, edit: Editor) -> None:
        """Replace the read `op` with `value`. The copy in between is dropped unless an output needs it."""
        edit.replace(op, value if producer(value) in edit.added else edit.add(ops.IdentityOp, value))
        self.revealed = True


def _made_from(op: Operation | None) -> SSAValue | None:
    """The sequence or optional that `op` changes or passes on."""
    passes_on = isinstance(op, ops.IdentityOp | ops.OptionalOp | ops.OptionalGetElementOp)
    changes = isinstance(op, ops.SequenceInsertOp | ops.SequenceEraseOp)
    return op.inputs[0] if isinstance(op, NpuOp) and (passes_on or changes) and op.inputs else None


def _as_i64(value: SSAValue, edit: Editor) -> SSAValue:
    return value if edit.facts[value].dtype is I64 else edit.insert(ops.CastOp.of(value, I64)).result


class _Reading(Pattern):
    """The base of the patterns that replace a read of a container."""

    def __init__(self, known: KnownSequences) -> None:
        self._known = known


class ReadKnownMember(_Reading):
    """sequence_at([a, b, …], 1) -> b
    sequence_at(split_to_sequence(x), i) -> gather(x, i)
    sequence_at(split_to_sequence(x, size), i) -> slice(x, i * size, (i + 1) * size)
    sequence_at(split_to_sequence(x, sizes), i) -> split(x, sizes)[i]

    The sequence is constructed or split, and then changed only at constant positions. The position that is
    read is a constant too, except for the gather.
    """

    roots = (ops.SequenceAtOp,)

    def rewrite(self, op: ops.SequenceAtOp, edit: Editor) -> None:
        facts, source = edit.facts, producer(op.sequence)
        if isinstance(source, ops.SplitToSequenceOp):
            self._read_split(op, source, edit)
        elif (members := self._known.members(op.sequence, facts)) is not None:
            index = _index(op.position, 0, members.length, facts)
            if index is not None and index < members.length:
                self._known.replace(op, self._known.tensor(members.shared[index], edit), edit)

    def _read_split(self, op: ops.SequenceAtOp, source: ops.SplitToSequenceOp, edit: Editor) -> None:
        position, length = edit.facts[op.position], edit.facts[op.sequence].contents.length
        if isinstance(length, int) and position.scalar is not None:
            if not -length <= position.scalar < length:
                return
            index = position.scalar % length
        else:
            index = position.scalar if (position.scalar or 0) >= 0 else None
        if index is not None and self._known.can_cut(source, edit.facts):
            self._known.replace(op, self._known.tensor(_Member(source, index), edit), edit)
        elif source.split is None:
            shape, indices = (1,) if source.keepdims else (), op.position
            if position.shape != shape:
                indices = edit.add(ops.ReshapeOp, indices, edit.constant(shape))
            self._known.replace(op, edit.add(ops.GatherOp, source.data, indices, axis=source.axis), edit)


class JoinKnownMembers(_Reading):
    """concat_from_sequence([a, b, …], axis) -> concat(a, b, …, axis)
    concat_from_sequence([a, b, …], axis, new_axis) -> pack(a, b, …, axis)
    concat_from_sequence(split_to_sequence(x, axis), axis) -> x

    The sequence is constructed or split, and then changed only at constant positions.
    """

    roots = (ops.ConcatFromSequenceOp,)

    def rewrite(self, op: ops.ConcatFromSequenceOp, edit: Editor) -> None:
        source = producer(op.sequence)
        if isinstance(source, ops.SplitToSequenceOp) and _undoes(op, source, edit.facts):
            self._known.replace(op, source.data, edit)
            return
        members = self._known.members(op.sequence, edit.facts)
        if members is None or not members.length:
            return
        listed = members.shared[: members.length]
        if _can_join(op, [_known_shape(member, edit.facts) for member in listed], edit.facts):
            tensors = [self._known.tensor(member, edit) for member in listed]
            joined = edit.add(ops.PackOp if op.new_axis else ops.ConcatOp, *tensors, axis=op.axis)
            self._known.replace(op, joined, edit)


def _undoes(op: ops.ConcatFromSequenceOp, split: ops.SplitToSequenceOp, facts: Inference) -> bool:
    """Whether `op` gives back the tensor that `split` has cut."""
    rank = facts[split.data].rank
    is_same_axis = op.axis == split.axis or (rank is not None and abs(op.axis - split.axis) == rank)
    drops_axis = split.split is None and not split.keepdims
    is_disputed = split.is_disputed(split.split and facts[split.split])
    return is_same_axis and drops_axis == bool(op.new_axis) and not is_disputed


def _known_shape(member: _Member, facts: Inference) -> DeclaredShape | None:
    op, position = member
    is_part = isinstance(op, ops.SplitToSequenceOp)
    return facts[op.result].contents.shape if is_part else facts[op.operands[position]].shape


def _can_join(op: ops.ConcatFromSequenceOp, shapes: list[DeclaredShape | None], facts: Inference) -> bool:
    """Whether nothing shows that `op` fails on these shapes. It may do so in a branch that never runs."""
    ranked = [shape for shape in dict.fromkeys(shapes) if shape is not None]
    if not ranked:
        return True
    rank = len(ranked[0])
    if any(len(shape) != rank for shape in ranked) or not -rank - op.new_axis <= op.axis < rank + op.new_axis:
        return False
    for axis, sizes in enumerate(zip(*ranked)):
        known = [size for size in sizes if size is not None]
        must_agree = op.new_axis or axis != op.axis % rank
        numbers = {size for size in known if isinstance(size, int)}
        if must_agree and (len(numbers) > 1 or any(facts.differ(a, b) for a, b in pairwise(known))):
            return False
    return True


class CountParts(_Reading):
    """sequence_length(split_to_sequence(x, axis)) -> shape(x)[axis]"""

    roots = (ops.SequenceLengthOp,)

    def rewrite(self, op: ops.SequenceLengthOp, edit: Editor) -> None:
        source = producer(op.sequence)
        if isinstance(source, ops.SplitToSequenceOp) and source.split is None:
            shape = edit.add(ops.ShapeOp, source.data)
            self._known.replace(op, edit.add(ops.GatherOp, shape, edit.constant(source.axis)), edit)


class UnwrapOptional(_Reading):
    """optional_get_element(optional(x)) -> x
    optional_get_element(x) -> x

    In the second `x` is no optional. A sequence gets no second reader, since a loop in onnxruntime may take
    its tensors away.
    """

    roots = (ops.OptionalGetElementOp,)

    def rewrite(self, op: ops.OptionalGetElementOp, edit: Editor) -> None:
        held, dtype = op.input, edit.facts[op.result].dtype
        is_shared = held.has_more_than_one_use()
        while edit.facts[held].dtype is not dtype:
            source = producer(held)
            if not isinstance(source, ops.OptionalOp | ops.IdentityOp) or not source.inputs:
                return
            held = source.operands[0]
            is_shared |= held.has_more_than_one_use()
        if not is_container(dtype):
            self._known.replace(op, held, edit)
        elif not is_shared:
            self._known.revealed |= edit.replace(op, held)


def sequence_patterns(known: KnownSequences) -> tuple[Pattern, ...]:
    """The patterns of this module, which share `known`."""
    return ReadKnownMember(known), JoinKnownMembers(known), CountParts(known), UnwrapOptional(known)
