"""Weights whose elements a model lists as protobuf numbers. They too stay in the file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

import numpy as np

from ...dialects.npu.dtypes import Array, DType
from ...dialects.npu.support.errors import FileError
from ...dialects.npu.tensors.data import CHUNK_BYTES, TensorData, WeightsFile
from .protos import pb


class ListField(NamedTuple):
    """A repeated field of numbers: its NumPy type, and a number's bytes in the file, or 0 for a varint."""

    message: type[pb.TensorProto | pb.AttributeProto]
    name: str
    number: int
    held: str
    width: int


FLOAT_DATA = ListField(pb.TensorProto, "float_data", 4, "<f4", 4)
INT32_DATA = ListField(pb.TensorProto, "int32_data", 5, "<i4", 0)
INT64_DATA = ListField(pb.TensorProto, "int64_data", 7, "<i8", 0)
DOUBLE_DATA = ListField(pb.TensorProto, "double_data", 10, "<f8", 8)
UINT64_DATA = ListField(pb.TensorProto, "uint64_data", 11, "<u8", 0)
FLOATS = ListField(pb.AttributeProto, "floats", 7, "<f4", 4)
INTS = ListField(pb.AttributeProto, "ints", 8, "<i8", 0)

_TYPED_FIELDS = {
    "f32": (FLOAT_DATA, "<f4"),
    "complex<f32>": (FLOAT_DATA, "<f4"),
    "f64": (DOUBLE_DATA, "<f8"),
    "complex<f64>": (DOUBLE_DATA, "<f8"),
    "i64": (INT64_DATA, "<i8"),
    "ui32": (UINT64_DATA, "<u4"),
    "ui64": (UINT64_DATA, "<u8"),
}


def typed_field(dtype: DType) -> tuple[ListField, str]:
    """The field in which a tensor lists elements of `dtype`, and the NumPy type of a number as raw data.

    Most types keep their bits in int32_data.
    """
    return _TYPED_FIELDS.get(dtype.name, (INT32_DATA, f"<u{max(dtype.bits // 8, 1)}"))


def numbers_in(message: pb.TensorProto | pb.AttributeProto, field: ListField) -> Array:
    """The numbers that `message` lists in `field`."""
    return np.array(getattr(message, field.name), field.held)


class Block(NamedTuple):
    """Whole numbers in the file. With `header` before them, those bytes are a message that lists them."""

    header: bytes
    start: int
    end: int
    numbers: int


@dataclass(frozen=True)
class Listing:
    """Where the numbers of one field lie in the file, and the NumPy type of each as raw data."""

    field: ListField
    layout: str
    blocks: Sequence[Block]

    @property
    def nbytes(self) -> int:
        """The length of the raw data."""
        return sum(block.numbers for block in self.blocks) * np.dtype(self.layout).itemsize


class ListedData(TensorData):
    """A weight that is decoded from its listing, a block at a time, whenever it is read."""

    def __init__(self, dtype: DType, shape: Sequence[int], file: WeightsFile, listing: Listing) -> None:
        super().__init__(dtype, shape)
        self._file = file
        self._listing = listing

    def chunks(self) -> Iterator[bytes]:
        # A block may end between the two numbers of a complex element.
        pending = bytearray()
        for block in self._listing.blocks:
            pending += self._raw(block)
            while len(pending) >= CHUNK_BYTES:
                yield bytes(pending[:CHUNK_BYTES])
                del pending[:CHUNK_BYTES]
        if pending:
            yield bytes(pending)

    def _raw(self, block: Block) -> bytes:
        field = self._listing.field
        try:
            message = field.message.FromString(block.header + self._file.read(block.start, block.end))
        except import_module("google.protobuf.message").DecodeError:
            raise FileError(
                f"the numbers from byte {block.start} of '{self._file.name}' are damaged"
            ) from None
        return numbers_in(message, field).astype(self._listing.layout, copy=False).tobytes()
