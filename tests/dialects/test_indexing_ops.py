import numpy as np
import pytest
from support.single_op import check_against_onnxruntime, run

from xdsl_npu.dialects import npu

REDUCTIONS = ["none", "add", "mul", "max", "min"]


def cases(least_rank=1, least_size=1, count=30):
    random = np.random.default_rng(0)
    for _ in range(count):
        shape = random.integers(least_size, 4, random.integers(least_rank, 4))
        yield random, random.integers(-3, 4, shape).astype(np.float32)


def some_axis(random, rank):
    return int(random.integers(-rank, rank))


def test_elementwise_gather_and_scatter_agree_with_onnxruntime():
    for random, data in cases():
        axis = some_axis(random, data.ndim)
        shape = [random.integers(1, size + 1) for size in data.shape]
        shape[axis] = random.integers(0, 5)
        indices = random.integers(-data.shape[axis], data.shape[axis], shape, np.int32)
        check_against_onnxruntime(npu.GatherElementsOp, [data, indices], axis=axis)
        operands = [data, indices, random.standard_normal(shape, np.float32)]
        check_against_onnxruntime(
            npu.ScatterElementsOp, operands, axis=axis, reduction=random.choice(REDUCTIONS)
        )


def tuples(random, leading, sizes):
    sizes = np.array(sizes, np.int64)
    return random.integers(-sizes, sizes, (*leading, *random.integers(0, 4, random.integers(3)), len(sizes)))


def test_gather_nd_agrees_with_onnxruntime():
    for random, data in cases():
        batch = int(random.integers(data.ndim))
        indices = tuples(
            random, data.shape[:batch], data.shape[batch : random.integers(batch, data.ndim) + 1]
        )
        check_against_onnxruntime(npu.GatherNDOp, [data, indices], batch_dims=batch)
    data = np.arange(6.0).reshape(2, 3)
    check_against_onnxruntime(npu.GatherNDOp, [data, [[0], [1], [2], [0]]], batch_dims=1)
    check_against_onnxruntime(npu.GatherNDOp, [data, np.zeros((2, 0), np.int64)])


def test_scatter_nd_agrees_with_onnxruntime():
    for random, data in cases():
        depth = random.integers(1, data.ndim + 1)
        indices = tuples(random, (), data.shape[:depth])
        updates = random.standard_normal(indices.shape[:-1] + data.shape[depth:], np.float32)
        check_against_onnxruntime(
            npu.ScatterNDOp, [data, indices, updates], reduction=random.choice(REDUCTIONS)
        )


@pytest.mark.parametrize(
    "data, updates, mean",
    [(-1, [0, 0], -1), (2**63 - 1, [2**63 - 1] * 2, 2**63 - 1), (1e308, [1e308], 1e308), (1.0, [2.0], 1.5)],
)
def test_a_scattered_mean_rounds_down_and_does_not_overflow(data, updates, mean):
    indices = np.zeros(len(updates), np.int64)
    assert run(npu.ScatterElementsOp, [data, 7], indices, updates, reduction="mean").tolist() == [mean, 7]
    assert run(npu.ScatterNDOp, [data, 7], indices[:, None], updates, reduction="mean").tolist() == [mean, 7]


def test_one_hot_agrees_with_onnxruntime():
    for random, data in cases():
        dtype = np.int64 if random.random() < 0.5 else np.float32
        depth = random.integers(1, 5, [1] * random.integers(2))
        operands = [np.asarray(operand, dtype) for operand in (data, depth, [-1, 2])]
        check_against_onnxruntime(npu.OneHotOp, operands, [1], axis=some_axis(random, data.ndim + 1))


def test_trilu_and_non_zero_agree_with_onnxruntime():
    for random, data in cases(least_rank=2, least_size=0):
        operands = [data, random.integers(-4, 5)][: random.integers(1, 3)]
        check_against_onnxruntime(npu.TriluOp, operands, upper=int(random.integers(2)))
    for _, data in cases(least_rank=0, least_size=0):
        check_against_onnxruntime(npu.NonZeroOp, [data], [0])
    assert run(npu.TriluOp, np.ones((2, 2)), -(2**63)).all()


def test_top_k_and_cum_sum_agree_with_onnxruntime():
    for random, data in cases(least_size=0):
        axis, (first, second) = some_axis(random, data.ndim), random.integers(2, size=2).tolist()
        k = [random.integers(data.shape[axis] + 1)]
        check_against_onnxruntime(npu.TopKOp, [data, k], [1], axis=axis, largest=first)
        check_against_onnxruntime(npu.CumSumOp, [data, axis], [1], exclusive=first, reverse=second)
    for largest in (0, 1):
        check_against_onnxruntime(npu.TopKOp, [np.float32([1, np.nan, 3, 3]), [3]], largest=largest)
        check_against_onnxruntime(npu.TopKOp, [[0, -(2**63), 2**63 - 1], [2]], largest=largest)


@pytest.mark.parametrize(
    "op_class, operands, message",
    [
        (npu.GatherElementsOp, [[1, 2], [2]], "index 2 is out of range for axis 0, which has size 2"),
        (npu.GatherElementsOp, [[[1]], [[0, 0]]], "reach past data"),
        (npu.GatherNDOp, [[[1, 2], [3, 4]], [0, 2]], "index 2 is out of range for axis 1"),
        (npu.ScatterElementsOp, [[1, 2], [-3], [0]], "index -3 is out of range"),
        (npu.ScatterElementsOp, [[1, 2], [0, 1], [0]], "must have the same shape"),
        (npu.ScatterNDOp, [[[1, 2], [3, 4]], [[1, -3]], [0]], "index -3 is out of range for axis 1"),
        (npu.ScatterNDOp, [[1, 2], [[0], [1]], [0]], "must have the same shape"),
        (npu.OneHotOp, [[0], -1, [0, 1]], "depth can't be negative"),
        (npu.TopKOp, [[1, 2], [3]], r"k is 3, but must lie in \[0, 2\]"),
        (npu.CumSumOp, [[1, 2], 1], "axis 1 is out of range"),
    ],
)
def test_kernels_refuse_what_the_types_hid(op_class, operands, message):
    with pytest.raises(npu.NpuError, match=message):
        run(op_class, *operands)
