"""What mixed precision reads from the body of a composite op, in place of what an op would declare."""

from collections.abc import Iterable, Iterator, Mapping

from xdsl.ir import Operation, SSAValue

from ....analysis.estimates import from_operands
from ....dialects.npu.core.graphs import ops_in
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32, DType
from ....dialects.npu.ops.opaque import CompositeOp
from ....dialects.npu.support.locations import Origin
from ....dialects.npu.tensors.types import dtype_of
from ..casts.composites import body_in


def with_bodies(ops: Iterable[Operation]) -> Iterator[Operation]:
    """`ops`, each composite followed by the ops of its body."""
    for op in ops:
        yield op
        if isinstance(op, CompositeOp):
            yield from with_bodies(ops_in(op))


def precision_of(op: NpuOp, delicate: Mapping[Operation, str]) -> str:
    """`op.precision`. A composite is a matrix op if its body has one, and else as sensitive as its body."""
    if not isinstance(op, CompositeOp):
        return op.precision
    data = from_operands(op)
    inner = [i for i in ops_in(op) if isinstance(i, NpuOp) and not data.isdisjoint(i.results)]
    kinds = {precision_of(i, delicate) for i in inner} | {"sensitive" for i in inner if i in delicate}
    return next((kind for kind in ("matrix", "sensitive") if kind in kinds), "free")


def narrowed_values(op: CompositeOp, narrow: DType) -> list[SSAValue]:
    """The f32 values in the body of `op` but those that stay in f32 when the operands go `narrow`."""
    body = body_in(op, F32, narrow)
    wide = {name for inner in (body.walk() if body else ()) for name in _names_in_f32(inner)}
    inner_ops = (inner for inner in with_bodies(ops_in(op)) if wide.isdisjoint(_names_in_f32(inner)))
    return [result for inner in inner_ops for result in inner.results if dtype_of(result) is F32]


def _names_in_f32(op: Operation) -> list[str]:
    names = Origin.of(op.location).values
    return [name for name, result in zip(names, op.results) if name and dtype_of(result) is F32]
