"""The kernels of `arith`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from xdsl.dialects import arith

from ...dialects.npu.dtypes import Array, widen
from ...dialects.npu.support.errors import RunError
from .kernels import Call, Kernel, Kernels, elementwise, require_one_shape, signed, unsigned

_T = TypeVar("_T")
_Binary = Callable[[Array, Array], Array]


def _dividing(function: _Binary, read: Callable[[Array], Array], *, overflows: bool = False) -> Kernel:
    """The kernel of a division. It refuses the operands on which MLIR leaves the behaviour undefined."""

    def divide(call: Call, a: Array, b: Array) -> Array:
        if not b.all():
            raise RunError("divides by zero")
        least = -(1 << call.bits - 1)
        if overflows and np.any((a == least) & (b == -1)):
            raise RunError(f"{least} divided by -1 overflows")
        return function(a, b)

    return elementwise(divide, read, takes_call=True)


def _divide_up(a: Array, b: Array) -> Array:
    return a // b + (a % b != 0)


def _divide_towards_zero(a: Array, b: Array) -> Array:
    return (a - np.fmod(a, b)) // b


def _add_with_carry(call: Call, a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    return total, (total > 1 if call.bits == 1 else total < a)


def _whole_product(call: Call, a: Array, b: Array) -> tuple[Array, Array]:
    """The low and the high half of a product, which Python's integers hold whole."""
    product: Any = a.astype(object) * b.astype(object)
    mask = (1 << call.bits) - 1
    return np.asarray(product & mask, np.uint64), np.asarray(product >> call.bits & mask, np.uint64)


def _shift_keeping_sign(a: Array, b: Array) -> Array:
    return signed(a) >> np.minimum(unsigned(b), 8 * a.itemsize - 1).astype(signed(a).dtype)


def _extreme(function: _Binary, a: Array, b: Array, *, is_least: bool) -> Array:
    """The minimum or maximum that `function` gives, but with -0.0 below 0.0."""
    return np.where(a == b, np.where(np.signbit(a) == is_least, a, b), function(a, b))


def _to_integer(call: Call, x: Array, *, is_signed: bool) -> Array:
    """`x` rounded towards zero. Out of range, where MLIR gives poison, it saturates, and NaN gives 0."""
    least, past = (-(1 << call.bits - 1), 1 << call.bits - 1) if is_signed else (0, 1 << call.bits)
    whole: Array = np.maximum(np.nan_to_num(np.trunc(x.astype(np.float64))), float(least))
    is_past = whole >= float(past)
    wide = np.int64 if is_signed else np.uint64
    return np.where(is_past, wide(past - 1), np.where(is_past, 0, whole).astype(wide))


def _predicate(call: Call, table: Sequence[_T]) -> _T:
    number: int = call.op.predicate.value.data
    if not 0 <= number < len(table):
        raise RunError(f"there is no predicate {number}")
    return table[number]


# Both tables are in the order of MLIR's numbers for the predicates.
_ORDERINGS = (np.less, np.less_equal, np.greater, np.greater_equal)
_INTEGER_PREDICATES = (
    *(elementwise(compare, signed) for compare in (np.equal, np.not_equal, *_ORDERINGS)),
    *(elementwise(compare, unsigned) for compare in _ORDERINGS),
)
_RELATIONS = ("=", ">", ">=", "<", "<=", "<>", "<=>")
_FLOAT_PREDICATES = ("", *_RELATIONS, *(f"{relation}?" for relation in _RELATIONS[:-1]), "?", "<=>?")
"""The outcomes for which each predicate is true. With `?`, an operand is NaN."""


def _compare_integers(call: Call, a: Array, b: Array) -> Array:
    return _predicate(call, _INTEGER_PREDICATES)(call, a, b)


def _compare_floats(call: Call, a: Array, b: Array) -> Array:
    outcomes = {"<": a < b, "=": a == b, ">": a > b, "?": np.isnan(a) | np.isnan(b)}
    result: Array = np.zeros(a.shape, bool)
    for outcome in _predicate(call, _FLOAT_PREDICATES):
        result |= outcomes[outcome]
    return result


def _select(call: Call, condition: Array, a: Array, b: Array) -> Array:
    require_one_shape(a, b, *([condition] if condition.ndim else []))
    return np.where(condition, a, b)


def _bitcast(call: Call, x: Array) -> Array:
    return x.view(call.result.dtype.numpy)


def _converting(read: Callable[[Array], Array]) -> Kernel:
    """The kernel of a cast that only has to read its operand, as every result is converted to its type."""
    return elementwise(np.asarray, read)


KERNELS: Kernels = {
    arith.AddiOp: elementwise(np.add, unsigned),
    arith.SubiOp: elementwise(np.subtract, unsigned),
    arith.MuliOp: elementwise(np.multiply, unsigned),
    arith.AddUIExtendedOp: elementwise(_add_with_carry, unsigned, takes_call=True),
    arith.MulUIExtendedOp: elementwise(_whole_product, unsigned, takes_call=True),
    arith.MulSIExtendedOp: elementwise(_whole_product, signed, takes_call=True),
    arith.DivUIOp: _dividing(np.floor_divide, unsigned),
    arith.CeilDivUIOp: _dividing(_divide_up, unsigned),
    arith.RemUIOp: _dividing(np.remainder, unsigned),
    arith.DivSIOp: _dividing(_divide_towards_zero, signed, overflows=True),
    arith.FloorDivSIOp: _dividing(np.floor_divide, signed, overflows=True),
    arith.CeilDivSIOp: _dividing(_divide_up, signed, overflows=True),
    arith.RemSIOp: _dividing(np.fmod, signed),
    arith.MinSIOp: elementwise(np.minimum, signed),
    arith.MaxSIOp: elementwise(np.maximum, signed),
    arith.MinUIOp: elementwise(np.minimum, unsigned),
    arith.MaxUIOp: elementwise(np.maximum, unsigned),
    arith.AndIOp: elementwise(np.bitwise_and),
    arith.OrIOp: elementwise(np.bitwise_or),
    arith.XOrIOp: elementwise(np.bitwise_xor),
    arith.ShLIOp: elementwise(np.left_shift, unsigned),
    arith.ShRUIOp: elementwise(np.right_shift, unsigned),
    arith.ShRSIOp: elementwise(_shift_keeping_sign),
    arith.AddfOp: elementwise(np.add),
    arith.SubfOp: elementwise(np.subtract),
    arith.MulfOp: elementwise(np.multiply),
    arith.DivfOp: elementwise(np.divide),
    arith.NegfOp: elementwise(np.negative),
    arith.MinimumfOp: elementwise(partial(_extreme, np.minimum, is_least=True)),
    arith.MaximumfOp: elementwise(partial(_extreme, np.maximum, is_least=False)),
    arith.MinnumfOp: elementwise(partial(_extreme, np.fmin, is_least=True)),
    arith.MaxnumfOp: elementwise(partial(_extreme, np.fmax, is_least=False)),
    arith.CmpiOp: _compare_integers,
    arith.CmpfOp: elementwise(_compare_floats, takes_call=True),
    arith.SelectOp: _select,
    arith.BitcastOp: _bitcast,
    arith.FPToSIOp: elementwise(partial(_to_integer, is_signed=True), takes_call=True),
    arith.FPToUIOp: elementwise(partial(_to_integer, is_signed=False), takes_call=True),
    arith.IndexCastOp: _converting(signed),
    arith.SIToFPOp: _converting(signed),
    arith.UIToFPOp: _converting(unsigned),
    arith.ExtSIOp: _converting(signed),
    arith.ExtUIOp: _converting(unsigned),
    arith.TruncIOp: _converting(unsigned),
    arith.ExtFOp: _converting(widen),
    arith.TruncFOp: _converting(widen),
}
