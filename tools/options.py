"""What npu-opt's flags ask for: the passes, the style of text, and the files to read."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from xdsl.passes import ModulePass, PassPipeline
from xdsl.utils.arg_spec import parse_pipeline

from ..dialects.npu.support.errors import NpuError
from ..interop.style import Style
from ..passes import PASSES
from ..passes.pipelines import INTEGER_PRECISIONS, pipeline_passes

PRECISION_OVERRIDES = ("narrow_op", "wide_op", "narrow_node", "wide_node")
_PassFactories = dict[str, Callable[[], type[ModulePass]]]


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
    lists = {f"{flag}s": tuple(getattr(args, flag)) for flag in PRECISION_OVERRIDES}
    if args.precision in INTEGER_PRECISIONS:
        return dict(lists, precision=args.precision, calibrate=tuple(args.calibrate), min_sqnr=args.min_sqnr)
    return dict(lists, precision=args.precision, keep_io=not args.narrow_io, calibrate=tuple(args.calibrate))
