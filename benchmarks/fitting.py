"""Times `--fit` for hexagon-v75 beside `-O3` alone, and can run the result in Qualcomm's emulator.

python benchmarks/fitting.py CORPUS [NAME ...] [--runs N] [--emulate]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import Command, alternate, header, program, row, target

MODELS = ("minilm", "distilbert-dynamo", "distilgpt2", "t5-encoder", "smollm2", "dinov2")
EMULATOR = Path(__file__).parents[1] / "examples" / "hexagon" / "emulator.py"
FIT = ("--device", "hexagon-v75", "--fit")


def measure_model(corpus: Path, name: str, runs: int, emulates: bool) -> float:
    """Prints the model's row, and returns the time that fitting adds, over that of `-O3`."""
    model = corpus / f"{name}.onnx"
    sample = {key: array[:1] for key, array in np.load(corpus / f"{name}.inputs.npz").items()}
    shapes = [f"--input-shape={key}={','.join(map(str, array.shape))}" for key, array in sample.items()]
    with tempfile.TemporaryDirectory() as folder:
        plain: Command = [program("npu-opt"), model, "-O3", *shapes, "-o", Path(folder, "out.onnx")]
        costs = alternate({"plain": plain, "fitted": [*plain, *FIT]}, runs)
        error = ""
        if emulates:
            inputs, parts = Path(folder, "sample.npz"), Path(folder, "parts")
            np.savez(inputs, allow_pickle=False, **sample)
            subprocess.run([*plain, *FIT, "--calibrate", inputs, "--partition", parts], check=True)
            printed = subprocess.check_output([sys.executable, EMULATOR, parts, inputs, model], text=True)
            error = next(line for line in printed.splitlines() if "off by" in line)
    before, after = costs["plain"].seconds, costs["fitted"].seconds
    row(name, f"{before:.2f}", f"{after:.2f}", error)
    return after / before - 1


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*", default=MODELS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--emulate", action="store_true")
    args = parser.parse_args()
    header("Model", "-O3 s", "With --fit s", "First output in the emulator")
    worst = max([measure_model(args.corpus, name, args.runs, args.emulate) for name in args.names])
    print()
    return int(not target("What fitting adds, over the time of -O3", worst, 2))


if __name__ == "__main__":
    sys.exit(main())
