"""How the time and memory of each pass grow when a graph has ten times the ops.

python benchmarks/scaling.py [KIND ...]
"""

import gc
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from graphs import KINDS, function_text
from measuring import Cost, header, row, target
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline

from xdsl_npu import api

SMALL, LARGE = 10_000, 100_000
PASSES = (
    'npu-specialize{dims="batch=1"}',
    "npu-infer-shapes",
    "npu-fold",
    "npu-simplify{fuse=true}",
    "npu-mixed-precision{precision=bf16}",
    "npu-auto-cast{device=ascend910b}",
    "npu-check-device{device=ascend950}",
    "npu-form-loads",
    "npu-analyze-loads{device=ascend950}",
    "npu-start-of-sequence",
)
# It makes about ten ops of each, so it starts from fewer.
LOWERING, LOWERED_SHARE = "npu-to-linalg", 10


def cost_of(spec: str, module: ModuleOp) -> Cost:
    """In a copy of this process, so that each pass starts from the same graph and has its own peak."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        passes = PassPipeline.parse_spec(api.register(context := Context()), spec)
        passes.apply(context, api.parse(function_text("transformer", 20), context))
        # Touching every op first keeps the copying of shared pages out of the time.
        api.verify(module)
        start = time.process_time()
        passes.apply(context, module)
        os.write(
            writing,
            f"{time.process_time() - start} {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}".encode(),
        )
        os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    with os.fdopen(reading) as pipe:
        seconds, peak = map(float, pipe.read().split())
    return Cost(seconds, peak / 1e3)


def costs_at(kind: str, size: int) -> dict[str, Cost]:
    # As in npu-opt.
    gc.disable()
    module = api.parse(function_text(kind, size))
    found: dict[str, Cost] = {}
    for spec in PASSES:
        found[spec] = min(cost_of(spec, module) for _ in range(3 if size == SMALL else 2))
        if spec in ("npu-infer-shapes", "npu-form-loads"):
            PassPipeline.parse_spec(api.register(context := Context()), spec).apply(context, module)
    found[LOWERING] = cost_of(LOWERING, api.parse(function_text(kind, size // LOWERED_SHARE)))
    return found


def main(*kinds: str) -> int:
    header("Graph", "Pass", f"{SMALL:,} ops, s", f"{LARGE:,} ops, s", "Time", "Peak memory")
    worst_time = worst_memory = 0.0
    for kind in kinds or KINDS:
        # A new process for each, so that none inherits the peak of another.
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            small, large = pool.map(costs_at, (kind, kind), (SMALL, LARGE))
        for spec in small:
            slower, larger = (b / a for a, b in zip(small[spec], large[spec]))
            worst_time, worst_memory = max(worst_time, slower), max(worst_memory, larger)
            seconds = (f"{costs[spec].seconds:.2f}" for costs in (small, large))
            row(kind, spec.partition("{")[0], *seconds, f"{slower:.1f}x", f"{larger:.1f}x")
    print()
    return int(
        not all([target("Growth in time", worst_time, 12), target("Growth in memory", worst_memory, 12)])
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
