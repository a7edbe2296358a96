"""ONNX's textual syntax, through ONNX's own parser and printer."""

import re
from importlib import import_module
from typing import Any

from ...dialects.npu.support.errors import FileError, SourceError
from ...dialects.npu.support.limits import MAX_NESTING
from .protos import pb
from .tensors import TensorReader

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


def text_form(model: pb.ModelProto) -> str:
    """The model as text. Raises FileError if the syntax can't hold it, rather than change a number."""
    text: str = import_module("onnx.printer").to_text(model)
    try:
        same = _meaning(parse_text_form(text, "")) == _meaning(model)
    except FileError:
        same = False
    if not same:
        raise FileError("ONNX's textual syntax can't hold this model exactly; write .onnx or .mlir instead")
    return text + "\n"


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
