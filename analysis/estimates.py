"""What constants and the ops' range rules tell about each float value, without any sample."""

import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import reduce

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ..dialects.npu.core.graphs import blocks_of, inner_blocks, input_defaults, producer
from ..dialects.npu.core.intervals import UNKNOWN, ZERO, Estimate, add, between, hull, mul, spanning
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import BOOL, F32, I8, I16, UI8, UI16
from ..dialects.npu.ops import (
    CastLikeOp,
    CastOp,
    CompositeOp,
    ConstantOfShapeOp,
    EinsumOp,
    GemmOp,
    LoopOp,
    ScanOp,
)
from ..dialects.npu.ops.constant import constant_data
from ..dialects.npu.ops.control import yielded
from ..dialects.npu.ops.expansion import ExpandingOp
from ..dialects.npu.ops.terms import NeedsShape
from ..dialects.npu.rewrite.expansion import expansion_aside
from ..dialects.npu.tensors.data import TensorData
from ..dialects.npu.tensors.types import dtype_of, is_tensor_cast
from .gains import HEADROOM, Gains
from .ranges import Format, Range

_DIVERGENCE = 2 * HEADROOM
"""A loop whose second trip makes its values this much larger is taken to go on until they overflow."""
_SAMPLE_TYPES = frozenset((I8, UI8, I16, UI16))
"""The integer types of pixels and of sound, whose ordinary data fills the whole range."""


def _is_constant(op: Operation) -> bool:
    return isinstance(op, ConstantOfShapeOp) or constant_data(op.results[0]) is not None


def is_cast(op: Operation) -> bool:
    """Whether `op` gives its first operand another type, and does nothing else."""
    return isinstance(op, CastOp | CastLikeOp) or is_tensor_cast(op)


def floats_among(values: Iterable[SSAValue]) -> list[SSAValue]:
    """Those of `values` whose elements are floats."""
    return [value for value in values if dtype_of(value).is_float]


def from_operands(op: CompositeOp) -> set[SSAValue]:
    """The floats in the body of `op` that are computed from the elements of its float operands."""
    found = set(floats_among(op.regions[0].block.args))
    for inner in op.regions[0].walk():
        if not found.isdisjoint(inner.operands[:1] if is_cast(inner) else inner.operands):
            found.update(floats_among(inner.results))
    return found


class Estimates:
    """An `Estimate` for each float value of a graph: `estimates[value]`.

    The gain of the weights is followed into every value but the `observed` ones, which samples have measured.
    """

    def __init__(
        self, graph: Operation, narrow: Format, margin: float, observed: Collection[SSAValue] = ()
    ) -> None:
        self._narrow = narrow
        self._margin = margin
        self._observed = observed
        self._known: dict[SSAValue, Estimate] = {}
        self._repeated: set[Operation] = set()
        self._from_sizes: set[SSAValue] = set()
        """The values in the bodies of composite ops that are made of sizes, indices and constants alone."""
        self._defaults: dict[SSAValue, TensorData] = {}
        if isinstance(graph, FuncOp) and not graph.is_declaration:
            defaults = zip(graph.args, input_defaults(graph))
            self._defaults = {value: data for value, data in defaults if data and data.dtype is F32}
        self._gains = Gains(self.__getitem__, self._defaults)
        with np.errstate(all="ignore"):
            for block in blocks_of(graph):
                self._sweep(block)

    def __getitem__(self, value: SSAValue) -> Estimate:
        # A constant is measured late, so that a matrix op can do it while it reads its weight anyway.
        if value not in self._known and self._data_of(value) is not None:
            found = self.constant_range(value)
            estimate = ZERO if found.is_empty else spanning((found.low, found.high))
            is_proven = not found.is_empty and value not in self._defaults
            self._record([value], estimate._replace(is_proven=is_proven, is_extreme=True))
        return self._known.get(value, UNKNOWN)

    def constant_range(self, value: SSAValue) -> Range:
        """The measured range of a constant, or of an input's default."""
        if value not in self._gains.measured:
            data = self._data_of(value)
            assert data is not None
            self._gains.measured[value] = Range.of(data)
        return self._gains.measured[value]

    def inner_peak(self, op: Operation) -> float | None:
        """The peak of the sums inside `op`, if those may be far from its results, as a gate's are."""
        return self._gains.inner_peaks.get(op)

    def overflows(self, peak: float) -> bool:
        """Whether a magnitude of `peak` comes within the margin of the narrow type's largest number."""
        return peak * self._margin > self._narrow.largest

    def _data_of(self, value: SSAValue) -> TensorData | None:
        op = producer(value)
        data = op.fill if isinstance(op, ConstantOfShapeOp) else constant_data(value)
        if data is not None and data.dtype.is_float:
            return data
        return self._defaults.get(value)

    def _is_out_of_range(self, estimate: Estimate) -> bool:
        return estimate.overflows or 0 < estimate.peak < self._narrow.smallest_normal

    def _record(self, values: Iterable[SSAValue], estimate: Estimate) -> None:
        overflows = self.overflows(estimate.peak)
        estimate = estimate._replace(overflows=overflows, is_extreme=estimate.is_extreme and overflows)
        self._known.update(dict.fromkeys(values, estimate))

    def _sweep(self, block: Block, is_observed: bool = False) -> None:
        for op in block.ops:
            if isinstance(op, CompositeOp):
                self._through_body(op, is_observed)
            elif op.regions:
                self._record(op.results, self._through_regions(op))
            elif floats_among(op.results) and not _is_constant(op):
                is_guessed = not (is_observed or any(result in self._observed for result in op.results))
                if isinstance(op, ExpandingOp) and self._through_expansion(op, is_guessed):
                    continue
                peak = self._gains.of_product(op) if is_guessed else None
                self._record(op.results, self._infer(op, peak))
                if is_guessed and (tighter := self._gains.follow(op, is_cast(op))) is not None:
                    self._record(op.results, tighter)

    def _through_body(self, op: CompositeOp, is_observed: bool) -> None:
        """Estimate `op` as the ops of its body."""
        body = op.regions[0].block
        self._equate(body.args, op.operands)
        data = from_operands(op)
        self._from_sizes.update(value for inner in body.ops for value in inner.results if value not in data)
        self._sweep(body, is_observed)
        self._equate(op.results, yielded(body))

    def _equate(self, values: Iterable[SSAValue], sources: Iterable[SSAValue]) -> None:
        for value, source in zip(values, sources):
            self._record([value], self[source])
            self._gains.share(value, source)

    def _through_expansion(self, op: ExpandingOp, is_guessed: bool) -> bool:
        """Estimate `op` as the ops that define it. False if it has rules of its own, or lacks a rank."""
        if op.quantized or op.numerics != NpuOp.numerics:
            return False
        with suppress(NeedsShape), expansion_aside(op) as (block, values):
            self._sweep(block, not is_guessed)
            for result, value in zip(op.results, values):
                if value is not None:
                    self._record([result], self[value])
                    self._gains.share(result, value)
            products = [i.result for i in block.ops if isinstance(i, NpuOp) and i.numerics.sums_products]
            if is_guessed and products:
                self._gains.inner_peaks[op] = max(self[product].peak for product in products)
            return True
        return False

    def _through_regions(self, op: Operation) -> Estimate:
        """One estimate for all results, since a risky operand or yielded value may come out anywhere."""
        is_guessed = not any(result in self._observed for result in op.results)
        # The operands of a carried op include its weights, which say little of its results.
        follows_gain = is_guessed and any(inner_blocks(op))
        found = self._sweep_regions(op, self._worst_of(op.operands, follows_gain), follows_gain)
        if follows_gain and isinstance(op, LoopOp | ScanOp) and op not in self._repeated:
            # Once for each loop, or nested loops would take exponential time.
            self._repeated.add(op)
            second = self._sweep_regions(op, found, follows_gain)
            if second.peak > _DIVERGENCE * found.peak:
                endless = hull(second, between(-self._narrow.largest, self._narrow.largest))
                return self._sweep_regions(op, endless, follows_gain)
            return second
        return found

    def _sweep_regions(self, op: Operation, entering: Estimate, follows_gain: bool) -> Estimate:
        """Estimate the regions of `op` for arguments like `entering`. Returns an estimate for its results."""
        leaving: list[SSAValue] = []
        for block in inner_blocks(op):
            self._record(block.args, entering)
            self._sweep(block)
            leaving += block.last_op.operands if block.last_op else ()
        return self._worst_of((*op.operands, *leaving), follows_gain)

    def _worst_of(self, values: Iterable[SSAValue], counts_large: bool = False) -> Estimate:
        """The hull of the `values` that grow or are out of range, for a result that no rule covers.

        With `counts_large`, those that are merely larger than ordinary data count too.
        """
        floats = [self[value] for value in floats_among(values)]
        risky = [e for e in floats if e.growth or self._is_out_of_range(e) or (counts_large and e.peak > 1)]
        return hull(*risky)._replace(is_proven=False) if risky else UNKNOWN

    def _infer(self, op: Operation, product_peak: float | None) -> Estimate:
        if is_cast(op):
            return self._cast(op.operands[0])
        if not isinstance(op, NpuOp):
            return self._worst_of(op.operands)
        floats = [self[value] for value in floats_among(op.operands)]
        if not floats:
            return UNKNOWN
        if op.numerics.sums_products and op.estimate_range(*floats) is None:
            return self._product(op, floats, product_peak)
        if product_peak is not None:
            return Estimate(-product_peak, product_peak)
        if (estimate := op.estimate_range(*floats)) is not None:
            # The inverse of a size, as in attention's scale, is at most 1.
            return (
                between(0, 1) if estimate.growth == "inverse" and op.result in self._from_sizes else estimate
            )
        if op.moves_data:
            shared = [v for i, v in enumerate(op.inputs) if v is not None and op.input_field(i).shared]
            return hull(*(self[value] for value in shared))
        return self._worst_of(op.operands) if op.precision == "free" else UNKNOWN

    def _cast(self, source: SSAValue) -> Estimate:
        if (dtype := dtype_of(source)).is_float:
            return self[source]
        if dtype in _SAMPLE_TYPES and not self._gains.is_from_constants(source):
            limits = np.iinfo(dtype.numpy)
            return between(limits.min, limits.max)
        return between(0, 1) if dtype is BOOL else UNKNOWN

    def _product(self, op: NpuOp, floats: Sequence[Estimate], peak: float | None) -> Estimate:
        """The estimate of a matrix product. Without a `peak` it is ordinary, unless a factor isn't."""
        count = len(floats) if isinstance(op, EinsumOp) else 2
        factors, addends = floats[:count], floats[count:]
        alpha, beta = (abs(op.alpha), op.beta) if isinstance(op, GemmOp) else (1, 1)
        if peak is None or any(factor.is_extreme for factor in factors):
            is_unusual = any(map(self._is_out_of_range, factors))
            peak = max(peak or 0, alpha * (math.prod(f.peak for f in factors) if is_unusual else 1.0))
        product = spanning((-peak, peak), *factors)._replace(is_proven=False, growth="")
        scaled = (addend if beta == 1 else mul(addend, between(beta, beta)) for addend in addends)
        return reduce(add, scaled, product)
