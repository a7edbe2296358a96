"""Reading, writing and finding elements by their positions."""

import math
from abc import ABC
from collections.abc import Sequence

from ...core import intervals
from ...core.fields import BoolProperty, Input, IntProperty, OptionalInput, StringProperty
from ...core.intervals import Estimate
from ...core.numerics import Numerics
from ...core.op import NpuOp
from ...dims import Dim, product
from ...dtypes import ANY, BOOL, I64, INDEX, NUMERIC, Array
from ...inference import UNRANKED, Fact, Inference, Shape, Solver, normalize_axis
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ...support.limits import MAX_RANK
from ...tensors.types import dim_text, shape_text
from ..common.checks import known_count, leaves_remainder, only_item

__all__ = [
    "GatherElementsOp",
    "GatherNDOp",
    "NonZeroOp",
    "OneHotOp",
    "ScatterElementsOp",
    "ScatterNDOp",
    "TriluOp",
]


def _positions(indices: Array, size: int, axis: int) -> Array:
    """`indices` counted from the start of an axis."""
    if not indices.size:
        return indices.astype(np.intp)
    least, most = int(indices.min()), int(indices.max())
    if least < -size or most >= size:
        wrong = least if least < -size else most
        raise RunError(f"index {wrong} is out of range for axis {axis}, which has size {size}")
    positions = indices.astype(np.intp, copy=False)
    return np.where(positions < 0, positions + size, positions) if least < 0 else positions


def _check_elementwise_indices(solver: Solver, data: Shape | None, indices: Shape | None, axis: int) -> None:
    for shape in (data, indices):
        if shape is not None:
            axis = normalize_axis(axis, len(shape))
    if data is None or indices is None:
        return
    if len(data) != len(indices):
        raise OpError(
            f"data and indices must have one rank, but are {shape_text(data)} and {shape_text(indices)}"
        )
    for other, (room, wanted) in enumerate(zip(data, indices)):
        if other != axis and solver.at_least(wanted, room + 1):
            raise OpError(f"indices {shape_text(indices)} reach past data {shape_text(data)} on axis {other}")


def _coordinates(data: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    """Where each index points: its own coordinates, but for the one along `axis`."""
    _check_elementwise_indices(Solver(), data.shape, indices.shape, axis)
    coordinates: list[Array] = list(np.ix_(*map(range, indices.shape)))
    coordinates[axis] = _positions(indices, data.shape[axis], axis % data.ndim)
    return tuple(coordinates)


def _indexed_shape(solver: Solver, data: Shape | None, indices: Shape | None, batch: int = 0) -> Shape | None:
    """The shape of all the slices that the index tuples along the last axis of `indices` select."""
    for what, shape in (("data", data), ("indices", indices)):
        if shape is not None and len(shape) <= batch:
            raise OpError(f"{what} must have rank at least {batch + 1}, but has shape {shape_text(shape)}")
    if data is None or indices is None or not isinstance(depth := solver.resolve(indices[-1]), int):
        return None
    if batch + depth > len(data):
        raise OpError(
            f"an index has {depth} coordinates, but data {shape_text(data)} has room for {len(data) - batch}"
        )
    return (*indices[:-1], *data[batch + depth :])


def _slice_numbers(data: Array, indices: Array, batch: int = 0) -> Array:
    """For each index tuple, the number of its slice in row-major order, counted within its batch."""
    numbers = np.zeros(indices.shape[:-1], np.intp)
    for axis in range(batch, batch + indices.shape[-1]):
        numbers = numbers * data.shape[axis] + _positions(indices[..., axis - batch], data.shape[axis], axis)
    return np.ravel(numbers)


def _as_slices(array: Array, leading: int) -> Array:
    """`array` as a matrix with a row for each index of its `leading` axes."""
    return array.reshape(math.prod(array.shape[:leading]), math.prod(array.shape[leading:]))


class GatherElementsOp(NpuOp):
    """For each index, the element of `data` at the index's own position, but with the index along `axis`."""

    name = "npu.gather_elements"
    data = Input()
    indices = Input(INDEX, shared=False)
    axis = IntProperty(0)
    moves_data = True

    def infer(self, facts: Inference, data: Fact, indices: Fact) -> Fact:
        _check_elementwise_indices(facts, data.shape, indices.shape, self.axis)
        if indices.shape is None and data.shape is not None:
            return data.reshaped(facts.unknowns(len(data.shape), UNRANKED))
        return data.reshaped(indices.shape)

    def compute(self, data: Array, indices: Array) -> Array:
        return data[_coordinates(data, indices, self.axis)]


class GatherNDOp(NpuOp):
    """The slices of `data` at the coordinates that lie along the last axis of `indices`.

    The first `batch_dims` axes are common to both, and each batch is indexed alone.
    """

    name = "npu.gather_nd"
    data = Input()
    indices = Input(INDEX, shared=False)
    batch_dims = IntProperty(0)
    moves_data = True

    def _shape(self, solver: Solver, data: Shape | None, indices: Shape | None) -> Shape | None:
        if self.batch_dims < 0:
            raise OpError(f"batch_dims can't be negative, but is {self.batch_dims}")
        shape = _indexed_shape(solver, data, indices, self.batch_dims)
        if data is not None and indices is not None:
            # onnxruntime shares the tuples out evenly, whatever their shape, so no equality follows.
            batches, tuples = product(data[: self.batch_dims]), product(indices[:-1])
            if leaves_remainder(tuples, batches):
                raise OpError(
                    f"the batches of data {shape_text(data)} and indices {shape_text(indices)} don't match"
                )
        return shape

    def infer(self, facts: Inference, data: Fact, indices: Fact) -> Fact:
        return data.reshaped(self._shape(facts, data.shape, indices.shape))

    def compute(self, data: Array, indices: Array) -> Array:
        self._shape(Solver(), data.shape, indices.shape)
        batch = self.batch_dims
        leading = batch + indices.shape[-1]
        numbers = _slice_numbers(data, indices, batch)
        if batch and numbers.size:
            owners = np.arange(numbers.size) // (numbers.size // math.prod(data.shape[:batch]))
            numbers = numbers + owners * math.prod(data.shape[batch:leading])
        return _as_slices(data, leading)[numbers].reshape(indices.shape[:-1] + data.shape[leading:])


_COMBINERS = {"add": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}
"""The ufunc for each of a scatter's reductions."""


class _ScatterOp(NpuOp, ABC):
    data = Input()
    indices = Input(INDEX, shared=False)
    updates = Input()
    reduction = StringProperty("none", choices=("none", *_COMBINERS, "mean"))

    def estimate_range(self, *operands: Estimate) -> Estimate:
        data, updates = operands
        if self.reduction == "mul":
            # Any number of updates may meet in one place.
            return intervals.hull(data, intervals.mul(data, updates), intervals.FAST_GROWING())
        if self.reduction != "add":
            return intervals.hull(data, updates)
        # On average, so many updates meet in one place.
        terms = max(known_count(self.updates) / known_count(self.data), 1)
        return intervals.add(data, intervals.at_most(intervals.times(updates, terms)))

    def _check_reduction(self, data: Fact) -> None:
        if self.reduction == "mean" and data.dtype is BOOL:
            raise OpError("booleans have no mean")

    def _scatter(self, data: Array, where: tuple[Array, ...], updates: Array) -> Array:
        if self.reduction == "mean":
            return _scatter_mean(data, where, updates)
        result = data.copy()
        if self.reduction == "none":
            result[where] = updates
        else:
            getattr(np, _COMBINERS[self.reduction]).at(result, where, updates)
        return result


def _scatter_mean(data: Array, where: tuple[Array, ...], updates: Array) -> Array:
    counts = np.ones(data.shape, np.int64)
    np.add.at(counts, where, 1)
    if data.dtype.kind == "f":
        # Dividing first keeps a sum of large values from overflowing.
        means = data.astype(np.float64) / counts
        np.add.at(means, where, updates.astype(np.float64) / counts[where])
        return means
    exact = np.dtype(object if data.dtype.itemsize == 8 else np.int64)
    totals = data.astype(exact)
    np.add.at(totals, where, updates.astype(exact))
    return (totals // counts.astype(exact)).astype(data.dtype)


class ScatterElementsOp(_ScatterOp):
    """A copy of `data` with each update at the place that `npu.gather_elements` would read.

    `reduction` combines the updates of a place with what was there. Without one, the last update stays.
    """

    name = "npu.scatter_elements"
    axis = IntProperty(0)

    def infer(self, facts: Inference, data: Fact, indices: Fact, updates: Fact) -> Fact:
        self._check_reduction(data)
        common = facts.unify_shapes(indices.shape, updates.shape, "indices and updates")
        _check_elementwise_indices(facts, data.shape, common, self.axis)
        if data.shape is None and common is not None:
            return data.reshaped(facts.unknowns(len(common), UNRANKED))
        return data.reshaped(data.shape)

    def compute(self, data: Array, indices: Array, updates: Array) -> Array:
        Solver().unify_shapes(indices.shape, updates.shape, "indices and updates")
        return self._scatter(data, _coordinates(data, indices, self.axis), updates)


class ScatterNDOp(_ScatterOp):
    """A copy of `data` with each slice of `updates` at the place that `npu.gather_nd` would read.

    `reduction` combines the updates of a place with what was there. Without one, the last update stays.
    """

    name = "npu.scatter_nd"

    @staticmethod
    def _check(solver: Solver, data: Shape | None, indices: Shape | None, updates: Shape | None) -> None:
        solver.unify_shapes(_indexed_shape(solver, data, indices), updates, "the indexed slices and updates")

    def infer(self, facts: Inference, data: Fact, indices: Fact, updates: Fact) -> Fact:
        self._check_reduction(data)
        self._check(facts, data.shape, indices.shape, updates.shape)
        return data.reshaped(data.shape)

    def compute(self, data: Array, indices: Array, updates: Array) -> Array:
        self._check(Solver(), data.shape, indices.shape, updates.shape)
        slices, new = _as_slices(data, indices.shape[-1]), _as_slices(updates, indices.ndim - 1)
        return self._scatter(slices, (_slice_numbers(data, indices),), new).reshape(data.shape)


class OneHotOp(NpuOp):
    """A new `axis` of size `depth` that holds `values[1]` at each index and `values[0]` elsewhere.

    A negative index counts from the end. One that is out of range marks nothing.
    """

    name = "npu.one_hot"
    indices = Input(NUMERIC, shared=False)
    depth = Input(NUMERIC, shared=False)
    values = Input(ANY)
    axis = IntProperty(-1)
    moves_data = True
    numerics = Numerics(has_exact_parameters=True)

    def _shape(
        self, solver: Solver, indices: Shape | None, depth: Dim, values: Shape | None
    ) -> Sequence[Dim] | None:
        if solver.at_least(-1, depth):
            raise OpError(f"depth can't be negative, but is {dim_text(depth)}")
        if values is not None and (len(values) != 1 or solver.unify(values[0], 2) is None):
            raise OpError(f"values must be [off, on], but has shape {shape_text(values)}")
        if indices is None:
            return None
        axis = normalize_axis(self.axis, len(indices) + 1)
        return (*indices[:axis], depth, *indices[axis:])

    def infer(self, facts: Inference, indices: Fact, depth: Fact, values: Fact) -> Fact:
        return values.reshaped(
            self._shape(facts, indices.shape, only_item(facts, depth, "depth"), values.shape)
        )

    def compute(self, indices: Array, depth: Array, values: Array) -> Array:
        size = int(depth.item())
        self._shape(Solver(), indices.shape, size, values.shape)
        whole = np.expand_dims(indices.astype(np.int64), self.axis)
        classes = np.moveaxis(np.arange(size).reshape((size,) + (1,) * indices.ndim), 0, self.axis)
        return np.where(np.where(whole < 0, whole + size, whole) == classes, values[1:], values[:1])


class TriluOp(NpuOp):
    """Keeps of each matrix what lies on and above diagonal `k`, or on and below it. The rest becomes 0."""

    name = "npu.trilu"
    input = Input()
    k = OptionalInput(INDEX, shared=False)
    upper = BoolProperty(True)
    numerics = Numerics(range_rule=intervals.at_most)

    def infer(self, facts: Inference, input: Fact, k: Fact | None) -> Fact:
        input.require_rank("input", 2, MAX_RANK)
        if k is not None:
            only_item(facts, k, "k")
        return input.reshaped(input.shape)

    def compute(self, input: Array, k: Array | None) -> Array:
        rows, columns = input.shape[-2:]
        diagonals: Array = np.arange(columns, dtype=np.int64) - np.arange(rows, dtype=np.int64)[:, None]
        first = 0 if k is None else k.item()
        return np.where(
            diagonals >= first if self.upper else diagonals <= first, input, np.zeros((), input.dtype)
        )


class NonZeroOp(NpuOp):
    """The coordinates of the elements that aren't 0, in row-major order: one row for each axis."""

    name = "npu.non_zero"
    x = Input()

    def infer(self, facts: Inference, x: Fact) -> Fact:
        reason = UNRANKED if x.shape is None else "ONNX gives a scalar no row, and onnxruntime one"
        rows = x.rank or facts.unknown(reason)
        if x.constant is not None or x.size == 0:
            return Fact(I64, (rows, 0 if x.constant is None else int(np.count_nonzero(x.constant))))
        return Fact(I64, (rows, facts.fresh("it counts the elements that aren't 0")))

    def compute(self, x: Array) -> Array:
        return np.stack(np.nonzero(np.atleast_1d(x)))
