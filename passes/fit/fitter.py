"""Rewrites one graph until a device takes all of it that it can."""

from collections.abc import Callable

from xdsl.ir import Operation

from ...devices import Device
from ...devices.abilities import is_static
from ...dialects.npu.core.graphs import ops_in
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import I64
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops import CastOp, CompositeOp
from ...dialects.npu.ops.expansion import ExpandingOp
from ...dialects.npu.ops.tensor.views import ReshapingOp
from ...dialects.npu.rewrite.refinement import refine_types
from ...dialects.npu.support.limits import MAX_ROUNDS
from ...dialects.npu.tensors.types import dtype_of
from ..fold import FoldPass
from ..simplify import SimplifyPass
from .device_spellings import device_spellings
from .placement import is_node, is_quantised_weight, reads_only_constants, refusal
from .premises import Caveats, Prover
from .retyping import lacks
from .spelling import Outcome, spell_refused


class Fitter:
    """Fits graphs to `device`.

    `objection` gives any further reason why an op can't stay, and is told whether a spelling made the op.
    """

    def __init__(
        self, device: Device, objection: Callable[[Operation, bool], str | None] = lambda op, is_new: None
    ) -> None:
        self._device = device
        self._objection = objection
        self._prover = Prover(device.abilities)
        self._caveats: dict[Operation, Caveats] = {}
        self._settled: set[Operation] = set()

    def fit(self, graph: Operation, facts: Inference) -> list[str]:
        """Spell the ops of `graph` that the device refuses, as far as any spelling serves.

        Returns the notes on what the graph now rounds and assumes, after earlier calls too.
        """
        self._spell_in_rounds(graph, facts)
        self._prover = Prover(self._device.abilities)
        self._prover.caveats = caveats = self._caveats[graph]
        for op in ops_in(graph) if self._device.abilities.arithmetic else ():
            if is_node(op) and refusal(op, self._device) is None and not self._is_in_host_region(op):
                self._prover.vouch_for(op)
        return caveats.notes(graph)

    def _spell_in_rounds(self, graph: Operation, facts: Inference) -> None:
        if self.spell_definitions(graph, facts).spelled:
            facts = _tidied(graph)
        if not self.spell(graph, facts).spelled:
            return
        facts = _tidied(graph)
        # Tidying may bring a refused op back, and a spelling may reveal the sizes that another one needs.
        for _ in range(MAX_ROUNDS):
            if not self.spell(graph, facts).spelled:
                break
            facts = refine_types(graph)

    def spell_definitions(self, graph: Operation, facts: Inference) -> Outcome:
        """Replace each refused op that is defined by other ops with those, whether or not they are taken.

        A definition is general, and much of it falls away once it is simplified for the sizes at hand.
        """

        def refusal_of_whole(op: Operation) -> str | None:
            if not isinstance(op, CompositeOp | ExpandingOp):
                return None if op in settled else self._objection(op, True)
            is_hopeless = self._device.abilities.static_shapes and not all(map(is_static, op.results))
            return None if is_hopeless else self.refusal(op)

        settled = self._settled = set(ops_in(graph))
        return spell_refused(graph, facts, refusal_of_whole)

    def spell(self, graph: Operation, facts: Inference) -> Outcome:
        """Try the spellings of each refused op once."""
        self._settled = set(ops_in(graph))
        prover = self._prover = Prover(self._device.abilities)
        tried: dict[Operation, Caveats] = {}

        def refusal_in_turn(op: Operation) -> str | None:
            if (reason := self.refusal(op)) is None:
                return None
            if op in self._settled:
                prover.caveats = tried[op] = Caveats()
                return reason
            return None if self._may_cancel(op, next(reversed(tried))) else reason

        outcome = spell_refused(graph, facts, refusal_in_turn, device_spellings(self._device, prover))
        caveats = self._caveats.setdefault(graph, Caveats())
        for op, own in tried.items():
            if op.parent is None:
                caveats.include(own)
        return outcome

    def refusal(self, op: Operation) -> str | None:
        """Why `op` should be spelled, or None if it may stay."""
        if not is_node(op) or self._is_in_host_region(op):
            return None
        if isinstance(op, NpuOp) and reads_only_constants(op) and not is_quantised_weight(op):
            return "it reads only constants"
        if found := refusal(op, self._device) or self._prover.overflow(op):
            return found.text
        return self._objection(op, op not in self._settled)

    def _may_cancel(self, op: Operation, spelled: Operation) -> bool:
        """Whether `op`, in a spelling of `spelled`, only leads to or from a rank or a type that is lacking.

        A spelling may leave such an op. It cancels against a neighbour's, or else ends up on the host.
        """
        if not isinstance(op, ReshapingOp | CastOp) or reads_only_constants(op):
            return False
        if (found := refusal(op, self._device)) is None or found.kind not in ("rank", "type"):
            return False
        if isinstance(op, ReshapingOp) and isinstance(spelled, ReshapingOp):
            # The same reshape in another type would be no progress.
            adapts = dtype_of(op.result) is dtype_of(spelled.result)
        elif lacks(self._device, dtype := dtype_of(op.result)):
            # A spelling that brings in f64 needs its digits, where one that brings in i64 only counts.
            adapts = dtype in (I64, *map(dtype_of, (*spelled.operands, *spelled.results)))
        elif lacks(self._device, dtype_of(op.operands[0])):
            adapts = True
        else:
            adapts = isinstance(op, ReshapingOp) and found.kind == "rank"
        return adapts and self._objection(op, True) is None

    def _is_in_host_region(self, op: Operation) -> bool:
        """Whether `op` lies inside an op that stays on the host, where no spelling would help."""
        parent = op.parent_op()
        if not isinstance(parent, NpuOp):
            return False
        return refusal(parent, self._device) is not None or self._is_in_host_region(parent)


def _tidied(graph: Operation) -> Inference:
    """The facts of `graph` once it is folded and simplified: one spelling often undoes another."""
    return SimplifyPass().rewrite(graph, FoldPass(budget=0).rewrite(graph, refine_types(graph)))
