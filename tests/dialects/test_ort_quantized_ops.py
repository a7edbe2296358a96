"""onnxruntime's quantized ops, and their expansions, against onnxruntime."""

import itertools

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support import oracle

from xdsl_npu import api
from xdsl_npu.dialects.npu import ops
from xdsl_npu.dialects.npu.core.graphs import entry_function
from xdsl_npu.dialects.npu.inference import Inference
from xdsl_npu.dialects.npu.ops.expansion import ExpandingOp
from xdsl_npu.dialects.npu.rewrite.driver import sweep
from xdsl_npu.dialects.npu.rewrite.expansion import expand_op
from xdsl_npu.dialects.npu.rewrite.pattern import Pattern
from xdsl_npu.dialects.npu.tensors.types import fits_shape, spec_of
from xdsl_npu.interop.onnx.importer import from_proto

BYTES = pytest.mark.parametrize("dtype", [np.uint8, np.int8])
f32 = np.float32


class Expand(Pattern):
    roots = (ExpandingOp,)

    def rewrite(self, op, edit):
        edit.replace(op, expand_op(op, edit))


def drawn(dtype, *shape):
    info = ml_dtypes.iinfo(dtype)
    return np.random.default_rng(shape).integers(info.min, info.max + 1, shape).astype(dtype)


def reals(*shape, dtype=f32):
    return np.random.default_rng(shape).uniform(0.25, 1, shape).astype(dtype)


def model_of(op_type, arrays, inputs, result=None, **attributes):
    """One node. The arrays at the positions `inputs` are fed, and the others are constants."""
    given = {f"v{i}": np.asarray(array) for i, array in enumerate(arrays) if array is not None}
    feed = {f"v{i}": given.pop(f"v{i}") for i in inputs if arrays[i] is not None}
    names = ["" if array is None else f"v{i}" for i, array in enumerate(arrays)]
    node = helper.make_node(op_type, names, ["y"], domain="com.microsoft", **attributes)
    code = helper.np_dtype_to_tensor_dtype
    declared = [helper.make_tensor_value_info(name, code(a.dtype), a.shape) for name, a in feed.items()]
    output = helper.make_tensor_value_info("y", code(np.dtype(result or arrays[inputs[0]].dtype)), None)
    constants = [numpy_helper.from_array(array, name) for name, array in given.items()]
    opsets = [helper.make_opsetid("", 25), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "g", declared, [output], constants)
    return helper.make_model(graph, opset_imports=opsets, ir_version=13), feed


def check(op_type, arrays, inputs=(0,), result=None, *, share_off=0.0, **attributes):
    """Returns the expanded model. At most `share_off` of an integer result may be one step off."""
    model, feed = model_of(op_type, arrays, inputs, result, **attributes)
    (wanted,), module = oracle.run(model, feed), from_proto(model)
    function = entry_function(module)
    assert spec_of(function.function_type.outputs.data[0]).shape == wanted.shape
    assert not any(isinstance(op, ops.OpaqueOp) for op in module.walk())
    np.testing.assert_array_equal(oracle.run(api.to_proto(module), feed)[0], wanted)
    ours = api.run(module, feed)["y"]
    sweep(function, [Expand()], Inference.of(function))
    expanded = oracle.optimised(api.to_proto(module), 1)
    onnx.checker.check_model(expanded, full_check=True)
    for got in (ours, api.run(module, feed)["y"], oracle.run(expanded, feed)[0]):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            peak = np.abs(wanted).max(initial=0)
            np.testing.assert_allclose(got, wanted, 0, 8 * np.finfo(wanted.dtype).eps * peak)
        else:
            steps = np.abs(got.astype(int) - wanted)
            assert steps.max() <= 1
            assert steps.mean() <= share_off
    return expanded


def unit(dtype, x, scale=0.0371, *, zeros=True):
    """The operands of an op with one tensor."""
    middle = np.iinfo(dtype).min + 128
    first, second = (dtype(middle + 3), dtype(middle - 9)) if zeros else (None, None)
    return [x, f32(0.0517), first, f32(scale), second]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16, ml_dtypes.int4, ml_dtypes.uint4])
def test_q_and_dq(dtype):
    for axis, size in ((None, None), (None, 5), (0, 3), (-1, 7)):
        shape = (size,) if size else ()
        parameters = reals(*shape), drawn(dtype, *shape)
        model, feed = model_of("QuantizeLinear", [reals(3, 5, 7) * 9 - 4, *parameters], [0], f32, axis=axis)
        model.graph.node[0].output[0] = "q"
        back = helper.make_node(
            "DequantizeLinear", ["q", "v1", "v2"], ["y"], axis=axis, domain="com.microsoft"
        )
        model.graph.node.append(back)
        np.testing.assert_array_equal(api.run(from_proto(model), feed)["y"], oracle.run(model, feed)[0])
        check("DequantizeLinear", [drawn(dtype, 3, 5, 7), *parameters], [1], axis=axis)


def test_q_and_dq_without_a_zero_point():
    check("QuantizeLinear", [reals(9) * 300, f32(0.9)], result=np.uint8)
    check("DequantizeLinear", [drawn(np.int32, 9), f32(0.9)], result=f32)


@BYTES
@pytest.mark.parametrize("op_type, scale", [("QLinearAdd", 0.0713), ("QLinearMul", 0.2113)])
@pytest.mark.parametrize("zeros", [True, False])
def test_binary(dtype, op_type, scale, zeros):
    a, b = unit(dtype, drawn(dtype, 9, 1, 16), scale), drawn(dtype, 7, 1)
    operands = [*a[:3], b, f32(0.0293), a[4], *a[3 : 5 if zeros else 4]]
    expanded = check(op_type, operands, (0, 3), share_off=0.01)
    assert oracle.op_types(expanded) == ["DequantizeLinear"] * 2 + [op_type[7:], "QuantizeLinear"]


@BYTES
@pytest.mark.parametrize("zeros", [True, False])
def test_activations_on_every_value(dtype, zeros):
    x = np.arange(256).astype(dtype)
    check("QLinearSigmoid", unit(dtype, x, 1 / 256, zeros=zeros), share_off=0.01)
    check("QLinearLeakyRelu", unit(dtype, x, zeros=zeros))
    check("QLinearLeakyRelu", unit(dtype, x, zeros=zeros), alpha=0.3)


@BYTES
@pytest.mark.parametrize("opset, axis", list(itertools.product([11, 13], [None, 0, 1])))
def test_softmax(dtype, opset, axis):
    operands = [drawn(dtype, 4, 5, 6), f32(0.03), dtype(5), f32(1 / 256), dtype(np.iinfo(dtype).min)]
    check("QLinearSoftmax", operands, opset=opset, axis=axis, share_off=0.02)


@BYTES
@pytest.mark.parametrize("channels_last", [0, 1])
def test_pools(dtype, channels_last):
    options = {"channels_last": channels_last, "share_off": 0.02}
    for shape in ((2, 9, 8), (2, 7, 9, 8), (1, 4, 5, 6, 7)):
        check("QLinearGlobalAveragePool", unit(dtype, drawn(dtype, *shape), 0.0113), **options)
    for shape, attributes in (
        ((2, 9, 8), {"kernel_shape": [3], "strides": [2], "auto_pad": "SAME_LOWER", "count_include_pad": 1}),
        ((2, 7, 9, 8), {"kernel_shape": [2, 3], "pads": [1, 0, 0, 2], "count_include_pad": 1}),
        ((2, 7, 9, 8), {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1], "strides": [3, 2], "ceil_mode": 1}),
        ((2, 7, 9, 9), {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1, "count_include_pad": 1}),
        ((1, 4, 5, 6, 7), {"kernel_shape": [2, 2, 2]}),
    ):
        check("QLinearAveragePool", unit(dtype, drawn(dtype, *shape)), **options, **attributes)


@BYTES
def test_concat(dtype):
    same, other = (f32(0.1), dtype(3)), (f32(0.0713), dtype(20))
    parts = [drawn(dtype, 8, 9), *same, drawn(dtype, 8, 20), *other]
    check("QLinearConcat", [*same, *parts], (2, 5), axis=-1)


@pytest.mark.parametrize("a_type, b_type", [(np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8)])
@pytest.mark.parametrize("columns", [(), (6,)], ids=["one scale", "a scale for each column"])
def test_gemm(a_type, b_type, columns):
    biases = (None, (6,), (20, 1), (20, 6), ())
    for index, bias in enumerate(biases):
        trans_a, trans_b, is_quantized = index % 2, index // 2 % 2, index != 2
        # With 7 bits, a pair of products can't saturate in onnxruntime's x86 kernel.
        a, b = drawn(a_type, 20, 9), drawn(b_type, 9, 6) // 2
        operands = [a.T.copy() if trans_a else a, f32(0.02), a_type(100)]
        operands += [b.T.copy() if trans_b else b, reals(*columns) / 30, drawn(b_type, *columns)]
        operands += [None if bias is None else drawn(np.int16, *bias).astype(np.int32)]
        operands += [f32(0.3), a_type(60)] if is_quantized else []
        attributes = {"transA": trans_a, "transB": trans_b, "alpha": 0.7 if index > 1 else None}
        check("QGemm", operands, result=None if is_quantized else f32, share_off=0.02, **attributes)


def nbits(bits, k, n, zeros, dtype=f32):
    blocks = -(-k // 16)
    zero_points = {
        "none": None,
        "packed": drawn(np.uint8, n, -(-blocks * bits // 8)),
        "float": reals(n, blocks, dtype=dtype) * 2,
    }
    weights = [drawn(np.uint8, n, blocks, 2 * bits), reals(n, blocks, dtype=dtype), zero_points[zeros]]
    return [reals(2, 3, k, dtype=dtype), *weights], {"K": k, "N": n, "bits": bits, "block_size": 16}


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zeros", ["none", "packed"])
@pytest.mark.parametrize("k, n", [(16, 1), (37, 5), (96, 67)])
def test_nbits_expands_to_a_blocked_dq_of_a_packed_constant(bits, zeros, k, n):
    operands, attributes = nbits(bits, k, n, zeros)
    expanded = check("MatMulNBits", operands, **attributes)
    assert oracle.op_types(expanded) == ["DequantizeLinear", "MatMul"]
    (weight,) = (tensor for tensor in expanded.graph.initializer if tensor.dims == [k, n])
    assert len(weight.raw_data) == -(-k * n * bits // 8)
    check("MatMulNBits", [*operands, None, reals(n)], (0, 1, 2, 3), **attributes)


@pytest.mark.parametrize("zeros", ["none", "float"])
@pytest.mark.parametrize("dtype", [f32, np.float16])
def test_nbits_with_float_zero_points_or_groups(zeros, dtype):
    operands, attributes = nbits(4, 40, 67, zeros, dtype)
    groups = np.random.default_rng(0).permutation(40).astype(np.int32) // 16
    for g_idx in (None, groups):
        expanded = check("MatMulNBits", [*operands, g_idx, reals(67, dtype=dtype)], **attributes)
        sizes = {tensor.data_type: len(tensor.raw_data) for tensor in expanded.graph.initializer}
        assert sizes[onnx.TensorProto.INT4 if zeros == "none" else onnx.TensorProto.UINT4] >= 40 * 67 // 2


def test_nbits_with_empty_weights_gives_the_bias():
    (a, b, scales, _), attributes = nbits(4, 32, 5, "none")
    check("MatMulNBits", [a, b[:0], scales[:0], None, None, reals(5)], **attributes)
    model, feed = model_of("MatMulNBits", [a, b[:0], scales], (0, 1), **attributes)
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "rows"
    module = oracle.optimised_module(model, 3)
    assert fits_shape((0, 2, 8), spec_of(entry_function(module).args[1].type).shape)
    np.testing.assert_array_equal(api.run(module, feed)["y"], np.zeros((2, 3, 5), f32), strict=True)


X = drawn(np.uint8, 1, 2, 5)
OPERANDS, SIZES = nbits(4, 32, 5, "none")


@pytest.mark.parametrize(
    "op_type, arrays, attributes",
    [
        ("MatMulNBits", OPERANDS, SIZES | {"weight_prepacked": 1}),
        ("MatMulNBits", OPERANDS, SIZES | {"bits": 3}),
        ("MatMulNBits", OPERANDS, SIZES | {"block_size": 0}),
        ("MatMulNBits", OPERANDS, SIZES | {"N": 4}),
        (
            "QLinearAveragePool",
            unit(np.uint8, X),
            {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1},
        ),
        ("MatMulNBits", [*nbits(4, 32, 5, "packed")[0], np.zeros(32, np.int32)], SIZES),
        ("QLinearAveragePool", unit(np.uint8, X), {"kernel_shape": [6], "count_include_pad": 1}),
        ("QLinearSigmoid", [X, reals(2), None, f32(1)], {}),
        ("QLinearConcat", [X, np.uint8(0), X, f32(1)], {"axis": 0}),
        ("QGemm", [X[0], f32(1), np.uint8(0), X[0].T, f32(1), np.uint8(0), None, f32(2)], {}),
    ],
)
def test_a_form_that_is_not_covered_is_carried(op_type, arrays, attributes):
    model, _ = model_of(op_type, arrays, [0], **attributes)
    module = oracle.optimised_module(model, 3)
    assert [op.op_type for op in module.walk() if isinstance(op, ops.OpaqueOp)] == [op_type]
    (node,) = api.to_proto(module).graph.node
    assert {a.name: helper.get_attribute_value(a) for a in node.attribute} == attributes
    assert [i for i, name in enumerate(node.input) if name] == [
        i for i, a in enumerate(arrays) if a is not None
    ]


@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize("bits, zeros", [(4, "none"), (4, "float"), (2, "packed"), (8, "packed")])
def test_nbits_is_spelled_at_an_opset_that_lacks_its_types(opset, bits, zeros):
    operands, attributes = nbits(bits, 37, 67, zeros)
    model, feed = model_of("MatMulNBits", operands, [0], **attributes)
    model.opset_import[0].version = opset
    spelled = oracle.optimised(model, 1, without=["MatMulNBits"])
    onnx.checker.check_model(spelled, full_check=True)
    assert spelled.opset_import[0].version == opset
    assert "MatMulNBits" not in oracle.op_types(spelled)
    assert max(len(tensor.raw_data) for tensor in spelled.graph.initializer) <= 48 * 67
    np.testing.assert_allclose(oracle.run(spelled, feed)[0], oracle.run(model, feed)[0], 0, 2**bits * 1e-5)


ROWS = [np.array([[4, -5, 0], [5, -6, -1]]), np.array(-2, np.int32)]


@pytest.mark.parametrize("indices", ROWS, ids=["matrix", "scalar"])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("bits", "dtype"), [(2, f32), (4, f32), (4, np.float16), (8, f32)])
def test_gather_from_packed_bytes(bits, dtype, has_zeros, indices):
    zeros = drawn(np.uint8, 5, -(-3 * bits // 8)) if has_zeros else None
    arrays = [drawn(np.uint8, 5, 40 * bits // 8), indices, reals(5, 3, dtype=dtype), zeros]
    check("GatherBlockQuantized", arrays, (1,), dtype, bits=bits, block_size=16)


@pytest.mark.parametrize("indices", ROWS, ids=["matrix", "scalar"])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("dtype", "shape", "axis", "blocked"),
    [
        (ml_dtypes.int4, (5, 40), 0, 1),
        (ml_dtypes.uint4, (40, 5), -1, 0),
        (ml_dtypes.uint4, (2, 5, 40), 1, -1),
    ],
)
def test_gather_from_four_bits(dtype, shape, axis, blocked, has_zeros, indices):
    blocks = [3 if size == 40 else size for size in shape]
    arrays = [drawn(dtype, *shape), indices, reals(*blocks), drawn(dtype, *blocks) if has_zeros else None]
    check("GatherBlockQuantized", arrays, (1,), f32, gather_axis=axis, quantize_axis=blocked, block_size=16)
