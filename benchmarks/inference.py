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

LEVELS = {
    "as written": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "with onnxruntime's own optimiser": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
SECONDS, LEAST_RUNS = 4, 7
NOISE = 0.03


def ratio(
    original: Path, optimised: Path, feed: dict[str, np.ndarray], level: ort.GraphOptimizationLevel
) -> float:
    """The median, over pairs of runs, of the optimised model's time over the original's."""
    options = ort.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads, options.log_severity_level = level, 1, 3
    sessions = [ort.InferenceSession(path, options) for path in (original, optimised)]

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
    header("Model", *(f"Time after over before, {name}" for name in LEVELS))
    worst = 0.0
    for name in names or sorted(path.stem for path in Path(corpus).glob("*.onnx")):
        original, feed = Path(corpus, f"{name}.onnx"), dict(np.load(Path(corpus, f"{name}.inputs.npz")))
        with tempfile.TemporaryDirectory() as folder:
            measure([program("npu-opt"), original, "-O3", "-o", optimised := Path(folder, "out.onnx")])
            ratios = [ratio(original, optimised, feed, level) for level in LEVELS.values()]
        row(name, *(f"{value:.2f}" for value in ratios))
        worst = max(worst, *ratios)
    print()
    return int(not target("Worst ratio, with an allowance for noise", worst, 1 + NOISE))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
