"""Protobuf's wire format, as far as is needed to leave weights in the file and to stream them out."""

from collections.abc import Iterator, Mapping
from typing import BinaryIO, NamedTuple

from ...dialects.npu.dtypes import BY_CODE, F32, F64
from ...dialects.npu.support.errors import FileError, LimitError
from ...dialects.npu.support.limits import MAX_ONNX_NESTING
from ...dialects.npu.tensors.data import INLINE_BYTES
from .protos import pb

IN_MODEL_FILE = "npu.range"
"""The external_data key under which `without_weights` notes where a tensor's bytes are."""

GRAPH, INITIALIZER, RAW_DATA = 7, 5, 9
_LFS_POINTER = b"version https://git-lfs"
_DATA_TYPE, _EXTERNAL_DATA = 2, 13
# Packed floats have the same bytes as raw data.
_PACKED_FLOATS = {F32.code: 4, F64.code: 10}
_VARINT, _FIXED_64, _LENGTH_DELIMITED, _START_GROUP, _END_GROUP, _FIXED_32 = range(6)

_TOWARDS_TENSORS: Mapping[str, Mapping[int, str]] = {
    "model": {GRAPH: "graph"},
    "graph": {1: "node", INITIALIZER: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 11: "graph"},
}


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes((*encoded, number))


def field_header(number: int, length: int) -> bytes:
    """What precedes `length` bytes of a message or bytes field."""
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(length)


class _Field(NamedTuple):
    """A field in the file: where its tag and its payload start, where it ends, and its value or length."""

    number: int
    kind: int
    start: int
    payload: int
    end: int
    value: int

    @property
    def is_large(self) -> bool:
        return self.end - self.payload > INLINE_BYTES


class _Scanner:
    """Copies protobuf messages out of a file, without the bytes of large tensors."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)

    def _fields(self, position: int, end: int) -> Iterator[_Field]:
        """The fields of a message. ONNX has no groups, so any group is passed over with all that it holds."""
        open_groups = 0
        while position < end:
            head = self._read(position, position + 20)
            tag, used = _decode(head, 0, position)
            kind, value, length = tag & 7, 0, 0
            if kind in (_VARINT, _LENGTH_DELIMITED):
                value, used = _decode(head, used, position)
                length = value if kind == _LENGTH_DELIMITED else 0
            elif kind in (_FIXED_32, _FIXED_64):
                length = 4 if kind == _FIXED_32 else 8
            elif kind == _START_GROUP or (kind == _END_GROUP and open_groups):
                open_groups += 1 if kind == _START_GROUP else -1
            else:
                raise _malformed(position)
            stop = position + used + length
            if stop > end:
                raise _malformed(position)
            if not open_groups and kind != _END_GROUP:
                yield _Field(tag >> 3, kind, position, position + used, stop, value)
            position = stop

    def message(self, kind: str, start: int, end: int, depth: int) -> bytes:
        """The bytes of the message of this `kind`, with each large tensor's data replaced by its place."""
        # A subgraph lies in an attribute of a node of a graph.
        if kind == "graph" and depth // 3 > MAX_ONNX_NESTING:
            raise LimitError(f"its subgraphs nest deeper than the limit of {MAX_ONNX_NESTING}")
        if kind == "tensor":
            return self._tensor(start, end)
        towards = _TOWARDS_TENSORS[kind]
        fields = [f for f in self._fields(start, end) if f.number in towards and f.kind == _LENGTH_DELIMITED]
        # The pieces of an attribute's tensor are merged by the parser, so one piece tells nothing.
        if kind == "attribute" and sum(towards[field.number] == "tensor" for field in fields) > 1:
            return self._read(start, end)
        parts: list[bytes] = []
        for field in fields:
            if field.is_large:
                body = self.message(towards[field.number], field.payload, field.end, depth + 1)
                parts += self._read(start, field.start), field_header(field.number, len(body)), body
                start = field.end
        return b"".join((*parts, self._read(start, end)))

    def _tensor(self, start: int, end: int) -> bytes:
        """The tensor without its elements if those are one large run of bytes, and otherwise whole."""
        code, pieces = 0, list[_Field]()
        for field in self._fields(start, end):
            if field.number == _DATA_TYPE and field.kind == _VARINT:
                code = field.value
            elif field.number == RAW_DATA and field.kind == _LENGTH_DELIMITED:
                pieces.append(field)
            elif field.number in _PACKED_FLOATS.values():
                if field.kind != _LENGTH_DELIMITED:
                    return self._read(start, end)
                pieces.append(field)
        numbers = [piece.number for piece in pieces]
        # Of several raw_data the last counts, whereas the pieces of a packed field add up.
        is_one_run = set(numbers) == {RAW_DATA} or numbers == [_PACKED_FLOATS.get(code)]
        if code not in BY_CODE or not is_one_run or not (data := pieces[-1]).is_large:
            return self._read(start, end)
        parts: list[bytes] = []
        for piece in pieces:
            parts.append(self._read(start, piece.start))
            start = piece.end
        place = pb.StringStringEntryProto(key=IN_MODEL_FILE, value=f"{data.payload} {data.value}")
        note = field_header(_EXTERNAL_DATA, place.ByteSize()) + place.SerializeToString()
        return b"".join((*parts, self._read(start, end), note))


def _decode(head: bytes, index: int, position: int) -> tuple[int, int]:
    """The varint at `index` of `head`, and the index after it. `position` places an error in the file."""
    value = shift = 0
    for byte in head[index : index + 10]:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, index + shift // 7
    raise _malformed(position)


def _malformed(position: int) -> FileError:
    return FileError(f"it is not an ONNX model, or is cut short: the field at byte {position} is malformed")


def without_weights(file: BinaryIO, size: int) -> bytes:
    """The serialised model, with each large tensor's bytes replaced by their place in the file."""
    file.seek(0)
    if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
        raise FileError("it is a Git LFS pointer, not the model itself; fetch that with 'git lfs pull'")
    return _Scanner(file).message("model", 0, size, 0)
