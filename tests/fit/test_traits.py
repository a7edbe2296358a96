"""Ops with a trait that Hexagon gets wrong are spelled without it, and still give onnxruntime's results."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.commands import npu_opt
from support.oracle import op_types, parse, run
from support.trait_cases import CASES, case

from xdsl_npu import api
from xdsl_npu.devices.traits import TRAITS
from xdsl_npu.dialects.npu.support.errors import FileError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(model, *flags):
    onnx.save(model, "in.onnx")
    outcome = npu_opt("in.onnx", "--device", "hexagon-v75", *flags, "-o", "out.onnx")
    assert outcome.status == 0, outcome.err
    return outcome.err, onnx.load("out.onnx")


@pytest.mark.parametrize("name", CASES)
def test_an_op_with_the_trait_is_refused_and_then_spelled(name):
    model, feed = case(name)
    report, _ = command(model, "--report", "device")
    assert "1 node on the host" in report and "what would help: --fit" in report
    notes, fitted = command(model, "--fit")
    assert "host" not in notes
    for got, wanted in zip(run(fitted, feed), run(model, feed), strict=True):
        np.testing.assert_allclose(got, wanted, 1e-4, 1e-5, strict=True)
    assert op_types(command(fitted, "--fit")[1]) == op_types(fitted)


def test_every_trait_has_a_case_and_a_line_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "devices.md").read_text()
    assert {name.split()[0] for name in CASES} == set(TRAITS)
    assert all(f"`{name}`" in manual for name in TRAITS)


def test_a_trait_of_another_op_is_an_error():
    Path("chip.toml").write_text(
        'format_version = 2\nname = "chip"\n[casts.native]\n[runs.ops]\nexp = { unless = ["overhang"] }'
    )
    with pytest.raises(
        FileError, match=r"exp.unless\[0\]: this op has no trait 'overhang'; it has far_below"
    ):
        api.load_device("chip.toml")


def test_equal_integers_with_other_scales_are_stored_apart():
    model = parse(
        """g (float[4] x) => (float[4] y) <uint8 a = {255}, uint8 b = {255}, float s = {0.5}, float t = {2}> {
        p = DequantizeLinear (a, s)  q = DequantizeLinear (b, t)  m = Mul (x, p)  y = Add (m, q) }""",
        19,
    )
    command(model, "-O3", "--partition", "unfitted")
    for fitted in command(model, "-O3", "--fit")[1], onnx.load("unfitted/0-device.onnx"):
        stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in fitted.graph.initializer}
        read = {node.input[0] for node in fitted.graph.node if node.op_type == "DequantizeLinear"}
        assert [stored[name] for name in read] == [255, 255]


def test_quantised_integers_are_moved_and_pooled_between_a_dq_and_a_q():
    model = parse(
        """g (float[1,2,4,4] x) => (float[2,9] y) <float s = {0.1}, uint8 z = {9}, int64[2] to = {2, 9}> {
        q = QuantizeLinear (x, s, z)  p = MaxPool <kernel_shape = [2, 2]> (q)  r = Reshape (p, to)
        y = DequantizeLinear (r, s, z) }""",
        19,
    )
    notes, fitted = command(model, "--fit")
    pair = ["QuantizeLinear", "DequantizeLinear"]
    assert op_types(fitted) == [*pair, "MaxPool", *pair, "Reshape", *pair] and "host" not in notes
    feed = {"x": np.random.default_rng(0).standard_normal((1, 2, 4, 4), np.float32)}
    np.testing.assert_array_equal(run(fitted, feed), run(model, feed))


def test_fitting_is_not_offered_for_an_output_that_is_a_constant():
    model = parse("g (float[2] x) => (float[2] y, float[2] c) <float[2] c = {1, 2}> { y = Relu (x) }", 19)
    report, _ = command(model, "--fit", "--report", "device")
    assert "it copies a constant" in report and "what would help" not in report


POSITIONS = """g (int64[1,4] mask) => (int64[1,4] y) <int64 axis = {1}> {
    sums = CumSum (mask, axis)  y = Mul (sums, mask) }"""


@pytest.mark.parametrize(
    ("sample", "is_mask"), [([1, 1, 1, 0], True), ([1, 2, 1, 0], False), ([0] * 4, False)]
)
def test_samples_show_that_an_input_is_a_mask(sample, is_mask):
    model, feed = parse(POSITIONS, 17), {"mask": np.int64([sample])}
    np.savez("sample.npz", **feed)
    notes, fitted = command(model, "--fit", "--calibrate", "sample.npz")
    assert ("'mask' holds only 0 and 1" in notes) == is_mask
    assert ("leaves 1 node to the host" in notes) != is_mask
    np.testing.assert_array_equal(run(fitted, feed), run(model, feed))
