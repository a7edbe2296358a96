"""Tables of values, which an op may only read from its own block and those around it."""

from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

from xdsl.ir import Block

_V = TypeVar("_V")


class BlockTable(Generic[_V]):
    """A table for each block. A forward sweep fills it, so what it finds stands before the current op."""

    def __init__(self) -> None:
        self._tables: dict[Block | None, dict[Hashable, _V]] = {}
        self._block: Block | None = None
        self._visible: list[dict[Hashable, _V]] = []
        """The tables of the block that was last asked about, and of those around it, innermost first."""

    def of(self, block: Block | None) -> dict[Hashable, _V]:
        """The entries of `block` alone, for adding to."""
        if block is not self._block or not self._visible:
            self._block, self._visible = block, [self._tables.setdefault(block, {})]
            while block is not None and (block := block.parent_block()) is not None:
                self._visible.append(self._tables.setdefault(block, {}))
        return self._visible[0]

    def find(self, block: Block | None, key: Hashable) -> Iterator[_V]:
        """The entries for `key` that an op in `block` can see, from the innermost block outwards."""
        if block is None:
            return
        if block is not self._block:
            self.of(block)
        for table in self._visible:
            if (entry := table.get(key)) is not None:
                yield entry
