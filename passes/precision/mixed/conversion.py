"""The pass: it measures, decides, and only then rewrites."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ....analysis.calibration import Progress, calibrate
from ....analysis.estimates import Estimates
from ....analysis.ranges import FORMATS, Range
from ....devices import load_device
from ....dialects.npu.core.graphs import entry_function, graphs_in, is_root, ops_in
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32, UNKNOWN
from ....dialects.npu.ops.cast import CastOp
from ....dialects.npu.rewrite.demotion import demote_declared_shapes
from ....dialects.npu.rewrite.retyping import calls_to
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.support.locations import source_name
from ....dialects.npu.tensors.types import dtype_of
from ....interop.onnx.narrow_types import NarrowSupport
from ...base import CalibratingPass
from ..casts.chains import shorten_casts
from ..casts.placement import Choice, Placement, reads_no_elements
from .bodies import with_bodies
from .decisions import Decision, Reason
from .hazards import Hazards
from .interface import Interface
from .policy import Policy
from .requests import node_requests, op_requests
from .roles import Roles


class _Plan(NamedTuple):
    """What is decided for one graph, before any of it is rewritten."""

    placement: Placement
    reasons: Mapping[Operation, Reason]
    observed: Mapping[SSAValue, Range]
    interface: Interface | None


@dataclass(frozen=True)
class MixedPrecisionPass(CalibratingPass):
    """Converts f32 ops and their weights to 16 bits, where that is safe, with the fewest bytes cast.

    Matrix ops go narrow, sensitive ops stay in f32, and a minimum cut decides the rest. An op stays in
    f32 if one of its values would overflow, be flushed to zero where that matters, or lose integers.

    - `precision`: fp16 or bf16.
    - `calibrate`: `.npz` files of sample inputs, or folders of them, on which ranges are measured.
    - `margin`: a value must stay this many times below the narrow type's largest.
    - `device`: ops that this device would promote stay in f32.
    - `narrow-ops`, `wide-ops`: op types, as `mat_mul` or `MatMul`. Unsafe ranges still keep an op in f32.
    - `narrow-nodes`, `wide-nodes`: node names. These overrule op types and ranges.
    - `keep-io`: if false, inputs and outputs go narrow too, where that is safe.
    """

    name = "npu-mixed-precision"

    precision: str = "fp16"
    calibrate: tuple[str, ...] = ()
    device: str | None = None
    narrow_ops: tuple[str, ...] = ()
    wide_ops: tuple[str, ...] = ()
    narrow_nodes: tuple[str, ...] = ()
    wide_nodes: tuple[str, ...] = ()
    keep_io: bool = True
    margin: float | int = 2.0

    def __post_init__(self) -> None:
        if self.precision not in FORMATS:
            raise NpuError(f"the precision must be {' or '.join(FORMATS)}, not {self.precision!r}")
        if not 1 <= self.margin < math.sqrt(FORMATS["fp16"].largest):
            raise NpuError(f"the margin must be from 1 to 255, not {self.margin}")

    @property
    def is_exact(self) -> bool:
        return False

    def apply_to_graph(self, graph: Operation, progress: Progress | None = None) -> None:
        """Converts `graph`, and the functions in it."""
        for plan in self._plans(graph, progress):
            placement = plan.placement
            placement.apply(_prepared(plan).solve())
            shorten_casts(placement.graph, ())

    def decisions(self, module: ModuleOp) -> list[Decision]:
        """What the pass would do with each f32 op of `module`, in order. The module is left as it is."""
        return [decision for plan in self._plans(module.clone()) for decision in _decisions(plan)]

    def _plans(self, root: Operation, progress: Progress | None = None) -> list[_Plan]:
        demote_declared_shapes(root)
        narrow, device = FORMATS[self.precision], load_device(self.device) if self.device else None
        everything = [op for graph in graphs_in(root) for op in ops_in(graph)]
        op_types = op_requests(self.narrow_ops, self.wide_ops, everything)
        nodes = node_requests(self.narrow_nodes, self.wide_nodes, everything)
        # A round trip that changes no value must not sway the placement, or a second run would differ.
        for graph in graphs_in(root):
            shorten_casts(graph, ())
        graphs = {graph: ops_in(graph) for graph in graphs_in(root)}
        roles = {graph: Roles(list(with_bodies(ops)), narrow.dtype) for graph, ops in graphs.items()}
        watched = {value for found in roles.values() for value in found.near_zero}
        observed = self._observe(root, watched, progress)
        support = NarrowSupport(root, narrow.dtype)
        plans: list[_Plan] = []
        for graph, ops in graphs.items():
            estimates = Estimates(graph, narrow, self.margin, observed)
            hazards = Hazards(narrow, self.margin, estimates, roles[graph], observed)
            delicate = roles[graph].delicate_ops(observed)
            policy = Policy(narrow.dtype, device, support, op_types, nodes, hazards, delicate)
            choices: dict[Operation, Choice] = {}
            reasons: dict[Operation, Reason] = {}
            for op in ops:
                if isinstance(op, NpuOp) and _computes_in_f32(op):
                    choice, reasons[op] = policy.decide(op)
                    if choice is not None:
                        choices[op] = choice
            placement = Placement(graph, narrow.dtype, choices, merges_casts=True)
            plans.append(_Plan(placement, reasons, observed, self._interface(graph, hazards)))
        return plans

    def _observe(
        self, root: Operation, watched: set[SSAValue], progress: Progress | None
    ) -> Mapping[SSAValue, Range]:
        """The range of each value on the calibration samples, if there are any."""
        if not self.calibrate:
            return {}
        function = entry_function(root) if isinstance(root, ModuleOp) else root
        assert isinstance(function, FuncOp)
        return calibrate(function, self.calibrate, watched, progress)

    def _interface(self, graph: Operation, hazards: Hazards) -> Interface | None:
        """The inputs and outputs to narrow, or None if `graph` keeps its signature."""
        if self.keep_io or not (isinstance(graph, FuncOp) and is_root(graph)):
            return None
        if len(graph.body.blocks) > 1 or calls_to(graph):
            raise NpuError(
                f"can't narrow the inputs and outputs of @{graph.sym_name.data}, which has callers or "
                "several blocks; leave keep-io true",
                graph,
            )
        return Interface(graph, hazards)


def _computes_in_f32(op: NpuOp) -> bool:
    """Whether `op` needs a decision. Of the casts, only those from integers and booleans to f32 do."""
    if op.is_constant or not op.results or reads_no_elements(op):
        return False
    if isinstance(op, CastOp):
        return op.target is F32 and not op.source.is_float and op.source is not UNKNOWN
    return F32 in map(dtype_of, (*op.operands, *op.results))


def _prepared(plan: _Plan) -> Placement:
    """The plan's placement, after narrowing the inputs and outputs if that was asked for."""
    if plan.interface is not None:
        plan.interface.narrow(plan.placement.narrow)
    return plan.placement


def _decisions(plan: _Plan) -> Iterator[Decision]:
    dtypes = _prepared(plan).solve()
    for op, reason in plan.reasons.items():
        seen = [plan.observed[result] for result in op.results if result in plan.observed]
        bounds = (min(found.low for found in seen), max(found.high for found in seen)) if seen else None
        yield Decision(source_name(op), op.name, dtypes.get(op, F32).name, *reason, bounds)
    for name, side, reason in plan.interface.kept if plan.interface else ():
        yield Decision(name, side, F32.name, *reason, None)
