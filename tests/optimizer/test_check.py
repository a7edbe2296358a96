"""`--check` against passes that are wrong on purpose."""

from dataclasses import dataclass

import numpy as np
import pytest
from support.commands import npu_opt

from xdsl_npu.dialects.npu import ConstantOp, TensorData
from xdsl_npu.dialects.npu.tensors.attributes import TensorAttr
from xdsl_npu.passes.base import NpuPass
from xdsl_npu.tools.optimizer import NpuOptMain

TEXT = """
func.func @main(%x: tensor<?x4xf32, #npu.dims<n>>) -> tensor<*xf32> {
  %early = npu.neg %x : tensor<*xf32>
  %gain = npu.constant dense<2.0> : tensor<f32>
  %scaled = npu.mul %early, %gain : tensor<*xf32>
  %late = npu.tanh %scaled : tensor<*xf32>
  func.return %late : tensor<*xf32>
}
"""


@dataclass(frozen=True)
class Nudge(NpuPass):
    name = "nudge"
    by: float = 0.0
    rounds: bool = False

    @property
    def is_exact(self):
        return not self.rounds

    def apply_to_graph(self, graph):
        for op in graph.walk() if graph.name == "func.func" else ():
            if isinstance(op, ConstantOp):
                op.properties["value"] = TensorAttr.of(
                    TensorData.of(np.asarray(op.data.array() + np.float32(self.by)))
                )


@pytest.fixture
def check(tmp_path, monkeypatch):
    original = NpuOptMain.register_all_passes

    def register(self):
        original(self)
        self.register_pass(Nudge.name, lambda: Nudge)

    monkeypatch.setattr(NpuOptMain, "register_all_passes", register)
    (tmp_path / "in.mlir").write_text(TEXT)
    return lambda *flags: npu_opt(tmp_path / "in.mlir", "-o", tmp_path / "out.mlir", *flags)


def test_right_passes_hold_at_two_sizes(check):
    outcome = check("-O3", "--check")
    assert outcome.status == 0
    assert "on 2 sets of inputs" in outcome.err


def test_a_wrong_pass_is_named_with_the_first_value_that_differs(check, tmp_path):
    outcome = check("-O2", "-p", "nudge{by=0.5},npu-fold", "--check")
    outcome.assert_refused(
        "nudge changed output 'result0'", "the first value that differs is %gain", "2.0 to 2.5"
    )
    assert not (tmp_path / "out.mlir").exists()


def test_an_exact_pass_may_not_round(check):
    check("-p", "nudge{by=0.000001}", "--check").assert_refused("nudge changed")
    assert check("-p", "nudge{by=0.000001 rounds=true}", "--check").status == 0


def test_a_rounding_pass_is_held_to_the_tolerance(check):
    flags = "-p", "nudge{by=0.01 rounds=true}", "--check"
    check(*flags).assert_refused("of the peak, where 0.0001 is allowed")
    assert check(*flags, "--tolerance", "0.01").status == 0


def test_given_inputs_are_the_ones_used(check, tmp_path):
    np.savez(tmp_path / "zeros.npz", arg0=np.zeros((3, 4), np.float32))
    np.savez(tmp_path / "ones.npz", arg0=np.ones((3, 4), np.float32))
    assert check("-p", "nudge{by=0.5}", "--check", tmp_path / "zeros.npz").status == 0
    check("-p", "nudge{by=0.5}", "--check", tmp_path / "ones.npz").assert_refused("ones.npz")


def test_seeded_inputs_grow_long_enough_for_audio():
    text = """
    func.func @main(%wave: tensor<?x1x?xf32, #npu.dims<batch, samples>>, %filter: tensor<1x1x400xf32>) -> tensor<*xf32> {
      %frames = npu.conv %wave, %filter {strides = [320]} : tensor<*xf32>
      func.return %frames : tensor<*xf32>
    }"""  # noqa: E501
    npu_opt("-O1", "--check", stdin=text.encode()).succeeded()
