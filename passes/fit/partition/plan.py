"""Decides which nodes of a function go to the host, and which part each node is in."""

import math
from typing import NamedTuple

from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue

from ....analysis.liveness import data_read_by
from ....devices import Device
from ....devices.abilities import Refusal
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dims.typical import TYPICAL_SIZE, typical
from ....dialects.npu.ops.quantized.bases import DequantizeOp, QuantizeOp
from ....dialects.npu.tensors.types import spec_of
from ..placement import host_reason, is_node, is_quantised_weight
from ..premises import Prover
from .stages import Net, assign_stages

_UNRANKED_BYTES = 2**30
"""ONNX's checker wants a rank for what passes between parts, so a value without one is dear."""
_WITH_UNIT = Refusal("company", "it stays with the quantised op beside it, which is on the host")
_ONLY_MOVES = Refusal("company", "it only moves data, and would be a part of its own")


class Stage(NamedTuple):
    """The nodes of one part, in program order."""

    on_host: bool
    nodes: list[Operation]


class Plan(NamedTuple):
    """How a function is split."""

    stages: list[Stage]
    host_reasons: dict[Operation, Refusal]
    """Each node on the host, in program order, and why it is there."""
    crossing: list[SSAValue]
    """The values that one part gives and another reads."""


def typical_bytes(value: SSAValue) -> int:
    """The bytes of `value`, with a typical number for each size that isn't known."""
    dtype, shape = spec_of(value.type)
    if shape is None:
        return _UNRANKED_BYTES
    return math.ceil(math.prod(TYPICAL_SIZE if d is None else typical(d) for d in shape) * dtype.bits / 8)


def plan_parts(function: FuncOp, device: Device) -> Plan:
    """The fewest parts for `function`, and among those the ones between which the fewest bytes pass.

    A weight is no node, so each part that reads one gets its own. A node that no output needs is left out.
    """
    nodes = _live_nodes(function, device)
    prover = Prover(device.abilities)
    reasons = {op: reason for op in nodes if (reason := host_reason(op, device) or prover.overflow(op))}
    _keep_units_whole(nodes, reasons)
    giver_of: dict[SSAValue, int] = {
        result: number for number, op in enumerate(nodes) for result in op.results
    }
    readers: dict[SSAValue, set[int]] = {}
    sources: list[list[int]] = []
    for number, op in enumerate(nodes):
        values = data_read_by(op)
        sources.append([giver_of[value] for value in values if value in giver_of])
        for value in values:
            readers.setdefault(value, set()).add(number)
    givers = {value: number for value, number in giver_of.items() if value in readers}
    nets = [Net(frozenset({*readers[value], giver}), typical_bytes(value)) for value, giver in givers.items()]
    # An input only enters a part, where another value also has to leave one.
    nets += [Net(frozenset(readers[x]), typical_bytes(x) / 2) for x in function.args if x in readers]
    while True:
        stage_of = assign_stages([op in reasons for op in nodes], sources, nets)
        groups: list[list[Operation]] = [[] for _ in range(max(stage_of, default=-1) + 1)]
        for op, stage in zip(nodes, stage_of):
            groups[stage].append(op)
        idle = [group for group in groups if group[0] not in reasons and all(map(_only_moves_data, group))]
        if not (reasons and idle):
            break
        reasons |= {op: _ONLY_MOVES for group in idle for op in group}
    return Plan(
        [Stage(group[0] in reasons, group) for group in groups],
        {op: reasons[op] for op in nodes if op in reasons},
        [v for v, giver in givers.items() if any(stage_of[r] != stage_of[giver] for r in readers[v])],
    )


def _live_nodes(function: FuncOp, device: Device) -> list[Operation]:
    """The ops that the outputs need, in order, without the weights that the device takes."""
    end = function.body.block.last_op
    assert end is not None
    outputs = set(data_read_by(end))
    needed, nodes = set(outputs), list[Operation]()
    for op in reversed(function.body.block.ops):
        if (is_node(op) or isinstance(op, CallOp)) and not needed.isdisjoint(op.results):
            needed.update(data_read_by(op))
            is_weight = is_quantised_weight(op) and outputs.isdisjoint(op.results)
            if not is_weight or host_reason(op, device):
                nodes.append(op)
    return nodes[::-1]


def _keep_units_whole(nodes: list[Operation], reasons: dict[Operation, Refusal]) -> None:
    """Send to the host each Q of a host's result, and each DQ that only the host reads."""
    refused = set(reasons)
    for op in nodes:
        if isinstance(op, DequantizeOp):
            follows = all(use.operation in refused for use in op.result.uses)
        else:
            follows = isinstance(op, QuantizeOp) and producer(op.operands[0]) in refused
        if follows:
            reasons.setdefault(op, _WITH_UNIT)


def _only_moves_data(op: Operation) -> bool:
    return isinstance(op, NpuOp) and op.moves_data
