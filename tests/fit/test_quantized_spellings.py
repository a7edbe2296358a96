"""Spellings of quantised products."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from support.one_node import Fed, noise, one_node, spelled
from support.oracle import optimised, run
from support.spelling import types_in

from xdsl_npu import api
from xdsl_npu.dialects.npu import Inference, ops
from xdsl_npu.passes.fit.spelling import spell_refused

f32, u8, i8 = np.float32, np.uint8, np.int8


def integers(dtype, *shape):
    # Without VNNI, onnxruntime's own product of u8 and i8 saturates on larger weights.
    least, most = (0, 255) if dtype is u8 else (-63, 63)
    return np.random.default_rng(shape).integers(least, most, shape, dtype, endpoint=True)


def conv(scale, zero, *bias, **options):
    x, w = Fed(integers(u8, 1, 4, 5, 5)), integers(i8, 2, 2, 3, 3)
    operands = x, f32(0.25), u8(120), w, scale, zero, f32([16]), u8(130), *bias
    return one_node("QLinearConv", *operands, group=2, pads=[1, 0, 1, 2], strides=[2, 1], **options)


def matmul(scale, zero, shape=(6, 2)):
    operands = Fed(integers(u8, 2, 3, 6)), f32(0.25), u8(120), integers(i8, *shape), scale, zero
    return one_node("QLinearMatMul", *operands, f32(16), u8(130))


# Scales that are powers of two leave nothing to round but the result.
SCALES, BIAS = f32([0.5, 0.125]), np.int32([900, -2100])


@pytest.mark.parametrize(
    "make",
    [
        lambda: conv(SCALES, i8([0, 0]), BIAS),
        lambda: conv(f32([0.5]), i8(0)),
        lambda: conv(SCALES, i8(0), BIAS),
        lambda: matmul(f32(0.5), i8(3)),
        lambda: matmul(SCALES, i8([0, 0])),
    ],
)
def test_onnxruntime_fuses_the_unit_again(make, tmp_path):
    model, feed = make()
    (op_type,) = types_in(model)
    result = optimised(model, 0, without=(op_type,))
    assert types_in(result) == {"DequantizeLinear", op_type.removeprefix("QLinear"), "QuantizeLinear"}
    np.testing.assert_array_equal(run(result, feed)[0], run(model, feed)[0])
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    ort.InferenceSession(result.SerializeToString(), options)
    assert types_in(onnx.load(tmp_path / "fused.onnx")) == {op_type}


@pytest.mark.parametrize(
    "make",
    [
        lambda: conv(SCALES, i8([0, 0]), BIAS, opset=12),
        lambda: matmul(f32([[[0.5, 0.25]], [[1, 0.125]]]), i8([[[0, 1]], [[2, 3]]]), (2, 6, 2)),
    ],
)
def test_scales_that_no_dequantize_holds(make):
    model, feed = make()
    result = optimised(model, 0, without=tuple(types_in(model)))
    assert result.opset_import == model.opset_import
    np.testing.assert_array_equal(run(result, feed)[0], run(model, feed)[0])


@pytest.mark.parametrize("zeros", [(), (Fed(u8(7)),), (u8([200]), i8([1, -2, 3]))])
def test_mat_mul_integer(zeros):
    spelled("MatMulInteger", Fed(integers(u8, 2, 4, 300)), integers(i8, 300, 3), *zeros)


def test_conv_integer_pads_with_the_zero_point():
    x, w = Fed(integers(u8, 2, 3, 5, 4)), integers(u8, 2, 3, 2, 2)
    spelled("ConvInteger", x, w, Fed(u8(100)), u8(9), auto_pad="SAME_UPPER")


@pytest.mark.parametrize(("terms", "is_exact"), [(258, True), (259, False)])
def test_a_long_sum_says_that_it_may_round(terms, is_exact):
    model, feed = one_node("MatMulInteger", Fed(np.full((1, terms), 255, u8)), np.full((terms, 1), 255, u8))
    function = api.entry_function(module := api.from_proto(model))
    outcome = spell_refused(
        function, Inference.of(function), lambda op: "no" if isinstance(op, ops.MatMulIntegerOp) else None
    )
    assert outcome.is_exact == is_exact
    assert (run(api.to_proto(module), feed)[0].item() == 255 * 255 * terms) == is_exact


@pytest.mark.parametrize(
    "x", [noise(4, 50), abs(noise(9)), -abs(noise(9)), np.zeros(3, f32), f32([-1, 0.5, 254])]
)
def test_dynamic_quantize_linear(x):
    spelled("DynamicQuantizeLinear", Fed(x), results=3)
