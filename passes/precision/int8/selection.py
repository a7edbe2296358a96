"""Finds what can be quantised, and says why the other matrix ops stay in f32."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....analysis.histograms import Histogram
from ....dialects.npu.core.graphs import producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import F32
from ....dialects.npu.ops import GatherOp, SoftmaxOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.rewrite.matching import behind_views
from ....dialects.npu.rewrite.units import reads_dequantized
from ....dialects.npu.tensors.data import TensorData
from ....dialects.npu.tensors.types import dtype_of
from .layers import Layer, weight_data

_LEAST_TABLE_ROWS = 64
"""The scales of a table with fewer rows would take much of what its integers save."""
_LEAST_SUSPECT = 9e3


def _has_sentinels(data: TensorData) -> bool:
    if all(np.abs(chunk).max(initial=0) < _LEAST_SUSPECT for chunk in data.stored_chunks()):
        return False
    histogram = Histogram()
    for chunk in data.stored_chunks():
        histogram.include(chunk)
    return histogram.has_sentinels


def is_matrix_op(op: Operation) -> bool:
    """Whether `op` is a matrix op on floats, with an integer form or not."""
    is_matrix = isinstance(op, NpuOp) and op.precision == "matrix"
    return is_matrix and any(dtype_of(result).is_float for result in op.results)


def obstacle(op: Operation) -> str | None:
    """Why the matrix op `op` can't be quantised whatever the samples are, or None if it can."""
    if Layer.of(op) is None:
        is_f32 = any(dtype_of(result) is F32 for result in op.results)
        return f"{op.name} has no integer form" if is_f32 else "it isn't in f32"
    if reads_dequantized(op):
        return "it reads quantised values already"
    constants = [data for data in map(weight_data, op.operands) if data is not None and data.dtype is F32]
    return "it meets a mask, an infinity or NaN" if any(map(_has_sentinels, constants)) else None


def reads_probabilities(op: Operation) -> bool:
    """Whether `op` multiplies a softmax's result, give or take views, by another activation."""
    layer = Layer.of(op)
    if layer is None or len(layer.activations) < 2:
        return False
    return any(isinstance(producer(behind_views(slot.value)[0]), SoftmaxOp) for slot in layer.factors)


def embedding_tables(ops: Sequence[Operation], skipped: Collection[Operation]) -> list[list[GatherOp]]:
    """For each f32 matrix of which `ops` only gather rows, those gathers, unless one is `skipped`."""
    readers: defaultdict[SSAValue, list[GatherOp]] = defaultdict(list)
    for op in ops:
        if isinstance(op, GatherOp) and op.axis in (0, -2) and op not in skipped:
            readers[op.operands[0]].append(op)
    tables: list[list[GatherOp]] = []
    for value, gathers in readers.items():
        data = constant_data(value)
        if data is None or data.dtype is not F32 or len(data.shape) != 2 or not data.size:
            continue
        is_only_gathered = len(gathers) == len(list(value.uses))
        if is_only_gathered and data.shape[0] >= _LEAST_TABLE_ROWS and not _has_sentinels(data):
            tables.append(gathers)
    return tables
