"""Ops that give an operand back unchanged, for every input: NaN, infinities and -0.0 included."""

from xdsl.dialects.func import ReturnOp
from xdsl.ir import BlockArgument
from xdsl.traits import Commutative

from .. import ops
from ..core.graphs import producer
from ..core.op import NpuOp
from ..dtypes import BOOL, COMPACT, FLOAT8
from ..ops.tensor.views import ViewOp
from ..rewrite.editor import Editor
from ..rewrite.matching import bypass, forward, is_filled_with, uniform_element
from ..rewrite.pattern import Pattern
from ..rewrite.units import skippable_source
from ..support.lazy_numpy import np


class DropIdentity(Pattern):
    """identity(x) -> x

    An identity stays where it keeps a function's result from sharing the memory of an argument. So does
    one of a sequence, since a loop in onnxruntime may take the tensors of its operand away.
    """

    roots = (ops.IdentityOp,)

    def rewrite(self, op: ops.IdentityOp, edit: Editor) -> None:
        origin = op.input
        if edit.facts[origin].dtype.kind == "foreign":
            return
        if any(isinstance(use.operation, ReturnOp) for use in op.result.uses):
            while isinstance(view := producer(origin), ViewOp):
                origin = view.data
            if isinstance(origin, BlockArgument):
                return
        edit.replace(op, op.input)


class DropInferenceDropout(Pattern):
    """dropout(x) -> x

    The op must be known not to be training, and its mask must be unused.
    """

    roots = (ops.DropoutOp,)

    def rewrite(self, op: ops.DropoutOp, edit: Editor) -> None:
        trains = op.training_mode is not None and edit.facts[op.training_mode].scalar is not False
        if not trains and all(mask.first_use is None for mask in op.results[1:]):
            edit.replace(op, [op.data, None][: len(op.results)])


class DropEmptyWork(Pattern):
    """pad(x, [0, …]) -> x
    tile(x, [1, …]) -> x
    split(x) -> x
    f(x) -> x

    The split has one result, and `f` is a sum, mean, max or min of one operand.
    """

    roots = (ops.PadOp, ops.TileOp, ops.SplitOp, ops.SumOp, ops.MeanOp, ops.MaxOp, ops.MinOp)

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        if isinstance(op, ops.PadOp | ops.TileOp):
            amounts, neutral = edit.facts[op.operands[1]].ints, 1 if isinstance(op, ops.TileOp) else 0
            does_nothing = amounts is not None and set(amounts) <= {neutral}
        else:
            does_nothing = len(op.results if isinstance(op, ops.SplitOp) else op.inputs) == 1
        if does_nothing:
            bypass(op, op.operands[0], edit)


class DropGatherOfAll(Pattern):
    """gather(x, [0, 1, …, n - 1], axis) -> x

    `n` is the size of that axis of `x`.
    """

    roots = (ops.GatherOp,)

    def rewrite(self, op: ops.GatherOp, edit: Editor) -> None:
        data, indices, source = edit.facts[op.data], edit.facts[op.indices], producer(op.indices)
        if data.shape is None or indices.shape != (data.shape[op.axis],):
            return
        if isinstance(source, ops.RangeOp):
            counts_up = (edit.facts[source.start].scalar, edit.facts[source.delta].scalar) == (0, 1)
        else:
            counts_up = indices.ints is not None and indices.ints == list(range(len(indices.ints)))
        if counts_up:
            bypass(op, op.data, edit)


class ShortenCasts(Pattern):
    """cast(x, type of x) -> x
    cast(cast(x, a), b) -> cast(x, b)

    Type `a` must hold every value of the type of `x`, and neither cast may have a rounding mode or
    saturate. A pair stays where runtimes might disagree on the single cast: on overflow into an integer,
    and on 8-bit floats and compact types.
    """

    roots = (ops.CastOp,)

    def rewrite(self, op: ops.CastOp, edit: Editor) -> None:
        middle, target, first = op.source, op.target, skippable_source(op.input)
        if middle is target:
            if op.is_plain or not target.is_float:
                edit.replace(op, op.input)
        elif isinstance(first, ops.CastOp) and first.is_plain and op.is_plain and middle.holds(first.source):
            source = first.source
            # Runtimes disagree on a float that doesn't fit an integer, and on saturating to 8-bit floats.
            may_overflow = middle.is_float and not source.is_float and target.is_integer
            if source is target:
                bypass(op, first.input, edit)
            elif (not may_overflow or target.holds(source)) and (FLOAT8 | COMPACT).isdisjoint(
                (source, target)
            ):
                edit.set_inputs(op, [first.input])


# The element that leaves the other operand as it is. Adding 0.0 would turn -0.0 into 0.0.
_NEUTRAL: dict[type[NpuOp], float] = {
    ops.AddOp: -0.0,
    ops.SubOp: 0.0,
    ops.MulOp: 1,
    ops.DivOp: 1,
    ops.PowOp: 1,
    ops.AndOp: 1,
    ops.OrOp: 0,
    ops.XorOp: 0,
}


class DropNeutralOperand(Pattern):
    """x + -0.0 -> x
    x - 0.0 -> x
    x * 1 -> x
    x / 1 -> x
    pow(x, 1) -> x
    and(x, true) -> x
    or(x, false) -> x
    xor(x, false) -> x

    The constant may come first where the op commutes, and must not broadcast `x`. For integers the zeros
    are 0. The base of the power must be a float.
    """

    roots = tuple(_NEUTRAL)

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        neutral, (a, b) = _NEUTRAL.get(type(op), np.nan), op.operands[:2]
        if is_filled_with(b, neutral):
            # onnxruntime takes the power of an integer in floating point.
            if not isinstance(op, ops.PowOp) or edit.facts[a].dtype.is_float:
                forward(op, a, edit)
        elif is_filled_with(a, neutral) and op.has_trait(Commutative):
            forward(op, b, edit)


class DropRepeatedOp(Pattern):
    """neg(neg(x)) -> x
    not(not(x)) -> x
    f(f(x)) -> f(x)

    `f` is abs, relu, sign, floor, ceil or round.
    """

    roots = (ops.NegOp, ops.NotOp, ops.AbsOp, ops.ReluOp, ops.SignOp, ops.FloorOp, ops.CeilOp, ops.RoundOp)

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        if (source := skippable_source(op.operands[0])) is not None and type(source) is type(op):
            bypass(op, source.operands[0] if isinstance(op, ops.NegOp | ops.NotOp) else op.operands[0], edit)


class DropRepeatedOperand(Pattern):
    """f(x, …, x) -> x

    `f` is and, or, max or min.
    """

    roots = (ops.AndOp, ops.OrOp, ops.MaxOp, ops.MinOp)

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        if len(set(op.inputs)) == 1:
            bypass(op, op.operands[0], edit)


class SimplifyWhere(Pattern):
    """where(true, x, y) -> x
    where(false, x, y) -> y
    where(c, x, x) -> x
    where(not(c), x, y) -> where(c, y, x)
    where(c, true, false) -> c

    An operand stands for the result only if the op doesn't broadcast that operand.
    """

    roots = (ops.WhereOp,)

    def rewrite(self, op: ops.WhereOp, edit: Editor) -> None:
        known, negation = uniform_element(op.condition), producer(op.condition)
        if known is not None or op.x is op.y:
            forward(op, op.x if known is None or known else op.y, edit)
        elif isinstance(negation, ops.NotOp):
            edit.set_inputs(op, [negation.x, op.y, op.x])
        elif edit.facts[op.x].dtype is BOOL and is_filled_with(op.x, 1) and is_filled_with(op.y, 0):
            forward(op, op.condition, edit)
