"""Ops that bring their own definition, and ops that only ONNX's way of writing them sets apart."""

from xdsl.ir import Block, SSAValue

from ....dialects.npu import ops
from ....dialects.npu.core.graphs import CONSTANT_NODE, producer
from ....dialects.npu.core.op import NpuOp
from ....dialects.npu.ops.constant import constant_data
from ....dialects.npu.ops.control import yielded
from ....dialects.npu.ops.expansion import ExpandingOp
from ....dialects.npu.rewrite.editor import Editor
from ....dialects.npu.rewrite.expansion import expand_op
from ....dialects.npu.rewrite.refinement import forget_symbols
from ....dialects.npu.tensors.data import TensorData
from .base import Spelled, Spelling, term


def inline_copy(block: Block, arguments: list[SSAValue], edit: Editor) -> list[SSAValue]:
    """What `block` yields for `arguments`, from copies of its ops that are inserted and inferred anew.

    Of an If whose condition is then known, only the branch that it takes is copied.
    """
    return _copied(block, dict(zip(block.args, arguments, strict=True)), edit)


def _copied(block: Block, values: dict[SSAValue, SSAValue], edit: Editor) -> list[SSAValue]:
    """`inline_copy`, where `values` has the stand-in for each value that has one so far."""
    for inner in list(block.ops)[:-1]:
        operands = [values.get(value, value) for value in inner.operands]
        is_ordered = isinstance(inner, NpuOp) and bool(inner.tokens)
        if isinstance(inner, ops.CastLikeOp) and not is_ordered:
            values[inner.result] = _cast_like(inner, operands, edit)
            continue
        holds = edit.facts[operands[0]].scalar if isinstance(inner, ops.IfOp) and not is_ordered else None
        if holds is not None:
            values.update(zip(inner.results, _copied(inner.regions[0 if holds else 1].block, values, edit)))
            continue
        copy = inner.clone(values)
        copy.attributes.pop(CONSTANT_NODE, None)
        forget_symbols(copy.walk())
        if isinstance(copy, ops.IdentityOp) and not copy.tokens:
            values[inner.results[0]] = copy.input
            copy.drop_all_references()
        else:
            edit.insert(copy)
    return [values.get(value, value) for value in yielded(block)]


def _cast_like(op: ops.CastLikeOp, operands: list[SSAValue], edit: Editor) -> SSAValue:
    """The result of `op` on `operands`, from a cast if one is needed."""
    source, target = term(operands[0], edit), term(operands[1], edit).dtype
    if source.dtype is target:
        return source.held
    properties = ops.CastOp.encode(ops.CastOp.onnx_properties(target, bool(op.saturate), op.round_mode))
    return edit.insert(ops.CastOp.of(source.held, target, properties)).result


class KnownOperands(Spelling):
    """op(x, …) -> op(constant, …)

    Inference knows the elements of `x`, such as axes that are computed from constants.
    """

    roots = (NpuOp,)
    is_exact = True

    def spell(self, op: NpuOp, edit: Editor) -> Spelled:
        known = {
            value: elements
            for value in filter(None, op.inputs)
            if constant_data(value) is None and (elements := edit.facts[value].constant) is not None
        }
        if not known or op.regions or isinstance(op, ops.OpaqueOp | ops.LoadOp):
            return None
        constants = {value: edit.constant(TensorData.of(elements)) for value, elements in known.items()}
        return edit.add_like(op, *(value and constants.get(value, value) for value in op.inputs)).results


class InlineComposite(Spelling):
    """composite(x, …) {body} -> body(x, …)"""

    roots = (ops.CompositeOp,)
    # The body is what our interpreter runs, but another runtime has a kernel for the whole op.
    is_exact = False

    def spell(self, op: ops.CompositeOp, edit: Editor) -> Spelled:
        return inline_copy(op.regions[0].block, list(filter(None, op.inputs)), edit)


class Expand(Spelling):
    """op(x, …) -> its expansion

    The op is one that is defined by other ops, as those of onnxruntime are.
    """

    roots = (ExpandingOp,)

    def spell(self, op: ExpandingOp, edit: Editor) -> Spelled:
        return expand_op(op, edit)


class LoadAsViews(Spelling):
    """load(x, layout) -> expand(transpose(reshape(slice(x)))), or else gather(reshape(x, [-1]), indices)"""

    roots = (ops.LoadOp,)
    is_exact = True

    def spell(self, op: ops.LoadOp, edit: Editor) -> Spelled:
        from ....interop.onnx.loads import spell_load

        return spell_load(op, edit)


class CastLikeAsCast(Spelling):
    """cast_like(x, y) -> cast(x, type of y)"""

    roots = (ops.CastLikeOp,)
    is_exact = True

    def spell(self, op: ops.CastLikeOp, edit: Editor) -> Spelled:
        return _cast_like(op, [op.input, op.target_type], edit)


class ConstantAsInitializer(Spelling):
    """constant {was a Constant node} -> constant"""

    roots = (ops.ConstantOp,)
    is_exact = True

    def spell(self, op: ops.ConstantOp, edit: Editor) -> Spelled:
        return edit.constant(op.data) if CONSTANT_NODE in op.attributes else None


class DropCopy(Spelling):
    """identity(x) -> x
    identity(x) -> cast(x, type of x)

    The second is for a graph's output that needs a node of its own.
    """

    roots = (ops.IdentityOp,)
    is_exact = True

    def spell(self, op: ops.IdentityOp, edit: Editor) -> Spelled:
        assert op.parent is not None
        is_output = any(use.operation is op.parent.last_op for use in op.result.uses)
        source = producer(op.input)
        has_own_node = source is not None and source.parent is op.parent and op.input.has_one_use()
        if not op.tokens and (has_own_node or not is_output):
            return op.input
        return edit.insert(ops.CastOp.of(op.input, term(op.input, edit).dtype)).result


SPELLINGS = (
    KnownOperands(),
    InlineComposite(),
    Expand(),
    LoadAsViews(),
    CastLikeAsCast(),
    ConstantAsInitializer(),
    DropCopy(),
)
