"""Lowers the body of one kernel."""

import math
from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import ANY, DType
from ....dialects.npu.inference import Fact
from ....dialects.npu.ops import KernelOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.tensors.types import dtype_of
from ...lowering.builder import Tensor
from ...lowering.cleanup import erase_unused
from ...lowering.pattern import LOWERINGS, lower_op
from ...lowering.scalars import Unsupported, bits_of, element_type
from ...lowering.sizes import Facts
from ..steps import static_shape
from .batches import Batches, Piece, product_batches, row_batches
from .builder import Broadcast, WholeTensorBuilder, confusable, squeezed
from .flags import has_rows_of_bytes
from .subset import element_of, sizes_of


class Port(NamedTuple):
    """An argument or a result of a lowered kernel."""

    value: SSAValue
    """What the port reads or writes: an operand or a result of the `npu.kernel`, or a constant in it."""
    dtype: DType
    shape: tuple[int, ...]
    offsets: list[int]
    """For each launch, where the port's bytes start within those of `value`."""


class LoweredKernel(NamedTuple):
    """A kernel in the compiler's subset. An operand has a port for each shape in which it is read."""

    block: Block
    arguments: list[Port]
    results: list[Port]


def lower_kernel(kernel: KernelOp) -> LoweredKernel:
    """The ops for one launch of `kernel`. Raises NpuError at an op that has no form in the subset."""
    for op in kernel.nodes:
        for value in (*op.operands, *op.results):
            if static_shape(value) is None:
                raise _error(op, f"a size of {value.type} is no number", "fix the inputs with --input-shape")
    batches = product_batches(kernel)
    lowered = _lower(kernel, batches, set())
    if has_rows_of_bytes(lowered.block) and (rows := row_batches(kernel)):
        lowered = _lower(kernel, batches := rows, set())
    early = confusable(lowered.block)
    return _lower(kernel, batches, early) if early else lowered


def _lower(kernel: KernelOp, batches: Batches, early: set[Broadcast]) -> LoweredKernel:
    lowering = _BodyLowering(kernel, batches, WholeTensorBuilder(Facts(kernel), early))
    for op in kernel.nodes:
        try:
            lowering.lower(op)
        except Unsupported as reason:
            advice = "once the device's [runs] table leaves it out, --fit spells it or the host runs it"
            raise _error(op, str(reason), advice) from None
    return lowering.finish()


def _error(op: Operation, reason: str, advice: str) -> NpuError:
    return NpuError(f"can't be part of an Ascend kernel: {reason}; {advice}", op)


class _BodyLowering:
    """Lowers the ops of a kernel one by one, in the shapes that a single launch sees."""

    def __init__(self, kernel: KernelOp, batches: Batches, builder: WholeTensorBuilder) -> None:
        self._kernel, self._batches, self._builder = kernel, batches, builder
        self._computed: dict[SSAValue, Tensor] = {}
        self._read_pieces: list[Piece] = []

    def lower(self, op: NpuOp) -> None:
        """Append the ops that compute `op`. Raises Unsupported if there are none."""
        if type(op) not in LOWERINGS or not op.is_pure:
            raise Unsupported("it has no lowering")
        if odd := {dtype_of(value) for value in (*op.operands, *op.results)} - ANY:
            raise Unsupported(f"kernels don't compute with {odd.pop()}")
        operands = [None if value is None else self._operand(value, op) for value in op.inputs]
        for result in op.results:
            self._builder.facts[result] = Fact(dtype_of(result), self._batches.piece(result).shape)
        for result, lowered in zip(op.results, lower_op(self._builder, op, operands), strict=True):
            self._computed[result] = self._builder.reshape(lowered, self._batches.piece(result).shape)

    def _operand(self, value: SSAValue, reader: Operation | None) -> Tensor:
        if value in self._computed:
            return self._computed[value]
        b, piece, data = self._builder, self._batches.piece(value, reader), constant_data(value)
        dtype, elements = dtype_of(value), None if data is None else b.facts[value].value
        if data is not None:
            element = data.array().reshape(()) if data.size == 1 else data.splat()
            if element is not None:
                return replace(b.fill(dtype, piece.shape, element), elements=elements)
        # The compiler crashes on any other constant, so such a one is read like a weight.
        if piece not in self._read_pieces:
            self._read_pieces.append(piece)
        argument = b.argument(self._read_pieces.index(piece), element_type(dtype), squeezed(piece.shape))
        return Tensor(argument, dtype, piece.shape, elements)

    def finish(self) -> LoweredKernel:
        """The finished block, without what its results don't need, and its arguments and results."""
        b, kernel = self._builder, self._kernel
        returned = [b.stored(self._operand(value, None)) for value in kernel.yielded]
        b.block.add_op(end := ReturnOp(*returned))
        erase_unused(op for op in b.block.ops if op is not end)
        for argument in reversed(b.block.args):
            if argument.first_use is None:
                b.block.erase_arg(argument)
        arguments: list[Port] = []
        for argument in b.block.args:
            value = (piece := self._read_pieces[b.sources[argument]]).value
            outer = kernel.operands[value.index] if isinstance(value, BlockArgument) else value
            arguments.append(self._port(outer, piece, argument))
        results = [
            self._port(result, self._batches.piece(value), lowered)
            for result, value, lowered in zip(kernel.results, kernel.yielded, returned)
        ]
        return LoweredKernel(b.block, arguments, results)

    def _port(self, outer: SSAValue, piece: Piece, lowered: SSAValue) -> Port:
        dtype = dtype_of(outer)
        if element_of(lowered) != element_type(dtype):
            dtype = bits_of(dtype)
        size = math.prod(piece.shape) * dtype.numpy.itemsize
        return Port(outer, dtype, sizes_of(lowered) or (), [size * n for n in self._batches.numbers(piece)])
