"""npu-diff: runs two models, and lists the error of each value that both name."""

import argparse
import gc
import json
from collections.abc import Sequence
from pathlib import Path

from xdsl.dialects.func import FuncOp
from xdsl.utils.exceptions import DiagnosticException

from ..dialects.npu.core.graphs import entry_function
from ..dialects.npu.support.errors import NpuError
from ..dialects.npu.support.progress import stage
from ..dialects.npu.support.reads import recording_reads
from ..interop.formats import Source, read_model
from ..interop.protection import STDIN, STDOUT, Protection, place_of
from ..interpreter.arrays import load_arrays
from ..reports.diff import compare, diff_report, seeded_for_both
from .command import describe_error, say, showing_progress
from .help import add_group
from .side_files import SideFiles


def argument_parser() -> argparse.ArgumentParser:
    """The parser of npu-diff's flags."""
    parser = argparse.ArgumentParser(
        prog="npu-diff", description="Run two models, and list the error of each value that both name."
    )
    add = add_group(parser, "compare", "model.onnx fp16.onnx --inputs inputs.npz")
    add("a", metavar="A", help="the reference: .mlir, .onnx or .onnxtxt; - reads MLIR text")
    add("b", metavar="B", help="the model to hold against it")
    add("--inputs", metavar="X.npz", help="arrays by input name; by default they are seeded")
    add = add_group(parser, "show the errors", "model.onnx fp16.onnx --json --plot errors.png")
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--plot", metavar="FILE", help="draw the errors too, as .svg or .png")
    return parser


def _compare(
    args: argparse.Namespace, first: FuncOp, second: FuncOp, sources: Sequence[Source], plot: SideFiles
) -> int:
    """Print the report, and return 1 if an op kept some values from being compared, or else 0."""
    # From here on garbage may hold large arrays, while the graphs are beyond the collector's reach.
    gc.freeze()
    gc.enable()
    with stage("preparing inputs"):
        inputs = load_arrays(args.inputs) if args.inputs else seeded_for_both(first, second)
    found = compare(first, second, inputs)
    report = diff_report(found)
    print(json.dumps(report.data, indent=2, allow_nan=False) if args.json else report.text, flush=True)
    for error, side in found.failures.items():
        error.file = sources[side].name
        say(describe_error(error, sources[side]))
    if args.plot:
        from ..reports.plots.comparisons import diff_panels

        plot.add({}, diff_panels(found, is_seeded=not args.inputs))
        plot.write()
    return int(bool(found.failures))


def diff_command(arguments: Sequence[str] | None) -> int:
    """Run npu-diff in this process, and return its exit status."""
    args = argument_parser().parse_args(arguments)
    with showing_progress():
        return _diff(args)


def _diff(args: argparse.Namespace) -> int:
    plot = SideFiles(None, args.plot)
    try:
        plot.check()
    except NpuError as error:
        say(f"error: {error.problem}")
        return 1
    sources = [Source(None if path == "-" else path) for path in (args.a, args.b)]
    inputs = [place_of(source.path, STDIN) for source in sources]
    protection = Protection([STDOUT, *plot.paths], [*inputs, *([Path(args.inputs)] if args.inputs else [])])
    functions: list[FuncOp] = []
    for source in sources:
        try:
            with recording_reads(protection.reads):
                functions.append(entry_function(read_model(source)))
        except DiagnosticException as error:
            if isinstance(error, NpuError):
                error.file = error.file or source.name
            say(describe_error(error, source))
            return 1
    try:
        protection.check()
        return _compare(args, functions[0], functions[1], sources, plot)
    except NpuError as error:
        is_in_second = error.op is not None and functions[1].is_ancestor(error.op)
        say(describe_error(error, sources[is_in_second]))
        return 1
