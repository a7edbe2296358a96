"""Matrix products, each as a contraction over labelled axes."""

from collections.abc import Sequence
from functools import reduce

from ...dialects.npu import ops
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dims import Dim, product
from ...dialects.npu.dtypes import BOOL, F64
from ...dialects.npu.ops.math.matrix import Subscripts
from .builder import Builder, Lowerings, Tensor
from .reductions import as_result
from .scalars import Scalar, accumulator, multiply
from .views import transpose


def add_product(so_far: Scalar, *factors: Scalar) -> Scalar:
    """One step of a contraction: `so_far` plus the product of `factors`."""
    return so_far + reduce(multiply, factors)


def _contract(b: Builder, operands: Sequence[Tensor], subscripts: Subscripts) -> Tensor:
    """The sums of products that `subscripts` describes, not yet rounded to the op's type."""
    extents: dict[str, Dim] = dict(zip(subscripts.result, b.shape))
    for operand, labels in zip(operands, subscripts.operands):
        for label, dim in zip(labels, operand.shape):
            if label not in subscripts.result:
                extents.update(zip([label], b.facts.broadcast_shapes([extents.get(label, 1)], [dim]) or ()))
    loops = list(extents)
    factors: list[Tensor] = []
    places: list[list[int]] = []
    for operand, labels in zip(operands, subscripts.operands):
        # Back ends recognise a contraction only if each operand's axes are plain loops.
        kept = [(label, dim) for label, dim in zip(labels, operand.shape) if dim != 1 or extents[label] == 1]
        squeezed = b.reshape(operand, [dim for _, dim in kept])
        factors.append(b.copy(squeezed, [extents[label] for label, _ in kept]))
        places.append([loops.index(label) for label, _ in kept])
    sizes = list(extents.values())
    if sums := _named_product(b, sizes, factors, places):
        return sums
    summed = range(len(b.shape), len(loops))
    factors = [factor.along(place) for factor, place in zip(factors, places)]
    return b.reduce(accumulator(b.dtype), sizes, summed, factors, 0, add_product)


def _named_product(
    b: Builder, extents: Sequence[Dim], factors: Sequence[Tensor], places: Sequence[Sequence[int]]
) -> Tensor | None:
    """The contraction as a `linalg.matmul` or `linalg.batch_matmul`, or None if neither fits.

    `places` has the loop along each axis of each factor. The first loops are the result's axes.
    """
    has_diagonal = any(len(set(place)) < len(place) for place in places)
    if len(factors) != 2 or has_diagonal or 0 in extents or b.dtype is BOOL:
        return None
    left, right = map(set, places)
    kept, summed = range(len(b.shape)), list(range(len(b.shape), len(extents)))
    batch, rows, columns = (
        [loop for loop in kept if loop in group] for group in (left & right, left - right, right - left)
    )
    are_matrices = rows and columns and summed and left & right >= set(summed)
    long_axes = [loop for loop in batch + rows + columns if extents[loop] != 1]
    if not are_matrices or long_axes != sorted(long_axes):
        return None
    is_batched = any(extents[loop] != 1 for loop in batch)
    if is_batched and not b.has_batch_matmul:
        return None

    def merged(*groups: list[int]) -> list[Dim]:
        return [product(extents[loop] for loop in group) for group in [batch] * is_batched + list(groups)]

    def matrix(side: int, outer: list[int], inner: list[int]) -> Tensor:
        turned = transpose(b, factors[side], [places[side].index(loop) for loop in batch + outer + inner])
        return b.reshape(turned, merged(outer, inner))

    sums = b.matrix_product(matrix(0, rows, summed), matrix(1, summed, columns), accumulator(b.dtype))
    return b.reshape(sums, b.shape)


def _batch(rank: int) -> list[str]:
    """Labels for the batch axes of an operand of `rank`, counted from the back so that they broadcast."""
    return [str(axis) for axis in range(2 - rank, 0)]


def _product(b: Builder, left: Tensor, right: Tensor, flips: tuple[bool, bool] = (False, False)) -> Tensor:
    """The matrix product, not yet rounded. `flips` says which operands are transposed."""
    rows, columns = ["m"] * (left.rank > 1), ["n"] * (right.rank > 1)
    matrices = [*rows, "k"], ["k", *columns]
    labels = [
        _batch(operand.rank) + (own[::-1] if flip else own)
        for operand, own, flip in zip((left, right), matrices, flips)
    ]
    result = _batch(max(left.rank, right.rank)) + rows + columns
    return _contract(b, [left, right], Subscripts(labels, result))


def mat_mul(b: Builder, op: NpuOp, left: Tensor, right: Tensor) -> Tensor:
    """The matrix product, as the result of `op`."""
    return as_result(b, _product(b, left, right))


def _gemm(b: Builder, op: ops.GemmOp, left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    sums = _product(b, left, right, (op.transA, op.transB))
    operands = [sums] if bias is None or op.beta == 0 else [sums, bias]
    if len(operands) == 1 and op.alpha == 1:
        return as_result(b, sums)
    scales = (op.alpha, op.beta)[: len(operands)]
    dtype = sums.dtype if b.dtype.is_float or set(scales) == {1} else F64

    def body(*items: Scalar) -> Scalar:
        first, *rest = (x.to(dtype) if scale == 1 else x.to(dtype) * scale for x, scale in zip(items, scales))
        return sum(rest, first)

    return b.map(b.dtype, b.shape, operands, body)


def _einsum(b: Builder, op: ops.EinsumOp, *operands: Tensor) -> Tensor:
    subscripts = op.subscripts([operand.rank for operand in operands])
    assert subscripts is not None
    return as_result(b, _contract(b, operands, subscripts))


LOWERINGS: Lowerings = {ops.EinsumOp: _einsum, ops.GemmOp: _gemm, ops.MatMulOp: mat_mul}
