"""The pictures of `--plot`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline

from ..dialects.npu.core.graphs import entry_function
from ..dialects.npu.support.errors import NpuError
from ..dialects.npu.support.reads import recording_reads
from ..interop.context import create_context
from ..interop.files import writing
from ..interop.protection import Protection
from ..passes.pipelines import PassRunner
from ..reports.plots import PICTURED_REPORTS, picture_format, reports_to_draw
from ..reports.reporter import Reporter
from .files import source_files

if TYPE_CHECKING:
    from ..reports.plots.panels import Panel


def plot(
    module: ModuleOp,
    path: str | os.PathLike[str],
    passes: PassPipeline | None = None,
    *,
    reports: Iterable[Literal["precision", "memory"]] = (),
    device: str | os.PathLike[str] | None = None,
    calibrate: Iterable[str | os.PathLike[str]] = (),
) -> list[str]:
    """Draw `reports` as `.svg` or `.png`, as `npu-opt --plot` does, and return the notes that it prints.

    `passes` run on a copy of `module`. Without `reports`, the picture shows their conversion and their memory
    plan. `device` is the one to plan for, and `calibrate` the samples to measure on, where no pass has those.
    """
    file_format, applying = picture_format(path), passes.passes if passes else ()
    asked = [reports] if isinstance(reports, str) else list(reports)
    if unknown := [kind for kind in asked if kind not in PICTURED_REPORTS]:
        raise NpuError(
            f"'{unknown[0]}' is no report with a picture; those are: {', '.join(PICTURED_REPORTS)}"
        )
    if not (kinds := reports_to_draw(asked, applying)):
        raise NpuError("there is nothing to draw: name reports, or passes that convert or plan memory")
    of_passes: list[str | None] = [getattr(applied, "device", None) for applied in applying]
    protection, copy = _protecting(path, module), module.clone()
    samples = [os.fspath(sample) for sample in calibrate]
    chip = os.fspath(device) if device else next(filter(None, of_passes), None)
    reporter = Reporter(copy, (), chip, samples, kinds)
    runner = PassRunner(create_context(), copy)
    with recording_reads(protection.reads):
        for applied in applying:
            reporter.before(applied, copy)
            runner.apply(applied)
        with runner.converting_samples():
            return _write(reporter.panels(copy), file_format, Path(path), protection)


def plot_diff(
    first: ModuleOp,
    second: ModuleOp,
    path: str | os.PathLike[str],
    inputs: Mapping[str, ArrayLike] | None = None,
) -> list[str]:
    """Draw the error of `second` against `first`, as `npu-diff --plot` does. Otherwise as `plot`."""
    from ..reports.diff import compare, seeded_for_both
    from ..reports.plots.comparisons import diff_panels

    file_format, protection = picture_format(path), _protecting(path, first, second)
    functions = entry_function(first), entry_function(second)
    with recording_reads(protection.reads):
        given = None if inputs is None else {name: np.asarray(array) for name, array in inputs.items()}
        found = compare(*functions, seeded_for_both(*functions) if given is None else given)
    notes = _write(diff_panels(found, is_seeded=given is None), file_format, Path(path), protection)
    return [*notes, *map(str, found.failures)]


def _protecting(path: str | os.PathLike[str], *modules: ModuleOp) -> Protection:
    protection = Protection([Path(path)], [file for module in modules for file in source_files(module)])
    protection.check()
    return protection


def _write(panels: Sequence["Panel"], file_format: str, path: Path, protection: Protection) -> list[str]:
    from ..reports.plots.drawing import draw

    picture = draw(panels, file_format)
    with writing(path, protection) as (file, _):
        file.write(picture.data)
    return picture.notes
