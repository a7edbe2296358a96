"""Scalar arithmetic written with Python's operators, which emit `arith` and `math` ops."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, cast

from xdsl.dialects import arith, builtin
from xdsl.ir import Operation, SSAValue

from ...dialects.npu.dtypes import BOOL, BY_NAME, F32, F64, FLOAT8, I64, Array, DType, round_to

POSITION = DType("index", builtin.IndexType(), "signed", 64, numpy_name="int64")
"""MLIR's `index`, the type of sizes and loop counters."""

Element: TypeAlias = builtin.AnyFloat | builtin.IntegerType | builtin.IndexType
Emit: TypeAlias = Callable[[Operation], SSAValue]
"""Inserts an op, and gives its result."""
_Conversion: TypeAlias = Callable[[SSAValue, Element], Operation]
_Binary: TypeAlias = Callable[[SSAValue, SSAValue], Operation]


class Unsupported(Exception):
    """Why the current op can't be lowered."""


def element_type(dtype: DType) -> Element:
    """The MLIR type for `dtype`, without a sign: in `arith` the ops carry the sign instead."""
    return builtin.IntegerType(dtype.bits) if dtype.kind == "unsigned" else cast("Element", dtype.attribute)


def bits_of(dtype: DType) -> DType:
    """The signed integer type that is as wide as `dtype`."""
    return BY_NAME[f"i{dtype.bits}"]


def accumulator(dtype: DType) -> DType:
    """The type that the interpreter computes `dtype` in: f32 for a narrow float."""
    return F32 if dtype.is_narrow else dtype


def bounds(dtype: DType) -> tuple[float, float]:
    """The least and the greatest value of `dtype`, which for floats are the infinities."""
    if dtype.is_float:
        return -math.inf, math.inf
    return (0, 1) if dtype is BOOL else (int(dtype.info.min), int(dtype.info.max))


def constant(emit: Emit, number: float | Array, dtype: DType) -> Scalar:
    """Emit `number`, rounded to `dtype`."""
    array = round_to(number, dtype)
    if dtype.is_float and (dtype in FLOAT8 or math.isnan(array)):
        # A Python float would not keep the bits of a NaN.
        return constant(emit, array.view(bits_of(dtype).numpy), bits_of(dtype)).bitcast(dtype)
    if isinstance(element := element_type(dtype), builtin.IntegerType | builtin.IndexType):
        attribute = builtin.IntegerAttr(int(array), element)
    else:
        attribute = builtin.FloatAttr(float(array), element)
    return Scalar(emit, emit(arith.ConstantOp(attribute)), dtype)


@dataclass(frozen=True, eq=False)
class Scalar:
    """One element. Arithmetic on a narrow float gives f32, so a result is rounded once, by `to`."""

    emit: Emit
    value: SSAValue
    dtype: DType

    def like(self, other: Scalar | float) -> Scalar:
        """`other` in this scalar's type."""
        return other.to(self.dtype) if isinstance(other, Scalar) else constant(self.emit, other, self.dtype)

    def _result(self, op: Operation, dtype: DType | None = None) -> Scalar:
        """Emit `op`, and return its result: of `dtype`, or by default of this scalar's type."""
        return Scalar(self.emit, self.emit(op), dtype or self.dtype)

    @property
    def is_signed(self) -> bool:
        """Whether the type is a signed integer."""
        return self.dtype.kind == "signed"

    def widened(self) -> Scalar:
        """The scalar as f32 if it is a narrow float, and otherwise unchanged."""
        return self.to(accumulator(self.dtype))

    def as_float(self) -> Scalar:
        """The scalar as a float of at least 32 bits. An integer becomes f64."""
        return self.widened() if self.dtype.is_float else self.to(F64)

    def to(self, target: DType) -> Scalar:
        """The scalar converted to `target`, as by a plain `npu.cast`."""
        source = self.dtype
        if source is target:
            return self
        if target is BOOL:
            return self.differs(0)
        if POSITION in (source, target):
            if I64 not in (source, target):
                return self.to(I64).to(target)
            convert = arith.IndexCastOp
        elif source.is_narrow and target is not F32:
            return self.widened().to(target)
        elif source.is_float and target.is_float:
            convert = arith.ExtFOp if target.bits > source.bits else arith.TruncFOp
        elif source.is_float:
            # Going through 64 bits makes a narrower integer wrap.
            if target.bits < 64:
                return self.to(I64).to(target)
            if target is not I64:
                # `fptoui` is undefined for a negative number, which must wrap.
                unsigned = self._result(arith.FPToUIOp(self.value, builtin.i64), target)
                return (self < 0).choose(self.to(I64).to(target), unsigned)
            convert = arith.FPToSIOp
        elif target.is_float:
            if target in FLOAT8:
                return self.to(F32).to(target)
            convert = arith.SIToFPOp if self.is_signed else arith.UIToFPOp
        elif source is BOOL or target.bits > source.bits:
            convert = arith.ExtSIOp if self.is_signed else arith.ExtUIOp
        elif target.bits < source.bits:
            convert = arith.TruncIOp
        else:
            return Scalar(self.emit, self.value, target)
        return self._result(cast("_Conversion", convert)(self.value, element_type(target)), target)

    def bitcast(self, target: DType) -> Scalar:
        """The same bits, read as `target`."""
        return self._result(arith.BitcastOp(self.value, element_type(target)), target)

    def apply(self, function: Callable[..., Operation], *others: Scalar | float) -> Scalar:
        """The result of the op `function` on this scalar, widened, and on `others` in the same type."""
        wide = self.widened()
        return wide._result(function(wide.value, *(wide.like(other).value for other in others)))

    def _by_kind(self, other: Scalar | float, real: _Binary, signed: _Binary, unsigned: _Binary) -> Scalar:
        """Apply whichever of the three ops is for this scalar's kind of type."""
        integer = signed if self.is_signed else unsigned
        return self.apply(real if self.dtype.is_float else integer, other)

    def __add__(self, other: Scalar | float) -> Scalar:
        return self._by_kind(other, arith.AddfOp, arith.AddiOp, arith.AddiOp)

    def __sub__(self, other: Scalar | float) -> Scalar:
        return self._by_kind(other, arith.SubfOp, arith.SubiOp, arith.SubiOp)

    def __mul__(self, other: Scalar | float) -> Scalar:
        return self._by_kind(other, arith.MulfOp, arith.MuliOp, arith.MuliOp)

    def __truediv__(self, other: Scalar | float) -> Scalar:
        """The quotient. Integers round toward zero."""
        return self._by_kind(other, arith.DivfOp, arith.DivSIOp, arith.DivUIOp)

    def __rtruediv__(self, other: float) -> Scalar:
        return self.widened().like(other) / self

    def __neg__(self) -> Scalar:
        return self.apply(arith.NegfOp) if self.dtype.is_float else self.like(0) - self

    def remainder(self, other: Scalar | float) -> Scalar:
        """The remainder of two integers, with the sign of `self`."""
        return self.apply(arith.RemSIOp if self.is_signed else arith.RemUIOp, other)

    def maximum(self, other: Scalar | float) -> Scalar:
        """The greater of the two, or NaN if either is."""
        return self._by_kind(other, arith.MaximumfOp, arith.MaxSIOp, arith.MaxUIOp)

    def minimum(self, other: Scalar | float) -> Scalar:
        """The lesser of the two, or NaN if either is."""
        return self._by_kind(other, arith.MinimumfOp, arith.MinSIOp, arith.MinUIOp)

    def __and__(self, other: Scalar | int) -> Scalar:
        return self.apply(arith.AndIOp, other)

    def __or__(self, other: Scalar | int) -> Scalar:
        return self.apply(arith.OrIOp, other)

    def __xor__(self, other: Scalar | int) -> Scalar:
        return self.apply(arith.XOrIOp, other)

    def __invert__(self) -> Scalar:
        return self ^ (-1 if self.is_signed else int(bounds(self.dtype)[1]))

    def _compare(self, relation: str, other: Scalar | float) -> Scalar:
        wide = self.widened()
        operands = wide.value, wide.like(other).value
        if self.dtype.is_float:
            return self._result(arith.CmpfOp(*operands, "une" if relation == "ne" else f"o{relation}"), BOOL)
        sign = "s" if self.is_signed else "u"
        predicate = relation if relation in ("eq", "ne") else sign + relation
        return self._result(arith.CmpiOp(*operands, predicate), BOOL)

    def equals(self, other: Scalar | float) -> Scalar:
        """`self == other`, as a boolean scalar."""
        return self._compare("eq", other)

    def differs(self, other: Scalar | float) -> Scalar:
        """`self != other`, as a boolean scalar. True if either is NaN."""
        return self._compare("ne", other)

    def __lt__(self, other: Scalar | float) -> Scalar:
        return self._compare("lt", other)

    def __le__(self, other: Scalar | float) -> Scalar:
        return self._compare("le", other)

    def __gt__(self, other: Scalar | float) -> Scalar:
        return self._compare("gt", other)

    def __ge__(self, other: Scalar | float) -> Scalar:
        return self._compare("ge", other)

    def is_nan(self) -> Scalar:
        """A boolean scalar that is true for NaN."""
        return self.differs(self)

    def choose(self, if_true: Scalar, if_false: Scalar | float) -> Scalar:
        """`if_true` where this boolean holds, and otherwise `if_false`, in the type of `if_true`."""
        return if_true._result(arith.SelectOp(self.value, if_true.value, if_true.like(if_false).value))


Combine: TypeAlias = Callable[[Scalar, Scalar], Scalar]
Formula: TypeAlias = Combine | Callable[[Scalar, Scalar, Scalar], Scalar] | Callable[..., Scalar]
"""Takes any number of elements. The short forms let a type checker see the parameters of a lambda."""
add: Combine = operator.add
multiply: Combine = operator.mul
