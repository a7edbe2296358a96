"""Where an op came from: its line of text, and its ONNX node and value names.

Names are builtin locations, so they don't block `cse` and upstream MLIR reads them:
`loc("node"("value"))`, or `loc("node"(fused["first", "second"]))` for several results.
A line is fused with the names.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    NameLoc,
    NoneAttr,
    StringAttr,
    UnknownLoc,
    UnregisteredOp,
)
from xdsl.ir import Attribute, Operation

from .text import quote
from .xdsl_private import unchecked

_NONE = NoneAttr()
_NAMES = "_npu_names"
UNKNOWN_LOCATION = UnknownLoc()


# Every op needs a location, and verifying one would cost more than building the op.
def _named(name: str, child: Attribute = _NONE) -> NameLoc:
    return unchecked(NameLoc, desc=unchecked(StringAttr, data=name), location=child)


def _fused(parts: Sequence[Attribute]) -> FusedLoc:
    return unchecked(FusedLoc, locations=ArrayAttr(parts), metadata=_NONE)


def _parts(location: FusedLoc) -> tuple[Attribute, ...]:
    return cast("ArrayAttr[Attribute]", location.locations).data


def _names_in(location: FusedLoc) -> Sequence[str]:
    """The names of an op's results. They are kept with the location, as each of many results may ask."""
    if (names := vars(location).get(_NAMES)) is None:
        names = vars(location)[_NAMES] = tuple(p.desc.data for p in _parts(location) if type(p) is NameLoc)
    return names


def line_location(file: StringAttr, line: int, column: int) -> FileLineColLoc:
    """The location of a place in a text file. Lines and columns count from 1."""
    row, col = (unchecked(cast("type[Attribute]", IntAttr), data=number) for number in (line, column))
    return unchecked(FileLineColLoc, filename=file, line=row, column=col)


class Origin(NamedTuple):
    """The parts of a location: an ONNX node's name, the names of its outputs, and a line of text."""

    node: str | None = None
    values: Sequence[str] = ()
    line: FileLineColLoc | None = None

    @staticmethod
    def of(location: Attribute) -> "Origin":
        """The parts of `location`. A kind of location that holds no name or line gives an empty origin."""
        if type(location) is NameLoc:
            child = location.location
            if type(child) is NameLoc:
                return Origin(location.desc.data, (child.desc.data,))
            names = _names_in(child) if type(child) is FusedLoc else ()
            return Origin(location.desc.data, names, child if type(child) is FileLineColLoc else None)
        if type(location) is FileLineColLoc:
            return Origin(line=location)
        if type(location) is FusedLoc:
            origins = [Origin.of(part) for part in _parts(location)]
            named = next((origin for origin in origins if origin.node is not None), Origin())
            return named._replace(line=next((origin.line for origin in origins if origin.line), None))
        return Origin()

    def _marked_values(self) -> Iterator[tuple[str, str]]:
        """Each value's name with a mark, which is the position of an empty name and otherwise "".

        Upstream MLIR drops repeats from `fused[…]`, so empty names have to differ.
        """
        is_fused = len(self.values) > 1
        return ((value, str(i) if is_fused and not value else "") for i, value in enumerate(self.values))

    def location(self) -> LocationAttr:
        """The builtin location that holds these parts. The inverse of `of`."""
        if self.node is None and not self.values:
            return self.line or UNKNOWN_LOCATION
        if len(self.values) == 1 and self.line is None:
            return _named(self.node or "", _named(self.values[0]))
        values = [_named(value, _named(mark) if mark else _NONE) for value, mark in self._marked_values()]
        child = _fused(values) if len(values) > 1 else next(iter(values), _NONE)
        names = _named(self.node or "", child)
        return names if self.line is None else _fused((names, self.line))

    def names_text(self) -> str:
        """The names as MLIR spells them inside `loc(…)`; empty when there are none."""
        if self.node is None:
            return ""
        if not self.values:
            return quote(self.node)
        values = ", ".join(quote(value) + (mark and f'("{mark}")') for value, mark in self._marked_values())
        return f"{quote(self.node)}({values if len(self.values) == 1 else f'fused[{values}]'})"


def source_name(op: Operation) -> str:
    """The best name for `op` in a report: its node, first value, SSA name or line."""
    node, values, line = Origin.of(op.location)
    if name := node or next((value for value in values if value), None):
        return name
    if op.results and op.results[0].name_hint:
        return f"%{op.results[0].name_hint}"
    return f"line {line.line.data}" if line else op.name


class SourceNode(NamedTuple):
    """A node as an error names it: by its own name, or else by a value that it gives."""

    op_type: str
    name: str | None
    output: str

    def __str__(self) -> str:
        which = f"node '{self.name}'" if self.name else f"the node that gives '{self.output}'"
        return f"{self.op_type} ({which})"


def describe_op(op: Operation) -> str:
    """The op as an error message names it."""
    node, values, _ = Origin.of(op.location)
    value = next(filter(None, values), "")
    name = op.op_name.data if isinstance(op, UnregisteredOp) else op.name
    return str(SourceNode(name, node, value)) if node or value else name
