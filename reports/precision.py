"""`--report precision`: which ops stayed in f32 and why, the output error, and the first overflow."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ..analysis.calibration import fit_sample, read_sample, run_sample, sample_files
from ..analysis.measuring import Fault, FaultFinder, share_of_peak
from ..dialects.npu.core.graphs import entry_function
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import F32, Array
from ..dialects.npu.ops import CastOp
from ..dialects.npu.support.errors import FileError, NpuError
from ..dialects.npu.support.locations import source_name
from ..dialects.npu.support.progress import counted
from ..dialects.npu.support.text import count, printable
from ..dialects.npu.tensors.types import dtype_of
from ..interpreter import Interpreter
from ..interpreter.containers import flattened
from ..interpreter.samples import seeded_inputs
from ..passes.precision.casts.values import bytes_converted
from ..passes.precision.mixed import Decision, MixedPrecisionPass
from . import Report, all_ops, table

_SEEDED = "seeded inputs"


def precision_report(
    before: ModuleOp, after: ModuleOp, conversion: MixedPrecisionPass | None, samples: Sequence[str]
) -> Report:
    """The report on `after`, which `conversion` made from `before`.

    Without a conversion, `after` is only examined. `samples` are paths of `.npz` files.
    """
    decisions = conversion.decisions(before) if conversion else []
    samples = sample_files(samples or (conversion.calibrate if conversion else ()))
    casts, dtypes = [op for op in all_ops(after) if isinstance(op, CastOp)], _ops_by_dtype(after)
    data: dict[str, Any] = {
        "precision": conversion and conversion.precision,
        "ops": dtypes,
        "casts": len(casts),
        "cast_bytes": sum(map(bytes_converted, casts)),
        "decisions": [asdict(decision) for decision in decisions],
        "samples": list(samples),
        "errors": {},
        "first_overflow": None,
        "first_not_finite": None,
        "not_measured": None,
    }
    census = ", ".join(f"{count(number, 'op')} in {dtype}" for dtype, number in dtypes.items())
    lines = [f"precision: {census or 'no float ops'}; {count(len(casts), 'cast')}", *_kept_wide(decisions)]
    try:
        lines += _measure(before if conversion else None, after, samples, data)
    except FileError:
        raise
    except NpuError as error:
        data["not_measured"] = str(error)
        lines.append(f"not measured: {printable(str(error))}")
    return Report("\n".join(lines), data)


def _ops_by_dtype(module: ModuleOp) -> dict[str, int]:
    """How many ops compute in each float type, going by their first float result."""
    counts: Counter[str] = Counter()
    for op in all_ops(module):
        if isinstance(op, NpuOp) and not op.is_constant and not isinstance(op, CastOp):
            counts.update([dtype.name for dtype in map(dtype_of, op.results) if dtype.is_float][:1])
    return dict(sorted(counts.items()))


def _kept_wide(decisions: Sequence[Decision]) -> Iterator[str]:
    """The lines that list the ops that stayed in f32, and why."""
    wide = [decision for decision in decisions if decision.dtype == F32.name]
    rows = [(d.node, d.op.removeprefix("npu."), _range_text(d.range), f"{d.cause}: {d.detail}") for d in wide]
    if rows:
        causes = Counter(decision.cause for decision in wide)
        yield f"kept in f32: {', '.join(f'{number} {cause}' for cause, number in causes.most_common())}"
        yield table(("node", "op", "range", "why"), rows)


def _range_text(bounds: tuple[float, float] | None) -> str:
    return "-" if bounds is None else f"{bounds[0]:.3g} to {bounds[1]:.3g}"


def named_samples(function: FuncOp, samples: Sequence[str]) -> Iterator[tuple[str, dict[str, Array]]]:
    """The name and the arrays of each sample, or seeded inputs if there are no samples."""
    if not samples:
        yield _SEEDED, seeded_inputs(function, 0)
    yield from ((path, read_sample(path, function)) for path in counted(samples, "samples"))


def _measure(
    original: ModuleOp | None, module: ModuleOp, samples: Sequence[str], data: dict[str, Any]
) -> list[str]:
    """Run the samples, and return the lines on errors and overflows. The figures also go into `data`."""
    function = entry_function(module)
    reference = None if original is None else Interpreter(entry_function(original))
    interpreter = Interpreter(function)
    errors: dict[str, float] = {}
    faults: dict[str, tuple[Fault, str]] = {}
    for path, sample in named_samples(reference.function if reference else function, samples):
        finder = FaultFinder()
        outputs = run_sample(interpreter, fit_sample(sample, function), path, finder)
        faults = {kind: (fault, path) for kind, fault in finder.faults.items()} | faults
        for name, expected in run_sample(reference, sample, path).items() if reference else ():
            errors[name] = max(
                errors.get(name, 0.0), share_of_peak(flattened(expected), flattened(outputs[name]))
            )
    data["errors"] = {name: error if math.isfinite(error) else None for name, error in errors.items()}
    measured_on = count(len(samples), "sample") if samples else _SEEDED
    lines = [
        f"error of '{printable(name)}' on {measured_on}: "
        + (f"{error:.3%} of its peak" if math.isfinite(error) else "unbounded")
        for name, error in errors.items()
    ]
    for kind, (fault, path) in sorted(faults.items(), key=lambda item: item[0] != "overflow"):
        node = source_name(fault.op)
        entry = {"node": node, "op": fault.op.name, "dtype": fault.dtype, "peak": fault.peak, "sample": path}
        data[f"first_{kind.replace(' ', '_')}"] = entry
        where = printable(f"{node} ({fault.op.name}), on {path}")
        if fault.peak is None:
            lines.append(f"first infinity or NaN that is no overflow, as of log(0): {where}")
        else:
            lines.append(f"first overflow: {where}, reaches {fault.peak:.3g}, which {fault.dtype} can't hold")
    return lines if "overflow" in faults else [*lines, f"nothing overflows on {measured_on}"]
