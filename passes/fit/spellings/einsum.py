"""Einsum, as products of two operands at a time."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

from ....dialects.npu import ops
from ....dialects.npu.dims import Dim
from ....dialects.npu.dims.typical import typical
from ....dialects.npu.ops.terms import Size, Term
from ....dialects.npu.rewrite.editor import Editor
from .base import Spelled, Spelling, terms
from .shaping import product, reshaped, sizes_of, transposed

_MAX_BATCH_AXES = 2
"""A MatMul gets at most so many axes before those of its matrices."""


class _Factor(NamedTuple):
    """A tensor with a label for each axis."""

    x: Term
    labels: Sequence[str]

    @property
    def dims(self) -> dict[str, Dim]:
        return dict(zip(self.labels, self.x.fact.shape or ()))

    def sizes(self, labels: Sequence[str]) -> list[Size]:
        """The size of each of `labels`, or 1 for one that the factor lacks."""
        own = dict(zip(self.labels, sizes_of(self.x)))
        return [own.get(label, 1) for label in labels]

    def ordered(self, labels: Sequence[str]) -> Term:
        """The tensor with its axes in the order that they have among `labels`."""
        return transposed(self.x, *(self.labels.index(label) for label in labels if label in self.labels))

    def grouped(self, groups: Sequence[Sequence[str]]) -> Term:
        """The tensor with one axis for each group of labels."""
        x = self.ordered([label for group in groups for label in group])
        if all(len(group) == 1 and group[0] in self.labels for group in groups):
            return x
        return reshaped(x, *(product(self.sizes(group)) for group in groups))

    def summed(self, dropped: Collection[str]) -> "_Factor":
        """The factor summed over the labels in `dropped`."""
        axes = [axis for axis, label in enumerate(self.labels) if label in dropped]
        if not axes:
            return self
        kept = [label for label in self.labels if label not in dropped]
        if all(self.dims[self.labels[axis]] == 1 for axis in axes):
            return _Factor(self.x.apply(ops.SqueezeOp, axes), kept)
        return _Factor(self.x.apply(ops.ReduceSumOp, axes, keepdims=False), kept)


def _diagonal(factor: _Factor) -> _Factor:
    """`factor` with each label once: its diagonal wherever two axes share one."""
    x, labels = factor
    for first, second in combinations(range(len(labels)), 2):
        if labels[first] == labels[second]:
            others = [axis for axis in range(len(labels)) if axis not in (first, second)]
            *rest, size, _ = sizes_of(x := transposed(x, *others, first, second))
            bounds = 0, size * size, len(rest), size + 1
            line = reshaped(x, *rest, size * size).apply(ops.SliceOp, *map(x.build.vector, bounds))
            return _diagonal(_Factor(line, [labels[axis] for axis in (*others, first)]))
    return factor


def _stretched(factor: _Factor, other: _Factor, labels: Collection[str]) -> _Factor:
    """`factor` broadcast against `other` along `labels`."""
    doubtful = [label for label in labels if not isinstance(factor.dims[label], int)]
    if not doubtful:
        return factor
    sizes = other.sizes([label if label in doubtful else "" for label in factor.labels])
    return _Factor(factor.x.apply(ops.ExpandOp, factor.x.build.vector(*sizes)), factor.labels)


def _multiplied(a: _Factor, b: _Factor, needed: Sequence[str]) -> _Factor:
    """The product of two factors, summed over their common labels that aren't `needed`."""
    common = [label for label in a.labels if label in b.labels]
    inner = [label for label in common if label not in needed]
    if not inner:
        labels = [label for label in needed if label in a.labels or label in b.labels]
        groups = [[label] for label in labels]
        return _Factor(a.grouped(groups) * b.grouped(groups), labels)
    last = next((label for label in reversed(needed) if (label in a.labels) != (label in b.labels)), None)
    if last in a.labels and not set(b.labels) <= set(common):
        a, b = b, a
    # A size that isn't known may be 1 in one factor alone.
    unequal = [label for label in common if a.dims[label] != b.dims[label]]
    a, b = _stretched(a, b, unequal), _stretched(b, a, unequal)
    batch = [label for label in needed if label in common]
    left, right = ([label for label in f.labels if label not in common] for f in (a, b))
    batches = [[label] for label in batch] if len(batch) <= _MAX_BATCH_AXES else [batch]
    keeps_rows = not batch and 0 < len(left) <= _MAX_BATCH_AXES + 1
    rows = [[label] for label in left] if keeps_rows else [left]
    result = a.grouped([*batches, *rows, inner]) @ b.grouped([*batches, inner, right])
    if any(len(group) != 1 for group in (*batches, *rows, right)):
        result = reshaped(result, *a.sizes([*batch, *left]), *b.sizes(right))
    return _Factor(result, [*batch, *left, *right])


def _needed(factors: Sequence[_Factor], taken: Collection[int], result: Sequence[str]) -> list[str]:
    """The labels of the result, and then those of the factors other than the `taken` ones."""
    others = (label for index, f in enumerate(factors) if index not in taken for label in f.labels)
    return list(dict.fromkeys([*result, *others]))


def _smallest_pair(factors: Sequence[_Factor], result: Sequence[str]) -> tuple[int, int]:
    """The positions of the two factors whose product has the fewest elements."""

    def elements(pair: tuple[int, int]) -> int:
        dims = factors[pair[0]].dims | factors[pair[1]].dims
        return math.prod(typical(dims[label]) for label in _needed(factors, pair, result) if label in dims)

    return min(combinations(range(len(factors)), 2), key=elements)


class EinsumByMatMul(Spelling):
    """einsum(a, b, …) -> transpose(reshape(matmul(reshape(transpose(a)), reshape(transpose(b))))), …

    A diagonal is a strided slice, a label of one operand alone a `reduce_sum`, and a product that sums
    nothing a `mul`. Of several operands, the two with the smallest product go first.
    """

    roots = (ops.EinsumOp,)

    def spell(self, op: ops.EinsumOp, edit: Editor) -> Spelled:
        operands = terms(edit, *op.data)
        subscripts = op.subscripts([x.rank for x in operands])
        assert subscripts is not None
        result, dtype = subscripts.result, operands[0].dtype
        factors = [_diagonal(_Factor(x, labels)) for x, labels in zip(operands, subscripts.operands)]
        long = {label for factor in factors for label, dim in factor.dims.items() if dim != 1}
        factors = [f.summed({label for label in long if f.dims.get(label) == 1}) for f in factors]
        own = [set(f.labels).difference(_needed(factors, [i], result)) for i, f in enumerate(factors)]
        if len(factors) > 2 or any(own):
            # What lies between two steps may not fit a narrow type although the result does.
            factors = [_Factor(x.widened(), labels) for x, labels in factors]
        factors = [factor.summed(labels) for factor, labels in zip(factors, own)]
        while len(factors) > 1:
            first, second = pair = _smallest_pair(factors, result)
            factors[first] = _multiplied(factors[first], factors[second], _needed(factors, pair, result))
            del factors[second]
        return factors[0].ordered(result).cast(dtype)


SPELLINGS = (EinsumByMatMul(),)
