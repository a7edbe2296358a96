"""Lowers models to linalg, compiles them with IREE's llvm-cpu back end, and checks them against onnxruntime.

    python benchmarks/lowering.py CORPUS [NAME ...] [-O LEVEL]

CORPUS holds NAME.onnx with NAME.inputs.npz and NAME.inputs2.npz. A model is compiled once, with dynamic
sizes, and run on each. The exit status is 1 if one can't be lowered or a result differs.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.iree_cpu import Compiled, lowered_text
from support.lowering import in_onnxruntime

from xdsl_npu import api
from xdsl_npu.dialects.npu import NpuError
from xdsl_npu.dialects.npu.core.graphs import entry_function, input_names

MODELS = ["minilm", "t5-encoder", "resnet50"]
RTOL, ATOL = 1e-3, 2e-4


def compare(ours, theirs):
    """Whether every output matches, and the largest difference as a share of its output's peak."""
    pairs = list(zip(ours, theirs, strict=True))
    if any((got.shape, got.dtype) != (want.shape, want.dtype) for got, want in pairs):
        return False, np.inf
    shares = [
        np.abs(got - want.astype(float)).max() / np.abs(want).max() for got, want in pairs if want.any()
    ]
    return all(np.allclose(got, want, RTOL, ATOL) for got, want in pairs), np.max(shares, initial=0)


def measure(path, level):
    """Prints a row for each set of inputs, and returns whether all of them match."""
    start = time.perf_counter()
    module = api.load(path)
    function = entry_function(module)
    names = input_names(function)
    text = lowered_text(module, level)
    lowered = time.perf_counter()
    compiled = Compiled(text)
    seconds = f"{lowered - start:.1f}", f"{time.perf_counter() - lowered:.1f}"
    all_match = True
    for suffix in (".inputs.npz", ".inputs2.npz"):
        inputs = dict(np.load(path.with_name(path.stem + suffix)))
        ours = compiled.run(function.sym_name.data, [inputs[name] for name in names])
        matches, difference = compare(ours, in_onnxruntime(path, inputs))
        shape = "×".join(map(str, inputs[names[0]].shape))
        print_row(path.stem, shape, *seconds, "yes" if matches else "NO", f"{difference:.0e}")
        all_match &= matches
    return all_match


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*", default=MODELS, help=f"by default {', '.join(MODELS)}")
    parser.add_argument("-O", dest="level", type=int, choices=range(4), default=0, help="optimise first")
    options = parser.parse_args()
    print_row("Model", "First input", "Lowering, s", "IREE, s", "Matches", "Difference / peak")
    print_row(*["---"] * 6)
    all_match = True
    for name in options.names:
        try:
            all_match &= measure(options.corpus / f"{name}.onnx", options.level)
        except NpuError as error:
            print(f"{name}: {error}", file=sys.stderr)
            all_match = False
    return 0 if all_match else 1


if __name__ == "__main__":
    sys.exit(main())
