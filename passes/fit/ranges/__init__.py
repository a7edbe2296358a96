"""Range safety on a chip that computes only in a narrow type, and so has no f32 to fall back on."""

from .findings import Findings, Unsafe
from .keeping import KeepInRangePass, keep_in_range

__all__ = ["Findings", "KeepInRangePass", "Unsafe", "keep_in_range"]
