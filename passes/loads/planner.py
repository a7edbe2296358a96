"""Plans the copy of a layout into a device's vector buffer. docs/loads.md describes the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from ...devices import Device
from ...dialects.npu import dims
from ...dialects.npu.dims import Dim
from ...dialects.npu.dims.typical import typical
from ...dialects.npu.dtypes import DType
from ...dialects.npu.loads.bounds import holds
from ...dialects.npu.loads.discontinuity import CopyKind, copy_kind
from ...dialects.npu.loads.plan import Plan
from ...dialects.npu.loads.strided import Axis, Layout, merged_runs
from ...dialects.npu.support.errors import OpError

_T = TypeVar("_T")


def plan_copy(layout: Layout, dtype: DType, device: Device) -> Plan:
    """How `device` would copy `layout`. The plan is within its limits at every value of the symbols."""
    width = dtype.bits // 8
    if not device.vector_buffer_bytes:
        raise OpError(f"the file of {device.name} has no [memory] table, so no copy can be planned for it")
    if width > min(device.vector_buffer_bytes, device.max_block_bytes):
        raise OpError(f"one {dtype} element is more than {device.name} can copy or hold")
    copied = {id: axis for id, axis in zip(layout.axes, layout.extents) if axis.stride != 0}
    ids = list(copied)
    runs = [] if 0 in layout.repeats else merged_runs(list(copied.values()))
    axes = [axis for axis, _ in runs] or [Axis(0 if 0 in layout.repeats else 1, 1)]

    planner = _Planner(axes, width, device)
    copy, tile = planner.choose_tile()
    # The planner copies blocks along its last axis. `order` gives each of the plan's axes its place there.
    order = list(range(len(axes)))
    if copy == "loops" and (turner := _turning_planner(axes, width, device)):
        order.insert(_contiguous_axis(axes), order.pop())
        planner, copy, tile = turner, "transposed", turner.fit(pads=True, is_plain=True)
    axes = planner.axes

    def in_order(entries: Sequence[_T]) -> tuple[_T, ...]:
        return tuple(entries[place] for place in order)

    pads = copy in ("aligned", "loops", "transposed")
    has_rows = axes[-1].stride == 1 and copy != "nddma"
    dimensions = planner.choose_dimensions(tile, has_rows, copy == "nddma")
    in_one_transfer = {*dimensions, len(axes) - 1} if has_rows else dimensions
    loops = [
        dims.ceildiv(axis.size, tile[index]) if index in in_one_transfer else axis.size
        for index, axis in enumerate(axes)
    ]
    return Plan(
        device=device.name,
        copy=copy,
        vectorized=tuple(
            ids[at] for (_, run), extent in zip(runs, in_order(tile)) if extent > 1 for at in run
        ),
        broadcast=tuple(
            id for id, size in zip(layout.axes, layout.repeats) if id not in copied and size != 1
        ),
        sizes=in_order([axis.size for axis in axes]),
        tile=in_order(tile),
        source_strides=in_order([axis.stride * width for axis in axes]),
        buffer_strides=in_order(planner.buffer_strides(tile, pads)),
        loops=in_order(loops),
        source_offset=layout.offset * width,
        dimensions=tuple(map(order.index, dimensions)),
        block_count=tile[dimensions[-1]] if dimensions else 1,
        block_bytes=width * tile[-1] if has_rows else width,
        element_bytes=width,
        transfers=dims.product(loops),
        padding_bytes=planner.padding_bytes(tile[-1]) if pads else 0,
        depends_on=tuple(part.name for part in _symbols(axes, layout.offset)),
    )


def _contiguous_axis(axes: Sequence[Axis]) -> int:
    """The first axis of stride 1, or else the last axis."""
    return next((index for index, axis in enumerate(axes) if axis.stride == 1), len(axes) - 1)


def _turning_planner(axes: Sequence[Axis], width: int, device: Device) -> "_Planner | None":
    """A planner that copies along the contiguous axis, if there is one and the chip can turn the tile."""
    # The turned tile needs as much room as the one that is loaded.
    room, rows = device.vector_buffer_bytes // 2, _contiguous_axis(axes)
    if not device.transposes_on_chip or rows == len(axes) - 1 or room < max(width, device.alignment_bytes):
        return None
    turned = [*axes[:rows], *axes[rows + 1 :], axes[rows]]
    return _Planner(turned, width, replace(device, vector_buffer_bytes=room))


def _symbols(axes: Sequence[Axis], offset: Dim) -> list[dims.Expr]:
    return Layout.strided(*zip(*axes), offset=offset).symbols


class _Planner:
    """Makes the choices of a plan, for merged `axes` of elements that take `width` bytes."""

    def __init__(self, axes: Sequence[Axis], width: int, device: Device) -> None:
        self.axes = axes
        self.width = width
        self.device = device

    def choose_tile(self) -> tuple[CopyKind | Literal["loops"], list[int]]:
        """The largest tile, and the copy that the load analysis picks for the axes in it."""
        tile = self.fit(pads=False, is_plain=True)
        kind = self._kind(tile)
        if kind == "compact":
            return kind, tile
        if kind == "nddma" and self.device.nddma_dimensions:
            return kind, self.fit(pads=False, is_plain=False)
        tile = self.fit(pads=True, is_plain=True)
        kind = self._kind(tile)
        return "loops" if kind == "nddma" else kind, tile

    def _kind(self, tile: Sequence[int]) -> CopyKind:
        return copy_kind([Axis(extent, axis.stride) for extent, axis in zip(tile, self.axes)])

    def fit(self, *, pads: bool, is_plain: bool) -> list[int]:
        """The largest tile that fits the buffer, which is filled from the innermost axis outward.

        With `pads`, each row is aligned. With `is_plain`, the limits of a copy that isn't NDDMA apply.
        """
        device, tile, filled = self.device, list[int](), self.width
        room = device.vector_buffer_bytes
        room -= room % device.alignment_bytes if pads else 0
        for index, (size, stride) in reversed(list(enumerate(self.axes))):
            # A symbolic axis leaves room for those around it; the outermost may take all that is left.
            most = min(room // filled, typical(size) if index else dims.high(size))
            if is_plain:
                is_block = not tile and stride == 1
                most = min(most, device.max_block_bytes // self.width if is_block else device.max_block_count)
            tile.append(max(int(most), 1))
            filled = self._row_bytes(tile[0], pads) if len(tile) == 1 else filled * tile[-1]
        return tile[::-1]

    def _row_bytes(self, elements: int, pads: bool) -> int:
        used = elements * self.width
        return used + -used % self.device.alignment_bytes if pads else used

    def buffer_strides(self, tile: Sequence[int], pads: bool) -> tuple[int, ...]:
        """The stride of each axis of `tile` in the buffer, in bytes."""
        strides, filled = [self.width], self._row_bytes(tile[-1], pads)
        for extent in reversed(tile[:-1]):
            strides.append(filled)
            filled *= extent
        return tuple(reversed(strides))

    def choose_dimensions(self, tile: Sequence[int], has_rows: bool, is_nddma: bool) -> tuple[int, ...]:
        """The axes that go into the descriptor: a strided tail, then the longest. The rest become loops."""
        tail, sizes = len(tile) - 1, [axis.size for axis in self.axes]

        def is_expressible(stride: Dim) -> bool:
            # No descriptor steps backwards, and the blocks of a plain copy don't overlap.
            block = (tile[tail], sizes[tail]) if has_rows else (1,)
            least = (0,) if is_nddma else block
            return any(holds(stride - bound, sizes) for bound in least)

        candidates = [
            index
            for index, axis in enumerate(self.axes)
            if tile[index] > 1 and not (has_rows and index == tail) and is_expressible(axis.stride)
        ]
        candidates.sort(key=lambda index: (index == tail, tile[index], index), reverse=True)
        available = self.device.nddma_dimensions if is_nddma else self.device.copy_dimensions - 1
        return tuple(sorted(candidates[:available]))

    def padding_bytes(self, row: int) -> Dim:
        """The bytes that aligning rows of `row` elements adds, over all tiles."""

        def padding(elements: Dim) -> Dim:
            return dims.mod(-elements * self.width, self.device.alignment_bytes)

        *outer, length = (axis.size for axis in self.axes)
        last = padding(dims.mod(length, row) if padding(row) else length)
        return dims.product(outer) * (length // row * padding(row) + last)
