"""Adding 0.0 changes one number: -0.0 becomes 0.0. That shows only where something divides by it."""

from xdsl.dialects.func import ReturnOp
from xdsl.ir import Operation, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import is_root, ops_in
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.ops.common.shape_reader import ShapeReaderOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.matching import either_order, forward, is_filled_with, number_in
from ...dialects.npu.rewrite.pattern import Pattern

_BLIND = (ops.ExpOp, ops.SoftmaxOp, ops.SigmoidOp, ops.CosOp, ops.AbsOp, ShapeReaderOp)


class DropAddedZero(Pattern):
    roots = (ops.AddOp,)

    def __init__(self, graph: Operation) -> None:
        self._graph = graph

    def start_sweep(self) -> None:
        self._harmless: set[SSAValue] | None = None

    def rewrite(self, op: ops.AddOp, edit: Editor) -> None:
        for value, other in either_order(op):
            if is_filled_with(other, 0.0):
                if self._harmless is None:
                    self._harmless = _harmless_zeros(self._graph)
                if op.result in self._harmless and forward(op, value, edit):
                    return


def _harmless_zeros(graph: Operation) -> set[SSAValue]:
    """The values in which a zero's sign can change nothing but the sign of a zero in the outputs."""
    harmless: set[SSAValue] = set()
    telling: set[SSAValue] = set()
    for op in reversed(ops_in(graph)):
        harmless.update(result for result in op.results if result not in telling)
        if isinstance(op, _BLIND) or (isinstance(op, ReturnOp) and is_root(graph)):
            continue
        if isinstance(op, ops.AddOp) and any(map(number_in, op.operands)):
            continue
        is_ours = isinstance(op, NpuOp) and op.name.startswith("npu.") and not op.regions and op.results
        if (
            not is_ours
            or isinstance(op, ops.OpaqueOp | ops.ReciprocalOp)
            or not telling.isdisjoint(op.results)
        ):
            telling.update(op.operands)
        elif isinstance(op, ops.DivOp):
            telling.add(op.b)
        elif isinstance(op, ops.PowOp) and not (number_in(op.y) or 0) > 0:
            telling.add(op.x)
    return harmless
