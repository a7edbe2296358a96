"""Rewrites around Q and DQ keep results, and leave onnxruntime the units that it runs on integers."""

# ruff: noqa: E501
# One rewrite to a line reads best.

import re

import numpy as np
import pytest
from onnx import numpy_helper
from support.integer_ops import fused_ops, integer_ops
from support.oracle import op_types, optimised, optimised_module, parse, run
from support.random_checks import Flags, fault_of, passes_full_check, runs_of
from support.random_edges import QuantizedGraph
from xdsl.context import Context
from xdsl.transforms.canonicalize import CanonicalizePass

from xdsl_npu import api
from xdsl_npu.dialects.npu.ops.quantized.linear import QuantizeLinearOp
from xdsl_npu.interop.mlir import print_mlir

RANDOM = np.random.default_rng(0)
CONSTANTS = {
    "s": np.float32(0.03),
    "coarse": np.float32(0.07),
    "none": np.float32(0),
    "half": np.float16(0.03),
    "six": np.float32(6),
    "ten": np.float32(10),
    "u": np.uint8(128),
    "u0": np.uint8(0),
    "i": np.int8(-3),
    "i_again": np.int8(-3),
    "i0": np.int8(0),
    "wide": np.uint16(30000),
    "s4": np.float32([0.01, 0.02, 0.03, 0.05]),
    "u4": np.uint8([128, 100, 3, 200]),
    "z4": np.zeros(4, np.int8),
    "s2x4": RANDOM.uniform(0.01, 0.1, (2, 4)).astype(np.float32),
    "s2x4x1x3": RANDOM.uniform(0.01, 0.1, (2, 4, 1, 3)).astype(np.float32),
    "filter": RANDOM.integers(-60, 60, (4, 4, 1, 1), np.int8),
    "matrix": RANDOM.integers(-60, 60, (4, 4), np.int8),
    "row": np.uint8([1, 100, 130, 255]),
    "floats": RANDOM.normal(size=(4, 4)).astype(np.float32),
    "nans": np.float32([0, 1, np.nan, 2]),
    "huge": np.float32([0, 1, 1e30, 2]),
    "halves": np.float16([0.1, 1, 3, 2]),
    "bias": np.float32([1, -2, 0.5, 0]),
    **{f"at{n}": np.array([n]) for n in range(5)},
    "rows": np.array([-1, 4]),
    "flat": np.array([-1]),
    "kept": np.array([2, 4, 9]),
    "mixed": np.array([8, 3, 3]),
}
IMAGE, MATRIX = "float[2,4,3,3] x", "float[4,4] x"
LAST, FIRST = "Transpose <perm = [0, 2, 3, 1]>", "Transpose <perm = [0, 3, 1, 2]>"


def build(inputs, nodes, opset=21, outputs="y", **constants):
    """`Q` and `DQ` are short for the two ops, and `y = QDQ(x, …)` for one after the other."""
    nodes = re.sub(r"(\w+) = QDQ( <[^>]*> )?\((\w+)(, [^)]*)\)", r"\1_ = Q\2(\3\4) \1 = DQ\2(\1_\4)", nodes)
    nodes = re.sub(r"\bQ\b", "QuantizeLinear", re.sub(r"\bDQ\b", "DequantizeLinear", nodes))
    model = parse(f"g ({inputs}) => ({outputs}) {{ {nodes} }}", opset)
    read = {name for node in model.graph.node for name in node.input}
    for name, value in (CONSTANTS | constants).items():
        if name in read:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def short_types(model):
    return " ".join(op_types(model)).replace("DequantizeLinear", "DQ").replace("QuantizeLinear", "Q")


def feed_of(model):
    """Every value of an integer type, or floats that reach past both ends of the quantised range."""
    (given,) = model.graph.input
    shape = [dim.dim_value or 5 for dim in given.type.tensor_type.shape.dim]
    dtype = {1: np.float32, 2: np.uint8, 3: np.int8, 4: np.uint16}[given.type.tensor_type.elem_type]
    if dtype is np.float32:
        return {"x": np.random.default_rng(1).normal(0, 4, shape).astype(dtype)}
    return {"x": np.arange(np.prod(shape)).astype(dtype).reshape(shape)}


def assert_same_results(model, result, tolerance=0):
    for got, want in zip(run(result, feed_of(model)), run(model, feed_of(model)), strict=True):
        np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)


# name: inputs, nodes, the ops that -O2 leaves
EXACT = {
    "a round trip goes": ("uint8[256] x", "d = DQ(x, s, u) q = Q(d, s, u) y = BitwiseNot(q)", "BitwiseNot"),
    "an absent zero point is 0": ("uint8[256] x", "d = DQ(x, s) q = Q(d, s, u0) y = BitwiseNot(q)", "BitwiseNot"),
    "16 bits survive f32": ("uint16[65536] x", "d = DQ(x, s, wide) q = Q(d, s, wide) y = Cast <to = 6> (q)", "Cast"),
    "8 bits survive f16": ("uint8[256] x", "d = DQ(x, half, u) q = Q(d, half, u) y = BitwiseNot(q)", "BitwiseNot"),
    "16 bits don't survive f16": ("uint16[65536] x", "d = DQ(x, half, wide) y = Q(d, half, wide)", "DQ Q"),
    "another scale stays": ("uint8[256] x", "d = DQ(x, s, u) y = Q(d, coarse, u)", "DQ Q"),
    "another zero point stays": ("uint8[256] x", "d = DQ(x, s, u) y = Q(d, s, u0)", "DQ Q"),
    "another type stays": ("int8[256] x", "d = DQ(x, s) y = Q(d, s)", "DQ Q"),
    "a scale of 0 stays": ("uint8[256] x", "d = DQ(x, none, u) y = Q(d, none, u)", "DQ Q"),
    "a round trip for each row goes": ("uint8[4,4] x", "d = DQ <axis = 0> (x, s4, u4) q = Q <axis = 0> (d, s4, u4) y = BitwiseNot(q)", "BitwiseNot"),
    "another axis stays": ("uint8[4,4] x", "d = DQ <axis = 0> (x, s4, u4) y = Q <axis = 1> (d, s4, u4)", "DQ Q"),
    "a Q and then a DQ stay": (MATRIX, "y = QDQ(x, s, u)", "Q DQ"),
    "a Q stands for a relu": (MATRIX, "r = Relu(x) y = Q(r, s, u0)", "Q"),
    "a relu above the least integer stays": (MATRIX, "r = Relu(x) y = Q(r, s, u)", "Relu Q"),
    "a Q stands for a wide clip": (MATRIX, "r = Clip(x, none, ten) y = Q(r, s, u0)", "Q"),
    "a tighter clip stays": (MATRIX, "r = Clip(x, none, six) y = Q(r, s, u0)", "Clip Q"),
    "transposes cancel": (IMAGE, f"a = {LAST} (x) b = QDQ(a, s, u) y = {FIRST} (b)", "Q DQ"),
    "the axis follows a transpose": (IMAGE, f"a = {LAST} (x) b = QDQ <axis = -1> (a, s4, u4) y = {FIRST} (b)", "Q DQ"),
    "blocks follow a transpose": ("float[2,3,4,3] x", "a = Transpose <perm = [0, 2, 1, 3]> (x) b = QDQ <axis = 2, block_size = 3> (a, s2x4x1x3) y = Transpose <perm = [0, 2, 1, 3]> (b)", "Q DQ"),
    "a quantised operand follows": (IMAGE, f"a = {LAST} (x) w = DQ <axis = 0> (row, s4, u4) b = Mul(a, w) y = {FIRST} (b)", "DQ Mul"),
    "reshapes merge": (IMAGE, "a = Reshape(x, flat) b = QDQ(a, s, u) y = Reshape(b, rows)", "Reshape Q DQ"),
    "reshapes cancel": (MATRIX, "a = Unsqueeze(x, at0) b = Q(a, s, u) y = Squeeze(b, at0)", "Q"),
    "the axis follows a reshape": (IMAGE, "a = Unsqueeze(x, at0) b = QDQ <axis = 2> (a, s4, u4) y = Reshape(b, kept)", "Reshape Q DQ"),
    "a reshape that merges the axis stays": (IMAGE, "a = Unsqueeze(x, at0) b = QDQ <axis = 2> (a, s4, u4) y = Reshape(b, mixed)", "Unsqueeze Q DQ Reshape"),
    "a weight is transposed as integers": (MATRIX, "w = DQ <axis = 0> (matrix, s4, z4) t = Transpose(w) y = Add(x, t)", "DQ Add"),
    "so is a blocked one": (MATRIX, "w = DQ <axis = 0, block_size = 2> (matrix, s2x4) t = Transpose(w) y = Add(x, t)", "DQ Add"),
    "a weight is reshaped as integers": (MATRIX, "w = DQ <axis = 0> (row, s4, u4) t = Unsqueeze(w, at0) y = Add(x, t)", "DQ Add"),
    "a weight whose axis is merged stays": ("float[16] x", "w = DQ <axis = 0> (matrix, s4, z4) t = Reshape(w, flat) y = Add(x, t)", "DQ Reshape Add"),
    "a Q of a constant folds": (MATRIX, "w = QDQ <axis = 0> (floats, s4, u4) y = Add(x, w)", "DQ Add"),
    "so does one to 4 bits in blocks": (MATRIX, "q = Q <axis = 0, block_size = 2, output_dtype = 22> (floats, s2x4) w = DQ <axis = 0, block_size = 2> (q, s2x4) t = Transpose(w) y = Add(x, t)", "DQ Add"),
    "a Q of NaN stays": (MATRIX, "w = QDQ(nans, s, u) y = Add(x, w)", "Q DQ Add"),
    "a Q of a huge number stays": (MATRIX, "w = QDQ(huge, s, u) y = Add(x, w)", "Q DQ Add"),
    "a Q by 0 stays": (MATRIX, "w = QDQ(bias, none, u) y = Add(x, w)", "Q DQ Add"),
    "a Q of f16 stays": (MATRIX, "q = Q(halves, half, u) w = DQ(q, s, u) y = Add(x, w)", "Q DQ Add"),
    "a unit of constants folds": (MATRIX, "a = DQ(row, s, u) b = Add(a, a) c = QDQ(b, coarse, u) d = Mul(c, a) w = QDQ(d, s, u) y = Add(x, w)", "DQ Add"),
    "a unit whose last bit may differ stays": (MATRIX, "a = DQ(row, s, u) b = Tanh(a) w = QDQ(b, s, u) y = Add(x, w)", "DQ Tanh Q DQ Add"),
    "a shape needs no DQ": ("uint8[n,m] x", "d = DQ(x, s, u) y = Size(d)", "Size"),
    "each unit keeps its DQ": ("uint8[4] x", "a = DQ(x, s, u) b = DQ(x, s, u) c = Neg(a) d = Abs(b) e = Q(c, s, u) f = Q(d, s, u) y = BitwiseOr(e, f)", "DQ DQ Neg Abs Q Q BitwiseOr"),
    "a DQ outside any unit is shared": ("uint8[4] x", "a = DQ(x, s, u) b = DQ(x, s, u) c = Neg(a) y = Add(c, b)", "DQ Neg Add"),
}  # fmt: skip


@pytest.mark.parametrize("name", EXACT)
def test_exact_rewrite(name):
    inputs, nodes, left = EXACT[name]
    model = build(inputs, nodes)
    result = optimised(model, 2)
    assert short_types(result) == left
    assert_same_results(model, result)


CONV = "w = DQ(filter, s, i0) c = Conv <strides = [2, 2]> (d, w)"
PRODUCT = "w = DQ(matrix, s, i0) c = MatMul(d, w)"
UNITS = {
    "a shape is read elsewhere": ("float[1,4,h,w] x", f"d = QDQ(x, s, Z) {CONV} e = QDQ(c, s, Z) r = Sigmoid(e) t = Shape(r) k = Cast <to = 1> (t) m = ReduceMax(k) y = Add(r, m)"),
    "nor before a relu": ("float[1,4,h,w] x", f"d = QDQ(x, s, u0) {CONV} p = Relu(c) e = QDQ(p, s, u0) r = Softmax(e) t = Shape(r) k = Cast <to = 1> (t) m = ReduceMax(k) y = Add(r, m)"),
    "an equal op in floats isn't shared": (IMAGE, f"d = QDQ(x, s, u) {CONV} e = QDQ(c, s, u) f = Conv <strides = [2, 2]> (d, w) y = Add(e, f)"),
    "a product takes in no sum": (MATRIX, "d = QDQ(x, s, Z) w = DQ(matrix, s, i0) c = Gemm(d, w) y = Add(c, bias)"),
    "a product takes in no scale": (MATRIX, "d = QDQ(x, s, Z) w = DQ(matrix, s, i0) c = Gemm(d, w) m = Mul(c, bias) y = Sub(m, six)"),
    "slices before products stay": ("float[8,4] x", "e = QDQ(x, s, u) d = Slice(e, at0, at4) b = Add(at4, at4) f = Slice(e, at4, b) " + PRODUCT + " g = MatMul(f, w) h = QDQ(c, s, u) k = QDQ(g, s, u) y = Sub(h, k)"),
    "reshapes keep two pairs apart": (MATRIX, f"e = QDQ(x, s, Z) a = Unsqueeze(e, at0) b = QDQ(a, s, Z) f = Squeeze(b, at0) d = QDQ(f, s, Z) {PRODUCT} g = QDQ(c, s, Z) y = Sub(g, e)"),
    "twin Q ops stay apart": (MATRIX, f"d = QDQ(x, s, i) {PRODUCT} e = QDQ(c, s, i) f = QDQ(x, s, i_again) y = Sub(e, f)"),
    "a new transpose enters no unit": ("float[2,4,4,4] x", f"a = {LAST} (x) b = Neg(x) t = {LAST} (b) p = Sub(a, t) e = QDQ(p, s, Z) r = Abs(e) d = QDQ(r, s, Z) v = DQ(matrix, s, i0) c = MatMul(d, v) y = QDQ(c, s, Z)"),
}  # fmt: skip


@pytest.mark.parametrize("zero", ["u", "i"])
@pytest.mark.parametrize("name", UNITS)
def test_a_unit_stays_on_integers(name, zero):
    inputs, nodes = UNITS[name]
    model = build(inputs, nodes.replace("Z", zero), 19)
    result = optimised(model, 3)
    assert integer_ops(result)[0] >= integer_ops(model)[0] > 0
    assert_same_results(model, result, 1e-5)


@pytest.mark.parametrize("zero", ["u", "i"])
def test_a_network_with_channels_last_loses_its_inner_transposes(zero):
    def layer(n):
        return f"""a{n} = {FIRST} (d{n}) b{n} = QDQ(a{n}, s, Z) w{n} = DQ(filter, s, i0) c{n} = Conv(b{n}, w{n})
            e{n} = QDQ(c{n}, coarse, Z) f{n} = {LAST} (e{n}) g{n} = QDQ(f{n}, coarse, Z)
            r{n} = DQ(row, s, u) h{n} = Mul(g{n}, r{n}) d{n + 1} = QDQ(h{n}, s, Z)"""

    nodes = f"d0 = QDQ(x, s, Z) {layer(0)} {layer(1)} {layer(2)} y = Neg(d3)"
    model = build("float[n,3,3,4] x", nodes.replace("Z", zero), 19)
    result = optimised(model, 2)
    assert op_types(result).count("Transpose") == 2
    assert fused_ops(result)["QLinearConv"] == 3
    assert_same_results(model, result)


def test_stock_canonicalize_drops_a_round_trip():
    model = build("uint8[256] x", "d = DQ(x, s, u) q = Q(d, s, u) y = BitwiseNot(q)")
    module = api.from_proto(model)
    CanonicalizePass().apply(Context(), module)
    assert short_types(api.to_proto(module)) == "BitwiseNot"


def test_a_large_weight_is_quantised_only_when_it_is_written(monkeypatch):
    calls, compute = [], QuantizeLinearOp.compute
    monkeypatch.setattr(QuantizeLinearOp, "compute", lambda *given: calls.append(1) or compute(*given))
    big = np.random.default_rng(0).normal(size=(300, 300)).astype(np.float32)
    model = build("float[1,300] x", "w = QDQ(big, s, i0) y = MatMul(x, w)", big=big)
    module = optimised_module(model, 1)
    assert not calls
    result = api.to_proto(module)
    assert short_types(result) == "DQ MatMul"
    assert_same_results(model, result)


def normalised_convolution(weights, gain, tail="y = Identity(n)", op="Conv", opset=13, **constants):
    nodes = f"""d = QDQ(x, s, u) w = {weights} b = DQ(steps, unit) c = {op}(d, w, b)
        n = BatchNormalization(c, gain, bias, s4, variance) {tail}"""
    steps, variance = np.int32([900, -40, 0, 7]), np.float32([1, 2, 0.5, 3])
    given = {"gain": np.float32(gain), "steps": steps, "unit": np.float32(0.0009), "variance": variance}
    return build(IMAGE, nodes, opset, **given, **constants)


FULL = np.int8([[-128, 127, 5, -9], [-128, 127, 0, 1], [127, -127, 3, 4], [1, 2, 3, -128]]).reshape(
    4, 4, 1, 1
)
FILTERS = {
    "one scale": "DQ(full, s, i0)",
    "no zero point": "DQ(full, s)",
    "a scale for each channel": "DQ <axis = 0> (full, s4, z4)",
    "zero points": "DQ <axis = -4> (unsigned, s4, u4)",
    "quantised in training": "QDQ <axis = 0> (trained, s4, z4)",
}
WEIGHTS = {"full": FULL, "unsigned": FULL.view(np.uint8), "trained": FULL.astype(np.float32) / 100}


@pytest.mark.parametrize("name", FILTERS)
def test_a_norm_goes_into_a_quantised_convolution(name):
    model = normalised_convolution(FILTERS[name], [1.5, -0.7, -2, 0], **WEIGHTS)
    assert "BatchNormalization" in op_types(optimised(model, 2))
    result = optimised(model, 3)
    assert sorted(short_types(result).split()) == ["Conv", "DQ", "DQ", "Q"]
    assert_same_results(model, result, 1e-4)


@pytest.mark.parametrize("name", ["one scale", "a scale for each channel", "zero points"])
def test_the_folded_convolution_runs_on_integers(name):
    model = normalised_convolution(FILTERS[name], [1.5, -0.7, -2, 0], "y = Q(n, coarse, u)", **WEIGHTS)
    assert (integer_ops(model)[0], integer_ops(optimised(model, 3))[0]) == (0, 1)


def test_a_scale_turns_negative_only_where_the_integers_can_not():
    result = optimised(normalised_convolution(FILTERS["one scale"], [1.5, -0.7, -2, 0], **WEIGHTS), 3)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in result.graph.initializer}
    (node,) = (node for node in result.graph.node if node.input[0] in constants)
    integers, scales, zero_points = (constants[name] for name in node.input)
    assert np.sign(scales).tolist() == [1, -1, 1, 1] and not zero_points.any()
    np.testing.assert_array_equal(integers, FULL * np.int8([1, 1, -1, 0]).reshape(4, 1, 1, 1), strict=True)


def test_a_norm_goes_into_a_quantised_transposed_convolution():
    model = normalised_convolution(
        "DQ <axis = 1> (full, s4, z4)", [1, -1, 2, 3], op="ConvTranspose", **WEIGHTS
    )
    result = optimised(model, 3)
    assert "BatchNormalization" not in op_types(result)
    assert_same_results(model, result, 1e-4)


@pytest.mark.parametrize(
    ("weights", "gain", "opset"),
    [
        pytest.param("DQ <axis = 1> (full, s4, z4)", [1, 2, 3, 4], 13, id="scales along the inputs"),
        pytest.param("DQ(full, s, i0)", [1, 2, 3, 4], 12, id="no scale for each channel before opset 13"),
        pytest.param("DQ(full, s, i0)", [1, 1e-9, 3, 4], 13, id="the bias would overflow i32"),
    ],
)
def test_a_norm_stays(weights, gain, opset):
    assert "BatchNormalization" in op_types(
        optimised(normalised_convolution(weights, gain, opset=opset, **WEIGHTS), 3)
    )


@pytest.mark.parametrize("first", range(0, 60, 10))
def test_random_quantised_graphs_keep_their_results_and_their_integer_ops(first):
    fused = 0
    for seed in range(first, first + 10):
        graph = QuantizedGraph(seed)
        assert fault_of(graph, list(runs_of(graph)), Flags(3), passes_full_check(graph.model)) is None, seed
        is_signed = graph.quantizer.dtype == np.int8
        if is_signed and graph.opset >= 21:
            continue  # onnxruntime's optimiser fails on some of these originals.
        module = optimised_module(graph.model, 3)
        before, after = integer_ops(graph.model), integer_ops(api.to_proto(module))
        assert after[0] >= before[0], seed
        # Whether a sum of i8 is fused depends on which of its neighbours onnxruntime turns into ui8.
        assert is_signed or after[1] >= before[1], seed
        fused += sum(before)
        once = print_mlir(module)
        api.optimize(module, 3)
        assert print_mlir(module) == once, seed
    assert fused
