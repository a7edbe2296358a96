"""Small steps that spellings of several families take."""

from ....dialects.npu import ops
from ....dialects.npu.dtypes import F16, I32
from ....dialects.npu.ops.terms import Term

_LEAST_SCALE = float(F16.info.smallest_normal)


def scalar_size(x: Term, axis: int) -> Term:
    """The length of `axis`, as an i64 of rank 0."""
    return x.apply(ops.ShapeOp).apply(ops.GatherOp, x.build.constant(axis))


def selectable(x: Term) -> Term:
    """`x`, in i32 if it is a shorter integer, since runtimes lack Where for most of those."""
    return x.cast(I32) if x.dtype.is_integer and x.dtype.bits < 32 else x


def mirrored(x: Term) -> Term:
    """`x` with the order of its type's values reversed: `-x`, or for integers `-1 - x`, which can't wrap."""
    if x.dtype.is_float:
        return -x
    return (int(x.dtype.info.min) + int(x.dtype.info.max)) - x


def peak_scale(peak: Term) -> Term:
    """A divisor that brings the largest magnitude `peak` to at most 1. It is finite, and positive in f16."""
    return peak.apply(ops.ClipOp, _LEAST_SCALE, float(peak.dtype.info.max))
