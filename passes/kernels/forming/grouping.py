"""Merges neighbouring groups of nodes, those that save the most bytes first."""

import heapq
from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import count

from .graph import Graph, Node
from .order import Group, Room, find_room, merge
from .rules import Candidate


class Priority(IntEnum):
    """Each merge of one class is tried before any of the next."""

    AFTER_PRODUCT = 0
    """First, since an op that had fused with its other neighbours might no longer fit behind the product."""
    READER = 1
    SHARED_OPERAND = 2


class Grouping:
    """The nodes of `graph` in groups. `parts` gives the groups to start from, in an order that can run."""

    def __init__(self, graph: Graph, parts: Iterable[Sequence[Node]]) -> None:
        self.graph = graph
        self.group_of: dict[Node, Group] = {}
        for place, nodes in enumerate(parts):
            group = Group(list(nodes), place, any(node.is_product for node in nodes))
            self.group_of.update(dict.fromkeys(nodes, group))
        for node, group in self.group_of.items():
            for earlier in map(self.group_of.__getitem__, node.after):
                if earlier is not group:
                    earlier.after[group] = group.before[earlier] = None
        self._queue: list[tuple[Priority, int, int, int, Group, int, Group, int]] = []
        self._serial = count()

    def groups(self) -> list[Group]:
        """The groups, in an order in which they can run."""
        return sorted(dict.fromkeys(self.group_of.values()), key=lambda group: group.place)

    def room_for(self, first: Group, second: Group) -> Room | str:
        """How the two groups can become one kernel, or why they can't."""
        nodes = sorted((*first.nodes, *second.nodes), key=lambda node: node.index)
        if reason := Candidate(nodes, self.graph.device.kernels).obstacle():
            return reason
        return find_room(first, second) if first.place < second.place else find_room(second, first)

    def fuse(self) -> None:
        """Merge groups until the rules allow no merge that saves bytes."""
        for group in self.groups():
            self._offer_readers(group)
        while self._queue:
            *_, first, first_version, second, second_version = heapq.heappop(self._queue)
            if first.version != first_version or second.version != second_version:
                continue
            if isinstance(room := self.room_for(first, second), str):
                continue
            merged = merge(first, second, room)
            self.group_of.update(dict.fromkeys(merged.nodes, merged))
            self._offer_readers(merged)
            for source in self.sources(merged):
                self._offer(source, merged)

    def sources(self, group: Group) -> list[Group]:
        """The other groups whose results `group` reads."""
        found = (self.group_of[read.source] for node in group.nodes for read in node.reads if read.source)
        return [source for source in dict.fromkeys(found) if source is not group]

    def _offer_readers(self, group: Group) -> None:
        """Queue the merges of `group` with what reads its results, and with the products beside its own."""
        if not _may_fuse(group):
            return
        readers = (reader for node in group.nodes for each in node.readers.values() for reader in each)
        for reader in dict.fromkeys(map(self.group_of.__getitem__, readers)):
            self._offer(group, reader)
        if group.has_product and self.graph.device.kernels.max_products > 1:
            for node in group.nodes:
                for sibling in map(self.group_of.__getitem__, node.siblings):
                    self._push(Priority.SHARED_OPERAND, node.reads[0].bytes, group, sibling)

    def _offer(self, source: Group, reader: Group) -> None:
        if source is not reader and _may_fuse(source) and _may_fuse(reader):
            priority = Priority.AFTER_PRODUCT if source.has_product else Priority.READER
            self._push(priority, self._saving(source, reader), source, reader)

    def _push(self, priority: Priority, saving: int, first: Group, second: Group) -> None:
        if first is not second:
            rank = priority, -saving, abs(second.place - first.place), next(self._serial)
            heapq.heappush(self._queue, (*rank, first, first.version, second, second.version))

    def _saving(self, source: Group, reader: Group) -> int:
        """The bytes that `reader` would no longer read, and that `source` would no longer write."""
        group_of, pair = self.group_of, (source, reader)
        reads = [r for node in reader.nodes for r in node.reads if r.source and group_of[r.source] is source]
        saved = sum({read.value: read.bytes for read in reads}.values())
        for stored, node in {read.stored: read.source for read in reads}.items():
            if node and all(group_of[other] in pair for other in node.readers[stored]):
                saved += self.graph.bytes_of(stored)
        return saved


def _may_fuse(group: Group) -> bool:
    return group.nodes[0].on_device and not group.nodes[0].alone
