"""The -O pipelines."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass, PassPipeline

from ..dialects.npu.inference import Inference
from ..dialects.npu.support.errors import NpuError
from . import PASSES
from .base import CalibratingPass, InferringPass, map_graphs
from .planned import drop_stale_plans
from .shapes.interface import InterfacePass

if TYPE_CHECKING:
    from .shapes.samples import SampleConverter

INTEGER_PRECISIONS = ("int8", "int16x8")
"""The precisions that `npu-quantize` converts to. The others are those of `npu-mixed-precision`."""


class PassRunner:
    """Applies passes to one module in turn, handing the facts from one `InferringPass` to the next."""

    def __init__(self, context: Context, module: ModuleOp) -> None:
        self._context = context
        self._module = module
        self._facts: dict[Operation, Inference] = {}
        self._samples: SampleConverter | None = None
        self.dropped_plans: list[str] = []
        """The functions whose memory plan no longer held after the last pass, and was removed."""

    def forget_facts(self) -> None:
        """Call after anything but `apply` has changed the module."""
        self._facts = {}

    def converting_samples(self) -> AbstractContextManager[None]:
        """A context in which samples for the model as it first was also fit the model as it is now."""
        if self._samples is None:
            return nullcontext()
        from ..analysis.calibration import converting_samples

        return converting_samples(self._samples.convert)

    def apply(self, applied: ModulePass) -> None:
        """Apply one pass to the module."""
        known, self._facts = self._facts, {}
        if isinstance(applied, InterfacePass):
            from .shapes.samples import SampleConverter

            self._samples = self._samples or SampleConverter()
            self._samples.before(applied, self._module)
        if isinstance(applied, InferringPass):
            if applied.starts_afresh:
                known.clear()
            self._facts = map_graphs(
                self._module,
                lambda graph: applied.rewrite(graph, known.pop(graph, None) or Inference.of(graph)),
            )
        elif isinstance(applied, CalibratingPass):
            with self.converting_samples():
                applied.apply_to_graph(self._module)
        else:
            applied.apply(self._context, self._module)
        # A wrong plan from the planner itself must show as an error, rather than vanish.
        self.dropped_plans = [] if applied.name == "npu-plan-memory" else drop_stale_plans(self._module)


class Pipeline(PassPipeline):
    """xDSL's pipeline, run by a `PassRunner` so that shapes aren't inferred again for each pass."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        runner = PassRunner(ctx, op)
        for previous, following in pairwise((None, *self.passes, None)):
            if self.callback is not None:
                self.callback(previous, op, following)
                # The callback may have changed the module.
                runner.forget_facts()
            if following is not None:
                runner.apply(following)


def pipeline_passes(
    level: int,
    *,
    cut_from: Sequence[str] = (),
    cut_to: Sequence[str] = (),
    dims: Mapping[str, int] | None = None,
    input_shapes: Sequence[str] = (),
    input_values: Sequence[str] = (),
    freeze_defaults: bool = False,
    opset: int | None = None,
    fold_budget: int | None = None,
    precision: Mapping[str, object] | None = None,
    device: str | None = None,
    excess_precision: bool = True,
    fit: Mapping[str, object] | None = None,
    without: Sequence[str] = (),
    extra: Sequence[ModulePass] = (),
    kernels: bool = False,
    profile: bool = False,
    disabled: Iterable[str] = (),
) -> list[ModulePass]:
    """The passes of an -O level and its flags, in order. Only the passes asked for are imported.

    `precision` holds the options of `npu-mixed-precision` or `npu-quantize`, and `fit` those of `npu-fit`
    for the device. `extra` runs before kernels are formed, and before the profiling marker.
    """
    if level not in range(4):
        raise NpuError(f"the level must be 0 to 3, not {level}")
    disabled = set(disabled)
    if unknown := disabled.difference(PASSES, (applied.name for applied in extra)):
        raise NpuError(f"there is no pass '{min(unknown)}' to disable; the passes are: {', '.join(PASSES)}")
    passes: list[ModulePass] = []
    if cut_from or cut_to:
        passes += [_create("npu-cut", inputs=tuple(cut_from), outputs=tuple(cut_to))]
    if dims or input_shapes or input_values or freeze_defaults:
        sizes = tuple(f"{name}={size}" for name, size in (dims or {}).items())
        shapes, values = tuple(input_shapes), tuple(input_values)
        passes += [
            _create("npu-specialize", dims=sizes, defaults=freeze_defaults, shapes=shapes, values=values)
        ]
    is_rewritten = level >= 1 or precision is not None
    if opset is not None and is_rewritten:
        passes += [_create("npu-set-opset", version=opset, strict=False)]
    if level >= 1:
        passes += [_create("npu-infer-shapes"), _create("npu-fold", budget=fold_budget)]
    if level >= 2:
        # Simplifying leaves more to fold. The first run has had the budget.
        passes += [_create("npu-simplify", fuse=level >= 3), _create("npu-fold", budget=0)]
    if precision is not None and precision.get("precision") in INTEGER_PRECISIONS:
        passes += [_create("npu-quantize", **{"device": device, **precision})]
    elif precision is not None:
        passes += [_create("npu-mixed-precision", **{"device": device, **precision})]
    if opset is not None:
        # What still has no form is an error now, unless a later pass may remove it. Then export says so.
        passes += [_create("npu-set-opset", version=opset, strict=not extra and fit is None)]
    if device is not None:
        passes += [_create("npu-auto-cast", device=device, excess_precision=excess_precision)]
    if fit is not None:
        # A spelling may bring in an op that the device promotes.
        passes += [_create("npu-fit", device=device, without=tuple(without), **fit), replace(passes[-1])]
    elif without:
        passes += [_create("npu-fit", without=tuple(without))]
    is_tidied = bool(without) and fit is None and level >= 2
    if is_tidied:
        # Layers are spelled one by one, so each has its own copy of the masks and indices.
        passes += [_create("npu-fold", budget=0), _create("npu-simplify"), _create("npu-fold", budget=0)]
    passes += extra
    if is_tidied or (without and extra):
        # These passes may have brought an excluded op back.
        passes += [_create("npu-fit", without=tuple(without), quiet=True)]
    if kernels:
        passes += [_create("npu-form-kernels", device=device), _create("npu-plan-memory", device=device)]
    if profile:
        passes += [_create("npu-start-of-sequence")]
    return [applied for applied in passes if applied.name not in disabled]


def _create(name: str, **options: object) -> ModulePass:
    return PASSES[name]()(**options)
