"""What each op of a function with kernels is to a launcher: a step, or something that takes no time."""

import math
from enum import Enum

from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import RUNNABLE
from ...dialects.npu.inference import Inference
from ...dialects.npu.loads.strided import Layout, merged
from ...dialects.npu.ops import IdentityOp, KernelOp, UnpackOp
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.tensor.views import ReshapingOp, ViewOp
from ...dialects.npu.support.locations import source_name
from ...dialects.npu.tensors.types import TokenType, is_tensor_cast, spec_of
from ..loads.views import view_of


class Role(Enum):
    """What an op of a function's block is once kernels are formed."""

    CONSTANT = "constant"
    KERNEL = "kernel"
    """A step on the device."""
    VIEW = "view"
    """No step: each result is a run of the bytes of the first operand. `view_offsets` says which."""
    CONTROL = "control"
    """No step: a control edge, or the terminator."""
    HOST = "host"
    """A step on the host."""

    @property
    def is_step(self) -> bool:
        """Whether a launcher has to run the op."""
        return self in (Role.KERNEL, Role.HOST)


def role_of(op: Operation) -> Role:
    """Whether `op` is a step on the device, a step on the host, or no step."""
    if isinstance(op, KernelOp):
        return Role.KERNEL
    gives_token = bool(op.results) and all(isinstance(result.type, TokenType) for result in op.results)
    if gives_token or op.has_trait(IsTerminator, value_if_unregistered=False):
        return Role.CONTROL
    if len(op.results) == 1 and constant_data(op.results[0]) is not None:
        return Role.CONSTANT
    return Role.HOST if view_offsets(op) is None else Role.VIEW


def steps_in(block: Block) -> list[Operation]:
    """The kernels and host steps of `block`, in order."""
    return [op for op in block.ops if role_of(op).is_step]


def node_names(step: Operation) -> list[str]:
    """The names of the nodes that `step` computes."""
    return list(map(source_name, step.nodes if isinstance(step, KernelOp) else [step]))


def static_shape(value: SSAValue) -> tuple[int, ...] | None:
    """The shape of `value`, or None unless its type gives each size as a number."""
    shape = spec_of(value.type).shape
    sizes = tuple(size for size in shape or () if isinstance(size, int))
    return sizes if shape is not None and len(sizes) == len(shape) else None


def stored_bytes(value: SSAValue) -> int | None:
    """The bytes that `value` takes in memory, or None unless it is a tensor of numbers with a fixed shape."""
    shape, dtype = static_shape(value), spec_of(value.type).dtype
    if shape is None or not _has_plain_elements(value):
        return None
    return math.prod(shape) * dtype.numpy.itemsize


def _has_plain_elements(value: SSAValue) -> bool:
    return spec_of(value.type).dtype in RUNNABLE


def view_offsets(op: Operation) -> list[int] | None:
    """For each result of a free view, its offset in bytes into the first operand. None for any other op.

    A view is free if each result is one contiguous run of its operand's bytes, as after a reshape.
    """
    if not (isinstance(op, ViewOp | IdentityOp | UnpackOp) or is_tensor_cast(op)):
        return None
    data = op.operands[0]
    if not _has_plain_elements(data):
        return None
    settings = op.inputs[1:] if isinstance(op, NpuOp) else ()
    is_settled = all(value is None or constant_data(value) is not None for value in settings)
    if not isinstance(op, ViewOp | UnpackOp) or (isinstance(op, ReshapingOp) and is_settled):
        return [0]
    shape = static_shape(data)
    if shape is None or not is_settled:
        return None
    width = spec_of(data.type).dtype.numpy.itemsize
    if isinstance(op, UnpackOp):
        if math.prod(shape[: op.axis]) != 1:
            return None
        return [index * width * math.prod(shape[op.axis :][1:]) for index in range(len(op.results))]
    facts, whole, offsets = Inference(), Layout.contiguous(shape), list[int]()
    for index in range(len(op.results)):
        layout = view_of(op, index, whole, facts)
        if layout is None or not isinstance(layout.offset, int):
            return None
        if [axis.stride for axis in merged(layout.extents)] not in ([], [1]):
            return None
        offsets.append(layout.offset * width)
    return offsets
