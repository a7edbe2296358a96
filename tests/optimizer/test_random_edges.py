"""The first seeds of `make fuzz`, and that its runner sees a fault when there is one."""

import multiprocessing
import os
import signal

import numpy as np
import onnx
import pytest
from support import random_runner
from support.random_checks import Flags, assert_same, faults_of, graph_of, runs_of

needs_fork = pytest.mark.skipif(
    multiprocessing.get_all_start_methods()[0] != "fork", reason="the workers must inherit a patch"
)


@pytest.mark.parametrize("first", range(0, 120, 10))
def test_random_graphs_keep_their_results(first):
    checked = 0
    for seed in range(first, first + 10):
        graph = graph_of(seed)
        if runs := list(runs_of(graph)):
            assert faults_of(seed, graph, runs) == [], f"seed {seed}"
            checked += 1
    assert checked >= 8


@pytest.mark.parametrize(
    ("got", "want"),
    [(2**62, 2**62 + 1), (np.nan, 1.0), (np.inf, 1e308), (np.inf, -np.inf), (1, 1.0), ([1], [[1]])],
)
def test_no_tolerance_hides_these(got, want):
    with pytest.raises(AssertionError):
        assert_same("y", np.array(got), np.array(want), 1e-4)


@needs_fork
def test_the_runner_prints_and_saves_a_wrong_result(monkeypatch, tmp_path, capsys):
    def counted(flags, model):
        wrong = onnx.ModelProto.FromString(model.SerializeToString())
        name = wrong.graph.output[0].name
        for node in wrong.graph.node:
            for names in (node.input, node.output):
                names[:] = ["right" if other == name else other for other in names]
        wrong.graph.node.append(onnx.helper.make_node("Size", ["right"], [name]))
        return wrong

    monkeypatch.setattr(Flags, "apply", counted)
    assert random_runner.main(["4:5", "--write", str(tmp_path)]) == 1
    line, counts = capsys.readouterr().out.splitlines()
    assert line.startswith("seed 4: -O3: ")
    assert counts.startswith("1 graphs, ") and "1 faults" in counts
    assert len(onnx.load(tmp_path / "4.onnxtxt").graph.output) == 1


@needs_fork
def test_a_crash_is_a_fault_only_once_the_original_has_run(monkeypatch):
    def crashing_at(victim, function):
        def step(seed, *others):
            if seed == victim:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(seed, *others)

        return step

    monkeypatch.setattr(random_runner, "graph_of", crashing_at(0, graph_of))
    monkeypatch.setattr(random_runner, "faults_of", crashing_at(1, faults_of))
    outcomes = [(seed, bool(sizes), faults) for seed, sizes, faults in random_runner.outcomes(range(3), 1)]
    assert outcomes == [(0, False, []), (1, True, ["crashes with status -9"]), (2, True, [])]
