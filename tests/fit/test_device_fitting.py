"""--fit and --report device, against onnxruntime on the original model."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.commands import npu_opt
from support.oracle import op_types, parse, run

from xdsl_npu import api

FROZEN = Path(__file__).parents[1] / "formats" / "v2" / "device.toml"
X = np.linspace(-4, 4, 8, dtype=np.float32).reshape(2, 4)
GATED = "g (float[2,4] x) => (float[2,4] y) { s = HardSigmoid <alpha = 0.16666667> (x)  y = Mul (x, s) }"
RMS_NORM = """g (float[2,4] x) => (float[2,4] y)
    <float two = {2}, float tiny = {1e-6}, float[4] w = {1,2,3,4}> {
    p = Pow (x, two)  m = ReduceMean <axes = [-1]> (p)  e = Add (m, tiny)  r = Sqrt (e)  n = Div (x, r)
    y = Mul (n, w) }"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(model, *flags, device="hexagon-v75"):
    onnx.save(parse(model, 13) if isinstance(model, str) else model, "in.onnx")
    return npu_opt("in.onnx", "--device", device, *flags, "-o", "out.onnx")


def fitted(model, *flags, device="hexagon-v75"):
    outcome = command(model, "--fit", *flags, device=device)
    assert outcome.status == 0 and "host" not in outcome.err, outcome.err
    onnx.checker.check_model(result := onnx.load("out.onnx"), full_check=True)
    for got, want in zip(run(result, {"x": X}), run(onnx.load("in.onnx"), {"x": X}), strict=True):
        np.testing.assert_allclose(got, want, 1e-5, 1e-6, strict=True)
    return result


def test_a_miscomputed_pattern_gets_the_spelling_that_the_device_names():
    model = fitted(GATED, "--opset", "13")
    assert op_types(model) == ["HardSigmoid", "Mul"] and model.graph.node[1].input[1] == "x"


def test_the_note_on_a_higher_opset_says_how_to_keep_it():
    assert "came in opset 14; with --opset N, --fit chooses only" in command(GATED, "--fit").err


def test_a_spelling_that_gives_other_results_is_refused():
    without_hard_swish = FROZEN.read_text().replace("hard_swish = {}", "")
    Path("wrong.toml").write_text(without_hard_swish.replace('"hard_swish(x)"', '"mul(x, x)"'))
    command(GATED, "--fit", device="wrong.toml").assert_refused("says to use mul(x, x)", "different results")


def test_the_opset_rises_only_for_a_fused_op():
    model = fitted(RMS_NORM)
    assert (op_types(model), model.opset_import[0].version) == (["RMSNormalization"], 23)
    assert fitted("g (float[2,4] x) => (float[2,4] y) { y = Relu (x) }").opset_import[0].version == 13


@pytest.mark.parametrize("flags", [["--opset", "13"], ["--without-op", "RMSNormalization"]])
def test_the_user_can_keep_a_fused_op_out(flags):
    assert "RMSNormalization" not in op_types(fitted(RMS_NORM, *flags))


def test_the_opset_stays_where_onnxruntime_runs_the_host_s_ops():
    model = parse(RMS_NORM.replace("y = Mul (n, w)", "u = RandomUniformLike (x)  y = Mul (n, u)"), 13)
    command(model, "--fit").succeeded()
    assert run(onnx.load("out.onnx"), {"x": X})[0].shape == X.shape


def test_no_node_reads_only_constants_whatever_the_budget():
    model = parse("""g (float[2,4] x) => (float[2,4] y) <int64[2] size = {64, 64}> {
        t = Transpose (v)  s = Softmax (t)  big = Expand (s, size)  z = MatMul (big, w)  c = Cast <to = 1> (q)
        h = MatMul (x, c)  y = MatMul (h, z) }""")
    random = np.random.default_rng(0)
    arrays = {"v": np.float32(random.random((64, 1))), "w": np.float32(random.random((64, 4)))}
    arrays["q"] = random.integers(0, 5, (4, 64), np.int8)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    assert op_types(fitted(model, "--fold-budget", "0")) == ["MatMul", "MatMul"]


def test_a_constant_that_runtimes_differ_on_is_folded_with_a_note():
    graph = """g (float[2,4] x) => (float[2,4] y) <float[4] c = {0, 1, 8, 64}, int64 one = {1}> {
        l = Log (c)  i = Cast <to = 7> (l)  m = Max (i, one)  f = Cast <to = 1> (m)  y = Mul (x, f) }"""
    assert op_types(fitted(graph)) == ["Mul"]
    assert "folded npu.cast (the node that gives 'i'), on whose elements" in command(graph, "--fit").err


def test_casts_that_the_device_would_merge_are_kept_apart():
    graph = "g (float[2,4] x) => (float[2,4] y) { i = Cast <to = 6> (x)  y = Cast <to = 1> (i) }"
    assert op_types(fitted(graph, "-O3")) == ["Cast", "Max", "Cast"]


@pytest.mark.parametrize(("scale", "kept"), [("float s = {0.5}", True), ("float[2] s = {0.5, 2}", False)])
def test_a_quantised_weight_stays_if_the_device_takes_it(scale, kept):
    model = fitted(f"""g (float[2,4] x) => (float[2,2] y) <int8[4,2] w = {{1,2,3,4,5,6,7,8}}, {scale}> {{
        d = DequantizeLinear (w, s)  y = MatMul (x, d) }}""")
    assert op_types(model) == ["DequantizeLinear"] * kept + ["MatMul"]


def test_fitting_twice_changes_nothing():
    passes, module = api.pipeline(1, device="hexagon-v75", fit=True), api.from_proto(parse(RMS_NORM, 13))
    api.optimize(module, passes)
    once = api.to_text(module)
    api.optimize(module, passes)
    assert api.to_text(module) == once and "rms_normalization" in once


def host_nodes(model, *flags):
    outcome = command(model, *flags, "--report", "device", "--report-json", "report.json")
    nodes = json.loads(Path("report.json").read_text())["device"]["host_nodes"]
    assert all(node["why"] in outcome.err and (node["help"] or "") in outcome.err for node in nodes)
    return {node["node"]: (node["why"], node["help"]) for node in nodes}


def test_the_report_offers_fitting_only_where_that_helps():
    graph = "g (float[2,4] x) => (float[2,4] y) { a = Erf (x)  u = RandomUniformLike (a)  y = Add (a, u) }"
    lacks = "the device has no such op"
    assert host_nodes(graph) == {"a": (lacks, "--fit"), "u": (lacks, None)}
    assert host_nodes(graph, "--fit") == {"u": (lacks, None)}


def test_a_dynamic_size_names_the_input_to_fix():
    graph = """g (float[n,4] "my x", float[?] v, float[2] k) => (float[n,4] y, float[?] w, float[2] z) {
        y = Relu ("my x")  w = Relu (v)  z = Relu (k) }"""
    static = "the device needs static shapes"
    assert host_nodes(graph, "--fit") == {
        "y": (static, "--input-shape 'my x'=N,4"),
        "w": (static, "--input-shape v=N"),
    }
    assert "needs static shapes; give --input-shape 'my x'=N,4 --input-shape v=N" in command(graph).err
    assert host_nodes(graph, "--input-shape", "my x=1,4", "--input-shape", "v=3") == {}


def test_a_size_that_depends_on_data_names_its_node():
    graph = "g (float[2,4] x) => (int64[2,?] y) { a = Relu (x)  n = NonZero (a)  y = Abs (n) }"
    why, flags = host_nodes(graph, "--fit")["y"]
    assert why.endswith("a size depends on the elements at 'n'") and flags == "--cut-to a"
    assert host_nodes(graph, *flags.split()) == {}


def test_a_default_that_must_be_a_constant_names_its_flag():
    graph = "g (float[2,4] x, int64[2] n) => (float[?,?] y) <int64[2] n = {1, 2}> { y = Tile (x, n) }"
    assert host_nodes(graph, "--fit")["y"][1] == "--freeze-defaults"
    assert host_nodes(graph, "--freeze-defaults") == {}


@pytest.mark.parametrize(
    ("inputs", "node", "expected"),
    [
        ("float[5,2,3] a, float[3,4] b", "MatMul (a, b)", 5 * 2 * 3 * 4),
        ("float[n,3] a, float[3,4] b", "MatMul (a, b)", 128 * 3 * 4),
        ("float[3,2] a, float[3,4] b", "Gemm <transA = 1> (a, b)", 2 * 3 * 4),
        ("float[1,4,5,5] a, float[6,2,3,3] b", "Conv <group = 2> (a, b)", 6 * 3 * 3 * 2 * 3 * 3),
        ("float[1,4,5,5] a, float[4,2,3,3] b", "ConvTranspose (a, b)", 4 * 5 * 5 * 2 * 3 * 3),
        ("float[2,3] a, float[3,4] b", 'Einsum <equation = "ij,jk->ik"> (a, b)', 2 * 3 * 4),
        ("float[7,1,3] a, float[1,8,3] b, float[1,8,2] r", "LSTM <hidden_size = 2> (a, b, r)", 7 * 8 * 5),
        ("float[2,3] a, float[3,4] b", "com.microsoft.FusedMatMul (a, b)", 2 * 3 * 4),
        ("float[2,3] a", "Relu (a)", 0),
    ],
)
def test_the_summary_counts_multiply_accumulates(inputs, node, expected):
    model = parse(f"g ({inputs}) => (float y) {{ y = {node} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, "in.onnx")
    outcome = npu_opt("in.onnx", "--report", "summary", "--report-json", "report.json")
    assert json.loads(Path("report.json").read_text())["summary"]["after"]["multiply_accumulates"] == expected
    assert "multiply-accumulates" in outcome.err


def test_weight_bytes_leave_out_sizes():
    graph = """g (float[2,4] x, float[4] d) => (float[8] y) <float[4] w = {1,2,3,4}, float[4] d = {1,2,3,4},
        int64[1] n = {8}> { a = Mul (x, w)  b = Add (a, d)  y = Reshape (b, n) }"""
    command(graph, "--report-json", "report.json").succeeded()
    assert json.loads(Path("report.json").read_text())["summary"]["after"]["weight_bytes"] == 32
