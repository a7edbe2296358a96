"""Works out the types that carried nodes leave open, from what the rest of the model requires of them.

Only equalities are followed: those of the ops' signatures, and the model's declarations. A runtime checks
them in every branch before it runs any, so a deduced type is certain. A later node may reveal the type of
an earlier one, so the model is imported again with what an import has deduced.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Generic, TypeVar

from xdsl.ir import Attribute, Block, SSAValue

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import blocks_of
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import BOOL, UNKNOWN
from ...dialects.npu.ops.control import yielded
from ...dialects.npu.tensors.containers import OptionalType, SequenceType, is_open
from ...dialects.npu.tensors.types import dtype_of, tensor_type
from .protos import pb
from .type_constraints import TENSOR, Constraint, Form, Signature
from .value_types import read_type, write_type

_Answer = TypeVar("_Answer")
_FIELDS = {"seq": "sequence_type", "optional": "optional_type"}
# Unless an attribute chooses it, the result's element type is that of this operand. No schema says so.
_RESULT_LIKE: Mapping[type[NpuOp], int] = {
    **dict.fromkeys((ops.EyeLikeOp, ops.RandomNormalLikeOp, ops.RandomUniformLikeOp), 0),
    ops.DequantizeLinearOp: 1,
}


class _Classes(Generic[_Answer]):
    """Sets of values that agree in one respect, each with its answer once that is known."""

    def __init__(self) -> None:
        self._parents: dict[SSAValue, SSAValue] = {}
        self._answers: dict[SSAValue, _Answer] = {}

    def _root(self, value: SSAValue) -> SSAValue:
        while (parent := self._parents.get(value)) is not None:
            self._parents[value] = self._parents.get(parent, parent)
            value = self._parents[value]
        return value

    def answer(self, value: SSAValue) -> _Answer | None:
        return self._answers.get(self._root(value))

    def settle(self, value: SSAValue, answer: _Answer | None) -> None:
        """The first answer stays. A model that contradicts it is refused by the rule of the op at fault."""
        if answer is not None:
            self._answers.setdefault(self._root(value), answer)

    def join(self, a: SSAValue, b: SSAValue) -> None:
        if (kept := self._root(a)) is not (joined := self._root(b)):
            self._parents[joined] = kept
            self.settle(kept, self._answers.pop(joined, None))


class TypeDeduction:
    """What one import finds out about open types. `known` is what the imports before it found.

    Unless it `learns`, it only gives out what is `known`.
    """

    def __init__(self, known: Mapping[Hashable, Attribute], learns: bool) -> None:
        self.known = known
        self.is_active = False
        """Whether there is an open type to work out. Most models have none, and pay nothing."""
        self.has_stand_ins = False
        self._learns = learns
        self._sources: list[tuple[Hashable, SSAValue]] = []
        self._forms, self._elements = _Classes[Form](), _Classes[int]()

    def note_source(self, key: Hashable, value: SSAValue) -> None:
        """Note a value whose type no rule gives. `key` names it in every import of the model."""
        if self._learns and is_open(dtype_of(value)):
            self.is_active = True
            self._sources.append((key, value))

    def findings(self) -> dict[Hashable, Attribute]:
        """The type of each source that this import has learned more about."""
        return {key: found for key, value in self._sources if (found := self.type_of(value)) != value.type}

    def type_of(self, value: SSAValue) -> Attribute:
        """The type of `value`, or one without a shape that says more of its elements or its form."""
        if not is_open(dtype_of(value)):
            return value.type
        self.declare(value, value.type)
        form, element = self._forms.answer(value), self._elements.answer(value)
        if form is None or (form, element) == _parts(value.type):
            return value.type
        return _composed(form, element)

    def stand_in(self, value: SSAValue, deduced: Attribute) -> SSAValue:
        """A value of the `deduced` type, which belongs to no graph, to be read in place of `value`."""
        self.has_stand_ins = True
        (substitute,) = Block(arg_types=[deduced]).args
        self._equate((value, substitute))
        return substitute

    def declare(self, value: SSAValue, declared: Attribute) -> None:
        """Note that `value` has the form and the element type of `declared`."""
        self._require(value, Constraint(*_parts(declared)))

    def _require(self, value: SSAValue, constraint: Constraint) -> None:
        for form, element in (_parts(value.type), constraint[:2]):
            self._forms.settle(value, form)
            self._elements.settle(value, element)

    def constrain(
        self, signature: Signature, inputs: Sequence[SSAValue | None], outputs: Sequence[SSAValue]
    ) -> None:
        """Note what `signature` requires of the operands and results of one node."""
        self._apply([*_paired(inputs, signature.inputs), *_paired(outputs, signature.outputs)])

    def _apply(self, constrained: Iterable[tuple[SSAValue, Constraint]]) -> None:
        firsts: dict[tuple[Hashable, str], SSAValue] = {}
        for value, constraint in constrained:
            self._require(value, constraint)
            for classes, group in (
                (self._forms, constraint.form_group),
                (self._elements, constraint.element_group),
            ):
                if group is not None:
                    classes.join(firsts.setdefault((classes, group), value), value)

    def _equate(self, values: Iterable[SSAValue], *, in_form: bool = True) -> None:
        self._apply((value, Constraint(None, None, "V" if in_form else None, "V")) for value in values)

    def follow(self, op: NpuOp) -> None:
        """Note the equalities that `op` has beyond its signature, as between its regions and its results."""
        if type(op) in _RESULT_LIKE and dtype_of(op.result) is UNKNOWN:
            self._equate((op.operands[_RESULT_LIKE[type(op)]], op.result))
        elif isinstance(op, ops.IfOp):
            for values in zip(op.results, *map(yielded, blocks_of(op))):
                self._equate(values)
        elif isinstance(op, ops.LoopOp):
            goes_on, *results = yielded(op.body)
            self.declare(goes_on, tensor_type(BOOL, None))
            self._follow_body(op, op.initial, op.body.args[2:], results, len(op.initial))
        elif isinstance(op, ops.ScanOp):
            states = len(op.values) - op.num_scan_inputs
            self._follow_body(op, op.values, op.body.args, yielded(op.body), states)
        elif isinstance(op, ops.SequenceMapOp):
            body = op.regions[0].block
            self._follow_body(op, (op.sequence, *op.others), body.args, yielded(body), 0)

    def _follow_body(
        self,
        op: NpuOp,
        operands: Sequence[SSAValue],
        arguments: Sequence[SSAValue],
        results: Sequence[SSAValue],
        carried: int,
    ) -> None:
        """The first `carried` values go round the body. The others are tensors that it is given or stacks."""
        for index, (operand, argument) in enumerate(zip(operands, arguments)):
            self._equate((operand, argument), in_form=index < carried)
        for index, (inner, outer) in enumerate(zip(results, op.results)):
            if index >= carried:
                self._require(inner, Constraint(TENSOR))
                self._equate((inner, outer), in_form=False)
                continue
            self._equate((inner, outer))
            # A body may be given an optional, and yield what that holds.
            is_optional = isinstance(arguments[index].type, OptionalType)
            self._equate((arguments[index], inner), in_form=not is_optional)


def _paired(
    values: Sequence[SSAValue | None], constraints: Sequence[Constraint]
) -> list[tuple[SSAValue, Constraint]]:
    given = [(index, value) for index, value in enumerate(values) if value is not None and constraints]
    return [(value, constraints[min(index, len(constraints) - 1)]) for index, value in given]


@lru_cache(maxsize=1024)
def _parts(declared: Attribute) -> tuple[Form | None, int | None]:
    """The form and the element type of `declared`. Either is None if unknown, and both are for a map."""
    proto: Any = write_type(declared)
    form: list[str] = []
    while name := next((name for name, field in _FIELDS.items() if proto.HasField(field)), None):
        form.append(name)
        proto = getattr(proto, _FIELDS[name]).elem_type
    is_tensor = proto.HasField("tensor_type")
    return (tuple(form), proto.tensor_type.elem_type or None) if is_tensor else (None, None)


@lru_cache(maxsize=128)
def _composed(form: Form, element: int | None) -> Attribute:
    """The type, without a shape, that has these parts."""
    if element is None:
        dtype = UNKNOWN
        for name in reversed(form):
            dtype = (SequenceType if name == "seq" else OptionalType).of(dtype)
        return tensor_type(dtype, None)
    whole = pb.TypeProto()
    inner: Any = whole
    for name in form:
        inner = getattr(inner, _FIELDS[name]).elem_type
    inner.tensor_type.elem_type = element
    return read_type(whole)
