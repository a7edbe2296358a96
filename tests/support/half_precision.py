"""Range safety on ModelProtos, and ONNX's reference runtime as a chip that has only fp16."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

from xdsl_npu.dialects.npu.core.verify import verify
from xdsl_npu.dialects.npu.dtypes import F16, F32, I32, I64
from xdsl_npu.interop.onnx.exporter import to_proto
from xdsl_npu.interop.onnx.importer import from_proto
from xdsl_npu.passes.fit.ranges import Findings, keep_in_range

from .oracle import op_types, parse

ARITHMETIC = {F32: F16, I64: I32}


def model_of(graph, opset=18, **weights):
    model = parse(graph, opset)
    for name, array in weights.items():
        array = np.asarray(array)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    for node in model.graph.node:
        node.name = node.output[0]
    return model


class Kept(NamedTuple):
    model: onnx.ModelProto
    findings: Findings
    added: dict
    """How many more nodes of each type the model has."""


def kept_in_range(model, folder, *feeds):
    """`model` after the pass, calibrated on `feeds`. A second run must change nothing."""
    samples = [str(folder / f"sample{index}.npz") for index in range(len(feeds))]
    for path, feed in zip(samples, feeds):
        np.savez(path, **feed)
    module = from_proto(model)
    findings = keep_in_range(module, ARITHMETIC, samples)
    verify(module)
    result = to_proto(module)
    onnx.checker.check_model(result, full_check=True)
    keep_in_range(module, ARITHMETIC, samples)
    assert to_proto(module) == result, "the second run changed the model"
    return Kept(result, findings, dict(Counter(op_types(result)) - Counter(op_types(model))))


def _halve(graph):
    tensors = list(graph.initializer)
    for node in graph.node:
        for attribute in node.attribute:
            tensors += [attribute.t] if attribute.HasField("t") else []
            if attribute.HasField("g"):
                _halve(attribute.g)
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i == TensorProto.FLOAT:
                attribute.i = TensorProto.FLOAT16
    for tensor in tensors:
        if tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("f2"), tensor.name))


def run_in_fp16(model, feed):
    """The outputs with every f32 tensor held in fp16."""
    half = onnx.ModelProto.FromString(model.SerializeToString())
    with np.errstate(all="ignore"):
        _halve(half.graph)
        feed = {name: array.astype("f2") if array.dtype == "f4" else array for name, array in feed.items()}
        return ReferenceEvaluator(half).run(None, feed)


def error_of(expected, actual):
    """The largest difference over all outputs, as a share of that output's peak. Infinite for a NaN."""
    errors = [
        np.abs(want - got.astype("f8")).max() / np.abs(want).max() for want, got in zip(expected, actual)
    ]
    return np.nan_to_num(np.max(errors), nan=np.inf, posinf=np.inf)
