"""npu-set-opset."""

from dataclasses import dataclass, field, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.npu.core.graphs import ops_in
from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.kernels import open_kernels
from ...dialects.npu.support.errors import NpuError
from ...interop.onnx.moving import read_opset_of, set_opset
from ...interop.onnx.trial import Trial
from ..base import NpuPass, map_graphs
from .spelling import Outcome, spell_refused


@dataclass(frozen=True)
class SetOpsetPass(NpuPass):
    """Moves the module to the ONNX opset `version`, higher or lower. Later passes stay within that opset.

    An op, a property, an operand or an element type that the opset lacks is replaced with one of its
    [spellings](spellings.md). An op that has none is an error. Without `strict` it stays instead, since a
    later pass may yet fold it away.
    """

    name = "npu-set-opset"

    version: int | None = None
    strict: bool = True
    _outcomes: list[Outcome] = field(default_factory=list[Outcome], init=False, compare=False, repr=False)

    @property
    def is_exact(self) -> bool:
        """Whether all the spellings that the last run used are exact."""
        return all(outcome.is_exact for outcome in self._outcomes)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.apply_to_graph(op)

    def apply_to_graph(self, graph: Operation) -> None:
        assert isinstance(graph, ModuleOp)
        if self.version is None:
            raise NpuError(f"{self.name} needs the opset, as in {self.name}{{version=17}}")
        set_opset(graph, self.version)
        trial = Trial(self.version, read_opset_of(graph))
        self._outcomes[:] = map_graphs(graph, lambda function: self._spell(function, trial)).values()

    def _spell(self, graph: Operation, trial: Trial) -> Outcome:
        open_kernels(graph, trial.lack)
        # Most graphs need no spelling, and then no inference either.
        if not any(map(trial.lack, ops_in(graph))):
            return Outcome()
        outcome = spell_refused(graph, Inference.of(graph), trial.lack)
        if self.strict and outcome.refused:
            raise outcome.refused[0].error()
        return replace(outcome, refused=[])
