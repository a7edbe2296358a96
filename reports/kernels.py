"""`--report kernels`: each step, the bytes that it moves, and why it wasn't fused with its neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ..analysis.liveness import data_read_by
from ..devices import Device
from ..dialects.npu.core.graphs import is_root
from ..dialects.npu.dims.typical import TYPICAL_SIZE
from ..dialects.npu.ops import KernelOp
from ..dialects.npu.rewrite.kernels import inline_kernels
from ..dialects.npu.support.text import count, printable
from ..passes.fit.partition.plan import typical_bytes
from ..passes.kernels.form import form_kernels
from ..passes.kernels.forming.graph import Graph, why_on_host
from ..passes.kernels.forming.grouping import Grouping
from ..passes.kernels.forming.order import Group
from ..passes.kernels.steps import node_names, static_shape, steps_in
from . import Report
from .host import op_label

_NODES_SHOWN = 3
_ALLOWED = "the rules allow it, but npu-form-kernels leaves existing kernels as they are"


@dataclass
class Step:
    """One step of a function, as the JSON report lists it."""

    step: int
    engine: str
    nodes: list[str]
    ops: list[str]
    bytes_read: int
    bytes_written: int
    bytes_unfused: int
    """What the step's nodes would read and write if each were a step of its own."""
    why_on_host: str | None
    not_fused: list[dict[str, int | str]] = field(default_factory=list[dict[str, int | str]])
    """For each earlier neighbour, its `step` and `why` the two aren't one kernel."""


def kernels_report(module: ModuleOp, device: Device) -> Report:
    """The report on the steps that `module` has, or would have after `npu-form-kernels`."""
    functions: dict[str, list[Step]] = {}
    lines: list[str] = []
    for function in module.clone().ops:
        if isinstance(function, FuncOp) and is_root(function):
            form_kernels(function, device)
            operations = steps_in(function.body.block)
            is_exact = all(static_shape(value) is not None for op in operations for value in _moved_by(op))
            steps = functions[function.sym_name.data] = _steps(function, operations, device)
            lines += _lines(f"@{function.sym_name.data} on {device.name}", steps)
            lines += [] if is_exact else [f"Each size that isn't fixed counts as {TYPICAL_SIZE}."]
    data = {
        "device": device.name,
        "nominal_size": TYPICAL_SIZE,
        "functions": {
            name: {"totals": _totals(steps), "steps": list(map(asdict, steps))}
            for name, steps in functions.items()
        },
    }
    return Report("\n".join(map(printable, lines)) or "kernels: the module has no public function", data)


def _moved_by(op: Operation) -> list[SSAValue]:
    return [*data_read_by(op), *op.results]


def _steps(function: FuncOp, operations: Sequence[Operation], device: Device) -> list[Step]:
    """A step for each of `operations`. The kernels of `function` are opened, to ask the rules about them."""
    steps = [_step(index, op, device) for index, op in enumerate(operations)]
    step_of = {inner: step for step, op in zip(steps, operations) for inner in _ops_of(op)}
    inline_kernels(function)
    graph = Graph(function.body.block, device)
    parts = groupby(graph.nodes, lambda node: id(step_of.get(node.op, node)))
    grouping = Grouping(graph, [list(nodes) for _, nodes in parts])
    for group in grouping.groups():
        step = step_of.get(group.nodes[0].op)
        if step is None or step.why_on_host:
            continue
        step.bytes_unfused = sum(
            sum({read.value: read.bytes for read in node.reads}.values())
            + sum(map(graph.bytes_of, node.op.results))
            for node in group.nodes
        )
        for other in _earlier_neighbours(grouping, group):
            if neighbour := step_of.get(other.nodes[0].op):
                room = (
                    "that step is on the host" if neighbour.why_on_host else grouping.room_for(other, group)
                )
                step.not_fused.append(
                    {"step": neighbour.step, "why": room if isinstance(room, str) else _ALLOWED}
                )
    return steps


def _ops_of(step: Operation) -> Sequence[Operation]:
    return step.nodes if isinstance(step, KernelOp) else [step]


def _step(index: int, op: Operation, device: Device) -> Step:
    read, written = sum(map(typical_bytes, set(data_read_by(op)))), sum(map(typical_bytes, op.results))
    why = None if isinstance(op, KernelOp) else why_on_host(op, device)
    labels = [op_label(inner).removeprefix("npu.") for inner in _ops_of(op)]
    return Step(
        index, "host" if why else "device", node_names(op), labels, read, written, read + written, why
    )


def _earlier_neighbours(grouping: Grouping, group: Group) -> list[Group]:
    """The groups that `group` reads from, and those whose product has the same left operand."""
    siblings = (grouping.group_of[sibling] for node in group.nodes for sibling in node.siblings)
    neighbours = {*grouping.sources(group), *siblings}
    return sorted((other for other in neighbours if other.place < group.place), key=lambda other: other.place)


def _totals(steps: Sequence[Step]) -> dict[str, int]:
    return {
        "steps": len(steps),
        "host_steps": sum(step.engine == "host" for step in steps),
        "bytes_moved": sum(step.bytes_read + step.bytes_written for step in steps),
        "bytes_unfused": sum(step.bytes_unfused for step in steps),
    }


def _lines(title: str, steps: Sequence[Step]) -> Iterator[str]:
    totals = _totals(steps)
    yield (
        f"{title}: {count(len(steps), 'step')}, {totals['host_steps']} on the host; "
        f"{totals['bytes_moved']:,} bytes moved, {totals['bytes_unfused']:,} without fusion"
    )
    for step in steps:
        moved = f"reads {step.bytes_read:,} bytes, writes {step.bytes_written:,}"
        yield f"step {step.step} ({step.engine}) {moved}: {' '.join(step.ops)}"
        rest = len(step.nodes) - _NODES_SHOWN
        more = f", and {rest} more, which --report-json lists" if rest > 1 else ""
        yield f"  nodes: {', '.join(step.nodes[:_NODES_SHOWN] if more else step.nodes)}{more}"
        if step.why_on_host:
            yield f"  on the host: {step.why_on_host}"
        yield from (f"  not with step {entry['step']}: {entry['why']}" for entry in step.not_fused)
