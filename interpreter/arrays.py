"""Named arrays in `.npz` files. Nothing is ever unpickled."""

import os
import zipfile
from collections.abc import Mapping
from typing import IO, BinaryIO

from numpy.lib import format as npy

from ..dialects.npu.dtypes import Array, dtype_of_numpy, widen
from ..dialects.npu.support.errors import FileError, UnreadableError
from ..dialects.npu.support.reads import note_read


def load_arrays(path: str | os.PathLike[str]) -> dict[str, Array]:
    """The arrays in an `.npz` file, by name. Raises FileError."""
    note_read(path)
    name = ""
    try:
        with zipfile.ZipFile(path) as archive:
            arrays: dict[str, Array] = {}
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                with archive.open(member) as file:
                    arrays[name] = _read_array(file)
            return arrays
    except OSError as error:
        raise UnreadableError(f"can't read '{path}': {error.strerror or error}") from None
    except Exception as error:  # A damaged archive surfaces as any of a dozen types.
        if not name:
            raise FileError(
                f"'{path}' is not an .npz file; write one with numpy.savez(path, NAME=array)"
            ) from None
        raise FileError(f"can't read the array '{name}' in '{path}': {error}") from None


def load_array(path: str | os.PathLike[str]) -> Array:
    """The array in an `.npy` file. Raises FileError."""
    note_read(path)
    try:
        with open(path, "rb") as file:
            return _read_array(file)
    except OSError as error:
        raise UnreadableError(f"can't read '{path}': {error.strerror or error}") from None
    except Exception as error:  # So does a damaged header.
        raise FileError(f"can't read '{path}' as an .npy file: {error}") from None


def _read_array(file: IO[bytes]) -> Array:
    is_version_1 = npy.read_magic(file) == (1, 0)
    _, _, dtype = npy.read_array_header_1_0(file) if is_version_1 else npy.read_array_header_2_0(file)
    if dtype.hasobject:
        raise ValueError("it holds Python objects, which are never loaded")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def write_arrays(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    """Write an `.npz` archive. A type that the format can't name goes as f32, i8 or ui8, exactly."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            dtype = dtype_of_numpy(array.dtype)
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                stored = array if dtype is None or dtype.is_native else widen(array)
                npy.write_array(member, stored, allow_pickle=False)
