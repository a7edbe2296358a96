"""The -O pipelines."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass, PassPipeline

from ..dialects.npu.inference import Inference
from ..dialects.npu.support.errors import NpuError
from . import PASSES
from .base import CalibratingPass, InferringPass, map_graphs

if TYPE_CHECKING:
    from ..analysis.calibration import Progress


class PassRunner:
    """Applies passes to one module in turn, handing the facts from one `InferringPass` to the next."""

    def __init__(self, context: Context, module: ModuleOp) -> None:
        self._context = context
        self._module = module
        self._facts: dict[Operation, Inference] = {}

    def apply(self, applied: ModulePass, progress: "Progress | None" = None) -> None:
        """Apply one pass to the module. A pass that runs samples reports them to `progress`."""
        known, self._facts = self._facts, {}
        if isinstance(applied, InferringPass):
            if applied.starts_afresh:
                known.clear()
            self._facts = map_graphs(
                self._module,
                lambda graph: applied.rewrite(graph, known.pop(graph, None) or Inference.of(graph)),
            )
        elif isinstance(applied, CalibratingPass):
            applied.apply_to_graph(self._module, progress)
        else:
            applied.apply(self._context, self._module)


class Pipeline(PassPipeline):
    """xDSL's pipeline, run by a `PassRunner` so that shapes aren't inferred again for each pass."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.callback is not None:
            # The callback may change the module between passes, which would leave the facts stale.
            super().apply(ctx, op)
            return
        runner = PassRunner(ctx, op)
        for applied in self.passes:
            runner.apply(applied)


def pipeline_passes(
    level: int,
    *,
    dims: Mapping[str, int] | None = None,
    input_shapes: Sequence[str] = (),
    input_values: Sequence[str] = (),
    freeze_defaults: bool = False,
    fold_budget: int | None = None,
    precision: Mapping[str, object] | None = None,
    device: str | None = None,
    excess_precision: bool = True,
    without: Sequence[str] = (),
    extra: Sequence[ModulePass] = (),
    profile: bool = False,
    disabled: Iterable[str] = (),
) -> list[ModulePass]:
    """The passes of an -O level and its flags, in order. Only the passes asked for are imported.

    `precision` holds the options of `npu-mixed-precision`. `extra` runs before the profiling marker.
    """
    if level not in range(4):
        raise NpuError(f"the level must be 0 to 3, not {level}")
    disabled = set(disabled)
    if unknown := disabled.difference(PASSES, (applied.name for applied in extra)):
        raise NpuError(f"there is no pass '{min(unknown)}' to disable; the passes are: {', '.join(PASSES)}")
    passes: list[ModulePass] = []
    if dims or input_shapes or input_values or freeze_defaults:
        sizes = tuple(f"{name}={size}" for name, size in (dims or {}).items())
        shapes, values = tuple(input_shapes), tuple(input_values)
        passes += [
            _create("npu-specialize", dims=sizes, defaults=freeze_defaults, shapes=shapes, values=values)
        ]
    if level >= 1:
        passes += [_create("npu-infer-shapes"), _create("npu-fold", budget=fold_budget)]
    if level >= 2:
        # Simplifying leaves more to fold. The first run has had the budget.
        passes += [_create("npu-simplify", fuse=level >= 3), _create("npu-fold", budget=0)]
    if precision is not None:
        passes += [_create("npu-mixed-precision", **{"device": device, **precision})]
    if device is not None:
        passes += [_create("npu-auto-cast", device=device, excess_precision=excess_precision)]
    if without:
        passes += [_create("npu-fit", without=tuple(without))]
    passes += extra
    if without and extra:
        # The extra passes may have brought an excluded op back.
        passes += [_create("npu-fit", without=tuple(without), quiet=True)]
    if profile:
        passes += [_create("npu-start-of-sequence")]
    return [applied for applied in passes if applied.name not in disabled]


def _create(name: str, **options: object) -> ModulePass:
    return PASSES[name]()(**options)
