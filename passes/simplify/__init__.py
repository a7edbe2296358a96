"""npu-simplify."""

from dataclasses import dataclass

from xdsl.ir import Operation

from ...dialects.npu.canonical.known import EraseUnused
from ...dialects.npu.canonical.stock import exact_patterns
from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.driver import apply_patterns
from ...dialects.npu.rewrite.features import Features
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.rewrite.refinement import mark_unreachable, refine_types
from ...dialects.npu.support.limits import MAX_ROUNDS
from ...interop.onnx.features import features_of
from ..base import InferringPass
from ..fusion import fusions
from . import axes, broadcasts, clips, quantized_layouts
from .appending_loops import StackInLoop
from .sequences import KnownSequences, sequence_patterns
from .sharing import ShareConstants, ShareSubexpressions
from .splitting import join_slices
from .transposes import cancel_transposes


def simplifications(features: Features) -> tuple[Pattern, ...]:
    """The exact patterns of `npu-simplify`, in the order in which they are tried on an op."""
    return (
        EraseUnused(),
        ShareConstants(),
        *exact_patterns(features),
        axes.KeepReducedAxes(),
        axes.GatherWithItsAxis(),
        axes.SignalWithItsLastAxis(),
        broadcasts.ComputeOnFill(),
        broadcasts.BroadcastInPlace(),
        clips.MergeClips(),
        quantized_layouts.RearrangeQuantizedConstant(),
    )


@dataclass(frozen=True)
class SimplifyPass(InferringPass):
    """Leaves fewer ops that give exactly the same results.

    With `fuse`, which -O3 sets, the pass also makes rewrites that may change rounding. They bring in only
    standard ops of the module's opset.
    """

    name = "npu-simplify"

    fuse: bool = False

    @property
    def is_exact(self) -> bool:
        return not self.fuse

    def rewrite(self, graph: Operation, facts: Inference) -> Inference:
        features = features_of(graph)
        for _ in range(MAX_ROUNDS):
            mark_unreachable(facts)
            sharing = ShareSubexpressions()
            known, stacking = KnownSequences(features), StackInLoop()
            exact = *simplifications(features), *sequence_patterns(known), stacking, sharing
            patterns = *exact, *(fusions(graph, features) if self.fuse else ())
            apply_patterns(graph, patterns, facts)
            cancelled = cancel_transposes(graph, facts, may_reorder_sums=self.fuse)
            joined = join_slices(graph, facts)
            if sharing.revealed or known.revealed or stacking.revealed:
                facts = refine_types(graph)
            elif not (cancelled or joined):
                break
        return facts
