"""Applies npu-opt's passes to one module, with the checks and reports that the flags ask for."""

import argparse
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.npu.core.graphs import ops_in
from ..dialects.npu.core.verify import verify
from ..dialects.npu.ops import KernelOp
from ..dialects.npu.support.errors import NpuError
from ..dialects.npu.support.progress import counted, stage
from ..dialects.npu.support.text import count
from ..passes.base import NpuPass
from ..passes.pipelines import PassRunner
from ..reports import Report
from ..reports.reporter import Reporter
from .command import say
from .idle_flags import FlagWatcher
from .options import check_paths, print_style

if TYPE_CHECKING:
    from ..passes.checking import Checker
    from ..reports.plots.panels import Panel
    from .runtime_check import RuntimeCheck


class Transformed(NamedTuple):
    """What is left once the passes have run."""

    reports: dict[str, Report]
    """Each report by its kind."""
    panels: Sequence["Panel"]
    """What `--plot` is to draw."""
    checker: "Checker | None"
    """The interpreter's check, if that has followed every pass."""


def transform(
    module: ModuleOp,
    passes: Sequence[ModulePass],
    context: Context,
    args: argparse.Namespace,
    runtime_check: "RuntimeCheck | None" = None,
) -> Transformed:
    """Apply `passes` to `module` in place."""
    kinds = args.report or (["summary"] if args.report_json else [])
    drawn: list[str] = []
    if args.plot:
        from ..reports.plots import reports_to_draw

        drawn = reports_to_draw(kinds, passes)
    reporter = Reporter(module, kinds, args.device, args.calibrate, drawn)
    checker = None
    if args.check and not args.check_with:
        from ..interpreter.arrays import load_arrays
        from ..passes.checking import Checker

        samples = {path: load_arrays(path) for path in check_paths(args, passes)}
        with stage("running the original"):
            checker = Checker(module, samples, args.tolerance, dict(args.dim))
    runner, watcher = PassRunner(context, module), FlagWatcher(module, passes, args)
    kernels = _kernel_count(module)
    for applied in counted(passes, "passes"):
        is_last = applied is passes[-1]
        ends_checks = isinstance(applied, NpuPass) and not applied.keeps_results
        if runtime_check and ends_checks and not runtime_check.is_done:
            say(f"note: --check stops before {applied.name}, whose result can't be exported")
            runtime_check.check_export()
        reporter.before(applied, module)
        watcher.before(applied, module)
        start = time.perf_counter()
        with stage(applied.name):
            runner.apply(applied)
        for note in applied.notes(module) if isinstance(applied, NpuPass) else ():
            say(f"note: {note}")
        had_kernels, kernels = kernels, _kernel_count(module)
        if kernels < had_kernels and not ends_checks:
            gone = count(had_kernels - kernels, "kernel")
            say(f"note: {applied.name} opened or removed {gone}; npu-form-kernels groups what is left again")
        for name in runner.dropped_plans:
            say(f"note: the memory plan of @{name} doesn't hold after {applied.name}, so it was removed")
        if args.time_passes:
            print(f"Pass {applied.name} took {time.perf_counter() - start} seconds")
        watcher.after(applied, module)
        if not args.disable_verify and (checker or args.verify_each or is_last):
            _verify_after(applied, module)
        if checker and ends_checks:
            say(f"note: --check stops before {applied.name}, whose result the interpreter can't run")
            checker.finish()
            checker = None
        if checker:
            with stage(f"checking {applied.name}"):
                checker.after(applied, module)
        if args.print_between_passes and not is_last:
            from ..interop.mlir import print_mlir

            text = print_mlir(module, print_style(args), context.loaded_dialects)
            print(f"IR after {applied.name}:\n{text}\n\n\n")
    if checker:
        after = "the pass" if len(passes) == 1 else f"each of {len(passes)} passes"
        with stage("checking"):
            runs = count(checker.finish(), "set")
        for note in checker.notes:
            say(f"note: {note}")
        say(f"check: the results hold after {after}, on {runs} of inputs")
    on_host = _host_note(module, args.device) if args.device and "device" not in args.report else None
    for note in filter(None, (*watcher.notes(module, bool(on_host)), on_host)):
        say(f"note: {note}")
    with runner.converting_samples(), stage("reporting"):
        return Transformed(reporter.reports(module), reporter.panels(module), checker)


def _kernel_count(module: ModuleOp) -> int:
    """The kernels in the functions of `module`."""
    return sum(list(map(type, ops_in(function))).count(KernelOp) for function in module.ops)


def _verify_after(applied: ModulePass, module: ModuleOp) -> None:
    try:
        with stage("verifying"):
            verify(module)
    except NpuError as error:
        error.message += f" (after {applied.name})"
        raise


def _host_note(module: ModuleOp, device: str) -> str | None:
    from ..devices import load_device
    from ..reports.device import host_note

    return host_note(module, load_device(device))
