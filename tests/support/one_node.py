"""Checks the spelling of one ONNX node against onnxruntime running that node."""

from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper, shape_inference

from .oracle import run
from .spelling import fitted


class Fed(NamedTuple):
    """An operand that is an input of the model. A plain array is a constant."""

    array: np.ndarray


def noise(*shape, dtype=np.float32):
    return (np.random.default_rng(shape).standard_normal(shape) * 3).astype(dtype)


def one_node(op_type, *operands, opset=18, results=1, dynamic=False, **attributes):
    """The model and its feed. With `dynamic`, each size of an input has a name instead of a number."""
    names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    feed = {name: np.asarray(x.array) for name, x in zip(names, operands) if isinstance(x, Fed)}
    constants = [
        numpy_helper.from_array(np.asarray(x), name)
        for name, x in zip(names, operands)
        if name and name not in feed
    ]

    def declared(name, array, shape):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)

    def input_shape(name, array):
        shape = [f"{name}_{axis}" for axis in range(array.ndim)] if dynamic else list(array.shape)
        if name == "x1" and op_type.endswith("ND"):
            shape[-1] = array.shape[-1]
        return shape

    outputs = [f"y{index}" for index in range(results)]
    graph = helper.make_graph(
        [helper.make_node(op_type, names, outputs, **attributes)],
        "g",
        [declared(name, array, input_shape(name, array)) for name, array in feed.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        constants,
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])
    wanted = run(shape_inference.infer_shapes(model), feed)
    del model.graph.output[:]
    model.graph.output.extend(declared(name, y, [None] * y.ndim) for name, y in zip(outputs, wanted))
    return model, feed


def spelled(op_type, *operands, also_without=(), floor=1e-6, **options):
    """The op types, in order, that stand for the node once it is excluded. Their results are checked."""
    model, feed = one_node(op_type, *operands, **options)
    result = fitted(model, [feed], floor=floor, without=(op_type, *also_without))
    return [node.op_type for node in result.graph.node]
