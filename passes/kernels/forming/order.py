"""Keeps groups of nodes in an order in which they can run, while they are merged."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from .graph import Node

SEARCH_LIMIT = 512
"""The edges that one search for a cycle may follow. The bound is what keeps forming near linear."""


@dataclass(eq=False)
class Group:
    """Nodes that will be one step. Each edge leads to a group with a higher `place`."""

    nodes: list[Node]
    place: int
    has_product: bool
    before: dict[Group, None] = field(default_factory=dict["Group", None])
    after: dict[Group, None] = field(default_factory=dict["Group", None])
    version: int = 0
    """Changes whenever the group grows, or is merged into another."""


class Room(NamedTuple):
    """How to make two groups neighbours: those `ahead` go before them, and those `behind` after them."""

    ahead: list[Group]
    behind: list[Group]
    place: int | None = None
    """The place for the merged group, if no other group has to move."""


CYCLE = "a third step lies between them, so fusing would make a cycle"
TOO_FAR = "too many steps lie between them to rule out a cycle"


def find_room(first: Group, second: Group) -> Room | str:
    """How `first` can be merged with the later `second`, or why that could make a cycle.

    Only the groups between the two can lie on a path from one to the other (Pearce and Kelly's method).
    """
    behind = _reached(first, second, lambda group: group.after)
    if behind == []:
        return Room([], [], second.place)
    if behind == CYCLE:
        return CYCLE
    ahead = _reached(second, first, lambda group: group.before)
    if ahead == []:
        return Room([], [], first.place)
    if isinstance(ahead, str):
        return ahead
    return behind if isinstance(behind, str) else Room(ahead, behind)


def _reached(start: Group, goal: Group, edges: Callable[[Group], dict[Group, None]]) -> list[Group] | str:
    """The groups between `start` and `goal` that `edges` lead to, in order, unless one leads on to `goal`."""
    low, high = sorted((start.place, goal.place))
    found, seen, budget = [start], {start}, SEARCH_LIMIT
    for group in found:
        if group is not start and goal in edges(group):
            return CYCLE
        if (budget := budget - len(edges(group))) < 0:
            return TOO_FAR
        for other in edges(group):
            if low < other.place < high and other not in seen:
                seen.add(other)
                found.append(other)
    return sorted(found[1:], key=lambda group: group.place)


def merge(first: Group, second: Group, room: Room) -> Group:
    """Merge two groups into one of them, which is returned, and move the others as `room` says."""
    place = room.place
    if place is None:
        places = sorted(group.place for group in (first, second, *room.ahead, *room.behind))
        place = places[len(room.ahead)]
        for group, new in (*zip(room.ahead, places), *zip(reversed(room.behind), reversed(places))):
            group.place = new
    gone, kept = sorted((first, second), key=lambda group: len(group.before) + len(group.after))
    for other in gone.before:
        del other.after[gone]
        if other is not kept:
            other.after[kept] = kept.before[other] = None
    for other in gone.after:
        del other.before[gone]
        if other is not kept:
            other.before[kept] = kept.after[other] = None
    kept.nodes = sorted((*first.nodes, *second.nodes), key=lambda node: node.index)
    kept.place, kept.has_product = place, first.has_product or second.has_product
    kept.version += 1
    gone.version += 1
    return kept
