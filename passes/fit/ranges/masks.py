"""Replaces the huge constants that mask the scores of a softmax with ones that the narrow type holds.

A *sentinel* is such a constant: -3.4e38, -1e9 or -inf. A *masked* value has elements that are either
ordinary numbers or sums of sentinels. Values that are computed from one another form a group, and a
group's sentinels are replaced only if every path from them ends where their size can't matter.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....analysis.ranges import Range
from ....dialects.npu import ops
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import widen
from ....dialects.npu.ops.common.shape_reader import ShapeReaderOp
from ....dialects.npu.rewrite.matching import number_in, uniform_element
from ...precision.casts.values import reachable
from .edits import Edits
from .findings import Findings
from .laws import Comparison, inputs_of, keeps_elements, shared_positions
from .magnitudes import Magnitudes, data_of, exponent_to_fit, is_narrowed

_VANISHING = 104
"""In f32, e to the power of minus this is 0."""
_ABSORBING = 1e9
"""Adding a finite sentinel this large rounds away the scores, so a wholly masked row comes out uniform."""

_Sum = ops.AddOp | ops.SubOp | ops.SumOp
_Extreme = ops.MaxOp | ops.MinOp | ops.ClipOp | ops.ReduceMaxOp
_Ranking = ops.SoftmaxOp | ops.ArgMaxOp | ops.HardmaxOp
_Vanishing = ops.ExpOp | ops.SigmoidOp | ops.ReluOp


@dataclass(frozen=True)
class _Masked:
    """What is known of a masked value. Sizes are in units of the sentinel."""

    sign: int
    """That of the masked elements."""
    original: float
    """The least magnitude that any of the sentinels has."""
    ordinary: float = 0
    """The peak of the other elements, and of what has been added to the masked ones."""
    least: float = 1
    most: float = 1
    is_exact: bool = True
    """The masked elements are all the very sentinel."""
    has_residue: bool = False
    """Scores were added to the masked elements, and the original sentinel rounded those scores away."""


@dataclass
class _Group:
    """Masked values that must share one sentinel."""

    values: list[SSAValue] = field(default_factory=list[SSAValue])
    sentinels: list[tuple[Operation, int]] = field(default_factory=list[tuple[Operation, int]])
    """Each op that reads a sentinel, with the operand's position."""
    rankings: list[Operation] = field(default_factory=list[Operation])
    """The ops that compare the elements of a row: softmaxes and their kin."""
    guessed: list[Operation] = field(default_factory=list[Operation])
    is_closed: bool = True
    """No op reads a value of the group in a way that tells one sentinel from another."""
    needed: float = 0
    """The smallest sentinel that outweighs the ordinary elements."""

    def absorb(self, other: _Group) -> None:
        self.values += other.values
        self.sentinels += other.sentinels
        self.rankings += other.rankings
        self.guessed += other.guessed
        self.is_closed &= other.is_closed
        self.needed = max(self.needed, other.needed)


def _may_pass_mask(op: Operation | None) -> bool:
    is_arithmetic = isinstance(op, _Sum | _Extreme | ops.MulOp | ops.DivOp | ops.NegOp)
    return op is not None and (is_arithmetic or keeps_elements(op))


class Masks:
    """Finds the sentinels of one graph, and replaces those that it can."""

    def __init__(self, graph_ops: Sequence[Operation], magnitudes: Magnitudes) -> None:
        self._magnitudes = magnitudes
        self._masked: dict[SSAValue, _Masked] = {}
        self._groups: dict[SSAValue, _Group] = {}
        self._sentinels = {v: mask for v in self._candidates(graph_ops) if (mask := self._as_sentinel(v))}
        self._distinct: dict[int, _Group] = {}
        for op in graph_ops if self._sentinels else ():
            self._visit(op)

    def replace(self, edits: Edits, findings: Findings) -> None:
        """Give each closed group the smallest sentinel that serves, and update the ranges."""
        copies: dict[tuple[SSAValue, float], SSAValue] = {}
        has_shift = False
        for group in self._distinct.values():
            if not group.is_closed or (size := self._size_for(group, findings)) is None:
                continue
            for op, position in group.sentinels:
                old = inputs_of(op)[position]
                assert old is not None
                if (old, size) not in copies:
                    copies[old, size] = edits.mapped(old, lambda e, size=size: np.clip(e, -size, size))
                    self._set_range(copies[old, size], self._sentinels[old], size)
                edits.set_operands(op, {position: copies[old, size]})
            for value in group.values:
                self._set_range(value, self._masked[value], size)
            for op in group.rankings:
                self._level(op, size, edits)
            has_shift |= any(map(_is_shift_of_softmax, group.rankings))
        if has_shift:
            self._magnitudes.estimate_again()

    def _level(self, op: Operation, size: float, edits: Edits) -> None:
        """softmax(scores + mask) -> softmax(max(scores + mask, -size / 2))

        A wholly masked row then stays uniform, although the smaller sentinel doesn't absorb its scores.
        """
        if (mask := self._masked.get(scores := op.operands[0])) is None:
            return
        readers = [op]
        if isinstance(op, ops.SubOp) and (peak := producer(op.b)) is not None:
            readers.append(peak)
            self._set_range(op.result, replace(mask, ordinary=2 * mask.ordinary), size)
        if mask.has_residue:
            levelled = edits.combined(ops.MaxOp, scores, -size * mask.least / 2)
            self._set_range(levelled, mask, size)
            for reader in readers:
                edits.set_operands(reader, {0: levelled})

    def _size_for(self, group: _Group, findings: Findings) -> float | None:
        """The new sentinel of `group`, a power of two. None if the old one is as small as any can be."""
        masks = [self._masked[value] for value in group.values]
        masks += [self._sentinels[v] for op, i in group.sentinels if (v := inputs_of(op)[i]) is not None]
        # All the sentinels together take half of the range, and leave the rest to the scores.
        share = (self._magnitudes.narrow.largest + 1024) / 4 / max(mask.most for mask in masks)
        size = 2.0 ** -exponent_to_fit(1, share)
        findings.guessed += group.guessed
        if group.needed > size:
            guessed = [op for v in group.values if self._magnitudes.is_guessed(v) and (op := producer(v))]
            findings.guessed += guessed[:1]
            size = size if guessed else 2.0 ** exponent_to_fit(group.needed, 1)
        return size if size < min(mask.original for mask in masks) else None

    def _set_range(self, value: SSAValue, mask: _Masked, size: float) -> None:
        magnitudes = self._magnitudes
        is_guessed = magnitudes.is_guessed(value)
        ordinary = min(mask.ordinary, size / 2) if is_guessed else mask.ordinary
        ends = mask.sign * (size * mask.most + ordinary), -mask.sign * ordinary
        magnitudes[value] = Range(min(ends), max(ends), is_whole=False)

    # Sentinels

    def _candidates(self, graph_ops: Sequence[Operation]) -> list[SSAValue]:
        """The constants that may reach the end of a mask's path. No other constant needs to be read."""

        def sources(value: SSAValue) -> list[SSAValue]:
            op = producer(value)
            return list(filter(is_narrowed, op.operands)) if op is not None and _may_pass_mask(op) else []

        ends = (op for op in graph_ops if isinstance(op, _Ranking | _Vanishing | _Extreme | Comparison))
        found = reachable([value for op in ends for value in op.operands if is_narrowed(value)], sources)
        return [value for value in found if data_of(value) is not None]

    def _as_sentinel(self, constant: SSAValue) -> _Masked | None:
        """What `constant` is as a masked value. None unless it has huge elements, and of one sign only."""
        data, limit = data_of(constant), self._magnitudes.narrow.largest
        assert data is not None
        ordinary, original, signs = 0.0, math.inf, set[int]()
        for chunk in map(widen, data.stored_chunks()):
            sizes = np.abs(chunk)
            is_huge = sizes >= limit
            if is_huge.any():
                original = min(original, float(sizes[is_huge].min()))
                signs.update(map(int, np.unique(np.sign(chunk[is_huge]))))
                sizes = sizes[~is_huge]
            ordinary = max(ordinary, float(sizes.max(initial=0)))
        return _Masked(signs.pop(), original, ordinary) if len(signs) == 1 else None

    # Following

    def _mask_of(self, value: SSAValue | None) -> _Masked | None:
        return None if value is None else self._masked.get(value) or self._sentinels.get(value)

    def _visit(self, op: Operation) -> None:
        inputs = inputs_of(op)
        read = {position: mask for position, value in enumerate(inputs) if (mask := self._mask_of(value))}
        # Beside ordinary data, a huge constant is a threshold or a bound, and no mask.
        is_bound = isinstance(op, Comparison | _Extreme) and all(inputs[i] in self._sentinels for i in read)
        if not read or isinstance(op, ShapeReaderOp) or (is_bound and self._are_scalars(inputs, read)):
            return
        group = self._joined([self._groups[value] for value in op.operands if value in self._groups])
        group.sentinels += [(op, position) for position in read if inputs[position] in self._sentinels]
        if not isinstance(op, NpuOp) or op.regions or not set(read) <= set(shared_positions(op)):
            group.is_closed = False
            return
        others = [inputs[position] for position in shared_positions(op) if position not in read]
        ordinary = [self._magnitudes[value].peak for value in others if value is not None]
        masks = list(read.values())
        if self._ends_at(op, masks, group):
            self._require(group, masks, max(ordinary, default=0))
        elif (mask := self._through(op, read, ordinary, group)) is not None:
            self._require(group, [mask], 0)
            for result in filter(is_narrowed, op.results):
                self._masked[result], self._groups[result] = mask, group
                group.values.append(result)
        else:
            group.is_closed = False

    def _are_scalars(self, inputs: Sequence[SSAValue | None], positions: Iterable[int]) -> bool:
        return all(uniform_element(inputs[position]) is not None for position in positions)

    def _joined(self, groups: Sequence[_Group]) -> _Group:
        """One group for the values of all `groups`: the largest of them, so that joining stays cheap."""
        group = max(groups, key=lambda group: len(group.values), default=None) or _Group()
        for other in groups:
            if other is not group and self._distinct.pop(id(other), None):
                group.absorb(other)
                self._groups.update(dict.fromkeys(other.values, group))
        self._distinct[id(group)] = group
        return group

    def _require(self, group: _Group, masks: Sequence[_Masked], ordinary: float) -> None:
        """Ask for a sentinel of which half is still far beyond the ordinary elements."""
        for mask in masks:
            group.needed = max(group.needed, 2 * (max(mask.ordinary, ordinary) + _VANISHING) / mask.least)

    def _ends_at(self, op: NpuOp, masks: Sequence[_Masked], group: _Group) -> bool:
        """Whether `op` gives the same for any sentinel that outweighs the ordinary elements."""
        mask = masks[0]
        if isinstance(op, Comparison):
            is_same = len(masks) == 2 and masks[1].sign == mask.sign and masks[1].original == mask.original
            return len(masks) == 1 or (is_same and mask.is_exact and masks[1].is_exact)
        if any(mask.sign > 0 for mask in masks):
            return False
        if isinstance(op, ops.MaxOp):
            return len(masks) < len(op.inputs)
        if isinstance(op, _Ranking) or _is_shift_of_softmax(op):
            # A model that looks for the NaN of a wholly masked row must still find that NaN.
            if mask.original == math.inf and any(isinstance(r, ops.IsNaNOp) for r in _readers(op)):
                return False
            group.rankings.append(op)
            return True
        return isinstance(op, _Vanishing)

    def _through(
        self, op: NpuOp, read: dict[int, _Masked], ordinary: Sequence[float], group: _Group
    ) -> _Masked | None:
        """What `op` makes of the masked operands that it `read`s, or None if that is no masked value."""
        if isinstance(op, ops.MulOp | ops.DivOp):
            (position, mask), *others = read.items()
            is_divisor = isinstance(op, ops.DivOp) and position == 1
            return None if others or is_divisor else self._scaled(op, mask, op.operands[1 - position], group)
        negated = 0 if isinstance(op, ops.NegOp) else 1 if isinstance(op, ops.SubOp) else None
        signs = {-mask.sign if position == negated else mask.sign for position, mask in read.items()}
        if len(signs) > 1 or not _may_pass_mask(op):
            return None
        masks, sign = list(read.values()), signs.pop()
        # Clipping and taking a maximum are followed only where the masked elements stay masked.
        if isinstance(op, ops.ClipOp) and op.min is not None and self._mask_of(op.min) is None:
            return None
        if isinstance(op, _Extreme) and sign > 0:
            return None
        gather = sum if isinstance(op, _Sum) else max
        original = min(mask.original for mask in masks)
        peak = gather([*(mask.ordinary for mask in masks), *ordinary])
        adds_scores = isinstance(op, _Sum) and peak > 0
        absorbs = adds_scores and _ABSORBING <= original < math.inf
        return _Masked(
            sign,
            original,
            peak,
            min(mask.least for mask in masks),
            gather([mask.most for mask in masks]),
            not isinstance(op, _Sum) and all(m.is_exact and m.original == original for m in masks),
            absorbs or any(mask.has_residue for mask in masks),
        )

    def _scaled(self, op: NpuOp, mask: _Masked, factor: SSAValue, group: _Group) -> _Masked | None:
        """`mask` times a number or a switch of 0s and 1s, or divided by a number. Otherwise None."""
        if number := number_in(factor):
            gain = abs(number) if isinstance(op, ops.MulOp) else 1 / abs(number)
            sizes = {"ordinary": mask.ordinary * gain, "least": mask.least * gain, "most": mask.most * gain}
            return replace(mask, sign=mask.sign if number > 0 else -mask.sign, is_exact=False, **sizes)
        found = self._magnitudes[factor]
        is_guessed = self._magnitudes.is_guessed(factor)
        if isinstance(op, ops.DivOp) or not self._is_switch(factor, group):
            return None
        if found.low < 0 < found.high and not is_guessed:
            return None
        # Samples with nothing masked don't show the sign, but the estimate does.
        estimate = self._magnitudes.estimates[factor]
        high = found.high if found.peak else estimate.high
        gain = max(found.peak, estimate.peak, 1)
        sign = mask.sign if high > 0 else -mask.sign
        return replace(mask, sign=sign, ordinary=mask.ordinary * gain, most=mask.most * gain)

    def _is_switch(self, factor: SSAValue, group: _Group) -> bool:
        """Whether `factor` holds whole numbers. An input that no sample shows is taken to, as a guess."""
        magnitudes = self._magnitudes
        if data_of(factor) is not None or magnitudes.is_measured(factor):
            return magnitudes[factor].is_whole
        for value in reachable([factor], _whole_sources):
            op = producer(value)
            if data_of(value) is not None and not magnitudes[value].is_whole:
                return False
            if op is None:
                group.guessed += [use.operation for use in value.uses][:1]
            elif data_of(value) is None and not (_keeps_whole_numbers(op) or _is_from_integers(op)):
                return False
        return True


def _keeps_whole_numbers(op: Operation | None) -> bool:
    is_arithmetic = isinstance(op, _Sum | _Extreme | ops.MulOp | ops.NegOp | ops.AbsOp)
    return op is not None and (is_arithmetic or keeps_elements(op))


def _is_from_integers(op: Operation) -> bool:
    return isinstance(op, ops.CastOp) and not op.source.is_float


def _whole_sources(value: SSAValue) -> list[SSAValue]:
    op = producer(value)
    return list(filter(is_narrowed, op.operands)) if op is not None and _keeps_whole_numbers(op) else []


def _readers(op: Operation) -> Iterator[Operation]:
    return (use.operation for result in op.results for use in result.uses)


def _is_shift_of_softmax(op: Operation) -> bool:
    """Whether `op` is the `x - reduce_max(x)` of a softmax that is spelled out."""
    peak = producer(op.b) if isinstance(op, ops.SubOp) else None
    is_shift = isinstance(peak, ops.ReduceMaxOp) and peak.data is op.operands[0]
    return is_shift and all(isinstance(reader, ops.ExpOp) for reader in _readers(op))
