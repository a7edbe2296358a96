"""Measures what quantising costs: each layer by itself, and the model's outputs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ....analysis.calibration import fit_sample, read_sample, run_sample, sample_files
from ....analysis.noise import Noise
from ....dialects.npu.core.graphs import entry_function, producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.dtypes import Array, dtype_of_numpy
from ....dialects.npu.ops import DequantizeLinearOp, GatherOp, QuantizeLinearOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.support.progress import counted
from ....interpreter import Interpreter, Observer
from ....interpreter.containers import flattened
from .layers import Layer
from .placement import clamped, other_rectified_term
from .scheme import Grid
from .weights import round_table


class Copy(NamedTuple):
    """A copy of a module."""

    module: ModuleOp
    twins: dict[Any, Any]
    """For each op and each value of the original, that of the copy."""

    @staticmethod
    def of(module: ModuleOp) -> "Copy":
        """A new copy of `module`. Weights are shared."""
        values: dict[SSAValue, SSAValue] = {}
        copied = module.clone(values)
        return Copy(copied, {**values, **dict(zip(module.walk(), copied.walk()))})


def _computed(value: SSAValue, stand_in: Array | None) -> Array:
    """The elements of a constant, or of a DQ of one. A Q in between reads `stand_in`."""
    if (data := constant_data(value)) is not None:
        return data.array()
    op = producer(value)
    if not isinstance(op, QuantizeLinearOp | DequantizeLinearOp):
        assert stand_in is not None
        return stand_in
    first = stand_in if isinstance(op, QuantizeLinearOp) else _computed(op.operands[0], stand_in)
    return op.evaluate([first, *(_computed(parameter, None) for parameter in op.operands[1:])])[0]


def _rounded(value: SSAValue, array: Array) -> Array:
    """`array` after the Q and the DQ that read `value`. Without those, it is as it was."""
    quantize = value.get_user_of_unique_use()
    if not isinstance(quantize, QuantizeLinearOp):
        return array
    dequantize = next(use.operation for use in quantize.result.uses)
    return _computed(dequantize.results[0], array)


def _after_clamp(op: NpuOp, result: Array) -> Array:
    clamp = producer(clamped(op.result))
    if clamp is op or not isinstance(clamp, NpuOp):
        return result
    return clamp.evaluate([result, *(bound and _computed(bound, None) for bound in clamp.inputs[1:])])[0]


class LayerErrors(Observer):
    """Watches an f32 model, and gives each of `ops` exact operands in the unit that it has in `quantised`.

    So a layer's error is its own: that of its operands' grids, its weight, its bias and its result's grid.
    """

    def __init__(self, ops: Sequence[NpuOp], quantised: Copy) -> None:
        self.noise: dict[Operation, Noise] = {op: Noise() for op in ops}
        self._twins = quantised.twins
        self._table_grids: dict[Operation, Grid] = {}

    def finished(self, op: Operation, operands: Sequence[Any], results: Sequence[Any]) -> None:
        if op not in self.noise:
            return
        if isinstance(op, GatherOp):
            self.noise[op].include(results[0], self._gathered(op, results[0]))
            return
        layer, twin = Layer.of(op), self._twins[op]
        assert layer is not None
        inputs = [value and _computed(value, array) for value, array in zip(twin.inputs, operands)]
        expected, found = _after_clamp(layer.op, results[0]), _after_clamp(layer.op, twin.evaluate(inputs)[0])
        stored = clamped(layer.op.result)
        found = _rounded(self._twins[stored], found)
        if other_rectified_term(stored) is not None:
            # What lies below the grid never passes the relu.
            expected = np.maximum(
                expected, _rounded(self._twins[stored], np.asarray(expected.min(initial=0)))
            )
        if (bias := layer.bias) and bias.op is not op:
            # The Add that follows makes up for what rounding the weight takes on average.
            corrected = _computed(self._twins[bias.op].operands[bias.position], None)
            found = found + np.ravel(corrected - _computed(bias.value, None))
        self.noise[op].include(expected, found)

    def _gathered(self, op: GatherOp, rows: Array) -> Array:
        if op not in self._table_grids:
            data = constant_data(op.operands[0])
            assert data is not None
            self._table_grids[op] = round_table(data).grid
        grid = self._table_grids[op]
        return (np.clip(np.rint(rows / grid.scale) + grid.zero_point, 0, 255) - grid.zero_point) * grid.scale


def output_noise(original: ModuleOp, module: ModuleOp, samples: Sequence[str]) -> dict[str, Noise]:
    """The noise in each float output of `module` against `original`. One sample is in memory at a time."""
    reference, interpreter = Interpreter(entry_function(original)), Interpreter(entry_function(module))
    noise: defaultdict[str, Noise] = defaultdict(Noise)
    for path in counted(sample_files(samples), "samples"):
        sample = read_sample(path, reference.function)
        found = run_sample(interpreter, fit_sample(sample, interpreter.function), path)
        for name, value in run_sample(reference, sample, path).items():
            expected = flattened(value)
            dtype = dtype_of_numpy(expected.dtype)
            if dtype is not None and dtype.is_float and name in found:
                noise[name].include(expected, flattened(found[name]))
    return dict(noise)
