"""Ops that rearrange a tensor as a strided view would."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ... import dims
from ...core.fields import MANY, Input, IntProperty, IntsProperty, OptionalInput
from ...core.op import NpuOp
from ...dims import Dim
from ...dtypes import INDEX, RUNNABLE, Array
from ...inference import UNRANKED, Fact, Inference, Solver, normalize_axes, normalize_axis, reads_data
from ...support.errors import OpError
from ...support.lazy_numpy import np
from ...tensors.types import shape_text
from ..common.checks import leaves_remainder
from ..common.elementwise import is_positive

__all__ = [
    "ExpandOp",
    "FlattenOp",
    "ReshapeOp",
    "SliceOp",
    "SplitOp",
    "SqueezeOp",
    "TransposeOp",
    "UnsqueezeOp",
]

TO_THE_END = 2**31 - 1
"""Exporters write this, or more, for a slice without an end. No size reaches it."""


class ViewOp(NpuOp):
    """The base of the ops whose results could share the memory of `data`."""

    data = Input()
    moves_data = True


class ReshapingOp(ViewOp):
    """The base of the views that keep every element, in order."""

    data = Input(RUNNABLE)


class ReshapeOp(ReshapingOp):
    """The same elements in another shape.

    One entry of `shape` may be -1, for whatever is left. An entry of 0 copies the operand's size,
    unless `allowzero = 1`.
    """

    name = "npu.reshape"
    shape = Input(INDEX, shared=False)
    allowzero = IntProperty(0)

    def infer(self, facts: Inference, data: Fact, shape: Fact) -> Fact:
        shape.require_rank("the shape", 1)
        if (target := facts.entries(shape)) is None:
            return data.reshaped(None)
        if target.count(-1) > 1 or any(isinstance(entry, int) and entry < -1 for entry in target):
            raise OpError(f"the shape {shape_text(target)} may hold one -1 and no other negative size")
        result = [self._size(facts, data, index, entry) for index, entry in enumerate(target)]
        if -1 not in target and not _fills_exactly(facts, data.size, result):
            # At run time a computed entry may be the -1, and is then no size.
            result = [None if size is None or _may_be_minus_one(facts, size) else size for size in result]
        known = [size for size in result if size is not None]
        total, given = data.size, dims.product(known)
        problem = f"can't reshape {shape_text(data.shape)} to {shape_text(target)}"
        rest: Dim | None = None
        if total is not None and len(known) == len(result) and facts.unify(total, given) is None:
            raise OpError(problem)
        # Whatever a lone unknown entry holds, only one size fits, unless the others hold a 0.
        if total is not None and len(known) == len(result) - 1 and (-1 in target or facts.at_least(given, 1)):
            if leaves_remainder(total, given):
                raise OpError(problem)
            rest = facts.resolve(total // given) if given != 0 else None
            if given == 0 and self.allowzero and data.static_shape and all(isinstance(s, int) for s in known):
                rest = _without_zeros(data.static_shape) // _without_zeros(known)
        if -1 in target and not self.allowzero:
            # A size of 0 would leave the -1 open, which runtimes refuse.
            for size in known:
                facts.assume_at_least(size, 1)
        if rest is not None:
            return data.reshaped(rest if size is None else size for size in result)
        reason = "the shape is read from a tensor's elements, or may hold a computed -1"
        return data.reshaped(facts.fresh(reason) if size is None else size for size in result)

    def _size(self, facts: Inference, data: Fact, index: int, entry: Dim) -> Dim | None:
        """The size that `entry` of the shape asks for, or None if it must be worked out from the others."""
        if entry == -1 or (reads_data(entry) and not facts.at_least(entry, 1)):
            return None
        if entry != 0 or self.allowzero:
            return entry
        if data.shape is None:
            return facts.unknown(UNRANKED)
        if index >= len(data.shape):
            raise OpError(
                f"entry {index} of the shape is 0, but {shape_text(data.shape)} has no such axis to copy"
            )
        return data.shape[index]

    def compute(self, data: Array, shape: Array) -> Array:
        target: list[int] = shape.tolist()
        if not self.allowzero:
            target = [size or data.shape[index] for index, size in enumerate(target)]
        if min(target, default=0) < -1:
            raise OpError(f"the shape {target} has a negative size")
        if self.allowzero and -1 in target and 0 in target:
            rest, remainder = divmod(_without_zeros(data.shape), -_without_zeros(target))
            target = [rest if size == -1 and not remainder else size for size in target]
        return data.reshape(target)


def _may_be_minus_one(facts: Inference, entry: Dim) -> bool:
    return not facts.at_least(entry, 0) and not facts.differ(entry, -1)


def _fills_exactly(facts: Inference, total: Dim | None, sizes: Sequence[Dim | None]) -> bool:
    """Whether `sizes` multiply to `total`. Then none is -1, as the product would be negative or undefined."""
    known = [size for size in sizes if size is not None]
    return total is not None and len(known) == len(sizes) and facts.resolve(dims.product(known)) == total


def _without_zeros(sizes: Sequence[Any]) -> int:
    """The product of the sizes other than 0, from which onnxruntime works out a -1 beside a 0."""
    return math.prod(size for size in sizes if size)


class FlattenOp(ReshapingOp):
    """Reshapes to a matrix: the axes before `axis`, and the rest."""

    name = "npu.flatten"
    axis = IntProperty(1)

    def infer(self, facts: Inference, data: Fact) -> Fact:
        if data.shape is None:
            return data.reshaped(facts.unknowns(2, UNRANKED))
        if not -len(data.shape) <= self.axis <= len(data.shape):
            raise OpError(f"axis {self.axis} is out of range for {shape_text(data.shape)}")
        return data.reshaped([dims.product(data.shape[: self.axis]), dims.product(data.shape[self.axis :])])

    def compute(self, data: Array) -> Array:
        return data.reshape(math.prod(data.shape[: self.axis]), math.prod(data.shape[self.axis :]))


class SqueezeOp(ReshapingOp):
    """Removes the given axes, which must have size 1, or else every axis of size 1."""

    name = "npu.squeeze"
    axes = OptionalInput(INDEX, shared=False)

    def infer(self, facts: Inference, data: Fact, axes: Fact | None) -> Fact:
        shape = data.shape
        if shape is None:
            return data
        if axes is None or axes.size == 0:
            decided = all(dim == 1 or facts.differ(dim, 1) for dim in shape)
            return data.reshaped([dim for dim in shape if dim != 1] if decided else None)
        if axes.ints is None:
            removed = axes.size
            reason = "the axes aren't constant"
            return data.reshaped(
                facts.unknowns(len(shape) - removed, reason) if isinstance(removed, int) else None
            )
        chosen = {normalize_axis(axis, len(shape)) for axis in axes.ints}
        for axis in sorted(chosen):
            if facts.unify(shape[axis], 1) is None:
                raise OpError(f"can't remove axis {axis} of {shape_text(shape)}: its size isn't 1")
        return data.reshaped(dim for axis, dim in enumerate(shape) if axis not in chosen)

    def compute(self, data: Array, axes: Array | None) -> Array:
        if axes is None or not axes.size:
            return data.squeeze()
        return data.squeeze(tuple({normalize_axis(axis, data.ndim) for axis in axes.ravel().tolist()}))


class UnsqueezeOp(ReshapingOp):
    """Inserts axes of size 1 at the given positions of the result."""

    name = "npu.unsqueeze"
    axes = Input(INDEX, shared=False)

    def infer(self, facts: Inference, data: Fact, axes: Fact) -> Fact:
        added = axes.size
        if data.shape is None or not isinstance(added, int):
            return data.reshaped(None)
        if axes.ints is None:
            return data.reshaped(facts.unknowns(len(data.shape) + added, "the axes aren't constant"))
        shape = list(data.shape)
        for axis in sorted(normalize_axes(axes.ints, len(shape) + added)):
            shape.insert(axis, 1)
        return data.reshaped(shape)

    def compute(self, data: Array, axes: Array) -> Array:
        return np.expand_dims(data, axes.ravel().tolist())


class TransposeOp(ViewOp):
    """Axis `i` of the result is axis `perm[i]` of the operand. By default the axes are reversed."""

    name = "npu.transpose"
    data = Input(RUNNABLE)
    perm = IntsProperty().optional()

    def order(self, rank: int) -> tuple[int, ...]:
        """`perm`, or its default for this rank."""
        return tuple(reversed(range(rank))) if self.perm is None else self.perm

    def infer(self, facts: Inference, data: Fact) -> Fact:
        shape = data.shape
        if shape is None:
            if self.perm is None:
                return data
            shape = facts.unknowns(len(self.perm), UNRANKED)
        order = self.order(len(shape))
        if sorted(order) != list(range(len(shape))):
            raise OpError(f"perm {list(order)} must hold each axis of {shape_text(shape)} once")
        return data.reshaped(shape[axis] for axis in order)

    def compute(self, data: Array) -> Array:
        return data.transpose(self.perm)


class ExpandOp(ViewOp):
    """Broadcasts `data` against `shape`."""

    name = "npu.expand"
    shape = Input(INDEX, shared=False)

    def infer(self, facts: Inference, data: Fact, shape: Fact) -> Fact:
        shape.require_rank("the shape", 0, 1)
        if (target := facts.entries(shape)) is None:
            return data.reshaped(None)
        return data.reshaped(facts.broadcast_shapes(data.shape, [facts.as_size(entry) for entry in target]))

    def compute(self, data: Array, shape: Array) -> Array:
        return np.broadcast_to(data, np.broadcast_shapes(data.shape, tuple(shape.ravel().tolist())))


class Window(NamedTuple):
    """The indices that a slice takes from one axis. `first` means nothing where `length` is 0."""

    first: Dim
    length: Dim
    step: Dim


def slice_window(solver: Solver, size: Dim, start: Dim, end: Dim, step: Dim) -> Window | None:
    """What a slice takes from an axis, or None if its direction is unknown or its length too intricate."""
    try:
        return _window(solver, size, start, end, step)
    except dims.ExpressionTooLarge:
        return None


def _window(solver: Solver, size: Dim, start: Dim, end: Dim, step: Dim) -> Window | None:
    def from_front(index: Dim) -> Dim:
        if isinstance(index, int) and abs(index) >= TO_THE_END:
            return size if index > 0 else -1
        return index + size * is_positive(solver, -index)

    begin, stop = from_front(start), from_front(end)
    if solver.at_least(step, 0):
        stop = solver.minimum(stop, size)
        first = solver.maximum(begin, 0)
        span = stop - first if first in (0, begin) else solver.minimum(stop - begin, stop)
        return Window(first, dims.ceildiv(solver.maximum(span, 0), step), step)
    if not solver.at_least(0, step):
        return None
    first = size - 1 if start == -1 else solver.minimum(solver.maximum(begin, 0), size - 1)
    # onnxruntime reads the largest integer as "to the end" in this direction too.
    stop = -1 if end in (TO_THE_END, 2**63 - 1) else solver.maximum(stop, -1)
    return Window(first, dims.ceildiv(solver.maximum(first - stop, 0), -step), step)


class SliceOp(ViewOp):
    """Takes `starts[i]:ends[i]:steps[i]` along `axes[i]`. Indices past either end are clamped."""

    name = "npu.slice"
    starts = Input(INDEX, shared=False)
    ends = Input(INDEX, shared=False)
    axes = OptionalInput(INDEX, shared=False)
    steps = OptionalInput(INDEX, shared=False)

    @staticmethod
    def bounds(
        solver: Solver,
        rank: int,
        starts: Fact,
        ends: Fact,
        axes: Fact | None = None,
        steps: Fact | None = None,
    ) -> dict[int, tuple[Dim, Dim, Dim]] | None:
        """Start, end and step by axis. None when the axes aren't known."""
        lengths = {f.size for f in (starts, ends, axes, steps) if f is not None and isinstance(f.size, int)}
        if len(lengths) > 1:
            raise OpError("starts, ends, axes and steps must have the same length")
        if not lengths or (axes is not None and axes.ints is None):
            return None
        (length,) = lengths
        assert isinstance(length, int)
        chosen = normalize_axes(range(length) if axes is None else axes.ints or (), rank)
        columns = [
            [1] * length if fact is None else fact.items or [solver.unknown_value() for _ in chosen]
            for fact in (starts, ends, steps)
        ]
        if 0 in columns[2]:
            raise OpError("a step can't be 0")
        return dict(zip(chosen, zip(*columns)))

    def infer(self, facts: Inference, data: Fact, starts: Fact, ends: Fact, *rest: Fact | None) -> Fact:
        if data.shape is None:
            return data
        bounds = self.bounds(facts, len(data.shape), starts, ends, *rest)
        if bounds is None:
            return data.reshaped(facts.fresh("the axes to slice aren't constant") for _ in data.shape)
        shape = list(data.shape)
        for axis, limits in bounds.items():
            window = slice_window(facts, shape[axis], *limits)
            reason = "the step's sign is unknown, or the bounds are too intricate"
            shape[axis] = facts.fresh(reason) if window is None else window.length
        return data.reshaped(shape)

    def compute(
        self, data: Array, starts: Array, ends: Array, axes: Array | None, steps: Array | None
    ) -> Array:
        chosen = range(starts.size) if axes is None else axes.tolist()
        strides: Sequence[int] = [1] * starts.size if steps is None else steps.tolist()
        index = [slice(None)] * data.ndim
        for axis, start, end, step in zip(chosen, starts.tolist(), ends.tolist(), strides, strict=True):
            if step < 0:
                start = max(start, -data.shape[axis])
                end = None if end in (TO_THE_END, 2**63 - 1) else end
            index[axis] = slice(start, end, step)
        return data[(*index, ...)]


class SplitOp(ViewOp):
    """Cuts `data` along `axis` into parts of the sizes in `split`.

    Without `split` the parts are equal; with `num_outputs`, the last may be smaller.
    """

    name = "npu.split"
    split = OptionalInput(INDEX, shared=False)
    axis = IntProperty(0)
    num_outputs = IntProperty().optional()
    result_range = (1, MANY)

    def _even_parts(self, size: Dim) -> list[Dim]:
        number = len(self.results)
        if self.num_outputs is None:
            if leaves_remainder(size, number):
                raise OpError(f"a size of {size} can't be split into {number} equal parts")
            return [size // number] * number
        part = dims.ceildiv(size, number)
        return [part] * (number - 1) + [size - part * (number - 1)]

    def infer(self, facts: Inference, data: Fact, split: Fact | None) -> list[Fact]:
        number = len(self.results)
        listed = None if split is None or split.size == 0 else split
        for what, given in (
            ("num_outputs", self.num_outputs),
            ("the length of split", listed and listed.size),
        ):
            if isinstance(given, int) and given != number:
                raise OpError(f"{what} is {given}, but there are {number} results")
        if data.shape is None:
            return [data] * number
        axis = normalize_axis(self.axis, len(data.shape))
        if listed is None:
            parts = self._even_parts(data.shape[axis])
        else:
            parts = [
                facts.as_size(part) for part in listed.items or [facts.unknown_value() for _ in self.results]
            ]
            facts.equal(sum(parts), data.shape[axis], f"the sum of the parts and the size of axis {axis}")
        return [data.reshaped((*data.shape[:axis], part, *data.shape[axis + 1 :])) for part in parts]

    def compute(self, data: Array, split: Array | None) -> list[Array]:
        size = data.shape[self.axis]
        parts = np.array(self._even_parts(size)) if split is None or not split.size else split
        if parts.sum() != size or parts.min() < 0 or parts.size != len(self.results):
            raise OpError(f"a size of {size} can't be split into {parts.tolist()}")
        return np.split(data, np.cumsum(parts[:-1]), self.axis)
