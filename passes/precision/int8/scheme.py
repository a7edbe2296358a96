"""What is to be quantised, and to which types."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from xdsl.ir import Operation

from ....dialects.npu.dtypes import F32, Array, DType
from ....dialects.npu.ops import AddOp, AveragePoolOp, GlobalAveragePoolOp

LEAST_SCALE = 2.0**-60
"""The product of two such scales, which is a bias's scale, is still a normal f32."""


def _joins_convolutions(op: Operation) -> bool:
    return isinstance(op, AddOp | AveragePoolOp | GlobalAveragePoolOp)


@dataclass(frozen=True)
class Scheme:
    """The choices that a user, a search or a device makes. The rest of the pass only follows them."""

    activations: DType
    """The integer type of activations."""
    wider: Mapping[Operation, DType] = field(default_factory=dict[Operation, DType])
    """The ops that differ, each with its activations' type. With f32, the op isn't quantised at all."""
    has_integer_form: Callable[[Operation], bool] = _joins_convolutions
    """Whether an op that is no layer and moves no data becomes a unit when it lies between units."""
    quantizes_products: bool = False
    """Whether the result of a matrix product must be quantised, as that of a convolution must."""

    def type_of(self, op: Operation) -> DType:
        """The type of the activations of `op`."""
        return self.wider.get(op, self.activations)

    def is_float(self, op: Operation) -> bool:
        """Whether `op` stays in f32."""
        return self.type_of(op) is F32


def steps_of(dtype: DType) -> int:
    """How many steps lie between the least and the greatest number of an integer type."""
    return int(dtype.info.max) - int(dtype.info.min)


@dataclass(frozen=True)
class Grid:
    """The numbers that a quantised tensor can hold: `(integer - zero_point) * scale`."""

    scale: Array
    zero_point: Array

    @staticmethod
    def over(low: Array | float, high: Array | float, dtype: DType) -> "Grid":
        """The grid of `dtype` from `low` to `high`, which lie around 0. Arrays give a grid for each index."""
        width = np.asarray(high, np.float64) - low
        scale = np.where(width > 0, np.maximum(width / steps_of(dtype), LEAST_SCALE), 1)
        zero_point = np.rint(dtype.info.min - low / scale)
        return Grid(scale.astype(np.float32), np.asarray(zero_point).astype(dtype.numpy))
