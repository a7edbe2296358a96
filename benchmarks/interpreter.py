"""Times the interpreter against onnx.reference and onnxruntime, and checks it against onnxruntime.

    python benchmarks/interpreter.py CORPUS [NAME ...]

CORPUS holds NAME.onnx with NAME.inputs.npz, which is timed, and any NAME.inputs2.npz. Each runner is built
once and warmed; its time is then its best run. onnxruntime keeps its default optimisations, and every runner
gets the threads that OMP_NUM_THREADS allows. The exit status is 1 if a result differs or a target is missed.
"""

import argparse
import copy
import math
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.interpreter import Interpreter

# One ulp of input moves Kokoro's waveform by half its peak, so an earlier tensor is compared instead.
STAND_INS = {"kokoro": "/encoder/F0_proj/Conv_output_0"}
MOST_TIMES_ONNXRUNTIME = {"minilm": 5, "resnet50": 5}
RTOL, ATOL = 1e-3, 2e-4
SECONDS_OF_REPEATS = 2
THREADS = int(os.environ.get("OMP_NUM_THREADS", 0))
# On one thread, processor time is the time of a run without what other processes took from it.
clock = time.process_time if THREADS == 1 else time.perf_counter


def best_time(run):
    run()
    times = []
    while sum(times) < SECONDS_OF_REPEATS:
        start = clock()
        run()
        times.append(clock() - start)
    return min(times)


def give_up(*unused):
    raise TimeoutError


def reference_time(model, inputs, limit):
    """None if it can't run the model, and infinity if one run takes longer than `limit`."""
    timer, alarm = (
        (signal.ITIMER_PROF, signal.SIGPROF) if THREADS == 1 else (signal.ITIMER_REAL, signal.SIGALRM)
    )
    signal.signal(alarm, give_up)

    def run():
        signal.setitimer(timer, limit)
        try:
            evaluator.run(None, inputs)
        finally:
            signal.setitimer(timer, 0)

    try:
        # onnx.reference has DequantizeLinear only from opset 19 on.
        if any(node.op_type == "DequantizeLinear" for node in model.graph.node):
            opset = next(entry.version for entry in model.opset_import if not entry.domain)
            model = onnx.version_converter.convert_version(model, max(opset, 19))
        evaluator = ReferenceEvaluator(model)
        with np.errstate(all="ignore"):
            return best_time(run)
    except TimeoutError:
        return math.inf
    except Exception as error:
        print(f"onnx.reference failed: {error!r:.200}", file=sys.stderr)
        return None


def session_of(model, optimised):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = THREADS
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def interpreter_of(model):
    return Interpreter(entry_function(from_proto(model)), keep_weights=True)


def float_value(name):
    return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)


def compare(model, feeds, compared):
    """Whether every output matches, and the largest difference as a share of its output's peak."""
    interpreter, session = interpreter_of(model), session_of(model, optimised=False)
    matches, worst = True, 0.0
    for inputs in feeds:
        ours, theirs = interpreter.run_in_order(inputs)[compared], session.run(None, inputs)[compared]
        for got, want in zip(ours, theirs, strict=True):
            if (got.shape, got.dtype) != (want.shape, want.dtype):
                return False, math.inf
            matches &= np.allclose(got, want, RTOL, ATOL)
            if want.any():
                worst = max(worst, np.abs(got - want.astype(float)).max() / np.abs(want).max())
    return matches, worst


def cut_at_quantizers(model, feeds):
    """A model and feeds in which each dynamic quantizer reads onnxruntime's tensor, and ours is an output.

    One ulp can flip a quantized value, and later layers amplify the flip, so whole runs can't be compared.
    """
    cut = copy.deepcopy(model)
    quantizers = [node for node in cut.graph.node if node.op_type == "DynamicQuantizeLinear"]
    names = list(dict.fromkeys(node.input[0] for node in quantizers))
    cut.graph.output.extend(map(float_value, names))
    session, given = session_of(cut, optimised=False), [f"{name}/given" for name in names]
    cut.graph.input.extend(map(float_value, given))
    for node in quantizers:
        node.input[0] += "/given"
    return cut, [inputs | dict(zip(given, session.run(names, inputs))) for inputs in feeds]


def measure(path, limit):
    """A row of the table, and whether it meets the targets."""
    name, model = path.stem, onnx.load(path)
    feeds = [dict(np.load(file)) for file in sorted(path.parent.glob(f"{name}.inputs*.npz"))]
    compared = slice(None)
    if name in STAND_INS:
        model.graph.output.append(float_value(STAND_INS[name]))
        compared = slice(-1, None)
    matches, difference = compare(model, feeds, compared)
    verdict = "yes" if matches else "NO"
    if not matches and any(node.op_type == "DynamicQuantizeLinear" for node in model.graph.node):
        matches, between = compare(*cut_at_quantizers(model, feeds), compared)
        verdict = f"only between quantizers ({between:.0e})" if matches else "NO"
    interpreter = interpreter_of(model)
    ours = best_time(lambda: interpreter.run_in_order(feeds[0]))
    session = session_of(model, optimised=True)
    slowdown = ours / best_time(lambda: session.run(None, feeds[0]))
    reference = reference_time(model, feeds[0], limit)
    if reference is None:
        speedup = "it can't run this"
    else:
        speedup = f"over {limit / ours:.0f}" if reference == math.inf else f"{reference / ours:.2f}"
    cells = (
        name,
        f"{ours * 1000:.1f}",
        speedup,
        f"{slowdown:.2f}",
        verdict,
        f"{difference:.0e}",
    )
    is_fast = (reference is None or ours <= reference) and slowdown <= MOST_TIMES_ONNXRUNTIME.get(
        name, math.inf
    )
    return cells, matches and is_fast


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*", help="the models to run; all by default")
    parser.add_argument("--limit", type=int, default=30, help="seconds that onnx.reference gets for a run")
    options = parser.parse_args()
    paths = [options.corpus / f"{name}.onnx" for name in options.names] or sorted(
        options.corpus.glob("*.onnx")
    )
    if not paths:
        parser.error(f"{options.corpus} holds no .onnx file")
    print_row("Model", "ms", "onnx.reference / ours", "ours / onnxruntime", "Matches", "Difference / peak")
    print_row(*["---"] * 6)
    all_met = True
    for path in paths:
        cells, met = measure(path, options.limit)
        print_row(*cells)
        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
