"""npu-fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.kernels import open_kernels
from ...interop.onnx.trial import Trial
from ..base import CalibratingPass, map_graphs
from .exclusion import Exclusion
from .spelling import spell_refused


@dataclass(frozen=True)
class FitPass(CalibratingPass):
    """Replaces the ops that a target lacks with [spellings](spellings.md) by other ops.

    `device` is the name of a device, or the path of its TOML file; [Fitting](fitting.md) lists the steps.
    An op that no spelling brings onto the device is left for the host. `calibrate` names samples that show
    the values' ranges. With `keep-opset`, no op is fused that needs a later opset than the module's.

    `without` lists ONNX op types that the exported model must not hold, such as `Softplus` or
    `com.microsoft.BiasGelu`. An op that has no spelling without them is an error. A type that the model
    lacks anyway gets a note, unless the pass is `quiet`.
    """

    name = "npu-fit"

    device: str | None = None
    calibrate: tuple[str, ...] = ()
    keep_opset: bool = False
    without: tuple[str, ...] = ()
    quiet: bool = False
    _notes: list[str] = field(default_factory=list[str], init=False, compare=False, repr=False)

    @property
    def is_exact(self) -> bool:
        return False

    def notes(self, module: ModuleOp) -> Sequence[str]:
        return () if self.quiet else self._notes

    def apply_to_graph(self, graph: Operation) -> None:
        assert isinstance(graph, ModuleOp)
        self._notes.clear()
        exclusion = self._exclusion(graph)
        absent = exclusion.absent() if exclusion else []
        if self.device is not None:
            from .to_device import fit_to_device

            self._notes.extend(fit_to_device(graph, self.device, self.calibrate, self.keep_opset, exclusion))
            # Fusing may have raised the opset.
            exclusion = self._exclusion(graph)
        elif exclusion is None:
            self._notes.append(f"{self.name} changed nothing: it needs a device, or op types to be without")
        if exclusion is not None:
            map_graphs(graph, partial(_exclude, exclusion=exclusion))
            exclusion.check_export()
            self._notes.extend(
                f"--without-op {name} changed nothing: the model has no such node by then"
                for name in exclusion.absent()
                if name in absent
            )

    def _exclusion(self, module: ModuleOp) -> Exclusion | None:
        return Exclusion(module, self.without, Trial.of(module)) if self.without else None


def _exclude(graph: Operation, exclusion: Exclusion) -> None:
    open_kernels(graph, exclusion.refusal)
    facts = Inference.of(graph)
    exclusion.prepare(graph, facts)
    if refused := spell_refused(graph, facts, exclusion.refusal).refused:
        raise refused[0].error()
