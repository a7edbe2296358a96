"""The elements of other dialects' constants, such as `arith.constant`."""

import math
from collections.abc import Sequence
from functools import cache

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.traits import ConstantLike

from ..dtypes import ANY, BOOL, DType
from ..support.lazy_numpy import np
from .attributes import data_of
from .data import InlineData, TensorData
from .types import fits_shape, spec_of


@cache
def _is_constant_like(op_class: type[Operation]) -> bool:
    return op_class.has_trait(ConstantLike, value_if_unregistered=False)


def constant_attribute(op: Operation | None) -> Attribute | None:
    """What `op` folds to, if it is a `ConstantLike` op with one result and no operand. Otherwise None."""
    if op is None or not _is_constant_like(type(op)) or op.operands or len(op.results) != 1:
        return None
    result: SSAValue = op.results[0]
    return ConstantLike.get_constant_value(result)


def foreign_constant(op: Operation | None) -> TensorData | None:
    """The elements that a `ConstantLike` op gives. None unless they are a tensor that npu ops can read."""
    if op is None or (attribute := constant_attribute(op)) is None:
        return None
    data = data_of(attribute) or builtin_data(attribute)
    dtype, shape = spec_of(op.results[0].type)
    return data if data is not None and data.dtype is dtype and fits_shape(data.shape, shape) else None


def builtin_data(attribute: Attribute) -> TensorData | None:
    """The elements of a builtin `dense<…>` that npu ops can read. None for any other attribute."""
    if type(attribute) is not DenseIntOrFPElementsAttr:
        return None
    # Patterns ask again and again, and finding out whether the bytes are a splat reads them all.
    memo = vars(attribute)
    if "_npu_data" not in memo:
        dtype = spec_of(attribute.type).dtype
        memo["_npu_data"] = dense_data(attribute.data.data, dtype, attribute.get_shape())
    return memo["_npu_data"]


def dense_data(raw: bytes, dtype: DType, shape: Sequence[int]) -> TensorData | None:
    """The elements in the bytes of a builtin `dense<…>`. None if the bytes don't fit the type.

    xDSL checks neither the length, nor that a boolean is a whole byte: MLIR may pack eight into one.
    """
    if dtype not in ANY or min(shape, default=0) < 0:
        return None
    width = dtype.bits // 8
    if len(raw) not in (width, width * math.prod(shape)) or (dtype is BOOL and raw.strip(b"\x00\x01\xff")):
        return None
    if raw.count(raw[:width]) * width == len(raw):
        return InlineData(dtype, shape, raw[:width])
    elements = np.frombuffer(raw, np.uint8) != 0 if dtype is BOOL else np.frombuffer(raw, dtype.numpy)
    return TensorData.of(elements.reshape(shape))
