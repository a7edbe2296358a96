"""Changes the element types of an op that ONNX defines by a function. Its body follows, from ONNX."""

from collections.abc import Sequence

from xdsl.ir import Block, Operation, Region

from ....devices import Device
from ....dialects.npu.dtypes import F32, DType
from ....dialects.npu.ops.opaque import CompositeOp
from ....dialects.npu.tensors.types import dtype_of


def body_with(op: CompositeOp, dtypes: Sequence[DType]) -> Block | None:
    """The body of `op` for operands of `dtypes`, which is shared and must not be changed. None if none."""
    # Only a model that has such an op pays for importing ONNX.
    from ....interop.onnx.bodies import body_for

    return body_for(op, dtypes)


def body_in(op: CompositeOp, old: DType, new: DType) -> Block | None:
    """`body_with`, if each operand of the type `old` had the type `new`."""
    return body_with(op, [new if dtype is old else dtype for dtype in _operand_dtypes(op)])


def _operand_dtypes(op: CompositeOp) -> list[DType]:
    return [dtype_of(value) for value in op.inputs if value is not None]


def follow_operands(op: CompositeOp) -> None:
    """Give `op` the body for the element types that its operands have now."""
    dtypes = _operand_dtypes(op)
    if dtypes != list(map(dtype_of, op.regions[0].block.args)):
        body = body_with(op, dtypes)
        assert body is not None and body.parent is not None
        old: Region = op.detach_region(0)
        op.add_region(body.parent.clone())
        old.drop_all_references()


def is_promoted(op: Operation, narrow: DType, device: Device) -> bool:
    """Whether `device` computes `op` in f32 rather than in `narrow`: for a composite, any op of its body."""
    if device.promotes(op, narrow):
        return True
    if not isinstance(op, CompositeOp) or not any(device.promotes(inner, narrow) for inner in op.walk()):
        return False
    body = body_in(op, F32, narrow)
    return body is not None and any(
        device.promotes(inner, narrow) and narrow in map(dtype_of, (*inner.operands, *inner.results))
        for inner in body.walk()
    )
