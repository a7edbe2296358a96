"""One set of inputs for two models, whose inputs may differ in element type and in which sizes are fixed."""

from collections.abc import Mapping

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects.npu.core.graphs import input_names
from ...dialects.npu.dims import Expr
from ...dialects.npu.dtypes import RUNNABLE, Array, dtype_of_numpy, round_to, widen
from ...dialects.npu.ops import OpaqueOp
from ...dialects.npu.support.errors import NpuError, RunError
from ...dialects.npu.tensors.types import TensorSpec, spec_of
from ...interpreter.containers import is_held_container
from ...interpreter.on_demand import OnDemand
from ...interpreter.samples import seeded_inputs


def _specs(function: FuncOp) -> dict[str, TensorSpec]:
    return {name: spec_of(argument.type) for name, argument in zip(input_names(function), function.args)}


def fitted(inputs: Mapping[str, Array], function: FuncOp) -> dict[str, Array]:
    """The `inputs` that `function` takes. Floats are rounded to its types, as are integers that fit."""
    found: dict[str, Array] = {}
    for name, (dtype, _) in _specs(function).items():
        if name in inputs and is_held_container(dtype):
            found[name] = inputs[name]
        if name not in inputs or dtype not in RUNNABLE:
            continue
        array = found[name] = inputs[name]
        if (given := dtype_of_numpy(array.dtype)) is None or given.carrier.is_float != dtype.carrier.is_float:
            continue
        converted = round_to(array, dtype)
        if dtype.is_float or np.array_equal(widen(converted), widen(array)):
            found[name] = converted
    return found


def seeded_for_both(first: FuncOp, second: FuncOp) -> dict[str, Array]:
    """Seeded inputs that have the sizes which either function fixes."""
    guide, other = sorted((first, second), key=_open_sizes)
    others = _specs(other)
    fixed = {
        dim.name: size
        for name, spec in _specs(guide).items()
        if name in others
        for dim, size in zip(spec.shape or (), others[name].shape or ())
        if isinstance(dim, Expr) and dim.is_symbol and isinstance(size, int)
    }
    tried: list[dict[str, Array]] = []

    def run(inputs: dict[str, Array]) -> list[Array]:
        tried[1:] = [inputs]
        return _outputs(guide, inputs)

    try:
        return seeded_inputs(guide, 0, fixed, run)
    except RunError:
        if not tried:
            raise
        # The values before the op that fails can still be compared.
        return tried[0]


def _open_sizes(function: FuncOp) -> float:
    """How many sizes of the inputs aren't numbers."""
    shapes = [spec.shape for spec in _specs(function).values()]
    return sum(np.inf if shape is None else sum(not isinstance(d, int) for d in shape) for shape in shapes)


def _outputs(function: FuncOp, inputs: Mapping[str, Array]) -> list[Array]:
    """The outputs that need no opaque op. Raises RunError if another op fails."""
    end = function.get_return_op()
    returned = list(end.operands) if end else []
    outputs = list(map(OnDemand(function, inputs, returned).take, returned))
    for found in outputs:
        if isinstance(found, NpuError) and found.op is not None and not isinstance(found.op, OpaqueOp):
            raise found
    return [found for found in outputs if not isinstance(found, NpuError)]
