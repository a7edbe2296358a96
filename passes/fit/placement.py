"""Which ops a device takes, and why it leaves the others to the host."""

from xdsl.dialects.func import CallOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from ...devices import Device
from ...devices.abilities import Refusal
from ...dialects.npu.core.graphs import belongs_to_graph, ops_in, producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.ops import CastOp, KernelOp
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.quantized.bases import DequantizeOp, QuantizeOp
from ...dialects.npu.tensors.types import TokenType, dtype_of, is_tensor_cast
from ..precision.casts.routes import is_native


def is_node(op: Operation) -> bool:
    """Whether `op` computes something, unlike a constant, a control edge, a call or a terminator."""
    if not op.results or isinstance(op, CallOp) or is_tensor_cast(op) or op.has_trait(IsTerminator):
        return False
    return type(op.results[0].type) is not TokenType and constant_data(op.results[0]) is None


def reads_only_constants(op: NpuOp) -> bool:
    """Whether `op` has operands, all of them constants, and gives the same results each time."""
    operands = [value for value in op.inputs if value is not None]
    return bool(operands) and op.is_pure and not op.regions and all(map(constant_data, operands))


def is_quantised_weight(op: Operation | None) -> bool:
    """Whether `op` is a DQ of constants, which compilers take for a weight rather than for a node."""
    return isinstance(op, DequantizeOp) and reads_only_constants(op)


def refusal(op: Operation, device: Device) -> Refusal | None:
    """Why `device` doesn't run `op`, or None if it does. Only a kernel's region is looked into."""
    if not is_node(op):
        return None
    if not isinstance(op, NpuOp):
        return Refusal("op", "the device has no such op")
    if isinstance(op, KernelOp):
        return _refusal_within(op, device)
    abilities = device.abilities
    if is_quantised_weight(op):
        # An integer kernel reads the weight as it is stored, so no DQ has to run.
        if abilities.forms_of(op) and all(_is_integer_kernel(use.operation) for use in op.result.uses):
            return abilities.shape_refusal(op)
    elif not abilities.constant_ops and reads_only_constants(op):
        return Refusal("constants", "the device runs no op that reads only constants")
    if _is_listed_unit(op, device):
        return abilities.shape_refusal(op)
    if found := abilities.refusal(op):
        return found
    if isinstance(op, CastOp) and op.source is not op.target and not is_native(op, device):
        return Refusal("type", f"the device has no cast from {op.source} to {op.target}")
    return None


def host_reason(op: Operation, device: Device) -> Refusal | None:
    """Why `op` runs on the host, or None. An op with regions goes there if any op in them does."""
    if (found := refusal(op, device)) or not (op.regions and belongs_to_graph(op)):
        return found
    return _refusal_within(op, device)


def _refusal_within(op: Operation, device: Device) -> Refusal | None:
    for inner in ops_in(op):
        if found := refusal(inner, device):
            return found._replace(text=f"it holds {inner.name}, and {found.text}")
    return None


def _is_listed_unit(op: NpuOp, device: Device) -> bool:
    """Whether `op` stands between DQ and Q ops as a unit that the device lists."""
    if device.abilities.units is None:
        return False
    sources = [producer(value) for value in op.operands if dtype_of(value).is_float]
    if not sources or not all(isinstance(source, DequantizeOp) for source in sources):
        return False
    computed = [source for source in sources if source and not is_quantised_weight(source)]
    types = {dtype_of(source.operands[0]) for source in computed}
    is_listed = len(types) == 1 and device.abilities.unit_refusal(op, *types) is None
    return is_listed and all(map(_is_only_quantised, op.results))


def _is_integer_kernel(op: Operation) -> bool:
    """Whether `op` reads nothing but DQ results, and only a Q reads its own."""
    reads_integers = all(isinstance(producer(value), DequantizeOp) for value in op.operands)
    return reads_integers and all(map(_is_only_quantised, op.results))


def _is_only_quantised(value: SSAValue) -> bool:
    return all(isinstance(use.operation, QuantizeOp) for use in value.uses)
