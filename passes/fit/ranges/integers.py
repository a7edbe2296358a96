"""Names the i64 values that a device which computes them in fewer bits would get wrong."""

from collections.abc import Iterator, Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from ....analysis.integer_ranges import IntegerRanges, bounds_of_type, shared_operands
from ....analysis.ranges import Range
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import I64, DType
from ....dialects.npu.ops import CastOp, OpaqueOp, YieldOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.tensors.types import dtype_of
from ..premises import float_limit
from .findings import Unsafe

_NO_INTEGER = -(2**63)
"""What a cast makes of an infinity or NaN."""


def wide_integers(
    graph_ops: Sequence[Operation], arithmetic: Mapping[DType, DType], observed: Mapping[SSAValue, Range]
) -> Iterator[Unsafe]:
    """The first op of each chain whose i64 data passes the device's integers on a sample, or else may do so.

    A constant that is only a setting, such as the end of a Slice, doesn't count.
    """
    narrow, ranges = arithmetic[I64], IntegerRanges(float_limit=float_limit(arithmetic))
    limits = bounds_of_type(narrow)
    wrapped: set[SSAValue] = set()
    for op in graph_ops:
        if not isinstance(op, NpuOp) or op.is_constant or op.regions or isinstance(op, OpaqueOp | YieldOp):
            continue
        data = shared_operands(op)
        if wrapped.intersection(data):
            wrapped.update(result for result in op.results if dtype_of(result) is I64)
            continue
        for value in (value for value in (*data, *op.results) if dtype_of(value) is I64):
            found = observed[value] if value in observed else ranges[value]
            if found.low < limits.low or found.high > limits.high:
                wrapped.update(result for result in op.results if dtype_of(result) is I64)
                verb = "has" if value in observed or constant_data(value) is not None else "may have"
                problem = f"{verb} i64 elements past {narrow}, in which the device computes them"
                # An infinity has no integer at any width, so the model can't be using that element.
                if not (isinstance(op, CastOp) and op.source.is_float and found.low == _NO_INTEGER):
                    yield Unsafe(op, found.low, found.high, problem, "--partition runs it on the host")
                break
