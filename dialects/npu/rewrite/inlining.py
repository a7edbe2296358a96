"""Replaces the calls in one graph with copies of their callees' bodies."""

from collections.abc import Iterator, Sequence
from typing import cast

from xdsl.dialects.builtin import TensorType, UnknownLoc
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ..core.graphs import blocks_of, captured_values, is_graph, producer
from ..core.op import NpuOp
from ..dims import Dim, symbols_of
from ..dtypes import ANY
from ..inference import Inference
from ..ops import AfterAllOp, IdentityOp, LoadOp
from ..ops.common.hints import change_hints
from ..support.locations import Origin
from ..support.xdsl_private import set_type_in_place
from ..tensors.types import (
    DeclaredShape,
    TokenType,
    dtype_of,
    fits_shape,
    has_foreign_encoding,
    is_tensor_cast,
    spec_of,
)
from .call_symbols import CallSymbols, Names, argument_symbols
from .editor import Editor
from .refinement import mark_unreachable
from .retyping import BatchRewriter, move_uses, repair_uses, set_operand, tensor_cast

_SCOPE = "npu.scope"


def inline_calls(graph: Operation, calls: Sequence[tuple[CallOp, FuncOp]]) -> None:
    """Inline each of `calls`, given in order and with its callee, whose body is one block that returns."""
    inliner = _Inliner(graph, calls[0][0])
    for call, callee in calls:
        inliner.inline(call, callee)
    inliner.rewriter.finish()
    # A branch of a callee may be one that fails at this caller's sizes.
    mark_unreachable(Inference.of(graph))


class _Inliner:
    def __init__(self, graph: Operation, anchor: Operation) -> None:
        self.rewriter = BatchRewriter(anchor)
        self._facts = Inference.of(graph)
        self._inputs = {part for part in self._facts.input_symbols if part.is_named}
        self._names = Names(graph)
        self._known = argument_symbols(graph).keys()
        self._order = Editor(anchor, Inference())

    def inline(self, call: CallOp, callee: FuncOp) -> None:
        """Replace `call` with a copy of the body of `callee`."""
        given, tokens = list(call.operands), self._order.tokens_before(call)
        symbols = CallSymbols(callee, list(map(self._shape_of, given)), self._names)
        arguments = [self._argument(operand, symbols) for operand in given]
        block = callee.body.clone().block
        end = block.last_op
        assert end is not None
        before = {op: op.operand_types for op in _ops_in(block)}
        Rewriter.inline_block(block, InsertPoint.before(call), arguments)
        for op in before:
            _respell(op, symbols)
            _inherit(op, call)
        for op, types in before.items():
            if isinstance(op, LoadOp):
                symbols.respell_load(op, arguments, self._known)
            elif not isinstance(op, NpuOp) and not is_tensor_cast(op) and op is not end:
                self._restore_operand_types(op, types, symbols)
        results = list(end.operands)
        Rewriter.erase_op(end)
        if tokens:
            body = [op for op in before if op.parent is call.parent]
            results = self._keep_order(call, body, results, tokens)
        for old, new in zip(call.results, results):
            if new not in arguments:
                _pass_on_names(old, new)
            self._replace(old, new)
        Rewriter.erase_op(call)
        for value in (*arguments, *given):
            _erase_unused_casts(value)

    def _shape_of(self, operand: SSAValue) -> DeclaredShape | None:
        """The shape of a call's operand in the caller's terms, which the operand's own type needn't be in."""
        if (inferred := self._facts[operand].shape) is None:
            return None
        source = _before_casts(operand)
        declared = spec_of(source.type).shape if _is_in_own_terms(source) else None

        def size(axis: int, known: Dim) -> Dim | None:
            # Any other name may have been learned from a later op, and mean something else up to there.
            if symbols_of(known) <= self._inputs:
                return known
            return declared[axis] if declared and len(declared) == len(inferred) else None

        return tuple(size(axis, known) for axis, known in enumerate(inferred))

    def _argument(self, operand: SSAValue, symbols: CallSymbols) -> SSAValue:
        """The value that stands for an argument: `operand`, without the casts to the callee's symbols."""
        source = _before_casts(operand)
        wanted = symbols.type(operand.type, stays_dynamic=True)
        if _is_in_own_terms(source) or source.type == wanted:
            return source
        if source is operand and _cast_giving(source) is not None and source.has_one_use():
            set_type_in_place(source, wanted)
            return source
        return tensor_cast(source, wanted, self.rewriter)

    def _restore_operand_types(self, op: Operation, types: Sequence[Attribute], symbols: CallSymbols) -> None:
        """Cast each operand of another dialect's op to the type that goes with the op's other types."""
        for index, (operand, declared) in enumerate(zip(op.operands, types)):
            wanted = declared if isinstance(op, CallOp) else symbols.type(declared, stays_dynamic=True)
            if operand.type != wanted:
                op.operands[index] = self._cast(operand, wanted)

    def _cast(self, value: SSAValue, wanted: Attribute) -> SSAValue:
        """`value` with the type `wanted`, through the cast that follows its definition if that fits."""
        owner = value.owner
        following = owner.first_op if isinstance(owner, Block) else owner.next_op
        casts = (use.operation for use in value.uses if is_tensor_cast(use.operation))
        fitting = (op.results[0] for op in casts if op is following and op.results[0].type == wanted)
        return next(fitting, None) or tensor_cast(value, wanted, self.rewriter)

    def _keep_order(
        self, call: CallOp, body: Sequence[Operation], results: Sequence[SSAValue], tokens: Sequence[SSAValue]
    ) -> list[SSAValue]:
        """Make `body` and `results` come after the `tokens` that `call` came after. Returns the results."""

        def missing(values: Sequence[SSAValue]) -> list[SSAValue]:
            sources = (producer(value) for value in values if not isinstance(value.type, TokenType))
            kept = {*values, *(token for source in sources for token in self._order.tokens_before(source))}
            return [token for token in tokens if token not in kept]

        for op in body:
            if isinstance(op, NpuOp) and (lost := missing((*op.operands, *captured_values(op)))):
                op.add_tokens(lost)
        ordered: list[SSAValue] = []
        for value in results:
            is_token = isinstance(value.type, TokenType)
            # The op that makes a token in the body has just been given the control edges.
            is_carried = producer(value) in body if is_token else dtype_of(value) not in ANY
            if not is_carried and (lost := missing([value])):
                carrier = (AfterAllOp if is_token else IdentityOp).assemble([value], {}, [value.type], lost)
                carrier.location = call.location
                Rewriter.insert_op(carrier, InsertPoint.before(call))
                value = carrier.result
            ordered.append(value)
        return ordered

    def _replace(self, old: OpResult, new: SSAValue) -> None:
        """Have the readers of a call's result read `new`, without the casts to the caller's symbols."""
        for user in [use.operation for use in old.uses if is_tensor_cast(use.operation)]:
            mapped = user.results[0]
            is_same = mapped.type == new.type
            for use in list(mapped.uses):
                if is_same or (isinstance(use.operation, NpuOp) and _says_as_much(new, mapped)):
                    set_operand(use, new, self.rewriter)
            if mapped.first_use is None:
                Rewriter.erase_op(user)
        uses = list(old.uses)
        move_uses([old], [new], self.rewriter)
        if old.type != new.type:
            repair_uses(uses, new, old.type, self.rewriter)


def _ops_in(block: Block) -> Iterator[Operation]:
    """The ops of `block` and of its regions, sealed ones too, but for those that have their own symbols."""
    for op in block.ops:
        yield op
        for inner in _inner_blocks(op):
            yield from _ops_in(inner)


def _inner_blocks(op: Operation) -> Iterator[Block]:
    return iter(()) if is_graph(op) else blocks_of(op)


def _respell(op: Operation, symbols: CallSymbols) -> None:
    """Put the types that `op` holds in the caller's terms."""
    # A call that stays is spelled with its own callee's symbols, and so is a cast of one of its operands.
    readers = [use.operation for use in op.results[0].uses] if is_tensor_cast(op) else [op]
    if all(isinstance(reader, CallOp) for reader in readers) and readers:
        return

    def respelled(declared: Attribute) -> Attribute:
        return symbols.type(declared, stays_dynamic=not isinstance(op, NpuOp))

    for value in (*op.results, *(argument for block in _inner_blocks(op) for argument in block.args)):
        set_type_in_place(value, respelled(value.type))
    change_hints(op, symbols.type)
    for table in (op.properties, op.attributes):
        held = {name: cast("Attribute", value) for name, value in table.items() if type(value) is TensorType}
        table.update({name: respelled(value) for name, value in held.items()})


def _inherit(op: Operation, call: CallOp) -> None:
    """Give `op` the location and the scope of `call`, where it has none of its own."""
    if isinstance(op.location, UnknownLoc):
        op.location = Origin.of(call.location)._replace(values=()).location()
    if _SCOPE in call.attributes and isinstance(op, NpuOp):
        op.attributes.setdefault(_SCOPE, call.attributes[_SCOPE])


def _pass_on_names(old: OpResult, new: SSAValue) -> None:
    """Give `new`, which the body computes, the names by which the caller knows it."""
    if not isinstance(new, OpResult):
        return
    new.name_hint = old.name_hint or new.name_hint
    outer, inner = Origin.of(old.op.location), Origin.of(new.op.location)
    if old.index < len(outer.values) and outer.values[old.index]:
        values = [*inner.values, *[""] * (len(new.op.results) - len(inner.values))]
        values[new.index] = outer.values[old.index]
        new.op.location = Origin(inner.node or outer.node, values, inner.line).location()


def _cast_giving(value: SSAValue) -> Operation | None:
    source = producer(value)
    return source if source is not None and is_tensor_cast(source) else None


def _is_in_own_terms(value: SSAValue) -> bool:
    """Whether the type of `value` is sure to have the symbols of its own graph, and not a callee's."""
    return isinstance(value.owner, NpuOp | Block) or not any(map(symbols_of, spec_of(value.type).shape or ()))


def _says_as_much(value: SSAValue, other: SSAValue) -> bool:
    """Whether the type of `value` gives the rank and each number that the type of `other` gives."""
    if has_foreign_encoding(value.type) or has_foreign_encoding(other.type) or dtype_of(value) not in ANY:
        return False
    shape, wanted = spec_of(value.type).shape, spec_of(other.type).shape
    return wanted is None or (shape is not None and fits_shape(shape, wanted))


def _before_casts(value: SSAValue) -> SSAValue:
    """The value that `value` is cast from, through the casts that claim no rank or number."""
    while (source := _cast_giving(value)) is not None and _says_as_much(source.operands[0], value):
        value = source.operands[0]
    return value


def _erase_unused_casts(value: SSAValue) -> None:
    while value.first_use is None and (source := _cast_giving(value)) and source.parent is not None:
        value = source.operands[0]
        Rewriter.erase_op(source)
