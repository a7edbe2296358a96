"""Einsum by other ops."""

import numpy as np
import pytest
from support.one_node import Fed, noise, one_node, spelled
from support.oracle import optimised, run


def einsum(equation, *shapes, dtype=np.float32, **options):
    operands = [Fed(noise(*shape, dtype=dtype)) for shape in shapes]
    return spelled("Einsum", *operands, equation=equation, floor=2e-3, **options)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("abcij,abcjk->kcbai", [(2, 1, 3, 4, 5), (2, 2, 3, 5, 2)]),
        ("bqc,bchw->bqhw", [(2, 3, 4), (2, 4, 5, 6)]),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("ij,jk->ik", [(3, 1), (4, 2)]),
        ("ij,kl->lik", [(2, 3), (4, 5)]),
        ("i,i", [(4,), (4,)]),
        ("ij,j->i", [(3, 4), (4,)]),
        (",ij->ji", [(), (2, 3)]),
        ("ii", [(3, 3)]),
        ("ijii->ji", [(3, 2, 3, 3)]),
        ("iij,jkk->ik", [(2, 2, 3), (3, 4, 4)]),
        ("ab,cd,bc,d->a", [(2, 3), (4, 5), (3, 4), (5,)]),
        ("ij,ij,ij->j", [(2, 3), (1, 3), (2, 1)]),
        ("ba", [(2, 3)]),
        ("ijk,jkl->il", [(2, 0, 3), (0, 3, 4)]),
    ],
)
def test_einsum(equation, shapes, dynamic):
    einsum(equation, *shapes, dynamic=dynamic)


def test_common_products_take_no_needless_op():
    assert einsum("bhqd,bhkd->bhqk", (1, 3, 4, 5), (1, 3, 6, 5)) == ["Transpose", "MatMul"]
    assert einsum("de,bsd->bse", (4, 5), (2, 3, 4)) == ["MatMul"]


def test_integers():
    einsum("ijk,jl->li", (2, 3, 4), (3, 5), dtype=np.int64)


def test_a_step_between_may_be_too_large_for_f16():
    large, small = np.full((2, 2), 300, np.float16), np.full((2, 2), 2**-8, np.float16)
    model, feed = one_node("Einsum", Fed(large), Fed(large), Fed(small), equation="ab,bc,cd")
    (result,) = run(optimised(model, 0, without=("Einsum",)), feed)
    np.testing.assert_allclose(result, np.full((2, 2), 4 * 300 * 300 / 256), 1e-3)
