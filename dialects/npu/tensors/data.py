"""The elements of a constant: inline, in a file, or still to be computed."""

from __future__ import annotations

import copy
import math
import os
import stat
import weakref
import zlib
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Self

from ..dtypes import BOOL, Array, DType, dtype_of_numpy, round_to, widen
from ..support.errors import FileError, LimitError, NpuError, RunError
from ..support.lazy_numpy import np
from ..support.limits import MAX_MATERIALISED_ELEMENTS, MAX_SIZE
from ..support.nominal import NominalMeta
from ..support.reads import note_read
from .packing import from_bytes, to_bytes, to_chunks, unpack_bits

INLINE_BYTES = 1024
"""A larger constant counts as a weight, and stays out of the text."""

CHUNK_BYTES = 1 << 19
"""Weights are streamed in pieces of this size, which fit in a processor's cache."""

# Windows would otherwise translate line endings.
_READ_BYTES: int = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class TensorData(metaclass=NominalMeta):
    """Immutable elements in row-major, little-endian order. Those of 4 and 2 bits are packed."""

    def __init__(self, dtype: DType, shape: Sequence[int]) -> None:
        self.dtype = dtype
        self.shape = tuple(shape)
        self.size = math.prod(self.shape)
        self.nbytes = (self.size * dtype.bits + 7) // 8
        # NumPy counts the bytes of an empty array too, leaving out the zeros.
        if not self.size and math.prod(filter(None, self.shape)) * dtype.bits // 8 > MAX_SIZE:
            raise LimitError(f"the sizes of the empty constant {list(self.shape)} multiply past 64 bits")

    @staticmethod
    def of(array: Array) -> TensorData:
        """A copy of the elements of `array`. Raises NpuError for a NumPy type that the dialect lacks."""
        if (dtype := dtype_of_numpy(array.dtype)) is None:
            raise NpuError(f"a constant can't hold NumPy's {array.dtype}")
        array = array.astype(dtype.numpy, copy=False)
        if array.size * dtype.bits <= 8 * INLINE_BYTES:
            return InlineData.holding(dtype, array.shape, array)
        if not any(array.strides):
            return InlineData.holding(dtype, array.shape, array.flat[:1])
        # The caller may write to its array later, and a view would keep a larger one alive.
        own = np.array(array, order="C")
        return ComputedData(dtype, array.shape, lambda: own)

    @abstractmethod
    def chunks(self) -> Iterator[bytes]:
        """The bytes, a bounded piece at a time. Each piece holds whole elements."""

    def array(self) -> Array:
        """All the elements. Treat the array as read-only."""
        self._require_computable()
        buffer = np.empty(self.nbytes, np.uint8)
        position = 0
        for chunk in self.chunks():
            buffer[position : position + len(chunk)] = np.frombuffer(chunk, np.uint8)
            position += len(chunk)
        if self.dtype.is_packed:
            buffer = unpack_bits(buffer, self.dtype.bits)[: self.size]
        return (buffer != 0 if self.dtype is BOOL else buffer.view(self.dtype.numpy)).reshape(self.shape)

    def splat(self) -> Array | None:
        """The element, with no axes, if just one is stored for many; otherwise None. No file is read."""
        return None

    def flat_chunks(self) -> Iterator[Array]:
        """The elements, a bounded piece at a time."""
        self._require_computable()
        return self._decoded_chunks()

    def _decoded_chunks(self) -> Iterator[Array]:
        left = self.size
        for chunk in self.chunks():
            yield (elements := from_bytes(chunk, self.dtype, left))
            left -= elements.size

    def stored_chunks(self) -> Iterable[Array]:
        """`flat_chunks`, but with a splat's element only once."""
        return (self.stored(),) if isinstance(self, InlineData) else self.flat_chunks()

    def write_to(self, file: BinaryIO) -> None:
        """Write the bytes to `file`, without holding them all in memory."""
        file.writelines(self.chunks())

    def reshaped(self, shape: Sequence[int]) -> Self:
        """The same elements in another shape of the same size. Nothing is read or copied."""
        other = copy.copy(self)
        other.shape = tuple(shape)
        return other

    def converted(self, dtype: DType, convert: Callable[[Array], Array] | None = None) -> TensorData:
        """The same tensor in another element type. A weight is converted piecewise, when it is read."""
        function: Callable[[Array], Array] = convert or (lambda array: round_to(array, dtype))
        if isinstance(self, InlineData):
            return InlineData.holding(dtype, self.shape, function(self.stored()))
        return ConvertedData(self, dtype, function)

    def _require_computable(self) -> None:
        if self.dtype.kind == "stored":
            raise RunError(f"{self.dtype} elements can be carried through a model but not computed with")


class InlineData(TensorData):
    """Elements that text spells out. A splat stores one element, however many it stands for."""

    def __init__(self, dtype: DType, shape: Sequence[int], raw: bytes) -> None:
        super().__init__(dtype, shape)
        width = dtype.bits // 8
        if dtype is BOOL:
            raw = raw.translate(b"\0" + b"\1" * 255)
        if self.nbytes > 1 and len(raw) == self.nbytes:
            raw = self._only_element(raw) or raw
        self.raw = raw if self.size else b""
        is_one_element = len(raw) == width if width else len(raw) == 1 and not raw[0] >> dtype.bits
        self.is_splat = self.size > 1 and self.nbytes > 1 and is_one_element
        if len(self.raw) != self.nbytes and not self.is_splat:
            raise NpuError(f"{self.size} {dtype} elements take {self.nbytes} bytes, not {len(raw)}")

    @staticmethod
    def holding(dtype: DType, shape: Sequence[int], elements: Array) -> InlineData:
        """The data of these `elements`: all that `shape` has, or one that stands for all."""
        size = math.prod(shape)
        # Elements that fit in one byte are no splat, or the byte would have two meanings.
        if elements.size == 1 and size * dtype.bits <= 8:
            elements = elements.ravel().repeat(size)
        return InlineData(dtype, shape, to_bytes(elements, dtype))

    def _only_element(self, raw: bytes) -> bytes | None:
        """The bytes of the first element in `raw`, or None if another element differs from that one."""
        width = self.dtype.bits // 8
        if self.dtype.is_packed:
            raw, width = unpack_bits(np.frombuffer(raw, np.uint8), self.dtype.bits)[: self.size].tobytes(), 1
        return raw[:width] if raw[width:] == raw[:-width] else None

    def stored(self) -> Array:
        """The stored elements, flat: just one for a splat."""
        self._require_computable()
        return from_bytes(self.raw, self.dtype, 1 if self.is_splat else self.size)

    @cached_property
    def number(self) -> float | None:
        """The one number that all the elements are, or None if there is no such number."""
        is_uniform = self.dtype.kind != "stored" and (self.is_splat or self.size == 1)
        return widen(self.stored()).item() if is_uniform else None

    def splat(self) -> Array | None:
        return self.stored().reshape(()) if self.is_splat else None

    def array(self) -> Array:
        if not self.is_splat:
            return self.stored().reshape(self.shape)
        self.require_materialisable()
        return np.broadcast_to(self.stored().reshape(()), self.shape)

    def chunks(self) -> Iterator[bytes]:
        if not self.is_splat:
            yield self.raw
            return
        self.require_materialisable()
        if self.dtype.is_packed:
            yield from to_chunks(_pieces(self.array().reshape(-1)), self.dtype)
            return
        for start in range(0, self.nbytes, CHUNK_BYTES):
            yield self.raw * (min(CHUNK_BYTES, self.nbytes - start) // len(self.raw))

    def require_materialisable(self) -> None:
        """Raise LimitError for a splat that is too large to expand."""
        if self.is_splat and self.size > MAX_MATERIALISED_ELEMENTS:
            limit = MAX_MATERIALISED_ELEMENTS
            raise LimitError(
                f"a splat of {self.size} elements is past the limit of {limit} that can be expanded"
            )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, InlineData):
            return False
        return self.raw == other.raw and self.dtype is other.dtype and self.shape == other.shape

    def __hash__(self) -> int:
        return hash((self.raw, self.shape))


class ComputedData(TensorData):
    """Computed each time it is read, so that only one folded weight is in memory at once."""

    def __init__(self, dtype: DType, shape: Sequence[int], compute: Callable[[], Array]) -> None:
        super().__init__(dtype, shape)
        self._compute = compute

    def array(self) -> Array:
        return self._compute().reshape(self.shape)

    def chunks(self) -> Iterator[bytes]:
        return to_chunks(_pieces(self._compute()), self.dtype)


def _pieces(array: Array) -> Iterator[Array]:
    """`array` in bounded pieces. Slicing, unlike flattening, doesn't copy a whole transposed view."""
    if array.nbytes <= CHUNK_BYTES:
        yield array
    elif rows := CHUNK_BYTES // (array.nbytes // len(array)):
        for start in range(0, len(array), rows):
            yield array[start : start + rows]
    else:
        for row in array:
            yield from _pieces(row)


class ConvertedData(TensorData):
    """The elements of `source` in another type, converted a piece at a time whenever they are read."""

    def __init__(self, source: TensorData, dtype: DType, convert: Callable[[Array], Array]) -> None:
        super().__init__(dtype, source.shape)
        self._source = source
        self._convert = convert

    def chunks(self) -> Iterator[bytes]:
        return to_chunks(map(self._convert, self._source.flat_chunks()), self.dtype)


class WeightsFile:
    """A file that holds weights, as it was when the model was read."""

    def __init__(
        self,
        folder: Path,
        name: str,
        real_folder: Path | None = None,
        *,
        is_model: bool = False,
        advice: str | None = None,
    ) -> None:
        """Find the file `name` in the model's `folder`. Raises FileError if it is missing or outside.

        If the model is a link, as in a download cache, the `real_folder` that it leads to counts too.
        `is_model` says that the file is the model itself, which a new version of the model may replace.
        `advice` replaces what an error tells the user to do about a file that is missing or wrong.
        """
        self.name = name
        self.advice = advice
        self._is_model = is_model
        try:
            homes = (folder.resolve(), real_folder or folder.resolve())
            self.path = (homes[0 if os.path.lexists(folder / name) else 1] / name).resolve()
            inside = not Path(name).is_absolute() and any(map(self.path.is_relative_to, homes))
            status = self.path.stat() if inside else None
        except (OSError, ValueError, RuntimeError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise FileError(
                f"can't open the weights file '{name}': {reason}; {advice or 'keep it beside the model'}"
            ) from None
        if status is None:
            raise FileError(
                f"the weights file '{name}' lies outside the model's folder; {advice or 'move it there'}"
            )
        if not stat.S_ISREG(status.st_mode):
            raise FileError(f"the weights file '{name}' is not a regular file")
        self.size = status.st_size
        self._identity = _identity(status)
        self._held: int | None = None
        self._note_read()

    def _note_read(self) -> None:
        if not self._is_model:
            note_read(self.path)

    def hold(self) -> None:
        """Keep the file open, so that its weights outlive its being replaced or deleted.

        This does nothing on Windows, which can't replace an open file, and lacks the `pread` with which
        readers share a descriptor.
        """
        if self._held is None and hasattr(os, "pread"):
            self._held = self._open()
            weakref.finalize(self, os.close, self._held)

    def _open(self) -> int:
        try:
            return os.open(self.path, _READ_BYTES)
        except OSError as error:
            raise FileError(f"can't open the weights file '{self.name}': {error.strerror}") from None

    @contextmanager
    def opened(self) -> Generator[int]:
        """A descriptor of the file. Raises FileError if the file has changed since the model was read."""
        self._note_read()
        descriptor = self._open() if self._held is None else self._held
        try:
            if _identity(os.fstat(descriptor)) != self._identity:
                raise self.changed()
            yield descriptor
        finally:
            if descriptor != self._held:
                os.close(descriptor)

    def read(self, start: int, end: int) -> bytes:
        """The bytes from `start` to `end`. Raises FileError as `opened` does."""
        with self.opened() as descriptor:
            found = _read_at(descriptor, end - start, start)
        if len(found) != end - start:
            raise self.changed()
        return found

    def changed(self) -> FileError:
        """The error to raise when the file is no longer as it was."""
        return FileError(f"the weights file '{self.name}' changed after the model was read; read it again")


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    """What shows that a file was replaced or written to."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def _read_at(descriptor: int, length: int, offset: int) -> bytes:
    """Up to `length` bytes from `offset` on."""
    if hasattr(os, "pread"):
        return os.pread(descriptor, length, offset)
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, length)


class FileData(TensorData):
    """A weight that stays in its file. If `crc32` is given, it is checked whenever the bytes are read."""

    def __init__(
        self, dtype: DType, shape: Sequence[int], file: WeightsFile, offset: int, crc32: int | None = None
    ) -> None:
        super().__init__(dtype, shape)
        if offset < 0 or offset + self.nbytes > file.size:
            raise FileError(
                f"a weight takes bytes {offset} to {offset + self.nbytes} of '{file.name}', "
                f"which has only {file.size}; the file may have been cut short"
            )
        self.file = file
        self.offset = offset
        self.crc32 = crc32

    def chunks(self) -> Iterator[bytes]:
        checksum = 0
        with self.file.opened() as descriptor:
            for start in range(0, self.nbytes, CHUNK_BYTES):
                length = min(CHUNK_BYTES, self.nbytes - start)
                chunk = _read_at(descriptor, length, self.offset + start)
                if len(chunk) != length:
                    raise self.file.changed()
                if self.crc32 is not None:
                    checksum = zlib.crc32(chunk, checksum)
                yield chunk
        if self.crc32 not in (None, checksum):
            raise FileError(
                f"the bytes at offset {self.offset} of '{self.file.name}' are not the weights that this "
                f"text was written with; {self.file.advice or 'restore the file that was saved with it'}"
            )

    def head(self, length: int) -> bytes:
        """The first bytes, unchecked: enough to tell most weights apart without reading them."""
        return self.file.read(self.offset, self.offset + min(length, self.nbytes))

    def _key(self) -> tuple[object, ...]:
        return self.file.path, self.offset, self.dtype, self.shape

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileData) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())
