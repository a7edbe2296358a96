"""What the commands do for a function with a memory plan. The planner is imported only if there is one."""

from typing import TYPE_CHECKING

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ..dialects.npu.core.graphs import MEMORY_PLAN

if TYPE_CHECKING:
    from ..interpreter.arena import Arena


def planned_functions(module: ModuleOp) -> list[FuncOp]:
    """The functions of `module` that carry a memory plan."""
    return [op for op in module.ops if isinstance(op, FuncOp) and MEMORY_PLAN in op.attributes]


def arena_of(function: FuncOp) -> "Arena | None":
    """An arena to run `function` in, or None if it has no plan. Raises NpuError if the plan doesn't hold."""
    if MEMORY_PLAN not in function.attributes:
        return None
    from .kernels.memory.running import planned_arena

    return planned_arena(function)


def drop_stale_plans(module: ModuleOp) -> list[str]:
    """Remove each plan that no longer holds, and return the names of those functions."""
    if not (functions := planned_functions(module)):
        return []
    from .kernels.memory.plan import drop_plan, holds_plan

    stale = [function for function in functions if not holds_plan(function)]
    for function in stale:
        drop_plan(function)
    return [function.sym_name.data for function in stale]
