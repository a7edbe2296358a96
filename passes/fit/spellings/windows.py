"""Convolutions and pools, with their padding, dilations and groups written another way."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ....dialects.npu import ops
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.dtypes import Array
from ....dialects.npu.ops.nn.windows import windows
from ....dialects.npu.ops.terms import Term
from ....dialects.npu.rewrite.editor import Editor
from .base import Declined, Spelled, Spelling, term, terms
from .known import required_array
from .shaping import require_room, static_sizes

_Pool: TypeAlias = ops.AveragePoolOp | ops.LpPoolOp | ops.MaxPoolOp
_Filter: TypeAlias = ops.ConvOp | ops.ConvTransposeOp
_EMPTY_WINDOW = "one of its windows may hold no element"


def _framed(x: Term, before: Sequence[int], after: Sequence[int], mode: str | None = None) -> Term:
    """`x` with its spatial axes padded, by default with zeros."""
    return x.apply(ops.PadOp, [0, 0, *before, 0, 0, *after], mode=mode) if any((*before, *after)) else x


class PoolWithPlainPads(Spelling):
    """pool(x, auto_pad, ceil_mode) -> pool(x, pads)

    The pads reach as far as the last window. Zeros that an average counts are put there by a `pad`.
    """

    roots = (ops.AveragePoolOp, ops.LpPoolOp, ops.MaxPoolOp)

    def spell(self, op: _Pool, edit: Editor) -> Spelled:
        if not (op.ceil_mode or op.keeps_size) or max(op.dilations, default=1) > 1:
            return None
        x, y = terms(edit, op.x, op.results[0])
        lengths, counts = (static_sizes(value, range(2, x.rank)) for value in (x, y))
        slides = op.padded_slides(lengths, op.kernel_shape)
        before = [slide.before for slide in slides]
        after = [
            max((count - 1) * slide.stride + taps - slide.before - length, 0)
            for count, slide, taps, length in zip(counts, slides, op.kernel_shape, lengths)
        ]
        if 0 in counts or any(max(ends) >= taps for *ends, taps in zip(before, after, op.kernel_shape)):
            raise Declined(_EMPTY_WINDOW)
        changes: dict[str, object] = {"auto_pad": "NOTSET", "ceil_mode": False}
        if isinstance(op, ops.AveragePoolOp) and op.count_include_pad:
            counted = [min(reach, slide.after) for reach, slide in zip(after, slides)]
            x = _framed(x, before, counted)
            before, after = [0] * len(before), [reach - zeros for reach, zeros in zip(after, counted)]
            changes["count_include_pad"] = False
        return edit.add_like(op, x.held, pads=(*before, *after), **changes).results


class PoolOfPadded(Spelling):
    """max_pool(x, pads) -> max_pool(pad(x, "edge"))
    lp_pool(x, pads) -> lp_pool(pad(x))
    average_pool(x, pads) -> average_pool(pad(x)) * window / the elements that count
    """

    roots = (ops.AveragePoolOp, ops.LpPoolOp, ops.MaxPoolOp)

    def spell(self, op: _Pool, edit: Editor) -> Spelled:
        is_plain = op.auto_pad == "NOTSET" and not op.ceil_mode and max(op.dilations, default=1) == 1
        if not is_plain or not any(op.pads) or len(op.results) > 1:
            return None
        x, axes = term(op.x, edit), len(op.kernel_shape)
        if any(pad >= taps for pad, taps in zip(op.pads, op.kernel_shape * 2)):
            raise Declined(_EMPTY_WINDOW)
        padded = _framed(x, op.pads[:axes], op.pads[axes:], "edge" if isinstance(op, ops.MaxPoolOp) else None)
        y = term(edit.add_like(op, padded.held, pads=(0,) * len(op.pads)).result, edit)
        if not isinstance(op, ops.AveragePoolOp) or op.count_include_pad:
            return y
        lengths = static_sizes(x, range(2, x.rank))
        require_room(math.prod(lengths))
        ones = np.pad(np.ones(lengths), list(zip(op.pads[:axes], op.pads[axes:])))
        slides = [slide._replace(before=0) for slide in op.slides(axes)]
        view = windows(ones, op.kernel_shape, slides, static_sizes(y, range(2, x.rank)))
        return y * x.build.constant(1 / view.mean(tuple(range(axes))), x.dtype)


class ConvOfPadded(Spelling):
    """conv(x, w, pads) -> conv(pad(x), w)"""

    roots = (ops.ConvOp,)

    def spell(self, op: ops.ConvOp, edit: Editor) -> Spelled:
        if op.auto_pad != "NOTSET" or not any(op.pads):
            return None
        axes = len(op.pads) // 2
        x = _framed(term(op.x, edit), op.pads[:axes], op.pads[axes:])
        return edit.add_like(op, x.held, op.w, op.bias, pads=(0,) * len(op.pads)).results


def _weights(op: _Filter, edit: Editor) -> Array:
    if isinstance(producer(op.w), ops.DequantizeLinearOp):
        raise Declined("its weights are quantised, and would not stay so")
    return required_array(op.w, edit.facts, "weights")


class SpreadKernel(Spelling):
    """conv(x, w, dilations) -> conv(x, w with zeros between its taps)

    And the same for `conv_transpose`. `w` is a constant. An infinity in `x` gives NaN where it meets a zero.
    """

    roots = (ops.ConvOp, ops.ConvTransposeOp)

    def spell(self, op: _Filter, edit: Editor) -> Spelled:
        if max(op.dilations, default=1) == 1:
            return None
        w = _weights(op, edit)
        kernel = tuple((taps - 1) * step + 1 for taps, step in zip(w.shape[2:], op.dilations))
        require_room(math.prod((*w.shape[:2], *kernel)))
        spread = np.zeros((*w.shape[:2], *kernel), w.dtype)
        spread[:, :, *(slice(None, None, step) for step in op.dilations)] = w
        changes = {"dilations": (1,) * len(kernel), "kernel_shape": kernel}
        return edit.add_like(op, op.x, edit.constant(spread), op.bias, **changes).results


class OneGroup(Spelling):
    """conv(x, w, group) -> conv(x, w with zeros between its groups)

    And the same for `conv_transpose`. `w` is a constant. An infinity in `x` gives NaN where it meets a zero.
    """

    roots = (ops.ConvOp, ops.ConvTransposeOp)

    def spell(self, op: _Filter, edit: Editor) -> Spelled:
        if op.group == 1:
            return None
        w = _weights(op, edit)
        require_room(w.size * op.group)
        rows, columns = len(w) // op.group, w.shape[1]
        dense = np.zeros((len(w), columns * op.group, *w.shape[2:]), w.dtype)
        for group in range(op.group):
            own = slice(group * rows, (group + 1) * rows)
            dense[own, group * columns : (group + 1) * columns] = w[own]
        return edit.add_like(op, op.x, edit.constant(dense), op.bias, group=1).results


SPELLINGS = (PoolWithPlainPads(), PoolOfPadded(), SpreadKernel(), ConvOfPadded(), OneGroup())
