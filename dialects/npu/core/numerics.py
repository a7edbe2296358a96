"""What an op declares about its arithmetic, so that mixed precision needs no list of ops."""

from dataclasses import dataclass

from .intervals import RangeRule


@dataclass(frozen=True, kw_only=True)
class Numerics:
    """How an op treats ranges and rounding errors. An op sets only the fields that are true of it.

    For example, a logarithm is `Numerics(steep_at_zero=0)`, and a maximum is
    `Numerics(range_rule=intervals.maximum, guards_zero=True, keeps_whole_numbers=True)`.
    """

    range_rule: RangeRule | None = None
    """Takes an `Estimate` for each float operand that is given, and returns that of the results."""
    sums_products: bool = False
    """The op is a matrix product of its first two float operands, plus any others. It needs no range rule."""
    steep_at_zero: int | None = None
    """The position of an operand whose smallest elements matter, as those of a divisor do."""
    guards_zero: bool = False
    """The op may stand between a small constant and the divisor that it keeps from 0, as in `x + 1e-12`."""
    scales: bool = False
    """The operands are factors, so a constant's smallest element may be all that there is of a channel."""
    is_discrete: bool = False
    """The result jumps, as that of a floor or an equality does, so the operands must be exact."""
    has_exact_parameters: bool = False
    """The float operands that aren't `shared` decide sizes or indices, so they must be exact."""
    is_periodic: bool = False
    """The first operand is an angle, whose absolute error matters however large the angle is."""
    accumulates: bool = False
    """The result is a sum of several elements of an operand, so their errors reach it."""
    makes_positions: bool = False
    """The result counts up to any size, even where its type is a float."""
    keeps_whole_numbers: bool = False
    """Positions, combined by this op with each other or with constants, must still be told apart."""
    adds: bool = False
    """The op adds or subtracts two operands, so one may cancel the other or drown it."""
    saturates: bool = False
    """The result nears 1 or -1, so that adding a constant may leave only its last bits."""
    normalizes_scores: bool = False
    """The op is a softmax of its first operand, to which a large mask may have been added."""
    floats_agree: bool = False
    """All float operands change their type together, `shared` or not, since older ONNX opsets demand it."""
