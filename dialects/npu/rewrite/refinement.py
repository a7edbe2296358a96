"""Writes inferred facts into the types of a graph."""

from collections.abc import Iterable, Set

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import CallOp, ReturnOp
from xdsl.ir import Operation

from ..core.graphs import blocks_of
from ..core.op import UNREACHABLE, NpuOp
from ..dims import Expr, symbols_of
from ..inference import Inference, ShapeInferenceInterface
from ..support.xdsl_private import set_type_in_place
from ..tensors.types import has_foreign_encoding, is_tensor_cast, spec_of, tensor_type
from .driver import sweep
from .editor import Editor
from .pattern import Pattern
from .retyping import set_operand, set_type, tensor_cast

_MAX_ROUNDS = 4


class RefineResultTypes(Pattern):
    """x : declared type -> x : inferred type

    Where inference has a size that text can't spell, the declared size stays.
    """

    roots = (ShapeInferenceInterface,)

    def rewrite(self, op: ShapeInferenceInterface, edit: Editor) -> None:
        facts = edit.facts
        if facts.is_local:
            facts.visit(op)
        for result in op.results:
            if result.type is not (fact := facts[result]).type:
                pairs = zip(spec_of(fact.type).shape or (), spec_of(result.type).shape or ())
                merged = [old if new is None else new for new, old in pairs]
                set_type(result, tensor_type(fact.dtype, merged) if merged else fact.type, edit.rewriter)
        if op.regions and isinstance(op, NpuOp) and not op.sealed and not facts.is_local:
            for block in blocks_of(op):
                for argument in block.args:
                    set_type(argument, facts[argument].type, edit.rewriter)


class MapCallResults(Pattern):
    """call(f, x) -> tensor.cast(call(f, x))

    A call's type is spelled with the callee's symbols, and the cast gives it the caller's.
    """

    roots = (CallOp,)

    def rewrite(self, op: CallOp, edit: Editor) -> None:
        for result in op.results:
            fact = edit.facts[result]
            for cast in [use.operation for use in result.uses if is_tensor_cast(use.operation)]:
                set_type(cast.results[0], edit.facts[cast.results[0]].type, edit.rewriter)
            uses = [
                use for use in result.uses if isinstance(use.operation, ShapeInferenceInterface | ReturnOp)
            ]
            if uses and fact.type != result.type:
                mapped = tensor_cast(result, result.type, edit.rewriter)
                edit.facts[mapped] = fact
                for use in uses:
                    set_operand(use, mapped, edit.rewriter)
                set_type(mapped, fact.type, edit.rewriter)


def forget_symbols(moved: Iterable[Operation], kept: Set[Expr] = frozenset()) -> None:
    """Drop the symbols, but for those `kept`, from the types of ops that leave the scope of those symbols."""
    for op in moved:
        for value in (*op.results, *(argument for block in blocks_of(op) for argument in block.args)):
            dtype, shape = spec_of(value.type)
            if shape is not None and not has_foreign_encoding(value.type):
                sizes = [d if symbols_of(d) <= kept else None for d in shape]
                set_type_in_place(value, tensor_type(dtype, sizes))


def mark_unreachable(facts: Inference) -> None:
    """Mark in the IR each branch that `facts` found would fail, so that nothing checks or rewrites it."""
    for block in facts.unreachable:
        if block.last_op is not None:
            block.last_op.attributes[UNREACHABLE] = UnitAttr()


def write_types(graph: Operation, facts: Inference) -> bool:
    """Write `facts` into the types of `graph`. Returns whether any type changed."""
    facts.name_fresh_sizes()
    mark_unreachable(facts)
    return sweep(graph, (RefineResultTypes(), MapCallResults()), facts)


def refine_types(graph: Operation, facts: Inference | None = None) -> Inference:
    """Infer and write the types of `graph` until they settle, and return the facts.

    `facts` spares the first inference.
    """
    facts = facts or Inference.of(graph)
    # An equality learned late reaches the early ops through their types, so it may teach more next time.
    for _ in range(_MAX_ROUNDS):
        if not write_types(graph, facts) or not facts.has_learned:
            break
        facts = Inference.of(graph)
    return facts
