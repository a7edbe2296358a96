"""`--report memory`: the arena, its lower bound, and what is live at the peak."""

from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import OpResult, SSAValue

from ..devices import Device
from ..dialects.npu.core.graphs import MEMORY_PLAN, is_root
from ..dialects.npu.ops import KernelOp
from ..dialects.npu.support.locations import Origin, source_name
from ..dialects.npu.support.text import count, printable
from ..passes.kernels.form import form_kernels
from ..passes.kernels.memory.plan import Buffer, MemoryPlan, memory_plan
from ..passes.kernels.memory.planner import plan_memory
from ..passes.kernels.steps import node_names
from . import Report, table

_BUFFERS_SHOWN = 20


def memory_report(module: ModuleOp, device: Device | None) -> Report:
    """The report on the plan that each public function has, or would get.

    A function without one is planned on a copy, with kernels if there is a `device`.
    """
    functions: dict[str, dict[str, Any]] = {}
    for function in module.clone().ops:
        if not (isinstance(function, FuncOp) and is_root(function)):
            continue
        if MEMORY_PLAN not in function.attributes:
            if device is not None:
                form_kernels(function, device)
            plan_memory(function, device)
        plan = memory_plan(function)
        assert plan is not None
        functions[function.sym_name.data] = _data(plan)
    text = "\n".join(_text(name, data) for name, data in functions.items())
    return Report(text or "memory: the module has no public function", {"functions": functions})


def _name(value: SSAValue) -> str:
    """The ONNX name of a tensor, or else the best name for the op that gives it."""
    assert isinstance(value, OpResult)
    if isinstance(value.op, KernelOp) and isinstance(inner := value.op.yielded[value.index], OpResult):
        value = inner
    names = Origin.of(value.op.location).values[value.index :]
    hint = value.name_hint and f"%{value.name_hint}"
    return next(iter(names), None) or hint or source_name(value.op)


def _entry(buffer: Buffer) -> dict[str, Any]:
    entry = buffer._asdict()
    return entry | {"values": list(map(_name, buffer.values))}


def _data(plan: MemoryPlan) -> dict[str, Any]:
    live = plan.live_bytes
    bound = max(live, default=0)
    peak = None
    if bound:
        step = live.index(bound)
        held = [buffer for buffer in plan.buffers if buffer.first_step <= step <= buffer.last_step]
        held.sort(key=lambda buffer: -buffer.bytes)
        peak = {"step": step, "nodes": node_names(plan.steps[step]), "buffers": list(map(_entry, held))}
    return {
        "arena_bytes": plan.arena_bytes,
        "lower_bound_bytes": bound,
        "bytes_without_reuse": sum(buffer.bytes for buffer in plan.buffers),
        "alignment": plan.alignment,
        "steps": len(plan.steps),
        "in_place": len(plan.in_place),
        "joins_without_copy": len(plan.joins),
        "live_bytes": live,
        "peak": peak,
        "buffers": list(map(_entry, plan.buffers)),
    }


def _first_of(names: list[str]) -> str:
    return "".join(names[:1]) + (f" and {len(names) - 1} more" if names[1:] else "")


def _text(name: str, data: dict[str, Any]) -> str:
    peak, arena, bound = data["peak"], data["arena_bytes"], data["lower_bound_bytes"]
    if peak is None:
        return printable(f"memory of @{name}: nothing is stored between steps")
    lines = [
        f"memory of @{name}: an arena of {arena:,} bytes, {arena / bound:.2f}x the live peak of {bound:,}",
        f"{count(data['steps'], 'step')}; {count(len(data['buffers']), 'buffer')} of "
        f"{data['bytes_without_reuse']:,} bytes in all, aligned to {data['alignment']}; "
        f"{count(data['in_place'], 'result')} in place; "
        f"{count(data['joins_without_copy'], 'join')} without a copy",
        f"live at the peak, step {peak['step']} ({_first_of(peak['nodes'])}):",
    ]
    rows = [
        (entry["bytes"], entry["offset"], entry["first_step"], entry["last_step"], _first_of(entry["values"]))
        for entry in peak["buffers"]
    ]
    listed = table(("bytes", "offset", "first step", "last step", "tensors"), rows[:_BUFFERS_SHOWN])
    rest = [f"and {count(len(rows) - _BUFFERS_SHOWN, 'smaller buffer')}"] if rows[_BUFFERS_SHOWN:] else []
    return "\n".join([*map(printable, lines), listed, *rest])
