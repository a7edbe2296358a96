"""The -O pipelines."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass, PassPipeline

from ..dialects.npu.core.graphs import callees_first
from ..dialects.npu.inference import Inference
from ..dialects.npu.rewrite.retyping import remembering_calls
from ..dialects.npu.support.errors import NpuError
from . import PASSES
from .base import InferringPass


class PassRunner:
    """Applies passes to one module in turn, handing the facts that one of ours kept true to the next."""

    def __init__(self, context: Context, module: ModuleOp) -> None:
        self._context = context
        self._module = module
        self._facts: dict[Operation, Inference] = {}

    def apply(self, applied: ModulePass) -> None:
        known, self._facts = self._facts, {}
        if not isinstance(applied, InferringPass):
            applied.apply(self._context, self._module)
            return
        with remembering_calls(self._module):
            for graph in callees_first(self._module):
                facts = None if applied.starts_afresh else known.pop(graph, None)
                self._facts[graph] = applied.rewrite(graph, facts or Inference.of(graph))


class Pipeline(PassPipeline):
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.callback is not None:
            # It may change the module between passes.
            super().apply(ctx, op)
            return
        runner = PassRunner(ctx, op)
        for applied in self.passes:
            runner.apply(applied)


def pipeline_passes(
    level: int,
    *,
    dims: Mapping[str, int] | None = None,
    freeze_defaults: bool = False,
    fold_budget: int | None = None,
    precision: Mapping[str, Any] | None = None,
    device: str | None = None,
    excess_precision: bool = True,
    extra: Sequence[ModulePass] = (),
    profile: bool = False,
    disabled: Iterable[str] = (),
) -> list[ModulePass]:
    """`precision` holds the options of `npu-mixed-precision`. `extra` runs before the profiling marker."""
    if level not in range(4):
        raise NpuError(f"the level must be 0 to 3, not {level}")
    disabled = set(disabled)
    if unknown := disabled.difference(PASSES, (applied.name for applied in extra)):
        raise NpuError(f"there is no pass '{min(unknown)}' to disable; the passes are: {', '.join(PASSES)}")
    sizes = tuple(f"{name}={size}" for name, size in (dims or {}).items())
    steps: list[tuple[bool, str, Mapping[str, Any]]] = [
        (bool(sizes) or freeze_defaults, "npu-specialize", {"dims": sizes, "defaults": freeze_defaults}),
        (level >= 1, "npu-infer-shapes", {}),
        (level >= 1, "npu-fold", {} if fold_budget is None else {"budget": fold_budget}),
        (level >= 2, "npu-simplify", {"fuse": level >= 3}),
        # Simplifying leaves more to fold. The first run has had the budget.
        (level >= 2, "npu-fold", {"budget": 0}),
        (precision is not None, "npu-mixed-precision", {"device": device, **(precision or {})}),
        (device is not None, "npu-auto-cast", {"device": device, "excess_precision": excess_precision}),
    ]
    passes = [PASSES[name]()(**options) for wanted, name, options in steps if wanted and name not in disabled]
    passes += extra
    if profile:
        passes.append(PASSES["npu-start-of-sequence"]()())
    return [applied for applied in passes if applied.name not in disabled]
