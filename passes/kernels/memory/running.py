"""Runs a planned function inside its arena."""

from xdsl.dialects.func import FuncOp

from ....interpreter.arena import Arena, Layout
from .plan import MemoryPlan, memory_plan


def arena_for(plan: MemoryPlan) -> Arena:
    """A new arena, for an `Interpreter` to run the function of `plan` in."""
    return Arena(Layout(plan.arena_bytes, plan.steps, plan.buffers, plan.offsets, plan.in_place))


def planned_arena(function: FuncOp) -> Arena | None:
    """An arena for the plan of `function`, or None without a plan. Raises NpuError if it doesn't hold."""
    plan = memory_plan(function)
    return None if plan is None else arena_for(plan)
