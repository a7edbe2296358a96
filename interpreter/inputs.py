"""Checks the arrays given to a function against its argument types."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue

from ..dialects.npu.core.graphs import input_defaults, input_names
from ..dialects.npu.dims import Expr, evaluate
from ..dialects.npu.dtypes import Array, DType, dtype_of_numpy, round_to, widen
from ..dialects.npu.support.errors import RunError, UnrunnableError
from ..dialects.npu.tensors.containers import OptionalType, innermost
from ..dialects.npu.tensors.types import TensorSpec, dtype_of, fits_shape, shape_text, spec_of
from .containers import Value, gathered, holds_sequence, is_held_container, sequence_inputs
from .values import array_spec


def bind_inputs(function: FuncOp, given: Mapping[str, object]) -> list[Any]:
    """The arguments in order, with defaults filled in. Raises RunError naming what doesn't fit.

    An optional that isn't given is empty.
    """
    names = input_names(function)
    given = gathered(given, sequence_inputs(function))
    if unknown := [name for name in given if name not in names]:
        raise RunError(f"there is no input '{unknown[0]}'; the inputs are: {', '.join(names) or 'none'}")
    arrays: list[Any] = []
    for name, argument, default in zip(names, function.args, input_defaults(function)):
        if is_held_container(dtype := dtype_of(argument)) and (name in given or OptionalType.held_by(dtype)):
            arrays.append(as_container(name, given.get(name), dtype))
        elif name in given:
            arrays.append(as_dtype(name, given[name], input_spec(function, argument).dtype))
        elif default is not None:
            arrays.append(default.array())
        else:
            raise RunError(f"input '{name}' is missing; it takes {argument.type}")
    bind_sizes(function.args, arrays, names)
    for name, argument, array in zip(names, function.args, arrays):
        if (spec := array_spec(argument.type)) and not fits_shape(array.shape, spec.shape):
            raise RunError(f"input '{name}' has shape {shape_text(array.shape)}, but takes {argument.type}")
    return arrays


def input_spec(function: FuncOp, argument: BlockArgument) -> TensorSpec:
    """The element type and shape of the array for an argument. Raises RunError if no array can hold it."""
    if (spec := array_spec(argument.type)) is None:
        name = input_names(function)[argument.index]
        problem = f"input '{name}' has type {argument.type}, which the interpreter can't hold"
        raise UnrunnableError(problem, function)
    return spec


def as_container(name: str, value: object, dtype: DType) -> Value:
    """The input `name` as a sequence or an optional of type `dtype`. Raises RunError if it is none."""
    if value is None and OptionalType.held_by(dtype):
        return None
    element = innermost(dtype)
    if not holds_sequence(dtype):
        return as_dtype(name, value, element)
    if not isinstance(value, list | tuple) and np.ndim(cast("Any", value)) == 0:
        raise RunError(
            f"input '{name}' takes {dtype}: give a list, the arrays '{name}[0]' onwards, or one array of rows"
        )
    return [as_dtype(f"{name}[{i}]", item, element) for i, item in enumerate(cast("Sequence[object]", value))]


def as_dtype(name: str, value: object, dtype: DType) -> Array:
    """The input `name` as an array of `dtype`. Raises RunError rather than change a value."""
    if dtype.kind in ("foreign", "stored"):
        raise RunError(f"input '{name}' has type {dtype}, which the interpreter can't hold")
    array: Array = np.asarray(value)
    given = dtype_of_numpy(array.dtype)
    if given is dtype:
        return array.astype(dtype.numpy, copy=False)
    # NumPy's files can't name bf16, fp8 or a compact type, so those arrive as raw bytes or in a wider type.
    if not dtype.is_native and array.dtype == np.dtype(f"V{dtype.numpy.itemsize}"):
        return array.view(dtype.numpy)
    if not dtype.is_native and given is not None and given.carrier.is_float == dtype.carrier.is_float:
        narrow = round_to(array, dtype)
        if np.array_equal(widen(narrow), widen(array), equal_nan=True):
            return narrow
        advice = "round" if dtype.carrier.is_float else "clip"
        raise RunError(
            f"input '{name}' holds {array.dtype} values that {dtype} can't hold exactly; {advice} them first"
        )
    raise RunError(f"input '{name}' must have {dtype} elements, not {array.dtype}")


def bind_sizes(arguments: Sequence[SSAValue], arrays: Sequence[Any], names: Sequence[str]) -> dict[str, int]:
    """The value of each named dimension. Raises RunError if an array doesn't have its argument's shape."""
    sizes: dict[str, int] = {}
    set_by: dict[str, str] = {}
    declared = [(name, array, spec_of(a.type).shape) for name, array, a in zip(names, arrays, arguments)]
    for name, array, shape in declared:
        for dim, size in zip(shape, array.shape) if shape else ():
            if isinstance(dim, Expr) and dim.is_symbol and dim.name not in sizes:
                sizes[dim.name], set_by[dim.name] = size, name
    for name, array, shape in declared:
        if shape is None:
            continue
        problem = f"input '{name}' has shape {shape_text(array.shape)}, but takes {shape_text(shape)}"
        if len(shape) != array.ndim:
            raise RunError(problem)
        for dim, size in zip(shape, array.shape):
            if dim is not None and evaluate(dim, sizes) not in (None, size):
                parts = sorted(part.name for part in dim.symbols) if isinstance(dim, Expr) else ()
                causes = [f"{part} is {sizes[part]} in '{set_by[part]}'" for part in parts if part in sizes]
                raise RunError(f"{problem}, and {' and '.join(causes)}" if causes else problem)
    return sizes
