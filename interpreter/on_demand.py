"""Runs a function only as far as the next value that is asked for, so that two can run in step."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ..dialects.npu.core.graphs import captured_values, input_defaults, input_names, producer
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import RUNNABLE, Array
from ..dialects.npu.support.errors import NpuError, RunError
from ..dialects.npu.tensors.containers import OptionalType
from ..dialects.npu.tensors.data import TensorData
from ..dialects.npu.tensors.types import dtype_of
from .containers import is_held_container
from .inputs import as_container, as_dtype, bind_sizes
from .machine import OpRunner


def values_read(op: Operation) -> list[SSAValue]:
    """The operands of `op` that carry data, and the values that its regions capture."""
    operands = op.inputs if isinstance(op, NpuOp) else op.operands
    return [value for value in (*operands, *captured_values(op)) if value is not None]


def is_constant(op: Operation | None) -> bool:
    """Whether `op` is a constant."""
    return isinstance(op, NpuOp) and op.is_constant


class OnDemand:
    """One run of `function`, from which each of the `wanted` values is taken once for each time it is listed.

    A value is held only until its last reader has run and it has been taken. Weights are read for each use.
    An op that fails takes with it only the values that depend on it. Raises RunError if `inputs` don't fit.
    """

    def __init__(self, function: FuncOp, inputs: Mapping[str, Any], wanted: Iterable[SSAValue]) -> None:
        if len(function.body.blocks) != 1:
            raise RunError("can't be run: its body must be one block", function)
        self._held: dict[SSAValue, Array | NpuError] = {}
        self._defaults: dict[SSAValue, TensorData | None] = dict(zip(function.args, input_defaults(function)))
        self._runner = OpRunner(self._bind(function, inputs))
        self._waiting: dict[Operation, int] = {}
        self._readers = Counter(wanted)
        for position, op in reversed(list(enumerate(function.body.block.ops))):
            if not is_constant(op) and any(self._readers[result] for result in op.results):
                self._waiting[op] = position
                self._readers.update(values_read(op))

    def _bind(self, function: FuncOp, inputs: Mapping[str, Any]) -> dict[str, int]:
        """Hold the given inputs, and return the sizes that they give to the named dimensions."""
        bound: dict[str, tuple[SSAValue, Any]] = {}
        for name, argument in zip(input_names(function), function.args):
            if is_held_container(dtype_of(argument)) and (
                name in inputs or OptionalType.held_by(dtype_of(argument))
            ):
                self._held[argument] = cast("Any", as_container(name, inputs.get(name), dtype_of(argument)))
            elif dtype_of(argument) not in RUNNABLE:
                problem = f"input '{name}' has type {argument.type}, which the interpreter can't hold"
                self._held[argument] = RunError(problem)
            elif name in inputs:
                self._held[argument] = as_dtype(name, inputs[name], dtype_of(argument))
                bound[name] = argument, self._held[argument]
            elif (default := self._defaults[argument]) is None:
                raise RunError(f"input '{name}' is missing; it takes {argument.type}")
            else:
                bound[name] = argument, _shape_only(default.shape)
        return bind_sizes([value for value, _ in bound.values()], [a for _, a in bound.values()], list(bound))

    def take(self, value: SSAValue) -> Array | NpuError:
        """The elements of `value`, or the error that kept it from being computed."""
        for op in self._ops_for(value):
            self._run(op)
        return self._read(value)

    def _ops_for(self, value: SSAValue) -> list[Operation]:
        """The ops that `value` still needs, in order. They no longer count as waiting."""
        positions: dict[Operation, int] = {}
        pending = [value]
        while pending:
            if (op := producer(pending.pop())) is not None and op in self._waiting:
                positions[op] = self._waiting.pop(op)
                pending += values_read(op)
        return sorted(positions, key=positions.__getitem__)

    def _run(self, op: Operation) -> None:
        operands = {value: self._read(value) for value in values_read(op)}
        failure = next((found for found in operands.values() if isinstance(found, NpuError)), None)
        try:
            results = [failure] * len(op.results) if failure else self._runner.run(op, operands)
        except NpuError as error:
            results = [_without_frames(error)] * len(op.results)
        self._held.update((value, found) for value, found in zip(op.results, results) if self._readers[value])

    def _read(self, value: SSAValue) -> Array | NpuError:
        self._readers[value] -= 1
        if value in self._held:
            return self._held[value] if self._readers[value] else self._held.pop(value)
        try:
            if (op := producer(value)) is not None:
                return self._runner.run(op, {})[op.results.index(value)]
            default = self._defaults[value]
            assert default is not None
            return default.array()
        except NpuError as error:
            return _without_frames(error)


def _shape_only(shape: tuple[int, ...]) -> Array:
    """An array of this shape that takes no memory."""
    return np.broadcast_to(False, shape)


def _without_frames(error: NpuError) -> NpuError:
    """`error`, without the stack frames through which it would keep arrays alive."""
    error.__context__ = None
    return error.with_traceback(None)
