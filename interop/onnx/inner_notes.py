"""The notes of the nodes that one op stands for, such as the Unsqueezes of a Pack."""

from collections.abc import Iterable

from xdsl.dialects.builtin import DictionaryAttr
from xdsl.ir import Attribute, Operation

from ...dialects.npu.core.graphs import ops_in
from ...dialects.npu.ops.common import hints
from ...dialects.npu.support.locations import Origin
from . import notes
from .graph_names import graphs_under
from .protos import pb
from .value_notes import write_value_notes

INNER_NOTES = "onnx.inner_notes"
"""On such an op: the attributes of each op that it absorbed, by the name of that op's result."""


def keep_inner_notes(op: Operation, absorbed: Iterable[Operation]) -> None:
    """Put the notes of the `absorbed` ops on `op`."""
    kept: dict[str, Attribute] = {}
    for inner in absorbed:
        if inner.attributes and (names := Origin.of(inner.location).values):
            kept[names[0]] = DictionaryAttr(dict(inner.attributes))
    if kept:
        op.attributes[INNER_NOTES] = DictionaryAttr(kept)


def write_inner_notes(main: pb.GraphProto, function: Operation) -> None:
    """Give the absorbed nodes that are spelled out again in `main` their notes."""
    kept: dict[str, Attribute] = {}
    for op in ops_in(function):
        if INNER_NOTES in op.attributes:
            kept |= notes.entries_of(op.attributes[INNER_NOTES])
    for graph in graphs_under(main) if kept else ():
        for node in graph.node:
            if node.output and node.output[0] in kept and not node.device_configurations:
                notes.write_notes(node, notes.NODE, notes.entries_of(kept[node.output[0]]))
        for info in (info for info in graph.value_info if info.name in kept):
            listed = notes.entries_of(kept[info.name]).get(hints.VALUE_NOTES)
            write_value_notes(info, hints.notes_in(listed, 1)[0])
