import itertools

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from support.layers import Node, normal


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
def test_grid_sample_agrees_with_onnxruntime(mode, padding_mode):
    random = np.random.default_rng(0)
    for lengths, corners in itertools.product([(4, 5), (2, 7), (3, 2, 4)][: 3 - (mode == "cubic")], (0, 1)):
        x, grid = normal(random, 2, 3, *lengths), 2 * normal(random, 2, *lengths[::-1], len(lengths))
        options = {"mode": mode, "padding_mode": padding_mode, "align_corners": corners}
        Node("GridSample", x, grid, opset=20, **options).check(1e-4)


def test_one_spatial_axis():
    random = np.random.default_rng(0)
    node = Node("GridSample", normal(random, 2, 3, 5), normal(random, 2, 6, 1))
    node.check(expected=ReferenceEvaluator(node.model()).run(None, node.inputs))


def test_integers_are_copied_exactly_and_far_points_read_zero():
    x, grid = np.int64([[[2**60 + 1, 3]]]), np.float32([[[-0.5], [0.5], [1e30], [-np.inf]]])
    Node("GridSample", x, grid, mode="nearest").check(expected=[np.int64([[[2**60 + 1, 3, 0, 0]]])])
