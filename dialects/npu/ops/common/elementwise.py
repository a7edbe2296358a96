"""The rules that all elementwise ops share."""

from abc import ABC
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, ClassVar

from ...core.op import NpuOp
from ...dims import Dim
from ...dtypes import BOOL, INDEX, Array, DType
from ...inference import MAX_TRACKED_ELEMENTS, SYMBOLIC_DTYPES, Fact, Inference, Ratio, Solver, holds_exactly
from ...support.lazy_numpy import Ufunc, np

_EXACT_IN_F32 = 2**24
_LARGEST_DENOMINATOR = 1024


class ElementwiseOp(NpuOp, ABC):
    """Broadcasts its operands as NumPy does and works on each element alone."""

    gives_boolean: ClassVar[bool] = False
    """The result is i1, whatever the operands are."""
    may_overflow: ClassVar[bool] = True
    """False if what `on_sizes` gives always fits the type, as when it is one of the operands."""

    def result_dtype(self, operands: Sequence[Fact]) -> DType:
        """The element type of the result: by default that of the first operand."""
        return BOOL if self.gives_boolean else operands[0].dtype

    def on_sizes(self, facts: Inference, dtype: DType, *items: Any, **unused: Any) -> Dim | Ratio | None:
        """One result element from symbolic operand elements, or None. `dtype` is the last operand's."""
        return None

    def on_ratios(self, *items: Any, **unused: Any) -> Dim | Ratio | None:
        """`on_sizes` where an operand is a Ratio."""
        return None

    def infer(self, facts: Inference, *operands: Fact | None) -> Fact:
        given = [fact for fact in operands if fact is not None]
        result = Fact(self.result_dtype(given), facts.broadcast_shapes(*(fact.shape for fact in given)))
        if any(fact.value is None for fact in given) or all(fact.constant is not None for fact in given):
            return result
        return self._follow_elements(facts, given, result) or result

    def _follow_elements(self, facts: Inference, operands: Sequence[Fact], result: Fact) -> Fact | None:
        """`result` with its symbolic elements worked out, or None if they can't be."""
        shape = result.static_shape
        if shape is None or np.prod(shape) > MAX_TRACKED_ELEMENTS:
            return None
        if not all(fact.dtype in SYMBOLIC_DTYPES for fact in (*operands, result)):
            return None
        columns: list[list[Dim | Ratio | None]] = []
        for fact in operands:
            assert fact.value is not None
            elements = np.broadcast_to(fact.value, shape).ravel().tolist()
            columns.append([exact_item(element) for element in elements])
        items: list[Dim | Ratio] = []
        for row in zip(*columns):
            item = None if None in row else self._exact_result(facts, row, operands[-1].dtype, result.dtype)
            if item is None and result.dtype not in INDEX:
                return None
            items.append(facts.unknown_value() if item is None else item)
        return Fact.of_items(result.dtype, shape, items)

    def _exact_result(
        self, facts: Inference, row: Sequence[object], source: DType, target: DType
    ) -> Dim | Ratio | None:
        """One result element, or None unless the op is proved to give it without wrapping or rounding."""
        has_ratio = any(isinstance(element, Ratio) for element in row)
        item = self.on_ratios(*row) if has_ratio else self.on_sizes(facts, source, *row)
        if item is None or target is BOOL or not self.may_overflow:
            return item
        return item if holds_exactly(facts, target, item) else None


class UfuncOp(ElementwiseOp, ABC):
    """An elementwise op whose kernel is the NumPy `function`."""

    function: ClassVar[Ufunc]

    def compute(self, *operands: Array) -> Array:
        return self.function(*operands)


def exact_item(element: Any) -> Dim | Ratio | None:
    """`element` as an integer, a size or a Ratio, or None if that would round it."""
    if not isinstance(element, float):
        return int(element) if isinstance(element, bool) else element
    if not abs(element) <= _EXACT_IN_F32:
        return None
    fraction = Fraction(element)
    if fraction.denominator == 1:
        return fraction.numerator
    is_simple = fraction.denominator <= _LARGEST_DENOMINATOR
    return Ratio(fraction.numerator, fraction.denominator) if is_simple else None


def truncated_quotient(solver: Solver, a: Dim, b: Dim) -> Dim | None:
    """`a / b` rounded toward zero, or None if the sign of `b` is unknown."""
    if b == 0 or not (solver.at_least(b, 0) or solver.at_least(0, b)):
        return None
    if not solver.at_least(b, 0):
        a, b = -a, -b
    return solver.maximum(a, 0) // b - solver.maximum(-a, 0) // b


def is_positive(solver: Solver, dim: Dim) -> Dim:
    """1 where `dim > 0`, else 0."""
    return 1 if solver.at_least(dim, 1) else solver.minimum(solver.maximum(dim, 0), 1)


def is_nonzero(solver: Solver, dim: Dim) -> Dim:
    """1 where `dim != 0`, else 0."""
    return 1 if solver.differ(dim, 0) else solver.minimum(solver.maximum(dim, -dim), 1)
