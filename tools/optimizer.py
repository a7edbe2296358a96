"""npu-opt: xdsl-opt, plus ONNX, the -O pipelines, checks and reports."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass, PassPipeline
from xdsl.universe import Universe
from xdsl.utils.arg_spec import parse_spec
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException, ParseError, ShrinkException
from xdsl.xdsl_opt_main import xDSLOptMain

from ..dialects.npu.core.verify import verify
from ..dialects.npu.support.decoding import decode_text
from ..dialects.npu.support.errors import FileError, NpuError, SourceError, one_screen
from ..dialects.npu.support.text import count
from ..interop.files import Staging, reading, writing
from ..passes.base import NpuPass
from ..passes.pipelines import PassRunner, pipeline_passes
from ..reports.reporter import Reporter
from . import options
from .command import ONNX_FORMATS, describe_error, extension, protect_inputs, say

if TYPE_CHECKING:
    from ..passes.checking import Checker

_SEPARATOR = "// -----"


class NpuOptMain(xDSLOptMain):
    version_format = "npu-opt built from xdsl version {xdsl_version}"

    def __init__(
        self, description: str = "Optimise npu IR or an ONNX model.", args: Sequence[str] | None = None
    ):
        self._sources: dict[str, str] = {}
        self._report_data: list[dict[str, Any]] = []
        try:
            super().__init__(description, args)
        except (ArgSpecParseError, ParseError) as error:
            self._pipeline_error(str(error).rstrip())

    # Setting up

    @cached_property
    def _universe(self) -> Universe:
        """xDSL would search all installed packages once for each kind of thing."""
        return Universe.get_multiverse()

    def register_all_dialects(self) -> None:
        for name, factory in self._universe.all_dialects.items():
            self.ctx.register_dialect(name, factory)

    def register_all_passes(self) -> None:
        self.available_passes.update(self._universe.all_passes)

    def register_all_frontends(self) -> None:
        self.available_frontends.update(self._universe.all_frontends)
        self.available_frontends.update(dict.fromkeys(ONNX_FORMATS, _handled_here))

    def register_all_targets(self) -> None:
        self.available_targets.update(self._universe.all_targets)
        self.available_targets.update(dict.fromkeys(ONNX_FORMATS, _handled_here))

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        self._parser = arg_parser
        arg_parser.prog = "npu-opt"
        arg_parser.usage = "%(prog)s [FILE] [-o FILE] [-O{0,1,2,3}] [-p PASSES] [options]"
        super().register_all_arguments(arg_parser)
        options.add_arguments(arg_parser)

    def _usage_error(self, message: str) -> NoReturn:
        self._parser.error(message)

    def _pipeline_error(self, message: str) -> NoReturn:
        """An unknown pass or option is bad input, like an unknown device, rather than bad usage."""
        self._parser.exit(1, f"error: {one_screen(message)}\n")

    def setup_pipeline(self) -> None:
        args = self.args
        if (problem := options.usage_problem(args)) is not None:
            self._usage_error(problem)
        if args.target == "mlir" and extension(args.output_file) in (*ONNX_FORMATS, "dot"):
            args.target = extension(args.output_file).replace("dot", "npu-dot")
        if args.opset is not None and args.target not in ONNX_FORMATS:
            self._usage_error("--opset needs ONNX output")
        if args.target in ONNX_FORMATS and args.split_input_file:
            self._usage_error("an ONNX file holds one model, so --split-input-file can't write one")
        if args.target == "onnx" and args.output_file is None and sys.stdout.isatty():
            self._usage_error("ONNX is binary; name a file with -o")
        try:
            extra = PassPipeline.parse_spec(self.available_passes, args.passes).passes
        except (ValueError, TypeError, NpuError) as error:
            ours = ", ".join(name for name in self.available_passes if name.startswith("npu-"))
            self._pipeline_error(
                f"-p: {error}" + (f"; the npu passes are: {ours}" if "Unrecognized" in str(error) else "")
            )
        try:
            passes = pipeline_passes(
                int(bool(args.dim)) if args.level is None else args.level,
                dims=dict(args.dim),
                freeze_defaults=args.freeze_defaults,
                fold_budget=args.fold_budget,
                precision=options.precision_options(args),
                device=args.device,
                excess_precision=not args.no_excess_precision,
                extra=extra,
                profile=args.profile,
                disabled=args.disable_pass,
            )
        except NpuError as error:
            self._pipeline_error(error.message)
        self.pipeline = PassPipeline(tuple(passes))

    # Running

    def run(self) -> None:
        if status := self.run_to_status():
            sys.exit(status)

    def run_to_status(self) -> int:
        try:
            results = [self._process(read) for read in self._chunks()]
            self._write(results)
            if self.args.report_json:
                with writing(Path(self.args.report_json)) as (file, _):
                    first = self._report_data[0] if self._report_data else {}
                    data = self._report_data if self.args.split_input_file else first
                    file.write(json.dumps(data, indent=2, ensure_ascii=False).encode() + b"\n")
        except DiagnosticException as error:
            say(self._describe(error))
            return 1
        except ShrinkException:
            print("Success, can shrink")
            return 0
        if self.args.shrink:
            print("Failure, can't shrink")
        return int(self.args.shrink)

    def _describe(self, error: DiagnosticException) -> str:
        return describe_error(error, self.get_input_name(), self._sources)

    def _process(self, read: Callable[[], ModuleOp]) -> ModuleOp | str:
        """The transformed module, or the diagnostic that the flags ask to print in its place."""
        try:
            module = read()
            self._protect_inputs(module)
            self.apply_passes(module)
            return module
        except DiagnosticException as error:
            if (
                self.args.parsing_diagnostics
                if isinstance(error, SourceError)
                else self.args.verify_diagnostics
            ):
                return self._describe(error) + "\n"
            raise

    def _protect_inputs(self, module: ModuleOp) -> None:
        """Only a model may replace a model."""
        args, output = self.args, self.args.output_file
        is_model = args.target in ("mlir", *ONNX_FORMATS)
        may_replace = is_model and (output == args.input_file or extension(output) in ("mlir", *ONNX_FORMATS))
        inputs = (args.input_file, args.device, *args.check, *args.calibrate)
        protect_inputs(module, inputs, (args.report_json, None if may_replace else output))

    # Reading

    @contextmanager
    def _input(self) -> Generator[BinaryIO]:
        if self.args.input_file is None:
            yield sys.stdin.buffer
        else:
            with reading(Path(self.args.input_file)) as file:
                yield file

    def _chunks(self) -> list[Callable[[], ModuleOp]]:
        name = self.get_input_name()
        kind = (
            parse_spec(self.args.frontend).name
            if self.args.frontend
            else extension(self.args.input_file) or "mlir"
        )
        if kind in ONNX_FORMATS:
            return [lambda: self._read_onnx(kind)]
        with self._input() as file:
            raw = file.read()
        if kind not in self.available_frontends:
            raise FileError(f"can't tell the format of '{name}'; name it with -f mlir, -f onnx or -f onnxtxt")
        if kind != "mlir":
            return [lambda: self._verified(self._read_with_frontend(raw, kind))]
        self._sources[name] = text = decode_text(raw, name)
        readers: list[Callable[[], ModuleOp]] = []
        line = 1
        for chunk in text.split(_SEPARATOR) if self.args.split_input_file else [text]:
            readers.append(lambda chunk=chunk, line=line: self._verified(self._read_mlir(chunk, line)))
            line += chunk.count("\n")
        return readers

    def _read_mlir(self, text: str, first_line: int) -> ModuleOp:
        from ..interop.mlir import parse_mlir

        implicit = not self.args.no_implicit_module
        return parse_mlir(
            text, self.ctx, self.get_input_name(), first_line=first_line, implicit_module=implicit
        )

    def _read_onnx(self, kind: str) -> ModuleOp:
        """Import checks each op as it builds it, so there is nothing left to verify."""
        from ..interop.onnx.storage import read_onnx

        with self._input() as file:
            return read_onnx(file, Path(self.get_input_name()), kind == "onnxtxt", self.ctx)

    def _read_with_frontend(self, raw: bytes, kind: str) -> ModuleOp:
        try:
            module = self.parse_chunk(BytesIO(raw), kind)
        except ParseError as error:
            raise FileError(str(error)) from None
        assert module is not None
        return module

    def _verified(self, module: ModuleOp) -> ModuleOp:
        if not self.args.disable_verify:
            verify(module)
        return module

    # Transforming

    def apply_passes(self, prog: ModuleOp) -> None:
        args, passes = self.args, self.pipeline.passes
        kinds = args.report or (["summary"] if args.report_json else [])
        reporter = Reporter(prog, kinds, args.device, args.calibrate)
        checker = self._checker(prog) if args.check else None
        runner = PassRunner(self.ctx, prog)
        for applied in passes:
            reporter.before(applied, prog)
            self._apply(applied, runner)
            if checker or args.verify_each or applied is passes[-1]:
                self._verify_after(applied, prog)
            if checker and isinstance(applied, NpuPass) and not applied.keeps_results:
                say(f"note: --check stops before {applied.name}, whose result the interpreter can't run")
                checker = None
            if checker:
                checker.after(applied, prog)
            if args.print_between_passes and applied is not passes[-1]:
                print(f"IR after {applied.name}:\n{self._text(prog)}\n\n\n")
        if checker:
            after = "the pass" if len(passes) == 1 else f"each of {len(passes)} passes"
            say(f"check: the results hold after {after}, on {count(checker.runs, 'set')} of inputs")
        if args.device and "device" not in args.report:
            self._warn_of_host_casts(prog)
        reports = reporter.reports(prog)
        for kind in dict.fromkeys(args.report):
            say(reports[kind].text)
        self._report_data.append({kind: report.data for kind, report in reports.items()})

    def _checker(self, module: ModuleOp) -> "Checker":
        from ..interpreter.arrays import load_arrays
        from ..passes.checking import Checker

        samples = {path: load_arrays(path) for path in self.args.check if path}
        return Checker(module, samples, self.args.tolerance, dict(self.args.dim))

    def _apply(self, applied: ModulePass, runner: PassRunner) -> None:
        start = time.perf_counter()
        runner.apply(applied, _show_progress if sys.stderr.isatty() else None)
        if self.args.time_passes:
            print(f"Pass {applied.name} took {time.perf_counter() - start} seconds")

    def _verify_after(self, applied: ModulePass, module: ModuleOp) -> None:
        try:
            self._verified(module)
        except NpuError as error:
            error.message += f" (after {applied.name})"
            raise

    def _warn_of_host_casts(self, module: ModuleOp) -> None:
        from ..devices import load_device
        from ..reports.device import host_casts

        if casts := host_casts(module, load_device(self.args.device)):
            pairs = ", ".join(sorted({f"{cast.source} to {cast.target}" for cast in casts}))
            say(f"note: casts left to the host: {pairs}; --report device lists them")

    # Writing

    def _text(self, module: ModuleOp, places: Any = None) -> str:
        from ..interop.mlir.writing import Style, print_mlir

        args = self.args
        style = Style(
            args.print_op_generic, args.print_no_properties, args.print_debuginfo, args.syntax_highlight
        )
        return print_mlir(module, style, self.ctx.loaded_dialects, places)

    @contextmanager
    def _output(self) -> Generator[tuple[BinaryIO, Staging | None]]:
        if self.args.output_file is None:
            sys.stdout.flush()
            yield sys.stdout.buffer, None
        else:
            with writing(Path(self.args.output_file)) as (file, staging):
                yield file, staging if staging.is_file else None

    def _write(self, results: Sequence[ModuleOp | str]) -> None:
        modules = [result for result in results if isinstance(result, ModuleOp)]
        if not modules:
            print(f"{_SEPARATOR}\n".join(map(str, results)), end="")
        elif self.args.target in ONNX_FORMATS:
            self._write_onnx(modules[0])
        else:
            self._write_text(results, modules)

    def _write_text(self, results: Sequence[ModuleOp | str], modules: Sequence[ModuleOp]) -> None:
        from ..interop.mlir.writing import write_weights

        is_mlir = parse_spec(self.args.target).name == "mlir"
        with self._output() as (file, staging):
            places = write_weights(modules, staging) if is_mlir and staging else None
            texts = [
                result
                if isinstance(result, str)
                else self._text(result, places) + "\n"
                if is_mlir
                else self.output_resulting_program(result)
                for result in results
            ]
            file.write(f"{_SEPARATOR}\n".join(texts).encode())

    def _write_onnx(self, module: ModuleOp) -> None:
        from ..interop.onnx.exporter import export_model
        from ..interop.onnx.storage import write_export

        export = export_model(module, self.args.opset)
        with self._output() as (file, staging):
            write_export(export, file, self.args.target == "onnxtxt", staging)
        if export.raised_by is not None:
            say(f"note: the opset rose to {export.opset}, because {export.raised_by.message}")


def _handled_here(*unused: Any) -> NoReturn:
    """xDSL's frontends and targets can only stream text, so ONNX is registered for its name alone."""
    raise FileError("ONNX needs a path or a binary stream")


def _show_progress(done: int, total: int) -> None:
    print(
        f"\rcalibrating: {done} of {total} samples",
        end="\n" if done == total else "",
        file=sys.stderr,
        flush=True,
    )
