"""What replaces ONNX's early experimental ops when the opset is raised past their end.

Each function rewrites a carried node in the newest opset's terms. A malformed node raises KeyError,
TypeError or ValueError.
"""

from collections.abc import Callable, Mapping

import numpy as np

from ...dialects.npu.dtypes import I64, round_to
from .nodes import Node, NodeBuilder


def _like_input(value: object, node: Node, graph: NodeBuilder) -> str:
    """The name of a constant that holds `value` in the element type of the first input of `node`."""
    dtype = graph.spec(node.input(0)).dtype
    if not dtype.is_float:
        raise TypeError(dtype)
    return graph.constant(round_to(np.asarray(value, np.float64), dtype))


def _become(node: Node, op_type: str, *inputs: str, **attributes: object) -> None:
    node.op_type, node.inputs, node.attributes = op_type, list(inputs), attributes


def _affine(node: Node, graph: NodeBuilder) -> None:
    """alpha * x + beta"""
    scaled = graph.emit("Mul", node.input(0), _like_input(node.attributes.get("alpha", 1), node, graph))
    _become(node, "Add", scaled, _like_input(node.attributes.get("beta", 0), node, graph))


def _image_scaler(node: Node, graph: NodeBuilder) -> None:
    """scale * x + bias[channel]"""
    scaled = graph.emit("Mul", node.input(0), _like_input(node.attributes.get("scale", 1), node, graph))
    bias = np.reshape(node.attributes.get("bias") or 0, (-1, 1, 1))
    _become(node, "Add", scaled, _like_input(bias, node, graph))


def _scale(node: Node, graph: NodeBuilder) -> None:
    """scale * x"""
    _become(node, "Mul", node.input(0), _like_input(node.attributes.get("scale", 1), node, graph))


def _scaled(activation: str) -> Callable[[Node, NodeBuilder], None]:
    """alpha * activation(beta * x)"""

    def rewrite(node: Node, graph: NodeBuilder) -> None:
        alpha, beta = (_like_input(node.attributes[name], node, graph) for name in ("alpha", "beta"))
        _become(node, "Mul", graph.emit(activation, graph.emit("Mul", node.input(0), beta)), alpha)

    return rewrite


def _crop(node: Node, graph: NodeBuilder) -> None:
    """x[:, :, top:-bottom, left:-right], or a window of the size `scale` from that top left corner"""
    left, top, right, bottom = node.attributes["border"]
    ends = [-margin or I64.info.max for margin in (bottom, right)]
    if window := node.attributes.get("scale"):
        height, width = window
        ends = [top + height, left + width]
    bounds = (graph.constant(np.array(pair, np.int64)) for pair in ([top, left], ends, [2, 3]))
    _become(node, "Slice", node.input(0), *bounds)


def _dynamic_slice(node: Node, graph: NodeBuilder) -> None:
    """Slice, under its first name"""
    node.op_type = "Slice"


def _mean_variance_normalization(node: Node, graph: NodeBuilder) -> None:
    """x - mean(x), by default divided by the deviation, over the batch and the image"""
    source, axes = node.input(0), (0, 1, 2, 3) if node.attributes.get("across_channels") else (0, 2, 3)

    def mean(name: str) -> str:
        return graph.emit("ReduceMean", name, graph.constant(np.array(axes, np.int64)))

    if not node.attributes.get("normalize_variance", 1):
        _become(node, "Sub", source, mean(source))
        return
    # The later op of this name has a formula of its own, which loses small variances.
    centred = graph.emit("Sub", source, mean(source))
    _become(node, "Div", centred, graph.emit("Sqrt", mean(graph.emit("Mul", centred, centred))))


SUCCESSORS: Mapping[str, Callable[[Node, NodeBuilder], None]] = {
    "Affine": _affine,
    "Crop": _crop,
    "DynamicSlice": _dynamic_slice,
    "ImageScaler": _image_scaler,
    "MeanVarianceNormalization": _mean_variance_normalization,
    "ParametricSoftplus": _scaled("Softplus"),
    "Scale": _scale,
    "ScaledTanh": _scaled("Tanh"),
}
