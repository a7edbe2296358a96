"""Where each tensor of a planned function lies: in the arena, or in one of three other flat memories."""

from typing import Literal, NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import OpResult, SSAValue

from ....dialects.npu.core.graphs import input_names
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.tensors.data import TensorData
from ..memory.plan import MemoryPlan
from ..steps import Role, role_of, stored_bytes, view_offsets

Memory = Literal["arena", "inputs", "outputs", "weights"]


class Place(NamedTuple):
    """Where the bytes of a tensor start."""

    memory: Memory
    offset: int


class Places:
    """The places of a function's tensors. A constant gets one only when it is first asked for."""

    def __init__(self, function: FuncOp, plan: MemoryPlan) -> None:
        self.sizes: dict[Memory, int] = {"inputs": 0, "outputs": 0, "weights": 0}
        self.weights: dict[TensorData, Place] = {}
        """In the order of their offsets."""
        self._alignment = plan.alignment
        self._known = {value: Place("arena", offset) for value, offset in plan.offsets.items()}
        self._views: dict[SSAValue, tuple[SSAValue, int]] = {}
        for name, argument in zip(input_names(function), function.args):
            if (size := stored_bytes(argument)) is None:
                problem = f"--emit-ascend needs tensors of fixed sizes, but input '{name}' is {argument.type}"
                raise NpuError(f"{problem}; fix it with --input-shape or --input-value", function)
            self._known[argument] = self._reserve("inputs", size)
        for op in function.body.block.ops:
            if role_of(op) is Role.VIEW:
                for result, offset in zip(op.results, view_offsets(op) or ()):
                    whole, start = self._views.get(op.operands[0], (op.operands[0], 0))
                    self._views[result] = whole, start + offset

    def __getitem__(self, value: SSAValue) -> Place:
        """The place of `value`. Raises NpuError unless it is a tensor of numbers with fixed sizes."""
        if (size := stored_bytes(value)) is None:
            problem = f"a program passes only tensors of numbers with fixed sizes, not {value.type}"
            op = value.op if isinstance(value, OpResult) else None
            raise NpuError(f"{problem}; leave it out with --cut-from or --cut-to", op)
        if value in self._known:
            return self._known[value]
        if value in self._views:
            whole, start = self._views[value]
            # An empty slice may start anywhere, even past its operand's end.
            return Place(self[whole].memory, self[whole].offset + (start if size else 0))
        if (data := constant_data(value)) is not None:
            return self.of_weight(data)
        return self._known.setdefault(value, self._reserve("outputs", size))

    def of_weight(self, data: TensorData) -> Place:
        """The place of a constant, whose elements each take whole bytes there."""
        if data not in self.weights:
            self.weights[data] = self._reserve("weights", data.size * data.dtype.numpy.itemsize)
        return self.weights[data]

    def _reserve(self, memory: Memory, size: int) -> Place:
        start = self.sizes[memory]
        self.sizes[memory] += size + -size % self._alignment
        return Place(memory, start)
