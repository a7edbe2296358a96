"""What a device runs, and why it refuses an op."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias, cast

from xdsl.ir import SSAValue

from ..dialects.npu.core.graphs import producer
from ..dialects.npu.core.op import NpuOp
from ..dialects.npu.dtypes import DType, DTypes, widen
from ..dialects.npu.ops import CastOp, MaxPoolOp, QuantizeLinearOp, ResizeOp
from ..dialects.npu.ops.constant import constant_data
from ..dialects.npu.ops.opaque import CarriedOp
from ..dialects.npu.ops.quantized.bases import DequantizeOp
from ..dialects.npu.support.limits import MAX_RANK
from ..dialects.npu.tensors.types import dtype_of, shape_text, spec_of
from .terms import Equation
from .traits import TRAITS

Setting: TypeAlias = bool | int | float | str
EVERY_RANK = range(MAX_RANK + 1)


class Refusal(NamedTuple):
    """Why a device doesn't run an op."""

    kind: Literal[
        "size", "op", "type", "rank", "range", "property", "operand", "wrong", "constants", "company"
    ]
    text: str
    """A clause for a message, such as "the device has no f64"."""


@dataclass(frozen=True)
class OperandRule:
    """What one operand must be. None allows anything."""

    types: DTypes | None = None
    constant: bool = False
    single: bool = False
    """Whether the operand must have just one element."""
    least: float | None = None
    """The least element, where the operand is a constant."""

    def refusal(self, name: str, value: SSAValue) -> Refusal | None:
        """Why `value` can't be the operand called `name`, or None if it can."""
        if self.types is not None and dtype_of(value) not in self.types:
            return Refusal("type", f"the device doesn't take {dtype_of(value)} as its operand '{name}'")
        if self.single and any(size != 1 for size in spec_of(value.type).shape or ()):
            return Refusal("operand", f"the device needs its operand '{name}' to have just one element")
        if (data := constant_data(value)) is None:
            needs_constant = Refusal("operand", f"the device needs its operand '{name}' to be a constant")
            return needs_constant if self.constant else None
        if self.least is not None and (widen(data.array()) < self.least).any():
            return Refusal("operand", f"the device takes nothing below {self.least} in its operand '{name}'")
        return None


@dataclass(frozen=True)
class Form:
    """One way in which a device runs an op. All of its conditions must hold."""

    types: DTypes | None = None
    """The element types of the op's data. None allows all that the device has."""
    ranks: range = EVERY_RANK
    when: Mapping[str, tuple[Setting, ...]] = field(default_factory=dict[str, tuple[Setting, ...]])
    """The values that a property may have. For a list, the values that each element may have."""
    operands: Mapping[str, OperandRule] = field(default_factory=dict[str, OperandRule])
    unless: tuple[str, ...] = ()
    """The names of the `TRAITS` that the op must not have."""

    def has_type(self, dtype: DType) -> bool:
        """Whether the form is one for `dtype`."""
        return self.types is None or dtype in self.types

    def unit_refusals(self, op: NpuOp) -> Iterator[Refusal]:
        """Each condition but `types` that `op` fails, with or without Q and DQ ops around it."""
        yield from replace(self, types=None, operands={}).refusals(op)
        for name, value in named_operands(op):
            source = producer(value)
            stored = source.operands[0] if isinstance(source, DequantizeOp) else value
            if name in self.operands and (refusal := self.operands[name].refusal(name, stored)):
                yield refusal

    def refusals(self, op: NpuOp) -> Iterator[Refusal]:
        """Each condition that `op` fails."""
        if self.types is not None and (dtype := data_type(op)) not in self.types:
            yield Refusal("type", f"the device doesn't run it on {dtype}")
        if (rank := highest_rank(op)) not in self.ranks:
            ranks = f"{self.ranks[0]} to {self.ranks[-1]}" if len(self.ranks) > 1 else str(self.ranks[0])
            yield Refusal("rank", f"the device runs it at rank {ranks}, not {rank}")
        for name, allowed in self.when.items():
            if not _is_allowed(op, name, allowed):
                yield Refusal("property", f"the device doesn't run it with {name} = {getattr(op, name)!r}")
        for name, value in named_operands(op) if self.operands else ():
            if name in self.operands and (refusal := self.operands[name].refusal(name, value)):
                yield refusal
        for name in self.unless:
            if TRAITS[name].holds(op):
                yield Refusal("property", f"the device doesn't run it {TRAITS[name].text}")


@dataclass(frozen=True)
class Abilities:
    """The table `runs` of a device file. The defaults are those of a file without one."""

    ops: Mapping[str, tuple[Form, ...]] | None = None
    """The forms of each op, by `table_key`. None stands for every op that a dialect defines."""
    types: DTypes | None = None
    max_rank: int = MAX_RANK
    static_shapes: bool = False
    empty_tensors: bool = True
    constant_ops: bool = True
    """Whether an op may read nothing but constants."""
    merges_casts: bool = False
    """Whether the compiler makes one cast of two in a row, even if the first truncates or wraps."""
    moves_quantised: bool = True
    """Whether an op may move or pool the integers that a Q gives, without a DQ before it."""
    opset: int | None = None
    """The highest ONNX opset that the device's compiler reads."""
    arithmetic: Mapping[DType, DType] = field(default_factory=dict[DType, DType])
    """The narrower type in which the device really computes the ops of a type."""
    miscomputes: tuple[Equation, ...] = ()
    """The left side of each is computed wrongly, and the right side is to be used instead."""
    units: Mapping[str, tuple[Form, ...]] | None = None
    """The forms of each op as a Q/DQ unit, whose `types` are those of its activations."""
    float_products: bool = True
    """Whether a product of quantised operands works with no Q after it."""

    def refusal(self, op: NpuOp) -> Refusal | None:
        """Why the device doesn't run `op`, or None if it does. Native casts and regions aren't looked at."""
        forms = self.forms_of(op)
        if not forms:
            return Refusal("op", "the device has no such op")
        if refusal := self.shape_refusal(op) or self._type_refusal(op):
            return refusal
        failures = [list(form.refusals(op)) for form in forms]
        if all(failures):
            # The form for its type is the one that the op should have met.
            return min(failures, key=lambda failed: (failed[0].kind == "type", len(failed)))[0]
        if not self.moves_quantised and quantiser_before(op):
            return Refusal("operand", "the device moves quantised data only between a DQ and a Q")
        if self.loses_cast_before(op):
            return Refusal("wrong", "the device merges it with the cast before it, which changes values")
        for equation in self.miscomputes:
            if equation.left.match(op) is not None:
                return Refusal("wrong", f"the device computes {equation.left} wrongly")
        return None

    def unit_refusal(self, op: NpuOp, activations: DType) -> Refusal | None:
        """Why `units` has no form for `op` on `activations`. None if it has one, or is None itself."""
        if self.units is None:
            return None
        forms = [form for form in self.units.get(table_key(op), ()) if form.has_type(activations)]
        if not forms:
            return Refusal("op", f"the device has no {op.name} on {activations} activations")
        return next(iter(min((list(form.unit_refusals(op)) for form in forms), key=len)), None)

    def loses_cast_before(self, op: NpuOp) -> bool:
        """Whether `op` is a cast that the compiler merges with one that truncates or wraps its operand."""
        first = producer(op.input) if self.merges_casts and isinstance(op, CastOp) else None
        if not isinstance(first, CastOp) or not first.target.is_integer:
            return False
        return not first.target.holds(self.arithmetic.get(first.source, first.source))

    def forms_of(self, op: NpuOp) -> tuple[Form, ...]:
        """The forms in which the device runs ops of this kind."""
        if self.ops is None:
            return () if isinstance(op, CarriedOp) else (Form(),)
        return self.ops.get(table_key(op), ())

    def rules_out(self, op: NpuOp, trait: str) -> bool:
        """Whether `op` has the trait of this name, and a form of its kind doesn't allow that."""
        return any(trait in form.unless for form in self.forms_of(op)) and TRAITS[trait].holds(op)

    def shape_refusal(self, op: NpuOp) -> Refusal | None:
        """Why the device can't hold a tensor of `op` in its shape, or None."""
        for value in _tensors(op):
            shape = spec_of(value.type).shape
            if self.static_shapes and not is_static(value):
                return Refusal("size", f"the device needs static shapes, not {shape_text(shape)}")
            if (rank := len(shape or ())) > self.max_rank:
                return Refusal("rank", f"the device has ranks up to {self.max_rank}, not {rank}")
            if not self.empty_tensors and 0 in (shape or ()) and constant_data(value) is None:
                return Refusal("operand", f"the device has no empty tensors, such as {shape_text(shape)}")
        return None

    def _type_refusal(self, op: NpuOp) -> Refusal | None:
        for value in _tensors(op):
            # A constant may be a mere setting, such as the i64 sizes of a Reshape.
            is_data = (dtype := dtype_of(value)).is_float or constant_data(value) is None
            if is_data and self.types is not None and dtype not in self.types:
                return Refusal("type", f"the device has no {dtype}")
        return None


def quantiser_before(op: NpuOp) -> QuantizeLinearOp | None:
    """The Q that gives the data of `op`, if `op` only picks among the elements of that one operand."""
    source = producer(op.operands[0]) if op.operands else None
    if not isinstance(source, QuantizeLinearOp):
        return None
    picks = op.moves_data or isinstance(op, MaxPoolOp) or (isinstance(op, ResizeOp) and op.mode == "nearest")
    dtype = dtype_of(source.result)
    is_alone = all(dtype_of(value) is not dtype for value in op.operands[1:])
    return source if picks and is_alone and all(dtype_of(y) is dtype for y in op.results) else None


def _is_allowed(op: NpuOp, name: str, allowed: tuple[Setting, ...]) -> bool:
    """Whether the property `name` is absent or among `allowed`. An `axis` may count from either end."""
    given: object = getattr(op, name, None)
    if name == "axis" and isinstance(given, int) and (shape := spec_of(op.operands[0].type).shape):
        return given % len(shape) in allowed or given % len(shape) - len(shape) in allowed
    settings = cast("tuple[object, ...]", given if isinstance(given, tuple) else (given,))
    return given is None or set(settings) <= set(allowed)


def is_static(value: SSAValue) -> bool:
    """Whether the type of `value` gives each of its sizes as a number."""
    shape = spec_of(value.type).shape
    return shape is not None and all(isinstance(size, int) for size in shape)


def table_key(op: NpuOp) -> str:
    """The name under which a device lists `op`: its own, or for a carried op its ONNX type."""
    return op.full_type if isinstance(op, CarriedOp) else op.name


def named_operands(op: NpuOp) -> Iterator[tuple[str, SSAValue]]:
    """Each operand that is present, with its name. A carried op's are named by position, from "0"."""
    for index, value in enumerate(op.inputs):
        if value is not None:
            yield str(index) if isinstance(op, CarriedOp) else op.input_field(index).name, value


def data_type(op: NpuOp) -> DType | None:
    """The element type that `op` works on: that of its shared operands, or else of its first tensor."""
    shared = (value for i, value in enumerate(op.inputs) if value is not None and op.input_field(i).shared)
    return next(map(dtype_of, (*shared, *_tensors(op))), None)


def highest_rank(op: NpuOp) -> int:
    """The highest known rank among the operands and results of `op`."""
    return max((len(spec_of(value.type).shape or ()) for value in _tensors(op)), default=0)


def _tensors(op: NpuOp) -> list[SSAValue]:
    return [value for value in (*op.inputs, *op.results) if value is not None]
