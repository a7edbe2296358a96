"""npu-form-kernels."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation

from ...devices import Device, load_device
from ...dialects.npu.core.graphs import is_root
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.text import count
from ..base import NpuPass, map_graphs
from .forming.building import build_kernels
from .forming.graph import Graph
from .forming.grouping import Grouping


@dataclass(frozen=True)
class FormKernelsPass(NpuPass):
    """Puts each op that the device runs into an `npu.kernel`, and fuses kernels where that saves bytes.

    `device` is the name of a device, or the path of its TOML file, whose table `kernels` has the rules.
    Only public functions are changed, and a kernel that is already there stays as it is.
    """

    name = "npu-form-kernels"

    device: str

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        device = load_device(self.device)
        map_graphs(op, lambda graph: form_kernels(graph, device))

    def apply_to_graph(self, graph: Operation) -> None:
        form_kernels(graph, load_device(self.device))

    def notes(self, module: ModuleOp) -> Sequence[str]:
        roots = [op for op in module.ops if isinstance(op, FuncOp) and is_root(op)]
        calls = sum(isinstance(op, CallOp) for root in roots for op in root.body.ops)
        left = f"{self.name} left {count(calls, 'call')} to the host; run npu-inline first"
        return [left] if calls else []


def form_kernels(graph: Operation, device: Device) -> None:
    """Form the kernels of `graph`, if that is a public function. Raises NpuError if it has several blocks."""
    if not isinstance(graph, FuncOp) or not is_root(graph):
        return
    if len(graph.body.blocks) != 1:
        raise NpuError("can't be divided into kernels: its body must be one block", graph)
    nodes = Graph(graph.body.block, device)
    if any(node.on_device for node in nodes.nodes):
        grouping = Grouping(nodes, ([node] for node in nodes.nodes))
        grouping.fuse()
        build_kernels(nodes, grouping.groups())
