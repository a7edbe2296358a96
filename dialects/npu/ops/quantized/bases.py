"""The bases by which passes recognise quantization, in this dialect or in another."""

from abc import ABC

from xdsl.ir import SSAValue

from ...core.fields import IntProperty
from ...core.op import NpuOp


class QuantizedOp(NpuOp, ABC):
    """The base of the ops that read or write quantized values. Folding leaves them alone."""

    quantized = True
    widens = False
    precision = "sensitive"


class ScalingOp(QuantizedOp, ABC):
    """The base of a Q or a DQ. The operands are `x`, a scale and an optional zero point.

    A scale of several elements has one for each index of `axis`, or for each block of indices.
    """

    axis = IntProperty(1)

    @property
    def scale(self) -> SSAValue:
        """The second operand."""
        return self.operands[1]

    @property
    def zero_point(self) -> SSAValue | None:
        """The third operand, or None if it is left out."""
        inputs = self.inputs
        return inputs[2] if len(inputs) > 2 else None

    @property
    def is_blocked(self) -> bool:
        """Whether the scale has the rank of `x`, with an element for each block along `axis`."""
        return False


class QuantizeOp(ScalingOp, ABC):
    """The base of every Q: `round(x / scale) + zero_point`, clamped to the result's range."""


class DequantizeOp(ScalingOp, ABC):
    """The base of every DQ: `(x - zero_point) * scale`."""
