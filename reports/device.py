"""`--report device`: what is native, promoted or left to the host, and what the casts cost."""

from collections import Counter
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..devices import Device
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dims.typical import TYPICAL_SIZE
from ..dialects.npu.ops import CastOp
from ..dialects.npu.ops.opaque import CarriedOp
from ..dialects.npu.support.locations import source_name
from ..dialects.npu.support.text import count, printable
from ..passes.precision.casts.routes import is_native
from ..passes.precision.casts.values import bytes_converted
from ..passes.precision.check_device import PROMOTABLE, needs_promotion
from . import Report, all_ops, table

_PLACES = ("native", "promoted", "host")


def casts_in(module: ModuleOp) -> list[CastOp]:
    """Every `npu.cast` in `module`."""
    return [op for op in all_ops(module) if isinstance(op, CastOp)]


def host_casts(module: ModuleOp, device: Device) -> list[CastOp]:
    """The casts that the device lacks."""
    return [op for op in casts_in(module) if not is_native(op, device)]


def device_report(before: ModuleOp, after: ModuleOp, device: Device) -> Report:
    """The report on `after`. `before` is the module as it was before `npu-auto-cast`."""
    places: dict[str, Counter[str]] = {}
    for op in all_ops(before):
        if isinstance(op, NpuOp) and op.results and not (op.is_constant or isinstance(op, CastOp)):
            name = f"{op.name} {op.op_type}" if isinstance(op, CarriedOp) else op.name
            places.setdefault(name, Counter())[_place(op, device)] += 1
    old, new, host = casts_in(before), casts_in(after), host_casts(after, device)
    if new:
        places[CastOp.name] = Counter(native=len(new) - len(host), host=len(host))
    old_bytes, new_bytes = (sum(map(bytes_converted, casts)) for casts in (old, new))
    data: dict[str, Any] = {
        "device": device.name,
        "ops": {name: {place: places[name][place] for place in _PLACES} for name in sorted(places)},
        "casts": {"before": len(old), "after": len(new), "added": len(new) - len(old)},
        "cast_bytes": {"before": old_bytes, "after": new_bytes, "added": new_bytes - old_bytes},
        "nominal_size": TYPICAL_SIZE,
        "host_casts": [
            {"node": source_name(op), "from": op.source.name, "to": op.target.name} for op in host
        ],
    }
    lines = [
        f"device: {device.name}",
        table(("op", *_PLACES), [(name, *counts.values()) for name, counts in data["ops"].items()]),
        f"casts: {len(old)} before, {len(new)} after ({len(new) - len(old):+})",
        f"bytes that casts read and write: {old_bytes:,} before, {new_bytes:,} after "
        f"({new_bytes - old_bytes:+,}), with each unknown size as {TYPICAL_SIZE}",
    ]
    if host:
        lines.append(f"{count(len(host), 'cast')} left to the host:")
        lines += (f"  {printable(source_name(op))}: {op.source} to {op.target}" for op in host)
    return Report("\n".join(lines), data)


def _place(op: NpuOp, device: Device) -> str:
    """Where and how `op` runs: one of `_PLACES`."""
    if any(needs_promotion(op, dtype, device) for dtype in PROMOTABLE):
        return "promoted"
    return "host" if isinstance(op, CarriedOp) else "native"
