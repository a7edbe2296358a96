"""What constants and the ops' range rules tell about each float value, without running anything."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ..dialects.npu.core.graphs import blocks_of, inner_blocks, input_defaults
from ..dialects.npu.core.intervals import UNKNOWN, ZERO, Estimate, add, between, hull, spanning
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import BOOL, F32
from ..dialects.npu.ops import CastLikeOp, CastOp, ConstantOfShapeOp, ConstantOp
from ..dialects.npu.tensors.data import TensorData
from ..dialects.npu.tensors.types import dtype_of, is_tensor_cast
from .ranges import Format, Range


def is_cast(op: Operation) -> bool:
    """Whether `op` gives its first operand another type, and does nothing else."""
    return isinstance(op, CastOp | CastLikeOp) or is_tensor_cast(op)


def floats_among(values: Iterable[SSAValue]) -> list[SSAValue]:
    """Those of `values` whose elements are floats."""
    return [value for value in values if dtype_of(value).is_float]


class Estimates:
    """An `Estimate` for each float value of a graph: `estimates[value]`."""

    def __init__(self, graph: Operation, narrow: Format, margin: float) -> None:
        self.constants: dict[SSAValue, Range] = {}
        """The measured range of each constant, and of each input's default."""
        self._narrow = narrow
        self._margin = margin
        self._known: dict[SSAValue, Estimate] = {}
        if isinstance(graph, FuncOp) and not graph.is_declaration:
            for argument, default in zip(graph.args, input_defaults(graph)):
                if default is not None and default.dtype is F32:
                    self._record([argument], self._constant(argument, default)._replace(is_proven=False))
        for block in blocks_of(graph):
            self._sweep(block)

    def __getitem__(self, value: SSAValue) -> Estimate:
        return self._known.get(value, UNKNOWN)

    def overflows(self, peak: float) -> bool:
        """Whether a magnitude of `peak` comes within the margin of the narrow type's largest number."""
        return peak * self._margin > self._narrow.largest

    def _is_out_of_range(self, estimate: Estimate) -> bool:
        return estimate.overflows or 0 < estimate.peak < self._narrow.smallest_normal

    def _record(self, values: Iterable[SSAValue], estimate: Estimate) -> None:
        overflows = self.overflows(estimate.peak)
        estimate = estimate._replace(overflows=overflows, is_extreme=estimate.is_extreme and overflows)
        self._known.update(dict.fromkeys(values, estimate))

    def _sweep(self, block: Block) -> None:
        for op in block.ops:
            if op.regions:
                self._record(op.results, self._through_regions(op))
            elif floats_among(op.results):
                self._record(op.results, self._infer(op))

    def _through_regions(self, op: Operation) -> Estimate:
        """One estimate for all results, since a risky operand or yielded value may come out anywhere."""
        entering = self._worst_of(op.operands)
        yielded: list[SSAValue] = []
        for block in inner_blocks(op):
            self._record(block.args, entering)
            self._sweep(block)
            yielded += block.last_op.operands if block.last_op else ()
        return self._worst_of((*op.operands, *yielded))

    def _worst_of(self, values: Iterable[SSAValue]) -> Estimate:
        """The hull of the `values` that grow or are out of range, for a result that no rule covers."""
        floats = [self[value] for value in floats_among(values)]
        risky = [estimate for estimate in floats if estimate.growth or self._is_out_of_range(estimate)]
        return hull(*risky)._replace(is_proven=False) if risky else UNKNOWN

    def _infer(self, op: Operation) -> Estimate:
        if isinstance(op, ConstantOp | ConstantOfShapeOp):
            return self._constant(op.result, op.data if isinstance(op, ConstantOp) else op.fill)
        if is_cast(op):
            return self._cast(op.operands[0])
        if not isinstance(op, NpuOp):
            return self._worst_of(op.operands)
        floats = [self[value] for value in floats_among(op.operands)]
        if not floats:
            return UNKNOWN
        if (estimate := op.estimate_range(*floats)) is not None:
            return estimate
        if op.numerics.sums_products:
            return self._product(floats)
        if op.moves_data:
            shared = [v for i, v in enumerate(op.inputs) if v is not None and op.input_field(i).shared]
            return hull(*(self[value] for value in shared))
        return self._worst_of(op.operands) if op.precision == "free" else UNKNOWN

    def _constant(self, value: SSAValue, data: TensorData) -> Estimate:
        found = self.constants[value] = Range.of(data)
        if found.is_empty:
            return ZERO._replace(is_proven=False)
        return spanning((found.low, found.high))._replace(is_extreme=self.overflows(found.peak))

    def _cast(self, source: SSAValue) -> Estimate:
        if (dtype := dtype_of(source)).is_float:
            return self[source]
        return between(0, 1) if dtype is BOOL else UNKNOWN

    def _product(self, floats: Sequence[Estimate]) -> Estimate:
        """The estimate of a matrix product: ordinary data, unless a factor is out of range."""
        factors, addends = floats[:2], floats[2:]
        peak = math.prod(f.peak for f in factors) if any(map(self._is_out_of_range, factors)) else 1.0
        product = spanning((-peak, peak), *factors)._replace(is_proven=False, growth="")
        return reduce(add, addends, product)
