"""The one module that touches xDSL's private state.

tests/project/test_xdsl_private.py fails on an xDSL that moves any of that state.
"""

# pyright: reportPrivateUsage=false

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, LocationAttr
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue, SSAValues, Use
from xdsl.parser import AttrParser, Parser, ParserState
from xdsl.printer import Printer
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken

_T = TypeVar("_T")


def unchecked(kind: type[_T], /, **fields: object) -> _T:
    """An attribute, token or span with these fields, built without its constructor.

    The constructors verify, and set each frozen field through a call, which at least doubles the cost.
    """
    made = object.__new__(kind)
    made.__dict__.update(fields)
    return made


class HookedLexer(MLIRLexer):
    """xDSL's lexer, with a public hook for strings."""

    def lex_string(self, start: int) -> MLIRToken:
        """The token of the string whose opening quote is at `start`. An override must advance `pos`."""
        raise NotImplementedError

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        return self.lex_string(start_pos)


class HookedParser(Parser):
    """xDSL's parser on any lexer, with public hooks. A hook returns None to leave the work to xDSL."""

    def __init__(self, context: Context, lexer: MLIRLexer) -> None:
        super().__init__(context, "", lexer.input.name)
        self._parser_state = ParserState(lexer)

    def dense_element(self, value: object, span: Span, element_type: Attribute) -> float | None:
        """The number that a literal in a builtin `dense<…>` stands for. xDSL has read `span` as `value`."""

    def parse_optional_location_body(self) -> LocationAttr | None:
        """Parse one location inside `loc(…)`, at any depth."""

    def parse_location_body(self) -> LocationAttr:
        """Parse one location inside `loc(…)`, with the hook or else as xDSL does."""
        location = self.parse_optional_location_body()
        return super()._parse_location() if location is None else location

    _parse_location = parse_location_body

    class _TensorLiteralElement(Parser._TensorLiteralElement):
        def to_type(self, parser: Any, type: Any) -> Any:
            number = parser.dense_element(self.value, self.span, type)
            return super().to_type(parser, type) if number is None else number


def current_token(parser: AttrParser) -> MLIRToken:
    """The token that `parser` will consume next."""
    return parser._parser_state.current_token


def next_token(parser: AttrParser) -> MLIRToken:
    """Consume the current token and return it."""
    return parser._consume_token()


def resume_at(parser: AttrParser, position: int) -> None:
    """Make `parser` go on from the character at `position`, which may lie behind or ahead."""
    parser._resume_from(position)


def parser_memo(parser: AttrParser, topic: str) -> dict[Any, Any]:
    """A cache that lasts as long as this parser, whoever made it."""
    return vars(parser).setdefault(f"_npu_{topic}", {})


def print_results(printer: Printer, op: Operation) -> None:
    """Print the `%a, %b = ` before the name of `op`, if `op` has results."""
    printer._print_results(op)


def printed_names(printer: Printer) -> dict[SSAValue, str]:
    """The printer's own table of value names. An entry that is added decides how that value is printed."""
    return printer._ssa_values


def print_in_hex(dense: DenseIntOrFPElementsAttr[Any], chunk_bytes: int) -> None:
    """Have every printer write this one attribute as a hex string, `chunk_bytes` at a time.

    xDSL gives the same text for a long tensor, but first makes a Python number of each element. The
    class is final, so the method is replaced on the object.
    """
    raw = dense.data.data

    def print_without_type(printer: Printer) -> None:
        printer.print_string('dense<"0x')
        for start in range(0, len(raw), chunk_bytes):
            printer.print_string(raw[start : start + chunk_bytes].hex().upper())
        printer.print_string('">')

    vars(dense)["print_without_type"] = print_without_type


def set_implementations(functions: Any, by_op: Mapping[type[Operation], Callable[..., object]]) -> None:
    """Give one `InterpreterFunctions` object its kernels. xDSL's decorators only give them to a class."""
    functions._impls = by_op.items


# A graph is mostly asked for its links, and xDSL answers each question with a call in Python. The classes
# below are xDSL's own with those answers given by C. Everything works on the plain classes too.


def _quick(field: str) -> Any:
    return property(attrgetter(field))


class _Result(OpResult):
    __eq__ = object.__eq__  # pyright: ignore[reportAssignmentType]
    __hash__ = object.__hash__
    type: Any = _quick("_type")
    owner: Any = _quick("op")


class _Use(Use):
    operation: Any = _quick("_operation")
    index: Any = _quick("_index")


class QuickOperation(Operation):
    """An operation that is cheap to build, to hash and to walk past."""

    __eq__ = object.__eq__  # pyright: ignore[reportAssignmentType]
    __hash__ = object.__hash__
    if not TYPE_CHECKING:
        next_op, prev_op = _quick("_next_op"), _quick("_prev_op")

    def fill_in(self, result_types: Sequence[Attribute], location: LocationAttr) -> None:
        """What xDSL's constructor does for an op without operands or regions, properties aside."""
        results: list[OpResult] = []
        for result_type in result_types:
            results.append(_Result(result_type, self, len(results)))
        self.results, self.attributes, self.location, self.regions = SSAValues(results), {}, location, ()
        self.parent = self._next_op = self._prev_op = None

    def link_operands(self, operands: Sequence[SSAValue]) -> None:
        """`self.operands = operands`."""
        for value, use in zip(self._operands, self._operand_uses):
            value.remove_use(use)
        uses: list[Use] = []
        for value in operands:
            uses.append(use := _Use(self, len(uses)))
            value.add_use(use)
        self._operands, self._operand_uses = SSAValues(operands), tuple(uses)


def append_new(block: Block, op: Operation) -> None:
    """`block.add_op(op)` for an op that was just built, which spares proving that it holds no such block."""
    if (last := block._last_op) is None or op.parent is not None:
        block.add_op(op)
    else:
        op.parent, op._prev_op, last._next_op, block._last_op = block, last, op, op


def is_only_reader(reader: Operation, value: SSAValue) -> bool:
    """Whether no op but `reader` reads `value`."""
    use = value.first_use
    while use is not None and use._operation is reader:
        use = use._next_use
    return use is None


def set_type_in_place(value: SSAValue, new_type: Attribute) -> None:
    """Change the type of `value`, which stays the same object.

    xDSL's way makes a new value and visits every use, and facts are keyed by a value's identity.
    """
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
    return thawed._operands  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]


def freeze_operands(op: Operation) -> None:
    """Give `op` the immutable operands that xDSL expects again."""
    op._operands = SSAValues(op._operands)
