"""Matrix products, recurrent layers, pools and dropout."""

import numpy as np

from ....dialects.npu import ops
from ....dialects.npu.rewrite.editor import Editor
from .base import Declined, Spelled, Spelling, term, terms
from .shaping import reshaped


class GemmAsMatMul(Spelling):
    """gemm(a, b, c) -> matmul(a, b) * alpha + c * beta

    `transA` and `transB` become transposes.
    """

    roots = (ops.GemmOp,)

    def spell(self, op: ops.GemmOp, edit: Editor) -> Spelled:
        a, b = terms(edit, op.a, op.b)
        dtype = a.dtype
        if not dtype.is_float and not (op.alpha.is_integer() and op.beta.is_integer()):
            raise Declined("it scales integers by a fraction")
        if abs(op.alpha) < 1:
            # The product may overflow a narrow type although the scaled one doesn't.
            a, b = a.widened(), b.widened()
        a = a.swapped(-1, -2) if op.transA and a.rank > 1 else a
        result = (a @ (b.transpose(1, 0) if op.transB else b)).scaled(op.alpha)
        if op.c is not None and op.beta != 0:
            result += term(op.c, edit).cast(result.dtype).scaled(op.beta)
        return result.cast(dtype)


class MatMulAsGemm(Spelling):
    """matmul(a, b) -> reshape(gemm(flatten(a), b))

    `b` is a matrix.
    """

    roots = (ops.MatMulOp,)

    def spell(self, op: ops.MatMulOp, edit: Editor) -> Spelled:
        a, b = terms(edit, op.a, op.b)
        if b.rank != 2:
            raise Declined("its second operand isn't a matrix, as that of a Gemm is")
        if a.rank == 2:
            return a.apply(ops.GemmOp, b)
        rows = a.apply(ops.FlattenOp, axis=a.rank - 1).apply(ops.GemmOp, b)
        return reshaped(rows, *map(a.size, range(a.rank - 1)), b.size(1))


class RecurrentTimeFirst(Spelling):
    """lstm(x, …, layout = 1) -> transpose(lstm(transpose(x), …))

    And the same for `gru` and `rnn`.
    """

    roots = (ops.LSTMOp, ops.GRUOp, ops.RNNOp)
    is_exact = True

    def spell(self, op: ops.LSTMOp | ops.GRUOp | ops.RNNOp, edit: Editor) -> Spelled:
        if not op.layout:
            return None
        batch_first = (0, 5, 6)
        inputs = [
            term(value, edit).transpose(1, 0, 2).held if value and index in batch_first else value
            for index, value in enumerate(op.inputs)
        ]
        steps, *states = terms(edit, *edit.add_like(op, *inputs, layout=0).results)
        return [steps.transpose(2, 0, 1, 3), *(state.transpose(1, 0, 2) for state in states)]


class UndilatedPool(Spelling):
    """pool(x, dilations = [1, …]) -> pool(x)"""

    roots = (ops.AveragePoolOp, ops.LpPoolOp, ops.MaxPoolOp)
    is_exact = True

    def spell(self, op: ops.AveragePoolOp | ops.LpPoolOp | ops.MaxPoolOp, edit: Editor) -> Spelled:
        if "dilations" not in op.properties or any(step != 1 for step in op.dilations):
            return None
        kept = {name: value for name, value in op.properties.items() if name != "dilations"}
        return edit.add_op(type(op), op.inputs, kept, len(op.results)).results


class DropoutAtInference(Spelling):
    """dropout(x, training_mode = false) -> x, and a mask that is all true"""

    roots = (ops.DropoutOp,)
    is_exact = True

    def spell(self, op: ops.DropoutOp, edit: Editor) -> Spelled:
        if op.training_mode is not None and edit.facts[op.training_mode].scalar is not False:
            raise Declined("it may run in training mode; --input-value can fix an input that decides that")
        x = term(op.data, edit)
        return [x, x.build.constant(np.array(True)).apply(ops.ExpandOp, x.apply(ops.ShapeOp))]


SPELLINGS = (
    GemmAsMatMul(),
    MatMulAsGemm(),
    RecurrentTimeFirst(),
    UndilatedPool(),
    DropoutAtInference(),
)
