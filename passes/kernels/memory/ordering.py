"""Orders of a function's ops that may have a lower peak than the one that they stand in."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from ....dialects.npu.core.graphs import captured_values, is_pure, producer
from ....dialects.npu.ops import StartOfSequenceOp
from .tensors import Tensors

_Edges = Mapping[Operation, Sequence[Operation]]


def candidate_orders(tensors: Tensors) -> Iterator[list[Operation]]:
    """The present order of all the ops, and then others that compute the same."""
    ops = tensors.ops
    yield ops
    before = _predecessors(ops)
    depth: dict[Operation, int] = {}
    for op in ops:
        depth[op] = tensors.roles[op].is_step + max((depth[other] for other in before[op]), default=0)
    # With the longest chain first, a short side branch is computed just before it is read.
    deepest_first = {op: sorted(before[op], key=lambda other: -depth[other]) for op in ops}
    yield _on_demand(ops[-1:], deepest_first)
    greedy = _most_freed_first(tensors, before)
    yield _on_demand([*(op for op in greedy if tensors.roles[op].is_step), ops[-1]], before)


def _predecessors(ops: Sequence[Operation]) -> _Edges:
    """For each op, the ops that must come before it, in their present order.

    Impure ops keep their order, and nothing crosses a StartOfSequence or the terminator.
    """
    positions = {op: position for position, op in enumerate(ops)}
    before: dict[Operation, list[Operation]] = {}
    barrier: Operation | None = None
    impure: Operation | None = None
    loose_ends: set[Operation] = set()
    for op in ops:
        needed = {barrier, *map(producer, (*op.operands, *captured_values(op)))}
        if isinstance(op, StartOfSequenceOp) or op is ops[-1]:
            needed |= loose_ends
            barrier = op
        elif not is_pure(op):
            needed.add(impure)
            impure = op
        before[op] = sorted((other for other in needed if other is not None), key=positions.__getitem__)
        loose_ends.difference_update(before[op])
        loose_ends.add(op)
    return before


def _on_demand(wanted: Iterable[Operation], before: _Edges) -> list[Operation]:
    """The ops of `wanted` in turn, each after those of its predecessors that haven't come yet."""
    order: dict[Operation, None] = {}
    for goal in wanted:
        pending = [(goal, iter(before[goal]))]
        while pending:
            op, rest = pending[-1]
            missing = next((other for other in rest if other not in order), None)
            if missing is None:
                order[op] = None
                pending.pop()
            else:
                pending.append((missing, iter(before[missing])))
    return list(order)


def _most_freed_first(tensors: Tensors, before: _Edges) -> list[Operation]:
    """An order that always takes the ready op that leaves the fewest bytes live."""
    ops = tensors.ops
    positions = {op: position for position, op in enumerate(ops)}
    after: dict[Operation, list[Operation]] = {op: [] for op in ops}
    for op in ops:
        for other in before[op]:
            after[other].append(op)
    roots = {
        op: {tensors.places[value][0] for value in read} - tensors.kept for op, read in tensors.reads.items()
    }
    readers: dict[SSAValue, set[Operation]] = {}
    for op, read in roots.items():
        for root in read:
            readers.setdefault(root, set()).add(op)
    growth = {op: sum(tensors.bytes[root] for root in tensors.writes.get(op, ())) for op in ops}
    waiting = {op: len(before[op]) for op in ops}
    ready: list[tuple[bool, int, int]] = []

    def offer(op: Operation) -> None:
        if not waiting[op]:
            heapq.heappush(ready, (tensors.roles[op].is_step, growth[op], positions[op]))

    def credit_last_reader(root: SSAValue) -> None:
        if len(readers[root]) == 1:
            last = readers[root].pop()
            growth[last] -= tensors.bytes[root]
            offer(last)

    for root in readers:
        credit_last_reader(root)
    for op in ops:
        offer(op)
    order: dict[Operation, None] = {}
    while ready:
        # An op is offered again each time that its growth falls, and its best offer comes first.
        if (op := ops[heapq.heappop(ready)[2]]) in order:
            continue
        order[op] = None
        for root in roots.get(op, ()):
            readers[root].discard(op)
            credit_last_reader(root)
        for follower in after[op]:
            waiting[follower] -= 1
            offer(follower)
    return list(order)
