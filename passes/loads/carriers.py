"""Finds the values from which a load can read its symbols at run time."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, OpResult, SSAValue

from ...dialects.npu import dims
from ...dialects.npu.core.graphs import blocks_of, inner_blocks, ops_in
from ...dialects.npu.dims import Dim, Expr
from ...dialects.npu.dtypes import ANY
from ...dialects.npu.inference import Inference
from ...dialects.npu.loads.attributes import LayoutAttr, SymbolsAttr, SymbolSource
from ...dialects.npu.loads.strided import Layout
from ...dialects.npu.ops.load import LoadOp
from ...dialects.npu.tensors.types import spec_of


class _Carrier(NamedTuple):
    """A value that has a symbol as the size of `axis`. `position` is its op's in the graph, or -1."""

    value: SSAValue
    axis: int
    position: int


class Carriers:
    """The first value of each block that has a given symbol as one of its sizes."""

    def __init__(self, graph: Operation, facts: Inference) -> None:
        self._facts = facts
        arguments = graph.args if isinstance(graph, FuncOp) and not graph.is_declaration else ()
        self._in_signature = {dim for value in arguments for dim in spec_of(value.type).shape or ()}
        self._positions = {op: position for position, op in enumerate(ops_in(graph))}
        self._first: dict[tuple[Block | None, Dim], _Carrier] = {}
        for block in blocks_of(graph):
            self._note(block, block.args, -1)
        for op, position in self._positions.items():
            self._note(op.parent, op.results, position)
            for block in inner_blocks(op):
                self._note(block, block.args, -1)

    def _note(self, block: Block | None, values: Iterable[SSAValue], position: int) -> None:
        for value in values:
            if (fact := self._facts[value]).dtype in ANY:
                for axis, dim in enumerate(fact.shape or ()):
                    if isinstance(dim, Expr) and dim.is_symbol:
                        self._first.setdefault((block, dim), _Carrier(value, axis, position))

    def load(self, source: SSAValue, layout: Layout, anchor: Operation) -> LoadOp | None:
        """A load to stand before `anchor`. None if a symbol of `layout` has no value there."""
        operands, sources = [source], list[SymbolSource]()
        renamed: dict[Expr, Dim] = {}
        free_names = (name for number in count() if (name := f"size{number}") not in self._facts.names)
        for part in layout.symbols:
            if part in self._in_signature:
                continue
            if (carrier := next(self._candidates(part, source, anchor), None)) is None:
                return None
            if carrier.value not in operands:
                operands.append(carrier.value)
            name = renamed[part] = part if part.is_named else dims.symbol(next(free_names))
            sources.append(SymbolSource(name, operands.index(carrier.value), carrier.axis))
        spelled = layout.map(lambda dim: dims.substitute(dim, renamed, strict=False))
        properties = LoadOp.encode({"layout": LayoutAttr(spelled), "symbols": SymbolsAttr(tuple(sources))})
        return LoadOp.assemble(operands, properties, LoadOp.placeholders(1))

    def _candidates(self, part: Expr, source: SSAValue, anchor: Operation) -> Iterator[_Carrier]:
        """The values that have `part` as a size and that `anchor` can read, `source` first."""
        if part in (shape := self._facts[source].shape or ()):
            yield _Carrier(source, shape.index(part), -1)
        op: Operation | None = anchor
        while op is not None and op in self._positions:
            first = self._first.get((op.parent, part))
            if first is not None and first.position < self._positions[op] and _still_exists(first.value):
                yield first
            op = op.parent_op()


def _still_exists(value: SSAValue) -> bool:
    return not isinstance(value, OpResult) or value.op.parent is not None
