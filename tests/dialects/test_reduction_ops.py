import numpy as np
import pytest
from support.single_op import check_against_onnxruntime, run

from xdsl_npu.dialects import npu

REDUCTIONS = [getattr(npu, name) for name in npu.ops.reductions.__all__ if name.startswith("Reduce")]


@pytest.mark.parametrize("op_class", REDUCTIONS)
def test_reductions_agree_with_onnxruntime(op_class):
    random = np.random.default_rng(0)
    for _ in range(25):
        shape = random.integers(0, 4, random.integers(0, 4))
        exact = "Log" not in op_class.__name__ and random.random() < 0.4
        data = random.integers(-5, 6, shape) if exact else random.uniform(0.1, 2, shape).astype(np.float32)
        axes = random.integers(-len(shape), len(shape) or 1, random.integers(0, len(shape) + 1))
        options = {"keepdims": int(random.integers(2)), "noop_with_empty_axes": int(random.integers(2))}
        if random.random() < 0.2:
            check_against_onnxruntime(op_class, [data], **options)
        else:
            check_against_onnxruntime(op_class, [data, axes], [1], **options)


@pytest.mark.parametrize("op_class", [npu.ArgMaxOp, npu.ArgMinOp])
def test_positions_agree_with_onnxruntime(op_class):
    random = np.random.default_rng(0)
    for _ in range(25):
        data = random.integers(0, 3, random.integers(1, 4, random.integers(1, 4))).astype(np.float32)
        keepdims, last = random.integers(2, size=2).tolist()
        axis = int(random.integers(-data.ndim, data.ndim))
        check_against_onnxruntime(op_class, [data], axis=axis, keepdims=keepdims, select_last_index=last)
    check_against_onnxruntime(op_class, [np.float32(3)])
    check_against_onnxruntime(op_class, [np.zeros((0, 2), np.float32)], axis=1)


@pytest.mark.parametrize(
    "op_class, operands",
    [
        (npu.ReduceSumOp, [np.float32(3), [-1]]),
        (npu.ReduceMeanOp, [np.int32([2**31 - 1] * 2)]),
        (npu.ReduceL2Op, [np.int32([2**20] * 2)]),
        (npu.ReduceMaxOp, [[[False, True], [False, False]], [1]]),
        (npu.ReduceMinOp, [[[False, True], [True, True]], [1]]),
        (npu.ReduceLogSumExpOp, [np.float32([[1000, 1000], [np.inf, 1], [-np.inf, -np.inf]]), [1]]),
    ],
)
def test_extremes_agree_with_onnxruntime(op_class, operands):
    check_against_onnxruntime(op_class, operands)


def test_a_narrow_sum_is_rounded_once():
    assert run(npu.ReduceSumOp, np.float16([[2048], [1], [1]]), [0]) == 2050


def test_nan_wins():
    data = np.float32([1, np.nan, 3])
    assert np.isnan(run(npu.ReduceMaxOp, data)) and np.isnan(run(npu.ReduceMinOp, data))
    assert run(npu.ArgMaxOp, data) == run(npu.ArgMinOp, data) == 1


def test_kernels_refuse_what_the_types_hid():
    with pytest.raises(npu.NpuError, match="axis 2 is out of range"):
        run(npu.ReduceSumOp, np.ones((2, 2)), [2])
    with pytest.raises(npu.RunError, match="axis 0 is empty"):
        run(npu.ArgMaxOp, np.ones((0, 2)))
