"""npu-mixed-precision: converts an f32 model to 16 bits where that is safe."""

from .conversion import MixedPrecisionPass
from .decisions import Decision

__all__ = ["Decision", "MixedPrecisionPass"]
