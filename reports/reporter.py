"""Gathers what `--report` and `--plot` need while a pipeline runs. A report is imported only if needed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from . import Report

if TYPE_CHECKING:
    from ..passes.precision.int8 import QuantizePass
    from .device import Casts
    from .plots.panels import Panel
    from .summary import Census


class Reporter:
    """Makes the reports of the given `kinds`, from `module` as it is now and after a pipeline.

    The kinds in `drawn` are those that `panels` is to show.
    """

    def __init__(
        self,
        module: ModuleOp,
        kinds: Sequence[str],
        device: str | None,
        samples: Sequence[str],
        drawn: Sequence[str] = (),
    ) -> None:
        self._kinds = list(dict.fromkeys(kinds))
        self._drawn = drawn
        self._follows_precision = "precision" in (*kinds, *drawn)
        self._made: dict[str, Report] = {}
        self._device = device
        self._samples = samples
        self._census = _census_of(module) if "summary" in kinds else None
        self._unconverted: tuple[ModuleOp, Any] | None = None
        self._unquantised: tuple[ModuleOp, QuantizePass] | None = None
        self._casts: Casts | None = None
        self._promoted: set[Operation] = set()

    def before(self, applied: ModulePass, module: ModuleOp) -> None:
        """Call before each pass: keeps what a report on the pass `applied` needs to know of `module`."""
        if applied.name == "npu-mixed-precision" and self._follows_precision:
            self._unconverted = self._unconverted or (module.clone(), applied)
        if applied.name == "npu-quantize" and self._follows_precision and self._unquantised is None:
            self._unquantised = module.clone(), cast("QuantizePass", applied)
            self._unquantised[1].account.is_wanted = True
        if applied.name == "npu-auto-cast" and "device" in self._kinds and self._device:
            from ..devices import load_device
            from .device import Casts, to_be_promoted

            self._casts = self._casts or Casts.of(module)
            self._promoted |= to_be_promoted(module, load_device(self._device))

    def reports(self, module: ModuleOp) -> dict[str, Report]:
        """Each report by its kind, for `module` as the pipeline left it."""
        self._made = {kind: self._report(kind, module) for kind in self._kinds}
        return self._made

    def panels(self, module: ModuleOp) -> list["Panel"]:
        """The charts of the drawn reports, for `module` as the pipeline left it."""
        return [panel for kind in self._drawn for panel in self._panels(kind, module)]

    def _panels(self, kind: str, module: ModuleOp) -> Sequence["Panel"]:
        from .plots.comparisons import narrowing_panels
        from .plots.panels import memory_panels
        from .plots.quantization import quantization_panel

        if kind == "precision" and not self._unquantised:
            if self._unconverted is None:
                return narrowing_panels(module, module, None, self._samples)
            before, applied = self._unconverted
            return narrowing_panels(before, module, applied.precision, self._samples or applied.calibrate)
        data = (self._made.get(kind) or self._report(kind, module)).data
        if kind == "precision" and self._unquantised:
            return [quantization_panel(data, self._unquantised[1].min_sqnr)]
        return memory_panels(data)

    def _report(self, kind: str, module: ModuleOp) -> Report:
        if kind == "summary":
            from .summary import summary_report

            assert self._census is not None
            return summary_report(self._census, _census_of(module))
        if kind == "shapes":
            from .shapes import shapes_report

            return shapes_report(module)
        if kind == "precision" and self._unquantised:
            from .quantization import quantization_report

            return quantization_report(self._unquantised[0], module, self._unquantised[1])
        if kind == "precision":
            from .precision import precision_report

            before, applied = self._unconverted or (module, None)
            return precision_report(before, module, applied, self._samples)
        from ..devices import load_device

        device = None if self._device is None else load_device(self._device)
        if kind == "loads":
            from .loads import loads_report

            return loads_report(module, device)
        if kind == "memory":
            from .memory import memory_report

            return memory_report(module, device)
        assert device is not None
        if kind == "kernels":
            from .kernels import kernels_report

            return kernels_report(module, device)
        from .device import Casts, device_report

        return device_report(module, device, self._promoted, self._casts or Casts.of(module))


def _census_of(module: ModuleOp) -> "Census":
    from .summary import Census

    return Census.of(module)
