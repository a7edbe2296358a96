"""npu-run: runs a model with the interpreter."""

import argparse
import gc
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from xdsl.utils.exceptions import DiagnosticException

from ..dialects.npu.core.graphs import entry_function
from ..dialects.npu.dtypes import Array, dtype_of_numpy
from ..dialects.npu.support.errors import RunError, SourceError
from ..dialects.npu.support.progress import counted, stage
from ..dialects.npu.support.reads import recording_reads
from ..dialects.npu.support.text import printable
from ..dialects.npu.tensors.types import shape_text
from ..interop.files import writing
from ..interop.formats import Source, read_model
from ..interop.protection import STDIN, STDOUT, Protection, place_of
from ..interpreter import Interpreter
from ..interpreter.arrays import load_arrays, write_arrays
from ..interpreter.containers import Value, arrays_in, named_arrays
from ..passes.planned import arena_of
from .command import describe_error, say, showing_progress
from .help import add_group

_NO_MODEL = "a model is required: name a file, or pipe MLIR text in"


def _positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} must be 1 or more")
    return number


def argument_parser() -> argparse.ArgumentParser:
    """The parser of npu-run's flags."""
    parser = argparse.ArgumentParser(prog="npu-run", description="Run npu IR or an ONNX model with NumPy.")
    add = add_group(parser, "run", "model.onnx --inputs inputs.npz --outputs outputs.npz")
    add("model", nargs="?", help=".mlir, .onnx or .onnxtxt; - or none reads MLIR text from standard input")
    add("--inputs", metavar="X.npz", help="arrays by input name, or arg0, arg1…")
    add("--outputs", metavar="Y.npz", help="where to save the outputs; by default they are printed")
    add("--function", metavar="NAME", help="by default main, or the only public function")
    add = add_group(parser, "profile", "model.onnx --inputs inputs.npz --trace trace.json --repeat 3")
    add("--trace", metavar="T.json", help="write a Chrome trace, and print the costliest ops")
    add("--repeat", type=_positive, default=1, metavar="N", help="run N times")
    return parser


def _print_output(name: str, value: Value) -> None:
    if not arrays_in(value):
        print(f"{printable(name)}: an empty {'optional' if value is None else 'sequence'}")
        return
    for key, array in named_arrays({name: value}):
        values = np.array2string(array, separator=", ", threshold=64)
        print(f"{printable(key)}: {dtype_of_numpy(array.dtype)}{shape_text(array.shape)} = {values}")


def _run(args: argparse.Namespace, source: Source) -> None:
    printed = [STDOUT] if args.trace or not args.outputs else []
    files = [Path(path) for path in (args.outputs, args.trace) if path]
    protection = Protection([*printed, *files], [place_of(source.path, STDIN)])
    with recording_reads(protection.reads):
        function = entry_function(read_model(source), args.function)
        inputs = load_arrays(args.inputs) if args.inputs else {}
    protection.check()
    # From here on garbage may hold large arrays, while the graph is beyond the collector's reach.
    gc.freeze()
    gc.enable()
    interpreter = Interpreter(function, keep_weights=args.repeat > 1, arena=arena_of(function))
    trace = None
    if args.trace:
        from ..interpreter.trace import Trace

        trace = Trace()
    outputs: dict[str, Array] = {}
    try:
        for _ in counted(range(args.repeat), "runs", "running"):
            outputs.clear()
            outputs = interpreter.run(inputs, trace)
    except RunError as error:
        error.file = args.inputs if error.op is None else None
        raise
    if args.outputs:
        with stage("writing"), writing(Path(args.outputs)) as (file, _):
            write_arrays(file, dict(named_arrays(outputs)))
    else:
        for name, value in outputs.items():
            _print_output(name, value)
    if trace is not None:
        with stage("writing the trace"), writing(Path(args.trace)) as (file, _):
            file.write(trace.to_json().encode())
        print(trace.costliest())


def run_command(arguments: Sequence[str] | None) -> int:
    """Run npu-run in this process, and return its exit status."""
    parser = argument_parser()
    args = parser.parse_args(arguments)
    if args.model is None and sys.stdin.isatty():
        parser.error(_NO_MODEL)
    source = Source(None if args.model == "-" else args.model)
    try:
        with showing_progress():
            _run(args, source)
    except DiagnosticException as error:
        if args.model is None and isinstance(error, SourceError) and not source.text:
            parser.error(_NO_MODEL)
        say(describe_error(error, source))
        return 1
    return 0
