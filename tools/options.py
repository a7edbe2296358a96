"""The flags that npu-opt adds to xdsl-opt's, and what they ask for."""

import argparse
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from xdsl.passes import ModulePass, PassPipeline
from xdsl.utils.arg_spec import ArgSpecConvertible, parse_pipeline, parse_spec

from ..dialects.npu.support.errors import NpuError
from ..interop.formats import FORMATS, extension
from ..interop.style import Style
from ..passes import PASSES
from ..passes.pipelines import INTEGER_PRECISIONS, pipeline_passes

REPORTS = ("summary", "shapes", "precision", "loads", "device", "kernels", "memory")
_PRECISION_OVERRIDES = ("narrow_op", "wide_op", "narrow_node", "wide_node")
_KERNEL_PASSES = {"npu-form-kernels", "npu-plan-memory"}
AUTO_TARGET = "auto"
"""The default of `-t`, which lets the extension of the output decide."""

_MLIR_OPTION_FLAGS = {
    "print_generic_format": "print_op_generic",
    "print_properties_as_attributes": "print_no_properties",
    "print_debuginfo": "print_debuginfo",
    "syntax_highlight": "syntax_highlight",
    "no_implicit_module": "no_implicit_module",
}
"""The flag that each option of xDSL's `mlir` target and frontend stands for."""
_Formats = Mapping[str, Callable[..., Any]]
_PassFactories = dict[str, Callable[[], type[ModulePass]]]


def _dim(text: str) -> tuple[str, int]:
    """The name and the size in `NAME=SIZE`."""
    name, _, size = text.rpartition("=")
    is_size = size.isascii() and size.strip().isdigit() and len(size) <= 18
    if not (name and is_size):
        raise argparse.ArgumentTypeError(f"'{text}' must be NAME=SIZE, such as batch=1")
    return name, int(size)


def _not_negative(text: str) -> float:
    if not (number := float(text)) >= 0:
        raise argparse.ArgumentTypeError(f"{text} must be 0 or more")
    return number


def _add_list(add: Callable[..., object], *flags: str, help: str, **options: object) -> None:
    """Add a flag that may repeat, whose values are gathered in a list."""
    add(*flags, action="append", default=[], help=f"{help}; repeats", **options)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add npu-opt's flags to xdsl-opt's parser. `-p` replaces xdsl-opt's own, so that it can repeat."""
    parser.conflict_handler = "resolve"
    passes = parser.add_argument_group("pipeline")
    _add_list(
        passes.add_argument,
        "-p",
        "--passes",
        help="comma-separated passes, which run after those of the other flags",
    )
    passes.add_argument(
        "-O",
        dest="level",
        type=int,
        choices=range(4),
        help="0: only what other flags need; 1: shapes, folding, dead code; 2: every exact rewrite; "
        "3: also rewrites that may change rounding",
    )
    _add_list(passes.add_argument, "--disable-pass", metavar="NAME", help="leave a pass out")
    _add_list(passes.add_argument, "--cut-from", metavar="VALUE", help="make this value an input")
    _add_list(passes.add_argument, "--cut-to", metavar="VALUE", help="make these values the only outputs")
    _add_list(
        passes.add_argument,
        "--dim",
        type=_dim,
        metavar="NAME=SIZE",
        help="fix a dimension; implies -O1 unless a level is given",
    )
    _add_list(
        passes.add_argument,
        "--input-shape",
        metavar="NAME=1,3,H,W",
        help="set an input's sizes to numbers or names; implies -O1 unless a level is given",
    )
    _add_list(
        passes.add_argument,
        "--input-value",
        metavar="NAME=VALUE",
        help="make an input a constant: JSON, broadcast to its shape, or a .npy file",
    )
    passes.add_argument(
        "--freeze-defaults", action="store_true", help="turn inputs that have defaults into constants"
    )
    passes.add_argument(
        "--fold-budget", type=int, metavar="BYTES", help="how much folding may grow the model"
    )
    passes.add_argument("--device", metavar="NAME-or-FILE.toml", help="legalise for this chip")
    passes.add_argument("--no-excess-precision", action="store_true", help="round after each promoted op")
    passes.add_argument(
        "--fit",
        action="store_true",
        help="rewrite what the device lacks into what it has; implies -O1 unless a level is given",
    )
    passes.add_argument("--partition", metavar="DIR", help="write the device's and the host's parts there")
    passes.add_argument(
        "--emit-ascend", metavar="DIR", help="form kernels, plan memory, and write both there for Ascend"
    )
    _add_list(
        passes.add_argument, "--without-op", metavar="TYPE", help="spell this ONNX op type with other ops"
    )
    passes.add_argument("--profile", action="store_true", help="mark the start of a step")
    passes.add_argument("--opset", type=int, metavar="N", help="move to this ONNX opset, higher or lower")

    precision = parser.add_argument_group("mixed precision")
    precision.add_argument(
        "--precision",
        choices=("fp16", "bf16", *INTEGER_PRECISIONS),
        help="convert to 16-bit floats where that is safe, or quantise with --calibrate",
    )
    _add_list(
        precision.add_argument, "--calibrate", metavar="X.npz", help="sample inputs, or a folder of them"
    )
    _add_list(precision.add_argument, "--narrow-op", metavar="TYPE", help="this op goes narrow")
    _add_list(precision.add_argument, "--narrow-node", metavar="NAME", help="this node goes narrow")
    _add_list(precision.add_argument, "--wide-op", metavar="TYPE", help="this op stays in f32")
    _add_list(precision.add_argument, "--wide-node", metavar="NAME", help="this node stays in f32")
    precision.add_argument(
        "--min-sqnr", type=float, metavar="DB", help="keep enough layers wider for the outputs to reach this"
    )
    precision.add_argument("--narrow-io", action="store_true", help="narrow the inputs and outputs too")

    checks = parser.add_argument_group("checks and reports")
    _add_list(
        checks.add_argument,
        "--check",
        nargs="?",
        const="",
        metavar="X.npz",
        help="run the graph before and after each pass, on these inputs or on seeded ones",
    )
    checks.add_argument(
        "--check-with",
        choices=("onnxruntime",),
        help="make --check run the original and the written file in onnxruntime instead; implies --check",
    )
    checks.add_argument(
        "--tolerance",
        type=_not_negative,
        help="for --check: the share of each output's peak by which a rounding pass may differ",
    )
    checks.add_argument(
        "--verify-each", action="store_true", help="verify after every pass, not just the last"
    )
    _add_list(checks.add_argument, "--report", choices=REPORTS, help="print on stderr")
    checks.add_argument("--report-json", metavar="FILE", help="write the reports as JSON too")


def settle(args: argparse.Namespace) -> None:
    """Fill in what argparse can't: the input's name, the standard streams, and the output's format."""
    # In `--check model.onnx`, the optional value swallowed the input.
    model = next((name for name in args.check if name and not name.lower().endswith(".npz")), None)
    if model and args.input_file is None:
        args.input_file, args.check = model, ["" if name == model else name for name in args.check]
    if args.check_with and not args.check:
        args.check = [""]
    args.input_file = None if args.input_file == "-" else args.input_file
    args.output_file = None if args.output_file == "-" else args.output_file
    if args.target == AUTO_TARGET:
        targets = {name: name for name in FORMATS} | {"dot": "npu-dot"}
        args.target = targets.get(extension(args.output_file), "mlir")


def settle_formats(args: argparse.Namespace, frontends: _Formats, targets: _Formats) -> None:
    """Check the options in `-f NAME{…}` and `-t NAME{…}`, and turn those of `mlir` into their flags.

    Raises NpuError for an option that the format lacks, or that contradicts a flag.
    """
    for flag, field, formats in (("-f", "frontend", frontends), ("-t", "target", targets)):
        if not getattr(args, field):
            continue
        spec = parse_spec(getattr(args, field)).normalize_parameter_names()
        if spec.name in FORMATS:
            setattr(args, field, spec.name)
        if not spec.parameters:
            continue
        factory = formats[spec.name]
        # As in xDSL, an entry with parameters is a plain function rather than a factory of a class.
        if inspect.signature(factory).parameters:
            raise NpuError(f"{flag}: {spec.name} takes no options, but is given {', '.join(spec.parameters)}")
        try:
            configured: ArgSpecConvertible = factory().from_spec(spec)
        except (ValueError, TypeError) as error:
            raise NpuError(f"{flag} {spec.name}: {error}") from None
        for option in spec.parameters if spec.name == "mlir" else ():
            same_flag, is_on = _MLIR_OPTION_FLAGS[option], getattr(configured, option)
            if getattr(args, same_flag) and not is_on:
                raise NpuError(f"{flag} mlir: {option}=false contradicts --{same_flag.replace('_', '-')}")
            setattr(args, same_flag, is_on)


def usage_problem(args: argparse.Namespace) -> str | None:
    """A message for the first combination of flags that makes no sense, or None if there is none."""
    overrides = any(getattr(args, flag) for flag in _PRECISION_OVERRIDES) or args.narrow_io
    output = FORMATS.get(args.target)
    writes_onnx = output and output.is_onnx
    prints_binary = output and output.is_binary and args.output_file is None
    needs = (
        (args.no_excess_precision and not args.device, "--no-excess-precision needs --device"),
        (args.fit and not args.device, "--fit needs --device"),
        (args.partition is not None and not args.device, "--partition needs --device"),
        (args.partition in ("", "-"), "--partition needs the name of a folder"),
        (args.partition and args.split_input_file, "--partition splits one model, so not --split-input-file"),
        (args.emit_ascend is not None and not args.device, "--emit-ascend needs --device"),
        (args.emit_ascend in ("", "-"), "--emit-ascend needs the name of a folder"),
        (
            args.emit_ascend and args.split_input_file,
            "--emit-ascend takes one model, so not --split-input-file",
        ),
        (
            args.emit_ascend and not _KERNEL_PASSES.isdisjoint(args.disable_pass),
            "--emit-ascend needs npu-form-kernels and npu-plan-memory, so neither can be disabled",
        ),
        (args.emit_ascend and args.partition, "--emit-ascend and --partition are for different compilers"),
        ("device" in args.report and not args.device, "--report device needs --device"),
        ("kernels" in args.report and not args.device, "--report kernels needs --device"),
        (
            args.precision in INTEGER_PRECISIONS and args.narrow_io,
            f"--narrow-io is for fp16 and bf16; {args.precision} keeps the types of inputs and outputs",
        ),
        (
            args.min_sqnr is not None and args.precision not in INTEGER_PRECISIONS,
            "--min-sqnr needs --precision int8 or int16x8",
        ),
        (overrides and not args.precision, "--narrow-… and --wide-… need --precision"),
        (
            args.calibrate and not (args.precision or args.fit) and "precision" not in args.report,
            "--calibrate needs --precision, --fit or --report precision",
        ),
        (args.tolerance is not None and not args.check, "--tolerance needs --check"),
        (args.fold_budget is not None and args.fold_budget < 0, "--fold-budget must be 0 or more"),
        (len(dict(args.dim)) < len(set(args.dim)), "--dim gives one name two sizes"),
        (
            writes_onnx and args.split_input_file,
            "an ONNX file holds one model, so --split-input-file can't write one",
        ),
        (prints_binary and sys.stdout.isatty(), "ONNX is binary; name a file with -o"),
    )
    return next((problem for applies, problem in needs if applies), None)


def print_style(args: argparse.Namespace) -> Style:
    """The style of MLIR text that the flags ask for."""
    return Style(args.print_op_generic, args.print_no_properties, args.print_debuginfo, args.syntax_highlight)


def passes_of(args: argparse.Namespace, available: _PassFactories) -> list[ModulePass]:
    """The passes that the flags ask for, in order. Raises NpuError for an unknown pass or option."""
    try:
        extra = _parse_passes(",".join(filter(None, args.passes)), available)
    except (ValueError, TypeError, NpuError) as error:
        raise NpuError(f"-p: {error}") from None
    default_level = 1 if args.dim or args.input_shape or args.fit else 0
    return pipeline_passes(
        default_level if args.level is None else args.level,
        cut_from=args.cut_from,
        cut_to=args.cut_to,
        dims=dict(args.dim),
        input_shapes=args.input_shape,
        input_values=args.input_value,
        freeze_defaults=args.freeze_defaults,
        opset=args.opset,
        fold_budget=args.fold_budget,
        precision=_precision_options(args),
        device=args.device,
        excess_precision=not args.no_excess_precision,
        fit={"calibrate": tuple(args.calibrate), "keep_opset": args.opset is not None} if args.fit else None,
        without=args.without_op,
        extra=extra,
        kernels=args.emit_ascend is not None,
        profile=args.profile,
        disabled=args.disable_pass,
    )


def planned_passes(
    args: argparse.Namespace, passes: Sequence[ModulePass], available: _PassFactories
) -> set[str]:
    """The names of `passes`, and of those that `--disable-pass` has left out of them."""
    if args.disable_pass:
        passes = passes_of(argparse.Namespace(**vars(args) | {"disable_pass": []}), available)
    return {applied.name for applied in passes}


def check_paths(args: argparse.Namespace, passes: Sequence[ModulePass]) -> list[str]:
    """The files of inputs for `--check`. With none, the inputs are seeded.

    A quantised model holds only for inputs like its samples, so its first two samples stand in.
    """
    given = [path for path in args.check if path]
    quantizer = next((applied for applied in passes if applied.name == "npu-quantize"), None)
    if given or quantizer is None:
        return given
    from ..analysis.calibration import sample_files

    return sample_files(getattr(quantizer, "calibrate", ()))[:2]


def named_inputs(args: argparse.Namespace, passes: Sequence[ModulePass]) -> Iterator[Path]:
    """The samples and device files that the flags and the options of `passes` name."""
    ours = [applied for applied in passes if applied.name in PASSES]
    yield from (Path(path) for path in args.check if path)
    for options in (args, *ours):
        yield from map(Path, getattr(options, "calibrate", ()))
        if device := getattr(options, "device", None):
            from ..devices.loader import device_path

            yield device_path(device)


def _parse_passes(text: str, available: _PassFactories) -> tuple[ModulePass, ...]:
    if unknown := [spec.name for spec in parse_pipeline(text) if spec.name not in available]:
        ours = ", ".join(name for name in available if name.startswith("npu-"))
        raise NpuError(f"Unrecognized passes: {unknown}; the npu passes are: {ours}")
    return PassPipeline.parse_spec(available, text).passes


def _precision_options(args: argparse.Namespace) -> dict[str, object] | None:
    """The options of `npu-mixed-precision` or `npu-quantize`, or None without `--precision`."""
    if args.precision is None:
        return None
    lists = {f"{flag}s": tuple(getattr(args, flag)) for flag in _PRECISION_OVERRIDES}
    if args.precision in INTEGER_PRECISIONS:
        return dict(lists, precision=args.precision, calibrate=tuple(args.calibrate), min_sqnr=args.min_sqnr)
    return dict(lists, precision=args.precision, keep_io=not args.narrow_io, calibrate=tuple(args.calibrate))
