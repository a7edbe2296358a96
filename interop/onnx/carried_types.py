"""The result types of a node that is only carried. A declared element type is trusted, a shape is not."""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.ir import Attribute, SSAValue

from ...dialects.npu.tensors.types import UNKNOWN_TYPE, OpaqueType, spec_of, tensor_type
from . import definitions
from .nodes import Node
from .scope import Scope
from .value_types import read_type, without_shapes, write_type

_STANDARD_DOMAINS = ("", "ai.onnx.ml")


class CarriedTypes:
    """Tells what is proved of a value. An `!npu.opaque` type keeps its declared text, shapes and all."""

    def __init__(self, inputs: Sequence[SSAValue]) -> None:
        self._proven: dict[SSAValue, Attribute] = {}
        self.note_proven(inputs, (value.type for value in inputs))

    def note_proven(self, values: Iterable[SSAValue], types: Iterable[Attribute]) -> None:
        """Record true types. Only a tensor's is kept: no runtime checks the shapes in a sequence."""
        for value, proven in zip(values, types):
            if isinstance(proven, OpaqueType) and write_type(proven).HasField("tensor_type"):
                self._proven[value] = proven

    def proven_type(self, value: SSAValue) -> Attribute:
        """The type of `value`, less any shape that is only declared."""
        if not isinstance(value.type, OpaqueType):
            return value.type
        return self._proven.get(value) or without_shapes(value.type)


def result_types(
    node: Node, scope: Scope, operands: Mapping[str, Attribute]
) -> tuple[list[Attribute], list[Attribute]]:
    """The types for the results of `node`, and what ONNX's inference proves of each from its `operands`."""
    is_standard = node.domain in _STANDARD_DOMAINS
    inferred = definitions.inferred_types(node, scope.opsets, operands) if is_standard else {}
    proven = [inferred.get(name, UNKNOWN_TYPE) for name in node.outputs]
    if node.graphs:
        proven = list(map(without_shapes, proven))
    infos = map(scope.declared.get, node.outputs)
    declared = [UNKNOWN_TYPE if info is None else read_type(info.type) for info in infos]
    return list(map(_joined, declared, proven)), proven


def _joined(declared: Attribute, proven: Attribute) -> Attribute:
    """The `declared` element type with the `proven` shape."""
    if declared == UNKNOWN_TYPE:
        return proven
    return tensor_type(spec_of(declared).dtype, spec_of(proven).shape)
