"""The checks and small helpers that shape rules and kernels share."""

import math
from collections.abc import Iterable, Sequence

from xdsl.ir import SSAValue

from ...core.op import NpuOp
from ...dims import Dim
from ...dtypes import BY_CODE, Array, DType, DTypes, dtype_of_numpy
from ...inference import MAX_TRACKED_ELEMENTS, UNRANKED, Fact, Inference, Ratio, Shape, Solver
from ...support.errors import OpError, RunError
from ...support.lazy_numpy import np
from ...support.limits import MAX_RANK, MAX_SIZE
from ...tensors.types import shape_text, spec_of


def known_count(value: SSAValue, axes: Iterable[int] | None = None) -> int:
    """The number of elements along `axes` of `value`, or along all. A size that isn't known counts as 1."""
    shape = spec_of(value.type).shape or ()
    sizes = shape if axes is None else (shape[axis] for axis in axes if -len(shape) <= axis < len(shape))
    return min(math.prod(size for size in sizes if isinstance(size, int) and size), MAX_SIZE)


def shape_of_rank(facts: Inference, fact: Fact, rank: int, what: str) -> Shape:
    """The shape of an operand that must have this rank, even where its type doesn't say so."""
    fact.require_rank(what, rank)
    return tuple(facts.unknowns(rank, UNRANKED)) if fact.shape is None else fact.shape


def require_shape(facts: Inference, fact: Fact | None, shape: Sequence[Dim], what: str) -> None:
    """Require, and learn, that an operand has `shape`. An absent operand passes."""
    if fact is not None:
        facts.unify_shapes(fact.shape, tuple(shape), f"{what} and what the other operands call for")


def stretch_to(facts: Inference, shape: Shape | None, operand: Fact | None, what: str) -> None:
    """Require that `operand` broadcasts to `shape`, which itself doesn't stretch."""
    if shape is None or operand is None or operand.shape is None:
        return
    pairs = zip(reversed(shape), reversed(operand.shape))
    fits = all(facts.unify(whole, part) is not None for whole, part in pairs if facts.differ(part, 1))
    if not fits or len(operand.shape) > len(shape):
        raise OpError(
            f"{what} has shape {shape_text(operand.shape)}, which doesn't broadcast to {shape_text(shape)}"
        )


def require_channels(fact: Fact, what: str) -> None:
    """Require the layout of batch, channels and at least one more axis."""
    fact.require_rank(what, 3, MAX_RANK)


def holds_several(facts: Inference, fact: Fact) -> bool:
    """Whether the number of elements of `fact` is known not to be 1."""
    return fact.size is not None and facts.differ(fact.size, 1)


def require_one_element(facts: Inference, fact: Fact | None, what: str, *, shows_shape: bool = False) -> None:
    """Raises OpError, giving its size or its shape, if an operand is known not to have one element."""
    if fact is not None and holds_several(facts, fact):
        size_error = OpError(f"{what} must have one element, but has {fact.size}")
        raise _shape_error(fact, what) if shows_shape else size_error


def _shape_error(fact: Fact, what: str) -> OpError:
    return OpError(f"{what} must hold one element, but has shape {shape_text(fact.shape)}")


def leaves_remainder(size: Dim, divisor: Dim) -> bool:
    """Whether both are numbers, and `size` is no multiple of `divisor`. Only 0 is a multiple of 0."""
    return isinstance(size, int) and isinstance(divisor, int) and bool(size % divisor if divisor else size)


def require_positive(value: int, what: str) -> None:
    """Raises OpError if `value` is below 1."""
    if value < 1:
        raise OpError(f"{what} must be at least 1, not {value}")


def dtype_of_code(code: int, allowed: DTypes, what: str) -> DType:
    """The element type that a property names by ONNX's number for it."""
    if (dtype := BY_CODE.get(code)) is None or dtype not in allowed:
        choices = ", ".join(f"{number} ({d})" for number, d in BY_CODE.items() if d in allowed)
        raise OpError(f"'{what}' must be one of {choices}, not {code}")
    return dtype


def check_arrays(op: NpuOp, *arrays: Array | None) -> None:
    """Hold a kernel's operands to the op's shape rule, where NumPy would broadcast a wrong size."""
    try:
        op.infer(Inference(), *(None if array is None else _fact_of(array) for array in arrays))
    except OpError as error:
        raise RunError(error.message) from None


def dtype_of_array(array: Array) -> DType:
    """The element type of an array that a kernel was given."""
    dtype = dtype_of_numpy(array.dtype)
    assert dtype is not None
    return dtype


def _fact_of(array: Array) -> Fact:
    return Fact(dtype_of_array(array), array.shape, array if array.size <= MAX_TRACKED_ELEMENTS else None)


def along(vector: Array, axis: int, rank: int) -> Array:
    """`vector`, shaped to broadcast along one axis of an array of this rank."""
    return np.reshape(vector, (-1,) + (1,) * (rank - axis - 1))


def only_item(solver: Solver, fact: Fact, what: str) -> Dim:
    """The one element of `fact`, truncated to an integer."""
    if fact.size is not None and solver.unify(fact.size, 1) is None:
        raise _shape_error(fact, what)
    item = None if fact.value is None else fact.value.item()
    if item is None or isinstance(item, Ratio) or (isinstance(item, float) and not math.isfinite(item)):
        return solver.unknown_value()
    return int(item) if isinstance(item, float) else item
