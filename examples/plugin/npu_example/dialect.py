"""An op is one class: its operands, its shape rule and its kernel."""

import numpy as np
from xdsl.ir import Dialect

from xdsl_npu.dialects.npu import Fact, FloatProperty, Inference, Input, NpuOp, dtypes


class RowEnergyOp(NpuOp):
    """The sum of the squares along the last axis, times `gain`."""

    name = "example.row_energy"
    onnx_type = ("org.example", "RowEnergy")
    x = Input(dtypes.FLOAT)
    gain = FloatProperty(1.0)
    precision = "sensitive"

    def infer(self, facts: Inference, x: Fact) -> Fact:
        x.require_rank("x", 1, 32)
        return x.reshaped(x.shape and x.shape[:-1])

    def compute(self, x: dtypes.Array) -> dtypes.Array:
        return np.square(x).sum(axis=-1) * self.gain


EXAMPLE = Dialect("example", [RowEnergyOp])
