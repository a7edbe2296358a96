"""Completes the flags that npu-opt was given, and checks that they make sense together."""

import argparse
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpecConvertible, parse_spec

from ..dialects.npu.support.errors import NpuError
from ..interop.formats import FORMATS, extension
from ..passes.pipelines import INTEGER_PRECISIONS
from .flags import AUTO_TARGET
from .options import PRECISION_OVERRIDES

_KERNEL_PASSES = {"npu-form-kernels", "npu-plan-memory"}
_MLIR_OPTION_FLAGS = {
    "print_generic_format": "print_op_generic",
    "print_properties_as_attributes": "print_no_properties",
    "print_debuginfo": "print_debuginfo",
    "syntax_highlight": "syntax_highlight",
    "no_implicit_module": "no_implicit_module",
}
"""The flag that each option of xDSL's `mlir` target and frontend stands for."""
_Formats = Mapping[str, Callable[..., Any]]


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
    overrides = any(getattr(args, flag) for flag in PRECISION_OVERRIDES) or args.narrow_io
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
        (
            args.plot is not None and args.split_input_file,
            "--plot draws one model, so not --split-input-file",
        ),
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


def plot_problem(args: argparse.Namespace, passes: Sequence[ModulePass]) -> str | None:
    """A message if `--plot` would have nothing to draw, or else None."""
    from ..reports.plots import reports_to_draw

    needs = (
        "--plot needs something to draw: --precision, --emit-ascend, --report precision or --report memory"
    )
    return None if reports_to_draw(args.report, passes) else needs
