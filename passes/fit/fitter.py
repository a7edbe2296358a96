"""Rewrites one graph until a device takes all of it that it can."""

from collections.abc import Callable

from xdsl.ir import Operation

from ...devices import Device
from ...dialects.npu.core.graphs import ops_in
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.refinement import refine_types
from ...dialects.npu.support.limits import MAX_ROUNDS
from ..fold import FoldPass
from ..simplify import SimplifyPass
from .device_spellings import device_spellings
from .placement import is_node, is_quantised_weight, reads_only_constants, refusal
from .spelling import Outcome, spell_refused


class Fitter:
    """Fits graphs to `device`.

    `objection` gives any further reason why an op can't stay, and is told whether a spelling made the op.
    """

    def __init__(
        self, device: Device, objection: Callable[[Operation, bool], str | None] = lambda *_: None
    ) -> None:
        self._device = device
        self._objection = objection
        self._spellings = device_spellings(device)
        self._settled: set[Operation] = set()

    def fit(self, graph: Operation, facts: Inference) -> None:
        """Spell the ops of `graph` that the device refuses, as far as any spelling serves."""
        outcome = self.spell(graph, facts)
        if outcome.spelled:
            # What one spelling builds, the next often takes apart again, as with reshapes and casts.
            facts = FoldPass(budget=0).rewrite(graph, refine_types(graph))
            facts = SimplifyPass().rewrite(graph, facts)
        for _ in range(MAX_ROUNDS):
            if not outcome.spelled:
                break
            # A spelling may reveal sizes, and with them another spelling may serve.
            if (outcome := self.spell(graph, facts)).spelled:
                facts = refine_types(graph)

    def spell(self, graph: Operation, facts: Inference) -> Outcome:
        """Try the spellings of each refused op once."""
        self._settled = set(ops_in(graph))
        return spell_refused(graph, facts, self._refusal, self._spellings)

    def _refusal(self, op: Operation) -> str | None:
        if not is_node(op) or self._is_in_host_region(op):
            return None
        if isinstance(op, NpuOp) and reads_only_constants(op) and not is_quantised_weight(op):
            return "it reads only constants"
        if found := refusal(op, self._device):
            return found.text
        return self._objection(op, op not in self._settled)

    def _is_in_host_region(self, op: Operation) -> bool:
        """Whether `op` lies inside an op that stays on the host, where no spelling would help."""
        parent = op.parent_op()
        if not isinstance(parent, NpuOp):
            return False
        return refusal(parent, self._device) is not None or self._is_in_host_region(parent)
