"""Reductions by simpler ones. Narrow floats are summed in f32, as the kernels do."""

from ....dialects.npu import ops
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import BOOL, F64, I32, I64
from ....dialects.npu.ops.math.reductions import ArgExtremeOp, ReduceOp
from ....dialects.npu.ops.terms import Term
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.matching import reduced_axes
from .base import Declined, Spelled, Spelling, term
from .common import mirrored, peak_scale, scalar_size
from .known import required_array
from .shaping import product


def _like(op: ReduceOp, op_class: type[NpuOp], x: Term, *, keepdims: bool = False) -> Term:
    """The reduction `op_class` of `x` along the axes of `op`, which stay if either has `keepdims`."""
    axes = op.axes and Term(x.build, x.build.facts[op.axes], op.axes)
    noop = op.noop_with_empty_axes or None
    return x.apply(op_class, axes, keepdims=keepdims or op.keepdims, noop_with_empty_axes=noop)


def _known_axes(op: ReduceOp, edit: Editor) -> tuple[int, ...]:
    if (axes := reduced_axes(op, edit)) is None:
        raise Declined("its axes, or the rank of its operand, aren't known before it runs")
    return axes


def _without_kept_axes(op: ReduceOp, kept: Term, edit: Editor) -> Term:
    """`kept`, which has size 1 along the axes of `op`, in the shape of the op's result."""
    if op.keepdims:
        return kept
    if axes := reduced_axes(op, edit):
        return kept.apply(ops.SqueezeOp, list(axes))
    return _like(op, ops.ReduceSumOp, kept)


def _as_float(x: Term) -> Term:
    return x.widened() if x.dtype.is_float else x.cast(F64)


def _count(x: Term, axes: tuple[int, ...]) -> Term:
    """The number of elements along `axes`, or 1 if there are none, in the element type of `x`."""
    count = product(map(x.size, axes))
    if isinstance(count, int):
        return x.like(max(count, 1))
    return count.cast(x.dtype).apply(ops.MaxOp, 1)


class PlainAxes(Spelling):
    """reduce(x, [], noop_with_empty_axes) -> x
    reduce(x, []) -> reduce(x)
    reduce(x, axes that follow from constants) -> reduce(x, constant)

    The first is for the sum, the product, the mean and the extremes.
    """

    roots = (ReduceOp,)
    is_exact = True

    def spell(self, op: ReduceOp, edit: Editor) -> Spelled:
        is_empty = op.axes is None or edit.facts[op.axes].size == 0
        if is_empty and op.noop_with_empty_axes:
            plain = ops.ReduceSumOp | ops.ReduceProdOp | ops.ReduceMeanOp | ops.ReduceMaxOp | ops.ReduceMinOp
            return op.data if isinstance(op, plain) else None
        if op.axes is not None and is_empty:
            return edit.add(type(op), op.data, keepdims=op.keepdims)
        if op.noop_with_empty_axes and op.axes is not None and isinstance(edit.facts[op.axes].size, int):
            return edit.add(type(op), op.data, op.axes, keepdims=op.keepdims)
        if op.axes is not None and edit.facts[op.axes].ints is None:
            return edit.add_like(
                op, op.data, edit.constant(required_array(op.axes, edit.facts, "axes"))
            ).result
        return None


class ReduceSumSquareAsSum(Spelling):
    """reduce_sum_square(x) -> reduce_sum(x * x)"""

    roots = (ops.ReduceSumSquareOp,)

    def spell(self, op: ops.ReduceSumSquareOp, edit: Editor) -> Spelled:
        x = term(op.data, edit)
        wide = x.widened()
        return _like(op, ops.ReduceSumOp, wide * wide).cast(x.dtype)


class ReduceL1AsSum(Spelling):
    """reduce_l1(x) -> reduce_sum(abs(x))"""

    roots = (ops.ReduceL1Op,)

    def spell(self, op: ops.ReduceL1Op, edit: Editor) -> Spelled:
        return _like(op, ops.ReduceSumOp, abs(term(op.data, edit)))


class ReduceL2ByPeak(Spelling):
    """reduce_l2(x) -> m * sqrt(reduce_sum((x / m)^2)), with m = reduce_max(abs(x))

    No square overflows, even on a chip that computes in f16.
    """

    roots = (ops.ReduceL2Op,)

    def spell(self, op: ops.ReduceL2Op, edit: Editor) -> Spelled:
        x = term(op.data, edit)
        if not x.dtype.is_float:
            return None
        wide = x.widened()
        scale = peak_scale(_like(op, ops.ReduceMaxOp, abs(wide), keepdims=True))
        unit = wide / scale
        norm = _like(op, ops.ReduceSumOp, unit * unit, keepdims=True).apply(ops.SqrtOp) * scale
        return _without_kept_axes(op, norm, edit).cast(x.dtype)


class ReduceL2OfIntegers(Spelling):
    """reduce_l2(x) -> sqrt(reduce_sum(x * x)), in f64"""

    roots = (ops.ReduceL2Op,)

    def spell(self, op: ops.ReduceL2Op, edit: Editor) -> Spelled:
        x = term(op.data, edit)
        if x.dtype.is_float:
            return None
        wide = x.cast(F64)
        return _like(op, ops.ReduceSumOp, wide * wide).apply(ops.SqrtOp).cast(x.dtype)


class ReduceLogSumAsSum(Spelling):
    """reduce_log_sum(x) -> log(reduce_sum(x))"""

    roots = (ops.ReduceLogSumOp,)

    def spell(self, op: ops.ReduceLogSumOp, edit: Editor) -> Spelled:
        x = term(op.data, edit)
        return _like(op, ops.ReduceSumOp, _as_float(x)).apply(ops.LogOp).cast(x.dtype)


class ReduceLogSumExpByPeak(Spelling):
    """reduce_log_sum_exp(x) -> m + log(reduce_sum(exp(x - m))), with m = reduce_max(x) made finite"""

    roots = (ops.ReduceLogSumExpOp,)

    def spell(self, op: ops.ReduceLogSumExpOp, edit: Editor) -> Spelled:
        x = term(op.data, edit)
        wide = _as_float(x)
        most = float(wide.dtype.info.max)
        peak = _like(op, ops.ReduceMaxOp, wide, keepdims=True).apply(ops.ClipOp, -most, most)
        total = _like(op, ops.ReduceSumOp, (wide - peak).apply(ops.ExpOp), keepdims=True)
        return _without_kept_axes(op, total.apply(ops.LogOp) + peak, edit).cast(x.dtype)


class ReduceMeanAsSum(Spelling):
    """reduce_mean(x) -> reduce_sum(x / n)
    reduce_mean(x) -> reduce_sum(x) / n

    Floats are divided first, so that the sum doesn't overflow. Integers are summed in i64.
    """

    roots = (ops.ReduceMeanOp,)

    def spell(self, op: ops.ReduceMeanOp, edit: Editor) -> Spelled:
        x, axes = term(op.data, edit), _known_axes(op, edit)
        if x.dtype.is_float:
            wide = x.widened()
            return _like(op, ops.ReduceSumOp, wide / _count(wide, axes)).cast(x.dtype)
        wide = x.cast(I64) if I64.holds(x.dtype) else x
        mean = _like(op, ops.ReduceSumOp, wide, keepdims=True) / _count(wide, axes)
        return _without_kept_axes(op, mean, edit).cast(x.dtype)


class ReduceSumAsMatMul(Spelling):
    """reduce_sum(x, axis) -> matmul(x with that axis last, ones)"""

    roots = (ops.ReduceSumOp,)

    def spell(self, op: ops.ReduceSumOp, edit: Editor) -> Spelled:
        x, axes = term(op.data, edit), _known_axes(op, edit)
        total = x.widened() if len(axes) > 1 else x
        for axis in axes:
            ones = total.like(1).apply(ops.ExpandOp, total.build.vector(total.size(axis), 1))
            total = total.swapped(axis, -1).apply(ops.MatMulOp, ones).swapped(axis, -1)
        return (_without_kept_axes(op, total, edit) if axes else total).cast(x.dtype)


class ReduceBooleans(Spelling):
    """reduce_max(b) -> reduce_max(cast(b, i32)) > 0
    reduce_min(b) -> reduce_min(cast(b, i32)) > 0
    """

    roots = (ops.ReduceMaxOp, ops.ReduceMinOp)
    is_exact = True

    def spell(self, op: ReduceOp, edit: Editor) -> Spelled:
        x = term(op.data, edit)
        return _like(op, type(op), x.cast(I32)) > 0 if x.dtype is BOOL else None


class OppositeExtreme(Spelling):
    """reduce_min(x) -> -reduce_max(-x)
    arg_min(x) -> arg_max(-x)

    And the other way round. Integers are mirrored as `-1 - x`, which doesn't overflow.
    """

    roots = (ops.ReduceMaxOp, ops.ReduceMinOp, ArgExtremeOp)
    is_exact = True

    def spell(self, op: ReduceOp | ArgExtremeOp, edit: Editor) -> Spelled:
        x = term(op.data, edit)
        if x.dtype is BOOL:
            return None
        if isinstance(op, ArgExtremeOp):
            opposite = ops.ArgMinOp if isinstance(op, ops.ArgMaxOp) else ops.ArgMaxOp
            return mirrored(x).apply(opposite, **op.properties)
        opposite = ops.ReduceMinOp if isinstance(op, ops.ReduceMaxOp) else ops.ReduceMaxOp
        return mirrored(_like(op, opposite, mirrored(x)))


class LastExtremeByReversing(Spelling):
    """arg_max(x, select_last_index) -> n - 1 - arg_max(x reversed)

    And the same for `arg_min`.
    """

    roots = (ArgExtremeOp,)
    is_exact = True

    def spell(self, op: ArgExtremeOp, edit: Editor) -> Spelled:
        if not op.select_last_index:
            return None
        x = term(op.data, edit)
        backwards = x.apply(ops.SliceOp, [-1], [int(I64.info.min)], [op.axis], [-1])
        return scalar_size(x, op.axis) - 1 - backwards.apply(type(op), axis=op.axis, keepdims=op.keepdims)


class GlobalPoolAsReduction(Spelling):
    """global_average_pool(x) -> reduce_mean(x, [2, …])
    global_max_pool(x) -> reduce_max(x, [2, …])
    global_lp_pool(x, p) -> reduce_l1(x, [2, …]) or reduce_l2(x, [2, …])
    """

    roots = (ops.GlobalAveragePoolOp, ops.GlobalMaxPoolOp, ops.GlobalLpPoolOp)

    def spell(self, op: NpuOp, edit: Editor) -> Spelled:
        x = term(op.operands[0], edit)
        reduction = ops.ReduceMaxOp if isinstance(op, ops.GlobalMaxPoolOp) else ops.ReduceMeanOp
        if isinstance(op, ops.GlobalLpPoolOp):
            if op.p not in (1, 2):
                raise Declined(f"no reduction takes the {op.p}-norm")
            reduction = ops.ReduceL1Op if op.p == 1 else ops.ReduceL2Op
        return x.apply(reduction, list(range(2, x.rank)), noop_with_empty_axes=x.rank <= 2 or None)


SPELLINGS = (
    PlainAxes(),
    ReduceSumSquareAsSum(),
    ReduceL1AsSum(),
    ReduceL2ByPeak(),
    ReduceL2OfIntegers(),
    ReduceLogSumAsSum(),
    ReduceLogSumExpByPeak(),
    ReduceMeanAsSum(),
    ReduceSumAsMatMul(),
    ReduceBooleans(),
    LastExtremeByReversing(),
    OppositeExtreme(),
    GlobalPoolAsReduction(),
)
