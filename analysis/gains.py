"""Carries probes through a graph, to learn how large its weights make ordinary data."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from xdsl.ir import Operation, SSAValue

from ..dialects.npu import ops
from ..dialects.npu.core import intervals
from ..dialects.npu.core.graphs import producer
from ..dialects.npu.core.intervals import UNKNOWN, Estimate
from ..dialects.npu.core.op import KERNEL_ERRORS, NpuOp
from ..dialects.npu.dtypes import F32, Array
from ..dialects.npu.ops.common.checks import known_count
from ..dialects.npu.ops.common.elementwise import ElementwiseOp
from ..dialects.npu.ops.constant import constant_data
from ..dialects.npu.support.errors import FileError
from ..dialects.npu.tensors.data import TensorData
from ..dialects.npu.tensors.types import dtype_of
from . import probes
from .products import Factor, Recurrent, factors_of, through_steps, through_weight
from .ranges import Range
from .weights import Weight

HEADROOM = 2
"""Real data has far more rows than a probe has, so its peak is taken to be this much higher."""

_SOME_WIDTH = 64
"""The channels of a probe that no weight gives a width."""
_KEEPING_RULES = (intervals.first, intervals.hull, intervals.at_most)
"""The range rules of ops that select or average elements."""


class Gains:
    """The probes of one graph. Each op is shown to `of_product`, then estimated, then shown to `follow`."""

    def __init__(
        self, estimate_of: Callable[[SSAValue], Estimate], defaults: Mapping[SSAValue, TensorData]
    ) -> None:
        self.measured: dict[SSAValue, Range] = {}
        """The range of each constant that has been read."""
        self.inner_peaks: dict[Operation, float] = {}
        """The peak of a gemm's product before `alpha` scales it, or of the sums in a recurrent op's gates."""
        self._estimate_of = estimate_of
        self._defaults = defaults
        self._probes: dict[SSAValue, Array] = {}
        self._from_constants: set[SSAValue] = set()

    def of_product(self, op: Operation) -> float | None:
        """The peak of the matrix op `op` before its bias. None for another op, or if nothing is learned."""
        for result in op.results:
            self._probes.pop(result, None)
        if not isinstance(op, NpuOp) or not (op.numerics.sums_products or isinstance(op, Recurrent)):
            return None
        found = ((value, Weight.behind(value, self._defaults)) for value in _floats(op))
        weights = {value: weight for value, weight in found if weight is not None}
        try:
            peak = self._recur(op, weights) if isinstance(op, Recurrent) else self._multiply(op, weights)
        except FileError:
            raise
        except KERNEL_ERRORS:
            # The sizes of a branch that can't run may not fit.
            return None
        self.measured.update({w.source: w.measured for w in weights.values() if w.measured is not None})
        return None if peak is None else HEADROOM * peak

    def follow(self, op: Operation, is_cast: bool) -> Estimate | None:
        """Give a probe to the result of `op`. Returns an estimate if the probe gives a better one."""
        result, floats = op.results[0], _floats(op)
        if op.operands and all(map(self.is_from_constants, floats or op.operands)):
            self._from_constants.update(op.results)
        estimate = self._estimate_of(result)
        if result in self._probes or not floats or estimate.growth or estimate.is_extreme:
            return None
        if is_cast or not isinstance(op, NpuOp):
            probe = self._selected(floats[:1]) if is_cast and floats[0] is op.operands[0] else None
        elif op.numerics.range_rule is intervals.normalized:
            probe = self._normalized(op)
        elif isinstance(op, ElementwiseOp) and len(floats) == sum(value is not None for value in op.inputs):
            probe = self._computed(op)
        elif op.moves_data or op.numerics.range_rule in _KEEPING_RULES:
            shared = (v for i, v in enumerate(op.inputs) if v and op.input_field(i).shared)
            probe = self._selected([value for value in shared if dtype_of(value).is_float])
        else:
            return None
        # Rows that cancel, as in `x - shifted(x)`, say nothing of real data.
        if probe is None or not probe.any():
            return None
        self._probes.update(dict.fromkeys(op.results, probe))
        peak = HEADROOM * probes.peak_of(probe)
        if isinstance(op, ops.BatchNormalizationOp) and not op.training_mode:
            return Estimate(-peak, peak)
        # The peaks of a gate and of what it gates seldom meet.
        is_gated = isinstance(op, ops.MulOp) and not any(self._estimate_of(v).is_proven for v in floats)
        if is_gated and estimate.peak > HEADROOM * peak:
            return Estimate(-HEADROOM * peak, HEADROOM * peak)
        return None

    def share(self, value: SSAValue, equal: SSAValue) -> None:
        """Give `value` the probe of a value that is `equal` to it."""
        self._probes.pop(value, None)
        if equal in self._probes:
            self._probes[value] = self._probes[equal]
        if self.is_from_constants(equal):
            self._from_constants.add(value)

    def is_from_constants(self, value: SSAValue) -> bool:
        """Whether `value` is a constant, or a float that was computed from constants alone."""
        return value in self._from_constants or constant_data(value) is not None

    def _probe(self, value: SSAValue) -> Array | None:
        """The probe of `value`, or None if only its range is known."""
        source = producer(value)
        data = source.fill if isinstance(source, ops.ConstantOfShapeOp) else constant_data(value)
        data = data or self._defaults.get(value)
        return self._probes.get(value) if data is None else probes.of_constant(data)

    def _probe_at(self, value: SSAValue, width: int) -> Array:
        """A probe of `value` with this many channels."""
        probe = self._probe(value)
        return probes.drawn(self._estimate_of(value), width) if probe is None else probes.fitted(probe, width)

    def _aligned(self, values: Sequence[SSAValue]) -> list[Array] | None:
        """A probe for each of `values`, all equally wide. None if their ranges say as much."""
        found = [self._probe(value) for value in values]
        width = max(1 if probe is None else probe.shape[1] for probe in found)
        has_range_only = any(probe is None for probe in found)
        if width == 1 and has_range_only and not any(value in self._probes for value in values):
            return None
        return [
            probes.drawn(self._estimate_of(value), width) if probe is None else probes.fitted(probe, width)
            for value, probe in zip(values, found)
        ]

    def _selected(self, values: Sequence[SSAValue]) -> Array | None:
        """The probe of a value whose elements are among those of `values`."""
        found = [self._probe(value) for value in values]
        # One number, such as padding, counts only if it stands out.
        known = [p for v, p in zip(values, found) if p is not None and (p.shape[1] > 1 or v in self._probes)]
        if not known:
            return None
        peak, width = max(map(probes.peak_of, known)), known[0].shape[1]
        taken = set(map(id, known))
        for value, probe in zip(values, found):
            if id(probe) not in taken and (probe is None or probes.peak_of(probe) > peak):
                known.append(self._probe_at(value, width))
                taken.add(id(known[-1]))
        return known[0] if len(known) == 1 else probes.joined(known)

    def _computed(self, op: NpuOp) -> Array | None:
        """The probe that the kernel of `op` gives, which works on each channel alone."""
        floats, steep = _floats(op), op.steep_operand
        is_unbounded = any(self._estimate_of(value).growth for value in floats)
        if is_unbounded or (steep is not None and not self._is_fixed_divisor(steep)):
            return None
        if (aligned := self._aligned(floats)) is None:
            return None
        arrays = dict(zip(floats, aligned))
        operands = [value and arrays[value] for value in op.inputs]
        if isinstance(op, ops.ClipOp):
            operands[1:] = (None if bound is None else bound[0, 0] for bound in operands[1:])
        elif isinstance(op, ops.BatchNormalizationOp):
            operands[1:] = (arrays[value][0] for value in floats[1:])
        try:
            return probes.bounded(op.evaluate(operands, [F32])[0])
        except KERNEL_ERRORS:
            return None

    def _is_fixed_divisor(self, value: SSAValue) -> bool:
        """Whether `value` comes of constants, and has a probe that holds no 0 that the data needn't hold."""
        estimate = self._estimate_of(value)
        is_drawn = self._probe(value) is None
        return self.is_from_constants(value) and not (is_drawn and estimate.low <= 0 <= estimate.high)

    def _normalized(self, op: NpuOp) -> Array | None:
        """The probe after a normalisation: ordinary data again, times its scale and plus its bias."""
        if isinstance(op, ops.BatchNormalizationOp) and not op.training_mode:
            # Fixed statistics undo only the gain that they were measured with.
            return self._computed(op) if all(map(self.is_from_constants, _floats(op)[1:])) else None
        if (aligned := self._aligned(_floats(op)[1:3])) is None:
            return None
        scale, *bias = aligned
        return probes.bounded(sum(bias, probes.drawn(UNKNOWN, scale.shape[1]) * scale))

    def _multiply(self, op: NpuOp, weights: Mapping[SSAValue, Weight]) -> float | None:
        """Give a probe to the product `op`, and return its peak before the bias."""
        if (factors := factors_of(op, weights)) is None:
            return None
        first, *others = factors
        probe: Array | None = None
        for factor in others:
            if factor.value in weights:
                probe_at = (
                    partial(self._probe_at, first.value) if probe is None else partial(probes.fitted, probe)
                )
                probe = through_weight(op, probe_at, weights[factor.value], factor.summed)
            else:
                probe = self._times_data(first.value, probe, factor)
        probe = self._probe_at(first.value, _SOME_WIDTH) if probe is None else probe
        probe = probes.bounded(probe * float(known_count(*first)))
        beta = 1.0
        if isinstance(op, ops.GemmOp):
            if op.alpha != 1:
                self.inner_peaks[op] = HEADROOM * probes.peak_of(probe)
            probe, beta = probes.bounded(probe * op.alpha), op.beta
        addends = (beta * self._probe_at(value, probe.shape[1]) for value in _floats(op)[len(factors) :])
        self._probes[op.result] = probes.bounded(sum(addends, probe))
        return probes.peak_of(probe)

    def _times_data(self, first: SSAValue, so_far: Array | None, factor: Factor) -> Array:
        """The probe of `first`, or else the one `so_far`, times a `factor` that is no weight."""
        left, right = self._probe(first) if so_far is None else so_far, self._probe(factor.value)
        length = known_count(*factor)
        # Beside a weight that is computed from constants, the other factor is ordinary data.
        if left is None and right is not None and self.is_from_constants(factor.value):
            left = self._probe_at(first, min(length, probes.MAX_WIDTH))
        elif right is None and left is not None and self.is_from_constants(first):
            right = self._probe_at(factor.value, min(length, probes.MAX_WIDTH))
        if (gain := self._plain_gain(factor.value, right)) is not None:
            return probes.bounded((self._probe_at(first, _SOME_WIDTH) if left is None else left) * gain)
        assert right is not None
        if so_far is None and (gain := self._plain_gain(first, left)) is not None:
            return probes.bounded(right * gain)
        assert left is not None
        return probes.dot(left, right, length)

    def _plain_gain(self, value: SSAValue, probe: Array | None) -> float | None:
        """The one number that multiplying by `value` is taken to scale by. None if its `probe` tells more.

        A softmax averages. A factor of unknown make, such as a weight that is an input, is taken to be scaled
        for the length of the sum, as trained weights are.
        """
        estimate = self._estimate_of(value)
        is_fixed = self.is_from_constants(value)
        if is_fixed and not estimate.is_proven:
            return 1.0
        averages = not is_fixed and estimate.is_proven and 0 <= estimate.low <= estimate.high <= 1
        return estimate.peak if averages or probe is None else None

    def _recur(self, op: Recurrent, weights: Mapping[SSAValue, Weight]) -> float | None:
        """Give probes to the results of `op`, and return their peak."""
        if op.w not in weights or op.r not in weights:
            return None
        found, gates = through_steps(op, self._probe_at, weights)
        self._probes.update(zip(op.results, found))
        self.inner_peaks[op] = HEADROOM * gates
        return max(map(probes.peak_of, found))


def _floats(op: Operation) -> list[SSAValue]:
    return [value for value in op.operands if dtype_of(value).is_float]
