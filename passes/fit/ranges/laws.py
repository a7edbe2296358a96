"""How a scale passes through each op.

A value *has the scale* `n` if the graph holds it divided by `2**n`. That changes only exponents, so an op
that is homogeneous in its operands rounds just as it did.
"""

from fractions import Fraction
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ....dialects.npu import ops
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.ops.common.shape_reader import ShapeReaderOp
from ....dialects.npu.rewrite.matching import number_in
from .magnitudes import is_narrowed

_MAX_ROOT = 4
_MAX_POWER = 8

_LINEAR = (
    *(ops.AddOp, ops.SubOp, ops.SumOp, ops.MeanOp, ops.NegOp, ops.AbsOp, ops.CumSumOp),
    *(ops.MaxOp, ops.MinOp, ops.ClipOp, ops.WhereOp, ops.TriluOp, ops.TopKOp, ops.ReluOp, ops.LeakyReluOp),
    *(ops.ReduceSumOp, ops.ReduceMeanOp, ops.ReduceMaxOp, ops.ReduceMinOp, ops.ReduceL1Op, ops.ReduceL2Op),
    *(ops.MaxPoolOp, ops.AveragePoolOp, ops.GlobalMaxPoolOp, ops.GlobalAveragePoolOp),
)
Comparison = ops.EqualOp | ops.GreaterOp | ops.GreaterOrEqualOp | ops.LessOp | ops.LessOrEqualOp
_INVARIANT = (ops.SignOp, ops.ArgMaxOp, ops.ArgMinOp, ops.HardmaxOp, ops.LpNormalizationOp, ShapeReaderOp)
Normalization = (
    ops.LayerNormalizationOp | ops.RMSNormalizationOp | ops.InstanceNormalizationOp | ops.GroupNormalizationOp
)


class Factor(NamedTuple):
    """Operands that must have one scale, which counts `power` times in the scale of the results."""

    positions: tuple[int, ...]
    power: Fraction | int


class Law(NamedTuple):
    """The scale of an op's results is the sum over its `factors`. Any other operand must have no scale."""

    factors: tuple[Factor, ...]
    addends: tuple[int, ...] = ()
    """The positions of the operands that must have the scale of the results, such as a bias."""

    @property
    def is_linear(self) -> bool:
        """Whether the results simply have the scale of the operands."""
        return len(self.factors) == 1 and self.factors[0].power == 1

    @property
    def positions(self) -> set[int]:
        """The positions of all the operands that may have a scale."""
        return {*(position for factor in self.factors for position in factor.positions), *self.addends}


def inputs_of(op: Operation) -> tuple[SSAValue | None, ...]:
    """The operands of an op of any dialect, by the positions that a law gives them."""
    return op.inputs if isinstance(op, NpuOp) else tuple(op.operands)


def shared_positions(op: NpuOp) -> tuple[int, ...]:
    """The positions of the narrowed operands that `op` takes as its data, unlike a Resize's scales."""
    return tuple(i for i, value in enumerate(op.inputs) if is_narrowed(value) and op.input_field(i).shared)


def keeps_elements(op: Operation) -> bool:
    """Whether each element that `op` gives is 0 or an element of a shared operand, at most rounded."""
    if isinstance(op, ops.CastOp):
        return op.is_plain and is_narrowed(op.input) and is_narrowed(op.result)
    if isinstance(op, ops.ScatterNDOp | ops.ScatterElementsOp):
        return op.reduction == "none"
    return isinstance(op, ops.WhereOp | ops.TriluOp) or (isinstance(op, NpuOp) and op.moves_data)


def exponent_of(op: Operation) -> Fraction | None:
    """The power to which `op` raises its first operand, if that is a small, simple fraction."""
    match op:
        case ops.SqrtOp():
            return Fraction(1, 2)
        case ops.ReciprocalOp():
            return Fraction(-1)
        case ops.ReduceSumSquareOp():
            return Fraction(2)
        case ops.MulOp() if op.a is op.b:
            return Fraction(2)
        case ops.PowOp() if number := number_in(op.y):
            power = Fraction(number)
            return power if power.denominator <= _MAX_ROOT and abs(power) <= _MAX_POWER else None
        case _:
            return None


def law_of(op: Operation) -> Law | None:
    """The law of `op`, or None if its operands and results can have no scale."""
    if not isinstance(op, NpuOp) or op.regions or not (data := shared_positions(op)):
        return None
    if (power := exponent_of(op)) is not None:
        return Law((Factor(data, power),))
    if keeps_elements(op) or isinstance(op, _LINEAR):
        return Law((Factor(data, 1),))
    if isinstance(op, (*_INVARIANT, Comparison)):
        return Law((Factor(data, 0),))
    match op:
        case ops.PReluOp():
            return Law((Factor((0,), 1),))
        case ops.ResizeOp() if not op.extrapolation_value:
            return Law((Factor((0,), 1),))
        case ops.DivOp():
            return Law((Factor((0,), 1), Factor((1,), -1)))
        case ops.MulOp() | ops.EinsumOp():
            return Law(tuple(Factor((position,), 1) for position in data))
        case ops.MatMulOp() | ops.GemmOp() | ops.ConvOp() | ops.ConvTransposeOp():
            return Law((Factor((0,), 1), Factor((1,), 1)), data[2:])
        case _ if isinstance(op, Normalization) and len(op.results) == 1:
            return Law((Factor((0,), 0), Factor((1,), 1)), data[2:])
        case _:
            return None
