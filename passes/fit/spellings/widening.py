"""The last resort for an op that a target lacks in one element type: the same op in a wider one."""

from ....dialects.npu import ops
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import (
    BOOL,
    F32,
    I32,
    DType,
)
from ....dialects.npu.ops.common.elementwise import ElementwiseOp
from ....dialects.npu.ops.math.reductions import ArgExtremeOp, ReduceOp
from ....dialects.npu.rewrite.editor import Editor
from .base import Spelled, Spelling, term, terms

_NAMES_A_TYPE = ops.CastOp | ops.CastLikeOp | ops.BitCastOp | ops.EyeLikeOp
_READS_BITS = ops.BitShiftOp | ops.BitwiseNotOp


def _wider(op: NpuOp, dtype: DType) -> DType:
    """The type in which `op` gives, once that is cast back, what it gives in `dtype`. Else `dtype` itself."""
    if dtype.is_narrow:
        stops_at_limit = isinstance(op, ops.ClipOp) and None in (op.min, op.max)
        return dtype if stops_at_limit else F32
    if dtype is BOOL:
        return I32 if op.moves_data else dtype
    if not dtype.is_integer or dtype.bits >= 32 or isinstance(op, _READS_BITS):
        return dtype
    if isinstance(op, ops.MaxPoolOp):
        return F32
    return I32 if op.moves_data or isinstance(op, ElementwiseOp | ReduceOp | ArgExtremeOp) else dtype


class InWiderType(Spelling):
    """op(x, …) -> cast(op(cast(x), …))

    A narrow float is computed in f32, and an integer of 8 or 16 bits in i32. So is a boolean that is only
    moved.
    """

    roots = (NpuOp,)

    def spell(self, op: NpuOp, edit: Editor) -> Spelled:
        is_carried = op.region_names != () or op.needs_runtime
        if is_carried or op.quantized or not op.is_pure or isinstance(op, _NAMES_A_TYPE):
            return None
        first = next((v for i, v in enumerate(op.inputs) if v is not None and op.input_field(i).shared), None)
        if first is None or (wide := _wider(op, dtype := edit.facts[first].dtype)) is dtype:
            return None
        inputs = list(op.inputs)
        for index, value in enumerate(inputs):
            is_data = dtype.is_float or op.input_field(index).shared
            if value is not None and is_data and edit.facts[value].dtype is dtype:
                inputs[index] = term(value, edit).cast(wide).held
        results = terms(edit, *edit.add_like(op, *inputs).results)
        if isinstance(op, ops.ReduceMaxOp | ops.ReduceMinOp) and dtype.is_integer:
            # The extreme of no elements is a limit of the type.
            results = [results[0].apply(ops.ClipOp, int(dtype.info.min), int(dtype.info.max))]
        return [new.cast(edit.facts[old].dtype) for old, new in zip(op.results, results)]


SPELLINGS = (InWiderType(),)
