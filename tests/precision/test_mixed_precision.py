"""Which nodes go narrow, with the result checked by onnxruntime and, in true fp16, by onnx.reference."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from support.cases import load_case
from support.float_graphs import after, outputs

from xdsl_npu.dialects.npu.support.errors import NpuError
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.passes.precision.mixed import MixedPrecisionPass

X = {"x": np.array([[0.5, -1], [2, 0.25]], np.float32)}


def model_of(body, constants="", opset=18, signature="(float[2,2] x) => (float[2,2] y)"):
    return onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]>
        g {signature} <float[2,2] w = {{1, 0.5, -0.25, 2}}{constants and ", "}{constants}> {{ {body} }}""")


@pytest.fixture
def convert(tmp_path):
    def convert(model, samples=(), **options):
        paths = tuple(str(tmp_path / f"{index}.npz") for index in range(len(samples)))
        for path, sample in zip(paths, samples):
            np.savez(path, **sample)
        conversion = MixedPrecisionPass(calibrate=paths, **options)
        module = after(conversion, from_proto(model))
        assert after(conversion, module).is_structurally_equivalent(module)
        onnx.checker.check_model(result := to_proto(module), full_check=True)
        return result

    return convert


def narrow_nodes(model):
    """By their first output. Casts and constants aside."""
    found, graphs = set(), [onnx.shape_inference.infer_shapes(model).graph]
    for graph in graphs:
        types = {info.name: info.type.tensor_type.elem_type for info in (*graph.value_info, *graph.output)}
        for node in graph.node:
            graphs += (attribute.g for attribute in node.attribute if attribute.HasField("g"))
            is_narrow = types.get(node.output[0]) in (TensorProto.FLOAT16, TensorProto.BFLOAT16)
            if is_narrow and node.op_type not in ("Cast", "Constant"):
                found.add(node.name or node.output[0])
    return found


def named(model):
    """Each node is named after its first output, which a cast may take over."""
    graphs = [model.graph]
    for graph in graphs:
        for node in graph.node:
            node.name = node.output[0]
            graphs += (attribute.g for attribute in node.attribute if attribute.HasField("g"))
    return model


def in_onnxruntime(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def assert_close(model, result, feeds, in_true_fp16=True):
    for feed in feeds:
        expected, runs = in_onnxruntime(model, feed), [in_onnxruntime(result, feed)]
        if in_true_fp16:
            runs.append(ReferenceEvaluator(result).run(None, feed))
        for run in runs:
            for actual, wanted in zip(run, expected, strict=True):
                np.testing.assert_allclose(actual, wanted, 1e-2, 1e-2, strict=True)


def between_matrix_ops(model, feeds):
    """The case's first input and its output each pass through a product with the identity."""
    graph = model.graph
    first, last = graph.input[0].name, graph.output[0].name
    for node in graph.node:
        node.input[:] = ["before" if name == first else name for name in node.input]
        node.output[:] = ["inner" if name == last else name for name in node.output]
    size = feeds[0][first].shape[-1]
    graph.initializer.append(numpy_helper.from_array(np.eye(size, dtype=np.float32), "eye"))
    graph.node.insert(0, onnx.helper.make_node("MatMul", [first, "eye"], ["before"], "before"))
    graph.node.append(onnx.helper.make_node("MatMul", ["inner", "eye"], [last], "after"))
    return model, [feed for feed in feeds if feed[first].shape[-1] == size]


@pytest.mark.parametrize("has_samples", [True, False])
@pytest.mark.parametrize("name", ["fp16_norm_overflow", "fp16_mask_sentinel", "fp16_tiny_epsilon"])
def test_a_trap_stays_wide_while_its_neighbours_narrow(convert, name, has_samples):
    model, feeds = load_case(name)
    assert_close(model, convert(model, feeds * has_samples), feeds)
    model, feeds = between_matrix_ops(model, feeds)
    result = convert(model, feeds * has_samples)
    assert narrow_nodes(result) == {"before", "after"}
    assert_close(model, result, feeds)


@pytest.mark.parametrize("has_samples", [True, False])
def test_branches_and_resize_scales(convert, has_samples):
    model, feeds = load_case("fp16_if_capture_resize")
    result = convert(named(model), feeds * has_samples)
    assert narrow_nodes(result) == {"mixed"}
    assert_close(model, result, feeds)
    result = convert(model, feeds * has_samples, narrow_ops=("Resize",))
    assert narrow_nodes(result) >= {"mixed", "wide"}
    assert_close(model, result, feeds)


@pytest.mark.parametrize(
    ("scale", "expected"),
    [(1, {"a", "y"}), (5000, {"a"}), (20000, set()), (1e-6, set())],
    ids=["ordinary", "within the margin", "overflow", "underflow"],
)
def test_any_sample_can_keep_an_op_wide(convert, scale, expected):
    model = named(model_of("a = MatMul(x, w) y = MatMul(a, v)", "float[2,2] v = {4, 0, 0, 4}"))
    sample = {"x": (X["x"] + np.float32(0.001)) * np.float32(scale)}
    samples = [sample] if scale < 1 else [X, sample, X]
    assert narrow_nodes(convert(model, samples)) == expected


def test_integers_held_as_floats_stay_exact(convert):
    model = named(model_of("y = MatMul(x, w)"))
    assert narrow_nodes(convert(model, [{"x": np.full((2, 2), 100, np.float32)}])) == {"y"}
    assert narrow_nodes(convert(model, [{"x": np.full((2, 2), 2049, np.float32)}])) == set()


def test_a_mask_that_fits_does_not_swallow_the_scores(convert):
    body = "a = MatMul(x, w) mask = MatMul(far, w) b = Add(a, mask) y = Softmax(b)"
    model = named(model_of(body, "float[2,2] far = {-9216, -2048, 0, 0}"))
    result = convert(model)
    assert narrow_nodes(result) == {"a", "mask"}
    assert_close(model, result, [X])


def test_a_default_counts_like_a_constant(convert):
    signature = "(float[2,2] x, float[2,2] v) => (float[2,2] y)"
    model = model_of("a = MatMul(x, w) y = MatMul(a, v)", "float[2,2] v = {1e6, 0, 0, 1}", 18, signature)
    assert narrow_nodes(convert(named(model))) == {"a"}


LOOP = """y = Loop(two, "", x) <body = b (int64 i, bool c, float[2,2] s) => (bool d, float[2,2] t) {
    d = Identity(c) t = MatMul(s, w) }>"""
SCAN = """y, rows = Scan(x, x) <num_scan_inputs = 1,
    body = b (float[2,2] s, float[2] r) => (float[2,2] u, float[2] t) {
    t = MatMul(r, w) u = Add(s, t) }>"""


@pytest.mark.parametrize("body", [LOOP, SCAN], ids=["loop", "scan"])
def test_loop_bodies(convert, body):
    model = named(model_of(body, "int64 two = {2}"))
    result = convert(model, [X])
    assert narrow_nodes(result) == {"t"}
    assert_close(model, result, [X], in_true_fp16=body is SCAN)


def test_opaque_ops_keep_their_types(convert):
    model = named(model_of("a = MatMul(x, w) b = com.microsoft.Trilu(a) y = MatMul(b, w)", "float[2,2] b"))
    result = convert(model)
    assert narrow_nodes(result) == {"a", "y"}
    assert_close(model, result, [X], in_true_fp16=False)
    with pytest.raises(
        NpuError, match=r"can't run com\.microsoft\.Trilu.*convert this model without samples"
    ):
        convert(model, [X])


def test_quantized_ops_stay_next_to_their_dequantizers(convert):
    body = """q = QuantizeLinear(x, s) d = DequantizeLinear(q, s) v = DequantizeLinear(k, s)
        a = MatMul(d, v) y = MatMul(a, w)"""
    model = named(model_of(body, "float s = {0.25}, int8[2,2] k = {1, 2, 3, 4}"))
    result = convert(model, [X])
    assert narrow_nodes(result) == {"y"}
    assert_close(model, result, [X], in_true_fp16=False)


@pytest.mark.parametrize("opset", [7, 9, 11, 13, 17, 21])
def test_every_opset_stays_valid(convert, opset):
    clip = "Clip<min = 0.0, max = 2.0>(b)" if opset < 11 else 'Clip(b, "", two)'
    body = f"""a = Conv(x, k) b = BatchNormalization(a, g, g, g, g) c = {clip} d = Pow(c, two)
        e = MaxPool<kernel_shape = [1]>(d) f = Softmax<axis = 1>(e) y = MatMul(f, w)"""
    constants = "float[2,2,1] k = {1, 0, 0.5, 1}, float[2] g = {1, 0.5}, float two = {2}"
    model = named(model_of(body, constants, opset, "(float[1,2,2] x) => (float[1,2,2] y)"))
    feed = {"x": X["x"][None]}
    result = convert(model, [feed], narrow_ops=("BatchNormalization", "pow"))
    assert narrow_nodes(result) >= {"a", "b", "c", "d", "y"}
    assert result.opset_import[0].version == opset
    assert_close(model, result, [feed], in_true_fp16=False)

    result = convert(model, [feed], precision="bf16")
    assert narrow_nodes(result) >= {"a", "y"}
    assert result.opset_import[0].version == 22, "the first in which Conv takes bf16"
    np.testing.assert_allclose(outputs(from_proto(result), feed), in_onnxruntime(model, feed), atol=5e-2)


def test_bf16_keeps_the_tail_of_a_gelu(convert):
    model = named(model_of("a = MatMul(x, w) e = Erf(a) s = Add(e, one) y = MatMul(s, w)", "float one = {1}"))
    assert narrow_nodes(convert(model)) == {"a", "e", "s", "y"}
    assert narrow_nodes(convert(model, precision="bf16")) == {"a", "y"}


def test_a_model_in_fp16_is_left_alone(convert):
    once = convert(named(model_of("a = MatMul(x, w) b = Relu(a) y = MatMul(b, w)")), keep_io=False)
    assert [node.op_type for node in once.graph.node] == ["MatMul", "Relu", "MatMul"]
    assert {info.type.tensor_type.elem_type for info in (*once.graph.input, *once.graph.output)} == {10}
    assert convert(once) == once


def test_weights_are_stored_narrow(convert):
    weights = np.random.default_rng(0).standard_normal((2, 300_000), np.float32)
    model = model_of("y = MatMul(x, v)", signature="(float[2,2] x) => (float[2,N] y)")
    model.graph.initializer.append(numpy_helper.from_array(weights, "v"))
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in convert(model).graph.initializer}
    np.testing.assert_array_equal(stored["v"], weights.astype(np.float16), strict=True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"a", "y"}),
        ({"narrow_ops": ("Softmax",)}, {"a", "b", "y"}),
        ({"wide_ops": ("npu.mat_mul",)}, set()),
        ({"wide_nodes": ("a",)}, {"y"}),
        ({"wide_ops": ("mat_mul",), "narrow_nodes": ("a",)}, {"a"}),
    ],
)
def test_overrides(convert, options, expected):
    model = named(model_of("a = MatMul(x, w) b = Softmax(a) y = MatMul(b, w)"))
    assert narrow_nodes(convert(model, **options)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "fp8"}, "must be fp16 or bf16, not 'fp8'"),
        ({"margin": 0.5}, "from 1 to 255, not 0.5"),
        ({"wide_ops": ("matmull",)}, "no op type 'matmull'; did you mean 'mat_mul'"),
        ({"wide_nodes": ("shiftd",)}, "no node 'shiftd'; did you mean 'shifted'"),
        ({"wide_ops": ("Add",), "narrow_ops": ("add",)}, "both narrow and wide"),
        ({"narrow_nodes": ("shifted",)}, r"1e\+09 would become inf in f16"),
        ({"narrow_nodes": ("shifted",), "device": "ascend910b"}, "ascend910b computes it in f32"),
    ],
)
def test_requests_that_make_no_sense(convert, options, message):
    with pytest.raises(NpuError, match=message):
        convert(
            named(model_of("shifted = Add(x, far) y = MatMul(shifted, w)", "float far = {1e9}")), **options
        )
