"""Finds the values that need more than a rounded copy, by what they are made of and what reads them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from ....analysis.estimates import CASTS
from ....analysis.ranges import Range
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import BF16, F32, DType
from ....dialects.npu.ops.common.elementwise import ElementwiseOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.tensors.types import dtype_of


def _named(names: str) -> frozenset[str]:
    return frozenset(f"npu.{name}" for name in names.split())


_COUNTING = CASTS | _named("add sub mul div neg abs min max where clip cum_sum")
_ANGLES = _named("sin cos tan")
_DISCRETE = _named("floor ceil round mod equal range")
_WITH_PARAMETERS = _named("resize one_hot")
_ACCUMULATING = _named("cum_sum reduce_sum resize")
_STEEP_AT_ZERO = _named("log sqrt reciprocal")
_SUMS = _named("add sub")
_SOFTMAXES = _named("softmax log_softmax")
_SATURATING = _named("erf tanh")
_GUARDING = CASTS | _named("add max clip abs sqrt where")
_LARGE_ANGLE = 16
"""From here on, fp16 is off by up to a hundredth of a radian."""


def _moves(op: Operation) -> bool:
    return isinstance(op, NpuOp) and op.moves_data


def _floats(values: Iterable[SSAValue]) -> list[SSAValue]:
    return [value for value in values if dtype_of(value).is_float]


def _behind(start: Iterable[SSAValue], passes: Callable[[Operation], bool]) -> set[SSAValue]:
    """`start`, and the floats that it is computed from by ops that `passes` accepts."""
    found: set[SSAValue] = set()
    pending = _floats(start)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            if (op := producer(value)) is not None and passes(op):
                pending += _floats(op.operands)
    return found


class Roles:
    def __init__(self, ops: Sequence[Operation], narrow: DType) -> None:
        self._ops = ops
        self._narrow = narrow
        self.counts: set[SSAValue] = set()
        """Integers of any size held as floats, such as positions, and their multiples."""
        for op in ops:
            if self._gives_counts(op, narrow):
                self.counts.update(_floats(op.results))
        steep = {op: value for op in ops if (value := _operand_steep_at_zero(op)) is not None}
        self.near_zero = _behind(steep.values(), lambda op: op.name in _GUARDING or _moves(op))
        """Values whose smallest elements matter, because something divides by them or takes a logarithm."""
        self._steep = [op for op, value in steep.items() if constant_data(value) is None]

    def _gives_counts(self, op: Operation, narrow: DType) -> bool:
        if op.name == "npu.range":
            return True
        if op.name in CASTS and (source := dtype_of(op.operands[0])).is_integer:
            return not narrow.holds(source) and constant_data(op.operands[0]) is None
        if self.counts.isdisjoint(op.operands) or not (op.name in _COUNTING or _moves(op)):
            return False
        return all(value in self.counts or constant_data(value) for value in _floats(op.operands))

    def delicate_ops(self, observed: Mapping[SSAValue, Range]) -> dict[Operation, str]:
        """The ops in patterns where a rounding error grows without bound, each with what it does."""
        found = dict.fromkeys(self._steep, "divides by, or takes the root or logarithm of, a computed value")

        def mark(values: Iterable[SSAValue], what: str) -> None:
            for op in map(producer, values):
                if op is not None and not _is_matrix(op):
                    found.setdefault(op, what)

        guarded = (v for v in self.near_zero if (op := producer(v)) and op.name in _GUARDING)
        mark(guarded, "guards a divisor, a root or a logarithm against zero")
        for op in self._ops:
            if op.name in _ANGLES or op.name in _DISCRETE:
                found.setdefault(op, "turns a small rounding error into a large one")
        angles = _behind((op.operands[0] for op in self._ops if op.name in _ANGLES), self._keeps_errors)
        mark(angles, "computes an angle")
        for value in angles:
            if (op := producer(value)) and value in observed and observed[value].peak > _LARGE_ANGLE:
                found.setdefault(op, "computes an angle")
        exact = _behind(self._exact_operands(), self._keeps_errors)
        mark(exact, "computes a size, an index or something else that is rounded or compared exactly")
        scores = _behind((op.operands[0] for op in self._ops if op.name in _SOFTMAXES), _moves)
        sums = (value for value in scores if (op := producer(value)) and op.name in _SUMS)
        mark(sums, "adds a mask or a bias to the scores of a softmax")
        # Near 1, bf16 has steps of 1/256, which leave nothing of the tail of a GELU.
        mark(
            self._cancelling() if self._narrow is BF16 else (), "is part of a sum that cancels, as 1 + erf(x)"
        )
        return found

    def _cancelling(self) -> Iterator[SSAValue]:
        for op in self._ops:
            if op.name in _SUMS and any(map(constant_data, op.operands)):
                for value in op.operands:
                    if (source := producer(value)) is not None and source.name in _SATURATING:
                        yield from (value, op.results[0])

    def _keeps_errors(self, op: Operation) -> bool:
        if _is_matrix(op):
            return not self.counts.isdisjoint(op.operands)
        return isinstance(op, ElementwiseOp) or _moves(op) or op.name in _ACCUMULATING or op.name in CASTS

    def _exact_operands(self) -> Iterator[SSAValue]:
        for op in self._ops:
            if op.name in _DISCRETE:
                yield from op.operands
            elif op.name in CASTS and dtype_of(op.results[0]).is_integer:
                yield op.operands[0]
            elif op.name in _WITH_PARAMETERS and isinstance(op, NpuOp):
                yield from (v for i, v in enumerate(op.inputs) if v and not op.input_field(i).shared)


def _is_matrix(op: Operation) -> bool:
    return isinstance(op, NpuOp) and op.precision == "matrix"


def _operand_steep_at_zero(op: Operation) -> SSAValue | None:
    if op.name == "npu.pow":
        exponent = constant_data(op.operands[1])
        is_steep = exponent is None or Range.of(exponent).low < 1
    else:
        is_steep = op.name in _STEEP_AT_ZERO or op.name == "npu.div"
    value = op.operands[op.name == "npu.div"] if is_steep else None
    return value if value is not None and dtype_of(value) is F32 else None
