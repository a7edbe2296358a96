"""Shapes that a model declares and nothing proves. They are kept beside the types, for export alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation

from ...core.graphs import DECLARED_TYPE

VALUE_NOTES = "onnx.value_info"
"""On an op: a dictionary of notes for each of its results."""
INPUT_NOTES = "onnx.input_info"
"""On a region's terminator: a dictionary of notes for each of the region's arguments."""
OUTPUT_NOTES = "onnx.output_info"
"""On a region's terminator: a dictionary of notes for each value that it yields."""

Notes = Mapping[str, Attribute]
NotesAttr = ArrayAttr[DictionaryAttr]
_LISTS = (VALUE_NOTES, INPUT_NOTES, OUTPUT_NOTES)


def notes_in(listed: Attribute | None, length: int = 0) -> list[Notes]:
    """The dictionaries of an array attribute, with empty ones added to make up `length`."""
    items = cast("ArrayAttr[Attribute]", listed).data if isinstance(listed, ArrayAttr) else ()
    found: list[Notes] = [item.data if isinstance(item, DictionaryAttr) else {} for item in items]
    return found + [dict[str, Attribute]()] * (length - len(found))


def notes_attr(notes: Sequence[Notes]) -> NotesAttr:
    """The array attribute for one dictionary of notes for each value."""
    return ArrayAttr(DictionaryAttr(dict(entry)) for entry in notes)


def hints_on(op: Operation) -> Iterator[Attribute]:
    """The declared types that `op` holds as hints. A function holds those of its results."""
    lists = [op.res_attrs] if isinstance(op, FuncOp) else map(op.attributes.get, _LISTS)
    return (entry[DECLARED_TYPE] for listed in lists for entry in notes_in(listed) if DECLARED_TYPE in entry)


def change_hints(op: Operation, change: Callable[[Attribute], Attribute]) -> None:
    """Replace each hint on `op` with what `change` returns for it."""

    def changed(listed: Attribute) -> NotesAttr:
        entries = [dict(entry) for entry in notes_in(listed)]
        for entry in entries:
            if DECLARED_TYPE in entry:
                entry[DECLARED_TYPE] = change(entry[DECLARED_TYPE])
        return notes_attr(entries)

    if isinstance(op, FuncOp) and op.res_attrs is not None:
        op.res_attrs = changed(op.res_attrs)
    for key in _LISTS if op.attributes else ():
        if key in op.attributes:
            op.attributes[key] = changed(op.attributes[key])
