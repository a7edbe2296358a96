"""Rewrites and folds at the edges of their types give what onnxruntime gives for the original."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.oracle import op_types, optimised, parse, run

from xdsl_npu import api

NAN, INF = np.nan, np.inf


def model_of(body, inputs, constants, opset=18):
    """A model of `body`, which gives `y`."""
    model = parse(f"g () => () {{ {body} }}", opset)
    graph = model.graph
    for name, array in inputs.items():
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(helper.make_tensor_value_info(name, code, array.shape))
    graph.initializer.extend(numpy_helper.from_array(np.asarray(a), name) for name, a in constants.items())
    graph.output.add(name="y")
    return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def check(body, inputs, constants, opset=18):
    """The op types that -O3 leaves, after checking its result."""
    model = model_of(body, inputs, constants, opset=opset)
    result = optimised(model, 3)
    onnx.checker.check_model(result, full_check=True)
    assert result.opset_import[0].version == opset
    (want,), (got,) = run(model, inputs), run(result, inputs)
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=8 * np.finfo(want.dtype).eps, strict=True)
    else:
        np.testing.assert_array_equal(got, want, strict=True)
    return op_types(result)


@pytest.mark.parametrize(
    ("op", "shape"), [("Gemm", (1, 2)), ("Conv", (1, 2, 1)), ("ConvTranspose", (1, 2, 1))]
)
@pytest.mark.parametrize(
    ("dtype", "weight", "scale", "x", "is_folded"),
    [
        (np.float32, 1e30, 1e10, 0, False),
        (np.float32, 3e38, 2, 1e-3, False),
        (np.float32, 1e-30, 1e-20, 1e30, False),
        (np.float32, 1e30, 1e-42, 1, False),
        (np.float32, 1e20, 1e10, 1e-20, True),
        (np.float32, 1e20, 1e-20, 1, True),
        (np.float32, 3, 0, INF, True),
        (np.float32, INF, 4, 1, True),
        (np.float16, 300, 300, 0, False),
        (np.float16, 1e-4, 1e-3, 6e4, False),
        (np.float16, 3, 4, 1, True),
    ],
)
def test_a_scale_joins_a_weight_only_if_the_weight_survives(op, shape, dtype, weight, scale, x, is_folded):
    w = np.array([[weight, 0], [0, 1]], dtype).reshape(2, 2, *shape[2:])
    inputs = {"x": np.array([x, 1], dtype).reshape(shape)}
    left = check(f"p = {op}(x, w) y = Mul(p, s)", inputs, {"w": w, "s": dtype(scale)})
    assert (left == [op]) == is_folded


def test_a_scale_does_not_overflow_a_weight_of_f64_or_of_a_batch_norm():
    x, w = np.array([[0.0, 1]]), np.array([[1e300, 1], [1, 1]])
    assert "Mul" in check("p = Gemm(x, w) y = Mul(p, s)", {"x": x}, {"w": w, "s": 1e10})
    constants = {"g": np.float32([1e30, 1]), "z": np.float32([0, 0]), "v": np.float32([1, 1])}
    body = "p = BatchNormalization(x, g, z, z, v) y = Mul(p, s)"
    assert "Mul" in check(body, {"x": np.float32(x)}, constants | {"s": np.float32(1e10)})


def test_an_inverse_that_may_overflow_stays():
    inputs = {"x": np.float32([1e-30, 0, 2]), "d": np.float32([1e-42, 1e-42, 4])}
    assert check("r = Reciprocal(d) y = Mul(x, r)", inputs, {}) == ["Reciprocal", "Mul"]
    assert check("s = Sqrt(d) r = Reciprocal(s) y = Mul(x, r)", inputs, {}) == ["Sqrt", "Div"]
    body = "s = Add(d, c) r = Reciprocal(s) y = Mul(x, r)"
    assert check(body, inputs, {"c": np.float32(1e-12)}) == ["Add", "Div"]
    assert "Reciprocal" in check(body, inputs, {"c": np.float32(1e-42)})


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
@pytest.mark.parametrize("tail", ["y = Div(c, six)", "m = Mul(x, c) y = Div(m, six)", "y = Mul(c, three)"])
def test_a_hard_gate_is_only_fused_in_the_types_that_runtimes_have(dtype, tail):
    constants = {"zero": dtype(0), "three": dtype(3), "six": dtype(6)}
    body = f"a = Add(x, three) c = Clip(a, zero, six) {tail}"
    assert "Clip" in check(body, {"x": np.arange(-5, 6).astype(dtype)}, constants)


def test_constants_that_drown_the_input_do_not_cancel():
    numbers = {"zero": 0, "three": 3, "six": 6, "up": 1e9, "down": -1e9}
    body = """a = Add(x, up) b = Add(a, down) d = Add(b, three) c = Clip(d, zero, six)
              m = Mul(x, c) y = Div(m, six)"""
    check(body, {"x": np.float32([-2, 1, 2])}, {name: np.float32(n) for name, n in numbers.items()})


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("bounds", ["", ", z", ', "", z'])
@pytest.mark.parametrize("repeats", [1, 500])
def test_a_missing_bound_of_a_clip_stops_infinities(dtype, bounds, repeats):
    c = np.tile(np.array([-INF, INF, NAN, 1], dtype), repeats)
    body = f"r = Clip(c{bounds}) y = Mul(r, x)"
    assert "Clip" not in check(body, {"x": np.zeros_like(c)}, {"c": c, "z": dtype(0)})


@pytest.mark.parametrize("opset", [7, 10, 11])
def test_a_relu_of_a_relu_keeps_infinities_and_an_old_clip_does_not(opset):
    inputs = {"x": np.float32([-INF, INF, NAN, 1])}
    check("a = Relu(x) y = Relu(a)", inputs, {}, opset)
    check("a = Relu(x) y = Clip(a)", inputs, {}, opset)


WITH_NAN = np.float32([[1, NAN, 2], [NAN, 0, -1]])
DISPUTED = {
    "Cast <to = 6> (c)": np.float32([NAN, INF, 3e9]),
    "Cast <to = 12> (c)": np.float32([-INF, -1]),
    "Cast <to = 13> (c)": np.linspace(1e20, 1e30, 2000, dtype=np.float32),
    "CastLike (c, i)": np.float32([NAN, INF]),
    "ArgMax <axis = 1> (c)": WITH_NAN,
    "ArgMin <axis = 1> (c)": WITH_NAN,
    "ReduceMax (c)": WITH_NAN,
    "ReduceMin (c)": WITH_NAN,
    "GlobalMaxPool (c)": WITH_NAN[None],
    "MaxPool <kernel_shape = [2]> (c)": np.float32([[[-INF, -INF, 1]]]),
    "Clip (c, nan)": np.float32([1, 2]),
    "Sign (c)": np.float16([NAN, 1]),
    "LpNormalization (c)": np.float32([1e30, 1]),
    "ReduceSum (c)": np.int32([2**31 - 1, 2]),
    "ReduceProd (c)": np.int64([2**40, 2**40]),
    "ReduceLogSumExp (c)": np.int32([-2, -1]),
    "Pow (c, c)": np.int64([3, 17]),
}


@pytest.mark.parametrize("call", DISPUTED)
def test_what_runtimes_disagree_on_is_not_folded(call):
    constants = {"c": DISPUTED[call], "i": np.int32(0), "nan": np.float32(NAN)}
    assert check(f"y = {call}", {}, constants) == [call.split()[0].removesuffix("Like")]


@pytest.mark.parametrize("call", [call for call in DISPUTED if not call.startswith(("Clip", "ReduceLog"))])
def test_the_same_ops_fold_on_ordinary_numbers(call):
    constants = {"c": np.ones_like(DISPUTED[call]), "i": np.int32(0)}
    assert set(check(f"y = {call}", {}, constants)) <= {"Identity"}


@pytest.mark.parametrize(("length", "left"), [(1, ["AveragePool"]), (3, [])])
def test_the_mean_of_a_window_that_is_longer_than_its_axis_is_not_folded(length, left):
    body = "y = AveragePool <count_include_pad = 1, kernel_shape = [3], strides = [3]> (c)"
    assert [
        op for op in check(body, {}, {"c": np.ones((1, 1, length), np.float32)}) if op != "Identity"
    ] == left


@pytest.mark.parametrize(("length", "is_folded"), [(6, True), (7, True), (10, False)])
@pytest.mark.parametrize(("op", "operands"), [("AveragePool", "c"), ("LpPool", "c"), ("Conv", "c, w")])
def test_same_windows_that_end_well_short_of_their_axis_are_not_folded(op, operands, length, is_folded):
    c, w = np.arange(length, dtype=np.float32).reshape(1, 1, -1), np.ones((1, 1, 1), np.float32)
    body = f'y = {op} <auto_pad = "SAME_UPPER", kernel_shape = [1], strides = [5]> ({operands})'
    assert (op not in check(body, {}, {"c": c, "w": w}, opset=19)) == is_folded


def test_a_disputed_cast_of_a_fill_or_in_a_loop_is_not_folded():
    body = "f = ConstantOfShape <value = float[1] {inf}> (x) y = Cast <to = 6> (f)"
    assert "Cast" in check(body, {"x": np.int64([2])}, {})
    body = """y = Loop (n, "", start) <body = b (int64 i, bool go, int32[1] s) => (bool on, int32[1] t) {
        on = Identity(go) f = Cast <to = 1> (s) g = Mul(f, big) t = Cast <to = 6> (g) }>
        """
    model = parse(
        f"g () => (int32[1] y) <int64 n = {{1}}, int32[1] start = {{1}}, float big = {{1e30}}> {{{body}}}"
    )
    assert run(optimised(model, 3), {}) == run(model, {})


@pytest.mark.parametrize("own", ["", ", pads = [1, 1]"])
@pytest.mark.parametrize("mode", ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("more", ["", ", count_include_pad = 1", ", ceil_mode = 1", ", dilations = [2]"])
def test_padding_joins_a_pool_under_any_of_its_options(own, mode, more):
    pool = f'AveragePool <auto_pad = "{mode}", kernel_shape = [3], strides = [2]{own}{more}>'
    head = "g (float[1,1,7] x) => (float[1,1,m] y) <int64[6] p = {0, 0, 1, 0, 0, 1}>"
    model = parse(f"{head} {{ a = Pad(x, p) y = {pool} (a) }}", 19)
    feed = {"x": np.arange(7, dtype=np.float32).reshape(1, 1, 7)}
    np.testing.assert_allclose(run(optimised(model, 3), feed)[0], run(model, feed)[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("body", "shapes", "constants"),
    [
        ("p = MatMul(x, w) y = Add(p, c)", {"x": (2, 0), "w": (0, 3), "c": (3,)}, {}),
        ("p = MatMul(x, w) y = Add(p, c)", {"x": (0, 2), "w": (2, 3), "c": (3,)}, {}),
        ("p = MatMul(x, w) y = Add(p, c)", {"x": (2, 2), "w": (2, 3), "c": (1, 1, 3)}, {}),
        ("t = Transpose(w) y = MatMul(x, t)", {"x": (2, 0), "w": (3, 0)}, {}),
        ("a = Pad(x, p) y = Conv(a, w)", {"x": (1, 1, 0), "w": (1, 1, 2)}, {"p": [0, 0, 1, 0, 0, 1]}),
        ("a = Pad(x, p) y = Conv(a, w)", {"x": (0, 1, 2), "w": (1, 1, 2)}, {"p": [0, 0, 1, 0, 0, 1]}),
        ("r = ReduceSum <keepdims = 0> (x, a) y = Unsqueeze(r, a)", {"x": (2, 0)}, {"a": [1]}),
        ("r = ReduceMax (x, a) y = Squeeze(r, a)", {"x": (0, 2)}, {"a": [1]}),
        ("r = ReduceMean (x, a) y = Squeeze(r, a)", {"x": (0, 2)}, {"a": [-1]}),
    ],
)
def test_fusions_hold_on_empty_tensors_and_added_axes(body, shapes, constants):
    check(body, {name: np.ones(shape, np.float32) for name, shape in shapes.items()}, constants)


def test_an_integer_zero_that_is_expanded_to_nothing_divides_nothing():
    body = "e = Expand(z, s) y = Div(x, e)"
    check(body, {"x": np.zeros(0, np.int32), "z": np.int32([0])}, {"s": [0]})


def test_8_bit_floats_get_no_op_that_their_opset_lacks():
    body = "f = Cast <to = 17> (x) a = Reshape(f, s) b = Reshape(a, t) y = Cast <to = 1> (b)"
    result = optimised(model_of(body, {"x": np.ones((2, 3), np.float32)}, {"s": [6], "t": [2, 1, 3]}, 19), 3)
    onnx.checker.check_model(result, full_check=True)
    assert (result.opset_import[0].version, op_types(result)) == (19, ["Cast", "Reshape", "Cast"])


@pytest.mark.parametrize(
    ("bounds", "folds"),
    [
        ((0, 500, 0.1), False),
        ((2**24 - 6, 2**24 + 14, 1), False),
        ((0, 50, 0.25), True),
        ((0.1, 0.4, 0.1), True),
    ],
)
def test_a_float_range_is_folded_only_if_adding_up_its_steps_gives_the_same(bounds, folds):
    constants = dict(zip("abd", np.float32(bounds)))
    left = check("r = Range (a, b, d) y = Sub (r, x)", {"x": np.float32(bounds[:1])}, constants)
    assert ("Range" not in left) == folds


def test_two_divisions_of_a_size_do_not_become_one_by_a_number_past_i64():
    model = parse("""g (float[n] x) => (float[?] y, int64[1] z)
        <int64 one = {1}, int64 three = {3}, int64 most = {9223372036854775807}> {
        s = Shape (x)  p = Div (s, three)  q = Div (p, most)  z = Neg (q)
        r = Add (q, one)  y = ConstantOfShape (r) }""")
    api.optimize(module := api.from_proto(model), 3)
    result = api.to_proto(api.parse(api.to_text(module)))
    assert [array.tolist() for array in run(result, {"x": np.ones(7, np.float32)})] == [[0], [0]]


@pytest.mark.parametrize("op", ["AveragePool", "LpPool", "MaxPool"])
def test_pads_that_auto_pad_overrules_are_not_written(op):
    model = parse(f"""g (float[n,1,5] x) => (float[n,1,?] y) {{
        y = {op} <auto_pad = "VALID", kernel_shape = [3], pads = [2, 2], strides = [2]> (x) }}""")
    onnx.checker.check_model(result := optimised(model, 0), full_check=True)
    assert op_types(result) == [op] and "pads" not in [entry.name for entry in result.graph.node[0].attribute]
    feed = {"x": np.arange(5, dtype=np.float32).reshape(1, 1, 5)}
    np.testing.assert_array_equal(run(result, feed)[0], run(model, feed)[0], strict=True)
