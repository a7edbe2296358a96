"""npu-opt: xdsl-opt, plus ONNX, the -O pipelines, checks and reports."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline
from xdsl.universe import Universe
from xdsl.utils.arg_spec import parse_spec
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException, ParseError, ShrinkException
from xdsl.xdsl_opt_main import xDSLOptMain

from ..dialects.npu.support.errors import FileError, NpuError, SourceError, UnreadableError, one_screen
from ..dialects.npu.support.progress import stage
from ..dialects.npu.support.reads import recording_reads
from ..interop.formats import FORMATS, Chunk, Destination, Reader, Source, extension, join_chunks
from ..interop.protection import STDIN, STDOUT, Protection, is_stream, place_of, same_file
from . import flags, options, usage
from .command import describe_error, say, showing_progress
from .side_files import SideFiles
from .transforming import transform

if TYPE_CHECKING:
    from ..passes.checking import Checker
    from .expectations import Expectations
    from .runtime_check import RuntimeCheck


class NpuOptMain(xDSLOptMain):
    """Reads the flags and the input, has each module transformed, and writes the output."""

    version_format = "npu-opt built from xdsl version {xdsl_version}"

    def __init__(
        self, description: str = "Optimise npu IR or an ONNX model.", args: Sequence[str] | None = None
    ):
        self._runtime_check: RuntimeCheck | None = None
        self._checker: Checker | None = None
        try:
            super().__init__(description, args)
        except (ArgSpecParseError, ParseError) as error:
            self._pipeline_error(str(error).rstrip())
        self._side_files = SideFiles(self.args.report_json, self.args.plot, self.args.split_input_file)
        self._source = Source(
            self.args.input_file,
            self.ctx,
            verifies=not self.args.disable_verify,
            implicit_module=not self.args.no_implicit_module,
            splits=self.args.split_input_file,
        )

    # Setting up

    @cached_property
    def _universe(self) -> Universe:
        """All installed plugins, found once. xDSL would search again for each kind of thing."""
        return Universe.get_multiverse()

    def register_all_dialects(self) -> None:
        for name, factory in self._universe.all_dialects.items():
            self.ctx.register_dialect(name, factory)

    def register_all_passes(self) -> None:
        self.available_passes.update(self._universe.all_passes)

    def register_all_frontends(self) -> None:
        self.available_frontends.update(self._universe.all_frontends)
        for name in FORMATS:
            self.available_frontends.setdefault(name, _name_only)

    def register_all_targets(self) -> None:
        self.available_targets.update(self._universe.all_targets)
        for name in (*FORMATS, flags.AUTO_TARGET):
            self.available_targets.setdefault(name, _name_only)

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        self._parser = arg_parser
        arg_parser.prog = "npu-opt"
        arg_parser.usage = "%(prog)s [FILE] [-o FILE] [-O{0,1,2,3}] [-p PASSES] [options]"
        flags.add_flags(
            arg_parser,
            super().register_all_arguments,
            frontends=self.available_frontends,
            targets=self.available_targets,
            passes=self.available_passes,
        )

    def _pipeline_error(self, message: str) -> NoReturn:
        """Exit with status 1: an unknown pass or option is bad input, like an unknown device."""
        self._parser.exit(1, f"error: {one_screen(message)}\n")

    def setup_pipeline(self) -> None:
        usage.settle(self.args)
        try:
            usage.settle_formats(self.args, self.available_frontends, self.available_targets)
        except NpuError as error:
            self._pipeline_error(error.message)
        if (problem := usage.usage_problem(self.args)) is not None:
            self._parser.error(problem)
        try:
            self.pipeline = PassPipeline(tuple(options.passes_of(self.args, self.available_passes)))
            self.args.planned_passes = options.planned_passes(
                self.args, self.pipeline.passes, self.available_passes
            )
        except NpuError as error:
            self._pipeline_error(error.message)
        if self.args.plot is not None and (problem := usage.plot_problem(self.args, self.pipeline.passes)):
            self._parser.error(problem)

    # Running

    def run(self) -> None:
        if status := self.run_to_status():
            sys.exit(status)

    def run_to_status(self) -> int:
        """Run the command, and return its exit status."""
        try:
            self._side_files.check()
            if self.args.check_with:
                from ..interop.onnx.runtime import import_onnxruntime

                import_onnxruntime()
            kept_input = self._source.readable_twice() if self.args.check_with else nullcontext()
            with showing_progress(), recording_reads(self._protection.reads), kept_input:
                chunks = self._process_all(self._readers())
                if chunks is None:
                    return 1
                self._protection.check()
                with stage("writing"), self._writing_folder(chunks):
                    self._write_with_side_files(chunks)
        except DiagnosticException as error:
            say(describe_error(error, self._source))
            return 1
        except ShrinkException:
            print("Success, can shrink")
            return 0
        if self.args.shrink:
            print("Failure, can't shrink")
        return int(self.args.shrink)

    def _process_all(self, readers: Sequence[Reader]) -> list[Chunk] | None:
        """What to write for each chunk, or None if the text's `expected-error` comments don't hold."""
        if not (self.args.verify_diagnostics or self.args.parsing_diagnostics):
            return [self._process_or_describe(read) for read in readers]
        from .expectations import expectations_in

        expectations = expectations_in(self._source)
        if expectations and self.args.verify_diagnostics:
            chunks = [self._process_expecting(*pair) for pair in zip(readers, expectations, strict=True)]
            return None if None in chunks else [chunk for chunk in chunks if chunk is not None]
        if expectations:
            say("note: expected-error comments are checked only with --verify-diagnostics")
        return [self._process_or_describe(read) for read in readers]

    def _process_expecting(self, read: Reader, expectations: "Expectations") -> Chunk | None:
        """The transformed module, or "" after an expected error. Otherwise says why, and returns None."""
        outcome = self._process(read) if expectations.has_code else ""
        error = outcome if isinstance(outcome, DiagnosticException) else None
        if failures := expectations.failures(error):
            say("\n".join(failures))
            return None
        return outcome if isinstance(outcome, ModuleOp) else ""

    def _process_or_describe(self, read: Reader) -> Chunk:
        """The transformed module, or the diagnostic that the flags ask to print in its place."""
        outcome = self._process(read)
        if isinstance(outcome, ModuleOp):
            return outcome
        if (
            self.args.parsing_diagnostics
            if isinstance(outcome, SourceError)
            else self.args.verify_diagnostics
        ):
            return describe_error(outcome, self._source) + "\n"
        raise outcome

    def _process(self, read: Reader) -> ModuleOp | DiagnosticException:
        """The transformed module, or the error in it. A file that can't be read ends the whole run."""
        try:
            module = read()
            self._protection.reads.update(options.named_inputs(self.args, self.pipeline.passes))
            self._protection.check()
            if self.args.partition is not None:
                from ..interop.parts import parts_folder

                parts_folder(Path(self.args.partition)).check(self._protection)
            if self.args.emit_ascend is not None:
                from .emitting import check_emitting

                check_emitting(self.args.device, Path(self.args.emit_ascend), self._protection)
            self._note_unimported_domains(module)
            self._start_runtime_check(module)
            self.apply_passes(module)
            self._check_unless_written_to_file()
            return module
        except UnreadableError:
            raise
        except DiagnosticException as error:
            return error

    def apply_passes(self, prog: ModuleOp) -> None:
        reports, panels, self._checker = transform(
            prog, self.pipeline.passes, self.ctx, self.args, self._runtime_check
        )
        for kind in dict.fromkeys(self.args.report):
            say(reports[kind].text)
        self._side_files.add(reports, panels)

    def _note_unimported_domains(self, module: ModuleOp) -> None:
        """Say which versions import assumed, unless ONNX is written: export says so itself."""
        read_as, output = FORMATS.get(self._input_kind), FORMATS.get(self.args.target)
        if read_as and read_as.is_onnx and not (output and output.is_onnx):
            from ..interop.onnx.domains import unimported_notes_on

            for note in unimported_notes_on(module):
                say(f"note: {note}")

    def _start_runtime_check(self, module: ModuleOp) -> None:
        if self.args.check_with:
            from .runtime_check import RuntimeCheck

            read_as = FORMATS.get(self._input_kind)
            self._runtime_check = RuntimeCheck(module, self._source, read_as, self.pipeline.passes, self.args)

    def _check_unless_written_to_file(self) -> None:
        """Have onnxruntime check an export now, unless it can be shown the output file itself later."""
        if self._runtime_check is None or self._runtime_check.is_done:
            return
        output = FORMATS.get(self.args.target)
        if output is None or not output.is_onnx:
            say("note: the output is not ONNX, so onnxruntime runs an export of the result")
            self._runtime_check.check_export()
        elif is_stream(place_of(self.args.output_file, STDOUT)):
            self._runtime_check.check_export()

    @cached_property
    def _protection(self) -> Protection:
        args = self.args
        model, output = place_of(args.input_file, STDIN), place_of(args.output_file, STDOUT)
        replaces_model = self._may_replace_model() and same_file(model, output) and not is_stream(output)
        return Protection([output, *self._side_files.paths], [] if replaces_model else [model])

    def _may_replace_model(self) -> bool:
        """Whether the output is a model that may take the input's place.

        A link with another extension must not change the format of the file that it leads to.
        """
        args = self.args
        paths = [os.path.abspath(path or "") for path in (args.input_file, args.output_file)]
        return args.target in FORMATS and (args.target == self._input_kind or paths[0] == paths[1])

    # Reading and writing. A format that isn't in our table is one of xDSL's frontends or targets.

    @property
    def _input_kind(self) -> str:
        frontend = self.args.frontend
        return parse_spec(frontend).name if frontend else extension(self._source.path) or "mlir"

    def _readers(self) -> list[Reader]:
        source, kind = self._source, self._input_kind
        if file_format := FORMATS.get(kind):
            return file_format.readers(source)
        with source.open() as file:
            raw = file.read()
        if kind not in self.available_frontends:
            raise FileError(
                f"can't tell the format of '{source.name}'; name it with -f mlir, -f onnx or -f onnxtxt"
            )
        return [lambda: self._read_with_frontend(raw, kind)]

    def _read_with_frontend(self, raw: bytes, kind: str) -> ModuleOp:
        try:
            module = self.parse_chunk(BytesIO(raw), kind)
        except ParseError as error:
            raise FileError(str(error)) from None
        assert module is not None
        return self._source.verified(module)

    def _write(self, chunks: Sequence[Chunk]) -> None:
        args, dialects = self.args, list(self.ctx.loaded_dialects)
        check = self._runtime_check
        approve = check.check_file if check and not check.is_done else None
        destination = Destination(
            args.output_file,
            args.opset,
            options.print_style(args),
            dialects,
            "\n",
            self._protection,
            approve,
            opset_advice="; with --opset N, --fit chooses only ops of opset N" if self.args.fit else "",
        )
        file_format = FORMATS.get(args.target)
        if all(isinstance(chunk, str) for chunk in chunks):
            print(join_chunks(chunks, str), end="")
        elif file_format is None:
            with destination.open() as (file, _):
                file.write(join_chunks(chunks, self.output_resulting_program).encode())
        else:
            for note in file_format.write(chunks, destination) or ():
                say(f"note: {note}")

    def _writing_folder(self, chunks: Sequence[Chunk]) -> AbstractContextManager[None]:
        """A context for writing the other outputs, at whose end any folder of them is in place."""
        args = self.args
        if not (args.partition or args.emit_ascend) or isinstance(module := chunks[0], str):
            return nullcontext()
        if args.emit_ascend:
            from .emitting import emitting

            return emitting(module, args.device, Path(args.emit_ascend), self._protection)
        from .partitioning import interpreted, partitioning

        check = self._runtime_check.check_parts if self._runtime_check else interpreted(self._checker)
        return partitioning(module, self.args.device, Path(self.args.partition), self._protection, check)

    def _write_with_side_files(self, chunks: Sequence[Chunk]) -> None:
        """Write the output, and any report and plot. No file is replaced unless all can be written."""
        replaces_file = self.args.output_file is not None
        if not replaces_file:
            self._write(chunks)
        with self._side_files.writing():
            if replaces_file:
                self._write(chunks)


def _name_only(*unused: object) -> NoReturn:
    """Stands in xDSL's lists for a format of ours, so that `-f` and `-t` accept its name."""
    raise FileError("ONNX needs a path or a binary stream")
