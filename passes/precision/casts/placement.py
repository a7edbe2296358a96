"""Chooses between f32 and one narrow type for each op, and puts in the casts that this takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint

from ....dialects.npu.core.graphs import ops_in, producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32, DType
from ....dialects.npu.ops.cast import CastOp
from ....dialects.npu.ops.common.shape_reader import ShapeReaderOp
from ....dialects.npu.ops.constant import ConstantOp, constant_data
from ....dialects.npu.ops.load import LoadOp
from ....dialects.npu.ops.opaque import CompositeOp
from ....dialects.npu.ops.start_of_sequence import AfterAllOp
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.pattern import Pattern
from ....dialects.npu.rewrite.retyping import set_operand
from ....dialects.npu.support.xdsl_private import set_type_in_place
from ....dialects.npu.tensors.data import INLINE_BYTES
from ....dialects.npu.tensors.types import dtype_of, retyped
from .composites import follow_operands
from .min_cut import NARROW, WIDE, Net, narrow_nodes
from .values import elements_of, new_cast, sweep_every_branch

_MAX_SMALL_ELEMENTS = INLINE_BYTES // 4


class Choice(NamedTuple):
    """The operands and results of an op that change their type together, by position."""

    operands: tuple[int, ...]
    results: tuple[int, ...]
    dtype: DType | None = None
    """None leaves it to the placement."""
    rounds: bool = False
    """The results are cast to the narrow type at once, and only that is read."""


@dataclass(frozen=True)
class Placement:
    """Gives each op with a choice f32 or the `narrow` type. Ops without a choice keep their types."""

    graph: Operation
    narrow: DType
    choices: Mapping[Operation, Choice]
    merges_casts: bool = False
    """An existing cast from f32 may read the narrow type instead, since nothing asks that it be native."""

    def reads_either(self, op: Operation) -> bool:
        """Whether `op` needs no cast before it, whichever type its operand comes in."""
        is_merged = self.merges_casts and type(op) is CastOp and op.is_plain and op.target is not self.narrow
        return is_merged or reads_no_elements(op)

    def is_rounding(self, op: Operation) -> bool:
        """Whether `op` is an existing cast to the narrow type, which serves as its operand's one cast."""
        return self.merges_casts and type(op) is CastOp and op.is_plain and op.target is self.narrow

    def is_wire(self, op: Operation | None) -> bool:
        """Whether `op` is a cast to f32 that changes no value, so its readers can read its operand."""
        if type(op) is not CastOp or op.tokens:
            return False
        return op.is_plain and op.target is F32 and op.source in (F32, self.narrow)

    def solve(self) -> dict[Operation, DType]:
        """The type of each op with a choice, such that the casts convert the fewest bytes."""
        free = [op for op, choice in self.choices.items() if choice.dtype is None]
        nodes = {op: WIDE if choice.dtype is F32 else NARROW for op, choice in self.choices.items()}
        nodes.update(zip(free, range(2, len(free) + 2)))
        moves = [nodes[op] for op in free if isinstance(op, NpuOp) and op.moves_data]
        narrow = narrow_nodes(len(free) + 2, self._nets(nodes), moves) if free else {NARROW}
        return {op: self.narrow if node in narrow else F32 for op, node in nodes.items()}

    def _nets(self, nodes: Mapping[Operation, int]) -> list[Net]:
        """A net for each value that may need a cast: the nodes of its writer and of its readers."""
        roots: dict[SSAValue, SSAValue] = {}
        members: dict[SSAValue, set[int]] = {}
        for op in ops_in(self.graph):
            if self.is_wire(op):
                roots[op.results[0]] = roots.get(op.operands[0], op.operands[0])
            elif self.is_rounding(op) and dtype_of(value := op.operands[0]) is F32:
                members.setdefault(roots.get(value, value), set()).add(NARROW)
            elif not self.reads_either(op):
                chosen = set(self.choices[op].operands if op in self.choices else ())
                for index, value in enumerate(op.operands):
                    if dtype_of(value) in (F32, self.narrow):
                        node = nodes[op] if index in chosen else _side_of(value)
                        members.setdefault(roots.get(value, value), set()).add(node)
        return [
            Net(frozenset({*readers, self._writer(value, nodes)}), elements_of(value))
            for value, readers in members.items()
            if not _is_small_constant(value)
        ]

    def _writer(self, value: SSAValue, nodes: Mapping[Operation, int]) -> int:
        """The node that decides in which type `value` is written."""
        if isinstance(value, OpResult):
            choice = self.choices.get(value.op)
            if choice is not None and value.index in choice.results:
                return NARROW if choice.rounds else nodes[value.op]
            # A weight that is read wide is stored wide, which weighs as much as casting it.
            if constant_data(value) is not None:
                return NARROW
        return _side_of(value)

    def apply(self, dtypes: Mapping[Operation, DType]) -> set[Operation]:
        """Give the ops their types. Returns the casts that round a result which has become wider.

        Casts may be left that repeat another, or that do nothing: `shorten_casts` clears those.
        """
        pattern = _Retype(self, dtypes)
        sweep_every_branch(self.graph, pattern)
        return pattern.roundings


def reads_no_elements(op: Operation) -> bool:
    """Whether `op` needs only its operands' shapes, or that they are ready."""
    return isinstance(op, ShapeReaderOp | AfterAllOp)


def _side_of(value: SSAValue) -> int:
    """The fixed node for the type that `value` has now."""
    return WIDE if dtype_of(value) is F32 else NARROW


def _is_small_constant(value: SSAValue) -> bool:
    return constant_data(value) is not None and elements_of(value) <= _MAX_SMALL_ELEMENTS


class _Retype(Pattern):
    """op(x) -> cast(op(cast(x, new)), old)

    `new` is the type placed on `op`, and a cast is made only where writer and reader differ. The sweep goes
    forwards, so each operand has its final type by the time it is read.
    """

    roots = (Operation,)

    def __init__(self, placement: Placement, dtypes: Mapping[Operation, DType]) -> None:
        self.roundings: set[Operation] = set()
        self._placement = placement
        self._dtypes = dtypes
        self._old_types: dict[SSAValue, Attribute] = {}
        self._roots: dict[SSAValue, SSAValue] = {}
        """For the result of each wire, the value at the start of its run of wires."""
        self._converted: dict[SSAValue, SSAValue] = {}

    def rewrite(self, op: Operation, edit: Editor, /) -> None:
        if self._placement.is_wire(op):
            self._roots[op.results[0]] = self._roots.get(op.operands[0], op.operands[0])
            return
        choice = self._placement.choices.get(op)
        if not (self._placement.reads_either(op) or self._placement.is_rounding(op)):
            self._retype_operands(op, choice.operands if choice else (), edit)
        if choice is not None:
            self._retype_results([op.results[index] for index in choice.results], choice, edit)
            if isinstance(op, CompositeOp):
                follow_operands(op)

    def _retype_operands(self, op: Operation, chosen: Sequence[int], edit: Editor) -> None:
        operands, chosen_indices = list(op.operands), set(chosen)
        roots: list[SSAValue] = []
        for index, value in enumerate(operands):
            old_type = self._old_types.get(value)
            if index in chosen_indices:
                wanted = self._dtypes[op]
            elif old_type is not None:
                wanted = self._placement.narrow if dtype_of(value) is F32 else F32
            else:
                continue
            if dtype_of(value) is not wanted:
                roots.append(root := self._roots.get(value, value))
                operands[index] = root if dtype_of(root) is wanted else self._convert(root, wanted, edit)
        if roots:
            # Setting one operand copies them all, so they are set at once.
            op.operands = operands
            edit.rewriter.notify_op_modified(op)
        for root in dict.fromkeys(roots):
            if isinstance(root, OpResult) and root.first_use is None and constant_data(root) is not None:
                edit.rewriter.erase(root.op)

    def _retype_results(self, results: Sequence[OpResult], choice: Choice, edit: Editor) -> None:
        for result in results:
            if dtype_of(result) is (dtype := self._dtypes[result.op]):
                continue
            self._old_types[result] = result.type
            set_type_in_place(result, retyped(result.type, dtype))
            if isinstance(result.op, LoadOp):
                # A copy plan counts bytes, so it holds for one element type only.
                result.op.properties.pop("plan", None)
            edit.rewriter.notify_op_modified(result.op)
            if choice.rounds and (uses := list(result.uses)):
                rounded = self._convert(result, self._placement.narrow, edit)
                for use in uses:
                    set_operand(use, rounded, edit.rewriter)

    def _convert(self, value: SSAValue, dtype: DType, edit: Editor) -> SSAValue:
        """`value` in the other type. It is converted once, however many ops read it."""
        if (known := self._converted.get(value)) is not None:
            return known
        source, data = producer(value), constant_data(value)
        op: NpuOp
        if source is not None and value in self._old_types:
            op, point = new_cast(value, self._old_types[value], source), InsertPoint.after(source)
            if dtype is not F32:
                self.roundings.add(op)
        elif source is not None and data is not None and (dtype is not F32 or _is_small_constant(value)):
            op, point = ConstantOp.of(data.converted(dtype)), InsertPoint.after(source)
            op.add_tokens(source.operands)
            op.location = source.location
            op.attributes.update(source.attributes if isinstance(source, NpuOp) else {})
            op.result.name_hint = value.name_hint
        else:
            op = new_cast(value, retyped(value.type, dtype), edit.anchor)
            point = _before_reader(value, edit.anchor)
        edit.rewriter.insert(op, point)
        self._converted[value] = op.result
        return op.result


def _before_reader(value: SSAValue, reader: Operation) -> InsertPoint:
    """A place before `reader`, the first to read `value`, that all later readers can see too."""
    owner = value.owner
    block = owner if isinstance(owner, Block) else owner.parent
    assert block is not None
    if (ancestor := block.find_ancestor_op_in_block(reader)) is not None:
        return InsertPoint.before(ancestor)
    return InsertPoint.at_start(owner) if isinstance(owner, Block) else InsertPoint.after(owner)
