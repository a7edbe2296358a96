"""Loops, branches and recurrent layers as straight runs of ops."""

import numpy as np
import pytest
from support.one_node import Fed, noise, one_node, spelled
from support.oracle import op_types, optimised, parse, run
from support.spelling import assert_same, fitted

from xdsl_npu.dialects.npu import NpuError

X = {"x": noise(3, 2)}
BOTH_WAYS = [X | {"c": np.array(c)} for c in (True, False)]


def loop(trips, condition="c2 = Identity (c)", step="h2 = Add (h, k)", start="go"):
    return parse(f"""g (float[3,2] x) => (float[3,2] last, float[?,3,2] rows)
        <int64 n = {{{trips or 0}}}, bool go = {{1}}, bool stop = {{0}},
         int64 two = {{2}}, float big = {{9}}> {{
        last, rows = Loop ({'""' if trips is None else "n"}, {start}, x)
        <body = b (int64 i, bool c, float[3,2] h) => (bool c2, float[3,2] h2, float[3,2] row) {{
            k = Cast <to = 1> (i) {condition} {step} row = Neg (h2) }}> }}""")


@pytest.mark.parametrize(
    "model",
    [
        loop(4),
        loop(4, start='""'),
        loop(0),
        loop(-1),
        loop(4, start="stop"),
        loop(2**63 - 1, "c2 = Less (i, two)"),
        loop(None, "c2 = Less (i, two)"),
        loop(1, "m = ReduceMax <keepdims = 0> (h) c2 = Less (m, big)"),
    ],
)
def test_a_loop_of_known_trips(model):
    fitted(model, [X], without=("Loop",))


def test_inner_loops_and_branches_follow_the_counter():
    step = """first = Less (i, two)
        g = If (first) <then_branch = t () => (float[3,2] a) { a = Sin (h) },
                        else_branch = e () => (float[3,2] b) { b = Cos (h) }>
        h2 = Loop (i, go, g) <body = inner (int64 j, bool d, float[3,2] v) => (bool d2, float[3,2] v2) {
            d2 = Identity (d) v2 = Add (v, h) }>"""
    types = op_types(fitted(loop(4, step=step), [X], without=("Loop",)))
    assert [types.count(name) for name in ("If", "Sin", "Cos", "Add")] == [0, 2, 2, 6]


def test_what_no_trip_changes_is_computed_once():
    step = "w = Constant <value = float[2] {2, 3}> () e = Mul (x, w) h2 = Add (h, e)"
    assert op_types(fitted(loop(5, step=step), [X], without=("Loop",))).count("Mul") == 1


def test_each_trip_draws_its_own_random_numbers():
    model = optimised(loop(3, step="h2 = RandomNormalLike (x)"), 0, without=("Loop",))
    assert op_types(model).count("RandomNormalLike") == 3


def test_a_carried_value_may_grow():
    model = parse("""g (float[n,2] x) => (float[?,2] y) <int64 trips = {3}> {
        y = Loop (trips, "", x) <body = b (int64 i, bool c, float[?,2] h) => (bool d, float[?,2] h2) {
            d = Identity (c) h2 = Concat <axis = 0> (h, x) }> }""")
    fitted(model, [X], without=("Loop",))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (loop(3, "m = ReduceMax <keepdims = 0> (h) c2 = Less (m, big)"), "condition depends on the run"),
        (loop(1025), "more than 1,024 trips"),
    ],
)
def test_a_loop_that_stays_says_why(model, reason):
    with pytest.raises(NpuError, match=reason):
        optimised(model, 0, without=("Loop",))


def test_the_limit_on_ops_counts_the_whole_nest(monkeypatch):
    monkeypatch.setattr("xdsl_npu.passes.fit.spellings.unrolling.MAX_UNROLLED_OPS", 100)
    step = """h2 = Loop (n, go, h) <body = inner (int64 j, bool d, float[3,2] v) => (bool d2, float[3,2] v2) {
        d2 = Identity (d) v2 = Sin (v) }>"""
    with pytest.raises(NpuError, match="more than the limit of 100 ops"):
        optimised(loop(10, step=step), 0, without=("Loop",))


@pytest.mark.parametrize(
    "layout",
    [
        "scan_input_axes = [0, 1]",
        "scan_input_axes = [0, -1], scan_input_directions = [1, 0], scan_output_axes = [-1]",
        "scan_input_axes = [0, 1], scan_output_directions = [1]",
    ],
)
def test_scan_keeps_an_inner_loop_that_the_run_decides(layout):
    model = parse(f"""g (float[3,2] x, int64 n) => (float[2] last, float[?,?] rows) <float[2] s = {{1, 2}}> {{
        t = Transpose (x)
        last, rows = Scan (s, x, t) <num_scan_inputs = 2, {layout},
            body = b (float[2] h, float[2] p, float[2] q) => (float[2] h2, float[2] row) {{
            m = Mul (h, p) row = Sub (m, q)
            h2 = Loop (n, "", row) <body = inner (int64 j, bool d, float[2] v) => (bool d2, float[2] v2) {{
                d2 = Identity (d) v2 = Add (v, p) }}> }}> }}""")
    assert op_types(fitted(model, [X | {"n": np.array(2)}], without=("Scan",))).count("Loop") == 3


def branches(first, second, result="float[?,?]", rows=3):
    return parse(f"""g (float[{rows},2] x, bool c) => ({result} y) {{
        y = If (c) <then_branch = t () => ({result} a) {{ {first} }},
                    else_branch = e () => ({result} b) {{ {second} }}> }}""")


@pytest.mark.parametrize(
    "model",
    [
        branches("a = Log (x)", "s = Softmax (x) b = Add (s, x)"),
        branches("a = Less (x, x)", "n = Neg (x) b = Less (n, x)", "bool[3,2]"),
    ],
)
def test_both_branches_run(model):
    fitted(model, BOTH_WAYS, without=("If",))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (branches("a = Neg (x)", "b = Transpose (x)"), r"the shapes \[3, 2\] and \[2, 3\]"),
        (branches("a = Neg (x)", "b = RandomNormalLike (x)"), "npu.random_normal_like in one may fail"),
        (
            branches("a = Neg (x)", "i = Cast <to = 7> (x) b = GatherElements (x, i)"),
            "npu.gather_elements in",
        ),
        (branches("a = Neg (x)", "i = Cast <to = 7> (x) d = Div (i, i) b = Cast <to = 1> (d)"), "npu.div in"),
        (branches("a = Neg (x)", "b = Abs (x)", rows="n"), "only at static shapes; --input-shape"),
    ],
)
def test_a_branch_that_must_not_run_in_vain_stays(model, reason):
    with pytest.raises(NpuError, match=reason):
        optimised(model, 0, without=("If",))


GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(op_type, sides, lengths):
    """All the operands of a layer of 4 steps, 3 samples, 5 features and 2 hidden units."""
    rows = 2 * GATES[op_type]
    weights = [noise(sides, *shape) / 6 for shape in ((rows, 5), (rows, 2), (2 * rows,))]
    state = noise(sides, 3, 2) / 3
    rest = [Fed(-state), noise(sides, 6) / 6] if op_type == "LSTM" else []
    return [Fed(noise(4, 3, 5)), *weights, lengths, Fed(state), *rest]


@pytest.mark.parametrize(
    ("op_type", "options"),
    [
        ("RNN", {}),
        ("GRU", {"clip": 0.5}),
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {}),
        ("LSTM", {"input_forget": 1, "clip": 0.5}),
    ],
)
@pytest.mark.parametrize(
    ("direction", "lengths"), [("reverse", None), ("bidirectional", Fed(np.int32([4, 0, 2])))]
)
def test_recurrent_layers(op_type, options, direction, lengths):
    operands = layer(op_type, 1 + (direction == "bidirectional"), lengths)
    results = 3 if op_type == "LSTM" else 2
    spelled(op_type, *operands, results=results, hidden_size=2, direction=direction, floor=1e-5, **options)


@pytest.mark.parametrize(
    "name",
    [
        "Relu",
        "Affine",
        "LeakyRelu",
        "ThresholdedRelu",
        "ScaledTanh",
        "HardSigmoid",
        "Elu",
        "Softsign",
        "Softplus",
    ],
)
def test_activations_without_optional_operands(name):
    options = {"activations": [name], "activation_alpha": [0.3], "activation_beta": [0.6]}
    spelled("RNN", *layer("RNN", 1, None)[:3], hidden_size=2, floor=1e-5, **options)


def test_the_batch_may_come_first():
    # onnxruntime lacks this layout, so it runs the other on transposed operands.
    model, feed = one_node("GRU", *layer("GRU", 2, None), results=2, hidden_size=2, direction="bidirectional")
    every, last = run(model, feed)
    model.graph.node[0].attribute.add(name="layout", i=1, type=2)
    for value in model.graph.input:
        first, second = value.type.tensor_type.shape.dim[:2]
        first.dim_value, second.dim_value = second.dim_value, first.dim_value
    got = run(optimised(model, 0, without=("GRU",)), {name: x.swapaxes(0, 1) for name, x in feed.items()})
    assert_same(got, [every.transpose(2, 0, 1, 3), last.swapaxes(0, 1)], 1e-5)
