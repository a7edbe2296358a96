"""`--help`: its groups, its examples, and the abbreviations of released flags."""

import os
import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from support.commands import npu_diff, npu_opt, npu_run
from support.small_models import X, model_of, value, weight
from xdsl.xdsl_opt_main import xDSLOptMain

from xdsl_npu.tools import runner
from xdsl_npu.tools.optimizer import NpuOptMain

COMMANDS = {"npu-opt": npu_opt, "npu-run": npu_run, "npu-diff": npu_diff}
RELEASED = {
    "npu-opt": """
        allow-unregistered-dialect calibrate check device dim disable-pass disable-verify fold-budget
        freeze-defaults frontend help narrow-io narrow-node narrow-op no-excess-precision
        no-implicit-module opset output-file parsing-diagnostics passes precision print-between-passes
        print-debuginfo print-no-properties print-op-generic profile report report-json shrink
        split-input-file syntax-highlight target time-passes tolerance verify-diagnostics verify-each
        version wide-node wide-op""",
    "npu-run": "function help inputs outputs repeat trace",
}


def groups_of(command):
    """The text under each title of the help."""
    text = COMMANDS[command]("--help").succeeded()
    return dict(re.findall(r"^(\w[^\n]*):\n((?: [^\n]*\n|\n)*)", text, re.M))


@pytest.mark.parametrize("command", COMMANDS)
def test_each_group_has_an_example_that_runs_and_uses_its_flags(command):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["hidden"]), helper.make_node("Erf", ["hidden"], ["y"])]
    weights = [onnx.numpy_helper.from_array(weight() / 900, "w")]
    onnx.save(model_of(nodes, [value("x", "batch", 32)], [value("y", "batch", 16)], weights), "model.onnx")
    os.mkdir("samples")
    for path in ("inputs.npz", "samples/0.npz"):
        np.savez(path, x=X)
    npu_opt("model.onnx", "--precision", "fp16", "-o", "fp16.onnx").succeeded()
    groups = groups_of(command)
    assert set(re.findall(r"--[\w-]+", groups.pop("options"))) <= {"--help", "--version"}
    assert len(groups) >= 2
    for text in groups.values():
        example, _, flags = text.partition("\n")
        prompt, name, *arguments = shlex.split(example)
        assert (prompt, name) == ("$", command)
        assert any(
            f" {word[:2] if word[1] == 'O' else word} " in flags for word in arguments if word[0] == "-"
        )
        outcome = COMMANDS[command](*arguments)
        assert outcome.status == 0 and "changed nothing" not in outcome.err, (example, outcome.err)


def test_each_flag_of_xdsl_opt_is_kept_and_explained():
    shown = npu_opt("--help").out
    assert all(action.help for action in NpuOptMain(args=[])._parser._actions)
    ours = vars(NpuOptMain(args=[]).args)
    for name, default in vars(xDSLOptMain(args=[]).args).items():
        assert name in ("input_file", "passes") or f"--{name.replace('_', '-')}" in shown
        assert ours[name] == default or name == "passes"


def test_the_passes_are_listed_apart():
    listed = npu_opt("--list-passes").succeeded().split()
    assert sorted(listed) == sorted(xDSLOptMain(args=[]).available_passes)
    assert listed[0].startswith("npu-") and "canonicalize" not in npu_opt("--help").out


@pytest.mark.parametrize("command", RELEASED)
def test_each_abbreviation_of_a_released_flag_still_means_it(command):
    parser = NpuOptMain(args=[])._parser if command == "npu-opt" else runner.argument_parser()
    actions, released = parser._option_string_actions, [f"--{name}" for name in RELEASED[command].split()]
    for flag in released:
        for prefix in (flag[:end] for end in range(3, len(flag))):
            if [other for other in released if other.startswith(prefix)] == [flag]:
                (meant,) = [prefix] if prefix in actions else [f for f in actions if f.startswith(prefix)]
                assert actions[meant].dest == actions[flag].dest, prefix


def test_the_kept_abbreviations_act():
    gate = Path(__file__).parents[2] / "examples" / "gate.mlir"
    assert "check: the results hold" in npu_opt(gate, "-O1", "--che").err
    assert "error" in npu_opt("--par", stdin=b"nonsense").succeeded()
