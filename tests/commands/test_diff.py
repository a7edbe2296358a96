"""npu-diff, against errors worked out with NumPy."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.commands import npu_diff, npu_opt
from support.oracle import parse
from support.small_models import model_of, value

from xdsl_npu import api
from xdsl_npu.reports.diff import compare
from xdsl_npu.reports.diff.measures import Gap

WEIGHTS = (np.random.default_rng(0).standard_normal((4, 32, 32)) / 6).astype(np.float32)


def save_layers(path, weights):
    nodes, tensors = [], []
    for i, weight in enumerate(weights):
        nodes.append(helper.make_node("MatMul", [f"h{i}", f"w{i}"], [f"p{i}"], f"layer{i}"))
        nodes.append(helper.make_node("Tanh", [f"p{i}"], [f"h{i + 1}"]))
        tensors.append(numpy_helper.from_array(weight, f"w{i}"))
    size = len(weights[0])
    onnx.save(
        model_of(nodes, [value("h0", "n", size)], [value(nodes[-1].output[0], "n", size)], tensors), path
    )


def save_graphs(first, second):
    for path, graph in (("a.onnx", first), ("b.onnx", second)):
        model = parse(graph)
        model.opset_import.add(domain="acme", version=1)
        onnx.save(model, path)


def diff(*arguments, status=0):
    outcome = npu_diff(*arguments, "--json")
    assert outcome.status == status, outcome.err
    data = json.loads(outcome.out, parse_constant=pytest.fail)
    return data, {row["name"]: row for row in data["values"]}


def test_the_layer_of_an_altered_weight_comes_first():
    altered, x = WEIGHTS.copy(), np.random.default_rng(1).standard_normal((3, 32), np.float32)
    altered[2, 3, 4] += 0.1
    save_layers("a.onnx", WEIGHTS), save_layers("b.onnx", altered), np.savez("x.npz", h0=x)
    data, rows = diff("a.onnx", "b.onnx", "--inputs", "x.npz")
    assert list(rows) == ["h0", "p0", "h1", "p1", "h2", "p2", "h3", "p3", "h4"]
    assert data["first_jump"] == data["first_difference"] == "p2"
    assert [name for name, row in rows.items() if row["jump"]] == ["p2"]
    assert (rows["p2"]["node"], rows["p2"]["changed_constants"]) == ("layer2", ["w2"])
    hidden = np.tanh(np.tanh(x @ WEIGHTS[0]) @ WEIGHTS[1])
    a, b = hidden @ WEIGHTS[2], hidden @ altered[2]
    assert rows["p2"]["error"] == pytest.approx(abs(a - b).max() / abs(a).max(), rel=1e-4)
    assert rows["p2"]["sqnr_db"] == pytest.approx(
        10 * np.log10((a**2).sum() / ((a - b) ** 2).sum()), rel=1e-4
    )
    marked = [line for line in npu_diff("a.onnx", "b.onnx").succeeded().splitlines() if "first jump" in line]
    assert marked[0].startswith("p2 ") and "'w2'" in marked[0] and "layer2" in marked[1]


def test_rounding_is_no_jump_but_a_fault_under_it_is():
    altered = WEIGHTS.copy()
    altered[2] *= 1.05
    np.savez("x.npz", h0=WEIGHTS[0, :5])
    save_layers("a.onnx", WEIGHTS), save_layers("b.onnx", altered)
    for source, jump in (("a.onnx", None), ("b.onnx", "p2")):
        npu_opt(source, "--precision", "fp16", "--narrow-io", "--dim", "n=5", "-o", "half.mlir").succeeded()
        for pair in (("a.onnx", "half.mlir"), ("half.mlir", "a.onnx")):
            assert diff(*pair)[0]["first_jump"] == jump
            data, rows = diff(*pair, "--inputs", "x.npz")
            assert data["first_jump"] == jump and 0 < rows["h0"]["error"] < 1e-3
            assert {rows["h0"][side]["dtype"] for side in "ab"} == {"f16", "f32"}


def test_shapes_zeros_empty_tensors_and_nan():
    graph = """g (float[4] x, float[0] e) => (float[4] y) {{
        none = Neg(e) zero = Sub(x, x) lifted = {}(zero) flat = Flatten <axis = {}> (x) y = {}(x) }}"""
    save_graphs(graph.format("Abs", 0, "Abs"), graph.format("Exp", 1, "Log"))
    np.savez("x.npz", x=np.float32([-1, -2, 0, 1]), e=np.float32([]))
    _, rows = diff("a.onnx", "b.onnx", "--inputs", "x.npz")
    errors = [(rows[name]["error"], rows[name]["sqnr_db"]) for name in ("none", "zero", "lifted", "flat")]
    assert errors == [(0, None), (0, None), (1, None), (None, None)]
    y = rows["y"]
    assert (y["a"]["nan"], y["b"]["nan"], y["b"]["inf"], y["nonfinite_mismatches"], y["jump"]) == (
        0,
        2,
        1,
        3,
        True,
    )
    assert "shapes differ: [1, 4] and [4, 1]" in npu_diff("a.onnx", "b.onnx").succeeded()


def test_the_edges_of_the_types():
    assert Gap.between(np.int64([2**62]), np.int64([2**62 + 1])).error == 2.0**-62
    assert Gap.between(np.int8([-128]), np.int8([127])).error == 255 / 128
    assert Gap.between(np.float64([1e300]), np.float64([1.1e300])).sqnr_db == pytest.approx(20)
    assert Gap.between(np.bool_([1, 0]), np.bool_([1, 1])).error == 1
    masked = Gap.between(np.float32([-3e38, 2]), np.float16([-65504, 1]))
    assert (masked.error, masked.masked) == (0.5, 1)
    assert Gap.between(np.float32([-1e5]), np.float16([-np.inf])).nonfinite_mismatches == 1


@pytest.mark.parametrize("failing", ["acme.Magic(a)", "Gather(a, far)"])
def test_an_op_that_cannot_run_costs_only_what_depends_on_it(failing):
    graph = """g (float[4] x, int64[4] i) => (float[4] y, float[4] z) <float[4] b> {{
        c = Constant <value = int64 {{99}}> () far = Add(i, c) a = Neg(x) b = {} y = Abs(b) z = Exp(a) }}"""
    save_graphs(graph.format(failing), graph.format("Relu(a)"))
    for pair, side in ((("a.onnx", "b.onnx"), "a"), (("b.onnx", "a.onnx"), "b")):
        data, rows = diff(*pair, status=1)
        assert {"a", "z"} <= set(rows) and data["not_compared"] == ["b", "y"]
        assert [failure["model"] for failure in data["failures"]] == [side]
        npu_diff(*pair).assert_refused("a.onnx: error:", "gives 'b'")


def test_regions_capture_values_and_weights():
    graph = """g (float[2] x) => (float[2] y) {{ w = Constant <value = float[2] {{1, {}}}> () a = Neg(x)
        n = Constant <value = int64 {{3}}> () y = Loop(n, , x) <body = b (int64 i, bool c, float[2] s)
        => (bool d, float[2] t) {{ d = Identity(c) u = Mul(a, w) t = Add(s, u) }}> }}"""
    save_graphs(graph.format(2), graph.format(3))
    data, rows = diff("a.onnx", "b.onnx")
    assert data["first_jump"] == "y" and rows["y"]["changed_constants"] == ["w"]


def test_text_goes_by_its_own_names():
    for path, op in (("a.mlir", "abs"), ("b.mlir", "exp")):
        Path(path).write_text(f"""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
            %h_1 = npu.neg %x : tensor<4xf32>
            %h_2 = npu.{op} %h_1 : tensor<4xf32>
            %y = npu.neg %h_2 : tensor<4xf32>
            func.return %y : tensor<4xf32> }}""")
    data, rows = diff("a.mlir", "b.mlir")
    assert (
        list(rows) == ["arg0", "h (1 of 2)", "h (2 of 2)", "result0"] and data["first_jump"] == "h (2 of 2)"
    )


def test_bad_input():
    graph = "g (float[2] {0}) => (float[2] {1}) {{ {1} = Neg({0}) }}"
    save_graphs(graph.format("x", "y"), graph.format("x", "z"))
    npu_diff("a.onnx", "b.onnx").assert_refused("no name in common", "y", "z")
    save_graphs(graph.format("x", "y"), graph.format("u", "y"))
    npu_diff("a.onnx", "b.onnx").assert_refused("in the second model, input 'u' is missing")
    np.savez("x.npz", x=np.float32([1, 2]), u=np.float32([1, 2]))
    assert diff("a.onnx", "b.onnx", "--inputs", "x.npz")[1]["y"]["error"] == 0
    npu_diff("a.onnx", "a.onnx", "--inputs", "x.npz").assert_refused("there is no input 'u'")
    npu_diff("a.onnx", "gone.onnx").assert_refused("can't read 'gone.onnx'")
    Path("bad.mlir").write_text("nonsense")
    npu_diff("a.onnx", "bad.mlir").assert_refused("bad.mlir:1:")


def peak_bytes(inputs):
    first, second = (api.entry_function(api.load(path)) for path in ("a.onnx", "b.onnx"))
    tracemalloc.start()
    try:
        found = compare(first, second, inputs)
        return found, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_only_live_values_are_held_even_if_the_nodes_are_in_another_order():
    chains = [
        [helper.make_node("Neg", [f"{name}{i - 1}" if i else "x"], [f"{name}{i}"]) for i in range(30)]
        for name in "uv"
    ]
    for path, (one, other) in (("a.onnx", chains), ("b.onnx", chains[::-1])):
        onnx.save(model_of(one + other, [value("x", "n")], [value("u29", "n"), value("v29", "n")]), path)
    x = np.ones(1 << 18, np.float32)
    found, peak = peak_bytes({"x": x})
    assert [row.name for row in found.values] == [
        "x",
        *(node.output[0] for chain in chains for node in chain),
    ]
    assert not any(row.differs for row in found.values) and peak < 7 * x.nbytes


def test_a_weight_is_held_only_while_it_is_used():
    weight = np.eye(512, dtype=np.float32)
    save_layers("a.onnx", [weight] * 20), save_layers("b.onnx", [weight] * 20)
    found, peak = peak_bytes({"h0": weight[:1]})
    assert len(found.constants) == 20 and peak < 5 * weight.nbytes
