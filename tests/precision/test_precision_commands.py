"""The two reports and bad samples, through npu-opt."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from support.commands import npu_opt
from support.models import minilm, minilm_inputs

NORM = """
func.func @main(%x: tensor<?x2xf32, #npu.dims<n>> {npu.name = "x"}) -> tensor<?x2xf32, #npu.dims<n>> {
  %w = npu.constant dense<[[1.1, 0.0], [0.0, 1.0]]> : tensor<2x2xf32>
  %a = npu.mat_mul %x, %w : tensor<?x2xf32, #npu.dims<n>> loc("project")
  %b = npu.mul %a, %a : tensor<?x2xf32, #npu.dims<n>> loc("square")
  %c = npu.sqrt %b : tensor<?x2xf32, #npu.dims<n>> loc("root")
  func.return %c : tensor<?x2xf32, #npu.dims<n>>
}"""
SAMPLE = np.array([[0.5, 400]], np.float32)


@pytest.fixture
def optimise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def optimise(text, *flags, status=0, **sample):
        (tmp_path / "in.mlir").write_text(text)
        np.savez("sample.npz", **sample or {"x": SAMPLE})
        outcome = npu_opt("in.mlir", "-o", "out.mlir", "--report-json", "report.json", *flags)
        assert outcome.status == status, outcome.err
        assert (tmp_path / "out.mlir").exists() == (status == 0)
        return outcome.err, None if status else json.loads((tmp_path / "report.json").read_text())

    return optimise


def test_the_precision_report_says_why_and_how_far_off(optimise):
    text, data = optimise(NORM, "--precision", "fp16", "--calibrate", "sample.npz", "--report", "precision")
    report = data["precision"]
    assert [(d["node"], d["dtype"], d["cause"]) for d in report["decisions"]] == [
        ("project", "f16", "matrix"),
        ("square", "f32", "overflow"),
        ("root", "f32", "overflow"),
    ]
    assert report["decisions"][1]["range"] == pytest.approx([0.55**2, 400**2])
    assert report["errors"] == {"result0": pytest.approx(abs(float(np.float16(1.1)) - 1.1) / 2 / 400, 1e-3)}
    assert "square  mul   0.303 to 1.6e+05  overflow: its result reaches 1.6e+05, past 65504" in text
    assert "nothing overflows on 1 sample" in text


def test_the_first_overflow_of_a_model_in_fp16(optimise):
    text, data = optimise(NORM.replace("f32", "f16"), "--calibrate", "sample.npz", "--report", "precision")
    assert "first overflow: square (npu.mul), on sample.npz, reaches 1.6e+05, which f16 can't hold" in text
    assert data["precision"]["first_overflow"]["node"] == "square"


def test_a_guard_flushed_to_zero_is_no_overflow(optimise):
    model = NORM.replace("f32", "f16").replace("npu.sqrt", "npu.log")
    flags = "--calibrate", "sample.npz", "--report", "precision"
    report = optimise(model, *flags, x=np.array([[1e-5, 1]], np.float32))[1]["precision"]
    assert (report["first_overflow"], report["first_not_finite"]["node"]) == (None, "root")


def test_a_model_that_cannot_run_is_reported_unmeasured(optimise):
    opaque = NORM.replace("npu.sqrt %b", 'npu.opaque %b {op_type = "Custom"}')
    text, data = optimise(opaque, "--precision", "fp16", "--report", "precision")
    assert "not measured: npu.opaque (node 'root'): can't run Custom" in text
    assert [d["cause"] for d in data["precision"]["decisions"]] == ["matrix", "overflow", "fixed"]


def test_the_device_report(optimise):
    text, data = optimise(
        """func.func @main(%x: tensor<4xi32>) -> tensor<4xbf16> {
          %a = npu.cast %x : tensor<4xbf16> loc("to float")
          %b = npu.add %a, %a : tensor<4xbf16>
          %c = npu.tanh %b : tensor<4xbf16>
          %d = npu.opaque %c {op_type = "Custom"} : tensor<4xbf16>
          func.return %d : tensor<4xbf16>
        }""",
        *("--device", "ascend910b", "--report", "device"),
    )
    report = data["device"]
    assert {name: tuple(places.values()) for name, places in report["ops"].items()} == {
        "npu.add": (0, 1, 0),
        "npu.cast": (2, 0, 1),
        "npu.opaque Custom": (0, 0, 1),
        "npu.tanh": (1, 0, 0),
    }
    assert (report["casts"]["added"], report["cast_bytes"]["added"]) == (2, 2 * 4 * (2 + 4))
    assert "on the host: the device has no cast from i32 to bf16\n  to float (npu.cast)" in text


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_check_holds_at_its_default_tolerance(optimise, precision):
    text, _ = optimise(NORM, "--precision", precision, "--device", "ascend950", "--narrow-io", "--check")
    assert "the results hold after each of 2 passes" in text


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"y": SAMPLE}, "there is no input 'y'; the inputs are: x"),
        ({"x": SAMPLE.T}, "input 'x' has shape [2, 1], but takes [n, 2]"),
        ({"x": SAMPLE.astype(np.int64)}, "input 'x' must have f32 elements, not int64"),
        ({"x": np.array([[1, np.nan]], np.float32)}, "has nan at [0, 1] of input 'x'"),
        ({"x": np.array([[-np.inf, 1]], np.float32)}, "has -inf at [0, 0] of input 'x'"),
    ],
)
def test_a_bad_sample_is_named(optimise, sample, message):
    text, _ = optimise(NORM, "--precision", "fp16", "--calibrate", "sample.npz", status=1, **sample)
    assert "the sample 'sample.npz'" in text
    assert message in text


@pytest.mark.model
def test_minilm_in_fp16_is_legal_only_after_auto_cast(tmp_path):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    half, legal = str(tmp_path / "half.onnx"), str(tmp_path / "legal.onnx")
    onnx.save(convert_float_to_float16(onnx.load(minilm()), keep_io_types=True), half)
    check = "-p", "npu-check-device{device=ascend910b}", "-o", str(tmp_path / "checked.onnx")
    npu_opt(half, *check).assert_refused("must compute in f32 on ascend910b, not in f16")
    npu_opt(half, "--device", "ascend910b", "-o", legal).succeeded()
    npu_opt(legal, *check).succeeded()
    sessions = [onnxruntime.InferenceSession(path) for path in (half, legal)]
    for inputs in (minilm_inputs(1, 8), minilm_inputs(3, 21)):
        expected, actual = (session.run(None, inputs)[0] for session in sessions)
        assert np.abs(actual - expected).max() <= 1e-2 * np.abs(expected).max()
