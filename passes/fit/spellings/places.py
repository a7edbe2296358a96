"""Where the indices of a gather or a scatter point, once the indexed axes of its data are flattened."""

import math
from typing import TypeAlias

import numpy as np

from ....dialects.npu import ops
from ....dialects.npu.dtypes import I32, I64, Array
from ....dialects.npu.inference import normalize_axis
from ....dialects.npu.ops.terms import Size, Term
from ....dialects.npu.rewrite.editor import Editor
from .base import Declined, terms
from .known import known_array
from .shaping import along, count_to, from_front, product, reshaped, size_as, sizes_of, sliced

IndexedOp: TypeAlias = ops.GatherNDOp | ops.GatherElementsOp | ops.ScatterNDOp | ops.ScatterElementsOp


class Places:
    """The indices of `op` as row numbers. A row is what `data` holds at one index of its `leading` axes."""

    def __init__(self, op: IndexedOp, edit: Editor) -> None:
        self.data, self.indices = terms(edit, op.data, op.indices)
        self._facts = edit.facts
        self._batch = op.batch_dims if isinstance(op, ops.GatherNDOp) else 0
        self.axis: int | None = None
        """The axis along which the indices point, or None if they are tuples."""
        if isinstance(op, ops.GatherElementsOp | ops.ScatterElementsOp):
            self.axis = normalize_axis(op.axis, self.data.rank)
            self.leading, self.layout = self.data.rank, sizes_of(self.indices)
        else:
            self.leading = self._batch + self.indices.static_size(-1)
            self.layout = sizes_of(self.indices)[:-1]
        sizes = sizes_of(self.data)
        self.indexed_sizes, self.row_sizes = sizes[: self.leading], sizes[self.leading :]
        self.count = product(self.layout)
        """How many places there are. `layout` is the shape in which the op lists them."""

    def rows(self) -> Term:
        """`data` with its leading axes as one."""
        return reshaped(self.data, product(self.indexed_sizes), *self.row_sizes)

    def known(self) -> Array | None:
        """The row numbers as a vector, or None if they depend on the run."""
        sizes = [size for size in self.indexed_sizes if isinstance(size, int)]
        indices = known_array(self.indices.held, self._facts) if len(sizes) == self.leading else None
        if indices is None:
            return None
        assert isinstance(self.count, int)
        if not self.count or not self.leading:
            return np.zeros(self.count, np.int64)
        if self.axis is None:
            batches = math.prod(sizes[: self._batch])
            owners = np.arange(self.count) // (self.count // batches)
            columns: list[Array] = [owners, *indices.reshape(self.count, indices.shape[-1]).T]
            sizes = [batches, *sizes[self._batch :]]
        else:
            columns = list(np.ix_(*map(range, indices.shape)))
            columns[self.axis] = indices
        for column, size in zip(columns, sizes):
            if (wrong := column[(column < -size) | (column >= size)]).size:
                raise Declined(f"its index {wrong[0]} is out of range for an axis of size {size}")
        return np.ravel(np.ravel_multi_index(columns, sizes, "wrap"))

    def block(self) -> list[range] | None:
        """A range for each leading axis, if the places are known to be all of those rows, in order."""
        if (numbers := self.known()) is None or not numbers.size or not self.leading:
            return None
        sizes = [self.data.static_size(axis) for axis in range(self.leading)]
        ranges: list[range] = []
        for coordinates in np.unravel_index(numbers, sizes):
            used: list[int] = np.unique(coordinates).tolist()
            ranges.append(range(used[0], used[-1] + 1, used[1] - used[0] if len(used) > 1 else 1))
        if math.prod(map(len, ranges)) != numbers.size:
            return None
        in_order = np.ravel(np.ravel_multi_index(np.ix_(*ranges), sizes))
        return ranges if np.array_equal(numbers, in_order) else None

    def computed(self) -> Term:
        """The row numbers as a vector, by arithmetic on the indices."""
        total = product(self.indexed_sizes)
        indices = self.indices.cast(I32 if isinstance(total, int) and total <= I32.info.max else I64)
        numbers = self._of_tuples(indices) if self.axis is None else self._of_elements(indices, self.axis)
        return reshaped(numbers, self.count)

    def _rows_before(self, coordinates: Term, axis: int) -> Term:
        """How many rows lie before each of `coordinates` along `axis`."""
        stride = size_as(product(self.indexed_sizes[axis + 1 :]), coordinates.dtype)
        return coordinates if stride == 1 else coordinates * stride

    def _of_tuples(self, indices: Term) -> Term:
        if not (depth := self.leading - self._batch):
            raise Declined("its indices have no coordinates")
        tuples = reshaped(indices, self.count, depth)
        parts = [
            self._rows_before(from_front(sliced(tuples, {1: range(column, column + 1)}), size), axis)
            for column, (axis, size) in enumerate(list(enumerate(self.indexed_sizes))[self._batch :])
        ]
        numbers = sum(parts[1:], parts[0])
        if (batches := product(self.indexed_sizes[: self._batch])) == 1:
            return numbers
        divisor: Size = max(batches, 1) if isinstance(batches, int) else batches + (batches < 1).cast(I64)
        starts = self._rows_before(count_to(batches, indices, indices.dtype), self._batch - 1)
        return reshaped(numbers, batches, self.count // divisor) + along(starts, 0, 2)

    def _of_elements(self, indices: Term, axis: int) -> Term:
        numbers = self._rows_before(from_front(indices, self.indexed_sizes[axis]), axis)
        for other, size in enumerate(self.layout):
            if other != axis and size != 1:
                starts = self._rows_before(count_to(size, indices, indices.dtype), other)
                numbers = numbers + along(starts, other, self.leading)
        return numbers
