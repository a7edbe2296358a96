"""Evens out the channels of activations before they get one scale. The f32 results stay the same."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue, Use

from ....analysis.channels import ChannelRanges
from ....dialects.npu import ops
from ....dialects.npu.core.graphs import ops_in
from ....dialects.npu.dtypes import Array
from ....dialects.npu.inference import Inference
from ....dialects.npu.ops.common.shape_reader import ShapeReaderOp
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.matching import number_in
from ....interpreter import Observer
from ...base import map_graphs
from .balancing import against_weights, between_activations
from .folding import Fold, Tracer, along, can_shift, is_probabilities
from .layers import Layer, Slot
from .scheme import Scheme, steps_of
from .writing import constant_array, set_operand

_LEAST_GAIN = 1.1
_LEAST_GAIN_FOR_AN_OP = 2
_LEAST_SPREAD_AGAIN = 2
"""A second round that wins less than a bit of range cost T5 more in its weights than it gave."""
_MAX_OUTPUTS = 1024
"""How many of a weight's output channels stand for them all."""
_MAX_STEPS_TO_SOFTMAX = 4


class _Skip(NamedTuple):
    """A skip connection: the sum that also reads a smoothed value, and the bias of that sum's other term."""

    slot: Slot
    bias: Fold

    @staticmethod
    def at(use: Use, tracer: Tracer, labels: Array) -> "_Skip | None":
        """The skip connection that `use` is, or None."""
        add = use.operation
        if not isinstance(add, ops.AddOp) or not (other := add.operands[1 - use.index]).has_one_use():
            return None
        biases = [fold for fold in tracer.folds(other, labels, True) or () if fold.action == "shift"]
        return _Skip(Slot(add, use.index), biases[0]) if biases else None

    def restore(self, edit: Editor, factors: Array, shifts: Array) -> None:
        """x + (y + b) -> smoothed / factors + (y + (b + shifts))"""
        self.bias.apply(edit, np.ones_like(factors), -shifts)
        edit.move_to(self.slot.op)
        inverses = edit.constant((1 / factors).astype(np.float32))
        set_operand(edit, self.slot, edit.add(ops.MulOp, self.slot.value, inverses))


class WeightedSite:
    """An activation, and the layers that multiply it by their weights."""

    def __init__(
        self, layers: Sequence[Layer], facts: Inference, steps: int, least_spread: float = 1
    ) -> None:
        """Nothing changes unless the largest factor is `least_spread` times the smallest."""
        self._layers, self._facts, self._steps, self._least_spread = layers, facts, steps, least_spread
        first = layers[0]
        assert first.weight is not None
        rank = len(first.weight.shape)
        self._labels = along(np.arange(first.weight.shape[1 - first.output_axis]), 1, rank)
        self._ranges = ChannelRanges(self._labels.shape)
        self.measured = {first.factors[0]: self._ranges}
        value, tracer = first.op.operands[0], Tracer(facts)
        own = {layer.op for layer in layers}
        others = [use for use in value.uses if use.operation not in own or use.index]
        others = [use for use in others if not isinstance(use.operation, ShapeReaderOp)]
        # A convolution's padding would have to be shifted too.
        may_shift = all(layer.bias and not layer.is_convolution for layer in layers)
        self._folds = tracer.folds(value, self._labels, may_shift) or []
        self._skip: _Skip | None = None
        if others:
            if len(others) == 1 and can_shift(self._folds):
                self._skip = _Skip.at(others[0], tracer, self._labels)
            self._folds = self._folds if self._skip else []
        self.adds_op = self._skip is not None or not self._folds

    def decide(self) -> None:
        """Choose the factors. No site may have been applied yet."""
        weights = list(map(_magnitudes, self._layers))
        self._balance = against_weights(
            self._ranges,
            weights,
            self._steps,
            may_shift=can_shift(self._folds),
            is_spatial=self._layers[0].is_convolution,
        )

    def apply(self) -> None:
        """x @ w + b -> ((x - shifts) * factors) @ (w / factors) + (b + shifts @ w)"""
        factors, shifts, gain = self._balance
        if gain < (_LEAST_GAIN_FOR_AN_OP if self.adds_op else _LEAST_GAIN):
            return
        if factors.max() < self._least_spread * factors.min():
            return
        edit = Editor(self._layers[0].op, self._facts)
        for fold in self._folds:
            fold.apply(edit, factors, shifts)
        if self._skip:
            self._skip.restore(edit, factors, shifts)
        if not self._folds:
            value = self._layers[0].op.operands[0]
            scaled = edit.add(ops.MulOp, value, edit.constant(factors[self._labels].astype(np.float32)))
            for layer in self._layers:
                set_operand(edit, layer.factors[0], scaled)
        for layer in self._layers:
            weight, bias = layer.weight, layer.bias
            assert weight is not None
            if bias and shifts.any():
                made_up = np.moveaxis(weight.array(), layer.output_axis, 0) @ shifts.astype(np.float32)
                edit.move_to(bias.op)
                set_operand(edit, bias, edit.constant(constant_array(bias) + made_up))
            labels = along(self._labels, 1 - layer.output_axis, len(weight.shape))
            Fold(layer.factors[1], labels, "divide").apply(edit, factors)


def _magnitudes(layer: Layer) -> Array:
    """The magnitudes of a bounded part of the weight, as [outputs, channels, taps]."""
    assert layer.weight is not None
    weight = np.moveaxis(layer.weight.array(), layer.output_axis, 0)
    part = np.abs(weight[:: -(-len(weight) // _MAX_OUTPUTS)])
    return part.reshape(*part.shape[:2], -1)


class PairSite:
    """A product of two activations, such as attention's queries and keys."""

    def __init__(
        self, layer: Layer, facts: Inference, labels: Array, left: list[Fold], right: list[Fold]
    ) -> None:
        self._op, self._facts, self._left, self._right = layer.op, facts, left, right
        self._ranges = ChannelRanges(labels.shape), ChannelRanges(labels.mT.shape)
        self.measured = dict(zip(layer.factors, self._ranges))

    @staticmethod
    def of(layer: Layer, facts: Inference) -> "PairSite | None":
        """The site of `layer`, or None if the factors can't be folded on both sides."""
        left, right = layer.op.operands[:2]
        shape = facts[left].shape
        if shape is None or len(shape) < 2 or not isinstance(depth := shape[-1], int) or not depth:
            return None
        if not (left.has_one_use() and right.has_one_use()):
            return None
        heads = shape[-3] if len(shape) > 3 and isinstance(shape[-3], int) else 1
        tracer, may_shift = Tracer(facts), _only_feeds_softmax(layer.op.result, facts)
        # Where heads share their keys, they share their factors too.
        for sizes in ((heads, 1, depth), (1, depth)):
            labels = np.arange(np.prod(sizes)).reshape(sizes)
            folds = tracer.folds(left, labels, False), tracer.folds(right, labels.mT, may_shift)
            if folds[0] and folds[1]:
                return PairSite(layer, facts, labels, folds[0], folds[1])
        return None

    def decide(self) -> None:
        """Choose the factors."""
        self._balance = between_activations(*self._ranges, can_shift(self._right))

    def apply(self) -> None:
        """softmax(q @ k) -> softmax((q / factors) @ ((k - shifts) * factors))"""
        factors, shifts, gain = self._balance
        if gain >= _LEAST_GAIN:
            edit = Editor(self._op, self._facts)
            for fold in self._left:
                fold.apply(edit, 1 / factors)
            for fold in self._right:
                fold.apply(edit, factors, shifts)


def _only_feeds_softmax(value: SSAValue, facts: Inference) -> bool:
    """Whether a number may be added to each row of `value`, since a softmax takes it out again."""
    for _ in range(_MAX_STEPS_TO_SOFTMAX):
        reader = value.get_user_of_unique_use()
        if isinstance(reader, ops.SoftmaxOp):
            return is_probabilities(reader.result, facts)
        if not isinstance(reader, ops.AddOp | ops.MulOp | ops.DivOp):
            return False
        scalars = reader.operands[1:2] if isinstance(reader, ops.DivOp) else reader.operands[:2]
        if not isinstance(reader, ops.AddOp) and all(number_in(other) is None for other in scalars):
            return False
        value = reader.result
    return False


Site = WeightedSite | PairSite
Observe = Callable[[Observer], None]


def find_sites(layers: Sequence[Layer], facts: Inference, scheme: Scheme) -> Iterator[Site]:
    """The places among `layers`, which are those of one graph in order, where channels can be evened out."""
    readers: defaultdict[tuple[SSAValue, Block | None, bool], list[Layer]] = defaultdict(list)
    for layer in layers:
        op = layer.op
        has_channels = layer.has_rows and (layer.is_convolution or layer.reads_last_axis)
        # A shared weight would have to be stored once for each reader.
        if has_channels and op.operands[1].has_one_use():
            readers[op.operands[0], op.parent, layer.is_convolution].append(layer)
        elif isinstance(op, ops.MatMulOp) and len(layer.activations) == 2:
            yield from filter(None, [PairSite.of(layer, facts)])
    for (_, _, is_convolution), group in readers.items():
        site = WeightedSite(group, facts, min(steps_of(scheme.type_of(layer.op)) for layer in group))
        # An op between two convolutions would take them off the integers.
        if not (is_convolution and site.adds_op):
            yield site


class Smoother(Observer):
    """Watches the samples at `sites`, and then rewrites them."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._sites = sites
        self._measured: dict[tuple[Operation, int], ChannelRanges] = {
            slot: ranges for site in sites for slot, ranges in site.measured.items()
        }

    def starting(self, op: Operation, operands: Sequence[Any]) -> None:
        for position, array in enumerate(operands[:2]):
            if ranges := self._measured.get((op, position)):
                ranges.include(array)

    def rewrite(self) -> None:
        """Apply each site that the samples reached often enough, and with finite numbers."""
        sites = [site for site in self._sites if all(ranges.is_usable for ranges in site.measured.values())]
        for site in sites:
            site.decide()
        for site in sites:
            site.apply()


def smooth(module: ModuleOp, scheme: Scheme, observe: Observe) -> None:
    """Even out the channels that the layers of `scheme` read. `observe` runs the samples, if need be."""

    def sites_in(graph: Operation) -> list[Site]:
        layers = [layer for op in ops_in(graph) if (layer := Layer.of(op)) and not scheme.is_float(op)]
        return list(find_sites(layers, Inference.of(graph), scheme))

    _smooth_at([site for found in map_graphs(module, sites_in).values() for site in found], observe)


def smooth_again(split: Mapping[Operation, Sequence[Layer]], scheme: Scheme, observe: Observe) -> None:
    """Even out what each graph's `split` layers read. Their weights are smaller now, and can take on more."""
    sites: list[Site] = []
    for graph, layers in split.items():
        if layers:
            facts = Inference.of(graph)
            for layer in layers:
                steps = steps_of(scheme.type_of(layer.op))
                sites.append(WeightedSite([layer], facts, steps, _LEAST_SPREAD_AGAIN))
    _smooth_at(sites, observe)


def _smooth_at(sites: Sequence[Site], observe: Observe) -> None:
    if sites:
        smoother = Smoother(sites)
        observe(smoother)
        smoother.rewrite()
