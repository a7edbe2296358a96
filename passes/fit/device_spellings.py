"""The spellings that depend on a device's file, or that only a device calls for."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from xdsl.ir import SSAValue

from ...devices import Device
from ...devices.abilities import quantiser_before
from ...devices.terms import Equation, Operand
from ...devices.terms import Term as Pattern
from ...devices.traits import EXP_FLOOR
from ...dialects.npu import ops
from ...dialects.npu.core.op import KERNEL_ERRORS, NpuOp
from ...dialects.npu.dtypes import F32, Array, DType, dtype_of_numpy, round_to, widen
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.quantized.bases import ScalingOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.support.errors import NpuError, OpError
from ...dialects.npu.support.locations import describe_op
from ...dialects.npu.tensors.types import dtype_of
from ..deferred import derived
from ..precision.casts.routes import find_route
from .placement import reads_only_constants
from .premises import Prover
from .regrouping import regrouping_spellings
from .retyping import retyping_spellings
from .spellings.base import Declined, Spelled, Spelling, term, terms
from .spellings.shaping import static_sizes

_TRIAL_TOLERANCE = 1e-4


def device_spellings(device: Device, prover: Prover) -> tuple[Spelling, ...]:
    """The spellings to try on `device` before all others. They tell `prover` of their caveats."""
    avoidances = (AvoidMiscomputed(device.name, equation) for equation in device.abilities.miscomputes)
    views, types = regrouping_spellings(device.abilities), retyping_spellings(device, prover)
    return (
        *avoidances,
        SeparateCasts(device),
        WidenWeight(),
        ComputeAnyway(prover),
        MoveAsUnit(device),
        IndicesFromFront(device),
        ExpAboveFloor(device),
        NormOfNegation(device),
        *views,
        CastByRoute(device),
        *types,
    )


class WidenWeight(Spelling):
    """dequantize(constant, …) -> constant
    quantize(constant, …) -> constant
    cast(constant) -> constant

    Folding leaves these alone, since a weight is smaller before them.
    """

    roots = (ScalingOp, ops.CastOp)
    is_exact = True

    def spell(self, op: NpuOp, edit: Editor) -> Spelled:
        result = edit.facts[op.result]
        may_be_undefined = isinstance(op, ops.CastOp) and op.source.is_float and op.target.is_integer
        if not reads_only_constants(op) or result.static_shape is None or may_be_undefined:
            return None
        sources = [constant_data(value) for value in op.inputs]

        def compute() -> Array:
            return op.evaluate([data and data.array() for data in sources], [result.dtype])[0]

        return edit.constant(derived(result.dtype, result.static_shape, sources, compute))


class ComputeAnyway(Spelling):
    """op(constant, …) -> constant

    Folding leaves an op alone if runtimes differ on its result, as on an infinity that is cast to an
    integer. No result is the right one then, so this takes our interpreter's, and a note names the op.
    """

    roots = (NpuOp,)

    def __init__(self, prover: Prover) -> None:
        self._prover = prover

    def spell(self, op: NpuOp, edit: Editor) -> Spelled:
        if not reads_only_constants(op) or op.needs_runtime:
            return None
        arrays = [data and data.array() for data in map(constant_data, op.inputs)]
        if op.runtimes_agree(*arrays, *[None] * (len(op.input_fields) - len(arrays))) and not op.quantized:
            return None
        try:
            with np.errstate(all="ignore"):
                results = op.evaluate(arrays)
        except KERNEL_ERRORS as error:
            raise Declined(f"it fails on its constants: {error}") from None
        if not op.quantized:
            self._prover.caveats.undefined.append(describe_op(op))
        return list(map(edit.constant, results))


class SeparateCasts(Spelling):
    """cast(cast(x, a), b) -> cast(max(cast(x, a), least of a), b)

    The op between the two keeps a compiler from merging them.
    """

    roots = (ops.CastOp,)
    is_exact = True

    def __init__(self, device: Device) -> None:
        self._abilities = device.abilities

    def spell(self, op: ops.CastOp, edit: Editor) -> Spelled:
        if not self._abilities.loses_cast_before(op):
            return None
        least = edit.constant(int(op.source.info.min), op.source)
        return edit.add_like(op, edit.add(ops.MaxOp, op.input, least)).result


class MoveAsUnit(Spelling):
    """move(quantize(x)) -> quantize(move(dequantize(quantize(x))))

    And the same for `max_pool` and a nearest `resize`. All three have the one scale and zero point.
    """

    roots = (NpuOp,)
    is_exact = True

    def __init__(self, device: Device) -> None:
        self._abilities = device.abilities

    def spell(self, op: NpuOp, edit: Editor) -> Spelled:
        if self._abilities.moves_quantised or (source := quantiser_before(op)) is None:
            return None
        scale = constant_data(source.y_scale)
        if scale is None or scale.size != 1 or scale.dtype is not F32 or not scale.array().item() > 0:
            return None
        if isinstance(op, ops.PadOp | ops.TriluOp) or (
            isinstance(op, ops.ResizeOp) and op.coordinate_transformation_mode == "tf_crop_and_resize"
        ):
            return None  # What they fill in would be quantised too.
        floats = edit.add(ops.DequantizeLinearOp, source.result, *source.operands[1:])
        moved = edit.add_like(op, floats, *op.inputs[1:])
        return [edit.add_like(source, y, *source.inputs[1:]).result for y in moved.results]


class IndicesFromFront(Spelling):
    """gather_elements(x, i) -> gather_elements(x, max(where(i < 0, i + n, i), 0))

    And the same for `gather_nd` and the scatters. The `max` shows that no index is negative any more.
    """

    roots = (ops.GatherElementsOp, ops.GatherNDOp, ops.ScatterElementsOp, ops.ScatterNDOp)
    is_exact = True

    def __init__(self, device: Device) -> None:
        self._abilities = device.abilities

    def spell(self, op: NpuOp, edit: Editor) -> Spelled:
        if not self._abilities.rules_out(op, "negative_indices"):
            return None
        x, indices = terms(edit, *op.operands[:2])
        if isinstance(op, ops.GatherElementsOp | ops.ScatterElementsOp):
            lengths = x.static_size(op.axis)
        else:
            first = op.batch_dims if isinstance(op, ops.GatherNDOp) else 0
            lengths = static_sizes(x, range(first, first + indices.static_size(-1)))
        counted = (indices + x.build.constant(lengths, indices.dtype)).where(indices < 0, indices)
        return edit.add_like(op, x.held, counted.apply(ops.MaxOp, 0).held, *op.operands[2:]).results


class ExpAboveFloor(Spelling):
    """exp(x) -> exp(clip(x, -80))

    A result below 2e-35 becomes that.
    """

    roots = (ops.ExpOp,)

    def __init__(self, device: Device) -> None:
        self._abilities = device.abilities

    def spell(self, op: ops.ExpOp, edit: Editor) -> Spelled:
        if not self._abilities.rules_out(op, "far_below_zero"):
            return None
        return term(op.operands[0], edit).apply(ops.ClipOp, EXP_FLOOR).apply(ops.ExpOp)


class NormOfNegation(Spelling):
    """layer_normalization(x, scale, bias) -> layer_normalization(-x, -scale, bias)

    The negation keeps a compiler from fusing the norm with the arithmetic before it.
    """

    roots = (ops.LayerNormalizationOp,)
    is_exact = True

    def __init__(self, device: Device) -> None:
        self._abilities = device.abilities

    def spell(self, op: ops.LayerNormalizationOp, edit: Editor) -> Spelled:
        if len(op.results) > 1 or not self._abilities.rules_out(op, "batch_broadcast"):
            return None
        x, scale = (edit.add(ops.NegOp, value) for value in op.operands[:2])
        return edit.add_like(op, x, scale, op.bias).results


class CastByRoute(Spelling):
    """cast(x, b) -> cast(cast(x, a), b)

    The device has these casts, and they give the same values.
    """

    roots = (ops.CastOp,)
    is_exact = True

    def __init__(self, device: Device) -> None:
        self._casts = device.native_casts

    def spell(self, op: ops.CastOp, edit: Editor) -> Spelled:
        if op.mode == "odd" or not (route := find_route(self._casts, op.source, op.target, op.saturate)):
            return None
        value = op.input
        for stop in route:
            properties = dict(op.properties) if stop.rounds else None
            value = edit.insert(ops.CastOp.of(value, stop.dtype, properties)).result
        return edit.add_like(op, value).result


class AvoidMiscomputed(Spelling):
    """pattern -> use

    Both come from an entry of `runs.miscomputes` in the device's file. They are first run on the same random
    elements, and it is an error if they differ.
    """

    roots = (NpuOp,)

    def __init__(self, device_name: str, equation: Equation) -> None:
        self._device_name = device_name
        self._equation = equation
        self._is_tried = False

    def spell(self, op: NpuOp, edit: Editor) -> Spelled:
        left, right = self._equation
        if (bound := left.match(op)) is None:
            return None
        dtype = dtype_of(next(iter(bound.values()), op.result))
        spelled = _build(right, bound, dtype, edit)
        if not self._is_tried and not _agree(op.result, spelled, list(bound.values()), edit):
            problem = f"the file of {self._device_name} says to use {right} for {left}"
            raise NpuError(f"{problem}, but the two give different results", op)
        self._is_tried = True
        return spelled


def _build(part: Operand, bound: Mapping[str, SSAValue], dtype: DType, edit: Editor) -> SSAValue:
    if isinstance(part, Pattern):
        operands = [_build(operand, bound, dtype, edit) for operand in part.operands]
        return edit.add(part.op, *operands, **part.properties)
    return bound[part] if isinstance(part, str) else edit.constant(part, dtype)


def _agree(first: SSAValue, second: SSAValue, variables: Sequence[SSAValue], edit: Editor) -> bool:
    """Whether two values that are computed from `variables` are close, for random elements of those."""
    random, known = np.random.default_rng(0), dict[SSAValue, Array]()
    for value in variables:
        fact = edit.facts[value]
        shape = [size if isinstance(size, int) else 8 for size in fact.shape or ()]
        made_up = round_to(random.uniform(-8 * fact.dtype.is_float, 8, shape), fact.dtype)
        known[value] = made_up if fact.constant is None else fact.constant
    try:
        with np.errstate(all="ignore"):
            old, new = (_evaluate(value, known) for value in (first, second))
    except KERNEL_ERRORS as error:
        raise OpError(f"it can't be tried on random elements: {error}") from None
    dtype = dtype_of_numpy(old.dtype)
    tolerance = max(_TRIAL_TOLERANCE, 4 * float(dtype.info.eps)) if dtype and dtype.is_float else 0
    is_alike = (old.shape, old.dtype) == (new.shape, new.dtype)
    return is_alike and np.allclose(widen(old), widen(new), tolerance, tolerance, equal_nan=True)


def _evaluate(value: SSAValue, known: Mapping[SSAValue, Array]) -> Array:
    if value in known:
        return known[value]
    op = value.owner
    assert isinstance(op, NpuOp)
    return op.evaluate(list(map(partial(_evaluate, known=known), op.operands)))[0]
