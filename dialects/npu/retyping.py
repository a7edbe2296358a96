"""Changing a value's type without breaking the ops of other dialects that read it."""

from collections.abc import Sequence
from importlib import import_module

from xdsl.dialects.builtin import FunctionType
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, SSAValue, Use
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from .op import NpuOp, set_type_in_place
from .types import has_foreign_encoding


def tensor_cast(value: SSAValue, to: Attribute, rewriter: PatternRewriter) -> SSAValue:
    """A `tensor.cast` right after the definition of `value`."""
    # The tensor dialect is slow to import, and most modules never need it.
    cast: Operation = import_module("xdsl.dialects.tensor").CastOp(value, to)
    owner = value.owner
    if not isinstance(owner, Block):
        cast.location = owner.location
    rewriter.insert(
        cast, InsertPoint.at_start(owner) if isinstance(owner, Block) else InsertPoint.after(owner)
    )
    return cast.results[0]


def takes_any_type(user: Operation) -> bool:
    if isinstance(user, ReturnOp):
        function = user.parent_op()
        return isinstance(function, FuncOp) and len(function.body.blocks) == 1
    return isinstance(user, NpuOp) or user.name == "tensor.cast"


def set_type(value: SSAValue, new_type: Attribute, rewriter: PatternRewriter) -> None:
    """Signatures and callers follow the new type; other dialects keep the old one through a cast."""
    old_type = value.type
    if old_type is new_type or has_foreign_encoding(old_type):
        return
    set_type_in_place(value, new_type)
    if old_type != new_type:
        rewriter.has_done_action = True
        repair_uses(list(value.uses), value, old_type, rewriter)


def repair_uses(uses: Sequence[Use], value: SSAValue, old_type: Attribute, rewriter: PatternRewriter) -> None:
    """`uses` read something of `old_type`, and now read `value`."""
    border: SSAValue | None = None
    for use in uses:
        user = use.operation
        if not takes_any_type(user) or has_foreign_encoding(old_type):
            border = border or tensor_cast(value, old_type, rewriter)
            user.operands[use.index] = border
        elif isinstance(user, ReturnOp):
            _follow_return(user, use.index, rewriter)
        rewriter.handle_operation_modification(user)


def _follow_return(terminator: ReturnOp, index: int, rewriter: PatternRewriter) -> None:
    function = terminator.parent_op()
    assert isinstance(function, FuncOp)
    outputs = list(function.function_type.outputs)
    outputs[index] = new_type = terminator.operands[index].type
    function.function_type = FunctionType.from_lists(function.function_type.inputs.data, outputs)
    for call in calls_to(function):
        # The new type is spelled with the callee's symbols, so it must not reach the caller's signature.
        result, old_type = call.results[index], call.results[index].type
        uses = [use for use in result.uses if use.operation.name != "tensor.cast"]
        set_type_in_place(result, new_type)
        if uses and old_type != new_type:
            border = tensor_cast(result, old_type, rewriter)
            for use in uses:
                use.operation.operands[use.index] = border


def calls_to(function: FuncOp) -> list[CallOp]:
    module, name = function.parent_op(), function.sym_name.data
    # An imported model is one function with named results. It has no callers, and is too large to search.
    if module is None or (function.res_attrs is not None and function.prev_op is function.next_op):
        return []
    return [op for op in module.walk() if isinstance(op, CallOp) and op.callee.string_value() == name]
