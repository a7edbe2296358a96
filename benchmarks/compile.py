"""Times `npu-opt -O3` beside its peers, file to file, and counts the nodes that each leaves.

python benchmarks/compile.py CORPUS [NAME ...] [--level N] [--runs N] [--peers NAME ...]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import onnx
from measuring import Command, Cost, alternate, header, program, row, target

_ONNXSCRIPT = """
import sys, onnx, onnxscript.optimizer
onnx.save(onnxscript.optimizer.optimize(onnx.load(sys.argv[1])), sys.argv[2])
"""
_ONNXRUNTIME = """
import sys, onnxruntime as ort
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.optimized_model_filepath = sys.argv[2]
ort.InferenceSession(sys.argv[1], options)
"""
PEERS: dict[str, Command] = {
    "onnxruntime": [sys.executable, "-c", _ONNXRUNTIME],
    "onnxscript": [sys.executable, "-c", _ONNXSCRIPT],
    "onnxslim": [program("onnxslim")],
    "onnxsim": [program("onnxsim")],
}
MANY_NODES = ("piper", "kokoro")
"""The models with the most nodes for their bytes, where Python is at its worst."""


def nodes_in(path: Path) -> int:
    return sum(node.op_type != "Constant" for node in onnx.load(path).graph.node)


def compare(model: Path, level: int, peers: list[str], runs: int) -> tuple[dict[str, Cost], dict[str, int]]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.onnx")
        commands: dict[str, Command] = {"npu-opt": [program("npu-opt"), model, f"-O{level}", "-o", output]}
        slow: dict[str, Command] = {}
        for name in peers:
            (commands if name == "onnxruntime" else slow)[name] = [*PEERS[name], model, output]
        nodes: dict[str, int] = {}

        def count(tool: str) -> None:
            nodes[tool] = nodes.get(tool) or nodes_in(output)
            output.unlink()

        # The Python peers take many times as long, so one run tells enough.
        return alternate(commands, runs, count) | alternate(slow, 1, count), nodes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--level", type=int, default=3)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    args = parser.parse_args()
    tools = ["npu-opt", *args.peers]
    header(
        "Model",
        "Nodes",
        "Left",
        "Fewest left by a peer",
        *(f"{tool} s" for tool in tools),
        "npu-opt MB",
        "Least peer MB",
    )
    seconds: dict[str, list[float]] = {tool: [] for tool in tools}
    counts: list[tuple[int, int, int]] = []
    peak = 0.0
    names: list[str] = args.names or sorted(path.stem for path in args.corpus.glob("*.onnx"))
    for name in names:
        model = args.corpus / f"{name}.onnx"
        costs, nodes = compare(model, args.level, args.peers, args.runs)
        for tool, cost in costs.items():
            seconds[tool].append(cost.seconds)
        counts.append((nodes_in(model), nodes["npu-opt"], min(nodes[peer] for peer in args.peers)))
        own, least = costs["npu-opt"].megabytes, min(costs[peer].megabytes for peer in args.peers)
        peak = max(peak, own)
        row(
            name, *counts[-1], *(f"{costs[tool].seconds:.2f}" for tool in tools), f"{own:.0f}", f"{least:.0f}"
        )
    totals = {tool: sum(times) for tool, times in seconds.items()}
    row("Total", *map(sum, zip(*counts)), *(f"{totals[tool]:.1f}" for tool in tools), "", "")
    print()
    met = [target("Peak memory, MB", peak, 150)]
    is_whole_corpus = not args.names
    if "onnxruntime" in totals:
        ratio = totals["npu-opt"] / totals["onnxruntime"]
        met.append(target("Total against onnxruntime", ratio, 0.5 if is_whole_corpus else 2))
        for name, own, other in zip(names, seconds["npu-opt"], seconds["onnxruntime"]):
            if name in MANY_NODES:
                met.append(target(f"{name} against onnxruntime", own / other, 1))
    if python := [peer for peer in args.peers if peer != "onnxruntime"]:
        worst = max(own / other for peer in python for own, other in zip(seconds["npu-opt"], seconds[peer]))
        if is_whole_corpus:
            fastest = min(totals[peer] for peer in python)
            met.append(target("Total against the fastest Python peer", totals["npu-opt"] / fastest, 0.2))
        met.append(target("Worst model against a Python peer", worst, 1))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
