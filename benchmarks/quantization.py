"""Quantises models to int8 with npu-opt and with NNCF, side by side, as whole processes.

python benchmarks/quantization.py CORPUS [NAME ...] [--runs N]

CORPUS, which corpus.py builds, holds NAME.onnx, and NAME.samples with calibrate-*.npz and score-*.npz.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from measuring import Command, alternate, header, program, row, target

MODELS = ("minilm", "distilbert", "t5-encoder", "distilgpt2", "dinov2", "resnet50")

_NNCF = """
import sys
sys.modules["openvino_telemetry"] = None  # NNCF then reports no usage
import nncf, numpy, onnx
source, output, *samples = sys.argv[1:]
model = onnx.load(source)
is_transformer = any(node.op_type == "Softmax" for node in model.graph.node)
dataset = nncf.Dataset(samples, lambda path: dict(numpy.load(path)))
kind = nncf.ModelType.TRANSFORMER if is_transformer else None
onnx.save(nncf.quantize(model, dataset, subset_size=len(samples), model_type=kind), output)
"""


def with_channel_scales(model: Path, copy: Path) -> Path:
    """`model`, or a `copy` of it at opset 13. Below that, NNCF gives a weight one scale, and gets noise."""
    loaded = onnx.load(model)
    if all(entry.version >= 13 for entry in loaded.opset_import if not entry.domain):
        return model
    onnx.save(onnx.version_converter.convert_version(loaded, 13), copy)
    return copy


def first_outputs(model: Path, samples: list[Path]) -> np.ndarray:
    """The first output for each sample, as one vector. Unfused, since fused kernels saturate on some CPUs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return np.concatenate([np.ravel(session.run(None, dict(np.load(path)))[0]) for path in samples])


def measure_model(corpus: Path, name: str, runs: int) -> tuple[float, float]:
    """Prints the model's row, and returns our time and our memory, each over that of NNCF."""
    model, folder = corpus / f"{name}.onnx", corpus / f"{name}.samples"
    samples, scored = (sorted(folder.glob(f"{part}-*.npz")) for part in ("calibrate", "score"))
    if not samples or not scored:
        sys.exit(f"{folder} needs calibrate-*.npz and score-*.npz")
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours.onnx"), Path(scratch, "nncf.onnx")
        model_for_nncf = with_channel_scales(model, Path(scratch, "source.onnx"))
        flags = ["-O3", "--precision", "int8", *(f"--calibrate={path}" for path in samples)]
        commands: dict[str, Command] = {
            "ours": [program("npu-opt"), model, *flags, "-o", ours],
            "nncf": [sys.executable, "-c", _NNCF, model_for_nncf, theirs, *samples],
        }
        costs = alternate(commands, runs)
        expected, cells = first_outputs(model, scored).astype(np.float64), list[str]()
        for cost, result in zip(costs.values(), (ours, theirs)):
            error = expected - first_outputs(result, scored)
            decibels = 10 * np.log10((expected @ expected) / (error @ error))
            cells += f"{cost.seconds:.1f}", f"{cost.megabytes:.0f}", f"{decibels:.1f}"
    row(name, *cells)
    return costs["ours"].seconds / costs["nncf"].seconds, costs["ours"].megabytes / costs["nncf"].megabytes


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*", default=MODELS)
    parser.add_argument("--runs", type=int, default=1)
    args = parser.parse_args()
    header("Model", "npu-opt s", "MB", "dB", "NNCF s", "MB", "dB")
    times, peaks = zip(*[measure_model(args.corpus, name, args.runs) for name in args.names])
    print()
    met = target("Time, over NNCF's", max(times), 1), target("Peak memory, over NNCF's", max(peaks), 0.5)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
