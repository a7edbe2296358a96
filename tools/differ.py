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


def argument_parser() -> argparse.ArgumentParser:
    """The parser of npu-diff's flags."""
    parser = argparse.ArgumentParser(
        prog="npu-diff", description="Run two models, and list the error of each value that both name."
    )
    parser.add_argument("a", metavar="A", help="the reference: .mlir, .onnx or .onnxtxt; - reads MLIR text")
    parser.add_argument("b", metavar="B", help="the model to hold against it")
    parser.add_argument("--inputs", metavar="X.npz", help="arrays by input name; by default they are seeded")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    return parser


def _compare(args: argparse.Namespace, first: FuncOp, second: FuncOp, sources: Sequence[Source]) -> int:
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
    return int(bool(found.failures))


def diff_command(arguments: Sequence[str] | None) -> int:
    """Run npu-diff in this process, and return its exit status."""
    args = argument_parser().parse_args(arguments)
    with showing_progress():
        return _diff(args)


def _diff(args: argparse.Namespace) -> int:
    sources = [Source(None if path == "-" else path) for path in (args.a, args.b)]
    inputs = [place_of(source.path, STDIN) for source in sources]
    protection = Protection([STDOUT], [*inputs, *([Path(args.inputs)] if args.inputs else [])])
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
        return _compare(args, functions[0], functions[1], sources)
    except NpuError as error:
        is_in_second = error.op is not None and functions[1].is_ancestor(error.op)
        say(describe_error(error, sources[is_in_second]))
        return 1
