"""Facts about the results of other dialects' ops, which have no shape rule of ours."""

from xdsl.dialects.func import CallOp
from xdsl.ir import Operation

from .. import dims
from ..dims import Dim, Expr
from ..tensors.types import is_tensor_cast, spec_of
from .facts import Fact
from .store import FactStore


def foreign_results(facts: FactStore, op: Operation) -> list[Fact]:
    """A fact for each result of `op`. Except for calls and casts, the declared types are all there is."""
    if isinstance(op, CallOp):
        return _call_results(facts, op)
    if is_tensor_cast(op):
        source = facts[op.operands[0]]
        target = facts.static_part(op.results[0].type, "tensor.cast hides it")
        shape = facts.unify_shapes(source.shape, target.shape, "a cast's operand and result")
        return [facts.intern(Fact(target.dtype, shape))]
    return [facts.declared(result.type, f"{op.name} doesn't name it") for result in op.results]


def _call_results(facts: FactStore, call: CallOp) -> list[Fact]:
    """A call's types are spelled with the callee's symbols, which this maps to the caller's sizes."""
    mapping: dict[Expr, Dim] = {}
    for operand in call.operands:
        for said, size in zip(spec_of(operand.type).shape or (), facts[operand].shape or ()):
            if isinstance(said, Expr) and said.is_symbol:
                mapping.setdefault(said, size)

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
