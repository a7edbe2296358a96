"""What a ValueInfoProto says beyond the true type of its value: texts, denotations and a declared shape."""

from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Operation

from ...dialects.npu.core.graphs import DECLARED_TYPE
from ...dialects.npu.ops.common import hints
from ...dialects.npu.support.text import text_of
from ...dialects.npu.tensors.types import spec_of
from . import notes
from .protos import pb
from .value_types import read_hint, tensor_in, write_type

_DIM_DENOTATIONS = "onnx.dim_denotations"


def read_value_notes(info: pb.ValueInfoProto | None, proven: Attribute | None = None) -> dict[str, Attribute]:
    """The notes in `info`. Its shape is among them, as a hint, if the `proven` type leaves a size open."""
    if info is None:
        return {}
    found = notes.read_notes(info, notes.COMMON) | notes.read_notes(info.type, ("denotation",))
    if any(denotations := [dim.denotation for dim in tensor_in(info.type).tensor_type.shape.dim]):
        found[_DIM_DENOTATIONS] = notes.strings_attr(denotations)
    if proven is not None and _is_open(proven):
        declared = read_hint(info.type)
        if spec_of(declared).shape not in (None, spec_of(proven).shape):
            found[DECLARED_TYPE] = declared
    return found


def keep_value_notes(op: Operation, key: str, entries: Sequence[hints.Notes]) -> None:
    """Put the notes of several values on `op`, unless there are none."""
    if any(entries):
        op.attributes[key] = hints.notes_attr(entries)


def drop_needless_hints(function: Operation) -> None:
    """Drop the hints on the inputs and outputs of regions whose every size has been inferred since."""
    for end in (block.last_op for block in function.walk_blocks()):
        if end is None or end.parent is None:
            continue
        for key, values in ((hints.INPUT_NOTES, end.parent.args), (hints.OUTPUT_NOTES, end.operands)):
            entries = [dict(entry) for entry in hints.notes_in(end.attributes.pop(key, None))]
            for entry, value in zip(entries, values):
                if not _is_open(value.type):
                    entry.pop(DECLARED_TYPE, None)
            keep_value_notes(end, key, entries)


def _is_open(proven: Attribute) -> bool:
    """Whether the rank or a size is unknown."""
    shape = spec_of(proven).shape
    return shape is None or None in shape


def write_value_notes(info: pb.ValueInfoProto, entry: hints.Notes) -> None:
    """Add the notes in `entry` to `info`, which holds its true type already."""
    notes.write_notes(info, notes.COMMON, entry)
    if isinstance(denotation := entry.get("onnx.denotation"), StringAttr):
        info.type.denotation = text_of(denotation) or ""
    if not tensor_in(info.type).HasField("tensor_type"):
        return
    tensor = tensor_in(info.type).tensor_type
    if (hint := entry.get(DECLARED_TYPE)) is not None and spec_of(hint).shape is not None:
        _fill_in(tensor, write_type(hint).tensor_type.shape)
    denotations = notes.strings_of(entry.get(_DIM_DENOTATIONS))
    for dim, text in zip(tensor.shape.dim, denotations if len(denotations) == len(tensor.shape.dim) else ()):
        if text:
            dim.denotation = text


def write_interface_notes(graph: pb.GraphProto, terminator: Operation) -> None:
    """Add the notes that a region's `terminator` holds to the inputs and outputs of its `graph`."""
    for key, infos in ((hints.INPUT_NOTES, graph.input), (hints.OUTPUT_NOTES, graph.output)):
        entries = hints.notes_in(terminator.attributes.get(key))
        for info, entry in zip(infos, entries if len(entries) == len(infos) else ()):
            write_value_notes(info, entry)


def _fill_in(tensor: pb.TypeProto.Tensor, declared: pb.TensorShapeProto) -> None:
    """Give `tensor` the `declared` rank and sizes that it lacks, unless what it has contradicts them."""
    if not tensor.HasField("shape"):
        tensor.shape.CopyFrom(declared)
        tensor.shape.SetInParent()
    elif len(tensor.shape.dim) == len(declared.dim) and _agree(zip(tensor.shape.dim, declared.dim)):
        for dim, said in zip(tensor.shape.dim, declared.dim):
            if dim.WhichOneof("value") is None:
                dim.MergeFrom(said)


def _agree(pairs: Iterable[tuple[pb.TensorShapeProto.Dimension, pb.TensorShapeProto.Dimension]]) -> bool:
    return all(
        a.dim_value == b.dim_value for a, b in pairs if a.HasField("dim_value") and b.HasField("dim_value")
    )
