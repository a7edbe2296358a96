"""npu-simplify."""

from dataclasses import dataclass

from xdsl.ir import Operation

from ...dialects.npu.canonical.known import EraseUnused
from ...dialects.npu.canonical.stock import EXACT_PATTERNS
from ...dialects.npu.inference.sweep import Inference
from ...dialects.npu.rewrite.driver import Changes, Pattern, apply_patterns
from ...dialects.npu.rewrite.refinement import mark_unreachable, refine_types
from ...dialects.npu.support.limits import MAX_ROUNDS
from ..base import InferringPass
from ..fusion import activations, convolutions, matrices, normalizations
from ..fusion.zeros import DropAddedZero
from . import axes, broadcasts, clips
from .sharing import ShareConstants, ShareSubexpressions
from .splitting import join_slices
from .transposes import cancel_transposes

_EXACT = (
    *EXACT_PATTERNS,
    axes.KeepReducedAxes(),
    axes.GatherWithItsAxis(),
    broadcasts.ComputeOnFill(),
    broadcasts.BroadcastInPlace(),
    clips.MergeClips(),
)
_FUSIONS = (
    convolutions.FoldIntoChannels(),
    convolutions.PadInWindow(),
    matrices.AddIntoGemm(),
    matrices.TransposeIntoGemm(),
    matrices.GemmBetweenReshapes(),
    normalizations.FuseNormalization(),
    normalizations.AbsorbScaleAndBias(),
    normalizations.DivideAtOnce(),
    activations.FuseGate(),
    activations.FuseHardSigmoid(),
)


@dataclass(frozen=True)
class SimplifyPass(InferringPass):
    """Leaves fewer ops that give exactly the same results.

    It shares equal constants and common subexpressions; drops casts, views, pads and arithmetic that do
    nothing; merges chains of reshapes, transposes, slices and concats; cancels transposes across
    elementwise ops; turns slices that cover an axis into a split; and leaves broadcasting to the op that
    would do it anyway.

    With `fuse`, which -O3 sets, it also makes rewrites that may change rounding, into standard ops of the
    module's opset: batch normalisation, scales, biases and padding go into convolutions; a matrix product
    and an addition become `npu.gemm`; and spelled-out layer, RMS and instance normalisation, GELU, hard
    sigmoid and hard swish become one op each. An added 0.0 goes where the sign of a zero can't matter.
    """

    name = "npu-simplify"
    level = 2

    fuse: bool = False

    @property
    def is_exact(self) -> bool:
        return not self.fuse

    def rewrite(self, graph: Operation, facts: Inference) -> Inference:
        changes = Changes()
        for _ in range(MAX_ROUNDS):
            mark_unreachable(facts)
            sharing = ShareSubexpressions()
            fusions: tuple[Pattern, ...] = (*_FUSIONS, DropAddedZero(graph)) if self.fuse else ()
            patterns = EraseUnused(), ShareConstants(), *_EXACT, sharing, *fusions
            apply_patterns(graph, patterns, facts, changes=changes)
            cancel_transposes(graph, facts, changes, may_reorder_sums=self.fuse)
            join_slices(graph, facts, changes)
            if sharing.revealed:
                facts, changes = refine_types(graph), Changes()
            elif not changes.ops:
                break
        return facts
