"""Elementwise ops on the bits of integers."""

from xdsl.traits import Commutative

from ...core.fields import Input, StringProperty
from ...dtypes import INTEGER, Array
from ...support.lazy_numpy import Ufunc, np
from ..common.elementwise import ElementwiseOp, UfuncOp

__all__ = ["BitShiftOp", "BitwiseAndOp", "BitwiseNotOp", "BitwiseOrOp", "BitwiseXorOp"]


class _PairOp(UfuncOp):
    a = Input(INTEGER)
    b = Input(INTEGER)


class BitwiseAndOp(_PairOp):
    """`a & b`."""

    name = "npu.bitwise_and"
    extra_traits = (Commutative(),)
    function = Ufunc("bitwise_and")


class BitwiseOrOp(_PairOp):
    """`a | b`."""

    name = "npu.bitwise_or"
    extra_traits = (Commutative(),)
    function = Ufunc("bitwise_or")


class BitwiseXorOp(_PairOp):
    """`a ^ b`."""

    name = "npu.bitwise_xor"
    extra_traits = (Commutative(),)
    function = Ufunc("bitwise_xor")


class BitwiseNotOp(UfuncOp):
    """`~x`."""

    name = "npu.bitwise_not"
    x = Input(INTEGER)
    function = Ufunc("invert")


class BitShiftOp(ElementwiseOp):
    """`x << y` or `x >> y`, which keeps the sign. A negative `y`, or one too large, shifts all bits out."""

    name = "npu.bit_shift"
    x = Input(INTEGER)
    y = Input(INTEGER)
    direction = StringProperty(choices=("LEFT", "RIGHT"))

    def compute(self, x: Array, y: Array) -> Array:
        return np.left_shift(x, y) if self.direction == "LEFT" else np.right_shift(x, y)
