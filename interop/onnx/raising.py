"""Recognises the dialect's own ops in what ONNX spells with several nodes."""

from xdsl.ir import Operation

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import INNER_NAMES, producer
from ...dialects.npu.dtypes import I64
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.support.locations import Origin
from .inner_notes import keep_inner_notes
from .notes import strings_attr


def _inner_names(absorbed: list[Operation]) -> list[str]:
    """The node name and the value name of each op in turn, for export to give back."""
    origins = [Origin.of(op.location) for op in absorbed]
    return [name for node, values, _ in origins for name in (node or "", next(iter(values), ""))]


class RaisePack(Pattern):
    """concat(unsqueeze(a, axis), unsqueeze(b, axis), …, axis) -> pack(a, b, …, axis)"""

    roots = (ops.ConcatOp,)

    def rewrite(self, op: ops.ConcatOp, edit: Editor) -> None:
        rank = edit.facts[op.result].rank
        sources: list[ops.UnsqueezeOp] = []
        for source in map(producer, op.values):
            if not isinstance(source, ops.UnsqueezeOp):
                return
            if len(axes := edit.facts[source.axes].ints or ()) != 1:
                return
            if axes[0] != op.axis and (rank is None or (axes[0] - op.axis) % rank):
                return
            sources.append(source)
        pack = edit.add_op(ops.PackOp, [source.data for source in sources], {"axis": op.axis})
        pack.attributes[INNER_NAMES] = strings_attr(_inner_names([*sources]))
        keep_inner_notes(pack, sources)
        edit.replace(op, pack.result)


class RaiseRank(Pattern):
    """size(shape(x)) -> cast(rank(x), i64)"""

    roots = (ops.SizeOp,)

    def rewrite(self, op: ops.SizeOp, edit: Editor) -> None:
        shape = producer(op.input)
        if isinstance(shape, ops.ShapeOp) and shape.start == 0 and shape.end is None:
            rank = edit.add_op(ops.RankOp, [shape.input], {})
            rank.attributes[INNER_NAMES] = strings_attr(_inner_names([shape]))
            keep_inner_notes(rank, [shape, op])
            edit.replace(op, edit.insert(ops.CastOp.of(rank.result, I64)).result)


RAISING_PATTERNS = (RaisePack(), RaiseRank())
