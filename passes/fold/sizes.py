"""One computation for each distinct expression of sizes, in as few ops as can be found."""

from collections import Counter

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import ops_in, producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import I64
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.common.elementwise import ElementwiseOp
from ...dialects.npu.ops.common.shape_reader import ShapeReaderOp
from ...dialects.npu.ops.quantized.bases import ScalingOp
from ...dialects.npu.rewrite.driver import sweep
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.rewrite.size_builder import Recipe, SizeBuilder, Step, is_symbolic, node_count, parts_of
from ...dialects.npu.rewrite.units import dequantize_before, must_not_gain_readers
from ...dialects.npu.support.xdsl_private import operands_of
from ...interop.onnx.features import features_of

_FUSIBLE = (ElementwiseOp, ops.BatchNormalizationOp)
_MAX_COUNTED_USES = 16
_MAX_COUNTED_OPS = 64


def share_sizes(graph: Operation, facts: Inference) -> bool:
    """Apply `ShareSizes` to `graph`. Returns whether anything changed."""
    body = ops_in(graph)
    kinds = set(map(type, body))
    if not any(issubclass(kind, ShapeReaderOp) for kind in kinds):
        return False
    has_units = any(issubclass(kind, ScalingOp) for kind in kinds)
    return sweep(graph, (ShareSizes(graph, _read_for_elements(body), has_units),), facts)


def _read_for_elements(body: list[Operation]) -> set[SSAValue]:
    """The values that would stay even if no op read a shape."""
    needed: set[SSAValue] = set()
    for op in reversed(body):
        if isinstance(op, ShapeReaderOp):
            continue
        if not isinstance(op, NpuOp) or not op.pure or not op.results or not needed.isdisjoint(op.results):
            needed.update(operands_of(op))
    return needed


class ShareSizes(Pattern):
    """a computation of sizes -> an earlier value with the same sizes
    a computation of sizes -> a cheaper computation of them

    The cheaper computation may add no more ops than it frees. It reads no shape inside a Q/DQ unit, or
    between an op and an elementwise op that could be fused with it.
    """

    def __init__(self, graph: Operation, needed: set[SSAValue], has_units: bool) -> None:
        self._graph = graph
        self._has_units = has_units
        self._needed = needed
        self._builder: SizeBuilder | None = None
        self._entered: set[Block] = set()
        self._block: Block | None = None

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        # The results of an op with regions would be offered to the ops inside it, which come next.
        if op.is_constant or op.regions:
            return
        builder = self._builder = self._builder or SizeBuilder(edit, features_of(self._graph))
        block = None if op.parent is self._block else op.parent
        self._block = op.parent
        while block is not None and block not in self._entered:
            self._entered.add(block)
            for argument in block.args:
                builder.add_tensor(argument, block)
            block = None if block.parent_op() is self._graph else block.parent_block()
        for result in op.results:
            if not is_symbolic(edit.facts[result]):
                if result in self._needed and self._may_be_measured(result, edit.facts):
                    builder.add_tensor(result, op.parent)
            elif len(op.results) > 1 or not op.is_pure or not self._improve(op, builder, edit):
                builder.add_value(result, op.parent)

    def _improve(self, op: NpuOp, builder: SizeBuilder, edit: Editor) -> bool:
        """Replace `op` with an equal value or a cheaper computation. Returns whether there was one."""
        fact = edit.facts[op.result]
        if (known := builder.equal_to(fact)) is not None:
            return edit.replace(op, known)
        items = fact.items or []
        if fact.dtype is not I64 or fact.rank not in (0, 1):
            return False
        if (recipe := builder.vector(items) if fact.rank else builder.scalar(items[0])) is None:
            return False
        if builder.cost(recipe) >= builder.own_cost(op.result):
            return False
        parts = set(parts_of(recipe))
        kept = {part for part in parts if isinstance(part, SSAValue)}
        adds_no_ops = sum(map(_adds_an_op, parts)) <= _ops_freed(op, kept)
        return adds_no_ops and edit.replace(op, builder.build(recipe))

    def _may_be_measured(self, value: SSAValue, facts: Inference) -> bool:
        """Whether an op that reads the shape of `value` would stand in the way of no fusion."""
        reader = value.get_user_of_unique_use()
        if isinstance(reader, _FUSIBLE) and facts[reader.result].shape == facts[value].shape:
            return False
        return not self._has_units or not (must_not_gain_readers(value) or dequantize_before(value))


def _adds_an_op(part: Recipe) -> bool:
    """Whether building `part` counts as a new op.

    Reading an argument's shape doesn't: that happens at most once, and all that follows gains by it.
    """
    if not isinstance(part, Step):
        return False
    is_whole_shape = part.op_class is ops.ShapeOp and not part.properties
    return not (is_whole_shape and isinstance(part.operands[0], BlockArgument))


def _ops_freed(op: Operation, kept: set[SSAValue]) -> int:
    """How many ops go if `op` does, while the `kept` values are still read."""
    lost, pending, freed = Counter[SSAValue](), [op], 0
    while pending and freed < _MAX_COUNTED_OPS:
        freed += node_count(dying := pending.pop())
        for value in dying.operands:
            lost[value] += 1
            source = producer(value)
            if isinstance(source, NpuOp) and source.pure and len(source.results) == 1 and value not in kept:
                uses = sum(1 for _ in zip(value.uses, range(_MAX_COUNTED_USES + 1)))
                pending += [source] if uses == lost[value] <= _MAX_COUNTED_USES else []
    return freed
