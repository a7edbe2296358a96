"""The matrix ops that have an integer form, seen alike: rows of features times a weight, plus a bias."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32, Array
from ....dialects.npu.ops import AddOp, ConvOp, ConvTransposeOp, GemmOp, MatMulOp, TransposeOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.ops.nn.windows import slack, windows
from ....dialects.npu.tensors.data import TensorData
from ....dialects.npu.tensors.types import dtype_of
from ...deferred import derived

_MAX_ROWS = 128
"""How many of one sample's rows stand for them all."""


class Slot(NamedTuple):
    """One operand of an op."""

    op: NpuOp
    position: int

    @property
    def value(self) -> SSAValue:
        """What the op reads there now."""
        return self.op.operands[self.position]


def weight_data(value: SSAValue) -> TensorData | None:
    """The data of a constant, or of a constant matrix that is transposed, as a tied embedding table is."""
    source = producer(value)
    if not isinstance(source, TransposeOp):
        return constant_data(value)
    data = constant_data(source.data)
    if data is None or len(data.shape) != 2 or tuple(source.perm or (1, 0)) != (1, 0):
        return None
    return derived(data.dtype, data.shape[::-1], [data], lambda: data.array().T)


@dataclass(frozen=True)
class Layer:
    """A product or a convolution in f32. Its first two operands are quantised."""

    op: NpuOp

    @staticmethod
    def of(op: Operation) -> "Layer | None":
        """The layer that `op` is, or None."""
        is_layer = isinstance(op, MatMulOp | GemmOp | ConvOp | ConvTransposeOp) and dtype_of(op.result) is F32
        return Layer(op) if is_layer and isinstance(op, NpuOp) else None

    @property
    def is_convolution(self) -> bool:
        """Whether the layer is a convolution or its transpose."""
        return isinstance(self.op, ConvOp | ConvTransposeOp)

    @property
    def reads_last_axis(self) -> bool:
        """Whether the layer is a product that sums over the last axis of its first operand."""
        return not self.is_convolution and not (isinstance(self.op, GemmOp) and self.op.transA)

    @property
    def embeds_patches(self) -> bool:
        """Whether the layer is a convolution whose windows tile its operand, which is a plain product."""
        op, weight = self.op, self.weight
        if not isinstance(op, ConvOp) or weight is None or op.group != 1:
            return False
        return tuple(op.strides) == weight.shape[2:] and max(op.strides) > 1

    @property
    def factors(self) -> tuple[Slot, Slot]:
        """The two operands that are multiplied."""
        return Slot(self.op, 0), Slot(self.op, 1)

    @property
    def activations(self) -> list[Slot]:
        """The factors that are computed."""
        return [slot for slot in self.factors if weight_data(slot.value) is None]

    @property
    def weight(self) -> TensorData | None:
        """The second factor, if that alone is constant, and is a filter or one matrix."""
        data = weight_data(self.op.operands[1])
        if data is None or weight_data(self.op.operands[0]) is not None:
            return None
        return data if data.size and (self.is_convolution or len(data.shape) == 2) else None

    @property
    def output_axis(self) -> int:
        """The axis of the weight that counts the output channels."""
        op = self.op
        return 0 if isinstance(op, ConvOp) or (isinstance(op, GemmOp) and op.transB) else 1

    @property
    def channels(self) -> int:
        """How many channels a layer with a weight writes."""
        assert self.weight is not None
        groups = self.op.group if isinstance(self.op, ConvTransposeOp) else 1
        return self.weight.shape[self.output_axis] * groups

    @property
    def bias(self) -> Slot | None:
        """The constant with one element for each output channel that is added as it is, here or next."""
        op = self.op
        if self.weight is None or (isinstance(op, GemmOp) and (op.alpha, op.beta) != (1, 1)):
            return None
        reader = op.result.get_user_of_unique_use()
        if len(op.inputs) > 2 and op.inputs[2] is not None:
            slot = Slot(op, 2)
        elif not self.is_convolution and isinstance(reader, AddOp):
            slot = Slot(reader, int(reader.operands[0] is op.result))
        else:
            return None
        data = constant_data(slot.value)
        return slot if data is not None and data.shape[-1:] == (data.size,) == (self.channels,) else None

    @property
    def has_rows(self) -> bool:
        """Whether every output channel is a weighted sum of the same features."""
        op = self.op
        is_dense = op.group == 1 if isinstance(op, ConvOp) else not isinstance(op, ConvTransposeOp)
        return is_dense and self.weight is not None

    def rows(self, x: Array, weight_shape: tuple[int, ...], random: np.random.Generator) -> Array:
        """A bounded number of the rows of features that a layer with `has_rows` makes of its operand `x`."""
        op = self.op
        if isinstance(op, ConvOp):
            lengths, kernel = x.shape[2:], weight_shape[2:]
            slides = op.padded_slides(lengths, kernel)
            counts = [
                slack(n, taps, slide) // slide.stride + 1 for n, taps, slide in zip(lengths, kernel, slides)
            ]
            axes = range(1, len(kernel) + 2)
            view = np.moveaxis(windows(x, kernel, slides, counts), axes, range(-len(axes), 0))
            places = (len(x), *counts)
        else:
            view = np.atleast_2d(x.mT if isinstance(op, GemmOp) and op.transA and x.ndim > 1 else x)
            places = view.shape[:-1]
        total = math.prod(places)
        chosen = np.sort(random.choice(total, min(total, _MAX_ROWS), replace=False))
        return view[np.unravel_index(chosen, places)].reshape(len(chosen), -1)
