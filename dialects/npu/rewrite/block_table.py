"""Tables of values, which an op may only read from its own block and those around it."""

from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

from xdsl.ir import Block

_V = TypeVar("_V")


class BlockTable(Generic[_V]):
    """A table for each block. A forward sweep fills it, so what it finds stands before the current op."""

    def __init__(self) -> None:
        self._tables: dict[Block | None, dict[Hashable, _V]] = {}

    def of(self, block: Block | None) -> dict[Hashable, _V]:
        """The entries of `block` alone, for adding to."""
        if (table := self._tables.get(block)) is None:
            table = self._tables[block] = {}
        return table

    def find(self, block: Block | None, key: Hashable) -> Iterator[_V]:
        """The entries for `key` that an op in `block` can see, from the innermost block outwards."""
        while block is not None:
            if (table := self._tables.get(block)) is not None and (entry := table.get(key)) is not None:
                yield entry
            block = block.parent_block()
