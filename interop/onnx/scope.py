"""The names that a graph or a function's body can see while it is imported."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from xdsl.ir import Block, SSAValue

from .protos import pb
from .schemas import OLDEST_OPSET


@dataclass
class Scope:
    """The values of one graph or function body by name, and the block that its ops go into."""

    block: Block
    opsets: dict[str, int]
    parent: Scope | None = None
    """The graph around a subgraph. A function's body has none."""
    prefix: str = ""
    """Put before the names of an inlined function."""
    arguments: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """The attributes of the call, inside a function."""
    depth: int = 0
    may_not_run: bool = False
    """Whether this is, or lies in, a subgraph, which a run may never enter."""
    path: tuple[Hashable, ...] = ()
    """The nodes and attributes that lead here, which tell this scope from any other in each import."""
    values: dict[str, SSAValue | None] = field(default_factory=dict[str, SSAValue | None])
    pending: dict[str, Callable[[], None]] = field(default_factory=dict[str, Callable[[], None]])
    """Initializers, which are placed just before their first use so that a run holds few at once."""
    declared: dict[str, pb.ValueInfoProto] = field(default_factory=dict[str, pb.ValueInfoProto])
    read: set[str] = field(default_factory=set[str])
    """The names that the graph reads. Only gathered if it has a Dropout, whose mask may be unread."""
    legacy_opset: int | None = None
    """The opset of the nodes, if that is older than any in the tables. `opsets` then names the oldest."""

    def __post_init__(self) -> None:
        if (standard := self.opsets.get("", OLDEST_OPSET)) < OLDEST_OPSET:
            self.legacy_opset, self.opsets = standard, {**self.opsets, "": OLDEST_OPSET}

    def nested(self, block: Block, step: Hashable) -> Scope:
        """The scope of a subgraph, which sees the names of this one. `step` tells it from its siblings."""
        path = *self.path, step
        inner = Scope(block, self.opsets, self, self.prefix, self.arguments, self.depth + 1, True, path)
        inner.legacy_opset = self.legacy_opset
        return inner

    def lookup(self, name: str) -> SSAValue | None:
        """The value called `name`, or None for a skipped operand. Raises KeyError for an unknown name."""
        scope: Scope | None = self
        while name and scope is not None:
            if name in scope.values:
                return scope.values[name]
            if name in scope.pending:
                scope.pending.pop(name)()
            else:
                scope = scope.parent
        if name:
            raise KeyError(name)
        return None
