"""`npu-diff`: the error of each value that two models both name, and where that error jumps."""

from .comparison import Comparison, compare
from .feeding import seeded_for_both
from .text import diff_report

__all__ = ["Comparison", "compare", "diff_report", "seeded_for_both"]
