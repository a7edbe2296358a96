"""`--emit-ascend DIR`: writes a model's kernels and the program that launches them."""

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..devices import load_device
from ..dialects.npu.support.progress import stage
from ..interop.ascend import program_folder, write_program
from ..interop.protection import Protection
from ..passes.kernels.ascend.program import build_program, compiler_of


def check_emitting(device_name: str, folder: Path, protection: Protection) -> None:
    """Raise NpuError now, before the passes take their time, if the device or the folder won't do."""
    compiler_of(load_device(device_name))
    program_folder(folder).check(protection)


@contextmanager
def emitting(module: ModuleOp, device_name: str, folder: Path, protection: Protection) -> Generator[None]:
    """Write the program of `module`. It appears in `folder` only if the block, too, ends well."""
    with stage("emitting kernels"):
        program = build_program(module, load_device(device_name))
    with program_folder(folder).writing(protection) as staging:
        write_program(program, staging)
        yield
