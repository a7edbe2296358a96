"""The ops of the subset that xDSL lacks, or builds or prints in a form that the compiler refuses."""

from collections.abc import Sequence
from io import StringIO
from typing import TypeAlias

from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def
from xdsl.printer import Printer
from xdsl.utils.hints import isa

ENTRY = "hacc.entry, hacc.function_kind = #hacc.function_kind<DEVICE>"
"""The attributes that make a function a kernel."""

Sizes: TypeAlias = tuple[int, ...]


def sizes_of(value: SSAValue) -> Sizes | None:
    """The shape of a tensor, or None for a scalar."""
    return value.type.get_shape() if isa(value.type, TensorType) else None


def element_of(value: SSAValue) -> Attribute:
    """The type of a tensor's elements, or of a scalar."""
    return value.type.element_type if isa(value.type, TensorType) else value.type


class Product(IRDLOperation):
    """`totals` plus a product of two matrices, whose elements may be narrower than those of `totals`."""

    left = operand_def()
    right = operand_def()
    totals = operand_def()
    result = result_def()

    def print(self, printer: Printer) -> None:
        for keyword, values in (("ins", self.operands[:2]), ("outs", self.operands[2:])):
            printer.print_string(f" {keyword}(")
            _print_typed(printer, values)
            printer.print_string(")")
        printer.print_string(f" -> {self.result.type}")


@irdl_op_definition
class Matmul(Product):
    """`totals + left @ right`."""

    name = "linalg.matmul"


@irdl_op_definition
class MatmulTransposeB(Product):
    """`totals + left @ transpose(right)`."""

    name = "linalg.matmul_transpose_b"


def _print_typed(printer: Printer, values: Sequence[SSAValue]) -> None:
    printer.print_list(values, printer.print_ssa_value)
    printer.print_string(" : " + ", ".join(str(value.type) for value in values))


class _SubsetPrinter(Printer):
    def print_op(self, op: Operation) -> None:
        if not isinstance(op, arith.SelectOp):
            super().print_op(op)
            return
        # xDSL leaves out the type of the condition, which MLIR needs for a tensor.
        self.print_ssa_value(op.result)
        self.print_string(f" = {op.name} ")
        self.print_list(op.operands, self.print_ssa_value)
        self.print_string(f" : {op.cond.type}, {op.result.type}")


def function_text(name: str, block: Block) -> str:
    """The kernel `name`, whose body is `block`, as the compiler reads it."""
    printer, end = _SubsetPrinter(stream := StringIO()), block.last_op
    assert end is not None
    printer.print_string(f"func.func @{name}(")
    for index, argument in enumerate(block.args):
        argument.name_hint = f"arg{index}"
    printer.print_list(block.args, printer.print_block_argument)
    printer.print_string(f") -> ({', '.join(map(str, end.operand_types))})\n    attributes {{{ENTRY}}} {{")
    with printer.indented():
        for op in block.ops:
            printer.print_string("\n")
            printer.print_op(op)
    return stream.getvalue() + "\n}\n"
