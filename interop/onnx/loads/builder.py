"""Inserts reshapes and slices that are right at sizes 0 and 1 too, in any opset."""

from collections.abc import Sequence
from itertools import product
from typing import cast

from xdsl.ir import SSAValue

from ....dialects.npu import dims, ops
from ....dialects.npu.canonical.reshaping import copies_rightly
from ....dialects.npu.canonical.slicing import END
from ....dialects.npu.canonical.targets import constant_target
from ....dialects.npu.dims import Dim
from ....dialects.npu.inference import Shape, Solver
from ....dialects.npu.loads.bounds import holds
from ....dialects.npu.ops.tensor.views import Window, slice_window
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.size_builder import size_vector
from ....dialects.npu.support.errors import OpError
from ....dialects.npu.tensors.types import shape_text
from ..features import features_of

Bounds = tuple[Dim, Dim, Dim]

_LARGE = 2**20


def vector(edit: Editor, sizes: Sequence[Dim]) -> SSAValue:
    """An i64 vector of `sizes`, constant or computed from shapes. Raises OpError if no shape gives them."""
    if all(isinstance(size, int) for size in sizes):
        return edit.constant(cast("Sequence[int]", sizes))
    if (value := size_vector(edit, sizes, features_of(edit.anchor))) is None:
        raise OpError(f"can't be exported: no tensor's shape gives {shape_text(sizes)}", edit.anchor)
    return value


def slice_(edit: Editor, value: SSAValue, bounds: dict[int, Bounds]) -> SSAValue:
    """`value` sliced to a start, end and step on each axis in `bounds`."""
    if not bounds:
        return value
    starts, ends, steps = zip(*bounds.values())
    operands = [starts, ends, list(bounds), *([steps] if set(steps) != {1} else [])]
    return edit.add(ops.SliceOp, value, *(vector(edit, operand) for operand in operands))


def constant_bounds(size: Dim, wanted: Window) -> Bounds | None:
    """A constant start, end and step that slice `wanted` from an axis of `size`, or None if none do.

    Each counts from either end, and is right whatever values the symbols have.
    """

    def spellings(index: Dim) -> list[int]:
        front, back = (
            dims.substitute(dim, dict.fromkeys(dims.symbols_of(dim), _LARGE), strict=False)
            for dim in (index, index - size)
        )
        return [n for n, sign in ((front, 1), (back, -1)) if isinstance(n, int) and (n >= 0) == (sign > 0)]

    def same(a: Dim, b: Dim, *positive: Dim) -> bool:
        return holds(a - b, positive) and holds(b - a, positive)

    first, length, step = wanted
    if not isinstance(step, int):
        return None
    stops = [first + (length - 1) * step + (1 if step > 0 else -1), first + length * step]
    ends = dict.fromkeys([*(end for stop in stops for end in spellings(stop)), END if step > 0 else -END])
    for start, end in product(spellings(first), ends):
        taken = slice_window(Solver(), size, start, end, step)
        if taken is not None and same(taken.length, length) and same(taken.first, first, length):
            return start, end, step
    return None


def reshape(edit: Editor, value: SSAValue, have: Shape | None, want: Shape) -> SSAValue:
    """`value` reshaped from `have` to `want`. `have` is None if being empty puts the shape in doubt."""
    if have == want:
        return value
    if have is not None:
        if (target := constant_target(edit.facts, have, want)) is not None:
            return edit.add(ops.ReshapeOp, value, edit.constant(target))
        if (1 in have or 1 in want) and (_core(have) == _core(want) or not edit.has_opset(14)):
            return _reshape_around_ones(edit, value, have, want)
    if all(copies_rightly(edit.facts, size, index, have or ()) for index, size in enumerate(want)):
        return edit.add(ops.ReshapeOp, value, vector(edit, want))
    if edit.has_opset(14):
        return edit.add(ops.ReshapeOp, value, vector(edit, want), allowzero=1)
    # Before opset 14 a 0 means "copy". So a last axis takes up the emptiness until Expand has put the
    # zeros in their places, from which they can then be copied.
    nonzero = [*(dims.maximum(size, 1) for size in want), -1]
    value = edit.add(ops.ReshapeOp, value, vector(edit, nonzero))
    value = edit.add(ops.ExpandOp, value, vector(edit, (*want, 1)))
    return edit.add(ops.ReshapeOp, value, vector(edit, want))


def _core(shape: Shape) -> Shape:
    """`shape` without its axes of size 1."""
    return tuple(size for size in shape if size != 1)


def _reshape_around_ones(edit: Editor, value: SSAValue, have: Shape, want: Shape) -> SSAValue:
    dropped, added = ([axis for axis, size in enumerate(shape) if size == 1] for shape in (have, want))
    if dropped:
        value = edit.add(ops.SqueezeOp, value, edit.constant(dropped))
    value = reshape(edit, value, _core(have), _core(want))
    return edit.add(ops.UnsqueezeOp, value, edit.constant(added)) if added else value
