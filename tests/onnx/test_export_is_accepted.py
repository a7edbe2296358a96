"""A model that passed `onnx.checker` and ran in onnxruntime does so after, with the same results."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support.layers import assert_close, normal
from support.oracle import op_types, optimised_module, parse, run
from xdsl.context import Context

from xdsl_npu.dialects.npu import NpuError
from xdsl_npu.interop.onnx import backend
from xdsl_npu.interop.onnx.exporter import export_model, to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.passes.loads.form import FormLoadsPass

RANDOM = np.random.default_rng(0)


def xs(*shapes):
    return [{"x": normal(RANDOM, *shape)} for shape in shapes]


def old(graph, opset):
    model = parse(graph, opset)
    model.ir_version = 3
    return model


def accepted(model, feeds, level=3, opset=None, loads=False):
    """The exported model, once it has been held against the original."""
    onnx.checker.check_model(model, full_check=True)
    module = optimised_module(model, level)
    if loads:
        FormLoadsPass().apply(Context(), module)
    result = to_proto(module, opset=opset)
    onnx.checker.check_model(result, full_check=True)
    assert result.opset_import[0].version == (opset or model.opset_import[0].version)
    assert [value.name for value in result.graph.input] == [value.name for value in model.graph.input]
    for feed in feeds:
        for value, got, wanted in zip(result.graph.output, run(result, feed), run(model, feed), strict=True):
            if isinstance(wanted, list):
                assert_close(got, wanted)
                continue
            assert_close([got], [wanted])
            for dim, size in zip(value.type.tensor_type.shape.dim, wanted.shape, strict=True):
                assert not dim.HasField("dim_value") or dim.dim_value == size
    return result


@pytest.mark.parametrize("op_type", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("source", ["Identity (x)", "Squeeze (x)"], ids=["ranked", "unranked"])
def test_an_old_softmax_is_one_node_and_right_on_empty_tensors(op_type, source):
    model = parse(
        f"g (float[a,b,c] x) => (float[?,?,?] y) {{ s = {source} y = {op_type} <axis = 1> (s) }}", 11
    )
    feeds = xs((2, 3, 4), (2, 3, 0), (0, 3, 2), (2, 0, 3), (0, 0, 0))
    for level in (0, 3):
        assert set(op_types(accepted(model, feeds, level))) <= {op_type, "Identity", "Squeeze"}
    for opset in (12, 13, 14):
        accepted(model, feeds, opset=opset)
    for feed in feeds:
        assert_close(backend.run_model(model, feed), run(model, feed))


def test_folded_integers_are_initializers_before_opset_9():
    model = old("g (float[2,3] x) => (float[2,3] y, int64[2] s) { s = Shape (x) y = Neg (x) }", 8)
    result = accepted(model, xs((2, 3)))
    assert (result.ir_version, [node.op_type for node in result.graph.node]) == (4, ["Neg"])


def test_sizes_are_not_rebuilt_with_where_before_opset_9():
    graph = "g (float[n] x, float[m] z) => (int64[1] s) { a = Add (x, z) b = Exp (a) s = Shape (b) }"
    accepted(parse(graph, 8), [{"x": normal(RANDOM, 1), "z": normal(RANDOM, 3)}])


@pytest.mark.parametrize("opset", [11, 14])
def test_equal_sequences_may_both_be_outputs(opset):
    graph = """g (float[2] x) => (seq(float[2]) a, seq(float[2]) b) {
        a = SequenceConstruct (x, x) b = SequenceConstruct (x, x) }"""
    accepted(parse(graph, opset), xs((2,)))


def test_a_branch_may_give_a_sequence_that_is_also_made_outside():
    graph = """g (float[2] x, bool c) => (seq(float[2]) a, seq(float[2]) y) {
        a = SequenceConstruct (x, x)
        y = If (c) <then_branch = t () => (seq(float[2]) p) { p = SequenceConstruct (x, x) },
                    else_branch = e () => (seq(float[2]) q) { q = SequenceConstruct (x) }> }"""
    accepted(parse(graph, 13), [feed | {"c": np.array(c)} for feed in xs((2,)) for c in (True, False)])


def test_branches_may_each_have_a_large_4_bit_weight_of_one_name():
    def branch(name):
        weight = helper.make_tensor("w", TensorProto.INT4, [64, 64], RANDOM.bytes(2048), raw=True)
        result = helper.make_tensor_value_info(name, TensorProto.FLOAT, [64, 64])
        node = helper.make_node("DequantizeLinear", ["w", "x"], [name])
        return helper.make_graph([node], name, [], [result], [weight])

    model = parse("g (float x, bool c) => (float[64,64] y) { y = If (c) }", 21)
    model.graph.node[0].attribute.extend(
        helper.make_attribute(name, branch(name)) for name in ("then_branch", "else_branch")
    )
    accepted(model, [{"x": np.array(0.5, np.float32), "c": np.array(c)} for c in (True, False)], 0)


POOL = "p = MaxPool <ceil_mode = 1, kernel_shape = [3], pads = [0, 1], strides = [3]> (x)"
DISPUTED = {
    "ceil_mode": POOL,
    "long window": "p = MaxPool <kernel_shape = [4], strides = [2]> (x)",
    "scale": 's = Constant <value = float[3] {1, 1, 2.3333333}> () p = Resize (x, "", s)',
    "slice": """a = Constant <value = int64[1] {-1}> () b = Constant <value = int64[1] {2147483647}> ()
        p = Slice (x, a, b, a, a)""",
    "slope": "s = Constant <value = float[2,1] {1, 2}> () p = PRelu (x, s)",
}


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("source", DISPUTED.values(), ids=DISPUTED)
def test_a_size_that_onnx_gets_wrong_may_meet_a_folded_constant(source, level):
    graph = f"""g (float[1,1,3] x) => (float[?,?,?] p, float[?,?,?] y) {{ {source}
        n = Neg (p) shape = Shape (n) zeros = ConstantOfShape (shape) y = Concat <axis = 0> (n, zeros) }}"""
    accepted(parse(graph, 18), xs((1, 1, 3)), level)


def test_a_wrong_size_that_nothing_acts_on_costs_no_node():
    result = accepted(
        parse(f"g (float[1,1,3] x) => (float[?,?,?] y) {{ {POOL} y = Neg (p) }}"), xs((1, 1, 3))
    )
    assert op_types(result) == ["MaxPool", "Neg"]
    assert [dim.dim_value for dim in result.graph.output[0].type.tensor_type.shape.dim] == [1, 1, 0]


@pytest.mark.parametrize("level", [0, 3])
def test_a_wrong_size_that_onnx_did_not_know_before_stays_out_of_branches(level):
    graph = f"""g (float[3] v, bool c) => (float[?,?,?] y) <int64[2] ones = {{1, 1}}> {{
        s = Shape (v) target = Concat <axis = 0> (ones, s) x = Reshape (v, target)
        y = If (c) <then_branch = t () => (float[?,?,?] a) {{ {POOL} a = Neg (p) }},
                    else_branch = e () => (float[?,?,?] b) {{ b = Abs (x) }}> }}"""
    accepted(parse(graph, 13), [{"v": normal(RANDOM, 3), "c": np.array(c)} for c in (True, False)], level)


@pytest.mark.parametrize("level", [0, 3])
def test_a_branch_that_would_fail_does_not_fail_the_checker(level):
    graph = """g (float[6] v, bool c) => (float[?,?] y) <int64[1] one = {1}, float[2,2] w = {1, 2, 3, 4}> {
        s = Shape (v) target = Concat <axis = 0> (one, s) x = Reshape (v, target)
        y = If (c) <then_branch = t () => (float[?,?] a) { a = MatMul (x, w) },
                    else_branch = e () => (float[?,?] b) { b = Abs (x) }> }"""
    accepted(parse(graph, 13), [{"v": normal(RANDOM, 6), "c": np.array(False)}], level)


@pytest.mark.parametrize(
    "count, node", [("int64[1] n = {0}", "y, i = TopK (x, k)"), ("int64[0] n = {}", "y = Squeeze (x, k)")]
)
def test_folding_may_show_onnx_an_operand_that_it_misreads(count, node):
    graph = f"g (float[1,3] x) => (int64[?] z) <{count}> {{ k = Identity (n) {node} z = Shape (y) }}"
    model = parse(graph)
    model.graph.output.append(helper.make_tensor_value_info("y", 1, [None] * (2 if "TopK" in node else 1)))
    accepted(model, xs((1, 3)))


def test_branches_may_differ_in_rank_before_opset_11():
    graph = """g (float[6] v, bool c) => (float[?] y) <int64[1] flat = {-1}> {
        s = Shape (v) target = Reshape (s, flat) x = Reshape (v, target)
        r = If (c) <then_branch = t () => (float[] a) { a = Unsqueeze <axes = [0]> (x) },
                    else_branch = e () => (float[] b) { b = Abs (x) }>
        y = Reshape (r, flat) }"""
    for level in (0, 3):
        accepted(parse(graph, 10), [{"v": normal(RANDOM, 6), "c": np.array(c)} for c in (True, False)], level)


def test_a_signal_without_its_last_axis_gets_one():
    graph = """g (float[n] x) => (float[?,?,?,?] y)
        <int64[1] minus = {-1}, int64[2] row = {1, -1}, int64 step = {2}, int64 frame = {4}> {
        flat = Identity (minus) hidden = Reshape (row, flat) signal = Reshape (x, hidden)
        y = STFT <onesided = 1> (signal, step, "", frame) }"""
    model = parse(graph)
    accepted(model, xs((10,)), 0)
    assert op_types(accepted(model, xs((10,)))) == ["Reshape", "STFT"]


def test_axes_become_an_input_on_an_operand_of_unknown_type():
    graph = """g (float[2,3] x) => (float[?,?] y) {
        a = com.microsoft.Trilu (x) b = Unsqueeze <axes = [0]> (a) c, d = Split <axis = 1> (b)
        y = ReduceSum <axes = [1], keepdims = 0> (d) }"""
    model = parse(graph, 11)
    model.opset_import.add(domain="com.microsoft", version=1)
    for opset in (13, 18):
        accepted(model, xs((2, 3)), opset=opset)


def test_an_ordinary_export_does_not_import_onnx(tmp_path):
    graph = """g (float[1,1,8] x) => (float[1,1,4] y) {
        y = MaxPool <ceil_mode = 1, kernel_shape = [2], strides = [2]> (x) }"""
    onnx.save(parse(graph), tmp_path / "in.onnx")
    program = "import sys, xdsl_npu.api as a; a.save(a.load('in.onnx'), 'out.onnx'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, check=True)
    assert b"onnx.shape_inference" not in done.stdout.split()


def test_an_output_keeps_a_rank_that_a_rewrite_loses():
    graph = """g (float[n,m] x) => (float[?,?] y) {
        s = Squeeze (x) t = Transpose <perm = [1, 0]> (s) y = Transpose <perm = [1, 0]> (t) }"""
    assert op_types(accepted(parse(graph), xs((2, 3)))) == ["Squeeze"]


@pytest.mark.parametrize(
    "node",
    [
        "Affine <alpha = 2.0, beta = 0.5> (x)",
        "ImageScaler <bias = [1.0, 2.0], scale = 0.5> (x)",
        "Scale <scale = 3.0> (x)",
        "ScaledTanh <alpha = 2.0, beta = 0.5> (x)",
        "ParametricSoftplus <alpha = 2.0, beta = 0.5> (x)",
        "Crop <border = [1, 2, 0, 1]> (x)",
        "Crop <border = [1, 2, 0, 1], scale = [2, 3]> (x)",
        "DynamicSlice (x, start, end)",
        "ThresholdedRelu <alpha = 0.2> (x)",
        "MeanVarianceNormalization (x)",
        "MeanVarianceNormalization <across_channels = 1> (x)",
        "MeanVarianceNormalization <normalize_variance = 0> (x)",
    ],
)
def test_a_retired_op_stays_at_its_opset_and_is_rewritten_past_it(node):
    graph = f"""g (float[n,2,5,6] x) => (float[?,?,?,?] y) <int64[1] start = {{1}}, int64[1] end = {{3}}> {{
        a = {node} b = Affine <alpha = 2.0, beta = 1.0> (a) y = Softmax (b) }}"""
    model, (feed,) = parse(graph, 8), xs((3, 2, 5, 6))
    module = from_proto(model)
    assert op_types(to_proto(module)) == op_types(model)
    for opset in (9, 10, 18):
        raised = to_proto(module, opset=opset)
        assert_close(run(raised, feed), run(model, feed))
        if opset > 9:
            onnx.checker.check_model(raised, full_check=True)


@pytest.mark.parametrize("op_type", ["GivenTensorFill", "NoSuchOp"])
def test_a_retired_op_without_a_successor_is_refused_by_name(op_type):
    module = from_proto(parse(f"g (float[2] x) => (float[2] y) {{ y = {op_type} (x) }}", 8))
    with pytest.raises(NpuError, match=op_type):
        to_proto(module, opset=13)


@pytest.mark.parametrize("opset", [7, 8, 9])
def test_loads_keep_an_old_opset(opset):
    graph = """g (float[n,m,4] x) => (float[?,?,?] y) {
        a = Slice <starts = [1, -3], ends = [-1, 9], axes = [0, 1]> (x) t = Transpose <perm = [1, 0, 2]> (a)
        y = Slice <starts = [1, -2], ends = [3, -1], axes = [0, 1]> (t) }"""
    accepted(parse(graph, opset), xs((5, 7, 4), (3, 2, 4), (1, 1, 4), (0, 3, 4)), 0, loads=True)


@pytest.mark.parametrize("operands", ["x, e", "e, x", "e, x, e, x"])
@pytest.mark.parametrize("level", [0, 1, 3])
def test_an_empty_operand_of_a_concat_says_nothing_of_the_others(operands, level):
    graph = f"""g (float[2,k] x) => (float[?,?] y, int64[2] s) <float[0,1] e = {{}}> {{
        y = Concat <axis = 0> ({operands}) s = Shape (y) }}"""
    model, feeds = parse(graph), xs((2, 3), (2, 1))
    accepted(model, feeds, level)
    assert_close(backend.prepare(model).run([feeds[0]["x"]]), run(model, feeds[0]))


def test_an_einsum_passes_the_checker_once_its_ellipses_are_known_to_differ():
    graph = """g (float[2,3,4] x, float[4,5] w) => (float[?,?,?] y) <bool c = {1}, int64[1] flat = {-1}> {
        b = If (c) <then_branch = t () => (float[] p) { p = Neg (w) },
                    else_branch = e () => (float[] q) { q = Reshape (w, flat) }>
        y = Einsum <equation = "...ij,...jk->...ik"> (x, b) }"""
    result = accepted(parse(graph), [{"x": normal(RANDOM, 2, 3, 4), "w": normal(RANDOM, 4, 5)}])
    assert "If" not in op_types(result)


def test_a_gather_nd_passes_the_checker_once_its_indices_are_known_to_be_empty():
    graph = """g (float[2,3] x, int64[2,0] i) => (float[?,?,?] y) <bool c = {1}, int64[1] first = {0}> {
        j = If (c) <then_branch = t () => (int64[] p) { p = Neg (i) },
                    else_branch = e () => (int64[] q) { q = Unsqueeze (i, first) }>
        y = GatherND (x, j) }"""
    result = accepted(parse(graph), [{"x": normal(RANDOM, 2, 3), "i": np.zeros((2, 0), np.int64)}])
    assert "If" not in op_types(result)


@pytest.mark.parametrize("node", ["Relu <__mark = 1> (x)", "LayerNormalization <mark = 1> (x, x)"])
def test_an_attribute_that_the_checker_overlooks_is_carried(node):
    model = parse(f"g (float[3] x) => (float[3] y) {{ y = {node} }}")
    assert accepted(model, xs((3,))).graph.node[0].attribute == model.graph.node[0].attribute


@pytest.mark.parametrize(
    ("node", "opset"), [("Softmax <flattens = 1> (x)", 13), ("ReduceSum <noop_with_empty_axes = 1> (x)", 11)]
)
def test_an_attribute_that_the_opset_lacks_gets_no_meaning(node, opset):
    model = parse(f"g (float[2,3] x) => (float[?,?] y) {{ y = {node} }}", opset)
    result = to_proto(optimised_module(model, 3))
    assert (result.opset_import[0].version, op_types(result)) == (opset, op_types(model))
    assert result.graph.node[0].attribute == model.graph.node[0].attribute


@pytest.mark.parametrize("opset", [13, 18, 24])
def test_a_raised_mean_variance_normalization_passes_the_checker(opset):
    model = parse("g (float[2,2,3,3] x) => (float[2,2,3,3] y) { y = MeanVarianceNormalization (x) }", 9)
    accepted(model, xs((2, 2, 3, 3)), 0, opset)


@pytest.mark.parametrize("op_type", ["Bernoulli", "GlobalLpPool", "RandomNormalLike", "Relu"])
@pytest.mark.parametrize("opset", [21, 22, 24])
def test_raising_an_op_past_onnxruntime_gives_a_note(op_type, opset):
    graph = f"""g (float[1,1,1] x, bool c) => (float[1,1,1] y) {{
        y = If (c) <then_branch = t () => (float[1,1,1] a) {{ a = {op_type} (x) }},
                    else_branch = e () => (float[1,1,1] b) {{ b = Neg (x) }}> }}"""
    export = export_model(from_proto(parse(graph)), opset)
    is_lacking = opset >= 22 and op_type != "Relu"
    assert [f"can't run {op_type} at opset {opset}" in note for note in export.dropped] == [True] * is_lacking
    if not is_lacking:
        run(export.whole(), {"x": np.ones((1, 1, 1), np.float32), "c": np.array(True)})


@pytest.mark.parametrize(("opset", "count"), [(27, 0), (28, 2), (29, 1)])
def test_the_newest_opsets_give_a_note_where_onnxruntime_lacks_them(opset, count):
    graph = """g (float[2] x) => (float[2] y) <float s = {0.5}> {
        q = QuantizeLinear (x, s) y = DequantizeLinear (q, s) }"""
    notes = export_model(from_proto(parse(graph)), opset).dropped
    assert len(notes) == count and all("onnxruntime" in note for note in notes)
