import numpy as np
import pytest
from support.layers import Node, normal, pick

from xdsl_npu.dialects.npu import RunError, dims

MODES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def options(random, mode):
    if mode == "nearest":
        return {"nearest_mode": pick(random, *ROUNDINGS)}
    cubic = {"cubic_coeff_a": pick(random, -0.5, -0.75), "exclude_outside": pick(random, 0, 1)}
    return {"antialias": pick(random, 0, 1)} | (cubic if mode == "cubic" else {})


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_agrees_with_onnxruntime(mode):
    random = np.random.default_rng(0)
    for _ in range(50):
        x = normal(random, 1, 2, *random.integers(4, 12, 2))
        attributes = options(random, mode) | {"coordinate_transformation_mode": pick(random, *MODES)}
        scales = sizes = None
        if random.random() < 0.5:
            scales = np.float32([pick(random, 0.25, 0.5, 0.7, 1, 1.5, 1.7, 2, 3) for _ in range(2)])
        else:
            sizes = random.integers(2, 16, 2)
            attributes["keep_aspect_ratio_policy"] = pick(random, "stretch", "not_larger", "not_smaller")
        axes = pick(random, [2, 3], [3, 2])
        Node("Resize", x, None, scales, sizes, constants=[2, 3], mode=mode, axes=axes, **attributes).check(
            exact=False
        )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_cropping_agrees_with_onnxruntime(mode):
    random = np.random.default_rng(0)
    for _ in range(10):
        roi = np.float32([0, 0, *random.uniform(-0.3, 0.4, 2), 1, 1, *random.uniform(0.6, 1.3, 2)])
        operands = normal(random, 1, 2, 5, 6), roi, None, np.int64([1, 2, pick(random, 1, 3, 8), 9])
        attributes = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
        Node("Resize", *operands, constants=[3], mode=mode, **attributes).check()


def test_old_opsets_write_absent_operands_as_empty_ones():
    x, empty = normal(np.random.default_rng(0), 2, 4), np.float32([])
    attributes = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    Node("Resize", x, empty, empty, np.int64([2, 7]), constants=[1, 2, 3], opset=11, **attributes).check()


@pytest.mark.parametrize("antialias", [0, 1])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32])
def test_integers_round_as_in_onnxruntime(dtype, antialias):
    x = np.array([[[[3, 6, 9, 127]]]], dtype)
    Node(
        "Resize", x, None, np.float32([1, 1, 1, 2]), constants=[2], mode="linear", antialias=antialias
    ).check()


@pytest.mark.parametrize("shape, scales", [((1, 4), [1, 1.2]), ((1, 4), [1, 0.1]), ((0, 4), [1, 2])])
def test_unchanged_and_empty_results(shape, scales):
    x = normal(np.random.default_rng(0), *shape)
    Node("Resize", x, None, np.float32(scales), constants=[2], mode="linear").check(exact=False)


def scaled(length, scale):
    node = Node("Resize", np.ones(1, np.float32), None, np.float32([scale]), constants=[2])
    return node.facts(lambda name, array: [length])[0].shape[0]


def test_a_length_is_rounded_in_f32():
    Node("Resize", np.ones((5, 10), np.float32), None, np.float32([0.75, 0.7]), constants=[2]).check(
        exact=False
    )
    assert scaled(10, 0.7) == 7


@pytest.mark.parametrize("scale", [1, 2, 300, 0.5, 0.75, 2.5, 1 / 3, 1 / 300, 0.1, 0.6])
def test_a_symbolic_length_is_exact_up_to_its_bound(scale):
    size = scaled("n", scale)
    numerator = dims.evaluate(size, {"n": 1200}) // np.gcd(dims.evaluate(size, {"n": 1200}), 1200)
    bound = 2**23 // numerator
    for length in (*range(601), *range(bound - 601, bound)):
        assert dims.evaluate(size, {"n": length}) == int(np.float32(length) * np.float32(scale))


@pytest.mark.parametrize("scale", [0.7, 0.9, 1.0001, 2**0.5])
def test_other_scales_give_a_size_of_their_own(scale):
    assert dims.evaluate(scaled("n", scale), {"n": 10}) is None


def test_nothing_can_be_made_of_an_empty_tensor():
    with pytest.raises(RunError, match=r"can't resize the empty shape \[0\] to \[2\]"):
        Node("Resize", np.float32([]), None, None, np.int64([2])).run()
