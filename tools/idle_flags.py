"""Notes on what didn't happen: flags that changed nothing, and folding that was held back."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ..dialects.npu.core.graphs import graphs_in, input_defaults, is_root, opset_of
from ..dialects.npu.support.text import count
from ..interop.formats import FORMATS
from ..passes.base import NpuPass
from ..passes.shapes.interface import inputs_by_name
from ..passes.shapes.names import listed

if TYPE_CHECKING:
    from ..passes.fold.budget import Budget

_FLAGS_OF_PASS: Mapping[str, Sequence[str]] = {
    "npu-cut": ("--cut-from", "--cut-to"),
    "npu-specialize": ("--dim", "--input-shape", "--input-value", "--freeze-defaults"),
    "npu-fold": ("--fold-budget",),
    "npu-mixed-precision": (
        *("--precision", "--calibrate", "--narrow-io"),
        *("--narrow-op", "--narrow-node", "--wide-op", "--wide-node"),
    ),
    "npu-quantize": (
        *("--precision", "--calibrate", "--min-sqnr"),
        *("--narrow-op", "--narrow-node", "--wide-op", "--wide-node"),
    ),
    "npu-auto-cast": ("--device", "--no-excess-precision"),
    "npu-fit": ("--fit", "--without-op"),
    "npu-start-of-sequence": ("--profile",),
}
"""The flags that act through each pass. The first is the one that runs it, unless a level does."""
_LEVEL_OF_PASS = {"npu-infer-shapes": "-O1", "npu-fold": "-O1", "npu-simplify": "-O2"}


def _snapshot(module: ModuleOp) -> list[object]:
    """A value that differs once an op, an operand, a type or a signature of `module` has changed."""
    signatures = [
        (op.function_type, op.arg_attrs, op.res_attrs) for op in module.ops if isinstance(op, FuncOp)
    ]
    return [signatures, *((op, *op.operands, *op.result_types) for op in module.walk())]


def _roots(module: ModuleOp) -> list[FuncOp]:
    return [op for op in module.ops if isinstance(op, FuncOp) and is_root(op)]


class FlagWatcher:
    """Is shown a module around each pass that npu-opt's flags ask for, and then says which did nothing.

    A pass is only looked at if one of its flags was given, so an ordinary run pays nothing.
    """

    def __init__(self, module: ModuleOp, passes: Sequence[ModulePass], args: argparse.Namespace) -> None:
        self._args, self._passes = args, passes
        self._opset = opset_of(module)
        # The passes of the flags come before any of the same name that `-p` adds.
        self._first = {applied.name: applied for applied in reversed(passes)}
        self._before: list[object] | None = None
        self._unchanged: set[str] = set()
        self._with_excess: ModuleOp | None = None
        self._budgets: list[Budget] = []
        self._notes: list[str] = []

    def _given(self, name: str) -> list[str]:
        """Those flags of the pass `name` that were given."""
        values = (
            (flag, getattr(self._args, flag[2:].replace("-", "_"))) for flag in _FLAGS_OF_PASS.get(name, ())
        )
        return [flag for flag, value in values if value is not None and value is not False and value != []]

    def _idle(self, flags: str, why: str) -> None:
        self._notes.append(f"{flags} changed nothing: {why}")

    def before(self, applied: ModulePass, module: ModuleOp) -> None:
        """Call before each pass."""
        self._before = None
        if self._first[applied.name] is not applied or not self._given(applied.name):
            return
        if applied.name == "npu-specialize":
            self._look_at_inputs(module)
        elif applied.name != "npu-fold":
            self._before = _snapshot(module)
        if applied.name == "npu-auto-cast" and self._args.no_excess_precision and not self._args.fit:
            self._with_excess = module.clone()

    def after(self, applied: ModulePass, module: ModuleOp) -> None:
        """Call after each pass."""
        if self._before is not None and self._before == _snapshot(module):
            self._unchanged.add(applied.name)
        if applied.name == "npu-fold" and self._first[applied.name] is applied:
            from ..passes.fold.budget import last_budget

            self._budgets = list(filter(None, map(last_budget, graphs_in(module))))
        if (usual := self._with_excess) is not None:
            from ..passes.precision.auto_cast import AutoCastPass

            self._with_excess = None
            AutoCastPass(self._args.device).apply(Context(), usual)
            if usual.is_structurally_equivalent(module):
                self._idle("--no-excess-precision", "no promoted op reads the result of another")

    def _look_at_inputs(self, module: ModuleOp) -> None:
        from ..passes.shapes.input_sizes import parse_shape
        from ..passes.shapes.substitution import shape_in, symbols_in

        args, roots = self._args, _roots(module)
        inputs = [pair for root in roots for pair in inputs_by_name(root).items()]
        given = dict(map(parse_shape, args.input_shape))
        reshaped = {
            name
            for name, argument in inputs
            if name in given and not _has_sizes(shape_in(argument.type), given[name])
        }
        if same := [name for name in given if name not in reshaped]:
            self._idle(f"--input-shape {listed(same)}", "the model has those sizes already")
        known = {str(size) for shape in given.values() for size in shape}
        known.update(part.name for root in roots for part in symbols_in(root.args))
        if fixed := [name for name, _ in args.dim if name not in known]:
            self._idle(f"--dim {listed(fixed)}", "that was fixed before")
        starts = tuple(f"{name}=" for name, _ in inputs)
        if gone := [pair for pair in args.input_value if not pair.startswith(starts)]:
            self._idle(f"--input-value {listed(gone)}", "that was fixed before")
        if args.freeze_defaults and not any(any(input_defaults(root)) for root in roots):
            self._idle("--freeze-defaults", "no input has a default; --input-value makes one a constant")

    def notes(self, module: ModuleOp, leaves_to_host: bool) -> list[str]:
        """The notes, once `module` has been through all the passes.

        `leaves_to_host` is whether the user hears of nodes that the device lacks, which says enough about it.
        """
        args = self._args
        self._look_at_disabled_passes()
        if not leaves_to_host:
            self._look_at_device()
        if "npu-cut" in self._unchanged:
            self._idle(" and ".join(self._given("npu-cut")), "the model has these inputs and outputs already")
        if "npu-mixed-precision" in self._unchanged and "precision" not in args.report:
            also = ", with or without --calibrate" if args.calibrate else ""
            self._notes.append(
                f"--precision {args.precision} left every op as it was{also}; --report precision says why"
            )
        if "npu-quantize" in self._unchanged and args.min_sqnr is None:
            self._idle("--precision", "no matrix op or embedding table is left that can be quantised")
        output = FORMATS.get(args.target)
        if args.profile and "npu-start-of-sequence" in self._first and output and output.is_onnx:
            self._idle("--profile", "ONNX has no place for the marker; write .mlir with -o")
        elif "npu-start-of-sequence" in self._unchanged:
            self._idle(
                "--profile",
                "the start of a step is marked already" if _roots(module) else "there is no public function",
            )
        if args.opset is not None and args.opset == self._opset and not args.fit:
            self._idle("--opset", f"the model is at opset {args.opset} already")
        is_exact = all(applied.is_exact for applied in self._passes if isinstance(applied, NpuPass))
        if args.tolerance is not None and is_exact and not args.check_with:
            self._idle("--tolerance", "every pass is exact, so --check allows no difference")
        return [*self._notes, *self._notes_on_budget(), *self._notes_on_defaults(module)]

    def _look_at_disabled_passes(self) -> None:
        for name in dict.fromkeys(self._args.disable_pass):
            if name not in self._args.planned_passes:
                runner = _LEVEL_OF_PASS.get(name) or next(iter(_FLAGS_OF_PASS.get(name, ())), "-p")
                self._idle(f"--disable-pass {name}", f"that pass runs only with {runner}")
            elif flags := [flag for flag in self._given(name) if not self._has_other_use(flag)]:
                self._idle(" and ".join(flags), f"--disable-pass leaves out {name}")

    def _has_other_use(self, flag: str) -> bool:
        """Whether anything but the pass that `flag` is listed for takes notice of it."""
        reports = set(self._args.report)
        if flag == "--device":
            others = (applied for applied in self._passes if applied.name != "npu-auto-cast")
            return bool(self._args.partition or reports & {"device", "loads", "kernels", "memory"}) or any(
                map(_heeded_device, others)
            )
        return flag == "--calibrate" and (self._args.fit or "precision" in reports)

    def _look_at_device(self) -> None:
        if self._args.fit and "npu-fit" in self._unchanged:
            self._idle("--fit", "it found no op to rewrite for this chip")
        if "npu-auto-cast" in self._unchanged and not self._has_other_use("--device"):
            self._idle("--device", "no op needs other types on this chip; --report device lists them")

    def _notes_on_budget(self) -> Iterator[str]:
        args = self._args
        if args.fold_budget is not None and "npu-fold" not in args.planned_passes:
            yield "--fold-budget changed nothing: folding runs only with -O1 or above"
        elif any(held := [budget.held_back() for budget in self._budgets]):
            needed = max(budget.spent + sum(ops.values()) for budget, ops in zip(self._budgets, held))
            ops = count(sum(map(len, held)), "op")
            yield f"the fold budget left {ops} on constants unfolded; --fold-budget {needed} would allow that"
        elif args.fold_budget is not None and self._budgets and all(b.is_like_default for b in self._budgets):
            needed = count(max(budget.spent for budget in self._budgets), "byte")
            yield f"--fold-budget changed nothing: folding needs {needed}, which the default allows too"

    def _notes_on_defaults(self, module: ModuleOp) -> Iterator[str]:
        if "npu-fold" in self._first:
            from ..passes.fold.obstacles import defaults_in_the_way

            fuses = self._args.level == 3
            if names := [name for root in _roots(module) for name in defaults_in_the_way(root, fuses)]:
                yield (
                    f"the defaults of {count(len(names), 'input')}, such as '{names[0]}', weren't folded, "
                    "since a caller may override them; --freeze-defaults makes them constants"
                )


def _has_sizes(shape: Sequence[object] | None, given: Sequence[object]) -> bool:
    """Whether `shape` has the rank of `given`, and each size that `given` doesn't leave open."""
    return (
        shape is not None
        and len(shape) == len(given)
        and all(new in (None, old) for old, new in zip(shape, given))
    )


def _heeded_device(applied: ModulePass) -> bool:
    """Whether `applied` was given a device, and hasn't found that to make no difference."""
    return getattr(applied, "device", None) is not None and getattr(applied, "heeded_device", True)
