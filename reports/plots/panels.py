"""The charts of a picture, as data."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

BLUE, ORANGE, RED, GREEN, GREY = "#0072b2", "#e69f00", "#d02f00", "#009e73", "#666666"
"""Colours that the colour-blind can tell apart."""


class Series(NamedTuple):
    """One entry of a legend, with matplotlib's colour and marker."""

    label: str
    colour: str
    marker: str = "o"


class Mark(NamedTuple):
    """One dot in a layer's row."""

    place: float | str
    """A number on the axis, or the name of a column beside the axis, such as "exact"."""
    series: Series
    low: float | str | None = None
    """The start of a line that leads to the dot."""


class Layer(NamedTuple):
    """One row of a chart."""

    name: str
    marks: Sequence[Mark]


class Limit(NamedTuple):
    """A line across all the rows. The side that is `beyond` it is shaded."""

    value: float
    label: str
    colour: str
    beyond: Literal["left", "right", None] = None


class LayerPanel(NamedTuple):
    """A row for each layer, from the model's inputs down to its outputs."""

    title: str
    finding: str
    axis: str
    layers: Sequence[Layer]
    notable: Sequence[int]
    """The rows that are highlighted, and named even among thousands."""
    why_notable: str
    left: Sequence[str]
    """The columns that may stand left of the axis. All others stand right of it."""
    limits: Sequence[Limit] = ()
    is_log: bool = True


class MemoryPanel(NamedTuple):
    """A function's arena over its steps. `plan` is the function's part of the memory report's data."""

    function: str
    plan: Mapping[str, Any]


class EmptyPanel(NamedTuple):
    """Stands where there is nothing to draw, and says why."""

    title: str
    reason: str


Panel: TypeAlias = LayerPanel | MemoryPanel | EmptyPanel


def memory_panels(data: Mapping[str, Any]) -> list[Panel]:
    """A panel for each function in the `data` of the memory report."""
    panels: list[Panel] = [
        MemoryPanel(name, plan)
        if plan["peak"]
        else EmptyPanel(f"Memory plan of @{name}", "nothing is stored between steps")
        for name, plan in data["functions"].items()
    ]
    return panels or [EmptyPanel("Memory plan", "the module has no public function")]
