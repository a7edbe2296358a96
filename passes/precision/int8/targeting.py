"""Lets a device's table decide which ops are quantised."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import Operation

from ....devices import Device
from ....devices.abilities import Form
from ....dialects.npu.canonical.quantization import DropClampBeforeQuantize
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32, UI8, UI16, DType
from ....dialects.npu.inference import Inference
from ....dialects.npu.ops import DequantizeLinearOp, GatherOp, QuantizeLinearOp
from ....dialects.npu.rewrite.driver import apply_patterns
from ....dialects.npu.support.errors import NpuError
from .scheme import Scheme
from .selection import embedding_tables, is_matrix_op

_LEAST_OPSET = {UI8: 13, UI16: 21}


def scheme_for(device: Device | None, activations: DType) -> Scheme:
    """The scheme whose units `device` takes. Raises NpuError if the device has none on `activations`."""
    if device is None:
        return Scheme(activations)
    if lack := _lack(device, activations):
        raise NpuError(f"{device.name} can't run {activations} activations: {lack}")
    abilities = device.abilities
    if abilities.units is None:
        return Scheme(activations, quantizes_products=not abilities.float_products)

    def is_listed(op: Operation) -> bool:
        return isinstance(op, NpuOp) and abilities.unit_refusal(op, activations) is None

    return Scheme(activations, has_integer_form=is_listed, quantizes_products=not abilities.float_products)


def _lack(device: Device, activations: DType) -> str | None:
    """Why `device` has no unit at all on `activations`, or None."""
    abilities = device.abilities
    if abilities.types is not None and activations not in abilities.types:
        return f"runs.types lacks {activations}"
    if abilities.opset is not None and abilities.opset < (least := _LEAST_OPSET[activations]):
        return f"they need opset {least}, and runs.opset is {abilities.opset}"
    for name in (QuantizeLinearOp.name, DequantizeLinearOp.name):
        if not _forms(device, name):
            return f"runs.ops lacks {name}"
    forms = (form for forms in (abilities.units or {}).values() for form in forms)
    is_listed = abilities.units is None or any(form.has_type(activations) for form in forms)
    return None if is_listed else f"no op of runs.units has {activations}"


def _forms(device: Device, name: str) -> Sequence[Form]:
    listed = device.abilities.ops
    return (Form(),) if listed is None else listed.get(name, ())


def within_table(
    device: Device | None, ops: Sequence[Operation], scheme: Scheme
) -> tuple[Scheme, dict[Operation, str]]:
    """`scheme` with those of `ops` in f32 that `device` has no unit for, and why for each layer and table."""
    if device is None:
        return scheme, {}
    # A table's gather is no unit: it reads the integers themselves.
    gathers = {gather for table in embedding_tables(ops, ()) for gather in table}
    refused: dict[Operation, str] = {}
    for op in ops:
        if not isinstance(op, NpuOp) or scheme.is_float(op):
            continue
        if op in gathers:
            if not _takes_tables(device):
                refused[op] = "the device can't gather ui8 rows and scale each column"
        elif refusal := device.abilities.unit_refusal(op, scheme.activations):
            refused[op] = refusal.text
    floats: dict[Operation, DType] = dict.fromkeys(refused, F32)
    reasons = {op: reason for op, reason in refused.items() if op in gathers or is_matrix_op(op)}
    return replace(scheme, wider={**scheme.wider, **floats}), reasons


def _takes_tables(device: Device) -> bool:
    scales = [form.operands.get("x_scale") for form in _forms(device, DequantizeLinearOp.name)]
    gathers_integers = any(form.has_type(UI8) for form in _forms(device, GatherOp.name))
    return gathers_integers and any(rule is None or not rule.single for rule in scales)


def wider_type(device: Device | None, op: NpuOp, activations: DType) -> DType | None:
    """The type to which `op` can be widened and stay on `device`: f32, or else ui16. None if neither."""
    if device is None or any(form.has_type(F32) for form in device.abilities.forms_of(op)):
        return F32
    is_taken = not _lack(device, UI16) and device.abilities.unit_refusal(op, UI16) is None
    return UI16 if is_taken and activations is not UI16 and not isinstance(op, GatherOp) else None


def drop_clamps(graph: Operation) -> None:
    """Remove each relu or clip that its Q stands for. A compiler knows a unit by a Q right after the op."""
    apply_patterns(graph, [DropClampBeforeQuantize()], Inference.of(graph))
