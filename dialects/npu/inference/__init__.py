"""What is known about values before they are computed."""

from .engine import Inference, ShapeInferenceInterface
from .facts import MAX_TRACKED_ELEMENTS, Fact, Ratio, Shape, normalize_axes, normalize_axis
from .solver import UNRANKED, Equality, Solver, reads_data
from .store import UNINFERRED

__all__ = [
    "MAX_TRACKED_ELEMENTS",
    "UNINFERRED",
    "UNRANKED",
    "Equality",
    "Fact",
    "Inference",
    "Ratio",
    "Shape",
    "ShapeInferenceInterface",
    "Solver",
    "normalize_axes",
    "normalize_axis",
    "reads_data",
]
