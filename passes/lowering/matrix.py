"""Matrix products, each as a contraction over labelled axes."""

from collections.abc import Sequence
from functools import reduce

from ...dialects.npu import ops
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dims import Dim
from ...dialects.npu.dtypes import F64
from ...dialects.npu.ops.math.matrix import Subscripts
from .builder import Builder, Lowerings, Tensor
from .reductions import as_result
from .scalars import Scalar, accumulator, multiply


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
    for operand, labels in zip(operands, subscripts.operands):
        # Back ends recognise a contraction only if each operand's axes are plain loops.
        kept = [(label, dim) for label, dim in zip(labels, operand.shape) if dim != 1 or extents[label] == 1]
        squeezed = b.reshape(operand, [dim for _, dim in kept])
        stretched = b.copy(squeezed, [extents[label] for label, _ in kept])
        factors.append(stretched.along(loops.index(label) for label, _ in kept))
    summed = range(len(b.shape), len(loops))
    return b.reduce(accumulator(b.dtype), list(extents.values()), summed, factors, 0, add_product)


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
