"""Makes a Q/DQ unit of the one-op model of a trial, as `--precision int8` would write it."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xdsl_npu.dialects.npu import NpuOp, dtypes, ops
from xdsl_npu.dialects.npu.ops.constant import constant_data

UNIT_TYPES = (dtypes.UI8, dtypes.UI16)
_UNIT_NAMES = """
    add average_pool concat conv conv_transpose depth_to_space flatten gelu gemm global_average_pool
    hard_swish leaky_relu mat_mul max_pool mul relu reshape sigmoid slice softmax split squeeze sub tanh
    transpose unsqueeze
"""
UNIT_NAMES = _UNIT_NAMES.split()
"""The ops that are tried. One such as Div or Log is left out, since an even grid suits it badly."""
STEPS_OFF = 2.5
"""How many steps of its grid a unit's result may be off by."""
LEAST_TOLERANCE = 0.001
"""A share of the peak that allows for a result in f16, but not for an operand that is cut to 8 bits."""
_INPUT_RANGE = (-5.0, 7.0)


def _insert(op: NpuOp, before: NpuOp) -> SSAValue:
    Rewriter.insert_op(op, InsertPoint.before(before))
    return op.result


def _grid(low: float, high: float, dtype: dtypes.DType) -> tuple[np.ndarray, np.ndarray]:
    scale = np.float32((high - low) / int(dtype.info.max) or 1)
    return np.asarray(scale), np.asarray(np.rint(-low / scale)).astype(dtype.numpy)


def _rounded(value: SSAValue, grid: Sequence[np.ndarray], before: NpuOp) -> SSAValue:
    parameters = [_insert(ops.ConstantOp(part), before) for part in grid]
    integers = _insert(ops.QuantizeLinearOp(value, *parameters), before)
    return _insert(ops.DequantizeLinearOp(integers, *parameters), before)


def _stored(array: np.ndarray, scale: np.ndarray, axis: int, dtype: type, before: NpuOp) -> SSAValue:
    spread = scale.reshape(-1, *(1 for _ in array.shape[axis + 1 :]))
    parts = np.rint(array / spread).astype(dtype), scale, np.zeros(scale.shape, dtype)
    constants = (_insert(ops.ConstantOp(part), before) for part in parts)
    return _insert(ops.DequantizeLinearOp(*constants, axis=axis if scale.ndim else None), before)


def _output_axis(op: NpuOp) -> int:
    return 0 if isinstance(op, ops.ConvOp) or (isinstance(op, ops.GemmOp) and op.transB) else 1


def make_unit(op: NpuOp, results: Sequence[np.ndarray], dtype: dtypes.DType, rounds_results: bool) -> float:
    """Puts Q and DQ ops around the f32 `op`, which gives `results`. Returns a step, as a share of their peak.

    The first Q ops read the inputs themselves. After a float op, the emulator's Q to ui8 rounds a small
    tensor down, which would hide the op's own error.
    """
    grid, weight_scale = _grid(*_INPUT_RANGE, dtype), np.asarray(np.float32(1 / 24))
    for position, value in enumerate(op.operands):
        if value.type.element_type != dtypes.F32.attribute:
            continue
        if (data := constant_data(value)) is None:
            op.operands[position] = _rounded(value, grid, op)
            continue
        if position == 1:
            axis = _output_axis(op)
            if len(data.shape) == 2 or (len(data.shape) > 2 and not isinstance(op, ops.MatMulOp)):
                weight_scale = np.linspace(1 / 24, 1 / 12, data.shape[axis], dtype=np.float32)
            op.operands[position] = _stored(data.array(), weight_scale, axis, np.int8, op)
        else:
            op.operands[position] = _stored(data.array(), np.asarray(weight_scale * grid[0]), 0, np.int32, op)
        Rewriter.erase_op(value.owner)
    low, high = min(array.min(initial=0) for array in results), max(array.max(initial=0) for array in results)
    if not (op.moves_data or isinstance(op, ops.MaxPoolOp)):
        grid = _grid(low, high, dtype)
    end = op.parent.last_op
    for position, value in enumerate(op.results):
        rounded = _rounded(value, grid, end) if rounds_results else value
        end.operands[position] = _insert(ops.NegOp(rounded), end)
    return float(grid[0] / (max(-low, high) or 1))
