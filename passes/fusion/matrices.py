"""Fusions of matrix products."""

from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.ops.tensor.views import ReshapingOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.matching import either_order, sole_source
from ...dialects.npu.rewrite.pattern import Pattern


def _multiplies_matrices(op: NpuOp | None, edit: Editor) -> bool:
    """Runtimes have Gemm for floats only."""
    if not isinstance(op, ops.MatMulOp | ops.GemmOp):
        return False
    return edit.facts[op.a].dtype.is_float and edit.facts[op.a].rank == edit.facts[op.b].rank == 2


def _as_gemm(op: NpuOp, edit: Editor, *inputs: SSAValue | None, **changes: object) -> SSAValue:
    if isinstance(op, ops.GemmOp):
        return edit.add_like(op, *inputs, **changes).result
    return edit.add(ops.GemmOp, *inputs, **changes)


class AddIntoGemm(Pattern):
    roots = (ops.AddOp,)

    def rewrite(self, op: ops.AddOp, edit: Editor) -> None:
        for product, addend in either_order(op):
            source = sole_source(product, NpuOp, op)
            if (
                source is None
                or addend is product
                or len(source.inputs) != 2
                or not _multiplies_matrices(source, edit)
            ):
                continue
            if edit.facts[op.result].shape == edit.facts[product].shape:
                changes = {"beta": 1.0} if "beta" in source.properties else {}
                edit.replace(op, _as_gemm(source, edit, *source.inputs, addend, **changes))
                return


class TransposeIntoGemm(Pattern):
    roots = (ops.MatMulOp, ops.GemmOp)

    def rewrite(self, op: ops.MatMulOp | ops.GemmOp, edit: Editor) -> None:
        for index, flag in enumerate(("transA", "transB")):
            source = producer(op.operands[index])
            if (
                isinstance(source, ops.TransposeOp)
                and _multiplies_matrices(op, edit)
                and source.order(2) == (1, 0)
            ):
                inputs = list(op.inputs)
                inputs[index] = source.data
                edit.replace(op, _as_gemm(op, edit, *inputs, **{flag: not getattr(op, flag, False)}))
                return


class GemmBetweenReshapes(Pattern):
    """`npu.mat_mul` takes the leading axes as they are, so nothing needs to flatten and restore them."""

    roots = (ops.ReshapeOp,)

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
        have, want, (inner, outer) = (
            facts[flatten.data].shape,
            facts[op.result].shape,
            facts[gemm.b].shape or (0, 0),
        )
        if have and len(have) > 2 and have[-1] == inner and want == (*have[:-1], outer):
            product = edit.add(ops.MatMulOp, flatten.data, gemm.b)
            edit.replace(op, product if bias is None else edit.add(ops.AddOp, product, bias))
