"""The look-up in an embedding table that is quantized in blocks."""

from collections.abc import Sequence

import numpy as np

from ..npu import Fact, Inference, Input, IntProperty, OpError, OptionalInput, ops
from ..npu.dtypes import F32, I4, I8, I32, I64, UI4, UI8
from ..npu.inference import normalize_axis
from ..npu.ops.expansion import ExpandingOp
from ..npu.ops.quantized.bases import QuantizedOp
from ..npu.ops.terms import Builder, Term
from .common import MICROSOFT, UP_TO_F32, check_block_size

__all__ = ["GatherBlockQuantizedOp"]

_LEVELS = frozenset({I4, UI4, UI8})


class GatherBlockQuantizedOp(QuantizedOp, ExpandingOp):
    """`gather(DQ(data), indices)` along `gather_axis`, with zeros for an index that is out of range.

    Each `block_size` elements along `quantize_axis` have a scale and a zero point. In ui8, `data` and
    `zero_points` pack integers of `bits` bits along the last axis, and the zero points default to the middle
    of the range. In 4-bit types they default to 0.
    """

    name = "npu_ort.gather_block_quantized"
    onnx_type = (MICROSOFT, "GatherBlockQuantized")
    data = Input(_LEVELS)
    indices = Input(frozenset({I32, I64}), shared=False)
    scales = Input(UP_TO_F32, shared=False)
    zero_points = OptionalInput(_LEVELS)
    bits = IntProperty(4, choices=(2, 4, 8))
    block_size = IntProperty(128)
    gather_axis = IntProperty(0)
    quantize_axis = IntProperty(1)

    def expand(self, build: Builder, data: Term, indices: Term, scales: Term, zeros: Term | None) -> Term:
        axis, blocked = self._axes(data)
        is_packed = data.dtype is UI8
        rows, length = data.static_size(axis), data.static_size(blocked)
        length *= 8 // self.bits if is_packed else 1
        blocks = -(-length // self.block_size)
        scales = scales.having((*data.shape[:blocked], blocks, *data.shape[blocked + 1 :]))
        indices = indices.cast(I64)
        is_inside = (indices > -rows - 1) & (indices < rows)
        places = indices.where(is_inside, 0)
        # The axes of the indices take the place of the gathered one.
        blocked += indices.rank - 1 if axis < blocked else 0
        block_of = build.count_to(length) // self.block_size

        def levels(table: Term, size: int) -> Term:
            # ONNX's Gather has no 4-bit types.
            picked = (table if is_packed else table.cast(I8)).gather(axis, places)
            return (self._unpacked(picked, size) if is_packed else picked).cast(F32)

        centred = levels(data, length)
        if zeros is not None:
            centred -= levels(zeros, blocks).gather(blocked, block_of)
        elif is_packed:
            centred -= 2 ** (self.bits - 1)
        real = centred * scales.gather(axis, places).cast(F32).gather(blocked, block_of)
        later_axes = range(indices.rank, real.rank - axis)
        is_kept = is_inside.unsqueeze(*later_axes) if later_axes else is_inside
        return real.where(is_kept, 0).cast(scales.dtype)

    def infer_roughly(self, facts: Inference, *operands: Fact | None) -> Sequence[Fact]:
        scales = operands[2]
        assert scales is not None
        return [scales.reshaped(None)]

    def _axes(self, data: Term) -> tuple[int, int]:
        """The gathered axis and the one in blocks. Raises OpError for a form that isn't covered."""
        check_block_size(self.block_size)
        axis, blocked = (normalize_axis(given, data.rank) for given in (self.gather_axis, self.quantize_axis))
        if axis == blocked:
            raise OpError("blocks along the gathered axis aren't covered")
        if data.dtype is UI8 and (axis, blocked) != (0, data.rank - 1):
            raise OpError("a table of ui8 must be gathered along its first axis, with blocks along its last")
        if data.dtype is not UI8 and self.bits != 4:
            raise OpError(f"'bits' must be 4 for a table of {data.dtype}, not {self.bits}")
        return axis, blocked

    def _unpacked(self, packed: Term, size: int) -> Term:
        """The first `size` integers along the last axis of `packed`, each in a byte of its own."""
        if self.bits == 8:
            return packed
        build, (byte, part) = packed.build, np.divmod(np.arange(size), 8 // self.bits)
        repeated = packed.gather(-1, build.constant(byte))
        shifted = repeated.apply(ops.BitShiftOp, build.constant(part * self.bits, UI8), direction="RIGHT")
        return shifted.apply(ops.BitwiseAndOp, 2**self.bits - 1)
