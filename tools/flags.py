"""Declares npu-opt's flags, xdsl-opt's among them, in the groups that `--help` shows."""

import argparse
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, cast

from ..passes.pipelines import INTEGER_PRECISIONS
from .help import AddFlag, add_group

REPORTS = ("summary", "shapes", "precision", "loads", "device", "kernels", "memory")
AUTO_TARGET = "auto"
"""The default of `-t`, which lets the extension of the output decide."""

_GROUPS = {
    "files": ("read and write", "model.onnx -o model.mlir"),
    "passes": ("optimise", "model.onnx -O3 -o small.onnx"),
    "inputs": ("fix inputs, or cut out a part", "model.onnx --dim batch=1 --cut-to hidden -o part.onnx"),
    "precision": ("lower the precision", "model.onnx -O3 --precision int8 --calibrate samples -o int8.onnx"),
    "target": ("fit a runtime or a chip", "model.onnx --device hexagon-v75 --dim batch=1 --fit -o fit.onnx"),
    "checks": ("check the results", "model.onnx -O3 --check inputs.npz -o small.onnx"),
    "reports": (
        "report and plot",
        "model.onnx --precision fp16 --report precision --plot p.svg -o fp16.onnx",
    ),
    "text": ("read and print MLIR text", "model.onnx --print-op-generic --print-debuginfo"),
    "debugging": ("debug and test passes", "model.onnx -O2 --time-passes --verify-each -o small.onnx"),
}
"""The title and the example of each group."""

_INHERITED = {
    "--version": ("", "print the version, and exit"),
    "input_file": ("files", ".onnx, .onnxtxt or .mlir; - or none reads MLIR text from standard input"),
    "--output-file": ("files", "by default, MLIR text goes to standard output"),
    "--frontend": ("files", "the input's format, if not that of its extension: {frontends}"),
    "--target": ("files", "the output's format, if not that of its extension: {targets}"),
    "--allow-unregistered-dialect": ("text", "accept ops of unknown dialects"),
    "--no-implicit-module": ("text", "don't put a module around the text"),
    "--print-op-generic": ("text", "print ops in the generic form"),
    "--print-no-properties": ("text", "print properties as attributes"),
    "--print-debuginfo": ("text", "print each op's location"),
    "--syntax-highlight": ("text", "print in colour"),
    "--print-between-passes": ("debugging", "print the IR after each pass"),
    "--time-passes": ("debugging", "print how long each pass takes"),
    "--disable-verify": ("debugging", "never verify the IR"),
    "--split-input-file": ("debugging", "treat each chunk between '// -----' lines on its own"),
    "--verify-diagnostics": ("debugging", "hold errors against expected-error comments, or print them"),
    "--parsing-diagnostics": ("debugging", "print a syntax error, and exit with 0"),
    "--shrink": ("debugging", "exit with 0 only if a pass raises ShrinkException"),
}
"""The group and the help of xdsl-opt's flags. Any that it gains keeps its own help, under "options"."""
_METAVARS = {"input_file": "FILE", "--output-file": "FILE", "--frontend": "FORMAT", "--target": "FORMAT"}


class _Regrouping:
    """Stands in for the parser while xdsl-opt declares its flags, and puts each in one of our groups."""

    def __init__(self, groups: dict[str, AddFlag], **formats: str) -> None:
        self._groups, self._formats = groups, formats

    def add_argument(self, *flags: str, **options: Any) -> None:
        if (flag := flags[-1]) in _INHERITED:
            group, text = _INHERITED[flag]
            options |= {"metavar": _METAVARS[flag]} if flag in _METAVARS else {}
            self._groups[group](*flags, **options | {"help": text.format_map(self._formats)})
        elif flag != "--passes":
            self._groups[""](*flags, **options)


class _ListPasses(argparse.Action):
    """Prints the names in `const`, ours first, and exits."""

    def __call__(self, parser: argparse.ArgumentParser, *unused: object, **unnamed: object) -> NoReturn:
        print("\n".join(sorted(self.const, key=lambda name: (not name.startswith("npu-"), name))))
        parser.exit()


def add_flags(
    parser: argparse.ArgumentParser,
    add_inherited: Callable[[argparse.ArgumentParser], None],
    *,
    frontends: Iterable[str],
    targets: Iterable[str],
    passes: Iterable[str],
) -> None:
    """Add all of npu-opt's flags to `parser`. `add_inherited` declares those of xdsl-opt."""
    groups = {key: add_group(parser, *texts) for key, texts in _GROUPS.items()}
    groups[""] = parser.add_argument
    formats = {"frontends": ", ".join(frontends), "targets": ", ".join(targets)}
    add_inherited(cast("argparse.ArgumentParser", _Regrouping(groups, **formats)))
    parser.set_defaults(target=AUTO_TARGET)
    _add_pass_flags(groups["passes"], passes)
    _add_input_flags(groups["inputs"])
    _add_precision_flags(groups["precision"])
    _add_target_flags(groups["target"])
    _add_check_flags(groups["checks"])
    _add_report_flags(groups["reports"])
    add = groups["debugging"]
    add("--verify-each", action="store_true", help="verify after every pass, not just the last")
    # An abbreviation that a later flag made ambiguous.
    add("--par", dest="parsing_diagnostics", action="store_true", help=argparse.SUPPRESS)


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


def _add_list(add: AddFlag, *flags: str, help: str, **options: object) -> None:
    """Add a flag that may repeat, whose values are gathered in a list."""
    add(*flags, action="append", default=[], help=f"{help}; repeats", **options)


def _add_pass_flags(add: AddFlag, passes: Iterable[str]) -> None:
    add(
        "-O",
        dest="level",
        type=int,
        choices=range(4),
        help="0: only what other flags need; 1: shapes, folding, dead code; 2: every exact rewrite; "
        "3: also rewrites that may change rounding",
    )
    _add_list(add, "-p", "--passes", help="comma-separated passes, which run after those of the other flags")
    add("--list-passes", action=_ListPasses, nargs=0, const=passes, help="list the passes for -p, and exit")
    _add_list(add, "--disable-pass", metavar="NAME", help="leave a pass out")
    add("--fold-budget", type=int, metavar="BYTES", help="how much folding may grow the model")


def _add_input_flags(add: AddFlag) -> None:
    implies = "implies -O1 unless a level is given"
    _add_list(add, "--dim", type=_dim, metavar="NAME=SIZE", help=f"fix a dimension; {implies}")
    _add_list(
        add,
        "--input-shape",
        metavar="NAME=1,3,H,W",
        help=f"set an input's sizes to numbers or names; {implies}",
    )
    _add_list(
        add,
        "--input-value",
        metavar="NAME=VALUE",
        help="make an input a constant: JSON, broadcast to its shape, or a .npy file",
    )
    add("--freeze-defaults", action="store_true", help="turn inputs that have defaults into constants")
    _add_list(add, "--cut-from", metavar="VALUE", help="make this value an input")
    _add_list(add, "--cut-to", metavar="VALUE", help="make these values the only outputs")


def _add_precision_flags(add: AddFlag) -> None:
    add(
        "--precision",
        choices=("fp16", "bf16", *INTEGER_PRECISIONS),
        help="convert to 16-bit floats where that is safe, or quantise with --calibrate",
    )
    _add_list(add, "--calibrate", metavar="X.npz", help="sample inputs, or a folder of them")
    add("--min-sqnr", type=float, metavar="DB", help="keep enough layers wider for the outputs to reach this")
    _add_list(add, "--narrow-op", metavar="TYPE", help="this op goes narrow")
    _add_list(add, "--narrow-node", metavar="NAME", help="this node goes narrow")
    _add_list(add, "--wide-op", metavar="TYPE", help="this op stays in f32")
    _add_list(add, "--wide-node", metavar="NAME", help="this node stays in f32")
    add("--narrow-io", action="store_true", help="narrow the inputs and outputs too")


def _add_target_flags(add: AddFlag) -> None:
    add("--opset", type=int, metavar="N", help="move to this ONNX opset, higher or lower")
    _add_list(add, "--without-op", metavar="TYPE", help="spell this ONNX op type with other ops")
    add(
        "--device",
        metavar="NAME-or-FILE.toml",
        help="legalise for this chip, such as ascend910b or hexagon-v75",
    )
    add("--no-excess-precision", action="store_true", help="round after each promoted op")
    add(
        "--fit",
        action="store_true",
        help="rewrite what the device lacks into what it has; implies -O1 unless a level is given",
    )
    add("--partition", metavar="DIR", help="write the device's and the host's parts there")
    add("--emit-ascend", metavar="DIR", help="form kernels, plan memory, and write both there for Ascend")
    add("--profile", action="store_true", help="mark the start of a step")


def _add_check_flags(add: AddFlag) -> None:
    optional: dict[str, Any] = {"nargs": "?", "const": "", "metavar": "X.npz"}
    _add_list(
        add,
        "--check",
        help="run the graph before and after each pass, on these inputs or on seeded ones",
        **optional,
    )
    # The abbreviations that --check-with made ambiguous.
    add("--ch", "--che", "--chec", dest="check", action="append", help=argparse.SUPPRESS, **optional)
    add(
        "--check-with",
        choices=("onnxruntime",),
        help="make --check run the original and the written file in onnxruntime instead; implies --check",
    )
    add(
        "--tolerance",
        type=_not_negative,
        metavar="SHARE",
        help="for --check: the share of each output's peak by which a rounding pass may differ",
    )


def _add_report_flags(add: AddFlag) -> None:
    _add_list(add, "--report", choices=REPORTS, metavar="KIND", help=f"print on stderr: {', '.join(REPORTS)}")
    add("--report-json", metavar="FILE", help="write the reports as JSON too")
    add(
        "--plot",
        metavar="FILE",
        help="draw the precision and memory reports as .svg or .png; without either, draw what "
        "--precision and --emit-ascend did",
    )
