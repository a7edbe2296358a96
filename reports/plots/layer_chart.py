"""Draws a `LayerPanel`: names down the left, an axis, and beside it columns for what no number says."""

# matplotlib leaves its keyword arguments untyped.
# pyright: reportUnknownMemberType=false

import math
from collections import defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .labels import Labels
from .panels import LayerPanel, Series

_MOST_NAMES = 56
_INCHES_PER_NAME = 0.16
_COLUMN_SHARE = 0.12
"""The width of a column, as a share of the axis."""


def layer_chart_inches(panel: LayerPanel) -> float:
    """The height of the rows, which stops growing once not all can be named."""
    return max(min(len(panel.layers), _MOST_NAMES) * _INCHES_PER_NAME, 1.0)


class _Scale:
    """Places the numbers and the columns along x. On a log scale, x is the exponent."""

    def __init__(self, panel: LayerPanel) -> None:
        self._is_log = panel.is_log
        marks = [mark for layer in panel.layers for mark in layer.marks]
        places = [*(m.place for m in marks), *(m.low for m in marks), *(each.value for each in panel.limits)]
        numbers = [self.x(place) for place in places if isinstance(place, float | int)]
        low, high = min(numbers, default=-8), max(numbers, default=0)
        if panel.is_log:
            # Between two powers of ten, so that there are always two ticks to go by.
            low, high = math.floor(low), math.floor(high) + 1
        padding = max((high - low) * 0.04, 0 if panel.is_log else 2)
        self.low, self.high = low - padding, high + padding
        self.width = (self.high - self.low) * _COLUMN_SHARE
        names = dict.fromkeys(place for place in places if isinstance(place, str))
        left = [name for name in reversed(panel.left) if name in names]
        right = sorted((name for name in names if name not in left), key=str.islower, reverse=True)
        self.columns = {name: self.low - (index + 0.5) * self.width for index, name in enumerate(left)}
        self.columns |= {name: self.high + (index + 0.5) * self.width for index, name in enumerate(right)}
        self.ends = self.low - len(left) * self.width, self.high + len(right) * self.width

    def x(self, place: float | str) -> float:
        if isinstance(place, str):
            return self.columns[place]
        return math.log10(place) if self._is_log else place

    def ticks(self) -> dict[float, str]:
        margin = self.width / 4
        found = MaxNLocator(9, integer=True, min_n_ticks=1).tick_values(self.low, self.high)
        inside = (float(x) for x in found if self.low + margin <= x <= self.high - margin)
        return {x: _power_text(round(x)) if self._is_log else f"{x:g}" for x in inside}


def _power_text(exponent: int) -> str:
    return f"{10.0**exponent:g}" if 0 <= exponent <= 3 else f"1e{exponent}"


def _named_rows(rows: int, notable: Sequence[int]) -> list[int]:
    """All the rows if their names fit. Else the notable ones, and others at even steps that leave room."""
    if rows <= _MOST_NAMES:
        return list(range(rows))
    room, chosen = rows / _MOST_NAMES, list[int]()
    for row in (*notable, rows - 1, *range(0, rows, math.ceil(room))):
        if all(abs(row - other) >= room * 0.8 for other in chosen):
            chosen.append(row)
    return sorted(chosen)


def draw_layers(axes: Axes, panel: LayerPanel, labels: Labels) -> None:
    """Draw all of `panel` but its heading and its legend."""
    scale, rows = _Scale(panel), len(panel.layers)
    _draw_marks(axes, panel, scale)
    for limit in panel.limits:
        axes.axvline(x := scale.x(limit.value), color=limit.colour, linestyle="--", lw=1, label=limit.label)
        if limit.beyond:
            end = scale.low if limit.beyond == "left" else scale.high
            axes.axvspan(x, end, color=limit.colour, alpha=0.08, lw=0, zorder=0)
    for row in panel.notable:
        axes.axhline(row, color="#f0e442", alpha=0.6, lw=7, zorder=1.6, label=panel.why_notable)
    for x in scale.columns.values():
        axes.axvspan(x - scale.width / 2, x + scale.width / 2, fc="#f4f4f4", ec="#777", lw=0.8, zorder=0)
    ticks = scale.ticks() | {x: name for name, x in scale.columns.items()}
    axes.set_xticks(list(ticks), list(ticks.values()))
    named = _named_rows(rows, panel.notable)
    axes.set_yticks(named, [labels.name(panel.layers[row].name) for row in named])
    for row, label in zip(named, axes.get_yticklabels()):
        label.set_fontweight("bold" if row in panel.notable else "normal")
    margin = max(0.6, rows * 0.012)
    axes.set(xlim=scale.ends, ylim=(rows - 1 + margin, -margin), xlabel=panel.axis)
    some = f" ({len(named)} of {rows:,} are named)" if len(named) < rows else ""
    axes.set_ylabel(f"in the model's order{some}" if rows > 8 else "")
    axes.grid(color="#e6e6e6", lw=0.6)


def _draw_marks(axes: Axes, panel: LayerPanel, scale: _Scale) -> None:
    dots: defaultdict[Series, list[tuple[float, int]]] = defaultdict(list)
    lines: defaultdict[Series, list[tuple[int, float, float]]] = defaultdict(list)
    for row, layer in enumerate(panel.layers):
        for place, series, low in layer.marks:
            dots[series].append((scale.x(place), row))
            lines[series] += [] if low is None else [(row, scale.x(low), scale.x(place))]
    rows = len(panel.layers)
    width = min(2.0, 400 / rows)
    # The rarest series is drawn last and largest, so that one fault shows among thousands of dots.
    for series in sorted(dots, key=lambda series: -len(dots[series])):
        size = 30 if len(dots[series]) <= _MOST_NAMES else max(6, min(30, 3000 / rows))
        x, y = zip(*dots[series])
        axes.scatter(x, y, size, series.colour, marker=series.marker, label=series.label, lw=0, zorder=3)
        if lines[series]:
            y, starts, ends = zip(*lines[series])
            axes.hlines(y, starts, ends, series.colour, lw=width, alpha=0.3, zorder=2)
