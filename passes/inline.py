"""npu-inline."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, SymbolRefAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Attribute, Operation, ParametrizedAttribute
from xdsl.rewriter import Rewriter
from xdsl.traits import SymbolTable

from ..dialects.npu.core.graphs import graphs_in, is_root, ops_in
from ..dialects.npu.rewrite.demotion import demote_declared_shapes
from ..dialects.npu.rewrite.inlining import inline_calls
from ..dialects.npu.support.errors import LimitError
from ..dialects.npu.support.limits import MAX_INLINED_OPS
from .base import NpuPass

_NO_INLINE = "no_inline"


@dataclass(frozen=True)
class InlinePass(NpuPass):
    """Replaces each `func.call` with its callee's body, spelled with the caller's sizes.

    A symbol of the callee's arguments becomes the size that the call gives it. Any other gets a new name at
    each call. The body comes after each token that the call came after, and keeps its names. A load whose
    layout changes loses its analysis. A private function goes once its last use is inlined.

    A call stays, with a note from `npu-opt`, if its callee is recursive or has no body of one block, if
    either has the attribute `no_inline`, or if the call is inside a carried op.
    """

    name = "npu-inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.apply_to_graph(op)

    def apply_to_graph(self, graph: Operation) -> None:
        demote_declared_shapes(graph)
        calls = _Calls(graph)
        order = calls.callees_first()
        _check_growth(order, calls)
        for caller in order:
            if inlined := calls.to_inline[caller]:
                inline_calls(caller, inlined)
        callees = {callee: None for pairs in calls.to_inline.values() for _, callee in pairs}
        used = {name for op in graph.walk() for name in _names_referred_to(_attributes_of(op))}
        for callee in callees:
            if not is_root(callee) and callee.sym_name.data not in used:
                Rewriter.erase_op(callee)

    def notes(self, module: ModuleOp) -> Sequence[str]:
        calls = _Calls(module)
        left = [op for op in module.walk() if isinstance(op, CallOp)]
        reasons = ((call.callee, calls.obstacle(call) or "it is inside a carried op") for call in left)
        return list(dict.fromkeys(f"{self.name} left a call of {name}: {why}" for name, why in reasons))


class _Calls:
    """Which graph calls which, and the calls that can be inlined."""

    def __init__(self, module: Operation) -> None:
        graphs = graphs_in(module)
        bodies = {graph: ops_in(graph) for graph in graphs}
        made = {graph: [op for op in body if isinstance(op, CallOp)] for graph, body in bodies.items()}
        self._callees = {call: _callee(call) for calls in made.values() for call in calls}
        self.sizes = {graph: len(body) for graph, body in bodies.items()}
        self._nested = {graph: [op for op in body if op in bodies] for graph, body in bodies.items()}
        needs = {
            graph: [*self._nested[graph], *filter(None, map(self._callees.get, made[graph]))]
            for graph in graphs
        }
        self._recursive = {graph for graph in graphs if _reaches_itself(graph, needs)}
        possible = {
            call: callee for call, callee in self._callees.items() if callee and not self.obstacle(call)
        }
        self.to_inline = {
            graph: [(call, possible[call]) for call in calls if call in possible]
            for graph, calls in made.items()
        }

    def obstacle(self, call: CallOp) -> str | None:
        """Why the callee of `call` can't be inlined, or None if it can."""
        callee = self._callees.get(call) or _callee(call)
        if callee is None or callee.is_declaration:
            return "it has no body"
        if len(callee.body.blocks) != 1 or not isinstance(callee.body.block.last_op, ReturnOp):
            return "its body isn't one block that ends in func.return"
        if _NO_INLINE in call.attributes or _NO_INLINE in callee.attributes:
            return f"it is marked {_NO_INLINE}"
        return "it is recursive" if callee in self._recursive else None

    def callees_first(self) -> list[Operation]:
        """The graphs, each after those that are inlined into it or nested in it."""
        earlier = {
            graph: [*self._nested[graph], *(callee for _, callee in calls)]
            for graph, calls in self.to_inline.items()
        }
        return [graph for graph in TopologicalSorter(earlier).static_order() if graph in earlier]


def _callee(call: CallOp) -> FuncOp | None:
    callee = SymbolTable.lookup_symbol(call, call.callee)
    return callee if isinstance(callee, FuncOp) else None


def _reaches_itself(graph: Operation, needs: Mapping[Operation, Sequence[Operation]]) -> bool:
    reached: set[Operation] = set()
    pending = list(needs[graph])
    while pending:
        if (other := pending.pop()) not in reached:
            reached.add(other)
            pending += needs.get(other, ())
    return graph in reached


def _check_growth(order: Sequence[Operation], calls: _Calls) -> None:
    """Raise LimitError, before anything has changed, if inlining would copy too many ops."""
    sizes, copied = dict(calls.sizes), 0
    for graph in order:
        for call, callee in calls.to_inline[graph]:
            sizes[graph] += sizes.get(callee, 0)
            copied += sizes.get(callee, 0)
            if copied > MAX_INLINED_OPS:
                raise LimitError(f"the functions expand past the limit of {MAX_INLINED_OPS} ops", call)


def _attributes_of(op: Operation) -> Iterable[Attribute]:
    return (*op.properties.values(), *op.attributes.values())


def _names_referred_to(attributes: Iterable[Attribute]) -> Iterator[str]:
    """The name in each `@reference` among `attributes`, however deep."""
    for attribute in attributes:
        if isinstance(attribute, SymbolRefAttr):
            yield from (name.data for name in (attribute.root_reference, *attribute.nested_references))
        elif isinstance(attribute, DictionaryAttr):
            yield from _names_referred_to(attribute.data.values())
        elif isinstance(attribute, ArrayAttr):
            yield from _names_referred_to(cast("ArrayAttr[Attribute]", attribute).data)
        elif isinstance(attribute, ParametrizedAttribute):
            yield from _names_referred_to(attribute.parameters)
