"""npu-quantize: converts an f32 model to static Q/DQ units."""

from .quantize import QuantizePass

__all__ = ["QuantizePass"]
