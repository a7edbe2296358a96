"""The named `linalg` ops, which downstream passes match on, for the loop nests that they fit."""

from collections.abc import Sequence

from xdsl.dialects import builtin
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap


def numbers(values: Sequence[int]) -> builtin.DenseArrayBase[builtin.I64]:
    """A list of axes, as an attribute."""
    return builtin.DenseArrayBase.from_list(builtin.i64, values)


def named_nest(
    source: SSAValue, place: Sequence[AffineExpr], output: SSAValue, reduces: Sequence[bool], body: Block
) -> Operation | None:
    """The transpose, broadcast or reduce that equals a nest with one operand, or None if there is none.

    `source` is read at `place`, and `reduces` says of each loop whether it does. A reduce takes `body`.
    """
    along = [index.position for index in place if isinstance(index, AffineDimExpr)]
    if len(set(along)) < len(place):
        return None
    loops = list(range(len(reduces)))
    if any(reduces):
        if along != loops or not _only_combines(body):
            return None
        return linalg.ReduceOp(source, output, numbers([i for i in loops if reduces[i]]), Region(body))
    if along == loops or not _only_copies(body):
        return None
    if sorted(along) == loops:
        return linalg.TransposeOp(source, output, numbers([along.index(loop) for loop in loops]))
    if sorted(along) == along:
        return linalg.BroadcastOp(source, output, numbers([loop for loop in loops if loop not in along]))
    return None


def _only_copies(body: Block) -> bool:
    """Whether `body` yields its operand's element unchanged."""
    return [tuple(op.operands) for op in body.ops] == [body.args[:1]]


def _only_combines(body: Block) -> bool:
    """Whether `body` is one op on the element and the total.

    A back end may apply the body of a `linalg.reduce` to two partial totals, which a sum of squares
    would not survive.
    """
    first, *rest = body.ops
    return len(rest) == 1 and set(first.operands) == set(body.args)


def matmul(left: SSAValue, right: SSAValue, totals: SSAValue) -> Operation:
    """`totals + left @ right`. All three need one element type: xDSL's op doesn't convert its operands."""
    return linalg.MatmulOp([left, right], [totals])


def batch_matmul(left: SSAValue, right: SSAValue, totals: SSAValue) -> Operation:
    """`matmul` with a leading batch axis. xDSL lacks this op, so it is an unregistered one."""
    # MLIR's parser of the generic form doesn't fill in the default maps, and IREE crashes without them.
    batch, row, column, inner = map(AffineExpr.dimension, range(4))
    places = (batch, row, inner), (batch, inner, column), (batch, row, column)
    maps = builtin.ArrayAttr(builtin.AffineMapAttr(AffineMap(4, 0, place)) for place in places)
    segments = builtin.DenseArrayBase.from_list(builtin.i32, [2, 1])
    return builtin.UnregisteredOp.with_name("linalg.batch_matmul").create(
        operands=[left, right, totals],
        result_types=[totals.type],
        properties={"indexing_maps": maps, "operandSegmentSizes": segments},
        regions=[linalg.MatmulOp.get_hidden_region([left, right], [totals])],
    )
