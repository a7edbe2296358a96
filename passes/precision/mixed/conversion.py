"""The pass: it measures, decides, and only then rewrites."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ....analysis.calibration import calibrate
from ....analysis.estimates import Estimates
from ....analysis.ranges import FORMATS, Range
from ....devices import load_device
from ....dialects.npu.core.graphs import entry_function, graphs_in, is_root, ops_in
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32, UNKNOWN, DType
from ....dialects.npu.ops.cast import CastOp
from ....dialects.npu.rewrite.demotion import demote_declared_shapes
from ....dialects.npu.rewrite.kernels import inline_kernels
from ....dialects.npu.rewrite.retyping import calls_to
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.support.locations import source_name
from ....dialects.npu.tensors.types import dtype_of
from ....interop.onnx.narrow_types import NarrowSupport
from ...base import CalibratingPass
from ...shapes.names import listed
from ..casts.chains import shorten_casts
from ..casts.placement import Choice, Placement, reads_no_elements
from .bodies import with_bodies
from .decisions import Decision, Reason
from .hazards import Hazards
from .idle import Override, idle_notes
from .interface import Interface
from .policy import Policy
from .requests import Requests, node_requests, op_requests
from .roles import Roles


class _Plan(NamedTuple):
    """What is decided for one graph, before any of it is rewritten."""

    placement: Placement
    reasons: Mapping[Operation, Reason]
    observed: Mapping[SSAValue, Range]
    interface: Interface | None
    policy: Policy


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
    _notes: list[str] = field(default_factory=list[str], init=False, compare=False, repr=False)
    _causes: set[str] = field(default_factory=set[str], init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.precision not in FORMATS:
            raise NpuError(f"the precision must be {' or '.join(FORMATS)}, not {self.precision!r}")
        if not 1 <= self.margin < math.sqrt(FORMATS["fp16"].largest):
            raise NpuError(f"the margin must be from 1 to 255, not {self.margin}")

    @property
    def is_exact(self) -> bool:
        return False

    def apply_to_graph(self, graph: Operation) -> None:
        """Converts `graph`, and the functions in it."""
        plans = self._plans(graph)
        solved = [_prepared(plan).solve() for plan in plans]
        self._notes[:] = [*self._idle_overrides(graph, plans, solved), *_interface_notes(plans)]
        self._causes.clear()
        for plan, dtypes in zip(plans, solved):
            self._causes.update(reason.cause for reason in plan.reasons.values())
            plan.placement.apply(dtypes)
            shorten_casts(plan.placement.graph, ())

    def notes(self, module: ModuleOp) -> Sequence[str]:
        return self._notes

    @property
    def heeded_device(self) -> bool:
        """Whether the device may have kept an op in f32 when the pass last ran."""
        return not self._causes.isdisjoint(("device", "fixed"))

    def _idle_overrides(
        self, root: Operation, plans: Sequence[_Plan], solved: Sequence[Mapping[Operation, DType]]
    ) -> list[str]:
        """A note for the requests by op type and by node that made no difference to `solved`."""
        if not (self.narrow_ops or self.wide_ops or self.narrow_nodes or self.wide_nodes):
            return []
        ops = [op for graph in graphs_in(root) for op in ops_in(graph)]
        nodes = plans[0].policy.nodes.narrow | plans[0].policy.nodes.wide
        overrides = [
            Override(flag, name, min(op_requests([name], [], ops).narrow))
            for flag, names in (("--narrow-op", self.narrow_ops), ("--wide-op", self.wide_ops))
            for name in names
        ]
        overrides += [
            Override(flag, name, name if name in nodes else f"%{name}")
            for flag, names in (("--narrow-node", self.narrow_nodes), ("--wide-node", self.wide_nodes))
            for name in names
        ]
        dtypes = {op: dtype for found in solved for op, dtype in found.items()}
        reasons = {op: reason for plan in plans for op, reason in plan.reasons.items()}
        return idle_notes(overrides, partial(_solve_with, plans), dtypes, reasons)

    def decisions(self, module: ModuleOp) -> list[Decision]:
        """What the pass would do with each f32 op of `module`, in order. The module is left as it is."""
        return [decision for plan in self._plans(module.clone()) for decision in _decisions(plan)]

    def _plans(self, root: Operation) -> list[_Plan]:
        demote_declared_shapes(root)
        for graph in graphs_in(root):
            inline_kernels(graph)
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
        observed = self._observe(root, watched)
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
            plans.append(_Plan(placement, reasons, observed, self._interface(graph, hazards), policy))
        return plans

    def _observe(self, root: Operation, watched: set[SSAValue]) -> Mapping[SSAValue, Range]:
        """The range of each value on the calibration samples, if there are any."""
        if not self.calibrate:
            return {}
        function = entry_function(root) if isinstance(root, ModuleOp) else root
        assert isinstance(function, FuncOp)
        return calibrate(function, self.calibrate, watched)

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


def _solve_with(plans: Sequence[_Plan], overrides: Collection[Override]) -> dict[Operation, DType]:
    """The type that each op of `plans` would get if only these `overrides` had been given."""

    def requests(kind: str) -> Requests:
        flags = f"--narrow-{kind}", f"--wide-{kind}"
        return Requests(*(frozenset(each.key for each in overrides if each.flag == flag) for flag in flags))

    dtypes: dict[Operation, DType] = {}
    for plan in plans:
        policy = replace(plan.policy, op_types=requests("op"), nodes=requests("node"))
        decided = ((op, policy.decide(op)[0]) for op in plan.placement.choices if isinstance(op, NpuOp))
        choices: dict[Operation, Choice] = {op: choice for op, choice in decided if choice is not None}
        dtypes |= replace(plan.placement, choices=choices).solve()
    return dtypes


def _interface_notes(plans: Sequence[_Plan]) -> list[str]:
    """A note if inputs or outputs that were to go narrow stay in f32, or if there are none."""
    interfaces = [plan.interface for plan in plans if plan.interface is not None]
    if kept := [name for interface in interfaces for name, _, _ in interface.kept]:
        return [f"--narrow-io left these in f32: {listed(kept)}; --report precision says why"]
    if interfaces and not any(interface.narrows_any for interface in interfaces):
        return ["--narrow-io changed nothing: no input or output is f32"]
    return []


def _decisions(plan: _Plan) -> Iterator[Decision]:
    dtypes = _prepared(plan).solve()
    for op, reason in plan.reasons.items():
        seen = [plan.observed[result] for result in op.results if result in plan.observed]
        bounds = (min(found.low for found in seen), max(found.high for found in seen)) if seen else None
        yield Decision(source_name(op), op.name, dtypes.get(op, F32).name, *reason, bounds)
    for name, side, reason in plan.interface.kept if plan.interface else ():
        yield Decision(name, side, F32.name, *reason, None)
