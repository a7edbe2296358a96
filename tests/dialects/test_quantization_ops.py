import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from support.layers import Node, normal, pick

from xdsl_npu.dialects.npu import RunError
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto


def integers(random, dtype, *shape):
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
def test_each_granularity_agrees_with_onnxruntime(dtype):
    random = np.random.default_rng(0)
    for shape, attributes in (
        ((), {}),
        ((1,), {"axis": 7}),
        ((5,), {}),
        ((3,), {"axis": -1}),
        ((2, 3, 3), {"block_size": 2}),
        ((2, 5, 1), {"block_size": 4, "axis": 2}),
    ):
        scale = np.asarray(np.abs(normal(random, *shape)) / 50)
        zero = integers(random, dtype, *shape)
        Node("QuantizeLinear", normal(random, 2, 5, 3), scale, zero, **attributes).check()
        x = integers(random, dtype, 2, 5, 3)
        Node("DequantizeLinear", x, scale, pick(random, None, zero), **attributes).check(0)


def test_ties_go_to_even_before_the_zero_point_is_added():
    x = np.float32([0.5, 1.5, 2.5, -0.5, 1e9, -np.inf, np.nan])
    Node("QuantizeLinear", x, np.float32(1), np.int8(3)).check()
    Node("QuantizeLinear", x, np.float32(1)).check()
    Node("QuantizeLinear", x[:6], np.float32(1), output_dtype=TensorProto.INT16).check()


@pytest.mark.parametrize("saturate, largest", [(1, 448), (0, np.nan)])
def test_fp8(saturate, largest):
    zero = np.zeros((), ml_dtypes.float8_e4m3fn)
    (y,) = Node("QuantizeLinear", np.float32([0.6, 34, 1e6]), np.float32(2), zero, saturate=saturate).run()
    assert y.dtype == zero.dtype
    np.testing.assert_array_equal(
        Node("DequantizeLinear", y, np.float16(2)).run()[0], np.float16([0.625, 32, 2 * largest]), strict=True
    )


@pytest.mark.parametrize("attributes, expected", [({}, 3342), ({"precision": TensorProto.FLOAT}, 3343)])
def test_the_division_has_the_precision_asked_for(attributes, expected):
    node = Node("QuantizeLinear", np.float16([1003]), np.float16(0.3), np.int16(0), **attributes)
    assert node.run()[0] == expected
    assert (
        to_proto(from_proto(node.model(lambda name, array: array.shape))).graph.node[0].attribute
        == node.node.attribute
    )


def test_dynamic_quantization_agrees_with_onnxruntime():
    x = normal(np.random.default_rng(0), 40, 50)
    for case in (x, np.abs(x), -np.abs(x), x * 0, x[:0], x[0, 0]):
        Node("DynamicQuantizeLinear", case, results=3).check(0)


def test_mat_mul_integer_agrees_with_onnxruntime():
    random = np.random.default_rng(0)
    for a, b, b_zero in (
        ((2, 3), (3, 4), (4,)),
        ((3,), (3, 2), ()),
        ((2, 2, 3), (2, 3, 4), (2, 1, 4)),
        ((2, 3), (3,), (1,)),
    ):
        Node("MatMulInteger", *(integers(random, np.uint8, *shape) for shape in (a, b, (), b_zero))).check()


def test_mat_mul_integer_is_exact_past_f32_and_takes_a_zero_point_for_each_row():
    random = np.random.default_rng(0)
    a, b = integers(random, np.uint8, 2, 9000) | 192, integers(random, np.int8, 9000, 2) | -128
    expected = (a - np.int32([[1], [2]])) @ b.astype(np.int32)
    assert np.abs(expected).min() > 2**24
    Node("MatMulInteger", a, b, np.uint8([1, 2])).check(expected=[expected])


def test_a_scale_of_the_wrong_length_is_refused():
    with pytest.raises(RunError, match=r"the scale.*\[3\] and \[1\]"):
        Node("DequantizeLinear", np.int8([[1]]), np.float32([1, 2, 3])).run()


def test_integer_convolutions_agree_with_onnxruntime():
    random = np.random.default_rng(0)
    for channels, options in ((4, {"pads": [1, 0, 2, 1]}), (80, {"strides": [2, 1], "group": 2})):
        x = integers(random, np.uint8, 2, channels, 5, 6)
        w = integers(random, np.uint8, 4, channels // options.get("group", 1), 3, 3)
        zero = np.uint8(131)
        Node("ConvInteger", x, w, **options).check()
        Node("ConvInteger", x, w, zero, np.uint8(7), **options).check()
        for scale, bias in (
            (np.float32(0.01), None),
            (np.float32([1, 2, 3, 4]) / 256, np.int32([0, 900, -9000, 5])),
        ):
            Node(
                "QLinearConv", x, np.float32(0.5), zero, w, scale, zero, np.float32(9), zero, bias, **options
            ).check()


def test_each_filter_may_have_its_own_zero_point():
    x, w = np.int8([[[1, 2, 3]]]), np.int8([[[5, 6]], [[5, 6]]])
    Node("ConvInteger", x, w, np.int8(1), np.int8([5, 6])).check(expected=[np.int32([[[1, 2], [0, -1]]])])


def test_qlinear_mat_mul_agrees_with_onnxruntime():
    random = np.random.default_rng(0)
    for a, b, columns in (
        ((2, 5, 9), (9, 4), (4,)),
        ((9,), (9, 4), ()),
        ((5, 9), (9,), ()),
        ((9,), (9,), ()),
    ):
        a, b, zero = integers(random, np.uint8, *a), integers(random, np.uint8, *b), np.uint8(127)
        b_parts = np.full(columns, 0.25, np.float32), integers(random, np.uint8, *columns)
        Node("QLinearMatMul", a, np.float32(0.5), zero, b, *b_parts, np.float32(32), zero).check()
