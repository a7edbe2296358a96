"""Sequences and optionals as the interpreter holds them, and as named arrays hold them.

A sequence is a list of arrays. An optional is None, or what it holds. Among named arrays, as in an `.npz`
file, a sequence is `NAME[0]`, `NAME[1]` and so on, or one array whose rows are its tensors.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias, cast

import numpy as np
from xdsl.dialects.func import FuncOp

from ..dialects.npu.core.graphs import input_names
from ..dialects.npu.dtypes import ANY, Array, DType
from ..dialects.npu.tensors.containers import OptionalType, SequenceType, innermost, is_container
from ..dialects.npu.tensors.types import dtype_of, shape_text

Value: TypeAlias = Array | list[Array] | None


def is_held_container(dtype: DType) -> bool:
    """Whether `dtype` stands for a sequence or an optional whose tensors the interpreter can hold."""
    return is_container(dtype) and innermost(dtype) in ANY


def holds_sequence(dtype: DType) -> bool:
    """Whether `dtype` stands for a sequence, or an optional one."""
    return SequenceType.held_by(OptionalType.held_by(dtype) or dtype) is not None


def sequence_inputs(function: FuncOp) -> list[str]:
    """The names of the inputs of `function` that are sequences."""
    return [name for name, arg in zip(input_names(function), function.args) if holds_sequence(dtype_of(arg))]


def arrays_in(value: Value) -> list[Array]:
    """The tensors of a sequence, none for an empty optional, and else `value` alone."""
    return value if isinstance(value, list) else [] if value is None else [value]


def gathered(given: Mapping[str, Any], sequences: Iterable[str]) -> dict[str, Any]:
    """`given`, with the entries `NAME[0]` onwards of each of the `sequences` as one list under `NAME`."""
    entries = dict(given)
    for name in sequences:
        if name not in entries and f"{name}[0]" in entries:
            tensors = entries[name] = cast("list[Any]", [])
            while (key := f"{name}[{len(tensors)}]") in entries:
                tensors.append(entries.pop(key))
    return entries


def named_arrays(values: Mapping[str, Value]) -> Iterator[tuple[str, Array]]:
    """Each array in `values` with its name. An empty sequence has no rows, and an empty optional no entry."""
    for name, value in values.items():
        if isinstance(value, list) and value:
            yield from ((f"{name}[{index}]", array) for index, array in enumerate(value))
        elif value is not None:
            yield name, np.asarray(value)


def flattened(value: Value) -> Array:
    """A tensor as it is, and otherwise the elements of all the tensors in `value` as one vector."""
    if isinstance(value, list) and value:
        return np.concatenate([array.ravel() for array in value])
    return np.asarray([] if value is None else value)


def value_text(value: Value) -> str:
    """The shape of a tensor or the length of a sequence, for a message."""
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    return "an empty optional" if value is None else shape_text(value.shape)
