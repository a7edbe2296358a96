"""Runs constants of any dialect, and the ops of `arith`, `math` and `tensor`, with MLIR's meaning."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects.npu.core.op import Runtime
from ...dialects.npu.dtypes import COMPACT, Array, round_to
from ...dialects.npu.support.errors import RunError, UnrunnableError
from ...dialects.npu.tensors.foreign import constant_attribute, dense_data, foreign_constant
from ...dialects.npu.tensors.types import TensorSpec, fits_shape, is_tensor_cast, shape_text
from ..values import array_spec
from . import arith_ops, math_ops, tensor_ops
from .kernels import Call, as_dtype

_KERNELS = {**arith_ops.KERNELS, **math_ops.KERNELS, **tensor_ops.KERNELS}


def runner_of(op: Operation) -> Callable[[Runtime, Sequence[Any]], Sequence[Array]]:
    """The function that computes the results of `op`. Raises UnrunnableError if there is none."""
    if (attribute := constant_attribute(op)) is not None:
        results = (_constant(op, attribute),)
        return lambda runtime, operands: results
    if (kernel := _KERNELS.get(type(op))) is None:
        raise UnrunnableError(
            "can't be run: only constants, func.call and the ops of npu, arith, math and tensor can", op
        )
    for operand in op.operands:
        _spec(op, operand)
    specs = [_spec(op, result) for result in op.results]

    def run(runtime: Runtime, operands: Sequence[Any]) -> Sequence[Array]:
        computed = kernel(Call(op, specs[0], runtime), *operands)
        parts = cast("tuple[Array, ...]", computed) if isinstance(computed, tuple) else (computed,)
        arrays = [as_dtype(part, spec.dtype) for part, spec in zip(parts, specs)]
        for result, array, spec in zip(op.results, arrays, specs):
            if not fits_shape(array.shape, spec.shape):
                raise RunError(f"gives shape {shape_text(array.shape)}, which is no {result.type}")
        return arrays

    return run


def _spec(op: Operation, value: SSAValue) -> TensorSpec:
    if (spec := array_spec(value.type)) is None:
        raise UnrunnableError(f"can't be run: the interpreter can't hold {value.type}", op)
    if spec.dtype in COMPACT and not is_tensor_cast(op):
        raise UnrunnableError(f"can't be run: only npu ops can compute with {value.type}", op)
    return spec


def _constant(op: Operation, attribute: Attribute) -> Array:
    """The value of a `ConstantLike` op that folds to `attribute`."""
    dtype, shape = _spec(op, op.results[0])
    data = foreign_constant(op)
    if data is None and type(attribute) is DenseIntOrFPElementsAttr:
        is_its_type = attribute.type == op.results[0].type
        data = dense_data(attribute.data.data, dtype, attribute.get_shape()) if is_its_type else None
    if data is not None:
        return data.array()
    if shape == () and isinstance(attribute, IntegerAttr) and not dtype.is_float:
        return as_dtype(np.array(attribute.value.data % 2**64, np.uint64), dtype)
    if shape == () and isinstance(attribute, FloatAttr) and dtype.is_float:
        return round_to(attribute.value.data, dtype)
    raise UnrunnableError(f"can't be run: its value doesn't hold the elements of {op.results[0].type}", op)
