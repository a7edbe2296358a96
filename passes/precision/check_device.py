"""npu-check-device: finds the ops that still need casts on a device."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...devices import Device, load_device
from ...dialects.npu.core.graphs import graphs_in, ops_in
from ...dialects.npu.dtypes import BF16, F16, DType
from ...dialects.npu.ops import KernelOp
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.text import count
from ...dialects.npu.tensors.types import dtype_of
from ..base import NpuPass
from .casts.composites import is_promoted

PROMOTABLE = (BF16, F16)


@dataclass(frozen=True)
class CheckDevicePass(NpuPass):
    """Fails if an op that the device computes in f32 has a narrow operand or result. It changes nothing.

    `device` is the name of a device, or the path of its TOML file.
    """

    name = "npu-check-device"

    device: str

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        device = load_device(self.device)
        for graph in graphs_in(op):
            check_device(graph, device)

    def apply_to_graph(self, graph: Operation) -> None:
        check_device(graph, load_device(self.device))


def needs_promotion(op: Operation, dtype: DType, device: Device) -> bool:
    """Whether `op` reads or writes `dtype`, in which `device` doesn't compute it."""
    return dtype in map(dtype_of, (*op.operands, *op.results)) and is_promoted(op, dtype, device)


def check_device(graph: Operation, device: Device) -> None:
    """Raises NpuError at the first op of `graph` that still needs promotion."""
    ops = (inner for op in ops_in(graph) for inner in (op.nodes if isinstance(op, KernelOp) else [op]))
    faults = [(op, d) for op in ops for d in PROMOTABLE if needs_promotion(op, d, device)]
    if faults:
        op, dtype = faults[0]
        others = f", like {count(len(faults) - 1, 'later op')}" if faults[1:] else ""
        raise NpuError(
            f"must compute in f32 on {device.name}, not in {dtype}{others}; "
            "npu-auto-cast, or --device, puts in the casts",
            op,
        )
