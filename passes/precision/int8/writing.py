"""Writes the Q/DQ units into one graph."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from ....dialects.npu.core.graphs import producer
from ....dialects.npu.dtypes import Array, DType
from ....dialects.npu.ops import DequantizeLinearOp, GatherOp, QuantizeLinearOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.rewrite import retyping
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.support.locations import Origin
from .layers import Layer, Slot, weight_data
from .observing import Statistics
from .placement import Placement
from .scheme import Grid, Scheme
from .weights import BIAS_LIMIT, Rounded, round_bias, round_table, round_weight

_Operands = tuple[SSAValue, SSAValue, SSAValue]
"""What a DQ reads: the integers, the scale and the zero point."""


def set_operand(edit: Editor, slot: Slot, value: SSAValue) -> None:
    """Make the op of `slot` read `value` there, and erase what nothing reads any more."""
    inputs = list(slot.op.inputs)
    inputs[slot.position] = value
    edit.set_inputs(slot.op, inputs)


def constant_array(slot: Slot) -> Array:
    """The elements of the constant in `slot`."""
    data = constant_data(slot.value)
    assert data is not None
    return data.array()


class UnitWriter:
    """Rewrites the ops of a graph as a placement says. Each unit has DQ ops of its own, as runtimes want."""

    def __init__(self, edit: Editor, scheme: Scheme, statistics: Statistics) -> None:
        self._edit = edit
        self._scheme = scheme
        self._statistics = statistics
        self._quantized: dict[tuple[SSAValue, DType], tuple[_Operands, Grid]] = {}

    def write_units(self, layers: Sequence[Layer], placement: Placement) -> None:
        """Quantise `layers`, and every value that `placement` stores."""
        activations = {slot: slot.value for layer in layers for slot in layer.activations}
        sharers: defaultdict[tuple[SSAValue, int], list[Layer]] = defaultdict(list)
        for layer in layers:
            if layer.weight is not None:
                sharers[layer.op.operands[1], layer.output_axis].append(layer)
            else:
                self._write_other_constants(layer)
        for value, group in placement.stored.items():
            uses = [use for use in value.uses if (use.operation, use.index) not in activations]
            operands = self._quantize(value, group.dtype, group.grid)
            for use in uses:
                self._edit.move_to(use.operation)
                retyping.set_operand(use, self._edit.add(DequantizeLinearOp, *operands), self._edit.rewriter)
        input_scales: dict[Operation, Array] = {}
        for op, slots in groupby(activations, lambda slot: slot.op):
            dtype, inputs = self._scheme.type_of(op), list(op.inputs)
            for slot in slots:
                if ((value := activations[slot]), dtype) not in self._quantized:
                    self._requantize(value, dtype, placement)
                operands, grid = self._quantized[value, dtype]
                self._edit.move_to(op)
                inputs[slot.position] = self._edit.add(DequantizeLinearOp, *operands)
                input_scales[op] = grid.scale
            self._edit.set_inputs(op, inputs)
        for group_of_layers in sharers.values():
            self._write_weight(group_of_layers, input_scales)

    def _move_after(self, value: SSAValue) -> None:
        owner = value.owner
        following = owner.first_op if isinstance(owner, Block) else owner.next_op
        assert following is not None
        self._edit.move_to(following)

    def _quantize(self, value: SSAValue, dtype: DType, grid: Grid) -> _Operands:
        self._move_after(value)
        scale, zero_point = self._edit.constant(grid.scale), self._edit.constant(grid.zero_point)
        integers = self._edit.add(QuantizeLinearOp, value, scale, zero_point)
        if (source := producer(value)) is not None:
            for op in self._edit.added:
                op.location = Origin.of(source.location)._replace(values=()).location()
        self._quantized[value, dtype] = (integers, scale, zero_point), grid
        return integers, scale, zero_point

    def _requantize(self, value: SSAValue, dtype: DType, placement: Placement) -> None:
        """Quantise `value` for the layers that want `dtype`. A unit's result keeps its one Q."""
        source, grid = value, placement.group_for(value, dtype).grid
        if stored := placement.stored.get(value):
            operands = self._quantized[value, stored.dtype][0]
            self._move_after(operands[0])
            source = self._edit.add(DequantizeLinearOp, *operands)
        self._quantized[value, dtype] = self._quantize(source, dtype, grid), grid

    def _dequantize_into(self, slot: Slot, operands: Sequence[SSAValue], axis: int | None = None) -> None:
        self._edit.move_to(slot.op)
        properties = {} if axis is None else {"axis": axis}
        set_operand(self._edit, slot, self._edit.add(DequantizeLinearOp, *operands, **properties))

    def _constants(self, rounded: Rounded, replaced: SSAValue) -> _Operands:
        """The constants of `rounded`, placed where every reader of `replaced` sees them."""
        source, edit = producer(replaced), self._edit
        assert source is not None
        edit.move_to(source)
        grid = rounded.grid
        return edit.constant(rounded.integers), edit.constant(grid.scale), edit.constant(grid.zero_point)

    def _write_other_constants(self, layer: Layer) -> None:
        """A constant on the left, a vector or a stack of matrices gets one scale, as runtimes want."""
        for slot in layer.factors:
            if (data := weight_data(slot.value)) is not None:
                self._dequantize_into(slot, self._constants(round_weight(data, None), slot.value))

    def _write_weight(self, layers: Sequence[Layer], input_scales: dict[Operation, Array]) -> None:
        """Quantise the one weight that `layers` share, and their biases."""
        first = layers[0]
        data, axis = first.weight, first.output_axis
        assert data is not None
        biases = {layer: slot for layer in layers if (slot := layer.bias)}
        least_scale = np.zeros(data.shape[axis])
        for layer, slot in biases.items():
            if slot.op is layer.op:
                # The groups of a transposed convolution share the weight's scales.
                peaks = np.abs(constant_array(slot)).reshape(-1, len(least_scale)).max(0).astype(np.float64)
                least_scale = np.maximum(least_scale, peaks / input_scales[layer.op] / BIAS_LIMIT)
        moments = self._statistics.moments.get(first.op) if len(layers) == 1 else None
        moments = moments if moments and moments.is_usable else None
        rounded = round_weight(data, axis, least_scale, moments, bool(biases))
        operands, edit = self._constants(rounded, first.op.operands[1]), self._edit
        for layer in layers:
            self._dequantize_into(layer.factors[1], operands, axis)
        for layer, slot in biases.items():
            bias = constant_array(slot) + (0 if rounded.drift is None else rounded.drift)
            edit.move_to(slot.op)
            if slot.op is layer.op:
                scale = np.resize(rounded.grid.scale, bias.size) * input_scales[layer.op]
                parts = round_bias(bias.ravel(), scale), scale, np.zeros(bias.size, np.int32)
                self._dequantize_into(slot, list(map(edit.constant, parts)), 0)
            elif rounded.drift is not None:
                set_operand(edit, slot, edit.constant(bias.astype(np.float32)))

    def write_table(self, gathers: Sequence[GatherOp]) -> None:
        """Quantise the embedding table that `gathers` share. Only the rows that they pick are dequantised."""
        table, edit = gathers[0].operands[0], self._edit
        data = constant_data(table)
        assert data is not None
        integers, scale, zero_point = self._constants(round_table(data), table)
        for gather in gathers:
            edit.move_to(gather)
            rows = edit.add_like(gather, integers, gather.operands[1]).result
            edit.replace(gather, edit.add(DequantizeLinearOp, rows, scale, zero_point, axis=-1))
