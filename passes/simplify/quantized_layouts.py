"""Transposes and reshapes of what a DQ gives, made on the integers so that the DQ stays by its reader."""

from collections.abc import Callable, Sequence

from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.canonical.quantization import axis_after_reshape
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.quantized.bases import DequantizeOp, ScalingOp
from ...dialects.npu.ops.tensor.views import ReshapingOp, ViewOp
from ...dialects.npu.rewrite import units
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.tensors.data import INLINE_BYTES, TensorData
from ..deferred import derived


def laid_out_operands(op: ScalingOp) -> list[SSAValue]:
    """The operands of `op` that have the axes of its result: the first, and blocked parameters."""
    return [value for value in op.inputs[: 3 if op.is_blocked else 1] if value is not None]


def has_known_axis(op: ScalingOp, rank: int) -> bool:
    """Whether the scales of `op` can follow a transpose of its `rank` axes."""
    return units.is_per_tensor(op) or -rank <= op.axis < rank


def add_transposed(
    op: ScalingOp, order: Sequence[int], transposed: Callable[[SSAValue], SSAValue], edit: Editor
) -> SSAValue:
    """Insert a copy of `op` that gives its result transposed by `order`, with leading axes added if need be.

    `transposed` does the same to an operand.
    """
    moved = laid_out_operands(op)
    changes: dict[str, int] = {}
    if not units.is_per_tensor(op):
        rank = edit.facts[op.result].rank or len(order)
        changes["axis"] = order.index(op.axis % rank + len(order) - rank)
    return edit.add_like(op, *map(transposed, moved), *op.inputs[len(moved) :], **changes).result


def transposed_data(data: TensorData, order: Sequence[int]) -> TensorData:
    """`data` transposed by `order`, after leading axes of size 1 have given it that rank."""
    shape = (1,) * (len(order) - len(data.shape)) + data.shape
    moved = [shape[axis] for axis in order]
    return derived(data.dtype, moved, [data], lambda: data.array().reshape(shape).transpose(order))


def dequantized_constant(value: SSAValue) -> DequantizeOp | None:
    """The DQ that gives `value`, if the integers and any blocked parameters are constants."""
    source = producer(value)
    if isinstance(source, DequantizeOp) and all(map(constant_data, laid_out_operands(source))):
        return source
    return None


def can_rearrange_constants(op: DequantizeOp, *, op_goes: bool) -> bool:
    """Whether the constants of `op` can be rearranged without leaving two copies of a weight."""
    for value in laid_out_operands(op):
        if (data := constant_data(value)) is None or data.dtype.kind == "stored":
            return False
        if data.nbytes > INLINE_BYTES and not (op_goes and value.has_one_use()):
            return False
    return True


class RearrangeQuantizedConstant(Pattern):
    """transpose(dequantize(constant)) -> dequantize(transposed constant)
    reshape(dequantize(constant)) -> dequantize(reshaped constant)

    The axis of the scales follows. A reshape must keep that axis whole, and leaves blocked scales alone.
    The ops stay if a shared weight would be copied.
    """

    roots = (ReshapingOp, ops.TransposeOp)

    def rewrite(self, op: ViewOp, edit: Editor) -> None:
        if (source := dequantized_constant(op.data)) is None:
            return
        data, want = constant_data(source.operands[0]), edit.facts[op.result].static_shape
        if data is None or want is None or not has_known_axis(source, len(data.shape)):
            return
        if not can_rearrange_constants(source, op_goes=op.data.has_one_use()):
            return
        if isinstance(op, ops.TransposeOp):
            order = op.order(len(want))

            def transposed(value: SSAValue) -> SSAValue:
                given = constant_data(value)
                assert given is not None
                return edit.constant(transposed_data(given, order))

            edit.replace(op, add_transposed(source, order, transposed, edit))
        elif (changes := axis_after_reshape(source, data.shape, want)) is not None:
            integers = edit.constant(data.reshaped(want))
            edit.replace(op, edit.add_like(source, integers, *source.inputs[1:], **changes).result)
