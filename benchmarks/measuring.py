"""Times whole processes, and prints tables with their targets."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

# A child's peak memory starts at its parent's, so a small process of its own starts each command.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {usage.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def program(name: str) -> Path:
    return Path(sys.executable).with_name(name)


def measure(command: Command) -> Cost:
    with tempfile.NamedTemporaryFile("r") as report:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, report.name, *map(str, command)]
        done = subprocess.run(launch, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed: {done.stderr[-500:]}")
        seconds, peak = map(float, report.read().split())
    return Cost(seconds, peak / 1e6 * (1 if sys.platform == "darwin" else 1024))


def alternate(
    commands: Mapping[str, Command], runs: int, after: Callable[[str], None] = lambda name: None
) -> dict[str, Cost]:
    """The median time and the highest peak of each command. They take turns, so that noise hits all alike."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            # No command pays for flushing what the one before wrote.
            os.sync()
            costs[name].append(measure(command))
            after(name)
    return {
        name: Cost(statistics.median(cost.seconds for cost in found), max(cost.megabytes for cost in found))
        for name, found in costs.items()
    }


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def target(what: str, measured: float, most: float) -> bool:
    print(f"{what}: {measured:.3g}, at most {most:g}: {'met' if measured <= most else 'MISSED'}", flush=True)
    return measured <= most
