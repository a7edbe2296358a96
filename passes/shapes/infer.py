"""npu-infer-shapes."""

from dataclasses import dataclass

from xdsl.ir import Operation

from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.refinement import refine_types
from ..base import InferringPass


@dataclass(frozen=True)
class InferShapesPass(InferringPass):
    """Writes into each result type all that the shape rules can tell, and updates signatures to match.

    A size that depends on data gets a fresh name. An op of another dialect keeps its operand types,
    through a `tensor.cast`.
    """

    name = "npu-infer-shapes"
    starts_afresh = True

    def rewrite(self, graph: Operation, facts: Inference) -> Inference:
        return refine_types(graph, facts)
