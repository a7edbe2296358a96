"""Tensors that only repeat something smaller."""

from itertools import islice

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import KERNEL_ERRORS, NpuOp
from ...dialects.npu.inference import Shape
from ...dialects.npu.ops.common.elementwise import ElementwiseOp
from ...dialects.npu.ops.tensor.views import ViewOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.matching import behind_views, uniform_element
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.rewrite.units import skippable_source
from ...dialects.npu.support.errors import OpError
from ...dialects.npu.tensors.attributes import TensorAttr
from ...dialects.npu.tensors.data import TensorData

_MAX_READERS = 4
# Not pow: runtimes round a cube differently when the exponent is a scalar.
_BROADCASTING = (ops.AddOp, ops.SubOp, ops.MulOp, ops.DivOp, ops.AndOp, ops.OrOp, ops.XorOp, ops.WhereOp)


def _broadcasts_freely(op: NpuOp) -> bool:
    """Whether `op` gives the same elements whether or not its operands are expanded first."""
    is_comparison = isinstance(op, ElementwiseOp) and op.gives_boolean and len(op.inputs) == 2
    return is_comparison or isinstance(op, _BROADCASTING)


class ComputeOnFill(Pattern):
    """f(constant_of_shape(shape, a), b, …) -> constant_of_shape(shape, f(a, b, …))

    `f` is elementwise, one number fills each operand, and the result has that shape. Views of the fill, such
    as an unsqueeze, are made of the new fill, if only such ops as `f` read them.
    """

    roots = (ElementwiseOp,)
    producers = (
        ops.ConstantOfShapeOp,
        ViewOp,
    )

    def rewrite(self, op: ElementwiseOp, edit: Editor) -> None:
        for operand in op.operands:
            origin, views = behind_views(operand)
            if isinstance(fill := producer(origin), ops.ConstantOfShapeOp):
                shape = edit.facts[operand].shape
                if shape is not None and shape == edit.facts[op.result].shape and _will_go(views):
                    self._refill(op, fill, views, edit)
                    return

    def _refill(
        self, op: ElementwiseOp, fill: ops.ConstantOfShapeOp, views: list[ViewOp], edit: Editor
    ) -> None:
        """Replace `op` with the `views` of another `fill`, if one number fills each of its operands."""
        result = edit.facts[op.result]
        elements = [uniform_element(value) for value in op.inputs]
        all_filled = all(value is None or item is not None for value, item in zip(op.inputs, elements))
        if not result.dtype.is_native or not all_filled:
            return
        try:
            with np.errstate(all="ignore"):
                (element,) = op.evaluate_portably(elements)
        except KERNEL_ERRORS:
            return
        value = TensorAttr.of(TensorData.of(element.reshape(1)))
        filled = edit.add(ops.ConstantOfShapeOp, fill.shape, value=value)
        for view in reversed(views):
            filled = edit.add_like(view, filled, *view.inputs[1:]).result
        edit.replace(op, filled)


def _will_go(views: list[ViewOp]) -> bool:
    """Whether a chain of views is read only at its end, and there by a few ops that compute on fills."""
    if not views:
        return True
    if any(len(view.results) > 1 for view in views) or not all(v.result.has_one_use() for v in views[1:]):
        return False
    readers = [use.operation for use in islice(views[0].result.uses, _MAX_READERS + 1)]
    return len(readers) <= _MAX_READERS and all(isinstance(reader, ElementwiseOp) for reader in readers)


class BroadcastInPlace(Pattern):
    """f(expand(x, shape), y) -> f(x, y)
    f(constant_of_shape(shape, a), y) -> f(a, y)

    `f` is add, sub, mul, div, and, or, xor, where, a comparison or an expand, and its result keeps its
    shape. A view of a fill counts as a fill.
    """

    roots = (ElementwiseOp, ops.ExpandOp)
    producers = (
        ops.ExpandOp,
        ops.ConstantOfShapeOp,
        ViewOp,
    )

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        for index, operand in enumerate(op.operands):
            source = skippable_source(operand)
            if isinstance(source, ViewOp):
                origin = producer(behind_views(operand)[0])
                source = origin if isinstance(origin, ops.ConstantOfShapeOp) else source
            if not isinstance(source, ops.ExpandOp | ops.ConstantOfShapeOp):
                continue
            smaller = edit.facts[source.data].shape if isinstance(source, ops.ExpandOp) else ()
            if smaller is not None and self._result_stays(op, index, smaller, edit):
                inputs = list(op.inputs)
                inputs[index] = self._unexpanded(source, edit)
                edit.set_inputs(op, inputs)
                return

    def _result_stays(self, op: NpuOp, index: int, smaller: Shape, edit: Editor) -> bool:
        """Whether the result of `op` keeps its shape when operand `index` has the shape `smaller`."""
        facts = edit.facts
        if isinstance(op, ops.ExpandOp):
            others = [facts[op.shape].items if index == 0 else None]
        elif _broadcasts_freely(op):
            others = [facts[value].shape for i, value in enumerate(op.inputs) if value and i != index]
        else:
            return False
        want = facts[op.result].shape
        if isinstance(op, ops.DivOp) and index == 1 and facts[op.b].dtype.is_integer:
            # An integer 0 is an error in a divisor, unless it was expanded to no elements.
            is_never_empty = all(facts.at_least(size, 1) for size in want or ())
            if not is_never_empty and not uniform_element(op.b):
                return False
        try:
            return want is not None and facts.broadcast_shapes(smaller, *others) == want
        except OpError:
            return False

    def _unexpanded(self, source: ops.ExpandOp | ops.ConstantOfShapeOp, edit: Editor) -> SSAValue:
        return source.data if isinstance(source, ops.ExpandOp) else edit.constant(source.fill.reshaped(()))
