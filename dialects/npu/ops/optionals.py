"""Ops on optionals. The interpreter holds an empty one as None, and any other as its element."""

from typing import Any

from xdsl.ir import Attribute

from ..core.fields import AttributeProperty, Input, OptionalInput
from ..dtypes import BOOL, Array
from ..inference import Contents, Fact, Inference
from ..support.errors import OpError
from ..support.lazy_numpy import np
from ..tensors.containers import OptionalType
from ..tensors.types import spec_of
from .common.container_op import ContainerOp, one_held

__all__ = ["OptionalGetElementOp", "OptionalHasElementOp", "OptionalOp"]


def _is_optional(input: Fact) -> bool:
    """Whether `input` is an optional. Raises OpError unless it is that, or something that one can hold."""
    is_optional = OptionalType.held_by(input.dtype) is not None
    if not is_optional and not OptionalType.can_hold(input.dtype):
        raise OpError(f"operand 0 ('input') must be an optional, a tensor or a sequence, not {input.type}")
    return is_optional


class OptionalOp(ContainerOp):
    """An optional that holds `input`. Without that it is empty, and `type` says what it might have held."""

    name = "npu.optional"
    input = OptionalInput(None)
    type = AttributeProperty(Attribute, "a tensor or sequence type").optional()

    def infer(self, facts: Inference, input: Fact | None) -> Fact:
        if input is not None:
            held, contents = input.dtype, Contents(1, input.shape)
        elif self.type is not None:
            held, contents = spec_of(self.type).dtype, Contents(0)
        else:
            raise OpError("needs an operand, or else the property 'type'")
        if not OptionalType.can_hold(held):
            raise OpError(
                f"an optional holds a tensor or a sequence, not {input.type if input else self.type}"
            )
        return Fact(OptionalType.of(held), None, contents=contents)

    def compute(self, input: Any) -> Any:
        return input


class OptionalHasElementOp(ContainerOp):
    """False for an empty optional or no operand. True for any other optional, a tensor or a sequence."""

    name = "npu.optional_has_element"
    input = OptionalInput(None)

    def infer(self, facts: Inference, input: Fact | None) -> Fact:
        held = 0 if input is None else input.contents.length if _is_optional(input) else 1
        return Fact(BOOL, (), None if held is None else np.array(held == 1))

    def compute(self, input: Any) -> Array:
        return np.array(input is not None)


class OptionalGetElementOp(ContainerOp):
    """What an optional holds, which must not be empty. A tensor or a sequence is given back as it is."""

    name = "npu.optional_get_element"
    input = Input(None)

    def infer(self, facts: Inference, input: Fact) -> Fact:
        held = OptionalType.held_by(input.dtype) if _is_optional(input) else None
        return input if held is None else one_held(facts, held, input.contents)

    def compute(self, input: Any) -> Any:
        if input is None:
            raise OpError("the optional is empty")
        return input
