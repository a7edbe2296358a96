"""`--check`: runs a module before and after each pass, and finds where they part."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, OpResult
from xdsl.passes import ModulePass

from ..dialects.npu.core.graphs import entry_function, input_names, is_root, output_names
from ..dialects.npu.dims import evaluate
from ..dialects.npu.dtypes import BF16, F16, Array, round_to, widen
from ..dialects.npu.support.errors import NpuError, RunError
from ..dialects.npu.support.locations import Origin, describe_op
from ..dialects.npu.tensors.types import shape_text, spec_of
from ..interpreter import Interpreter, Observer
from ..interpreter.inputs import bind_sizes
from ..interpreter.samples import seeded_inputs
from .base import NpuPass

_DEFAULT_TOLERANCES = ((BF16, 5e-2), (F16, 1e-2))
_F32_TOLERANCE = 1e-4


class CheckError(NpuError):
    """A pass changed a result."""


class _TypeAuditor(Observer):
    """Holds each value of the function's own block against its type, and may keep the values."""

    def __init__(self, function: FuncOp, keeps_values: bool) -> None:
        self.values: dict[Hashable, tuple[OpResult, Array]] = {}
        self.wrong_type: str | None = None
        self._function = function
        self._keeps_values = keeps_values
        self._sizes: Mapping[str, int] = {}

    def entered(self, block: Block, arguments: Sequence[Any]) -> None:
        if block.parent is self._function.body:
            self._sizes = bind_sizes(block.args, arguments, input_names(self._function))

    def finished(self, op: Operation, operands: Sequence[Any], results: Sequence[Any]) -> None:
        if op.parent is not self._function.body.block or op.name in ("func.call", "tensor.cast"):
            return
        for result, array in zip(op.results, results):
            if array is None:
                continue
            if self.wrong_type is None and not self._fits(spec_of(result.type).shape, array.shape):
                self.wrong_type = (
                    f"{_describe(result)} has shape {shape_text(array.shape)}, not {result.type}"
                )
            if self._keeps_values and (key := _identity(result)) is not None:
                self.values.pop(key, None)
                self.values[key] = result, array

    def _fits(self, declared: Sequence[Any] | None, shape: Sequence[int]) -> bool:
        if declared is None:
            return True
        claims = [None if dim is None else evaluate(dim, self._sizes) for dim in declared]
        return len(claims) == len(shape) and all(claim in (None, size) for claim, size in zip(claims, shape))


def _identity(result: OpResult) -> Hashable | None:
    """What a value shares with the one that a pass put in its place."""
    _, names, line = Origin.of(result.op.location)
    if result.index < len(names) and names[result.index]:
        return names[result.index]
    return (line, result.index, result.name_hint) if line or result.name_hint else None


def _describe(result: OpResult) -> str:
    key, line = _identity(result), Origin.of(result.op.location).line
    name = (
        f"'{key}'" if isinstance(key, str) else f"%{result.name_hint}" if result.name_hint else "the result"
    )
    return f"{name} of {describe_op(result.op)}{f' on line {line.line.data}' if line else ''}"


def difference(before: Array, after: Array, tolerance: float) -> str | None:
    """None if they agree. `tolerance` is a share of the largest finite magnitude in `before`."""
    if before.shape != after.shape:
        return f"its shape went from {shape_text(before.shape)} to {shape_text(after.shape)}"
    old, new = widen(before), widen(after)
    differs: Array = np.asarray((old != new) & ((old == old) | (new == new)))
    if not differs.any():
        return None
    wide = old.astype(np.float64)
    peak = float(np.abs(wide[np.isfinite(wide)]).max(initial=0))
    with np.errstate(all="ignore"):
        gaps = np.where(differs, np.nan_to_num(np.abs(wide - new), nan=np.inf, posinf=np.inf), -1)
    worst = np.unravel_index(gaps.argmax(), gaps.shape)
    if tolerance and gaps[worst] <= tolerance * peak:
        return None
    share = (
        f", off by {gaps[worst] / peak:.2g} of the peak, where {tolerance:g} is allowed"
        if tolerance and peak
        else ""
    )
    return f"at {list(map(int, worst))} it went from {old[worst]} to {new[worst]}{share}"


class _Trial:
    """One function on one set of inputs."""

    def __init__(self, function: FuncOp, inputs: Mapping[str, Array], label: str) -> None:
        self.name, self.label = function.sym_name.data, label
        self._inputs = inputs
        self.outputs, auditor = self.run(function, exact_inputs=True)
        # A type that was wrong from the start is no pass's fault.
        self.types_hold = auditor.wrong_type is None

    def run(
        self, function: FuncOp, *, keeps_values: bool = False, exact_inputs: bool = False
    ) -> tuple[list[Array], _TypeAuditor]:
        inputs = dict(self._inputs)
        if not exact_inputs:
            # A pass may have been asked to narrow the inputs, or to make constants of their defaults.
            dtypes = {n: spec_of(a.type).dtype for n, a in zip(input_names(function), function.args)}
            inputs = {
                n: a if a.dtype.kind == "V" else round_to(a, dtypes[n])
                for n, a in inputs.items()
                if n in dtypes
            }
        auditor = _TypeAuditor(function, keeps_values)
        return Interpreter(function, reproducible=True).run_in_order(inputs, auditor), auditor


class Checker:
    """Call `after` after each pass. It raises CheckError, naming the pass and the first value that differs.

    `samples` are inputs by their file's name. Without any, each public function runs on seeded inputs at
    two sizes, of which those in `fixed` stay as given.
    """

    def __init__(
        self,
        module: ModuleOp,
        samples: Mapping[str, Mapping[str, Array]] | None = None,
        tolerance: float | None = None,
        fixed: Mapping[str, int] | None = None,
    ) -> None:
        self._tolerance = tolerance
        self._before = module.clone()
        self._trials: list[_Trial] = []
        for label, inputs in (samples or {}).items():
            try:
                self._trials.append(_Trial(entry_function(module), inputs, label))
            except RunError as error:
                error.message = f"{error.message} (with {label})"
                raise
        if not samples:
            roots = [op for op in module.ops if isinstance(op, FuncOp) and is_root(op)] or [
                entry_function(module)
            ]
            for function in roots:
                for variant in (0, 1):
                    inputs = seeded_inputs(function, variant, fixed)
                    shapes = ", ".join(f"{name} {shape_text(array.shape)}" for name, array in inputs.items())
                    self._trials.append(_Trial(function, inputs, f"seeded inputs ({shapes})"))

    @property
    def runs(self) -> int:
        return len(self._trials)

    def after(self, applied: ModulePass, module: ModuleOp) -> None:
        is_exact = not isinstance(applied, NpuPass) or applied.is_exact
        for trial in self._trials:
            function = entry_function(module, trial.name)
            tolerance = 0.0 if is_exact else self._tolerance_for(function)
            try:
                outputs, auditor = trial.run(function)
            except RunError as error:
                raise CheckError(f"after {applied.name} the model fails on {trial.label}: {error}") from None
            if len(outputs) != len(trial.outputs):
                raise CheckError(f"{applied.name} changed the number of outputs of @{trial.name}")
            for name, old, new in zip(output_names(function), trial.outputs, outputs):
                if (change := difference(old, new, tolerance)) is not None:
                    first = (
                        self._first_difference(trial, function, tolerance) or f"the output '{name}' itself"
                    )
                    raise CheckError(
                        f"{applied.name} changed output '{name}' on {trial.label}: {change}\n"
                        f"the first value that differs is {first}"
                    )
            if trial.types_hold and auditor.wrong_type is not None:
                raise CheckError(f"{applied.name} wrote a wrong type: on {trial.label}, {auditor.wrong_type}")
            trial.outputs = outputs
        self._before = module.clone()

    def _tolerance_for(self, function: FuncOp) -> float:
        if self._tolerance is not None:
            return self._tolerance
        used = {spec_of(value.type).dtype for op in function.walk() for value in (*op.operands, *op.results)}
        return next((tolerance for dtype, tolerance in _DEFAULT_TOLERANCES if dtype in used), _F32_TOLERANCE)

    def _first_difference(self, trial: _Trial, function: FuncOp, tolerance: float) -> str | None:
        old = trial.run(entry_function(self._before, trial.name), keeps_values=True)[1].values
        for key, (result, array) in trial.run(function, keeps_values=True)[1].values.items():
            if key in old and (change := difference(old[key][1], array, tolerance)) is not None:
                return f"{_describe(result)}: {change}"
        return None
