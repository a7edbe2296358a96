"""How the ops that ONNX lacks are spelled with ONNX's nodes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from xdsl.ir import Operation

from ...dialects.npu import ops
from ...dialects.npu.core.graphs import INNER_NAMES, producer
from ...dialects.npu.core.op import NpuOp
from ...dialects.npu.dtypes import COMPACT, F8E8M0FNU, F32, I32, I64, UI64, DType, round_to
from ...dialects.npu.ops.cast import POWER_MODES, SATURABLE, whole_mode
from ...dialects.npu.ops.nn.normalization import ScoresOp
from ...dialects.npu.support.errors import NpuError
from .catalog import onnx_type_of
from .differences import only_ones_follow
from .nodes import Node, NodeBuilder
from .notes import strings_of


class Speller(NodeBuilder, Protocol):
    """What a spelling may add to the graph, beyond what any `NodeBuilder` can."""

    opset: int

    def shared(self, op_type: str, source: str, axes: Sequence[int] | None, names: Sequence[str] = ()) -> str:
        """The output of a Shape, or an Unsqueeze of `axes`, emitted once. `names`: node, then value."""
        ...

    def emit_split(self, source: str, axis: int, parts: int) -> list[str]:
        """Add a Split of `source` into `parts` slices of size 1, and return their names."""
        ...


# Each function takes a node with the op's inputs and outputs, and returns the nodes that give those outputs.


def _pack(op: ops.PackOp, node: Node, graph: Speller) -> list[Node]:
    shape = next((s for s in (graph.spec(name).shape for name in node.inputs) if s is not None), None)
    axis = op.axis if shape is None else op.position(len(shape))
    names = strings_of(op.attributes.get(INNER_NAMES))
    inputs = [
        graph.shared("Unsqueeze", name, [axis], names[2 * i : 2 * i + 2])
        for i, name in enumerate(node.inputs)
    ]
    node.op_type, node.inputs, node.attributes = "Concat", inputs, {"axis": axis}
    return [node]


def _unpack(op: ops.UnpackOp, node: Node, graph: Speller) -> list[Node]:
    shape = graph.spec(node.input(0)).shape
    axis = op.axis if shape is None else op.axis % len(shape)
    parts, axes = graph.emit_split(node.input(0), axis, len(node.outputs)), graph.constant(np.array([axis]))
    return [Node("Squeeze", [part, axes], [name], name=node.name) for part, name in zip(parts, node.outputs)]


def is_raised_size(op: Operation | None) -> bool:
    """Whether `op` is a rank that is only cast to i64. Export spells the two as Size of Shape again."""
    user = op.result.get_user_of_unique_use() if type(op) is ops.RankOp else None
    return isinstance(user, ops.CastOp) and user.target is I64


def _shape_for(op: Operation, source: str, graph: Speller) -> str:
    return graph.shared("Shape", source, None, strings_of(op.attributes.get(INNER_NAMES)))


def _rank(op: ops.RankOp, node: Node, graph: Speller) -> list[Node]:
    size = graph.emit("Size", _shape_for(op, node.input(0), graph))
    return [Node("Cast", [size], node.outputs, {"to": I32.code}, node.name)]


def _cast(op: ops.CastOp, node: Node, graph: Speller) -> list[Node]:
    if (rank := producer(op.input)) is not None and is_raised_size(rank):
        return [Node("Size", [_shape_for(rank, node.input(0), graph)], node.outputs, name=node.name)]
    source, target, value = op.source, op.target, node.input(0)
    node.op_type, node.attributes = "Cast", {"to": target.code}
    if target in SATURABLE:
        node.attributes["saturate"] = int(op.saturate)
    if target is F8E8M0FNU:
        mode = {"none": "ceil", "trunc": "floor"}.get(op.mode, op.mode)
        node.attributes["round_mode"] = next(name for name, ours in POWER_MODES.items() if ours == mode)
        return [node]
    if op.is_plain or target.holds(source) or target.kind == "bool":
        return [node]
    if target.carrier.is_float and op.mode not in ("none", "rint"):
        raise NpuError(f'ONNX has no cast to {target} with mode "{op.mode}"')
    if target.carrier.is_float and target.bits <= 8:
        return [node]
    if op.saturate and UI64 in (source, target):
        raise NpuError("ONNX has no saturating cast to or from ui64")
    widened = F32 if source.is_narrow else source.carrier
    working = I64 if widened.is_integer else widened
    value = value if working is source else graph.emit("Cast", value, to=working.code)
    if working.is_float and target.carrier.is_integer:
        value = _rounded(value, whole_mode(op.mode, target), working, graph)
    if op.saturate:
        value = _clamped(value, working, target, graph)
    if target in COMPACT and graph.spec(value).dtype.is_float:
        # Runtimes agree on truncating a float only to a wider integer.
        value = graph.emit("Cast", value, to=I64.code)
    node.inputs = [value]
    return [node]


def _rounded(value: str, mode: str, dtype: DType, graph: Speller) -> str:
    """The name of `value` rounded to whole numbers in a cast's `mode`."""
    if mode != "round":
        op_type = {"rint": "Round", "floor": "Floor", "ceil": "Ceil"}.get(mode)
        return graph.emit(op_type, value) if op_type else value
    size = graph.emit("Abs", value)
    whole = graph.emit("Floor", size)
    is_below_half = graph.emit("Less", graph.emit("Sub", size, whole), graph.constant(round_to(0.5, dtype)))
    return graph.emit(
        "Mul", graph.emit("Sign", value), graph.emit("Where", is_below_half, whole, graph.emit("Ceil", size))
    )


def _clamped(value: str, dtype: DType, target: DType, graph: Speller) -> str:
    """The name of `value`, whose elements are `dtype`, clamped to the range of `target`."""
    least, most = target.info.min, target.info.max
    if dtype is I64:
        least, most = max(int(least), I64.info.min), min(int(most), I64.info.max)
    if dtype is I64 or target.is_float:
        return graph.emit("Clip", value, *(graph.constant(round_to(bound, dtype)) for bound in (least, most)))
    # A float can't hold the bounds of a wide integer, so the choice is made among integers.
    whole = graph.emit("Cast", value, to=I64.code)
    for bound, test in ((most, "Less"), (least, "Greater")):
        inside = graph.emit(test, value, graph.constant(round_to(float(bound), dtype)))
        whole = graph.emit("Where", inside, whole, graph.constant(np.array(bound, np.int64)))
    return graph.emit("Where", graph.emit("IsNaN", value), graph.constant(np.array(0)), whole)


def _scores(op: ScoresOp, node: Node, graph: Speller) -> list[Node]:
    _, node.op_type = onnx_type_of(type(op)) or ("", "")
    source = node.input(0)
    node.attributes = {"axis": op.axis} if "axis" in op.properties else {}
    if not op.flattens or only_ones_follow(op.axis, graph.spec(source).shape):
        return [node]
    if graph.opset < 13:
        node.attributes["flattens"] = 1
        return [node]
    rows = graph.emit(node.op_type, graph.emit("Flatten", source, axis=op.axis), axis=1)
    return [_reshaped_like(rows, source, node, graph)]


def _reshaped_like(value: str, model: str, node: Node, graph: Speller) -> Node:
    """A Reshape, in place of `node`, that gives `value` the shape of `model`, even if that is empty."""
    sizes = graph.spec(model).shape
    if sizes and all(isinstance(size, int) and size > 0 for size in sizes):
        return Node(
            "Reshape", [value, graph.constant(np.array(sizes, np.int64))], node.outputs, name=node.name
        )
    shape = graph.shared("Shape", model, None)
    if graph.opset >= 14:
        return Node("Reshape", [value, shape], node.outputs, {"allowzero": 1}, node.name)
    # A 0 means "copy". So a last axis takes up the emptiness until Expand has put the zeros in their places.
    one, rest = (graph.constant(np.array([size], np.int64)) for size in (1, -1))
    value = graph.emit("Reshape", value, graph.emit("Concat", graph.emit("Max", shape, one), rest, axis=0))
    value = graph.emit("Expand", value, graph.emit("Concat", shape, one, axis=0))
    return Node("Reshape", [value, shape], node.outputs, name=node.name)


def _stft(op: ops.STFTOp, node: Node, graph: Speller) -> list[Node]:
    """Runtimes take a real signal without its last axis, and ONNX's inference doesn't."""
    if len(graph.spec(node.input(0)).shape or ()) == 2:
        node.inputs[0] = graph.shared("Unsqueeze", node.input(0), [2])
    node.op_type, node.attributes = (
        "STFT",
        {"onesided": int(op.onesided)} if "onesided" in op.properties else {},
    )
    return [node]


SPELLINGS: Mapping[type[NpuOp], Callable[[Any, Node, Speller], list[Node]]] = {
    ops.CastOp: _cast,
    **dict.fromkeys((ops.HardmaxOp, ops.LogSoftmaxOp, ops.SoftmaxOp), _scores),
    ops.PackOp: _pack,
    ops.RankOp: _rank,
    ops.STFTOp: _stft,
    ops.UnpackOp: _unpack,
}
