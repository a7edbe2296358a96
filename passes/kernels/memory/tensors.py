"""Which tensors of a function are in the arena. Nothing here depends on the order of the steps."""

from collections.abc import Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ....analysis.size_causes import unfixed_size_error
from ....dialects.npu.core.graphs import captured_values, producer
from ....dialects.npu.dtypes import RUNNABLE, UNKNOWN
from ....dialects.npu.ops import UnpackOp
from ....dialects.npu.ops.tensor.views import ReshapingOp, ViewOp
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.tensors.types import dtype_of
from ..steps import Role, role_of, stored_bytes, view_offsets


class Tensors:
    """The tensors in the arena of `function`. Raises NpuError if a step gives one of unknown size.

    A *root* is a step's result in the arena, and every other tensor there is a view of a root. Inputs,
    constants, outputs, their views, and values that are no tensors of numbers are outside the arena.
    """

    def __init__(self, function: FuncOp) -> None:
        if len(function.body.blocks) != 1:
            raise NpuError("a memory plan needs a function whose body is one block", function)
        self.ops = list(function.body.block.ops)
        self.roles = {op: role_of(op) for op in self.ops}
        self.bytes: dict[SSAValue, int] = {}
        """The size of each tensor in the arena, without padding."""
        self.places: dict[SSAValue, tuple[SSAValue, int]] = {}
        """For each tensor in the arena, its root and its offset into the root."""
        self.reads: dict[Operation, list[SSAValue]] = {}
        """For each step, the tensors in the arena that the step or its regions read."""
        self.writes: dict[Operation, list[SSAValue]] = {}
        """For each step, its results in the arena."""
        self._function = function
        returned = self.ops[-1].operands
        outputs = set(map(self._whole_behind, returned))
        for op in self.ops:
            if self.roles[op].is_step:
                self._add_step(op, outputs)
            elif self.roles[op] is Role.VIEW and op.operands[0] in self.places:
                self._add_view(op)
        self.kept = {self.places[value][0] for value in returned if value in self.places}
        """The roots of which an output is a part. They stay live to the end."""

    def _whole_behind(self, value: SSAValue) -> SSAValue:
        """The earliest value of which `value` is a view that leaves no byte out."""
        while (op := producer(value)) is not None and self.roles[op] is Role.VIEW:
            source = op.operands[0]
            if not _keeps_every_element(op) and stored_bytes(value) != stored_bytes(source):
                break
            value = source
        return value

    def _add_step(self, op: Operation, outputs: set[SSAValue]) -> None:
        read = dict.fromkeys((*op.operands, *captured_values(op)))
        self.reads[op] = [value for value in read if value in self.places]
        self.writes[op] = []
        for result in op.results:
            if dtype_of(result) is UNKNOWN:
                raise NpuError("a memory plan needs the result's element type; declare it in value_info", op)
            if dtype_of(result) not in RUNNABLE:
                continue
            size = self._required_bytes(result, op)
            if result not in outputs:
                self.bytes[result], self.places[result] = size, (result, 0)
                self.writes[op].append(result)

    def _add_view(self, op: Operation) -> None:
        source = op.operands[0]
        root, start = self.places[source]
        offsets: Sequence[int] = view_offsets(op) or ()
        for result, offset in zip(op.results, offsets):
            is_whole = _keeps_every_element(op)
            self.bytes[result] = self.bytes[source] if is_whole else self._required_bytes(result, op)
            # An empty slice may start anywhere, even past its operand's end.
            self.places[result] = root, start + (offset if self.bytes[result] else 0)

    def _required_bytes(self, value: SSAValue, op: Operation) -> int:
        if (size := stored_bytes(value)) is None:
            raise unfixed_size_error(self._function, op, value, "a memory plan")
        return size


def _keeps_every_element(view: Operation) -> bool:
    return isinstance(view, ReshapingOp) or not isinstance(view, ViewOp | UnpackOp)
