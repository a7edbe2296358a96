"""The base of every op: one class holds its operands, its shape rule and its NumPy kernel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Protocol, Self, TypeAlias, cast

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, OpResult, OpTraits, Region, SSAValue, SSAValues
from xdsl.irdl import IRDLOperation, OpDef
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import OpTrait

from ..dtypes import Array, DType, round_to, widen
from ..inference import UNINFERRED, Fact, Inference, ShapeInferenceInterface
from ..support.errors import NpuError, OpError, RunError
from ..support.lazy_numpy import np
from ..support.locations import UNKNOWN_LOCATION
from ..support.xdsl_private import QuickOperation, operands_of, set_type_in_place
from ..tensors.types import TokenType, spec_of
from .definition import irdl_definition, leading_inputs
from .fields import InputField, Property, VariadicInput, field_names
from .intervals import Estimate
from .numerics import Numerics
from .signature import SKIPPED, check_element_types, check_structure
from .syntax import normalised, parse_op, print_op, reserve_property_names
from .traits import standard_traits

KERNEL_ERRORS = (NpuError, ValueError, IndexError, TypeError, ArithmeticError, MemoryError)
"""What a kernel raises when its operands make no sense."""

_Operand: TypeAlias = SSAValue | Operation | None


class Runtime(Protocol):
    """What the interpreter offers to an op that needs more than its operands."""

    @property
    def sizes(self) -> Mapping[str, int]:
        """The values of the named dimensions of the function's arguments."""
        ...

    @property
    def random(self) -> np.random.Generator:
        """The generator that random ops draw from."""
        ...

    def run_block(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        """Run a region's block on `arguments`, and return what it yields."""
        ...


class NpuOp(ShapeInferenceInterface, QuickOperation, IRDLOperation, ABC):
    """Derive from this, declare `name`, the operands and the properties, and write `infer` and `compute`.

    Constructing an op infers its result types: `AddOp(a, b)`, `PackOp(a, b, axis=-1, after=[token])`.
    The IRDL definition follows from the declarations, so the class takes no `@irdl_op_definition`.
    """

    result_range: ClassVar[tuple[int, int]] = (1, 1)
    """The least and the most results."""
    region_names: ClassVar[tuple[str, ...] | None] = ()
    """None admits any number of regions."""
    pure: ClassVar[bool] = True
    """Gives the same results each time and does nothing else, so it may be folded, merged or dropped."""
    is_constant: ClassVar[bool] = False  # pyright: ignore[reportIncompatibleMethodOverride]
    """The rule needs no operand, so the op's elements are known even to a local inference."""
    moves_data: ClassVar[bool] = False
    """Each result element is a copy of an element of a shared operand."""
    widens: ClassVar[bool] = True
    """`compute` is given narrow floats as f32. Its results are rounded to the declared types either way."""
    needs_runtime: ClassVar[bool] = False
    """The op overrides `run`, and inference neither caches nor evaluates it."""
    sealed: ClassVar[bool] = False
    """Passes leave the op's regions alone."""
    quantized: ClassVar[bool] = False
    """Folding would undo quantisation, so it leaves the op alone."""
    precision: ClassVar[Literal["matrix", "sensitive", "free"]] = "free"
    """What mixed precision does by default: go narrow, stay in f32, or whichever needs fewer casts."""
    numerics: ClassVar[Numerics] = Numerics()
    """How the op treats ranges and rounding errors, which tells mixed precision what must stay in f32."""
    made_of: ClassVar[tuple[str, ...]] = ()
    """The primitives of a composite op, such as "exp". A device that promotes one promotes it."""
    onnx_type: ClassVar[tuple[str, str] | None] = None
    """Domain and op type, for an op of another package that stands for a custom ONNX op."""
    hidden_properties: ClassVar[tuple[str, ...]] = ()
    """Properties that the op's own syntax expresses in another way."""
    extra_traits: ClassVar[tuple[OpTrait, ...]] = ()
    """xDSL traits beyond those that every op has."""

    input_fields: ClassVar[tuple[InputField[Any], ...]] = ()
    """The declared operands in order, inherited ones first. Deriving a class collects them."""
    property_fields: ClassVar[Mapping[str, Property[Any]]] = {}
    """The declared properties by name."""
    _fixed_inputs: ClassVar[int] = 0

    def __post_init__(self) -> None:
        # IRDL's would build the definition, to fill in defaults that we leave out.
        Operation.__post_init__(self)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        fields = {name: getattr(cls, name) for base in reversed(cls.__mro__) for name in field_names(base)}
        declared = [cast("InputField[Any]", f) for f in fields.values() if isinstance(f, InputField)]
        inputs = [field.at(index) for index, field in enumerate(declared)]
        for field in inputs:
            setattr(cls, field.name, field)
        cls.input_fields = tuple(inputs)
        cls._fixed_inputs = sum(not isinstance(field, VariadicInput) for field in inputs)
        cls.property_fields = {
            n: cast("Property[Any]", f) for n, f in fields.items() if isinstance(f, Property)
        }
        cls.traits = OpTraits(lambda: (*standard_traits(always_pure=cls.pure), *cls.extra_traits))
        for index, name in enumerate(cls.region_names or ()):
            if not hasattr(cls, name):
                setattr(cls, name, property(lambda op, index=index: op.regions[index]))
        reserve_property_names(cls)

    @classmethod
    def get_irdl_definition(cls) -> OpDef:
        return irdl_definition(cls)

    # What a subclass writes

    @abstractmethod
    def infer(self, facts: Inference, *operands: Any, **unused: Any) -> Fact | Sequence[Fact]:
        """The shape rule, which is also the verifier: it raises OpError on what can't be right.

        It takes a Fact for each operand, or None for an absent one. Surplus results are dropped.
        """

    def compute(self, *operands: Any, **unused: Any) -> Any:
        """The kernel: arrays in, an array or a sequence of them out. It never writes to its operands."""
        raise RunError("has no kernel, so it can't be run")

    def runtimes_agree(self, *operands: Any, **unused: Any) -> bool:
        """Whether other runtimes give what the kernel does for these arrays. If not, the op isn't folded."""
        return True

    def run(self, runtime: Runtime, operands: Sequence[Any]) -> Sequence[Any]:
        """Run the op in the interpreter. One that needs more than its operands overrides this."""
        return self.evaluate(operands)

    # Building

    def __init__(
        self,
        *operands: _Operand | Sequence[_Operand],
        after: SSAValue | Operation | Iterable[SSAValue | Operation] = (),
        results: int | Attribute | Sequence[Attribute] | None = None,
        regions: Sequence[Region] = (),
        location: LocationAttr | None = None,
        **properties: object,
    ) -> None:
        """A list among `operands` stands for its members, and a property may be an xDSL attribute.

        `results` is their number, or types that inference then only checks.
        """
        types = (results,) if isinstance(results, Attribute) else self.placeholders(results)
        tokens = [SSAValue.get(token) for token in (after if isinstance(after, Iterable) else (after,))]
        self._assemble(_values(operands), self.encode(properties), types, tokens, regions, location)
        try:
            check_structure(self)
            inferred = Inference().visit(self)
        except Exception:
            # Nobody gets the op, so it must let go of what it was given.
            self.operands = ()
            if self.parent is not None:
                self.detach()  # An ImplicitBuilder has inserted it.
            for region in regions:
                self.detach_region(region)
            raise
        if results is None or isinstance(results, int):
            for result, fact in zip(self.results, inferred):
                set_type_in_place(result, fact.type)

    @classmethod
    def create(cls, *, properties: Mapping[str, Attribute] = {}, **parts: Any) -> Self:
        """xDSL's unchecked way to make an op, which the generic parser, PDL and `clone` take."""
        return super().create(properties=normalised(cls, properties), **parts)

    @classmethod
    def build(cls, *, operands: Sequence[_Operand | Sequence[_Operand]] | None = None, **parts: Any) -> Self:
        """IRDL's unchecked way to make an op. The operands may be listed as for the constructor."""
        values = _values(operands or ())
        present, leading = [value for value in values if value is not None], len(leading_inputs(cls))
        op = super().build(operands=[*present[:leading], present[leading:]], **parts)
        op.properties = normalised(cls, op.properties)
        if SKIPPED.name not in op.properties:
            op.set_operands([value for value in values if value not in op.tokens], op.tokens)
        return op

    @classmethod
    def placeholders(cls, results: int | Sequence[Attribute] | None) -> Sequence[Attribute]:
        """Result types for an op that is yet to be inferred: `results` of them, or `results` themselves."""
        number = cls.result_range[0] if results is None else results
        return (UNINFERRED,) * number if isinstance(number, int) else number

    @classmethod
    def encode(cls, values: Mapping[str, object]) -> dict[str, Attribute]:
        """The attributes for properties given as Python values or attributes. None leaves one out."""
        fields = cls.property_fields
        if unknown := values.keys() - fields.keys():
            raise OpError(f"{cls.name} has no property '{min(unknown)}'")
        return {name: fields[name].attribute_for(v) for name, v in values.items() if v is not None}

    @classmethod
    def assemble(
        cls,
        inputs: Sequence[SSAValue | None],
        properties: dict[str, Attribute],
        result_types: Sequence[Attribute],
        tokens: Sequence[SSAValue] = (),
        regions: Sequence[Region] = (),
        location: LocationAttr | None = None,
    ) -> Self:
        """Build the op without checking or inferring anything. It takes over `properties`."""
        op = cls.__new__(cls)
        op._assemble(inputs, properties, result_types, tokens, regions, location)
        return op

    def _assemble(
        self,
        inputs: Sequence[SSAValue | None],
        properties: dict[str, Attribute],
        result_types: Sequence[Attribute],
        tokens: Sequence[SSAValue],
        regions: Sequence[Region],
        location: LocationAttr | None,
    ) -> None:
        self.properties = properties
        self.fill_in(result_types, location or UNKNOWN_LOCATION)
        for region in regions:
            self.add_region(region)
        self.__post_init__()
        self.set_operands(inputs, tokens)

    # Operands

    def set_operands(self, inputs: Sequence[SSAValue | None], tokens: Sequence[SSAValue]) -> None:
        """Replace the data operands, where None is a skipped one, and the control edges."""
        self.link_operands((*self._note_skipped(inputs), *tokens))

    def _note_skipped(self, inputs: Sequence[Any]) -> Sequence[SSAValue]:
        """The `inputs` that are present. The positions of the others go into a property."""
        self.properties.pop(SKIPPED.name, None)
        if None not in inputs:
            return inputs
        last = max((index for index, value in enumerate(inputs) if value is not None), default=0)
        if skipped := [index for index in range(last) if inputs[index] is None]:
            self.properties[SKIPPED.name] = SKIPPED.encode(skipped)
        return [value for value in inputs if value is not None]

    @property
    def tokens(self) -> tuple[SSAValue, ...]:
        """The control edges: the operands in `after(…)`."""
        operands = operands_of(self)
        start = len(operands)
        while start and type(operands[start - 1].type) is TokenType:
            start -= 1
        return operands[start:]

    @property
    def inputs(self) -> tuple[SSAValue | None, ...]:
        operands = operands_of(self)
        if operands and type(operands[-1].type) is TokenType:
            operands = operands[: len(operands) - len(self.tokens)]
        if SKIPPED.name not in self.properties:
            return operands
        inputs: list[SSAValue | None] = list(operands)
        for index in SKIPPED.read(self.properties[SKIPPED.name]):
            if not 0 <= index < len(inputs):
                raise OpError(f"'{SKIPPED.name}' names operand {index}, which no given operand follows")
            inputs.insert(index, None)
        return tuple(inputs)

    @property
    def trailing_operands(self) -> SSAValues:
        """The last group of the IRDL definition: optional and variadic operands, and control edges."""
        return SSAValues(operands_of(self)[len(leading_inputs(type(self))) :])

    def add_tokens(self, tokens: Iterable[SSAValue]) -> None:
        """Make the op wait for `tokens` too."""
        self.set_operands(self.inputs, tuple(dict.fromkeys((*self.tokens, *tokens))))

    def input_field(self, index: int) -> InputField[Any]:
        """The declaration of the operand at `index` of `inputs`."""
        last = self.input_fields[-1]
        return last if isinstance(last, VariadicInput) and index > last.index else self.input_fields[index]

    @property
    def result(self) -> OpResult:
        """The first result."""
        return next(iter(self.results))

    @property
    def is_pure(self) -> bool:
        """`pure`, for this very op. Override it where that depends on the properties or the regions."""
        return self.pure

    def estimate_range(self, *operands: Estimate) -> Estimate | None:
        """What `numerics.range_rule` gives, or None without a rule. Override it if the rule varies."""
        rule = self.numerics.range_rule
        return None if rule is None else rule(*operands)

    @property
    def steep_operand(self) -> SSAValue | None:
        """The operand that `numerics.steep_at_zero` names, or None. Override it if that varies."""
        position = self.numerics.steep_at_zero
        return None if position is None else self._padded(self.inputs)[position]

    @property
    def bare_name(self) -> str:
        """The name without its dialect."""
        return self.name.partition(".")[2]

    # The engine's side

    def rule_key(self) -> Hashable | None:
        if self.needs_runtime:
            return None
        if not (properties := self.properties):
            return type(self), len(self.results)
        return type(self), len(self.results), *properties, *map(id, properties.values())

    def apply_rule(self, facts: Inference, operands: Sequence[Fact | None]) -> Sequence[Fact]:
        check_element_types(self, operands)
        results = self.infer(facts, *self._padded(operands))
        return (results,) if isinstance(results, Fact) else results

    def _padded(self, operands: Sequence[Any]) -> Sequence[Any]:
        """`operands`, with None for each optional one that is left off the end."""
        return (*operands, *(None,) * (self._fixed_inputs - len(operands)))

    def known_elements(
        self, operands: Sequence[Fact | None], results: Sequence[Fact]
    ) -> Sequence[Array] | None:
        if self.needs_runtime or self.quantized or not self.is_pure:
            return None
        if any(fact is not None and fact.value is None for fact in operands):
            return None
        try:
            if any(fact is not None and fact.constant is None for fact in operands):
                return self._moved_items(operands) if self.moves_data else None
            values = [fact and fact.value for fact in operands]
            with np.errstate(all="ignore"):
                arrays = self.evaluate_portably(values, [f.dtype for f in results])
        except KERNEL_ERRORS:
            # The op fails when it runs, which is the time to say so: it may be in a branch that never does.
            return None
        # NumPy's order of summation depends on strides, and the next op must round as in a run.
        return [np.asarray(array, order="C") for array in arrays]

    def _moved_items(self, operands: Sequence[Fact | None]) -> Sequence[Array] | None:
        """Run a kernel that only moves data on symbolic elements. Its indices and sizes must be numbers."""
        arrays = [fact and fact.value for fact in operands]
        for index, fact in enumerate(operands):
            if fact is None:
                continue
            is_moved = self.input_field(index).shared
            if fact.constant is None and not is_moved:
                return None
            if fact.constant is not None and is_moved:
                if (items := fact.items) is None:
                    return None
                arrays[index] = Fact.of_items(fact.dtype, fact.static_shape or (), items).value
        return [np.asarray(array, object) for array in _as_sequence(self.compute(*self._padded(arrays)))]

    def evaluate(
        self, operands: Sequence[Array | None], dtypes: Sequence[DType] | None = None
    ) -> list[Array]:
        """Run the kernel and round its results to their element types."""
        if self.widens and not self.moves_data:
            operands = [None if array is None else widen(array) for array in operands]
        results = _as_sequence(self.compute(*self._padded(operands)))
        dtypes = dtypes or [spec_of(result.type).dtype for result in self.results]
        return [round_to(array, dtype) for array, dtype in zip(results, dtypes)]

    def evaluate_portably(
        self, operands: Sequence[Array | None], dtypes: Sequence[DType] | None = None
    ) -> list[Array]:
        """`evaluate`, for results that are to replace the op. Raises RunError where runtimes disagree."""
        if not self.runtimes_agree(*self._padded(operands)):
            raise RunError("has a result that runtimes disagree on")
        return self.evaluate(operands, dtypes)

    def verify_(self) -> None:
        self.verify_with(Inference(evaluates=False))

    def verify_with(self, facts: Inference) -> None:
        """Verify against the operands' declared types. Sharing `facts` between ops shares their caches."""
        check_structure(self)
        for trait in self.extra_traits:
            trait.verify(self)
        try:
            facts.check(self)
        except OpError:
            if not is_unreachable(self):
                raise

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parsed = parse_op(cls, parser)
        op = cls.assemble(
            parsed.inputs, parsed.properties, parsed.result_types, parsed.tokens, parsed.regions
        )
        op.attributes = parsed.attributes
        return op

    def print(self, printer: Printer) -> None:
        print_op(self, printer)


UNREACHABLE = "npu.unreachable"
"""On a region's terminator: it would fail at the known sizes, so its shapes aren't checked."""


def is_unreachable(op: Operation | None) -> bool:
    """Whether `op` lies in a region that is marked as one that would fail."""
    while op is not None and op.parent is not None:
        if op.parent.last_op is not None and UNREACHABLE in op.parent.last_op.attributes:
            return True
        op = op.parent_op()
    return False


def _values(operands: Iterable[_Operand | Sequence[_Operand]]) -> list[SSAValue | None]:
    """The value of each operand, with lists spliced in."""
    groups = (operand if isinstance(operand, Sequence) else (operand,) for operand in operands)
    return [None if member is None else SSAValue.get(member) for group in groups for member in group]


def _as_sequence(results: Any) -> Sequence[Any]:
    return cast("Sequence[Any]", results) if isinstance(results, tuple | list) else (results,)
