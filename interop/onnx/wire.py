"""Protobuf's wire format, as far as is needed to leave weights in the file and to stream them out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from ...dialects.npu.dtypes import BY_CODE, F32, I64, DType
from ...dialects.npu.support.errors import FileError, LimitError
from ...dialects.npu.support.limits import MAX_ONNX_NESTING
from ...dialects.npu.tensors.data import INLINE_BYTES
from . import listings
from .listings import Block, ListField, Listing
from .protos import pb

IN_MODEL_FILE = "npu.range"
"""The external_data key under which `without_weights` notes where a tensor's bytes are."""

LISTED = "npu.listing"
"""The key under which it names the listing of a tensor's numbers instead."""

GRAPH, INITIALIZER, RAW_DATA = 7, 5, 9
_LFS_POINTER = b"version https://git-lfs"
_DIMS, _DATA_TYPE, _EXTERNAL_DATA = 1, 2, 13
_NAME, _TENSOR, _TYPE = 1, 5, 20
_OP_TYPE, _DOMAIN = 4, 7
_BLOCK_BYTES = 1 << 18
_VARINT, _FIXED_64, _LENGTH_DELIMITED, _START_GROUP, _END_GROUP, _FIXED_32 = range(6)

_TOWARDS_TENSORS: Mapping[str, Mapping[int, str]] = {
    "model": {GRAPH: "graph"},
    "graph": {1: "node", INITIALIZER: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 11: "graph"},
}

_KIND_OF_WIDTH = {0: _VARINT, 4: _FIXED_32, 8: _FIXED_64}
_LIST_FIELDS: Mapping[str, Sequence[ListField]] = {
    "tensor": (
        listings.FLOAT_DATA,
        listings.INT32_DATA,
        listings.INT64_DATA,
        listings.DOUBLE_DATA,
        listings.UINT64_DATA,
    ),
    "attribute": (listings.FLOATS, listings.INTS),
}
# A list that isn't packed has a tag before each number. Here are the widths of the numbers, by that tag.
_UNPACKED = {
    kind: {field.number << 3 | _KIND_OF_WIDTH[field.width]: field.width for field in fields}
    for kind, fields in _LIST_FIELDS.items()
}
_CONSTANT_LISTS: Mapping[tuple[bytes, int], tuple[ListField, DType]] = {
    (b"value_floats", pb.AttributeProto.FLOATS): (listings.FLOATS, F32),
    (b"value_ints", pb.AttributeProto.INTS): (listings.INTS, I64),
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


def _number_field(number: int, value: int) -> bytes:
    return _varint(number << 3 | _VARINT) + _varint(value)


def _bytes_field(number: int, payload: bytes) -> bytes:
    return field_header(number, len(payload)) + payload


def _note(key: str, value: str) -> bytes:
    """An entry of a tensor's external_data."""
    return _bytes_field(_EXTERNAL_DATA, pb.StringStringEntryProto(key=key, value=value).SerializeToString())


class _Field(NamedTuple):
    """A field in the file: where its tag and its payload start, where it ends, and its value or length.

    Numbers of an unpacked list that follow each other are one field, whose `value` is how many they are.
    """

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
        self.listings: dict[str, Listing] = {}

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)

    def _fields(self, message: str, position: int, end: int) -> Iterator[_Field]:
        """The fields of a message. ONNX has no groups, so any group is passed over with all that it holds."""
        open_groups, unpacked = 0, _UNPACKED.get(message, {})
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
            if tag in unpacked:
                stop, value = self._run(tag, unpacked[tag], stop, end)
            if not open_groups and kind != _END_GROUP:
                yield _Field(tag >> 3, kind, position, position + used, stop, value)
            position = stop

    def _run(self, tag: int, width: int, position: int, end: int) -> tuple[int, int]:
        """Where a run of numbers with this `tag` ends, and how many it has. Its first ends at `position`."""
        numbers, step = 1, 32
        while step <= _BLOCK_BYTES:
            data = np.frombuffer(self._read(position, min(position + step, end)), np.uint8)
            if width:
                ends = np.arange(1 + width, data.size + 1, 1 + width)
            else:
                # A tag and a varint each have one byte below 0x80, which is their last.
                ends = np.flatnonzero(data < 0x80)[1::2] + 1
            bounds = np.concatenate([[0], ends])
            is_same = data[bounds[:-1]] == tag
            taken = is_same.size if is_same.all() else int(is_same.argmin())
            position, numbers, step = position + int(bounds[taken]), numbers + taken, step * 8
            if not taken or taken < is_same.size:
                break
        return position, numbers

    def message(self, kind: str, start: int, end: int, depth: int) -> bytes:
        """The bytes of the message of this `kind`, with each large tensor's data replaced by its place."""
        # A subgraph lies in an attribute of a node of a graph.
        if kind == "graph" and depth // 3 > MAX_ONNX_NESTING:
            raise LimitError(f"its subgraphs nest deeper than the limit of {MAX_ONNX_NESTING}")
        if kind == "tensor":
            return self._tensor(start, end)
        towards = _TOWARDS_TENSORS[kind]
        delimited = [f for f in self._fields(kind, start, end) if f.kind == _LENGTH_DELIMITED]
        fields = [field for field in delimited if field.number in towards]
        is_constant = kind == "node" and len(fields) == 1 and self._is_constant(delimited)
        # The pieces of an attribute's tensor are merged by the parser, so one piece tells nothing.
        if kind == "attribute" and sum(towards[field.number] == "tensor" for field in fields) > 1:
            return self._read(start, end)
        parts: list[bytes] = []
        for field in fields:
            if field.is_large:
                body = self._constant_list(field.payload, field.end) if is_constant else None
                body = body or self.message(towards[field.number], field.payload, field.end, depth + 1)
                parts += self._read(start, field.start), field_header(field.number, len(body)), body
                start = field.end
        return b"".join((*parts, self._read(start, end)))

    def _last(self, fields: Sequence[_Field], number: int) -> bytes:
        """The string in the field of this `number`. Of several, the last counts."""
        found = [field for field in fields if field.number == number and field.kind == _LENGTH_DELIMITED]
        return self._read(found[-1].payload, found[-1].end) if found else b""

    def _is_constant(self, node: Sequence[_Field]) -> bool:
        return self._last(node, _OP_TYPE) == b"Constant" and self._last(node, _DOMAIN) in (b"", b"ai.onnx")

    def _without(self, pieces: Sequence[_Field], start: int, end: int) -> bytes:
        """The bytes of a message but for `pieces`."""
        starts, ends = [start, *(piece.end for piece in pieces)], [*(piece.start for piece in pieces), end]
        return b"".join(map(self._read, starts, ends))

    def _tensor(self, start: int, end: int) -> bytes:
        """The tensor without its elements if those are large and in one field, and otherwise whole."""
        fields = list(self._fields("tensor", start, end))
        if (dtype := BY_CODE.get(_last_number(fields, _DATA_TYPE))) is None:
            return self._read(start, end)
        listed_in, layout = listings.typed_field(dtype)
        raw = [field for field in fields if field.number == RAW_DATA and field.kind == _LENGTH_DELIMITED]
        listed = _pieces_of(listed_in, fields)
        # Of several raw_data the last counts, whereas the pieces of a list add up.
        pieces = raw[-1:] or listed
        if (raw and listed) or sum(piece.end - piece.payload for piece in pieces) <= INLINE_BYTES:
            return self._read(start, end)
        # One packed run of floats has the same bytes as raw data.
        if raw or (listed_in.width and [piece.kind for piece in listed] == [_LENGTH_DELIMITED]):
            note = _note(IN_MODEL_FILE, f"{pieces[0].payload} {pieces[0].value}")
        else:
            note = self._note_listing(self._listing(listed_in, layout, listed))
        return self._without(raw or listed, start, end) + note

    def _constant_list(self, start: int, end: int) -> bytes | None:
        """A Constant's `value_floats` or `value_ints`, as the `value` that means the same. Else None."""
        fields = list(self._fields("attribute", start, end))
        found = _CONSTANT_LISTS.get((self._last(fields, _NAME), _last_number(fields, _TYPE)))
        if found is None or any(field.number == _TENSOR for field in fields):
            return None
        listed_in, dtype = found
        if not (pieces := _pieces_of(listed_in, fields)):
            return None
        listing = self._listing(listed_in, listed_in.held, pieces)
        tensor = _number_field(_DIMS, listing.nbytes * 8 // dtype.bits) + _number_field(
            _DATA_TYPE, dtype.code
        )
        # These follow the attribute's own name and type, and so replace them.
        renamed = _bytes_field(_NAME, b"value") + _number_field(_TYPE, pb.AttributeProto.TENSOR)
        return (
            self._without(pieces, start, end)
            + renamed
            + _bytes_field(_TENSOR, tensor + self._note_listing(listing))
        )

    def _note_listing(self, listing: Listing) -> bytes:
        self.listings[name := str(len(self.listings))] = listing
        return _note(LISTED, name)

    def _listing(self, field: ListField, layout: str, pieces: Sequence[_Field]) -> Listing:
        return Listing(field, layout, [block for piece in pieces for block in self._blocks(field, piece)])

    def _blocks(self, field: ListField, piece: _Field) -> Iterator[Block]:
        """`piece` of a list, cut between its numbers into blocks of bounded length."""
        if piece.kind != _LENGTH_DELIMITED:
            yield Block(b"", piece.start, piece.end, piece.value)
            return
        start = piece.payload
        while start < piece.end:
            length = min(_BLOCK_BYTES, piece.end - start)
            if field.width:
                numbers = length // field.width
                length = numbers * field.width
            else:
                is_last_byte = np.frombuffer(self._read(start, start + length), np.uint8) < 0x80
                numbers = int(np.count_nonzero(is_last_byte))
                length -= int(is_last_byte[::-1].argmax())
            if not numbers:
                raise _malformed(piece.start)
            yield Block(field_header(field.number, length), start, start + length, numbers)
            start += length


def _last_number(fields: Sequence[_Field], number: int) -> int:
    """The integer in the field of this `number`. Of several, the last counts."""
    return next((f.value for f in reversed(fields) if f.number == number and f.kind == _VARINT), 0)


def _pieces_of(listed_in: ListField, fields: Sequence[_Field]) -> list[_Field]:
    """Those of `fields` that hold the numbers of a list, packed or not."""
    kinds = _LENGTH_DELIMITED, _KIND_OF_WIDTH[listed_in.width]
    return [field for field in fields if field.number == listed_in.number and field.kind in kinds]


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


def without_weights(file: BinaryIO, size: int) -> tuple[bytes, Mapping[str, Listing]]:
    """The serialised model, with each large tensor's data replaced by its place, and the listings by name."""
    file.seek(0)
    if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
        raise FileError("it is a Git LFS pointer, not the model itself; fetch that with 'git lfs pull'")
    scanner = _Scanner(file)
    return scanner.message("model", 0, size, 0), scanner.listings
