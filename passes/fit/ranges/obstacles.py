"""Finds the overflows that do no harm, and those that no scale can avoid."""

import math
from collections.abc import Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from ....dialects.npu import ops
from ....dialects.npu.core.graphs import inner_blocks, producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.ops.common.shape_reader import ShapeReaderOp
from ....dialects.npu.rewrite.matching import number_in
from ....dialects.npu.support.locations import describe_op
from .findings import Findings, Unsafe
from .laws import Comparison, Law, inputs_of, keeps_elements
from .magnitudes import Magnitudes, data_of, is_narrowed

_SATURATED = 20.0
"""Past this magnitude, tanh, erf and the sigmoid are constant to the last bit of a narrow type."""
_MAX_CONSTANT_SCALE = 10
"""A constant that needs more stands for infinity. Its scale would wipe out the data that it meets."""
_MAX_GUESSED_SCALE = 32
"""An estimate that needs more has run away, and a scale to match would wipe out the real data."""


class Obstacles:
    """The values of one graph that are out of range, and yet are to be left as they are."""

    def __init__(
        self, graph_ops: Sequence[Operation], laws: Mapping[Operation, Law], magnitudes: Magnitudes
    ) -> None:
        self._laws = laws
        self._magnitudes = magnitudes
        self.harmless: set[SSAValue] = set()
        """The values in which an infinity would do as well as the true number."""
        self.stuck: dict[SSAValue, str | None] = {}
        """Why no scale helps each of the others. None where another stuck value is the cause."""
        self._enough: dict[SSAValue, float] = {}
        """The magnitude past which no reader of a value can tell one number from another."""
        self._unscalable: set[tuple[Operation, SSAValue | None]] = set()
        """The operands that the law of their op leaves out."""
        for op, law in laws.items():
            scalable = law.positions
            self._unscalable.update((op, v) for i, v in enumerate(inputs_of(op)) if i not in scalable)
        values = dict.fromkeys(v for op in graph_ops for v in (*op.operands, *op.results) if is_narrowed(v))
        for op in reversed(graph_ops):
            self._find_saturation(op)
        large = [value for value in values if magnitudes.need(value) > 0]
        self.harmless.update(value for value in large if self.is_harmless(value))
        large = [value for value in large if value not in self.harmless]
        for value in large:
            self._follow_source(value)
        for value in reversed(large):
            if value not in self.stuck:
                self._follow_readers(value)
        self.stuck = {value: self.stuck[value] for value in large if value in self.stuck}

    def __contains__(self, value: SSAValue) -> bool:
        return value in self.stuck or value in self.harmless

    def report(self, findings: Findings) -> None:
        """Add each stuck value to `findings`, but for those that merely follow from another."""
        magnitudes, narrow = self._magnitudes, self._magnitudes.narrow
        for value, cause in self.stuck.items():
            is_computed = producer(value) is not None and data_of(value) is None
            op = producer(value) if is_computed else next((use.operation for use in value.uses), None)
            if cause is None or op is None:
                continue
            if magnitudes.is_guessed(value):
                findings.guessed.append(op)
            elif magnitudes.is_lost(value) or magnitudes.is_measured(value):
                relation = "passes" if magnitudes.is_lost(value) else "comes near"
                subject = "gives a value" if is_computed else "reads a value"
                problem = f"{subject} that {relation} {narrow.largest:.5g}, the largest {narrow.dtype}"
                found = magnitudes[value]
                remedy = f"{cause}, so change the model there or run that part on the host"
                findings.unsafe.append(Unsafe(op, found.low, found.high, problem, remedy))

    def report_inside(self, graph_ops: Sequence[Operation], findings: Findings) -> None:
        """Add each fused op whose inner products, such as attention's scores, no scale can reach."""
        magnitudes = self._magnitudes
        for op in graph_ops:
            if op in self._laws or not op.results or not is_narrowed(result := op.results[0]):
                continue
            inner = [i for i in op.walk() if isinstance(i, NpuOp) and i.numerics.sums_products]
            seen = [magnitudes[i.result].peak for i in inner if magnitudes.is_measured(i.result)]
            peak = max([magnitudes[result].inner_peak, *(seen if isinstance(op, ops.CompositeOp) else ())])
            if peak > magnitudes.limit:
                problem = f"computes a product inside that nears or passes {magnitudes.narrow.largest:.5g}"
                remedy = "--without-op spells the op out, so that the product can be scaled"
                findings.unsafe.append(Unsafe(op, -peak, peak, problem, remedy))
            elif (magnitudes.estimates.inner_peak(op) or 0) > magnitudes.limit:
                findings.guessed.append(op)

    def _find_saturation(self, op: Operation) -> None:
        """Work out how much of each operand of `op` can matter, from how much of its results does."""
        of_results = max((self._enough.get(result, math.inf) for result in op.results), default=math.inf)
        for position, value in enumerate(inputs_of(op)):
            if value is not None and is_narrowed(value):
                enough = self._enough_for(op, position, of_results)
                self._enough[value] = max(self._enough.get(value, 0), enough)

    def _enough_for(self, op: Operation, position: int, of_results: float) -> float:
        """The magnitude of an operand past which `op` gives the same, or gives more than `of_results`."""
        if isinstance(op, ShapeReaderOp):
            return 0
        if isinstance(op, ops.TanhOp | ops.SigmoidOp | ops.ErfOp):
            return _SATURATED
        if isinstance(op, Comparison):
            return 2 * self._magnitudes[op.operands[1 - position]].peak
        if of_results == math.inf:
            return math.inf
        if keeps_elements(op) or isinstance(op, ops.NegOp):
            return of_results
        if isinstance(op, ops.AddOp | ops.SubOp):
            return of_results + self._magnitudes[op.operands[1 - position]].peak
        if isinstance(op, ops.MulOp) and (factor := number_in(op.operands[1 - position])):
            return of_results / abs(factor)
        return math.inf

    def is_harmless(self, value: SSAValue) -> bool:
        """Whether an overflow of `value` would change no result."""
        if self._enough.get(value, 0) <= self._magnitudes.limit:
            return True
        return data_of(value) is not None and all(self._is_idle_bound(value, u.operation) for u in value.uses)

    def _is_idle_bound(self, constant: SSAValue, op: Operation) -> bool:
        """Whether `op` takes `constant` as a bound that no number of the narrow type reaches."""
        found, limit = self._magnitudes[constant], self._magnitudes.limit
        if isinstance(op, ops.ClipOp):
            is_lower, is_upper = op.min is constant, op.max is constant
        else:
            is_lower, is_upper = isinstance(op, ops.MaxOp), isinstance(op, ops.MinOp)
        if (is_lower and found.high <= limit) or (is_upper and found.low >= -limit):
            return all(self._magnitudes[v].peak <= limit for v in op.results if is_narrowed(v))
        return isinstance(op, Comparison) and self._enough_for(op, op.operands.index(constant), 0) <= limit

    def _follow_source(self, value: SSAValue) -> None:
        """Mark `value` as stuck if it overflows before any scale can be applied."""
        op = producer(value)
        if data_of(value) is not None:
            if self._magnitudes.need(value) > _MAX_CONSTANT_SCALE:
                self.stuck[value] = "the constant isn't proven to be just a mask for a softmax"
        elif op is None:
            self.stuck[value] = "the value comes from outside, unscaled"
        elif any(v in self.stuck and self._magnitudes.is_lost(v) for v in op.operands):
            self.stuck[value] = None
        elif self._magnitudes.is_guessed(value) and self._magnitudes.need(value) > _MAX_GUESSED_SCALE:
            self.stuck[value] = "the estimate is too large to believe"
        elif op not in self._laws:
            is_passed_on = any(inner_blocks(op))
            self.stuck[value] = (
                "no scale leaves a region" if is_passed_on else "no scale passes through this op"
            )

    def _follow_readers(self, value: SSAValue) -> None:
        """Mark `value` as stuck if its scale would have to be undone while it is still too large."""
        is_lost = self._magnitudes.is_lost
        for use in value.uses:
            op = use.operation
            if op not in self._laws or (op, value) in self._unscalable:
                is_end = op.parent is not None and op is op.parent.last_op
                self.stuck[value] = (
                    "the value is an output" if is_end else f"{describe_op(op)} needs the value unscaled"
                )
                return
            if any(r in self.stuck and (is_lost(r) or not is_lost(value)) for r in op.results):
                self.stuck[value] = None
