"""Small ONNX models with weights, and onnxruntime as the judge of what they compute."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper

X = np.arange(64, dtype=np.float32).reshape(2, 32)


def weight(seed=0):
    return np.random.default_rng(seed).integers(-9, 9, (32, 16)).astype(np.float32)


def value(name, *shape):
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def model_of(nodes, inputs, outputs, initializers=(), **fields):
    graph = helper.make_graph(nodes, "g", inputs, outputs, initializers)
    opsets = [helper.make_opsetid("", 18), *([helper.make_opsetid("local", 1)] if fields else [])]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9, **fields)


def product_model(seed=0):
    """y = -(x @ weight), with a weight that is large enough to stay in its file."""
    nodes = [helper.make_node("MatMul", ["x", "w"], ["p"], "product"), helper.make_node("Neg", ["p"], ["y"])]
    initializer = onnx.numpy_helper.from_array(weight(seed), "w")
    return model_of(nodes, [value("x", "n", 32)], [value("y", "n", 16)], [initializer])


def save_with_external_data(path, location="m.data"):
    """Only the reference is written; returns the bytes that it expects there."""
    model = product_model()
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    path.write_bytes(model.SerializeToString())
    return weight().tobytes()


def outputs_of(path, **inputs):
    return onnxruntime.InferenceSession(str(path)).run(None, inputs)


def assert_is_product(path, seed=0):
    assert np.array_equal(outputs_of(path, x=X)[0], -(X @ weight(seed)))
