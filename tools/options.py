"""The flags that npu-opt adds to xdsl-opt's."""

import argparse
from collections.abc import Sequence
from typing import Any

REPORTS = ("summary", "shapes", "precision", "loads", "device")
_PRECISION_LISTS = ("calibrate", "narrow_ops", "wide_ops", "narrow_nodes", "wide_nodes")


class _JoinPasses(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        namespace.passes = ",".join(filter(None, (namespace.passes, values)))


def _dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not (size.isascii() and size.strip().isdigit()) or len(size) > 18:
        raise argparse.ArgumentTypeError(f"'{text}' must be NAME=SIZE, such as batch=1")
    return name, int(size)


def _not_negative(text: str) -> float:
    if not (number := float(text)) >= 0:
        raise argparse.ArgumentTypeError(f"{text} must be 0 or more")
    return number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.conflict_handler = "resolve"
    passes = parser.add_argument_group("pipeline")
    passes.add_argument(
        "-p",
        "--passes",
        action=_JoinPasses,
        default="",
        help="comma-separated passes, which run after those of the other flags; repeats",
    )
    passes.add_argument(
        "-O",
        dest="level",
        type=int,
        choices=range(4),
        help="0: only what other flags need; 1: shapes, folding, dead code; 2: every exact rewrite; "
        "3: also rewrites that may change rounding",
    )
    passes.add_argument(
        "--disable-pass", action="append", default=[], metavar="NAME", help="leave a pass out"
    )
    passes.add_argument(
        "--dim",
        action="append",
        default=[],
        type=_dim,
        metavar="NAME=SIZE",
        help="fix a dimension; implies -O1 unless a level is given",
    )
    passes.add_argument(
        "--freeze-defaults", action="store_true", help="turn inputs that have defaults into constants"
    )
    passes.add_argument(
        "--fold-budget", type=int, metavar="BYTES", help="how much folding may grow the model"
    )
    passes.add_argument("--device", metavar="NAME-or-FILE.toml", help="legalise for this chip")
    passes.add_argument("--no-excess-precision", action="store_true", help="round after each promoted op")
    passes.add_argument("--profile", action="store_true", help="mark the start of a step")
    passes.add_argument("--opset", type=int, metavar="N", help="raise the ONNX opset of the output")

    precision = parser.add_argument_group("mixed precision")
    precision.add_argument(
        "--precision", choices=("fp16", "bf16"), help="convert to 16 bits where that is safe"
    )
    precision.add_argument(
        "--calibrate", action="append", default=[], metavar="X.npz", help="sample inputs; repeats"
    )
    for width, meaning in (("narrow", "goes narrow"), ("wide", "stays in f32")):
        for unit, metavar in (("op", "TYPE"), ("node", "NAME")):
            flag, field = f"--{width}-{unit}", f"{width}_{unit}s"
            precision.add_argument(
                flag,
                dest=field,
                action="append",
                default=[],
                metavar=metavar,
                help=f"this {unit} {meaning}; repeats",
            )
    precision.add_argument("--narrow-io", action="store_true", help="narrow the inputs and outputs too")

    checks = parser.add_argument_group("checks and reports")
    checks.add_argument(
        "--check",
        action="append",
        nargs="?",
        const="",
        default=[],
        metavar="X.npz",
        help="run the graph before and after each pass, on these inputs or on seeded ones",
    )
    checks.add_argument(
        "--tolerance",
        type=_not_negative,
        help="for --check: the share of each output's peak by which a rounding pass may differ",
    )
    checks.add_argument(
        "--verify-each", action="store_true", help="verify after every pass, not just the last"
    )
    checks.add_argument(
        "--report", action="append", default=[], choices=REPORTS, help="print on stderr; repeats"
    )
    checks.add_argument("--report-json", metavar="FILE", help="write the reports as JSON too")


def usage_problem(args: argparse.Namespace) -> str | None:
    """Settles what argparse can't, and names a combination of flags that makes no sense."""
    checks: Sequence[str] = args.check
    # In `--check model.onnx`, the optional value swallowed the input.
    if args.input_file is None and (
        model := next((c for c in checks if c and not c.lower().endswith(".npz")), None)
    ):
        args.input_file, args.check = model, ["" if check == model else check for check in checks]
    args.input_file = None if args.input_file == "-" else args.input_file
    args.output_file = None if args.output_file == "-" else args.output_file
    overrides = any(getattr(args, field) for field in _PRECISION_LISTS[1:]) or args.narrow_io
    needs = (
        (args.no_excess_precision and not args.device, "--no-excess-precision needs --device"),
        ("device" in args.report and not args.device, "--report device needs --device"),
        (overrides and not args.precision, "--narrow-… and --wide-… need --precision"),
        (
            args.calibrate and not args.precision and "precision" not in args.report,
            "--calibrate needs --precision or --report precision",
        ),
        (args.tolerance is not None and not args.check, "--tolerance needs --check"),
        (args.fold_budget is not None and args.fold_budget < 0, "--fold-budget must be 0 or more"),
        (len(dict(args.dim)) < len(set(args.dim)), "--dim gives one name two sizes"),
    )
    return next((problem for applies, problem in needs if applies), None)


def precision_options(args: argparse.Namespace) -> dict[str, Any] | None:
    if args.precision is None:
        return None
    lists = {field: tuple(getattr(args, field)) for field in _PRECISION_LISTS}
    return {"precision": args.precision, "keep_io": not args.narrow_io, **lists}
