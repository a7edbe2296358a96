"""`--check-with onnxruntime`: holds a written file against the original, without our interpreter."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from xdsl.dialects.func import FuncOp

from ..dialects.npu.core.graphs import input_names
from ..dialects.npu.dtypes import Array, dtype_of_numpy, round_to
from ..dialects.npu.support.errors import RunError
from ..dialects.npu.tensors.types import shape_text
from ..interop.onnx.runtime import Session
from ..interpreter.containers import gathered
from ..interpreter.inputs import as_dtype, bind_sizes
from ..interpreter.samples import seeded_inputs
from .checking import CheckError, difference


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


class RuntimeChecker:
    """Runs the `original` when it is made, and later compares another model with the results.

    `function` is the original as we imported it, which only guides the choice of seeded inputs. `samples`
    and `fixed` are as for `Checker`.
    """

    def __init__(
        self,
        original: Session,
        function: FuncOp,
        samples: Mapping[str, Mapping[str, Array]],
        fixed: Mapping[str, int],
    ) -> None:
        self._defaults = original.defaults
        self._trials = [_given_trial(original, label, inputs) for label, inputs in samples.items()]
        if not samples:
            self._trials = [_seeded_trial(original, function, variant, fixed) for variant in (0, 1)]

    @property
    def runs(self) -> int:
        """How many sets of inputs a model is checked on."""
        return len(self._trials)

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


def _given_trial(original: Session, label: str, given: Mapping[str, Array]) -> _Trial:
    try:
        given = gathered(given, (name for name in original.inputs if original.input_dtype(name) is None))
        if unknown := [name for name in given if name not in original.inputs]:
            known = ", ".join(original.inputs) or "none"
            raise RunError(f"there is no input '{unknown[0]}'; the inputs are: {known}")
        # An .npz file can't hold a map, and need not hold a sequence.
        inputs = original.foreign_inputs({}, 0)
        for name, array in given.items():
            dtype = original.input_dtype(name)
            inputs[name] = array if dtype is None else as_dtype(name, array, dtype)
        return _Trial(label, inputs, original.run(inputs))
    except RunError as error:
        error.message = f"{error.message} (with {label})"
        raise


def _seeded_trial(original: Session, function: FuncOp, variant: int, fixed: Mapping[str, int]) -> _Trial:
    arguments = dict(zip(input_names(function), function.args))

    def completed(tensors: Mapping[str, Array]) -> dict[str, Any]:
        sizes = bind_sizes([arguments[name] for name in tensors], list(tensors.values()), list(tensors))
        return {**original.foreign_inputs({**fixed, **sizes}, variant), **tensors}

    def run(tensors: Mapping[str, Array]) -> list[Array]:
        return list(_numbers_in(list(original.run(completed(tensors)).values())))

    tensors = seeded_inputs(function, variant, fixed, run, draws_containers=False)
    shapes = ", ".join(f"{name} {shape_text(array.shape)}" for name, array in tensors.items())
    inputs = completed(tensors)
    return _Trial(f"seeded inputs ({shapes})" if shapes else "seeded inputs", inputs, original.run(inputs))


def _numbers_in(values: Sequence[Any]) -> Iterator[Array]:
    """The arrays of numbers among `values`, and in their sequences."""
    for value in values:
        if isinstance(value, list):
            yield from _numbers_in(cast(list[Any], value))
        elif isinstance(value, np.ndarray) and (array := cast(Array, value)).dtype.kind != "O":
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
        if list(cast(dict[Any, Any], old)) != list(new):
            return "its keys differ"
        old, new = (np.array(list(entries.values())) for entries in cast(list[dict[Any, Any]], [old, new]))
    if isinstance(old, list):
        items = cast(list[Any], old)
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
