"""TensorProto to constant data, and back."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ...dialects.npu.dtypes import BY_CODE, UI8, Array, DType
from ...dialects.npu.support.errors import FileError, LimitError, NpuError
from ...dialects.npu.support.limits import MAX_MATERIALISED_ELEMENTS
from ...dialects.npu.tensors.attributes import MAX_HELD_FILES
from ...dialects.npu.tensors.data import (
    CHUNK_BYTES,
    INLINE_BYTES,
    FileData,
    InlineData,
    TensorData,
    WeightsFile,
)
from ...dialects.npu.tensors.packing import from_bytes
from ...dialects.npu.tensors.types import check_shape
from .listings import ListedData, Listing, numbers_in, typed_field
from .protos import pb
from .walking import nested
from .wire import IN_MODEL_FILE, LISTED

_Message = TypeVar("_Message")

MAX_EMBEDDED_BYTES = 2**30
"""For one tensor that is kept as protobuf, whose messages end at 2 GB."""


class TensorReader:
    """Reads the tensors of one model. `folder` holds its external data, and `file` is the model itself.

    `listings` are those that were left in `file`.
    """

    def __init__(
        self,
        folder: Path | None,
        file: WeightsFile | None = None,
        listings: Mapping[str, Listing] | None = None,
    ) -> None:
        self._listings = listings or {}
        self._folder = folder
        self._model_file = file
        self._files: dict[str, WeightsFile] = {}
        self.met_segment = False
        """Whether a tensor that was read calls itself a segment of a larger one."""

    def read(self, tensor: pb.TensorProto) -> TensorData | None:
        """The data of `tensor`, or None for an element type that the dialect lacks, such as strings."""
        if (dtype := BY_CODE.get(tensor.data_type)) is None:
            return None
        shape = tuple(tensor.dims)
        self.met_segment |= tensor.HasField("segment")
        try:
            check_shape(shape)
            if tensor.external_data and (stored := self._in_file(tensor, dtype, shape)) is not None:
                small = stored.nbytes <= INLINE_BYTES
                return InlineData(dtype, shape, b"".join(stored.chunks())) if small else stored
            raw = tensor.raw_data or _typed_bytes(tensor, dtype)
            _require_length(dtype, shape, len(raw))
        except NpuError as error:
            raise type(error)(f"tensor '{tensor.name}': {error.message}") from None
        return InlineData(dtype, shape, raw) if len(raw) <= INLINE_BYTES else _LoadedData(dtype, shape, raw)

    def embedded(self, message: _Message) -> _Message:
        """A copy of a protobuf `message` whose tensors hold their own bytes, so that it needs no file."""
        copy: Any = type(message)()
        copy.CopyFrom(message)
        for tensor in nested(pb.TensorProto, [copy]):
            try:
                place = self._place(tensor)
                if place is not None:
                    tensor.raw_data = b"".join(_bytes_at(tensor, *place).chunks())
                elif (listed := self._listed(tensor)) is not None:
                    _require_embeddable(listed[1].nbytes)
                    tensor.raw_data = b"".join(ListedData(UI8, (listed[1].nbytes,), *listed).chunks())
            except NpuError as error:
                raise type(error)(f"tensor '{tensor.name}': {error.message}") from None
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        return copy

    def _in_file(self, tensor: pb.TensorProto, dtype: DType, shape: tuple[int, ...]) -> TensorData | None:
        """The data of `tensor` if that is in an external file, or was left in the model's own."""
        if (place := self._place(tensor)) is None:
            if (listed := self._listed(tensor)) is None:
                return None
            _require_length(dtype, shape, listed[1].nbytes)
            return ListedData(dtype, shape, *listed)
        file, offset, length = place
        if length is not None:
            _require_length(dtype, shape, length)
        return FileData(dtype, shape, file, offset)

    def _listed(self, tensor: pb.TensorProto) -> tuple[WeightsFile, Listing] | None:
        """The model's file and the listing in it, if the numbers of `tensor` were left there."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        listing = self._listings.get(entries.get(LISTED, ""))
        return None if listing is None or self._model_file is None else (self._model_file, listing)

    def _place(self, tensor: pb.TensorProto) -> tuple[WeightsFile, int, int | None] | None:
        """The file, offset and any length that `tensor` gives for its bytes. None if it holds them."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        if tensor.data_location == pb.TensorProto.EXTERNAL:
            file, place = self._external(entries.get("location", "")), [entries.get("offset") or "0"]
            place += [entries["length"]] if entries.get("length") else []
        elif IN_MODEL_FILE in entries and self._model_file is not None:
            file, place = self._model_file, entries[IN_MODEL_FILE].split(" ")
        else:
            return None
        if not all(text.isascii() and text.isdigit() and len(text) < 20 for text in place):
            raise FileError(f"its offset and length must be whole numbers, not {place}")
        return file, int(place[0]), int(place[1]) if place[1:] else None

    def _external(self, location: str | bytes) -> WeightsFile:
        if not isinstance(location, str):
            raise FileError(f"the name of its data file, {location!r}, is not UTF-8")
        if self._folder is None:
            raise FileError(
                f"its data is in '{location}', but the model came from no folder; load it by its path"
            )
        if location not in self._files:
            real_folder = self._model_file and self._model_file.path.parent
            self._files[location] = WeightsFile(self._folder, location, real_folder)
            if len(self._files) <= MAX_HELD_FILES:
                self._files[location].hold()
        return self._files[location]

    def read_sparse(self, sparse: pb.SparseTensorProto) -> TensorData | None:
        """The dense data of `sparse`, or None for an element type that the dialect lacks."""
        values, indices, shape = self.read(sparse.values), self.read(sparse.indices), tuple(sparse.dims)
        if values is None or indices is None:
            return None
        check_shape(shape)
        if math.prod(shape) > MAX_MATERIALISED_ELEMENTS:
            raise LimitError(
                f"sparse tensor '{sparse.values.name}' has over {MAX_MATERIALISED_ELEMENTS} elements"
            )
        dense, places = np.zeros(shape, values.dtype.numpy), indices.array()
        try:
            dense[tuple(places.T) if places.ndim == 2 else np.unravel_index(places, shape)] = values.array()
        except (IndexError, ValueError, TypeError) as error:
            raise FileError(f"sparse tensor '{sparse.values.name}' is malformed: {error}") from None
        return TensorData.of(dense)


class _LoadedData(TensorData):
    """A weight that arrived in memory."""

    def __init__(self, dtype: DType, shape: tuple[int, ...], raw: bytes) -> None:
        super().__init__(dtype, shape)
        self._raw = raw

    def chunks(self) -> Iterator[bytes]:
        return (self._raw[start : start + CHUNK_BYTES] for start in range(0, self.nbytes, CHUNK_BYTES))

    def array(self) -> Array:
        self._require_computable()
        return from_bytes(self._raw, self.dtype, self.size).reshape(self.shape)


def _bytes_at(tensor: pb.TensorProto, file: WeightsFile, offset: int, length: int | None) -> FileData:
    """The bytes of `tensor` in `file`. Without a length or a type that we know, they run to its end."""
    if length is None and (dtype := BY_CODE.get(tensor.data_type)) is not None:
        check_shape(tuple(tensor.dims))
        length = (math.prod(tensor.dims) * dtype.bits + 7) // 8
    length = max(file.size - offset, 0) if length is None else length
    _require_embeddable(length)
    return FileData(UI8, (length,), file, offset)


def _require_embeddable(length: int) -> None:
    if length > MAX_EMBEDDED_BYTES:
        raise LimitError(
            f"it lies in a carried part of the model, where the limit is {MAX_EMBEDDED_BYTES} bytes"
        )


def _require_length(dtype: DType, shape: tuple[int, ...], length: int) -> None:
    if length != (wanted := (math.prod(shape) * dtype.bits + 7) // 8):
        raise FileError(f"{dtype}{list(shape)} takes {wanted} bytes, but it holds {length}")


def _typed_bytes(tensor: pb.TensorProto, dtype: DType) -> bytes:
    """The raw bytes of a tensor that lists its elements."""
    field, layout = typed_field(dtype)
    return numbers_in(tensor, field).astype(layout).tobytes()


def describe_tensor(tensor: pb.TensorProto, data: TensorData) -> None:
    """Give `tensor` the element type and shape of `data`, but not its elements."""
    tensor.data_type = data.dtype.code
    tensor.dims.extend(data.shape)


def fill_tensor(tensor: pb.TensorProto, data: TensorData) -> None:
    """Give `tensor` the element type, shape and elements of `data`."""
    describe_tensor(tensor, data)
    tensor.raw_data = b"".join(data.chunks())
