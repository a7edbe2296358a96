"""The flags that the compiler needs for a kernel. Each mends a refusal or a fault of ascendnpu-ir 1.2.0."""

from xdsl.dialects import builtin, tensor
from xdsl.dialects.linalg.ops import BroadcastOp, ReduceOp, TransposeOp
from xdsl.ir import Block

from .subset import Product, element_of, sizes_of

_WAIT_BETWEEN_CORES = "--enable-hivm-cross-core-gss=false"
"""By default, the vector cores don't wait for the product that the cube cores compute."""
_SMALLER_TILES = "--hfusion-max-buffer-count-tuning=2", "--enable-hfusion-count-buffer-dma-opt"
"""The compiler counts too few temporaries, as for a GELU or a cast there and back, and overflows."""
_KEEP_ORDER = "--enable-ops-reorder=false"
"""Reordering the ops around a mask overflows the buffer too."""
_KEEP_AXES = BroadcastOp, ReduceOp, Product, TransposeOp, tensor.ConcatOp, tensor.ExtractSliceOp


def kernel_flags(block: Block, blocks: int) -> list[str]:
    """The flags for the lowered kernel `block`, on a chip that spreads work over so many `blocks`."""
    *ops, _ = block.ops
    flags = [f"--block-dim={1 if has_rows_of_bytes(block) else blocks}"]
    if any(isinstance(op, Product) for op in ops):
        flags.append(_WAIT_BETWEEN_CORES)
    if any(op.dialect_name() in ("arith", "math") and sizes_of(op.results[0]) for op in ops):
        flags += _SMALLER_TILES
    if any(element_of(value) == builtin.i1 for op in ops for value in op.operands):
        flags.append(_KEEP_ORDER)
    return flags


def has_rows_of_bytes(block: Block) -> bool:
    """Whether a kernel returns a matrix of 8-bit elements, which the compiler fails to tile.

    A kernel of nothing but arithmetic is safe, since the compiler flattens that.
    """
    *ops, end = block.ops
    is_flattened = not any(isinstance(op, _KEEP_AXES) for op in ops)
    byte_results = [value for value in end.operands if element_of(value) in (builtin.i1, builtin.i8)]
    return not is_flattened and any(len(sizes_of(value) or ()) > 1 for value in byte_results)
