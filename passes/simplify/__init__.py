"""npu-simplify."""

from dataclasses import dataclass

from xdsl.ir import Operation

from ...dialects.npu.canonical import EXACT_PATTERNS
from ...dialects.npu.editing import Pattern, apply_patterns
from ...dialects.npu.inference import Inference
from ...dialects.npu.patterns.known import EraseUnused
from ...dialects.npu.refinement import mark_unreachable
from ..base import InferringPass
from .sharing import ShareConstants, ShareSubexpressions


@dataclass(frozen=True)
class SimplifyPass(InferringPass):
    name = "npu-simplify"
    level = 2

    fuse: bool = False

    @property
    def is_exact(self) -> bool:
        return not self.fuse

    def rewrite(self, graph: Operation, facts: Inference) -> Inference:
        mark_unreachable(facts)
        patterns: list[Pattern] = [EraseUnused(), ShareConstants(), *EXACT_PATTERNS, ShareSubexpressions()]
        apply_patterns(graph, patterns, facts)
        return facts
