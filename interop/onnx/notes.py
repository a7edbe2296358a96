"""Doc strings, metadata and other fields that mean nothing to the dialect, kept as `onnx.…` attributes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Attribute

from ...dialects.npu.core.fields import IntProperty, int_attr
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.text import text_of

_Message = TypeVar("_Message")

VALUE_NOTES = "onnx.value_info"
"""On an op: the notes of each of its results."""
SUBGRAPH_INPUTS = "onnx.inputs"
"""On a region's terminator, like the other notes about its graph: the names of the graph's inputs."""

COMMON = ("doc_string", "metadata_props")
NODE = (*COMMON, "device_configurations")
GRAPH = ("name", *COMMON, "quantization_annotation")
MODEL = (
    *("ir_version", "producer_name", "producer_version", "domain", "model_version"),
    *(*COMMON, "training_info", "configuration"),
)


def strings_attr(texts: Iterable[str | bytes]) -> Attribute:
    """An array of strings. Bytes that aren't UTF-8 become replacement characters."""
    return ArrayAttr(StringAttr(t if isinstance(t, str) else t.decode(errors="replace")) for t in texts)


def items_of(attribute: Attribute | None) -> Sequence[Attribute]:
    """The items of an array attribute, and none for any other attribute."""
    return cast(ArrayAttr[Attribute], attribute).data if isinstance(attribute, ArrayAttr) else ()


def strings_of(attribute: Attribute | None) -> list[str]:
    """The strings in an array attribute, with "" for an item that is no string."""
    return [text_of(item) or "" for item in items_of(attribute)]


def from_hex(message_class: Callable[[], _Message], text: str) -> _Message:
    """The protobuf message that `text` serialises in hex. Raises NpuError if it holds none."""
    message: Any = message_class()
    try:
        message.MergeFromString(bytes.fromhex(text))
    except Exception:  # Protobuf's own errors have no common base.
        raise NpuError(f'"{text[:40]}" is not a serialised {type(message).__name__}') from None
    return message


def read_notes(message: Any, fields: Sequence[str]) -> dict[str, Attribute]:
    """An `onnx.FIELD` attribute for each of the `fields` that is set in the protobuf `message`."""
    notes: dict[str, Attribute] = {}
    for field in fields:
        value = getattr(message, field)
        if not value:
            continue
        if isinstance(value, int):
            note = int_attr(value)
        elif isinstance(value, str | bytes):
            (note,) = items_of(strings_attr([value]))
        elif field == "metadata_props":
            note = ArrayAttr(strings_attr((entry.key, entry.value)) for entry in value)
        else:
            note = strings_attr(entry.SerializeToString().hex() for entry in value)
        notes[f"onnx.{field}"] = note
    return notes


def write_notes(message: Any, fields: Sequence[str], attributes: Mapping[str, Attribute]) -> None:
    """Set the `fields` of the protobuf `message` from `attributes`. The inverse of `read_notes`."""
    for field in fields if attributes else ():
        if (note := attributes.get(f"onnx.{field}")) is None:
            continue
        target = getattr(message, field)
        try:
            if isinstance(target, str):
                setattr(message, field, text_of(note))
            elif isinstance(target, int):
                setattr(message, field, IntProperty().decode(note))
            elif field == "metadata_props":
                for key, value in map(strings_of, items_of(note)):
                    target.add(key=key, value=value)
            else:
                for entry in strings_of(note):
                    from_hex(target.add, entry)
        except (TypeError, ValueError):
            raise NpuError(f"the attribute 'onnx.{field}' is malformed: {note}") from None
