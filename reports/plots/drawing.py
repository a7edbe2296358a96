"""Draws panels one above the other, as the bytes of an SVG or a PNG file."""

# matplotlib leaves its keyword arguments untyped.
# pyright: reportUnknownMemberType=false

import textwrap
import warnings
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any, NamedTuple, cast

from matplotlib import style
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure, SubFigure

from ...dialects.npu.support.text import count, printable
from .labels import Labels
from .layer_chart import draw_layers, layer_chart_inches
from .memory_chart import MEMORY_CHART_INCHES, draw_memory, memory_finding
from .panels import EmptyPanel, LayerPanel, MemoryPanel, Panel

_WIDTH_INCHES, _FRAME_INCHES = 10.0, 1.8
_STYLE = {
    "font.size": 9,
    "ytick.labelsize": 8,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "figure.constrained_layout.h_pad": 0.08,
    # A name with two dollars is no formula.
    "text.parse_math": False,
    "svg.fonttype": "none",
    # Without it, the same picture gets other ids each time.
    "svg.hashsalt": "xdsl-npu",
}


class Picture(NamedTuple):
    """The bytes of a file, and what the user should hear about it."""

    data: bytes
    notes: list[str]


def draw(panels: Sequence[Panel], file_format: str) -> Picture:
    """The picture of `panels`, as "svg" or "png". It doesn't depend on the user's matplotlib settings."""
    labels = Labels((text for panel in panels for text in _users_texts(panel)), file_format == "svg")
    heights = [_inches(panel) + _FRAME_INCHES for panel in panels]
    with style.context(["default", _STYLE | {"font.family": labels.fonts}]), warnings.catch_warnings():
        # Only for an SVG, where matplotlib's fonts merely measure the text.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure((_WIDTH_INCHES, sum(heights)), layout="constrained")
        grid = figure.add_gridspec(len(panels), 1, height_ratios=heights)
        for index, panel in enumerate(panels):
            _draw_panel(figure.add_subfigure(grid[index]), panel, labels)
        metadata = {"Date": None} if file_format == "svg" else {}
        figure.savefig(file := BytesIO(), format=file_format, dpi=120, metadata=metadata)
    empty = [panel for panel in panels if isinstance(panel, EmptyPanel)]
    notes = [printable(f"the plot's panel '{title}' is empty: {reason}") for title, reason in empty]
    if labels.missing:
        lacking = count(len(labels.missing), "character")
        notes += [f"no installed font has {lacking} of the names, so the plot has escapes; .svg keeps them"]
    return Picture(file.getvalue(), notes)


def _draw_panel(part: SubFigure, panel: Panel, labels: Labels) -> None:
    if isinstance(panel, MemoryPanel):
        grid = part.add_gridspec(2, 1, height_ratios=(1, 4))
        draw_memory(top := part.add_subplot(grid[0]), part.add_subplot(grid[1]), panel, labels)
    elif isinstance(panel, LayerPanel):
        draw_layers(top := part.add_subplot(), panel, labels)
    else:
        (top := part.add_subplot()).set_axis_off()
    title, finding = _heading(panel)
    below = top.set_title(textwrap.fill(labels.text(finding) + ".", 95, max_lines=4), fontsize=9)
    place = {
        "xycoords": below,
        "xytext": (0, 5),
        "textcoords": "offset points",
        "ha": "center",
        "va": "bottom",
    }
    top.annotate(labels.name(title, 70), (0.5, 1), size=12, weight="bold", **cast("Any", place))
    if isinstance(panel, EmptyPanel):
        return
    legend = part.legend(loc="outside lower center", ncols=2 if isinstance(panel, MemoryPanel) else 3)
    for key in legend.legend_handles:
        # The dots in a crowded chart are too small for a key.
        if isinstance(key, PathCollection):
            key.set_sizes([30])


def _inches(panel: Panel) -> float:
    if isinstance(panel, LayerPanel):
        return layer_chart_inches(panel)
    return MEMORY_CHART_INCHES if isinstance(panel, MemoryPanel) else 0.0


def _heading(panel: Panel) -> tuple[str, str]:
    if isinstance(panel, MemoryPanel):
        return f"Memory plan of @{panel.function}", memory_finding(panel.plan)
    return panel.title, panel.finding if isinstance(panel, LayerPanel) else f"Nothing to draw: {panel.reason}"


def _users_texts(panel: Panel) -> Iterator[str]:
    yield from _heading(panel)
    if isinstance(panel, LayerPanel):
        yield from (layer.name for layer in panel.layers)
    elif isinstance(panel, MemoryPanel):
        yield from panel.plan["peak"]["nodes"][:1]
        yield from (buffer["values"][0] for buffer in panel.plan["buffers"])
