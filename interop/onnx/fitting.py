"""Fits a node that is being exported to the schema that its opset gives it."""

from collections.abc import Mapping, Sequence

from xdsl.ir import Attribute

from ...dialects.npu.dtypes import DType
from ...dialects.npu.tensors.containers import OptionalType, SequenceType, is_container
from .nodes import Inexpressible, Node
from .protos import pb
from .schemas import Schema, history, schema_at
from .value_types import write_type

_FIRST_IDENTITY = {"sequence_type": 14, "optional_type": 16}
_FIRST_WITH_CONTAINER: Mapping[tuple[str, object], int] = {
    ("Identity", SequenceType): 14,
    **{(op_type, SequenceType): 13 for op_type in ("If", "Loop")},
    **{(op_type, OptionalType): 16 for op_type in ("Identity", "If", "Loop")},
}
_FIRST_PLAIN_OPTIONAL = 18
_FIRST_EQUAL_STRINGS = 19


def fit_schema(
    node: Node, opset: int, inputs: Sequence[DType | None], outputs: Sequence[DType | None]
) -> bool:
    """Drop the attributes that `opset` lacks and that hold their default. Returns whether there were none.

    Raises Inexpressible if `opset` lacks the op, one of its other attributes, or these element types.
    """
    _check_containers(node, opset, (*inputs, *outputs))
    _check_strings(node, opset, inputs)
    newest, schema = history(node.op_type)[-1], schema_at(node.op_type, opset)
    needed = {name for name, value in node.attributes.items() if value != newest.attributes.get(name)}

    def fits(candidate: Schema) -> bool:
        has_outputs = len(outputs) <= len(candidate.outputs) or len(newest.outputs) == 1
        return candidate.takes(inputs, outputs) and needed <= candidate.attributes.keys() and has_outputs

    if schema is None or not fits(schema):
        later = [candidate for candidate in history(node.op_type) if candidate.since > opset]
        fitting = list(filter(fits, later))
        form = _lacking_form(schema or history(node.op_type)[0], inputs, outputs, needed)
        when = f"came in opset {fitting[0].since}" if fitting else "is in no opset"
        # A downgraded node may fit no later schema although the op that it came from does.
        worth_trying = next((candidate.since for candidate in fitting or later), None)
        raise Inexpressible(f"{node.op_type}{form and ' with '}{form} {when}", worth_trying)
    before = len(node.attributes)
    node.attributes = {name: value for name, value in node.attributes.items() if name in schema.attributes}
    return len(node.attributes) == before


def _lacking_form(
    schema: Schema, inputs: Sequence[DType | None], outputs: Sequence[DType | None], attributes: set[str]
) -> str:
    """A list of what a node has and `schema` lacks: attributes, inputs and element types."""
    lacking = [f"'{name}'" for name in sorted(attributes - schema.attributes.keys())]
    if len(inputs) > len(schema.inputs) and not schema.variadic:
        lacking.append(f"{len(inputs)} inputs")
    else:
        lacking += [str(dtype) for at, dtype in enumerate(inputs) if not schema.takes([*[None] * at, dtype])]
    lacking += [str(dtype) for at, dtype in enumerate(outputs) if not schema.takes((), [*[None] * at, dtype])]
    return ", ".join(dict.fromkeys(lacking))


def _check_strings(node: Node, opset: int, inputs: Sequence[DType | None]) -> None:
    """Raise Inexpressible if `node` compares strings, which `Schema` doesn't cover, and `opset` can't."""
    if node.op_type == "Equal" and opset < _FIRST_EQUAL_STRINGS:
        others = (dtype.attribute for dtype in inputs if dtype and dtype.kind == "foreign")
        if any(write_type(other).tensor_type.elem_type == pb.TensorProto.STRING for other in others):
            raise Inexpressible(
                f"Equal with strings came in opset {_FIRST_EQUAL_STRINGS}", _FIRST_EQUAL_STRINGS
            )


def _check_containers(node: Node, opset: int, dtypes: Sequence[DType | None]) -> None:
    """Raise Inexpressible if `node` has a container where `opset` allows none, or the reverse."""
    kinds = [dtype and type(dtype.attribute) for dtype in dtypes]
    for kind in kinds:
        if opset < (since := _FIRST_WITH_CONTAINER.get((node.op_type, kind), 0)):
            what = "a sequence" if kind is SequenceType else "an optional"
            raise Inexpressible(f"{node.op_type} with {what} came in opset {since}", since)
    reads_optional = node.op_type in ("OptionalGetElement", "OptionalHasElement")
    if reads_optional and opset < _FIRST_PLAIN_OPTIONAL and OptionalType not in kinds:
        since = _FIRST_PLAIN_OPTIONAL
        raise Inexpressible(f"{node.op_type} without an optional came in opset {since}", since)


def check_identity(declared: Attribute, opset: int) -> None:
    """Raise Inexpressible if `declared` is a sequence or an optional, and Identity takes none at `opset`."""
    kind = write_type(declared).WhichOneof("value") or ""
    if opset < (since := _FIRST_IDENTITY.get(kind, 0)):
        raise Inexpressible(f"Identity with {kind.removesuffix('_type')} came in opset {since}", since)


def needs_f32(node: Node, inputs: Sequence[DType | None], outputs: Sequence[DType | None]) -> bool:
    """Whether `node` works on narrow floats, which no opset allows it."""
    if node.op_type == "Cast" or not any(dtype and dtype.is_narrow for dtype in (*inputs, *outputs)):
        return False
    if any(dtype and is_container(dtype) for dtype in (*inputs, *outputs)):
        return False
    return not any(schema.takes(inputs, outputs) for schema in history(node.op_type)) and not node.graphs
