"""Fusions of matrix products."""

from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.ops.tensor.views import ReshapingOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.matching import either_order, sole_source
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.rewrite.units import reads_dequantized


def _multiplies_matrices(op: NpuOp, edit: Editor) -> bool:
    """Whether `op` is a product of two matrices of floats, which are all that runtimes have Gemm for.

    A product of dequantised values doesn't count: a runtime computes it on the integers as it stands.
    """
    if not isinstance(op, ops.MatMulOp | ops.GemmOp) or reads_dequantized(op):
        return False
    return edit.facts[op.a].dtype.is_float and edit.facts[op.a].rank == edit.facts[op.b].rank == 2


def _as_gemm(op: NpuOp, edit: Editor, *inputs: SSAValue | None, **changes: object) -> SSAValue:
    """Insert a gemm of `inputs`, with the properties of `op` if that is a gemm too."""
    if isinstance(op, ops.GemmOp):
        return edit.add_like(op, *inputs, **changes).result
    return edit.add(ops.GemmOp, *inputs, **changes)


class AddIntoGemm(Pattern):
    """mat_mul(a, b) + c -> gemm(a, b, c)
    gemm(a, b) + c -> gemm(a, b, c)

    `a` and `b` are matrices of floats that no DQ gives. The product has no other reader, and `c` doesn't
    enlarge it.
    """

    roots = (ops.AddOp,)
    producers = (
        ops.MatMulOp,
        ops.GemmOp,
    )

    def rewrite(self, op: ops.AddOp, edit: Editor) -> None:
        for product, addend in either_order(op):
            source = sole_source(product, NpuOp, op)
            if source is None or addend is product or not _multiplies_matrices(source, edit):
                continue
            has_addend = len(source.inputs) > 2
            if not has_addend and edit.facts[op.result].shape == edit.facts[product].shape:
                changes = {"beta": 1.0} if "beta" in source.properties else {}
                edit.replace(op, _as_gemm(source, edit, *source.inputs, addend, **changes))
                return


class TransposeIntoGemm(Pattern):
    """mat_mul(transpose(a), b) -> gemm(a, b, transA)
    mat_mul(a, transpose(b)) -> gemm(a, b, transB)

    `a` and `b` are matrices of floats that no DQ gives. A gemm takes in a transpose too,
    by flipping its flag.
    """

    roots = (ops.MatMulOp, ops.GemmOp)
    producers = (ops.TransposeOp,)

    def rewrite(self, op: ops.MatMulOp | ops.GemmOp, edit: Editor) -> None:
        for index, flag in enumerate(("transA", "transB")):
            source = producer(op.operands[index])
            if not isinstance(source, ops.TransposeOp) or not _multiplies_matrices(op, edit):
                continue
            if source.order(2) == (1, 0):
                inputs = list(op.inputs)
                inputs[index] = source.data
                edit.replace(op, _as_gemm(op, edit, *inputs, **{flag: not getattr(op, flag, False)}))
                return


class GemmBetweenReshapes(Pattern):
    """reshape(mat_mul(reshape(x), w)) -> mat_mul(x, w)
    reshape(gemm(reshape(x), w, c)) -> mat_mul(x, w) + c

    The first reshape merges the leading axes of `x`, and the second restores them. The gemm neither scales
    nor transposes, and `c` has at most one axis. Nothing else reads the values between.
    """

    roots = (ops.ReshapeOp,)
    producers = (
        ops.MatMulOp,
        ops.GemmOp,
    )

    def rewrite(self, op: ops.ReshapeOp, edit: Editor) -> None:
        gemm = sole_source(op.data, NpuOp, op)
        if not isinstance(gemm, ops.MatMulOp | ops.GemmOp) or not _multiplies_matrices(gemm, edit):
            return
        facts, bias = edit.facts, gemm.c if isinstance(gemm, ops.GemmOp) else None
        if isinstance(gemm, ops.GemmOp) and (gemm.transA or gemm.transB or (gemm.alpha, gemm.beta) != (1, 1)):
            return
        flatten = sole_source(gemm.a, ReshapingOp, gemm)
        if flatten is None or (bias is not None and facts[bias].rank not in (0, 1)):
            return
        have, want = facts[flatten.data].shape, facts[op.result].shape
        inner, outer = facts[gemm.b].shape or (0, 0)
        if have and len(have) > 2 and have[-1] == inner and want == (*have[:-1], outer):
            product = edit.add(ops.MatMulOp, flatten.data, gemm.b)
            edit.replace(op, product if bias is None else edit.add(ops.AddOp, product, bias))
