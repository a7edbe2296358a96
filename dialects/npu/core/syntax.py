"""The one op syntax: `npu.NAME operands {properties} after(tokens) : result types`, then any regions.

MLIR's habits parse too: `<{properties}> {attributes}`, `: (T, T) -> U` and `: T to U`.
"""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ..support.errors import OpError
from ..support.text import count
from ..support.xdsl_private import current_token, next_token, parser_memo, resume_at
from ..tensors.types import TokenType
from .declaration import DeclaredOp
from .fields import AttributeProperty, Property
from .signature import SKIPPED

# A model spells the same few types and properties again and again, so each spelling is parsed once.
_PLAIN_TYPE = re.compile(r'tensor<[^<>"\n/#!-]*(?:#npu\.dims<[^<>"\n/]*>)?>')
_PLAIN_DICTIONARY = re.compile(r"\{[^{}\n/#!]*\}")
_NEXT_OP_RESULTS = re.compile(r"%[\w$.-]+(?::\d+)?(?:\s*,\s*%[\w$.-]+(?::\d+)?)*\s*=")

_RESERVED: set[str] = set()
"""The names of all properties of the dialect's own ops."""


class ParsedOp(NamedTuple):
    """The parts of an op as the text gave them."""

    inputs: list[SSAValue | None]
    properties: dict[str, Attribute]
    result_types: list[Attribute]
    tokens: list[SSAValue]
    regions: list[Region]
    attributes: dict[str, Attribute]


def parse_op(op_class: type[DeclaredOp], parser: Parser) -> ParsedOp:
    """Parse all that follows an op's name."""
    inputs = _parse_inputs(parser)
    properties, attributes, tokens = parse_properties_and_tokens(op_class, parser)
    types = (
        parse_types(parser, inputs, tokens)
        if op_class.result_range[1]
        else _parse_operand_types(parser, inputs, tokens)
    )
    regions: list[Region] = []
    if current_token(parser).kind is MLIRTokenKind.L_BRACE:
        regions.append(parser.parse_region())
        while parser.parse_optional_punctuation(",") or current_token(parser).kind is MLIRTokenKind.L_BRACE:
            regions.append(parser.parse_region())
    return ParsedOp(inputs, properties, types, tokens, regions or parser.parse_region_list(), attributes)


def _parse_inputs(parser: Parser) -> list[SSAValue | None]:
    """The operands before `{…}`. An op without any may be followed by the results of the next op."""
    token = current_token(parser)
    if token.kind is not MLIRTokenKind.PERCENT_IDENT and token.text != "none":
        return []
    if _NEXT_OP_RESULTS.match(parser.lexer.input.content, token.span.start):
        return []
    inputs = [_parse_input(parser)]
    while current_token(parser).kind is MLIRTokenKind.COMMA:
        parser.parse_punctuation(",")
        inputs.append(_parse_input(parser))
    return inputs


def _parse_input(parser: Parser) -> SSAValue | None:
    if current_token(parser).kind is MLIRTokenKind.BARE_IDENT and parser.parse_optional_keyword("none"):
        return None
    return _parse_value(parser)


def _parse_value(parser: Parser) -> SSAValue:
    operand = parser.parse_unresolved_operand("expected an operand, such as %x")
    values = parser.ssa_values.get(operand.operand_name)
    if values is None:
        parser.raise_error(f"{operand.span.text} is not defined above this op", operand.span)
    if operand.index >= len(values):
        parser.raise_error(f"{operand.span.text} has only {len(values)} values", operand.span)
    return values[operand.index]


def _parse_token(parser: Parser) -> SSAValue:
    span = current_token(parser).span
    value = _parse_value(parser)
    if not isinstance(value.type, TokenType):
        parser.raise_error(
            f"after(…) takes !npu.token, not {value.type}; npu.after_all makes a token from a value", span
        )
    return value


def parse_properties_and_tokens(
    op_class: type[DeclaredOp], parser: Parser
) -> tuple[dict[str, Attribute], dict[str, Attribute], list[SSAValue]]:
    """Parse `<{…}> {…} after(…)` into properties, discardable attributes and tokens. Each is optional."""
    properties: dict[str, Attribute] = {}
    attributes: dict[str, Attribute] = {}
    if are_apart := current_token(parser).kind is MLIRTokenKind.LESS:
        with parser.in_angle_brackets():
            properties.update(_parse_dictionary(op_class, parser))
    if current_token(parser).kind is MLIRTokenKind.L_BRACE:
        for name, attribute in _parse_dictionary(op_class, parser).items():
            if are_apart:
                is_property = name in op_class.property_fields and name not in properties
            else:
                is_property = _reads_as_property(op_class, name)
            (properties if is_property else attributes)[name] = attribute
    tokens: list[SSAValue] = []
    if current_token(parser).kind is MLIRTokenKind.BARE_IDENT and parser.parse_optional_keyword("after"):
        tokens = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: _parse_token(parser))
    return properties, attributes, tokens


def reserve_property_names(op_class: type[DeclaredOp]) -> None:
    """Note the properties of one of the dialect's own ops, for `_reads_as_property`."""
    if getattr(op_class, "name", "").startswith("npu."):
        _RESERVED.update(op_class.property_fields)


@lru_cache(maxsize=4096)
def _reads_as_property(op_class: type[DeclaredOp], name: str) -> bool:
    """Whether `name` in a lone `{…}` is meant as a property, rather than as a discardable attribute.

    A misspelt or misplaced property would change the result unnoticed if it passed for an attribute.
    """
    if "." in name:
        return False
    if name in op_class.property_fields or name in _RESERVED or name == SKIPPED.name:
        return True
    from difflib import get_close_matches

    own = [*op_class.property_fields, *(field.name for field in op_class.input_fields)]
    return name in own or bool(get_close_matches(name.lower(), op_class.property_fields, cutoff=0.7))


def normalised(op_class: type[DeclaredOp], entries: Mapping[str, Attribute]) -> dict[str, Attribute]:
    """`entries`, with each valid property as its field would encode it. The verifier refuses the others."""
    normal = dict(entries)
    for name, attribute in entries.items():
        field = op_class.property_fields.get(name)
        if field is not None and (value := field.decode(attribute)) is not None:
            normal[name] = field.encode(value)
    return normal


def _parse_dictionary(op_class: type[DeclaredOp], parser: Parser) -> dict[str, Attribute]:
    memo = parser_memo(parser, "dictionaries")
    match = _PLAIN_DICTIONARY.match(parser.lexer.input.content, parser.pos)
    if match and (known := memo.get(op_class.name + match[0])) is not None:
        resume_at(parser, match.end())
        return known
    entries = normalised(op_class, parser.parse_optional_dictionary_attr_dict())
    # A brace inside a string would end the match early.
    if match and match[0].count('"') % 2 == 0 and "\\" not in match[0]:
        memo[op_class.name + match[0]] = entries
    return entries


def parse_types(
    parser: Parser, inputs: Sequence[SSAValue | None], tokens: Sequence[SSAValue]
) -> list[Attribute]:
    """Parse `: results`, `: operands -> results` or `: operands to results`, and return the result types."""
    parser.parse_punctuation(":", " before the result types")
    start = parser.pos
    types = _parse_type_list(parser)
    if (token := current_token(parser)).kind is MLIRTokenKind.ARROW or token.text == "to":
        _check_operand_types(parser, start, types, inputs, tokens)
        next_token(parser)
        return _parse_type_list(parser)
    return types


def _parse_operand_types(
    parser: Parser, inputs: Sequence[SSAValue | None], tokens: Sequence[SSAValue]
) -> list[Attribute]:
    """Parse the optional `: operands` or `: (operands) -> ()` of an op that never has results."""
    if not parser.parse_optional_punctuation(":"):
        return []
    _check_operand_types(parser, parser.pos, _parse_type_list(parser), inputs, tokens)
    return _parse_type_list(parser) if parser.parse_optional_punctuation("->") else []


def _check_operand_types(
    parser: Parser,
    start: int,
    given: Sequence[Attribute],
    inputs: Sequence[SSAValue | None],
    tokens: Sequence[SSAValue],
) -> None:
    """Refuse types that aren't those of the operands. Those of the tokens may be left off."""
    operands = [value for value in inputs if value is not None]
    if len(given) not in (len(operands), len(operands) + len(tokens)):
        parser.raise_error(
            f"the op has {count(len(operands), 'operand')}, but {count(len(given), 'operand type')}", start
        )
    for index, (written, value) in enumerate(zip(given, (*operands, *tokens))):
        if written != value.type:
            parser.raise_error(f"operand {index} has the type {value.type}, not {written}", start)


def _parse_type_list(parser: Parser) -> list[Attribute]:
    """Parse `T, U` or `(T, U)`."""
    if current_token(parser).kind is MLIRTokenKind.L_PAREN:
        return parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: _parse_type(parser))
    types = [_parse_type(parser)]
    while current_token(parser).kind is MLIRTokenKind.COMMA:
        parser.parse_punctuation(",")
        types.append(_parse_type(parser))
    return types


def _parse_type(parser: Parser) -> Attribute:
    match = _PLAIN_TYPE.match(parser.lexer.input.content, parser.pos)
    if match is None:
        return parser.parse_type()
    memo = parser_memo(parser, "types")
    if (known := memo.get(match[0])) is not None:
        resume_at(parser, match.end())
        return known
    return memo.setdefault(match[0], parser.parse_type())


def print_op(op: DeclaredOp, printer: Printer) -> None:
    """Print all that follows an op's name."""
    for index, value in enumerate(op.inputs):
        printer.print_string(", " if index else " ")
        if value is None:
            printer.print_string("none")
        else:
            printer.print_ssa_value(value)
    print_properties_and_types(op, printer)
    for index, region in enumerate(op.regions):
        printer.print_string(", " if index else " ")
        printer.print_region(region)


def print_properties_and_types(op: DeclaredOp, printer: Printer) -> None:
    """Print `{…} after(…) : T`, leaving out the parts that are empty."""
    fields = op.property_fields
    names = [name for name in fields if name in op.properties and name not in op.hidden_properties]
    if op.attributes and any(_reads_as_property(type(op), name) for name in op.attributes):
        printer.print_string(" <")
        _print_dictionary(op, names, {}, printer)
        printer.print_string("> ")
        _print_dictionary(op, (), op.attributes, printer)
    elif names or op.attributes:
        printer.print_string(" ")
        _print_dictionary(op, names, op.attributes, printer)
    if tokens := op.tokens:
        printer.print_string(" after")
        printer.print_operands(tokens)
    for index, result in enumerate(op.results):
        printer.print_string(", " if index else " : ")
        printer.print_attribute(result.type)
    if not op.results and op.result_range[1]:
        printer.print_string(" : ()")


def _print_dictionary(
    op: DeclaredOp, properties: Sequence[str], attributes: Mapping[str, Attribute], printer: Printer
) -> None:
    printer.print_string("{")
    for index, name in enumerate((*properties, *attributes)):
        printer.print_string(", " if index else "")
        if index < len(properties):
            printer.print_string(f"{name} = ")
            _print_property(op.property_fields[name], op.properties[name], printer)
        else:
            printer.print_identifier_or_string_literal(name)
            if not isinstance(attributes[name], UnitAttr):
                printer.print_string(" = ")
                printer.print_attribute(attributes[name])
    printer.print_string("}")


def _print_property(field: Property[Any], attribute: Attribute, printer: Printer) -> None:
    try:
        text = None if isinstance(field, AttributeProperty) else field.text(field.read(attribute))
    except OpError:
        text = None
    if text is None:
        printer.print_attribute(attribute)
    else:
        printer.print_string(text)
