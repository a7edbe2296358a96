"""Why each node is on the host, and which flag would bring it onto the device."""

from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ..analysis.size_causes import SizeCauses, cut_before, reads_default, shape_flags
from ..devices import Device
from ..devices.abilities import Refusal
from ..dialects.npu.inference import Inference
from ..dialects.npu.ops import IdentityOp
from ..dialects.npu.ops.opaque import CarriedOp
from ..dialects.npu.support.locations import source_name
from ..passes.fit.fitter import Fitter
from ..passes.fit.partition.plan import Plan
from ..passes.fit.placement import host_reason


class HostNode(NamedTuple):
    """A node that the device doesn't run."""

    node: str
    op: str
    why: str
    help: str | None
    """The flags that would help, or None if none is known to."""


def op_label(op: Operation) -> str:
    """The op's name, and for a carried op its ONNX type too."""
    return f"{op.name} {op.op_type}" if isinstance(op, CarriedOp) else op.name


def host_nodes(function: FuncOp, plan: Plan, device: Device) -> list[HostNode]:
    """An entry for each node that `plan` puts on the host."""
    if not plan.host_reasons:
        return []
    causes, obstacles = SizeCauses(function), _obstacles(function, device)
    return [
        HostNode(source_name(op), op_label(op), *_advice(function, op, reason, obstacles.get(op), causes))
        for op, reason in plan.host_reasons.items()
    ]


def _obstacles(function: FuncOp, device: Device) -> dict[Operation, str]:
    """For each node that fitting would leave on the host, what is in the way of its spellings."""
    trial = function.clone()
    pairs = list(zip(function.body.block.ops, trial.body.block.ops))
    fitter, facts = Fitter(device), Inference.of(trial)
    fitter.spell_definitions(trial, facts)
    refused = {found.op: found.obstacles for found in fitter.spell(trial, facts).refused}
    return {
        op: "; ".join(refused.get(copy, ()))
        for op, copy in pairs
        if copy.parent is not None and host_reason(copy, device)
    }


def _advice(
    function: FuncOp, op: Operation, reason: Refusal, obstacle: str | None, causes: SizeCauses
) -> tuple[str, str | None]:
    """Why `op` is on the host, and the flags that would help."""
    outputs = end.operands if (end := function.body.block.last_op) else ()
    if reason.kind in ("company", "range"):
        return reason.text, None
    if reason.kind == "constants" and isinstance(op, IdentityOp) and op.result in outputs:
        return "it copies a constant, as an output needs a node", None
    if obstacle is None:
        return reason.text, "--fit"
    sources = causes.of(op)
    if inputs := [argument for argument in function.args if argument in sources]:
        why = "the device needs static shapes" if reason.kind == "size" else reason.text
        return why, shape_flags(function, inputs)
    if reason.kind == "size" and (nodes := [source for source in sources if isinstance(source, Operation)]):
        first = min(nodes, key=source_name)
        why = f"the device needs static shapes, and a size depends on the elements at '{source_name(first)}'"
        return why, "--freeze-defaults" if reads_default(first, function) else cut_before(first)
    why = f"{reason.text}; {obstacle}" if obstacle else reason.text
    return why, "--freeze-defaults" if reason.kind == "operand" and reads_default(op, function) else None
