"""Blocked dequantization and 4-bit constants, for targets that lack them."""

from xdsl.ir import SSAValue

from ....dialects.npu import ops
from ....dialects.npu.dtypes import COMPACT, F32, I32
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.rewrite.editor import Editor
from .base import Declined, Spelled, Spelling, term, terms


class BlockedDequantize(Spelling):
    """dequantize_linear(x, scale, zero) {block_size} -> reshape((blocks(cast(x)) - cast(zero)) * scale)

    `blocks` gives each block an axis of its own, once a short last block has been padded.
    """

    roots = (ops.DequantizeLinearOp,)
    is_exact = True

    def spell(self, op: ops.DequantizeLinearOp, edit: Editor) -> Spelled:
        x, scale = terms(edit, op.x, op.x_scale)
        # f32 doesn't hold every difference of two i32.
        if not op.is_blocked or x.dtype is I32 or scale.fact.rank != x.rank:
            return None
        axis, shape = op.axis % x.rank, [x.static_size(axis) for axis in range(x.rank)]
        if 0 in shape:
            raise Declined("its operand is empty")
        before, length, after = shape[:axis], shape[axis], shape[axis + 1 :]
        block = min(op.block_size, length)
        real, missing = x.cast(F32), -length % block
        if missing:
            pads = [0] * (x.rank + axis) + [missing] + [0] * len(after)
            real = x.build.add(ops.PadOp, real, x.build.constant(pads))
        real = real.reshape(*before, -1, block, *after)
        if op.x_zero_point is not None:
            real -= term(op.x_zero_point, edit).cast(F32).unsqueeze(axis + 1)
        real = (real * scale.cast(F32).unsqueeze(axis + 1)).reshape(*before, -1, *after)
        return (real.slice(axis, 0, length) if missing else real).cast(edit.facts[op.result].dtype)


class WidenCompactConstants(Spelling):
    """op(constant of 4 or 2 bits, …) -> op(the same integers in 8 bits, …)

    The op is a cast or a DQ, so its result is the same. The constants take two or four times the room.
    """

    roots = (ops.CastOp, ops.DequantizeLinearOp)
    is_exact = True

    def spell(self, op: ops.CastOp | ops.DequantizeLinearOp, edit: Editor) -> Spelled:
        dtype = edit.facts[op.operands[0]].dtype
        if dtype not in COMPACT or not dtype.carrier.is_integer:
            return None
        widened: dict[SSAValue | None, SSAValue] = {}
        for value in op.inputs:
            if value is not None and edit.facts[value].dtype is dtype:
                if (data := constant_data(value)) is None:
                    return None
                widened[value] = edit.constant(data.converted(dtype.carrier))
        return edit.add_like(op, *(widened.get(value, value) for value in op.inputs)).results


SPELLINGS = (BlockedDequantize(), WidenCompactConstants())
