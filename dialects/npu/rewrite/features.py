"""The forms of ops that a model's file format may lack. A rewrite brings in only those that it is given."""

from enum import Enum, auto
from typing import TypeAlias


class Feature(Enum):
    """An op, or a form of one. `interop/onnx/features.py` says from which opset on each can be written."""

    WHERE = auto()
    MOD = auto()
    INTEGER_MIN_MAX = auto()
    PER_AXIS_SCALES = auto()
    COMPUTED_SPLIT = auto()
    RESHAPE_ALLOWZERO = auto()
    HARD_SWISH = auto()
    SHAPE_START_END = auto()
    LAYER_NORMALIZATION = auto()
    GELU = auto()
    RMS_NORMALIZATION = auto()


Features: TypeAlias = frozenset[Feature]
