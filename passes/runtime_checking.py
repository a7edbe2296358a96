"""`--check-with onnxruntime`: holds a written file against the original, without our interpreter."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute
from xdsl.passes import ModulePass

from ..dialects.npu.core.graphs import entry_function, input_names, output_names
from ..dialects.npu.dtypes import Array, dtype_of_numpy, round_to
from ..dialects.npu.support.errors import RunError
from ..dialects.npu.tensors.types import shape_text
from ..interop.onnx.extraction import Extract
from ..interop.onnx.runtime import Session
from ..interpreter.containers import gathered
from ..interpreter.inputs import as_dtype, bind_sizes
from ..interpreter.samples import seeded_inputs
from .checking import CheckError, difference, overruled_inputs, seeded_label
from .shapes.cut import CutPass
from .shapes.interface import InterfacePass, inputs_by_name
from .shapes.samples import Sample, SampleConverter, only
from .shapes.specialize import SpecializePass

Opener: TypeAlias = Callable[[Extract | None], Session]
"""Loads a part of the original model, or for None all of it."""


class Allowance(NamedTuple):
    """How the written model may differ from the original. Tolerances are shares of an output's peak."""

    floats: float
    integers: float
    narrows_io: bool


class _Trial(NamedTuple):
    """One set of inputs, and what the original gives on it."""

    label: str
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Any]


class _Original:
    """The original in onnxruntime, behind the inputs and outputs that the `passes` will give `module`."""

    def __init__(self, open_part: Opener, module: ModuleOp, passes: Sequence[InterfacePass]) -> None:
        self.notes: list[str] = []
        self._open_part = open_part
        self._leading_parts: dict[CutPass, Session] = {}
        self._converter = SampleConverter()
        self._specialised: list[tuple[SpecializePass, FuncOp]] = []
        self._types: dict[str, Attribute] = {}
        """The types of the values that cuts make inputs."""
        module = module.clone() if passes else module
        for applied in passes:
            self._converter.before(applied, module)
            if isinstance(applied, SpecializePass) and applied.values:
                self._specialised.append((applied, entry_function(module.clone())))
            applied.apply(Context(), module)
            if isinstance(applied, CutPass):
                inputs = inputs_by_name(entry_function(module))
                self._types.update({name: inputs[name].type for name in applied.inputs})
        self._function = function = entry_function(module)
        outputs = dict(zip(output_names(function), function.function_type.outputs))
        is_cut = any(isinstance(applied, CutPass) for applied in passes)
        self.session = open_part(Extract(self._types, outputs) if is_cut else None)
        if passes:
            self.session.redeclare(dict(zip(input_names(function), function.function_type.inputs)))

    def _fixed_arrays(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """The arrays of the inputs that become constants, when the others are `inputs`."""
        fixed: dict[str, Array] = {}
        for applied, function in reversed(self._specialised):
            fixed |= applied.fixed_arrays(function, {**inputs, **fixed})
        return only(fixed, self.session.inputs)

    def _run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return self.session.run({**inputs, **self._fixed_arrays(inputs)})

    def _values_at(self, cut: CutPass, sample: Sample) -> Sample:
        if cut not in self._leading_parts:
            types = ({name: self._types[name] for name in names} for names in (cut.inputs, cut.outputs))
            self._leading_parts[cut] = self._open_part(Extract(*types))
        session = self._leading_parts[cut]
        return session.run(_completed(session, only(sample, session.inputs)))

    def given_trial(self, label: str, sample: Sample) -> _Trial:
        """The trial for a sample of the inputs of the original, or of the new model."""
        try:
            fixed = self._fixed_arrays(sample)
            self.notes += overruled_inputs(label, sample, fixed)
            wanted = [name for name in self.session.inputs if name not in fixed]
            inputs = _completed(self.session, self._converter.convert(sample, wanted, self._values_at))
            return _Trial(label, inputs, self._run(inputs))
        except RunError as error:
            error.message = f"{error.message} (with {label})"
            raise

    def seeded_trial(self, variant: int, sizes: Mapping[str, int]) -> _Trial:
        """A trial on seeded inputs, in which the dimensions in `sizes` are as given."""
        try:
            label, inputs = _seeded(self.session, self._run, self._function, variant, sizes)
        except RunError:
            # A value at a cut may be a shape or an index, which only the ops before it get right.
            if (uncut := self._converter.uncut) is None:
                raise
            whole = self._open_part(None)
            label, inputs = _seeded(whole, whole.run, entry_function(uncut), variant, sizes)
            return self.given_trial(label, inputs)
        return _Trial(label, inputs, self._run(inputs))


class RuntimeChecker:
    """Runs the original when it is made, and later compares another model with the results.

    `module` is the original as we imported it, which guides the choice of seeded inputs. Of `passes`, those
    that will cut or specialise it say which part of the original to run, and on what. `samples` are as for
    `Checker`.
    """

    def __init__(
        self, open_part: Opener, module: ModuleOp, samples: Mapping[str, Sample], passes: Sequence[ModulePass]
    ) -> None:
        original = _Original(open_part, module, [p for p in passes if isinstance(p, InterfacePass)])
        self._defaults = original.session.defaults
        self._trials = [original.given_trial(label, sample) for label, sample in samples.items()]
        if not samples:
            specialising = [applied for applied in passes if isinstance(applied, SpecializePass)]
            sizes = {name: size for applied in specialising for name, size in applied.sizes().items()}
            self._trials = [original.seeded_trial(variant, sizes) for variant in (0, 1)]
        self.notes = original.notes
        """What the user should hear of how the check went."""

    @property
    def runs(self) -> int:
        """How many sets of inputs a model is checked on."""
        return len(self._trials)

    def compare_parts(self, parts: Sequence[Session], allowance: Allowance) -> None:
        """Raise CheckError unless the `parts` of a model, run in turn, give the original's results."""
        for label, inputs, expected in self._trials:
            values = dict(inputs)
            for number, part in enumerate(parts):
                taken = only(values, part.inputs)
                try:
                    values |= part.run(_narrowed(taken, part) if allowance.narrows_io else taken)
                except RunError as error:
                    raise CheckError(f"in onnxruntime, part {number} fails on {label}: {error}") from None
            for name, old in expected.items():
                if (change := _change(old, values[name], allowance)) is not None:
                    raise CheckError(
                        f"in onnxruntime, the parts changed output '{name}' on {label}: {change}"
                    )

    def compare(self, written: Session, allowance: Allowance) -> None:
        """Raise CheckError, naming the output and its error, unless `written` gives the same results."""
        for label, inputs, expected in self._trials:
            if list(written.outputs) != list(expected):
                raise CheckError(f"the outputs went from {list(expected)} to {list(written.outputs)}")
            if lost := [name for name in inputs if name not in written.inputs]:
                hint = f"; leave it out of {label} if it was frozen" if lost[0] in self._defaults else ""
                raise CheckError(f"the new model has no input '{lost[0]}'{hint}")
            try:
                outputs = written.run(_narrowed(inputs, written) if allowance.narrows_io else inputs)
            except RunError as error:
                raise CheckError(
                    f"onnxruntime runs the original on {label}, but not the new model: {error}"
                ) from None
            for name, old in expected.items():
                if (change := _change(old, outputs[name], allowance)) is not None:
                    raise CheckError(f"in onnxruntime, output '{name}' changed on {label}: {change}")


def _completed(session: Session, given: Sample) -> dict[str, Any]:
    """The `given` inputs of `session`, and seeded ones for the sequences and strings that aren't given."""
    given = gathered(given, (name for name in session.inputs if session.input_dtype(name) is None))
    if unknown := [name for name in given if name not in session.inputs]:
        raise RunError(
            f"there is no input '{unknown[0]}'; the inputs are: {', '.join(session.inputs) or 'none'}"
        )
    # An .npz file can't hold a map, and need not hold a sequence.
    inputs = session.foreign_inputs({}, 0)
    for name, array in given.items():
        dtype = session.input_dtype(name)
        inputs[name] = array if dtype is None else as_dtype(name, array, dtype)
    return inputs


def _seeded(
    session: Session,
    run: Callable[[Mapping[str, Any]], dict[str, Any]],
    function: FuncOp,
    variant: int,
    fixed: Mapping[str, int],
) -> tuple[str, dict[str, Any]]:
    """Seeded inputs of `function` that `run` takes, after their label."""
    arguments = dict(zip(input_names(function), function.args))

    def completed(tensors: Sample) -> dict[str, Any]:
        sizes = bind_sizes([arguments[name] for name in tensors], list(tensors.values()), list(tensors))
        return {**session.foreign_inputs({**fixed, **sizes}, variant), **tensors}

    def numbers(tensors: Sample) -> list[Array]:
        return list(_numbers_in(list(run(completed(tensors)).values())))

    tensors = seeded_inputs(function, variant, fixed, numbers, draws_containers=False)
    return seeded_label(tensors), completed(tensors)


def _numbers_in(values: Sequence[Any]) -> Iterator[Array]:
    """The arrays of numbers among `values`, and in their sequences."""
    for value in values:
        if isinstance(value, list):
            yield from _numbers_in(cast("list[Any]", value))
        elif isinstance(value, np.ndarray) and (array := cast("Array", value)).dtype.kind != "O":
            yield array


def _narrowed(inputs: Mapping[str, Any], written: Session) -> dict[str, Any]:
    """`inputs`, with each one that `written` takes as a narrow float rounded to that."""
    dtypes = {name: written.input_dtype(name) for name in inputs}
    return {
        name: round_to(inputs[name], dtype) if dtype and dtype.is_narrow else inputs[name]
        for name, dtype in dtypes.items()
    }


def _change(old: Any, new: Any, allowance: Allowance) -> str | None:
    """A description of how an output differs, or None if it holds. It may be a sequence, a map or absent."""
    if type(old) is not type(new):
        return f"it went from {type(old).__name__} to {type(new).__name__}"
    if isinstance(old, dict):
        if list(cast("dict[Any, Any]", old)) != list(new):
            return "its keys differ"
        old, new = (np.array(list(entries.values())) for entries in cast("list[dict[Any, Any]]", [old, new]))
    if isinstance(old, list):
        items = cast("list[Any]", old)
        if len(items) != len(new):
            return f"its length went from {len(items)} to {len(new)}"
        changes = (_change(before, after, allowance) for before, after in zip(items, new))
        return next((f"in item {index}, {change}" for index, change in enumerate(changes) if change), None)
    return None if old is None else _array_change(np.asarray(old), np.asarray(new), allowance)


def _array_change(old: Array, new: Array, allowance: Allowance) -> str | None:
    before, after = dtype_of_numpy(old.dtype), dtype_of_numpy(new.dtype)
    if before is None or after is None:
        if old.shape != new.shape:
            return f"its shape went from {shape_text(old.shape)} to {shape_text(new.shape)}"
        changes = (f"{a!r} became {b!r}" for a, b in zip(old.flat, new.flat) if a != b)
        return next(changes, None)
    if before is not after and not (allowance.narrows_io and before.is_float and after.is_narrow):
        return f"its elements went from {before} to {after}"
    return difference(old, new, allowance.floats if before.is_float else allowance.integers)
