"""Checks an op against the operands, results and properties that its class declares."""

from collections.abc import Sequence
from typing import cast

from xdsl.ir import Operation, Region
from xdsl.traits import IsTerminator

from .. import dtypes
from ..inference import Fact, ShapeInferenceInterface
from ..support.errors import OpError
from ..support.text import count
from .declaration import DeclaredOp
from .fields import MANY, REQUIRED, Input, IntsProperty, VariadicInput

SKIPPED = IntsProperty(())
"""The property that lists, in the generic form, the positions of operands written as `none`."""
SKIPPED.name = "skipped"

_GROUPS = {
    dtypes.ANY: "a tensor of numbers or booleans",
    dtypes.RUNNABLE: "a tensor of numbers or booleans",
    dtypes.NUMERIC: "a tensor of numbers",
    dtypes.FLOAT: "a tensor of floats",
    dtypes.INTEGER: "a tensor of integers",
}


def describe_dtypes(allowed: dtypes.DTypes | None) -> str:
    """The operand types that `allowed` admits, in words."""
    if allowed is None:
        return "any type"
    *others, last = [name for name, dtype in dtypes.BY_NAME.items() if dtype in allowed]
    listed = f"{', '.join(others)} or {last}" if others else last
    return _GROUPS.get(allowed) or f"a tensor of {listed}"


def _range_text(least: int, most: float, noun: str) -> str:
    if least == most:
        return count(least, noun)
    return f"at least {count(least, noun)}" if most >= MANY else f"{least} to {most} {noun}s"


def check_structure(op: DeclaredOp) -> None:
    """Raise OpError unless `op` has the operands, properties, results and regions that its class declares."""
    try:
        _check_operands(op)
        _check_properties(op)
        least, most = op.result_range
        if not least <= len(op.results) <= most:
            raise OpError(f"gives {_range_text(least, most, 'result')}, not {len(op.results)}")
        if op.region_names is not None and len(op.regions) != len(op.region_names):
            raise OpError(f"takes {count(len(op.region_names), 'region')}, not {len(op.regions)}")
        if not all(map(_is_one_yielding_block, op.regions)):
            raise OpError("each region must be one block that ends in npu.yield")
    except OpError as error:
        raise error.at(cast("Operation", op)) from None


def _is_one_yielding_block(region: Region) -> bool:
    last = region.block.last_op if len(region.blocks) == 1 else None
    return isinstance(last, ShapeInferenceInterface) and last.has_trait(IsTerminator)


def _check_operands(op: DeclaredOp) -> None:
    inputs, fields = op.inputs, op.input_fields
    least, most = 0, len(fields)
    for field in fields:
        if type(field) is Input:
            least = field.index + 1
        elif type(field) is VariadicInput:
            least, most = field.index + field.least if field.least else least, MANY
    if not least <= len(inputs) <= most:
        raise OpError(f"takes {_range_text(least, most, 'operand')}, not {len(inputs)}")
    if SKIPPED.name in op.properties:
        for index, value in enumerate(inputs):
            if value is None and not (field := op.input_field(index)).skippable:
                raise OpError(f"operand {index} ('{field.name}') is required, so it can't be none")


def _check_properties(op: DeclaredOp) -> None:
    fields = op.property_fields
    for name, attribute in op.properties.items():
        if name in fields:
            fields[name].read(attribute)
        elif name != SKIPPED.name:
            known = f"it has {', '.join(fields)}" if fields else "it has none"
            raise OpError(f"has no property '{name}'; {known}")
    for name, field in fields.items():
        if name not in op.properties:
            if name in op.attributes:
                raise OpError(f"'{name}' is a property, but stands among the attributes")
            if field.default is REQUIRED:
                raise OpError(f"needs the property '{name}', which is {field.description}")


def check_element_types(op: DeclaredOp, operands: Sequence[Fact | None]) -> None:
    """Raise OpError unless each operand has a type that its field admits, and the shared ones agree."""
    first: tuple[int, Fact] | None = None
    for index, fact in enumerate(operands):
        if fact is None:
            continue
        field = op.input_field(index)
        if not field.admits(fact.dtype):
            advice = f"; cast {fact.dtype} to a wider type first" if fact.dtype in dtypes.COMPACT else ""
            wanted = describe_dtypes(field.dtypes)
            raise OpError(f"operand {index} ('{field.name}') must be {wanted}, not {fact.type}{advice}")
        if field.shared:
            first = first or (index, fact)
            if fact.dtype is not first[1].dtype:
                raise OpError(
                    f"operand {index} has element type {fact.dtype}, but operand {first[0]} has "
                    f"{first[1].dtype}; cast one of them"
                )
