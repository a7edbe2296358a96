"""What each kind of matrix op makes of its operands' probes."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ..dialects.npu import ops
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dims.typical import TYPICAL_SIZE
from ..dialects.npu.dtypes import F32, Array
from ..dialects.npu.tensors.types import spec_of
from .probes import FLAT_ROWS, ROWS, bounded, neighbours, peak_of
from .weights import Weight

Recurrent = ops.RNNOp | ops.GRUOp | ops.LSTMOp
_SETTLING_STEPS = 4
_MAX_STEPS = 512
_BY_BATCH = ("x", "initial_h", "initial_c")


class Factor(NamedTuple):
    """An operand that a product multiplies by, and the axes of it that are summed."""

    value: SSAValue
    summed: Collection[int]
    """Counted from the back."""


def factors_of(op: NpuOp, weights: Collection[SSAValue]) -> list[Factor] | None:
    """The factors of the product `op`, with one that isn't among the `weights` first. None if unknown."""
    rank = len(spec_of(op.operands[-1 if len(op.operands) < 2 else 1].type).shape or (0, 0))
    if isinstance(op, ops.ConvOp):
        return [Factor(op.x, ()), Factor(op.w, range(1 - rank, 0))]
    if isinstance(op, ops.ConvTransposeOp):
        return [Factor(op.x, ()), Factor(op.w, [-rank])]
    if isinstance(op, ops.EinsumOp):
        return _einsum_factors(op, weights)
    if isinstance(op, ops.GemmOp):
        factors = [Factor(op.a, [-2 if op.transA else -1]), Factor(op.b, [-1 if op.transB else -2])]
    elif isinstance(op, ops.MatMulOp):
        factors = [Factor(op.a, [-1]), Factor(op.b, [-min(rank, 2)])]
    else:
        return None
    first, second = sorted(factors, key=lambda factor: factor.value in weights)
    return [Factor(first.value, ()), second]


def _einsum_factors(op: ops.EinsumOp, weights: Collection[SSAValue]) -> list[Factor] | None:
    """Each label that the result lacks is summed by the last factor that has it."""
    shapes = [spec_of(value.type).shape for value in op.data]
    if (subscripts := op.subscripts([None if shape is None else len(shape) for shape in shapes])) is None:
        return None
    left = Counter(label for labels in (*subscripts.operands, subscripts.result) for label in labels)
    factors: list[Factor] = []
    for value, labels in sorted(zip(op.data, subscripts.operands), key=lambda pair: pair[0] in weights):
        left.subtract(labels)
        summed = {label: axis - len(labels) for axis, label in enumerate(labels) if not left[label]}
        factors.append(Factor(value, list(summed.values())))
    return factors


def through_weight(
    op: NpuOp, probe_at: Callable[[int], Array], weight: Weight, summed: Collection[int]
) -> Array:
    """The probe of the product of `op` with `weight`. `probe_at` gives the other factor's, at any width."""
    shape = weight.shape
    if isinstance(op, ops.ConvOp):
        taps = math.prod(shape[2:])
        patches = probe_at(shape[1] * op.group)[neighbours(taps)].mT.reshape(ROWS, -1)
        if op.group == 1:
            return bounded(weight.times(patches, range(1, len(shape))))
        return _by_groups(patches, weight.whole().reshape(op.group, shape[0] // op.group, -1).mT)
    if isinstance(op, ops.ConvTransposeOp):
        probe, taps = probe_at(shape[0]), math.prod(shape[2:])
        if op.group == 1:
            spread = weight.times(probe, [0])
        else:
            spread = _by_groups(probe, weight.whole().reshape(op.group, shape[0] // op.group, -1))
        total = spread.reshape(ROWS, -1, taps)[neighbours(taps), :, np.arange(taps)].sum(1)
        # A stride shares the taps out among neighbouring results. Noise adds up by its squares.
        sharing = min(math.prod(op.strides), taps)
        return bounded(total / np.where(np.arange(ROWS) < FLAT_ROWS, sharing, math.sqrt(sharing))[:, None])
    axes = [axis % len(shape) for axis in summed if -len(shape) <= axis]
    product = bounded(weight.times(probe_at(math.prod(shape[axis] for axis in axes)), axes))
    if isinstance(op, ops.MatMulOp) and len(shape) > 2:
        # Of a batch of matrices, each row goes on with the one that makes the most of it.
        batch = product.reshape(ROWS, math.prod(shape[:-2]), -1)
        return batch[np.arange(ROWS), np.abs(batch).max(2).argmax(1)]
    return product


def _by_groups(probe: Array, matrices: Array) -> Array:
    """Each group of the channels of `probe` times its own matrix."""
    groups = probe.reshape(ROWS, len(matrices), -1).swapaxes(0, 1)
    return bounded((groups @ matrices).swapaxes(0, 1).reshape(ROWS, -1))


def through_steps(
    op: Recurrent, probe_at: Callable[[SSAValue, int], Array], weights: Mapping[SSAValue, Weight]
) -> tuple[Sequence[Array], float]:
    """A probe for each result of `op`, and the peak of what its gates are fed. `w` and `r` are `weights`."""
    w, r = weights[op.w].whole(), weights[op.r].whole()
    directions, _, hidden = r.shape
    steps = (spec_of(op.x.type).shape or (None,) * 3)[op.layout]
    steps = steps if isinstance(steps, int) and steps else TYPICAL_SIZE
    steps = min(steps, _SETTLING_STEPS if op.is_bounded else _MAX_STEPS)
    x = probe_at(op.x, w.shape[2])
    arrays: list[Array | None] = [x[neighbours(steps)], w, r]
    for index, value in enumerate(op.inputs[3:], 3):
        if value is not None and op.input_field(index).name.startswith("initial"):
            arrays.append(np.repeat(probe_at(value, hidden)[:, None], directions, 1))
        else:
            arrays.append(weights[value].whole() if value is not None and value in weights else None)
    if not op.layout:
        arrays = [
            array if array is None or op.input_field(index).name not in _BY_BATCH else array.swapaxes(0, 1)
            for index, array in enumerate(arrays)
        ]
    results = op.evaluate(arrays, [F32] * len(op.results))
    by_row = [bounded(result if op.layout else np.moveaxis(result, -2, 0)) for result in results]
    # Of all steps and directions, each channel keeps the element that is furthest from 0.
    stacks = [result.reshape(ROWS, -1, hidden) for result in by_row]
    probes = [np.take_along_axis(stack, np.abs(stack).argmax(1)[:, None], 1)[:, 0] for stack in stacks]
    return probes, peak_of(x @ w.mT) + peak_of(probes[0] @ r.mT)
