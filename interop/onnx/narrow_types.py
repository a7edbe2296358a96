"""Which ops can be written in a 16-bit float type: what the opset allows, and what onnxruntime runs."""

from collections.abc import Collection

from xdsl.ir import Operation

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import opset_of
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import F16, F32, DType
from ...dialects.npu.ops.opaque import CarriedOp
from .catalog import onnx_type_of
from .moving import read_opset_of
from .opsets import means_the_same
from .schemas import Schema, history, newest_opset, schema_at


def _onnxruntime_lacks_f16(op: NpuOp) -> bool:
    """Whether onnxruntime runs `op` in f32, but refuses it in f16.

    Where it has no f16 kernel at all it casts to f32 by itself, so only an incomplete kernel is a gap.
    """
    return isinstance(op, ops.ScatterElementsOp | ops.ScatterNDOp) and op.reduction != "none"


class NarrowSupport:
    """Says why an op of the module around `root` can't be written in the type `narrow`.

    f16 must fit the module's own opset. bf16 came later, so it may raise the opset as far as the carried ops
    can follow.
    """

    def __init__(self, root: Operation, narrow: DType) -> None:
        self._narrow = narrow
        self._opset = own = opset_of(root)
        self._obstacle = ""
        if own is None or narrow is F16:
            return
        read = read_opset_of(root) or own
        carried = {op.op_type for op in root.walk() if isinstance(op, CarriedOp) and not op.domain}
        for opset in range(own + 1, newest_opset() + 1):
            if stuck := sorted(name for name in carried if not means_the_same(name, read, opset)):
                self._obstacle = f", and the carried {stuck[0]} can't move to opset {opset}"
                break
            self._opset = opset

    def lack(self, op: NpuOp, operands: Collection[int], results: Collection[int]) -> str | None:
        """Why these of `op.operands` and `op.results` can't be narrow, or None if they can."""
        is_carried = isinstance(op, CarriedOp)
        domain, op_type = (op.domain, op.op_type) if is_carried else onnx_type_of(type(op)) or ("", "")
        if self._narrow is F16 and _onnxruntime_lacks_f16(op):
            return f"onnxruntime can't run this {op_type} in {self._narrow}"
        if self._opset is None:
            return None
        if not self._is_in_opset("Cast", (), (0,), self._opset):
            return f"opset {self._opset} has no {self._narrow}{self._obstacle}"
        given = [index for index, value in enumerate(op.inputs) if value is not None]
        if domain or self._is_in_opset(op_type, [given[i] for i in operands], results, self._opset):
            return None
        return f"opset {self._opset} has no {op_type} in {self._narrow}{self._obstacle}"

    def _is_in_opset(
        self, op_type: str, inputs: Collection[int], outputs: Collection[int], opset: int
    ) -> bool:
        """Whether `opset` allows the narrow type at these positions, wherever it allows f32."""
        # An op that came later is written under an older name, with the types that it first had.
        schema: Schema | None = schema_at(op_type, opset) or next(iter(history(op_type)), None)
        if schema is None:
            return True
        masks = [mask for index, mask in enumerate(schema.inputs) if index in inputs]
        masks += [mask for index, mask in enumerate(schema.outputs) if index in outputs]
        return all(mask >> self._narrow.code & 1 for mask in masks if mask >> F32.code & 1)
