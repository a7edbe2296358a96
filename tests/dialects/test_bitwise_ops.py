import numpy as np
import pytest
from support.layers import Node


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64])
def test_bitwise_ops_agree_with_onnxruntime(dtype):
    a, b = np.random.default_rng(0).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, 5), dtype)
    for op_type in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
        Node(op_type, a[:, None], b).check()
    Node("BitwiseNot", a).check()


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_a_shift_out_of_range_leaves_only_the_sign(dtype):
    x, y = np.array([[-6], [6]], dtype), np.array([1, -1, np.iinfo(dtype).bits], dtype)
    for direction, expected in (("LEFT", [[-12, 0, 0], [12, 0, 0]]), ("RIGHT", [[-3, -1, -1], [3, 0, 0]])):
        Node("BitShift", x, y, direction=direction, opset=28).check(expected=[np.array(expected, dtype)])
