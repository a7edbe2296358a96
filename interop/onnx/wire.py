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
_VARINT, _FIXED_64, _LENGTH_DELIMITED, _FIXED_32 = 0, 1, 2, 5

_TOWARDS_TENSORS: Mapping[str, Mapping[int, str]] = {
    "model": {GRAPH: "graph"},
    "graph": {1: "node", INITIALIZER: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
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
    start: int
    payload: int
    end: int
    value: int


class _Scanner:
    """Copies protobuf messages out of a file, without the bytes of large tensors."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)

    def _fields(self, position: int, end: int) -> Iterator[_Field]:
        """The numbers and the large fields of a message. No other holds a weight or its type."""
        while position < end:
            head = self._read(position, position + 20)
            tag, used = _decode(head, 0, position)
            kind, value, length = tag & 7, 0, 0
            if kind in (_VARINT, _LENGTH_DELIMITED):
                value, used = _decode(head, used, position)
                length = value if kind == _LENGTH_DELIMITED else 0
            elif kind in (_FIXED_32, _FIXED_64):
                length = 4 if kind == _FIXED_32 else 8
            else:
                raise _malformed(position)
            stop = position + used + length
            if stop > end:
                raise _malformed(position)
            if kind == _VARINT or length > INLINE_BYTES:
                yield _Field(tag >> 3, position, position + used, stop, value)
            position = stop

    def message(self, kind: str, start: int, end: int, depth: int) -> bytes:
        """The bytes of the message of this `kind`, with each large tensor's data replaced by its place."""
        # A subgraph lies in an attribute of a node of a graph.
        if kind == "graph" and depth // 3 > MAX_ONNX_NESTING:
            raise LimitError(f"its subgraphs nest deeper than the limit of {MAX_ONNX_NESTING}")
        if kind == "tensor":
            return self._tensor(start, end)
        parts: list[bytes] = []
        for field in self._fields(start, end):
            if field.end > field.payload and (inner := _TOWARDS_TENSORS[kind].get(field.number)):
                body = self.message(inner, field.payload, field.end, depth + 1)
                parts += self._read(start, field.start), field_header(field.number, len(body)), body
                start = field.end
        return b"".join((*parts, self._read(start, end)))

    def _tensor(self, start: int, end: int) -> bytes:
        fields = list(self._fields(start, end))
        code = next((field.value for field in reversed(fields) if field.number == _DATA_TYPE), 0)
        large = [f for f in fields if f.end > f.payload and f.number in (RAW_DATA, _PACKED_FLOATS.get(code))]
        if code not in BY_CODE or len(large) != 1:
            return self._read(start, end)
        (data,) = large
        place = pb.StringStringEntryProto(
            key=IN_MODEL_FILE, value=f"{data.payload} {data.end - data.payload}"
        )
        note = field_header(_EXTERNAL_DATA, place.ByteSize()) + place.SerializeToString()
        return self._read(start, data.start) + self._read(data.end, end) + note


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
