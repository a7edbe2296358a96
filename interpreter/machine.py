"""Runs ops in order, dropping each value after its last use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import SymbolTable

from ..dialects.npu.core.graphs import captured_values, input_names, output_names
from ..dialects.npu.core.op import KERNEL_ERRORS, NpuOp
from ..dialects.npu.dtypes import Array
from ..dialects.npu.ops.common.container_op import ContainerOp
from ..dialects.npu.support.errors import LimitError, NpuError, RunError, UnrunnableError
from ..dialects.npu.support.limits import MAX_NESTING
from ..dialects.npu.support.progress import counted
from ..dialects.npu.tensors.types import shape_text, spec_of
from .arena import Arena
from .containers import arrays_in
from .inputs import bind_inputs, bind_sizes


class Observer:
    """Watches a run: override the methods for what you want to see. Terminators aren't reported."""

    def entered(self, block: Block, arguments: Sequence[Any]) -> None:
        """A function's body or a region begins."""

    def starting(self, op: Operation, operands: Sequence[Any]) -> None:
        """`op` is about to run. `operands` holds None for a token or a skipped operand."""

    def finished(self, op: Operation, operands: Sequence[Any], results: Sequence[Any]) -> None:
        """`op` has run, and gave `results`."""

    def freed(self, value: SSAValue, array: Any) -> None:
        """Nothing will read `value` again."""


def contiguous(array: Array | None) -> Array | None:
    """`array` in row-major order, copied only if need be. A skipped operand stays None."""
    return None if array is None else np.asarray(array, order="C")


class _Step(NamedTuple):
    """One op of a block: how to run it, and the values that it reads, writes and is the last to use."""

    op: Operation
    run: Callable[[_Frame, Sequence[Any]], Sequence[Any]]
    # Values go by their ids, which hash several times faster than they do.
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    frees: tuple[SSAValue, ...]


class Interpreter:
    """Runs one function, as often as wanted. The function must not change in between.

    Ops run in the order of the text, which the verifier has shown to honour data and control edges.
    With `keep_weights`, weights are read once rather than on each run. With `reproducible`, each operand
    is made contiguous first, because NumPy's order of summation, and so its rounding, depends on strides.
    With an `arena`, the tensors between the function's steps are kept in that one buffer.
    """

    def __init__(
        self,
        function: FuncOp,
        *,
        keep_weights: bool = False,
        reproducible: bool = False,
        seed: int = 0,
        arena: Arena | None = None,
    ) -> None:
        self.function = function
        self._program = Program(keep_weights, reproducible, arena=arena)
        self._arena = arena
        self._seed = seed

    def run(self, inputs: Mapping[str, Any], observer: Observer | None = None) -> dict[str, Array]:
        """The outputs by name. Raises RunError, which names the input or the op at fault.

        A sequence is a list of arrays, and an empty optional is None.
        """
        return dict(zip(output_names(self.function), self.run_in_order(inputs, observer)))

    def run_in_order(self, inputs: Mapping[str, Any], observer: Observer | None = None) -> list[Array]:
        """The outputs in the function's order. Otherwise as `run`."""
        arguments = bind_inputs(self.function, inputs)
        frame = _Frame(self._program, observer, np.random.default_rng(self._seed), {}, 0)
        with np.errstate(all="ignore"):
            outputs = frame.call(self.function, arguments)
        return outputs if self._arena is None else self._arena.detached(outputs)


class Program:
    """The steps of each block, worked out on first use. With `portable`, ops fail where runtimes disagree."""

    def __init__(
        self,
        keep_weights: bool = False,
        reproducible: bool = False,
        portable: bool = False,
        arena: Arena | None = None,
    ) -> None:
        self._arena = arena
        self._portable = portable
        self._keep_weights = keep_weights
        self._reproducible = reproducible
        self._steps: dict[Block, list[_Step]] = {}

    def steps(self, block: Block) -> list[_Step]:
        """A step for each op of `block` but its terminator."""
        if (steps := self._steps.get(block)) is None:
            *ops, terminator = block.ops
            local = {*block.args, *(result for op in ops for result in op.results)}
            live = set(terminator.operands)
            # Finding the runners in order makes an error name the first op that can't be run.
            runners = list(map(self.runner, ops))
            if self._arena is not None:
                runners = list(map(self._arena.runner, ops, runners))
            steps = self._steps[block] = []
            for op, runner in zip(reversed(ops), reversed(runners)):
                touched = dict.fromkeys((*op.results, *op.operands, *captured_values(op)))
                frees = tuple(value for value in touched if value in local and value not in live)
                live.update(touched)
                operands = op.inputs if isinstance(op, NpuOp) else op.operands
                reads, writes = tuple(map(id, operands)), tuple(map(id, op.results))
                steps.append(_Step(op, runner, reads, writes, frees))
            steps.reverse()
        return steps

    def runner(self, op: Operation) -> Callable[[_Frame, Sequence[Any]], Sequence[Any]]:
        """The function that computes the results of `op` from a frame and the operands."""
        if isinstance(op, NpuOp):
            if op.needs_runtime:
                return op.run
            if op.is_constant and self._keep_weights:
                results = op.evaluate(())
                return lambda frame, operands: results
            dtypes = [spec_of(result.type).dtype for result in op.results]
            evaluate = op.evaluate_portably if self._portable else op.evaluate
            if self._reproducible and not op.moves_data and not isinstance(op, ContainerOp):
                return lambda frame, operands: evaluate(list(map(contiguous, operands)), dtypes)
            return lambda frame, operands: evaluate(operands, dtypes)
        if isinstance(op, CallOp):
            callee = SymbolTable.lookup_symbol(op, op.callee)
            if isinstance(callee, FuncOp) and not callee.is_declaration:
                return lambda frame, operands: frame.call(callee, operands)
            raise UnrunnableError(f"can't run {op.callee}, which has no body", op)
        # xDSL's arith, math and tensor dialects are slow to import, and most modules have none of their ops.
        from .foreign import runner_of

        return runner_of(op)

    def run_op(
        self, op: NpuOp, values: Mapping[SSAValue, Any], max_blocks: int | None = None
    ) -> Sequence[Any]:
        """Run one op, given the values that it and its regions read. `max_blocks` bounds loops."""
        frame = _Frame(self, None, np.random.default_rng(0), {}, 0, max_blocks)
        frame.values.update({id(value): array for value, array in values.items()})
        with np.errstate(all="ignore"):
            return op.run(frame, [frame.values[id(value)] for value in op.inputs])


class OpRunner:
    """Runs the ops of one call in any order that the caller likes, reproducibly, and keeps no values.

    `sizes` holds the value of each named dimension of the function's inputs.
    """

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self._program = Program(reproducible=True)
        self._random = np.random.default_rng(0)
        self._sizes = sizes

    def run(self, op: Operation, values: Mapping[SSAValue, Any]) -> Sequence[Any]:
        """The results of `op`, given the values that it and its regions read. Raises NpuError."""
        frame = _Frame(self._program, None, self._random, self._sizes, 1)
        frame.values.update({id(value): array for value, array in values.items()})
        operands = [
            frame.values[id(value)] for value in (op.inputs if isinstance(op, NpuOp) else op.operands)
        ]
        try:
            with np.errstate(all="ignore"):
                return self._program.runner(op)(frame, operands)
        except NpuError as error:
            raise error.at(op) from None
        except KERNEL_ERRORS as error:
            raise _kernel_failure(op, operands, error) from None


def _kernel_failure(op: Operation, operands: Sequence[Any], error: BaseException) -> RunError:
    shapes = ", ".join(shape_text(array.shape) for value in operands for array in arrays_in(value)[:4])
    return RunError(f"failed on operands of shape {shapes}: {error}", op)


@dataclass(eq=False)
class _Frame:
    """One call of a function, which is the `Runtime` that ops see."""

    program: Program
    observer: Observer | None
    random: np.random.Generator
    sizes: Mapping[str, int]
    depth: int
    blocks_left: int | None = None
    values: dict[int, Any] = field(default_factory=lambda: {id(None): None})
    """The array of each live value, by the value's id. A skipped operand is None."""

    def call(self, function: FuncOp, arguments: Sequence[Any]) -> list[Any]:
        if self.depth > MAX_NESTING:
            raise LimitError(f"calls nest deeper than the limit of {MAX_NESTING}")
        if len(function.body.blocks) != 1:
            raise UnrunnableError("can't be run: its body must be one block", function)
        if not isinstance(end := function.body.block.last_op, ReturnOp):
            raise UnrunnableError("can't be run: a function must end in func.return", end or function)
        sizes = bind_sizes(function.args, arguments, input_names(function))
        frame = _Frame(self.program, self.observer, self.random, sizes, self.depth + 1)
        return frame.run_block(function.body.block, arguments, is_entry=not self.depth)

    def run_block(self, block: Block, arguments: Sequence[Any], is_entry: bool = False) -> list[Any]:
        if self.blocks_left is not None:
            if not self.blocks_left:
                raise LimitError("too many loop trips")
            self.blocks_left -= 1
        values, observer, steps = self.values, self.observer, self.program.steps(block)
        values.update(zip(map(id, block.args), arguments))
        if observer:
            observer.entered(block, arguments)
        for op, run, reads, writes, frees in counted(steps, "ops") if is_entry else steps:
            operands = [values[key] for key in reads]
            if observer:
                observer.starting(op, operands)
            try:
                results = run(self, operands)
            except NpuError as error:
                raise error.at(op) from None
            except KERNEL_ERRORS as error:
                raise _kernel_failure(op, operands, error) from None
            values.update(zip(writes, results))
            if observer:
                observer.finished(op, operands, results)
            del operands, results
            for value in frees:
                if observer:
                    observer.freed(value, values[id(value)])
                del values[id(value)]
        assert block.last_op is not None
        return [values[id(value)] for value in block.last_op.operands]
