"""What kept `npu-fold` from folding more, for the notes that name the flag which would help."""

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue, Use

from ...dialects.npu.core.graphs import input_defaults, input_names
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import BOOL, INDEX
from ...dialects.npu.ops.constant import constant_data
from ...dialects.npu.ops.nn.normalization import BatchNormalizationOp
from ...dialects.npu.tensors.types import dtype_of


def defaults_in_the_way(function: FuncOp, fuses: bool) -> list[str]:
    """The inputs of `function` whose defaults would let something fold if they were constants.

    With `fuses`, the statistics of a batch normalisation count too.
    """
    entries = zip(function.args, input_names(function), input_defaults(function))
    names: dict[SSAValue, str] = {
        argument: name for argument, name, default in entries if default is not None
    }
    folds: dict[Operation, bool] = {}

    def would_help(value: SSAValue, use: Use) -> bool:
        op = use.operation
        if not isinstance(op, NpuOp) or not op.results or not op.is_pure or op.quantized:
            return False
        if op not in folds:
            folds[op] = all(read in names or constant_data(read) is not None for read in op.operands)
        is_parameter = use.index > 0 and dtype_of(value) in (*INDEX, BOOL) and op.moves_data
        return folds[op] or is_parameter or (fuses and isinstance(op, BatchNormalizationOp))

    return [name for value, name in names.items() if any(would_help(value, use) for use in value.uses)]
