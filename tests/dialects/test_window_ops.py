"""Convolution and pooling."""

import itertools

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from support.layers import Node, normal, pick
from xdsl.ir import Block

from xdsl_npu.dialects.npu import MaxPoolOp, RunError, dims, dtypes, tensor_type
from xdsl_npu.dialects.npu.tensors.types import spec_of


def geometry(random):
    """Lengths that the window fits, the kernel, and the attributes."""
    rank = pick(random, 1, 1, 2, 2, 3)
    kernel, strides = random.integers(1, 4, (2, rank))
    dilations = random.integers(1, 3, rank)
    attributes = {"auto_pad": pick(random, "NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")}
    if attributes["auto_pad"] == "NOTSET":
        attributes["pads"] = random.integers(0, [*kernel, *kernel]).tolist()
    elif attributes["auto_pad"] != "VALID":
        dilations[:], strides = 1, np.minimum(strides, kernel)
    lengths = (kernel - 1) * dilations + random.integers(1, 6, rank)
    return lengths, kernel, attributes | {"strides": strides.tolist(), "dilations": dilations.tolist()}


def test_conv_agrees_with_onnxruntime():
    random = np.random.default_rng(0)
    for _ in range(60):
        lengths, kernel, attributes = geometry(random)
        group, reads, writes = random.integers(1, 4, 3).tolist()
        x = normal(random, pick(random, 0, 1, 2, 2), group * reads, *lengths)
        w, bias = normal(random, group * writes, reads, *kernel), normal(random, group * writes)
        Node("Conv", x, w, pick(random, None, bias), group=group, **attributes).check()


@pytest.mark.parametrize("shape", [(1, 16, 30000), (2, 8, 150, 150), (70, 8, 20, 20)])
def test_conv_in_several_blocks(shape):
    random = np.random.default_rng(0)
    w = normal(random, 4, shape[1] // 2, *[3] * (len(shape) - 2))
    Node("Conv", normal(random, *shape), w, group=2, pads=[1, 2] * (len(shape) - 2)).check()


@pytest.mark.parametrize("length, pads", [(0, [1, 1]), (4, [-1, 0]), (4, [3, -2])])
def test_conv_with_odd_padding(length, pads):
    random = np.random.default_rng(0)
    Node("Conv", normal(random, 1, 2, length), normal(random, 1, 2, 1), pads=pads).check()


def test_conv_transpose_agrees_with_onnxruntime():
    random = np.random.default_rng(0)
    for _ in range(60):
        lengths, kernel, attributes = geometry(random)
        group, reads, writes = random.integers(1, 3, 3).tolist()
        x, w = normal(random, 2, group * reads, *lengths), normal(random, group * reads, writes, *kernel)
        if random.random() < 0.3:
            attributes["output_shape"] = ((lengths - 1) * attributes["strides"] + 1).tolist()
        else:
            attributes["output_padding"] = random.integers(attributes["strides"]).tolist()
        bias = pick(random, None, normal(random, group * writes))
        Node("ConvTranspose", x, w, bias, constants=[1], group=group, **attributes).check()


@pytest.mark.parametrize(
    "length, taps, attributes",
    [
        (2, 3, {"output_shape": [6]}),
        (2, 3, {"output_shape": [1, 1, 4]}),
        (0, 3, {}),
        (2, 1, {"auto_pad": "SAME_UPPER"}),
    ],
)
def test_conv_transpose_corners(length, taps, attributes):
    random = np.random.default_rng(0)
    operands = normal(random, 1, 1, length), normal(random, 1, 1, taps), normal(random, 1)
    Node("ConvTranspose", *operands, strides=[2], **attributes).check(exact=taps > 1)


def test_pools_agree_with_onnxruntime():
    random = np.random.default_rng(0)
    for _ in range(50):
        lengths, kernel, attributes = geometry(random)
        attributes |= {"kernel_shape": kernel.tolist(), "ceil_mode": pick(random, 0, 1)}
        # Few distinct values make ties, which the indices must settle as onnxruntime does.
        x = random.integers(-3, 1, (2, 2, *lengths)).astype(pick(random, np.float32, np.int8))
        Node("MaxPool", x, results=2, storage_order=pick(random, 0, 1), **attributes).check()
        x = normal(random, *x.shape)
        disputed = attributes["ceil_mode"] and max(attributes["dilations"]) > 1
        Node("AveragePool", x, count_include_pad=0 if disputed else pick(random, 0, 1), **attributes).check()


@pytest.mark.parametrize("op_type", ["GlobalAveragePool", "GlobalMaxPool"])
def test_global_pools_agree_with_onnxruntime(op_type):
    for shape in ((2, 3, 4), (1, 2, 3, 4), (0, 2, 1, 2, 2)):
        Node(op_type, normal(np.random.default_rng(0), *shape)).check()


def pooled_size(length, layers, batch=1):
    value = Block(arg_types=[tensor_type(dtypes.F32, (batch, 1, length))]).args[0]
    for attributes in layers:
        value = MaxPoolOp(value, **attributes).result
    return spec_of(value.type).shape[2]


@pytest.mark.parametrize("ceil_mode", [0, 1])
def test_symbolic_pooled_sizes_hold_down_to_one_element(ceil_mode):
    for taps, stride, pads in itertools.product((2, 3, 4), (2, 3), ([0, 0], [0, 1], [1, 1])):
        attributes = {"kernel_shape": [taps], "strides": [stride], "pads": pads, "ceil_mode": ceil_mode}
        once, twice = (pooled_size(dims.symbol("n"), [attributes] * times) for times in (1, 2))
        sizes = {
            n: Node("MaxPool", np.ones((1, 1, n), np.float32), **attributes).expected()[0].shape[2]
            for n in range(1, 9)
        }
        for n, size in sizes.items():
            assert dims.evaluate(once, {"n": n}) == size == pooled_size(n, [attributes]), attributes
            assert not size or dims.evaluate(twice, {"n": n}) == sizes[size], attributes


@pytest.mark.parametrize("ceil_mode", [0, 1])
def test_symbolic_pooled_sizes_hold_for_the_empty_images_of_an_empty_batch(ceil_mode):
    for taps, stride, pads in itertools.product((2, 3), (2, 3), ([0, 0], [0, 1], [1, 1])):
        attributes = {"kernel_shape": [taps], "strides": [stride], "pads": pads, "ceil_mode": ceil_mode}
        once, twice = (pooled_size(dims.symbol("n"), [attributes] * k, dims.symbol("b")) for k in (1, 2))
        sizes = [
            Node("MaxPool", np.ones((0, 1, n), np.float32), **attributes).expected()[0].shape[2]
            for n in range(9)
        ]
        for n, size in enumerate(sizes):
            assert dims.evaluate(once, {"n": n}) == size, attributes
            assert dims.evaluate(twice, {"n": n}) == sizes[size], attributes


def test_a_chain_of_pools_has_a_flat_size():
    halve = {"kernel_shape": [2], "strides": [2]}
    assert str(pooled_size(dims.symbol("n"), [halve] * 5)) == "max(n floordiv 32, 1)"
    assert (
        str(pooled_size(dims.symbol("n"), [halve] * 5, dims.symbol("b"))) == "max(min(n, 1), n floordiv 32)"
    )


def test_same_padding_with_dilations_follows_the_specification():
    x = normal(np.random.default_rng(0), 1, 1, 7)
    node = Node("AveragePool", x, kernel_shape=[3], dilations=[2], auto_pad="SAME_UPPER")
    node.check(exact=False, expected=ReferenceEvaluator(node.model()).run(None, node.inputs))


def test_what_ceil_mode_adds_is_not_padding():
    x = np.ones((1, 1, 10), np.float32)
    attributes = {"kernel_shape": [3], "strides": [3], "ceil_mode": 1, "count_include_pad": 1}
    Node("AveragePool", x, **attributes).check()
    with pytest.raises(RunError, match="ONNX and onnxruntime disagree"):
        Node("AveragePool", x, dilations=[2], **attributes).run()


def test_kernels_refuse_bad_sizes():
    x = np.ones((1, 2, 2), np.float32)
    with pytest.raises(RunError, match="the window spans 3, but axis 2 has size 2"):
        Node("Conv", x, np.ones((1, 2, 3), np.float32)).run()
    with pytest.raises(RunError, match="'bias'"):
        Node("Conv", x, np.ones((3, 2, 1), np.float32), np.float32([1])).run()
    with pytest.raises(RunError, match="can't pool over an empty axis"):
        Node("MaxPool", x[..., :0], kernel_shape=[2], pads=[1, 1]).run()


@pytest.mark.parametrize("p", [1, 2, 3])
def test_lp_pools_agree_with_onnxruntime(p):
    x = normal(np.random.default_rng(0), 2, 3, 7, 6)
    Node("GlobalLpPool", x, p=p, opset=21).check()
    for options in (
        {"pads": [1, 0, 2, 1]},
        {"ceil_mode": 1, "dilations": [1, 2]},
        {"auto_pad": "SAME_LOWER"},
    ):
        Node("LpPool", x, p=p, kernel_shape=[3, 2], strides=[2, 2], **options).check()
