"""Decides which activations are held as integers, and which of those share a grid."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32, DType
from ....dialects.npu.ops import AddOp, ClipOp, ConcatOp, MaxPoolOp, ReluOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.rewrite.matching import number_in
from ....dialects.npu.tensors.types import dtype_of
from .layers import Layer
from .observing import Statistics
from .scheme import Grid, Scheme

_MAX_WIDENING = 4
"""A shared grid may cost an operand two bits."""


@dataclass(eq=False)
class Group:
    """Values that share one grid."""

    low: float
    high: float
    dtype: DType
    narrowest: float
    """The width of the narrowest range that a member would have by itself, leaving out empty ranges."""
    members: list[SSAValue]

    @property
    def grid(self) -> Grid:
        """The grid over the range of all the members."""
        return Grid.over(self.low, self.high, self.dtype)


def clamped(value: SSAValue) -> SSAValue:
    """The result of the relu or the fixed clip that alone reads `value`, or else `value`."""
    reader = value.get_user_of_unique_use()
    if not isinstance(reader, ReluOp | ClipOp) or reader.parent is not value.owner.parent:
        return value
    is_fixed = all(bound is None or constant_data(bound) is not None for bound in reader.inputs[1:])
    return reader.result if is_fixed else value


def other_rectified_term(value: SSAValue) -> SSAValue | None:
    """`other`, if only `relu(value + other)` reads `value`, as at the end of a residual block."""
    add = value.get_user_of_unique_use()
    if isinstance(add, AddOp) and isinstance(add.result.get_user_of_unique_use(), ReluOp):
        return add.operands[add.operands[0] is value]
    return None


def _moves_data(op: NpuOp) -> bool:
    return op.moves_data or isinstance(op, MaxPoolOp)


def _floats(values: Sequence[SSAValue]) -> list[SSAValue]:
    return [value for value in values if dtype_of(value) is F32]


def _stored_results(op: NpuOp, scheme: Scheme) -> list[SSAValue]:
    """The values that the Q ops of the unit around `op` would read."""
    if layer := Layer.of(op):
        is_product = not layer.is_convolution or layer.embeds_patches
        return [clamped(op.result)] if scheme.quantizes_products or not is_product else []
    return _floats(op.results) if _moves_data(op) else list(map(clamped, _floats(op.results)))


def unit_ops(ops: Sequence[Operation], scheme: Scheme) -> list[NpuOp]:
    """The layers, and the ops that lead on integers from one to another, in order, whatever their ranges."""
    stored: set[SSAValue] = set()
    reached: list[NpuOp] = []
    for op in ops:
        if not isinstance(op, NpuOp) or scheme.is_float(op):
            continue
        operands = _floats(op.operands)
        follows = bool(operands) and stored.issuperset(operands)
        if Layer.of(op) or (follows and (_moves_data(op) or scheme.has_integer_form(op))):
            reached.append(op)
            stored.update(_stored_results(op, scheme))
    read: set[SSAValue] = set()
    units: list[NpuOp] = []
    for op in reversed(reached):
        if Layer.of(op) or read.intersection(_stored_results(op, scheme)):
            units.append(op)
            read.update(op.operands)
    return units[::-1]


def measured_values(op: NpuOp, scheme: Scheme) -> list[SSAValue]:
    """The values whose ranges the unit around `op` needs."""
    layer = Layer.of(op)
    return [*(slot.value for slot in (layer.activations if layer else ())), *_stored_results(op, scheme)]


class Placement:
    """The grids of the activations, for units that are given in order."""

    def __init__(self, units: Sequence[NpuOp], scheme: Scheme, statistics: Statistics) -> None:
        self.stored: dict[SSAValue, Group] = {}
        """The results of units. Every reader gets such a value from its integers."""
        self._statistics = statistics
        for op in units:
            results = _stored_results(op, scheme)
            follows = all(value in self.stored for value in _floats(op.operands))
            if not (Layer.of(op) or follows) or any(map(statistics.obstacle, results)):
                continue
            if not _moves_data(op):
                self.stored.update({value: self._own_group(value, scheme.type_of(op)) for value in results})
            elif group := self._shared_group(op):
                group.members += results
                self.stored.update(dict.fromkeys(results, group))

    def group_for(self, value: SSAValue, dtype: DType) -> Group:
        """The group from which a layer that wants `dtype` reads `value`."""
        group = self.stored.get(value)
        return group if group and group.dtype is dtype else self._own_group(value, dtype)

    def _own_group(self, value: SSAValue, dtype: DType) -> Group:
        low, high = self._range(value)
        other = other_rectified_term(value)
        if (
            other is not None
            and other in self._statistics.histograms
            and not self._statistics.obstacle(other)
        ):
            # relu(value + other) is 0 wherever `value` is lower than this.
            low = max(low, -self._range(other)[1])
        if isinstance(clip := value.owner, ClipOp):
            # The range may reach past the bounds, and then the Q couldn't stand for the clip.
            least, most = (bound and number_in(bound) for bound in (clip.min, clip.max))
            low = low if least is None else max(low, min(least, 0))
            high = high if most is None else min(high, max(most, 0))
        return Group(low, high, dtype, (high - low) or float("inf"), [value])

    def _range(self, value: SSAValue) -> tuple[float, float]:
        histogram = self._statistics.histograms[value]
        # A model's inputs, such as pixels, tend to have hard bounds, which the samples reach.
        is_input = isinstance(value, BlockArgument) and isinstance(value.block.parent_op(), FuncOp)
        return histogram.range() if is_input else histogram.expected_range()

    def _shared_group(self, op: NpuOp) -> Group | None:
        """The one group of the operands of `op`, merged if need be. None if they differ too much."""
        groups = list(dict.fromkeys(self.stored[value] for value in _floats(op.operands)))
        first = max(groups, key=lambda group: len(group.members))
        if len(groups) == 1:
            return first
        low, high = min(group.low for group in groups), max(group.high for group in groups)
        narrowest = min(group.narrowest for group in groups)
        is_alike = high - low <= _MAX_WIDENING * narrowest and all(g.dtype is first.dtype for g in groups)
        if not is_alike or not isinstance(op, ConcatOp):
            return None
        first.low, first.high, first.narrowest = low, high, narrowest
        for group in groups:
            if group is not first:
                first.members += group.members
                self.stored.update(dict.fromkeys(group.members, first))
        return first
