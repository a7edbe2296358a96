"""Keeps the tensors between a function's steps in one byte buffer, at planned offsets."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from xdsl.ir import Operation, SSAValue

from ..dialects.npu.dtypes import Array
from ..dialects.npu.support.errors import RunError
from ..dialects.npu.tensors.types import shape_text, spec_of

_POISON = 0xFF
"""Bytes that read as NaN in a float, and as -1 or the largest value in an integer."""

_Runner = Callable[[Any, Sequence[Any]], Sequence[Any]]


class _Buffer(Protocol):
    @property
    def offset(self) -> int: ...
    @property
    def bytes(self) -> int: ...
    @property
    def last_step(self) -> int: ...


class Layout(NamedTuple):
    """What running takes from a memory plan."""

    arena_bytes: int
    steps: Sequence[Operation]
    buffers: Sequence[_Buffer]
    offsets: Mapping[SSAValue, int]
    in_place: Collection[SSAValue]


class Arena:
    """One real buffer, in which every byte that the plan calls free is poisoned.

    Only steps write to it. The result of a view, or of a Concat without a copy, is whatever is at its offset.
    """

    def __init__(self, layout: Layout) -> None:
        try:
            self._memory = np.full(layout.arena_bytes, _POISON, np.uint8)
        except (MemoryError, ValueError):
            raise RunError(f"can't allocate the planned arena of {layout.arena_bytes:,} bytes") from None
        self._layout = layout
        self._dying: dict[Operation, list[_Buffer]] = {step: [] for step in layout.steps}
        for buffer in layout.buffers:
            # What is live at the last step may hold a part of an output.
            if buffer.last_step < len(layout.steps) - 1:
                self._dying[layout.steps[buffer.last_step]].append(buffer)

    def runner(self, op: Operation, run: _Runner) -> _Runner:
        """`run`, changed so that the results of `op` are in the arena where the plan has them there."""
        tensors = [self._tensor(result) for result in op.results]
        if op in self._dying:
            return lambda frame, operands: self._run_step(op, tensors, lambda: run(frame, operands))
        if tensors and all(tensor is not None for tensor in tensors):
            return lambda frame, operands: tensors
        return run

    def detached(self, value: Any) -> Any:
        """`value`, or a copy of it if it has bytes in the arena. A sequence may hold such tensors too."""
        if isinstance(value, list):
            return list(map(self.detached, cast("list[Any]", value)))
        is_inside = isinstance(value, np.ndarray) and np.may_share_memory(cast("Array", value), self._memory)
        return cast("Any", value.copy() if is_inside else value)

    def _tensor(self, value: SSAValue) -> Array | None:
        """The array that `value` is in the arena. None if it is outside, or a view of undeclared shape."""
        offset = self._layout.offsets.get(value)
        if offset is None:
            return None
        dtype, shape = spec_of(value.type)
        sizes = [size for size in shape or () if isinstance(size, int)]
        if shape is None or len(sizes) != len(shape):
            return None
        end = offset + math.prod(sizes) * dtype.numpy.itemsize
        return self._memory[offset:end].view(dtype.numpy).reshape(sizes)

    def _run_step(
        self, op: Operation, tensors: Sequence[Array | None], compute: Callable[[], Sequence[Any]]
    ) -> list[Any]:
        # A device may write a result before it has read the operands, so an overlap must show here too.
        for value, tensor in zip(op.results, tensors):
            if tensor is not None and value not in self._layout.in_place:
                start = self._layout.offsets[value]
                self._memory[start : start + tensor.nbytes] = _POISON
        results = list(map(self.detached, compute()))
        for index, tensor in enumerate(tensors):
            if tensor is None:
                continue
            if results[index].shape != tensor.shape:
                found, planned = shape_text(results[index].shape), shape_text(tensor.shape)
                raise RunError(f"gave a result of shape {found}, but the memory plan has room for {planned}")
            tensor[...], results[index] = results[index], tensor
        for buffer in self._dying[op]:
            self._memory[buffer.offset : buffer.offset + buffer.bytes] = _POISON
        return results
