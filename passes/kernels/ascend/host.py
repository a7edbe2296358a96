"""Copies each host step into a function of its own."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ....dialects.npu.core.graphs import captured_values, producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.tensors.types import TokenType
from ..memory.plan import drop_plan
from ..steps import Role, role_of


def data_results(step: Operation) -> list[SSAValue]:
    """The results of `step` without its tokens."""
    return [value for value in step.results if not isinstance(value.type, TokenType)]


class HostModule:
    """A module with a function for each host step, and the functions that those call."""

    def __init__(self, source: ModuleOp) -> None:
        self.module = ModuleOp([], dict(source.attributes))
        self._uncopied = {op.sym_name.data: op for op in source.ops if isinstance(op, FuncOp)}
        self._source_names = set(self._uncopied)

    def add(self, step: Operation, name: str) -> tuple[str, list[SSAValue]]:
        """Add a function for `step`, with the constants inside. Returns its name and what it takes."""
        block, copies, taken = Block(), dict[SSAValue, SSAValue](), list[SSAValue]()
        read = dict.fromkeys((*step.operands, *captured_values(step)))
        for value in read:
            if (source := producer(value)) is not None and role_of(source) is Role.CONSTANT:
                block.add_op(source.clone(copies))
            elif not isinstance(value.type, TokenType):
                copies[value] = block.insert_arg(value.type, len(taken))
                taken.append(value)
        block.add_op(step.clone(copies))
        inside = set(block.walk())
        for op in inside:
            # The order of the steps is what keeps the control edges.
            if isinstance(op, NpuOp) and op.tokens:
                op.set_operands(op.inputs, [token for token in op.tokens if token.owner in inside])
        block.add_op(end := ReturnOp(*(copies[value] for value in data_results(step))))
        while name in self._source_names:
            name += "_"
        self._append(FuncOp(name, (block.arg_types, end.operand_types), Region(block)))
        return name, taken

    def _append(self, function: FuncOp) -> None:
        pending = [function]
        for each in pending:
            drop_plan(each)
            self.module.body.block.add_op(each)
            for call in each.walk():
                if isinstance(call, CallOp) and (
                    callee := self._uncopied.pop(call.callee.string_value(), None)
                ):
                    pending.append(callee.clone())
