"""Each rewrite fires where it should and only there, and onnxruntime sees no difference."""

# ruff: noqa: E501
# One rewrite to a line reads best.

import numpy as np
import pytest
from onnx import helper, numpy_helper
from support.oracle import op_types, optimised, parse, session

from xdsl_npu.api import NpuError

END = 2**63 - 1
IMAGE = "float[n,4,5,5] x"
CONV = "c = Conv <pads = [1, 1, 1, 1]> (x, W4x4x3x3)"
NORM = "BatchNormalization(c, W4, B4, M4, V4)"
CENTRED = "m = ReduceMean <axes = [-1]> (x) d = Sub(x, m)"
NORMALISED = "s = Pow(d, two) v = ReduceMean <axes = [-1]> (s) e = Add(v, half) r = Sqrt(e) z = Div(d, r)"
CONSTANTS = {
    "zero": np.float32(0),
    "half": np.float32(0.5),
    "one": np.float32(1),
    "two": np.float32(2),
    "three": np.float32(3),
    "six": np.float32(6),
    "root2": np.float32(2**0.5),
    "slope": np.float32((2 / np.pi) ** 0.5),
    "cubic": np.float32(0.044715),
    "first": np.int64(0),
    **{f"i{n}".replace("-", "_"): np.array([n]) for n in range(-3, 6)},
    "end": np.array([END]),
    "start": np.array([-END]),
}

# name: level, opset, inputs, nodes, the ops that are left
REWRITES = {
    "views merge": (2, 17, "float[n,6] x", "a = Unsqueeze(x, i0) b = Flatten <axis = 2> (a) y = Unsqueeze(b, i2)", "Unsqueeze"),
    "transposes merge": (2, 17, "float[n,2,3] x", "a = Transpose <perm = [1, 0, 2]> (x) y = Transpose(a)", "Transpose"),
    "a transpose between reshapes": (2, 17, "float[n,2,3,4] x", "s = Concat <axis = 0> (i_1, i3, i4) t = Concat <axis = 0> (i_1, i2, i4, i3) a = Reshape(x, s) b = Transpose <perm = [0, 2, 1]> (a) y = Reshape(b, t)", "Transpose"),
    "reshapes that split otherwise stay": (2, 17, "float[n,2,3,4] x", "s = Concat <axis = 0> (i_1, i3, i4) t = Concat <axis = 0> (i2, i_1, i4, i3) a = Reshape(x, s) b = Transpose <perm = [0, 2, 1]> (a) y = Reshape(b, t)", "Reshape Transpose Reshape"),
    "slices merge": (2, 17, "float[n,m] x", "a = Slice(x, i1, end, i0) y = Slice(a, i0, i_1, i_2)", "Slice"),
    "slices from the back stay": (2, 17, "float[n] x", "a = Slice(x, i_3, end) y = Slice(a, i1, i2)", "Slice Slice"),
    "a reversal is no empty work": (2, 17, "float[n] x", "y = Slice(x, i_1, start, i0, i_1)", "Slice"),
    "slices become a split": (2, 17, "float[n,4] x", "a = Slice(x, i0, i1, i1) b = Slice(x, i1, end, i1) y = Mul(a, b)", "Split Mul"),
    "slices with a gap stay": (2, 17, "float[n,4] x", "a = Slice(x, i0, i1, i1) b = Slice(x, i2, end, i1) y = Mul(a, b)", "Slice Slice Mul"),
    "a split rejoins": (2, 17, "float[n,4] x", "a, b = Split <axis = 1> (x) c = Concat <axis = -1> (a, b) y = Neg(c)", "Neg"),
    "a slice of a concat": (2, 17, "float[n,2] x", "a = Neg(x) c = Concat <axis = 1> (x, a) y = Slice(c, i2, end, i1)", "Neg"),
    "a lossless cast goes": (2, 17, "float[n] x", "a = Cast <to = 11> (x) y = Cast <to = 10> (a)", "Cast"),
    "a lossy cast stays": (2, 17, "float[n] x", "a = Cast <to = 10> (x) y = Cast <to = 1> (a)", "Cast Cast"),
    "a reduction keeps its axis": (2, 17, "float[n,3] x", "a = ReduceSum <keepdims = 0> (x, i1) y = Unsqueeze(a, i1)", "ReduceSum"),
    "a gather keeps its axis": (2, 17, "float[n,3] x", "a = Gather <axis = 1> (x, first) y = Unsqueeze(a, i1)", "Gather"),
    "add broadcasts by itself": (2, 17, "float[n,3] x", "s = Shape(x) a = Expand(W3, s) y = Add(x, a)", "Add"),
    "an expand that matters stays": (2, 17, "float[n,3] x", "s = Shape(x) a = Expand(W3, s) y = Add(a, one)", "Shape Expand Add"),
    "a fill is computed on": (2, 17, "float[n] x", "s = Shape(x) a = ConstantOfShape(s) y = Add(a, two)", "Shape ConstantOfShape"),
    "a mask of ones goes": (2, 17, "float[n,m] x", "s = Shape(x) z = ConstantOfShape <value = float[1] {1}> (s) u = Unsqueeze(z, i1) v = Sub(one, u) k = Neg(v) e = Unsqueeze(x, i1) y = Add(e, k)", "Unsqueeze"),
    "a reshaped fill is a scalar": (2, 17, "float[n,m] x", "s = Shape(x) z = ConstantOfShape <value = float[1] {3}> (s) u = Unsqueeze(z, i1) e = Unsqueeze(x, i1) y = Mul(e, u)", "Unsqueeze Mul"),
    "transposes cancel across a merge": (2, 17, "float[2,n,3,4] x", "s = Concat <axis = 0> (i0, i4, i_1) a = Transpose <perm = [0, 3, 1, 2]> (x) b = Reshape(a, s) y = Transpose <perm = [0, 2, 1]> (b)", "Reshape"),
    "transposes cancel across a split of an axis": (2, 17, "float[2,6,4] x", "s = Concat <axis = 0> (i2, i4, i2, i3) a = Transpose <perm = [0, 2, 1]> (x) b = Reshape(a, s) y = Transpose <perm = [0, 2, 3, 1]> (b)", "Reshape"),
    "transposes that swap the split axes stay": (2, 17, "float[2,6,4] x", "s = Concat <axis = 0> (i2, i4, i2, i3) a = Transpose <perm = [0, 2, 1]> (x) b = Reshape(a, s) y = Transpose <perm = [0, 3, 2, 1]> (b)", "Transpose Reshape Transpose"),
    "transposes cancel across a slice": (2, 17, IMAGE, "a = Transpose <perm = [0, 2, 3, 1]> (x) b = Slice(a, i1, i3, i_1) y = Transpose <perm = [0, 3, 1, 2]> (b)", "Slice"),
    "relu goes into clip": (2, 17, "float[n] x", "a = Relu(x) y = Clip(a, half, six)", "Clip"),
    "transposes cancel across ops": (2, 17, IMAGE, "a = Transpose <perm = [0, 2, 3, 1]> (x) b = Add(a, W4) c = Relu(b) d = Concat <axis = 3> (c, b) y = Transpose <perm = [0, 3, 1, 2]> (d)", "Add Relu Concat"),
    "a transpose within a group stays": (2, 17, "float[n,n] x", "r = Relu(x) t = Transpose(r) a = Add(r, t) y = Transpose(a)", "Relu Transpose Add Transpose"),
    "rounding waits for -O3": (2, 17, IMAGE, f"{CONV} y = {NORM}", "Conv BatchNormalization"),
    "a norm goes into a convolution": (3, 17, IMAGE, f"{CONV} y = {NORM}", "Conv"),
    "a norm goes into a grouped transposed convolution": (3, 17, IMAGE, f"c = ConvTranspose <group = 2> (x, W4x2x3x3, W4) y = {NORM}", "ConvTranspose"),
    "a norm goes into a product": (3, 17, "float[n,3] x", f"c = MatMul(x, W3x4) y = {NORM}", "Gemm"),
    "a convolution that is read twice stays": (3, 17, IMAGE, f"{CONV} b = {NORM} y = Add(b, c)", "Conv BatchNormalization Add"),
    "a scale for each column stays": (3, 17, IMAGE, f"{CONV} y = Mul(c, W5)", "Conv Mul"),
    "a scale and a shift go in": (3, 17, IMAGE, f"{CONV} b = Mul(W4x1x1, c) y = Sub(b, B4x1x1)", "Conv"),
    "a scale goes in across a transpose": (3, 17, IMAGE, f"{CONV} t = Transpose <perm = [0, 2, 3, 1]> (c) b = Mul(t, W4) y = Add(b, B4)", "Conv Transpose"),
    "a scale of transposed columns stays": (3, 17, IMAGE, f"{CONV} t = Transpose <perm = [0, 2, 1, 3]> (c) y = Mul(t, W5)", "Conv Transpose Mul"),
    "a hard sigmoid keeps its sum": (3, 17, IMAGE, f"{CONV} a = Add(c, three) k = Clip(a, zero, six) y = Div(k, six)", "Conv HardSigmoid"),
    "a shape keeps no norm out": (3, 17, "float[1,4,n,n] x", f"c = Conv <strides = [2, 2]> (x, W4x4x1x1) b = {NORM} r = Relu(b) s = Shape(r) k = Cast <to = 1> (s) m = ReduceMax(k) y = Add(r, m)", "Conv Relu Shape Cast ReduceMax Add"),
    "a pad goes in": (3, 18, IMAGE, "k = Concat <axis = 0> (i1, i2) p = Pad(x, k, zero, i_1) y = Conv(p, W4x4x3x3)", "Conv"),
    "a pad of ones stays": (3, 18, IMAGE, "k = Concat <axis = 0> (i1, i2) p = Pad(x, k, one, i_1) y = Conv(p, W4x4x3x3)", "Pad Conv"),
    "a pad goes into an average": (3, 18, IMAGE, "k = Concat <axis = 0> (i1, i1) p = Pad(x, k, zero, i2) y = AveragePool <kernel_shape = [2, 2]> (p)", "AveragePool"),
    "a pad before a maximum stays": (3, 18, IMAGE, "k = Concat <axis = 0> (i1, i1) p = Pad(x, k, zero, i2) y = MaxPool <kernel_shape = [2, 2]> (p)", "Pad MaxPool"),
    "gemm": (3, 17, "float[3,n] x", "t = Transpose(x) p = MatMul(t, W3x4) y = Add(W4, p)", "Gemm"),
    "an addend that broadcasts the product": (3, 17, "float[1,3] x", "p = MatMul(x, W3x4) y = Add(W2x4, p)", "MatMul Add"),
    "layer norm": (3, 17, "float[n,4] x", f"{CENTRED} {NORMALISED} w = Mul(z, W4) y = Add(B4, w)", "LayerNormalization"),
    "layer norm needs its opset": (3, 16, "float[n,2,4] x", f"{CENTRED} {NORMALISED} y = Neg(z)", "ReduceMean Sub Pow ReduceMean Add Sqrt Div Neg"),
    "instance norm": (3, 16, IMAGE, f"{CENTRED} {NORMALISED} y = Neg(z)".replace("[-1]", "[2, 3]"), "InstanceNormalization Neg"),
    "rms norm": (3, 23, "float[n,4] d", "s = Mul(d, d) v = ReduceMean(s, i_1) e = Add(v, half) r = Sqrt(e) q = Div(one, r) z = Mul(d, q) y = Mul(W4, z)", "RMSNormalization"),
    "gelu": (3, 20, "float[n] x", "a = Div(x, root2) e = Erf(a) p = Add(e, one) h = Mul(x, half) y = Mul(h, p)", "Gelu"),
    "almost gelu": (3, 20, "float[n] x", "a = Div(x, two) e = Erf(a) p = Add(e, one) h = Mul(x, half) y = Mul(h, p)", "Div Erf Add Mul Mul"),
    "gelu by tanh": (3, 20, "float[n] x", "c = Pow(x, three) k = Mul(c, cubic) s = Add(x, k) a = Mul(s, slope) t = Tanh(a) p = Add(one, t) g = Mul(x, p) y = Mul(g, half)", "Gelu"),
    "hard swish": (3, 14, "float[n] x", "a = Add(x, three) c = Clip(a, zero, six) m = Mul(x, c) y = Div(m, six)", "HardSwish"),
    "an added zero goes": (3, 17, "float[n] x", "a = Add(x, zero) y = Tanh(a)", "Tanh"),
    "an added zero stays before a division": (3, 17, "float[n] x", "a = Add(x, zero) t = Tanh(a) y = Div(one, t)", "Add Tanh Div"),
}  # fmt: skip


def build(opset, inputs, nodes):
    """A name such as W3x4 is a random weight of that shape. One with V is positive."""
    model = parse(f"g ({inputs}) => (y) {{ {nodes} }}", opset)
    random = np.random.default_rng(0)
    for name in dict.fromkeys(name for node in model.graph.node for name in node.input):
        if name[0] in "WBMV":
            weight = random.normal(size=[int(size) for size in name[1:].split("x")]).astype(np.float32)
            model.graph.initializer.append(
                numpy_helper.from_array(abs(weight) if name[0] == "V" else weight, name)
            )
        elif name in CONSTANTS:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(CONSTANTS[name]), name))
    return model


@pytest.mark.parametrize("name", REWRITES)
def test_rewrite(name):
    level, opset, inputs, nodes, left = REWRITES[name]
    model = build(opset, inputs, nodes)
    result = optimised(model, level)
    assert op_types(result) == left.split()
    assert result.opset_import[0].version == opset
    (given,), before, after = model.graph.input, session(model), session(result)
    for size in (1, 2, 5):
        shape = [dim.dim_value or size for dim in given.type.tensor_type.shape.dim]
        x = np.random.default_rng(size).normal(size=shape).astype(np.float32)
        x.flat[0] = -0.0
        tolerance = 1e-5 if level == 3 else 0
        got, want = (runner.run(None, {given.name: x})[0] for runner in (after, before))
        np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("opset", [13, 14])
def test_merged_reshapes_copy_no_other_size_when_empty(opset):
    model = parse(
        """g (float[n,4,m] x, float[m,n] like) => (y) <int64[2] rows = {-1, 4}, int64[1] four = {4}> {
            shape = Shape(like)
            target = Concat <axis = 0> (shape, four)
            flat = Reshape(x, rows)
            y = Reshape(flat, target)
        }""",
        opset,
    )
    result = optimised(model, 2)
    assert op_types(result).count("Reshape") == (1 if opset == 14 else 2)
    feed = {"x": np.zeros((3, 4, 0), np.float32), "like": np.zeros((0, 3), np.float32)}
    assert session(result).run(None, feed)[0].shape == session(model).run(None, feed)[0].shape == (0, 3, 4)


def test_an_integer_that_overflows_is_not_reasoned_about():
    model = parse(
        """g (int32[1] x) => (y) <int32 big = {65536}> { up = Mul(x, big)  y = Div(up, big) }""",
    )
    feed = {"x": np.array([65537], np.int32)}
    assert session(optimised(model, 3)).run(None, feed)[0] == session(model).run(None, feed)[0] != feed["x"]


def test_equal_computations_of_unknown_size_share_their_size():
    model = parse("g (float[n] x) => (y) { a = NonZero(x)  b = NonZero(x)  y = Add(a, b) }")
    result = optimised(model, 2)
    assert op_types(result) == ["NonZero", "Add"]
    assert "broadcast" not in helper.printable_value_info(result.graph.output[0])


def test_a_minus_one_beside_allowzero_proves_no_size_positive():
    model = parse(
        """g (float[n,2,m] x) => (y, z) <int64[1] rest = {-1}, int64[1] two = {2}> {
            batch = Shape <end = 1> (x)
            length = Shape <start = 2> (x)
            open = Concat <axis = 0> (batch, rest)
            y = Reshape <allowzero = 1> (x, open)
            turned = Concat <axis = 0> (batch, length, two)
            z = Reshape <allowzero = 1> (x, turned)
        }"""
    )
    feed = {"x": np.zeros((0, 2, 3), np.float32)}
    assert [y.shape for y in session(optimised(model, 3)).run(None, feed)] == [(0, 6), (0, 3, 2)]


def test_sizes_past_the_limit_on_expressions_only_cost_precision():
    steps = " ".join(
        f"s{i} = Shape(v{i}) e{i} = Sub(s{i}, two) v{i + 1} = Slice(v{i}, e{i}, end) w{i} = Concat <axis = 0> (v{i}, v{i + 1})"
        for i in range(8)
    )
    model = parse(f"g (float[n] v0) => (w7) <int64[1] two = {{2}}, int64[1] end = {{5}}> {{ {steps} }}")
    for size in (1, 4):
        feed = {"v0": np.arange(size, dtype=np.float32)}
        np.testing.assert_array_equal(*(session(m).run(None, feed)[0] for m in (optimised(model, 3), model)))


def test_a_fixed_size_that_contradicts_the_graph_names_the_op_that_forces_another():
    model = build(17, "float[2,k] x", "[early] a = Neg(x) [forcing] y = MatMul(a, W3x4)")
    with pytest.raises(NpuError, match=r"node 'forcing'.*must be equal, but are 5 and 3 \(with k = 5\)"):
        optimised(model, 1, dims={"k": 5})


def test_two_loops_do_not_come_to_share_a_sequence():
    steps = " ".join(
        f"""s{i} = SequenceConstruct (x, x)
        t{i}, y{i} = Loop (n, go, s{i}, x) <body = b (int64 i, bool c, seq(float[2]) q, float[2] a)
            => (bool d, seq(float[2]) q, float[2] z)
            {{ d = Identity (c) e = SequenceAt (q, i) z = {op} (a, e) }}>"""
        for i, op in enumerate(["Add", "Mul"])
    )
    model = parse(f"g (float[2] x, int64 n, bool go) => (float[2] y0, float[2] y1) {{ {steps} }}", 21)
    feed = {"x": np.array([2, 3], np.float32), "n": np.array(1), "go": np.array(True)}
    np.testing.assert_array_equal(*(session(m).run(None, feed) for m in (optimised(model, 2), model)))
