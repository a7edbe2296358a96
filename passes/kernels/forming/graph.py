"""A function's block as a graph of nodes. Constants and free views are no nodes, but part of the edges."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from ....devices import Device
from ....devices.kernel_rules import Kind
from ....dialects.npu.core.graphs import captured_values, is_pure, producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.ops import CompositeOp
from ....dialects.npu.support.locations import source_name
from ....dialects.npu.tensors.types import TokenType, dtype_of
from ...fit.partition.plan import typical_bytes
from ...fit.placement import host_reason
from ..steps import Role, role_of, static_shape
from .kinds import Product, dear_copy, is_written_inside, kind_of, rank_of


class Read(NamedTuple):
    """An operand that has to be in memory unless the kernel computes it."""

    position: int
    value: SSAValue
    stored: SSAValue
    """`value`, or the value that it is a free view of."""
    source: Node | None
    """The node that gives `stored`. None for an argument or a constant."""
    bytes: int


@dataclass(eq=False)
class Node:
    """An op that is neither a constant nor a free view."""

    op: Operation
    index: int
    on_device: bool = False
    """Whether the op is to be put into a kernel."""
    kind: Kind | None = None
    is_product: bool = False
    alone: str | None = None
    """Why the op shares a kernel with no other, if it doesn't."""
    reads: list[Read] = field(default_factory=list[Read])
    readers: dict[SSAValue, dict[Node, None]] = field(default_factory=dict[SSAValue, "dict[Node, None]"])
    """For each result that is read, the nodes that do so, directly or through free views."""
    after: dict[Node, None] = field(default_factory=dict["Node", None])
    """The nodes that must run first, for their data or for a control edge."""
    siblings: list[Node] = field(default_factory=list["Node"])
    """For a product, the one before it and the one after it among those with its left operand."""

    @property
    def label(self) -> str:
        """The op as a reason names it."""
        return f"{self.op.name} '{source_name(self.op)}'"


class Graph:
    """The nodes of `block` in order, with what `device` allows each of them."""

    def __init__(self, block: Block, device: Device) -> None:
        self.block = block
        self.device = device
        self.nodes: list[Node] = []
        self.node_of: dict[Operation | None, Node] = {}
        self.stored: dict[SSAValue, SSAValue] = {}
        """For each result of a free view, the value whose bytes it shares."""
        self._waits: dict[Operation | None, dict[Node, None]] = {}
        self._bytes: dict[int, int] = {}
        self._last_effect: Node | None = None
        self._last_product: dict[SSAValue, Node] = {}
        for op in block.ops:
            self._add(op)

    def bytes_of(self, value: SSAValue) -> int:
        """The bytes of `value`, with a typical number for each size that isn't known."""
        if (size := self._bytes.get(id(value.type))) is None:
            size = self._bytes[id(value.type)] = typical_bytes(value)
        return size

    def _add(self, op: Operation) -> None:
        role, operands = role_of(op), (*op.operands, *captured_values(op))
        after: dict[Node, None] = {}
        for source in map(producer, operands):
            if (earlier := self.node_of.get(source)) is not None:
                after[earlier] = None
            else:
                after.update(self._waits.get(source, ()))
        is_view = role is Role.VIEW and isinstance(op, NpuOp)
        if (is_view or role is Role.CONSTANT) and any(result.first_use for result in op.results):
            self._waits[op] = after
            if is_view:
                self.stored.update(dict.fromkeys(op.results, self.stored.get(operands[0], operands[0])))
            return
        node = self.node_of[op] = Node(op, len(self.nodes), after=after)
        self.nodes.append(node)
        if role is Role.HOST:
            self._classify(node)
        if not is_pure(op):
            # Random ops draw from one generator, so even ops without a control edge keep their order.
            after.update({self._last_effect: None} if self._last_effect else {})
            self._last_effect = node
        inputs = op.inputs if node.on_device and isinstance(op, NpuOp) else operands
        for position, value in enumerate(inputs):
            if value is not None and not isinstance(value.type, TokenType):
                self._add_read(node, position, value)

    def _add_read(self, node: Node, position: int, value: SSAValue) -> None:
        if node.on_device and isinstance(node.op, NpuOp) and is_written_inside(node.op, position, value):
            return
        stored = self.stored.get(value, value)
        source = self.node_of.get(producer(stored))
        node.reads.append(Read(position, value, stored, source, self.bytes_of(value)))
        if source is not None:
            source.readers.setdefault(stored, {})[node] = None
        if node.is_product and position == 0:
            if (sibling := self._last_product.get(value)) is not None:
                sibling.siblings.append(node)
                node.siblings.append(sibling)
            self._last_product[value] = node

    def _classify(self, node: Node) -> None:
        op = node.op
        if reason := why_on_host(op, self.device):
            node.alone = f"{node.label} is on the host: {reason}"
            return
        assert isinstance(op, NpuOp)
        node.on_device, node.kind, node.is_product = True, kind_of(op), isinstance(op, Product)
        if reason := self._why_alone(op, node.kind):
            node.alone = f"{node.label} stays alone: {reason}"

    def _why_alone(self, op: NpuOp, kind: Kind | None) -> str | None:
        rules = self.device.kernels
        if op.name in rules.alone:
            return "the device lists it so (alone)"
        if isinstance(op, Product):
            if static_shape(op.a) is None or static_shape(op.b) is None:
                return "its sizes aren't fixed"
            return "it multiplies a vector" if min(rank_of(op.a), rank_of(op.b)) < 2 else None
        if kind is None:
            return "no rule fuses such an op"
        if kind not in rules.fuses:
            return f"the device fuses no {kind.value} op (fuses)"
        return dear_copy(op, self.device)


def why_on_host(op: Operation, device: Device) -> str | None:
    """Why `op`, which computes something, can't be in a kernel of `device`. None if it can."""
    if reason := host_reason(op, device):
        return reason.text
    if not isinstance(op, NpuOp) or not op.results:
        return "a kernel holds only npu ops with results"
    if op.regions and not isinstance(op, CompositeOp):
        return "a kernel holds no control flow"
    tensors = (value for value in (*op.inputs, *op.results) if value is not None)
    if any(dtype_of(value).kind in ("foreign", "unknown", "stored") for value in tensors):
        return "a kernel holds only tensors of numbers"
    return None
