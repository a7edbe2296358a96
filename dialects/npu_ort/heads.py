"""The steps that every kind of attention shares. Between them, a tensor is [batch, heads, tokens, size]."""

import math

from ..npu import NpuOp, OpError, ops
from ..npu.dtypes import F32
from ..npu.ops.common.checks import require_positive
from ..npu.ops.terms import Term
from .common import require_together

LOWEST = float(F32.info.min)
"""The score of a key that must get no weight."""
MADE_OF = ("mat_mul", "add", *ops.SoftmaxOp.made_of)


def check_past(op: NpuOp, past_key: Term | None, past_value: Term | None) -> None:
    """Raise OpError for half a past, or for one without the results that onnxruntime needs to read it."""
    require_together(past_key=past_key, past_value=past_value)
    if past_key and len(op.results) < 3:
        raise OpError(f"gives 3 results if it has a past, not {len(op.results)}")


def split_heads(x: Term, heads: int) -> Term:
    """[batch, tokens, heads * size] as [batch, heads, tokens, size]."""
    require_positive(heads, "the number of heads")
    return x.reshape(0, 0, heads, x.size(2) // heads).transpose(0, 2, 1, 3)


def join_heads(x: Term) -> Term:
    """The inverse of `split_heads`."""
    return x.transpose(0, 2, 1, 3).reshape(0, 0, x.size(1) * x.size(3))


def scaled(query: Term, scale: float) -> Term:
    """`query` times `scale`, where 0 stands for `1 / sqrt(size)`. Scaling first keeps f16 scores finite."""
    size = query.size(3)
    if scale or isinstance(size, int):
        return query * (scale or 1 / math.sqrt(query.static_size(3) or 1))
    return query / query.build.add(ops.SqrtOp, size.cast(F32)).cast(query.dtype)


def where(condition: Term, x: Term | float, otherwise: Term | float) -> Term:
    """`x` where `condition` holds. A number takes the type of the other choice, or f32 if both are such."""
    build = condition.build
    dtype = next((choice.dtype for choice in (x, otherwise) if isinstance(choice, Term)), F32)
    choices = (c if isinstance(c, Term) else build.constant(c, dtype) for c in (x, otherwise))
    return build.add(ops.WhereOp, condition, *choices)
