"""When a step may write a result over an operand.

A device's cores take tiles in any order. So a result element may depend only on the operand's element at
the same place, or on the whole of that element's row: such a result can't be written before the row is read.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ....dialects.npu.ops import IdentityOp, KernelOp, LayerNormalizationOp, RMSNormalizationOp
from ....dialects.npu.ops.common.elementwise import ElementwiseOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.ops.math.reductions import ReduceOp
from ....dialects.npu.ops.nn.normalization import ScoresOp
from ....dialects.npu.ops.tensor.views import ReshapingOp
from ..steps import static_shape


class _Reach(NamedTuple):
    """How a value depends on the operand: element by element, row by row, or in some other way."""

    is_local: bool
    rows: int | None = None
    """With rows, the value is that many equal runs, each of which depends on one whole row."""


_BY_ELEMENT, _ANYWHERE = _Reach(True), _Reach(False)


def overwriting_result(step: Operation, operands: Collection[SSAValue], row_elements: int) -> SSAValue | None:
    """The result of `step` whose elements may replace those of `operands`, or None if none may.

    `operands` are names for the same bytes. A row may have at most `row_elements` elements.
    """
    if isinstance(step, KernelOp):
        sources = [argument for argument, value in zip(step.body.args, step.values) if value in operands]
        nodes, yielded = step.nodes, step.yielded
    elif len(step.results) == 1:
        sources = [value for value in step.operands if value in operands]
        nodes, yielded = [step], step.results
    else:
        return None
    reaches: dict[SSAValue, _Reach] = dict.fromkeys(sources, _BY_ELEMENT)
    for node in nodes:
        if any(value in reaches for value in node.operands):
            reaches.update(dict.fromkeys(node.results, _reach_of(node, reaches)))
    dependent = [(result, reaches[value]) for result, value in zip(step.results, yielded) if value in reaches]
    # A second result may be computed in a loop of its own, which would read the operand too late.
    if len(dependent) != 1:
        return None
    result, reach = dependent[0]
    shapes = [static_shape(value) for value in (result, *sources)]
    counts = {None if shape is None else math.prod(shape) for shape in shapes}
    elements = counts.pop()
    if counts or not elements or not reach.is_local:
        return None
    is_by_element = reach.rows in (None, elements)
    return result if is_by_element or elements <= (reach.rows or 0) * row_elements else None


def _reach_of(node: Operation, reaches: Mapping[SSAValue, _Reach]) -> _Reach:
    """How the results of `node` depend on the operand, given how some of the node's own operands do."""
    rows: set[int | None] = set()
    for position, value in enumerate(node.operands):
        if value in reaches:
            through = _reach_through(node, position)
            if not (through.is_local and reaches[value].is_local):
                return _ANYWHERE
            rows |= {through.rows, reaches[value].rows}
    rows.discard(None)
    return _ANYWHERE if len(rows) > 1 else _Reach(True, next(iter(rows), None))


def _reach_through(node: Operation, position: int) -> _Reach:
    """How the results of `node` depend on its operand at `position`."""
    shape = static_shape(node.operands[position])
    if shape is None or not node.results:
        return _ANYWHERE
    if isinstance(node, ElementwiseOp):
        return _reach_of_broadcast(shape, static_shape(node.result))
    if position:
        return _ANYWHERE
    if isinstance(node, ReshapingOp | IdentityOp):
        return _BY_ELEMENT
    axes = _row_axes(node, len(shape))
    if not axes or any(size != 1 and axis not in axes for axis, size in enumerate(shape) if axis > axes[0]):
        return _ANYWHERE
    return _Reach(True, math.prod(shape[: axes[0]]))


def _reach_of_broadcast(shape: Sequence[int], target: Sequence[int] | None) -> _Reach:
    if target is None:
        return _ANYWHERE
    padded = (1,) * (len(target) - len(shape)) + tuple(shape)
    stretched = [axis for axis, size in enumerate(padded) if size != target[axis]]
    if not stretched:
        return _BY_ELEMENT
    has_one_element_a_row = math.prod(padded[stretched[0] :]) == 1
    return _Reach(True, math.prod(shape)) if has_one_element_a_row else _ANYWHERE


def _row_axes(node: Operation, rank: int) -> Sequence[int]:
    """The axes over which `node` combines elements, in order. Empty for an op that does anything else."""
    if not rank:
        return ()
    if isinstance(node, ScoresOp):
        return node.axes(rank)
    if isinstance(node, LayerNormalizationOp | RMSNormalizationOp):
        return range(node.axis % rank, rank)
    if isinstance(node, ReduceOp):
        if node.axes is None:
            return node.reduced_axes([], rank)
        if (written := constant_data(node.axes)) is not None:
            return node.reduced_axes(written.array().ravel().tolist(), rank)
    return ()
