"""Times each model in onnxruntime before and after `npu-opt -O3`.

python benchmarks/inference.py CORPUS [NAME ...]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime as ort
from measuring import header, measure, program, row, target

OFF, ON = ort.GraphOptimizationLevel.ORT_DISABLE_ALL, ort.GraphOptimizationLevel.ORT_ENABLE_ALL
SLOW_FUSION = "SkipLayerNormFusion"
"""Known shapes let onnxruntime make this fusion, whose kernel is slower than the ops that it replaces."""
SECONDS, LEAST_RUNS = 4, 7
NOISE = 0.03


def ratio(
    paths: tuple[Path, Path], feed: dict[str, np.ndarray], level: ort.GraphOptimizationLevel, *disabled: str
) -> float:
    """The median, over pairs of runs, of the second model's time over the first's."""
    options = ort.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads, options.log_severity_level = level, 1, 3
    sessions = [ort.InferenceSession(path, options, disabled_optimizers=disabled) for path in paths]

    def seconds(session: ort.InferenceSession) -> float:
        start = time.process_time()
        session.run(None, feed)
        return time.process_time() - start

    for session in sessions * 2:
        seconds(session)
    ratios: list[float] = []
    deadline = time.perf_counter() + SECONDS
    while len(ratios) < LEAST_RUNS or time.perf_counter() < deadline:
        before, after = map(seconds, sessions)
        ratios.append(after / before)
    return statistics.median(ratios)


def main(corpus: str, *names: str) -> int:
    header("Model", "After over before, optimiser off", "On", f"On, without {SLOW_FUSION}")
    worst = 0.0
    for name in names or sorted(path.stem for path in Path(corpus).glob("*.onnx")):
        original, feed = Path(corpus, f"{name}.onnx"), dict(np.load(Path(corpus, f"{name}.inputs.npz")))
        with tempfile.TemporaryDirectory() as folder:
            measure([program("npu-opt"), original, "-O3", "-o", optimised := Path(folder, "out.onnx")])
            paths = original, optimised
            off, on = ratio(paths, feed, OFF), ratio(paths, feed, ON)
            unfused = ratio(paths, feed, ON, SLOW_FUSION) if on > 1 + NOISE else None
        row(name, f"{off:.2f}", f"{on:.2f}", f"{unfused:.2f}" if unfused else "")
        worst = max(worst, off, unfused or on)
    print()
    return int(not target("Worst ratio but for that fusion, with an allowance for noise", worst, 1 + NOISE))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
