"""What the families of ops share."""

from ..npu import OpError
from ..npu.dtypes import BF16, F16, F32, F64, I32
from ..npu.ops.terms import Term

MICROSOFT = "com.microsoft"
"""The ONNX domain of nearly all of onnxruntime's own ops."""

# An operand admits just the types that onnxruntime's schema does, so mixed precision gives it no other.
UP_TO_F32 = frozenset({F16, BF16, F32})
UP_TO_F64 = UP_TO_F32 | {F64}
INT32 = frozenset({I32})
_SMALLEST_BLOCK = 16


def check_block_size(size: int) -> None:
    """Raise OpError unless onnxruntime takes quantized blocks of this size."""
    if size < _SMALLEST_BLOCK or size & (size - 1):
        raise OpError(f"'block_size' must be a power of 2 from {_SMALLEST_BLOCK} on, not {size}")


def plus(x: Term, addend: Term | None) -> Term:
    """`x + addend`, or `x` if the addend is absent."""
    return x if addend is None else x + addend


def require_together(**operands: Term | None) -> None:
    """Raise OpError if some of these operands are given and others aren't."""
    if len({term is None for term in operands.values()}) > 1:
        raise OpError(f"{' and '.join(map(repr, operands))} must be given together")
