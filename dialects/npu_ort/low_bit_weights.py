"""The matrix product whose weights are packed into bytes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..npu import Fact, Inference, Input, IntProperty, OpError, OptionalInput, ops
from ..npu.dtypes import I2, I4, I8, I32, UI2, UI4, UI8, Array
from ..npu.ops.expansion import ExpandingOp
from ..npu.ops.quantized.bases import QuantizedOp
from ..npu.ops.terms import Builder, NeedsShape, Term
from ..npu.tensors.data import INLINE_BYTES, ComputedData, TensorData
from ..npu.tensors.packing import unpack_bits
from ..npu.tensors.types import check_shape
from .common import MICROSOFT, UP_TO_F32, check_block_size, plus

__all__ = ["MatMulNBitsOp"]

_UNSIGNED = {2: UI2, 4: UI4, 8: UI8}
_SIGNED = {2: I2, 4: I4, 8: I8}


class MatMulNBitsOp(QuantizedOp, ExpandingOp):
    """`a @ DQ(b) + bias`, where `b` packs a matrix of `K` by `N` integers of `bits` bits, column by column.

    Each `block_size` elements of a column have a scale and a zero point, unless `g_idx` names the block of
    each row. Zero points are packed like `b`, or are floats; they default to the middle of the range. An
    empty `b` stands for zeros. Constant weights expand to a blocked DQ of a constant of `bits` bits, or with
    float zero points or `g_idx` to a cast of one.

    `accuracy_level` lets a runtime round `a` first, at 4 even to 8-bit integers. The expansion never does.
    `g_idx` isn't covered with packed zero points, which onnxruntime 1.32 then ignores,
    or at 2 or 8 bits.
    """

    name = "npu_ort.mat_mul_nbits"
    onnx_type = (MICROSOFT, "MatMulNBits")
    a = Input(UP_TO_F32)
    b = Input(frozenset({UI8}), shared=False)
    scales = Input(UP_TO_F32)
    zero_points = OptionalInput(UP_TO_F32 | {UI8}, shared=False)
    g_idx = OptionalInput(frozenset({I32}), shared=False)
    bias = OptionalInput(UP_TO_F32)
    K = IntProperty()
    N = IntProperty()
    accuracy_level = IntProperty(0)
    bits = IntProperty(4, choices=tuple(_UNSIGNED))
    block_size = IntProperty()
    weight_prepacked = IntProperty(0, choices=(0,))
    widens = True

    @property
    def _blocks(self) -> int:
        """The number of blocks in a column."""
        return -(-self.K // self.block_size)

    def expand(self, build: Builder, *operands: Any) -> Term:
        a, b, scales, zeros, groups, bias = operands
        self._check_sizes()
        if zeros is not None and zeros.dtype not in (UI8, a.dtype):
            raise OpError(f"the zero points must be ui8 or {a.dtype}, not {zeros.dtype}")
        if (shape := b.fact.static_shape) is None:
            raise NeedsShape("the shape of 'b' isn't known, so it may be empty")
        if 0 in shape:
            product = a.slice(-1, 0, 0) @ build.constant(np.zeros((0, self.N)), a.dtype)
        else:
            product = a @ self._weights(b, scales, zeros, groups)
        return plus(product, bias)

    def infer_roughly(self, facts: Inference, a: Fact, *others: Fact | None) -> Sequence[Fact]:
        return [a.reshaped(a.shape and (*a.shape[:-1], self.N))]

    def _check_sizes(self) -> None:
        block = self.block_size
        check_block_size(block)
        if min(self.K, self.N) < 1:
            raise OpError(f"'K' and 'N' must be at least 1, but are {self.K} and {self.N}")
        check_shape((self.N, self._blocks * block))

    def _weights(self, b: Term, scales: Term, zeros: Term | None, groups: Term | None) -> Term:
        """The dequantized matrix, of `K` by `N`."""
        build, blocks = b.build, self._blocks
        has_packed_zeros = zeros is not None and zeros.dtype is UI8
        _require_size(b, "b", self.N * blocks * self.block_size * self.bits // 8)
        _require_size(scales, "scales", self.N * blocks)
        _require_size(
            zeros, "zero_points", self.N * (self._bytes_for(blocks) if has_packed_zeros else blocks)
        )

        if groups is not None and (self.bits != 4 or has_packed_zeros):
            raise OpError("'g_idx' is covered only for 4 bits, and without packed zero points")

        # DQ wants the weights and the zero points in one type, so both are unpacked the same way.
        is_constant = all(term and build.data_of(term) for term in ((b, zeros) if has_packed_zeros else (b,)))
        unpack = self._unpack_constant if is_constant else self._unpack_with_ops
        scales = self._by_block(scales)
        if groups is not None:
            groups = groups.reshape(-1).slice(0, 0, self.K)
            real = unpack(b, self.K, centred=zeros is None).cast(scales.dtype)
            if zeros is not None:
                real -= build.add(ops.GatherOp, self._by_block(zeros), groups)
            return real * build.add(ops.GatherOp, scales, groups)
        if zeros is not None and not has_packed_zeros:
            real = unpack(b, blocks * self.block_size, centred=False).cast(scales.dtype)
            shifted = real.reshape(blocks, self.block_size, self.N) - self._by_block(zeros).unsqueeze(1)
            return (shifted * scales.unsqueeze(1)).reshape(-1, self.N).slice(0, 0, self.K)
        levels = unpack(b, self.K, centred=zeros is None)
        zeros = zeros and unpack(zeros, blocks, centred=False)
        return build.add(ops.DequantizeLinearOp, levels, scales, zeros, axis=0, block_size=self.block_size)

    def _bytes_for(self, elements: int) -> int:
        return -(-elements * self.bits // 8)

    def _by_block(self, parameter: Term) -> Term:
        """Scales or float zero points, with a row for each block."""
        return parameter.reshape(self.N, self._blocks).transpose(1, 0)

    def _unpack_with_ops(self, packed: Term, rows: int, *, centred: bool) -> Term:
        """The first `rows` integers of each column, in 8 bits. `centred` subtracts the default zero point."""
        build, levels = packed.build, packed.reshape(self.N, -1)
        if self.bits < 8:
            shifts = build.constant(range(0, 8, self.bits), UI8)
            shifted = build.add(ops.BitShiftOp, levels.unsqueeze(2), shifts, direction="RIGHT")
            levels = build.add(ops.BitwiseAndOp, shifted, shifted.like(2**self.bits - 1)).reshape(self.N, -1)
        levels = levels.slice(1, 0, rows).transpose(1, 0)
        return (levels - 2 ** (self.bits - 1)).cast(I8) if centred else levels

    def _unpack_constant(self, packed: Term, rows: int, *, centred: bool) -> Term:
        """`_unpack_with_ops` as one constant of `bits` bits. Folding would refuse the wider steps."""
        data, bits, columns = packed.build.data_of(packed), self.bits, self.N
        assert data is not None
        dtype = (_SIGNED if centred else _UNSIGNED)[bits]

        def compute() -> Array:
            codes = unpack_bits(data.array().reshape(columns, -1), bits)[:, :rows].T
            # In two's complement, subtracting half the range flips the top bit.
            return (codes ^ 2 ** (bits - 1) if centred else codes).view(dtype.numpy)

        lazy = ComputedData(dtype, (rows, columns), compute)
        return packed.build.add_constant(lazy if lazy.nbytes > INLINE_BYTES else TensorData.of(compute()))


def _require_size(operand: Term | None, name: str, size: int) -> None:
    if operand is not None and isinstance(given := operand.fact.size, int) and given != size:
        raise OpError(f"'{name}' must have {size} elements, but has {given}")
