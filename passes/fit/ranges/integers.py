"""Names the i64 values that a device which computes them in fewer bits would get wrong."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....analysis.ranges import Range
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dims import Expr
from ....dialects.npu.dtypes import I64, DType
from ....dialects.npu.inference import Inference
from ....dialects.npu.ops import CastOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.tensors.types import dtype_of
from .findings import Unsafe

_NO_INTEGER = -(2**63)
"""What a cast makes of an infinity or NaN."""


def wide_integers(
    graph: Operation, graph_ops: Sequence[Operation], narrow: DType, observed: Mapping[SSAValue, Range]
) -> Iterator[Unsafe]:
    """The first op of each chain whose i64 data passes `narrow`, by the facts or on a sample.

    A constant that is only a setting, such as the end of a Slice, doesn't count.
    """
    facts, limits = Inference.of(graph), np.iinfo(narrow.numpy)
    wrapped: set[SSAValue] = set()

    def range_of(value: SSAValue) -> Range:
        if (data := constant_data(value)) is not None:
            return Range.of(data)
        if value in observed:
            return observed[value]
        items = facts[value].items or ()
        # Of a symbolic size, only the bound that is nearest to 0 is sure to be reached.
        sure = [min(max(item.low, 0), item.high) if isinstance(item, Expr) else item for item in items]
        return Range(min(sure), max(sure)) if sure else Range()

    for op in graph_ops:
        if not isinstance(op, NpuOp) or op.is_constant or op.regions or not op.results:
            continue
        data = [value for i, value in enumerate(op.inputs) if value is not None and op.input_field(i).shared]
        if wrapped.intersection(data):
            wrapped.update(result for result in op.results if dtype_of(result) is I64)
            continue
        for value in (*data, *op.results):
            found = range_of(value) if dtype_of(value) is I64 else Range()
            if found.low < limits.min or found.high > limits.max:
                wrapped.update(result for result in op.results if dtype_of(result) is I64)
                problem = f"has i64 elements past {narrow}, in which the device computes them"
                # An infinity has no integer at any width, so the model can't be using that element.
                if not (isinstance(op, CastOp) and op.source.is_float and found.low == _NO_INTEGER):
                    yield Unsafe(op, found.low, found.high, problem, "run that part on the host")
                break
