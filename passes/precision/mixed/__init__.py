"""npu-mixed-precision."""

from .conversion import MixedPrecisionPass
from .decisions import Decision

__all__ = ["Decision", "MixedPrecisionPass"]
