"""`--report device`: what is native, promoted or left to the host and why, and what the casts cost."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ..analysis.size_causes import shape_flags
from ..devices import Device
from ..devices.abilities import is_static
from ..dialects.npu.core.graphs import belongs_to_graph, entry_function, is_root, ops_in
from ..dialects.npu.dims.typical import TYPICAL_SIZE
from ..dialects.npu.ops import CastOp
from ..dialects.npu.support.errors import NpuError
from ..dialects.npu.support.locations import source_name
from ..dialects.npu.support.text import count, printable
from ..passes.fit.partition.parts import Whole, plan_module
from ..passes.fit.partition.plan import plan_parts, typical_bytes
from ..passes.fit.placement import host_reason, is_node
from ..passes.fit.premises import Prover
from ..passes.precision.casts.routes import is_native
from ..passes.precision.casts.values import bytes_converted
from ..passes.precision.check_device import PROMOTABLE, needs_promotion
from . import Report, all_ops, table
from .host import HostNode, host_nodes, op_label

_PLACES = ("native", "promoted", "host")
_PROMOTED = "npu.promoted"
"""Marks an op in the report's own copy of a module, since planning copies that again."""
_NODES_SHOWN = 5


class Casts(NamedTuple):
    """How many casts a module has, and how many bytes they read and write."""

    number: int
    bytes: int

    @staticmethod
    def of(module: ModuleOp) -> "Casts":
        """The casts of `module`."""
        casts = [op for op in all_ops(module) if isinstance(op, CastOp)]
        return Casts(len(casts), sum(map(bytes_converted, casts)))


def to_be_promoted(module: ModuleOp, device: Device) -> set[Operation]:
    """The ops of `module` that `npu-auto-cast` would make compute in f32."""
    return {op for op in all_ops(module) if any(needs_promotion(op, dtype, device) for dtype in PROMOTABLE)}


def host_note(module: ModuleOp, device: Device) -> str | None:
    """One line on what `device` leaves to the host, or None if it takes everything."""
    functions = [op for op in module.ops if isinstance(op, FuncOp) and not op.is_declaration]
    nodes, prover = (
        (op for f in functions for block in f.body.blocks for op in block.ops),
        Prover(device.abilities),
    )
    refused = [op for op in nodes if host_reason(op, device) or prover.overflow(op)]
    if not refused:
        return None
    for function in filter(is_root, functions) if device.abilities.static_shapes else ():
        if dynamic := [x for x in function.args if x.first_use is not None and not is_static(x)]:
            return f"{device.name} needs static shapes; give {printable(shape_flags(function, dynamic))}"
    casts = [op for op in refused if isinstance(op, CastOp) and not is_native(op, device)]
    if len(casts) == len(refused):
        pairs = ", ".join(sorted({f"{cast.source} to {cast.target}" for cast in casts}))
        return f"casts left to the host: {pairs}; --report device lists them"
    return f"{device.name} leaves {count(len(refused), 'node')} to the host; --report device says why"


def device_report(module: ModuleOp, device: Device, promoted: set[Operation], before: Casts) -> Report:
    """The report on `module`. Auto-cast has `promoted` some of its ops, and found the casts `before`."""
    marked = module.clone()
    for op, copy in zip(module.walk(), marked.walk()):
        if op in promoted:
            copy.attributes[_PROMOTED] = UnitAttr()
    wholes, after = _plans(marked, device), Casts.of(module)
    places: dict[str, Counter[str]] = {}
    for op, place in (pair for whole in wholes for pair in _places(whole)):
        places.setdefault(op_label(op), Counter())[place] += 1
    on_host = [node for whole in wholes for node in host_nodes(*whole, device)]
    casts = (op for op in all_ops(module) if isinstance(op, CastOp) and not is_native(op, device))
    data: dict[str, Any] = {
        "device": device.name,
        "ops": {name: {place: places[name][place] for place in _PLACES} for name in sorted(places)},
        "casts": {"before": before.number, "after": after.number, "added": after.number - before.number},
        "cast_bytes": {"before": before.bytes, "after": after.bytes, "added": after.bytes - before.bytes},
        "nominal_size": TYPICAL_SIZE,
        "host_casts": [
            {"node": source_name(op), "from": op.source.name, "to": op.target.name} for op in casts
        ],
        "host_nodes": [node._asdict() for node in on_host],
        "parts": [
            {"engine": "host" if stage.on_host else "device", "nodes": len(stage.nodes)}
            for whole in wholes
            for stage in whole.plan.stages
        ],
        "crossing_bytes": sum(typical_bytes(value) for whole in wholes for value in whole.plan.crossing),
    }
    lines = [
        f"device: {device.name}",
        table(("op", *_PLACES), [(name, *counts.values()) for name, counts in data["ops"].items()]),
        f"casts: {before.number} before, {after.number} after ({after.number - before.number:+})",
        f"bytes that casts read and write: {before.bytes:,} before, {after.bytes:,} after "
        f"({after.bytes - before.bytes:+,}), with each unknown size as {TYPICAL_SIZE}",
    ]
    if on_host:
        parts = ", ".join(f"{part['engine']} {part['nodes']}" for part in data["parts"])
        lines.append(f"nodes in each part: {parts}; {data['crossing_bytes']:,} bytes pass between parts")
    return Report("\n".join([*lines, *_host_lines(on_host)]), data)


def _plans(module: ModuleOp, device: Device) -> list[Whole]:
    """The plan that `--partition` would follow, or one for each function of what isn't one model."""
    functions = [op for op in module.ops if isinstance(op, FuncOp) and len(op.body.blocks) == 1]
    try:
        if [entry_function(module)] == list(filter(is_root, functions)):
            return [plan_module(module, device)]
    except NpuError:
        pass  # It has no entry function, or calls that can't be inlined.
    return [Whole(function, plan_parts(function, device)) for function in functions]


def _places(whole: Whole) -> Iterator[tuple[Operation, str]]:
    """Each node, those in regions included, with one of `_PLACES`."""
    for stage in whole.plan.stages:
        for outer in stage.nodes:
            for op in filter(is_node, (outer, *(ops_in(outer) if belongs_to_graph(outer) else ()))):
                yield op, "host" if stage.on_host else "promoted" if _PROMOTED in op.attributes else "native"


def _host_lines(on_host: Sequence[HostNode]) -> Iterator[str]:
    """The nodes on the host, grouped by their reason."""
    groups: dict[tuple[str, str | None], list[HostNode]] = {}
    for node in on_host:
        groups.setdefault((node.why, node.help), []).append(node)
    for (why, flags), nodes in groups.items():
        yield printable(f"{count(len(nodes), 'node')} on the host: {why}")
        yield from (printable(f"  {node.node} ({node.op})") for node in nodes[:_NODES_SHOWN])
        if len(nodes) > _NODES_SHOWN:
            yield f"  and {len(nodes) - _NODES_SHOWN:,} more, which --report-json lists"
        if flags:
            yield printable(f"  what would help: {flags}")
