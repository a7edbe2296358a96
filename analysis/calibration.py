"""Reads samples, and runs them to learn the range of each value."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ..dialects.npu.core.graphs import input_names
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import F32, Array, DType, dtype_of_numpy, round_to, widen
from ..dialects.npu.ops import ConstantOp, OpaqueOp
from ..dialects.npu.ops.expansion import ExpandingOp
from ..dialects.npu.support.errors import FileError, RunError, UnreadableError
from ..dialects.npu.support.progress import counted, stage
from ..dialects.npu.tensors.types import dtype_of
from ..interpreter import Interpreter, Observer
from ..interpreter.arrays import load_arrays
from ..interpreter.inputs import bind_inputs
from .ranges import Range

_Convert: TypeAlias = Callable[[Mapping[str, Array], Collection[str]], Mapping[str, Array]]

_convert: ContextVar[_Convert | None] = ContextVar("convert", default=None)


@contextmanager
def converting_samples(convert: _Convert) -> Generator[None]:
    """A context in which `read_sample` puts a file's arrays and the inputs' names through `convert`."""
    token = _convert.set(convert)
    try:
        yield
    finally:
        _convert.reset(token)


def sample_files(paths: Iterable[str]) -> list[str]:
    """`paths`, with the `.npz` files in each folder in its place, sorted. Raises FileError if it has none."""
    files: list[str] = []
    for path in paths:
        if not os.path.isdir(path):
            files.append(path)
            continue
        try:
            # Some systems put a hidden file of metadata beside each file.
            names = [name for name in os.listdir(path) if name.lower().endswith(".npz") and name[0] != "."]
        except OSError as error:
            raise UnreadableError(f"can't read '{path}': {error.strerror or error}") from None
        if not names:
            raise FileError(f"the folder '{path}' holds no .npz file")
        files += (os.path.join(path, name) for name in sorted(names))
    return files


def read_sample(path: str, function: FuncOp) -> dict[str, Array]:
    """The arrays of an `.npz` file, by input name. A bad sample is a FileError that names the input."""
    given, convert = load_arrays(path), _convert.get()
    try:
        sample = fit_sample(convert(given, input_names(function)) if convert else given, function)
        bind_inputs(function, sample)
    except RunError as error:
        raise FileError(f"the sample '{path}' doesn't fit the model: {error.message}") from None
    for name, array in sample.items():
        if name in given and array.dtype.kind == "f" and not np.isfinite(array).all():
            elements = np.atleast_1d(array)
            where = np.argwhere(~np.isfinite(elements))[0]
            raise FileError(
                f"the sample '{path}' has {elements[tuple(where)]} at {where.tolist()} of "
                f"input '{name}'; ranges can only be measured on finite inputs"
            )
    return sample


def fit_sample(sample: Mapping[str, Array], function: FuncOp) -> dict[str, Array]:
    """`sample` with f32 arrays rounded for narrow inputs, so that it serves before and after conversion."""
    fitted = dict(sample)
    for name, argument in zip(input_names(function), function.args):
        if name in sample and dtype_of(argument).is_narrow and dtype_of_numpy(sample[name].dtype) is F32:
            rounded = round_to(sample[name], dtype_of(argument))
            fitted[name] = rounded if rounded.dtype.kind == "f" else widen(rounded)
    return fitted


def run_sample(
    interpreter: Interpreter, sample: Mapping[str, Array], path: str, observer: Observer | None = None
) -> dict[str, Array]:
    """The outputs for `sample`. If the run fails, the error names the sample's `path`."""
    try:
        return interpreter.run(sample, observer)
    except RunError as error:
        error.message += f" (on the sample '{path}')"
        raise


class _Recorder(Observer):
    """Gathers the range of each value of the `dtypes` that a run computes."""

    def __init__(self, watched: Collection[SSAValue], dtypes: Collection[DType]) -> None:
        self.ranges: defaultdict[SSAValue, Range] = defaultdict(Range)
        self._watched = watched
        self._dtypes = dtypes

    def entered(self, block: Block, arguments: Sequence[Any]) -> None:
        self._record(block.args, arguments)

    def finished(self, op: Operation, operands: Sequence[Any], results: Sequence[Any]) -> None:
        if type(op) is not ConstantOp:
            self._record(op.results, results)
        if isinstance(op, ExpandingOp) and op.precision == "matrix" and dtype_of(op.result) is F32:
            op.trace(operands, partial(self._record_inner, self.ranges[op.result]))

    def _record_inner(
        self, found: Range, op: NpuOp, operands: Sequence[Array | None], results: Sequence[Array]
    ) -> None:
        if op.numerics.sums_products:
            (product := Range()).include(results[0])
            found.inner_peak = max(found.inner_peak, product.peak)

    def _record(self, values: Sequence[SSAValue], arrays: Sequence[Any]) -> None:
        for value, array in zip(values, arrays):
            if dtype_of(value) in self._dtypes:
                self.ranges[value].include(array, smallest=value in self._watched)


def calibrate(
    function: FuncOp,
    paths: Sequence[str],
    watched: Collection[SSAValue],
    dtypes: Collection[DType] = (F32,),
) -> dict[SSAValue, Range]:
    """The ranges of the values of the `dtypes` that the samples reach. One sample is in memory at a time.

    For the `watched` values, the smallest magnitude is measured too.
    """
    recorder = _Recorder(watched, dtypes)
    try:
        with stage("calibrating"):
            observe_samples(function, paths, recorder)
    except RunError as error:
        if isinstance(error.op, OpaqueOp):
            error.message += "; convert this model without samples"
        raise
    return {value: found for value, found in recorder.ranges.items() if not found.is_empty}


def observe_samples(function: FuncOp, paths: Sequence[str], observer: Observer) -> None:
    """Run each sample in `paths`, which may name folders, under `observer`. One is in memory at a time."""
    paths = sample_files(paths)
    # A bad last file shouldn't cost the time that all the others take.
    for path in paths[1:]:
        read_sample(path, function)
    interpreter = Interpreter(function)
    for path in counted(paths, "samples"):
        run_sample(interpreter, read_sample(path, function), path, observer)
