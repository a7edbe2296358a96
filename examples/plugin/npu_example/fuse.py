"""A pass is a set of patterns. The editor keeps names, control edges and signatures right."""

from dataclasses import dataclass

from xdsl.ir import Operation

from xdsl_npu.api import Editor, NpuPass, Pattern, apply_patterns
from xdsl_npu.dialects.npu import MulOp, ReduceSumOp

from .dialect import RowEnergyOp


class SumOfSquares(Pattern):
    roots = (ReduceSumOp,)

    def rewrite(self, op: ReduceSumOp, edit: Editor) -> None:
        square, data = op.data.owner, edit.facts[op.data]
        axes = op.axes and edit.facts[op.axes].ints
        is_last_axis = data.rank and axes in ([-1], [data.rank - 1]) and not op.keepdims
        if is_last_axis and data.dtype.is_float and isinstance(square, MulOp) and square.a is square.b:
            edit.replace(op, edit.add(RowEnergyOp, square.a))


@dataclass(frozen=True)
class FuseSquaresPass(NpuPass):
    """Turns `reduce_sum(x * x)` along the last axis into `example.row_energy`."""

    name = "example-fuse-squares"

    @property
    def is_exact(self) -> bool:
        return False

    def apply_to_graph(self, graph: Operation) -> None:
        apply_patterns(graph, [SumOfSquares()])
