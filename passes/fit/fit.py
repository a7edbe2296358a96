"""npu-fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.npu.inference import Inference
from ...interop.onnx.trial import Trial
from ..base import NpuPass, map_graphs
from .exclusion import Exclusion
from .spelling import spell_refused


@dataclass(frozen=True)
class FitPass(NpuPass):
    """Replaces the ops that a target lacks with [spellings](spellings.md) by other ops.

    `without` lists ONNX op types that the exported model must not hold, such as `Softplus` or
    `com.microsoft.BiasGelu`. An op that has no spelling without them is an error. A type that the model
    lacks anyway gets a note, unless the pass is `quiet`.
    """

    name = "npu-fit"

    without: tuple[str, ...] = ()
    quiet: bool = False
    _notes: list[str] = field(default_factory=list[str], init=False, compare=False, repr=False)

    @property
    def is_exact(self) -> bool:
        return False

    def notes(self, module: ModuleOp) -> Sequence[str]:
        return () if self.quiet else self._notes

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.apply_to_graph(op)

    def apply_to_graph(self, graph: Operation) -> None:
        assert isinstance(graph, ModuleOp)
        exclusion = Exclusion(graph, self.without, Trial.of(graph))
        map_graphs(graph, lambda function: self._fit(function, exclusion))
        exclusion.check_export()
        self._notes[:] = [
            f"--without-op {name} changed nothing: the model has no such node by then"
            for name in exclusion.absent()
        ]

    def _fit(self, graph: Operation, exclusion: Exclusion) -> None:
        facts = Inference.of(graph)
        exclusion.prepare(graph, facts)
        if refused := spell_refused(graph, facts, exclusion.refusal).refused:
            raise refused[0].error()
