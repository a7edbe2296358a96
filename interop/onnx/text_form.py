"""ONNX's textual syntax, through ONNX's own parser and printer."""

import re
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from ...dialects.npu.support.errors import FileError, SourceError
from ...dialects.npu.support.limits import MAX_NESTING
from .protos import pb
from .tensors import TensorReader
from .walking import nested

_DATA_FIELDS = frozenset({"sparse_initializer", "sparse_tensor", "sparse_tensors", "tensors", "graphs"})
_DESCRIBING_FIELDS = frozenset(
    {"doc_string", "metadata_props", "denotation", "quantization_annotation", "training_info"}
    | {"configuration", "device_configurations"}
)
_POSITION = re.compile(r"\(line: (\d+) column: (\d+)\)")
_BRACKETS = re.compile(r'"(?:[^"\\]|\\.)*+"?|#[^\n]*|([(<{\[])|((?<!=)>|[)}\]])')


def parse_text_form(text: str, name: str) -> pb.ModelProto:
    """The model that `text` spells. `name` is the file that an error names."""
    _refuse_deep_nesting(text, name)
    try:
        return import_module("onnx.parser").parse_model(text)
    except Exception as error:  # Besides ParseError, ONNX's C++ side raises ValueError, IndexError and more.
        detail: Any = error.args[0] if error.args else error
        message = detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)
        lines = message.splitlines() or [""]
        if (place := _POSITION.search(lines[0])) is None:
            raise FileError(f"it is not a model in ONNX's textual syntax: {lines[-1]}") from None
        *before, line = text.split("\n")[: int(place[1])]
        # The parser counts columns in bytes.
        column = len(line.encode()[: int(place[2]) - 1].decode(errors="ignore"))
        position = sum(len(line) + 1 for line in before) + column
        raise SourceError(lines[-1], name, text, position) from None


def _refuse_deep_nesting(text: str, name: str) -> None:
    """Raise before ONNX's parser does: it recurses in C++, where running out of stack ends the process."""
    depth = 0
    for match in _BRACKETS.finditer(text):
        depth += bool(match[1]) - bool(match[2])
        if depth > 2 * MAX_NESTING:
            raise SourceError(
                f"brackets nest deeper than the limit of {2 * MAX_NESTING}", name, text, match.start()
            )


def text_form(model: pb.ModelProto, dropped: list[str]) -> str:
    """The model as text. Raises FileError if the syntax can't hold it, rather than change a number.

    A note is added to `dropped` if the text lacks fields that no result depends on.
    """
    text: str = import_module("onnx.printer").to_text(model)
    try:
        parsed = parse_text_form(text, "")
        lost = _field_counts(model) - _field_counts(parsed)
        same = _meaning(parsed) == _meaning(model) and _DATA_FIELDS.isdisjoint(lost)
    except FileError:
        same, lost = False, Counter[str]()
    if not same:
        raise FileError("ONNX's textual syntax can't hold this model exactly; write .onnx or .mlir instead")
    if described := sorted(_DESCRIBING_FIELDS.intersection(lost)):
        dropped.append(f"ONNX's textual syntax dropped some of: {', '.join(described)}; .onnx keeps them")
    return text + "\n"


def _field_counts(model: pb.ModelProto) -> Counter[str]:
    """How often a field of each name is set, and not empty, anywhere in `model`."""
    messages: Iterator[Any] = nested(object, [model])
    return Counter(field.name for message in messages for field, value in message.ListFields() if value)


def _meaning(model: pb.ModelProto) -> list[object]:
    """The nodes, attributes and tensors of `model`, in a form that ignores how they are stored."""
    reader = TensorReader(None)
    found: list[object] = []

    def add_tensor(tensor: pb.TensorProto) -> None:
        data = reader.read(tensor)
        found.append(
            list(tensor.string_data) if data is None else (data.dtype, data.shape, b"".join(data.chunks()))
        )

    graphs = [model.graph]
    for graph in graphs:
        for tensor in graph.initializer:
            add_tensor(tensor)
        for node in graph.node:
            found.append((node.op_type, list(node.input), list(node.output)))
            for attribute in node.attribute:
                floats = str([attribute.f, *attribute.floats])
                found.append((attribute.i, attribute.s, list(attribute.ints), floats))
                graphs += [attribute.g] if attribute.HasField("g") else []
                add_tensor(attribute.t)
    return found
