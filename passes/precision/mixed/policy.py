"""Which ops must be narrow, which must stay in f32, and which are left to the placement."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from xdsl.ir import Operation

from ....analysis.ranges import Range
from ....devices import Device
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32, DType, round_to, widen
from ....dialects.npu.ops.cast import CastOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.ops.opaque import CompositeOp
from ....dialects.npu.ops.quantized.linear import DequantizeLinearOp
from ....dialects.npu.support.errors import NpuError
from ....dialects.npu.support.locations import source_name
from ....dialects.npu.tensors.types import dtype_of
from ....interop.onnx.narrow_types import NarrowSupport
from ..casts import composites
from ..casts.placement import Choice
from ..casts.type_rules import TypeRules
from .bodies import precision_of
from .decisions import Reason
from .hazards import Hazards
from .requests import Requests, type_names


@dataclass(frozen=True)
class Policy:
    """Weighs the user's requests, the device, the opset, the hazards and an op's own kind, in that order."""

    narrow: DType
    device: Device | None
    support: NarrowSupport
    op_types: Requests
    nodes: Requests
    hazards: Hazards
    delicate: Mapping[Operation, str]
    _rules: TypeRules = field(default_factory=TypeRules)

    def decide(self, op: NpuOp) -> tuple[Choice | None, Reason]:
        """The choice for `op`, and the reason. The choice is None if `op` can't change its type."""
        choice = self._choice(op)
        node = source_name(op) if self.nodes.narrow or self.nodes.wide else ""
        is_promoted = self.device is not None and composites.is_promoted(op, self.narrow, self.device)
        if choice is None:
            if node in self.nodes.narrow and not isinstance(op, CastOp):
                raise NpuError(f"is asked to be narrow, but can't be changed to {self.narrow}", op)
            return None, Reason("fixed", f"can't be changed to {self.narrow}")
        if node in self.nodes.narrow:
            self._check_request(op, choice, is_promoted)
            return choice._replace(dtype=self.narrow), Reason("requested", "by name")
        if node in self.nodes.wide or type_names(op) & self.op_types.wide:
            reason = Reason("requested", "by name" if node in self.nodes.wide else "by op type")
        elif self.device is not None and is_promoted:
            reason = Reason("device", f"{self.device.name} computes it in f32")
        elif lack := self.support.lack(op, choice.operands, choice.results):
            reason = Reason("unsupported", lack)
        else:
            reason = self._hazard(op, choice)
        if reason is None and type_names(op) & self.op_types.narrow:
            return choice._replace(dtype=self.narrow), Reason("requested", "by op type")
        kind = precision_of(op, self.delicate)
        if reason := reason or self._reason_of_kind(op, kind, choice):
            return choice._replace(dtype=F32), reason
        if kind == "matrix":
            return choice._replace(dtype=self.narrow), Reason("matrix", "is a matrix op")
        return choice, Reason("placement", "converts the fewest bytes")

    def _reason_of_kind(self, op: NpuOp, kind: str, choice: Choice) -> Reason | None:
        """Why `op` stays in f32 although its ranges are safe, or None."""
        if _stands_for_integer_op(op, choice):
            return Reason(
                "quantized", "reads dequantized values, so a runtime can compute it on the integers"
            )
        if op in self.delicate or kind == "sensitive":
            return Reason("sensitive", self.delicate.get(op, "is of a kind that needs range or precision"))
        return self.hazards.of_masks(op) if isinstance(op, CompositeOp) else None

    def _choice(self, op: NpuOp) -> Choice | None:
        """The operands and results of `op` that would go narrow together, or None if none can."""
        if isinstance(op, CastOp):
            is_native = self.device is None or (op.source, self.narrow) in self.device.native_casts
            return Choice((), (0,)) if op.is_plain and not op.source.is_float and is_native else None
        if op.quantized or not op.is_pure:
            return None
        given = [(index, value) for index, value in enumerate(op.inputs) if value is not None]
        floats_agree = op.numerics.floats_agree or isinstance(op, CompositeOp)
        operands = [
            position
            for position, (index, value) in enumerate(given)
            if dtype_of(value) is F32 and (op.input_field(index).shared or floats_agree)
        ]
        return self._rules.choice(op, operands, self.narrow)

    def _hazard(self, op: NpuOp, choice: Choice) -> Reason | None:
        """Why the narrow type would spoil one of the values in `choice`, or None."""
        results = (("its result", op.results[index]) for index in choice.results)
        operands = (("an operand", op.operands[index]) for index in choice.operands)
        for what, value in (*results, *operands):
            if reason := self.hazards.of(value):
                return reason._replace(detail=f"{what} {reason.detail}")
        return self.hazards.inside(op)

    def _check_request(self, op: NpuOp, choice: Choice, is_promoted: bool) -> None:
        """Raises NpuError if `op`, which is asked by name to be narrow, can't be."""
        if self.device is not None and is_promoted:
            raise NpuError(f"is asked to be narrow, but {self.device.name} computes it in f32", op)
        for index in choice.operands:
            data = constant_data(op.operands[index])
            peak = 0.0 if data is None else Range.of(data).peak
            rounded = float(widen(round_to(peak, self.narrow)))
            if peak and rounded in (0, float("inf")):
                raise NpuError(
                    f"is asked to be narrow, but its constant of magnitude {peak:.3g} would become "
                    f"{rounded} in {self.narrow}; leave the node in f32",
                    op,
                )


def _stands_for_integer_op(op: NpuOp, choice: Choice) -> bool:
    """Whether a runtime could fuse `op` with the `dequantize_linear` before it. A cast would hide that."""
    dequantized = [isinstance(producer(op.operands[index]), DequantizeLinearOp) for index in choice.operands]
    return any(dequantized) and (op.precision == "matrix" or all(dequantized))
