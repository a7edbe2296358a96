import numpy as np
import pytest
from support.layers import Node, normal, pick

from xdsl_npu.dialects.npu import RunError


def shapes(random, least_rank, number):
    return [random.integers(1, 5, random.integers(least_rank, 5)).tolist() for _ in range(number)]


@pytest.mark.parametrize("op_type", ["Softmax", "LogSoftmax"])
def test_softmax_agrees_with_onnxruntime(op_type):
    random = np.random.default_rng(0)
    for shape in [*shapes(random, 1, 10), [2, 0]]:
        axis = int(random.integers(-len(shape), len(shape)))
        Node(op_type, normal(random, *shape) * pick(random, 1, 1000), axis=axis).check()
    Node(op_type, np.float32([[0, -3e38, 1]])).check()


def test_layer_and_rms_normalization_agree_with_onnxruntime():
    random = np.random.default_rng(0)
    for shape in shapes(random, 1, 20):
        axis = int(random.integers(-len(shape), len(shape)))
        x, scale = normal(random, *shape), normal(random, *(pick(random, n, n, 1) for n in shape[axis:]))
        bias = pick(random, None, normal(random, *shape[axis:]))
        Node("LayerNormalization", x, scale, bias, results=3, axis=axis, epsilon=0.01).check()
        Node("RMSNormalization", x, scale, axis=axis, epsilon=0.01).check()


def test_statistics_of_f16_neither_overflow_nor_narrow():
    x, scale = np.float16([[6e4, -6e4, 3e4]]), np.ones(3, np.float16)
    Node("LayerNormalization", x, scale, results=3).check(1e-3)
    Node("RMSNormalization", x, scale).check(1e-3)


def test_a_large_mean_does_not_swamp_the_variance():
    (result,) = Node("LayerNormalization", np.float32([9999, 10001]), np.float32([1, 1])).run()
    np.testing.assert_allclose(result, [-1, 1], 1e-4)


def test_channel_normalizations_agree_with_onnxruntime():
    random = np.random.default_rng(0)
    for batch, channels, *rest in shapes(random, 3, 10):
        x = normal(random, batch, 2 * channels, *rest)
        scale, bias, mean, root = normal(random, 4, 2 * channels)
        Node("InstanceNormalization", x, scale, bias, epsilon=0.1).check()
        Node(
            "GroupNormalization", x, scale, bias, num_groups=pick(random, 1, 2, channels), epsilon=0.1
        ).check()
        operands = x, scale, bias, mean, root**2
        Node("BatchNormalization", *operands, epsilon=0.1).check()
        Node("BatchNormalization", *operands, results=3, training_mode=1, momentum=0.7, epsilon=0.1).check()
    Node("BatchNormalization", normal(random, 3), *np.ones((4, 1), np.float32)).check()
    Node("InstanceNormalization", normal(random, 0, 2, 3), *normal(random, 2, 2)).check()


@pytest.mark.parametrize("size", [1, 3, 5, 11])
def test_lrn_agrees_with_onnxruntime(size):
    x = normal(np.random.default_rng(0), 2, 5, 2, 3)
    Node("LRN", x, size=size, alpha=0.5, beta=0.6, bias=2.0).check()


def test_an_even_lrn_window_reaches_further_up():
    x = np.float32([[1, 2, 3]])
    Node("LRN", x, size=2, alpha=2.0, beta=1.0, bias=0.0).check(expected=[x / np.float32([5, 13, 9])])


def test_a_kernel_refuses_what_numpy_would_broadcast():
    x, one = np.ones((1, 2, 3), np.float32), np.ones(1, np.float32)
    with pytest.raises(RunError, match=r"'scale'.*\[1\] and \[2\]"):
        Node("InstanceNormalization", x, one, one).run()


def test_a_log_probability_near_zero_keeps_its_digits():
    (result,) = Node("LogSoftmax", np.float32([[0, -30], [5, 5]])).run()
    np.testing.assert_allclose(result, [[-np.exp(-30), -30], [-np.log(2)] * 2], 1e-6)


@pytest.mark.parametrize("p", [1, 2])
def test_lp_normalization(p):
    x = normal(np.random.default_rng(0), 3, 4, 2) * np.float32([0, 1])
    for axis in (0, 1, -1):
        Node("LpNormalization", x, axis=axis, p=p, opset=21).check()
    expected = np.float32([3, -4]) / (7, 5)[p - 1]
    for scale in (1e-30, 1e30):
        Node("LpNormalization", np.float32([3 * scale, -4 * scale]), p=p).check(expected=[expected])
