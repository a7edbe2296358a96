"""Named arrays in `.npz` files. Nothing is ever unpickled."""

import os
import zipfile
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from ..dialects.npu.dtypes import Array, dtype_of_numpy, widen
from ..dialects.npu.support.errors import FileError


def load_arrays(path: str | os.PathLike[str]) -> dict[str, Array]:
    name = ""
    try:
        with zipfile.ZipFile(path) as archive:
            arrays: dict[str, Array] = {}
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                with archive.open(member) as file:
                    arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
            return arrays
    except OSError as error:
        raise FileError(f"can't read '{path}': {error.strerror or error}") from None
    except Exception as error:  # A damaged archive surfaces as any of a dozen types.
        if not name:
            raise FileError(
                f"'{path}' is not an .npz file; write one with numpy.savez(path, NAME=array)"
            ) from None
        problem = "it holds Python objects, which are never loaded" if "pickle" in str(error) else error
        raise FileError(f"can't read the array '{name}' in '{path}': {problem}") from None


def write_arrays(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    """The format can't name bf16 or fp8, so those are written as f32, which holds them exactly."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            dtype = dtype_of_numpy(array.dtype)
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                stored = array if dtype is None or dtype.is_native else widen(array)
                np.lib.format.write_array(member, stored, allow_pickle=False)
