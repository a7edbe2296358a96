"""npu-plan-memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ....analysis.liveness import live_peak
from ....devices import Device, load_device
from ....dialects.npu.core.graphs import is_root
from ...base import NpuPass
from .ordering import candidate_orders
from .placing import place
from .plan import holds_plan, record_plan
from .sharing import Limits, Sharing
from .tensors import Tensors

_WIDEST_ELEMENT = 8
_BYTES_FOR_A_ROW_ELEMENT = 32
"""A row is worked on in f32, and must fit the vector buffer eight times over, for its temporaries."""


@dataclass(frozen=True)
class PlanMemoryPass(NpuPass):
    """Orders the steps for a low peak, and gives each tensor between them an offset in one arena.

    A step is a kernel, or any other op that isn't a constant or a free view. Every size must be a number.
    A plan that still holds is kept.

    - `device`: a chip's name or TOML file. It gives the alignment, and the longest row that is overwritten
      in place. Without one, buffers are aligned to 8 bytes and only elementwise steps work in place.
    """

    name = "npu-plan-memory"

    device: str | None = None

    def apply_to_graph(self, graph: Operation) -> None:
        device = None if self.device is None else load_device(self.device)
        if not isinstance(graph, FuncOp) or graph.is_declaration:
            return
        if is_root(graph) or graph.sym_name.data == "main":
            plan_memory(graph, device)


def plan_memory(function: FuncOp, device: Device | None) -> None:
    """Reorder `function` and record its plan, unless it has one that holds. Raises NpuError."""
    limits = _limits_of(device)
    if not holds_plan(function, limits):
        _plan(function, limits)


def _limits_of(device: Device | None) -> Limits:
    if device is None:
        return Limits(_WIDEST_ELEMENT, 0)
    alignment = math.lcm(device.alignment_bytes or 1, _WIDEST_ELEMENT)
    return Limits(alignment, device.vector_buffer_bytes // _BYTES_FOR_A_ROW_ELEMENT)


def _plan(function: FuncOp, limits: Limits) -> None:
    tensors = Tensors(function)
    candidates: dict[tuple[Operation, ...], list[Operation]] = {}
    for order in candidate_orders(tensors):
        candidates.setdefault(tuple(op for op in order if op in tensors.writes), order)
    # The present order comes first, and so wins a tie.
    shared = ((Sharing(tensors, steps, limits), order) for steps, order in candidates.items())
    sharing, order = min(shared, key=lambda pair: live_peak(pair[0].lifetimes))
    if order is not tensors.ops:
        _reorder(function, order)
    record_plan(function, sharing, place(sharing.lifetimes), limits)


def _reorder(function: FuncOp, order: Sequence[Operation]) -> None:
    for op in order:
        op.detach()
    function.body.block.add_ops(order)
