"""The one module that touches xDSL's private state."""

# pyright: reportPrivateUsage=false

from typing import Any

from xdsl.ir import Attribute, Operation, SSAValue, SSAValues
from xdsl.parser import AttrParser
from xdsl.utils.mlir_lexer import MLIRToken


def current_token(parser: AttrParser) -> MLIRToken:
    return parser._parser_state.current_token


def next_token(parser: AttrParser) -> MLIRToken:
    """Consume the current token and return it."""
    return parser._consume_token()


def resume_at(parser: AttrParser, position: int) -> None:
    parser._resume_from(position)


def parser_memo(parser: AttrParser, topic: str) -> dict[str, Any]:
    """A cache that lasts as long as this parser, whoever made it."""
    return vars(parser).setdefault(f"_npu_{topic}", {})


def set_type_in_place(value: SSAValue, new_type: Attribute) -> None:
    """xDSL's way makes a new value and visits every use; facts are keyed by a value's identity."""
    value._type = new_type


def operands_of(op: Operation) -> tuple[SSAValue, ...]:
    """`tuple(op.operands)`, several times faster."""
    return tuple(op._operands)


def thaw_operands(op: Operation) -> list[SSAValue]:
    """The operands of `op` as a list that `op` itself reads, until `freeze_operands`.

    xDSL copies all the operands to change one. Whoever writes to the list must update the uses.
    """
    thawed: Any = op
    if type(thawed._operands) is not list:
        thawed._operands = list(op._operands)
    return thawed._operands


def freeze_operands(op: Operation) -> None:
    """Give `op` the immutable operands that xDSL expects again."""
    op._operands = SSAValues(op._operands)
