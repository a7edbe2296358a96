"""The base of the ops that read only a shape."""

from ...core.fields import Input
from ...core.op import NpuOp
from ...dtypes import RUNNABLE


class ShapeReaderOp(NpuOp):
    """Reads the shape of its operand, and none of its elements."""

    input = Input(RUNNABLE, shared=False)
    widens = False
