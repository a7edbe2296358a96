"""A declared shape is a hint: export writes it back, and no rewrite rests on it.

In `stale/`, each `.mlir` is what the first release wrote for the `.onnxtxt` beside it.
"""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from support.commands import npu_opt
from support.oracle import op_types, optimised, parse, run

from xdsl_npu import api

STALE = Path(__file__).with_name("stale")
NAMES = sorted(path.stem for path in STALE.glob("*.mlir"))
X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2


def with_vendor(graph, opset=17):
    model = parse(graph, opset)
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def stale_file(folder, name, suffix):
    """A copy in which the vendor's op is one that import only carries."""
    text = (STALE / f"{name}{suffix}").read_text().replace("Gelu", "Trilu")
    (path := folder / f"{name}{suffix}").write_text(text)
    return path


def assert_same_results(original, result, feed):
    onnx.checker.check_model(result, full_check=True)
    for wanted, got in zip(run(original, feed), run(result, feed), strict=True):
        np.testing.assert_allclose(got, wanted, 1e-6, strict=True)


def written_types(graph):
    return {v.name: helper.printable_type(v.type) for v in (*graph.input, *graph.value_info, *graph.output)}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("suffix", [".mlir", ".onnxtxt"])
@pytest.mark.parametrize(
    "flags",
    ["-O0", "-O3", "--dim n=2 -O3", "-p canonicalize", "-p shape-inference,canonicalize", "-p npu-fold"],
)
def test_results_hold_at_another_size_than_the_declared_one(tmp_path, name, suffix, flags):
    npu_opt(
        stale_file(tmp_path, name, suffix), *flags.split(), "--verify-each", "-o", tmp_path / "a.mlir"
    ).succeeded()
    npu_opt(tmp_path / "a.mlir", "-o", tmp_path / "a.onnx").succeeded()
    original = onnx.parser.parse_model(stale_file(tmp_path, name, ".onnxtxt").read_text())
    result = onnx.load(tmp_path / "a.onnx")
    # Without a rank, a Softmax over one inner axis has no form before opset 13.
    assert result.opset_import == original.opset_import or (name, suffix) == ("old_softmax", ".mlir")
    assert_same_results(original, result, {"x": X})


@pytest.mark.parametrize("name", NAMES)
def test_loading_printing_and_exporting_leave_old_text_as_it_is(name):
    text = (STALE / f"{name}.mlir").read_text()
    module = api.parse(text)
    api.to_proto(module)
    assert api.to_text(module).strip() == text.strip()


@pytest.mark.parametrize("suffix", [".mlir", ".onnxtxt"])
def test_hints_are_written_back(tmp_path, suffix):
    module = api.load(stale_file(tmp_path, "downstream", suffix))
    api.optimize(module, 3)
    assert written_types(api.to_proto(module).graph)["g"] == "FLOAT, 1x3"


def test_patterns_and_precision_see_no_stale_shape():
    module = api.load(STALE / "upstream.mlir")
    api.apply_patterns(api.entry_function(module), [])
    assert "npu.neg %0 : tensor<?x3xf32, #npu.dims<n>>" in api.to_text(module)
    for flags in (["--precision", "fp16"], ["--device", "ascend910b"]):
        assert ": tensor<1x3x" not in npu_opt(STALE / "downstream.mlir", *flags).succeeded().split("\n", 3)[3]


def test_fixed_sizes_reach_the_hints():
    model = with_vendor(
        "g (float[n,3] x) => (float[n,3] y) <float[n,3] g> { g = com.microsoft.Trilu(x)  y = Neg(g) }"
    )
    assert set(written_types(optimised(model, 1, dims={"n": 2}).graph).values()) == {"FLOAT, 2x3"}


def test_a_hint_that_a_runtime_would_now_refuse_is_dropped(tmp_path):
    onnx.save(
        model := with_vendor(
            """g (float[n,3] x) => (float[n,6] y) <float[1,3] d> {
                d = com.microsoft.CDist <metric = "sqeuclidean"> (x, x)
                t = Transpose(x)
                u = MatMul(x, t)
                y = Concat <axis = 1> (d, u, u)
            }"""
        ),
        tmp_path / "a.onnx",
    )
    done = npu_opt(tmp_path / "a.onnx", "--dim", "n=2", "-o", tmp_path / "b.onnx")
    assert done.status == 0 and "note: the declared sizes" in done.err
    del model.graph.value_info[:]
    assert_same_results(model, onnx.load(tmp_path / "b.onnx"), {"x": X})


def test_a_stale_hint_never_comes_to_share_a_buffer():
    model = with_vendor(
        """g (float[n,3] x, float[3,3] c) => (float[?,3] y) <float[2,3] d> {
            a = Neg(x)
            b = Concat <axis = 0> (a, a)
            d = com.microsoft.CDist <metric = "sqeuclidean"> (b, c)
            y = Sqrt(d)
        }"""
    )
    assert written_types(optimised(model, 3).graph)["d"] == "FLOAT, 2x3"
    result = optimised(model, 3, dims={"n": 2})
    assert written_types(result.graph)["d"] == "FLOAT, ?x?"
    assert_same_results(model, result, {"x": X, "c": np.eye(3, dtype=np.float32)})


def test_a_stale_size_is_dropped_where_only_the_runtime_can_complete_the_shape():
    model = with_vendor(
        """g (float[1,2,n] x) => (float[?,?] flat, float[?,?,?] y)
        <int64[6] pads = {0,0,0,0,0,1}, float[2,2,1] w = {1,2,3,4}, float[1] half = {0.5}, float[?,?,1] a> {
            a = com.microsoft.Trilu(x)
            flat = Flatten(a)
            b = Pad(a, pads)
            c = Conv <strides = [2]> (b, w)
            d = Mul(c, half)
            e = Transpose <perm = [0, 2, 1]> (d)
            y = MatMul(d, e)
        }"""
    )
    result, feed = optimised(model, 0, precision={"precision": "fp16"}), {"x": np.ones((1, 2, 0), np.float32)}
    assert written_types(result.graph)["a"] == "FLOAT, ?x?x?"
    assert_same_results(model, result, feed)


@pytest.mark.parametrize("size", [0, 1, 3])
def test_fixed_sizes_do_not_make_the_runtime_refuse_a_branch_after_a_vendors_op(size):
    model = with_vendor(
        """g (float[2,n] x) => (float y) <int64 one = {1}, int64[1] last = {-1}, float[?,?] a> {
            a = com.microsoft.Trilu(x)
            shape = Shape(a)
            width = Gather(shape, one)
            is_one = Equal(width, one)
            b = If(is_one) <
                then_branch = narrow () => (float[] c) { c = Squeeze(a, last) },
                else_branch = wide () => (float[] d) { d = Neg(a) }
            >
            y = ReduceSum <keepdims = 0> (b)
        }"""
    )
    assert_same_results(model, optimised(model, 3, dims={"n": size}), {"x": X[:, :size]})


CALLS = """
func.func @main(%x: tensor<2x3xf32>) -> tensor<2xi64> {
  %y = func.call @middle(%x) : (tensor<2x3xf32>) -> tensor<1x3xf32>
  %z = npu.neg %y : tensor<1x3xf32>
  %s = npu.shape %z : tensor<2xi64>
  func.return %s : tensor<2xi64>
}
func.func private @middle(%x: tensor<2x3xf32>) -> tensor<1x3xf32> {
  %y = func.call @inner(%x) : (tensor<2x3xf32>) -> tensor<1x3xf32>
  func.return %y : tensor<1x3xf32>
}
func.func private @inner(%x: tensor<2x3xf32>) -> tensor<1x3xf32> {
  %y = npu.opaque %x {op_type = "Gelu", domain = "com.microsoft"} : tensor<1x3xf32>
  func.return %y : tensor<1x3xf32>
}"""


def test_callers_forget_what_they_took_from_a_stale_signature():
    module = api.parse(CALLS)
    api.optimize(module, 3)
    np.testing.assert_equal(run(api.to_proto(module), {"arg0": X}), [[2, 3]])


def test_a_shape_can_be_vouched_for():
    module = api.parse(CALLS.replace('"com.microsoft"', '"com.microsoft", npu.proven_shapes'))
    api.optimize(module, 3)
    assert "dense<[1, 3]>" in api.to_text(module)


def test_what_onnx_infers_is_used_and_overrules_the_declaration():
    model = parse(
        """g (int64[n] x) => (int64[1] rank) <float[1,1] d> {
            d = TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 1, max_skip_count = 0,
                                 ngram_counts = [0], ngram_indexes = [0], pool_int64s = [1]> (x)
            s = Shape(d)  rank = Shape(s)
        }"""
    )
    assert "npu.proven_shapes" in api.to_text(api.from_proto(model))
    result = optimised(model, 3)
    assert op_types(result) == []
    np.testing.assert_equal(run(result, {"x": np.ones(4, np.int64)}), [[1]])


@pytest.mark.parametrize(
    "declared, nodes",
    [
        ("float[3] g", "g = com.microsoft.Trilu(x)"),
        (
            "float[1,3] h",
            "h = com.microsoft.Trilu(x)  e = Unsqueeze(h, two)  t = Unsqueeze(e, two)  g = Det(t)",
        ),
        ("string[1,3] t", "h = com.microsoft.Trilu(x)  t = Cast <to = 8> (h)  g = Cast <to = 1> (t)"),
        ("seq(float[1,3]) q", "q = SequenceConstruct(x)  g = SequenceAt(q, zero)"),
        (
            "float[1,3] g",
            """h = com.microsoft.Trilu(x)
            g = Loop(one, "", h) <body = b (int64 i, bool c, float[?,3] a) => (bool d, float[1,3] n) {
                d = Identity(c)  n = Neg(a)
            }>""",
        ),
        (
            "float[1,3] h",
            """c = Greater(one, zero)
            g = If(c) <then_branch = t () => (float[1,?] a) { a = com.microsoft.Trilu(x) },
                       else_branch = e () => (float[1,?] b) { b = com.microsoft.Trilu(x) }>""",
        ),
        (
            "float[1,3] g",
            """q = SequenceConstruct(x)
            r = SequenceMap(q) <body = b (float[1,3] a) => (float[1,3] n) { n = Neg(a) }>
            g = SequenceAt(r, zero)""",
        ),
    ],
)
def test_no_declared_shape_reaches_a_rewrite(declared, nodes):
    model = with_vendor(
        f"""g (float[n,3] x) => (int64[?] size)
        <int64 zero = {{0}}, int64 one = {{1}}, int64[1] two = {{2}}, {declared}> {{
            {nodes}
            size = Shape(g)
        }}"""
    )
    np.testing.assert_equal(run(optimised(model, 3), {"x": X}), [[2, 3]])


def test_a_functions_value_info_is_a_hint_too():
    model = with_vendor("g (float[n,3] x) => (int64[2] size) { g = local.F(x)  size = Shape(g) }")
    function = onnx.parser.parse_function(
        '<domain: "local", opset_import: ["com.microsoft": 1]> F (a) => (b) { b = com.microsoft.Trilu(a) }'
    )
    function.value_info.append(helper.make_tensor_value_info("b", onnx.TensorProto.FLOAT, [1, 3]))
    model.functions.append(function)
    model.opset_import.add(domain="local", version=1)
    np.testing.assert_equal(run(optimised(model, 3), {"x": X}), [[2, 3]])


def test_a_loop_that_never_runs_keeps_its_declared_rows():
    model = with_vendor(
        """g (float[2,3] x, int64 n) => (float[?,2,2] rows) {
            rows = Loop(n, "") <body = b (int64 i, bool c) => (bool d, float[2,2] row) {
                d = Identity(c)  row = com.microsoft.CDist <metric = "sqeuclidean"> (x, x)
            }>
        }"""
    )
    assert_same_results(model, optimised(model, 3), {"x": X, "n": np.array(0)})


def test_a_default_that_contradicts_its_input_is_refused():
    with pytest.raises(api.NpuError, match="default of input 'w'"):
        api.from_proto(parse("g (float[2] w) => (int64[1] y) <float[3] w = {1, 2, 3}> { y = Shape(w) }"))
