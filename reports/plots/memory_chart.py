"""Draws a `MemoryPanel`: each buffer as a box, as wide as its life and as tall as its bytes."""

# matplotlib leaves its keyword arguments untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from ...dialects.npu.support.text import count
from .labels import Labels
from .panels import RED, MemoryPanel

MEMORY_CHART_INCHES = 4.6
_PALE_BLUE, _PALE_ORANGE = "#a9d3ee", "#f7cf7e"
_UNITS = {"GiB": 2**30, "MiB": 2**20, "KiB": 2**10, "bytes": 1}
_CHARACTERS_ACROSS, _LINES_DOWN = 115, 26
"""About how much text the chart has room for."""
_SHORTEST_NAME = 24
"""A name that is cut any shorter no longer tells layers apart."""


def memory_finding(plan: Mapping[str, Any]) -> str:
    """The line under the chart's title."""
    return (
        f"{count(len(plan['buffers']), 'buffer')} in an arena of {plan['arena_bytes']:,} bytes. "
        f"Without reuse: {plan['bytes_without_reuse']:,}. At the peak: {plan['lower_bound_bytes']:,}"
    )


def draw_memory(totals: Axes, axes: Axes, panel: MemoryPanel, labels: Labels) -> None:
    """Draw the bytes in use on `totals`, and the buffers on `axes` below."""
    plan = panel.plan
    arena, steps, peak = plan["arena_bytes"], plan["steps"], plan["peak"]["step"]
    unit, size = next((unit, size) for unit, size in _UNITS.items() if arena >= 2 * size)
    boxes: dict[bool, list[list[tuple[float, float]]]] = {False: [], True: []}
    for buffer in plan["buffers"]:
        left, right = buffer["first_step"] - 0.5, buffer["last_step"] + 0.5
        low, high = buffer["offset"] / size, (buffer["offset"] + buffer["bytes"]) / size
        boxes[left < peak < right].append([(left, low), (right, low), (right, high), (left, high)])
        room = int((right - left) / steps * _CHARACTERS_ACROSS) - 1
        first, *others = buffer["values"]
        more = f" and {len(others)} more" if others else ""
        name = labels.name(first, max(room - len(more), _SHORTEST_NAME)) + more
        if len(name) <= room and buffer["bytes"] * _LINES_DOWN >= arena:
            axes.text((left + right) / 2, (low + high) / 2, name, ha="center", va="center", size=8)
    for is_at_peak, colour, label in (
        (False, _PALE_BLUE, "a buffer: its place, and how long it is kept"),
        (True, _PALE_ORANGE, "a buffer that is in use at the peak"),
    ):
        if boxes[is_at_peak]:
            edge = max(0.2, min(0.6, 60 / steps))
            axes.add_collection(PolyCollection(boxes[is_at_peak], fc=colour, ec="#333", lw=edge, label=label))
    live, edges = [used / size for used in plan["live_bytes"]], [step - 0.5 for step in range(steps + 1)]
    totals.stairs(live, edges, fill=True, color="#999999")
    node = "".join(f", {labels.name(name)}" for name in plan["peak"]["nodes"][:1])
    totals.plot(peak, live[peak], "v", color=RED, clip_on=False, label=f"the peak: step {peak}{node}")
    for each, label in ((totals, None), (axes, "the size of the arena")):
        each.axhline(arena / size, color=RED, linestyle="--", lw=1, label=label)
        each.set(xlim=(-0.5, steps - 0.5), ylim=(0, arena / size * 1.08))
    totals.set(ylabel=f"in use, {unit}", xticks=[])
    axes.set(xlabel="step (a kernel or an op), in the order of running", ylabel=f"place in the arena, {unit}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
