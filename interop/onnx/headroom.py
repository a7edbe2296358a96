"""How far a module's opset may rise without harm."""

from xdsl.dialects.builtin import ModuleOp

from ...dialects.npu.core.graphs import opset_of
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.ops.opaque import CarriedOp
from .catalog import onnx_type_of
from .moving import read_opset_of
from .opsets import runtime_gaps
from .trial import Trial, all_ops


def highest_harmless_opset(module: ModuleOp, limit: int) -> int:
    """The highest opset up to `limit` that has every op of `module`, and at which onnxruntime runs them.

    That is the module's own if no later one will do.
    """
    if (own := opset_of(module)) is None:
        return limit
    read = read_opset_of(module)
    everything = [op for op in all_ops(module) if isinstance(op, NpuOp)]
    carried = [op for op in everything if isinstance(op, CarriedOp)]
    named = filter(None, map(onnx_type_of, set(map(type, everything))))
    op_types = {*(name for domain, name in named if not domain), *(op.full_type for op in carried)}
    for opset in range(limit, own, -1):
        if not runtime_gaps(op_types, own, opset) and not any(map(Trial(opset, read).lack, carried)):
            return opset
    return own
