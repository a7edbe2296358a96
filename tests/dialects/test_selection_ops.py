import itertools

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from support.layers import Node, normal

from xdsl_npu.dialects.npu import RunError

X = normal(np.random.default_rng(0), 3, 4, 2)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_hardmax_marks_the_first_of_equals(axis):
    Node("Hardmax", np.sign(X), axis=axis).check()
    Node("Hardmax", X[:0], axis=axis).check(expected=[X[:0]])


@pytest.mark.parametrize("k", [-9, -1, 0, 2, 9])
def test_eye_like(k):
    Node("EyeLike", X[..., 0], k=k, opset=21).check()
    Node("EyeLike", X[..., 0], k=k, dtype=7, opset=21).check()


@pytest.mark.parametrize("axis", [{}, {"axis": 0}, {"axis": -2}])
@pytest.mark.parametrize("condition", [[0, 1], [1, 0, 1], [0, 0, 0], [1, 0, 1, 1, 1]])
def test_compress(axis, condition):
    for constants in ((), (1,)):
        Node("Compress", X, np.array(condition, bool), constants=constants, **axis).check(exact=False)


def test_reverse_sequence():
    Node("ReverseSequence", X, np.int64([3, 1, 2, 3])).check()
    Node("ReverseSequence", X, np.int64([4, 1, 3]), batch_axis=0, time_axis=1).check()
    with pytest.raises(RunError, match=r"must lie in \[0, 3\], but is \[3, 1, 2, 4\]"):
        Node("ReverseSequence", X, np.int64([3, 1, 2, 4])).run()


def test_tensor_scatter_agrees_with_the_reference():
    for mode, starts in (("linear", None), ("linear", [0, 2, 1]), ("circular", [3, 9, 0])):
        node = Node("TensorScatter", X, X[:, :2] + 9, starts, mode=mode, opset=24)
        node.check(expected=ReferenceEvaluator(node.model()).run(None, node.inputs))
    with pytest.raises(RunError, match=r"an update of 2 at \[3, 0, 0\] doesn't fit a cache of 4"):
        Node("TensorScatter", X, X[:, :2], [3, 0, 0], opset=24).run()


def test_cum_prod():
    for exclusive, reverse in itertools.product((0, 1), repeat=2):
        node = Node("CumProd", X, np.int64(1), exclusive=exclusive, reverse=reverse, opset=26)
        node.check(expected=ReferenceEvaluator(node.model()).run(None, node.inputs))
