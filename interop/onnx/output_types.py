"""The types that a model's outputs are written with: what is inferred, under the names that were declared."""

from collections.abc import Iterator

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, BlockArgument

from ...dialects.npu.core import graphs
from ...dialects.npu.dims import Dim, Expr, symbols_of
from ...dialects.npu.tensors.containers import is_container, is_open
from ...dialects.npu.tensors.types import dtype_of, spec_of, tensor_type


def renames_a_size(declared: Attribute, inferred: Attribute) -> bool:
    """Whether `declared` has a name of its own for a size that `inferred` doesn't have as a number."""
    return next(_renamings(declared, inferred), None) is not None


def _renamings(declared: Attribute, inferred: Attribute) -> Iterator[tuple[Expr, Expr]]:
    said, shape = spec_of(declared).shape or (), spec_of(inferred).shape or ()
    for name, size in zip(said, shape) if len(said) == len(shape) else ():
        if isinstance(name, Expr) and name.is_symbol and isinstance(size, Expr) and name is not size:
            yield name, size


def output_types(function: FuncOp) -> list[Attribute | None]:
    """For each output the type to write, or None if the model declared nothing that adds to its own."""
    terminator = function.body.block.last_op
    assert terminator is not None
    hints = [entry.data.get(graphs.DECLARED_TYPE) for entry in graphs.result_attributes(function)]
    pairs = list(zip(hints, terminator.operands))
    renamings = [
        renaming
        for hint, value in pairs
        if hint is not None and not isinstance(value, BlockArgument)
        for renaming in _renamings(hint, value.type)
    ]
    kept = _uncontradicted(function, renamings) if renamings else set[tuple[Expr, Expr]]()
    return [
        None if hint is None or is_container(dtype_of(value)) else _filled_in(value.type, hint, kept)
        for hint, value in pairs
    ]


def _uncontradicted(function: FuncOp, renamings: list[tuple[Expr, Expr]]) -> set[tuple[Expr, Expr]]:
    """The pairs of a declared name and an inferred size in which the name may stand for the size.

    It may not if the model has another size of that name, or if the name is a formula and the inputs give a
    better one.
    """
    types = {value.type for op in function.walk() for value in op.results}
    of_inputs = _symbols(set(function.function_type.inputs))
    taken = of_inputs | _symbols(types)
    meanings: dict[Expr, set[Expr]] = {}
    for name, size in renamings:
        meanings.setdefault(name, set()).update([size] if size.symbols <= of_inputs else [])
    return {
        (name, size)
        for name, size in renamings
        if name not in taken
        and len(meanings[name]) < 2
        and not (size in meanings[name] and _is_formula(name))
    }


def _is_formula(name: Expr) -> bool:
    return not set(name.name).isdisjoint("+*/%(") or " - " in name.name


def _symbols(types: set[Attribute]) -> set[Expr]:
    return {part for declared in types for size in spec_of(declared).shape or () for part in symbols_of(size)}


def _filled_in(inferred: Attribute, declared: Attribute, kept: set[tuple[Expr, Expr]]) -> Attribute:
    """The `inferred` type, with the rank and sizes that it lacks, and the `kept` names, from `declared`."""
    (dtype, shape), said = spec_of(inferred), spec_of(declared).shape
    if is_open(dtype):
        return declared
    if shape is None or said is None or len(said) != len(shape):
        return tensor_type(dtype, said if shape is None else shape)
    sizes: list[Dim | None] = [
        old if new is None or (old, new) in kept else new for new, old in zip(shape, said)
    ]
    return tensor_type(dtype, sizes)
