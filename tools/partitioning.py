"""`--partition DIR`: writes a model's parts, and has them checked before they take their place."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from xdsl.dialects.builtin import ModuleOp

from ..devices import load_device
from ..dialects.npu.core.graphs import entry_function
from ..dialects.npu.support.progress import stage
from ..dialects.npu.support.text import count
from ..interop.formats import Source, read_model
from ..interop.parts import parts_folder, write_parts
from ..interop.protection import Protection
from ..passes.checking import Checker
from ..passes.fit.partition.parts import split_module
from .command import say

PartsCheck: TypeAlias = Callable[[Sequence[Path]], None]
"""Runs the parts' files in order, and raises an error unless they give the model's results."""


def interpreted(checker: Checker | None) -> PartsCheck | None:
    """The check that reads the parts' files again, and has `checker` run them. None without a checker."""
    if checker is None:
        return None
    return lambda paths: checker.after_splitting([entry_function(read_model(Source(str(p)))) for p in paths])


@contextmanager
def partitioning(
    module: ModuleOp, device_name: str, folder: Path, protection: Protection, check: PartsCheck | None
) -> Generator[None]:
    """Write the parts of `module`. They appear in `folder` only if the block, too, ends well."""
    device = load_device(device_name)
    parts = split_module(module, device)
    with parts_folder(folder).writing(protection) as staging:
        files = write_parts(parts, staging, device.abilities.opset)
        if check is not None:
            with stage("checking"):
                check(files)
            say(f"check: the results hold after splitting the model into {count(len(parts), 'part')}")
        yield
