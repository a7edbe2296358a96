"""How the time, the calls and the memory of each pass grow when a graph has ten times the ops.

python benchmarks/scaling.py [PASS ...]
"""

import cProfile
import gc
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from measuring import header, row, target
from workloads import WORKLOADS, Workload
from xdsl.dialects.builtin import ModuleOp

TIMES = 10
MOST_ROUNDS = 6
AGREEMENT = 1.03
Job = Callable[[ModuleOp], None]


class Growth(NamedTuple):
    small_seconds: float
    large_seconds: float
    calls: float
    memory: float


def seconds_for(job: Job, graphs: Sequence[ModuleOp]) -> float:
    """The processor time of the pass on a copy of each of `graphs`. All the copies are made first."""
    gc.collect()
    copies = [graph.clone() for graph in graphs]
    start = time.process_time()
    for copy in copies:
        job(copy)
    return time.process_time() - start


def calls_for(job: Job, graph: ModuleOp) -> int:
    gc.collect()
    copy = graph.clone()
    with cProfile.Profile() as profile:
        job(copy)
    return sum(entry.callcount for entry in profile.getstats())


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def has_settled(seconds: Sequence[float]) -> bool:
    """Whether the two best times agree."""
    return len(seconds) > 1 and sorted(seconds)[1] <= AGREEMENT * min(seconds)


def growth_of(workload: Workload) -> Growth:
    # As in npu-opt.
    gc.disable()
    with tempfile.TemporaryDirectory() as folder:
        job, small = workload.job(Path(folder)), workload.graph(workload.ops)
        seconds_for(job, [small])
        small_calls, small_peak = calls_for(job, small), peak_memory()
        large = workload.graph(TIMES * workload.ops)
        large_calls, large_peak = calls_for(job, large), peak_memory()
        # Ten small graphs take as long as the large one and as much memory. One alone would slip between
        # bursts of noise, and fit in the processor's cache.
        batches: list[float] = []
        singles: list[float] = []
        while len(singles) < MOST_ROUNDS and not (has_settled(batches) and has_settled(singles)):
            batches.append(seconds_for(job, [small] * TIMES))
            singles.append(seconds_for(job, [large]))
    return Growth(min(batches) / TIMES, min(singles), large_calls / small_calls, large_peak / small_peak)


def main(*names: str) -> int:
    if unknown := set(names).difference(workload.name for workload in WORKLOADS):
        sys.exit(f"there is no pass {min(unknown)}")
    chosen = [workload for workload in WORKLOADS if not names or workload.name in names]
    header("Pass", "Graph", "Ops", "ms", "Ten times the ops, ms", "Time", "Calls", "Peak memory")
    ratios: list[tuple[float, float, float]] = []
    # A new process for each, so that none inherits the peak of another.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for workload, growth in zip(chosen, pool.map(growth_of, chosen)):
            ratios.append((growth.large_seconds / growth.small_seconds, growth.calls, growth.memory))
            times = (f"{1e3 * seconds:.0f}" for seconds in growth[:2])
            row(
                workload.name, workload.kind, workload.ops, *times, *(f"{ratio:.1f}x" for ratio in ratios[-1])
            )
    print()
    slowest, most_calls, largest = map(max, zip(*ratios))
    met = [
        target("Growth in time", slowest, 12),
        target("Growth in calls", most_calls, 10.5),
        target("Growth in memory", largest, 12),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
