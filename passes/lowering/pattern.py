"""The rewrite pattern that replaces one op by its lowering."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from xdsl.dialects import builtin, tensor
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...dialects.npu.core.fields import VariadicInput
from ...dialects.npu.core.graphs import ops_in
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dims import ExpressionTooLarge
from ...dialects.npu.dtypes import ANY, INDEX
from ...dialects.npu.inference import Fact, reads_data
from ...dialects.npu.rewrite.editor import Editor
from ...dialects.npu.rewrite.pattern import Pattern
from ...dialects.npu.rewrite.retyping import move_uses
from ...dialects.npu.tensors.data import TensorData
from ...dialects.npu.tensors.types import has_foreign_encoding, spec_of
from . import (
    assembly,
    casts,
    constants,
    elementwise,
    indexing,
    matrix,
    normalization,
    quantization,
    reductions,
    views,
    windows,
)
from .builder import Builder, Lowerings, Tensor, plain_type
from .scalars import Unsupported
from .sizes import Facts

_FAMILIES = (
    assembly,
    casts,
    constants,
    elementwise,
    indexing,
    matrix,
    normalization,
    quantization,
    reductions,
    views,
    windows,
)
LOWERINGS: Lowerings = {kind: lower for family in _FAMILIES for kind, lower in family.LOWERINGS.items()}


def lower_op(b: Builder, op: NpuOp, operands: Sequence[Tensor | None]) -> Sequence[Tensor]:
    """The results of `op`, which is in `LOWERINGS`, in the shapes that the builder's facts give them."""
    absent = [None for field in op.input_fields[len(operands) :] if type(field) is not VariadicInput]
    first = b.facts[op.results[0]]
    b.dtype, b.shape = first.dtype, first.shape or ()
    lowered = LOWERINGS[type(op)](b, op, *operands, *absent)
    return [lowered] if isinstance(lowered, Tensor) else lowered


class LowerToLinalg(Pattern):
    """op(x, …) -> linalg, tensor, arith and math ops

    The op must be pure, have a lowering, and have operands and results of known rank. A result keeps its
    declared type through a cast.
    """

    roots = (Operation,)

    def __init__(self, graph: Operation, facts: Facts, has_batch_matmul: bool) -> None:
        # Purity can rest on a constant operand, which is no longer seen as one once it is lowered.
        self._pure = {op for op in ops_in(graph) if isinstance(op, NpuOp) and op.is_pure}
        self.builder = Builder(facts, has_batch_matmul)
        self.refusals: dict[Operation, str] = {}
        self._facts = facts
        self._tensors: dict[SSAValue, Tensor] = {}
        self._latest: dict[Block, Sequence[SSAValue]] = {}

    def rewrite(self, op: Operation, edit: Editor, /) -> None:
        block = op.parent
        assert block is not None
        self.builder.move_to(op, edit.rewriter)
        self.builder.sizes.enter(block)
        # Only now, since the regions of an op can't see its results.
        self.builder.sizes.learn_from(self._latest.get(block, ()))
        self._latest[block] = op.results
        if not isinstance(op, NpuOp):
            return
        try:
            lowered = self._lower(op)
        except (Unsupported, ExpressionTooLarge) as reason:
            self.refusals[op] = str(reason)
            return
        values: list[SSAValue] = []
        for result, new in zip(op.results, lowered, strict=True):
            fact = self._facts[result]
            new = replace(self.builder.cast(new, fact.shape or ()), elements=fact.value)
            values.append(value := self._converted(new.value, result.type))
            self._facts[value], self._tensors[value] = fact, new
        self._latest[block] = values
        move_uses(op.results, values, edit.rewriter)
        edit.rewriter.replace(op, [], values)

    def _lower(self, op: NpuOp) -> Sequence[Tensor]:
        """The lowered results of `op`. Raises Unsupported if there are none."""
        if op not in self._pure or op.regions or not op.results:
            raise Unsupported("it has no lowering")
        results = [self._checked(result) for result in op.results]
        if all(known := [self._from_fact(fact) for fact in results]):
            return list(filter(None, known))
        if type(op) not in LOWERINGS:
            raise Unsupported("it has no lowering")
        operands = [None if value is None else self._operand(value) for value in op.inputs]
        return lower_op(self.builder, op, operands)

    def _checked(self, value: SSAValue) -> Fact:
        """The fact of `value`. Raises Unsupported unless it is a ranked tensor that `linalg` takes."""
        fact = self._facts[value]
        if fact.dtype not in ANY or has_foreign_encoding(value.type):
            raise Unsupported(f"{value.type} is not a tensor that linalg computes with")
        if fact.shape is None:
            raise Unsupported(f"the rank of {value.type} is unknown")
        return fact

    def _from_fact(self, fact: Fact) -> Tensor | None:
        """The tensor that `fact` describes, if inference knows its elements, as in shape arithmetic."""
        b, shape = self.builder, fact.shape or ()
        if 0 in shape and all(map(b.sizes.has, shape)):
            return b.empty(fact.dtype, shape)
        if fact.constant is not None:
            return constants.lower_data(b, TensorData.of(fact.constant))
        # Elements of tensors may wrap around, which the algebra of sizes doesn't.
        items = fact.items if fact.dtype in INDEX else None
        if items and not any(map(reads_data, items)) and all(map(b.sizes.has, items)):
            return constants.lower_items(b, fact.dtype, shape, items)
        return None

    def _operand(self, value: SSAValue) -> Tensor:
        """`value` as a Tensor of its plain type."""
        if (known := self._tensors.get(value)) is not None:
            return known
        fact = self._checked(value)
        shape = fact.shape or ()
        return Tensor(self._converted(value, plain_type(fact.dtype, shape)), fact.dtype, shape, fact.value)

    def _converted(self, value: SSAValue, wanted: Attribute) -> SSAValue:
        """`value` as type `wanted`, through a cast if it has another."""
        if value.type == wanted:
            return value
        source, target = spec_of(value.type), spec_of(wanted)
        if source.dtype is target.dtype:
            return self.builder.emit(tensor.CastOp(value, cast("builtin.TensorType[Attribute]", wanted)))
        return self.builder.emit(builtin.UnrealizedConversionCastOp.get([value], [wanted]))
