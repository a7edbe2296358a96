import numpy as np
import pytest
from support.single_op import check_against_onnxruntime, run

from xdsl_npu.dialects.npu import EinsumOp, GemmOp, MatMulOp, NpuError


def floats(random, shape):
    return random.standard_normal(shape).astype(np.float32)


def squashed(random, shape):
    """A shape that broadcasts to `shape`."""
    return [size if random.random() < 0.6 else 1 for size in shape[random.integers(len(shape) + 1) :]]


def test_mat_mul_agrees_with_onnxruntime():
    random = np.random.default_rng(0)
    for _ in range(60):
        *batch, m, k, n = random.integers(1, 4, random.integers(3, 6)).tolist()
        m *= random.random() < 0.9
        a = [k] if random.random() < 0.2 else [*squashed(random, batch), m, k]
        b = [k] if random.random() < 0.2 else [*squashed(random, batch), k, n]
        check_against_onnxruntime(MatMulOp, [floats(random, a), floats(random, b)])
    check_against_onnxruntime(MatMulOp, [np.ones((2, 3, 0)), np.ones((0, 2))])
    check_against_onnxruntime(MatMulOp, [[[2**40, 1]], [[2**20], [1]]])


def test_gemm_agrees_with_onnxruntime():
    random = np.random.default_rng(0)
    for _ in range(40):
        m, k, n = random.integers(0, 4, 3).tolist()
        trans_a, trans_b = random.integers(2, size=2).tolist()
        shapes = [(k, m) if trans_a else (m, k), (n, k) if trans_b else (k, n), squashed(random, [m, n])]
        operands = [floats(random, shape) for shape in shapes[: random.integers(2, 4)]]
        alpha, beta = random.choice([1, 0.5, -2], 2).tolist()
        check_against_onnxruntime(GemmOp, operands, transA=trans_a, transB=trans_b, alpha=alpha, beta=beta)
    check_against_onnxruntime(GemmOp, [np.eye(2), np.eye(2), [np.nan]], beta=0.0)


def test_gemm_takes_any_rank_on_the_left():
    a, b = np.arange(24.0).reshape(2, 3, 4), np.arange(6.0).reshape(3, 2)
    np.testing.assert_array_equal(run(GemmOp, a, b, transA=True), a.swapaxes(1, 2) @ b)
    np.testing.assert_array_equal(run(GemmOp, a[0, :, 0], b, transA=True), a[0, :, 0] @ b)


@pytest.mark.parametrize(
    "equation, shapes",
    [
        ("ij,jk", [(2, 3), (3, 4)]),
        ("ba", [(2, 3)]),
        (" b i j , b j k -> b i k ", [(2, 1, 3), (2, 3, 4)]),
        ("ij,jk->ik", [(2, 1), (3, 2)]),
        ("ij,ij->ji", [(1, 2), (3, 2)]),
        ("ij,jk->ik", [(2, 0), (0, 2)]),
        ("...ii->...i", [(2, 3, 3)]),
        ("i...j,j...k", [(2, 1, 4, 3), (3, 5, 4, 2)]),
        ("ii", [(3, 3)]),
        (",i->i", [(), (2,)]),
        ("ab,bc,cd->da", [(2, 3), (3, 4), (4, 5)]),
    ],
)
def test_einsum_agrees_with_onnxruntime(equation, shapes):
    random = np.random.default_rng(0)
    check_against_onnxruntime(EinsumOp, [floats(random, shape) for shape in shapes], equation=equation)


def test_einsum_puts_capitals_first():
    assert run(EinsumOp, np.ones((2, 3)), equation="aB").shape == (3, 2)


def test_a_narrow_product_accumulates_in_f32():
    assert run(MatMulOp, np.float16([2048, 1, 1]), np.float16([1, 1, 1])) == 2050


@pytest.mark.parametrize(
    "op_class, shapes, properties",
    [
        (MatMulOp, [(2, 2, 3), (2, 3)], {}),
        (GemmOp, [(1, 2), (2, 2), (3, 2)], {}),
        (GemmOp, [(2, 2), (2,)], {}),
        (EinsumOp, [(1, 3)], {"equation": "ii->i"}),
    ],
)
def test_kernels_refuse_what_the_types_hid(op_class, shapes, properties):
    with pytest.raises(NpuError, match=op_class.name):
        run(op_class, *map(np.ones, shapes), **properties)
