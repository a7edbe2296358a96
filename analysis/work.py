"""Counts the multiply-accumulates of matrix products, convolutions and recurrent layers."""

import math
from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue

from ..dialects.npu import ops
from ..dialects.npu.core.graphs import blocks_of
from ..dialects.npu.dims.typical import TYPICAL_SIZE, typical
from ..dialects.npu.ops.nn.convolution import ForwardFilterOp
from ..dialects.npu.tensors.types import spec_of


def multiply_accumulates(block: Block) -> int:
    """The work of the ops in `block`, with a typical number for each size that isn't known.

    A loop's body counts once, and of an `if` the dearer branch. An op of unknown rank counts as nothing.
    """
    return sum(_of_op(op) + max(map(multiply_accumulates, blocks_of(op)), default=0) for op in block.ops)


def _sizes(value: SSAValue) -> Sequence[int]:
    """The sizes of `value`; those of an empty matrix if its rank is unknown."""
    shape = spec_of(value.type).shape
    return (0, 0) if shape is None else [TYPICAL_SIZE if size is None else typical(size) for size in shape]


def _count(value: SSAValue) -> int:
    return math.prod(_sizes(value))


def _of_op(op: Operation) -> int:
    match op:
        case ops.MatMulOp() | ops.MatMulIntegerOp() | ops.QLinearMatMulOp():
            return _count(op.result) * _sizes(op.a)[-1]
        case ops.GemmOp():
            return _count(op.result) * _sizes(op.a)[0 if op.transA else 1]
        case ForwardFilterOp():
            filters = op.w if isinstance(op, ops.QLinearConvOp) else op.operands[1]
            return _count(op.result) * math.prod(_sizes(filters)[1:])
        case ops.ConvTransposeOp():
            return _count(op.x) * math.prod(_sizes(op.w)[1:])
        case ops.RNNOp() | ops.GRUOp() | ops.LSTMOp():
            return math.prod(_sizes(op.x)[:2]) * (_count(op.w) + _count(op.r))
        case ops.EinsumOp() if len(op.data) > 1:
            return _of_einsum(op)
        case _:
            return 0


def _of_einsum(op: ops.EinsumOp) -> int:
    """One product for each value of the labels together, and each operand after the first."""
    subscripts = op.subscripts([None if (s := spec_of(x.type).shape) is None else len(s) for x in op.data])
    extents: dict[str, int] = {}
    for labels, value in zip(subscripts.operands, op.data) if subscripts else ():
        for label, size in zip(labels, _sizes(value)):
            extents[label] = size if extents.get(label, 1) == 1 else extents[label]
    return math.prod(extents.values()) * (len(op.data) - 1) if extents else 0
