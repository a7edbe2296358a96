"""Scales keep the f32 result bit for bit, and make the fp16 result right."""

import numpy as np
import pytest
from support.half_precision import error_of, kept_in_range, model_of, run_in_fp16
from support.oracle import run

SIGNATURE = "g (float[4,32] x) => (float[4,32] y)"
LAST = np.array([-1])


def noise(*shape, size=1.0, seed=0):
    return (np.random.default_rng([seed, *shape]).standard_normal(shape) * size).astype(np.float32)


def matrix(gain, seed=0):
    return noise(32, 32, size=gain / 32**0.5, seed=seed)


def rms(x, y, square="Pow({0}, two)"):
    return f"""{y}_s = {square.format(x)} {y}_m = ReduceMean({y}_s, last) {y}_e = Add({y}_m, eps)
        {y}_r = Sqrt({y}_e) {y} = Div({x}, {y}_r)"""


def case(body, opset=18, signature=SIGNATURE, **weights):
    common = {"two": 2.0, "eps": 1e-6, "last": LAST, "gamma": 1 + noise(32, size=0.1)}
    used = {name: array for name, array in common.items() if name in body}
    return model_of(f"{signature} {{ {body} }}", opset, **(used | weights))


def assert_same_bits(before, after, feed):
    for want, got in zip(run(before, feed), run(after, feed)):
        np.testing.assert_array_equal(got, want)


def stream(norm):
    """Three residual layers, of which the second takes the stream past 65,504."""
    layers = (
        f"""{norm(f"h{i}", f"n{i}")} u{i} = MatMul(n{i}, up{i}) a{i} = Relu(u{i})
        d{i} = MatMul(a{i}, down{i}) h{i + 1} = Add(h{i}, d{i})"""
        for i in range(3)
    )
    weights = {f"up{i}": matrix(30, i) for i in range(3)}
    weights |= {f"down{i}": matrix(gain, 3 + i) for i, gain in enumerate((3, 5000, 300))}
    return f"h0 = MatMul(x, w) {' '.join(layers)} {norm('h3', 'y')}", weights | {"w": matrix(40)}


SPELLED, SPELLED_WEIGHTS = stream(rms)
BIG = {"w": matrix(1000)}
ATTENTION = """q0 = MatMul(x, wq) q = Add(q0, b) k = MatMul(x, wk) t = Transpose(k) s = MatMul(q, t)
    z = Mul(s, c) p = Softmax(z) y = MatMul(p, x)"""

# Each case overflows as it stands, and comes with the nodes that mending it may add.
CASES = {
    "rms norm": (case(f"h = MatMul(x, w) {rms('h', 'y')}", **BIG), {"Max": 1}),
    "square as a product": (case(f"h = MatMul(x, w) {rms('h', 'y', 'Mul({0}, {0})')}", **BIG), {"Max": 1}),
    "layer norm": (
        case(f"h = MatMul(x, w) m = ReduceMean(h, last) d = Sub(h, m) {rms('d', 'y')}", **BIG),
        {"Max": 1},
    ),
    "inverse root": (
        case(
            """h = MatMul(x, w) s = Pow(h, two) m = ReduceMean(s, last) e = Add(m, eps) r = Sqrt(e)
            i = Reciprocal(r) n = Mul(h, i) y = Mul(n, gamma)""",
            **BIG,
        ),
        {"Max": 1},
    ),
    "stream": (case(SPELLED, **SPELLED_WEIGHTS), {"Max": 4, "Mul": 4}),
    "scores": (case(ATTENTION, wq=matrix(200), wk=matrix(200, 1), b=noise(32), c=2.0**-17 * 0.75), {}),
    "gate": (
        case(
            "a = MatMul(x, w) s = Sigmoid(a) g = Mul(a, s) b = MatMul(x, v) h = Mul(g, b) y = MatMul(h, u)",
            w=matrix(400),
            v=matrix(400, 1),
            u=matrix(0.01),
        ),
        {},
    ),
    "sum": (
        case("h = MatMul(x, w) a = Abs(h) s = ReduceSum(a, last) y = Div(a, s)", w=matrix(5000)),
        {},
    ),
    "a tiny factor": (case("h = MatMul(x, w) y = Mul(h, c)", w=matrix(3000), c=2e-8), {}),
    "gemm with a bias": (
        case("h = Gemm(x, w, b) r = LeakyRelu(h) y = Gemm(r, v)", w=matrix(4e4), b=noise(32), v=matrix(0.01)),
        {},
    ),
    "undone at an output": (
        case("h = MatMul(x, w) s = Mul(h, h) m = ReduceMax(s, last) r = Sqrt(m) y = Add(r, x)", **BIG),
        {"Mul": 1},
    ),
    "comparison": (
        case("h = MatMul(x, w) c = Greater(h, t) n = Neg(x) y = Where(c, x, n)", w=matrix(6e4), t=9e4),
        {},
    ),
    "inside a branch": (
        case(
            f"""h = MatMul(x, w) m = ReduceMax<keepdims=0>(x) c = Greater(m, eps)
            y = If(c) <then_branch = a () => (float[4,32] n) {{ {rms("h", "n")} }},
                else_branch = b () => (float[4,32] o) {{ o = Neg(x) }}>""",
            **BIG,
        ),
        {},
    ),
}


@pytest.mark.parametrize("is_calibrated", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_an_overflow_is_scaled_away(name, is_calibrated, tmp_path):
    (model, allowed), feed = CASES[name], {"x": noise(4, 32)}
    kept = kept_in_range(model, tmp_path, *[{"x": noise(4, 32, seed=1)}] * is_calibrated)
    expected = run(model, feed)
    assert error_of(expected, run_in_fp16(model, feed)) > 0.1
    assert error_of(expected, run_in_fp16(kept.model, feed)) < 0.01
    assert_same_bits(model, kept.model, feed)
    assert not kept.findings.unsafe
    assert bool(kept.findings.guessed) != is_calibrated
    if is_calibrated:
        assert all(number <= allowed.get(op_type, 0) for op_type, number in kept.added.items()), kept.added


@pytest.mark.parametrize("norm", ["LayerNormalization", "RMSNormalization"])
def test_fused_norms_absorb_the_scale_of_a_stream_without_a_new_op(norm, tmp_path):
    body, weights = stream(lambda x, y: f"{y} = {norm}<epsilon=0.5>({x}, gamma)")
    model, feed = case(body, 23, **weights), {"x": noise(4, 32)}
    kept = kept_in_range(model, tmp_path, feed)
    assert_same_bits(model, kept.model, feed)
    assert not kept.added and not kept.findings.notes()
    last_sum = [node for node in kept.model.graph.node if node.op_type == "Add"][-1].output[0]
    assert last_sum == "h3_scaled"
    kept.model.graph.output.add().name, model.graph.output.add().name = last_sum, "h3"
    assert np.abs(run(kept.model, feed)[1]).max() < 32752 < 65504 < np.abs(run(model, feed)[1]).max()


def test_a_row_of_zeros_keeps_its_guard(tmp_path):
    model, x = CASES["rms norm"][0], noise(4, 32)
    kept = kept_in_range(model, tmp_path, {"x": x})
    x[2] = 0
    assert error_of(run(model, {"x": x}), run_in_fp16(kept.model, {"x": x})) < 0.01


def test_a_model_in_f16_is_measured_past_its_overflow(tmp_path):
    signature = SIGNATURE.replace("float", "float16")
    half = {"w": matrix(1000).astype("f2"), "two": np.float16(2), "eps": np.float16(1e-6)}
    model = case(f"h = MatMul(x, w) {rms('h', 'y')}", signature=signature, **half)
    feed = {"x": noise(4, 32).astype("f2")}
    h = feed["x"].astype("f8") @ half["w"]
    expected = [h / np.sqrt((h * h).mean(-1, keepdims=True))]
    assert error_of(expected, run_in_fp16(model, feed)) > 0.1
    kept = kept_in_range(model, tmp_path, feed)
    assert error_of(expected, run_in_fp16(kept.model, feed)) < 0.01
    assert not run_in_fp16(kept.model, {"x": 0 * feed["x"]})[0].any()


def test_a_shared_weight_is_not_copied(tmp_path):
    model = case(f"h = MatMul(x, w) {rms('h', 'n')} y = MatMul(n, w)", **BIG)
    kept = kept_in_range(model, tmp_path, {"x": noise(4, 32)})
    assert [tuple(tensor.dims) for tensor in kept.model.graph.initializer].count((32, 32)) == 1
    assert kept.added == {"Mul": 1, "Max": 1}


def test_a_computed_divisor_stays_where_its_inverse_is_normal(tmp_path):
    model, feed = case("a = Abs(x) d = Add(a, c) y = Div(x, d)", c=2e4), {"x": noise(4, 32, size=100)}
    kept = kept_in_range(model, tmp_path, feed)
    assert_same_bits(model, kept.model, feed)
    kept.model.graph.output.add().name = next(n for n in kept.model.graph.node if n.op_type == "Div").input[1]
    assert run(kept.model, feed)[1].max() <= 2**13


def test_the_squares_inside_an_l2_norm_fit(tmp_path):
    model, feed = case("h = MatMul(x, w) n = ReduceL2(h, last) y = Div(h, n)", **BIG), {"x": noise(4, 32)}
    kept = kept_in_range(model, tmp_path, feed)
    assert_same_bits(model, kept.model, feed)
    kept.model.graph.output.add().name = "n_scaled"
    assert run(kept.model, feed)[1].max() ** 2 <= 32752


UNCHANGED = {
    "ordinary": case(f"h = MatMul(x, w) {rms('h', 'y')}", w=matrix(1)),
    "cube in a tanh": case(
        "h = Mul(x, g) c = Pow(h, p) m = Mul(c, k) s = Add(h, m) y = Tanh(s)", g=40.0, p=3.0, k=0.044
    ),
    "idle bounds": case("y = Clip(x, low, high)", low=-3.4e38, high=3.4e38),
    "idle threshold": case("c = Less(x, t) n = Neg(x) y = Where(c, x, n)", t=1e30),
}


@pytest.mark.parametrize("is_calibrated", [True, False])
@pytest.mark.parametrize("name", UNCHANGED)
def test_what_is_safe_is_left_alone(name, is_calibrated, tmp_path):
    model, feed = UNCHANGED[name], {"x": noise(4, 32)}
    kept = kept_in_range(model, tmp_path, *[feed] * is_calibrated)
    assert not kept.added and not kept.findings.notes()
    assert {t.name: t for t in kept.model.graph.initializer} == {t.name: t for t in model.graph.initializer}
    assert error_of(run(model, feed), run_in_fp16(model, feed)) < 0.01


STEPS = [
    *("Relu({a})", "Neg({a})", "Abs({a})", "Add({a}, {b})", "Sub({a}, {b})", "Max({a}, {b})", "Tanh({a})"),
    *("Mul({a}, {b})", "Mul({a}, {a})", "Pow({a}, two)", "MatMul({a}, {w})", "MatMul({a}, {w})"),
    *(
        "Mul({a}, {c})",
        "Div({a}, {c})",
        "Add({a}, {c})",
        "Min({a}, {c})",
        "Gemm({a}, {w}, {b})",
        "root",
        "rms",
    ),
    "LayerNormalization({a}, gamma, {v})",
]


def random_model(seed):
    """A dozen steps on earlier values, with gains that take many of them out of range and back."""
    random, values, lines, weights = np.random.default_rng(seed), ["x"], [], {}
    for index in range(12):
        a, b, y = values[-1], random.choice(values), f"t{index}"
        names = {"w": f"w{index}_", "c": f"c{index}_", "v": f"v{index}_"}
        step = random.choice(STEPS)
        spelled = {"rms": rms(a, y), "root": f"{y}_a = Abs({a}) {y} = Sqrt({y}_a)"}
        lines.append(spelled.get(step) or f"{y} = {step.format(a=a, b=b, **names)}")
        size = 10 ** random.uniform(-1.5, 2.5)
        arrays = {"w": matrix(size, index), "c": size, "v": noise(32, size=size)}
        weights |= {name: arrays[kind] for kind, name in names.items() if name in lines[-1]}
        values.append(y)
    return case(" ".join([*lines, f"y = LayerNormalization({values[-1]}, gamma)"]), **weights)


@pytest.mark.parametrize("seed", range(24))
def test_random_graphs_keep_their_bits_and_fit(seed, tmp_path):
    model, feed = random_model(seed), {"x": noise(4, 32)}
    kept = kept_in_range(model, tmp_path, feed)
    assert_same_bits(model, kept.model, feed)
    if not kept.findings.unsafe and "Tanh" not in {node.op_type for node in model.graph.node}:
        for node in kept.model.graph.node[:-1]:
            kept.model.graph.output.add().name = node.output[0]
        assert max(np.abs(array).max() for array in run(kept.model, feed)) <= 32752
