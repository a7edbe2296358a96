"""npu-quantize writes units that onnxruntime fuses, and avoids the known traps."""

import numpy as np
import onnx
import pytest
from support.commands import npu_opt
from support.int8 import attempt, counts, dequantized, feeds_of, fused, model_of, noise, quantised, sqnr
from support.oracle import run

from xdsl_npu import api
from xdsl_npu.analysis.histograms import Histogram


def product(opset=17):
    return model_of("g (float[N,16] x) => (float[N,6] y) { y = MatMul(x, w) }", opset, w=noise(16, 6))


def test_onnxruntime_runs_a_residual_network_on_integers(tmp_path):
    model = model_of(
        """g (float[1,3,H,W] x) => (float[1,5] y) {
            a = Conv<pads=[1,1,1,1]>(x, w1, b1)  r = Relu(a)  p = MaxPool<kernel_shape=[2,2]>(r)
            c = Conv<pads=[1,1,1,1]>(p, w2, b1)  s = Add(c, p)  t = Relu(s)
            m = GlobalAveragePool(t)  f = Flatten(m)  y = Gemm<transB=1>(f, w3, b3) }""",
        w1=noise(8, 3, 3, 3), w2=noise(8, 8, 3, 3) / 8, w3=noise(5, 8), b1=noise(8), b3=noise(5),
    )  # fmt: skip
    result = quantised(tmp_path, model, feeds_of(1, 3, 8, 8) + feeds_of(1, 3, 12, 5), "--check")
    ops = fused(tmp_path, result)
    assert (ops["QLinearConv"], ops["QLinearAdd"], ops["QGemm"], ops["QuantizeLinear"]) == (2, 1, 1, 1)
    assert sqnr(model, result, feeds_of(1, 3, 9, 9, seed=2)) > 30


@pytest.mark.parametrize(
    ("node", "x", "w", "axis", "y"),
    [
        ("ConvTranspose(x, w, b)", (1, 6, 4, 4), (6, 6, 2, 2), 1, "1,6,5,5"),
        ("ConvTranspose<group=2>(x, w, b)", (1, 6, 4, 4), (6, 3, 2, 2), 1, "1,6,5,5"),
        ("Conv<group=6>(x, w, b)", (1, 6, 9), (6, 1, 3), 0, "1,6,7"),
        ("Conv<strides=[2], dilations=[2]>(x, w, b)", (2, 6, 9), (6, 6, 3), 0, "2,6,3"),
        ("Gemm<transB=1>(x, w, b)", (9, 6), (6, 6), 0, "9,6"),
        ("Gemm<transA=1>(x, w, b)", (6, 9), (6, 6), 1, "9,6"),
        ("Gemm<alpha=2.0, beta=0.5>(x, w, b)", (9, 6), (6, 6), 1, "9,6"),
    ],
)
def test_each_output_channel_has_its_own_scale(tmp_path, node, x, w, axis, y):
    spread = np.geomspace(1e-3, 1, w[axis])
    weight = np.moveaxis(np.moveaxis(noise(*w), axis, -1) * spread, -1, axis)
    graph = f"g (float[{','.join(map(str, x))}] x) => (float[{y}] y) {{ y = {node} }}"
    model, feeds = model_of(graph, w=weight, b=noise(6) / 4), feeds_of(*x)
    result = quantised(tmp_path, model, feeds)
    [(integers, scale, _)] = dequantized(result, model.graph.node[0].op_type, 1)
    assert integers.dtype == np.int8
    np.testing.assert_allclose(
        scale, np.abs(np.moveaxis(weight, axis, 0)).reshape(w[axis], -1).max(1) / 127, 1e-5
    )
    assert sqnr(model, result, feeds) > 28


@pytest.mark.parametrize("precision", ["int8", "int16x8"])
@pytest.mark.parametrize("size", [1e-9, 0])
def test_a_bias_beside_tiny_weights_fits_int32(tmp_path, precision, size):
    weight = noise(4, 8) * np.array([[size], [1], [size], [1]])
    graph = "g (float[N,8] x) => (float[N,4] y) { y = Gemm<transB=1>(x, w, b) }"
    model, feeds = model_of(graph, w=weight, b=[50, 1, -70, 0]), feeds_of(8, 8)
    result = quantised(tmp_path, model, feeds, precision=precision)
    [(bias, scale, _)] = dequantized(result, "Gemm", 2)
    assert bias.dtype == np.int32 and np.abs(bias).max() <= 2**30
    np.testing.assert_array_equal(
        scale, dequantized(result, "Gemm", 0)[0][1] * dequantized(result, "Gemm", 1)[0][1]
    )
    np.testing.assert_allclose(run(result, feeds[0])[0][:, ::2], [[50, -70]] * 8, 1e-4)


@pytest.mark.parametrize(
    "tail", ["y = Identity(c)", "p, q = Split<axis=1>(c) k = Conv(q, e) y = Concat<axis=1>(p, k)"]
)
def test_boxes_and_scores_in_one_concat_keep_their_own_scales(tmp_path, tail):
    model = model_of(
        f"""g (float[1,4,9] x) => (float[1,8,9] y) {{
            boxes = Conv(x, w) scores = Conv(x, v) c = Concat<axis=1>(boxes, scores) {tail} }}""",
        w=300 * noise(4, 4, 1), v=noise(4, 4, 1, seed=1) / 4, e=np.eye(4)[..., None],
    )  # fmt: skip
    feeds = feeds_of(1, 4, 9)
    assert sqnr(model, quantised(tmp_path, model, feeds), feeds, lambda outputs: outputs[0][:, 4:]) > 28


def test_a_concat_of_like_ranges_shares_one_scale(tmp_path):
    model = model_of(
        """g (float[1,4,9] x) => (float[1,2,9] y) {
            a = Conv(x, w) b = Conv(x, v) c = Concat<axis=1>(a, b) y = Conv(c, u) }""",
        w=noise(4, 4, 1), v=noise(4, 4, 1, seed=1), u=noise(2, 8, 1),
    )  # fmt: skip
    result = quantised(tmp_path, model, feeds := feeds_of(1, 4, 9))
    reads = [
        dequantized(result, "Concat", 0)[0],
        dequantized(result, "Concat", 1)[0],
        dequantized(result, "Conv", 0)[2],
    ]
    assert len({(float(scale), int(zero)) for _, scale, zero in reads}) == 1
    assert sqnr(model, result, feeds) > 28


@pytest.mark.parametrize(
    "sentinel", [-1e4, -65504, -1e9, -3.4028235e38, 3.4028235e38, -np.inf, np.inf, np.nan]
)
def test_a_sentinel_sets_no_range(sentinel):
    plain, masked = Histogram(), Histogram()
    plain.include(noise(1000))
    masked.include(np.concatenate([noise(1000), noise(3000) + np.float32(sentinel)]))
    assert masked.has_sentinels and not plain.has_sentinels
    assert masked.range() == plain.range()


def test_large_ordinary_numbers_are_no_sentinels():
    data = np.random.default_rng(0).laplace(size=400_000).astype(np.float32) * 1e4
    (histogram := Histogram()).include(data)
    low, high = histogram.range()
    assert 1.01 * data.min() < low <= data.min() and data.max() <= high < 1.01 * data.max()
    assert not histogram.has_sentinels


@pytest.mark.parametrize("mask", [-1e4, -3.4028235e38, -np.inf])
def test_attention_under_a_mask(tmp_path, mask):
    model = model_of(
        """g (float[8,16] x) => (float[8,16] y) {
            q = MatMul(x, w) k = Transpose(x) s = MatMul(q, k)
            m = Add(s, mask) p = Softmax(m) y = MatMul(p, x) }""",
        w=noise(16, 16) / 16, mask=np.triu(np.full((8, 8), mask), 1),
    )  # fmt: skip
    result = quantised(tmp_path, model, feeds := feeds_of(8, 16), "--narrow-op", "MatMul")
    assert counts(result.graph)["QuantizeLinear"] >= 3 and sqnr(model, result, feeds) > 28


@pytest.mark.parametrize("made", ["Log(x)", "Div(x, zero)"])
def test_a_layer_that_meets_nan_or_infinity_stays_in_f32(tmp_path, made):
    graph = f"""g (float[N,16] x) => (float[N,6] y, float[N,6] z) {{
        y = MatMul(x, w) l = {made} z = MatMul(l, w) }}"""
    model, feeds = model_of(graph, w=noise(16, 6), zero=0), feeds_of(4, 16)
    assert (
        "'z' isn't quantised, as it meets a mask, an infinity or NaN" in attempt(tmp_path, model, feeds).err
    )
    result = onnx.load(tmp_path / "out.onnx")
    np.testing.assert_array_equal(run(result, feeds[0])[1], run(model, feeds[0])[1])
    assert 28 < sqnr(model, result, feeds) < 60


def test_a_shared_weight_is_stored_once_for_each_axis(tmp_path):
    model = model_of(
        """g (float[N,32] x) => (float[N,32] y) {
            a = MatMul(x, w) r = Tanh(a) b = MatMul(r, w) y = Gemm<transB=1>(b, w) }""",
        w=noise(32, 32) / 6,
    )
    result = quantised(tmp_path, model, feeds := feeds_of(8, 32))
    assert [t.data_type for t in result.graph.initializer if t.dims == [32, 32]] == [
        onnx.TensorProto.INT8
    ] * 2
    assert sqnr(model, result, feeds) > 28


def test_a_tied_embedding_table_leaves_no_floats(tmp_path):
    graph = "g (int64[N] x) => (float[N,200] y) { e = Gather(w, x) t = Transpose(w) y = MatMul(e, t) }"
    model, feeds = model_of(graph, w=noise(200, 32)), [{"x": np.arange(n, 200, 3)} for n in range(3)]
    result = quantised(tmp_path, model, feeds)
    assert not [
        t for t in result.graph.initializer if len(t.dims) == 2 and t.data_type == onnx.TensorProto.FLOAT
    ]
    assert sqnr(model, result, feeds) > 30


def test_regions_are_quantised_where_samples_reach_them(tmp_path):
    model = model_of(
        """g (float[4,8] x, bool c) => (float[4,8] y) <int64 n = {3}, bool on = {1}> {
            h = Loop(n, on, x) <body = b (int64 i, bool go, float[4,8] s) => (bool more, float[4,8] t) {
                more = Identity(go) p = MatMul(s, w) t = Tanh(p) }>
            y = If(c) <then_branch = t () => (float[4,8] a) { a = MatMul(h, w) },
                       else_branch = e () => (float[4,8] rare) { e = Exp(h) rare = MatMul(e, v) }> }""",
        w=noise(8, 8) / 3, v=noise(8, 8, seed=1),
    )  # fmt: skip
    feeds = [feed | {"c": np.array(True)} for feed in feeds_of(4, 8)]
    assert "'rare' isn't quantised, as no sample reaches it" in attempt(tmp_path, model, feeds).err
    result = onnx.load(tmp_path / "out.onnx")
    assert counts(result.graph)["DequantizeLinear"] == 4
    assert sqnr(model, result, [*feeds, feeds[0] | {"c": np.array(False)}]) > 25


@pytest.mark.parametrize(
    ("precision", "opset", "dtype"), [("int8", 13, np.uint8), ("int16x8", 21, np.uint16)]
)
def test_the_opset_rises_as_far_as_needed(tmp_path, precision, opset, dtype):
    model, feeds = product(11), feeds_of(8, 16)
    result = quantised(tmp_path, model, feeds, "--check-with", "onnxruntime", precision=precision)
    assert result.opset_import[0].version == opset and dequantized(result, "MatMul", 0)[0][2].dtype == dtype
    assert sqnr(model, result, feeds) > 32


def test_a_second_run_changes_nothing(tmp_path):
    once = quantised(tmp_path, product(), feeds := feeds_of(8, 16))
    assert "--precision changed nothing" in attempt(tmp_path, once, feeds).err
    assert onnx.load(tmp_path / "out.onnx").graph.node == once.graph.node


def test_wide_nodes_stay_in_f32(tmp_path):
    graph = "g (float[N,6] x) => (float[N,6] y) { a = MatMul(x, w) y = Gemm(a, w) }"
    for flags in (("--wide-node", "y"), ("--wide-op", "Gemm")):
        result = quantised(tmp_path, model_of(graph, w=noise(6, 6)), feeds_of(8, 6), *flags)
        assert dequantized(result, "MatMul", 1) and counts(result.graph)["DequantizeLinear"] == 2


def test_errors_say_what_is_needed(tmp_path):
    attempt(tmp_path, product(), []).assert_refused("needs samples", "--calibrate", "'x' (f32 [N, 16])")
    attempt(tmp_path, product(), feeds_of(8, 15, count=1)).assert_refused("0.npz", "doesn't fit", "'x'")
    attempt(tmp_path, product(), [{"x": np.full((1, 16), np.nan, "f")}]).assert_refused("0.npz", "finite")
    attempt(tmp_path, product(), feeds_of(8, 16), "--check", "--tolerance", "1e-5").assert_refused(
        "npu-quantize"
    )
    npu_opt(tmp_path / "in.onnx", "--precision", "int8", "--narrow-io").assert_refused("fp16", status=2)


def test_the_api_quantises_as_the_command_does(tmp_path):
    result = quantised(tmp_path, product(), feeds := feeds_of(8, 16))
    module = api.load(tmp_path / "in.onnx")
    api.optimize(module, api.pipeline(0, precision="int8", calibrate=[tmp_path / "samples"]))
    np.testing.assert_allclose(api.run(module, feeds[0])["y"], run(result, feeds[0])[0], atol=1e-5)
