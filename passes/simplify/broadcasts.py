"""Tensors that only repeat something smaller."""

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import producer
from ...dialects.npu.core.op import KERNEL_ERRORS, NpuOp
from ...dialects.npu.inference import Shape
from ...dialects.npu.ops.common.elementwise import ElementwiseOp
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.matching import uniform_element
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.support.errors import OpError
from ...dialects.npu.tensors.attributes import TensorAttr
from ...dialects.npu.tensors.data import TensorData

# Not pow: runtimes round a cube differently when the exponent is a scalar.
_BROADCASTING = (ops.AddOp, ops.SubOp, ops.MulOp, ops.DivOp, ops.AndOp, ops.OrOp, ops.XorOp, ops.WhereOp)


def _broadcasts_freely(op: NpuOp) -> bool:
    """Whether `op` gives the same elements whether or not its operands are expanded first."""
    is_comparison = isinstance(op, ElementwiseOp) and op.gives_boolean and len(op.inputs) == 2
    return is_comparison or isinstance(op, _BROADCASTING)


class ComputeOnFill(Pattern):
    """f(constant_of_shape(shape, a), b, …) -> constant_of_shape(shape, f(a, b, …))

    `f` is elementwise, one number fills each operand, and the result has that shape.
    """

    roots = (ElementwiseOp,)

    def rewrite(self, op: ElementwiseOp, edit: Editor) -> None:
        fill = next((s for s in map(producer, op.operands) if isinstance(s, ops.ConstantOfShapeOp)), None)
        result = edit.facts[op.result]
        if fill is None or result.shape is None or edit.facts[fill.result].shape != result.shape:
            return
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
        edit.replace(op, edit.add(ops.ConstantOfShapeOp, fill.shape, value=value))


class BroadcastInPlace(Pattern):
    """f(expand(x, shape), y) -> f(x, y)
    f(constant_of_shape(shape, a), y) -> f(a, y)

    `f` is add, sub, mul, div, and, or, xor, where, a comparison or an expand, and its result keeps its
    shape.
    """

    roots = (ElementwiseOp, ops.ExpandOp)

    def rewrite(self, op: NpuOp, edit: Editor) -> None:
        for index, source in enumerate(map(producer, op.operands)):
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
