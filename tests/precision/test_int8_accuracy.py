"""The techniques that make int8 accurate: each helps, and smoothing leaves f32 results as they were."""

import json

import numpy as np
import pytest
from support.int8 import (
    attempt,
    counts,
    decibels,
    dequantized,
    feeds_of,
    fused,
    model_of,
    noise,
    quantised,
    sqnr,
)
from support.oracle import run

from xdsl_npu.analysis.histograms import Histogram
from xdsl_npu.analysis.moments import Moments
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.dialects.npu.core.verify import verify
from xdsl_npu.dialects.npu.dtypes import UI8
from xdsl_npu.dialects.npu.tensors.data import TensorData
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.interpreter import Interpreter
from xdsl_npu.passes.precision.int8.scheme import Scheme
from xdsl_npu.passes.precision.int8.smoothing import smooth
from xdsl_npu.passes.precision.int8.splitting import split_channels
from xdsl_npu.passes.precision.int8.weights import round_weight

LOUD = np.where(np.arange(16) % 8 == 3, 60, 1)
"""Two channels of sixteen are outliers."""
CONSTANTS = {
    "g": LOUD,
    "o": LOUD * 3,
    "b": noise(16),
    "w": noise(16, 16) / LOUD[:, None] / 4,
    "loud": noise(16, 16, seed=1) * LOUD / 4,
    "quiet": noise(16, 16, seed=2) / LOUD / 4,
    "loud_t": (noise(16, 16, seed=1) * LOUD / 4).T,
    "w_t": (noise(16, 16) / LOUD[:, None] / 4).T,
    "qkv": np.hstack([noise(16, 16, seed=n) * factor / 4 for n, factor in enumerate((1 / LOUD, LOUD, LOUD))]),
    "qkv_bias": np.hstack([noise(16) / LOUD, 2 * LOUD, LOUD]),
    "half": 0.5,
}
NORM = "n = LayerNormalization(x, g, o)"
LINEAR = "p = MatMul(n, w) y = Add(b, p)"
ATTENTION = """
    heads = Constant<value_ints=[1,-1,2,8]>() flat = Constant<value_ints=[1,-1,16]>()
    a = MatMul(x, qkv) c = Add(a, qkv_bias) q, k, v = Split<axis=2>(c)
    q1 = Reshape(q, heads) k1 = Reshape(k, heads) v1 = Reshape(v, heads)
    q2 = Transpose<perm=[0,2,1,3]>(q1) k2 = Transpose<perm=[0,2,3,1]>(k1) v2 = Transpose<perm=[0,2,1,3]>(v1)
    s = MatMul(q2, k2) h = Mul(s, half) e = {}(h) m = MatMul(e, v2)
    t = Transpose<perm=[0,2,1,3]>(m) n = Reshape(t, flat) """
CASES = {
    "norm": (f"{NORM} {LINEAR}", 0),
    "no bias to shift into": (f"{NORM} y = MatMul(n, w)", 0),
    "spelled norm": (f"m = Mul(x, g) n = Add(m, o) {LINEAR}", 0),
    "division": (f"t = Tanh(x) m = Mul(t, g) n = Div(m, half) {LINEAR}", 0),
    "relu": (f"a = MatMul(x, loud) r = Add(a, b) n = Relu(r) {LINEAR}", 0),
    "gate": (f"a = MatMul(x, loud) s = Sigmoid(x) n = Mul(s, a) {LINEAR}", 0),
    "gemm": (
        """f = Flatten<axis=2>(x) a = Gemm<transB=1>(f, loud_t, o) c = Gemm<transB=1>(a, w_t, b)
        s = Shape(x) y = Reshape(c, s)""",
        0,
    ),
    "attention": (ATTENTION.format("Softmax") + LINEAR, 0),
    "attention without softmax": (ATTENTION.format("Tanh") + LINEAR, 0),
    "skip connection": (f"{NORM} p = MatMul(n, w) a = Add(p, b) s = Add(a, n) y = Div(s, g)", 1),
    "another reader": (f"{NORM} p = MatMul(n, w) d = Div(n, g) y = Sub(p, d)", 1),
    "nothing to fold into": (f"m = Mul(x, g) n = Abs(m) {LINEAR}", 1),
}


def smoothed(model, feeds):
    module = from_proto(model)
    interpreter = Interpreter(entry_function(module))
    smooth(module, Scheme(UI8), lambda observer: [interpreter.run(feed, observer) for feed in feeds])
    verify(module)
    return to_proto(module)


def model_for(body):
    used = {name: array for name, array in CONSTANTS.items() if f" {name})" in body or f"{name}," in body}
    return model_of(f"g (float[1,N,16] x) => (float[1,N,16] y) {{ {body} }}", **used)


@pytest.mark.parametrize("name", CASES)
def test_smoothing_keeps_the_results_and_tames_outliers(tmp_path, name):
    body, added = CASES[name]
    model, feeds, others = model_for(body), feeds_of(1, 32, 16, count=16), feeds_of(1, 9, 16, seed=2)
    even = smoothed(model, feeds)
    assert sqnr(model, even, others) > 100
    assert counts(even.graph) - counts(model.graph) == ({"Mul": added} if added else {})
    assert sqnr(model, quantised(tmp_path, model, feeds), others) > 24


def test_smoothing_leaves_a_shared_weight_alone():
    model = model_for(f"{NORM} p = MatMul(n, w) t = Tanh(x) q = MatMul(t, w) y = Add(p, q)")
    assert sum(t.dims == [16, 16] for t in smoothed(model, feeds_of(1, 32, 16)).graph.initializer) == 1


def test_probabilities_get_8_bits_only_on_request(tmp_path):
    model, feeds = model_for(CASES["attention"][0]), feeds_of(1, 32, 16)
    assert "'m' isn't quantised, as it reads a softmax" in attempt(tmp_path, model, feeds).err
    usual = counts(quantised(tmp_path, model, feeds).graph)["QuantizeLinear"]
    for flags, precision in (
        (("--narrow-op", "MatMul"), "int8"),
        (("--narrow-node", "m"), "int8"),
        ((), "int16x8"),
    ):
        result = quantised(tmp_path, model, feeds, *flags, precision=precision)
        assert counts(result.graph)["QuantizeLinear"] == usual + 2


@pytest.mark.parametrize("features", [40, 900])
def test_rounding_against_the_layers_error_beats_the_nearest(features):
    rows = noise(3000, 8) @ noise(8, features) + noise(3000, features) / 4 + 5
    (moments := Moments(features)).include(rows[:2000])
    weight = noise(features, 12)

    def quality(*arguments):
        integers, grid, drift = round_weight(TensorData.of(weight), 1, 0, *arguments)
        restored = rows[2000:] @ (integers.array() * grid.scale) + (0 if drift is None else drift)
        return decibels(rows[2000:] @ weight, restored)

    assert quality(moments, True) > quality() + 8


def test_a_constant_input_is_no_obstacle(tmp_path):
    model, feeds = model_for(f"n = Identity(x) {LINEAR}"), [{"x": np.full((1, 50, 16), 1234.567, "f")}] * 3
    assert decibels(run(model, feeds[0])[0], run(quantised(tmp_path, model, feeds), feeds[0])[0]) > 35


def test_convolutions_are_equalised_through_relu_and_max_pool(tmp_path):
    loud = np.where(np.arange(32) == 3, 60, 1)
    model = model_of(
        """g (float[1,4,N] x) => (float[1,8,M] y) {
            a = Conv(x, u, c) r = Relu(a) p = MaxPool<kernel_shape=[2]>(r) y = Conv<pads=[1,1]>(p, v) }""",
        u=noise(32, 4, 3) * loud[:, None, None],
        c=noise(32) * loud,
        v=noise(8, 32, 3) / loud[:, None],
    )
    feeds, others = feeds_of(1, 4, 200), feeds_of(1, 4, 30, seed=2)
    even = smoothed(model, feeds)
    assert sqnr(model, even, others) > 100 and counts(even.graph) == counts(model.graph)
    assert sqnr(model, quantised(tmp_path, model, feeds), others) > 27


def test_a_patch_embedding_keeps_its_result_in_f32(tmp_path):
    graph = "g (float[1,3,8,8] x) => (float[1,5,2,2] y) { y = Conv<strides=[4,4]>(x, w) }"
    ops = counts(quantised(tmp_path, model_of(graph, w=noise(5, 3, 4, 4)), feeds_of(1, 3, 8, 8)).graph)
    assert (ops["QuantizeLinear"], ops["DequantizeLinear"]) == (1, 2)


def test_smoothing_leaves_a_gelu_that_onnxruntime_fuses(tmp_path):
    model = model_for(f"""one = Constant<value_float=1.0>() root = Constant<value_float=1.41421356>()
        a = MatMul(x, loud) d = Div(a, root) e = Erf(d) s = Add(e, one)
        m = Mul(a, s) n = Mul(m, half) {LINEAR}""")
    result = quantised(tmp_path, model, feeds := feeds_of(1, 32, 16))
    assert fused(tmp_path, result)["Gelu"] == 1 and sqnr(model, result, feeds) > 28


MASSIVE = np.where(np.arange(512) == 7, 40, 1)
"""One hidden channel is loud, and has large weights too."""
HIDDEN = {
    "relu": ("a = MatMul(x, up) c = Add(a, b) h = Relu(c) y = MatMul(h, down)", True),
    "gate": ("a = MatMul(x, up) g = MatMul(x, gate) s = Sigmoid(g) h = Mul(s, a) y = MatMul(h, down)", True),
    "gemm": ("a = Gemm<transB=1>(x, up_t, b) h = Mul(a, b) y = Gemm<transB=1>(h, down_t)", True),
    "not elementwise": ("a = MatMul(x, up) s = Softmax(a) h = Mul(s, a) y = MatMul(h, down)", False),
    "another reader": (
        "a = MatMul(x, up) h = Relu(a) p = MatMul(h, down) m = ReduceMean(a) y = Add(p, m)",
        False,
    ),
    "shared weight": ("a = MatMul(x, up) g = MatMul(x, up) h = Mul(g, a) y = MatMul(h, down)", False),
    "no outlier": ("a = MatMul(x, up) h = Relu(a) y = MatMul(h, even)", False),
}


def hidden_layer(name):
    body, up, down = HIDDEN[name][0], noise(16, 512) * MASSIVE, noise(512, 8) * MASSIVE[:, None]
    weights = {"up": up, "up_t": up.T, "down": down, "down_t": down.T}
    weights |= {"gate": noise(16, 512, seed=1), "b": noise(512), "even": noise(512, 8)}
    used = {key: array for key, array in weights.items() if f" {key})" in body or f" {key}," in body}
    return model_of(f"g (float[N,16] x) => (float[N,8] y) {{ {body} }}", **used)


@pytest.mark.parametrize("name", HIDDEN)
def test_splitting_channels_keeps_the_results_and_adds_no_op(name):
    module = from_proto(model := hidden_layer(name))
    split_channels(entry_function(module), Scheme(UI8))
    verify(module)
    split = to_proto(module)
    assert any(544 in tensor.dims for tensor in split.graph.initializer) == HIDDEN[name][1]
    assert sqnr(model, split, feeds_of(9, 16)) > 100 and counts(split.graph) == counts(model.graph)


def test_a_split_channel_leaves_the_other_weights_finer_steps(tmp_path):
    model = hidden_layer("relu")
    result = quantised(tmp_path, model, feeds_of(64, 16), precision="int16x8")
    integers = dequantized(result, "MatMul", 1)[1][0]
    assert len(integers) == 544 and np.median(np.abs(integers)) > 8
    assert sqnr(model, result, feeds_of(9, 16, seed=2)) > 35


def test_a_split_channel_is_smoothed_again_and_leaves_the_other_rows_finer_steps(tmp_path, monkeypatch):
    up, down = noise(16, 512), noise(512, 8)
    up[0], up[:, 7] = 0, 0
    up[0, 7], down[7] = 1e4, 5 * down[7]
    graph = f"g (float[N,16] x) => (float[N,8] y) {{ {HIDDEN['relu'][0]} }}"
    model = model_of(graph, up=up, down=down, b=np.where(np.arange(512) == 7, -1000, 0))
    samples, quiet = feeds_of(256, 16), feeds_of(32, 16, seed=2)
    for feed in (*samples, *quiet):
        feed["x"][:, 0] = 0
    for feed in samples:
        feed["x"][::16, 0] = 1
    twice = sqnr(model, quantised(tmp_path, model, samples), quiet)
    monkeypatch.setattr("xdsl_npu.passes.precision.int8.quantize.smooth_again", lambda *_: None)
    once = sqnr(model, quantised(tmp_path, model, samples), quiet)
    assert twice > once + 3, (once, twice)


def test_a_residual_terms_grid_leaves_out_what_the_relu_drops(tmp_path):
    model = model_of(
        """g (float[1,4,N] x) => (float[1,4,N] y) {
            a = Conv(x, u, deep) b = Conv(x, v) s = Add(a, b) y = Relu(s) }""",
        u=noise(4, 4, 1), v=noise(4, 4, 1, seed=1), deep=[-500, 0, 0, 0],
    )  # fmt: skip
    report = tmp_path / "report.json"
    result = quantised(tmp_path, model, feeds_of(1, 4, 99), "--report", "precision", "--report-json", report)
    assert sqnr(model, result, feeds_of(1, 4, 30, seed=2)) > 30
    assert min(layer["sqnr"] for layer in json.loads(report.read_text())["precision"]["layers"]) > 25


def test_moments_of_many_features_are_their_mean_products():
    rows, moments = noise(40, 900), Moments(900)
    moments.include(rows[:25])
    moments.include(rows[25:])
    assert len(moments.blocks) == 2
    for index, block in enumerate(moments.blocks):
        np.testing.assert_allclose(
            moments.mean_products(index), rows.T[block] @ rows[:, block] / 40, atol=1e-5
        )


def test_a_range_has_room_where_the_samples_are_of_few_kinds():
    varied, alike = Histogram(), Histogram()
    for peak in (1, 3) * 8:
        varied.include(np.float32([0, peak]))
        alike.include(np.float32([0, 3]))
    assert varied.expected_range() == (0, 2 + 3 * 1) and alike.expected_range() == alike.range()
