"""Runs the folder that `npu-opt --emit-ascend` wrote, with IREE on the CPU in place of the chip.

    python examples/ascend/launch.py FOLDER INPUTS.npz OUTPUTS.npz

The launcher reads nothing but the folder and the inputs. Every tensor lies where `program.json` says, so
a wrong kernel, offset or memory plan gives a wrong result.
"""

import argparse
import json
import math
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the names of bfloat16 and the 8-bit floats)
import numpy as np

from xdsl_npu import api

Entry = Mapping[str, Any]
Run = Callable[[Sequence[np.ndarray]], Sequence[np.ndarray]]

IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    # IREE 3.14 fails to spread a product and its softmax over threads.
    "--iree-llvmcpu-disable-distribution",
]
# MLIR has dropped `linalg.matmul_transpose_b` since the version that Huawei's compiler is built on.
TRANSPOSED_MATMUL = (
    "linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, "
    "affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]"
)
POISON = 0xFF
"""Fills the bytes that no tensor owns. As a float of any width, it is NaN."""


def compile_kernel(path: Path, name: str) -> Run:
    """The kernel in `path` as a function of arrays."""
    from iree import compiler, runtime

    text = re.sub(r"attributes \{hacc\.[^}]*\}", "", path.read_text())
    binary = compiler.compile_str(
        text.replace("linalg.matmul_transpose_b", TRANSPOSED_MATMUL), extra_args=IREE_FLAGS
    )
    config = runtime.Config("local-sync")
    module = runtime.load_vm_module(runtime.VmModule.copy_buffer(config.vm_instance, binary), config)

    def run(operands: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        # A kernel's integers have no sign: its ops say how they are read.
        results = module[name](*(x.view(f"i{x.itemsize}") if x.dtype.kind == "u" else x for x in operands))
        return [result.to_host() for result in (results if isinstance(results, tuple) else [results])]

    return run


class Launcher:
    """A program, with its four memories. Another back end takes the place of `compile_kernel`."""

    def __init__(self, folder: Path, compile_kernel: Callable[[Path, str], Run] = compile_kernel) -> None:
        self.program = program = json.loads((folder / "program.json").read_text())
        if program["format_version"] != 1:
            raise ValueError(f"'{folder}' has format {program['format_version']}, not 1")
        self.memories = {
            name: np.full(program[f"{name}_bytes"], POISON, np.uint8)
            for name in ("arena", "inputs", "outputs")
        }
        self.memories["weights"] = np.fromfile(folder / program["weights"], np.uint8)
        self.host = program["host"] and api.load(folder / program["host"])
        names = {step["kernel"]: step["function"] for step in program["steps"] if step["kernel"]}
        self.kernels = {file: compile_kernel(folder / file, name) for file, name in names.items()}

    def view(self, tensor: Entry, shift: int = 0) -> np.ndarray:
        """The elements of `tensor` in its memory, `shift` bytes further on."""
        dtype, start = np.dtype(tensor["type"]), tensor["offset"] + shift
        end = start + math.prod(tensor["shape"]) * dtype.itemsize
        return self.memories[tensor["memory"]][start:end].view(dtype).reshape(tensor["shape"])

    def run(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The outputs by name. Raises ValueError for an input that is unknown, missing or unfit."""
        if unknown := set(inputs) - {tensor["name"] for tensor in self.program["inputs"]}:
            raise ValueError(f"there is no input '{min(unknown)}'")
        for tensor in self.program["inputs"]:
            name, place = tensor["name"], self.view(tensor)
            given = inputs.get(name, self.view(tensor["default"]) if "default" in tensor else None)
            if given is not None and given.dtype == f"V{place.itemsize}":
                given = given.view(place.dtype)  # A .npz file holds bfloat16 as raw bytes.
            if given is None or (given.shape, given.dtype) != (place.shape, place.dtype):
                raise ValueError(f"input '{name}' must be {place.dtype} of shape {list(place.shape)}")
            place[...] = given
        for number, step in enumerate(self.program["steps"]):
            for buffer in self.program["buffers"]:
                if buffer["first_step"] == number:
                    self.memories["arena"][buffer["offset"] :][: buffer["bytes"]] = POISON
            self.run_step(step, number)
        return {tensor["name"]: self.view(tensor).copy() for tensor in self.program["outputs"]}

    def run_step(self, step: Entry, number: int) -> None:
        """Run a host step once, or a kernel once for each of its launches."""
        tensors, count = [*step["operands"], *step["results"]], len(step["operands"])
        for shifts in step.get("launches", [[0] * len(tensors)]):
            places = list(map(self.view, tensors, shifts))
            if step["kernel"]:
                results = self.kernels[step["kernel"]](places[:count])
            else:
                given = {f"arg{i}": array.copy() for i, array in enumerate(places[:count])}
                # With one seed for all steps, two random ops would draw the same numbers.
                results = api.run(self.host, given, function=step["function"], seed=number).values()
            for place, result in zip(places[count:], results, strict=True):
                place[...] = result.view(place.dtype)


def save(path: str, arrays: Mapping[str, np.ndarray]) -> None:
    """Write a .npz file. `numpy.savez` can't write an array called `file`."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("inputs", help="a .npz file with an array for each input")
    parser.add_argument("outputs", help="the .npz file to write")
    args = parser.parse_args()
    try:
        save(args.outputs, Launcher(args.folder).run(np.load(args.inputs)))
    except (OSError, ValueError, api.NpuError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
