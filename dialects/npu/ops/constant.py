"""Constants."""

from collections.abc import Callable, Hashable, Sequence
from typing import ClassVar, Self

from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import ConstantLike, HasFolder, OpTrait
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ..core.fields import TensorProperty
from ..core.graphs import producer
from ..core.op import NpuOp
from ..core.syntax import parse_properties_and_tokens, parse_types, print_properties_and_types
from ..dtypes import Array
from ..inference import MAX_TRACKED_ELEMENTS, Fact, Inference
from ..inference.facts import constant_fact
from ..support.xdsl_private import current_token
from ..tensors.attributes import DenseAttr, TensorAttr, WeightsAttr, contents_text, parse_contents
from ..tensors.data import TensorData
from ..tensors.foreign import foreign_constant
from ..tensors.types import tensor_type

__all__ = ["ConstantOp"]


class _FoldsToItsValue(HasFolder):
    @classmethod
    def fold(cls, op: Operation) -> Sequence[Attribute]:
        return (op.properties["value"],)


class _HasTrait:
    """`has_trait` that hides a constant with a control edge, which stock patterns would move above it."""

    def __get__(self, op: Operation | None, op_class: type[Operation]) -> Callable[..., bool]:
        def has_trait(trait: type[OpTrait] | OpTrait, *, value_if_unregistered: bool = True) -> bool:
            found = op_class.get_trait(trait)
            is_hidden = (
                isinstance(found, ConstantLike | HasFolder) and op is not None and len(op.operands) > 0
            )
            return found is not None and not is_hidden

        return has_trait


class ConstantOp(NpuOp):
    """A tensor given in the text as `dense<…>`, or as `weights<…>`, a reference to bytes in a file."""

    name: ClassVar[str] = "npu.constant"
    value = TensorProperty("#npu.dense<…> or #npu.weights<…>")
    is_constant = True
    hidden_properties: ClassVar[tuple[str, ...]] = ("value",)
    extra_traits: ClassVar[tuple[OpTrait, ...]] = (ConstantLike(), _FoldsToItsValue())
    has_trait = _HasTrait()  # pyright: ignore[reportAssignmentType]

    def __init__(
        self, value: Array | TensorData | Attribute, *, after: Sequence[SSAValue | Operation] = ()
    ) -> None:
        if not isinstance(value, Attribute):
            value = TensorAttr.of(value if isinstance(value, TensorData) else TensorData.of(value))
        super().__init__(after=after, value=value)

    @classmethod
    def of(cls, data: TensorData) -> Self:
        """A constant that holds `data`, built without running inference."""
        return cls.assemble((), {"value": TensorAttr.of(data)}, (tensor_type(data.dtype, data.shape),))

    @property
    def data(self) -> TensorData:
        """The elements, which aren't read until they are asked for."""
        # Patterns ask this all the time, and reading the field would check the attribute each time.
        stored = self.properties.get("value")
        return stored.data if type(stored) is DenseAttr or type(stored) is WeightsAttr else self.value.data

    def rule_key(self) -> Hashable:
        data = self.data
        return data if data.size <= MAX_TRACKED_ELEMENTS else (data.dtype, data.shape)

    def infer(self, facts: Inference) -> Fact:
        return constant_fact(self.data)

    def compute(self) -> Array:
        return self.data.array()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        keyword = parser.parse_optional_keyword("dense") or parser.parse_optional_keyword("weights")
        if keyword is None and current_token(parser).kind is MLIRTokenKind.LESS:
            return super().parse(parser)
        if keyword is None:
            parser.raise_error("expected dense<…> or weights<…>")
        with parser.in_angle_brackets():
            resolve = parse_contents(parser, keyword)
        properties, attributes, tokens = parse_properties_and_tokens(cls, parser)
        types = parse_types(parser, (), tokens)
        if not types:
            parser.raise_error("expected the constant's type")
        op = cls.assemble((), properties | {"value": TensorAttr.of(resolve(types[0]))}, types, tokens)
        op.attributes = attributes
        return op

    def print(self, printer: Printer) -> None:
        keyword, contents = contents_text(printer, self.data)
        printer.print_string(f" {keyword}<{contents}>")
        print_properties_and_types(self, printer)


def constant_data(value: SSAValue | None) -> TensorData | None:
    """The data of `value` if it is a constant, of any dialect. Nothing is read yet."""
    op = producer(value)
    if isinstance(op, NpuOp) and not op.extra_traits:
        return None
    return op.data if type(op) is ConstantOp else foreign_constant(op)
