"""npu-analyze-loads."""

from dataclasses import dataclass
from functools import cached_property

from xdsl.ir import Attribute, Operation

from ...devices import Device, load_device
from ...dialects.npu.inference import Inference
from ...dialects.npu.loads.attributes import AccessAttr, PlanAttr
from ...dialects.npu.loads.discontinuity import access_of
from ...dialects.npu.ops.load import LoadOp
from ...dialects.npu.rewrite.driver import sweep
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.tensors.types import spec_of
from ..base import NpuPass
from .planner import plan_copy

__all__ = ["AnalyzeLoadsPass", "plan_copy"]


@dataclass
class AnalyzeLoad(Pattern):
    """load(x, layout) -> load(x, layout, access, plan)

    The plan is added only for a device.
    """

    roots = (LoadOp,)

    device: Device | None

    def rewrite(self, op: LoadOp, edit: Editor) -> None:
        layout = op.declared_layout
        try:
            found: dict[str, Attribute] = {"access": AccessAttr(access_of(layout))}
            if self.device is not None:
                found["plan"] = PlanAttr(plan_copy(layout, spec_of(op.result.type).dtype, self.device))
        except NpuError as error:
            raise error.at(op) from None
        if any(op.properties.get(name) != attribute for name, attribute in found.items()):
            op.properties.update(found)
            edit.rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class AnalyzeLoadsPass(NpuPass):
    """Says of each `npu.load` how contiguous it is, and which kind of copy it needs, in its `access`.

    - `device`: a chip's name or TOML file. Each load then also gets a `plan`: its tile, descriptor and
      loops within that chip's limits. A pass that changes a load's type or sizes drops its plan.
    """

    name = "npu-analyze-loads"

    device: str | None = None

    @cached_property
    def _pattern(self) -> AnalyzeLoad:
        return AnalyzeLoad(None if self.device is None else load_device(self.device))

    def apply_to_graph(self, graph: Operation) -> None:
        sweep(graph, (self._pattern,), Inference())
