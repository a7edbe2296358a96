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
from .spelling import Outcome, Refused, spell_refused


class Fitter:
    """Fits graphs to `device`. `lack` says why a new op can't be written to a file, or gives None."""

    def __init__(self, device: Device, lack: Callable[[Operation], str | None] = lambda op: None) -> None:
        self._device = device
        self._lack = lack
        self._spellings = device_spellings(device)
        self._settled: set[Operation] = set()

    def fit(self, graph: Operation) -> list[Refused]:
        """Spell the ops of `graph` that the device refuses, and return those for which no spelling serves."""
        facts = refine_types(graph)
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
        return outcome.refused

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
        return None if op in self._settled else self._lack(op)

    def _is_in_host_region(self, op: Operation) -> bool:
        """Whether `op` lies inside an op that stays on the host, where no spelling would help."""
        parent = op.parent_op()
        if not isinstance(parent, NpuOp):
            return False
        return refusal(parent, self._device) is not None or self._is_in_host_region(parent)
