"""Times fp16 conversion against onnxruntime's converter, and measures the error of each precision.

    python benchmarks/precision.py speed CORPUS [NAME ...]
    python benchmarks/precision.py error CORPUS [NAME ...]
    python benchmarks/precision.py growth

CORPUS holds NAME.onnx. `error` calibrates on NAME.inputs2.npz and checks on NAME.inputs.npz. `speed` times
whole processes, file to file and without samples, taking turns; each gets its best run. `growth` times the
cast passes on chains of 10,000 and 100,000 ops. The exit status is 1 if a target is missed.
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Region

from xdsl_npu.dialects.npu import AddOp, CastOp, MatMulOp, SoftmaxOp, TanhOp, TransposeOp, tensor_type
from xdsl_npu.dialects.npu.dtypes import F16, F32
from xdsl_npu.dialects.npu.graphs import entry_function
from xdsl_npu.interop.onnx import load_onnx, save_onnx
from xdsl_npu.interpreter import Interpreter
from xdsl_npu.passes.auto_cast import AutoCastPass
from xdsl_npu.passes.mixed_precision import MixedPrecisionPass
from xdsl_npu.passes.mixed_precision.measuring import share_of_peak

LEAST_SPEEDUP, MOST_GROWTH, REPEATS = 2, 12, 3
TOLERANCES = {"fp16": 1e-2, "bf16": 5e-2}
PEER = """
import sys, onnx
from onnxruntime.transformers.float16 import convert_float_to_float16
onnx.save(convert_float_to_float16(onnx.load(sys.argv[1]), keep_io_types=True), sys.argv[2])
"""


def seconds(command):
    # An installed package has its bytecode, so a checkout gets to keep its own too.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=environment)
    return time.perf_counter() - start


def speed_cells(name, ours, theirs):
    return name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"


def speed(paths, output):
    """The target is for the total, since start-up takes most of the time of a small model."""
    yield ("Model", "npu-opt s", "onnxruntime s", "Ratio"), True
    total = np.zeros(2)
    for path in paths:
        commands = (
            [Path(sys.executable).with_name("npu-opt"), path, "--precision", "fp16", "-o", output],
            [sys.executable, "-c", PEER, path, output],
        )
        best = np.min([list(map(seconds, commands)) for _ in range(REPEATS)], axis=0)
        total += best
        yield speed_cells(path.stem, *best), True
    yield speed_cells("Total", *total), total[1] >= LEAST_SPEEDUP * total[0]


def error(paths, output):
    yield ("Model", "fp16", "Casts", "fp16, no samples", "Casts", "bf16", "Casts"), True
    for path in paths:
        original, inputs = load_onnx(path), dict(np.load(path.with_suffix(".inputs.npz")))
        samples = (str(path.with_suffix(".inputs2.npz")),)
        expected = Interpreter(entry_function(original)).run_in_order(inputs)
        cells, is_met = [path.stem], True
        for precision, calibrate in (("fp16", samples), ("fp16", ()), ("bf16", samples)):
            module = original.clone()
            MixedPrecisionPass(precision, calibrate).apply(Context(), module)
            save_onnx(module, output)
            onnx.checker.check_model(output, full_check=True)
            worst = max(
                map(share_of_peak, expected, Interpreter(entry_function(module)).run_in_order(inputs))
            )
            cells += f"{worst:.2%}", str(sum(isinstance(op, CastOp) for op in module.walk()))
            is_met &= worst <= TOLERANCES[precision]
        yield cells, is_met


def cast_link(value, index):
    return CastOp.assemble((value,), {}, (tensor_type((F32, F16)[index % 2], (4, 4)),))


def layer_link(value, index):
    kind = (MatMulOp, AddOp, TransposeOp, SoftmaxOp, TanhOp)[index % 5]
    return kind.assemble((value,) * len(kind.input_fields), {}, (value.type,))


def time_on_chain(applied, dtype, link, length):
    block = Block(arg_types=[tensor_type(dtype, (4, 4))])
    value = block.args[0]
    for index in range(length):
        block.add_op(op := link(value, index))
        value = op.result
    block.add_op(ReturnOp(value))
    module = ModuleOp([FuncOp("main", (block.arg_types, [value.type]), Region(block))])
    gc.collect()
    start = time.process_time()
    applied.apply(Context(), module)
    return time.process_time() - start


def growth(paths, output):
    yield ("Pass", "Chain", "10,000 ops s", "100,000 ops s", "Ratio"), True
    gc.disable()  # As npu-opt does.
    for applied, dtype in ((AutoCastPass("ascend910b"), F16), (MixedPrecisionPass(), F32)):
        for chain, link in (("casts", cast_link), ("layers", layer_link)):
            runs = [[time_on_chain(applied, dtype, link, n) for n in (10**4, 10**5)] for _ in range(REPEATS)]
            short, long = np.median(runs, axis=0)
            cells = applied.name, chain, f"{short:.2f}", f"{long:.2f}", f"{long / short:.1f}"
            yield cells, long <= MOST_GROWTH * short


def main():
    tables = {table.__name__: table for table in (speed, error, growth)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("corpus", type=Path, nargs="?", default=Path())
    parser.add_argument("names", nargs="*", help="the models to convert; all by default")
    options = parser.parse_args()
    paths = [options.corpus / f"{name}.onnx" for name in options.names] or sorted(
        options.corpus.glob("*.onnx")
    )
    if not paths and options.table != "growth":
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
