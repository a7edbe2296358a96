"""Runs the ops whose operands are all constants."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.canonical.known import FREE_BYTES
from ...dialects.npu.core.graphs import blocks_of, captured_values
from ...dialects.npu.core.op import KERNEL_ERRORS, NpuOp
from ...dialects.npu.dtypes import BOOL, COMPACT, FLOAT8, I8, UI8, Array
from ...dialects.npu.inference import MAX_TRACKED_ELEMENTS, Fact
from ...dialects.npu.ops.common.elementwise import ElementwiseOp
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.quantized.bases import QuantizeOp
from ...dialects.npu.ops.tensor.views import ReshapingOp, ViewOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.support.errors import FileError
from ...dialects.npu.support.limits import MAX_FOLDED_TRIPS
from ...dialects.npu.tensors.data import INLINE_BYTES, InlineData, TensorData
from ...dialects.npu.tensors.foreign import foreign_constant
from ...interpreter.machine import Program, contiguous
from ..deferred import derived
from .budget import Budget, result_bytes
from .quantized import quantizes_portably

_QUANTIZED = COMPACT | FLOAT8 | {I8, UI8}
_MAX_SPLAT_ELEMENTS = 1 << 24
_MAX_REGION_ELEMENTS = 1 << 20


class FoldConstants(Pattern):
    """op(constant, …) -> constant

    The op is run with its own kernel, if the result is within the budget. Random ops stay, and so do
    quantised ops other than a Q from finite f32 to integers. So does an op that fails, or whose result
    differs between runtimes: a cast of a float that the integer type can't hold, an integer sum or power that
    overflows, a float range whose steps drift, or the position of the largest among NaN.
    """

    def __init__(self, budget: Budget) -> None:
        self.revealed = False
        """Whether a result is now known that inference didn't know, and could make use of."""
        self._budget = budget

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        if op.is_constant or not all(map(constant_data, filter(None, op.inputs))):
            return
        read = [value for value in (*op.inputs, *captured_values(op)) if value is not None]
        if not op.results or not op.is_pure or not all(map(_can_be_read, read)):
            return
        if op.quantized and not isinstance(op, QuantizeOp):
            return
        if isinstance(op, ops.IdentityOp):
            edit.replace(op, op.input)
            return
        expected = result_bytes(op, edit.facts)
        if _dequantizes(op, edit) and (expected or 0) > FREE_BYTES:
            return
        if expected is None and (self.revealed or not _is_bounded(op, edit)):
            return
        if self._budget.growth(op, read, expected or 0, edit.facts) is None:
            return
        if isinstance(op, QuantizeOp) and (x := constant_data(read[0])) and not quantizes_portably(op, x):
            return
        if (results := self._evaluate(op, read, expected, edit)) is None:
            return
        added = sum(data.nbytes for result, data in zip(op.results, results) if result.first_use is not None)
        if (growth := self._budget.growth(op, read, added, edit.facts)) is not None:
            self._budget.spend(growth)
            self._replace(op, results, edit)

    def _replace(self, op: NpuOp, results: Sequence[TensorData], edit: Editor) -> None:
        values: list[SSAValue | None] = []
        for result, data in zip(op.results, results):
            known = edit.facts[result]
            is_tracked = data.size <= MAX_TRACKED_ELEMENTS and data.dtype.is_native
            self.revealed |= known.shape != data.shape or (is_tracked and known.constant is None)
            values.append(None if result.first_use is None else edit.constant(data))
        edit.replace(op, values)

    def _evaluate(
        self, op: NpuOp, read: Sequence[SSAValue], expected: int | None, edit: Editor
    ) -> Sequence[TensorData] | None:
        """The results of `op`, of `expected` bytes in all. None if the op fails, or may take much memory.

        A large result is computed only when it is read, unless that could fail.
        """
        sources = [constant_data(value) for value in op.inputs]
        results = [edit.facts[result] for result in op.results]
        dtypes = [fact.dtype for fact in results]

        def compute() -> list[Array]:
            with np.errstate(all="ignore"):
                return op.evaluate_portably([data and contiguous(data.array()) for data in sources], dtypes)

        if expected is not None and isinstance(op, ReshapingOp) and sources[0] is not None:
            return [sources[0].reshaped(results[0].static_shape or ())]
        try:
            if (expected or 0) > INLINE_BYTES and _cannot_fail(op, results[0]):
                return [
                    derived(fact.dtype, fact.static_shape or (), sources, partial(_nth, compute, index))
                    for index, fact in enumerate(results)
                ]
            if op.needs_runtime and not _is_bounded(op, edit):
                return None
            arrays = _run(op, read) if op.needs_runtime else compute()
        except FileError:
            raise
        except KERNEL_ERRORS:
            # The op fails when it runs, which is the time to say so: it may be in a branch that never does.
            return None
        return [TensorData.of(array) for array in arrays]


def _dequantizes(op: NpuOp, edit: Editor) -> bool:
    """Whether `op` widens quantised elements. Some models spell dequantisation as a cast and a product."""
    if not isinstance(op, ops.CastOp | ops.CastLikeOp):
        return False
    source = edit.facts[op.input].dtype
    return source in _QUANTIZED and edit.facts[op.result].dtype.bits > source.bits


def _nth(compute: Callable[[], list[Array]], index: int) -> Array:
    return compute()[index]


def _can_be_read(value: SSAValue) -> bool:
    """Whether `value` is a constant that a kernel can compute with, in bounded memory."""
    data = constant_data(value)
    if data is None or data.dtype.kind == "stored":
        return False
    return not isinstance(data, InlineData) or not data.is_splat or data.size <= _MAX_SPLAT_ELEMENTS


def _cannot_fail(op: NpuOp, result: Fact) -> bool:
    """Whether the kernel of `op` is sure to succeed, given that its shape rule accepted the operands."""
    if isinstance(op, QuantizeOp):
        return True
    if isinstance(op, ops.CastOp):
        return not (op.source.carrier.is_float and op.target.is_integer) and op.target not in COMPACT
    if isinstance(op, ops.BitCastOp):
        return op.target is not BOOL
    may_refuse_nan = isinstance(op, ops.ClipOp | ops.SignOp)
    is_float_arithmetic = isinstance(op, ElementwiseOp) and result.dtype.is_float and not may_refuse_nan
    only_copies = isinstance(op, ViewOp | ops.ConcatOp | ops.PackOp | ops.UnpackOp)
    return is_float_arithmetic or only_copies


def _is_bounded(op: NpuOp, edit: Editor) -> bool:
    """Whether running `op` takes little memory, though the shapes of its results may be unknown."""
    if isinstance(op, ops.LoadOp):
        return not op.layout.data.symbols
    if not op.regions:
        return isinstance(op, ops.NonZeroOp)
    inner = [nested for block in blocks_of(op) for nested in block.walk()]
    sizes = [edit.facts[result].size for nested in inner for result in nested.results]
    is_small = all(isinstance(size, int) and size <= _MAX_REGION_ELEMENTS for size in sizes)
    computing = [nested for nested in inner if foreign_constant(nested) is None]
    return is_small and all(isinstance(nested, NpuOp) and not nested.quantized for nested in computing)


def _run(op: NpuOp, read: Sequence[SSAValue]) -> Sequence[Array]:
    """The results of an op that needs the interpreter, such as a loop."""
    values = {value: data.array() for value in read if (data := constant_data(value))}
    return Program(reproducible=True, portable=True).run_op(op, values, MAX_FOLDED_TRIPS)
