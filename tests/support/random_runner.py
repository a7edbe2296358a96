"""Checks many random graphs against onnxruntime, in several processes. `make fuzz` runs this."""

import argparse
import copy
import multiprocessing
import os
import sys
from collections import Counter
from multiprocessing.connection import wait
from pathlib import Path
from time import monotonic

import onnx

from .random_checks import faults_of, graph_of, runs_of
from .random_graphs import names_read

PATIENCE = 120
"""The seconds after which one graph counts as hanging."""


def _cut_down(graph, name):
    """A copy of `graph` with only the nodes that the output `name` needs."""
    small = copy.copy(graph)
    small.model = copy.deepcopy(graph.model)
    inner, needed = small.model.graph, {name}
    for node in reversed(graph.model.graph.node):
        if needed.intersection(node.output):
            needed |= names_read([node]) | set(node.output)
        else:
            inner.node.remove(node)
    defaults = {tensor.name for tensor in inner.initializer}
    unused = [(inner.initializer, v) for v in inner.initializer if v.name not in needed]
    unused += [(inner.value_info, v) for v in inner.value_info if v.name not in needed]
    unused += [(inner.input, v) for v in inner.input if v.name in defaults - needed]
    for entries, entry in [*unused, *((inner.output, v) for v in inner.output if v.name != name)]:
        entries.remove(entry)
    return small


def shrunk(seed, graph):
    """The smallest part of a faulty `graph` that gives one of its outputs and still shows a fault."""
    parts = [_cut_down(graph, output.name) for output in graph.model.graph.output]
    for part in sorted(parts, key=lambda part: len(part.model.graph.node)):
        runs = list(runs_of(part))
        if runs and faults_of(seed, part, runs):
            return part
    return graph


def _work(seeds, folder, pipe):
    """Sends the number of sizes at which each original ran, and then its faults."""
    for seed in seeds:
        graph = graph_of(seed)
        runs = list(runs_of(graph))
        pipe.send(len(runs))
        faults = faults_of(seed, graph, runs) if runs else []
        if faults and folder:
            onnx.save(shrunk(seed, graph).model, folder / f"{seed}.onnxtxt")
        pipe.send(faults)


class _Worker:
    """A process, and the seeds that it has left. A crash costs only the first of those."""

    def __init__(self, seeds, folder):
        self.seeds, self.folder, self.sizes = seeds, folder, None
        self._start()

    def _start(self):
        self.pipe, theirs = multiprocessing.Pipe(duplex=False)
        self.process = multiprocessing.Process(
            target=_work, args=(self.seeds, self.folder, theirs), daemon=True
        )
        self.process.start()
        theirs.close()
        self.deadline = monotonic() + PATIENCE

    def hear(self):
        """Returns the seed, the number of sizes and the faults of a graph that is done, or else None."""
        has_spoken = self.pipe.poll()
        if not has_spoken and monotonic() < self.deadline:
            return None
        try:
            faults = self.pipe.recv() if has_spoken else None
        except EOFError:
            faults = None
        if isinstance(faults, int):
            self.sizes = faults
            return None
        seed, sizes = self.seeds[0], self.sizes
        self.seeds, self.sizes, self.deadline = self.seeds[1:], None, monotonic() + PATIENCE
        if faults is None:
            self.process.join(5 * has_spoken)
            status = self.process.exitcode
            self.process.kill()
            self._start()
            # Until the original has run, only an exception in the generator is a fault of ours.
            is_ours = sizes is not None or status == 1
            faults = ["hangs" if status is None else f"crashes with status {status}"] * is_ours
        return seed, sizes or 0, faults


def outcomes(seeds, processes, folder=None):
    """For each seed: the seed, the number of sizes at which its original ran, and its faults."""
    # Neighbouring seeds are of different families, so each process gets a stretch of them.
    length = -(-len(seeds) // processes)
    workers = [_Worker(seeds[at : at + length], folder) for at in range(0, len(seeds), length)]
    while workers := [worker for worker in workers if worker.seeds]:
        wait([worker.pipe for worker in workers], timeout=1)
        yield from filter(None, [worker.hear() for worker in workers])


def main(arguments=None):
    def seed_range(text):
        first, end = map(int, text.split(":"))
        if not 0 <= first < end:
            raise ValueError(text)
        return range(first, end)

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=seed_range, help="FIRST:END, without END itself")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--write", type=Path, metavar="DIR", help="save each faulty graph, cut down, here")
    options = parser.parse_args(arguments)
    if options.write:
        options.write.mkdir(parents=True, exist_ok=True)
    counts = Counter()
    for seed, sizes, faults in outcomes(options.seeds, max(options.processes, 1), options.write):
        counts.update(["graphs" if sizes else "refused"], sizes=sizes, faults=len(faults[:1]))
        if faults:
            print(f"seed {seed}: {faults[0]}", flush=True)
    print(
        f"{counts['graphs']} graphs, {counts['sizes']} runs of the originals, {counts['faults']} faults; "
        f"onnxruntime refused or crashed on {counts['refused']} more originals"
    )
    return int(bool(counts["faults"]))


if __name__ == "__main__":
    sys.exit(main())
