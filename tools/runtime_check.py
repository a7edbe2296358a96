"""Chooses the two ONNX files that `--check-with onnxruntime` compares, and says what it found."""

import argparse
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.npu.core.graphs import entry_function, is_root
from ..dialects.npu.support.errors import NpuError, RunError
from ..dialects.npu.support.progress import stage
from ..dialects.npu.support.text import count
from ..interop.formats import FORMATS, Destination, FileFormat, Source
from ..interop.onnx.runtime import Session
from ..interpreter.arrays import load_arrays
from ..passes.base import NpuPass
from ..passes.checking import F32_TOLERANCE, CheckError, default_tolerance
from ..passes.runtime_checking import Allowance, Opener, RuntimeChecker
from .command import say
from .options import check_paths

_EXACT_TOLERANCE = 1e-5
"""Even an exact pass folds with our kernels, which round differently from onnxruntime's."""


class RuntimeCheck:
    """Runs the original when it is made, which must be before any pass changes `module`.

    `file_format` is the format that `source` was read in, if that is one of ours.
    """

    def __init__(
        self,
        module: ModuleOp,
        source: Source,
        file_format: FileFormat | None,
        passes: Sequence[ModulePass],
        args: argparse.Namespace,
    ) -> None:
        self.is_done = False
        self._module, self._passes, self._args = module, passes, args
        output = FORMATS.get(args.target)
        self._format = output if output and output.is_onnx else FORMATS["onnx"]
        function = entry_function(module)
        self._least_tolerance = self._default_tolerance()
        if sum(map(is_root, module.ops)) > 1:
            say(f"note: an ONNX model is one function, so only @{function.sym_name.data} is checked")
        samples = {path: load_arrays(path) for path in check_paths(args, passes)}
        try:
            with stage("running the original"), self._original(source, file_format) as original:
                self._checker = RuntimeChecker(original, module, samples, passes)
        except RunError as error:
            error.message = f"onnxruntime can't run the original, so nothing can be checked: {error.message}"
            raise
        for note in self._checker.notes:
            say(f"note: {note}")

    @property
    def _is_exact(self) -> bool:
        """Whether no pass rounds, which some know only once they have run."""
        return all(applied.is_exact for applied in self._passes if isinstance(applied, NpuPass))

    @contextmanager
    def _original(self, source: Source, file_format: FileFormat | None) -> Generator[Opener]:
        if file_format is None or not file_format.is_onnx:
            say("note: the input is not ONNX, so onnxruntime runs its export as the original")
            with self._exported(FORMATS["onnx"]) as path:
                yield partial(Session, path, False, None)
        elif source.copy is not None:
            yield partial(Session, source.copy, not file_format.is_binary, Path(source.name).parent)
        else:
            yield partial(Session, Path(source.name), not file_format.is_binary, None)

    @contextmanager
    def _exported(self, file_format: FileFormat, opset: int | None = None) -> Generator[Path]:
        """The path of a temporary export of the module as it is now."""
        with TemporaryDirectory(prefix="npu-") as folder:
            path = Path(folder, "model")
            try:
                file_format.write([self._module], Destination(str(path), opset))
            except NpuError as error:
                error.message += " (in the export for onnxruntime)"
                raise
            yield path

    def _default_tolerance(self) -> float:
        least = [applied.least_tolerance for applied in self._passes if isinstance(applied, NpuPass)]
        of_types = default_tolerance(self._module, _EXACT_TOLERANCE if self._is_exact else F32_TOLERANCE)
        return max([of_types, *least])

    def _allowance(self) -> Allowance:
        given = self._args.tolerance
        floats = max(self._least_tolerance, self._default_tolerance()) if given is None else given
        narrows_io = any(not getattr(applied, "keep_io", True) for applied in self._passes)
        return Allowance(floats, 0 if self._is_exact and given is None else floats, narrows_io)

    def check_file(self, path: Path) -> None:
        """Raise CheckError unless the model that was written to `path` gives the original's results."""
        with stage("checking in onnxruntime"):
            self._check_file(path)

    def _check_file(self, path: Path) -> None:
        try:
            written = Session(path, not self._format.is_binary)
        except RunError as error:
            raise CheckError(f"onnxruntime loads the original, but not the new model: {error}") from None
        self._checker.compare(written, self._allowance())
        self.is_done = True
        say(f"check: the results hold in onnxruntime, on {count(self._checker.runs, 'set')} of inputs")

    def check_parts(self, paths: Sequence[Path]) -> None:
        """Raise CheckError unless the parts at `paths`, run in turn, give the original's results."""
        try:
            parts = list(map(Session, paths))
        except RunError as error:
            raise CheckError(f"onnxruntime loads the original, but not one of the parts: {error}") from None
        self._checker.compare_parts(parts, self._allowance())

    def check_export(self) -> None:
        """`check_file` on a temporary export of the module, for when no ONNX file is being written."""
        with self._exported(self._format, self._args.opset) as path:
            self.check_file(path)
