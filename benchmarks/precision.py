"""Times fp16 conversion against onnxruntime's converter, and measures the error of each precision.

    python benchmarks/precision.py speed CORPUS [NAME ...]
    python benchmarks/precision.py error CORPUS [NAME ...]

CORPUS holds NAME.onnx. `error` calibrates on NAME.inputs2.npz and checks on NAME.inputs.npz. `speed` times
whole processes, file to file and without samples, taking turns; each gets the median of its runs. The exit
status is 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from measuring import alternate, program
from xdsl.context import Context

from xdsl_npu import api
from xdsl_npu.analysis.measuring import share_of_peak
from xdsl_npu.dialects.npu import CastOp
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.interpreter import Interpreter
from xdsl_npu.passes.precision.mixed import MixedPrecisionPass

LEAST_SPEEDUP, REPEATS = 2, 3
TOLERANCES = {"fp16": 1e-2, "bf16": 5e-2}
PEER = """
import sys, onnx
from onnxruntime.transformers.float16 import convert_float_to_float16
onnx.save(convert_float_to_float16(onnx.load(sys.argv[1]), keep_io_types=True), sys.argv[2])
"""


def speed_cells(name, ours, theirs):
    return name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"


def speed(paths, output):
    """The target is for the total, since start-up takes most of the time of a small model."""
    yield ("Model", "npu-opt s", "onnxruntime s", "Ratio"), True
    total = np.zeros(2)
    for path in paths:
        commands = {
            "ours": [program("npu-opt"), path, "--precision", "fp16", "-o", output],
            "theirs": [sys.executable, "-c", PEER, path, output],
        }
        times = [cost.seconds for cost in alternate(commands, REPEATS, lambda name: output.unlink()).values()]
        total += times
        yield speed_cells(path.stem, *times), True
    yield speed_cells("Total", *total), total[1] >= LEAST_SPEEDUP * total[0]


def error(paths, output):
    yield ("Model", "fp16", "Casts", "fp16, no samples", "Casts", "bf16", "Casts"), True
    for path in paths:
        original, inputs = api.load(path), dict(np.load(path.with_suffix(".inputs.npz")))
        samples = (str(path.with_suffix(".inputs2.npz")),)
        expected = Interpreter(entry_function(original)).run_in_order(inputs)
        cells, is_met = [path.stem], True
        for precision, calibrate in (("fp16", samples), ("fp16", ()), ("bf16", samples)):
            module = original.clone()
            MixedPrecisionPass(precision, calibrate).apply(Context(), module)
            api.save(module, output)
            onnx.checker.check_model(output, full_check=True)
            worst = max(
                map(share_of_peak, expected, Interpreter(entry_function(module)).run_in_order(inputs))
            )
            cells += f"{worst:.2%}", str(sum(isinstance(op, CastOp) for op in module.walk()))
            is_met &= worst <= TOLERANCES[precision]
        yield cells, is_met


def main():
    tables = {table.__name__: table for table in (speed, error)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*", help="the models to convert; all by default")
    options = parser.parse_args()
    paths = [options.corpus / f"{name}.onnx" for name in options.names] or sorted(
        options.corpus.glob("*.onnx")
    )
    if not paths:
        parser.error(f"{options.corpus} holds no .onnx file")
    all_met = True
    with tempfile.TemporaryDirectory() as folder:
        for index, (cells, is_met) in enumerate(tables[options.table](paths, Path(folder, "out.onnx"))):
            print(
                f"| {' | '.join(cells)} |" + ("" if index else "\n" + "|---" * len(cells) + "|"), flush=True
            )
            all_met &= is_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
