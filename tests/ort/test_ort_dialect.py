"""How onnxruntime's own ops are found, what stays carried, and the forms that it can't run on a CPU."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from support.oracle import run
from support.ort_forms import (
    ANGLES,
    FORMS,
    POSITIONS,
    QKV,
    ROW,
    STATE,
    B,
    D,
    H,
    N,
    P,
    S,
    X,
    attention,
    conv,
    form,
    gqa,
    mask,
    mha,
)
from xdsl.context import Context
from xdsl.parser import Parser

from xdsl_npu import api
from xdsl_npu.dialects.npu import ExpandingOp, NpuOp, OpaqueOp
from xdsl_npu.dialects.npu_ort import NPU_ORT
from xdsl_npu.passes.lowering import ToLinalgPass


def parse(graph, opset=17):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]> {graph}'
    )


def op_names(module):
    return [op.name for op in module.walk() if isinstance(op, NpuOp) and not op.is_constant]


def test_the_dialect_is_imported_only_for_a_model_or_a_text_that_has_its_ops(tmp_path):
    def saved(name, body, opset=17):
        onnx.save(parse(f"g (float[2] x) => (float[2] y) {{ {body} }}", opset), tmp_path / name)
        return str(tmp_path / name)

    plain = [saved("plain.onnx", "y = Relu(x)"), saved("norm.onnx", "y = LayerNormalization(x, x)")]
    plain.append(saved("retired.onnx", "y = Affine(x)", 9))
    fused = saved("fused.onnx", "y = SimplifiedLayerNormalization(x, x)")
    api.save(api.load(fused), text := str(tmp_path / "fused.mlir"))
    for paths in ([*plain, fused], [text]):
        program = f"""
import sys
from xdsl_npu.tools.npu_opt import main
for path in {paths!r}:
    assert main([path, "-O3", "-o", {str(tmp_path / "out.onnx")!r}]) == 0
    print("xdsl_npu.dialects.npu_ort" in sys.modules)
"""
        printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
        assert printed.split() == ["False"] * (len(paths) - 1) + ["True"]


def test_a_context_of_ones_own_reads_the_ops_back():
    api.register(context := Context())
    text = api.to_text(api.from_proto(FORMS["gelu"].model(FORMS["gelu"].arrays())))
    assert op_names(Parser(context, text).parse_module()) == ["npu_ort.gelu"]


def test_each_op_has_a_docstring_and_an_onnx_name():
    for op in NPU_ORT.operations:
        assert vars(op).get("__doc__") and op.onnx_type, op.name


UNCOVERED = {
    "unknown attribute": form("Gelu", X, approximate="tanh"),
    "attribute of another kind": form("QuickGelu", X, alpha="large"),
    "misspelt attribute": form("LayerNormalization", X, ROW, epsion=0.1),
    "two float types": form("SimplifiedLayerNormalization", X, np.ones(8, np.float16)),
    "integers": form("Gelu", np.ones(3, np.int32)),
    "sizes that don't fit": form("BiasGelu", X, (5,)),
    "missing attribute": form("MultiHeadAttention", *QKV),
    "no heads": form("MultiHeadAttention", *QKV, num_heads=0),
    "heads that don't divide": form("MultiHeadAttention", *QKV, num_heads=5),
    "unknown activation": conv(activation="Mish"),
    "missing parameters": conv(activation="Clip"),
    "rotary attention": attention(do_rotary=1),
    "shared buffer": attention(
        None, (2, *STATE), None, np.int32([P]), outputs="xx", past_present_share_buffer=1
    ),
    "half a past": mha(*QKV, None, None, None, STATE, outputs="xxx"),
    "past without presents": mha(*QKV, None, None, None, STATE, STATE),
    "scores as a result": mha(*QKV, outputs="xxxx"),
    "quantised cache": gqa([S], k_quant_type="PER_TENSOR"),
    "norms of queries": gqa([S], *[None] * 7, (H,), (H,)),
    "rotary without angles": gqa([S], do_rotary=1),
    "scaled rotary": form("RotaryEmbedding", (B, S, D), POSITIONS, *ANGLES, scale=2.0),
}


@pytest.mark.parametrize("case", UNCOVERED.values(), ids=UNCOVERED)
def test_a_form_that_is_not_covered_is_carried(case):
    model = case.model(case.arrays())
    module = api.from_proto(model)
    api.optimize(module, 3)
    assert op_names(module) == [OpaqueOp.name]
    assert api.to_proto(module).graph.node == model.graph.node


def test_a_refused_form_teaches_nothing_about_sizes():
    model = parse("""g (float[a,s,8] q, float[b,t,8] k, int32[1,1,1,1,1] m) => (float[] y, float[] z) {
        y = com.microsoft.MultiHeadAttention <num_heads = 2> (q, k, k, "", m)
        z = Relu(k) }""")
    assert "dims<b, t>" in str(api.entry_function(api.from_proto(model)).function_type.outputs.data[1])


def test_a_layer_that_reads_another_cache_does_not_make_the_queries_empty():
    model = parse("""g (float[1,s,32] q, float[1,0,16] e, float[1,1,p,16] past, int32[1] last, int32 total)
        => (float[] y, float[] k, float[] v) {
        y, k, v = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1>
            (q, e, e, past, past, last, total) }""")
    assert op_names(api.from_proto(model)) == [OpaqueOp.name]


def test_text_that_carries_one_of_the_ops_still_exports():
    module = api.parse("""
        func.func @main(%x: tensor<3xf32> {npu.name = "x"}) -> tensor<*xf32> {
          %g = npu.opaque %x {op_type = "QuickGelu", domain = "com.microsoft",
            parameters = {alpha = 1.0 : f32}} : tensor<*xf32>
          %y = npu.opaque %g, %x {op_type = "SimplifiedLayerNormalization"} : tensor<*xf32>
          func.return %y : tensor<*xf32>
        }""")
    api.optimize(module, 3)
    x = np.float32([1, -2, 3])
    g = x / (1 + np.exp(-x))
    np.testing.assert_allclose(run(api.to_proto(module), {"x": x})[0], g / np.sqrt(np.mean(g * g)) * x, 1e-5)


@pytest.mark.parametrize("opset", [12, 16, 17, 21])
def test_an_early_layer_normalization_becomes_the_standard_one(opset):
    case = FORMS["layer_norm_statistics"]
    arrays = case.arrays()
    model = case.model(arrays, opset=12)
    exported = api.to_proto(api.from_proto(model), opset=opset)
    assert exported.graph.node == model.graph.node
    assert exported.opset_import[0].version == opset
    if opset >= 17:
        onnx.checker.check_model(exported, full_check=True)
    for got, wanted in zip(run(exported, arrays), run(model, arrays), strict=True):
        np.testing.assert_allclose(got, wanted, 1e-6, 1e-6)


def assert_equivalent(case, arrays, oracle, oracle_arrays):
    got = api.run(api.from_proto(case.model(arrays)), arrays).values()
    for a, b in zip(got, run(oracle.model(oracle_arrays), oracle_arrays), strict=True):
        np.testing.assert_allclose(a, b, 1e-5, 1e-5, strict=True)


def test_packed_operands_mean_what_separate_ones_do():
    separate = mha(*QKV, (3 * D,))
    arrays = separate.arrays()
    query, key, value = (arrays[f"in{i}"].reshape(B, S, N, H) for i in range(3))
    packed = {"in0": np.stack([query, key, value], 3), "in3": arrays["in3"]}
    assert_equivalent(mha((), None, None, ()), packed, separate, arrays)
    packed |= {"in0": arrays["in0"], "in1": np.stack([key, value], 3)}
    assert_equivalent(mha((), (), None, ()), packed, separate, arrays)


def test_a_mask_of_rank_4_means_its_rows_for_the_new_tokens():
    whole = mask(B, 1, 10, 10)
    case = attention(whole[:, 0, P : P + S, : P + S], (2, *STATE), outputs="xx")
    assert_equivalent(case, case.arrays() | {"in3": whole}, case, case.arrays())


def test_attention_without_a_bias_adds_none():
    case, oracle = attention(bias=None), attention()
    assert_equivalent(case, case.arrays(), oracle, case.arrays() | {"in2": np.zeros(3 * D, np.float32)})


def test_a_cache_grows_to_a_length_that_is_read_from_a_shape():
    model = parse("""g (float[b,s,64] x, float[b,1,p,16] past, int32[b] last, int64[b,total] mask)
        => (float[] y, float[] keys, float[] values) <int64 one = {1}> {
        shape = Shape(mask)
        length = Gather(shape, one)
        narrow = Cast <to = 6> (length)
        y, keys, values = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1>
            (x, "", "", past, past, last, narrow) }""")
    module = api.from_proto(model)
    api.optimize(module, api.pipeline(1, dims={"b": 1, "s": 2, "p": 5, "total": 7}))
    types = list(map(str, api.entry_function(module).function_type.outputs))
    assert types == ["tensor<1x2x32xf32>", "tensor<1x1x7x16xf32>", "tensor<1x1x7x16xf32>"]


def test_a_wrong_size_at_run_time_is_an_error_that_names_the_op():
    case = FORMS["mha_key_mask"]
    module = api.from_proto(case.model(arrays := case.arrays(), lambda name, array: None))
    with pytest.raises(api.NpuError, match=r"multi_head_attention.*don't broadcast"):
        api.run(module, arrays | {"in4": mask(B, P + 1)})


@pytest.mark.parametrize("case", FORMS.values(), ids=FORMS)
def test_each_form_lowers_to_linalg(case):
    module = api.from_proto(case.model(case.arrays()))
    assert any(isinstance(op, ExpandingOp) for op in module.walk())
    ToLinalgPass().apply(api.create_context(), module)
    assert op_names(module) == []
