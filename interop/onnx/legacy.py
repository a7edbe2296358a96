"""Rewrites a node of an opset below 7 in the terms of opset 7, the oldest that the other tables know.

Each function changes one node in place. A malformed node raises whatever Python does.
"""

from collections.abc import Callable, Mapping

import numpy as np

from ...dialects.npu.support.errors import NpuError
from .nodes import Floats, Node, NodeBuilder
from .protos import pb

_Upgrade = Callable[[Node, NodeBuilder], None]
_HINTS = ("consumed_inputs", "output_sequence")
"""Attributes that only told a runtime what it could leave out or overwrite."""


def _rank(name: str, graph: NodeBuilder) -> int:
    if (shape := graph.spec(name).shape) is None:
        raise NpuError(f"its meaning below opset 7 depends on the rank of '{name}', which isn't known")
    return len(shape)


def _constant(name: str, graph: NodeBuilder) -> list[int]:
    if (array := graph.value_of(name)) is None:
        raise NpuError(f"its input '{name}' must be a constant for the node to move to opset 7")
    return [int(element) for element in array.ravel().tolist()]


def _align(node: Node, axis: int, graph: NodeBuilder) -> None:
    """Make the second input broadcast against the first from `axis` on, rather than from the back."""
    rank = _rank(node.input(0), graph)
    if (missing := rank - (axis + rank if axis < 0 else axis) - _rank(node.input(1), graph)) > 0:
        axes = graph.constant(np.arange(-missing, 0, dtype=np.int64))
        node.inputs[1] = graph.emit("Unsqueeze", node.input(1), axes)


def _broadcast(node: Node, graph: NodeBuilder) -> None:
    """Broadcasting had to be asked for, and could start at any axis."""
    axis = node.attributes.pop("axis", None)
    if node.attributes.pop("broadcast", 0) and axis is not None:
        _align(node, axis, graph)


def _prelu(node: Node, graph: NodeBuilder) -> None:
    """A vector of slopes had one for each channel."""
    shape = graph.spec(node.input(1)).shape
    if shape is not None and len(shape) == 1 and shape[0] != 1:
        _align(node, 1, graph)


def _is_test(node: Node, graph: NodeBuilder) -> None:
    """The node said whether it trains. From opset 7 on, only a normalization with more outputs does."""
    is_test = node.attributes.pop("is_test", None)
    shows_training = node.op_type == "BatchNormalization" and len(node.outputs) > 1
    if is_test == 0 and not shows_training:
        raise NpuError("it trains, as is_test = 0 says, which opset 7 has no way to say")
    if is_test and shows_training:
        del node.outputs[1:]


def _cast(node: Node, graph: NodeBuilder) -> None:
    """The target was given by its name."""
    if isinstance(target := node.attributes["to"], str):
        node.attributes["to"] = pb.TensorProto.DataType.Value(target.upper())


def _concat(node: Node, graph: NodeBuilder) -> None:
    node.attributes.setdefault("axis", 1)


def _lp_pool(node: Node, graph: NodeBuilder) -> None:
    """`p` was a float."""
    if (p := node.attributes.get("p", 2)) != int(p):
        raise NpuError(f"its p is {p}, and opset 7 takes only whole numbers")
    node.attributes["p"] = int(p)


def _pad(node: Node, graph: NodeBuilder) -> None:
    if "paddings" in node.attributes:
        node.attributes["pads"] = node.attributes.pop("paddings")


def _reshape(node: Node, graph: NodeBuilder) -> None:
    if "shape" in node.attributes:
        node.set_input(1, graph.constant(np.array(node.attributes.pop("shape"), np.int64)))


def _selu(node: Node, graph: NodeBuilder) -> None:
    """The defaults had fewer digits."""
    node.attributes = {
        "alpha": float(np.float32(1.6732)),
        "gamma": float(np.float32(1.0507)),
    } | node.attributes


def _split(node: Node, graph: NodeBuilder) -> None:
    """The sizes could be an input."""
    if node.input(1):
        node.attributes["split"] = tuple(_constant(node.inputs.pop(1), graph))


def _tile(node: Node, graph: NodeBuilder) -> None:
    """One axis was repeated, and an input said which."""
    if node.input(2):
        (count,), (axis,) = (_constant(name, graph) for name in node.inputs[1:])
        repeats = np.ones(_rank(node.input(0), graph), np.int64)
        repeats[axis] = count
        node.inputs[1:] = [graph.constant(repeats)]


def _upsample(node: Node, graph: NodeBuilder) -> None:
    """An image had one scale for its height and one for its width."""
    if "scales" not in node.attributes:
        height, width = (node.attributes.pop(f"{side}_scale") for side in ("height", "width"))
        node.attributes["scales"] = Floats((1.0, 1.0, height, width))
    if node.attributes.get("mode") == "bilinear":
        node.attributes["mode"] = "linear"


_BROADCASTING = ("Add", "And", "Div", "Equal", "Gemm", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor")

# For each op, the opset in which its old form ended.
_UPGRADES: Mapping[str, tuple[int, _Upgrade]] = {
    **dict.fromkeys(_BROADCASTING, (7, _broadcast)),
    "BatchNormalization": (7, _is_test),
    "Cast": (6, _cast),
    "Concat": (4, _concat),
    "Dropout": (7, _is_test),
    "GlobalLpPool": (2, _lp_pool),
    "LpPool": (2, _lp_pool),
    "PRelu": (7, _prelu),
    "Pad": (2, _pad),
    "Reshape": (5, _reshape),
    "Selu": (6, _selu),
    "Split": (2, _split),
    "Tile": (6, _tile),
    "Upsample": (7, _upsample),
}


def upgrade_legacy(node: Node, opset: int, graph: NodeBuilder) -> None:
    """Rewrite `node`, which is at an `opset` below 7, for opset 7. Raises NpuError if that can't be done."""
    given = dict(node.attributes)
    node.attributes = {name: value for name, value in given.items() if name not in _HINTS}
    until, upgrade = _UPGRADES.get(node.op_type, (0, None))
    if upgrade is not None and opset < until:
        try:
            upgrade(node, graph)
        except (KeyError, IndexError, TypeError, ValueError, OverflowError):
            raise NpuError(f"its attributes {given} or its inputs are malformed") from None
