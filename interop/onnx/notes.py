"""Doc strings, metadata and other fields that mean nothing to the dialect, kept as `onnx.…` attributes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr
from xdsl.ir import Attribute

from ...dialects.npu.core.fields import IntProperty, int_attr
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.text import text_of
from .protos import pb

_Message = TypeVar("_Message")

SUBGRAPH_INPUTS = "onnx.inputs"
"""On a region's terminator, like the other notes about its graph: the names of the graph's inputs."""
SUBGRAPH_OUTPUTS = "onnx.outputs"
"""On the terminator of an opaque op's region: the names of the graph's outputs."""
SUBGRAPH_DEFAULTS = "onnx.defaults"
"""On the terminator of an opaque op's region: the initializers that are defaults of the graph's inputs."""
ATTRIBUTE_NOTES = "onnx.attributes"
"""On an op: by the name of each attribute of its node, its doc string and the notes of its tensor."""
DROPPED = "onnx.dropped"
"""On the module: what import had no place for, which export tells the user."""

COMMON = ("doc_string", "metadata_props")
NODE = (*COMMON, "device_configurations", "attribute")
TRAINING = ("training_info", "functions")
"""Of a model. Calls are inlined everywhere else, so its functions are kept for the training graphs alone."""
GRAPH = ("name", *COMMON, "quantization_annotation")
MODEL = (
    *("ir_version", "producer_name", "producer_version", "domain", "model_version"),
    *(*COMMON, "configuration"),
)
_TENSOR = "tensor"


def strings_attr(texts: Iterable[str | bytes]) -> Attribute:
    """An array of strings. Bytes that aren't UTF-8 become replacement characters."""
    return ArrayAttr(StringAttr(t if isinstance(t, str) else t.decode(errors="replace")) for t in texts)


def items_of(attribute: Attribute | None) -> Sequence[Attribute]:
    """The items of an array attribute, and none for any other attribute."""
    return cast("ArrayAttr[Attribute]", attribute).data if isinstance(attribute, ArrayAttr) else ()


def entries_of(attribute: Attribute | None) -> Mapping[str, Attribute]:
    """The entries of a dictionary attribute, and none for any other attribute."""
    return attribute.data if isinstance(attribute, DictionaryAttr) else {}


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
        if field == "attribute":
            notes |= _read_attribute_notes(message)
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
        if field == "attribute":
            _write_attribute_notes(message, entries_of(attributes.get(ATTRIBUTE_NOTES)))
        if field == "attribute" or (note := attributes.get(f"onnx.{field}")) is None:
            continue
        target = getattr(message, field)
        try:
            if isinstance(target, str):
                setattr(message, field, text_of(note))
            elif isinstance(target, int):
                setattr(message, field, IntProperty().decode(note))
            elif field == "metadata_props":
                del target[:]
                for key, value in map(strings_of, items_of(note)):
                    target.add(key=key, value=value)
            else:
                for entry in strings_of(note):
                    from_hex(target.add, entry)
        except (TypeError, ValueError):
            raise NpuError(f"the attribute 'onnx.{field}' is malformed: {note}") from None


def _read_attribute_notes(node: pb.NodeProto) -> dict[str, Attribute]:
    found: dict[str, Attribute] = {}
    for attribute in node.attribute:
        entry = read_notes(attribute, ("doc_string",)) if attribute.doc_string else {}
        if attribute.HasField("t"):
            # The tensor of a Constant goes by the name of the node's output.
            fields = COMMON if node.op_type == "Constant" else ("name", *COMMON)
            if of_tensor := read_notes(attribute.t, fields):
                entry[_TENSOR] = DictionaryAttr(of_tensor)
        if entry:
            found[attribute.name] = DictionaryAttr(entry)
    return {ATTRIBUTE_NOTES: DictionaryAttr(found)} if found else {}


def _write_attribute_notes(node: pb.NodeProto, by_name: Mapping[str, Attribute]) -> None:
    for attribute in node.attribute if by_name else ():
        entry = entries_of(by_name.get(attribute.name))
        write_notes(attribute, ("doc_string",), entry)
        if attribute.HasField("t"):
            write_notes(attribute.t, ("name", *COMMON), entries_of(entry.get(_TENSOR)))


def note_dropped(module_attributes: dict[str, Attribute], texts: Iterable[str]) -> None:
    """Add to what export will tell the user that import dropped."""
    if listed := [*strings_of(module_attributes.get(DROPPED)), *texts]:
        module_attributes[DROPPED] = strings_attr(listed)


def note_unknown_fields(model: pb.ModelProto, module_attributes: dict[str, Attribute]) -> None:
    """Note it if `model` has fields of a later ONNX. Finding that out removes them from `model`."""
    size = model.ByteSize()
    model.DiscardUnknownFields()
    if model.ByteSize() != size:
        note_dropped(module_attributes, ["fields that the installed onnx package doesn't know were dropped"])
