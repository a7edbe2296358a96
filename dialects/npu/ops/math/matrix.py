"""Matrix products, and the determinant."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...core import intervals
from ...core.fields import BoolProperty, FloatProperty, Input, OptionalInput, StringProperty, VariadicInput
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dims import Dim
from ...dtypes import FLOAT, NUMERIC, Array, widen
from ...inference import UNRANKED, Fact, Inference, Shape, Solver
from ...support.errors import OpError
from ...support.lazy_numpy import np
from ...support.limits import MAX_RANK
from ...support.text import count, quote
from ...tensors.types import dim_text, shape_text
from ..common.checks import check_arrays

__all__ = ["DetOp", "EinsumOp", "GemmOp", "MatMulOp"]


def matmul_shape(solver: Solver, a: Shape | None, b: Shape | None) -> Shape | None:
    """The shape of `numpy.matmul`. None is an unknown rank."""
    if a == () or b == ():
        raise OpError("a scalar can't be multiplied as a matrix; both operands must have rank 1 or more")
    if a is None or b is None:
        return None
    inner, *columns = b[-2:]
    solver.equal(a[-1], inner, f"the inner sizes of {shape_text(a)} and {shape_text(b)}")
    batch = solver.broadcast_shapes(a[:-2], b[:-2]) or ()
    return (*batch, *a[-2:-1], *columns)


def matmul(a: Array, b: Array) -> Array:
    """`numpy.matmul`, which by itself would make one BLAS call for each matrix of `a`."""
    if a.ndim > 2 and b.ndim == 2:
        rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
        return np.matmul(rows, b).reshape(*a.shape[:-1], b.shape[1])
    return np.matmul(a, b)


class MatMulOp(NpuOp):
    """The matrix product over the last two axes, as `numpy.matmul`: the others broadcast."""

    name = "npu.mat_mul"
    a = Input(NUMERIC)
    b = Input(NUMERIC)
    precision = "matrix"
    numerics = Numerics(sums_products=True)

    def infer(self, facts: Inference, a: Fact, b: Fact) -> Fact:
        return a.reshaped(matmul_shape(facts, a.shape, b.shape))

    def compute(self, a: Array, b: Array) -> Array:
        return matmul(a, b)


class GemmOp(NpuOp):
    """`alpha * a @ b + beta * c`, where `b` is a matrix and `c` broadcasts to the product.

    `transA` and `transB` first swap the last two axes of `a` and `b`. With `beta = 0`, `c` is ignored.
    """

    name = "npu.gemm"
    a = Input(NUMERIC)
    b = Input(NUMERIC)
    c = OptionalInput(NUMERIC)
    alpha = FloatProperty(1.0)
    beta = FloatProperty(1.0)
    transA = BoolProperty(False)
    transB = BoolProperty(False)
    precision = "matrix"
    numerics = Numerics(sums_products=True)

    def infer(self, facts: Inference, a: Fact, b: Fact, c: Fact | None) -> Fact:
        b.require_rank("b", 2)
        left = a.shape
        if left is not None and self.transA:
            left = (*left[:-2], *reversed(left[-2:]))
        right = b.shape or tuple(facts.unknowns(2, "the rank of b is unknown"))
        shape = matmul_shape(facts, left, right[::-1] if self.transB else right)
        if shape is not None and c is not None and c.shape is not None:
            pairs = [(x, y) for x, y in zip(c.shape[::-1], shape[::-1]) if facts.differ(x, 1)]
            if len(c.shape) > len(shape) or any(facts.unify(x, y) is None for x, y in pairs):
                raise OpError(
                    f"c has shape {shape_text(c.shape)}, which doesn't broadcast to {shape_text(shape)}"
                )
        return a.reshaped(shape)

    def compute(self, a: Array, b: Array, c: Array | None) -> Array:
        if b.ndim != 2:
            raise OpError(f"b must have rank 2, but has shape {shape_text(b.shape)}")
        result = matmul(a.mT if self.transA and a.ndim > 1 else a, b.T if self.transB else b)
        if self.alpha != 1:
            result = result * self.alpha
        if c is None or self.beta == 0:
            return result
        return result + np.broadcast_to(c if self.beta == 1 else c * self.beta, result.shape)


_ELLIPSIS = "..."
_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")


class Subscripts(NamedTuple):
    """A label for each axis of an Einsum. Those under an ellipsis are "-1" for the last, "-2" and so on."""

    operands: list[list[str]]
    result: list[str]


def _labels(term: str, spare: int) -> list[str]:
    """A label for each axis of `term`, whose ellipsis stands for `spare` axes."""
    before, ellipsis, after = term.partition(_ELLIPSIS)
    return [*before, *map(str, range(-spare if ellipsis else 0, 0)), *after]


class EinsumOp(NpuOp):
    """A sum of products in Einstein's notation, as `numpy.einsum`. An axis of size 1 broadcasts."""

    name = "npu.einsum"
    data = VariadicInput(NUMERIC)
    equation = StringProperty()
    precision = "matrix"
    numerics = Numerics(sums_products=True)

    def _terms(self, operand_count: int) -> tuple[list[str], str]:
        """The equation's term for each operand, and that for the result."""
        left, arrow, result = self.equation.replace(" ", "").partition("->")
        terms = left.split(",")
        for term in (*terms, result):
            if not _TERM.fullmatch(term):
                raise OpError(f"the term {quote(term)} must be letters and at most one '...'")
        if len(terms) != operand_count:
            raise OpError(
                f"the equation has {count(len(terms), 'term')} for {count(operand_count, 'operand')}"
            )
        uses = Counter(filter(str.isalpha, left))
        if not arrow:
            once = sorted(letter for letter, times in uses.items() if times == 1)
            return terms, (_ELLIPSIS if _ELLIPSIS in left else "") + "".join(once)
        for letter in filter(str.isalpha, result):
            if letter not in uses:
                raise OpError(f"the result's label '{letter}' is in no operand")
            if result.count(letter) > 1:
                raise OpError(f"the result has the label '{letter}' twice")
        return terms, result

    def subscripts(self, ranks: Sequence[int | None]) -> Subscripts | None:
        """The equation spelled out. None when an unknown rank hides the result's."""
        terms, result = self._terms(len(ranks))
        spares: list[int] = []
        for index, (term, rank) in enumerate(zip(terms, ranks)):
            spare = 0 if rank is None else rank - len(term.replace(_ELLIPSIS, ""))
            if spare < 0 or (spare and _ELLIPSIS not in term):
                raise OpError(f"the term {quote(term)} doesn't fit operand {index}, which has rank {rank}")
            spares.append(spare)
        if _ELLIPSIS not in result:
            if any(spares):
                raise OpError("the operands have axes under '...', so the result needs '...' too")
        elif any(rank is None and _ELLIPSIS in term for term, rank in zip(terms, ranks)):
            return None
        return Subscripts(list(map(_labels, terms, spares)), _labels(result, max(spares)))

    def infer(self, facts: Inference, *data: Fact) -> Fact:
        subscripts = self.subscripts([fact.rank for fact in data])
        if subscripts is None:
            return data[0].reshaped(None)
        shapes = [
            facts.unknowns(len(labels), UNRANKED) if fact.shape is None else fact.shape
            for fact, labels in zip(data, subscripts.operands)
        ]
        extents = _extents(facts, subscripts, shapes)
        return data[0].reshaped(extents[label] for label in subscripts.result)

    def compute(self, *data: Array) -> Array:
        subscripts = self.subscripts([array.ndim for array in data])
        assert subscripts is not None
        extents = _extents(Solver(), subscripts, [array.shape for array in data])
        numbers = {label: number for number, label in enumerate(extents)}
        arguments: list[Any] = []
        for array, labels in zip(data, subscripts.operands):
            # NumPy's BLAS path can't broadcast, so an axis that stretches is left out.
            kept = [label for label, size in zip(labels, array.shape) if size == extents[label]]
            stretched = tuple(axis for axis, label in enumerate(labels) if label not in kept)
            arguments += [array.squeeze(stretched), [numbers[label] for label in kept]]
        arguments.append([numbers[label] for label in subscripts.result])
        return np.einsum(*arguments, optimize=len(data) > 1)


def _extents(solver: Solver, subscripts: Subscripts, shapes: Sequence[Sequence[Dim]]) -> dict[str, Dim]:
    """The size that each label stands for, after broadcasting."""
    extents: dict[str, Dim] = {}
    for index, (labels, shape) in enumerate(zip(subscripts.operands, shapes)):
        own: dict[str, Dim] = {}
        for label, dim in zip(labels, shape):
            own[label] = solver.equal(own.get(label, dim), dim, f"the sizes of '{label}' in operand {index}")
        for label, dim in own.items():
            before = extents.get(label, 1)
            try:
                extents.update(zip((label,), solver.broadcast_shapes((before,), (dim,)) or ()))
            except OpError:
                written = label if label.isalpha() else _ELLIPSIS
                raise OpError(
                    f"'{written}' has size {dim_text(dim)} in operand {index}, "
                    f"but {dim_text(before)} in an earlier one"
                ) from None
    return extents


class DetOp(NpuOp):
    """The determinant of each square matrix in the last two axes."""

    name = "npu.det"
    x = Input(FLOAT)
    precision = "sensitive"
    numerics = Numerics(range_rule=intervals.FAST_GROWING, accumulates=True)

    def infer(self, facts: Inference, x: Fact) -> Fact:
        x.require_rank("'x'", 2, MAX_RANK)
        if x.shape is None:
            return x.reshaped(None)
        facts.equal(x.shape[-2], x.shape[-1], "the rows and the columns of 'x'")
        return x.reshaped(x.shape[:-2])

    def runtimes_agree(self, x: Array) -> bool:
        return bool(np.isfinite(widen(x)).all())

    def compute(self, x: Array) -> Array:
        check_arrays(self, x)
        return np.linalg.det(x)
