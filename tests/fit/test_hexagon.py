"""A small model of each kind, fitted and then run in Qualcomm's emulator."""

import json
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.commands import npu_opt
from support.oracle import op_types, parse
from support.trait_cases import CASES, case

from xdsl_npu import api

pytestmark = pytest.mark.hexagon

EXAMPLES = Path(__file__).parents[2] / "examples" / "hexagon"

# A name such as w_16x8 is a random weight of that shape.
ATTENTION = """
    q = MatMul (h, wq_16x16)  k = MatMul (h, wk_16x16)  kt = Transpose <perm = [0, 2, 1]> (k)
    raw = MatMul (q, kt)  scores = Add (raw, bias)  p = Softmax <axis = -1> (scores)  mixed = MatMul (p, h)
"""
MODELS = {
    "encoder": (
        13,
        """g (int64[b,n] ids, int64[b,n] mask) => (float[b,n,16] y)
        <float one = {1}, float two = {2}, float half = {0.5}, float root = {1.4142135}, float tiny = {1e-12},
         float least = {-3.4028235e38}, int64[1] second = {1}> {
        h = Gather (table_50x16, ids)  m = Cast <to = 1> (mask)  u = Unsqueeze (m, second)  off = Sub (one, u)
        bias = Mul (off, least)"""
        + ATTENTION
        + """mean = ReduceMean <axes = [-1]> (mixed)  d = Sub (mixed, mean)  sq = Pow (d, two)
        var = ReduceMean <axes = [-1]> (sq)  ve = Add (var, tiny)  sd = Sqrt (ve)  n = Div (d, sd)
        z = Mul (n, gain_16)  r = Div (z, root)  e = Erf (r)  e1 = Add (e, one)  ze = Mul (z, e1)
        y = Mul (ze, half) }""",
    ),
    "rms_norm_of_large_values": (
        13,
        """g (float[b,n,16] x) => (float[b,n,16] y)
        <float big = {2000}, float two = {2}, float tiny = {1e-6}> {
        a = MatMul (x, w_16x16)  h = Mul (a, big)  sq = Pow (h, two)  ms = ReduceMean <axes = [-1]> (sq)
        e = Add (ms, tiny)  r = Sqrt (e)  n = Div (h, r)  y = Mul (n, gain_16) }""",
    ),
    "decoder": (
        23,
        """g (float[b,n,16] x, int64[b,n] mask, int64[b,n] ids) => (float[b,n,16] y)
        <int64[2] square = {6, 6}, int64[2] middle = {1, 2}> {
        h = RMSNormalization (x, gain_16)  a = MatMul (h, wq_16x16)  k = MatMul (h, wk_16x8)
        q = RotaryEmbedding <num_heads = 2> (a, cos_50x4, sin_50x4, ids)  v = MatMul (h, wv_16x8)
        m = Cast <to = 9> (mask)  u = Unsqueeze (m, middle)  wide = Expand (u, square)
        y = Attention <q_num_heads = 2, kv_num_heads = 1, is_causal = 1> (q, k, v, wide) }""",
    ),
    "mask_by_gather_nd": (
        18,
        """g (float[b,n,16] h, int64[b,n] mask) => (float[b,n,16] y)
        <int64[1,1,1,6,2] places = {0,0, 0,1, 0,2, 0,3, 0,4, 0,5}, int64 none = {0}, int64[1] first = {0},
         float zero = {0}, float least = {-3.4028235e38}> {
        m = Greater (mask, none)  picked = GatherND (m, places)  row = Squeeze (picked, first)
        bias = Where (row, zero, least)"""
        + ATTENTION
        + "y = Identity (mixed) }",
    ),
    "nhwc": (
        13,
        """g (float[b,8,8,3] image) => (float[b,8,8,4] y) {
        t = Transpose <perm = [0, 3, 1, 2]> (image)  c = Conv <pads = [1, 1, 1, 1]> (t, w_4x3x3x3)
        u = Transpose <perm = [0, 2, 3, 1]> (c)
        s = HardSigmoid <alpha = 0.16666667> (u)  y = Mul (u, s) }""",
    ),
    "queries_from_constants": (
        17,
        """g (float[b,n,16] x) => (float[b,n,64] y) <int64[3] flat = {1, 64, 16}> {
        a = MatMul (left_1x2x64x2, right_1x2x2x8)  t = Transpose <perm = [0, 2, 1, 3]> (a)
        r = Reshape (t, flat)  m = MatMul (r, w_16x16)  q = LayerNormalization (m, gain_16)  s = Softmax (q)
        st = Transpose <perm = [0, 2, 1]> (s)  y = MatMul (x, st) }""",
    ),
    "detector": (
        17,
        """g (float[b,8,8,3] image) => (float[b,128,4] y, int64[?,3] kept)
        <float[4] twice = {1, 1, 2, 2}, int64[3] boxes = {1, 128, 4}, int64[1] most = {3}> {
        t = Transpose <perm = [0, 3, 1, 2]> (image)  c = Conv (t, w_2x3x1x1)  s = Sigmoid (c)  a = Mul (c, s)
        up = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (a, , twice)
        y = Reshape (up, boxes)  best = ReduceMax <axes = [2]> (y)
        scores = Transpose <perm = [0, 2, 1]> (best)  kept = NonMaxSuppression (y, scores, most) }""",
    ),
    "positions_at_a_batch_of_2": (
        17,
        """g (float[b,16,384] pair) => (float[b,16,384] y) {
        a = Add (pair, positions_1x16x384)  s = Add (a, pair)
        y = LayerNormalization (s, gain_384, bias_384) }""",
    ),
    "truncation": (
        17,
        """g (float[b,n,16] x) => (float[b,n,16] y) {
        i = Cast <to = 6> (x)  f = Cast <to = 1> (i)  j = Cast <to = 7> (x)  k = Cast <to = 1> (j)
        y = Add (f, k) }""",
    ),
    "product_of_rank_5": (
        17,
        """g (float[b,n,16] x) => (float[1,2,3,2,4] y) <int64[5] deep = {1, 2, 3, 2, 8}> {
        r = Reshape (x, deep)  y = MatMul (r, w_8x4) }""",
    ),
    "fused_by_onnxruntime": (
        17,
        """g (float[b,n,16] x) => (float[b,n,16] y) {
        a = com.microsoft.Attention <num_heads = 2> (x, w_16x48, bias_48)
        s = com.microsoft.SkipLayerNormalization (a, x, gain_16)
        y = com.microsoft.BiasGelu (s, bias_16) }""",
    ),
    "integers_moved_and_pooled": (
        17,
        """g (float[b,8,8,3] image) => (float[b,56,2] y)
        <float s = {0.015625}, uint8 z = {64}, int64[3] to = {1, 56, 2}> {
        q = QuantizeLinear (image, s, z)  p = MaxPool <kernel_shape = [2, 2]> (q)  r = Reshape (p, to)
        y = DequantizeLinear (r, s, z) }""",
    ),
    "quantised": (
        17,
        """g (float[b,8,8,3] image) => (float[b,8,8,3] y)
        <float s = {0.03125}, uint8 z = {128}, float fine = {0.00390625}, uint8 none = {0}> {
        q = QuantizeLinear (image, s, z)  a = com.microsoft.QLinearSigmoid (q, s, z, fine, none)
        y = DequantizeLinear (a, fine, none) }""",
    ),
}
RANDOM = np.random.default_rng(0)
INPUTS = {
    "ids": RANDOM.integers(0, 50, (1, 6)),
    "mask": np.int64([[1, 1, 1, 1, 0, 0]]),
    **dict.fromkeys("xh", RANDOM.standard_normal((1, 6, 16), np.float32)),
    "pair": np.random.default_rng(2).standard_normal((2, 16, 384), np.float32),
    "image": RANDOM.standard_normal((1, 8, 8, 3), np.float32),
}


@pytest.fixture
def emulator(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    return import_module("emulator")


def error_in_emulator(emulator, kind, *flags):
    """The error of the first output, as a share of its peak."""
    opset, text = MODELS[kind]
    model, random = parse(text, opset), np.random.default_rng(1)
    model.opset_import.add(domain="com.microsoft", version=1)
    for name, sizes in dict(re.findall(r"\b([a-z]+_(\d[\dx]*))\b", text)).items():
        weight = random.standard_normal(tuple(map(int, sizes.split("x"))), np.float32) / 2
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    for number, node in enumerate(model.graph.node):
        node.name = f"node{number}"
    onnx.save(model, "in.onnx")
    inputs = {value.name: INPUTS[value.name] for value in model.graph.input}
    np.savez("sample.npz", **inputs)
    shapes = [f"--input-shape={name}={','.join(map(str, array.shape))}" for name, array in inputs.items()]
    npu_opt("in.onnx", *shapes, "--device", "hexagon-v75", *flags, "--partition", "parts").succeeded()
    expected = emulator.run(emulator.on_cpu(Path("in.onnx")), inputs)["y"]
    return emulator.share_of_peak(expected, emulator.run_parts(Path("parts"), inputs)["y"])


FIT = ("-O3", "--fit", "--calibrate", "sample.npz")


@pytest.mark.parametrize("kind", MODELS)
def test_the_device_takes_one_part_and_computes_it_right(emulator, kind):
    assert error_in_emulator(emulator, kind, *FIT) <= 0.01
    first, *others = json.loads(Path("parts/parts.json").read_text())["parts"]
    on_host = [op_type for part in others for op_type in op_types(onnx.load(f"parts/{part['file']}"))]
    assert (first["engine"], on_host) == ("device", ["NonMaxSuppression"] * (kind == "detector"))


@pytest.mark.parametrize("kind", ["encoder", "rms_norm_of_large_values", "nhwc"])
def test_it_is_right_without_fused_ops_too(emulator, kind):
    assert error_in_emulator(emulator, kind, *FIT, "--opset", "13") <= 0.01


@pytest.mark.parametrize("name", CASES)
def test_an_op_with_a_trait_that_the_device_gets_wrong_is_right_once_fitted(emulator, name):
    model, inputs = case(name)
    onnx.save(model, "in.onnx")
    npu_opt("in.onnx", "--device", "hexagon-v75", "--fit", "-o", "out.onnx").succeeded()
    found = emulator.run(emulator.on_hexagon(Path("out.onnx")), inputs)
    for output, expected in emulator.run(emulator.on_cpu(Path("in.onnx")), inputs).items():
        assert emulator.share_of_peak(expected, found[output]) <= 0.01


def test_without_fitting_the_squares_overflow(emulator):
    assert not error_in_emulator(emulator, "rms_norm_of_large_values", "-O3") <= 0.1


@pytest.mark.parametrize("name", ["erf", "layer_normalization", "gather_nd"])
def test_the_table_is_what_the_probe_finds(emulator, name):
    probe = import_module("probe")
    forms = probe.OpProbe(probe.Prober(), name, probe.TRIALS[name]).forms()
    listed = api.load_device("hexagon-v75").abilities.ops.get(f"npu.{name}", ())
    found = [(set(form["types"]), form["ranks"]) for form in forms]
    assert found == [({t.name for t in form.types}, [form.ranks[0], form.ranks[-1]]) for form in listed]
