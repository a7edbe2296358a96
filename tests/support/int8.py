"""Quantises small models with npu-opt, and looks at the result through onnxruntime."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper

from .commands import npu_opt
from .oracle import parse, run

RANDOM = np.random.default_rng


def model_of(graph, opset=17, **weights):
    model = parse(graph, opset)
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array, np.float32), name))
    return model


def noise(*shape, seed=0):
    return RANDOM([seed, *shape]).standard_normal(shape).astype(np.float32)


def feeds_of(*shape, count=8, seed=1):
    return [{"x": noise(*shape, seed=1000 * seed + index)} for index in range(count)]


def attempt(folder, model, feeds, *flags, precision="int8"):
    (folder / "samples").mkdir(exist_ok=True)
    for index, feed in enumerate(feeds):
        np.savez(folder / "samples" / f"{index}.npz", **feed)
    onnx.save(model, folder / "in.onnx")
    samples = ("--calibrate", folder / "samples") if feeds else ()
    return npu_opt(folder / "in.onnx", "--precision", precision, *samples, *flags, "-o", folder / "out.onnx")


def quantised(folder, model, feeds, *flags, precision="int8"):
    attempt(folder, model, feeds, *flags, precision=precision).succeeded()
    result = onnx.load(folder / "out.onnx")
    onnx.checker.check_model(result, full_check=True)
    return result


def decibels(want, got):
    want = np.asarray(want, float)
    return 10 * np.log10(np.sum(want**2) / max(np.sum((want - got) ** 2), 1e-200))


def sqnr(model, result, feeds, part=lambda outputs: outputs[0]):
    return decibels(
        *(np.concatenate([part(run(m, feed)).ravel() for feed in feeds]) for m in (model, result))
    )


def counts(graph):
    found = Counter(node.op_type for node in graph.node)
    return sum((counts(a.g) for node in graph.node for a in node.attribute if a.HasField("g")), found)


def fused(folder, model):
    """The ops that onnxruntime runs once it has fused the units."""
    options = ort.SessionOptions()
    options.log_severity_level, options.optimized_model_filepath = 4, str(folder / "fused.onnx")
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    ort.InferenceSession(model.SerializeToString(), options)
    return counts(onnx.load(folder / "fused.onnx").graph)


def dequantized(model, op_type, position):
    """For each node of this type, the constants that the DQ of one operand reads; None for a computed one."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    sources = {node.output[0]: node for node in model.graph.node if node.op_type == "DequantizeLinear"}
    nodes = [node for node in model.graph.node if node.op_type == op_type]
    return [[constants.get(name) for name in sources[node.input[position]].input] for node in nodes]
