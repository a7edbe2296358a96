"""The rules that all elementwise ops share."""

from abc import ABC
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from ...core.op import NpuOp
from ...dims import Dim, Expr
from ...dtypes import BOOL, F32, F64, INDEX, Array, DType
from ...inference import MAX_TRACKED_ELEMENTS, Fact, Inference, Ratio, Solver, reads_data

SYMBOLIC_DTYPES = INDEX | {BOOL, F32, F64}
"""The element types that can carry a size unchanged."""

_EXACT_IN_F32 = 2**24
_LARGEST_DENOMINATOR = 1024


class ElementwiseOp(NpuOp, ABC):
    """Broadcasts its operands as NumPy does and works on each element alone."""

    gives_boolean: ClassVar[bool] = False
    """The result is i1, whatever the operands are."""
    wraps_exactly: ClassVar[bool] = False
    """The rule in `on_sizes` still holds where integers overflow."""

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
            item = None
            if None not in row and self._holds_for_data(row, operands[-1].dtype, result.dtype):
                has_ratio = any(isinstance(element, Ratio) for element in row)
                item = self.on_ratios(*row) if has_ratio else self.on_sizes(facts, operands[-1].dtype, *row)
            if item is None and result.dtype not in INDEX:
                return None
            items.append(facts.unknown_value() if item is None else item)
        return Fact.of_items(result.dtype, shape, items)

    def _holds_for_data(self, row: Sequence[object], source: DType, target: DType) -> bool:
        """Whether arithmetic on sizes is exact for `row`.

        Sizes are small, but an integer read from a tensor may have overflowed, or not fit another type.
        """
        read = [item for item in row if isinstance(item, Expr) and reads_data(item)]
        if not read:
            return True
        fits = not target.is_float and (target is BOOL or target.holds(source))
        may_have_wrapped = any(item.kind == "sum" and item.high - item.low > 1 for item in read)
        return fits and (self.wraps_exactly or not may_have_wrapped)


class UfuncOp(ElementwiseOp, ABC):
    """An elementwise op whose kernel is the NumPy `function`."""

    function: np.ufunc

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
