"""`npu.kernel` is verified, and every other pass, report and command copes with it."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import npu_opt, npu_run

from xdsl_npu import api

TEXT = """func.func @main(%x: !t, %w: tensor<8x8xf32>) -> !t {
  %half = npu.constant dense<0.5> : tensor<f32>
  %p = npu.mat_mul %x, %w : !t loc("product"("p"))
  %scaled = npu.mul %p, %half : !t loc("scale"("scaled"))
  %g = npu.gelu %scaled : !t loc("gelu"("g"))
  %t = npu.transpose %w : tensor<8x8xf32> loc("turn"("t"))
  %u = npu.add %t, %half : tensor<8x8xf32> loc("shift"("u"))
  %q = npu.mat_mul %g, %u : !t loc("again"("q"))
  func.return %q : !t
}"""
ANY_SHAPE = Path(__file__).parents[1] / "formats" / "v1" / "device.toml"
FORM = "npu-form-kernels{device=ascend910b}"


@pytest.fixture(scope="module")
def formed():
    return npu_opt("-p", FORM, stdin=TEXT.replace("!t", "tensor<4x8xf32>").encode()).succeeded().encode()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("npu.yield %x", "outside its scope"),
        ("npu.yield %a, %a", "the body must yield 1 value, not 2"),
        ("%b = arith.negf %a : tensor<2xf32>\nnpu.yield %b", "the body holds arith.negf"),
        ("%t = npu.after_all %a : !npu.token\nnpu.yield %a", "control edge, which belongs on the kernel"),
        ("%b = npu.cast %a : tensor<2xf16>\nnpu.yield %b", "f16"),
        ("%b = npu.concat %a, %a {axis = 0} : tensor<4xf32>\nnpu.yield %b", "4"),
    ],
)
def test_a_malformed_kernel_is_refused(body, message):
    kernel = f"%y = npu.kernel %x : tensor<2xf32> {{\n^bb0(%a: tensor<2xf32>):\n{body}\n}}"
    with pytest.raises(api.NpuError, match=message):
        api.verify(api.parse(f"func.func @main(%x: tensor<2xf32>) {{\n{kernel}\nfunc.return\n}}"))


@pytest.mark.parametrize(
    "flags",
    [
        "-O3",
        "-p canonicalize,cse,dce",
        "-p npu-form-loads,npu-inline",
        "--device ascend910b --fit --profile",
        "--report summary --report shapes --report precision",
        "--device ascend910b --report loads --report device",
    ],
)
def test_kernels_stay_where_nothing_in_them_has_to_change(formed, flags):
    outcome = npu_opt(*flags.split(), "--check", stdin=formed)
    assert outcome.status == 0, outcome.err
    assert outcome.out.count("npu.kernel") == 3 and "host" not in outcome.err.replace("promoted  host", "")


@pytest.mark.parametrize(
    ("flags", "left", "gone"),
    [
        ("--opset 17", 2, "npu.gelu"),
        ("--without-op Gelu", 2, "npu.gelu"),
        ("--precision fp16", 0, "npu.mat_mul %x, %w"),
        ("--device hexagon-v75 --fit", 0, "npu.kernel"),
    ],
)
def test_a_pass_opens_the_kernels_that_it_must_change_and_says_so(formed, flags, left, gone):
    outcome = npu_opt(*flags.split(), "--check", stdin=formed)
    assert outcome.status == 0, outcome.err
    assert outcome.out.count("npu.kernel") == left and gone not in outcome.out
    assert f"opened or removed {3 - left} kernel" in outcome.err


def test_a_narrow_op_in_a_kernel_is_still_promoted():
    narrow = npu_opt("-p", FORM, stdin=TEXT.replace("!t", "tensor<4x8xf32>").replace("f32", "bf16").encode())
    check = "npu-check-device{device=ascend910b}"
    assert "must compute in f32" in npu_opt("-p", check, stdin=narrow.out.encode()).err
    assert "npu.cast" in npu_opt("--device", "ascend910b", "-p", check, stdin=narrow.out.encode()).succeeded()


def test_fixing_a_size_reaches_into_kernels():
    text = TEXT.replace("!t", "tensor<?x8xf32, #npu.dims<n>>")
    symbolic = npu_opt("-p", f'npu-form-kernels{{device="{ANY_SHAPE}"}}', stdin=text.encode()).succeeded()
    assert "npu.kernel" in symbolic
    assert "?" not in npu_opt("--dim", "n=3", "--check", stdin=symbolic.encode()).succeeded()


def test_export_keeps_the_names_of_the_nodes(formed, tmp_path):
    npu_opt("--check", "--check-with", "onnxruntime", "-o", tmp_path / "m.onnx", stdin=formed).succeeded()
    nodes = {node.name: node.output[0] for node in onnx.load(tmp_path / "m.onnx").graph.node}
    assert nodes == {
        "product": "p",
        "scale": "scaled",
        "gelu": "g",
        "turn": "t",
        "shift": "u",
        "again": "result0",
    }


def test_lowering_drawing_and_partitioning(formed, tmp_path):
    assert "npu." not in npu_opt("-p", "npu-to-linalg", stdin=formed).succeeded()
    assert npu_opt("-t", "npu-dot", stdin=formed).succeeded().count('label="npu.kernel body"') == 3
    npu_opt("--device", "ascend910b", "--partition", tmp_path / "parts", "--check", stdin=formed).succeeded()
    assert [path.name for path in (tmp_path / "parts").glob("*.onnx")] == ["0-device.onnx"]


def test_the_summary_counts_the_work_in_kernels(formed, tmp_path):
    npu_opt("--report-json", tmp_path / "r.json", stdin=formed).succeeded()
    after = json.loads((tmp_path / "r.json").read_text())["summary"]["after"]
    assert after["multiply_accumulates"] == 2 * 4 * 8 * 8 and after["ops"]["npu.mat_mul"] == 2


def test_a_trace_has_a_slice_for_each_kernel_within_the_step(formed, tmp_path):
    npu_opt("--profile", "-o", tmp_path / "m.mlir", stdin=formed).succeeded()
    np.savez(tmp_path / "in.npz", arg0=np.ones((4, 8), "f"), arg1=np.ones((8, 8), "f"))
    npu_run(tmp_path / "m.mlir", "--inputs", tmp_path / "in.npz", "--trace", tmp_path / "t.json").succeeded()
    slices = [e for e in json.loads((tmp_path / "t.json").read_text())["traceEvents"] if e.get("cat") == "op"]
    kernels = {
        event["name"]: event["args"]["step"] for event in slices if event["args"]["op"] == "npu.kernel"
    }
    assert kernels == {"kernel product": 1, "kernel turn": 1, "kernel again": 1}
