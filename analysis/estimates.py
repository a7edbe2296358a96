"""What constants and interval reasoning tell about each float value, without running anything.

Inputs and the results of matrix ops have no useful bounds. They are taken to be of the order of 1, so
that an estimate shows what the constants and the ops after them would make of ordinary data.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Literal, NamedTuple, TypeAlias

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ..dialects.npu.core.graphs import blocks_of, inner_blocks, input_defaults
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import BOOL, F32
from ..dialects.npu.ops import ConstantOfShapeOp, ConstantOp
from ..dialects.npu.tensors.data import TensorData
from ..dialects.npu.tensors.types import dtype_of
from .ranges import Format, Range

_HUGE = 1e150
"""Bounds stop here, so that their products stay finite."""

_Growth: TypeAlias = Literal["", "inverse", "sum", "power"]
_FASTEST_FIRST: tuple[_Growth, ...] = ("power", "sum", "inverse")


class Estimate(NamedTuple):
    low: float = -1.0
    high: float = 1.0
    is_proven: bool = False
    growth: _Growth = ""
    """The value is, or is computed from, a power, a sum or an inverse of data that has no known bound."""
    is_extreme: bool = False
    """A constant too large for the narrow type shows in the value, whether or not a sample selects it."""

    @property
    def peak(self) -> float:
        return max(-self.low, self.high)

    @property
    def number(self) -> float | None:
        return self.low if self.is_proven and self.low == self.high else None


UNKNOWN = Estimate()


def _spanning(bounds: Iterable[float], *sources: Estimate) -> Estimate:
    clamped = [max(-_HUGE, min(bound, _HUGE)) for bound in bounds]
    growths: list[_Growth] = [kind for kind in _FASTEST_FIRST if any(s.growth == kind for s in sources)]
    return Estimate(
        min(clamped),
        max(clamped),
        all(source.is_proven for source in sources),
        growths[0] if growths else "",
        any(source.is_extreme for source in sources),
    )


def _hull(*items: Estimate) -> Estimate:
    return _spanning((bound for item in items for bound in (item.low, item.high)), *items)


def _add(*items: Estimate) -> Estimate:
    return _spanning((sum(item.low for item in items), sum(item.high for item in items)), *items)


def _neg(x: Estimate) -> Estimate:
    return _spanning((-x.low, -x.high), x)


def _sub(a: Estimate, b: Estimate) -> Estimate:
    return _add(a, _neg(b))


def _abs(x: Estimate) -> Estimate:
    return _spanning((max(x.low, -x.high, 0), x.peak), x)


def _max(*items: Estimate) -> Estimate:
    return _spanning((max(item.low for item in items), max(item.high for item in items)), *items)


def _min(*items: Estimate) -> Estimate:
    return _neg(_max(*map(_neg, items)))


def _mul(a: Estimate, b: Estimate) -> Estimate:
    for inverse, other in ((a, b), (b, a)):
        if inverse.growth == "inverse" and other.number is None and not other.is_extreme:
            return UNKNOWN
    return _spanning((x * y for x in (a.low, a.high) for y in (b.low, b.high)), a, b)


def _reciprocal(x: Estimate) -> Estimate:
    if x.is_proven and (x.low > 0 or x.high < 0):
        return _spanning((1 / x.low, 1 / x.high), x)
    return Estimate(growth="inverse")


def _div(a: Estimate, b: Estimate) -> Estimate:
    return _mul(a, _reciprocal(b))


def _grown(x: Estimate, bounds: Iterable[float]) -> Estimate:
    return _spanning(bounds, x)._replace(growth="" if x.is_proven else "power")


def _exp(x: Estimate) -> Estimate:
    if not x.is_proven and x.growth == "power" and x.high <= 0:
        return _between(0, 1)
    return _grown(x, (math.exp(min(bound, math.log(_HUGE))) for bound in (x.low, x.high)))


def _pow(x: Estimate, y: Estimate) -> Estimate:
    if (exponent := y.number) is None:
        return Estimate(growth="power")
    if exponent < 0:
        return _reciprocal(_pow(x, _neg(y)))
    top = math.exp(min(exponent * math.log(x.peak), math.log(_HUGE))) if x.peak else 0
    bounds = -top if x.low < 0 and exponent % 2 == 1 else 0, top
    if exponent < 1:
        return _spanning(bounds, x)._replace(growth="inverse" if x.growth == "inverse" else "")
    return x if exponent == 1 else _grown(x, bounds)


def _summed(x: Estimate) -> Estimate:
    return x._replace(is_proven=False, growth=x.growth or "sum")


def _between(low: float, high: float) -> Estimate:
    return Estimate(low, high, True)


def _always(estimate: Estimate) -> Callable[..., Estimate]:
    def rule(*operands: Estimate) -> Estimate:
        return estimate

    return rule


def _first(x: Estimate, *rest: Estimate) -> Estimate:
    return x


def _square(x: Estimate) -> Estimate:
    return _pow(x, _between(2, 2))


def _sqrt(x: Estimate) -> Estimate:
    return _pow(x, _between(0.5, 0.5))


def _sum_of_squares(x: Estimate) -> Estimate:
    return _summed(_square(x))


def _relu(x: Estimate) -> Estimate:
    return _max(x, _between(0, 0))


_GROUPS: Mapping[str, Callable[..., Estimate]] = {
    "add sum scatter_elements scatter_nd": _add,
    "sub": _sub,
    "mul": _mul,
    "div": _div,
    "neg": _neg,
    "abs": _abs,
    "max": _max,
    "min": _min,
    "relu": _relu,
    "reciprocal": _reciprocal,
    "pow": _pow,
    "sqrt": _sqrt,
    "exp expm1": _exp,
    "sinh cosh tan reduce_prod": _always(Estimate(growth="power")),
    "reduce_sum reduce_l1 cum_sum": _summed,
    "reduce_sum_square": _sum_of_squares,
    "where mean": _hull,
    "sigmoid hard_sigmoid softmax": _always(_between(0, 1)),
    "tanh erf sin cos sign": _always(_between(-1, 1)),
    "log log1p": _always(UNKNOWN),
    "reduce_max reduce_min reduce_mean reduce_l2 top_k trilu dropout resize floor ceil round": _first,
    "max_pool average_pool global_max_pool global_average_pool log_softmax": _first,
    "gelu elu selu leaky_relu prelu hard_swish softplus": _first,
}
_RULES = {f"npu.{name}": rule for names, rule in _GROUPS.items() for name in names.split()}
_PRODUCTS = frozenset({"npu.mat_mul", "npu.gemm", "npu.conv", "npu.conv_transpose", "npu.einsum"})
CASTS = frozenset({"npu.cast", "npu.cast_like", "tensor.cast"})


class Estimates:
    def __init__(self, graph: Operation, narrow: Format, margin: float) -> None:
        self.constants: dict[SSAValue, Range] = {}
        self._narrow = narrow
        self._margin = margin
        self._known: dict[SSAValue, Estimate] = {}
        if isinstance(graph, FuncOp) and not graph.is_declaration:
            for argument, default in zip(graph.args, input_defaults(graph)):
                if default is not None and default.dtype is F32:
                    self._known[argument] = self._constant(argument, default)._replace(is_proven=False)
        for block in blocks_of(graph):
            self._sweep(block)

    def __getitem__(self, value: SSAValue) -> Estimate:
        return self._known.get(value, UNKNOWN)

    def overflows(self, peak: float) -> bool:
        return peak * self._margin > self._narrow.largest

    def _is_out_of_range(self, estimate: Estimate) -> bool:
        return self.overflows(estimate.peak) or 0 < estimate.peak < self._narrow.smallest_normal

    def _sweep(self, block: Block) -> None:
        for op in block.ops:
            if op.regions:
                estimate = self._through_regions(op)
            elif any(dtype_of(result).is_float for result in op.results):
                estimate = self._infer(op)
            else:
                continue
            if estimate.is_extreme and not self.overflows(estimate.peak):
                estimate = estimate._replace(is_extreme=False)
            self._known.update(dict.fromkeys(op.results, estimate))

    def _through_regions(self, op: Operation) -> Estimate:
        """Whatever is out of range and goes in, or is yielded, may come out anywhere."""
        entering = self._worst_of(op.operands)
        yielded: list[SSAValue] = []
        for block in inner_blocks(op):
            self._known.update(dict.fromkeys(block.args, entering))
            self._sweep(block)
            yielded += block.last_op.operands if block.last_op else ()
        return self._worst_of((*op.operands, *yielded))

    def _worst_of(self, values: Iterable[SSAValue]) -> Estimate:
        floats = [self[value] for value in values if dtype_of(value).is_float]
        risky = [estimate for estimate in floats if estimate.growth or self._is_out_of_range(estimate)]
        return _hull(*risky)._replace(is_proven=False) if risky else UNKNOWN

    def _infer(self, op: Operation) -> Estimate:
        if isinstance(op, ConstantOp | ConstantOfShapeOp):
            return self._constant(op.result, op.data if isinstance(op, ConstantOp) else op.fill)
        if op.name in CASTS:
            return self._cast(op.operands[0])
        floats = [self[value] for value in op.operands if dtype_of(value).is_float]
        if not isinstance(op, NpuOp):
            return self._worst_of(op.operands)
        if not floats:
            return UNKNOWN
        if op.name in _PRODUCTS:
            return self._product(floats)
        if op.name == "npu.clip":
            return self._clip(*(None if value is None else self[value] for value in op.inputs))
        if op.name == "npu.mul" and op.operands[0] is op.operands[1]:
            return _square(floats[0])
        if op.name == "npu.pow":
            return _pow(*(self[value] for value in op.operands[:2]))
        if op.moves_data:
            shared = [v for i, v in enumerate(op.inputs) if v is not None and op.input_field(i).shared]
            zeros = [_between(0, 0)] if op.name == "npu.pad" else []
            return _hull(*(self[value] for value in shared), *zeros)
        if (rule := _RULES.get(op.name)) is not None:
            return rule(*floats)
        return self._worst_of(op.operands) if op.precision == "free" else UNKNOWN

    def _constant(self, value: SSAValue, data: TensorData) -> Estimate:
        found = self.constants[value] = Range.of(data)
        if found.is_empty:
            return _between(0, 0)._replace(is_proven=False)
        return _spanning((found.low, found.high))._replace(is_extreme=self.overflows(found.peak))

    def _cast(self, source: SSAValue) -> Estimate:
        if (dtype := dtype_of(source)).is_float:
            return self[source]
        return _between(0, 1) if dtype is BOOL else UNKNOWN

    def _product(self, floats: Sequence[Estimate]) -> Estimate:
        factors, addends = floats[:2], floats[2:]
        peak = math.prod(f.peak for f in factors) if any(map(self._is_out_of_range, factors)) else 1.0
        product = _spanning((-peak, peak), *factors)._replace(is_proven=False, growth="")
        return reduce(_add, addends, product)

    def _clip(
        self, x: Estimate | None, low: Estimate | None = None, high: Estimate | None = None
    ) -> Estimate:
        assert x is not None
        clipped = x if low is None else _max(x, low)
        clipped = clipped if high is None else _min(clipped, high)
        if low is None or high is None or self.overflows((bounds := _hull(low, high)).peak):
            return clipped
        return clipped if x.is_proven else bounds
