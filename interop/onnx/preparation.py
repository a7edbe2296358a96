"""Rewrites what has no ONNX form, on a copy: kernels, loads, calls and other dialects' constants."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import SymbolTable

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import entry_function, ops_in
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.inference import Inference
from ...dialects.npu.rewrite.demotion import demote_declared_shapes, has_declared_shapes
from ...dialects.npu.rewrite.driver import sweep
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.kernels import inline_kernels
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.rewrite.refinement import forget_symbols, refine_types
from ...dialects.npu.rewrite.retyping import BatchRewriter, move_uses
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.tensors.foreign import foreign_constant
from ...dialects.npu.tensors.types import spec_of
from .expansion import check_expansion


def _lacks_form(op: Operation) -> bool:
    return isinstance(op, CallOp | ops.LoadOp | ops.KernelOp) or (
        not isinstance(op, NpuOp) and bool(foreign_constant(op))
    )


def exportable_function(module: ModuleOp) -> FuncOp:
    """The entry function, or a copy of it that can be exported."""
    function = entry_function(module)
    if len(function.body.blocks) != 1:
        raise NpuError("can't be exported: its body must be one block", function)
    has_unranked_result = any(spec_of(result).shape is None for result in function.function_type.outputs)
    needs_types = has_unranked_result or has_declared_shapes(module)
    if not needs_types and not any(map(_lacks_form, ops_in(function))):
        return function
    demote_declared_shapes(copy := module.clone())
    for callee in copy.ops:
        if isinstance(callee, FuncOp):
            inline_kernels(callee)
            sweep(callee, (_AdoptConstant(), _DecomposeLoad()), Inference.of(callee))
    function = entry_function(copy)
    _inline_calls(function)
    # ONNX's checker wants a rank for each output.
    refine_types(function)
    return function


class _AdoptConstant(Pattern):
    """another dialect's constant -> constant"""

    roots = (Operation,)

    def rewrite(self, op: Operation, edit: Editor) -> None:
        if not isinstance(op, NpuOp) and (data := foreign_constant(op)) is not None:
            edit.replace(op, edit.constant(data))


class _DecomposeLoad(Pattern):
    """load(x, layout) -> expand(transpose(reshape(slice(x)))), or else gather(reshape(x, [-1]), indices)"""

    roots = (ops.LoadOp,)

    def rewrite(self, op: ops.LoadOp, edit: Editor) -> None:
        from .loads import decompose_load

        decompose_load(op, edit)


def _inline_calls(function: FuncOp) -> None:
    def calls(caller: FuncOp) -> list[FuncOp | None]:
        return [_callee(op) if isinstance(op, CallOp) else None for op in ops_in(caller)]

    try:
        check_expansion(calls(function), calls)
    except NpuError as error:
        raise error.at(function) from None
    while pending := [op for op in ops_in(function) if isinstance(op, CallOp)]:
        with BatchRewriter(pending[0]) as rewriter:
            for call in pending:
                _inline(call, rewriter)


def _callee(call: CallOp) -> FuncOp:
    callee = SymbolTable.lookup_symbol(call, call.callee)
    if not isinstance(callee, FuncOp) or len(callee.body.blocks) != 1:
        raise NpuError(f"can't be exported: {call.callee} must have a body of one block", call)
    return callee


def _inline(call: CallOp, rewriter: BatchRewriter) -> None:
    block = _callee(call).body.clone().block
    forget_symbols(block.walk())
    end = block.last_op
    assert end is not None
    Rewriter.inline_block(block, InsertPoint.before(call), list(call.operands))
    results: list[SSAValue] = list(end.operands)
    Rewriter.erase_op(end)
    move_uses(call.results, results, rewriter)
    Rewriter.replace_op(call, [], results)
