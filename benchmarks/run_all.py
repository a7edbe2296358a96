"""Runs the benchmarks of docs/performance.md, and fails if one misses a target.

python benchmarks/run_all.py CORPUS
"""

import subprocess
import sys
from pathlib import Path

HALVED = (
    "minilm",
    "distilbert",
    "distilgpt2",
    "t5-encoder",
    "dinov2",
    "resnet50",
    "whisper-encoder",
    "smollm2",
)
"""The models that fp16 suits."""


def main(corpus: str) -> int:
    benchmarks = [
        ["compile.py", corpus],
        ["fitting.py", corpus],
        ["large_model.py"],
        ["listed_weights.py"],
        ["scaling.py"],
        ["text.py"],
        ["driver.py", corpus],
        ["inference.py", corpus],
        ["precision.py", "speed", corpus, *HALVED],
        ["quantization.py", corpus],
    ]
    missed: list[str] = []
    for script, *arguments in benchmarks:
        print(f"\n== {script}", flush=True)
        if subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments]).returncode:
            missed.append(script)
    print(f"\nMissed a target: {', '.join(missed)}" if missed else "\nEvery target is met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
