"""How a device would copy a layout into its vector buffer."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

from ..dims import Dim, evaluate
from ..support.errors import RunError


class Transfer(NamedTuple):
    """One descriptor. Block `(i, j, …)` lies at `source + i * source_strides[0] + …`, all in bytes."""

    source: int
    buffer: int
    block_bytes: int
    counts: tuple[int, ...]
    source_strides: tuple[int, ...]
    buffer_strides: tuple[int, ...]


class Tile(NamedTuple):
    """One filling of the buffer: the box of `shape` at `origin` within the plan's `sizes`."""

    origin: tuple[int, ...]
    shape: tuple[int, ...]
    transfers: list[Transfer]


@dataclass(frozen=True)
class Plan:
    """The lists from `sizes` to `loops` have an entry for each merged axis, outermost first."""

    device: str
    copy: Literal["compact", "aligned", "nddma", "loops", "transposed"]
    """`loops` stands in for `nddma` on a device that has none. So does `transposed`, which copies rows
    along `block_axis` as they lie in memory, and leaves the chip to turn the tile."""
    vectorized: tuple[int, ...]
    """The ids of the layout's axes of which a tile holds more than one index."""
    broadcast: tuple[int, ...]
    """The ids of the axes of stride 0. They aren't copied: whatever reads the buffer repeats them."""
    sizes: tuple[Dim, ...]
    tile: tuple[int, ...]
    source_strides: tuple[Dim, ...]
    """In bytes, like `buffer_strides` and `source_offset`."""
    buffer_strides: tuple[int, ...]
    loops: tuple[Dim, ...]
    """The trips of the software loop along each axis."""
    source_offset: Dim
    dimensions: tuple[int, ...]
    """The axes along which one descriptor repeats its block. `block_count` is along the last."""
    block_count: int
    block_bytes: int
    element_bytes: int
    transfers: Dim
    padding_bytes: Dim
    """Over all tiles."""
    depends_on: tuple[str, ...]
    """The plan is valid at any value of these symbols, but fixing them may give a better one."""

    @property
    def block_axis(self) -> int:
        """The axis along which a block lies: the last one, or in a `transposed` copy the contiguous one."""
        if self.copy == "transposed" and self.element_bytes in self.source_strides:
            return self.source_strides.index(self.element_bytes)
        return len(self.tile) - 1

    @property
    def transfer_shape(self) -> tuple[int, ...]:
        """The part of a full tile that one descriptor moves."""
        shape = [extent if axis in self.dimensions else 1 for axis, extent in enumerate(self.tile)]
        if self.block_bytes > self.element_bytes:
            shape[self.block_axis] = self.tile[self.block_axis]
        return tuple(shape)

    def tiles(self, sizes: Mapping[str, int] | None = None) -> Iterator[Tile]:
        """Every descriptor, tile by tile. `sizes` gives the symbols in `depends_on`."""

        def number(dim: Dim) -> int:
            if (value := evaluate(dim, sizes or {})) is None:
                raise RunError(f"the plan needs a value for each of: {', '.join(self.depends_on)}")
            return value

        extents, strides = list(map(number, self.sizes)), list(map(number, self.source_strides))
        offset, moved = number(self.source_offset), self.transfer_shape
        in_source = tuple(strides[axis] for axis in self.dimensions)
        in_buffer = tuple(self.buffer_strides[axis] for axis in self.dimensions)
        for origin in product(*(range(0, size, step) for size, step in zip(extents, self.tile))):
            shape = tuple(min(step, size - at) for step, size, at in zip(self.tile, extents, origin))
            block = self.element_bytes * (
                shape[self.block_axis] if self.block_bytes > self.element_bytes else 1
            )
            counts = tuple(shape[axis] for axis in self.dimensions)
            transfers = [
                Transfer(
                    offset + sum((at + i) * stride for at, i, stride in zip(origin, index, strides)),
                    sum(i * stride for i, stride in zip(index, self.buffer_strides)),
                    block,
                    counts,
                    in_source,
                    in_buffer,
                )
                for index in product(*(range(0, size, step) for size, step in zip(shape, moved)))
            ]
            yield Tile(origin, shape, transfers)
