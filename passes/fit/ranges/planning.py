"""Chooses a scale for each operand and result, in three sweeps over the ops.

The first sweep finds the least scale of each value. The second goes backwards, and tells each op which
scale its readers would like, so that a weight far upstream can provide it. The third settles the scales.
Where a reader needs another scale than its operand has, the rewrite converts between the two.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from xdsl.ir import Operation, SSAValue

from ....dialects.npu import ops
from ....dialects.npu.tensors.data import INLINE_BYTES
from .laws import Factor, Law, inputs_of
from .magnitudes import NO_LIMIT, Magnitudes, data_of, exponent_to_fit, is_narrowed
from .obstacles import Obstacles

_SPARE_STEPS = 4
"""A subnormal number this many times below the smallest normal one is off by up to 0.2%."""


@dataclass
class Plan:
    """The scales that aren't 0."""

    results: dict[SSAValue, int] = field(default_factory=dict[SSAValue, int])
    operands: dict[Operation, dict[int, int]] = field(default_factory=dict[Operation, dict[int, int]])
    """The scale at which an op reads the operand at each position."""


@dataclass
class _Term:
    """One factor of one op, while its scale is being chosen."""

    factor: Factor
    values: list[SSAValue]
    least: int
    most: int
    """The greatest scale that costs no accuracy."""
    is_foldable: bool
    """The operands are constants, which take any scale without an op being added."""
    scale: int = 0

    def shift(self, gap: Fraction | int, most: int) -> None:
        """Change the scale, within `least` and `most`, so that the results' scale moves by `gap` or more."""
        power = self.factor.power
        step = power.denominator
        steps = (self.scale + Fraction(gap) / power) / step
        wanted = step * (math.ceil(steps) if power > 0 else math.floor(steps))
        self.scale = max(min(wanted, max(most // step * step, self.scale)), -(-self.least // step) * step)


def _total(terms: Sequence[_Term]) -> Fraction | int:
    """The scale that the results of an op have, given its `terms`."""
    return sum(term.factor.power * term.scale for term in terms)


def _floats(op: Operation) -> list[SSAValue]:
    return [result for result in op.results if is_narrowed(result)]


def _is_foldable(value: SSAValue) -> bool:
    """Whether `value` is a constant whose scaled copy would take its place, or would be small."""
    data = data_of(value)
    return data is not None and (data.nbytes <= INLINE_BYTES or value.has_one_use())


class Planner:
    """Plans the scales of one graph. `laws` has the ops that a scale passes through, in order."""

    def __init__(self, laws: Mapping[Operation, Law], magnitudes: Magnitudes, obstacles: Obstacles) -> None:
        self._laws = laws
        self._magnitudes = magnitudes
        self._obstacles = obstacles
        self._plan = Plan()
        self._floors: dict[SSAValue, int] = {}
        """The least scale, not below 0, that a value gets for its own sake or from its operands."""
        self._free: set[SSAValue] = set()
        """The values whose scale can be set through constants alone."""
        self._wishes: dict[tuple[Operation, SSAValue], int] = {}
        """The scale at which an op would like an operand. An op that takes any scale has no entry."""
        self._targets: dict[Operation, int] = {}
        self._copies: dict[SSAValue, set[int]] = {}
        """The scales to which each value has been converted so far."""

    def plan(self) -> Plan:
        """The scales that keep every value in range, with few conversions."""
        for op, law in self._laws.items():
            self._find_floor(op, law)
        for op, law in reversed(list(self._laws.items())):
            self._pass_wishes(op, law)
        for op, law in self._laws.items():
            self._settle(op, law)
        return self._plan

    # Limits

    def _need(self, value: SSAValue) -> int:
        return 0 if value in self._obstacles else self._magnitudes.need(value)

    def _room(self, value: SSAValue) -> int:
        return max(self._magnitudes.room(value), 0)

    def _need_as_operand(self, op: Operation, value: SSAValue) -> int:
        """The least scale at which `op` computes rightly with `value`."""
        magnitudes = self._magnitudes
        if value in self._obstacles or data_of(value) is not None:
            return self._need(value)
        # A chip multiplies by a divisor's inverse, which it may flush to zero if that is subnormal.
        is_inverted = isinstance(op, ops.ReciprocalOp) or (isinstance(op, ops.DivOp) and op.b is value)
        if is_inverted:
            limit = 1 / magnitudes.narrow.smallest_normal / magnitudes.margin
            return exponent_to_fit(magnitudes[value].peak, limit)
        return magnitudes.need(value)

    def _need_of_results(self, op: Operation, law: Law) -> int:
        """The least scale at which the results of `op` fit, and so do its addends and what it sums."""
        magnitudes, inputs = self._magnitudes, inputs_of(op)
        addends = [value for position in law.addends if (value := inputs[position]) is not None]
        needs = [self._need(value) for value in (*_floats(op), *addends)]
        if isinstance(op, ops.ReduceL2Op) and _floats(op) and op.result not in self._obstacles:
            needs.append(exponent_to_fit(magnitudes[op.result].peak, math.sqrt(magnitudes.limit)))
        if isinstance(op, ops.GemmOp) and op.alpha and op.result not in self._obstacles:
            needs.append(exponent_to_fit(magnitudes[op.result].peak / abs(op.alpha), magnitudes.limit))
        return max(needs, default=-NO_LIMIT)

    def _terms(self, op: Operation, law: Law) -> list[_Term]:
        inputs, terms = inputs_of(op), list[_Term]()
        for factor in law.factors:
            values = [value for position in factor.positions if (value := inputs[position]) is not None]
            least = max(self._need_as_operand(op, value) for value in values)
            most = max(least, *map(self._room, values))
            is_foldable = all(map(_is_foldable, values))
            if is_foldable and len(law.factors) > 1 and self._is_flushed(values[0], op):
                most = self._magnitudes.room(values[0])
            terms.append(_Term(factor, values, max(least, -NO_LIMIT // 4), most, is_foldable))
        return terms

    def _is_flushed(self, constant: SSAValue, op: Operation) -> bool:
        """Whether `constant` is a factor too small to keep its digits, in a product that is not."""
        magnitudes, normal = self._magnitudes, self._magnitudes.narrow.smallest_normal
        is_seen = all(magnitudes[result].peak >= normal for result in _floats(op))
        return 0 < magnitudes[constant].peak < normal / _SPARE_STEPS and is_seen

    # The first sweep

    def _find_floor(self, op: Operation, law: Law) -> None:
        terms = self._terms(op, law)
        floor = max(self._need_of_results(op, law), 0)
        if law.is_linear:
            # Carrying an operand's scale on is cheaper than undoing it.
            carried = max(self._floors.get(value, 0) for value in terms[0].values)
            floor = max(floor, terms[0].least, min([carried, *map(self._room, _floats(op))]))
        for result in _floats(op):
            readers = (use.operation for use in result.uses)
            self._floors[result] = max(
                [floor, *(self._need_as_operand(reader, result) for reader in readers)]
            )
        if any(term.factor.power == 1 and self._is_free(term) for term in terms):
            self._free.update(v for v in op.results if all(use.operation in self._laws for use in v.uses))

    def _is_free(self, term: _Term) -> bool:
        return all(value in self._free or _is_foldable(value) for value in term.values)

    # The second sweep

    def _wishes_for(self, value: SSAValue) -> Iterator[tuple[int, bool]]:
        """For each reader of `value`, the most scale that it wants, and whether it is content with less."""
        for use in value.uses:
            wish = self._wishes.get((use.operation, value)) if use.operation in self._laws else 0
            yield (self._room(value), True) if wish is None else (wish, False)

    def _pass_wishes(self, op: Operation, law: Law) -> None:
        wishes = [wish for result in _floats(op) for wish in self._wishes_for(result)]
        # The reader that wants the least decides. The others convert, which loses nothing.
        wanted = 0 if all(is_content for _, is_content in wishes) else min(wish for wish, _ in wishes)
        target = self._targets[op] = max([wanted, *(self._floors[result] for result in _floats(op))])
        terms = self._terms(op, law)
        for term in terms:
            floors = (self._floors.get(value, min(term.most, 0)) for value in term.values)
            term.scale = max(term.least, *floors)
        if len(terms) == 1 and (power := terms[0].factor.power) > 0:
            self._wish(op, terms[0].values, max(math.ceil(target / power), terms[0].least))
        elif len(terms) > 1:
            self._fold(terms, target)
            free = [t for t in terms if t.factor.power == 1 and not t.is_foldable and self._is_free(t)]
            for term in sorted(free, key=lambda term: -term.most):
                if (gap := target - _total(terms)) > 0:
                    term.shift(gap, term.most)
                    self._wish(op, term.values, term.scale)
        scalable = law.positions
        for position, value in enumerate(inputs_of(op)):
            if value is not None and (position in law.addends or position not in scalable):
                self._wish(op, [value], target if position in law.addends else 0)

    def _wish(self, op: Operation, values: Sequence[SSAValue], scale: int) -> None:
        self._wishes.update({(op, value): scale for value in values})

    def _fold(self, terms: Sequence[_Term], target: int) -> None:
        """Bring the scale of the results as near to `target` as the constants among `terms` allow."""
        for term in terms:
            if term.is_foldable and term.factor.power:
                term.shift(target - _total(terms), term.most)

    # The third sweep

    def _settle(self, op: Operation, law: Law) -> None:
        terms, target = self._terms(op, law), self._targets[op]
        for term in terms:
            term.scale = self._scale_at_hand(term, target if law.is_linear else None)
            if term.factor.power:
                term.shift(0, NO_LIMIT)
        if not law.is_linear or terms[0].is_foldable:
            self._fold(terms, target)
        if len(terms) > 1 and _total(terms) != target:
            self._reuse_copy(terms, target)
        least = self._need_of_results(op, law)
        most = max([target, *map(self._room, _floats(op))])
        if len(terms) == 1 and abs(power := terms[0].factor.power) > 1:
            # A power doubles the distance between large and small elements, so it has no bits to spare.
            most = target + math.ceil(abs(power)) - 1
        movable = sorted((term for term in terms if term.factor.power), key=lambda term: -term.most)
        if not least <= _total(terms) <= most:
            for term in movable:
                term.shift(target - _total(terms), term.most)
        for term in movable:
            if _total(terms) < least:
                term.shift(least - _total(terms), NO_LIMIT)
        self._record(op, law, terms)

    def _scale_at_hand(self, term: _Term, preferred: int | None) -> int:
        """The scale that most cheaply suits all the operands of `term`."""
        scales = [self._plan.results.get(value, 0) for value in term.values if not _is_foldable(value)]
        unscaled = min(term.most, 0)
        return max(preferred if preferred in scales else max(scales, default=unscaled), term.least)

    def _reuse_copy(self, terms: Sequence[_Term], target: int) -> None:
        """Read an operand at a scale that it has been converted to anyway, if that gives `target`."""
        for term in terms:
            for scale in sorted(self._copies.get(term.values[0], ())):
                gives = _total(terms) + term.factor.power * (scale - term.scale)
                if gives == target and scale >= term.least:
                    term.scale = scale
                    return

    def _record(self, op: Operation, law: Law, terms: Sequence[_Term]) -> None:
        total = int(_total(terms))
        scales = dict.fromkeys(law.addends, total)
        for term in terms:
            scales.update(dict.fromkeys(term.factor.positions, term.scale))
            for value in term.values:
                if data_of(value) is None and term.scale != self._plan.results.get(value, 0):
                    self._copies.setdefault(value, set()).add(term.scale)
        if any(scales.values()):
            self._plan.operands[op] = scales
        if total:
            self._plan.results.update(dict.fromkeys(_floats(op), total))
