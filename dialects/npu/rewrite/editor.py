"""Edits that keep locations, control edges and signatures right."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from xdsl.ir import Attribute, Operation, OpResult, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ..core.graphs import captured_values, opset_of, producer
from ..core.op import NpuOp
from ..dtypes import ANY, I64, Array, DType, round_to
from ..inference import Fact, Inference, ShapeInferenceInterface
from ..ops.cast import CastOp
from ..ops.constant import ConstantOp
from ..ops.control import YieldOp
from ..ops.tensor.identity import IdentityOp
from ..support.lazy_numpy import np
from ..support.locations import Origin
from ..support.xdsl_private import operands_of, set_type_in_place
from ..tensors.data import TensorData
from ..tensors.foreign import foreign_constant
from ..tensors.types import TokenType, spec_of, tensor_type
from .retyping import repair_uses, set_operand, set_type
from .token_order import TokenOrder

_Op = TypeVar("_Op", bound=NpuOp)
_AnyOp = TypeVar("_AnyOp", bound=Operation)
_HINTS = ("npu.scope",)
_Names = dict[Operation, tuple[Origin, list[str]]]
"""The origin and the value names that each new op is to have. Writing one name costs as much as all."""


class Editor:
    """Changes the graph around one op, the `anchor`, and keeps names, control edges and `facts` right.

    A pattern is given one, anchored at the op that it matched:

        doubled = edit.add(MulOp, x, edit.constant(2, F32))
        edit.replace(op, doubled)
    """

    def __init__(self, anchor: Operation, facts: Inference, rewriter: PatternRewriter | None = None) -> None:
        self.anchor = anchor
        self.facts = facts
        self.rewriter = rewriter or PatternRewriter(anchor)
        self.added: dict[Operation, None] = {}
        """The ops inserted since `move_to`, in order."""
        self._opset = opset_of(anchor)
        self._order = TokenOrder.of(self.rewriter)

    def move_to(self, anchor: Operation) -> None:
        """Make `anchor` the op around which edits are made."""
        self.anchor = anchor
        self.added = {}

    def has_opset(self, version: int) -> bool:
        """Whether an op that ONNX added in `version` can be exported at the module's opset."""
        return self._opset is None or self._opset >= version

    # Inserting

    def add(self, op_class: type[NpuOp], *inputs: SSAValue | None, **properties: object) -> SSAValue:
        """Insert an op with one result before the anchor, infer its type, and return that result."""
        return self.add_op(op_class, inputs, properties).result

    def add_op(
        self,
        op_class: type[_Op],
        inputs: Sequence[SSAValue | None],
        properties: Mapping[str, object],
        results: int | Sequence[Attribute] | None = None,
        regions: Sequence[Region] = (),
    ) -> _Op:
        """Insert and return an op of any kind. `results` is their number or their types."""
        types = op_class.placeholders(results)
        return self.insert(op_class.assemble(inputs, op_class.encode(properties), types, regions=regions))

    def add_like(self, op: _Op, *inputs: SSAValue | None, **changes: object) -> _Op:
        """Insert and return a copy of `op`, which has no regions, with other operands and properties."""
        unranked = [tensor_type(spec_of(result.type).dtype, None) for result in op.results]
        types = unranked if isinstance(op, CastOp) else op.placeholders(len(op.results))
        copy = op.assemble(inputs, op.properties | op.encode(changes), types)
        copy.attributes.update(op.attributes)
        return self.insert(copy)

    def insert(self, op: _AnyOp, point: InsertPoint | None = None) -> _AnyOp:
        """Insert `op`, by default before the anchor, whose node name, scope and tokens it takes.

        An op of another dialect keeps its result types, and waits for the tokens through an operand.
        """
        anchor = self.anchor
        op.location = Origin.of(anchor.location)._replace(values=()).location()
        op.attributes.update({name: anchor.attributes[name] for name in _HINTS if name in anchor.attributes})
        if point is None and (self.facts.has_tokens or self.facts.is_local):
            self._inherit_tokens(op)
        self.rewriter.insert(op, point or InsertPoint.before(anchor))
        inferred = self.facts.visit(op)
        if isinstance(op, ShapeInferenceInterface):
            for result, fact in zip(op.results, inferred):
                set_type_in_place(result, fact.type)
        self.added[op] = None
        return op

    def _inherit_tokens(self, op: Operation) -> None:
        """Make `op`, which is about to be inserted, wait for the tokens of the anchor."""
        read = self.anchor.tokens if isinstance(self.anchor, NpuOp) else self.anchor.operands
        tokens = [value for value in read if type(value.type) is TokenType]
        if not tokens:
            return
        added = [source for source in map(producer, op.operands) if source in self.added]
        if any(set(tokens) <= set(self.tokens_before(source)) for source in added):
            return
        if isinstance(op, NpuOp):
            op.add_tokens(tokens)
            return
        for index, value in enumerate(op.operands):
            if spec_of(value.type).dtype in ANY:
                op.operands[index] = self.add(IdentityOp, value)
                set_type_in_place(op.operands[index], value.type)
                return

    def constant(
        self, value: TensorData | Array | Sequence[float] | float, dtype: DType | None = None
    ) -> SSAValue:
        """Insert a constant and return its value. Python numbers become i64 unless there is a `dtype`."""
        if isinstance(value, TensorData):
            data = value
        elif dtype is None and isinstance(value, np.ndarray):
            data = TensorData.of(value)
        else:
            data = TensorData.of(round_to(value, dtype or I64))
        return self.insert(ConstantOp.of(data)).result

    # Replacing

    def replace(self, op: Operation, values: SSAValue | Sequence[SSAValue | None]) -> bool:
        """Replace the results of `op`, then erase it and the pure ops that only it read.

        None stands for an unused result. Returns false if `op` has to stay, to carry its control edges.
        """
        values = (values,) if isinstance(values, SSAValue) else values
        return self.replace_each([(op, values)])

    def replace_each(self, pairs: Iterable[tuple[Operation, Sequence[SSAValue | None]]]) -> bool:
        """`replace` for several ops, such as with the results of one new op. Returns whether all went."""
        names: _Names = {}
        all_went = True
        for op, values in pairs:
            for result, value in zip(op.results, values, strict=True):
                if value is not None and not self._redirect(result, value, names):
                    all_went = False
                    break
            else:
                self.erase(op)
        _write_names(names)
        return all_went

    def replace_value(self, old: OpResult, new: SSAValue) -> bool:
        """Redirect the uses of one result, leaving its op in place. Returns false as `replace` does."""
        names: _Names = {}
        is_replaced = self._redirect(old, new, names)
        _write_names(names)
        return is_replaced

    def _redirect(self, old: OpResult, new: SSAValue, names: _Names) -> bool:
        if self.facts.has_tokens or self.facts.is_local:
            if (ordered := self._keep_order(old, new)) is None:
                return False
            new = ordered
        source = producer(new)
        if source is not None and source in self.added:
            self._pass_on_identity(old, new, source, names)
        uses = [use for use in old.uses if use.operation not in self.added]
        for use in uses:
            set_operand(use, new, self.rewriter)
            self.rewriter.notify_op_modified(use.operation)
        if old.type is not new.type and old.type != new.type:
            repair_uses(uses, new, old.type, self.rewriter)
        return True

    def _pass_on_identity(self, old: OpResult, new: SSAValue, source: Operation, names: _Names) -> None:
        """A new op takes over the names of the value that it replaces, and all that was known about it."""
        assert isinstance(new, OpResult)
        node, values, line = Origin.of(old.op.location)
        if old.index < len(values):
            if source in names:
                _, taken = names[source]
            else:
                taken = list(Origin.of(source.location).values) or [""] * len(source.results)
            taken[new.index] = taken[new.index] or values[old.index]
            names[source] = Origin(node, (), line), taken
        if new.name_hint is None:
            new.name_hint = old.name_hint
        if len(old.op.results) == 1 and not isinstance(source, ConstantOp):
            source.attributes = {**old.op.attributes, **source.attributes}
        known = self.facts[old]
        if known.shape is not None and not isinstance(source, ConstantOp):
            self.facts[new] = known
            if isinstance(source, ShapeInferenceInterface):
                set_type(new, known.type, self.rewriter)

    def set_type(self, value: SSAValue, fact: Fact) -> None:
        """Give `value` a new fact and its type. Signatures and callers follow."""
        self.facts[value] = fact
        set_type(value, fact.type, self.rewriter)

    def set_inputs(self, op: NpuOp, inputs: Sequence[SSAValue | None]) -> None:
        """Change the operands of `op` in place, where its results stay the same."""
        before = self.tokens_before(op)
        sources = [producer(value) for value in op.operands]
        op.set_operands(inputs, op.tokens)
        if before:
            self._order.forget(op)
            if missing := [token for token in before if token not in self.tokens_before(op)]:
                op.add_tokens(missing)
                self._order.forget(op)
        self.rewriter.notify_op_modified(op)
        still_read = set(map(producer, op.operands))
        for source in sources:
            if source is not None and source not in still_read:
                # The source has lost a reader, so a pattern may match it now.
                self.rewriter.handle_operation_modification(source)
        self.erase_unused(sources)

    def erase(self, op: Operation) -> None:
        """Erase `op`, whose results nothing may read, and the pure ops that only it read."""
        sources = [producer(value) for value in (*operands_of(op), *captured_values(op))]
        self.rewriter.erase(op)
        self.erase_unused(sources)

    def erase_unused(self, candidates: Iterable[Operation | None]) -> None:
        """Erase each of our pure ops among `candidates` that nothing reads, and so on upwards."""
        pending = list(candidates)
        while pending:
            op = pending.pop()
            if op is not None and op.parent is not None and is_dead(op):
                pending += map(producer, (*operands_of(op), *captured_values(op)))
                self.rewriter.erase(op)

    # Control edges

    def tokens_before(self, op: Operation | None) -> tuple[SSAValue, ...]:
        """The tokens that `op` comes after, directly or through its data operands."""
        if op is None or not (self.facts.is_local or self.facts.has_tokens):
            return ()
        return self._order.before(op)

    def _keep_order(self, old: OpResult, new: SSAValue) -> SSAValue | None:
        """A stand-in for `new` whose readers still come after every token that `old` came after.

        None if only the op of `old` can carry those tokens.
        """
        if type(old.type) is TokenType:
            self._order.forget_all()
            return new
        source = producer(new)
        kept = self.tokens_before(source)
        if not (missing := [token for token in self.tokens_before(old.op) if token not in kept]):
            return new
        users = [use.operation for use in old.uses]
        if source in self.added and isinstance(source, NpuOp):
            carriers = [source]
        elif all(isinstance(user, NpuOp) and not isinstance(user, YieldOp) for user in users):
            carriers = users
        elif isinstance(old.op, IdentityOp) and old.op.input is new:
            return None
        else:
            new = self.add(IdentityOp, new)
            carriers = [new.owner]
        for carrier in carriers:
            assert isinstance(carrier, NpuOp)
            carrier.add_tokens(missing)
            self._order.forget(carrier)
        return new


def _write_names(names: _Names) -> None:
    for op, (origin, values) in names.items():
        op.location = origin._replace(values=values).location()


def is_dead(op: Operation) -> bool:
    """Whether `op` is one of our pure ops or any constant tensor, and nothing reads its results."""
    results = op.results
    # The readers of a wide op tend to go in order, so its last result is the last to be read.
    if len(results) > 1 and results[-1].first_use is not None:
        return False
    for result in results:
        if result.first_use is not None:
            return False
    return bool(results) and op.is_pure if isinstance(op, NpuOp) else foreign_constant(op) is not None
