"""An op is one class: its operands, its numerics, its shape rule and its kernel."""

import numpy as np
from xdsl.ir import Dialect

from xdsl_npu.dialects.npu import Fact, FloatProperty, Inference, Input, NpuOp, Numerics, dtypes, intervals


class RowEnergyOp(NpuOp):
    """The sum of the squares along the last axis, times `gain`."""

    name = "example.row_energy"
    onnx_type = ("org.example", "RowEnergy")
    x = Input(dtypes.FLOAT)
    gain = FloatProperty(1.0)
    precision = "sensitive"
    numerics = Numerics(accumulates=True)

    def estimate_range(self, *operands: intervals.Estimate) -> intervals.Estimate:
        """Tells mixed precision how large the result gets. This is a method since it depends on `gain`."""
        energy = intervals.summed(intervals.power(operands[0], 2))
        return intervals.mul(energy, intervals.between(self.gain, self.gain))

    def infer(self, facts: Inference, x: Fact) -> Fact:
        x.require_rank("x", 1, 32)
        return x.reshaped(x.shape and x.shape[:-1])

    def compute(self, x: dtypes.Array) -> dtypes.Array:
        return np.square(x).sum(axis=-1) * self.gain


EXAMPLE = Dialect("example", [RowEnergyOp])
