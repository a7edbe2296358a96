"""Seeded inputs, for when the user gives none."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ..dialects.npu import ops
from ..dialects.npu.core.graphs import DECLARED_TYPE, argument_attributes, input_defaults, input_names
from ..dialects.npu.dims import Dim, Expr, substitute, symbols_of
from ..dialects.npu.dtypes import BOOL, COMPACT, RUNNABLE, Array, DType, round_to, widen
from ..dialects.npu.inference import Fact, Inference
from ..dialects.npu.support.errors import RunError, UnrunnableError
from ..dialects.npu.tensors.containers import OptionalType, innermost
from ..dialects.npu.tensors.types import dtype_of, spec_of
from .containers import arrays_in, holds_sequence, is_held_container
from .inputs import input_spec
from .machine import Interpreter
from .values import array_spec

# The sizes to try for an unknown dimension.
# The last is for audio, and is tried only while the inputs stay small.
_SCALES = (3, 16, 32, 64, 224, 4096)
_MAX_ELEMENTS = 1 << 20
_LARGEST_INTEGER = 4


class _Recipe(NamedTuple):
    """One way to choose inputs. Unknown sizes are near `scale`."""

    scale: int
    distinct: bool
    """Unrelated sizes differ, which shows a rewrite that confuses them. Some models need them equal."""
    gentle: bool
    """Positive floats and integers of 1, for models that take logarithms or divide."""
    has_cache: bool = False
    """A mask is as long as the other sizes together, as a decoder's covers its past and its new tokens."""


def _recipes() -> Iterator[_Recipe]:
    for distinct, gentle in ((True, False), (True, True), (False, False), (False, True)):
        for scale in _SCALES:
            yield _Recipe(scale, distinct, gentle)
            if distinct and scale == _SCALES[0]:
                yield _Recipe(scale, distinct, gentle, has_cache=True)
    yield _Recipe(1, False, True)


def seeded_inputs(
    function: FuncOp,
    variant: int = 0,
    fixed: Mapping[str, int] | None = None,
    run: Callable[[dict[str, Array]], Sequence[Array]] | None = None,
    *,
    draws_containers: bool = True,
) -> dict[str, Array]:
    """Inputs that the function runs on. Variants differ in their sizes, except for those in `fixed`.

    `run` stands in for the interpreter: it returns the outputs, or raises RunError. Inputs that the
    interpreter can't hold are then left to it, as are sequences and optionals without `draws_containers`.
    """
    facts = Inference.of(function)
    if run is None:
        _require_holdable(function)
        run = Interpreter(function).run_in_order
    failure: RunError | None = None
    fallback: dict[str, Array] | None = None
    for recipe in _recipes():
        if fallback is not None and not recipe.gentle:
            continue
        sizes = _choose_sizes(function, facts, recipe, variant, fixed or {})
        if recipe.has_cache:
            if not (lengths := _mask_lengths(function, facts, sizes, fixed or {})):
                continue
            sizes |= lengths
        if recipe.scale > 1 and not _is_roomy(facts, sizes):
            continue
        if recipe.scale == _SCALES[-1] and _elements(function, facts, sizes) > _MAX_ELEMENTS:
            continue
        try:
            inputs = _draw_inputs(function, facts, sizes, recipe, np.random.default_rng(variant))
            if draws_containers:
                inputs |= _draw_containers(function, sizes, recipe, variant)
            outputs = run(inputs)
        except RunError as error:
            if isinstance(error, UnrunnableError) or isinstance(error.op, ops.OpaqueOp):
                raise
            failure = failure or error
            continue
        # NaN equals NaN in a comparison, which would then prove little.
        arrays = (array for output in outputs for array in arrays_in(output))
        if not any(array.dtype.kind not in "biu" and np.isnan(widen(array)).any() for array in arrays):
            return inputs
        if recipe.gentle:
            return fallback or inputs
        fallback = inputs
    if fallback is not None:
        return fallback
    raise RunError(
        "found no seeded inputs that the model runs on, so give an .npz file, or fix the sizes that depend "
        f"on one another; the first try: {failure}"
    )


def _require_holdable(function: FuncOp) -> None:
    """Raise RunError if an input that has to be given has a type that no array can hold."""
    for argument, default in zip(function.args, input_defaults(function)):
        if default is None and not is_held_container(dtype_of(argument)):
            input_spec(function, argument)


def _choose_sizes(
    function: FuncOp, facts: Inference, recipe: _Recipe, variant: int, fixed: Mapping[str, int]
) -> dict[Expr, Dim]:
    """A number for each symbol in the inputs' shapes. A leading size is likely a batch, so stays small."""
    sizes: dict[Expr, Dim] = {}
    shapes = [facts[argument].shape or () for argument in function.args]
    leading = {shape[0] for shape in shapes if len(shape) > 1}
    for part in (part for shape in shapes for dim in shape for part in sorted(symbols_of(dim), key=str)):
        if part.kind == "name" and part.name in fixed:
            sizes[part] = fixed[part.name]
        elif part not in sizes and recipe.scale == 1:
            sizes[part] = 1
        elif part not in sizes and part in leading and recipe.distinct:
            sizes[part] = 2 + variant
        elif part not in sizes:
            # Large sizes stay multiples of the strides that image models have.
            step = 1 if recipe.scale < 16 else min(recipe.scale, 32)
            sizes[part] = recipe.scale + step * (variant + (len(sizes) % 4 if recipe.distinct else 0))
    return sizes


def _mask_lengths(
    function: FuncOp, facts: Inference, sizes: Mapping[Expr, Dim], fixed: Mapping[str, int]
) -> dict[Expr, Dim]:
    """For each size that only masks have, as their last: the sum of the others' sizes, without batches."""
    shapes = {name: facts[arg].shape or () for name, arg in zip(input_names(function), function.args)}
    masks = [shape for name, shape in shapes.items() if shape and _is_mask(name)]
    others = [shape for name, shape in shapes.items() if not _is_mask(name)]
    inner = {dim for shape in others for dim in shape[1:]} - {shape[0] for shape in others if shape}
    total = sum(size for part, size in sizes.items() if part in inner and isinstance(size, int))
    free = (part for part in sizes if part.kind != "name" or part.name not in fixed)
    lasts = {shape[-1] for shape in masks} - {dim for shape in others for dim in shape}
    return {part: total for part in free if total and part in lasts}


def _is_mask(name: str) -> bool:
    return "mask" in name.lower()


def _elements(function: FuncOp, facts: Inference, sizes: Mapping[Expr, Dim]) -> int:
    """The number of elements in all the inputs together."""
    counts = (substitute(facts[argument].size or 0, sizes, strict=False) for argument in function.args)
    return sum(count for count in counts if isinstance(count, int))


def _is_roomy(facts: Inference, sizes: Mapping[Expr, Dim]) -> bool:
    """Whether every size that depends on the inputs' sizes stays at least 1."""
    shapes = (facts[value].shape or () for value in facts.known_values())
    dims = {dim for shape in shapes for dim in shape if isinstance(dim, Expr)}
    return not any(isinstance(size := substitute(dim, sizes, strict=False), int) and size < 1 for dim in dims)


def _draw_inputs(
    function: FuncOp,
    facts: Inference,
    sizes: Mapping[Expr, Dim],
    recipe: _Recipe,
    random: np.random.Generator,
) -> dict[str, Array]:
    inputs: dict[str, Array] = {}
    for name, argument, default in zip(input_names(function), function.args, input_defaults(function)):
        fact = facts[argument]
        if default is not None or (spec := array_spec(argument.type)) is None:
            continue
        if fact.dtype not in RUNNABLE:
            # Inference knows nothing of a scalar, or of a tensor of `index`.
            given = [recipe.scale if size is None else size for size in spec.shape or ()]
            fact = Fact(spec.dtype, None if spec.shape is None else given)
        dims = (2, recipe.scale) if fact.shape is None else fact.shape
        shape = [size if isinstance(size := substitute(dim, sizes, strict=False), int) else 1 for dim in dims]
        if fact.dtype in COMPACT:
            values = _compact_values(fact.dtype, shape, random)
        elif fact.dtype.is_float:
            values = random.uniform(0.5, 1, shape) if recipe.gentle else random.standard_normal(shape)
        elif fact.dtype is BOOL or (_is_mask(name) and not recipe.gentle):
            values = random.random(shape) < (0.5 if fact.dtype is BOOL else 0.9)
        elif isinstance(argument.type, IndexType) and recipe.scale == 1:
            # The last try: only 0 is a position in every tensor that has any.
            values = np.zeros(shape)
        elif rows := _table_rows(argument, facts):
            values = random.integers(0, rows, shape)
        else:
            values = random.integers(1, 2 if recipe.gentle else _LARGEST_INTEGER, shape)
        inputs[name] = round_to(values, fact.dtype)
    return inputs


def _compact_values(dtype: DType, shape: Sequence[int], random: np.random.Generator) -> Array:
    """Any value of a packed type, or scales near 1 for the type that has only an exponent."""
    if dtype.is_packed:
        return random.integers(0, 1 << dtype.bits, shape, np.uint8).view(dtype.numpy)
    return np.exp2(random.integers(-2, 3, shape))


def _draw_containers(
    function: FuncOp, sizes: Mapping[Expr, Dim], recipe: _Recipe, variant: int
) -> dict[str, Any]:
    """A value for each sequence and optional among the inputs, in the shape that the model hints at.

    The odd variants leave an optional empty, as long as the recipe isn't gentle.
    """
    random, inputs = np.random.default_rng(variant), dict[str, Any]()
    for name, argument, entry in zip(input_names(function), function.args, argument_attributes(function)):
        if not is_held_container(dtype := dtype_of(argument)):
            continue
        element, hinted = innermost(dtype), spec_of(entry.data.get(DECLARED_TYPE, argument.type)).shape
        known = (
            dim and substitute(dim, sizes, strict=False) for dim in ((None,) if hinted is None else hinted)
        )
        shape = [2 + variant, *(size if isinstance(size, int) else recipe.scale for size in known)]
        values = (
            random.uniform(0.5, 1, shape) if element.is_float else random.integers(recipe.gentle, 2, shape)
        )
        tensors = [np.asarray(row) for row in round_to(values, element)]
        is_empty = OptionalType.held_by(dtype) and variant % 2 and not recipe.gentle
        inputs[name] = None if is_empty else tensors if holds_sequence(dtype) else tensors[0]
    return inputs


def _table_rows(argument: SSAValue, facts: Inference) -> int | None:
    """The rows of the smallest table that the argument is an index into."""
    readers = (use.operation for use in argument.uses if use.index == 1)
    gathers = [op for op in readers if isinstance(op, ops.GatherOp)]
    rows = [shape[op.axis] for op in gathers if (shape := facts[op.data].shape)]
    return min((size for size in rows if isinstance(size, int)), default=None)
