"""Rewrites a block so that each group of device nodes is one `npu.kernel`."""

from collections.abc import Sequence

from xdsl.ir import Block, Operation, OpResult, Region, SSAValue

from ....dialects.npu.core.graphs import captured_values, producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.ops import ConstantOp, KernelOp, YieldOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.rewrite.retyping import BatchRewriter, set_operand
from ....dialects.npu.support.locations import Origin, source_name
from .graph import Graph, Node
from .kinds import is_written_inside
from .order import Group


def build_kernels(graph: Graph, groups: Sequence[Group]) -> None:
    """Put the steps of `graph` in the order of `groups`, each constant and view before its first reader."""
    block, end = graph.block, graph.nodes[-1].op
    passive = {op: None for op in block.ops if op not in graph.node_of}
    with BatchRewriter(end) as rewriter:
        steps = [
            _KernelBuilder(graph, group.nodes).build(rewriter)
            if group.nodes[0].on_device
            else group.nodes[0].op
            for group in groups
        ]
    # What only kernels read, and now hold a copy of, is no longer needed.
    for op in reversed(list(passive)):
        if not any(result.first_use for result in op.results):
            del passive[op]
            block.erase_op(op)
    for step in (*(step for step in steps if step is not end), end):
        pending = [step]
        while pending:
            op = pending[-1]
            sources = dict.fromkeys(map(producer, (*op.operands, *captured_values(op))))
            if waiting := [source for source in sources if source is not None and source in passive]:
                pending += reversed(waiting)
            elif pending.pop() is step or op in passive:
                passive.pop(op, None)
                if op.parent is not None:
                    op.detach()
                block.add_op(op)


class _KernelBuilder:
    """Moves `nodes` into a new kernel."""

    def __init__(self, graph: Graph, nodes: Sequence[Node]) -> None:
        self._graph = graph
        self._nodes = nodes
        self._members = set(nodes)
        self._body = Block()
        self._arguments: dict[SSAValue, SSAValue] = {}
        self._copies: dict[SSAValue, SSAValue] = {}
        self._tokens: dict[SSAValue, None] = {}

    def build(self, rewriter: BatchRewriter) -> KernelOp:
        """The kernel, which is in no block yet. The readers of the nodes read its results."""
        outputs = [value for node in self._nodes for value in self._outputs(node)]
        outside_uses = [
            [use for use in value.uses if not self._is_member(use.operation)] for value in outputs
        ]
        for node in self._nodes:
            assert isinstance(node.op, NpuOp)
            node.op.detach()
            self._append(node.op)
        self._body.add_op(YieldOp.assemble(outputs, {}, ()))
        lead = next((node for node in self._nodes if node.is_product), self._nodes[0])
        names = list(map(_value_name, outputs))
        kernel = KernelOp.assemble(
            list(self._arguments),
            {},
            [value.type for value in outputs],
            list(self._tokens),
            [Region(self._body)],
            Origin(f"kernel {source_name(lead.op)}", names if any(names) else ()).location(),
        )
        for value, result, uses in zip(outputs, kernel.results, outside_uses):
            result.name_hint = value.name_hint
            for use in uses:
                set_operand(use, result, rewriter)
        return kernel

    def _is_member(self, op: Operation | None) -> bool:
        return self._graph.node_of.get(op) in self._members

    def _outputs(self, node: Node) -> list[OpResult]:
        """The results of `node` that are read elsewhere. An op that nothing reads keeps all of them."""
        if not node.readers:
            return list(node.op.results)
        return [v for v in node.op.results if not self._members.issuperset(node.readers.get(v, ()))]

    def _append(self, op: NpuOp) -> None:
        """Add `op` to the body, with operands from in there. Its control edges go to the kernel."""
        self._tokens.update(dict.fromkeys(op.tokens))
        inputs = [value and self._inner(op, index, value) for index, value in enumerate(op.inputs)]
        op.set_operands(inputs, ())
        self._body.add_op(op)

    def _inner(self, reader: NpuOp, index: int, value: SSAValue) -> SSAValue:
        """The value in the body that stands for `value`, which is operand `index` of `reader`."""
        if self._is_member(producer(value)):
            return value
        if is_written_inside(reader, index, value):
            return self._copy_of_constant(value)
        if self._is_member(producer(self._graph.stored.get(value))):
            return self._copy_of_view(value)
        if value not in self._arguments:
            self._arguments[value] = self._body.insert_arg(value.type, len(self._arguments))
        return self._arguments[value]

    def _copy_of_constant(self, value: SSAValue) -> SSAValue:
        if value not in self._copies:
            original, data = producer(value), constant_data(value)
            assert original is not None and data is not None
            copy = ConstantOp.of(data)
            if isinstance(original, ConstantOp):
                self._tokens.update(dict.fromkeys(original.tokens))
            self._note_copy(original, copy)
            self._body.add_op(copy)
        return self._copies[value]

    def _copy_of_view(self, value: SSAValue) -> SSAValue:
        """A view is copied rather than moved, so that its other readers still get it for free."""
        chain: list[NpuOp] = []
        link = value
        while link not in self._copies and not self._is_member(view := producer(link)):
            assert isinstance(view, NpuOp)
            chain.append(view)
            link = view.operands[0]
        for view in reversed(chain):
            copy = view.assemble(view.inputs, dict(view.properties), view.result_types, view.tokens)
            self._note_copy(view, copy)
            self._append(copy)
        return self._copies[value]

    def _note_copy(self, original: Operation, copy: Operation) -> None:
        copy.location, copy.attributes = original.location, dict(original.attributes)
        for old, new in zip(original.results, copy.results):
            new.name_hint = old.name_hint
            self._copies[old] = new


def _value_name(value: OpResult) -> str:
    names = Origin.of(value.op.location).values
    return names[value.index] if value.index < len(names) else ""
