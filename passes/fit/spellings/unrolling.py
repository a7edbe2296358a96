"""Writes out the ops that a loop, or a branch that is known to be taken, would run."""

from collections.abc import Hashable, Sequence
from itertools import count
from typing import TypeAlias

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from ....dialects.npu import ops
from ....dialects.npu.core.graphs import CONSTANT_NODE, is_pure
from ....dialects.npu.inference import normalize_axis
from ....dialects.npu.ops.control import yielded
from ....dialects.npu.ops.terms import NeedsShape
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.refinement import forget_symbols
from ....dialects.npu.support.limits import MAX_UNROLLED_OPS, MAX_UNROLLED_TRIPS
from .base import Declined, term, terms
from .known import known_array, required_array
from .shaping import gathered, stacked

ControlOp: TypeAlias = ops.LoopOp | ops.ScanOp | ops.IfOp


class _TooLarge(Declined):
    """The loops of one nest together are past the limit, so none of them is unrolled."""


def require_few_trips(trips: int) -> None:
    """Raise Declined if so many trips are past the limit for unrolling."""
    if trips > MAX_UNROLLED_TRIPS:
        raise Declined(f"it takes more than {MAX_UNROLLED_TRIPS:,} trips, the limit for unrolling")


class Unroller:
    """Inserts copies of the ops in regions. An op that gives the same on every trip is copied once."""

    def __init__(self, edit: Editor) -> None:
        self._edit = edit
        self._values: dict[SSAValue, SSAValue] = {}
        """What stands for each value of a region, on the current trip."""
        self._copies: dict[Hashable, Operation] = {}
        self._spent = 0

    def results(self, op: ControlOp) -> list[SSAValue]:
        """The results of `op`, from ops without its regions. Raises Declined if the run decides on those."""
        if isinstance(op, ops.IfOp):
            is_true = required_array(self._now(op.cond), self._edit.facts, "condition").item()
            return self.run(op.regions[0 if is_true else 1].block, ())
        return self._loop(op) if isinstance(op, ops.LoopOp) else self._scan(op)

    def run(self, block: Block, arguments: Sequence[SSAValue]) -> list[SSAValue]:
        """What `block` yields for `arguments`."""
        *body, end = block.ops
        if not isinstance(end, ops.YieldOp) or end.tokens:
            raise Declined("no other op can carry the control edges of its yield")
        for argument, value in zip(block.args, arguments, strict=True):
            if self._edit.facts[value].dtype.kind == "foreign" and argument.type != value.type:
                raise Declined("a value that it carries changes its type from trip to trip")
            self._values[argument] = value
        self._spend(1)
        for op in body:
            self._values.update(zip(op.results, self._unrolled(op) or self._copied(op)))
        return list(map(self._now, yielded(block)))

    def _now(self, value: SSAValue) -> SSAValue:
        return self._values.get(value, value)

    def _spend(self, op_count: int) -> None:
        self._spent += op_count
        if self._spent > MAX_UNROLLED_OPS:
            raise _TooLarge(f"unrolled, it would have more than the limit of {MAX_UNROLLED_OPS:,} ops")

    def _unrolled(self, op: Operation) -> list[SSAValue] | None:
        """The results of an inner `op` without its regions. None, with nothing inserted, if it needs them."""
        if not isinstance(op, ControlOp) or op.tokens:
            return None
        added, before = self._edit.added, len(self._edit.added)
        try:
            return self.results(op)
        except _TooLarge:
            raise
        except (Declined, NeedsShape):
            while len(added) > before:
                self._edit.rewriter.erase(added.popitem()[0], safe_erase=False)
            return None

    def _copied(self, op: Operation) -> Sequence[SSAValue]:
        operands = tuple(map(self._now, op.operands))
        if isinstance(op, ops.IdentityOp) and not op.tokens:
            return operands
        earlier = self._copies.get((op, operands))
        if earlier is not None and earlier.parent is not None:
            return earlier.results
        copy = op.clone(self._values)
        copy.attributes.pop(CONSTANT_NODE, None)
        forget_symbols(nested := list(copy.walk()))
        self._edit.insert(copy)
        self._spend(len(nested))
        if not op.regions and is_pure(op):
            self._copies[op, operands] = copy
        return copy.results

    def _holds(self, condition: SSAValue) -> bool:
        if (known := known_array(condition, self._edit.facts)) is None:
            raise Declined("its condition depends on the run, so the number of its trips isn't known")
        return bool(known.item())

    def _loop(self, op: ops.LoopOp) -> list[SSAValue]:
        edit, carried = self._edit, list(map(self._now, op.initial))
        limit = None if op.trips is None else known_array(self._now(op.trips), edit.facts)
        if op.trips is not None and limit is None:
            raise Declined("its trip count isn't a known number; --input-shape or --dim may fix that")
        number_shape, condition_shape = op.counter_shapes()
        true = edit.constant(np.ones(condition_shape, bool))
        condition = true if op.cond is None else self._now(op.cond)
        trips: list[list[SSAValue]] = []
        for number in count() if limit is None else range(limit.item()):
            if not self._holds(condition):
                break
            require_few_trips(number + 1)
            counter = edit.constant(np.full(number_shape, number, np.int64))
            condition, *results = self.run(op.body, [counter, true, *carried])
            carried = results[: len(carried)]
            trips.append(results)
        stacks = range(len(carried), len(op.results))
        return carried + [self._stack(op, [trip[i] for trip in trips], i + 1, 0) for i in stacks]

    def _scan(self, op: ops.ScanOp) -> list[SSAValue]:
        values, number = list(map(self._now, op.values)), op.num_scan_inputs
        states, sources = values[:-number], terms(self._edit, *values[-number:])
        axes, backwards = (op.listed(v, number) for v in (op.scan_input_axes, op.scan_input_directions))
        lengths = [size for x, axis in zip(sources, axes) if isinstance(size := x.size(axis), int)]
        require_few_trips(length := lengths[0] if lengths else sources[0].static_size(axes[0]))
        trips: list[list[SSAValue]] = []
        for step in range(length):
            rows = [
                gathered(x, axis, np.array(length - 1 - step if back else step)).held
                for x, axis, back in zip(sources, axes, backwards)
            ]
            trips.append(self.run(op.body, [*states, *rows]))
            states = trips[-1][: len(states)]
        stacks = range(len(states), len(op.results))
        axes, backwards = (
            op.listed(v, len(stacks)) for v in (op.scan_output_axes, op.scan_output_directions)
        )
        return states + [
            self._stack(op, [trip[index] for trip in trips][:: -1 if back else 1], index, axis)
            for index, axis, back in zip(stacks, axes, backwards)
        ]

    def _stack(
        self, op: ops.LoopOp | ops.ScanOp, rows: Sequence[SSAValue], index: int, axis: int
    ) -> SSAValue:
        """The `rows` that the body of `op` has yielded at `index`, stacked along `axis`."""
        if not rows:
            return self._edit.constant(op.stack([], index, axis))
        if axis < 0:
            axis = normalize_axis(axis, term(rows[0], self._edit).rank + 1)
        return stacked(axis, terms(self._edit, *rows)).held
