"""What the kernels of other dialects' ops share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from xdsl.ir import Operation

from ...dialects.npu.core.op import Runtime
from ...dialects.npu.dtypes import BOOL, Array, DType, round_to, widen
from ...dialects.npu.support.errors import RunError
from ...dialects.npu.tensors.types import TensorSpec, shape_text


class Call(NamedTuple):
    """What a kernel is given before its operands: the op, its first result's type, and the interpreter."""

    op: Any
    result: TensorSpec
    runtime: Runtime

    @property
    def bits(self) -> int:
        """The width of the first result's elements."""
        return 1 if self.result.dtype is BOOL else self.result.dtype.bits


Kernel: TypeAlias = Callable[..., Any]
"""From a `Call` and the operands to an array, or a tuple of them, which `as_dtype` then converts."""
Kernels: TypeAlias = Mapping[type[Operation], Kernel]


def signed(array: Array) -> Array:
    """The integers in two's complement, in which an i1 that is set is -1."""
    return np.asarray(-array.astype(np.int8)) if array.dtype == bool else array.view(f"i{array.itemsize}")


def unsigned(array: Array) -> Array:
    """The integers without a sign. MLIR's integer types have none: each op says how it reads them."""
    return array.astype(np.uint8) if array.dtype == bool else array.view(f"u{array.itemsize}")


def as_dtype(result: Any, dtype: DType) -> Array:
    """`result` as an array of `dtype`: a float is rounded, and an integer keeps its low bits."""
    array: Array = np.asarray(result)
    if dtype is BOOL and array.dtype != bool:
        return np.asarray(array & 1 != 0)
    return round_to(array, dtype)


def require_one_shape(*arrays: Array) -> None:
    """Raise RunError if the shapes differ. MLIR's elementwise ops don't broadcast."""
    if len({array.shape for array in arrays}) > 1:
        shapes = " and ".join(shape_text(array.shape) for array in arrays)
        raise RunError(f"the operands must have one shape, but have {shapes}")


def elementwise(
    function: Callable[..., Any], read: Callable[[Array], Array] = widen, *, takes_call: bool = False
) -> Kernel:
    """The kernel that applies `function` to operands of one shape, each of which goes through `read`."""

    def kernel(call: Call, *operands: Array) -> Any:
        require_one_shape(*operands)
        arrays = [read(np.asarray(operand)) for operand in operands]
        return function(call, *arrays) if takes_call else function(*arrays)

    return kernel
