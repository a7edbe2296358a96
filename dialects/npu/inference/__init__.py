"""What is known about values before they are computed."""

from .facts import MAX_TRACKED_ELEMENTS, Fact, Ratio, Shape, normalize_axes, normalize_axis
from .solver import Equality, Solver, reads_data
from .sweep import UNINFERRED, Inference, ShapeInferenceInterface

__all__ = [
    "MAX_TRACKED_ELEMENTS",
    "UNINFERRED",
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
