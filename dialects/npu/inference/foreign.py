"""Facts about the results of other dialects' ops, which have no shape rule of ours."""

from collections.abc import Iterator

from xdsl.dialects.func import CallOp
from xdsl.ir import Operation, SSAValue

from .. import dims
from ..dims import Dim, Expr
from ..tensors.foreign import foreign_constant
from ..tensors.types import is_tensor_cast, spec_of
from .facts import Fact, constant_fact
from .store import FactStore


def foreign_results(facts: FactStore, op: Operation) -> list[Fact]:
    """A fact for each result of `op`. Calls, casts and constants say more than their types do."""
    if (fact := foreign_constant_fact(facts, op)) is not None:
        return [fact]
    if isinstance(op, CallOp):
        return _call_results(facts, op)
    if is_tensor_cast(op):
        source = facts[op.operands[0]]
        target = facts.static_part(op.results[0].type, "tensor.cast hides it")
        shape = facts.unify_shapes(source.shape, target.shape, "a cast's operand and result")
        return [facts.intern(Fact(target.dtype, shape))]
    return [_declared_result(facts, op, result) for result in op.results]


def foreign_constant_fact(facts: FactStore, op: Operation | None) -> Fact | None:
    """The fact of the tensor that a `ConstantLike` op gives, or None for any other op."""
    data = foreign_constant(op)
    return None if data is None else facts.intern(constant_fact(data))


def _declared_result(facts: FactStore, op: Operation, result: SSAValue) -> Fact:
    """What the type of `result` says. A symbol that an operand's type has too means that operand's size.

    An op such as `arith.addf` must repeat its operand's type, which may have a callee's symbols.
    """
    dtype, shape = spec_of(result.type)
    reason = f"{op.name} doesn't name it"
    if shape is None or Expr not in map(type, shape):
        return facts.declared(result.type, reason)
    operand_sizes: dict[Expr, Dim] = {}
    for spelling, size in _spelled_sizes(facts, op):
        if operand_sizes.setdefault(spelling, size) != size:
            operand_sizes[spelling] = facts.unknown(f"the operands of {op.name} give one name to two sizes")

    def size_of(said: Dim | None) -> Dim:
        if said is None:
            return facts.unknown(reason)
        if isinstance(said, Expr) and said in operand_sizes:
            return operand_sizes[said]
        others = sorted(dims.symbols_of(said).difference(operand_sizes), key=str)
        own = {part: facts.declare(part) for part in others}
        return dims.substitute(said, own | operand_sizes, strict=False)

    return facts.intern(Fact(dtype, map(size_of, shape)))


def _spelled_sizes(facts: FactStore, op: Operation) -> Iterator[tuple[Expr, Dim]]:
    """Each expression in the types of the operands of `op`, with the size that it stands for."""
    for operand in op.operands:
        for said, size in zip(spec_of(operand.type).shape or (), facts[operand].shape or ()):
            if isinstance(said, Expr):
                yield said, size


def _call_results(facts: FactStore, call: CallOp) -> list[Fact]:
    """A call's types are spelled with the callee's symbols, which this maps to the caller's sizes."""
    mapping: dict[Expr, Dim] = {}
    for spelling, size in _spelled_sizes(facts, call):
        if spelling.is_symbol:
            mapping.setdefault(spelling, size)

    def in_caller(said: Dim | None) -> Dim:
        if said is None:
            return facts.unknown("the callee doesn't name it")
        for part in sorted(dims.symbols_of(said).difference(mapping), key=str):
            mapping[part] = facts.fresh("the callee computes it from data")
        return dims.substitute(said, mapping, strict=False)

    specs = (spec_of(result.type) for result in call.results)
    return [
        facts.intern(Fact(dtype, None if shape is None else map(in_caller, shape))) for dtype, shape in specs
    ]
