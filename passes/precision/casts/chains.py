"""Shortens chains of casts, merges equal casts and drops dead ones."""

from __future__ import annotations

from collections.abc import Iterator, Set

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, OpResult, SSAValue

from ....devices.device import CastPairs
from ....dialects.npu.core.graphs import blocks_of, inner_blocks, producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import DType
from ....dialects.npu.ops import CastOp, IdentityOp, IfOp, UnpackOp
from ....dialects.npu.ops.tensor.views import ViewOp
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.pattern import Pattern
from ....dialects.npu.tensors.types import dtype_of, is_tensor_cast
from .values import reachable, sweep_every_branch

_LONGEST_CHAIN = 12


def shorten_casts(graph: Operation, legal: CastPairs, optional: Set[Operation] = frozenset()) -> None:
    """Turn each chain of casts into nothing, or one of the `legal` casts, where that changes no value.

    The roundings in `optional` may be skipped even though that does.
    """
    if optional:
        sweep_every_branch(graph, _Shorten(graph, legal, optional))
    while sweep_every_branch(graph, _Shorten(graph, legal, frozenset())):
        pass


def _viewed_by(value: SSAValue) -> list[SSAValue]:
    """The values whose memory `value` may share directly."""
    if not isinstance(value, OpResult):
        return []
    if isinstance(value.op, IfOp):
        return [block.last_op.operands[value.index] for block in inner_blocks(value.op) if block.last_op]
    is_view = isinstance(value.op, ViewOp | UnpackOp) or is_tensor_cast(value.op)
    return [value.op.operands[0]] if is_view else []


class _Shorten(Pattern):
    """cast(cast(x, a), b) -> cast(x, b), or x if x has the type b

    This holds where `a` keeps every value of x. Equal casts are also merged, and unused ones dropped.
    """

    roots = (CastOp,)

    def __init__(self, graph: Operation, legal: CastPairs, optional: Set[Operation]) -> None:
        self._legal = legal
        self._optional = optional
        self._arguments = set(graph.args if isinstance(graph, FuncOp) and graph.body.blocks else ())
        ends = [block.last_op for block in blocks_of(graph)]
        returned = (value for end in ends if isinstance(end, ReturnOp) for value in end.operands)
        self._returned = reachable(returned, _viewed_by)
        self._earlier: dict[tuple[object, ...], CastOp] = {}

    def rewrite(self, op: CastOp, edit: Editor, /) -> None:
        if op.result.first_use is None:
            edit.erase(op)
            return
        sources = list(self._sources(op))[::-1]
        changes_values = op.saturate and op.target.is_float
        for source in sources:
            if dtype_of(source) is op.target and not changes_values:
                self._drop(op, source, edit)
                return
        for source in sources[:-1]:
            if (dtype_of(source), op.target) in self._legal and op.mode != "odd":
                edit.set_inputs(op, (source,))
                break
        self._merge(op, edit)

    def _sources(self, op: CastOp) -> Iterator[SSAValue]:
        """The values up the chain that `op` could read instead, nearest first."""
        value = op.input
        yield value
        skipped: list[CastOp] = []
        while len(skipped) < _LONGEST_CHAIN and type(step := producer(value)) is CastOp:
            skipped.append(step)
            value, dtype = step.input, step.source
            if all(middle in self._optional or _keeps_values(middle, dtype) for middle in skipped):
                yield value

    def _drop(self, op: CastOp, source: SSAValue, edit: Editor) -> None:
        """Replace `op` by `source`, or by a copy where a result would else share an argument's memory."""
        returns_argument = op.result in self._returned and reachable([source], _viewed_by) & self._arguments
        if not returns_argument and _can_stand_for(source, op.result):
            edit.replace(op, source)
            return
        edit.set_inputs(op, (source,))
        copy = IdentityOp.assemble((source,), {}, (op.result.type,), op.tokens, location=op.location)
        copy.attributes.update(op.attributes)
        edit.rewriter.replace(op, copy)

    def _merge(self, op: CastOp, edit: Editor) -> None:
        """Replace `op` by an equal cast that comes before it, or else remember `op` for later ones."""
        key = op.input, op.target, op.mode, op.saturate, op in self._optional
        for block in _blocks_around(op):
            earlier = self._earlier.get((*key, block))
            if earlier and earlier.parent and _can_stand_for(earlier.result, op.result):
                edit.replace(op, earlier.result)
                return
        if not op.tokens:
            self._earlier[(*key, op.parent)] = op


def _keeps_values(cast: CastOp, dtype: DType) -> bool:
    """Whether `cast` changes no value of `dtype`. Saturating would change an infinity."""
    return cast.target.holds(dtype) and not (cast.saturate and dtype.is_float)


def _blocks_around(op: Operation | None) -> Iterator[Block]:
    while op is not None and op.parent is not None:
        yield op.parent
        op = op.parent_op()


def _can_stand_for(new: SSAValue, old: SSAValue) -> bool:
    """Whether the readers of `old` can read `new`. Signatures and other dialects need the very same type."""
    return new.type == old.type or all(isinstance(use.operation, NpuOp) for use in old.uses)
