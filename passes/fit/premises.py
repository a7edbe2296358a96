"""Proves that integers fit a narrower type, and keeps track of what that assumes of the inputs."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...analysis.integer_ranges import LEAST_BITS, MOST_BITS, Bounds, IntegerRanges, Premise, shared_operands
from ...devices.abilities import Abilities, Refusal
from ...dialects.npu.core.graphs import belongs_to_graph, input_names, ops_in
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import F32, DType
from ...dialects.npu.ops import YieldOp
from ...dialects.npu.support.text import count, printable
from ...dialects.npu.tensors.types import dtype_of

Question: TypeAlias = Callable[[IntegerRanges], Iterable[Bounds]]
"""Picks the bounds that must fit."""


@dataclass
class Caveats:
    """What the user must know about how a fitted graph computes."""

    bits: int = MOST_BITS
    premises: set[Premise] = field(default_factory=set[Premise])
    """These are assumed to be below `2**bits` in magnitude."""
    floats: set[DType] = field(default_factory=set[DType])
    """The float types of ops that now compute in f32."""
    undefined: list[str] = field(default_factory=list[str])
    """The ops that were folded although runtimes differ on their results."""

    def include(self, other: "Caveats") -> None:
        """Add the caveats of `other`."""
        self.bits = min(self.bits, other.bits)
        self.premises |= other.premises
        self.floats |= other.floats
        self.undefined += other.undefined

    def notes(self, graph: Operation) -> list[str]:
        """A line for each float type, one for the doubtful folds, and one for the whole assumption."""
        lines = [
            f"computes {dtype} ops in f32, which rounds {'more' if dtype.holds(F32) else 'less'}"
            for dtype in sorted(self.floats, key=str)
        ]
        if self.undefined:
            others = f" and {count(len(self.undefined) - 1, 'other op')}" if self.undefined[1:] else ""
            lines.append(
                f"folded {printable(self.undefined[0])}{others}, on whose elements runtimes may differ"
            )
        inputs = zip(graph.args, input_names(graph)) if isinstance(graph, FuncOp) else ()
        names = [f"'{printable(name)}'" for argument, name in inputs if argument in self.premises]
        if names := names + ["each size"] * (None in self.premises):
            listed = f"{', '.join(names[:-1])} and {names[-1]} are" if names[1:] else f"{names[0]} is"
            lines.append(
                f"assumes that {listed} within ±2^{self.bits}, as the device's integers are narrower"
            )
        return lines


class Prover:
    """Answers questions about the integers of a graph on one device. A proof adds to `caveats`."""

    def __init__(self, abilities: Abilities) -> None:
        self._arithmetic = abilities.arithmetic
        self._by_bits: dict[int, IntegerRanges] = {}
        self.caveats = Caveats()

    def ranges(self, bits: int = LEAST_BITS) -> IntegerRanges:
        """The bounds for inputs below `2**bits`, by default under the strongest assumption that is made."""
        if bits not in self._by_bits:
            self._by_bits[bits] = IntegerRanges(bits, float_limit(self._arithmetic))
        return self._by_bits[bits]

    def excess(self, question: Question, dtype: DType) -> Bounds | None:
        """The first of the bounds that no assumption brings within `dtype`, or None."""
        return next((bounds for bounds in question(self.ranges()) if not bounds.fits(dtype)), None)

    def prove(self, question: Question, dtype: DType) -> bool:
        """Whether the bounds fit `dtype`. If so, the weakest assumption that shows it joins `caveats`."""
        if self.excess(question, dtype) is not None:
            return False
        for bits in range(self.caveats.bits, LEAST_BITS - 1, -1):
            found = list(question(self.ranges(bits)))
            if all(bounds.fits(dtype) for bounds in found):
                self.caveats.include(Caveats(bits, {p for bounds in found for p in bounds.premises}))
                break
        return True

    def overflow(self, op: Operation) -> Refusal | None:
        """Why the device may get `op` wrong by computing its integers in fewer bits, or None."""
        inner = ops_in(op) if op.regions and belongs_to_graph(op) else ()
        for narrow, question in (pair for each in (op, *inner) for pair in self._narrowed(each)):
            if (bounds := self.excess(question, narrow)) is not None:
                return Refusal("range", f"the device computes it in {narrow}, and {beyond(bounds, narrow)}")
        return None

    def blamed_for(self, op: Operation) -> frozenset[Premise]:
        """The premises of the bounds for which `op` may overflow. There are none if it can't."""
        excesses = (self.excess(question, narrow) for narrow, question in self._narrowed(op))
        return frozenset[Premise]().union(*(bounds.premises for bounds in excesses if bounds is not None))

    def vouch_for(self, op: Operation) -> None:
        """Add to `caveats` what keeps `op` right although the device computes it in fewer bits."""
        for narrow, question in self._narrowed(op):
            self.prove(question, narrow)

    def _narrowed(self, op: Operation) -> Iterable[tuple[DType, Question]]:
        for wide, narrow in self._arithmetic.items():
            if wide.is_integer and isinstance(op, NpuOp) and not (op.is_constant or isinstance(op, YieldOp)):
                values = [value for value in (*shared_operands(op), *op.results) if dtype_of(value) is wide]
                if values:
                    yield narrow, about(*values)


def float_limit(arithmetic: Mapping[DType, DType]) -> float:
    """The largest float on a chip with this `arithmetic`. `keep_in_range` names one that would be larger."""
    return float(arithmetic[F32].info.max) if F32 in arithmetic else math.inf


def about(*values: SSAValue) -> Question:
    """The question whether all of `values` fit."""
    return lambda ranges: (ranges[value] for value in values)


def beyond(bounds: Bounds, dtype: DType) -> str:
    """The clause which says that `bounds` aren't within `dtype`."""
    premise = f" even for inputs within ±2^{LEAST_BITS}" if bounds.premises else ""
    return f"its values can't be shown to fit {dtype}{premise}"
