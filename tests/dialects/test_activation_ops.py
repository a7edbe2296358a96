import math

import numpy as np
import pytest
import scipy.special
from support.layers import Node, normal

VALUES = np.float32([-100, -20, -3, -2.5, -1, -1e-3, 0, 1e-3, 0.5, 2.5, 3, 20, 100])


@pytest.mark.parametrize(
    "op_type, attributes",
    [
        *((name, {}) for name in ("Relu", "LeakyRelu", "Elu", "Selu", "Gelu")),
        *((name, {}) for name in ("Sigmoid", "HardSigmoid", "HardSwish", "Softplus")),
        *(("LeakyRelu", {"alpha": alpha}) for alpha in (-0.5, 0.0, 1.0, 3.0)),
        ("Elu", {"alpha": -2.0}),
        ("Selu", {"alpha": 2.0, "gamma": 3.0}),
        ("Gelu", {"approximate": "tanh"}),
        ("HardSigmoid", {"alpha": -0.3, "beta": 0.1}),
    ],
)
def test_activation_agrees_with_onnxruntime(op_type, attributes):
    for x in (VALUES, VALUES[2], VALUES[:0]):
        Node(op_type, x, **attributes).check()


def test_prelu_broadcasts_either_operand():
    random = np.random.default_rng(0)
    for shapes in (((2, 3, 4), (3, 1)), ((2, 3), ()), ((1, 2), (3, 1))):
        Node("PRelu", *(normal(random, *shape) for shape in shapes)).check()


def test_integers_stay_integers():
    x = np.int32([-3, 0, 2**31 - 1])
    Node("Relu", x).check()
    Node("PRelu", x, np.int32([2])).check(expected=[np.int32([-6, 0, 2**31 - 1])])


@pytest.mark.parametrize(
    "op_type, attributes, expected",
    [
        ("Relu", {}, [0, np.inf, np.nan]),
        ("LeakyRelu", {}, [-np.inf, np.inf, np.nan]),
        ("LeakyRelu", {"alpha": 0.0}, [np.nan, np.inf, np.nan]),
        ("Elu", {}, [-1, np.inf, np.nan]),
        ("Sigmoid", {}, [0, 1, np.nan]),
        ("Softplus", {}, [0, np.inf, np.nan]),
        ("Erf", {}, [-1, 1, np.nan]),
    ],
)
def test_infinities_and_nan(op_type, attributes, expected):
    (result,) = Node(op_type, np.float32([-np.inf, np.inf, np.nan]), **attributes).run()
    np.testing.assert_array_equal(result, expected)


def test_f16_is_rounded_once():
    x = np.linspace(-8, 8, 999).astype(np.float16)
    exact = [1 / (1 + math.exp(-value)) for value in x.tolist()]
    np.testing.assert_array_equal(Node("Sigmoid", x).run()[0], np.float16(exact), strict=True)


def test_erf_is_within_five_ulp_over_all_of_f32():
    x = np.arange(0, 0x7F800000, 1999, np.int32).view(np.float32)
    exact = scipy.special.erf(x.astype(np.float64))
    (result,) = Node("Erf", np.stack([x, -x]).T).run()
    assert (np.abs(result[:, 0] - exact) <= 5 * np.spacing(exact.astype(np.float32))).all()
    assert (result[x >= 4] == [1, -1]).all()
    np.testing.assert_array_equal(result[:, 1], -result[:, 0])
