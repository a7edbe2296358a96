"""Computes a few channels several times over, so that the weights that read them can be smaller.

Smoothing can't help a channel that is loud and has large weights too: it only trades one for the other.
"""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....dialects.npu.core.graphs import ops_in, producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import Array
from ....dialects.npu.inference import Inference
from ....dialects.npu.ops.common.elementwise import ElementwiseOp
from ....dialects.npu.rewrite.editor import Editor
from ...deferred import derived
from .folding import Fold, along
from .layers import Layer, Slot, weight_data
from .scheme import Scheme
from .writing import set_operand

_ADDED_CHANNELS = 32
"""Keeps a width aligned for an NPU, if it was."""
_LEAST_CHANNELS = 16 * _ADDED_CHANNELS
_LEAST_GAIN = 2
_MAX_DEPTH = 12


def split_channels(graph: Operation, scheme: Scheme) -> list[Layer]:
    """Split the channels that need it, and return the layers that read them. Only those of `scheme` count."""
    layers = [layer for op in ops_in(graph) if (layer := Layer.of(op)) and not scheme.is_float(op)]
    if not layers:
        return []
    facts = Inference.of(graph)
    return [layer for layer in layers if _split_for(layer, facts)]


def _split_for(layer: Layer, facts: Inference) -> bool:
    """f(x @ u) @ w -> f(x @ repeat(u, copies)) @ repeat(w / copies, copies)

    `f` is elementwise, and nothing else reads its parts. `copies` has a number for each channel.
    Returns whether it changed the graph.
    """
    weight = layer.weight
    if weight is None or not layer.reads_last_axis or not layer.op.operands[1].has_one_use():
        return False
    axis = 1 - layer.output_axis
    channels = weight.shape[axis]
    if channels < _LEAST_CHANNELS or (widened := _sources(layer, channels, facts)) is None:
        return False
    copies, gain = _best_copies(np.abs(np.moveaxis(weight.array(), axis, 0)))
    if gain < _LEAST_GAIN:
        return False
    edit = Editor(layer.op, facts)
    for op in widened:
        for slot, place in _channel_constants(op, channels):
            _repeat(edit, slot, place, copies)
        fact = facts[op.result]
        assert fact.shape is not None
        edit.set_type(op.result, fact.reshaped((*fact.shape[:-1], channels + _ADDED_CHANNELS)))
    Fold(layer.factors[1], along(np.arange(channels), axis, 2), "divide").apply(edit, copies)
    _repeat(edit, layer.factors[1], axis, copies)
    return True


def _sources(layer: Layer, channels: int, facts: Inference) -> Sequence[NpuOp] | None:
    """The products and the elementwise ops after them that compute the operand of `layer`, in order.

    None if another op takes part, or reads one of their results.
    """
    found: dict[NpuOp, None] = {}

    def visit(value: SSAValue, depth: int) -> bool:
        op, shape = producer(value), facts[value].shape
        if op in found or weight_data(value) is not None:
            return True
        if not isinstance(op, NpuOp) or depth > _MAX_DEPTH or not shape or shape[-1] != channels:
            return False
        if source := Layer.of(op):
            has_own_weight = source.weight is not None and op.operands[1].has_one_use()
            has_fixed_bias = all(weight_data(bias) is not None for bias in filter(None, op.inputs[2:]))
            can_widen = has_own_weight and has_fixed_bias and not source.is_convolution
        else:
            operands = filter(None, op.inputs)
            can_widen = isinstance(op, ElementwiseOp) and all(visit(one, depth + 1) for one in operands)
        found[op] = None
        return can_widen

    if not visit(layer.op.operands[0], 0):
        return None
    elementwise = {op for op in found if not Layer.of(op)}
    other_uses = [use for op in found for use in op.result.uses if use.operation not in elementwise]
    return list(found) if len(other_uses) == 1 else None


def _channel_constants(op: NpuOp, channels: int) -> list[tuple[Slot, int]]:
    """The constant operands of `op` that have an axis of its result's channels, each with that axis."""
    layer, found = Layer.of(op), list[tuple[Slot, int]]()
    for position, value in enumerate(op.inputs):
        data = value and weight_data(value)
        axis = layer.output_axis if layer and position == 1 else -1
        if data is not None and data.shape and data.shape[axis] == channels:
            found.append((Slot(op, position), axis))
    return found


def _best_copies(magnitudes: Array) -> tuple[Array, float]:
    """The copies of each channel of a weight, given as [channels, outputs], and how much they cut its noise.

    An output's noise goes with the square of its largest weight. Each copy goes where it cuts the sum most.
    """
    copies = np.ones(len(magnitudes), int)
    order = np.argsort(-np.square(magnitudes).max(1), kind="stable")
    largest, floor = order[:_ADDED_CHANNELS], magnitudes[order[_ADDED_CHANNELS:]].max(0)
    rows = magnitudes[largest].astype(np.float64)

    def noise(counts: Array) -> float:
        return float(np.square(np.maximum((rows / counts[:, None]).max(0), floor)).sum())

    for _ in range(_ADDED_CHANNELS):
        copies[largest] = min(copies[largest] + np.eye(len(largest), dtype=int), key=noise)
    after = noise(copies[largest])
    return copies, noise(np.ones(len(largest))) / after if after else 1


def _repeat(edit: Editor, slot: Slot, axis: int, copies: Array) -> None:
    data = weight_data(slot.value)
    assert data is not None
    shape = list(data.shape)
    shape[axis] = int(copies.sum())
    repeated = derived(data.dtype, shape, [data], lambda: data.array().repeat(copies, axis))
    edit.move_to(slot.op)
    set_operand(edit, slot, edit.constant(repeated))
