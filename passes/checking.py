"""`--check`: runs a module before and after each pass, and finds where the results first differ."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue
from xdsl.passes import ModulePass

from ..dialects.npu.core.graphs import entry_function, input_defaults, input_names, is_root, output_names
from ..dialects.npu.dims import Dim, evaluate
from ..dialects.npu.dtypes import BF16, F16, Array, round_to, widen
from ..dialects.npu.ops.opaque import OpaqueOp
from ..dialects.npu.support.errors import NpuError, RunError
from ..dialects.npu.support.locations import Origin, describe_op
from ..dialects.npu.tensors.types import dtype_of, is_tensor_cast, shape_text, spec_of
from ..interpreter import Interpreter, Observer
from ..interpreter.containers import (
    Value,
    gathered,
    is_held_container,
    sequence_inputs,
    value_text,
)
from ..interpreter.inputs import bind_sizes, input_spec
from ..interpreter.samples import seeded_inputs
from .base import NpuPass
from .planned import arena_of
from .shapes.cut import CutPass
from .shapes.interface import InterfacePass
from .shapes.named_values import find_values
from .shapes.samples import Sample, SampleConverter, only
from .shapes.specialize import SpecializePass

_DEFAULT_TOLERANCES = ((BF16, 5e-2), (F16, 1e-2))
F32_TOLERANCE = 1e-4


class CheckError(NpuError):
    """A pass changed a result."""


class _TypeAuditor(Observer):
    """Checks each value of the function's own block against its declared shape, and may keep the values."""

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
        if op.parent is not self._function.body.block or isinstance(op, CallOp) or is_tensor_cast(op):
            return
        for result, array in zip(op.results, results):
            if array is None or isinstance(array, list):
                continue
            if self.wrong_type is None and not self._fits(spec_of(result.type).shape, array.shape):
                self.wrong_type = (
                    f"{_describe(result)} has shape {shape_text(array.shape)}, not {result.type}"
                )
            if self._keeps_values and (key := _identity(result)) is not None:
                self.values.pop(key, None)
                self.values[key] = result, array

    def _fits(self, declared: Sequence[Dim | None] | None, shape: Sequence[int]) -> bool:
        """Whether `shape` is the `declared` one, given the sizes of this run's inputs."""
        if declared is None:
            return True
        claims = [None if dim is None else evaluate(dim, self._sizes) for dim in declared]
        return len(claims) == len(shape) and all(claim in (None, size) for claim, size in zip(claims, shape))


class _Watcher(Observer):
    """Keeps the arrays of some values, by their names."""

    def __init__(self, values: Mapping[str, SSAValue]) -> None:
        self.arrays: dict[str, Array] = {}
        self._names: dict[SSAValue, list[str]] = {}
        for name, value in values.items():
            self._names.setdefault(value, []).append(name)

    def entered(self, block: Block, arguments: Sequence[Any]) -> None:
        self._keep(block.args, arguments)

    def finished(self, op: Operation, operands: Sequence[Any], results: Sequence[Any]) -> None:
        self._keep(op.results, results)

    def _keep(self, values: Sequence[SSAValue], arrays: Sequence[Any]) -> None:
        for value, array in zip(values, arrays):
            self.arrays.update((name, array) for name in self._names.get(value, ()))


def _identity(result: OpResult) -> Hashable | None:
    """A key that a value shares with its replacement after a pass, or None if it has no name or line."""
    _, names, line = Origin.of(result.op.location)
    if result.index < len(names) and names[result.index]:
        return names[result.index]
    return (line, result.index, result.name_hint) if line or result.name_hint else None


def _describe(result: OpResult) -> str:
    key, line = _identity(result), Origin.of(result.op.location).line
    hint = f"%{result.name_hint}" if result.name_hint else "the result"
    name = f"'{key}'" if isinstance(key, str) else hint
    place = f" on line {line.line.data}" if line else ""
    return f"{name} of {describe_op(result.op)}{place}"


def difference(before: Value, after: Value, tolerance: float) -> str | None:
    """A description of the worst difference between two values, or None if they agree.

    `tolerance` is a share of the largest finite magnitude in `before`. NaN agrees with NaN.
    """
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        changes = enumerate(difference(old, new, tolerance) for old, new in zip(before, after))
        return next((f"in item {index}, {change}" for index, change in changes if change), None)
    if before is None or after is None or isinstance(before, list) or isinstance(after, list):
        return None if before is after else f"it went from {value_text(before)} to {value_text(after)}"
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
    change = f"at {list(map(int, worst))} it went from {old[worst]} to {new[worst]}"
    if tolerance and peak:
        change += f", off by {gaps[worst] / peak:.2g} of the peak, where {tolerance:g} is allowed"
    return change


def default_tolerance(graph: Operation, otherwise: float = F32_TOLERANCE) -> float:
    """The tolerance for the coarsest 16-bit float type in `graph`, or `otherwise` if it has none."""
    used = {spec_of(value.type).dtype for op in graph.walk() for value in (*op.operands, *op.results)}
    return next((tolerance for dtype, tolerance in _DEFAULT_TOLERANCES if dtype in used), otherwise)


def _fitted(value: Any, function: FuncOp, argument: BlockArgument) -> Any:
    """`value` in the element type of `argument`. A container, or an array of raw bytes, stays as it is."""
    if is_held_container(dtype_of(argument)) or value.dtype.kind == "V":
        return value
    return round_to(value, input_spec(function, argument).dtype)


class _Trial:
    """One function on one set of inputs."""

    def __init__(self, function: FuncOp, inputs: Mapping[str, Array], label: str) -> None:
        self.name, self.label = function.sym_name.data, label
        self.inputs = gathered(inputs, sequence_inputs(function))
        self.outputs, auditor = self.run(function, exact_inputs=True)
        # A type that was wrong from the start is no pass's fault.
        self.types_hold = auditor.wrong_type is None

    def run(
        self,
        function: FuncOp,
        *,
        keeps_values: bool = False,
        exact_inputs: bool = False,
        planned: bool = False,
    ) -> tuple[list[Array], _TypeAuditor]:
        """The outputs of `function` on this trial's inputs, and the auditor that watched the run.

        With `planned`, a function that has a memory plan runs inside its arena.
        """
        inputs = dict(self.inputs)
        if not exact_inputs:
            # A pass may have been asked to narrow the inputs, or to make constants of their defaults.
            arguments = zip(input_names(function), function.args)
            inputs = {name: _fitted(inputs[name], function, arg) for name, arg in arguments if name in inputs}
        auditor = _TypeAuditor(function, keeps_values)
        arena = arena_of(function) if planned else None
        return Interpreter(function, reproducible=True, arena=arena).run_in_order(inputs, auditor), auditor


class Checker:
    """Runs a module before and after each pass, and compares the results.

    `samples` are inputs by their file's name, for the module as it is or as a cut or `npu-specialize` leaves
    it. Without any, each public function runs on seeded inputs at two sizes, of which those in `fixed` stay
    as given.
    """

    def __init__(
        self,
        module: ModuleOp,
        samples: Mapping[str, Sample] | None = None,
        tolerance: float | None = None,
        fixed: Mapping[str, int] | None = None,
    ) -> None:
        self.notes: dict[str, None] = {}
        """What the user should hear of how the check went."""
        self._tolerance = tolerance
        self._least_tolerance = 0.0
        self._fixed = fixed
        self._before = module.clone()
        self._samples = samples or {}
        self._converter = SampleConverter()
        self._changes: list[tuple[InterfacePass, ModuleOp, ModuleOp]] = []
        """Each pass that changed the interface since the last trials, with the module before and after."""
        self._trials: list[_Trial] | None = None

    def finish(self) -> int:
        """Make any check that was put off, and return how many sets of inputs the passes were checked on."""
        return len(self._current_trials())

    def after(self, applied: ModulePass, module: ModuleOp) -> None:
        """Raise CheckError, naming the first value that differs, if `applied` has changed a result.

        The check of a pass that changes the interface is put off until the last such pass in a row has run.
        """
        changed = module.clone()
        if isinstance(applied, NpuPass):
            self._least_tolerance = max(self._least_tolerance, applied.least_tolerance)
        if isinstance(applied, InterfacePass):
            self._converter.before(applied, self._before)
            self._changes.append((applied, self._before, changed))
            self._trials = None
        else:
            for trial in self._current_trials():
                self._compare(applied, trial, self._before, module)
        self._before = changed

    def after_splitting(self, parts: Sequence[FuncOp]) -> None:
        """Raise CheckError unless the `parts` of the entry function, run in turn, give its results."""
        whole = entry_function(self._before)
        for trial in (trial for trial in self._current_trials() if trial.name == whole.sym_name.data):
            chained = copy(trial)
            for number, part in enumerate(parts):
                try:
                    outputs = chained.run(part)[0]
                except RunError as error:
                    raise CheckError(f"part {number} fails on {trial.label}: {error}") from None
                chained.inputs = {**chained.inputs, **dict(zip(output_names(part), outputs))}
            for name, old in zip(output_names(whole), trial.outputs):
                if (change := difference(old, chained.inputs[name], self._tolerance_for(whole))) is not None:
                    raise CheckError(f"the parts changed output '{name}' on {trial.label}: {change}")

    def _current_trials(self) -> list[_Trial]:
        if self._trials is None:
            try:
                self._trials = list(self._given_trials() if self._samples else self._seeded_trials())
            except RunError as error:
                if isinstance(error.op, OpaqueOp):
                    error.message += "; try --check-with onnxruntime"
                raise
            for trial in self._trials:
                self._check_specialising(trial)
            for applied, before, after in self._changes:
                if isinstance(applied, CutPass):
                    self._check_cut(applied, before, after)
            self._changes = []
        return self._trials

    def _given_trials(self) -> Iterator[_Trial]:
        function = entry_function(self._before)
        for label, sample in self._samples.items():
            try:
                yield _Trial(function, self._converter.convert(sample, input_names(function)), label)
            except RunError as error:
                error.message = f"{error.message} (with {label})"
                raise

    def _seeded_trials(self) -> Iterator[_Trial]:
        roots = [op for op in self._before.ops if isinstance(op, FuncOp) and is_root(op)]
        for function in roots or [entry_function(self._before)]:
            for variant in (0, 1):
                try:
                    inputs = seeded_inputs(function, variant, self._fixed)
                except RunError:
                    # A value at a cut may be a shape or an index, which only the ops before it get right.
                    if (uncut := self._converter.uncut) is None:
                        raise
                    inputs = seeded_inputs(
                        entry_function(uncut, function.sym_name.data), variant, self._fixed
                    )
                    inputs = self._converter.convert(inputs, input_names(function))
                yield _Trial(function, inputs, seeded_label(inputs))

    def _check_specialising(self, trial: _Trial) -> None:
        """Hold each `npu-specialize` after the last cut against the module before it, on `trial`'s inputs."""
        given, inputs = self._samples.get(trial.label, {}), trial.inputs
        for applied, before, after in reversed(self._changes):
            if not isinstance(applied, SpecializePass):
                return
            function = entry_function(before, trial.name)
            fixed = applied.fixed_arrays(function, inputs)
            self.notes.update(dict.fromkeys(overruled_inputs(trial.label, given, fixed)))
            inputs = {**only(given, input_names(function)), **inputs, **fixed}
            try:
                reference = _Trial(function, inputs, trial.label)
            except RunError as error:
                raise CheckError(f"before {applied.name} the model fails on {trial.label}: {error}") from None
            self._compare(applied, reference, before, after)

    def _check_cut(self, cut: CutPass, before: ModuleOp, after: ModuleOp) -> None:
        """Hold `after` against the values that a run of the whole of `before` has at the cut."""
        whole, part = entry_function(before.clone()), entry_function(after)
        watcher = _Watcher(find_values(whole, (*input_names(part), *output_names(part))))
        entries = zip(input_names(whole), input_defaults(whole))
        required = {name for name, default in entries if default is None}
        usable = [(label, sample) for label, sample in self._samples.items() if required <= sample.keys()]
        try:
            label, sample = usable[0] if usable else ("seeded inputs", seeded_inputs(whole, 0, self._fixed))
            Interpreter(whole, reproducible=True).run(only(sample, input_names(whole)), watcher)
        except RunError as error:
            self.notes[f"--check starts after the cut, as the whole model can't be run: {error}"] = None
            return
        try:
            outputs = Interpreter(part, reproducible=True).run(only(watcher.arrays, input_names(part)))
        except RunError as error:
            raise CheckError(f"after {cut.name} the model fails on {label}: {error}") from None
        for name, array in outputs.items():
            if (change := difference(watcher.arrays[name], array, 0)) is not None:
                raise CheckError(f"{cut.name} changed output '{name}' on {label}: {change}")

    def _compare(self, applied: ModulePass, trial: _Trial, before: ModuleOp, after: ModuleOp) -> None:
        """Raise CheckError unless `after` gives the outputs in `trial`, and then keep its own there."""
        function = entry_function(after, trial.name)
        is_exact = not isinstance(applied, NpuPass) or applied.is_exact
        tolerance = 0.0 if is_exact else self._tolerance_for(function)
        try:
            outputs, auditor = trial.run(function, planned=True)
        except RunError as error:
            raise CheckError(f"after {applied.name} the model fails on {trial.label}: {error}") from None
        if len(outputs) != len(trial.outputs):
            raise CheckError(f"{applied.name} changed the number of outputs of @{trial.name}")
        for name, old, new in zip(output_names(function), trial.outputs, outputs):
            if (change := difference(old, new, tolerance)) is not None:
                first = _first_difference(trial, entry_function(before, trial.name), function, tolerance)
                raise CheckError(
                    f"{applied.name} changed output '{name}' on {trial.label}: {change}\n"
                    f"the first value that differs is {first or f'the output {name!r} itself'}"
                )
        if trial.types_hold and auditor.wrong_type is not None:
            raise CheckError(f"{applied.name} wrote a wrong type: on {trial.label}, {auditor.wrong_type}")
        trial.outputs = outputs

    def _tolerance_for(self, function: FuncOp) -> float:
        """The given tolerance, or else the default for the passes so far and the types in `function`."""
        if self._tolerance is not None:
            return self._tolerance
        return max(default_tolerance(function), self._least_tolerance)


def _first_difference(trial: _Trial, before: FuncOp, after: FuncOp, tolerance: float) -> str | None:
    """A description of the first value that differs between two functions, or None if none is found."""
    old = trial.run(before, keeps_values=True)[1].values
    for key, (result, array) in trial.run(after, keeps_values=True)[1].values.items():
        if key in old and (change := difference(old[key][1], array, tolerance)) is not None:
            return f"{_describe(result)}: {change}"
    return None


def seeded_label(inputs: Sample) -> str:
    """What messages call a set of seeded inputs."""
    shapes = ", ".join(f"{name} {value_text(array)}" for name, array in inputs.items())
    return f"seeded inputs ({shapes})" if shapes else "seeded inputs"


def overruled_inputs(label: str, sample: Sample, fixed: Sample) -> list[str]:
    """A note for each input to which `sample` gives another value than the `fixed` one."""
    names = [name for name in fixed if name in sample and not np.array_equal(sample[name], fixed[name])]
    return [f"--check uses the fixed value of '{name}', and not the one in {label}" for name in names]
