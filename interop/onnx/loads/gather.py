"""Writes any load as a gather. This needs no proof, so it works however intricate the layout is."""

from functools import reduce

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Region, SSAValue

from ....dialects.npu import dims, ops
from ....dialects.npu.dims import Dim, Expr
from ....dialects.npu.dtypes import BOOL, I64
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.tensors.attributes import TensorAttr
from ....dialects.npu.tensors.data import TensorData
from ....dialects.npu.tensors.types import spec_of, tensor_type

_MAX_LISTED_INDICES = 4096


def as_gather(op: ops.LoadOp, edit: Editor) -> SSAValue:
    """The elements of `op`, gathered from its flattened source by their indices."""
    sizes, layout = _Sizes(op, edit), op.layout.data
    indices = sizes.scalar(layout.offset)
    for position, (size, stride) in enumerate(layout.extents):
        steps = _count_up_to(size, sizes, edit)
        if stride != 1:
            steps = edit.add(ops.MulOp, steps, sizes.scalar(stride))
        if inner := list(range(1, len(layout.repeats) - position)):
            steps = edit.add(ops.UnsqueezeOp, steps, edit.constant(inner))
        indices = edit.add(ops.AddOp, indices, steps)
    return edit.add(ops.GatherOp, edit.add(ops.ReshapeOp, op.source, edit.constant([-1])), indices)


def _count_up_to(size: Dim, sizes: "_Sizes", edit: Editor) -> SSAValue:
    """The vector 0, 1, …, `size` - 1."""
    if isinstance(size, int) and (size <= _MAX_LISTED_INDICES or not edit.has_opset(11)):
        return edit.constant(np.arange(size, dtype=np.int64))
    if edit.has_opset(11):
        return edit.add(ops.RangeOp, edit.constant(0), sizes.scalar(size), edit.constant(1))
    if not edit.has_opset(9):
        return _trip_numbers(sizes.scalar(size), edit)
    # Before there was Range, the places of so many ones did the same.
    length = edit.add(ops.UnsqueezeOp, sizes.scalar(size), edit.constant([0]))
    ones = edit.add(ops.ConstantOfShapeOp, length, value=TensorAttr.of(TensorData.of(np.ones(1, np.float32))))
    return edit.add(ops.SqueezeOp, edit.add(ops.NonZeroOp, ones), edit.constant([0]))


def _trip_numbers(trips: SSAValue, edit: Editor) -> SSAValue:
    """The number of each trip of a loop, which is the only way to count in the oldest opsets."""
    body = Block(arg_types=[tensor_type(dtype, ()) for dtype in (I64, BOOL, I64)])
    # Those opsets want a loop to carry something.
    number, goes_on, carried = body.args
    body.add_op(ops.YieldOp.assemble([goes_on, carried, number], {}, ()))
    return edit.add_op(
        ops.LoopOp, [trips, edit.constant(np.array(True)), trips], {}, 2, [Region(body)]
    ).results[1]


class _Sizes:
    """Computes the sizes in a load's layout as i64 scalars, just as they are spelled and each part once."""

    def __init__(self, op: ops.LoadOp, edit: Editor) -> None:
        self._edit = edit
        self._built: dict[Dim, SSAValue] = {}
        noted = op.symbols.data if op.symbols else ()
        self._sources: dict[Dim | None, tuple[SSAValue, int]] = {
            source.symbol: (op.operands[source.operand], source.axis) for source in noted
        }
        function = op.parent_op()
        while function is not None and not isinstance(function, FuncOp):
            function = function.parent_op()
        for argument in function.args if function else ():
            shape = spec_of(argument.type).shape or ()
            self._sources.update({size: (argument, axis) for axis, size in enumerate(shape)})

    def scalar(self, size: Dim) -> SSAValue:
        """The value of `size`."""
        if size not in self._built:
            self._built[size] = self._edit.constant(size) if isinstance(size, int) else self._computed(size)
        return self._built[size]

    def _computed(self, size: Expr) -> SSAValue:
        add = self._edit.add
        if size in self._sources:
            tensor, axis = self._sources[size]
            return add(ops.GatherOp, add(ops.ShapeOp, tensor), self.scalar(axis))
        if size.kind == "sum":
            terms = (atoms if factor == 1 and atoms else (*atoms, factor) for atoms, factor in size.terms)
            products = [reduce(lambda a, b: add(ops.MulOp, a, b), map(self.scalar, term)) for term in terms]
            return reduce(lambda a, b: add(ops.AddOp, a, b), products)
        a, b = map(self.scalar, size.args)
        if size.kind == "floordiv":
            return self._quotient(*size.args)
        if size.kind == "mod":
            return add(ops.SubOp, a, add(ops.MulOp, self._quotient(*size.args), b))
        if size.kind == "broadcast":
            return self._chosen(self._is_equal(a, self.scalar(1)), b, a)
        if self._edit.has_opset(12):
            return add(ops.MinOp if size.kind == "min" else ops.MaxOp, a, b)
        return self._chosen(
            self._is_negative(add(ops.SubOp, a, b)), *((a, b) if size.kind == "min" else (b, a))
        )

    def _quotient(self, dividend: Dim, divisor: Dim) -> SSAValue:
        """`dividend` divided by `divisor`, rounded down."""
        add, a, b = self._edit.add, self.scalar(dividend), self.scalar(divisor)
        if dims.low(divisor) < 1:
            # Where the divisor is 0 the size means nothing, but computing it must not fail.
            b = add(ops.AddOp, b, self._is_equal(b, self.scalar(0)))
        quotient = add(ops.DivOp, a, b)
        if dims.low(dividend) >= 0 and dims.low(divisor) >= 0:
            return quotient
        # Div rounds toward zero, which is upwards where the remainder and the divisor differ in sign.
        remainder = add(ops.SubOp, a, add(ops.MulOp, quotient, b))
        return add(ops.SubOp, quotient, self._is_negative(add(ops.MulOp, remainder, b)))

    # Truths are the numbers 0 and 1, since the oldest opsets have neither Where nor a Less of integers.

    def _is_equal(self, a: SSAValue, b: SSAValue) -> SSAValue:
        return self._edit.insert(ops.CastOp.of(self._edit.add(ops.EqualOp, a, b), I64)).result

    def _is_negative(self, a: SSAValue) -> SSAValue:
        return self._edit.add(ops.SubOp, self.scalar(1), self._is_equal(self._edit.add(ops.AbsOp, a), a))

    def _chosen(self, truth: SSAValue, if_true: SSAValue, if_false: SSAValue) -> SSAValue:
        add = self._edit.add
        return add(ops.AddOp, if_false, add(ops.MulOp, truth, add(ops.SubOp, if_true, if_false)))
