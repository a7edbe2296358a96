"""What is known about values before they are computed."""

from .engine import Inference, ShapeInferenceInterface
from .exactness import SYMBOLIC_DTYPES, holds_exactly
from .facts import MAX_TRACKED_ELEMENTS, Contents, Fact, Ratio, Shape, normalize_axes, normalize_axis
from .solver import UNRANKED, Equality, Solver, reads_data
from .store import UNINFERRED

__all__ = [
    "MAX_TRACKED_ELEMENTS",
    "SYMBOLIC_DTYPES",
    "UNINFERRED",
    "UNRANKED",
    "Contents",
    "Equality",
    "Fact",
    "Inference",
    "Ratio",
    "Shape",
    "ShapeInferenceInterface",
    "Solver",
    "holds_exactly",
    "normalize_axes",
    "normalize_axis",
    "reads_data",
]
