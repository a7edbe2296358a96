import numpy as np
import pytest
from onnx import TensorProto
from scipy import stats
from support.layers import Node
from xdsl.ir import Block

from xdsl_npu.dialects.npu import ConstantOp, DropoutOp, RunError, dtypes, tensor_type

ONES = np.ones((50, 100), np.float32)


@pytest.mark.parametrize(
    "op_type, attributes, distribution",
    [
        ("RandomNormal", {"mean": 3.0, "scale": 2.0}, stats.norm(3, 2)),
        ("RandomUniform", {"low": -1.0, "high": 4.0}, stats.uniform(-1, 5)),
    ],
)
def test_draws_have_the_distribution_and_type_asked_for(op_type, attributes, distribution):
    for node in (
        Node(op_type, shape=ONES.shape, opset=21, **attributes),
        Node(f"{op_type}Like", ONES, opset=21, **attributes),
        Node(f"{op_type}Like", ONES.astype(np.int8), dtype=TensorProto.DOUBLE, opset=21, **attributes),
    ):
        (drawn,), (theirs,) = node.run(), node.expected()
        assert (drawn.shape, drawn.dtype) == (theirs.shape, theirs.dtype)
        assert stats.kstest(drawn.ravel(), distribution.cdf).pvalue > 0.01


def test_dropout_copies_unless_it_trains():
    Node("Dropout", ONES, results=2).check(0)
    Node("Dropout", ONES, np.float32(0.9), False, results=2).check(0)
    Node("Dropout", ONES, np.float32(0), True).check(0)


@pytest.mark.parametrize("ratio, share", [(None, 0.5), (np.float32(0.75), 0.25)])
def test_dropout_keeps_the_mean_while_training(ratio, share):
    result, kept = Node("Dropout", ONES, ratio, True, results=2).run()
    np.testing.assert_array_equal(result, kept / np.float32(share), strict=True)
    assert abs(kept.mean() - share) < 0.03


def test_dropout_refuses_a_ratio_of_one():
    with pytest.raises(RunError, match=r"'ratio' must lie in \[0, 1\), but is 1"):
        Node("Dropout", ONES, np.float32(1), True).run()


def test_dropout_is_pure_only_when_it_cannot_train():
    x, flag = Block(arg_types=[tensor_type(dtypes.F32, None), tensor_type(dtypes.BOOL, ())]).args
    off, on = (ConstantOp(np.array(value)) for value in (False, True))
    assert [DropoutOp(x, None, mode).is_pure for mode in (None, off, on, flag)] == [True, True, False, False]
    np.testing.assert_array_equal(DropoutOp(x).evaluate([ONES])[0], ONES)
    with pytest.raises(RunError, match="only the interpreter can run it"):
        DropoutOp(x, None, on).evaluate([ONES, None, np.array(True)])
