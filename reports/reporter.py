"""Gathers what `--report` needs while a pipeline runs. Each report is imported only if it is asked for."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from . import Report
from .summary import Census, summary_report

_SUBJECTS = {"npu-mixed-precision": "precision", "npu-auto-cast": "device"}


class Reporter:
    """Makes the reports of the given `kinds`, from `module` as it is now and after a pipeline."""

    def __init__(
        self, module: ModuleOp, kinds: Sequence[str], device: str | None, samples: Sequence[str]
    ) -> None:
        self._kinds = list(dict.fromkeys(kinds))
        self._device = device
        self._samples = samples
        self._census = Census.of(module) if "summary" in kinds else None
        self._before: dict[str, tuple[ModuleOp, Any]] = {}

    def before(self, applied: ModulePass, module: ModuleOp) -> None:
        """Call before each pass: keeps a copy of `module` if a report is about the pass `applied`."""
        if (kind := _SUBJECTS.get(applied.name)) in self._kinds and kind not in self._before:
            self._before[kind] = module.clone(), applied

    def reports(self, module: ModuleOp) -> dict[str, Report]:
        """Each report by its kind, for `module` as the pipeline left it."""
        return {kind: self._report(kind, module) for kind in self._kinds}

    def _report(self, kind: str, module: ModuleOp) -> Report:
        before, applied = self._before.get(kind, (module, None))
        if kind == "summary":
            assert self._census is not None
            return summary_report(self._census, Census.of(module))
        if kind == "shapes":
            from .shapes import shapes_report

            return shapes_report(module)
        if kind == "precision":
            from .precision import precision_report

            return precision_report(before, module, applied, self._samples)
        from ..devices import load_device

        device = None if self._device is None else load_device(self._device)
        if kind == "loads":
            from .loads import loads_report

            return loads_report(module, device)
        from .device import device_report

        assert device is not None
        return device_report(before, module, device)
