"""The -O pipelines."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from xdsl.passes import ModulePass

from ..dialects.npu.errors import NpuError
from . import PASSES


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
    """`precision` holds the options of `npu-mixed-precision`. `extra` runs just before the profiling marker."""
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
