"""npu-form-loads."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ...dialects.npu.core.graphs import ops_in, producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dims import ExpressionTooLarge
from ...dialects.npu.dtypes import ANY, INDEX
from ...dialects.npu.inference import Fact, Inference, reads_data
from ...dialects.npu.loads.placement import compose
from ...dialects.npu.loads.strided import Layout
from ...dialects.npu.ops.load import LoadOp, source_nodes
from ...dialects.npu.ops.tensor.views import ViewOp
from ...dialects.npu.rewrite.driver import sweep
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.support.limits import MAX_SIZE
from ..base import NpuPass
from .carriers import Carriers
from .views import view_of


class _Read(NamedTuple):
    """One way to compute a value: a load of `source` with `layout`."""

    source: SSAValue
    layout: Layout
    absorbed: tuple[LoadOp, ...] = ()
    """The loads that it reads through, earliest first."""


@dataclass
class FormLoad(Pattern):
    """view(x) -> load(x, layout)
    view(load(x, a)) -> load(x, b)
    load(load(x, a), b) -> load(x, c)

    The new layout must be one strided view of `x`, with symbols that can be read from values at hand.
    """

    roots = (ViewOp, LoadOp)

    carriers: Carriers

    def rewrite(self, op: ViewOp | LoadOp, edit: Editor) -> None:
        facts = edit.facts
        if _never_runs(op, facts) or is_size_arithmetic(op, facts):
            return
        loads: list[LoadOp | None] = []
        for index, result in enumerate(op.results):
            is_needed = result.first_use is not None or len(op.results) == 1
            loads.append(self._load_for(op, index, facts) if is_needed else None)
            if is_needed and loads[-1] is None:
                for unused in filter(None, loads):
                    unused.drop_all_references()
                return
        edit.replace(op, [load and edit.insert(load).result for load in loads])

    def _load_for(self, op: ViewOp | LoadOp, index: int, facts: Inference) -> LoadOp | None:
        """A load, not yet inserted, that gives result `index` of `op` from as far up the chain as it can."""
        reads: list[_Read] = []
        # An expression past the limit cuts the chain there: the reads found so far stand.
        with suppress(ExpressionTooLarge):
            reads.extend(_reads(op, index, facts))
        for source, layout, absorbed in reversed(reads):
            if _fits_64_bits(layout) and (load := self.carriers.load(source, layout, op)) is not None:
                load.set_source_nodes([name for part in (*absorbed, op) for name in source_nodes(part)])
                return load
        return None


def _reads(op: ViewOp | LoadOp, index: int, facts: Inference) -> Iterator[_Read]:
    """The ways to compute a result of `op` with a new load, each from further up the chain."""
    if isinstance(op, LoadOp):
        read = _Read(op.source, op.resolved_layout(facts))
    else:
        data = facts[op.data]
        if data.shape is None or data.dtype not in ANY:
            return
        if (layout := view_of(op, index, Layout.contiguous(data.shape), facts)) is None:
            return
        yield (read := _Read(op.data, layout))
        # Applied to the inner layout itself, a slice or an expand needs no proof that it stays in its row.
        if isinstance(inner := producer(op.data), LoadOp):
            if (layout := view_of(op, index, inner.resolved_layout(facts), facts)) is None:
                return
            yield (read := _Read(inner.source, layout, (inner,)))
    while isinstance(inner := producer(read.source), LoadOp):
        if (layout := compose(read.layout, inner.resolved_layout(facts))) is None:
            return
        yield (read := _Read(inner.source, layout, (inner, *read.absorbed)))


def _fits_64_bits(layout: Layout) -> bool:
    return all(abs(dim) <= MAX_SIZE for dim in (*layout.strides, layout.offset) if isinstance(dim, int))


def _never_runs(op: Operation | None, facts: Inference) -> bool:
    """Whether `op` is in a branch that inference found can't run."""
    while op is not None and facts.unreachable:
        if op.parent in facts.unreachable:
            return True
        op = op.parent_op()
    return False


def is_size_arithmetic(op: NpuOp, facts: Inference) -> bool:
    """Whether `op` only rearranges sizes or axes, which the host does, with no copy worth planning."""
    values: Sequence[SSAValue] = (op.operands[0], *op.results)
    return all(_holds_sizes(facts[value]) for value in values)


def _holds_sizes(fact: Fact) -> bool:
    """Whether `fact` is of a scalar or a vector of known integers, none read from a tensor's elements."""
    items = fact.items if fact.dtype in INDEX and fact.rank in (0, 1) else None
    return items is not None and not any(map(reads_data, items))


@dataclass(frozen=True)
class FormLoadsPass(NpuPass):
    """Turns each chain of view ops into one `npu.load` with a symbolic layout.

    The view ops are transpose, slice, split, expand, squeeze, unsqueeze, flatten and reshape. A chain is
    cut where it stops being a strided view. Left alone are ops on scalars and vectors of sizes, and
    ops whose rank, axes or bounds are only known at run time.
    """

    name = "npu-form-loads"

    def apply_to_graph(self, graph: Operation) -> None:
        if any(isinstance(op, FormLoad.roots) for op in ops_in(graph)):
            facts = Inference.of(graph)
            sweep(graph, (FormLoad(Carriers(graph, facts)),), facts)
