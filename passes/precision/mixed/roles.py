"""Finds the values that need more than a rounded copy, by what they are made of and what reads them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from ....analysis.estimates import floats_among, is_cast
from ....analysis.ranges import Range
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.numerics import Numerics
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import BF16, F32, DType
from ....dialects.npu.ops.cast import CastOp
from ....dialects.npu.ops.common.elementwise import ElementwiseOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.ops.opaque import CompositeOp
from ....dialects.npu.tensors.types import dtype_of, is_tensor_cast
from ..casts.values import reachable

_LARGE_ANGLE = 16
"""From here on, fp16 is off by up to a hundredth of a radian."""


def numerics_of(op: Operation | None) -> Numerics:
    """What `op` declares. Of other dialects' ops only `tensor.cast` is understood."""
    if isinstance(op, NpuOp):
        return op.numerics
    return CastOp.numerics if op is not None and is_tensor_cast(op) else NpuOp.numerics


def _moves_data(op: Operation) -> bool:
    return isinstance(op, NpuOp) and op.moves_data


def _is_matrix(op: Operation) -> bool:
    return isinstance(op, NpuOp) and op.precision == "matrix"


def _behind(start: Iterable[SSAValue], passes: Callable[[Operation], bool]) -> set[SSAValue]:
    """The floats in `start`, and those that they are computed from by ops that `passes` accepts."""

    def sources(value: SSAValue) -> Iterable[SSAValue]:
        op = producer(value)
        if op is None or not passes(op):
            return ()
        # The second operand of a CastLike gives only its type.
        return floats_among(op.operands[:1] if is_cast(op) else op.operands)

    return reachable(floats_among(start), sources)


def masks_of(op: CompositeOp) -> list[SSAValue]:
    """The operands of `op` that reach the scores of a softmax in its body other than through a matrix op."""
    body = op.regions[0].block
    scores = (inner.operands[0] for inner in body.ops if numerics_of(inner).normalizes_scores)
    added = _behind(scores, _passes_elements_on)
    return [value for value, argument in zip(op.operands, body.args) if argument in added]


def _passes_elements_on(op: Operation) -> bool:
    """Whether the elements of each float operand of `op` show in its results, without a matrix product."""
    return not (_is_matrix(op) or isinstance(op, CompositeOp))


class Roles:
    """The parts that the values of one graph play, such as divisor, angle or position."""

    def __init__(self, ops: Sequence[Operation], narrow: DType) -> None:
        self._ops = [op for op in ops if isinstance(op, NpuOp)]
        self._narrow = narrow
        self._from_inputs: dict[SSAValue, bool] = {}
        self.counts: set[SSAValue] = set()
        """Integers of any size held as floats, such as positions, and their multiples."""
        for op in ops:
            if self._gives_counts(op):
                self.counts.update(floats_among(op.results))
        operands = {op: op.steep_operand for op in self._ops}
        steep = {op: value for op, value in operands.items() if value is not None and dtype_of(value) is F32}
        self.near_zero = _behind(steep.values(), lambda op: numerics_of(op).guards_zero or _moves_data(op))
        """Values whose smallest elements matter, because something divides by them or takes a logarithm."""
        self._steep: list[Operation] = [op for op, value in steep.items() if constant_data(value) is None]

    def is_from_inputs(self, value: SSAValue) -> bool:
        """Whether `value` is made of the floats of an input, with no matrix op in between."""
        if value not in self._from_inputs:
            self._from_inputs[value] = None in map(producer, _behind([value], _passes_elements_on))
        return self._from_inputs[value]

    def _gives_counts(self, op: Operation) -> bool:
        numerics = numerics_of(op)
        if numerics.makes_positions:
            return True
        if is_cast(op) and (source := dtype_of(op.operands[0])).is_integer:
            return not self._narrow.holds(source) and constant_data(op.operands[0]) is None
        if self.counts.isdisjoint(op.operands) or not (numerics.keeps_whole_numbers or _moves_data(op)):
            return False
        return all(value in self.counts or constant_data(value) for value in floats_among(op.operands))

    def delicate_ops(self, observed: Mapping[SSAValue, Range]) -> dict[Operation, str]:
        """The ops in patterns where a rounding error grows without bound, each with what it does."""
        found = dict.fromkeys(self._steep, "divides by, or takes the root or logarithm of, a computed value")

        def mark(values: Iterable[SSAValue], what: str, *, even_matrix_ops: bool = False) -> None:
            for op in map(producer, values):
                if op is not None and (even_matrix_ops or not _is_matrix(op)):
                    found.setdefault(op, what)

        guarded = (value for value in self.near_zero if numerics_of(producer(value)).guards_zero)
        mark(guarded, "guards a divisor, a root or a logarithm against zero")
        for op in self._ops:
            if op.numerics.is_periodic or op.numerics.is_discrete:
                found.setdefault(op, "turns a small rounding error into a large one")
        angles = _behind((op.operands[0] for op in self._ops if op.numerics.is_periodic), self._keeps_errors)
        mark(angles, "computes an angle")
        large_angles = (
            value for value in angles if value in observed and observed[value].peak > _LARGE_ANGLE
        )
        mark(large_angles, "computes an angle", even_matrix_ops=True)
        exact = _behind(self._exact_operands(), self._keeps_errors)
        mark(exact, "computes a size, an index or something else that is rounded or compared exactly")
        scores = _behind((op.operands[0] for op in self._ops if op.numerics.normalizes_scores), _moves_data)
        sums = (value for value in scores if numerics_of(producer(value)).adds)
        mark(sums, "adds a mask or a bias to the scores of a softmax")
        if self._narrow is BF16:
            # Near 1, bf16 has steps of 1/256, which leave nothing of the tail of a GELU.
            mark(self._cancelling(), "is part of a sum that cancels, as 1 + erf(x)")
        return found

    def _cancelling(self) -> Iterator[SSAValue]:
        """Each result of a saturating op that is added to a constant, and that sum."""
        for op in self._ops:
            if op.numerics.adds and any(map(constant_data, op.operands)):
                for value in op.operands:
                    if numerics_of(producer(value)).saturates:
                        yield from (value, op.result)

    def _keeps_errors(self, op: Operation) -> bool:
        """Whether a rounding error in an operand of `op` counts as one in its result."""
        if _is_matrix(op):
            return not self.counts.isdisjoint(op.operands)
        return isinstance(op, ElementwiseOp) or _moves_data(op) or numerics_of(op).accumulates or is_cast(op)

    def _exact_operands(self) -> Iterator[SSAValue]:
        """The values that are rounded, compared for equality, or read as sizes or indices."""
        for op in self._ops:
            if op.numerics.is_discrete:
                yield from op.operands
            elif is_cast(op) and dtype_of(op.result).is_integer:
                yield op.operands[0]
            elif op.numerics.has_exact_parameters:
                yield from (v for i, v in enumerate(op.inputs) if v and not op.input_field(i).shared)
