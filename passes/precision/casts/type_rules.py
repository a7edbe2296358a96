"""Asks an op's own rule what becomes of its results when operands change their element type."""

from collections.abc import Collection, Hashable

from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import DType
from ....dialects.npu.inference import Fact, Inference
from ....dialects.npu.ops.control import yielded
from ....dialects.npu.ops.opaque import CompositeOp
from ....dialects.npu.support.errors import OpError
from ....dialects.npu.tensors.types import dtype_of
from .composites import body_with
from .placement import Choice


class TypeRules:
    """Tells which results follow their operands into another type. The answers are cached by kind of op."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[DType, ...] | None] = {}

    def choice(self, op: NpuOp, operands: Collection[int], dtype: DType) -> Choice | None:
        """What changes along with `operands`, counted among `op.operands`. None if `op` refuses `dtype`."""
        if not operands or (op.regions and not isinstance(op, CompositeOp)):
            return None
        chosen = set(operands)
        given = [dtype if index in chosen else dtype_of(value) for index, value in enumerate(op.operands)]
        key = type(op), len(op.results), *op.properties.items(), *given, *map(dtype_of, op.results)
        if isinstance(op, CompositeOp):
            body = body_with(op, given[: len(given) - len(op.tokens)])
            self._known[key] = body and tuple(map(dtype_of, yielded(body)))
        elif key not in self._known:
            self._known[key] = _result_dtypes(op, given)
        if (inferred := self._known[key]) is None:
            return None
        changed = tuple(r.index for r, new in zip(op.results, inferred) if new is not dtype_of(r))
        return Choice(tuple(operands), changed) if all(inferred[i] is dtype for i in changed) else None


def _result_dtypes(op: NpuOp, operands: list[DType]) -> tuple[DType, ...] | None:
    """The element types of the results of `op` for these operand types, or None if `op` refuses them."""
    facts, remaining = Inference(), iter(operands)
    # Some rules need their operands' ranks; a branch that can't run may have sizes that don't fit.
    known = [None if value is None else facts[value].retyped(next(remaining)) for value in op.inputs]
    for attempt in (known, [fact and Fact(fact.dtype, None) for fact in known]):
        try:
            return tuple(fact.dtype for fact in op.apply_rule(facts, attempt))
        except OpError:
            continue
    return None
