"""Our kernels for xDSL's own interpreter, so that it can run modules that mix dialects."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from xdsl.context import Context
from xdsl.dialects.func import FuncOp
from xdsl.dialects.tensor import CastOp
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    OpImplResult,
    PythonValues,
    ReturnedValues,
    register_impls,
)
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.interpreters.utils.ptr import RawPtr, TypedPtr
from xdsl.ir import Block, Operation

from ..dialects.npu import NPU, NpuOp, YieldOp
from ..dialects.npu.core.graphs import input_names
from ..dialects.npu.dtypes import ANY, BOOL, Array, dtype_of_element, dtype_of_numpy
from ..dialects.npu.support.errors import RunError
from ..dialects.npu.support.xdsl_private import set_implementations
from .inputs import bind_sizes


def to_shaped_array(array: Array) -> ShapedArray[Any]:
    """A copy of a NumPy array, in the form that xDSL's interpreter gives tensors."""
    if (dtype := dtype_of_numpy(array.dtype)) is None or dtype not in ANY:
        raise RunError(f"a tensor can't hold NumPy's {array.dtype}")
    # xDSL's true is -1.
    stored: Array = -array.astype(np.int8) if dtype is BOOL else array.astype(dtype.numpy, copy=False)
    memory = TypedPtr[Any](RawPtr(bytearray(stored.tobytes())), xtype=cast("Any", dtype.attribute))
    return ShapedArray(memory, list(array.shape))


def from_shaped_array(tensor: ShapedArray[Any]) -> Array:
    """A copy of one of xDSL's tensors, as a NumPy array."""
    if (dtype := dtype_of_element(cast("Any", tensor.element_type))) is None or dtype not in ANY:
        raise RunError(f"npu ops can't compute with {tensor.element_type} elements")
    elements = np.frombuffer(
        tensor.data_ptr.raw.memoryview, np.int8 if dtype is BOOL else dtype.numpy, tensor.size
    )
    return elements.astype(dtype.numpy).reshape(tensor.shape)


def _to_numpy(values: Iterable[Any]) -> list[Any]:
    return [
        from_shaped_array(cast("Any", value)) if isinstance(value, ShapedArray) else value for value in values
    ]


def _to_xdsl(values: Iterable[Any]) -> PythonValues:
    return tuple(
        to_shaped_array(cast("Array", value)) if isinstance(value, np.ndarray) else value for value in values
    )


class _Runtime:
    """The `Runtime` that an op sees while xDSL's interpreter runs it."""

    def __init__(self, interpreter: Interpreter, op: Operation, random: np.random.Generator) -> None:
        self.random = random
        self._interpreter = interpreter
        self._op = op

    @property
    def sizes(self) -> Mapping[str, int]:
        function = self._op.parent_op()
        while function is not None and not isinstance(function, FuncOp):
            function = function.parent_op()
        if function is None:
            return {}
        arguments = _to_numpy(self._interpreter.get_values(function.args))
        return bind_sizes(function.args, arguments, input_names(function))

    def run_block(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        assert block.parent is not None
        return _to_numpy(self._interpreter.run_ssacfg_region(block.parent, _to_xdsl(arguments)))


@register_impls
class NpuFunctions(InterpreterFunctions):
    """The kernels of our ops, of `tensor.cast`, and of any `NpuOp` that `context` has loaded.

    Register an instance with `Interpreter.register_implementations`. Tensors are xDSL's `ShapedArray`;
    NumPy arrays are taken too. `seed` seeds the random ops.
    """

    def __init__(self, context: Context | None = None, *, seed: int = 0) -> None:
        others = [op for op in (context.loaded_ops if context else ()) if issubclass(op, NpuOp)]
        set_implementations(self, dict.fromkeys((*NPU.operations, *others, CastOp), NpuFunctions._run))
        self._random = np.random.default_rng(seed)

    def _run(self, interpreter: Interpreter, op: Operation, values: PythonValues) -> OpImplResult:
        if not isinstance(op, NpuOp):
            return OpImplResult(_to_xdsl(values), None)
        if isinstance(op, YieldOp):
            return OpImplResult((), ReturnedValues(values[: len(op.values)]))
        given = iter(_to_numpy(values))
        operands = [None if value is None else next(given) for value in op.inputs]
        with np.errstate(all="ignore"):
            return OpImplResult(_to_xdsl(op.run(_Runtime(interpreter, op, self._random), operands)), None)
