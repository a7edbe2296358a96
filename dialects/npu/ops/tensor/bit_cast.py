"""Reading the same bits as another element type."""

from ...core.fields import Input, IntProperty
from ...core.op import NpuOp
from ...dtypes import BOOL, RUNNABLE, Array, DType
from ...inference import Fact, Inference
from ...support.errors import OpError
from ...support.lazy_numpy import np
from ..common.checks import dtype_of_code

__all__ = ["BitCastOp"]


class BitCastOp(NpuOp):
    """The bits of each element, read as the type that `to` names by its ONNX number.

    Both types have the same width. A boolean takes 8 bits, and any byte but 0 is read as true.
    """

    name = "npu.bit_cast"
    input = Input(RUNNABLE, shared=False)
    to = IntProperty()
    widens = False
    precision = "sensitive"

    @property
    def target(self) -> DType:
        """The element type of the result."""
        return dtype_of_code(self.to, RUNNABLE, "to")

    def infer(self, facts: Inference, input: Fact) -> Fact:
        source, target = input.dtype, self.target
        if source.bits != target.bits:
            raise OpError(f"can't read the {source.bits} bits of {source} as the {target.bits} of {target}")
        return input.retyped(target)

    def runtimes_agree(self, input: Array) -> bool:
        return self.target is not BOOL or bool((input.view(np.uint8) <= 1).all())

    def compute(self, input: Array) -> Array:
        return input.view(np.uint8) != 0 if self.target is BOOL else input.view(self.target.numpy)
