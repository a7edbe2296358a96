"""What the rules need to know of one op: its kind, the axes that it mixes, and its settings."""

import math
from typing import TypeAlias

from xdsl.ir import SSAValue

from ....devices import Device
from ....devices.kernel_rules import Kind
from ....dialects.npu import ops
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dims.typical import typical
from ....dialects.npu.dtypes import INDEX
from ....dialects.npu.inference import Inference
from ....dialects.npu.loads.discontinuity import access_of
from ....dialects.npu.loads.strided import Layout
from ....dialects.npu.ops.common.elementwise import ElementwiseOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.ops.math.reductions import ReduceOp
from ....dialects.npu.ops.nn.normalization import ScoresOp
from ....dialects.npu.ops.tensor.views import ReshapingOp, ViewOp
from ....dialects.npu.tensors.types import dtype_of, spec_of
from ...loads.planner import plan_copy
from ...loads.views import view_of
from ..steps import static_shape

Product: TypeAlias = ops.MatMulOp | ops.GemmOp
Norm: TypeAlias = ops.LayerNormalizationOp | ops.RMSNormalizationOp | ops.LpNormalizationOp

_KINDS: tuple[tuple[Kind, tuple[type[NpuOp], ...]], ...] = (
    (Kind.ELEMENTWISE, (ElementwiseOp,)),
    (Kind.RESHAPE, (ReshapingOp, ops.IdentityOp)),
    (Kind.TRANSPOSE, (ops.TransposeOp,)),
    (Kind.REDUCTION, (ReduceOp,)),
    (Kind.NORM, (ops.LayerNormalizationOp, ops.RMSNormalizationOp, ops.LpNormalizationOp)),
    (Kind.SOFTMAX, (ops.SoftmaxOp, ops.LogSoftmaxOp)),
    (Kind.BROADCAST, (ops.ExpandOp,)),
    (Kind.SLICE, (ops.SliceOp, ops.SplitOp, ops.UnpackOp, ops.LoadOp)),
    (Kind.CONCAT, (ops.ConcatOp, ops.PackOp)),
)


def kind_of(op: NpuOp) -> Kind | None:
    """The kind of `op`, or None for a product and for an op that fuses with nothing."""
    return next((kind for kind, classes in _KINDS if isinstance(op, classes)), None)


def rank_of(value: SSAValue) -> int:
    """The rank of `value`, or 0 if that is unknown."""
    return len(spec_of(value.type).shape or ())


def batch_rank(product: Product) -> int:
    """How many leading axes of the result need a launch for each index. 0 if the rows can be flattened."""
    turns_left = isinstance(product, ops.GemmOp) and product.transA
    return rank_of(product.result) - 2 if rank_of(product.b) > 2 or turns_left else 0


def first_mixed_axis(op: NpuOp) -> int:
    """The first axis along which `op` moves or combines elements. Its rank if there is none."""
    rank = rank_of(op.operands[0])
    if isinstance(op, ElementwiseOp | ops.ExpandOp | ops.IdentityOp):
        return rank_of(op.result)
    if isinstance(op, ReduceOp):
        written = _integers(op.axes)
        return 0 if written is None else min(op.reduced_axes(written, rank), default=rank)
    if isinstance(op, Norm | ScoresOp | ops.ConcatOp | ops.SplitOp):
        return op.axis % max(rank, 1)
    if isinstance(op, ops.TransposeOp):
        return next((axis for axis, source in enumerate(op.order(rank)) if axis != source), rank)
    if isinstance(op, ops.SliceOp):
        return min((axis % rank for axis in _integers(op.axes) or ()), default=0)
    if isinstance(op, ReshapingOp):
        pairs = zip(spec_of(op.data.type).shape or (), spec_of(op.result.type).shape or ())
        return next((axis for axis, (old, new) in enumerate(pairs) if old != new), rank)
    return 0


def _integers(setting: SSAValue | None) -> list[int] | None:
    """The elements of an optional operand: none if it is absent, and None if it isn't a constant."""
    if setting is None:
        return []
    data = constant_data(setting)
    return None if data is None else data.array().ravel().tolist()


def swaps_last_axes(op: NpuOp) -> bool:
    """Whether `op` transposes each matrix of its operand, and does nothing else."""
    rank = rank_of(op.operands[0])
    return isinstance(op, ops.TransposeOp) and op.order(rank) == (*range(rank - 2), rank - 1, rank - 2)


def is_written_inside(op: NpuOp, index: int, value: SSAValue) -> bool:
    """Whether operand `index` of `op` is a constant that a kernel holds itself: a setting, or a splat."""
    data = constant_data(value)
    if data is None or (isinstance(op, Product) and index < 2):
        return False
    if data.size == 1 or data.splat() is not None:
        return True
    takes_settings = not isinstance(op, ElementwiseOp | ops.GatherOp) and not op.input_field(index).shared
    return takes_settings and data.dtype in INDEX and len(data.shape) == 1


def dear_copy(op: NpuOp, device: Device) -> str | None:
    """Why the view `op` is too dear to be part of another kernel. None if it is cheap, or is no view."""
    if not isinstance(op, ViewOp | ops.LoadOp | ops.UnpackOp) or isinstance(op, ReshapingOp):
        return None
    layout, dtype = _layout(op), dtype_of(op.result)
    if layout is None:
        return "its copy can't be analysed before its sizes and bounds are fixed"
    if not device.vector_buffer_bytes or dtype.bits < 8:
        axes = [axis for axis in layout.extents if axis.size != 1]
        moving = Layout.strided([axis.size for axis in axes], [axis.stride for axis in axes])
        return "its copy picks single elements" if access_of(moving).tail_discontinuous else None
    plan = plan_copy(layout, dtype, device)
    is_one_block = plan.block_bytes >= plan.element_bytes * math.prod(map(typical, plan.sizes))
    if plan.copy == "nddma" or is_one_block or plan.block_bytes >= device.kernels.least_block_bytes:
        return None
    return f"its copy moves blocks of only {plan.block_bytes} bytes (least_block_bytes)"


def _layout(op: ViewOp | ops.LoadOp | ops.UnpackOp) -> Layout | None:
    """Where the elements of the first result lie in the operand, if that is known in numbers."""
    shape = static_shape(op.operands[0])
    if shape is None or None in map(static_shape, op.results):
        return None
    whole = Layout.contiguous(shape)
    if isinstance(op, ops.UnpackOp):
        strides = [stride for axis, stride in enumerate(whole.strides) if axis != op.axis % len(shape)]
        return Layout.strided(static_shape(op.result) or (), strides)
    layout = op.declared_layout if isinstance(op, ops.LoadOp) else view_of(op, 0, whole, Inference())
    return None if layout is None or layout.symbols else layout
