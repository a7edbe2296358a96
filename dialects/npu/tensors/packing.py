"""Elements to bytes and back. Those of 4 and 2 bits share a byte, the first in its lowest bits."""

from collections.abc import Iterable, Iterator

from ..dtypes import Array, DType
from ..support.lazy_numpy import np


def unpack_bits(packed: Array, bits: int) -> Array:
    """The fields of `bits` bits in the bytes along the last axis of `packed`, each in a byte of its own."""
    per_byte = 8 // bits
    fields = np.empty((*packed.shape[:-1], packed.shape[-1] * per_byte), np.uint8)
    for place in range(per_byte):
        fields[..., place::per_byte] = packed >> (place * bits) & (1 << bits) - 1
    return fields


def to_bytes(array: Array, dtype: DType) -> bytes:
    """The bytes that store `array`, whose elements are `dtype`. The last byte is filled up with zeros."""
    if not dtype.is_packed:
        return array.tobytes()
    per_byte, codes = 8 // dtype.bits, array.ravel().view(np.uint8)
    packed = np.zeros(-(-codes.size // per_byte), np.uint8)
    for place in range(per_byte):
        fields = codes[place::per_byte] & (1 << dtype.bits) - 1
        packed[: fields.size] |= fields << (place * dtype.bits)
    return packed.tobytes()


def from_bytes(raw: bytes, dtype: DType, most: int) -> Array:
    """The elements in `raw`, flat. Whatever follows the first `most` only fills up the last byte."""
    if not dtype.is_packed:
        return np.frombuffer(raw, dtype.numpy)
    return unpack_bits(np.frombuffer(raw, np.uint8), dtype.bits)[:most].view(dtype.numpy)


def to_chunks(pieces: Iterable[Array], dtype: DType) -> Iterator[bytes]:
    """The bytes of `pieces`, one after another. A piece may end in the middle of a byte."""
    if not dtype.is_packed:
        yield from (piece.tobytes() for piece in pieces)
        return
    left: Array = np.empty(0, np.uint8)
    for piece in pieces:
        codes = np.concatenate([left, piece.ravel().view(np.uint8)])
        whole = codes.size - codes.size % (8 // dtype.bits)
        yield to_bytes(codes[:whole], dtype)
        left = codes[whole:]
    if left.size:
        yield to_bytes(left, dtype)
