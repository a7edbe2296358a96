"""How much folding may grow a model."""

import math
from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from ...dialects.npu.canonical.known import FREE_BYTES
from ...dialects.npu.core.fields import IntProperty, int_attr
from ...dialects.npu.core.graphs import ops_in
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.inference import Inference
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.tensors.data import INLINE_BYTES

SPENT = "npu.folded_bytes"
"""On a function whose budget ran out: the bytes spent, so that a second run doesn't spend them again."""

_LAST = "_npu_budget"
_LEAST_DEFAULT = 32 * 1024
_MAX_READERS = 64


def result_bytes(op: Operation, facts: Inference) -> int | None:
    """The bytes of those results of `op` that are read. None when a shape isn't static."""
    total = 0
    for result in op.results:
        fact = facts[result]
        if (shape := fact.static_shape) is None:
            return None
        total += math.prod(shape) * fact.dtype.bits // 8 if result.first_use is not None else 0
    return total


class Budget:
    """Counts the bytes that folding adds to one graph's constants, up to `limit` (None for the default)."""

    def __init__(self, graph: Operation, limit: int | None) -> None:
        self._graph = graph
        noted = graph.attributes.get(SPENT)
        self.spent = 0 if noted is None else IntProperty().decode(noted) or 0
        # Counting the constants is spared where no limit could be lower.
        values = [] if limit == 0 else [value for op in ops_in(graph) for value in op.results]
        held = sum(data.nbytes for data in map(constant_data, values) if data is not None)
        self._default = max((held - self.spent) // 100, _LEAST_DEFAULT)
        self._limit = self._default if limit is None else limit
        self._refused: dict[Operation, int] = {}
        self._ran_out = False
        self._divided: set[SSAValue] = set()

    def growth(self, op: Operation, read: Sequence[SSAValue], added: int, facts: Inference) -> int | None:
        """The bytes that replacing `op`, which reads constants, by `added` bytes would spend.

        None if that is past the limit, or would duplicate a weight.
        """
        if added <= FREE_BYTES:
            return 0
        freed = 0
        for value in dict.fromkeys(read):
            data = constant_data(value)
            assert data is not None
            if value in self._divided:
                freed += added
            elif all(use.operation is op or op.is_ancestor(use.operation) for use in value.uses):
                freed += data.nbytes
            elif min(data.nbytes, added) > INLINE_BYTES:
                if not _is_divided(value, data.nbytes, facts):
                    return None
                self._divided.add(value)
                freed += added
        growth = max(added - freed, 0)
        if growth and self.spent + growth > self._limit:
            # The default limit moves a little with the constants, so a near miss counts too.
            self._ran_out |= growth <= 2 * self._limit
            self._refused[op] = growth
            return None
        return growth

    def spend(self, growth: int) -> None:
        """Count the `growth` of a fold that was made."""
        self.spent += growth

    def held_back(self) -> dict[Operation, int]:
        """The ops that were past the limit and are still in the graph, each with the bytes that it needs."""
        return {op: growth for op, growth in self._refused.items() if self._graph.is_ancestor(op)}

    @property
    def is_like_default(self) -> bool:
        """Whether the limit refused no fold, and the default limit would have refused none."""
        return not self._refused and self.spent <= self._default

    def save(self) -> None:
        """Note the bytes spent on the graph, if the budget ran out, and leave it for `last_budget`."""
        vars(self._graph)[_LAST] = self
        if self._ran_out and self.spent:
            self._graph.attributes[SPENT] = int_attr(self.spent)


def last_budget(graph: Operation) -> Budget | None:
    """The budget with which `graph` was last folded, or None if it never was."""
    return vars(graph).get(_LAST)


def _is_divided(weight: SSAValue, size: int, facts: Inference) -> bool:
    """Whether each reader of the weight takes a part of it, and all the parts are no larger than it is."""
    for number, use in enumerate(weight.uses):
        reader = use.operation
        takes_part = isinstance(reader, NpuOp) and reader.moves_data and not reader.needs_runtime
        if number > _MAX_READERS or not takes_part or not all(map(constant_data, reader.operands)):
            return False
        if (part := result_bytes(reader, facts)) is None or (size := size - part) < 0:
            return False
    return True
