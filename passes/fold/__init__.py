"""npu-fold."""

from dataclasses import dataclass

from xdsl.ir import Operation

from ...dialects.npu.canonical import known, packing, targets
from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.driver import sweep
from ...dialects.npu.rewrite.refinement import mark_unreachable, refine_types
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.limits import MAX_ROUNDS
from ..base import InferringPass
from .branches import InlineDecidedIf
from .budget import Budget
from .constants import FoldConstants
from .quantized import FoldConstantUnit
from .sizes import share_sizes

FROM_FACTS = (
    known.EraseUnused(),
    known.ForgetSpelling(),
    known.FoldKnownElements(),
    known.ResolveCastLike(),
    targets.ConstantReshapeTarget(),
    targets.ConstantExpandTarget(),
    targets.ConstantSliceBounds(),
)
CANCELLING = (packing.PackOfUnpack(), packing.UnpackOfPack())


@dataclass(frozen=True)
class FoldPass(InferringPass):
    """Computes what doesn't depend on the inputs' elements, and erases what nothing reads.

    `budget` is the number of bytes by which folding may grow a function's constants: by default 1% of
    them, and at least 32 KiB. A result of up to 256 bytes is free, since the op took as much room. A weight
    that other ops read is never duplicated, and one of 8 bits or fewer is never widened.
    """

    name = "npu-fold"

    budget: int | None = None

    def rewrite(self, graph: Operation, facts: Inference) -> Inference:
        if (self.budget or 0) < 0:
            raise NpuError(f"{self.name}: the budget must be 0 or more, not {self.budget}")
        budget = Budget(graph, self.budget)
        for _ in range(MAX_ROUNDS):
            mark_unreachable(facts)
            # Going backwards, the steps that lead to a known result are erased rather than folded one by one.
            sweep(graph, FROM_FACTS, facts, backwards=True)
            constants, branches = FoldConstants(budget), InlineDecidedIf()
            changed = sweep(graph, (constants, FoldConstantUnit(budget), branches, *CANCELLING), facts)
            if constants.revealed or branches.inlined:
                facts = refine_types(graph)
            elif not (share_sizes(graph, facts) or changed):
                break
        budget.save()
        return facts
