"""`--report loads`: each strided copy in a model, costliest first."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ..devices import Device
from ..dialects.npu import dims
from ..dialects.npu.core.graphs import graphs_in, ops_in
from ..dialects.npu.dims import Dim, Expr
from ..dialects.npu.dims.typical import TYPICAL_SIZE, typical
from ..dialects.npu.inference import Inference
from ..dialects.npu.loads import Access, Axis, Layout, Plan, access_of
from ..dialects.npu.loads.strided import merged
from ..dialects.npu.ops.load import LoadOp, source_nodes
from ..dialects.npu.ops.tensor.views import ViewOp
from ..dialects.npu.rewrite.kernels import inline_kernels
from ..dialects.npu.support.errors import NpuError
from ..dialects.npu.support.text import count, printable
from ..dialects.npu.tensors.types import shape_text, spec_of
from ..passes.loads.analyze import plan_copy
from ..passes.loads.form import FormLoadsPass, is_size_arithmetic
from . import Report, all_ops, table

_MAX_ROWS = 20


@dataclass(frozen=True)
class LoadInfo:
    """One load. Counts that depend on a symbol are expressions."""

    nodes: tuple[str, ...]
    """The names of the ops that the load stands for."""
    element_type: str
    layout: Layout
    access: Access
    plan: Plan | None
    """None without a device."""
    bytes: Dim
    """The bytes that are read from memory. A broadcast axis counts once."""
    runs: Dim
    """The contiguous pieces in which those bytes are read."""
    notes: tuple[str, ...]
    """Of "contiguous", "broadcast", "negative" and "overlapping", those that apply."""

    @property
    def cost(self) -> tuple[int, int, int]:
        """Transfers, then runs, then bytes, with a typical size for each symbol."""
        return typical(self.plan.transfers if self.plan else 0), typical(self.runs), typical(self.bytes)


def ranked_loads(module: ModuleOp, device: Device | None = None) -> list[LoadInfo]:
    """The loads that `module` has or would have after `npu-form-loads`, costliest first.

    `module` is left as it is.
    """
    return _ranked(_with_loads(module), device)


def _with_loads(module: ModuleOp) -> ModuleOp:
    formed = module.clone()
    for graph in graphs_in(formed):
        inline_kernels(graph)
    FormLoadsPass().apply(Context(), formed)
    return formed


def _ranked(module: ModuleOp, device: Device | None) -> list[LoadInfo]:
    loads: list[LoadInfo] = []
    for op in (op for op in all_ops(module) if isinstance(op, LoadOp)):
        try:
            loads.append(_describe(op, device))
        except NpuError as error:
            raise error.at(op) from None
    return sorted(loads, key=lambda load: load.cost, reverse=True)


def _describe(op: LoadOp, device: Device | None) -> LoadInfo:
    layout, dtype = op.declared_layout, spec_of(op.result.type).dtype
    axes = merged([axis for axis in layout.extents if axis.stride != 0 or axis.size == 0])
    elements = dims.product(axis.size for axis in axes)
    apart = axes[:-1] if axes and axes[-1].stride == 1 else axes
    return LoadInfo(
        nodes=source_nodes(op),
        element_type=dtype.name,
        layout=layout,
        access=access_of(layout),
        plan=None if device is None else plan_copy(layout, dtype, device),
        bytes=elements * (dtype.bits // 8),
        runs=0 if elements == 0 else dims.product(axis.size for axis in apart),
        notes=_notes(layout),
    )


def _notes(layout: Layout) -> tuple[str, ...]:
    """The words of `LoadInfo.notes` that apply to `layout`."""
    runs = merged(layout.extents)
    numbers = [(typical(size), typical(stride)) for size, stride in runs if typical(size) > 1]
    span, overlaps = 1, False
    for step, size in sorted((abs(stride), size) for size, stride in numbers if stride):
        overlaps = overlaps or step < span
        span += (size - 1) * step
    applies = {
        "contiguous": runs in ([], [Axis(dims.product(layout.repeats), 1)]),
        "broadcast": any(stride == 0 for _, stride in runs),
        "negative": any(stride < 0 for _, stride in numbers),
        "overlapping": overlaps,
    }
    return tuple(note for note, does in applies.items() if does)


def loads_report(module: ModuleOp, device: Device | None) -> Report:
    """The report on the loads that `module` has or would have. With a device, it counts transfers too."""
    formed = _with_loads(module)
    loads, unformed = _ranked(formed, device), _views_left(formed)
    symbols = sorted({part.name for load in loads for part in load.layout.symbols})
    totals = {"bytes": sum(typical(load.bytes) for load in loads)}
    if device is not None:
        totals["transfers"] = sum(typical(load.plan.transfers) for load in loads if load.plan)
        totals["padding_bytes"] = sum(typical(load.plan.padding_bytes) for load in loads if load.plan)
    data = {
        "device": device and device.name,
        "depends_on": symbols,
        "assumed_size": TYPICAL_SIZE if symbols else None,
        "totals": totals,
        "loads": [{**asdict(load), "depends_on": [s.name for s in load.layout.symbols]} for load in loads],
        "not_formed": unformed,
    }

    lines = [count(len(loads), "load") + (f" on {printable(device.name)}" if device else "")]
    if loads:
        lines[0] += ": " + ", ".join(f"{total:,} {name.replace('_', ' ')}" for name, total in totals.items())
        lines += ["", *_table(loads), ""]
    if symbols:
        lines.append(
            f"The counts depend on {printable(', '.join(symbols))}, and are shown with each at "
            f"{TYPICAL_SIZE}. Fix sizes with --dim for exact plans."
        )
    if loads and device is None:
        lines.append("Give --device for transfers and padding.")
    if unformed:
        shown = ", ".join(map(printable, unformed[:3])) + (", ..." if len(unformed) > 3 else "")
        lines.append(
            f"Not counted, as the layout is only known at run time: {count(len(unformed), 'op')} ({shown})."
        )
    if loads:
        lines.append("These are counts under the model in docs/loads.md, not times on hardware.")
    return Report("\n".join(lines), _plain(data))


def _views_left(module: ModuleOp) -> list[str]:
    """The names of the view ops on data that didn't become loads."""
    names: list[str] = []
    for graph in graphs_in(module):
        if views := [op for op in ops_in(graph) if isinstance(op, ViewOp)]:
            facts = Inference.of(graph)
            names += [source_nodes(op)[0] for op in views if not is_size_arithmetic(op, facts)]
    return names


def _table(loads: list[LoadInfo]) -> list[str]:
    """The lines of the table. Loads that are alike, as in the repeated layers of a model, share a row."""
    alike: dict[tuple[Layout, str], list[LoadInfo]] = {}
    for load in loads:
        alike.setdefault((load.layout, load.element_type), []).append(load)
    groups = list(alike.values())
    planned = ["transfers", "padding"] if loads[0].plan else []
    header = ["rank", "loads", *planned, "runs", "bytes", "breaks", "copy", "notes"]
    rows = [_row(rank, group) for rank, group in enumerate(groups[:_MAX_ROWS], 1)]
    head, *body = table(header, rows).splitlines()
    lines = [head]
    for line, (load, *others) in zip(body, groups):
        layout = load.layout
        offset = f", offset {layout.offset}" if layout.offset != 0 else ""
        shape, strides = shape_text(layout.repeats), shape_text(layout.strides)
        view = f"{load.element_type}{shape}, strides {strides}{offset}"
        nodes = " -> ".join(load.nodes) + (f" (and {len(others)} alike)" if others else "")
        lines += [line, *(f"      {printable(detail)}" for detail in (nodes, view))]
    if hidden := sum(map(len, groups[_MAX_ROWS:])):
        lines.append(f"and {count(hidden, 'cheaper load')}; --report-json lists them all")
    return lines


def _row(rank: int, group: list[LoadInfo]) -> list[object]:
    load = group[0]
    planned = (load.plan.transfers, load.plan.padding_bytes) if load.plan else ()
    notes = (*load.notes, *(() if load.access.proven else ("unproven",)))
    counts = map(typical, (*planned, load.runs, load.bytes))
    return [rank, len(group), *counts, load.access.breaks, (load.plan or load.access).copy, ", ".join(notes)]


def _plain(value: Any) -> Any:
    """`value` as JSON data: an expression becomes its text, and a tuple a list."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in cast("dict[str, Any]", value).items()}
    if isinstance(value, tuple | list):
        return list(map(_plain, cast("Sequence[Any]", value)))
    return str(value) if isinstance(value, Expr) else value
