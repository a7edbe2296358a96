"""How the time, the calls and the memory of each pass grow when a graph has ten times the ops.

python benchmarks/scaling.py [PASS ...]
"""

import cProfile
import gc
import os
import pickle
import resource
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from measuring import header, row, target
from workloads import WORKLOADS, Workload
from xdsl.dialects.builtin import ModuleOp

TIMES = 10
MOST_TIME, MOST_CALLS, MOST_MEMORY = 12, 10.5, 12
ROUNDS = 4
AGREEMENT = 1.03
Job = Callable[[ModuleOp], None]
_T = TypeVar("_T")


class Growth(NamedTuple):
    small_seconds: float
    large_seconds: float
    calls: float
    memory: float


def forked(function: Callable[..., _T], *arguments: object) -> _T:
    """What `function` returns in a copy of this process. So each run finds the graphs as they were."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writing, pickle.dumps(function(*arguments)))
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(answer)


def seconds_for(job: Job, graphs: Sequence[ModuleOp]) -> float:
    # This writes to every object, which keeps the copying of shared pages out of the time.
    gc.collect()
    start = time.process_time()
    for graph in graphs:
        job(graph)
    return time.process_time() - start


def calls_and_peak(job: Job, graph: ModuleOp) -> tuple[int, int]:
    with cProfile.Profile() as profile:
        job(graph)
    calls = sum(entry.callcount for entry in profile.getstats())
    return calls, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def needs_another_round(batches: Sequence[float], singles: Sequence[float]) -> bool:
    """Noise only adds time, so more rounds bring both best times nearer to the truth."""
    if len(singles) < 2:
        return True
    if TIMES * min(singles) > MOST_TIME * min(batches):
        return len(singles) < 2 * ROUNDS
    have_settled = all(sorted(seconds)[1] <= AGREEMENT * min(seconds) for seconds in (batches, singles))
    return len(singles) < ROUNDS and not have_settled


def growth_of(workload: Workload) -> Growth:
    # As in npu-opt.
    gc.disable()
    with tempfile.TemporaryDirectory() as folder:
        job = workload.job(Path(folder))
        job(workload.graph(100))  # For its imports.
        small = [workload.graph(workload.ops)]
        small_calls, small_peak = forked(calls_and_peak, job, small[0])
        large = workload.graph(TIMES * workload.ops)
        large_calls, large_peak = forked(calls_and_peak, job, large)
        # Ten small graphs take as long as the large one and as much memory. One alone could slip between
        # bursts of noise, and fit in the processor's cache.
        small += [workload.graph(workload.ops) for _ in range(TIMES - 1)]
        batches: list[float] = []
        singles: list[float] = []
        while needs_another_round(batches, singles):
            batches.append(forked(seconds_for, job, small))
            singles.append(forked(seconds_for, job, [large]))
    return Growth(min(batches) / TIMES, min(singles), large_calls / small_calls, large_peak / small_peak)


def main(*names: str) -> int:
    if unknown := set(names).difference(workload.name for workload in WORKLOADS):
        sys.exit(f"there is no pass {min(unknown)}")
    chosen = [workload for workload in WORKLOADS if not names or workload.name in names]
    header("Pass", "Graph", "Ops", "ms", "Ten times the ops, ms", "Time", "Calls", "Peak memory")
    ratios: list[tuple[float, float, float]] = []
    for workload in chosen:
        growth = forked(growth_of, workload)
        ratios.append((growth.large_seconds / growth.small_seconds, growth.calls, growth.memory))
        times = (f"{1e3 * seconds:.0f}" for seconds in growth[:2])
        row(workload.name, workload.kind, workload.ops, *times, *(f"{ratio:.1f}x" for ratio in ratios[-1]))
    print()
    slowest, most_calls, largest = map(max, zip(*ratios))
    met = [
        target("Growth in time", slowest, MOST_TIME),
        target("Growth in calls", most_calls, MOST_CALLS),
        target("Growth in memory", largest, MOST_MEMORY),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
