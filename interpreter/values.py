"""Which types the interpreter holds in arrays. A scalar is an array of rank 0, and `index` has 64 bits."""

from typing import cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, TensorType, UnrankedTensorType
from xdsl.ir import Attribute

from ..dialects.npu.dtypes import ANY, I64, RUNNABLE, dtype_of_element
from ..dialects.npu.tensors.types import TensorSpec, spec_of


def array_spec(declared: Attribute) -> TensorSpec | None:
    """The element type and the shape of the array for a value of this type, or None if there is none."""
    if (spec := spec_of(declared)).dtype in RUNNABLE:
        return spec
    element, shape = declared, ()
    if isinstance(declared, TensorType):
        ranked = cast("TensorType[Attribute]", declared)
        element = ranked.element_type
        shape = tuple(None if size == DYNAMIC_INDEX else size for size in ranked.get_shape())
    elif isinstance(declared, UnrankedTensorType):
        element, shape = cast("UnrankedTensorType[Attribute]", declared).element_type, None
    dtype = I64 if isinstance(element, IndexType) else dtype_of_element(element)
    return TensorSpec(dtype, shape) if dtype is not None and dtype in ANY else None
