"""Judges whether some nodes may be one kernel, by the device's rules."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from xdsl.ir import SSAValue

from ....devices.kernel_rules import KernelRules, Kind
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.tensors.types import dtype_of
from ..steps import static_shape
from .graph import Node, Read
from .kinds import Product, batch_rank, first_mixed_axis, kind_of, rank_of, swaps_last_axes

_COMBINING = (Kind.REDUCTION, Kind.NORM, Kind.SOFTMAX)


class Candidate:
    """Nodes that might be one kernel, in program order, with what that kernel would read and write."""

    def __init__(self, nodes: Sequence[Node], rules: KernelRules) -> None:
        self.nodes = nodes
        self.rules = rules
        self._inside = set(nodes)
        self._products = [node for node in nodes if node.is_product]

    def obstacle(self) -> str | None:
        """The first rule that the kernel would break, with the table's key for it. None if it breaks none."""
        rules = self.rules
        if alone := next((node.alone for node in self.nodes if node.alone), None):
            return alone
        views = {view for node in self.nodes for read in node.reads for view in self._views(read)}
        if self._products and (reason := self._shared_products() or self._around_products()):
            return reason
        if reason := self._bad_company() or self._unequal_outputs():
            return reason
        for view in views:
            if (kind := kind_of(view)) is not None and kind not in rules.fuses:
                return f"the device fuses no {kind.value} op (fuses)"
        inputs = {read.value for node in self.nodes for read in node.reads if read.source not in self._inside}
        sizes = (
            ("ops", len(self.nodes) + len(views), rules.max_ops),
            ("inputs", len(inputs), rules.max_inputs),
            ("outputs", sum(len(self._outputs(node)) for node in self.nodes), rules.max_outputs),
        )
        for what, number, most in sizes:
            if number > most:
                return f"the kernel would have more than {most} {what} (max_{what})"
        return None

    def _bad_company(self) -> str | None:
        """Why two of the nodes may not share a kernel, wherever they stand in it."""
        rules = self.rules
        nodes = [node for node in self.nodes if node.kind and not self._is_transposed_right(node)]
        first_of = {node.kind: node for node in reversed(nodes)}
        for one, other in combinations(reversed(first_of.values()), 2):
            if frozenset({one.kind, other.kind}) in rules.apart:
                return f"{one.label} and {other.label} are of kinds that stay apart (apart)"
        if transpose := first_of.get(Kind.TRANSPOSE):
            held = (dtype_of(value) for node in nodes for value in _data(node))
            if odd := next((dtype for dtype in held if dtype not in rules.transposed_types), None):
                return f"{transpose.label} shares no kernel with {odd} elements (transposed_types)"
        combining = [node for node in nodes if node.kind in _COMBINING]
        if rules.equal_rows and len(combining) > 1:
            rows = {_rows(node) for node in combining}
            if len(rows) > 1 or None in rows:
                return f"{combining[0].label} and {combining[-1].label} combine other rows (equal_rows)"
        return None

    def _unequal_outputs(self) -> str | None:
        """Why the results can't be written in one loop, if the device needs that."""
        if not self.rules.equal_outputs:
            return None
        reduced = self._depending_on(node for node in self.nodes if node.kind is Kind.REDUCTION)
        givers = {
            math.prod(shape): node
            for node in self.nodes
            for value in (() if node in reduced else self._outputs(node))
            if (shape := static_shape(value)) is not None
        }
        if len(givers) < 2:
            return None
        smallest, largest = givers[min(givers)], givers[max(givers)]
        return f"{smallest.label} and {largest.label} store results of other sizes (equal_outputs)"

    def _outputs(self, node: Node) -> Sequence[SSAValue]:
        if not node.readers:
            return node.op.results
        return [value for value, readers in node.readers.items() if not self._inside.issuperset(readers)]

    def _views(self, read: Read) -> Iterator[NpuOp]:
        """The free views that come into the kernel because both their source and their reader are in it."""
        value = read.value
        if value is read.stored or read.source not in self._inside:
            return
        # One more than the limit is enough to be refused.
        for _ in range(self.rules.max_ops + 1):
            view = producer(value)
            if value is read.stored or not isinstance(view, NpuOp):
                return
            yield view
            value = view.operands[0]

    def _shared_products(self) -> str | None:
        first, *others = self._products
        if not others:
            return None
        if self._depending_on(self._products) & {read.source for node in others for read in node.reads}:
            return f"{others[-1].label} would follow another product"
        if len(self._products) > self.rules.max_products:
            return f"the kernel would have {len(self._products)} products (max_products)"
        if any(node.op.operands[0] is not first.op.operands[0] for node in others):
            return "the products have different left operands"
        if any(batch_rank(_product(node)) for node in self._products):
            return "a batched product shares its kernel with no other"
        return None

    def _depending_on(self, sources: Iterable[Node]) -> set[Node | None]:
        """`sources`, and the kernel's nodes that depend on one of them."""
        found: set[Node | None] = set(sources)
        for node in self.nodes:
            for read in node.reads:
                if read.source in found:
                    found.add(node)
        return found

    def _around_products(self) -> str | None:
        """Why a node may not come before, after or beside the products."""
        followers, leaders = self._depending_on(self._products), set[Node | None]()
        for node in reversed(self.nodes):
            if node.is_product or node in leaders:
                leaders.update(read.source for read in node.reads)
                if reason := self._before(node):
                    return reason
        for node in self.nodes:
            if node.is_product or node in leaders:
                continue
            if reason := self._after(node) if node in followers else self._beside(node):
                return reason
        return None

    def _ops_with(self, node: Node) -> list[NpuOp]:
        """The free views that `node` brings into the kernel, and its own op unless that is a product."""
        assert isinstance(node.op, NpuOp)
        views = [view for read in node.reads for view in self._views(read)]
        return views if node.is_product else [*views, node.op]

    def _before(self, node: Node) -> str | None:
        if self._is_transposed_right(node):
            return None
        for op in self._ops_with(node):
            if reason := _unlisted(node, op, self.rules.before_product, "precede", "before_product"):
                return reason
            if reason := self._mixes_batches(node, op):
                return reason
        return None

    def _is_transposed_right(self, node: Node) -> bool:
        """Whether `node` only swaps the last axes of what the kernel's products have on their right."""
        assert isinstance(node.op, NpuOp)
        if node.kind is not Kind.TRANSPOSE or dtype_of(node.op.result) not in self.rules.transposed_right:
            return False
        if not swaps_last_axes(node.op) or node.reads[0].source in self._inside or self._outputs(node):
            return False
        uses = [(r, read) for r in node.readers[node.op.result] for read in r.reads if read.source is node]
        return all(r.is_product and read.position == 1 and read.value is read.stored for r, read in uses)

    def _after(self, node: Node) -> str | None:
        for op in self._ops_with(node):
            if reason := _unlisted(node, op, self.rules.after_product, "follow", "after_product"):
                return reason
            if reason := self._mixes_batches(node, op):
                return reason
        assert isinstance(node.op, NpuOp)
        is_restricted = self.rules.last_axis_only and node.kind in _COMBINING
        if is_restricted and first_mixed_axis(node.op) < rank_of(node.op.operands[0]) - 1:
            return f"{node.label} may follow a product only along the last axis (last_axis_only)"
        for dtype in map(dtype_of, self._outputs(node)):
            if dtype not in self.rules.stored_after_product:
                return f"{node.label} would store {dtype} elements after a product (stored_after_product)"
        return None

    def _beside(self, node: Node) -> str | None:
        if batch_rank(_product(self._products[0])):
            return f"{node.label} would be computed again for each batch of the product"
        if self._outputs(node):
            return f"{node.label} doesn't depend on the product, and is read elsewhere too"
        for op in self._ops_with(node):
            if reason := _unlisted(node, op, self.rules.beside_product, "stand beside", "beside_product"):
                return reason
        return None

    def _mixes_batches(self, node: Node, op: NpuOp) -> str | None:
        """Why `op` can't be computed one batch at a time, if the kernel is launched that way."""
        product = _product(self._products[0])
        if not (leading := batch_rank(product)):
            return None
        whole = static_shape(product.result) or ()
        shapes = [static_shape(result) or () for result in op.results]
        keeps_batches = all(
            len(shape) == len(whole) and shape[:leading] == whole[:leading] for shape in shapes
        )
        if keeps_batches and first_mixed_axis(op) >= leading:
            return None
        return f"{_label(node, op)} doesn't keep the batches of the product apart"


def _data(node: Node) -> list[SSAValue]:
    """What `node` reads from memory or from other nodes, and what it gives."""
    return [*(read.value for read in node.reads), *node.op.results]


def _rows(node: Node) -> tuple[int, int] | None:
    """The number and the length of the rows that `node` combines. None unless it combines the last axis."""
    assert isinstance(node.op, NpuOp)
    shape = static_shape(node.op.operands[0])
    is_last = shape and first_mixed_axis(node.op) == len(shape) - 1
    return (math.prod(shape[:-1]), shape[-1]) if shape and is_last else None


def _product(node: Node) -> Product:
    assert isinstance(node.op, Product)
    return node.op


def _unlisted(node: Node, op: NpuOp, allowed: frozenset[Kind], verb: str, key: str) -> str | None:
    kind = node.kind if op is node.op else kind_of(op)
    return None if kind in allowed else f"{_label(node, op)} may not {verb} a product ({key})"


def _label(node: Node, op: NpuOp) -> str:
    return node.label if op is node.op else f"the {op.name} before {node.label}"
