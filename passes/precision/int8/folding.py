"""Finds the constants through which each channel of a value can be scaled and shifted at no cost.

A value's channels are given by `labels`: an array of channel numbers that broadcasts to the value.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ....dialects.npu import ops
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32, Array
from ....dialects.npu.inference import Inference, Shape
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.ops.tensor.views import ReshapingOp
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.matching import number_in
from ...deferred import derived
from .layers import Layer, Slot, weight_data
from .writing import set_operand

_MAX_STEPS = 16
_NO_CHANNEL = -1


class Fold(NamedTuple):
    """A constant operand that takes a part of `value -> (value - shifts) * factors`."""

    slot: Slot
    labels: Array
    action: Literal["multiply", "divide", "shift"]
    """To shift is to subtract and then multiply."""

    def apply(self, edit: Editor, factors: Array, shifts: Array | None = None) -> None:
        """Give the operand a new constant, for these `factors` and `shifts` of the channels."""
        data = weight_data(self.slot.value)
        assert data is not None
        # The appended element is that of `_NO_CHANNEL`.
        factor = np.append(1 / factors if self.action == "divide" else factors, 1)[self.labels]
        shift = np.append(shifts, 0)[self.labels] if self.action == "shift" and shifts is not None else None

        def compute() -> Array:
            array = data.array() if shift is None else data.array() - shift.astype(np.float32)
            return array * factor.astype(np.float32)

        edit.move_to(self.slot.op)
        shape = np.broadcast_shapes(data.shape, self.labels.shape)
        set_operand(edit, self.slot, edit.constant(derived(F32, shape, [data], compute)))


def can_shift(folds: list[Fold]) -> bool:
    """Whether one of `folds` takes the shifts."""
    return any(fold.action == "shift" for fold in folds)


def along(labels: Array, axis: int, rank: int) -> Array:
    """The flat `labels`, laid along `axis` of a tensor of this rank."""
    return labels.reshape(-1, *(1,) * (rank - 1 - axis))


def is_probabilities(value: SSAValue, facts: Inference) -> bool:
    """Whether a softmax makes the last axis of `value` sum to 1."""
    source, rank = producer(value), facts[value].rank
    return isinstance(source, ops.SoftmaxOp) and source.axis in (-1, (rank or 0) - 1)


def _covers(shape: Shape | None, labels: Array) -> bool:
    """Whether a tensor of this shape is known to have all the channels of `labels`."""
    if shape is None or len(shape) < labels.ndim:
        return False
    return all(count in (1, size) for count, size in zip(labels.shape[::-1], shape[::-1]))


def _trimmed(labels: Array) -> Array:
    while labels.ndim > 1 and len(labels) == 1:
        labels = labels[0]
    return labels


class Tracer:
    """Walks up from a value through the ops that commute with a positive factor for each channel."""

    def __init__(self, facts: Inference) -> None:
        self._facts = facts

    def folds(
        self, value: SSAValue, labels: Array, shifts: bool, steps: int = _MAX_STEPS
    ) -> list[Fold] | None:
        """The folds that scale `value` for all its readers, or None if there are none.

        With `shifts`, one of them takes the shifts too, if one can.
        """
        op, labels = producer(value), _trimmed(labels)
        if not steps or not isinstance(op, NpuOp) or not _covers(self._facts[value].shape, labels):
            return None
        if (layer := Layer.of(op)) is not None and layer.weight is not None:
            return self._into_layer(layer, labels, shifts)

        def operand(position: int, labels: Array = labels, shifts: bool = shifts) -> list[Fold] | None:
            source = op.operands[position]
            if constant_data(source) is not None:
                return [Fold(Slot(op, position), labels, "shift" if shifts else "multiply")]
            return self.folds(source, labels, shifts, steps - 1) if source.has_one_use() else None

        constant_first = sorted(
            range(len(op.operands))[:2], key=lambda i: constant_data(op.operands[i]) is None
        )
        match op:
            case ops.AddOp():
                first, second = operand(constant_first[0]), operand(constant_first[1], shifts=False)
                return first and second and first + second
            # A number stays one: with a factor for each channel, a GELU's 0.5 would hide it from fusion.
            case ops.MulOp() if number_in(op.operands[constant_first[0]]) is not None:
                return operand(constant_first[1], shifts=False)
            case ops.DivOp() if number_in(op.operands[1]) is not None:
                return operand(0, shifts=False)
            case ops.MulOp():
                return operand(constant_first[0], shifts=False) or operand(constant_first[1], shifts=False)
            case ops.DivOp() if constant_data(op.operands[1]) is not None:
                return [Fold(Slot(op, 1), labels, "divide")]
            case ops.LayerNormalizationOp() | ops.RMSNormalizationOp() if labels.ndim == 1:
                scale = operand(1, shifts=False) if value is op.results[0] else None
                if len(op.inputs) < 3 or op.inputs[2] is None:
                    return scale
                bias = operand(2)
                return scale and bias and scale + bias
            case ops.ReluOp() | ops.LeakyReluOp():
                return operand(0, shifts=False)
            case ops.MaxPoolOp() if labels.size == len(labels) and labels.ndim + 1 == self._facts[value].rank:
                return operand(0, shifts=False) if len(op.results) == 1 else None
            case ops.MatMulOp() if self._keeps_columns(op, labels):
                return operand(1, shifts=shifts and is_probabilities(op.operands[0], self._facts))
            case _:
                moved = self._before_moving(op, value, labels)
                return None if moved is None else operand(0, moved)

    def _keeps_columns(self, op: NpuOp, labels: Array) -> bool:
        """Whether the channels of the product `op` are those of its second operand."""
        are_matrices = all((self._facts[value].rank or 0) >= 2 for value in op.operands[:2])
        return are_matrices and labels.shape[-2:-1] in ((), (1,))

    def _into_layer(self, layer: Layer, labels: Array, shifts: bool) -> list[Fold] | None:
        op, weight = layer.op, layer.weight
        assert weight is not None
        trailing = len(weight.shape) - 2
        is_per_channel = labels.shape == (weight.shape[layer.output_axis], *(1,) * trailing)
        if not is_per_channel or not op.operands[1].has_one_use():
            return None
        folds = [Fold(Slot(op, 1), along(labels, layer.output_axis, len(weight.shape)), "multiply")]
        if len(op.inputs) < 3 or op.inputs[2] is None:
            return folds
        if layer.bias is None:
            return None
        return [*folds, Fold(Slot(op, 2), labels.ravel(), "shift" if shifts else "multiply")]

    def _before_moving(self, op: NpuOp, value: SSAValue, labels: Array) -> Array | None:
        """The labels of the operand of `op`, if `op` only rearranges channels. Otherwise None."""
        if not isinstance(op, ops.TransposeOp | ops.SplitOp | ops.IdentityOp | ReshapingOp):
            return None
        before, after = self._facts[op.operands[0]].shape, self._facts[value].shape
        if before is None or after is None:
            return None
        full = labels.reshape((1,) * (len(after) - labels.ndim) + labels.shape)
        if isinstance(op, ops.TransposeOp):
            return full.transpose(np.argsort(op.perm)) if op.perm else full.T
        if isinstance(op, ops.SplitOp):
            return self._before_split(op, value, full)
        tail = [size for size in after[-labels.ndim :] if isinstance(size, int)]
        if len(tail) < labels.ndim:
            return None
        sizes: list[int] = []
        for size in reversed(before):
            if not isinstance(size, int):
                break
            sizes.insert(0, size)
            if math.prod(sizes) == math.prod(tail):
                return np.broadcast_to(labels, tail).reshape(sizes)
        return None

    def _before_split(self, op: ops.SplitOp, value: SSAValue, labels: Array) -> Array | None:
        parts: list[Array] = []
        for result in op.results:
            shape = self._facts[result].shape
            if shape is None or not isinstance(length := shape[op.axis], int):
                return None
            sizes = list(labels.shape)
            sizes[op.axis] = length
            parts.append(np.broadcast_to(labels if result is value else _NO_CHANNEL, sizes))
        return np.concatenate(parts, op.axis)
