"""Adding 0.0 changes one number: -0.0 becomes 0.0. That shows only where something divides by it."""

from xdsl.dialects.func import ReturnOp
from xdsl.ir import Operation, SSAValue

from ...dialects.npu import NPU, ops
from ...dialects.npu.core.graphs import is_root, ops_in
from ...dialects.npu.ops.common.shape_reader import ShapeReaderOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.matching import either_order, forward, is_filled_with, number_in
from ...dialects.npu.rewrite.pattern import Pattern

_BLIND = (ops.ExpOp, ops.SoftmaxOp, ops.SigmoidOp, ops.CosOp, ops.AbsOp, ShapeReaderOp)
"""The ops that give the same result for 0.0 and -0.0."""
_PASS_SIGN_ON = frozenset(NPU.operations) - {ops.OpaqueOp, ops.ReciprocalOp}
"""The ops in which a zero's sign reaches only the sign of a zero, but for a divisor or a power's base."""


class DropAddedZero(Pattern):
    """x + 0.0 -> x

    The sum turns -0.0 into 0.0, so it goes only where that can change nothing but the sign of a zero in the
    outputs: nothing may divide by the result, for one.
    """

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
        passes_sign_on = type(op) in _PASS_SIGN_ON and not op.regions and op.results
        if not passes_sign_on or not telling.isdisjoint(op.results):
            telling.update(op.operands)
        elif isinstance(op, ops.DivOp):
            telling.add(op.b)
        elif isinstance(op, ops.PowOp) and not (number_in(op.y) or 0) > 0:
            telling.add(op.x)
    return harmless
