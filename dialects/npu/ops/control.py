"""Ops with regions."""

from collections.abc import Sequence
from itertools import count
from typing import Any, ClassVar

from xdsl.ir import Block, SSAValue
from xdsl.traits import IsTerminator, OpTrait, ReturnLike

from ..core.fields import MANY, Input, IntProperty, IntsProperty, OptionalInput, VariadicInput
from ..core.graphs import blocks_of, is_pure
from ..core.op import NpuOp, Runtime
from ..dims import Dim
from ..dtypes import BOOL, BOOLEAN, I64, Array, DType
from ..inference import Fact, Inference, normalize_axis
from ..support.errors import OpError
from ..support.lazy_numpy import np
from ..support.text import count as counted
from ..tensors.containers import innermost, is_container, is_open
from ..tensors.types import spec_of
from .common.checks import require_one_element

__all__ = ["IfOp", "LoopOp", "ScanOp", "YieldOp"]

_OPTIMISTIC_DEPTH = 3
"""Each loop is inferred a few times over, so deeper nests settle for unknown shapes at once."""


class YieldOp(NpuOp):
    """Ends a region and gives its values to the op that holds it."""

    name = "npu.yield"
    values = VariadicInput(None, least=0)
    result_range = (0, 0)
    extra_traits: ClassVar[tuple[OpTrait, ...]] = (IsTerminator(), ReturnLike())

    def infer(self, facts: Inference, *values: Fact) -> Sequence[Fact]:
        if self.parent is not None and (parent := self.parent_op()) and not isinstance(parent, NpuOp):
            raise OpError(f"must end a region of an npu op, not of {parent.name}")
        return ()

    def rule_key(self) -> None:
        return None


def yielded(block: Block) -> Sequence[SSAValue]:
    """The values that `block` gives to the op that holds it."""
    assert isinstance(block.last_op, YieldOp)
    return block.last_op.values


class RegionOp(NpuOp):
    """The base of the ops with regions. Such an op is pure when every op in its regions is."""

    result_range = (0, MANY)
    pure = False
    needs_runtime = True

    @property
    def is_pure(self) -> bool:
        return all(is_pure(op) for block in blocks_of(self) for op in block.ops)

    def check_block(self, block: Block, what: str, arguments: int, values: int) -> None:
        """Raises OpError unless `block` takes and yields these numbers of values."""
        if len(block.args) != arguments:
            raise OpError(f"{what} must take {counted(arguments, 'argument')}, not {len(block.args)}")
        if len(yielded(block)) != values:
            raise OpError(f"{what} must yield {counted(values, 'value')}, not {len(yielded(block))}")


def _are_alike(a: DType, b: DType) -> bool:
    """Whether two different types that are no tensors may stand for one value."""
    if is_container(a) and is_container(b):
        return innermost(a) is innermost(b)
    return a.kind == b.kind == "foreign"


def _either(facts: Inference, a: Fact, b: Fact, what: str) -> Fact:
    """What holds of a value that is one or the other."""
    if a.dtype is not b.dtype:
        if is_open(a.dtype) or is_open(b.dtype):
            return (b if is_open(a.dtype) else a).reshaped(None)
        if _are_alike(a.dtype, b.dtype):
            return a.reshaped(None)
        raise OpError(f"{what} must have one element type, but have {a.dtype} and {b.dtype}")
    if a is b:
        return a
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Fact(a.dtype, None, contents=a.contents.either(b.contents))
    return a.reshaped(x if x == y else facts.fresh(f"{what} differ in it") for x, y in zip(a.shape, b.shape))


class IfOp(RegionOp):
    """Runs its first region if `cond` is true, else its second. Their shapes may differ."""

    name = "npu.if"
    cond = Input(BOOLEAN, shared=False)
    region_names = ("then_branch", "else_branch")

    def infer(self, facts: Inference, cond: Fact) -> Sequence[Fact]:
        require_one_element(facts, cond, "the condition", shows_shape=True)
        taken: list[list[Fact]] = []
        failure: OpError | None = None
        for block, when in zip(blocks_of(self), (True, False)):
            self.check_block(block, "each branch", 0, len(self.results))
            may_run = facts.is_local or cond.scalar in (None, when)
            try:
                results = facts.region_facts(block)
                taken += [results] if may_run else []
            except OpError as error:
                facts.unreachable[block] = error
                failure = error if may_run else failure
        if not taken:
            assert failure is not None
            raise failure
        return [_either(facts, a, b, "the branches' results") for a, b in zip(taken[0], taken[-1])]

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        return runtime.run_block(self.regions[0 if operands[0].item() else 1].block, ())


class _RepeatingOp(RegionOp):
    region_names = ("body",)

    @property
    def body(self) -> Block:
        return self.regions[0].block

    def settle(
        self,
        facts: Inference,
        before: Sequence[Fact],
        initial: Sequence[Fact],
        after: Sequence[Fact],
        skip: int,
    ) -> tuple[list[Fact], list[Fact]]:
        """Facts that hold of the carried values on every trip, and all that the body yields given those.

        The body's arguments are `before`, the carried values and `after`. It yields `skip` values first.
        """
        carried = [
            fact.reshaped(fact.shape if facts.loop_depth < _OPTIMISTIC_DEPTH else None) for fact in initial
        ]
        if facts.is_local:
            results = facts.region_facts(self.body, [*before, *(f.reshaped(None) for f in initial), *after])
            return [self._next(facts, a, b, set()) for a, b in zip(carried, results[skip:])], results
        varying: set[Dim] = set()
        facts.loop_depth += 1
        try:
            while True:
                results = facts.region_facts(self.body, [*before, *carried, *after])
                widened = [self._next(facts, a, b, varying) for a, b in zip(carried, results[skip:])]
                if all(a.shape == b.shape for a, b in zip(carried, widened)):
                    break
                carried = widened
        finally:
            facts.loop_depth -= 1
        # A size that changes from trip to trip means something else after the last one.
        reason = "it changes from trip to trip"

        def outside(fact: Fact) -> Fact:
            if fact.shape is None:
                return fact.reshaped(None)
            stays = [isinstance(dim, int) or varying.isdisjoint(dim.symbols) for dim in fact.shape]
            shape = [dim if keep else facts.fresh(reason) for dim, keep in zip(fact.shape, stays)]
            return Fact(fact.dtype, shape, fact.constant)

        return list(map(outside, carried)), list(map(outside, results))

    @staticmethod
    def _next(facts: Inference, now: Fact, then: Fact, varying: set[Dim]) -> Fact:
        """What holds of a carried value both `now` and a trip later. Sizes that change join `varying`."""
        if now.shape is not None and then.shape is not None and len(now.shape) == len(then.shape):
            kept = [a if a in varying else b for a, b in zip(now.shape, then.shape)]
            then = Fact(then.dtype, kept)
        joined = _either(facts, now, then, "a carried value's old and new types")
        varying.update(dim for dim, old in zip(joined.shape or (), now.shape or ()) if dim != old)
        return joined.retyped(now.dtype) if joined.dtype is not now.dtype else joined

    def stack(self, rows: Sequence[Array], index: int, axis: int = 0) -> Array:
        """The `rows` of the yielded value at `index`, stacked. Without rows, its type gives the shape."""
        if rows:
            return np.stack(rows, axis)
        dtype, shape = spec_of(yielded(self.body)[index].type)
        row = [dim if isinstance(dim, int) else 0 for dim in shape or ()]
        return np.moveaxis(np.zeros((0, *row), dtype.numpy), 0, axis)


def _stacked(facts: Inference, row: Fact, trips: Dim, axis: int = 0) -> Fact:
    """What holds of `trips` values like `row`, stacked along `axis`."""
    if row.shape is None:
        return row
    runs = facts.at_least(trips, 1)
    shape = [d if runs or isinstance(d, int) else facts.fresh("the loop may not run") for d in row.shape]
    shape.insert(normalize_axis(axis, len(shape) + 1), trips)
    return row.reshaped(shape)


class LoopOp(_RepeatingOp):
    """Runs its body at most `trips` times, while its condition holds.

    The body takes the trip's number, the condition and the carried values. It yields the next
    condition, the next carried values, and any rows to stack. The results are the carried values
    and the stacks.
    """

    name = "npu.loop"
    trips = OptionalInput(frozenset({I64}), shared=False)
    cond = OptionalInput(BOOLEAN, shared=False)
    initial = VariadicInput(None, least=0)

    def counter_shapes(self) -> list[tuple[int, ...]]:
        """The shapes of the trip's number and the condition: ONNX has scalars or one-element vectors."""
        return [(1,) if spec_of(argument.type).shape else () for argument in self.body.args[:2]]

    def infer(
        self, facts: Inference, trips: Fact | None, cond: Fact | None, *initial: Fact
    ) -> Sequence[Fact]:
        require_one_element(facts, trips, "the trip count", shows_shape=True)
        require_one_element(facts, cond, "the condition", shows_shape=True)
        if len(self.results) < len(initial):
            raise OpError(f"must give at least its {counted(len(initial), 'carried value')}")
        self.check_block(self.body, "the body", 2 + len(initial), 1 + len(self.results))
        number_shape, cond_shape = self.counter_shapes()
        counters = Fact(I64, number_shape), Fact(BOOL, cond_shape, np.ones(cond_shape, bool))
        carried, (goes_on, *results) = self.settle(facts, counters, initial, (), 1)
        if goes_on.dtype is not BOOL and not is_open(goes_on.dtype):
            raise OpError(f"the body must yield a condition first, not {goes_on.type}")
        # The body may turn an optional sequence into a plain one, and ONNX gives the result that type.
        carried = [
            new.reshaped(None) if old.dtype.kind == "foreign" else old for old, new in zip(carried, results)
        ]
        limit = trips and trips.items
        if limit and goes_on.scalar and (cond is None or cond.scalar):
            length = facts.as_size(facts.maximum(limit[0], 0))
        else:
            length = facts.fresh("the number of trips depends on data")
        return [*carried, *(_stacked(facts, row, length) for row in results[len(initial) :])]

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        trips, cond, *carried = (*operands, None, None)[: max(len(operands), 2)]
        number_shape, cond_shape = self.counter_shapes()
        stacks: list[list[Array]] = [[] for _ in self.results[len(carried) :]]
        for number in count() if trips is None else range(trips.item()):
            if cond is not None and not cond.item():
                break
            counters = np.full(number_shape, number, np.int64), np.ones(cond_shape, bool)
            cond, *results = runtime.run_block(self.body, [*counters, *carried])
            carried = results[: len(carried)]
            for rows, row in zip(stacks, results[len(carried) :]):
                rows.append(row)
        return [*carried, *(self.stack(rows, index) for index, rows in enumerate(stacks, 1 + len(carried)))]


class ScanOp(_RepeatingOp):
    """Runs its body once for each index along the scanned axis of its last `num_scan_inputs` operands.

    The body takes the states and one row of each of those. It yields the next states and any rows to
    stack. A direction of 1 goes backwards.
    """

    name = "npu.scan"
    values = VariadicInput(None)
    num_scan_inputs = IntProperty()
    scan_input_axes = IntsProperty().optional()
    scan_input_directions = IntsProperty().optional()
    scan_output_axes = IntsProperty().optional()
    scan_output_directions = IntsProperty().optional()

    @staticmethod
    def listed(given: tuple[int, ...] | None, number: int) -> tuple[int, ...]:
        """A property with an entry for each of `number` scanned tensors, by default zeros."""
        if given is not None and len(given) != number:
            raise OpError(
                f"{list(given)} must have one entry for each of {counted(number, 'scanned tensor')}"
            )
        return given or (0,) * number

    def infer(self, facts: Inference, *values: Fact) -> Sequence[Fact]:
        states = len(values) - self.num_scan_inputs
        if not 0 <= states < len(values) or states > len(self.results):
            raise OpError(
                f"num_scan_inputs is {self.num_scan_inputs}, which doesn't fit the operands and results"
            )
        self.check_block(self.body, "the body", len(values), len(self.results))
        self.listed(self.scan_input_directions, self.num_scan_inputs)
        self.listed(self.scan_output_directions, len(self.results) - states)
        length: Dim = facts.unknown("the rank of what is scanned is unknown")
        rows: list[Fact] = []
        for value, axis in zip(values[states:], self.listed(self.scan_input_axes, self.num_scan_inputs)):
            shape = None if value.shape is None else list(value.shape)
            if shape is not None:
                length = facts.equal(
                    length, shape.pop(normalize_axis(axis, len(shape))), "the scanned lengths"
                )
            rows.append(value.reshaped(shape))
        carried, results = self.settle(facts, (), values[:states], rows, 0)
        axes = self.listed(self.scan_output_axes, len(results) - states)
        return [*carried, *(_stacked(facts, row, length, axis) for row, axis in zip(results[states:], axes))]

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        number = self.num_scan_inputs
        states = list(operands[:-number])
        axes, backwards = (self.listed(v, number) for v in (self.scan_input_axes, self.scan_input_directions))
        sources = [
            np.moveaxis(x, a, 0)[:: -1 if b else 1] for x, a, b in zip(operands[-number:], axes, backwards)
        ]
        stacks: list[list[Array]] = [[] for _ in self.results[len(states) :]]
        for step in zip(*sources, strict=True):
            results = runtime.run_block(self.body, [*states, *map(np.asarray, step)])
            states = results[: len(states)]
            for rows, row in zip(stacks, results[len(states) :]):
                rows.append(row)
        axes, backwards = (
            self.listed(v, len(stacks)) for v in (self.scan_output_axes, self.scan_output_directions)
        )
        return states + [
            self.stack(rows[:: -1 if back else 1], index, axis)
            for index, (rows, axis, back) in enumerate(zip(stacks, axes, backwards), len(states))
        ]
