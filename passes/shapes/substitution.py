"""Puts fixed sizes into the types of a function."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects.builtin import FunctionType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects.npu import dims, ops
from ...dialects.npu.core import graphs
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dims import Dim, Expr
from ...dialects.npu.ops.common.hints import change_hints
from ...dialects.npu.rewrite.kernels import open_kernels
from ...dialects.npu.rewrite.retyping import BatchRewriter, calls_to, repair_uses, tensor_cast
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.xdsl_private import set_type_in_place
from ...dialects.npu.tensors.types import (
    DeclaredShape,
    OpaqueType,
    has_foreign_encoding,
    is_tensor_cast,
    spec_of,
    tensor_type,
)


def shape_in(declared: Attribute) -> DeclaredShape | None:
    """The shape that a type declares, which for a sequence or an optional is that of its tensors."""
    if not isinstance(declared, OpaqueType):
        return spec_of(declared).shape
    from ...interop.onnx.inner_shapes import inner_shapes

    return next(iter(inner_shapes(declared)), None)


def with_shape(
    declared: Attribute, change: Callable[[DeclaredShape | None], Sequence[Dim | None] | None]
) -> Attribute:
    """`declared`, with what `change` returns for the shape in it."""
    if isinstance(declared, OpaqueType):
        from ...interop.onnx.inner_shapes import with_inner_shapes

        return with_inner_shapes(declared, change)
    dtype, old = spec_of(declared)
    new = change(old)
    is_kept = new is None or tuple(new) == old or has_foreign_encoding(declared)
    return declared if is_kept else tensor_type(dtype, new)


def symbols_in(values: Sequence[SSAValue]) -> list[Expr]:
    """The symbols in the sizes of `values`, sorted."""
    sizes = {size for value in values for size in shape_in(value.type) or ()}
    return sorted({part for size in sizes for part in dims.symbols_of(size)}, key=str)


def defined_values(op: Operation) -> list[SSAValue]:
    """The results of `op` and the arguments of its regions."""
    return [*op.results, *(argument for block in graphs.blocks_of(op) for argument in block.args)]


def substitute_sizes(
    function: FuncOp, bindings: Mapping[Expr, Dim], input_types: Mapping[SSAValue, Attribute]
) -> None:
    """Put the sizes in `bindings` into the arguments, loads and hints of `function`, and repair its calls.

    An argument in `input_types` gets that type instead. Our other ops forget the bound symbols, so that their
    own rules find any conflict.
    """
    open_kernels(function, _has_open_size)
    body, entry = graphs.ops_in(function), function.body.blocks[0]
    assert entry.first_op is not None
    rewriter = BatchRewriter(entry.first_op)
    for op in function.walk():
        if isinstance(op, ops.LoadOp):
            op.substitute(bindings)
        change_hints(op, lambda hint: _substituted_hint(hint, bindings))
    sealed = [inner for op in body if isinstance(op, NpuOp) and op.sealed for inner in op.walk()]
    for op in dict.fromkeys((function, *body, *sealed)):
        if op is function or is_tensor_cast(op) or isinstance(op, NpuOp):
            is_given = op is function or isinstance(op, ops.OpaqueOp) or is_tensor_cast(op)
            for value in defined_values(op):
                old = value.type
                keeps_sizes = is_given or isinstance(old, OpaqueType)
                new = input_types[value] if value in input_types else _substituted(old, bindings, keeps_sizes)
                if isinstance(op, ops.IdentityOp) and isinstance(old, OpaqueType):
                    # Inference doesn't look into such a type, but demands that the two are equal.
                    new = op.input.type
                if new is not old:
                    set_type_in_place(value, new)
                    repair_uses(list(value.uses), value, old, rewriter)
    rewriter.finish()
    function.function_type = FunctionType.from_lists(entry.arg_types, function.function_type.outputs.data)
    for call in calls_to(function):
        call.operands = [
            operand if operand.type == wanted else tensor_cast(operand, wanted, rewriter)
            for operand, wanted in zip(call.operands, entry.arg_types)
        ]


def _has_open_size(op: Operation) -> bool:
    shapes = (spec_of(value.type).shape for value in (*op.operands, *op.results))
    return any(shape is None or not all(isinstance(size, int) for size in shape) for shape in shapes)


def _substituted(declared: Attribute, bindings: Mapping[Expr, Dim], keeps_sizes: bool) -> Attribute:
    """`declared`, with each size that has a bound symbol worked out if `keeps_sizes`, or else unknown."""

    def size_after(size: Dim | None) -> Dim | None:
        if size is None or dims.symbols_of(size).isdisjoint(bindings):
            return size
        if not keeps_sizes:
            return None
        if isinstance(size := dims.substitute(size, bindings, strict=False), int) and size < 0:
            raise NpuError(f"{declared} would have a negative size")
        return size

    return with_shape(declared, lambda shape: shape and list(map(size_after, shape)))


def _substituted_hint(hint: Attribute, bindings: Mapping[Expr, Dim]) -> Attribute:
    """`hint` with the sizes in `bindings`. A hint may be wrong, so an impossible size is only dropped."""
    try:
        return _substituted(hint, bindings, True)
    except NpuError:
        return _substituted(hint, bindings, False)
