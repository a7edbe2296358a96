"""Removes what is left of the dialect once its ops are lowered: tokens, types and attributes."""

from collections.abc import Iterable, Mapping
from typing import cast

from xdsl.dialects import arith, builtin, func, tensor
from xdsl.ir import Attribute, Operation, ParametrizedAttribute
from xdsl.rewriter import Rewriter

from ...dialects.npu import ops
from ...dialects.npu.support.errors import NpuError
from ...dialects.npu.support.xdsl_private import set_type_in_place
from ...dialects.npu.tensors.types import DimsAttr, TokenType, spec_of

TOKEN_OPS = ops.AfterAllOp, ops.StartOfSequenceOp
_CASTS = tensor.CastOp, builtin.UnrealizedConversionCastOp
_IGNORE_SIGNS = func.CallOp, func.ReturnOp, tensor.DimOp, *_CASTS, *TOKEN_OPS
_PREFIX = "npu."


def erase_unused(candidates: Iterable[Operation]) -> None:
    """Erase the `candidates` that nothing reads. They have no side effects, and come before their users."""
    for op in reversed(list(candidates)):
        if op.parent is not None and all(result.first_use is None for result in op.results):
            Rewriter.erase_op(op)


class _Converter:
    """Rewrites attributes and types without the dialect's own, and if asked without unsigned tensors."""

    def __init__(self, drops_signs: bool) -> None:
        self._drops_signs = drops_signs
        # Hashing a constant would read all of it, so attributes go by identity, and are kept alive.
        self._done: dict[int, tuple[Attribute, Attribute]] = {}

    def entries(self, entries: Mapping[str, Attribute]) -> dict[str, Attribute]:
        """The converted `entries`, without those that the dialect names."""
        return {name: self.convert(value) for name, value in entries.items() if not name.startswith(_PREFIX)}

    def convert(self, attribute: Attribute) -> Attribute:
        """`attribute` without the dialect's parts. Raises NpuError for one that has no counterpart."""
        if id(attribute) not in self._done:
            self._done[id(attribute)] = attribute, self._convert(attribute)
        return self._done[id(attribute)][1]

    def _convert(self, attribute: Attribute) -> Attribute:
        if isinstance(attribute, DimsAttr | TokenType):
            return builtin.NoneAttr() if isinstance(attribute, DimsAttr) else builtin.i1
        if attribute.name.startswith(_PREFIX):
            raise NpuError(f"can't be lowered to linalg: {attribute} has no counterpart there")
        if isinstance(attribute, builtin.DictionaryAttr):
            return builtin.DictionaryAttr(self.entries(attribute.data))
        if isinstance(attribute, builtin.ArrayAttr):
            return builtin.ArrayAttr(map(self.convert, cast("builtin.ArrayAttr", attribute).data))
        if not isinstance(attribute, ParametrizedAttribute):
            return attribute
        parameters = list(map(self.convert, attribute.parameters))
        if self._drops_signs and _is_unsigned_tensor(attribute):
            element, bits = spec_of(attribute).dtype.attribute, spec_of(attribute).dtype.bits
            parameters = [builtin.IntegerType(bits) if part == element else part for part in parameters]
        return attribute if tuple(parameters) == tuple(attribute.parameters) else attribute.new(parameters)


def _is_unsigned_tensor(attribute: Attribute) -> bool:
    return spec_of(attribute).dtype.kind == "unsigned"


def remove_dialect(module: Operation) -> None:
    """Remove the dialect's tokens, types and attributes. Its only ops in `module` must be `TOKEN_OPS`."""
    everything = list(module.walk())
    erase_unused(op for op in everything if isinstance(op, TOKEN_OPS))
    everything = [op for op in everything if op is module or op.parent is not None]
    converter = _Converter(any(map(_changes_sign, everything)) and not any(map(_needs_sign, everything)))
    # Only a cast that the conversion makes pointless may go: any other is its author's.
    casts = {op for op in everything if isinstance(op, _CASTS) and op.operand_types != op.result_types}
    for op in everything:
        if isinstance(op, TOKEN_OPS):
            Rewriter.replace_op(op, arith.ConstantOp(builtin.IntegerAttr.from_bool(True)))
            continue
        try:
            op.attributes, op.properties = converter.entries(op.attributes), converter.entries(op.properties)
            arguments = [arg for region in op.regions for block in region.blocks for arg in block.args]
            for value in (*op.results, *arguments):
                set_type_in_place(value, converter.convert(value.type))
        except NpuError as error:
            raise error.at(op) from None
        if op in casts:
            _simplify_cast(op)
        elif isinstance(op, func.FuncOp):
            _drop_empty_attributes(op)


def _touches_unsigned(op: Operation) -> bool:
    return any(map(_is_unsigned_tensor, (*op.operand_types, *op.result_types)))


def _changes_sign(op: Operation) -> bool:
    """Whether `op` is a cast to or from an unsigned tensor, as lowering leaves them."""
    return isinstance(op, builtin.UnrealizedConversionCastOp) and _touches_unsigned(op)


def _needs_sign(op: Operation) -> bool:
    """Whether `op`, or code outside the module, may depend on a tensor being unsigned."""
    if isinstance(op, func.FuncOp) and op.is_declaration:
        return any(map(_is_unsigned_tensor, (*op.function_type.inputs, *op.function_type.outputs)))
    return not isinstance(op, _IGNORE_SIGNS) and _touches_unsigned(op)


def _drop_empty_attributes(function: func.FuncOp) -> None:
    for name, entries in (("arg_attrs", function.arg_attrs), ("res_attrs", function.res_attrs)):
        if not any(entry.data for entry in entries or ()):
            function.properties.pop(name, None)


def _simplify_cast(op: Operation) -> None:
    """Erase a cast between equal types, or make it a `tensor.cast` if only the sizes differ."""
    if op.operand_types == op.result_types:
        Rewriter.replace_op(op, [], op.operands)
    elif isinstance(op, builtin.UnrealizedConversionCastOp) and len(op.operands) == len(op.results) == 1:
        wanted = cast("builtin.TensorType[Attribute]", op.results[0].type)
        if spec_of(op.operands[0].type).dtype is spec_of(wanted).dtype:
            Rewriter.replace_op(op, tensor.CastOp(op.operands[0], wanted))
